//! Keeps the switches' multicast tables in step with the groups. Each round takes all changes since the last.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::{sleep, timeout};

use super::term::Term;
use crate::engine::driver::RequestError;
use crate::engine::driver::multicast::MulticastBlock;
use crate::engine::runtime::meter::Count;
use crate::engine::runtime::tasks::off_thread;
use crate::engine::sa::admin::subnet_index::SubnetIndex;
use crate::engine::sa::multicast::frozen::spare_frozen_switches;
use crate::engine::sa::multicast::tables::{BlockBySwitch, MulticastTables};
use crate::engine::sa::multicast::trees::{BlockMembers, GroupTrees};
use crate::model::event::SaEvent;
use crate::model::fabric::{Fabric, Node, NodeId};
use crate::types::{Guid, PortId, PortNumber};

/// After a round, in which a storm of joins piles up into the next one.
const ROUND_PAUSE: Duration = Duration::from_millis(20);
/// Before a switch that failed is tried again.
const RETRY_PAUSE: Duration = Duration::from_secs(2);
/// Enough to keep the client's window full while some switches are silent.
const SWITCHES_AT_ONCE: usize = 256;

/// Blocks of one switch, each with its number.
type Blocks = Vec<(u32, MulticastBlock)>;

/// Old branches are cut before any new one is added, since a mix of two trees can loop.
#[derive(Default)]
struct Writes {
    cuts: BTreeMap<Guid, Blocks>,
    additions: BTreeMap<Guid, Blocks>,
}

struct MulticastWriter {
    term: Rc<Term>,
    index: Arc<SubnetIndex>,
    /// For `index`. They are made when a group first has members.
    trees: Option<Arc<GroupTrees>>,
    /// The switches whose own port 0 has been in a group.
    member_switches: BTreeSet<NodeId>,
    held: MulticastTables,
    /// The switches whose blocks in `held` can be relied on, each with the boot in which they were read.
    known: FxHashMap<Guid, u64>,
    failed_this_round: FxHashSet<Guid>,
    /// The switches whose failure has been reported.
    reported: FxHashSet<Guid>,
}

pub async fn run(term: Rc<Term>) {
    let mut revision = term.revision.subscribe();
    let mut writer = MulticastWriter {
        index: term.index(),
        term,
        trees: None,
        member_switches: BTreeSet::new(),
        held: MulticastTables::default(),
        known: FxHashMap::default(),
        failed_this_round: FxHashSet::default(),
        reported: FxHashSet::default(),
    };
    writer.adopt().await;
    let mut check_everything = true;
    loop {
        revision.mark_unchanged();
        writer.round(check_everything).await;
        sleep(ROUND_PAUSE).await;
        check_everything = !writer.failed_this_round.is_empty();
        if check_everything {
            let _ = timeout(RETRY_PAUSE, revision.changed()).await;
        } else {
            let _ = revision.changed().await;
        }
    }
}

impl MulticastWriter {
    /// Reads the last master's trees, up to the first block that is empty everywhere.
    async fn adopt(&mut self) {
        let index = self.index.clone();
        let lids = index.driver.multicast_lids();
        let switches = answering_switches(index.fabric());
        let mut receivers = FxHashSet::default();
        for block in 0..lids.block_count() {
            self.read(&switches, &[block]).await;
            if self.held.switches(block).all(|(_, held)| held.is_empty()) {
                // The first block stays known, since the broadcast group is about to be written there.
                if block > 0 {
                    self.held.forget_block(block);
                }
                break;
            }
            let mut admin = self.term.admin.borrow_mut();
            for (switch, held) in self.held.switches(block) {
                for (offset, exit) in held.entries() {
                    let mlid = lids.lid_at(block, offset);
                    if lids.contains(mlid)
                        && let Some(port) = end_port_behind(index.fabric(), switch, exit)
                    {
                        admin.inherit_receiver(mlid, port);
                        receivers.insert((mlid, port));
                    }
                }
            }
        }
        self.note_read(&switches);
        self.term.admin.borrow_mut().check_excused(&receivers);
        self.term.wake_tasks();
    }

    async fn round(&mut self, mut check_everything: bool) {
        let index = self.term.index();
        if !Arc::ptr_eq(&index, &self.index) {
            self.index = index;
            self.trees = None;
            self.member_switches.clear();
            self.term.trees_have_credit_loop.set(false);
            check_everything = true;
        }
        self.failed_this_round.clear();
        if check_everything {
            self.read_unknown_switches().await;
        }
        let changed = std::mem::take(&mut self.term.admin.borrow_mut().groups.changed_blocks);
        let mut members = self.members_of(if check_everything { self.all_blocks(changed) } else { changed });
        if self.note_member_switches(&members) {
            self.trees = None;
            members = self.members_of(self.all_blocks(members.iter().map(|members| members.block).collect()));
        }
        if !members.is_empty() {
            self.term.handles.meter.add(Count::MulticastRounds);
            let writes = self.plan(members).await;
            self.write(writes.cuts).await;
            self.write(writes.additions).await;
        }
        self.term.admin.borrow_mut().multicast_tables = self.held.clone();
    }

    /// Those that are new, have restarted or have failed.
    async fn read_unknown_switches(&mut self) {
        let index = self.index.clone();
        self.known.retain(|switch, boot| index.subnet.boots.get(switch) == Some(boot));
        self.held.retain_switches(|switch| self.known.contains_key(&switch));
        let mut unknown = answering_switches(index.fabric());
        unknown.retain(|switch| !self.known.contains_key(&switch.guid));
        let blocks: Vec<u32> = self.held.block_numbers().collect();
        self.read(&unknown, &blocks).await;
        self.note_read(&unknown);
    }

    fn all_blocks(&self, mut blocks: BTreeSet<u32>) -> BTreeSet<u32> {
        blocks.extend(self.term.admin.borrow().groups.blocks_in_use());
        blocks.extend(self.held.block_numbers());
        blocks
    }

    fn members_of(&self, blocks: BTreeSet<u32>) -> Vec<BlockMembers> {
        let groups = &self.term.admin.borrow().groups;
        let members_of_block = |block| {
            let mlids = (0..MulticastBlock::LIDS).map(|offset| groups.usable_lids.lid_at(block, offset));
            BlockMembers { block, by_offset: mlids.map(|mlid| groups.tree_members(mlid)).collect() }
        };
        blocks.into_iter().map(members_of_block).collect()
    }

    /// Returns whether a switch has joined that the trees may not reach.
    fn note_member_switches(&mut self, blocks: &[BlockMembers]) -> bool {
        let before = self.member_switches.len();
        for member in blocks.iter().flat_map(|block| block.by_offset.iter().flatten()) {
            if let Some(port) = self.index.at_guid(member.port)
                && port.at.number == 0
            {
                self.member_switches.insert(port.at.node);
            }
        }
        self.member_switches.len() > before
    }

    async fn plan(&mut self, blocks: Vec<BlockMembers>) -> Writes {
        let has_members = blocks.iter().any(|block| block.by_offset.iter().any(|members| !members.is_empty()));
        if has_members && self.trees.is_none() {
            let index = self.index.clone();
            let member_switches = self.member_switches.clone();
            let trees = off_thread(move || GroupTrees::new(index, &member_switches)).await;
            self.term.trees_have_credit_loop.set(trees.has_credit_loop());
            self.trees = Some(Arc::new(trees));
        }
        let trees = self.trees.clone();
        let held = self.held.clone();
        let index = self.index.clone();
        off_thread(move || {
            let mut writes = Writes::default();
            for members in &blocks {
                let mut wanted = trees.as_ref().map(|trees| trees.wanted(members)).unwrap_or_default();
                spare_frozen_switches(index.fabric(), members.block, &held, &mut wanted);
                writes.add_block(members.block, &held, wanted);
            }
            writes
        })
        .await
    }

    async fn read(&mut self, switches: &[&Node], blocks: &[u32]) {
        let driver = &self.index.driver;
        let switches = switches.iter().filter(|switch| !self.failed_this_round.contains(&switch.guid));
        let read_switch = async |switch: &Node| {
            let mut held = Blocks::new();
            for &block in blocks.iter().filter(|&&block| MulticastBlock::fits(block, switch)) {
                held.push((block, driver.read_multicast_block(switch, block).await?));
            }
            Ok(held)
        };
        let reads = stream::iter(switches).map(async |switch| (switch.guid, read_switch(switch).await));
        let outcomes: Vec<_> = reads.buffer_unordered(SWITCHES_AT_ONCE).collect().await;
        for (switch, outcome) in outcomes {
            self.note_outcome(switch, outcome);
        }
    }

    fn note_read(&mut self, switches: &[&Node]) {
        for switch in switches.iter().filter(|switch| !self.failed_this_round.contains(&switch.guid)) {
            if let Some(&boot) = self.index.subnet.boots.get(&switch.guid) {
                self.known.insert(switch.guid, boot);
            }
        }
    }

    async fn write(&mut self, by_switch: BTreeMap<Guid, Blocks>) {
        let fabric = self.index.fabric();
        let known = by_switch.into_iter().filter(|(switch, _)| self.known.contains_key(switch));
        let switches = known.filter_map(|(switch, blocks)| Some((&fabric[fabric.node_id(switch)?], blocks)));
        let writes =
            stream::iter(switches).map(async |(switch, blocks)| (switch.guid, self.write_switch(switch, blocks).await));
        let outcomes: Vec<_> = writes.buffer_unordered(SWITCHES_AT_ONCE).collect().await;
        for (switch, outcome) in outcomes {
            self.note_outcome(switch, outcome);
        }
    }

    async fn write_switch(&self, switch: &Node, blocks: Blocks) -> Result<Blocks, RequestError> {
        for (block, wanted) in &blocks {
            let held = self.held.get(*block, switch.guid);
            let sets = self.index.driver.write_multicast_block(switch, *block, held, wanted).await?;
            for _ in 0..sets {
                self.term.handles.meter.add(Count::MulticastRowsWritten);
            }
        }
        Ok(blocks)
    }

    /// A switch that fails is read afresh, since a Set may have arrived and its reply not.
    fn note_outcome(&mut self, switch: Guid, outcome: Result<Blocks, RequestError>) {
        match outcome {
            Ok(blocks) => {
                self.reported.remove(&switch);
                for (block, held) in blocks {
                    self.held.insert(block, switch, held);
                }
            }
            Err(error) => {
                self.known.remove(&switch);
                self.failed_this_round.insert(switch);
                let fabric = self.index.fabric();
                if self.reported.insert(switch)
                    && let Some(node) = fabric.node_id(switch)
                {
                    let label = fabric.node_label(node);
                    let event = SaEvent::MulticastTableOutdated { switch: label, error: error.to_string() };
                    self.term.handles.warn(event, vec![PortId { guid: switch, port: 0 }]);
                }
            }
        }
    }
}

impl Writes {
    fn add_block(&mut self, block: u32, held: &MulticastTables, mut wanted: BlockBySwitch) {
        for (switch, old) in held.switches(block) {
            let new = wanted.remove(&switch).unwrap_or_default();
            let kept = old.intersection(&new);
            if kept != new {
                self.additions.entry(switch).or_default().push((block, new));
            }
            if kept != *old {
                self.cuts.entry(switch).or_default().push((block, kept));
            }
        }
        for (switch, new) in wanted {
            self.additions.entry(switch).or_default().push((block, new));
        }
    }
}

fn answering_switches(fabric: &Fabric) -> Vec<&Node> {
    fabric.switches().map(|(_, switch)| switch).filter(|switch| !switch.stale).collect()
}

/// The GUID of the end port that a switch's exit delivers to. None if it leads to another switch.
fn end_port_behind(fabric: &Fabric, switch: Guid, exit: PortNumber) -> Option<Guid> {
    let exit = fabric.find(PortId { guid: switch, port: exit })?;
    if exit.number == 0 {
        return Some(fabric[exit].guid);
    }
    let peer = fabric[exit].peer?;
    (!fabric[peer.node].is_switch()).then_some(fabric[peer].guid)
}
