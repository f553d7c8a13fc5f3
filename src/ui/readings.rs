//! Counters for what is on screen, in the present or in the past.

use std::sync::Arc;
use std::time::SystemTime;

use super::context::Context;
use super::remote::Remote;
use super::scene::Period;
use crate::api::counters::{Loads, PortCounters, ReadLoads, ReadPorts};
use crate::api::history::{ReadPastLoads, ReadPastPorts};
use crate::api::{Failure, Handle};
use crate::types::{Guid, PortId};

/// The counters of some ports, renewed every second.
#[derive(Default)]
pub struct Readings {
    asked: Option<(Vec<PortId>, Period)>,
    answer: Remote<Vec<PortCounters>>,
}

impl Readings {
    /// The first `charts` ports get their series. Says whether the counters have changed.
    pub fn watch(&mut self, cx: &mut Context, ports: Vec<PortId>, charts: usize) -> bool {
        let (window, time) = cx.scene.period();
        let wanted = Some((ports.clone(), (window, time)));
        if self.asked != wanted {
            self.asked = wanted;
            self.answer.expire();
        }
        let read = ReadPorts { ports, window, watch: time.is_none(), charts };
        !read.ports.is_empty()
            && self.answer.refresh_with(cx, |answer, cx| match time {
                Some(time) => answer.ask(cx, ReadPastPorts { time, read }),
                None => answer.ask(cx, read),
            })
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
            let old = std::mem::replace(&mut self.loads, loads.into());
            tokio::task::spawn_blocking(move || drop(old));
        }
        let wanted = Some((nodes.clone(), cx.scene.period()));
        if self.asked != wanted || (self.round != cx.scene.summary.time && !self.answer.is_waiting()) {
            (self.asked, self.round) = (wanted, cx.scene.summary.time);
            self.answer.start(cx, read_loads(cx.engine.clone(), nodes, cx.scene.period()));
        }
    }
}

async fn read_loads(engine: Handle, nodes: Option<Vec<Guid>>, (window, time): Period) -> Result<Loads, Failure> {
    let read = ReadLoads { nodes, window };
    match time {
        Some(time) => engine.ask(ReadPastLoads { time, read }).await,
        None => engine.ask(read).await,
    }
}
