//! The LinearForwardingTable attribute. Its modifier is the number of a block of 64 LIDs.

use super::InfiniBand;
use crate::engine::driver::agent::Agent;
use crate::model::fabric::Node;
use crate::routing::{self, Block};
use crate::transport::client::RequestError;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{self, LinearForwardingTable};

// Routing's entries go on the wire as they are.
const _: () = assert!(routing::NO_ROUTE == smp::NO_ROUTE);

impl InfiniBand {
    /// How many entries are in use. A LinearFDBTop outside the unicast range was set by no manager, and means none.
    pub fn forwarding_table_length(&self, switch: &Node) -> usize {
        let top = switch.switch.linear_top;
        if top.is_unicast() { top.index() + 1 } else { 0 }
    }

    pub async fn read_forwarding_block(&self, switch: &Node, block: u32) -> Result<Block, RequestError> {
        let answer: LinearForwardingTable = self.get_from(Agent::of_switch(switch), block).await?;
        Ok(answer.ports)
    }

    pub async fn write_forwarding_block(&self, switch: &Node, block: u32, ports: &Block) -> Result<(), RequestError> {
        self.set_at(Agent::of_switch(switch), block, &LinearForwardingTable { ports: *ports }).await?;
        Ok(())
    }
}
