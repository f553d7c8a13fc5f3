//! What a continuous engine does by itself: passes over the fabric, and attention to the ports that need it sooner.

use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::plan;
use super::poller::Purpose;
use super::record::{LinkState, Outcome};
use super::service::Service;
use crate::engine::runtime::tasks::{off_thread, spawn_local};
use crate::model::finding::FindingKind;
use crate::types::PortId;

const SECOND: Duration = Duration::from_secs(1);
const WATCHED_EVERY: Duration = Duration::from_secs(5);
const SUSPECTS_EVERY: Duration = Duration::from_secs(60);
/// More ports than this are no few to attend to, and are left to the pass.
const MOST_ATTENDED: usize = 256;
/// While counters are read, a packet a second may go for this many switches.
const SWITCHES_PER_PACKET_WHEN_BUSY: usize = 4;
const LEAST_PACKETS_WHEN_BUSY: u32 = 5;
/// Assessing takes time in proportion to the fabric, so there is a second's pause for each so many cables.
const CABLES_PER_SECOND_OF_PAUSE: usize = 5000;
/// The same for saving, in passes.
const CABLES_PER_PASS_BETWEEN_SAVES: usize = 3000;
/// As long as a trend reaches back.
const KEEP_DEPARTED: Duration = Duration::from_secs(7 * 86_400);

impl Service {
    pub(super) fn start_passes(&self) {
        spawn_local(self.clone().give_way());
        spawn_local(self.clone().run_passes());
        spawn_local(self.clone().follow_links());
        spawn_local(self.clone().follow_watched_ports());
        spawn_local(self.clone().keep_assessing());
    }

    /// Slows to a trickle during each round of the counters, since one firmware may serve both. It does not
    /// stop, because on the largest fabrics one round follows another.
    async fn give_way(self) {
        let handles = &self.poller.handles;
        let mut in_round = handles.counters.in_round();
        let mut config = handles.settings.subscribe();
        loop {
            let cap = config.borrow_and_update().telemetry.packets_per_second;
            let is_busy = *in_round.borrow_and_update();
            let switches = handles.engine.snapshot().counts().switches;
            let trickle = u32::try_from(switches / SWITCHES_PER_PACKET_WHEN_BUSY).unwrap_or(u32::MAX);
            let trickle = trickle.max(LEAST_PACKETS_WHEN_BUSY).min(if cap == 0 { u32::MAX } else { cap });
            self.poller.background_pacer.set_cap(if is_busy { trickle } else { cap });
            tokio::select! {
                Ok(()) = in_round.changed() => {}
                Ok(()) = config.changed() => {}
                else => return,
            }
        }
    }

    async fn run_passes(self) {
        let handles = &self.poller.handles;
        // After the first round, the fabric is up and each port's count of link-downs is known.
        let mut summary = handles.engine.summary.clone();
        if summary.wait_for(|summary| summary.round > 0).await.is_err() {
            return;
        }
        self.restore().await;
        for pass in 0_usize.. {
            let started = Instant::now();
            if handles.settings.get().telemetry.enabled {
                self.pass().await;
                self.pass_took.set(Some(started.elapsed()));
                self.assess().await;
                let cables = handles.engine.snapshot().counts().cables;
                if pass.is_multiple_of(1 + cables / CABLES_PER_PASS_BETWEEN_SAVES) {
                    self.save().await;
                }
            }
            self.wait_for_next_pass(started).await;
        }
    }

    async fn pass(&self) {
        let fabric = self.poller.handles.engine.snapshot();
        self.poller.forget_devices_outside(&fabric);
        let visits = off_thread(move || {
            let devices = fabric.nodes().filter(|(_, node)| !node.internal).map(|(_, node)| node.guid);
            plan::visits(devices, plan::cabled_ports(&fabric).map(|at| fabric.id(at)))
        });
        self.poller.run(visits.await, Purpose::Pass).await;
        if let Some(long_ago) = self.poller.handles.clock.now().checked_sub(KEEP_DEPARTED) {
            self.forget_unseen_since(long_ago);
        }
    }

    /// A reload that changes the interval, or turns reading on, takes effect at once.
    async fn wait_for_next_pass(&self, last_started: Instant) {
        let mut config = self.poller.handles.settings.subscribe();
        let was_enabled = config.borrow().telemetry.enabled;
        loop {
            let settings = config.borrow_and_update().telemetry.clone();
            if settings.enabled && !was_enabled {
                return;
            }
            tokio::select! {
                () = sleep_until(last_started + settings.interval) => return,
                Ok(()) = config.changed() => {}
            }
        }
    }

    /// After each round of the counters, reads the links that have changed and those under suspicion.
    async fn follow_links(self) {
        let mut summary = self.poller.handles.engine.summary.clone();
        while summary.changed().await.is_ok() {
            if self.poller.handles.settings.get().telemetry.enabled && self.is_restored() {
                let mut due = self.suspects();
                due.extend(self.changed_links().await);
                due.truncate(MOST_ATTENDED);
                self.poller.run(plan::visits([], due), Purpose::Attention).await;
            }
        }
    }

    /// Both ends of each cable that has a finding of errors, unless they have been read lately.
    fn suspects(&self) -> Vec<PortId> {
        let engine = &self.poller.handles.engine;
        let fabric = engine.snapshot();
        let health = engine.health.borrow().clone();
        let assessment = self.assessment();
        let with_errors = health.findings.iter().filter(|finding| finding.kind == FindingKind::CableErrors);
        let ports =
            assessment.concerns.iter().map(|(port, _)| port).chain(with_errors.flat_map(|finding| &finding.ports));
        let cabled = ports.filter_map(|&port| fabric.find(port)).filter(|&at| plan::has_cable(&fabric, at));
        let both_ends = cabled.flat_map(|at| [Some(at), fabric[at].peer]).flatten().map(|at| fabric.id(at));
        let mut seen = FxHashSet::default();
        let due = both_ends.filter(|&port| seen.insert(port) && self.is_older_than(port, SUSPECTS_EVERY));
        due.take(MOST_ATTENDED / 2).collect()
    }

    async fn changed_links(&self) -> Vec<PortId> {
        let fabric = self.poller.handles.engine.snapshot();
        let counters = self.poller.handles.counters.snapshot();
        let store = self.snapshot();
        // Until the first pass has ended, a port without a record is one that it has yet to reach.
        let has_passed = self.pass_took.get().is_some();
        let scan = move || {
            let mut changed = Vec::new();
            let mut first_counted = Vec::new();
            for at in plan::cabled_ports(&fabric) {
                let port = fabric.id(at);
                let state = LinkState::of(&fabric, &counters, at);
                let Some(record) = store.record(port).filter(|record| record.tried_at.is_some()) else {
                    changed.extend(has_passed.then_some(port));
                    continue;
                };
                let is_worth_a_try = match record.outcome() {
                    Outcome::Unreachable => plan::end_port(&fabric, at).is_some(),
                    Outcome::Failed => false,
                    Outcome::ReadOnce => true,
                    Outcome::Read => record.is_outdated(state),
                };
                if is_worth_a_try {
                    changed.push(port);
                } else if record.lacks_downs(state) {
                    first_counted.push((port, state));
                }
            }
            (changed, first_counted)
        };
        let (changed, first_counted) = off_thread(scan).await;
        let mut store = self.poller.store.borrow_mut();
        for (port, state) in first_counted {
            store.record_mut(port).learn_downs(state);
        }
        changed
    }

    async fn follow_watched_ports(self) {
        loop {
            self.newly_watched.notified().await;
            self.restore().await;
            loop {
                self.watched.borrow_mut().retain(|_, until| *until > Instant::now());
                let mut due: Vec<PortId> = self.watched.borrow().keys().copied().collect();
                if due.is_empty() {
                    break;
                }
                due.retain(|&port| self.is_older_than(port, WATCHED_EVERY));
                self.poller.run(plan::visits([], due), Purpose::Attention).await;
                sleep(SECOND).await;
            }
        }
    }

    async fn keep_assessing(self) {
        let mut fabric = self.poller.handles.engine.fabric.clone();
        let mut config = self.poller.handles.settings.subscribe();
        loop {
            tokio::select! {
                () = self.poller.news.notified() => {}
                Ok(()) = fabric.changed() => {}
                Ok(()) = config.changed() => {}
            }
            self.assess().await;
            let cables = fabric.borrow().counts().cables;
            sleep(SECOND + SECOND.mul_f64(cables as f64 / CABLES_PER_SECOND_OF_PAUSE as f64)).await;
        }
    }
}
