//! Keeps the published findings up to date, and answers checks and traces.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::diagnosis::{Circumstances, diagnose};
use super::link_events::{LinkEvents, action_started};
use super::memory::Memory;
use super::report::{Entry, Report};
use super::route_findings::route_findings;
use super::trace::{Cable, Tracer};
use crate::api::control::Sweep;
use crate::api::counters::{Counter, ReadPorts, Window};
use crate::api::failure::CountersFailure;
use crate::api::health::{Answer, Command, Finding, FindingKind, Health, Hop, Path, Severity, Trace};
use crate::api::{Failure, Handle};
use crate::engine::counters::timeline::{Moment, TimedEvents};
use crate::engine::counters::{self, Coverage, View};
use crate::engine::driver::Driver;
use crate::engine::runtime::tasks::{off_thread, spawn_local};
use crate::engine::runtime::{Events, Settings};
use crate::model::event::{CountersEvent, EventKind, Level};
use crate::types::{PortId, SmState};

/// However fast the fabric changes, it is judged no more often than this.
const PAUSE_BETWEEN_PASSES: Duration = Duration::from_millis(250);
/// How many new findings one pass may add to the event log.
const MOST_ANNOUNCED: usize = 10;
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
const LONGEST_CHECK: Duration = Duration::from_secs(86_400);

/// When each finding was last seen. Its kind and its lowest port tell it from the others.
type LastSeen = FxHashMap<(FindingKind, Option<PortId>), Moment>;

pub struct Handles {
    pub driver: Driver,
    pub counters: counters::Service,
    pub settings: Settings,
    pub events: Events,
    pub engine: Handle,
    pub health: watch::Sender<Arc<Health>>,
    /// Whether it judges by itself, or only when it is asked.
    pub continuous: bool,
}

#[derive(Clone)]
pub struct Service {
    handles: Rc<Handles>,
    memory: Rc<RefCell<Memory>>,
    events: Rc<RefCell<TimedEvents>>,
}

impl Service {
    pub fn start(handles: Handles) -> Self {
        let service = Self { handles: Rc::new(handles), memory: Rc::default(), events: Rc::default() };
        if service.handles.continuous {
            spawn_local(service.clone().keep_up());
        }
        service
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::ReadHealth(read) => Answer::ReadHealth(self.health(read.window).await.0),
            Command::Check(check) => Answer::Check(self.check(check.window).await?),
            Command::CheckRecent(_) => Answer::CheckRecent(self.check_recent().await),
            Command::CheckRoutes(_) => Answer::CheckRoutes(self.check_routes().await?),
            Command::Trace(trace) => Answer::Trace(self.trace(trace).await?),
        })
    }

    pub fn circumstances(&self) -> Circumstances {
        let status = self.handles.engine.status.borrow();
        Circumstances {
            managing: matches!(status.sm, Some(SmState::MASTER | SmState::DISCOVERING)),
            warnings: status.all_warnings(),
            memory: self.memory.borrow().clone(),
        }
    }

    /// Judges again after each round, each change of the fabric and each change of the manager's warnings.
    async fn keep_up(self) {
        let mut engine = self.handles.engine.clone();
        let mut last_seen = LastSeen::default();
        let mut judged_warnings = Vec::new();
        loop {
            tokio::select! {
                Ok(()) = engine.summary.changed() => {}
                Ok(()) = engine.fabric.changed() => {}
                Ok(_) = engine.status.wait_for(|status| status.all_warnings() != judged_warnings) => {}
                else => return,
            }
            judged_warnings = engine.status.borrow().all_warnings();
            engine.summary.mark_unchanged();
            engine.fabric.mark_unchanged();

            let config = self.handles.settings.get();
            let (health, listed) = self.health(Window::Last(config.health.window)).await;
            self.announce(listed, config.health.window, &mut last_seen);
            if **engine.health.borrow() != health {
                self.handles.health.send_replace(health.into());
            }
            sleep(PAUSE_BETWEEN_PASSES).await;
        }
    }

    /// Logs the findings that have not been seen for a whole window.
    fn announce(&self, entries: Vec<Entry>, window: Duration, last_seen: &mut LastSeen) {
        let now = self.handles.counters.now().moment;
        last_seen.retain(|_, seen| *seen >= now - window);
        let mut announced = 0;
        for Entry { problem, ports, .. } in entries {
            let level = match problem.severity() {
                Severity::Error => Level::Error,
                Severity::Warning => Level::Warning,
                Severity::Note => continue,
            };
            let is_new = last_seen.insert((problem.kind(), ports.iter().min().copied()), now).is_none();
            if is_new && announced < MOST_ANNOUNCED && !LOGGED_ELSEWHERE.contains(&problem.kind()) {
                self.handles.events.emit(level, EventKind::Health, CountersEvent::Found(problem), ports);
                announced += 1;
            }
        }
    }

    /// With the entries of the findings that it lists.
    async fn health(&self, window: Window) -> (Health, Vec<Entry>) {
        let sampled = self.handles.engine.summary.borrow().round >= 2;
        let stuck_after = self.handles.settings.get().health.stuck_after;
        self.judge(window, stuck_after, move |report| (report.health(window, sampled), report.into_listed())).await
    }

    /// Both the diagnosis and `finish` run on another thread.
    async fn judge<T: Send + 'static>(
        &self,
        window: Window,
        stuck_after: Duration,
        finish: impl FnOnce(Report) -> T + Send + 'static,
    ) -> T {
        let mut circumstances = self.circumstances();
        self.events.borrow_mut().catch_up(&self.handles.engine.events.borrow(), self.handles.counters.now());
        let events = self.events.borrow().clone();
        let work = move |view: View| {
            let mut link_events = LinkEvents::new(view.start, view.now);
            for (at, event) in events.since(0) {
                link_events.add(at, event, action_started(event));
            }
            let report = diagnose(view, &mut circumstances, &link_events, stuck_after);
            (finish(report), circumstances.memory)
        };
        let (result, memory) = self.handles.counters.with_view(window, work).await;
        self.memory.replace(memory);
        result
    }

    async fn check(&self, span: Duration) -> Result<Vec<Finding>, Failure> {
        if span > LONGEST_CHECK {
            return Err(CountersFailure::WindowTooLong.into());
        }
        let counters = &self.handles.counters;
        let fabric = self.handles.engine.surveyed().await?;
        let mut memory = self.memory.borrow().clone();
        let now = counters.now().moment;
        let updated = off_thread(move || {
            memory.update(&fabric, now);
            memory
        });
        self.memory.replace(updated.await);

        let started = Instant::now();
        let window = Window::Since(counters.collect_all(Coverage::AllPorts).await);
        counters.pin(window, counters.now());
        sleep_until(started + span).await;
        counters.collect_all(Coverage::AllPorts).await;

        // A continuous engine keeps its snapshot current. Any other must look again at what was in motion.
        if !self.handles.continuous {
            let has_inactive_ports = !self.memory.borrow().inactive_since.is_empty();
            if has_inactive_ports || counters.with_view(window, has_lost_a_link_or_node).await {
                self.handles.engine.ask(Sweep::NOW).await?;
            }
        }
        let stuck_after = span.min(self.handles.settings.get().health.stuck_after);
        Ok(self.judge(window, stuck_after, |report| report.findings()).await)
    }

    async fn check_recent(&self) -> (Duration, Vec<Finding>) {
        self.handles.counters.collect_all(Coverage::Cabled).await;
        let limits = &self.handles.settings.get().health;
        let findings = self.judge(Window::Last(limits.window), limits.stuck_after, |report| report.findings()).await;
        (limits.window, findings)
    }

    async fn check_routes(&self) -> Result<Vec<Finding>, Failure> {
        let fabric = self.handles.engine.surveyed().await?;
        if fabric.from_sa {
            return Err(CountersFailure::RoutesNeedSmps.into());
        }
        let routes = self.handles.driver.read_routes(&fabric).await;
        Ok(off_thread(move || route_findings(&fabric, &routes)).await)
    }

    async fn trace(&self, trace: Trace) -> Result<Path, Failure> {
        let fabric = self.handles.engine.surveyed().await?;
        let config = self.handles.settings.get();
        let tracer = Tracer { driver: &self.handles.driver, config: &config, fabric: &fabric };
        let traced = tracer.trace(trace.from, trace.to).await;

        let cables = || traced.forward.iter().chain(&traced.back);
        let ports: Vec<PortId> = cables().flat_map(|cable| [fabric.id(cable.from), fabric.id(cable.to)]).collect();
        // A continuous engine has counters already, and a hop that does not answer must not hold up the rest.
        if !self.handles.continuous {
            self.handles.counters.collect(ports.clone()).await;
        }
        let read = ReadPorts { ports, window: trace.window, watch: true, charts: 0 };
        let mut ends = self.handles.counters.ports(&read)?.into_iter();
        let mut hop = |cable: &Cable| {
            Some(Hop { from: ends.next()?, to: ends.next()?, state: cable.state, rate: fabric[cable.from].rate })
        };
        let forward = traced.forward.iter().filter_map(&mut hop).collect();
        let back = traced.back.iter().filter_map(&mut hop).collect();
        Ok(Path { checks: traced.checks, forward, back })
    }
}

/// Whether a link has gone down within the window, or a node has fallen silent.
fn has_lost_a_link_or_node(view: View) -> bool {
    let mut records = view.store.guids().flat_map(|guid| view.store.of_node(guid));
    records.any(|(_, record)| record.misses > 0 || record.faults_since(view.start)[Counter::LinkDowned.index()] > 0)
}
