//! The account of a sweep as it runs: its stages, what it set and what went wrong.

use std::cell::RefCell;
use std::time::Duration;

use tokio::time::Instant;

use crate::api::status::{PlannedChange, Progress, Stage, StageReport, SweepReport};
use crate::engine::Context;
use crate::types::PortId;

/// A report lists no more problems than this.
const MOST_PROBLEMS: usize = 100;

pub struct Journal<'a> {
    cx: &'a Context,
    began: Instant,
    state: RefCell<State>,
}

struct State {
    report: SweepReport,
    /// The running stage, with the time and the count of packets when it began.
    stage: (Stage, Instant, u64),
    problems: usize,
}

impl<'a> Journal<'a> {
    pub fn new(cx: &'a Context, number: u64, reason: String, full: bool) -> Self {
        let (stages, done, problems, planned) = Default::default();
        let (started, took) = (cx.now(), Duration::ZERO);
        let report =
            SweepReport { number, reason, full, configured: false, started, took, stages, done, problems, planned };
        let began = Instant::now();
        Self {
            cx,
            began,
            state: RefCell::new(State { report, stage: (Stage::Discover, began, packets(cx)), problems: 0 }),
        }
    }

    /// Ends the running stage and begins another. A stage that comes twice is added up.
    pub fn stage(&self, next: Stage) {
        let State { report, stage: running, .. } = &mut *self.state.borrow_mut();
        let (stage, since, sent) = std::mem::replace(running, (next, Instant::now(), packets(self.cx)));
        let (took, packets) = (running.1 - since, running.2 - sent);
        match report.stages.iter_mut().find(|earlier| earlier.stage == stage) {
            Some(earlier) => (earlier.took, earlier.packets) = (earlier.took + took, earlier.packets + packets),
            None => report.stages.push(StageReport { stage, took, packets }),
        }
    }

    pub fn configuring(&self) {
        self.state.borrow_mut().report.configured = true;
    }

    pub fn did(&self, what: &str, count: u64) {
        let done = &mut self.state.borrow_mut().report.done;
        match done.iter_mut().find(|(earlier, _)| earlier == what) {
            Some((_, earlier)) => *earlier += count,
            None if count > 0 => done.push((what.into(), count)),
            None => {}
        }
    }

    pub fn would(&self, port: PortId, change: String) {
        self.state.borrow_mut().report.planned.push(PlannedChange { port, change });
    }

    pub fn problem(&self, problem: String) {
        let state = &mut *self.state.borrow_mut();
        state.problems += 1;
        if state.problems <= MOST_PROBLEMS {
            state.report.problems.push(problem);
        }
    }

    pub fn has_problems(&self) -> bool {
        self.state.borrow().problems > 0
    }

    /// Another pass begins, and will find again whatever is still wrong.
    pub fn take_problems(&self) -> Vec<String> {
        let state = &mut *self.state.borrow_mut();
        state.problems = 0;
        std::mem::take(&mut state.report.problems)
    }

    pub fn problems_are(&self, these: &[String]) -> bool {
        self.state.borrow().report.problems == these
    }

    pub fn progress(&self) -> Progress {
        let State { report, stage: (stage, _, sent), .. } = &*self.state.borrow();
        Progress { stage: *stage, started: report.started, packets: report.packets() + packets(self.cx) - sent }
    }

    pub fn finish(self) -> SweepReport {
        self.stage(Stage::Publish);
        let State { mut report, problems, .. } = self.state.into_inner();
        if problems > MOST_PROBLEMS {
            report.problems.push(format!("and {} more", problems - MOST_PROBLEMS));
        }
        SweepReport { took: self.began.elapsed(), ..report }
    }
}

fn packets(cx: &Context) -> u64 {
    cx.client.stats().sent_where(|class, method| class.is_smp() && !method.is_response())
}
