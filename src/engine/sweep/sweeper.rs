//! When sweeps run, how often each goes over the fabric, and what is told of it afterwards.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::pass::{Handles, Passes};
use crate::engine::journal::Journal;
use crate::engine::runtime::meter::{Count, Peak};
use crate::engine::runtime::triggers::{Depth, Pending};
use crate::engine::sm::Manager;
use crate::model::event::{EventKind, Level, SweepEvent};
use crate::model::sweep::{SweepFailure, SweepProblem, SweepReport};

/// How often one sweep goes over a fabric that keeps changing or failing, before it leaves the rest to the next.
const MOST_PASSES: u32 = 12;
/// It gives up sooner when this many passes in a row end with the same problems.
const MOST_PASSES_IN_VAIN: u32 = 3;
/// A master's routine sweep gives way to a repair this many times in a row. Then it goes first, so that a stream of
/// traps cannot put it off for ever.
const MOST_TIMES_PUT_OFF: u32 = 3;
/// Lets the traps from both ends of a cable make one sweep.
const TRAP_GATHERING_TIME: Duration = Duration::from_millis(2);
/// Sweeps that find nothing and come this close together mean a trap storm. A single one must not delay a repair.
const STORM_GAP: Duration = Duration::from_secs(1);
/// So that a storm cannot keep the fabric busy.
const STORM_PAUSE: Duration = Duration::from_millis(250);
/// After each failed sweep in a row the next waits this much longer, up to three times it, as in opa-fm.
const FAILURE_BACK_OFF: Duration = Duration::from_secs(5);
/// What a master could not set is tried again after this, then after twice as long, and so on up to `sweep.interval`.
const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(500);
/// A watcher polls port states no faster than this on average, however large the fabric.
const POLLED_PORTS_PER_SECOND: u64 = 2000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const REPORTS_KEPT: usize = 50;

/// The latest sweeps that were full or found something, newest first.
pub type Reports = Rc<RefCell<VecDeque<SweepReport>>>;

pub struct Sweeper {
    handles: Rc<Handles>,
    passes: Passes,
    reports: Reports,
    /// How many sweeps have succeeded.
    count: u64,
    failures_in_a_row: u32,
    last_failure: Option<SweepFailure>,
    last_problems: Vec<SweepProblem>,
    retry_pause: Duration,
    last_full: Instant,
    /// How often the full sweep that is due has given way.
    times_put_off: u32,
}

impl Sweeper {
    pub fn new(handles: Handles, manager: Option<Manager>, reports: Reports) -> Self {
        let handles = Rc::new(handles);
        Self {
            passes: Passes::new(handles.clone(), manager),
            handles,
            reports,
            count: 0,
            failures_in_a_row: 0,
            last_failure: None,
            last_problems: Vec::new(),
            retry_pause: FIRST_RETRY_PAUSE,
            last_full: Instant::now(),
            times_put_off: 0,
        }
    }

    pub async fn run(mut self) {
        let sweeps = Arc::clone(&self.handles.sweeps);
        let continuous = self.handles.continuous;
        if continuous {
            sweeps.full("start");
        }
        let mut timer = Instant::now() + self.timer_pause();
        let mut last_idle_sweep: Option<Instant> = None;
        loop {
            let gathering_time = tokio::select! {
                biased;
                () = sleep_until(timer), if continuous => {
                    self.timer_rings();
                    None
                }
                () = sweeps.raised() => Some(TRAP_GATHERING_TIME),
            };
            // Slow requests hold back from now on, so that the agents are free when the sweep asks them.
            let under_way = sweeps.begin();
            if let Some(time) = gathering_time {
                sleep(time).await;
            }
            let Some(mut pending) = sweeps.take() else { continue };
            let depth = pending.depth;
            let waiting = std::mem::take(&mut pending.waiting);
            if !continuous && waiting.is_empty() && !self.passes.is_master() {
                continue;
            }
            let began = Instant::now();
            let result = self.sweep(pending).await.transpose();
            drop(under_way);
            let Some(result) = result else {
                timer = Instant::now() + self.timer_pause();
                continue;
            };
            for caller in waiting {
                let _ = caller.send(result.clone().map(|(report, _)| report));
            }

            // A stream of traps must not put off the timer, which finds what no trap has told.
            let next = Instant::now() + self.timer_pause();
            timer = if depth > Depth::Suspects || result.is_err() { next } else { timer.min(next) };
            let has_changed = matches!(result, Ok((_, true)));
            if depth < Depth::Everything && !has_changed {
                let one_before = last_idle_sweep.replace(Instant::now());
                if one_before.is_some_and(|ended| began - ended < STORM_GAP) {
                    sleep(STORM_PAUSE).await;
                }
            }
        }
    }

    fn timer_pause(&self) -> Duration {
        let interval = self.handles.settings.get().sweep.interval;
        if self.failures_in_a_row > 0 {
            FAILURE_BACK_OFF * self.failures_in_a_row.min(3)
        } else if self.passes.has_unfinished_work() {
            self.retry_pause.min(interval)
        } else if self.passes.is_master() {
            interval
        } else {
            let polled_ports = 2 * self.handles.fabric.borrow().counts().cables as u64;
            interval.max(Duration::from_secs(polled_ports / POLLED_PORTS_PER_SECOND))
        }
    }

    fn timer_rings(&self) {
        let sweeps = &self.handles.sweeps;
        if self.failures_in_a_row > 0 {
            sweeps.full("retry");
        } else if self.last_full.elapsed() >= self.handles.settings.get().sweep.full_interval {
            sweeps.routine("timer");
        } else if self.passes.has_unfinished_work() {
            sweeps.at_depth("retry", Depth::Changes);
        } else if self.passes.is_master() {
            sweeps.at_depth("timer", Depth::Changes);
        } else {
            sweeps.at_depth("timer", Depth::Ports);
        }
    }

    /// Returns the report, and whether the fabric had changed. None if it has given way to another.
    async fn sweep(&mut self, pending: Pending) -> Result<Option<(SweepReport, bool)>, SweepFailure> {
        let handles = self.handles.clone();
        let knows_nothing = self.failures_in_a_row > 0 || handles.fabric.borrow().is_empty();
        let depth = if knows_nothing { Depth::Everything } else { pending.depth };
        let is_full = depth == Depth::Everything;
        let began = Instant::now();
        let journal =
            Journal::new(&handles.driver, self.count + 1, pending.reason.clone(), is_full, handles.clock.now());
        let show_progress = async {
            loop {
                sleep(PROGRESS_INTERVAL).await;
                handles.status.send_modify(|status| status.progress = Some(journal.progress()));
            }
        };
        let result = tokio::select! {
            biased;
            result = self.run_passes(&journal, Pending { depth, ..pending }) => result,
            never = show_progress => never,
        };
        let Some(result) = result.transpose() else {
            self.times_put_off += 1;
            handles.status.send_modify(|status| status.progress = None);
            return Ok(None);
        };
        if is_full {
            self.last_full = began;
            self.times_put_off = 0;
        }
        self.passes.sweep_ended(result.as_ref().err()).await;
        let has_changed = result.inspect_err(|why| self.failed(why))?;
        let report = journal.finish();
        self.succeeded(&report, has_changed);
        Ok(Some((report, has_changed)))
    }

    /// Returns whether the fabric had changed. None if it has given way.
    async fn run_passes(&mut self, journal: &Journal, pending: Pending) -> Result<Option<bool>, SweepFailure> {
        let Pending { mut depth, mut suspects, is_routine, .. } = pending;
        let mut may_give_way = is_routine && self.passes.is_master() && self.times_put_off < MOST_TIMES_PUT_OFF;
        let mut has_changed = false;
        let mut passes_in_vain = 0;
        for _ in 0..MOST_PASSES {
            let problems_before = journal.take_problems();
            let pass = self.passes.run(journal, depth, std::mem::take(&mut suspects), may_give_way);
            let Some(outcome) = pass.await? else { return Ok(None) };
            may_give_way = false;
            has_changed |= outcome.has_changed;
            passes_in_vain = if journal.problems_are(&problems_before) { passes_in_vain + 1 } else { 1 };
            if !outcome.needs_another || passes_in_vain == MOST_PASSES_IN_VAIN {
                break;
            }
            depth = if self.passes.is_master() { Depth::Changes } else { Depth::Ports };
        }
        Ok(Some(has_changed))
    }

    fn failed(&mut self, why: &SweepFailure) {
        let Handles { meter, events, status, .. } = &*self.handles;
        self.failures_in_a_row += 1;
        meter.add(Count::SweepsFailed);
        if self.last_failure.replace(why.clone()).as_ref() != Some(why) {
            events.emit(Level::Error, EventKind::Sweep, SweepEvent::Failed(why.clone()), Vec::new());
        }
        status.send_modify(|status| {
            status.progress = None;
            status.failure = Some(why.clone().into());
        });
    }

    fn succeeded(&mut self, report: &SweepReport, has_changed: bool) {
        let Handles { driver, meter, events, status, settings, .. } = &*self.handles;
        self.count = report.number;
        self.failures_in_a_row = 0;
        self.last_failure = None;
        let is_in_vain = self.passes.has_unfinished_work() && report.problems == self.last_problems;
        self.retry_pause =
            if is_in_vain { (self.retry_pause * 2).min(settings.get().sweep.interval) } else { FIRST_RETRY_PAUSE };
        self.last_problems.clone_from(&report.problems);

        meter.add(if report.full { Count::FullSweeps } else { Count::LightSweeps });
        meter.observe(Peak::SweepMillis, report.took.as_millis());
        meter.roll_over(&driver.packet_stats());
        if report.full || has_changed || !report.done.is_empty() {
            let level = if report.problems.is_empty() { Level::Info } else { Level::Warning };
            let summary = SweepReport { planned: Vec::new(), ..report.clone() };
            events.emit(level, EventKind::Sweep, SweepEvent::Finished(Box::new(summary)), Vec::new());
            let mut reports = self.reports.borrow_mut();
            reports.truncate(REPORTS_KEPT - 1);
            reports.push_front(report.clone());
        }
        status.send_modify(|status| {
            status.progress = None;
            status.failure = None;
            status.last_sweep = Some(report.clone());
        });
    }
}
