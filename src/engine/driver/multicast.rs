//! The switches' multicast forwarding tables.

use super::agent::Agent;
use super::kinds::Driver;
use crate::model::fabric::Node;
use crate::transport::client::RequestError;
use crate::types::{Lid, PortNumber};

/// The LIDs that a kind of fabric sets aside for groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MulticastLids {
    pub first: Lid,
    pub count: u32,
}

/// One switch's exit ports for [`MulticastBlock::LIDS`] consecutive multicast LIDs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MulticastBlock {
    /// By port: bit n is set if the block's n-th LID leaves there. It never ends in a zero, so that equal blocks
    /// compare equal.
    lids_by_port: Vec<u32>,
}

impl MulticastLids {
    pub fn contains(self, lid: Lid) -> bool {
        lid >= self.first && lid.0 - self.first.0 < self.count
    }

    pub fn iter(self) -> impl Iterator<Item = Lid> {
        (0..self.count).map(move |offset| Lid(self.first.0 + offset))
    }

    pub fn block_count(self) -> u32 {
        self.count.div_ceil(MulticastBlock::LIDS)
    }

    pub fn block_of(self, lid: Lid) -> u32 {
        (lid.0 - self.first.0) / MulticastBlock::LIDS
    }

    pub fn lid_at(self, block: u32, offset: u32) -> Lid {
        Lid(self.first.0 + block * MulticastBlock::LIDS + offset)
    }
}

impl MulticastBlock {
    pub const LIDS: u32 = 32;

    /// Whether a switch's table is long enough to have this block.
    pub fn fits(block: u32, switch: &Node) -> bool {
        block * Self::LIDS < switch.switch.multicast_capacity
    }

    pub fn is_empty(&self) -> bool {
        self.lids_by_port.is_empty()
    }

    /// Lets the LID at `offset` within the block leave by `port`.
    pub fn insert(&mut self, offset: u32, port: PortNumber) {
        let port = usize::from(port);
        if self.lids_by_port.len() <= port {
            self.lids_by_port.resize(port + 1, 0);
        }
        self.lids_by_port[port] |= 1 << offset;
    }

    pub fn contains(&self, offset: u32, port: PortNumber) -> bool {
        self.lids_by_port.get(usize::from(port)).is_some_and(|lids| lids >> offset & 1 == 1)
    }

    pub fn remove(&mut self, offset: u32, port: PortNumber) {
        if let Some(lids) = self.lids_by_port.get_mut(usize::from(port)) {
            *lids &= !(1 << offset);
        }
        while self.lids_by_port.last() == Some(&0) {
            self.lids_by_port.pop();
        }
    }

    /// Each pair of a LID's offset and one of its exit ports.
    pub fn entries(&self) -> impl Iterator<Item = (u32, PortNumber)> {
        (0..=PortNumber::MAX).zip(&self.lids_by_port).flat_map(|(port, &lids)| {
            let offsets = (0..Self::LIDS).filter(move |offset| lids >> offset & 1 == 1);
            offsets.map(move |offset| (offset, port))
        })
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let pairs = self.lids_by_port.iter().zip(&other.lids_by_port);
        let mut lids_by_port: Vec<u32> = pairs.map(|(ours, theirs)| ours & theirs).collect();
        while lids_by_port.last() == Some(&0) {
            lids_by_port.pop();
        }
        Self { lids_by_port }
    }
}

impl Driver {
    pub fn multicast_lids(&self) -> MulticastLids {
        match self {
            Self::InfiniBand(ib) => ib.multicast_lids(),
            Self::OmniPath(_) => super::opa::multicast::LIDS,
        }
    }

    pub async fn read_multicast_block(&self, switch: &Node, block: u32) -> Result<MulticastBlock, RequestError> {
        match self {
            Self::InfiniBand(ib) => ib.read_multicast_block(switch, block).await,
            Self::OmniPath(opa) => opa.read_multicast_block(Agent::of_switch(switch), switch.port_count(), block).await,
        }
    }

    /// Sends the parts of `wanted` that differ from `held`, or all of it if that is unknown. Returns how many Sets
    /// that took.
    pub async fn write_multicast_block(
        &self,
        switch: &Node,
        block: u32,
        held: Option<&MulticastBlock>,
        wanted: &MulticastBlock,
    ) -> Result<usize, RequestError> {
        match self {
            Self::InfiniBand(ib) => ib.write_multicast_block(switch, block, held, wanted).await,
            Self::OmniPath(opa) => opa.write_multicast_block(switch, block, held, wanted).await,
        }
    }
}
