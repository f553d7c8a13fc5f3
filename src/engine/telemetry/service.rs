//! Answers the requests about the physical layer, and lets other areas look at it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use tokio::sync::{Mutex, Notify, OnceCell, watch};
use tokio::time::{Instant, sleep};

use super::assessment::{Assessment, Inputs};
use super::poller::{Poller, Purpose};
use super::record::{LEAST_READING_GAP, Outcome};
use super::store::Store;
use super::stored::{self, Saved};
use super::verdicts::Verdicts;
use super::{plan, span};
use crate::api::counters::ReadPorts;
use crate::api::failure::CountersFailure;
use crate::api::telemetry::{
    Answer, CollectPhy, Command, DeviceReport, End, Ranking, ReadEnds, ReadRanking, ReadSpan, Span,
};
use crate::api::{Failure, Handle};
use crate::engine::counters;
use crate::engine::driver::Driver;
use crate::engine::runtime::tasks::off_thread;
use crate::engine::runtime::triggers::Triggers;
use crate::engine::runtime::{Clock, Events, Settings, StateFiles};
use crate::model::event::{EventKind, Level, ManagerEvent};
use crate::model::phy::Device;
use crate::types::{Guid, PortId};

/// A console renews its interest every second, so this outlasts a few slow frames.
const WATCH_LEASE: Duration = Duration::from_secs(3);
const MOST_WATCHED: usize = 64;

pub struct Handles {
    pub driver: Driver,
    pub counters: counters::Service,
    pub clock: Clock,
    pub settings: Settings,
    pub events: Events,
    pub engine: Handle,
    pub sweeps: Arc<Triggers>,
    pub state_files: StateFiles,
    /// Whether it reads by itself, or only when it is asked.
    pub continuous: bool,
}

#[derive(Clone)]
pub struct Service(Rc<Shared>);

pub struct Shared {
    pub(super) poller: Poller,
    pub(super) pass_took: Cell<Option<Duration>>,
    /// The ports on screen, each with the end of its lease.
    pub(super) watched: RefCell<FxHashMap<PortId, Instant>>,
    pub(super) newly_watched: Notify,
    assessment: watch::Sender<Arc<Assessment>>,
    verdicts: watch::Sender<Arc<Verdicts>>,
    /// Held while assessing, so that an older assessment cannot overtake a newer one.
    assessing: Mutex<()>,
    /// Set once the file has been looked at: whether it may be written.
    may_save: OnceCell<bool>,
}

impl std::ops::Deref for Service {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Service {
    pub fn start(handles: Handles) -> Self {
        let continuous = handles.continuous;
        let service = Self(Rc::new(Shared {
            poller: Poller::new(handles),
            pass_took: Cell::default(),
            watched: RefCell::default(),
            newly_watched: Notify::new(),
            assessment: watch::Sender::default(),
            verdicts: watch::Sender::default(),
            assessing: Mutex::default(),
            may_save: OnceCell::new(),
        }));
        if continuous {
            service.start_passes();
        }
        service
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::ReadRanking(read) => Answer::ReadRanking(self.ranking(read).await),
            Command::ReadEnds(read) => Answer::ReadEnds(self.ends(&read)?),
            Command::ReadDevices(read) => Answer::ReadDevices(self.devices(read.nodes)),
            Command::ReadSpan(read) => Answer::ReadSpan(self.over_span(read).await),
            Command::CollectPhy(what) => {
                self.collect(what).await;
                Answer::CollectPhy(())
            }
        })
    }

    pub fn snapshot(&self) -> Store {
        self.poller.store.borrow().clone()
    }

    pub fn assessment(&self) -> Arc<Assessment> {
        self.assessment.borrow().clone()
    }

    /// It changes only when they do.
    pub fn verdicts(&self) -> watch::Receiver<Arc<Verdicts>> {
        self.verdicts.subscribe()
    }

    /// Reads at the pace of the counters, since somebody waits, and then assesses.
    pub async fn collect(&self, what: CollectPhy) {
        self.read_on_request(what).await;
        self.assess().await;
    }

    /// As [`Self::collect`], but what has not been read within `limit` stays unread.
    pub async fn collect_within(&self, what: CollectPhy, limit: Duration) {
        let _ = tokio::time::timeout(limit, self.read_on_request(what)).await;
        self.assess().await;
    }

    async fn read_on_request(&self, what: CollectPhy) {
        self.restore().await;
        let config = self.poller.handles.settings.get();
        let fabric = self.poller.handles.engine.snapshot();
        let current_for = 2 * config.telemetry.interval;
        let mut devices: Vec<Guid> =
            fabric.nodes().filter(|(_, node)| !node.internal).map(|(_, node)| node.guid).collect();
        let mut ports = match what {
            CollectPhy::Devices => Vec::new(),
            CollectPhy::Everything => {
                let cabled = plan::cabled_ports(&fabric).map(|at| fabric.id(at));
                cabled.filter(|&port| self.is_older_than(port, current_for)).collect()
            }
            CollectPhy::Ports(mut ports) => {
                ports.retain(|&port| fabric.find(port).is_some_and(|at| plan::has_cable(&fabric, at)));
                devices = ports.iter().map(|port| port.guid).collect();
                ports
            }
        };
        devices.retain(|&node| self.is_device_older_than(node, current_for));
        self.poller.request_pacer.set_cap(config.counters.packets_per_second);
        self.poller.run(plan::visits(devices, ports.iter().copied()), Purpose::Request).await;

        ports.retain(|&port| {
            self.poller.store.borrow().record(port).is_some_and(|record| record.outcome() == Outcome::ReadOnce)
        });
        if !ports.is_empty() {
            sleep(LEAST_READING_GAP).await;
            self.poller.run(plan::visits([], ports), Purpose::Request).await;
        }
    }

    pub(super) fn is_older_than(&self, port: PortId, age: Duration) -> bool {
        let tried_at = self.poller.store.borrow().record(port).and_then(|record| record.tried_at);
        tried_at.is_none_or(|tried_at| self.poller.handles.counters.now().moment.since(tried_at) >= age)
    }

    fn is_device_older_than(&self, node: Guid, age: Duration) -> bool {
        let read_at = self.poller.store.borrow().device(node).and_then(|device| device.read_at);
        let now = self.poller.handles.clock.now();
        read_at.and_then(|read_at| now.duration_since(read_at).ok()).is_none_or(|since| since >= age)
    }

    pub(super) async fn assess(&self) {
        let _only_one = self.assessing.lock().await;
        let revision = self.assessment().ranking.revision + 1;
        let assessment = self.assess_at(None, revision).await;
        if *self.verdicts.borrow() != assessment.verdicts {
            self.verdicts.send_replace(assessment.verdicts.clone());
        }
        self.assessment.send_replace(Arc::new(assessment));
    }

    async fn assess_at(&self, at: Option<SystemTime>, revision: u64) -> Assessment {
        let fabric = self.poller.handles.engine.snapshot();
        let config = self.poller.handles.settings.get();
        let store = self.snapshot();
        let pass_took = self.pass_took.get();
        off_thread(move || {
            Inputs { fabric: &fabric, store: &store, settings: &config.telemetry, at }.assess(revision, pass_took)
        })
        .await
    }

    async fn ranking(&self, read: ReadRanking) -> Option<Arc<Ranking>> {
        if read.at.is_some() {
            self.restore().await;
            return Some(self.assess_at(read.at, 0).await.ranking);
        }
        let ranking = self.assessment().ranking.clone();
        (read.known != Some(ranking.revision)).then_some(ranking)
    }

    async fn over_span(&self, read: ReadSpan) -> Span {
        self.restore().await;
        let config = self.poller.handles.settings.get();
        let store = self.snapshot();
        let ledger = self.poller.ledger.borrow().clone();
        off_thread(move || span::over(&store, &ledger, &config.telemetry, &read)).await
    }

    fn ends(&self, read: &ReadEnds) -> Result<Vec<End>, CountersFailure> {
        if read.ports.len() > ReadPorts::MOST {
            return Err(CountersFailure::TooManyPorts { most: ReadPorts::MOST });
        }
        let fabric = self.poller.handles.engine.snapshot();
        let config = self.poller.handles.settings.get();
        let mut watched = self.watched.borrow_mut();
        for &port in read.ports.iter().take(read.watch) {
            let has_room = watched.len() < MOST_WATCHED || watched.contains_key(&port);
            if has_room && fabric.find(port).is_some_and(|at| plan::has_cable(&fabric, at)) {
                watched.insert(port, Instant::now() + WATCH_LEASE);
                self.newly_watched.notify_one();
            }
        }
        let store = self.poller.store.borrow();
        let inputs = Inputs { fabric: &fabric, store: &store, settings: &config.telemetry, at: read.at };
        let assessment = self.assessment();
        Ok(read.ports.iter().map(|&port| inputs.end(port, &assessment.peers)).collect())
    }

    fn devices(&self, nodes: Option<Vec<Guid>>) -> Vec<DeviceReport> {
        let fabric = self.poller.handles.engine.snapshot();
        let config = self.poller.handles.settings.get();
        let store = self.poller.store.borrow();
        let inputs = Inputs { fabric: &fabric, store: &store, settings: &config.telemetry, at: None };
        let assessment = self.assessment();
        let all = || fabric.nodes().filter(|(_, node)| !node.internal).map(|(_, node)| node.guid).collect();
        let report = |guid: Guid| DeviceReport {
            guid,
            device: inputs.device(guid).cloned().unwrap_or_else(|| Device::unavailable(inputs.why_unread())),
            concerns: assessment.of_device.get(&guid).cloned().unwrap_or_default(),
        };
        nodes.unwrap_or_else(all).into_iter().map(report).collect()
    }

    pub(super) fn is_restored(&self) -> bool {
        self.may_save.initialized()
    }

    /// Takes in what an earlier run has saved, once. A file that cannot be read is reported, and left alone.
    pub(super) async fn restore(&self) {
        let Handles { state_files, events, .. } = &self.poller.handles;
        let restore = async || {
            let why = match state_files.read(stored::FILE, stored::read).await {
                Ok(None) => return true,
                Ok(Some(Ok(Saved { store, ledger }))) => {
                    self.poller.store.replace(store);
                    self.poller.ledger.replace(Arc::new(ledger));
                    return true;
                }
                Ok(Some(Err(why))) => why,
                Err(why) => why.to_string(),
            };
            let file = state_files.path(stored::FILE).unwrap_or_default().display().to_string();
            events.emit(Level::Warning, EventKind::History, ManagerEvent::StateFileUnread { file, why }, Vec::new());
            false
        };
        self.may_save.get_or_init(restore).await;
    }

    pub(super) async fn save(&self) {
        let files = &self.poller.handles.state_files;
        if self.may_save.get() != Some(&true) || files.path(stored::FILE).is_none() {
            return;
        }
        let store = self.snapshot();
        let ledger = self.poller.ledger.borrow().clone();
        if let Some(bytes) = off_thread(move || stored::pack(&store, &ledger)).await {
            files.store(stored::FILE, bytes);
        }
    }

    pub(super) fn forget_unseen_since(&self, time: SystemTime) {
        let mut store = self.poller.store.borrow_mut();
        if store.forget_unseen_since(time) {
            Arc::make_mut(&mut self.poller.ledger.borrow_mut()).retain(|port| store.seen_at(port.guid).is_some());
        }
    }
}
