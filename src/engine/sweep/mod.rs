//! Sweeps: when they run, and what they publish. An observer's only rediscovers; the master's also configures.

mod changes;
mod journal;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::agents::{Agents, Unanswered};
use super::discovery::{self, Discovered};
use super::runtime::triggers::Depth;
use super::sm::{self, Manager};
use super::{Context, Role};
use crate::api::Failure;
use crate::api::status::{Stage, SweepReport};
use crate::engine::found_ports::FoundPorts;
use crate::engine::runtime::triggers::Pending;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::Fabric;
use crate::types::Guid;
pub use journal::Journal;

/// How often one sweep goes over a fabric that keeps changing or failing, before it leaves the rest to the next.
const PASSES: u32 = 12;
/// It gives up sooner when this many passes in a row end with the same problems.
const PASSES_IN_VAIN: u32 = 3;
/// Lets the traps from both ends of a cable make one sweep.
const GATHER: Duration = Duration::from_millis(2);
/// The rest after a sweep that found nothing, so that a trap storm cannot keep the fabric busy.
const REST: Duration = Duration::from_millis(250);
/// After each failure in a row the next try waits this much longer, up to three times it.
const BACK_OFF: Duration = Duration::from_secs(5);
/// An observer polls port states no faster than this on average, however large the fabric.
const POLLED_PORTS_PER_SECOND: u64 = 2000;
const PROGRESS_EVERY: Duration = Duration::from_millis(100);
const REPORTS_KEPT: usize = 50;

/// The latest sweeps that were full or found something, newest first.
pub type Reports = Rc<RefCell<VecDeque<SweepReport>>>;

pub struct Sweeper {
    cx: Arc<Context>,
    manager: Option<Manager>,
    reports: Reports,
    count: u64,
    failures: u32,
    last_full: Instant,
    /// From the last pass.
    unanswered: Unanswered,
}

/// What one pass over the fabric came to.
struct Pass {
    changed: bool,
    /// Another should follow at once.
    again: bool,
}

impl Sweeper {
    pub fn new(cx: &Arc<Context>, reports: Reports, quarantine: Rc<RefCell<sm::Quarantine>>) -> Self {
        let manager = matches!(cx.options.role, Role::Manager | Role::DryRun).then(|| Manager::start(cx, quarantine));
        let (last_full, unanswered) = (Instant::now(), Unanswered::default());
        Self { cx: cx.clone(), manager, reports, count: 0, failures: 0, last_full, unanswered }
    }

    pub async fn run(mut self) {
        let cx = self.cx.clone();
        if cx.options.continuous {
            cx.sweeps.full("start");
        }
        let mut timer = self.next_timer();
        loop {
            tokio::select! {
                biased;
                () = sleep_until(timer), if cx.options.continuous => self.timer_rings(),
                () = cx.sweeps.raised() => sleep(GATHER).await,
            }
            let Some(mut pending) = cx.sweeps.take() else { continue };
            let (depth, waiting) = (pending.depth, std::mem::take(&mut pending.waiting));
            if !cx.options.continuous && waiting.is_empty() && !self.is_master() {
                continue;
            }
            cx.sweeps.sweeping.store(true, Ordering::Relaxed);
            let result = self.sweep(pending).await;
            cx.sweeps.sweeping.store(false, Ordering::Relaxed);
            for done in waiting {
                let _ = done.send(result.clone().map(|(report, _)| report));
            }
            // A stream of traps must not put off the timer, which finds what no trap has told.
            if depth > Depth::Suspects || result.is_err() {
                timer = self.next_timer();
            }
            if depth < Depth::Everything && !matches!(result, Ok((_, true))) {
                sleep(REST).await;
            }
        }
    }

    fn is_master(&self) -> bool {
        self.manager.as_ref().is_some_and(Manager::is_master)
    }

    fn next_timer(&self) -> Instant {
        let polled_ports = if self.is_master() { 0 } else { 2 * self.cx.fabric().counts().cables as u64 };
        let interval =
            self.cx.settings().sweep.interval.max(Duration::from_secs(polled_ports / POLLED_PORTS_PER_SECOND));
        Instant::now() + if self.failures > 0 { BACK_OFF * self.failures.min(3) } else { interval }
    }

    fn timer_rings(&self) {
        let (reason, depth) = match () {
            () if self.failures > 0 => ("retry", Depth::Everything),
            () if self.last_full.elapsed() >= self.cx.settings().sweep.full_interval => ("timer", Depth::Everything),
            () if self.is_master() => ("timer", Depth::Changes),
            () => ("timer", Depth::Ports),
        };
        self.cx.sweeps.add(reason, depth, |_| {});
    }

    /// Returns the report, and whether the fabric had changed.
    async fn sweep(&mut self, pending: Pending) -> Result<(SweepReport, bool), Failure> {
        let cx = self.cx.clone();
        let depth = if self.failures > 0 || cx.fabric().is_empty() { Depth::Everything } else { pending.depth };
        let journal = Journal::new(&cx, self.count + 1, pending.reason, depth == Depth::Everything);
        let show_progress = async {
            loop {
                sleep(PROGRESS_EVERY).await;
                cx.publish.status.send_modify(|status| status.progress = Some(journal.progress()));
            }
        };
        let result = tokio::select! {
            biased;
            result = self.passes(&journal, depth, pending.suspects) => result,
            never = show_progress => never,
        };
        let changed = result.inspect_err(|why| self.failed(why))?;
        let report = journal.finish();
        self.succeeded(&report, changed);
        Ok((report, changed))
    }

    async fn passes(
        &mut self,
        journal: &Journal<'_>,
        mut depth: Depth,
        mut suspects: FxHashSet<Guid>,
    ) -> Result<bool, Failure> {
        let (mut changed, mut in_vain) = (false, 0);
        for _ in 0..PASSES {
            let before = journal.take_problems();
            let pass = self.pass(journal, depth, &mut suspects).await?;
            changed |= pass.changed;
            in_vain = if journal.problems_are(&before) { in_vain + 1 } else { 1 };
            if !pass.again || in_vain == PASSES_IN_VAIN {
                break;
            }
            depth = if self.is_master() { Depth::Changes } else { Depth::Ports };
        }
        Ok(changed)
    }

    async fn pass(
        &mut self,
        journal: &Journal<'_>,
        depth: Depth,
        suspects: &mut FxHashSet<Guid>,
    ) -> Result<Pass, Failure> {
        let cx = self.cx.clone();
        let (previous, settings) = (cx.fabric(), cx.settings());
        // A repair must not wait for nodes that were silent already. They get their turn in the pass after it.
        let hopeless =
            if depth == Depth::Suspects { std::mem::take(&mut self.unanswered) } else { Unanswered::default() };
        let hurried = !hopeless.is_empty();
        let agents = Agents::new(&cx.client, settings.sweep.timeout_budget, hopeless);
        if let Some(manager) = &mut self.manager {
            suspects.extend(manager.prepare()?);
        }

        journal.stage(Stage::Discover);
        let mut found = self.discover(&agents, &previous, depth, std::mem::take(suspects)).await?;
        if depth == Depth::Suspects && (found.unsettled || found.fabric.gaps != previous.gaps) {
            // More has happened than the traps told, and routes must not be built on half of it.
            let mute_cables = std::mem::take(&mut found.mute_cables);
            found = self.discover(&agents, &found.fabric, Depth::Changes, FxHashSet::default()).await?;
            found.mute_cables.extend(mute_cables);
        }
        let Discovered { mut fabric, unsettled, mute_cables } = found;
        apply_names(&mut fabric, &settings.names);
        for gap in &fabric.gaps {
            journal.problem(format!("{}: {}", fabric.label_id(gap.port), gap.why));
        }

        journal.stage(Stage::Elect);
        if !fabric.from_sa {
            sm::find_managers(&cx, &agents, &mut fabric, self.manager.as_ref().is_some_and(Manager::is_announced))
                .await;
        }
        let mut outcome = Ok(());
        if let Some(manager) = &mut self.manager {
            outcome = manager.elect(&mut fabric).await;
        }
        let changes = changes::between(&previous, &fabric);
        let mut again = unsettled;
        if let Some(manager) = self.manager.as_mut().filter(|_| outcome.is_ok()) {
            let fallen = changes.iter().filter(|change| change.kind == EventKind::LinkDown);
            let fallen: Vec<_> = fallen.map(|change| &change.ports[..]).collect();
            manager.apply_quarantine(&previous, &mut fabric, &fallen, &mute_cables);
            changes::announce(&cx, changes);
            if manager.has_work(&fabric, changes::same(&previous, &fabric)) {
                if let Some(found) = FoundPorts::of(&fabric) {
                    let _ = cx.found_ports.send(Arc::new(found));
                }
                match manager.configure(&agents, journal, &mut fabric).await {
                    Ok(unfinished) => again |= unfinished,
                    Err(why) => outcome = Err(why),
                }
            }
        } else {
            changes::announce(&cx, changes);
        }

        journal.stage(Stage::Publish);
        let changed = !changes::same(&previous, &fabric);
        // New silence may be one burst of loss, so it is worth a second look. Old silence is not.
        again |= fabric.gaps.iter().any(|gap| !previous.gaps.contains(gap)) && !agents.out_of_patience();
        again |= hurried && changed;
        // No later sweep will finish the work of a single one.
        again |= !cx.options.continuous && self.is_master() && journal.has_problems();
        if changed {
            fabric.generation = previous.generation + 1;
            cx.publish.fabric.send_replace(Arc::new(fabric));
        }
        if let Some(manager) = &mut self.manager {
            manager.publish(cx.fabric());
        }
        cx.client.refresh_pkey_index();
        self.unanswered = agents.take_unanswered();
        outcome.map(|()| Pass { changed, again: again && cx.options.role != Role::DryRun })
    }

    async fn discover(
        &mut self,
        agents: &Agents<'_>,
        previous: &Fabric,
        depth: Depth,
        mut suspects: FxHashSet<Guid>,
    ) -> Result<Discovered, Failure> {
        if depth == Depth::Everything {
            self.last_full = Instant::now();
        }
        if !self.cx.client.transport().local_port().has_qp0 {
            return discovery::ask_the_sa(&self.cx, previous, self.cx.now()).await;
        }
        // What could not be read last time is tried again.
        for port in previous.gaps.iter().filter_map(|gap| previous.find(gap.port)) {
            suspects.extend([Some(port), previous[port].peer].into_iter().flatten().map(|end| previous[end.node].guid));
        }
        let request =
            discovery::Request { previous, depth, suspects, clear_changes: self.is_master(), now: self.cx.now() };
        discovery::discover(agents, request)
            .await
            .map_err(|why| Failure::new(format!("our own port cannot be read: {why}")))
    }

    fn failed(&mut self, why: &Failure) {
        self.failures += 1;
        self.cx.meter.count("state changes", "sweeps failed");
        if self.cx.handle.status.borrow().failure.as_ref() != Some(&why.to_string()) {
            self.cx.event(Level::Error, EventKind::Sweep, format!("the sweep failed: {why}"), Vec::new());
        }
        self.cx.publish.status.send_modify(|status| (status.progress, status.failure) = (None, Some(why.to_string())));
    }

    fn succeeded(&mut self, report: &SweepReport, changed: bool) {
        let cx = &self.cx;
        (self.count, self.failures) = (report.number, 0);
        cx.meter.count("state changes", if report.full { "full sweeps" } else { "light sweeps" });
        cx.meter.peak("sweep time (ms)", report.took.as_millis() as u64);
        cx.meter.roll_over(&cx.driver.packet_stats());
        if report.full || changed || !report.done.is_empty() {
            let level = if report.problems.is_empty() { Level::Info } else { Level::Warning };
            cx.event(level, EventKind::Sweep, report.to_string(), Vec::new());
            let mut reports = self.reports.borrow_mut();
            reports.truncate(REPORTS_KEPT - 1);
            reports.push_front(report.clone());
        }
        cx.publish.status.send_modify(|status| {
            (status.progress, status.failure, status.last_sweep) = (None, None, Some(report.clone()));
        });
    }
}

fn apply_names(fabric: &mut Fabric, names: &crate::formats::name_map::NameMap) {
    for id in fabric.graph().node_indices() {
        let node = &mut fabric[id];
        node.name = names.get(node.guid).unwrap_or(&node.description).clone();
    }
}
