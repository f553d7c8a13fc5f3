//! Reads what is remembered, keeps it up to date, and stores it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::{OnceCell, watch};
use tokio::time::{sleep, timeout};

use super::cables::SeenCables;
use super::downs::{CableId, DownLog, Unsteady, cable_id};
use super::known_faults::KnownFaults;
use super::unseen_flaps::UnseenFlaps;
use crate::api::Handle;
use crate::api::failure::MemoryFailure;
use crate::api::mutes::{Mute, MuteTarget};
use crate::engine::actions::log::{self as action_log, ActionLog};
use crate::engine::health::link_events::takes_link_down;
use crate::engine::runtime::state_file::{StateFile, Stored};
use crate::engine::runtime::tasks::{off_thread, spawn_local};
use crate::engine::runtime::triggers::Triggers;
use crate::engine::runtime::{Clock, DiskQueue, Events, Settings, StateFiles};
use crate::model::event::{ActionEvent, EventKind, Level, ManagerEvent, SweepEvent};
use crate::model::fabric::{Fabric, LostCable};
use crate::types::{Name, PortId};

/// The cables are stored this often even if nothing changes, so that "last up" is no older than that after a crash.
const REFRESH_INTERVAL: Duration = Duration::from_secs(600);
/// A fabric in turmoil is stored no more often than this.
const PAUSE_AFTER_STORING: Duration = Duration::from_secs(1);
/// How soon a daemon learns of what a subcommand has muted, forgotten or reset beside it.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Within so many rounds, a switch's counter has told of a down.
const ROUNDS_TO_COUNT: u32 = 3;

pub struct Handles {
    pub engine: Handle,
    pub clock: Clock,
    pub events: Events,
    pub sweeps: Arc<Triggers>,
    pub settings: Settings,
    pub state_files: StateFiles,
    pub continuous: bool,
    /// A dry run stores nothing.
    pub stores: bool,
}

/// A clone shares it.
#[derive(Clone)]
pub struct Memory(Rc<Shared>);

struct Shared {
    handles: Handles,
    files: OnceCell<Files>,
    /// From an earlier run, until the first sweep takes them.
    stored_cables: RefCell<Vec<LostCable>>,
    downs: RefCell<Arc<DownLog>>,
    downs_are_stored: Cell<bool>,
    flaps: RefCell<UnseenFlaps>,
    known: RefCell<KnownFaults>,
    disk: DiskQueue,
    actions: ActionLog,
    /// Tells that findings must be judged again.
    changes: watch::Sender<()>,
}

struct Files {
    cables: StateFile,
    downs: StateFile,
    has_earlier_run: bool,
}

impl Memory {
    pub fn start(handles: Handles) -> Self {
        let memory = Self(Rc::new(Shared {
            files: OnceCell::new(),
            stored_cables: RefCell::default(),
            downs: RefCell::default(),
            downs_are_stored: Cell::new(true),
            flaps: RefCell::default(),
            known: RefCell::default(),
            disk: DiskQueue::default(),
            actions: ActionLog::new(handles.state_files.path(action_log::FILE)),
            changes: watch::Sender::default(),
            handles,
        }));
        if memory.0.handles.continuous {
            spawn_local(memory.clone().follow_sweeps());
            if memory.0.handles.state_files.path(SeenCables::FILE).is_some() {
                spawn_local(memory.clone().keep_storing_cables());
                spawn_local(memory.clone().follow_files());
            }
        }
        memory
    }

    async fn files(&self) -> &Files {
        let Handles { state_files, events, .. } = &self.0.handles;
        let open = async {
            let ((cables, seen), (downs, log), read) = tokio::join!(
                StateFile::open::<SeenCables>(state_files, events),
                StateFile::open::<DownLog>(state_files, events),
                self.read_known_faults(),
            );
            if let Err(MemoryFailure::Unusable { file, cause: why }) = read {
                events.emit(
                    Level::Warning,
                    EventKind::Manager,
                    ManagerEvent::StateFileUnread { file, why },
                    Vec::new(),
                );
            }
            let seen = seen.into_lost();
            let has_earlier_run = !seen.is_empty();
            self.0.stored_cables.replace(seen);
            self.0.downs.replace(Arc::new(log));
            Files { cables, downs, has_earlier_run }
        };
        self.0.files.get_or_init(|| open).await
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    /// Whether the cables of an earlier run are known.
    pub fn has_earlier_run(&self) -> bool {
        self.0.files.get().is_some_and(|files| files.has_earlier_run)
    }

    /// Has a new snapshot expect the cables of an earlier run, less those that have been forgotten.
    pub async fn apply(&self, fabric: &mut Fabric) {
        self.files().await;
        let stored = self.0.stored_cables.take();
        let forgotten: BTreeMap<CableId, SystemTime> = self.0.known.borrow().forgotten().collect();
        if stored.is_empty() && forgotten.is_empty() {
            return;
        }
        let mut lost = [stored, fabric.lost_cables.clone()].concat();
        for cable in &mut lost {
            cable.forgotten |= forgotten.get(&cable_id(cable.ports())).is_some_and(|&time| cable.last_up <= time);
        }
        fabric.expect(lost);
    }

    pub async fn store_cables(&self) {
        let Handles { engine, clock, stores, .. } = &self.0.handles;
        let fabric = engine.snapshot();
        let now = clock.now();
        if *stores && !fabric.is_empty() {
            self.files().await.cables.store_large(move || SeenCables::of(&fabric, now)).await;
        }
    }

    async fn keep_storing_cables(self) {
        let mut fabrics = self.0.handles.engine.fabric.clone();
        while !matches!(timeout(REFRESH_INTERVAL, fabrics.changed()).await, Ok(Err(_))) {
            // While sweeps fail, nobody has seen that the cables are still up.
            if self.0.handles.engine.status.borrow().failure.is_none() {
                self.store_cables().await;
            }
            sleep(PAUSE_AFTER_STORING).await;
        }
    }

    fn change_downs<T>(&self, change: impl FnOnce(&mut DownLog) -> T) -> T {
        self.0.downs_are_stored.set(false);
        change(Arc::make_mut(&mut self.0.downs.borrow_mut()))
    }

    /// What a sweep has found.
    pub fn seen_changes(&self, fallen: &[[PortId; 2]], risen: &[[PortId; 2]]) {
        let now = self.0.handles.clock.now();
        let mut flaps = self.0.flaps.borrow_mut();
        for cable in fallen.iter().copied().map(cable_id) {
            self.change_downs(|log| log.fell(cable, now, self.is_drained(cable)));
            flaps.seen_falling(cable, now);
        }
        for cable in risen.iter().copied().map(cable_id) {
            self.change_downs(|log| log.rose(cable, now));
            flaps.seen_rising(cable, now);
        }
        if !fallen.is_empty() {
            self.excuse_own_actions();
        }
    }

    /// What a round of counters has found: ports, and by how much their LinkDownedCounter rose.
    pub fn counted_downs(&self, rises: &[(PortId, u64)]) {
        let fabric = self.0.handles.engine.snapshot();
        let now = self.0.handles.clock.now();
        for &(port, times) in rises {
            let Some(at) = fabric.find(port) else { continue };
            let Some(far) = fabric.far_id(at) else { continue };
            let cable = cable_id([port, far]);
            let far_end_counts = far < port && fabric.node_id(far.guid).is_some_and(|far| fabric[far].is_switch());
            if !fabric[at.node].is_switch() {
                self.change_downs(|log| log.counted_by_adapter(cable, times, now));
            } else if !far_end_counts {
                self.0.flaps.borrow_mut().counted(cable, times, now);
            }
        }
    }

    /// If so, it is an operator who takes it down.
    fn is_drained(&self, cable: CableId) -> bool {
        let fabric = self.0.handles.engine.snapshot();
        cable.iter().filter_map(|&end| fabric.find(end)).any(|at| fabric[at].drain.is_some())
    }

    fn excuse_own_actions(&self) {
        let log = self.0.handles.engine.events.borrow();
        let takedowns = log.since(0).filter(|event| takes_link_down(event));
        let actions: Vec<_> = takedowns.filter_map(|event| Some((*event.ports.first()?, event.time))).collect();
        self.change_downs(|downs| downs.excuse(&actions));
    }

    async fn follow_sweeps(self) {
        let Handles { engine, settings, .. } = &self.0.handles;
        let mut status = engine.status.clone();
        let mut settled = None;
        while status.changed().await.is_ok() {
            let started = status.borrow().last_sweep.as_ref().map(|sweep| sweep.started);
            let Some(started) = started.filter(|&started| settled != Some(started)) else { continue };
            settled = Some(started);
            let round = settings.get().counters.interval.max(engine.summary.borrow().round_took);
            let flaps = self.0.flaps.borrow_mut().settle(started, round * ROUNDS_TO_COUNT);
            self.announce_flaps(flaps);
            if !self.0.downs_are_stored.get() {
                self.store_downs().await;
            }
        }
    }

    fn announce_flaps(&self, flaps: Vec<(CableId, u64, SystemTime)>) {
        /// A rack that loses power must not push everything else out of the log.
        const MOST_ANNOUNCED: usize = 100;

        if flaps.is_empty() {
            return;
        }
        let Handles { engine, events, .. } = &self.0.handles;
        let fabric = engine.snapshot();
        for (index, &(ends, times, time)) in flaps.iter().enumerate() {
            self.change_downs(|log| log.flapped(ends, times, time, self.is_drained(ends)));
            if index >= MOST_ANNOUNCED {
                continue;
            }
            let on_a_switch = ends.iter().filter_map(|&end| fabric.find(end)).find(|end| fabric[end.node].is_switch());
            let Some(near) = on_a_switch else { continue };
            let cable = fabric.cable_label(near);
            events.emit(
                Level::Warning,
                EventKind::LinkDown,
                SweepEvent::Flapped { cable: cable.clone(), times },
                ends.into(),
            );
            if let Some(rate) = fabric[near].rate {
                events.emit(
                    Level::Info,
                    EventKind::LinkUp,
                    SweepEvent::LinkUp { cable, rate: Some(rate) },
                    ends.into(),
                );
            }
        }
        if let more @ 1.. = flaps.len().saturating_sub(MOST_ANNOUNCED) {
            events.emit(Level::Warning, EventKind::Topology, SweepEvent::MoreChanges(more), Vec::new());
        }
        self.excuse_own_actions();
        self.0.changes.send_replace(());
    }

    async fn store_downs(&self) {
        self.change_downs(|log| log.expire(self.0.handles.clock.now()));
        self.0.downs_are_stored.set(true);
        let log = self.0.downs.borrow().clone();
        self.files().await.downs.store_large(move || DownLog::clone(&log)).await;
    }

    /// Takes in what other fabtops have done.
    async fn follow_files(self) {
        loop {
            sleep(POLL_INTERVAL).await;
            // The first reading has told of a file that cannot be read.
            let _ = self.read_known_faults().await;
            if self.0.downs.borrow().has_recent_downs(self.0.handles.clock.now()) {
                let actions = self.0.actions.takedowns().await;
                if self.change_downs(|log| log.excuse(&actions)) {
                    self.0.changes.send_replace(());
                }
            }
        }
    }

    pub async fn unsteady_links(&self, fabric: Arc<Fabric>) -> Vec<Unsteady> {
        let log = self.0.downs.borrow().clone();
        if log.is_empty() {
            return Vec::new();
        }
        let now = self.0.handles.clock.now();
        let least = self.0.handles.settings.get().health.downs_per_day.get().try_into().unwrap_or(usize::MAX);
        off_thread(move || log.unsteady(&fabric, now, least)).await
    }

    /// When operators have taken links down in the last day, through any fabtop.
    pub fn takedowns(&self) -> Vec<(CableId, SystemTime)> {
        self.0.downs.borrow().takedowns().collect()
    }

    async fn read_known_faults(&self) -> Result<(), MemoryFailure> {
        let Some(file) = self.0.handles.state_files.path(KnownFaults::FILE) else { return Ok(()) };
        let read = self.0.disk.run(move || Ok(KnownFaults::read(&file))).await;
        self.take_known_faults(self.usable(read)?);
        Ok(())
    }

    fn usable<T>(&self, read: std::io::Result<Result<T, String>>) -> Result<T, MemoryFailure> {
        let file = self.0.handles.state_files.path(KnownFaults::FILE).unwrap_or_default().display().to_string();
        read.unwrap_or_else(|why| Err(why.to_string())).map_err(|cause| MemoryFailure::Unusable { file, cause })
    }

    fn take_known_faults(&self, known: KnownFaults) {
        let before = self.0.known.replace(known);
        let known = self.0.known.borrow();
        if self.0.handles.continuous && !known.forgotten().eq(before.forgotten()) && self.0.files.initialized() {
            self.0.handles.sweeps.light("a cable was forgotten", []);
        }
        if *known != before {
            self.0.changes.send_replace(());
        }
    }

    async fn change_known_faults<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut KnownFaults) -> T + Send + 'static,
    ) -> Result<T, MemoryFailure> {
        self.files().await;
        let now = self.0.handles.clock.now();
        let change = move |known: &mut KnownFaults| {
            known.expire(now);
            change(known)
        };
        let (known, result) = match self.0.handles.state_files.path(KnownFaults::FILE) {
            Some(file) => self.usable(self.0.disk.run(move || Ok(KnownFaults::change_file(&file, change))).await)?,
            None => {
                let mut known = self.0.known.borrow().clone();
                let result = change(&mut known);
                (known, result)
            }
        };
        self.take_known_faults(known);
        Ok(result)
    }

    /// Those that have not run out.
    pub async fn mutes(&self) -> Vec<Mute> {
        self.files().await;
        self.0.known.borrow().mutes(self.0.handles.clock.now())
    }

    pub async fn mute(&self, mute: Mute) -> Result<(), MemoryFailure> {
        let Mute { user, label: what, until, reason, target, .. } = mute.clone();
        self.change_known_faults(move |known| known.mute(&mute)).await?;
        self.tell(ActionEvent::Muted { user, what, until, reason }, target.ports());
        Ok(())
    }

    pub async fn unmute(&self, target: MuteTarget, user: Name) -> Result<Vec<Mute>, MemoryFailure> {
        let ended = self.change_known_faults(move |known| known.unmute(&target)).await?;
        for mute in &ended {
            self.tell(ActionEvent::Unmuted { user: user.clone(), what: mute.label.clone() }, mute.target.ports());
        }
        if ended.is_empty() { Err(MemoryFailure::NotMuted) } else { Ok(ended) }
    }

    /// Returns the cables at these ports that were expected. The next sweep takes them out of the snapshot.
    pub async fn forget(&self, ports: &[PortId], user: Name) -> Result<Vec<LostCable>, MemoryFailure> {
        let fabric = self.0.handles.engine.snapshot();
        let ports: std::collections::BTreeSet<&PortId> = ports.iter().collect();
        let named = fabric.missing_cables().filter(|cable| cable.ports().iter().any(|end| ports.contains(end)));
        let cables: Vec<LostCable> = named.cloned().collect();
        if cables.is_empty() {
            return Err(MemoryFailure::NothingToForget);
        }
        let ids: Vec<CableId> = cables.iter().map(|cable| cable_id(cable.ports())).collect();
        let now = self.0.handles.clock.now();
        self.change_known_faults(move |known| ids.into_iter().for_each(|cable| known.forget(cable, now))).await?;
        for cable in &cables {
            self.tell(ActionEvent::Forgotten { user: user.clone(), cable: cable.label() }, &cable.ports());
        }
        Ok(cables)
    }

    fn tell(&self, event: ActionEvent, ports: &[PortId]) {
        self.0.handles.events.emit(Level::Info, EventKind::Action, event, ports.to_vec());
    }
}
