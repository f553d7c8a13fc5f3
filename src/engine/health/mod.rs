//! Diagnosis: findings, kept up to date or on request.

mod diagnosis;
mod faults;
mod links;
mod memory;
mod report;
mod subnet;
mod trace;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use tokio::time::{Instant, sleep, sleep_until};

use super::Context;
use super::counters::{self, View, off_thread};
use super::runtime::tasks::spawn_local;
use crate::api::Failure;
use crate::api::control::Sweep;
use crate::api::counters::{Counter, Window};
use crate::api::health::{Answer, Command, Finding, FindingKind, Health, Severity};
use crate::model::event::{EventKind, EventLog, Level};
use crate::routing;
use crate::types::{PortId, SmState};
pub use diagnosis::Circumstances;
use diagnosis::diagnose;
use memory::Memory;
use report::digest;

/// However fast the fabric changes, it is judged no more often than this.
const REST: Duration = Duration::from_millis(250);
/// How many new findings one pass may add to the event log.
const ANNOUNCED: usize = 10;
/// Findings of these kinds have events of their own.
const LOGGED_ELSEWHERE: [FindingKind; 8] = [
    FindingKind::LinkDown,
    FindingKind::Bounced,
    FindingKind::Quarantined,
    FindingKind::Excluded,
    FindingKind::JoinRefused,
    FindingKind::MulticastFull,
    FindingKind::MulticastCreditLoop,
    FindingKind::UnreadableRecords,
];

#[derive(Clone)]
pub struct Service {
    cx: Arc<Context>,
    counters: counters::Service,
    memory: Rc<RefCell<Memory>>,
}

impl Service {
    pub fn start(cx: &Arc<Context>, counters: &counters::Service) -> Self {
        let service = Self { cx: cx.clone(), counters: counters.clone(), memory: Rc::default() };
        if cx.options.continuous {
            spawn_local(service.clone().keep_up());
        }
        service
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::ReadHealth(read) => Answer::ReadHealth(self.health(read.window).await?),
            Command::Check(check) => Answer::Check(self.check(check.window).await?),
            Command::CheckRecent(_) => Answer::CheckRecent(self.check_recent().await?),
            Command::CheckRoutes(_) => Answer::CheckRoutes(self.check_routes().await?),
            Command::Trace(trace) => Answer::Trace(trace::run(&self.cx, &self.counters, trace).await?),
        })
    }

    pub fn circumstances(&self) -> Circumstances {
        let status = self.cx.handle.status.borrow();
        Circumstances {
            managing: matches!(status.sm, Some(SmState::MASTER | SmState::DISCOVERING)),
            warnings: status.all_warnings(),
            memory: self.memory.borrow().clone(),
        }
    }

    async fn keep_up(self) -> Result<(), Failure> {
        let mut from = self.cx.handle.clone();
        let mut announced = FxHashMap::default();
        loop {
            let warnings = from.status.borrow().all_warnings();
            tokio::select! {
                Ok(()) = from.summary.changed() => {}
                Ok(()) = from.fabric.changed() => {}
                Ok(_) = from.status.wait_for(|status| status.all_warnings() != warnings) => {}
                else => return Ok(()),
            }
            loop {
                let warnings = from.status.borrow().all_warnings();
                from.summary.mark_unchanged();
                from.fabric.mark_unchanged();
                let health = self.health(self.cx.settings().health.window()).await?;
                self.announce(&health, &mut announced);
                if **from.health.borrow() != health {
                    self.cx.publish.health.send_replace(health.into());
                }
                sleep(REST).await;
                if from.status.borrow().all_warnings() == warnings {
                    break;
                }
            }
        }
    }

    /// Logs the findings that have not been seen for a whole window.
    fn announce(&self, health: &Health, seen: &mut FxHashMap<(FindingKind, Option<PortId>), SystemTime>) {
        let (now, mut left) = (self.cx.now(), ANNOUNCED);
        seen.retain(|_, last| *last >= health.window.start(now));
        for finding in health.findings.iter().filter(|finding| finding.severity > Severity::Note) {
            let is_new = seen.insert((finding.kind, finding.ports.iter().min().copied()), now).is_none();
            if is_new && left > 0 && !LOGGED_ELSEWHERE.contains(&finding.kind) {
                let level = if finding.severity == Severity::Error { Level::Error } else { Level::Warning };
                self.cx.event(level, EventKind::Health, &finding.message, finding.ports.clone());
                left -= 1;
            }
        }
    }

    async fn health(&self, window: Window) -> Result<Health, Failure> {
        let sampled = self.cx.handle.summary.borrow().round >= 2;
        let stuck_after = self.cx.settings().health.stuck_after;
        self.judge(window, stuck_after, move |findings| digest(findings, window, sampled)).await
    }

    async fn judge<T: Send + 'static>(
        &self,
        window: Window,
        stuck_after: Duration,
        finish: impl FnOnce(Vec<Finding>) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (mut known, events) = (self.circumstances(), self.cx.handle.events.borrow().clone());
        let work = move |view: View| {
            known.memory = known.memory.after(view.fabric, view.now);
            (finish(diagnose(view, &known, &events, stuck_after)), known.memory)
        };
        let (result, memory) = self.counters.look(window, work).await?;
        self.memory.replace(memory);
        Ok(result)
    }

    async fn check(&self, span: Duration) -> Result<Vec<Finding>, Failure> {
        if span > Duration::from_secs(86_400) {
            return Err(Failure::new("the window can be a day at most"));
        }
        let fabric = self.cx.handle.surveyed().await?;
        let (before, now) = (self.memory.borrow().clone(), self.cx.now());
        self.memory.replace(off_thread(move || before.after(&fabric, now)).await?);

        // Empty ports too: a link that flaps may have been down just when the sweep passed.
        let started = Instant::now();
        let window = Window::Since(self.counters.collect_all(true).await?);
        self.counters.pin(window);
        sleep_until(started + span).await;
        self.counters.collect_all(true).await?;

        // A continuous engine keeps its snapshot current. Any other must look again at what was in motion.
        let unsettled = self.memory.borrow().has_inactive() || self.counters.look(window, has_moved).await?;
        if unsettled && !self.cx.options.continuous {
            self.cx.handle.ask(Sweep::NOW).await?;
        }
        self.judge(window, span.min(self.cx.settings().health.stuck_after), |findings| findings).await
    }

    async fn check_recent(&self) -> Result<(Duration, Vec<Finding>), Failure> {
        self.counters.collect_all(false).await?;
        let limits = &self.cx.settings().health;
        Ok((limits.window, self.judge(limits.window(), limits.stuck_after, |findings| findings).await?))
    }

    async fn check_routes(&self) -> Result<Vec<Finding>, Failure> {
        let fabric = self.cx.handle.surveyed().await?;
        if fabric.from_sa {
            return Err(Failure::new("checking routes takes SMPs, which this port cannot send"));
        }
        let routes = self.cx.driver.read_routes(&fabric).await;
        off_thread(move || subnet::route_findings(&fabric, &routing::verify(&fabric, &routes))).await
    }
}

/// The findings at a moment of the past.
pub fn in_hindsight(view: View, mut known: Circumstances, events: &EventLog, sampled: bool) -> Health {
    known.memory = known.memory.after(view.fabric, view.now);
    digest(diagnose(view, &known, events, view.limits.stuck_after), view.window, sampled)
}

/// Whether a link has gone down within the window, or a node has fallen silent.
fn has_moved(view: View) -> bool {
    let mut records = view.store.guids().flat_map(|guid| view.store.of_node(guid));
    records.any(|(_, record)| record.misses > 0 || record.faults_since(view.start())[Counter::LinkDowned as usize] > 0)
}
