//! Counter collection: every port each interval, and those on screen every second.

mod agent;
mod collector;
pub mod congestion;
mod pacer;
mod plan;
pub mod record;
mod rounds;
pub mod sample;
mod screen;
mod store;
pub mod trail;
mod view;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use super::Context;
use super::runtime::tasks::spawn_local;
use crate::api::Failure;
use crate::api::counters::{Answer, Command, Detail, PortCounters, ReadPorts, Summary, Window};
use crate::types::PortId;
use collector::{Collector, Purpose};
use plan::Plan;
pub use plan::has_cable;
pub use record::Record;
pub use store::Store;
pub use view::{View, load};

/// Runs a pass over the whole fabric, or a call to SQLite, while packets keep flowing.
pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(Failure::new)
}

#[derive(Clone)]
pub struct Service {
    collector: Rc<Collector>,
    packet_rate: Rc<Cell<u32>>,
}

impl Service {
    pub fn start(cx: &Arc<Context>) -> Self {
        let service = Self { collector: Rc::new(Collector::new(cx.clone())), packet_rate: Rc::default() };
        if cx.options.continuous {
            spawn_local(service.clone().run_rounds());
            spawn_local(service.clone().poll_screen());
            spawn_local(service.clone().measure_packets());
        }
        service
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::ReadPorts(read) => Answer::ReadPorts(self.ports(&read)?),
            Command::ReadDetails(read) => Answer::ReadDetails(self.details(read.port).await?),
            Command::ReadLoads(read) => {
                Answer::ReadLoads(self.look(read.window, move |view| view.loads(read.nodes.as_deref())).await?)
            }
            Command::ReadSummary(read) => Answer::ReadSummary(self.summary(read.window).await?),
            Command::Collect(collect) => Answer::Collect(match collect.ports {
                Some(ports) => self.collect(ports).await,
                None => self.collect_all(false).await?,
            }),
        })
    }

    pub fn snapshot(&self) -> Store {
        self.collector.store.borrow().clone()
    }

    /// Looks at the present state of things on another thread.
    pub async fn look<T: Send + 'static>(
        &self,
        window: Window,
        look: impl FnOnce(View) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        self.pin(window);
        let cx = &self.collector.cx;
        let (fabric, store, config, now) = (cx.fabric(), self.snapshot(), cx.settings(), cx.now());
        off_thread(move || look(View { fabric: &fabric, store: &store, limits: &config.health, window, now })).await
    }

    /// Keeps the samples from which this window counts.
    pub fn pin(&self, window: Window) {
        self.collector.store.borrow_mut().pin(window);
    }

    /// Reads every port that has or had a cable, and with `empty_too` the other ports of switches.
    pub async fn collect_all(&self, empty_too: bool) -> Result<SystemTime, Failure> {
        self.collector.run(self.collector.plan_whole(empty_too).await?, Purpose::Request).await;
        Ok(self.collector.cx.now())
    }

    pub async fn collect(&self, mut ports: Vec<PortId>) -> SystemTime {
        ports.sort_unstable();
        ports.dedup();
        self.collector.run(Plan::of(&self.collector.cx.fabric(), ports), Purpose::Request).await;
        self.collector.cx.now()
    }

    pub fn ports(&self, read: &ReadPorts) -> Result<Vec<PortCounters>, Failure> {
        self.pin(read.window);
        let Collector { cx, store, screen, .. } = &*self.collector;
        let (fabric, config, store) = (cx.fabric(), cx.settings(), store.borrow());
        let view = View { fabric: &fabric, store: &store, limits: &config.health, window: read.window, now: cx.now() };
        let mut ports = view.ports(read)?;
        for port in ports.iter_mut().take(read.charts) {
            screen.borrow().refine(port.port, &mut port.series);
        }
        if read.watch {
            screen.borrow_mut().show(read.ports.iter().copied());
        }
        Ok(ports)
    }

    async fn summary(&self, window: Window) -> Result<Summary, Failure> {
        let summary = self.look(window, |view| view.summary()).await?;
        let cx = &self.collector.cx;
        let Summary { round, time, round_took, .. } = **cx.handle.summary.borrow();
        let packet_cap = Some(cx.settings().counters.packets_per_second).filter(|&cap| cap > 0);
        Ok(Summary { round, time, round_took, packet_rate: self.packet_rate.get(), packet_cap, ..summary })
    }

    async fn details(&self, port: PortId) -> Result<Vec<Detail>, Failure> {
        let fabric = self.collector.cx.fabric();
        let label = fabric.label_id(port);
        let agent = fabric.find(port).and_then(|at| plan::agent_of(&fabric, at));
        let (_, lid) =
            agent.ok_or_else(|| Failure::new(format!("{label} cannot be asked: it is down or has no LID")))?;
        let details = self.collector.agent(lid, Purpose::Screen).details(port.port).await;
        details.map_err(|_| Failure::new(format!("{label} does not answer")))
    }
}
