//! What the switches' multicast tables hold, as far as we have read or written them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::engine::driver::multicast::MulticastBlock;
use crate::types::Guid;

/// One block of the tables of many switches.
pub type BlockBySwitch = FxHashMap<Guid, MulticastBlock>;

/// By block number. Clones share the blocks.
#[derive(Clone, Default)]
pub struct MulticastTables(BTreeMap<u32, Arc<BlockBySwitch>>);

impl MulticastTables {
    pub fn block_numbers(&self) -> impl Iterator<Item = u32> {
        self.0.keys().copied()
    }

    /// None if it is unknown.
    pub fn get(&self, block: u32, switch: Guid) -> Option<&MulticastBlock> {
        self.0.get(&block)?.get(&switch)
    }

    /// The switches of which this block is known.
    pub fn switches(&self, block: u32) -> impl Iterator<Item = (Guid, &MulticastBlock)> {
        let known = self.0.get(&block).into_iter().flat_map(|by_switch| by_switch.iter());
        known.map(|(&switch, held)| (switch, held))
    }

    pub fn insert(&mut self, block: u32, switch: Guid, held: MulticastBlock) {
        Arc::make_mut(self.0.entry(block).or_default()).insert(switch, held);
    }

    pub fn forget_block(&mut self, block: u32) {
        self.0.remove(&block);
    }

    pub fn retain_switches(&mut self, stays: impl Fn(Guid) -> bool) {
        for by_switch in self.0.values_mut() {
            // Only then is the block worth copying.
            if !by_switch.keys().all(|&switch| stays(switch)) {
                Arc::make_mut(by_switch).retain(|&switch, _| stays(switch));
            }
        }
    }
}
