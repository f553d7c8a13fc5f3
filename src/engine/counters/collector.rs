//! Carries out plans: asks the agents, keeps the records and backs off from silent nodes.

use std::cell::RefCell;
use std::time::Duration;

use futures::StreamExt;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use super::plan::{Plan, Visit};
use super::record::sum;
use super::store::Store;
use super::timeline::Timeline;
use super::watch_list::{FinePoint, WatchList};
use crate::api::counters::{Counter, Freshness};
use crate::engine::driver::Driver;
use crate::engine::driver::counters::{AgentProfile, CounterAgent, NoAnswer, Sending};
use crate::engine::driver::pacer::{Pacer, Queue};
use crate::engine::runtime::{Clock, Settings};
use crate::model::sample::Sample;
use crate::types::{Guid, Lid, PortId, PortNumber};

/// Agents asked at a time, one packet each. It is well above the client's window for performance management, since a
/// silent agent holds its place here for every timeout.
const AGENTS_AT_ONCE: usize = 512;
/// Samples closer than this would make a noisy rate, so a port that is due twice is read once.
const LEAST_SAMPLE_GAP: Duration = Duration::from_millis(400);
/// A silent agent is tried after 1, 2, 4 and then every 8 intervals.
const MOST_BACKOFF_DOUBLINGS: u8 = 3;

/// Why ports are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Round,
    /// A console shows them.
    Watch,
    /// A try at agents that were silent.
    Probe,
    /// Somebody waits for a new sample.
    Request,
}

#[derive(Clone, Copy)]
struct Backoff {
    doublings: u8,
    /// The LID at which the agent was silent. At another it is asked at once.
    lid: Lid,
    until: Instant,
}

pub struct Collector {
    driver: Driver,
    settings: Settings,
    pub timeline: Timeline,
    pub store: RefCell<Store>,
    pub watch_list: RefCell<WatchList>,
    pub pacer: Pacer,
    /// Both by the port that holds the agent's LID.
    profiles: RefCell<FxHashMap<PortId, AgentProfile>>,
    backoffs: RefCell<FxHashMap<PortId, Backoff>>,
    /// The ports whose link-down counters have risen, and by how much.
    bounced: RefCell<Vec<(PortId, u64)>>,
}

impl Collector {
    pub fn new(driver: Driver, settings: Settings, clock: Clock) -> Self {
        Self {
            driver,
            settings,
            timeline: Timeline::new(clock),
            store: RefCell::default(),
            watch_list: RefCell::default(),
            pacer: Pacer::default(),
            profiles: RefCell::default(),
            backoffs: RefCell::default(),
            bounced: RefCell::default(),
        }
    }

    pub fn agent(&self, lid: Lid, purpose: Purpose) -> CounterAgent<'_> {
        let queue = if purpose == Purpose::Watch { Queue::Interactive } else { Queue::Background };
        self.driver.counter_agent(lid, Sending::new(&self.pacer, queue, purpose != Purpose::Probe))
    }

    /// What leaves the fabric starts afresh when it returns, perhaps with other firmware.
    pub fn forget_agents_outside(&self, whole_fabric: &Plan) {
        if whole_fabric.unreachable.is_empty() && whole_fabric.forgotten.is_empty() {
            return;
        }
        let present: FxHashSet<PortId> = whole_fabric.visits.iter().map(|visit| visit.agent.port).collect();
        self.profiles.borrow_mut().retain(|agent, _| present.contains(agent));
        self.backoffs.borrow_mut().retain(|agent, _| present.contains(agent));
    }

    /// Takes the visits to silent agents out of a plan, and returns those that are due for another try.
    pub fn set_aside_silent(&self, plan: &mut Plan) -> Plan {
        let backoffs = self.backoffs.borrow();
        let silent_until = |visit: &Visit| {
            let backoff = backoffs.get(&visit.agent.port)?;
            (backoff.lid == visit.agent.lid).then_some(backoff.until)
        };
        let now = Instant::now();
        let silent = plan.visits.extract_if(.., |visit| silent_until(visit).is_some());
        let due = silent.filter(|visit| silent_until(visit).is_some_and(|until| until <= now));
        Plan { visits: due.collect(), ..Plan::default() }
    }

    /// Returns the ports whose link-down counters have risen since the last plan ended.
    pub async fn run(&self, plan: Plan, purpose: Purpose) -> Vec<(PortId, u64)> {
        self.pacer.set_cap(self.settings.get().counters.packets_per_second);
        self.note_departures(&plan);
        let visits = futures::stream::iter(plan.visits);
        visits.for_each_concurrent(AGENTS_AT_ONCE, |visit| self.visit(visit, purpose)).await;
        self.bounced.take()
    }

    fn note_departures(&self, plan: &Plan) {
        let mut store = self.store.borrow_mut();
        for &guid in &plan.forgotten {
            store.forget(guid);
        }
        for &port in &plan.unreachable {
            if store.get(port).is_some() {
                let record = store.entry(port);
                record.freshness = Freshness::Stale;
                // Nobody asked, so it has missed nothing.
                record.misses = 0;
            }
        }
    }

    async fn visit(&self, visit: Visit, purpose: Purpose) {
        let mut unread = visit.ports.as_slice();
        match self.read_ports(&visit, &mut unread, purpose).await {
            Ok(()) => {
                self.backoffs.borrow_mut().remove(&visit.agent.port);
            }
            Err(NoAnswer) => {
                self.count_misses(visit.agent.port.guid, unread);
                self.back_off(&visit);
            }
        }
    }

    fn back_off(&self, visit: &Visit) {
        self.profiles.borrow_mut().remove(&visit.agent.port);
        let mut backoffs = self.backoffs.borrow_mut();
        let earlier = backoffs.get(&visit.agent.port);
        let doublings = earlier.map_or(0, |earlier| (earlier.doublings + 1).min(MOST_BACKOFF_DOUBLINGS));
        // Half an interval less, so that it is due when that round starts.
        let intervals = f64::from(1 << doublings) - 0.5;
        let until = Instant::now() + self.settings.get().counters.interval.mul_f64(intervals);
        backoffs.insert(visit.agent.port, Backoff { doublings, lid: visit.agent.lid, until });
    }

    /// Reads ports off the front of `unread`, until none is left or the agent proves silent.
    async fn read_ports(&self, visit: &Visit, unread: &mut &[PortNumber], purpose: Purpose) -> Result<(), NoAnswer> {
        let guid = visit.agent.port.guid;
        let agent = self.agent(visit.agent.lid, purpose);
        let earlier = self.profiles.borrow().get(&visit.agent.port).copied();
        let mut profile = agent.profile(earlier, unread.first().copied().unwrap_or(1)).await?;
        agent.prepare(&mut profile, unread.len()).await;
        let mut due = Vec::new();
        let mut samples_before = Vec::new();
        let mut readings = Vec::with_capacity(agent.ports_per_read());
        while !unread.is_empty() {
            let (batch, rest) = unread.split_at(agent.ports_per_read().min(unread.len()));
            due.clear();
            due.extend(batch.iter().filter(|&&port| self.is_due(PortId { guid, port }, purpose)));
            samples_before.clear();
            samples_before.extend(due.iter().map(|&port| self.sample_count(PortId { guid, port })));
            // Another visit may have read a port since the sums were taken, and must not be set back.
            if due.iter().any(|&port| self.has_errors_or_waits(PortId { guid, port })) {
                agent.distrust_sums();
            }

            if agent.read(&mut profile, &due, &mut readings).await.is_err() {
                // One port that gets no answer must not cost a switch all its others.
                let has_other_ports = visit.ports.len() > batch.len();
                if !has_other_ports || !agent.is_alive().await {
                    return Err(NoAnswer);
                }
                self.count_misses(guid, &due[readings.len()..]);
            }
            for (reading, &before) in readings.drain(..).zip(&samples_before) {
                let port = PortId { guid, port: reading.port };
                // Of two reads that overlap, the one that ends last may hold the older values.
                if self.sample_count(port) == before {
                    self.add_sample(port, reading.sample);
                }
            }
            *unread = rest;
        }
        self.profiles.borrow_mut().insert(visit.agent.port, profile);
        Ok(())
    }

    fn is_due(&self, port: PortId, purpose: Purpose) -> bool {
        let store = self.store.borrow();
        let Some(record) = store.get(port) else { return true };
        match purpose {
            Purpose::Request => true,
            // The first rounds must give a rate, however close they are.
            Purpose::Round if record.samples < 2 => true,
            _ => record.read_at.is_none_or(|read_at| read_at + LEAST_SAMPLE_GAP <= self.timeline.moment()),
        }
    }

    fn has_errors_or_waits(&self, port: PortId) -> bool {
        self.store.borrow().get(port).is_some_and(|record| record.last.has_errors_or_waits())
    }

    fn sample_count(&self, port: PortId) -> u32 {
        self.store.borrow().get(port).map_or(0, |record| record.samples)
    }

    fn add_sample(&self, port: PortId, sample: Sample) {
        let at = self.timeline.moment();
        let mut store = self.store.borrow_mut();
        let rises = store.add(port, sample, at);
        if rises[Counter::LinkDowned.index()] > 0 {
            self.bounced.borrow_mut().push((port, rises[Counter::LinkDowned.index()]));
        }
        self.watch_list.borrow_mut().plot(port, || FinePoint {
            at,
            traffic: store.get(port).map(|record| record.traffic()).unwrap_or_default(),
            errors: sum(&rises),
        });
    }

    fn count_misses(&self, guid: Guid, ports: &[PortNumber]) {
        let mut store = self.store.borrow_mut();
        for &port in ports {
            let record = store.entry(PortId { guid, port });
            record.freshness = Freshness::Stale;
            record.misses = record.misses.saturating_add(1);
        }
    }
}
