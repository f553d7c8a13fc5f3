//! Answers the requests about counters, and lets other areas look at the store.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::watch;

use super::collector::{Collector, Purpose};
use super::plan::{self, Coverage, Plan};
use super::store::Store;
use super::timeline::{Moment, Now};
use super::view::View;
use crate::api::counters::{Answer, Command, Detail, PortCounters, ReadPorts, Summary, Window};
use crate::api::failure::CountersFailure;
use crate::api::{Failure, Handle};
use crate::engine::driver::Driver;
use crate::engine::memory::Memory;
use crate::engine::runtime::tasks::off_thread;
use crate::engine::runtime::triggers::Triggers;
use crate::engine::runtime::{Clock, Settings};
use crate::types::PortId;

pub struct Handles {
    pub driver: Driver,
    pub clock: Clock,
    pub settings: Settings,
    pub engine: Handle,
    pub sweeps: Arc<Triggers>,
    pub memory: Memory,
    pub summary: watch::Sender<Arc<Summary>>,
    /// Whether it collects by itself, or only when it is asked.
    pub continuous: bool,
}

#[derive(Clone)]
pub struct Service {
    pub(super) handles: Rc<Handles>,
    pub(super) collector: Rc<Collector>,
    /// The packets a second that were sent lately.
    pub(super) packet_rate: Rc<Cell<u32>>,
    pub(super) in_round: watch::Sender<bool>,
}

impl Service {
    pub fn start(handles: Handles) -> Self {
        let collector = Collector::new(handles.driver.clone(), handles.settings.clone(), handles.clock.clone());
        let service = Self {
            handles: Rc::new(handles),
            collector: Rc::new(collector),
            packet_rate: Rc::default(),
            in_round: watch::Sender::default(),
        };
        if service.handles.continuous {
            service.start_rounds();
        }
        service
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::ReadPorts(read) => Answer::ReadPorts(self.ports(&read)?),
            Command::ReadDetails(read) => Answer::ReadDetails(self.details(read.port).await?),
            Command::ReadLoads(read) => {
                let loads = self.with_view(read.window, move |view| view.loads(read.nodes.as_deref()));
                Answer::ReadLoads(loads.await)
            }
            Command::ReadSummary(read) => Answer::ReadSummary(self.summary(read.window).await),
            Command::Collect(collect) => Answer::Collect(match collect.ports {
                Some(ports) => self.collect(ports).await,
                None => self.collect_all(Coverage::Cabled).await,
            }),
        })
    }

    /// The present, on the timeline of the store's records.
    pub fn now(&self) -> Now {
        self.collector.timeline.now()
    }

    pub fn snapshot(&self) -> Store {
        self.collector.store.borrow().clone()
    }

    /// For a glance that is not worth a snapshot.
    pub fn with_store<T>(&self, look: impl FnOnce(&Store) -> T) -> T {
        look(&self.collector.store.borrow())
    }

    /// Follows whether a round over the fabric is under way, or about to start.
    pub fn in_round(&self) -> watch::Receiver<bool> {
        self.in_round.subscribe()
    }

    /// Looks at the present fabric and its counters on another thread.
    pub async fn with_view<T: Send + 'static>(
        &self,
        window: Window,
        work: impl FnOnce(View) -> T + Send + 'static,
    ) -> T {
        let now = self.now();
        let start = self.pin(window, now);
        let fabric = self.handles.engine.snapshot();
        let store = self.snapshot();
        let config = self.handles.settings.get();
        off_thread(move || work(View { fabric: &fabric, store: &store, limits: &config.health, window, start, now }))
            .await
    }

    /// Keeps the samples from which this window counts, and returns its start.
    pub fn pin(&self, window: Window, now: Now) -> Moment {
        self.collector.store.borrow_mut().pin(window, now)
    }

    /// Returns the time at which it was done.
    pub async fn collect_all(&self, coverage: Coverage) -> SystemTime {
        let plan = self.plan_fabric(coverage).await;
        self.carry_out(plan, Purpose::Request).await;
        self.now().time
    }

    /// Returns the time at which it was done.
    pub async fn collect(&self, mut ports: Vec<PortId>) -> SystemTime {
        ports.sort_unstable();
        ports.dedup();
        let plan = Plan::for_ports(&self.handles.engine.snapshot(), ports);
        self.carry_out(plan, Purpose::Request).await;
        self.now().time
    }

    pub(super) async fn plan_fabric(&self, coverage: Coverage) -> Plan {
        let fabric = self.handles.engine.snapshot();
        let store = self.snapshot();
        let now = self.now().moment;
        let plan = off_thread(move || Plan::for_fabric(&fabric, &store, coverage, now)).await;
        self.collector.forget_agents_outside(&plan);
        plan
    }

    pub(super) async fn carry_out(&self, plan: Plan, purpose: Purpose) {
        let bounced = self.collector.run(plan, purpose).await;
        // A watcher gets no traps, so this is often the first news of a change.
        if !bounced.is_empty() && self.handles.continuous {
            self.handles.memory.counted_downs(&bounced);
            self.handles.sweeps.light("a link-down counter moved", bounced.iter().map(|(port, _)| port.guid));
        }
    }

    pub fn ports(&self, read: &ReadPorts) -> Result<Vec<PortCounters>, Failure> {
        read.check()?;
        let now = self.now();
        let start = self.pin(read.window, now);
        let fabric = self.handles.engine.snapshot();
        let config = self.handles.settings.get();
        let store = self.collector.store.borrow();
        let view = View { fabric: &fabric, store: &store, limits: &config.health, window: read.window, start, now };
        let mut ports = view.ports(read);

        let mut watch_list = self.collector.watch_list.borrow_mut();
        for port in ports.iter_mut().take(read.charts) {
            watch_list.refine(port.port, &mut port.series, now);
        }
        if read.watch {
            watch_list.watch(&read.ports);
        }
        Ok(ports)
    }

    pub(super) async fn summary(&self, window: Window) -> Summary {
        let rollups = self.with_view(window, |view| view.summary()).await;
        let last = self.handles.engine.summary.borrow();
        let cap = self.handles.settings.get().counters.packets_per_second;
        Summary {
            round: last.round,
            time: last.time,
            round_took: last.round_took,
            packet_rate: self.packet_rate.get(),
            packet_cap: (cap > 0).then_some(cap),
            ..rollups
        }
    }

    async fn details(&self, port: PortId) -> Result<Vec<Detail>, CountersFailure> {
        let fabric = self.handles.engine.snapshot();
        let label = fabric.label_id(port);
        let Some(address) = plan::agent_of(&fabric, port) else {
            return Err(CountersFailure::Unreachable { label });
        };
        let agent = self.collector.agent(address.lid, Purpose::Watch);
        agent.details(port.port).await.map_err(|_| CountersFailure::NoAnswer { label })
    }
}
