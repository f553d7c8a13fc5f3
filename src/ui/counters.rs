//! Counters for what is on screen, in the present or in the past.

use std::sync::Arc;
use std::time::SystemTime;

use super::context::Context;
use super::remote::{Remote, replace_large};
use super::state::Period;
use crate::api::counters::{Loads, PortCounters, ReadLoads, ReadPorts};
use crate::api::history::{ReadPastLoads, ReadPastPorts};
use crate::api::{Failure, Handle};
use crate::types::{Guid, PortId};

/// The counters of some ports, renewed every second.
#[derive(Default)]
pub struct PortReadings {
    asked: Option<(Vec<PortId>, Period)>,
    answer: Remote<Vec<PortCounters>>,
}

impl PortReadings {
    /// The first `charts` ports also get their series over time.
    pub fn watch(&mut self, cx: &mut Context, ports: Vec<PortId>, charts: usize) {
        let period = cx.state.period();
        let wanted = Some((ports.clone(), period));
        if self.asked != wanted {
            self.asked = wanted;
            self.answer.expire();
        }
        if ports.is_empty() {
            return;
        }
        let read = ReadPorts { ports, window: period.window, watch: period.end.is_none(), charts };
        self.answer.refresh_with(cx, |answer, cx| match period.end {
            Some(time) => answer.ask(cx, ReadPastPorts { time, read }),
            None => answer.ask(cx, read),
        });
    }

    pub fn get(&self, port: PortId) -> Option<&PortCounters> {
        self.answer.get()?.iter().find(|counters| counters.port == port)
    }
}

/// A few figures for each port of some nodes, renewed after each round of counters.
#[derive(Default)]
pub struct NodeLoads {
    asked: Option<(Option<Vec<Guid>>, Period)>,
    round: Option<SystemTime>,
    answer: Remote<Loads>,
    pub loads: Arc<Loads>,
}

impl NodeLoads {
    /// None is every node.
    pub fn watch(&mut self, cx: &mut Context, nodes: Option<Vec<Guid>>) {
        if let Some(Ok(loads)) = self.answer.take(cx) {
            replace_large(&mut self.loads, loads.into());
        }
        let wanted = Some((nodes.clone(), cx.state.period()));
        let has_new_round = self.round != cx.state.summary.time;
        if self.asked != wanted || (has_new_round && !self.answer.is_waiting()) {
            self.asked = wanted;
            self.round = cx.state.summary.time;
            self.answer.start(cx, read_loads(cx.engine.clone(), nodes, cx.state.period()));
        }
    }
}

async fn read_loads(engine: Handle, nodes: Option<Vec<Guid>>, period: Period) -> Result<Loads, Failure> {
    let read = ReadLoads { nodes, window: period.window };
    match period.end {
        Some(time) => engine.ask(ReadPastLoads { time, read }).await,
        None => engine.ask(read).await,
    }
}
