//! The account of a sweep as it runs: its stages, what it set and what went wrong.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::driver::Driver;
use crate::api::status::Progress;
use crate::model::sweep::{ChangeKind, PlannedChange, Stage, StageReport, SweepProblem, SweepReport, Work};
use crate::types::PortId;

/// A report lists no more problems than this.
const MOST_PROBLEMS: usize = 100;

pub struct Journal {
    driver: Driver,
    began: Instant,
    state: RefCell<State>,
}

struct State {
    report: SweepReport,
    running: RunningStage,
    /// Those that are not listed, too.
    problem_count: usize,
}

struct RunningStage {
    stage: Stage,
    began: Instant,
    smps_before: u64,
}

impl Journal {
    pub fn new(driver: &Driver, number: u64, reason: String, full: bool, started: SystemTime) -> Self {
        let report = SweepReport {
            number,
            reason,
            full,
            configured: false,
            started,
            took: Duration::ZERO,
            stages: Vec::new(),
            done: Vec::new(),
            problems: Vec::new(),
            planned: Vec::new(),
        };
        let began = Instant::now();
        let running = RunningStage { stage: Stage::Discover, began, smps_before: driver.smps_sent() };
        Self { driver: driver.clone(), began, state: RefCell::new(State { report, running, problem_count: 0 }) }
    }

    /// Ends the running stage and begins another. A stage that comes twice is added up.
    pub fn stage(&self, next: Stage) {
        let State { report, running, .. } = &mut *self.state.borrow_mut();
        let next = RunningStage { stage: next, began: Instant::now(), smps_before: self.driver.smps_sent() };
        let took = next.began - running.began;
        let packets = next.smps_before - running.smps_before;
        match report.stages.iter_mut().find(|earlier| earlier.stage == running.stage) {
            Some(earlier) => {
                earlier.took += took;
                earlier.packets += packets;
            }
            None => report.stages.push(StageReport { stage: running.stage, took, packets }),
        }
        *running = next;
    }

    pub fn configuring(&self) {
        self.state.borrow_mut().report.configured = true;
    }

    pub fn did(&self, work: Work, count: u64) {
        let done = &mut self.state.borrow_mut().report.done;
        match done.iter_mut().find(|(earlier, _)| *earlier == work) {
            Some((_, earlier)) => *earlier += count,
            None if count > 0 => done.push((work, count)),
            None => {}
        }
    }

    /// Lists a change that a dry run leaves unmade.
    pub fn would(&self, port: PortId, change: String, kinds: Vec<ChangeKind>) {
        self.state.borrow_mut().report.planned.push(PlannedChange { port, change, kinds });
    }

    pub fn problem(&self, problem: SweepProblem) {
        let state = &mut *self.state.borrow_mut();
        state.problem_count += 1;
        if state.problem_count <= MOST_PROBLEMS {
            state.report.problems.push(problem);
        }
    }

    pub fn has_problems(&self) -> bool {
        self.state.borrow().problem_count > 0
    }

    /// Another pass begins, and will find again whatever is still wrong.
    pub fn take_problems(&self) -> Vec<SweepProblem> {
        let state = &mut *self.state.borrow_mut();
        state.problem_count = 0;
        std::mem::take(&mut state.report.problems)
    }

    pub fn problems_are(&self, these: &[SweepProblem]) -> bool {
        self.state.borrow().report.problems == these
    }

    pub fn progress(&self) -> Progress {
        let State { report, running, .. } = &*self.state.borrow();
        let in_this_stage = self.driver.smps_sent() - running.smps_before;
        Progress { stage: running.stage, started: report.started, packets: report.packets() + in_this_stage }
    }

    pub fn finish(self) -> SweepReport {
        self.stage(Stage::Publish);
        let State { mut report, problem_count, .. } = self.state.into_inner();
        if problem_count > MOST_PROBLEMS {
            report.problems.push(SweepProblem::More(problem_count - MOST_PROBLEMS));
        }
        SweepReport { took: self.began.elapsed(), ..report }
    }
}
