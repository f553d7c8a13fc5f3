//! Keeps the switches' multicast tables in step with the groups. Each round takes all changes since the last.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::trees::Forest;
use super::{Block, PORTS_PER_POSITION, Row, Tables, lids_of, positions};
use crate::engine::agents::{Agents, Unanswered, each};
use crate::engine::sa::server::Term;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::{Fabric, Node, PortRef};
use crate::transport::client::RequestError;
use crate::types::{Guid, Lid, PortId};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::MulticastForwardingTable;

/// The rest after a round, in which a storm of joins piles up into the next one.
const GATHER: Duration = Duration::from_millis(20);
/// The wait before a switch that failed is tried again.
const RETRY: Duration = Duration::from_secs(2);

/// A block, a position and what to write there.
type Write = (u16, u8, Row);

struct Programmer {
    term: Rc<Term>,
    forest: Arc<Forest>,
    held: Tables,
    /// The switches whose rows in `held` can be relied on, each with the boot in which they were read.
    known: FxHashMap<Guid, u64>,
    /// Those that failed in this round, and those that we have complained of.
    failed: FxHashSet<Guid>,
    reported: FxHashSet<Guid>,
}

pub async fn run(term: Rc<Term>) {
    let forest = Arc::new(Forest::new(term.admin.borrow().view.clone()));
    let (mut changes, (held, known, failed, reported)) = (term.changes.subscribe(), Default::default());
    let mut programmer = Programmer { term, forest, held, known, failed, reported };
    programmer.adopt().await;
    let mut everything = true;
    loop {
        changes.mark_unchanged();
        programmer.round(everything).await;
        sleep(GATHER).await;
        everything = !programmer.failed.is_empty();
        let _ = timeout(if everything { RETRY } else { Duration::MAX }, changes.changed()).await;
    }
}

impl Programmer {
    /// Reads the last master's trees, up to the first block that is empty everywhere.
    async fn adopt(&mut self) {
        let view = self.forest.view.clone();
        let switches: Vec<&Node> = view.fabric().switches().map(|(_, node)| node).filter(|node| !node.stale).collect();
        for block in 0..=super::block_of(Lid(Lid::PERMISSIVE.0 - 1)) {
            self.read(&switches, &[block]).await;
            let rows = self.held.blocks.entry(block).or_default();
            if rows.values().all(|row| *row == Row::default()) {
                self.held.blocks.retain(|&other, _| other == 0 || other != block);
                break;
            }
            self.term.admin.borrow_mut().groups.inherit(receivers(view.fabric(), block, rows));
        }
        self.note_read(&switches);
    }

    async fn round(&mut self, mut everything: bool) {
        let view = self.term.admin.borrow().view.clone();
        if !Arc::ptr_eq(&view, &self.forest.view) {
            (self.forest, everything) = (Arc::new(Forest::new(view.clone())), true);
        }
        self.failed.clear();
        if everything {
            self.known.retain(|guid, boot| view.subnet.boots.get(guid) == Some(boot));
            for rows in self.held.blocks.values_mut() {
                if rows.keys().any(|(guid, _)| !self.known.contains_key(guid)) {
                    Arc::make_mut(rows).retain(|(guid, _), _| self.known.contains_key(guid));
                }
            }
            let switches = view.fabric().switches().map(|(_, node)| node);
            let unknown: Vec<&Node> = switches.filter(|it| !it.stale && !self.known.contains_key(&it.guid)).collect();
            self.read(&unknown, &self.held.blocks.keys().copied().collect::<Vec<_>>()).await;
            self.note_read(&unknown);
        }
        let mut blocks = std::mem::take(&mut self.term.admin.borrow_mut().groups.dirty);
        if everything {
            blocks.extend(self.term.admin.borrow().groups.blocks().chain(self.held.blocks.keys().copied()));
        }
        if !blocks.is_empty() {
            self.term.cx.meter.count("multicast", "rounds");
            self.program(blocks).await;
        }
        self.term.admin.borrow_mut().tables = self.held.clone();
    }

    async fn program(&mut self, blocks: BTreeSet<u16>) {
        let audiences = |block| (block, self.term.admin.borrow().groups.audiences(block));
        let audiences: Vec<_> = blocks.into_iter().map(audiences).collect();
        for (block, _) in &audiences {
            self.held.blocks.entry(*block).or_default();
        }
        let (forest, held) = (self.forest.clone(), self.held.clone());
        let plan = spawn_blocking(move || {
            let mut steps: [FxHashMap<Guid, Vec<Write>>; 2] = Default::default();
            for (block, audiences) in audiences {
                plan(block, &held.blocks[&block], &forest.block(block, &audiences), &mut steps);
            }
            steps
        });
        for step in plan.await.unwrap_or_default() {
            self.write(step).await;
        }
    }

    async fn read(&mut self, switches: &[&Node], blocks: &[u16]) {
        let (cx, failed) = (self.term.cx.clone(), self.failed.clone());
        let agents = Agents::new(&cx.client, cx.settings().sweep.timeout_budget, Unanswered::default());
        let switches: Vec<&Node> = switches.iter().copied().filter(|switch| !failed.contains(&switch.guid)).collect();
        let answers = each(&switches, async |switch| {
            let mut rows = Vec::new();
            for (block, position) in
                blocks.iter().flat_map(|&block| positions(switch, block).map(move |at| (block, at)))
            {
                let table: MulticastForwardingTable = agents.get(switch.route, modifier(block, position)).await?;
                rows.push((block, position, table.port_masks));
            }
            Ok(rows)
        });
        for (switch, rows) in switches.iter().zip(answers.await) {
            self.take_in(switch, rows);
        }
    }

    fn note_read(&mut self, switches: &[&Node]) {
        let boots = &self.forest.view.subnet.boots;
        let read = switches.iter().filter(|switch| !self.failed.contains(&switch.guid));
        self.known.extend(read.filter_map(|switch| Some((switch.guid, *boots.get(&switch.guid)?))));
    }

    async fn write(&mut self, step: FxHashMap<Guid, Vec<Write>>) {
        let (cx, view) = (self.term.cx.clone(), self.forest.view.clone());
        let agents = Agents::new(&cx.client, cx.settings().sweep.timeout_budget, Unanswered::default());
        let step = step.into_iter().filter(|(guid, _)| self.known.contains_key(guid));
        let step = step.filter_map(|(guid, rows)| Some((&view.fabric()[view.fabric().node_id(guid)?], rows)));
        let answers = each(step.collect::<Vec<_>>(), async |(switch, rows)| {
            for &(block, position, port_masks) in &rows {
                let table = MulticastForwardingTable { port_masks };
                if let Err(why) = agents.set(switch.route, modifier(block, position), &table).await {
                    return (switch, Err(why));
                }
                cx.meter.count("multicast", "rows written");
            }
            (switch, Ok(rows))
        });
        for (switch, rows) in answers.await {
            self.take_in(switch, rows);
        }
    }

    /// Notes what a switch holds. One that fails is read afresh, since a Set may have arrived and its reply not.
    fn take_in(&mut self, switch: &Node, rows: Result<Vec<Write>, RequestError>) {
        match rows {
            Ok(rows) => {
                self.reported.remove(&switch.guid);
                for (block, position, row) in rows {
                    Arc::make_mut(self.held.blocks.entry(block).or_default()).insert((switch.guid, position), row);
                }
            }
            Err(why) => {
                self.known.remove(&switch.guid);
                self.failed.insert(switch.guid);
                if self.reported.insert(switch.guid) {
                    let message = format!("the multicast table of {} is not up to date: {why}", switch.name);
                    self.term.cx.event(
                        Level::Warning,
                        EventKind::Sa,
                        message,
                        vec![PortId { guid: switch.guid, port: 0 }],
                    );
                }
            }
        }
    }
}

/// Old branches are cut in the first step and new ones added in the second, since a mix of two trees can loop.
fn plan(block: u16, held: &Block, wanted: &Block, steps: &mut [FxHashMap<Guid, Vec<Write>>; 2]) {
    let dropped = held.keys().filter(|place| !wanted.contains_key(place)).map(|place| (place, Row::default()));
    for (place @ &(switch, position), row) in wanted.iter().map(|(place, row)| (place, *row)).chain(dropped) {
        let old = held.get(place);
        let kept: Option<Row> = old.map(|old| std::array::from_fn(|i| old[i] & row[i]));
        if let Some(kept) = kept.filter(|kept| Some(kept) != old) {
            steps[0].entry(switch).or_default().push((block, position, kept));
        }
        if kept != Some(row) {
            steps[1].entry(switch).or_default().push((block, position, row));
        }
    }
}

fn modifier(block: u16, position: u8) -> u32 {
    u32::from(position) << 28 | u32::from(block)
}

/// The end ports to which a block's rows deliver, each with the LID.
fn receivers(fabric: &Fabric, block: u16, rows: &Block) -> impl Iterator<Item = (Lid, Guid)> {
    let used = rows.iter().filter(|(_, row)| **row != Row::default());
    used.flat_map(move |(&(switch, position), row)| {
        let ends = (0..PORTS_PER_POSITION).filter_map(move |bit| {
            let exit = fabric.find(PortId { guid: switch, port: position * PORTS_PER_POSITION + bit })?;
            let end: PortRef = fabric[exit]
                .peer
                .filter(|peer| !fabric[peer.node].is_switch())
                .or(Some(exit).filter(|exit| exit.number == 0))?;
            Some((bit, fabric[end].guid))
        });
        ends.flat_map(move |(bit, port)| {
            let lids = lids_of(block).into_iter().zip(row);
            lids.filter(move |(lid, mask)| *mask >> bit & 1 == 1 && lid.is_multicast()).map(move |(lid, _)| (lid, port))
        })
    })
}
