//! The subnet manager as a sweep sees it: whether it is master, whether it has work, and what it has to publish.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tokio::sync::watch;

use super::configure::Configurator;
use super::drains::Drains;
use super::election::{self, Census, Election, Fitness, Leader, judge_fitness, take_census};
use super::lid_store::LidStore;
use super::partitions::Partitions;
use super::quarantine::Quarantine;
use super::setter::Setter;
use super::switches::Switches;
use super::traps::{LogQuota, TrapHandler};
use crate::api::status::Status;
use crate::config::keys::DEFAULT_KEY;
use crate::engine::discovery::without_pulled_cables;
use crate::engine::driver::{Driver, Incoming, ManagerInbox};
use crate::engine::journal::Journal;
use crate::engine::runtime::meter::Meter;
use crate::engine::runtime::tasks::{EssentialTask, spawn_essential};
use crate::engine::runtime::triggers::Triggers;
use crate::engine::runtime::{Events, Settings, StateFiles};
use crate::engine::subnet::{NoticeSender, Subnet};
use crate::model::event::ManagerWarning;
use crate::model::fabric::Fabric;
use crate::model::standing::{Obstacle, Standing};
use crate::model::sweep::{SweepFailure, SweepProblem};
use crate::types::{Guid, PortId, SmState};

/// After this many sweeps in a row have failed at our own port, we let the fabric go.
const MOST_OWN_PORT_FAILURES: u32 = 3;
/// A warning about a partition names no more of its ports.
const PORTS_NAMED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// It takes part in the election for as long as the engine runs.
    Resident,
    /// It configures a fabric that has no master, once.
    Once,
    /// It works out what it would set, and stays unseen.
    DryRun,
}

pub struct Handles {
    pub driver: Driver,
    pub settings: Settings,
    pub events: Events,
    pub state_files: StateFiles,
    pub meter: Arc<Meter>,
    pub sweeps: Arc<Triggers>,
    pub fabric: watch::Receiver<Arc<Fabric>>,
    pub status: watch::Sender<Status>,
    pub subnet: watch::Sender<Option<Arc<Subnet>>>,
    pub notices: NoticeSender,
    pub quarantine: Rc<RefCell<Quarantine>>,
    pub drains: Rc<RefCell<Drains>>,
}

pub struct Manager {
    mode: Mode,
    handles: Handles,
    election: Rc<Election>,
    configurator: Configurator,
    /// Our port is marked as running an SM.
    announced: bool,
    own_port_failures: u32,
    /// The SA has yet to hear of the last pass.
    unpublished: bool,
    /// What the last pass that configured has left as it is, with the ports concerned.
    kept: Vec<(ManagerWarning, Vec<PortId>)>,
}

impl Manager {
    pub async fn start(mode: Mode, handles: Handles) -> Self {
        let election = Election::new(election::Handles {
            driver: handles.driver.clone(),
            settings: handles.settings.clone(),
            events: handles.events.clone(),
            meter: handles.meter.clone(),
            sweeps: handles.sweeps.clone(),
            status: handles.status.clone(),
            subnet: handles.subnet.clone(),
        });
        if mode != Mode::DryRun {
            let traps = TrapHandler {
                fabric: handles.fabric.clone(),
                notices: handles.notices.clone(),
                sweeps: handles.sweeps.clone(),
                meter: handles.meter.clone(),
                events: handles.events.clone(),
                log_quota: LogQuota::default(),
            };
            spawn_essential(EssentialTask::Responder, listen(handles.driver.manager_inbox(), election.clone(), traps));
            spawn_essential(EssentialTask::Election, election::poll(election.clone(), handles.fabric.clone()));
        }
        let drains = Drains::open(&handles.state_files, &handles.events).await;
        handles.drains.replace(drains);
        let configurator = Configurator {
            lids: LidStore::open(&handles.state_files, &handles.events).await,
            partitions: Partitions::open(&handles.state_files, &handles.events).await,
            switches: Switches::new(handles.driver.clone()),
            term: None,
            unfinished: FxHashSet::default(),
            meter: handles.meter.clone(),
        };
        Self {
            mode,
            handles,
            election,
            configurator,
            announced: false,
            own_port_failures: 0,
            unpublished: false,
            kept: Vec::new(),
        }
    }

    pub fn is_master(&self) -> bool {
        self.election.rules()
    }

    pub fn is_dry_run(&self) -> bool {
        self.mode == Mode::DryRun
    }

    /// Whether something failed in the last pass, and is worth trying again soon.
    pub fn has_unfinished_work(&self) -> bool {
        self.is_master() && !self.configurator.unfinished.is_empty()
    }

    /// Before discovery. Returns the nodes that must be read again.
    pub fn prepare(&mut self) -> Result<FxHashSet<Guid>, SweepFailure> {
        if self.mode == Mode::Resident {
            self.announce()?;
        }
        Ok(self.configurator.unfinished.clone())
    }

    /// Routes round pulled cables before the rest of the fabric is looked at, since jobs are losing packets meanwhile.
    pub async fn repair_at_once(
        &mut self,
        driver: &Driver,
        journal: &Journal,
        published: &Fabric,
        suspects: &FxHashSet<Guid>,
    ) {
        let is_our_term = self.configurator.term.as_ref().is_some_and(|term| term.number == self.election.term());
        if !self.is_master() || self.is_dry_run() || !is_our_term || !self.is_idle(published) {
            return;
        }
        let Some(fabric) = without_pulled_cables(driver, published, suspects).await else { return };
        if self.is_master() {
            journal.configuring();
            self.unpublished = true;
            self.configurator.switches.repair(journal, fabric).await;
        }
    }

    fn announce(&mut self) -> Result<(), SweepFailure> {
        if !self.announced {
            self.handles
                .driver
                .announce_manager()
                .map_err(|why| SweepFailure::NotAnnounced { why: why.to_string() })?;
            self.announced = true;
        }
        Ok(())
    }

    pub fn census(&self) -> Census {
        let sm_key = self.handles.settings.get().keys.sm_key;
        let our_sm_key = if self.is_dry_run() { sm_key } else { Some(sm_key.unwrap_or(DEFAULT_KEY)) };
        Census { our_sm_key, local_is_us: self.announced }
    }

    /// Settles whether we are master. `is_full` says that `fabric` has been read anew throughout.
    pub async fn elect(
        &mut self,
        driver: &Driver,
        journal: &Journal,
        fabric: &mut Fabric,
        is_full: bool,
    ) -> Result<(), SweepFailure> {
        self.check_own_link(fabric)?;
        self.end_term_if_interrupted(fabric);
        let config = self.handles.settings.get();
        let fitness = judge_fitness(fabric, &config, self.configurator.term.is_some());
        match self.mode {
            Mode::DryRun => {
                match fitness {
                    // What would be set is still worth listing, since a setting can allow it.
                    Fitness::Unfit(obstacle @ (Obstacle::Feature(_) | Obstacle::ForeignManager { .. })) => {
                        journal.problem(SweepProblem::WouldNotManage(obstacle))
                    }
                    Fitness::Unfit(obstacle) => return Err(SweepFailure::CannotManage(obstacle)),
                    Fitness::Fit | Fitness::Limited(_) => {}
                }
                return Ok(());
            }
            Mode::Once => self.take_if_vacant(fabric, fitness)?,
            Mode::Resident => {
                let was_master = self.election.state() == SmState::MASTER;
                self.election.hold(fabric, fitness.clone(), is_full).await;
                // Two managers may have decided at the same moment. Each looks again now that it says it is master, so
                // at least one of them sees the other before it sets anything.
                if !was_master && self.is_master() && !fabric.managers.is_empty() {
                    take_census(driver, fabric, self.census()).await;
                    self.election.hold(fabric, fitness, is_full).await;
                }
            }
        }
        self.end_term_if_interrupted(fabric);
        if self.election.state() != SmState::MASTER {
            self.learn_as_standby(fabric);
        }
        self.election.list_self(fabric);
        Ok(())
    }

    fn check_own_link(&mut self, fabric: &Fabric) -> Result<(), SweepFailure> {
        if fabric.from_sa {
            return Err(SweepFailure::NoSmps);
        }
        let own = &fabric[fabric.local];
        if fabric.local.number == 0 || own.peer.is_some() {
            return Ok(());
        }
        self.election.lose_own_link();
        self.configurator.term = None;
        let port = fabric.label(fabric.local);
        Err(if own.is_up() { SweepFailure::NoNeighbour { port } } else { SweepFailure::OwnPortDown { port } })
    }

    /// Once another manager has had the fabric, nothing that we know of it can be relied on.
    fn end_term_if_interrupted(&mut self, fabric: &Fabric) {
        let Some(term) = &self.configurator.term else { return };
        // It may have come and gone while this program was stopped, and left only its LID in our port.
        let own = &fabric[fabric.local].setup;
        let names_another_master = own.sm_lid.is_assigned() && own.sm_lid != own.lid;
        // Or it came while we were cut off, for too short a time for us to notice.
        let switches_have_met_it = self.configurator.switches.have_met_another_master(fabric);
        if names_another_master || switches_have_met_it || term.number != self.election.term() {
            self.configurator.term = None;
            self.configurator.unfinished.clear();
        }
    }

    /// It announces itself only now, since an SM that is about to exit must not invite a master to hand over.
    fn take_if_vacant(&mut self, fabric: &Fabric, fitness: Fitness) -> Result<(), SweepFailure> {
        if let Some(master) = fabric.master() {
            return Err(SweepFailure::MasterExists { master: fabric.label_id(master.port) });
        }
        if let Some(master) = Leader::presumed(fabric) {
            return Err(SweepFailure::MasterMayExist { master: master.name });
        }
        if let Fitness::Unfit(obstacle) = fitness {
            return Err(SweepFailure::CannotManage(obstacle));
        }
        self.announce()?;
        self.election.enter(SmState::MASTER, Standing::NobodyLeads);
        Ok(())
    }

    fn learn_as_standby(&mut self, fabric: &Fabric) {
        let Configurator { lids, partitions, .. } = &mut self.configurator;
        // While there are two masters, as when two subnets have just been joined, it is open whose LIDs will stay.
        if fabric.managers.iter().filter(|manager| manager.state == SmState::MASTER).count() == 1 {
            lids.follow_master(fabric);
            lids.save();
        }
        partitions.note_config(&self.handles.settings.get().sm);
        partitions.save();
    }

    /// `fallen` are the cables that have gone down since `previous`, and `mute` the ports whose cables lose requests.
    pub fn exclude_links(&self, previous: &Fabric, fabric: &mut Fabric, fallen: &[[PortId; 2]], mute: &[PortId]) {
        let drains = self.handles.drains.borrow();
        if self.is_master() || self.is_dry_run() {
            drains.apply(fabric);
        }
        if !self.is_master() {
            return;
        }
        let settings = &self.handles.settings.get().sm.quarantine;
        let mut quarantine = self.handles.quarantine.borrow_mut();
        // A drained link is there to be pulled.
        for &ends in fallen.iter().filter(|ends| !drains.holds_any(&ends[..])) {
            quarantine.bounced(previous, ends, settings);
        }
        for &port in mute {
            quarantine.timed_out(fabric, port, settings);
        }
        quarantine.apply(fabric, settings);
    }

    /// Whether the fabric is ours and anything is left to do. `is_unchanged` says that it is as we last published it.
    pub fn has_work(&self, fabric: &Fabric, is_full: bool, is_unchanged: bool) -> bool {
        if self.is_dry_run() {
            return true;
        }
        if !self.is_master() || (is_unchanged && self.is_idle(fabric)) {
            return false;
        }
        // A term begins only with what has been read since the last master's time.
        if self.configurator.term.is_none() && !is_full {
            self.handles.sweeps.full("becoming master");
            return false;
        }
        true
    }

    /// The master's part of a pass. Returns whether another should follow at once.
    pub async fn configure(
        &mut self,
        driver: &Driver,
        journal: &Journal,
        fabric: &mut Fabric,
    ) -> Result<bool, SweepFailure> {
        let dry_run = self.is_dry_run();
        let is_new_term = self.configurator.term.is_none();
        if !dry_run {
            journal.configuring();
        }
        self.unpublished = true;
        let failed_before = self.configurator.unfinished.clone();
        let mut setter = Setter::new(driver, journal, dry_run);
        let config = self.handles.settings.get();
        let outcome = self.configurator.configure(&mut setter, fabric, &config, self.election.term()).await;
        if !dry_run {
            self.election.list_self(fabric);
        }
        outcome?;

        let unfinished = &self.configurator.unfinished;
        if self.mode != Mode::Resident {
            // No later sweep will finish the work of a single one.
            return Ok(!unfinished.is_empty());
        }
        // Until we were master, no switch's report of a change could be cleared. Doing it now keeps later sweeps light.
        let has_old_reports = is_new_term && fabric.switches().any(|(_, switch)| switch.switch.port_state_changed);
        Ok(has_old_reports || !unfinished.is_subset(&failed_before))
    }

    fn is_idle(&self, fabric: &Fabric) -> bool {
        let Configurator { term, unfinished, switches, .. } = &self.configurator;
        let has_current_settings =
            term.as_ref().is_some_and(|term| Arc::ptr_eq(&term.config, &self.handles.settings.get()));
        has_current_settings
            && unfinished.is_empty()
            && !switches.routes.has_backlog()
            && switches.are_as_we_left_them(fabric)
    }

    /// A master whose own port keeps failing can configure nothing, and a standby could not either.
    pub async fn sweep_ended(&mut self, failure: Option<&SweepFailure>) {
        let at_own_port = matches!(failure, Some(SweepFailure::OwnPortUnread(_) | SweepFailure::OwnPortNotSet { .. }));
        self.own_port_failures = if at_own_port { self.own_port_failures + 1 } else { 0 };
        if self.mode == Mode::Resident && self.own_port_failures >= MOST_OWN_PORT_FAILURES {
            let fabric = self.handles.fabric.borrow().clone();
            self.election.give_up(&fabric).await;
        }
    }

    /// Gives the SA the fabric as it has been published.
    pub fn publish(&mut self, fabric: Arc<Fabric>) {
        let Configurator { term: Some(term), partitions, switches, .. } = &self.configurator else {
            return self.kept.clear();
        };
        if !std::mem::take(&mut self.unpublished) {
            return;
        }
        let settings = &term.config.sm;
        let inherited = partitions.inherited(&fabric, settings);
        self.kept = term.scheme.warnings(settings).into_iter().map(|warning| (warning, Vec::new())).collect();
        if let Some(ports) = inherited.values().next() {
            let warning = ManagerWarning::KeptPartitions(inherited.keys().copied().collect());
            self.kept.push((warning, ports.iter().copied().take(PORTS_NAMED).collect()));
        }
        if self.is_master() {
            self.handles.subnet.send_replace(Some(Arc::new(Subnet {
                partitions: Partitions::in_force(fabric.kind(), settings, inherited.into_keys()).into(),
                routes: Arc::new(switches.routes.clone()),
                prefix: term.scheme.prefix,
                boots: switches.boots.clone(),
                fabric,
            })));
        }
    }

    /// What the operator should know of, each with the ports concerned.
    pub fn warnings(&self) -> Vec<(ManagerWarning, Vec<PortId>)> {
        let mut warnings = self.kept.clone();
        match self.election.fitness() {
            Some(Fitness::Unfit(obstacle)) => warnings.push((ManagerWarning::CannotManage(obstacle), Vec::new())),
            Some(Fitness::Limited(obstacle)) => warnings.push((ManagerWarning::CannotManageAll(obstacle), Vec::new())),
            Some(Fitness::Fit) | None => {}
        }
        warnings
    }
}

/// Takes in what others send to an SM, until the port is gone.
async fn listen(mut inbox: ManagerInbox, election: Rc<Election>, mut traps: TrapHandler) {
    while let Some(incoming) = inbox.next().await {
        match incoming {
            Incoming::Trap(trap) => traps.handle(trap),
            Incoming::Query(query) => election::answer_query(&election, query),
        }
    }
}
