//! Our state among the subnet managers, and what we show of it.
//!
//! The states and controls are the standard's. Two rules come on top, both because OpenSM stands down as soon as it has
//! sent a handover to an SM that looks better (`do_sweep` in `osm_state_mgr.c`), and passes over one that is not active
//! (`state_mgr_get_highest_sm`). We show ourselves as not active while we could not configure the whole fabric. Without
//! a configured priority, we do so too wherever we would outrank a master that lives.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::census::{Rank, manager_at};
use super::fitness::Fitness;
use super::leader::Leader;
use crate::api::status::Status;
use crate::config::keys::DEFAULT_KEY;
use crate::engine::driver::{Agent, Driver, ManagerInfo, Order};
use crate::engine::runtime::meter::{Count, Meter};
use crate::engine::runtime::triggers::Triggers;
use crate::engine::runtime::{Events, Settings};
use crate::engine::subnet::Subnet;
use crate::model::event::{EventKind, Level, ManagerEvent};
use crate::model::fabric::{Fabric, Manager};
use crate::model::standing::{Control, Departure, Obstacle, Standing};
use crate::types::{Guid, Lid, SmState};

/// How long a manager that may be about to lead gets to show that it does. Each polls its leader once a second.
const CONTEST_TIME: Duration = Duration::from_secs(3);
/// After we have let go because our own port fails, any other manager is preferred for this long.
const HANDICAP_TIME: Duration = Duration::from_secs(600);

pub struct Handles {
    pub driver: Driver,
    pub settings: Settings,
    pub events: Events,
    pub meter: Arc<Meter>,
    pub sweeps: Arc<Triggers>,
    pub status: watch::Sender<Status>,
    pub subnet: watch::Sender<Option<Arc<Subnet>>>,
}

/// Shared by the sweep, the task that answers other managers and the one that polls the leader.
pub struct Election {
    pub(super) handles: Handles,
    state: Cell<SmState>,
    /// A master has told us to keep out.
    disabled: Cell<bool>,
    /// None until a sweep has judged it, and again while sweeps fail.
    fitness: RefCell<Option<Fitness>>,
    handicapped_until: Cell<Option<Instant>>,
    port_guid: Cell<Guid>,
    activity: Cell<u32>,
    /// Rises whenever another manager may have changed the fabric, so that nothing we knew of it can be relied on.
    term: Cell<u64>,
    /// The SM that we stand by for or, as master, whose handover we await.
    pub(super) leader: RefCell<Option<Leader>>,
    /// The master that we took the fabric from without proof of its death. It gets it back if it returns.
    pub(super) deposed: RefCell<Option<Leader>>,
    /// Set from when we know that no master is left, until there is one again.
    vacancy: Cell<Option<Vacancy>>,
    /// The LIDs of the managers that have been given up on since there last was a master.
    departed: RefCell<Vec<Lid>>,
    /// The SM that has handed over to us and awaits the acknowledgement.
    predecessor: Cell<Option<Guid>>,
    /// We have handed over to the leader, and have yet to hear it say that it is master.
    pub(super) handing_over: Cell<bool>,
    /// A query waits while we check on the leader.
    pub(super) checking: Cell<bool>,
}

#[derive(Clone, Copy)]
struct Vacancy {
    since: Instant,
    /// Everything has been read since then.
    surveyed: bool,
}

impl Election {
    pub fn new(handles: Handles) -> Rc<Self> {
        Rc::new(Self {
            port_guid: Cell::new(handles.driver.own_port().port_guid),
            handles,
            state: Cell::new(SmState::DISCOVERING),
            disabled: Cell::new(false),
            fitness: RefCell::new(None),
            handicapped_until: Cell::new(None),
            activity: Cell::new(0),
            term: Cell::new(0),
            leader: RefCell::new(None),
            deposed: RefCell::new(None),
            vacancy: Cell::new(None),
            departed: RefCell::default(),
            predecessor: Cell::new(None),
            handing_over: Cell::new(false),
            checking: Cell::new(false),
        })
    }

    pub fn state(&self) -> SmState {
        self.state.get()
    }

    pub fn fitness(&self) -> Option<Fitness> {
        self.fitness.borrow().clone()
    }

    /// Whether the fabric is ours to configure. While a second master has yet to hand over, it is not.
    pub fn rules(&self) -> bool {
        self.state() == SmState::MASTER && self.leader.borrow().is_none()
    }

    pub fn term(&self) -> u64 {
        self.term.get()
    }

    pub fn begin_new_term(&self) {
        self.term.set(self.term.get() + 1);
    }

    /// Whether we wait for the outcome of a contest, which only another look can bring.
    pub(super) fn is_contesting(&self) -> bool {
        self.state() == SmState::DISCOVERING && self.vacancy.get().is_some()
    }

    /// Without a configured priority we displace nobody.
    pub(super) fn defers(&self) -> bool {
        self.handles.settings.get().sm.priority.is_none()
    }

    pub(super) fn rank(&self) -> Rank {
        Rank::new(self.handles.settings.get().sm.priority.unwrap_or(0), self.port_guid.get())
    }

    /// Ourselves, in the given state.
    pub(super) fn info(&self, state: SmState) -> ManagerInfo {
        let config = self.handles.settings.get();
        self.activity.set(self.activity.get().wrapping_add(1));
        ManagerInfo {
            port_guid: self.port_guid.get(),
            sm_key: config.keys.sm_key.unwrap_or(DEFAULT_KEY),
            activity: self.activity.get(),
            priority: config.sm.priority.unwrap_or(0),
            state,
            is_foreign: false,
        }
    }

    /// The state that other managers are told.
    pub(super) fn shown_state(&self) -> SmState {
        let leader_outranks_us = || {
            let last_answer = self.leader.borrow().as_ref().and_then(|leader| leader.last_answer);
            last_answer.is_some_and(|(_, rank)| rank > self.rank())
        };
        let is_fit = *self.fitness.borrow() == Some(Fitness::Fit);
        let may_compete = !self.defers() || self.is_contesting() || leader_outranks_us();
        if self.state() == SmState::MASTER || (is_fit && may_compete) { self.state() } else { SmState::NOT_ACTIVE }
    }

    /// Adds us to the fabric's SMs, or brings our entry up to date.
    pub fn list_self(&self, fabric: &mut Fabric) {
        let us = manager_at(fabric, fabric.local, self.info(self.state()));
        fabric.managers.retain(|other| other.port != us.port);
        fabric.managers.push(us);
    }

    pub fn enter(&self, state: SmState, why: Standing) {
        let before = self.state.replace(state);
        let is_news = self.handles.status.borrow().standing.as_ref() != Some(&why);
        if before == state && !is_news {
            return;
        }
        self.handles.status.send_modify(|status| {
            status.sm = Some(state);
            status.standing = Some(why.clone());
        });
        let level = if matches!(why, Standing::LeaderSilent { .. }) { Level::Warning } else { Level::Info };
        if before == state {
            self.handles.events.emit(level, EventKind::Manager, ManagerEvent::Remains { state, why }, Vec::new());
            return;
        }
        self.handles.events.emit(level, EventKind::Manager, ManagerEvent::Entered { state, why }, Vec::new());
        self.handles.meter.add(Count::Entered(state));
        self.handles.driver.set_master(state == SmState::MASTER);
        self.handing_over.set(false);
        self.begin_new_term();
        if state != SmState::MASTER {
            self.handles.subnet.send_replace(None);
        }
    }

    /// Another SM may take over meanwhile, so nothing that we know of the managers holds afterwards.
    pub fn lose_own_link(&self) {
        self.fitness.replace(None);
        self.leader.replace(None);
        self.end_vacancy();
        if !self.disabled.get() {
            self.enter(SmState::DISCOVERING, Standing::OwnLinkGone);
        }
    }

    /// For when our own port has failed sweep after sweep. `fabric` is the last snapshot.
    pub async fn give_up(&self, fabric: &Fabric) {
        self.handicapped_until.set(Some(Instant::now() + HANDICAP_TIME));
        self.fitness.replace(Some(Fitness::Unfit(Obstacle::OwnPortFails)));
        self.keep_out(fabric, Obstacle::OwnPortFails).await;
    }

    /// Settles our state from what a sweep has found. `is_full` says that it has read everything anew.
    pub async fn hold(&self, fabric: &mut Fabric, fitness: Fitness, is_full: bool) {
        self.port_guid.set(fabric[fabric.local].guid);
        let is_handicapped = self.handicapped_until.get().is_some_and(|until| Instant::now() < until);
        let fitness = match fitness {
            Fitness::Fit if is_handicapped && !self.rules() => Fitness::Limited(Obstacle::OwnPortFails),
            judged => judged,
        };
        self.fitness.replace(Some(fitness.clone()));
        self.acknowledge_handover(fabric).await;
        self.review_deposed(fabric);
        match fitness {
            _ if self.disabled.get() => {}
            Fitness::Unfit(obstacle) => self.keep_out(fabric, obstacle).await,
            _ if self.state() == SmState::MASTER => self.hold_as_master(fabric).await,
            _ => self.hold_as_candidate(fabric, fitness == Fitness::Fit, is_full),
        }
    }

    /// A master that lets go hands over if it can, since OpenSM would otherwise wait for a minute.
    async fn keep_out(&self, fabric: &Fabric, obstacle: Obstacle) {
        if self.state() == SmState::MASTER
            && let Some(successor) = self.best_rival(fabric)
        {
            self.tell(fabric, successor, Control::Handover).await;
        }
        self.leader.replace(None);
        self.end_vacancy();
        self.enter(SmState::NOT_ACTIVE, Standing::CannotManage(obstacle));
    }

    async fn hold_as_master(&self, fabric: &mut Fabric) {
        let other_master = fabric.master().cloned();
        let has_returned = |master: &&Manager| self.deposed.borrow().as_ref().is_some_and(|deposed| deposed.is(master));
        let returned = other_master.as_ref().filter(has_returned).filter(|master| !master.foreign_key);
        let better = self.best_rival(fabric).filter(|rival| Rank::of(rival) > self.rank());
        if let Some(successor) = returned.or(better).cloned() {
            self.hand_over(fabric, &successor).await;
            return;
        }

        let own = &fabric[fabric.local];
        match other_master {
            Some(master) if !master.foreign_key => {
                self.leader.replace(Some(Leader::answering(fabric, &master)));
                self.begin_new_term();
            }
            // It will never hand over, so it must not stop us by merely being there. But once it has set our own port,
            // each of us would undo the other's work for ever.
            Some(master) if own.setup.sm_lid == master.lid && master.lid != own.lid => {
                let leader = Leader::answering(fabric, &master);
                self.enter(SmState::STANDBY, Standing::Displaced { master: leader.name.clone() });
                self.leader.replace(Some(leader));
            }
            _ => drop(self.leader.replace(None)),
        }
    }

    async fn hand_over(&self, fabric: &mut Fabric, successor: &Manager) {
        if !self.tell(fabric, successor, Control::Handover).await {
            // It may have taken over all the same, and only its answer been lost.
            self.handles.sweeps.light("handover", None);
            return;
        }
        let leader = Leader::answering(fabric, successor);
        self.enter(SmState::STANDBY, Standing::HandedOver { successor: leader.name.clone() });
        self.leader.replace(Some(leader));
        self.deposed.replace(None);
        self.handing_over.set(true);
        if let Some(listed) = fabric.managers.iter_mut().find(|other| other.port == successor.port) {
            listed.state = SmState::MASTER;
        }
    }

    fn hold_as_candidate(&self, fabric: &Fabric, is_fit: bool, is_full: bool) {
        if let Some(master) = fabric.master() {
            self.end_vacancy();
            self.deposed.replace(None);
            return self.stand_by_for(Leader::answering(fabric, master));
        }
        let better = self.best_rival(fabric).filter(|rival| Rank::of(rival) > self.rank() || !is_fit);
        let why = match self.review_leader(fabric, is_full) {
            LeaderIs::InDoubt => return,
            LeaderIs::Gone(why) => why,
        };
        let mut vacancy = self.vacancy.get().unwrap_or(Vacancy { since: Instant::now(), surveyed: false });
        vacancy.surveyed |= is_full;
        self.vacancy.set(Some(vacancy));

        if let Some(better) = better {
            return self.stand_by_for(Leader::answering(fabric, better));
        }
        let is_contested = vacancy.since.elapsed() < CONTEST_TIME
            && fabric.managers.iter().any(|other| self.may_be_about_to_lead(other));
        if vacancy.surveyed && !is_contested {
            self.end_vacancy();
            self.enter(SmState::MASTER, Standing::NobodyLeads);
            return;
        }
        if self.state() != SmState::DISCOVERING {
            self.enter(SmState::DISCOVERING, why);
        }
        if !vacancy.surveyed {
            self.handles.sweeps.full("master lost");
        }
    }

    fn end_vacancy(&self) {
        self.vacancy.set(None);
        self.departed.borrow_mut().clear();
    }

    /// For a sweep in which no master has answered. A leader that is in doubt is stood by for, and any other forgotten.
    fn review_leader(&self, fabric: &Fabric, is_full: bool) -> LeaderIs {
        let known = self.leader.take();
        let has_known_leader = known.is_some();
        let verdict = known.map_or(LeaderIs::Gone(Standing::NobodyLeads), |leader| self.judge_leader(fabric, leader));
        if matches!(verdict, LeaderIs::InDoubt) {
            return verdict;
        }
        // The leader that we knew may have handed over to one that we have never heard. Only what the ports say can
        // tell of that one, and only a full sweep reads them anew.
        let is_first_look = !has_known_leader && self.vacancy.get().is_none();
        if (is_full || is_first_look)
            && let Some(presumed) = Leader::presumed(fabric)
            && !self.departed.borrow().contains(&presumed.lid)
        {
            self.vacancy.set(None);
            return self.judge_leader(fabric, presumed);
        }
        verdict
    }

    fn judge_leader(&self, fabric: &Fabric, mut leader: Leader) -> LeaderIs {
        leader.locate(fabric);
        let name = leader.name.clone();
        if fabric.managers.iter().any(|other| leader.is(other)) {
            return LeaderIs::Gone(Standing::LeaderGone { leader: name, how: Departure::SteppedDown });
        }
        let timeout = self.handles.settings.get().sm.master_timeout;
        let Some(how) = leader.departure(fabric, timeout) else {
            self.leader.replace(Some(leader));
            self.enter(SmState::STANDBY, Standing::LeaderSilent { leader: name, timeout });
            return LeaderIs::InDoubt;
        };
        self.departed.borrow_mut().push(leader.lid);
        if self.defers() && matches!(how, Departure::TimedOut | Departure::CutOff) {
            self.deposed.replace(Some(leader));
        }
        LeaderIs::Gone(Standing::LeaderGone { leader: name, how })
    }

    fn review_deposed(&self, fabric: &Fabric) {
        let mut slot = self.deposed.borrow_mut();
        let Some(deposed) = slot.as_mut() else { return };
        deposed.locate(fabric);
        let has_stepped_down = fabric.managers.iter().any(|other| deposed.is(other) && other.state != SmState::MASTER);
        let has_died = matches!(deposed.evidence_of_death(fabric), Some(Departure::Exited | Departure::LinkDown));
        if has_stepped_down || has_died || !self.defers() {
            *slot = None;
        }
    }

    /// Another fabtop shows itself as not active until it, too, knows that no master is left.
    fn may_be_about_to_lead(&self, other: &Manager) -> bool {
        match other.state {
            _ if other.foreign_key => false,
            SmState::NOT_ACTIVE => Rank::of(other) > self.rank(),
            SmState::DISCOVERING => self.defers(),
            _ => false,
        }
    }

    fn stand_by_for(&self, leader: Leader) {
        let why = Standing::OtherLeads { leader: leader.name.clone() };
        self.leader.replace(Some(leader));
        self.enter(SmState::STANDBY, why);
    }

    /// The best of the other managers that could be handed over to.
    fn best_rival<'a>(&self, fabric: &'a Fabric) -> Option<&'a Manager> {
        let others = fabric.managers.iter().filter(|other| other.port_guid != self.port_guid.get());
        let rivals = others.filter(|other| {
            other.state != SmState::NOT_ACTIVE && !other.foreign_key && !fabric.foreign_managers.contains(&other.port)
        });
        rivals.max_by_key(|other| Rank::of(other))
    }

    async fn acknowledge_handover(&self, fabric: &mut Fabric) {
        let Some(guid) = self.predecessor.take() else { return };
        let Some(index) = fabric.managers.iter().position(|other| other.port_guid == guid) else { return };
        // It may have stood down without waiting, and then refuses this, which does no harm.
        self.tell(fabric, &fabric.managers[index], Control::Acknowledge).await;
        if fabric.managers[index].state == SmState::MASTER {
            fabric.managers[index].state = SmState::STANDBY;
        }
    }

    /// Returns whether the other manager has accepted it.
    async fn tell(&self, fabric: &Fabric, to: &Manager, control: Control) -> bool {
        let Some(agent) = fabric.find(to.port).and_then(|port| Agent::of_port(fabric, port)) else { return false };
        self.handles.driver.tell_manager(agent, control, self.info(sender_state(control))).await.is_ok()
    }

    /// Acts on another SM's order. Returns whether it was accepted.
    pub(super) fn obey(&self, order: Order) -> bool {
        let Order { control: Some(control), sender } = order else { return false };
        if sender.sm_key != self.info(self.state()).sm_key || sender.state != sender_state(control) {
            return false;
        }
        let why = Standing::Told { sender: sender.port_guid, control };
        let sweeps = &self.handles.sweeps;
        match (control, self.state()) {
            (Control::Handover, SmState::NOT_ACTIVE) => return false,
            (Control::Handover, _) if self.fitness.borrow().is_none() => return false,
            (Control::Handover, _) => {
                self.predecessor.set(Some(sender.port_guid));
                self.leader.replace(None);
                self.deposed.replace(None);
                self.end_vacancy();
                self.begin_new_term();
                self.enter(SmState::MASTER, why);
                sweeps.full("handover");
            }
            (Control::Acknowledge, SmState::STANDBY | SmState::MASTER) => {}
            (Control::Disable, SmState::STANDBY) => {
                self.disabled.set(true);
                self.leader.replace(None);
                self.enter(SmState::NOT_ACTIVE, why);
            }
            (Control::Standby, SmState::NOT_ACTIVE) if self.disabled.replace(false) => {
                self.enter(SmState::STANDBY, why);
                sweeps.full("standby");
            }
            (Control::Discover, SmState::STANDBY) => {
                self.enter(SmState::DISCOVERING, why);
                sweeps.full("told to discover");
            }
            _ => return false,
        }
        true
    }
}

enum LeaderIs {
    InDoubt,
    Gone(Standing),
}

/// The state that each control must come from (`smi_rcv_check_set_req_legality` in OpenSM).
pub(super) fn sender_state(control: Control) -> SmState {
    if control == Control::Acknowledge { SmState::STANDBY } else { SmState::MASTER }
}
