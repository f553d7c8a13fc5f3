//! Carries out plans: asks the agents, keeps the records and backs off from silent nodes.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use super::agent::{Agent, Known, NoAnswer};
use super::pacer::{Pacer, Queue};
use super::plan::{Plan, Visit};
use super::record::sum;
use super::sample::Sample;
use super::screen::Screen;
use super::{Store, off_thread};
use crate::api::Failure;
use crate::api::counters::{Counter, Freshness, Point};
use crate::engine::Context;
use crate::transport::client::Policy;
use crate::types::{Guid, Lid, PortId};
use crate::wire::mad::Class;

/// Agents asked at a time, one packet each. It is well above the client's window, since a silent one holds its
/// place for every timeout.
const AGENTS_AT_ONCE: usize = 512;
/// Samples closer than this would make a noisy rate, so a port that is due twice is read once.
const TOO_SOON: Duration = Duration::from_millis(400);
/// A silent agent is tried after 1, 2, 4 and then every 8 intervals.
const MOST_DOUBLINGS: u8 = 3;

/// Why ports are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Round,
    Screen,
    /// A try at agents that were silent.
    Probe,
    /// Somebody waits for a new sample.
    Request,
}

#[derive(Clone, Copy)]
struct Silence {
    misses: u8,
    lid: Lid,
    until: Instant,
}

pub struct Collector {
    pub cx: Arc<Context>,
    pub store: RefCell<Store>,
    pub screen: RefCell<Screen>,
    pub pacer: Pacer,
    known: RefCell<FxHashMap<PortId, Known>>,
    silent: RefCell<FxHashMap<PortId, Silence>>,
    /// Nodes whose link-down counters have moved.
    bounced: RefCell<FxHashSet<Guid>>,
}

impl Collector {
    pub fn new(cx: Arc<Context>) -> Self {
        let (store, screen, known, silent, bounced) = Default::default();
        Self { cx, store, screen, pacer: Pacer::new(), known, silent, bounced }
    }

    pub fn agent(&self, lid: Lid, purpose: Purpose) -> Agent<'_> {
        let client = &self.cx.client;
        let usual = client.policy(Class::PERF);
        let policy = if purpose == Purpose::Probe { Policy { retries: 0, ..usual } } else { usual };
        let queue = if purpose == Purpose::Screen { Queue::Screen } else { Queue::Round };
        Agent { client, pacer: &self.pacer, queue, address: client.service(lid).into(), policy }
    }

    pub async fn plan_whole(&self, empty_too: bool) -> Result<Plan, Failure> {
        let (fabric, store, now) = (self.cx.fabric(), self.store.borrow().clone(), self.cx.now());
        let plan = off_thread(move || Plan::whole(&fabric, &store, empty_too, now)).await?;
        // What leaves the fabric starts afresh when it returns, perhaps with other firmware.
        if !plan.unreachable.is_empty() || !plan.forgotten.is_empty() {
            let agents: FxHashSet<PortId> = plan.visits.iter().map(|visit| visit.agent).collect();
            self.known.borrow_mut().retain(|agent, _| agents.contains(agent));
            self.silent.borrow_mut().retain(|agent, _| agents.contains(agent));
        }
        Ok(plan)
    }

    /// Takes the visits to silent agents out of a plan, and returns those that are due for another try.
    pub fn set_aside_silent(&self, plan: &mut Plan) -> Plan {
        let (silent, now) = (self.silent.borrow(), Instant::now());
        let silence = |visit: &Visit| silent.get(&visit.agent).filter(|silence| silence.lid == visit.lid);
        let aside = plan.visits.extract_if(.., |visit| silence(visit).is_some());
        let visits = aside.filter(|visit| silence(visit).is_some_and(|silence| silence.until <= now)).collect();
        Plan { visits, ..Plan::default() }
    }

    pub async fn run(&self, plan: Plan, purpose: Purpose) {
        self.pacer.set_cap(self.cx.settings().counters.packets_per_second);
        {
            let mut store = self.store.borrow_mut();
            plan.forgotten.into_iter().for_each(|guid| store.forget(guid));
            for port in plan.unreachable {
                if store.get(port).is_some() {
                    let record = store.entry(port);
                    (record.freshness, record.misses) = (Freshness::Stale, 0);
                }
            }
        }
        let visits = futures::stream::iter(plan.visits);
        visits.for_each_concurrent(AGENTS_AT_ONCE, |visit| self.visit(visit, purpose)).await;
        let bounced = self.bounced.take();
        if !bounced.is_empty() && self.cx.options.continuous {
            self.cx.sweeps.light("a link-down counter moved", bounced);
        }
    }

    async fn visit(&self, visit: Visit, purpose: Purpose) {
        let id = |port| PortId { port, ..visit.agent };
        let mut left = &visit.ports[..];
        if self.read_ports(&visit, &mut left, purpose).await.is_ok() {
            self.silent.borrow_mut().remove(&visit.agent);
            return;
        }
        left.iter().for_each(|&port| self.miss(id(port)));
        self.known.borrow_mut().remove(&visit.agent);
        let mut silent = self.silent.borrow_mut();
        let misses = silent.get(&visit.agent).map_or(0, |silence| silence.misses.saturating_add(1));
        // Half an interval less, so that it is due when that round starts.
        let intervals = f64::from(1 << misses.min(MOST_DOUBLINGS)) - 0.5;
        let until = Instant::now() + self.cx.settings().counters.interval.mul_f64(intervals);
        silent.insert(visit.agent, Silence { misses, lid: visit.lid, until });
    }

    /// Reads ports off the front of `left`, until the agent proves silent.
    async fn read_ports(&self, visit: &Visit, left: &mut &[u8], purpose: Purpose) -> Result<(), NoAnswer> {
        let agent = self.agent(visit.lid, purpose);
        let before = self.known.borrow().get(&visit.agent).copied();
        let mut known = agent.learn(before, left.first().copied().unwrap_or(1)).await?;
        while let [number, rest @ ..] = *left {
            let port = PortId { port: *number, ..visit.agent };
            let (samples, read_at) = self.progress(port);
            let recent = read_at.is_some_and(|read| read + TOO_SOON > self.cx.now());
            if !recent || purpose == Purpose::Request || purpose == Purpose::Round && samples < 2 {
                match agent.sample(&mut known, *number).await {
                    // Of two reads that overlap, the one that ends last may hold the older values.
                    Ok(_) if self.progress(port).0 != samples => {}
                    Ok(sample) => self.take(port, sample),
                    Err(NoAnswer) if visit.ports.len() > 1 && agent.is_alive().await => self.miss(port),
                    Err(NoAnswer) => return Err(NoAnswer),
                }
            }
            *left = rest;
        }
        self.known.borrow_mut().insert(visit.agent, known);
        Ok(())
    }

    fn progress(&self, port: PortId) -> (u32, Option<std::time::SystemTime>) {
        self.store.borrow().get(port).map_or((0, None), |record| (record.samples, record.read_at))
    }

    fn take(&self, port: PortId, sample: Sample) {
        let (mut store, time) = (self.store.borrow_mut(), self.cx.now());
        let rises = store.add(port, sample, time);
        if rises[Counter::LinkDowned as usize] > 0 {
            self.bounced.borrow_mut().insert(port.guid);
        }
        self.screen.borrow_mut().plot(port, || Point {
            time,
            traffic: store.get(port).map(|record| record.traffic()).unwrap_or_default(),
            errors: sum(&rises),
        });
    }

    fn miss(&self, port: PortId) {
        let mut store = self.store.borrow_mut();
        let record = store.entry(port);
        (record.freshness, record.misses) = (Freshness::Stale, record.misses.saturating_add(1));
    }
}
