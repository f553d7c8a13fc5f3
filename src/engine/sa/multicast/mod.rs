//! Multicast forwarding: a tree for each group, and the switches' tables that hold the trees.

pub mod program;
mod trees;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::fabric::Node;
use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;

pub const LIDS_PER_BLOCK: usize = 32;
const PORTS_PER_POSITION: u8 = 16;

/// What one SMP carries: for each LID of a block, a mask of 16 ports.
type Row = [u16; LIDS_PER_BLOCK];
/// One block of every switch, by switch and position.
type Block = FxHashMap<(Guid, u8), Row>;

/// The ports in one group, each with whether it receives or only sends.
pub type Audience = Vec<(Guid, bool)>;

/// The rows that we have read or written. Clones share them.
#[derive(Clone, Default)]
pub struct Tables {
    pub blocks: BTreeMap<u16, Arc<Block>>,
}

pub fn block_of(mlid: Lid) -> u16 {
    ((mlid.index() - Lid::FIRST_MULTICAST.index()) / LIDS_PER_BLOCK) as u16
}

pub fn lids_of(block: u16) -> [Lid; LIDS_PER_BLOCK] {
    std::array::from_fn(|i| Lid(Lid::FIRST_MULTICAST.0 + (usize::from(block) * LIDS_PER_BLOCK + i) as u32))
}

/// The rows that a node has of a block.
pub fn positions(node: &Node, block: u16) -> Range<u8> {
    let holds = usize::from(block) * LIDS_PER_BLOCK < node.switch_info.multicast_cap.into();
    0..if holds { node.info.num_ports / PORTS_PER_POSITION + 1 } else { 0 }
}
