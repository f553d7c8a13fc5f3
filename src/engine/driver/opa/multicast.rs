//! MulticastForwardingTable. One of its blocks holds 64 ports, called a position, for 8 LIDs.

use std::ops::RangeInclusive;

use super::OmniPath;
use crate::engine::driver::agent::Agent;
use crate::engine::driver::multicast::{MulticastBlock, MulticastLids};
use crate::model::fabric::Node;
use crate::transport::client::RequestError;
use crate::types::PortNumber;
use crate::wire::opa::lids;
use crate::wire::opa::tables::MulticastForwardingTable;
use crate::wire::{Attribute, Layout};

/// Hosts join groups by InfiniBand's records, so the SA counts groups by the LIDs that 9B packets have for them. The
/// same group has the same place in a switch's table whichever way its LID is written.
pub const LIDS: MulticastLids = MulticastLids { first: lids::FIRST_SHORT_MULTICAST, count: 0x3fff };

/// How many of the switch's blocks make one of the model's.
pub const BLOCKS: u8 = 4;
const _: () = assert!(BLOCKS as u32 * MulticastForwardingTable::LIDS == MulticastBlock::LIDS);

impl OmniPath {
    pub async fn read_multicast_block(
        &self,
        switch: Agent,
        last_port: PortNumber,
        block: u32,
    ) -> Result<MulticastBlock, RequestError> {
        let mut held = MulticastBlock::default();
        for position in positions(last_port) {
            let tables = self.get_blocks::<MulticastForwardingTable>(switch, modifier(block, position)).await?;
            for (offset, mask) in (0..).zip(tables.iter().flat_map(|table| table.port_masks)) {
                for bit in (0..MulticastForwardingTable::PORTS).filter(|bit| mask >> bit & 1 == 1) {
                    held.insert(offset, position * MulticastForwardingTable::PORTS + bit);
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
        let agent = Agent::of_switch(switch);
        let mut sets = 0;
        for position in positions(switch.port_count()) {
            let tables = tables_at(wanted, position);
            if held.is_none_or(|held| tables_at(held, position) != tables) {
                let data: Vec<u8> = tables.iter().flat_map(Layout::to_bytes).collect();
                self.set_bytes(agent, MulticastForwardingTable::ID, modifier(block, position), &data).await?;
                sets += 1;
            }
        }
        Ok(sets)
    }
}

pub fn positions(last_port: PortNumber) -> RangeInclusive<u8> {
    0..=last_port / MulticastForwardingTable::PORTS
}

fn modifier(block: u32, position: u8) -> u32 {
    MulticastForwardingTable::modifier(block * u32::from(BLOCKS), position, BLOCKS)
}

pub fn tables_at(block: &MulticastBlock, position: u8) -> [MulticastForwardingTable; BLOCKS as usize] {
    const LIDS: usize = MulticastForwardingTable::LIDS as usize;
    let mut tables = [MulticastForwardingTable::default(); BLOCKS as usize];
    for (offset, port) in block.entries() {
        if port / MulticastForwardingTable::PORTS == position {
            tables[offset as usize / LIDS].port_masks[offset as usize % LIDS] |=
                1 << (port % MulticastForwardingTable::PORTS);
        }
    }
    tables
}
