//! Finds the blocks in which the switches' tables differ from those that are wanted.

use super::tables::{BLOCK, Routes, block_of};
use crate::model::fabric::{Fabric, NodeId};
use crate::types::Guid;

/// The blocks of one switch that must be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub switch: NodeId,
    pub blocks: Vec<usize>,
}

/// What must be written to get from `held` to `wanted`. A switch that no longer answers is left out.
pub fn changes(fabric: &Fabric, held: &Routes, wanted: &Routes) -> Vec<Change> {
    let mut changes = Vec::new();
    for (switch, node) in fabric.switches().filter(|(_, node)| !node.stale) {
        let blocks = blocks_to_write(node.guid, held, wanted);
        if !blocks.is_empty() {
            changes.push(Change { switch, blocks });
        }
    }
    changes
}

/// The blocks that differ, are unknown or are in doubt.
pub fn blocks_to_write(switch: Guid, held: &Routes, wanted: &Routes) -> Vec<usize> {
    let old = held.table(switch).unwrap_or_default();
    let new = wanted.table(switch).unwrap_or_default();
    let in_doubt = held.in_doubt(switch);
    if std::ptr::eq(old, new) && in_doubt.is_empty() {
        return Vec::new();
    }
    // Entries beyond the end of the old table are unknown, so they differ even from "no route".
    let differs = |block: usize| !block_of(old, block).starts_with(block_of(new, block));
    let is_in_doubt = |block: usize| in_doubt.iter().any(|(number, _)| *number == block);
    (0..new.len().div_ceil(BLOCK)).filter(|&block| differs(block) || is_in_doubt(block)).collect()
}
