//! Reads the switches' unicast forwarding tables, and writes the blocks that differ.

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::{StreamExt, stream};

use super::agent::each_with_limit;
use super::opa::OmniPath;
use super::{Agent, Driver, RequestError, each};
use crate::model::fabric::{Fabric, Node, NodeId};
use crate::routing::{self, BLOCK, Block, BlockRollout, Rollout, Routes, Shortfall, Write, WriteOutcome};
use crate::types::{Lid, PortNumber};

/// How many switches are addressed at once: enough to fill the client's window.
const SWITCHES_AT_ONCE: usize = 64;
/// How many block numbers are written at once, and so the most requests that wait for one switch.
const WRITES_PER_SWITCH: usize = 4;
const READS_PER_SWITCH: usize = 2;

#[derive(Debug)]
pub struct Programmed {
    /// What the switches are known to hold now. It remembers what is still to be written, so pass it as `held` next time.
    pub in_force: Routes,
    /// How many blocks were written.
    pub blocks: u64,
    /// Each switch that failed a write. It was sent nothing more.
    pub failed: Vec<(NodeId, RequestError)>,
}

impl Driver {
    /// Reads each table up to its switch's top LID. That of a switch which fails stays unknown.
    pub async fn read_routes(&self, fabric: &Fabric) -> Routes {
        let has_table = |node: &Node| !node.stale && node.switch.linear_top != Lid::NONE;
        let switches: Vec<NodeId> = fabric.switches().filter(|(_, node)| has_table(node)).map(|(id, _)| id).collect();
        let mut tables = stream::iter(switches)
            .map(|switch| async move { (switch, self.read_table(&fabric[switch]).await) })
            .buffer_unordered(SWITCHES_AT_ONCE);
        let mut routes = Routes::default();
        while let Some((switch, table)) = tables.next().await {
            if let Ok(table) = table
                && !table.is_empty()
            {
                routes.insert(fabric[switch].guid, table);
            }
        }
        routes
    }

    /// Writes the blocks that differ: those that repair a broken path first, and in an order in which no packet circles.
    pub async fn write_routes(&self, fabric: &Fabric, held: &Routes, wanted: &Routes) -> Programmed {
        let changes = routing::changes(fabric, held, wanted);
        if changes.is_empty() && fabric.switches().all(|(_, switch)| !switch.stale) {
            return Programmed { in_force: wanted.clone(), blocks: 0, failed: Vec::new() };
        }
        if let Self::OmniPath(opa) = self
            && is_first_bring_up(fabric, held)
        {
            return write_whole_tables(opa, fabric, wanted).await;
        }
        let rollout = Rollout::new(fabric, held, wanted);
        let writer = TableWriter { driver: self, fabric, progress: Mutex::default() };
        let shortfalls = stream::iter(rollout.blocks(&changes))
            .map(|block| writer.roll_out(block))
            .buffer_unordered(WRITES_PER_SWITCH)
            .concat()
            .await;
        let Progress { blocks, failed } = std::mem::take(&mut *writer.progress());
        Programmed { in_force: rollout.in_force(shortfalls), blocks, failed }
    }

    async fn read_table(&self, switch: &Node) -> Result<Vec<PortNumber>, RequestError> {
        let ib = match self {
            Self::InfiniBand(ib) => ib,
            Self::OmniPath(opa) => {
                return opa.read_forwarding_table(Agent::of_switch(switch), switch.switch.linear_top.index() + 1).await;
            }
        };
        let length = ib.forwarding_table_length(switch);
        let mut blocks = stream::iter((0..).take(length.div_ceil(BLOCK)))
            .map(|block| ib.read_forwarding_block(switch, block))
            .buffered(READS_PER_SWITCH);
        let mut table = Vec::with_capacity(length + BLOCK);
        while let Some(block) = blocks.next().await {
            table.extend(block?);
        }
        table.truncate(length);
        Ok(table)
    }

    async fn write_block(&self, switch: &Node, block: u32, ports: &Block) -> Result<(), RequestError> {
        match self {
            Self::InfiniBand(ib) => ib.write_forwarding_block(switch, block, ports).await,
            Self::OmniPath(opa) => opa.write_forwarding_table(Agent::of_switch(switch), block as usize, ports).await,
        }
    }
}

/// Whether no switch is known to forward anything and no adapter can send, so that the order of writes does not matter.
fn is_first_bring_up(fabric: &Fabric, held: &Routes) -> bool {
    fabric.switches().all(|(_, switch)| !switch.stale && held.table(switch.guid).is_none())
        && fabric.end_ports().all(|(at, port)| at.number == 0 || !port.is_active())
}

/// An Omni-Path SMP holds 29 blocks.
async fn write_whole_tables(opa: &OmniPath, fabric: &Fabric, wanted: &Routes) -> Programmed {
    let tables: Vec<(NodeId, &[PortNumber])> =
        fabric.switches().filter_map(|(id, switch)| Some((id, wanted.table(switch.guid)?))).collect();
    let outcomes =
        each(&tables, async |&(id, table)| opa.write_forwarding_table(Agent::of_switch(&fabric[id]), 0, table).await)
            .await;
    let mut done = Programmed { in_force: wanted.clone(), blocks: 0, failed: Vec::new() };
    for ((id, table), outcome) in tables.into_iter().zip(outcomes) {
        match outcome {
            Ok(()) => done.blocks += table.len().div_ceil(BLOCK) as u64,
            Err(why) => {
                done.in_force.forget(fabric[id].guid);
                done.failed.push((id, why));
            }
        }
    }
    done
}

#[derive(Default)]
struct Progress {
    blocks: u64,
    failed: Vec<(NodeId, RequestError)>,
}

impl Progress {
    fn has_failed(&self, switch: NodeId) -> bool {
        self.failed.iter().any(|(failed, _)| *failed == switch)
    }
}

struct TableWriter<'a> {
    driver: &'a Driver,
    fabric: &'a Fabric,
    progress: Mutex<Progress>,
}

impl TableWriter<'_> {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes one block number on all the switches that need it, round by round.
    async fn roll_out(&self, mut block: BlockRollout<'_>) -> Vec<Shortfall> {
        loop {
            let round = block.next_round();
            if round.is_empty() {
                return block.shortfalls();
            }
            let outcomes = each_with_limit(SWITCHES_AT_ONCE, &round, async |write| self.send(write).await).await;
            for (write, outcome) in round.iter().zip(outcomes) {
                block.settle(write, outcome);
            }
        }
    }

    async fn send(&self, write: &Write) -> WriteOutcome {
        // Each further block would wait for its own timeouts, and hold up the other switches.
        if self.progress().has_failed(write.switch) {
            return WriteOutcome::NotSent;
        }
        let result = self.driver.write_block(&self.fabric[write.switch], write.block, &write.ports).await;
        let mut progress = self.progress();
        match result {
            Ok(()) => {
                progress.blocks += 1;
                WriteOutcome::Confirmed
            }
            Err(why) => {
                if !progress.has_failed(write.switch) {
                    progress.failed.push((write.switch, why));
                }
                WriteOutcome::InDoubt
            }
        }
    }
}
