//! MulticastForwardingTable. One SMP holds 16 ports, called a position, for a block of 32 LIDs.

use std::ops::RangeInclusive;

use super::InfiniBand;
use crate::engine::driver::agent::Agent;
use crate::engine::driver::multicast::{MulticastBlock, MulticastLids};
use crate::model::fabric::Node;
use crate::transport::client::RequestError;
use crate::types::{Lid, PortNumber};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::MulticastForwardingTable;
use crate::wire::sa::MulticastForwardingRecord;

const PORTS_PER_POSITION: u8 = 16;

impl InfiniBand {
    pub fn multicast_lids(&self) -> MulticastLids {
        MulticastLids { first: Lid::FIRST_MULTICAST, count: Lid::PERMISSIVE.0 - Lid::FIRST_MULTICAST.0 }
    }

    pub async fn read_multicast_block(&self, switch: &Node, block: u32) -> Result<MulticastBlock, RequestError> {
        self.read_multicast_block_at(Agent::of_switch(switch), switch.port_count(), block).await
    }

    pub(super) async fn read_multicast_block_at(
        &self,
        agent: Agent,
        last_port: PortNumber,
        block: u32,
    ) -> Result<MulticastBlock, RequestError> {
        let mut held = MulticastBlock::default();
        for position in 0..=last_port / PORTS_PER_POSITION {
            let table: MulticastForwardingTable = self.get_from(agent, modifier(block, position)).await?;
            for (offset, mask) in (0..).zip(table.port_masks) {
                for bit in (0..PORTS_PER_POSITION).filter(|bit| mask >> bit & 1 == 1) {
                    held.insert(offset, position * PORTS_PER_POSITION + bit);
                }
            }
        }
        Ok(held)
    }

    pub async fn write_multicast_block(
        &self,
        switch: &Node,
        block: u32,
        held: Option<&MulticastBlock>,
        wanted: &MulticastBlock,
    ) -> Result<usize, RequestError> {
        let mut sets = 0;
        for position in positions(switch) {
            let table = table_at(wanted, position);
            if held.is_none_or(|held| table_at(held, position) != table) {
                self.set(switch.route, modifier(block, position), &table).await?;
                sets += 1;
            }
        }
        Ok(sets)
    }

    pub fn multicast_records(
        &self,
        switch: &Node,
        block: u32,
        held: &MulticastBlock,
    ) -> Vec<MulticastForwardingRecord> {
        let Ok(block) = u16::try_from(block) else { return Vec::new() };
        let lid = switch.end_port(0).lid;
        let record = |position| {
            let port_masks = table_at(held, position).port_masks;
            MulticastForwardingRecord { lid, position, block, port_masks }
        };
        positions(switch).map(record).collect()
    }
}

fn positions(switch: &Node) -> RangeInclusive<u8> {
    0..=switch.port_count() / PORTS_PER_POSITION
}

/// `IB_MCAST_POSITION_SHIFT` in OpenSM's `ib_types.h`.
fn modifier(block: u32, position: u8) -> u32 {
    u32::from(position) << 28 | block
}

fn table_at(block: &MulticastBlock, position: u8) -> MulticastForwardingTable {
    let mut table = MulticastForwardingTable::default();
    for (offset, port) in block.entries() {
        if port / PORTS_PER_POSITION == position {
            table.port_masks[offset as usize] |= 1 << (port % PORTS_PER_POSITION);
        }
    }
    table
}
