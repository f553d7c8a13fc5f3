//! Reads the switches' tables, and writes the blocks that differ.

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, stream};

use super::Routes;
use super::rollout::{Block, Rollout, Wiring};
use super::tables::{BLOCK, block_of};
use crate::model::fabric::{Fabric, Node, NodeId};
use crate::transport::client::{Client, RequestError};
use crate::types::PortNumber;
use crate::wire::ib::smp::LinearForwardingTable;

/// How many switches are addressed at once: enough to fill the client's window.
const SWITCHES_AT_ONCE: usize = 64;
/// How many block numbers are under way at once, and so the most requests that wait for one switch.
const BLOCKS_AT_ONCE: usize = 4;

/// The blocks of one switch that must be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub switch: NodeId,
    pub blocks: Vec<u16>,
}

#[derive(Debug)]
pub struct Programmed {
    /// What the switches hold now. The table of one that failed is unknown.
    pub in_force: Routes,
    /// How many were written.
    pub blocks: u64,
    pub failed: Vec<(NodeId, RequestError)>,
}

/// Reads each table up to its switch's top LID. That of a switch which fails stays unknown.
pub async fn read(client: &Client, fabric: &Fabric) -> Routes {
    let in_use = |node: &Node| !node.stale && node.switch_info.linear_top.is_assigned();
    let switches: Vec<NodeId> = fabric.switches().filter(|(_, node)| in_use(node)).map(|(id, _)| id).collect();
    let mut tables = stream::iter(switches)
        .map(|switch| async move { (fabric[switch].guid, read_table(client, &fabric[switch]).await) })
        .buffer_unordered(SWITCHES_AT_ONCE);
    let mut routes = Routes::default();
    while let Some((guid, table)) = tables.next().await {
        if let Ok(table) = table {
            routes.insert(guid, table);
        }
    }
    routes
}

async fn read_table(client: &Client, switch: &Node) -> Result<Vec<PortNumber>, RequestError> {
    let lids = switch.switch_info.linear_top.index() + 1;
    let mut blocks = stream::iter(0..lids.div_ceil(BLOCK) as u32)
        .map(|block| client.get::<LinearForwardingTable>(switch.route, block))
        .buffered(2);
    let mut table = Vec::with_capacity(lids + BLOCK);
    while let Some(block) = blocks.next().await {
        table.extend(block?.ports);
    }
    table.truncate(lids);
    Ok(table)
}

/// What [`program`] would write.
pub fn changes(fabric: &Fabric, held: &Routes, wanted: &Routes) -> Vec<Change> {
    let change = |(switch, node): (NodeId, &Node)| {
        let (old, new) = (held.table(node.guid).unwrap_or_default(), wanted.table(node.guid)?);
        if std::ptr::eq(old, new) {
            return None;
        }
        // Entries beyond the end of the old table are unknown, so they differ even from "no route".
        let differs = |&block: &usize| !block_of(old, block).starts_with(block_of(new, block));
        let blocks: Vec<u16> = (0..new.len().div_ceil(BLOCK)).filter(differs).map(|block| block as u16).collect();
        (!blocks.is_empty()).then_some(Change { switch, blocks })
    };
    fabric.switches().filter(|(_, node)| !node.stale).filter_map(change).collect()
}

/// Writes the blocks that differ: those that mend a broken path first, and in an order in which no packet circles.
pub async fn program(client: &Client, fabric: &Fabric, held: &Routes, wanted: &Routes) -> Programmed {
    let changes = changes(fabric, held, wanted);
    let mut in_force = wanted.clone();
    for (_, node) in
        fabric.switches().filter(|(_, node)| node.stale && held.table(node.guid) != wanted.table(node.guid))
    {
        match held.table(node.guid) {
            Some(table) => in_force.insert(node.guid, table),
            None => in_force.forget(node.guid),
        }
    }
    if changes.is_empty() {
        return Programmed { in_force, blocks: 0, failed: Vec::new() };
    }
    let wiring = Wiring::new(fabric, held, wanted);
    let writer = Writer { client, fabric, wiring: &wiring, tally: Default::default() };
    let withheld: Vec<Vec<(usize, usize, Block)>> = stream::iter(wiring.rollouts(&changes))
        .map(|job| writer.roll_out(job))
        .buffer_unordered(BLOCKS_AT_ONCE)
        .collect()
        .await;

    let Tally { blocks, failed } = std::mem::take(&mut *writer.tally());
    let mut withheld = withheld.concat();
    withheld.sort_unstable();
    for left in withheld.chunk_by(|a, b| a.0 == b.0) {
        let guid = fabric[wiring.node(left[0].0)].guid;
        let mut table = wanted.table(guid).unwrap_or_default().to_vec();
        for (_, block, ports) in left {
            table.iter_mut().skip(block * BLOCK).zip(ports).for_each(|(entry, &port)| *entry = port);
        }
        // A block that was never written still holds whatever it held.
        let known = held.table(guid).map_or(0, <[_]>::len);
        let unknown = left.iter().map(|(_, block, _)| known.max(block * BLOCK)..(block + 1) * BLOCK);
        table.truncate(unknown.filter(|lids| !lids.is_empty()).map(|lids| lids.start).min().unwrap_or(usize::MAX));
        in_force.insert(guid, table);
    }
    failed.iter().for_each(|&(switch, _)| in_force.forget(fabric[switch].guid));
    Programmed { in_force, blocks, failed }
}

#[derive(Default)]
struct Tally {
    blocks: u64,
    failed: Vec<(NodeId, RequestError)>,
}

struct Writer<'a> {
    client: &'a Client,
    fabric: &'a Fabric,
    wiring: &'a Wiring<'a>,
    tally: Mutex<Tally>,
}

impl Writer<'_> {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes one block number on all its switches. Returns what those hold that could not be brought up to date.
    async fn roll_out(&self, (block, switches): (usize, Vec<usize>)) -> Vec<(usize, usize, Block)> {
        let mut rollout = Rollout::new(self.wiring, block, switches);
        loop {
            let round = rollout.next_round();
            if round.is_empty() {
                return rollout.withheld().map(|(switch, ports)| (switch, block, ports)).collect();
            }
            let mut writes = stream::iter(round)
                .map(|(switch, ports)| async move { (switch, self.write(switch, block, ports).await) })
                .buffer_unordered(SWITCHES_AT_ONCE);
            while let Some((switch, written)) = writes.next().await {
                rollout.settle(switch, written);
            }
        }
    }

    async fn write(&self, switch: usize, block: usize, ports: Block) -> bool {
        let switch = self.wiring.node(switch);
        let has_failed = || self.tally().failed.iter().any(|(failed, _)| *failed == switch);
        if has_failed() {
            return false;
        }
        let result = self.client.set(self.fabric[switch].route, block as u32, &LinearForwardingTable { ports }).await;
        match result {
            Ok(_) => self.tally().blocks += 1,
            Err(_) if has_failed() => return false,
            Err(why) => {
                self.tally().failed.push((switch, why));
                return false;
            }
        }
        true
    }
}
