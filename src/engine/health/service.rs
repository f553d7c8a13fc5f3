//! Keeps the published findings up to date, and answers checks and traces.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use super::diagnosis::{Circumstances, diagnose};
use super::judged::Judged;
use super::link_events::{LinkEvents, action_started};
use super::observed::Observed;
use super::report::Entry;
use super::route_findings::route_findings;
use super::trace::{Cable, Tracer};
use crate::api::control::Sweep;
use crate::api::counters::{Counter, ReadPorts, Window};
use crate::api::coverage::BlindSpot;
use crate::api::failure::CountersFailure;
use crate::api::health::{
    Answer, Check, Checked, Command, Finding, FindingKind, Health, Hop, Path, PathCheck, Severity, Trace, Verdict,
};
use crate::api::mutes::Mute;
use crate::api::telemetry::CollectPhy;
use crate::api::{Failure, Handle};
use crate::engine::counters::timeline::{Moment, TimedEvents};
use crate::engine::counters::{self, Coverage, View};
use crate::engine::driver::Driver;
use crate::engine::memory::{Memory, Unsteady};
use crate::engine::runtime::tasks::{off_thread, spawn_local};
use crate::engine::runtime::{Events, Settings};
use crate::engine::telemetry;
use crate::model::event::{CountersEvent, EventKind, Level};
use crate::model::scope::Scope;
use crate::types::hostlist;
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
/// Long enough to tell the pace of errors, which a mute needs.
const BRIEF_CHECK: Duration = Duration::from_secs(1);
/// Twice what the cables of 11,664 hosts take to read.
const LONGEST_READING_OF_CABLES: Duration = Duration::from_secs(120);
const LONGEST_CHECK: Duration = Duration::from_secs(86_400);

/// When each finding was last seen. Its kind and its lowest port tell it from the others.
type LastSeen = FxHashMap<(FindingKind, Option<PortId>), Moment>;

pub struct Handles {
    pub driver: Driver,
    pub counters: counters::Service,
    pub telemetry: telemetry::Service,
    pub settings: Settings,
    pub events: Events,
    pub engine: Handle,
    pub health: watch::Sender<Arc<Health>>,
    pub memory: Memory,
    /// Whether it judges by itself, or only when it is asked.
    pub continuous: bool,
}

#[derive(Clone)]
pub struct Service {
    pub(super) handles: Rc<Handles>,
    observed: Rc<RefCell<Observed>>,
    unsteady: Rc<RefCell<Vec<Unsteady>>>,
    /// What a continuous engine has last judged, over the window of the settings.
    latest: watch::Sender<Option<Arc<Judged>>>,
    events: Rc<RefCell<TimedEvents>>,
}

impl Service {
    pub fn start(handles: Handles) -> Self {
        let service = Self {
            handles: Rc::new(handles),
            observed: Rc::default(),
            unsteady: Rc::default(),
            latest: watch::Sender::default(),
            events: Rc::default(),
        };
        if service.handles.continuous {
            spawn_local(service.clone().keep_up());
        }
        service
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::ReadHealth(read) => Answer::ReadHealth(self.health(self.judge_over(read.window).await).await),
            Command::Check(check) => Answer::Check(self.check(check).await?),
            Command::CheckRoutes(_) => Answer::CheckRoutes(self.check_routes().await?),
            Command::Trace(trace) => Answer::Trace(self.trace(trace).await?),
        })
    }

    pub fn circumstances(&self) -> Circumstances {
        let status = self.handles.engine.status.borrow();
        Circumstances {
            managing: matches!(status.sm, Some(SmState::MASTER | SmState::DISCOVERING)),
            warnings: status.all_warnings(),
            observed: self.observed.borrow().clone(),
            unsteady: self.unsteady.borrow().clone(),
            is_first_run: !self.handles.memory.has_earlier_run(),
            physical: self.handles.telemetry.verdicts().borrow().clone(),
        }
    }

    /// Judges again after each round, each change of the fabric and each change of the manager's warnings.
    async fn keep_up(self) {
        let mut engine = self.handles.engine.clone();
        let mut last_seen = LastSeen::default();
        let mut judged_warnings = Vec::new();
        let mut memory = self.handles.memory.changes();
        let mut verdicts = self.handles.telemetry.verdicts();
        loop {
            tokio::select! {
                Ok(()) = verdicts.changed() => {}
                Ok(()) = engine.summary.changed() => {}
                Ok(()) = engine.fabric.changed() => {}
                Ok(()) = memory.changed() => {}
                Ok(_) = engine.status.wait_for(|status| status.all_warnings() != judged_warnings) => {}
                else => return,
            }
            judged_warnings = engine.status.borrow().all_warnings();
            engine.summary.mark_unchanged();
            engine.fabric.mark_unchanged();

            let config = self.handles.settings.get();
            let judged = self.judge_over(Window::Last(config.health.window)).await;
            self.latest.send_replace(Some(judged.clone()));
            let mutes = self.handles.memory.mutes().await;
            self.announce(judged.report.entries(), &mutes, config.health.window, &mut last_seen);
            let health = self.health(judged).await;
            if **engine.health.borrow() != health {
                self.handles.health.send_replace(health.into());
            }
            sleep(PAUSE_BETWEEN_PASSES).await;
        }
    }

    /// Logs the findings that have not been seen for a whole window.
    fn announce(&self, entries: &[Entry], mutes: &[Mute], window: Duration, last_seen: &mut LastSeen) {
        let now = self.handles.counters.now().moment;
        last_seen.retain(|_, seen| *seen >= now - window);
        let mut announced = 0;
        let unmuted = entries.iter().filter(|entry| entry.muted_by(mutes).is_none());
        for Entry { problem, ports, .. } in unmuted.take(Health::LISTED) {
            let level = match problem.severity() {
                Severity::Error => Level::Error,
                Severity::Warning => Level::Warning,
                Severity::Note => continue,
            };
            let is_new = last_seen.insert((problem.kind(), ports.iter().min().copied()), now).is_none();
            if is_new && announced < MOST_ANNOUNCED && !LOGGED_ELSEWHERE.contains(&problem.kind()) {
                self.handles.events.emit(
                    level,
                    EventKind::Health,
                    CountersEvent::Found(problem.clone()),
                    ports.clone(),
                );
                announced += 1;
            }
        }
    }

    fn has_been_watching(&self) -> bool {
        self.handles.engine.summary.borrow().round >= 2
    }

    async fn health(&self, judged: Arc<Judged>) -> Health {
        let sampled = self.has_been_watching();
        let mutes = self.handles.memory.mutes().await;
        off_thread(move || judged.health(&mutes, sampled)).await
    }

    async fn judge_over(&self, window: Window) -> Arc<Judged> {
        self.judge(window, self.handles.settings.get().health.stuck_after).await
    }

    /// The diagnosis runs on another thread.
    async fn judge(&self, window: Window, stuck_after: Duration) -> Arc<Judged> {
        let Handles { engine, counters, memory, .. } = &*self.handles;
        let unsteady = memory.unsteady_links(engine.snapshot()).await;
        self.unsteady.replace(unsteady);
        let mut circumstances = self.circumstances();
        self.events.borrow_mut().catch_up(&engine.events.borrow(), counters.now());
        let events = self.events.borrow().clone();
        let takedowns = memory.takedowns();
        // `with_view` takes this same snapshot, since nothing is awaited in between.
        let fabric = engine.snapshot();
        let work = move |view: View| {
            let mut link_events = LinkEvents::new(view.start, view.now);
            for (at, event) in events.since(0) {
                link_events.add(at, event, action_started(event));
            }
            link_events.add_takedowns(&takedowns);
            (diagnose(fabric, view, &mut circumstances, &link_events, stuck_after), circumstances.observed)
        };
        let (mut judged, observed) = counters.with_view(window, work).await;
        self.observed.replace(observed);

        let failure = engine.status.borrow().failure.clone();
        judged.blind_spots.extend(failure.map(|why| BlindSpot::SweepsFail { cause: why.to_string() }));

        Arc::new(judged)
    }

    /// What is wrong with the present snapshot, by the counters that have been read. It sends no packet. All who ask a
    /// continuous engine share one diagnosis.
    async fn as_it_stands(&self) -> Result<Arc<Judged>, Failure> {
        let generation = self.handles.engine.surveyed().await?.generation;
        if self.handles.continuous
            && let Ok(latest) = self
                .latest
                .subscribe()
                .wait_for(|latest| latest.as_ref().is_some_and(|it| it.fabric.generation >= generation))
                .await
            && let Some(judged) = latest.clone()
        {
            return Ok(judged);
        }
        Ok(self.judge_over(Window::Last(self.handles.settings.get().health.window)).await)
    }

    /// As [`Self::as_it_stands`], but an engine that has read no counters yet does so first.
    pub(super) async fn current(&self) -> Result<Arc<Judged>, Failure> {
        if self.has_been_watching() { self.as_it_stands().await } else { self.sample_twice(BRIEF_CHECK, None).await }
    }

    async fn check(&self, check: Check) -> Result<Checked, Failure> {
        let hosts = check.hosts.as_deref().map(hostlist::expand).transpose();
        let hosts = hosts.map_err(|why| CountersFailure::BadList { cause: why.to_string() })?;
        let judged = match check.window {
            Some(span) if span > LONGEST_CHECK => return Err(CountersFailure::WindowTooLong.into()),
            Some(span) => self.sample_twice(span, hosts.as_deref()).await?,
            None if !self.handles.continuous => self.sample_twice(Check::DEFAULT_WINDOW, hosts.as_deref()).await?,
            // What a daemon has seen in its first round counts too.
            None if !self.has_been_watching() => {
                self.sample_twice(Check::DEFAULT_WINDOW, hosts.as_deref()).await?;
                self.judge_over(Window::Last(self.handles.settings.get().health.window)).await
            }
            None if hosts.is_some() => self.as_it_stands().await?,
            None => {
                self.handles.counters.collect_all(Coverage::Cabled).await;
                self.judge_over(Window::Last(self.handles.settings.get().health.window)).await
            }
        };
        // A job must not start on the word of a snapshot that nobody can confirm.
        if hosts.is_some()
            && let Some(failure) = self.handles.engine.status.borrow().failure.clone()
        {
            return Err(failure);
        }
        let mutes = self.handles.memory.mutes().await;
        let checked = off_thread(move || match hosts {
            Some(names) => judged.check_hosts(&names, &mutes),
            None => judged.check_all(&mutes),
        });
        Ok(checked.await)
    }

    /// Samples every port, or those that some hosts depend on, and again after `span`. An engine that does not read
    /// the cables by itself does so in between.
    async fn sample_twice(&self, span: Duration, hosts: Option<&[String]>) -> Result<Arc<Judged>, Failure> {
        let counters = &self.handles.counters;
        let fabric = self.handles.engine.surveyed().await?;
        let mut observed = self.observed.borrow().clone();
        let now = counters.now().moment;
        // A job waits for a check of its hosts.
        let time_for_cables = if hosts.is_some() { span } else { LONGEST_READING_OF_CABLES };
        let hosts = hosts.map(<[String]>::to_vec);
        let prepared = off_thread(move || {
            observed.update(&fabric, now);
            (observed, hosts.and_then(|names| Scope::of_named(&fabric, &names).cable_ends()))
        });
        let (observed, ports) = prepared.await;
        self.observed.replace(observed);
        let collect = async || match &ports {
            Some(ports) => counters.collect(ports.clone()).await,
            None => counters.collect_all(Coverage::AllPorts).await,
        };

        let started = Instant::now();
        let window = Window::Since(collect().await);
        counters.pin(window, counters.now());
        if !self.handles.continuous {
            let cables = ports.clone().map_or(CollectPhy::Everything, CollectPhy::Ports);
            self.handles.telemetry.collect_within(cables, time_for_cables.saturating_sub(started.elapsed())).await;
        }
        sleep_until(started + span).await;
        collect().await;

        // A continuous engine keeps its snapshot current. Any other must look again at what was in motion.
        if !self.handles.continuous {
            let has_inactive_ports = !self.observed.borrow().inactive_since.is_empty();
            if has_inactive_ports || counters.with_view(window, has_lost_a_link_or_node).await {
                self.handles.engine.ask(Sweep::NOW).await?;
            }
        }
        Ok(self.judge(window, span.min(self.handles.settings.get().health.stuck_after)).await)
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
        let findings = self.as_it_stands().await?.faults_of(ports.as_chunks().0);
        let read = ReadPorts { ports, window: trace.window, watch: true, charts: 0 };
        let mut ends = self.handles.counters.ports(&read)?.into_iter();
        let mut hop = |cable: &Cable| {
            Some(Hop { from: ends.next()?, to: ends.next()?, state: cable.state, rate: fabric[cable.from].rate })
        };
        let forward = traced.forward.iter().filter_map(&mut hop).collect();
        let back = traced.back.iter().filter_map(&mut hop).collect();
        let mut path = Path { checks: traced.checks, forward, back, findings };
        if path.failure().is_none() && !path.forward.is_empty() {
            path.checks.push(verdict_on_cables(&path.findings));
        }
        Ok(path)
    }
}

fn verdict_on_cables(findings: &[Finding]) -> Verdict {
    let messages: Vec<&str> = findings.iter().map(|finding| finding.message.as_str()).collect();
    Verdict {
        check: PathCheck::Cables,
        passed: Some(findings.is_empty()),
        message: if findings.is_empty() { "no fault is known on the way".into() } else { messages.join("; ") },
        port: findings.first().and_then(|finding| finding.ports.first().copied()),
    }
}

/// Whether a link has gone down within the window, or a node has fallen silent.
fn has_lost_a_link_or_node(view: View) -> bool {
    let mut records = view.store.guids().flat_map(|guid| view.store.of_node(guid));
    records.any(|(_, record)| record.misses > 0 || record.faults_since(view.start)[Counter::LinkDowned.index()] > 0)
}
