//! Who is master: the standard's states, polling and handover.

use std::cell::Cell;
use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::config::keys::DEFAULT_KEY;
use crate::engine::Context;
use crate::engine::agents::{Agents, each};
use crate::model::event::{EventKind, Level};
use crate::model::fabric::{Fabric, Manager, PortRef};
use crate::transport::client::RequestError;
use crate::types::{DirectedRoute, Guid, SmState};
use crate::wire::ib::port_info::capability;
use crate::wire::ib::smp::{SmControl, SmInfo};
use crate::wire::mad::Status;

const POLL_EVERY: Duration = Duration::from_secs(1);
/// Each miss is a request with all its retries. Three take about 5 s, which leaves time to sweep within 10.
const MISSES: u32 = 3;

/// Shared by the sweep, the task that answers SMInfo and the one that polls the master.
pub struct Election {
    cx: Arc<Context>,
    state: Cell<SmState>,
    /// Our port's GUID.
    guid: Cell<Guid>,
    activity: Cell<u32>,
    /// The SM that we stand by for, or whose handover we await.
    watched: Cell<Option<(Guid, DirectedRoute)>>,
    /// The SM that has handed over to us and awaits the acknowledgement.
    predecessor: Cell<Option<Guid>>,
    /// We have handed over to the watched SM, and have yet to hear it say that it is master.
    handing_over: Cell<bool>,
}

/// Fills in `fabric.managers` by asking every port that says it runs an SM.
pub async fn find_managers(cx: &Context, agents: &Agents<'_>, fabric: &mut Fabric, local_is_us: bool) {
    let flagged = fabric.end_ports().filter(|(_, port)| port.info.has(capability::IS_SM)).map(|(at, _)| at);
    let others: Vec<PortRef> = flagged.filter(|&port| port != fabric.local || !local_is_us).collect();
    let answers = each(&others, async |&port| agents.get::<SmInfo>(fabric.route_to(port)?, 0).await.ok()).await;
    let our_key = cx.settings().keys.sm_key.or(cx.is_manager().then_some(DEFAULT_KEY));
    let managers = others.iter().zip(answers).filter_map(|(&port, info)| {
        let info = info?;
        Some(Manager {
            foreign_key: our_key.is_some_and(|key| key != info.sm_key),
            ..Manager::new(fabric, port, &info)
        })
    });
    fabric.managers = managers.collect();
}

fn rank(priority: u8, guid: Guid) -> impl Ord {
    (priority, Reverse(guid))
}

impl Election {
    pub fn new(cx: &Arc<Context>) -> Rc<Self> {
        let (state, guid) = (SmState::DISCOVERING.into(), cx.client.transport().local_port().port_guid.into());
        let (activity, watched, predecessor, handing_over) = Default::default();
        Rc::new(Self { cx: cx.clone(), state, guid, activity, watched, predecessor, handing_over })
    }

    pub fn state(&self) -> SmState {
        self.state.get()
    }

    /// Whether the fabric is ours to configure. While a second master has yet to hand over, it is not.
    pub fn rules(&self) -> bool {
        self.state() == SmState::MASTER && self.watched.get().is_none()
    }

    pub fn info(&self) -> SmInfo {
        let settings = self.cx.settings();
        SmInfo {
            guid: self.guid.get(),
            sm_key: settings.keys.sm_key.unwrap_or(DEFAULT_KEY),
            activity_count: self.activity.replace(self.activity.get().wrapping_add(1)),
            priority: settings.sm.priority,
            state: self.state(),
        }
    }

    pub fn enter(&self, state: SmState, why: &str) {
        if self.state.replace(state) == state {
            return;
        }
        self.handing_over.set(false);
        if state != SmState::MASTER {
            self.cx.subnet.send_replace(None);
        }
        let name = crate::types::codes::name_of(SmState::NAMES, state.0.into()).unwrap_or_default();
        self.cx.meter.count_pair("state changes", "to", name);
        self.cx.event(Level::Info, EventKind::Manager, format!("this SM is now {state}: {why}"), Vec::new());
        self.cx.publish.status.send_modify(|status| status.sm = Some(state));
    }

    /// Settles our state from the other SMs that a sweep has found.
    pub async fn hold(&self, fabric: &mut Fabric) {
        self.guid.set(fabric[fabric.local].guid);
        self.acknowledge_handover(fabric).await;
        let ours = rank(self.info().priority, self.guid.get());
        let outranks = |other: &Manager| !other.foreign_key && rank(other.priority, other.port_guid) > ours;
        let rivals = fabric.managers.iter().filter(|other| other.state != SmState::NOT_ACTIVE && outranks(other));
        let best = rivals.max_by_key(|other| rank(other.priority, other.port_guid));
        let (master, mut watched, mut successor) = (fabric.master(), None, None);

        match (self.state(), best) {
            (SmState::NOT_ACTIVE, _) => {}
            // OpenSM accepts this while it is still discovering. Another fabtop refuses until it stands by.
            (SmState::MASTER, Some(best)) => {
                if self.tell(fabric, best, SmControl::HANDOVER, SmState::MASTER).await.is_ok() {
                    self.enter(SmState::STANDBY, &format!("handed over to {}", fabric.label_id(best.port)));
                    self.handing_over.set(true);
                    (watched, successor) = (Some(best), Some(best.port));
                }
            }
            // A master with another key will never hand over, so it must not stop us.
            (SmState::MASTER, _) => watched = master.filter(|master| !master.foreign_key),
            _ => {
                watched = master.or(best);
                match watched {
                    Some(other) => self.enter(SmState::STANDBY, &format!("{} leads", fabric.label_id(other.port))),
                    None => self.enter(SmState::MASTER, "no other SM leads"),
                }
            }
        }
        self.watched.set(watched.and_then(|other| Some((other.port_guid, route_to(fabric, other)?))));
        if let Some(successor) = fabric.managers.iter_mut().find(|other| Some(other.port) == successor) {
            successor.state = SmState::MASTER;
        }
    }

    /// Adds us to the fabric's SMs, or brings our entry up to date.
    pub fn list_self(&self, fabric: &mut Fabric) {
        let us = Manager::new(fabric, fabric.local, &self.info());
        fabric.managers.retain(|other| other.port != us.port);
        fabric.managers.push(us);
    }

    async fn acknowledge_handover(&self, fabric: &mut Fabric) {
        let Some(guid) = self.predecessor.take() else { return };
        let Some(i) = fabric.managers.iter().position(|other| other.port_guid == guid) else { return };
        // It may have stood down without waiting, and then refuses this, which does no harm.
        let _ = self.tell(fabric, &fabric.managers[i], SmControl::ACKNOWLEDGE, SmState::STANDBY).await;
        fabric.managers[i].state = SmState::STANDBY;
    }

    /// The standard fixes the `state` that each control must come from.
    async fn tell(
        &self,
        fabric: &Fabric,
        to: &Manager,
        control: SmControl,
        state: SmState,
    ) -> Result<SmInfo, RequestError> {
        let route = route_to(fabric, to).ok_or(RequestError::TimedOut)?;
        self.cx.client.set(route, control.0, &SmInfo { state, ..self.info() }).await
    }

    /// Acts on another SM's Set(SMInfo), and returns the status for the reply.
    pub fn obey(&self, control: SmControl, sender: &SmInfo) -> Status {
        let why = format!("{} sent {control}", sender.guid);
        match (control, self.state(), sender.state) {
            _ if sender.sm_key != self.info().sm_key => return Status::INVALID_VALUE,
            (SmControl::HANDOVER, SmState::STANDBY | SmState::MASTER, SmState::MASTER) => {
                self.predecessor.set(Some(sender.guid));
                self.watched.set(None);
                self.enter(SmState::MASTER, &why);
                self.cx.sweeps.full("handover");
            }
            (SmControl::ACKNOWLEDGE, SmState::STANDBY | SmState::MASTER, SmState::STANDBY) => {}
            (SmControl::DISABLE, SmState::STANDBY, SmState::MASTER) => self.enter(SmState::NOT_ACTIVE, &why),
            (SmControl::STANDBY, SmState::NOT_ACTIVE, SmState::MASTER) => {
                self.enter(SmState::STANDBY, &why);
                self.cx.sweeps.full("standby");
            }
            (SmControl::DISCOVER, SmState::STANDBY, SmState::MASTER) => {
                self.enter(SmState::DISCOVERING, &why);
                self.cx.sweeps.full("told to discover");
            }
            _ => return Status::INVALID_VALUE,
        }
        Status::OK
    }

    /// Polls the watched SM, and holds a new election when it stops leading.
    pub async fn poll(self: Rc<Self>) {
        let mut misses = 0;
        loop {
            sleep(POLL_EVERY).await;
            let Some((guid, route)) = self.watched.get() else {
                misses = 0;
                continue;
            };
            let answer = self.cx.client.get::<SmInfo>(route, 0).await.ok().filter(|other| other.guid == guid);
            let leads = answer.is_some_and(|other| {
                let waits = other.state != SmState::NOT_ACTIVE;
                let outranks = rank(other.priority, other.guid) > rank(self.info().priority, self.guid.get());
                other.state == SmState::MASTER || waits && outranks
            });
            if let Some(other) = answer.filter(|_| self.handing_over.get()) {
                self.follow_handover(route, other.state).await;
            }
            misses = if leads { 0 } else { misses + 1 };
            if misses >= MISSES && self.watched.get() == Some((guid, route)) {
                if self.state() == SmState::STANDBY {
                    self.enter(SmState::DISCOVERING, "the master does not answer");
                }
                self.watched.set(None);
                self.cx.sweeps.full("master lost");
            }
        }
    }

    async fn follow_handover(&self, successor: DirectedRoute, state: SmState) {
        if state == SmState::MASTER {
            self.handing_over.set(false);
            self.cx.sweeps.light("handover", None);
        } else if state == SmState::STANDBY {
            // It had seen us as master before our handover reached it, and now each would wait for the other.
            let sender = SmInfo { state: SmState::MASTER, ..self.info() };
            let _ = self.cx.client.set(successor, SmControl::HANDOVER.0, &sender).await;
        }
    }

    /// Whether a standby should hold on to the master that it polls, though one sweep did not hear from it.
    pub fn awaits_poll(&self, fabric: &Fabric) -> bool {
        let heard = |guid| fabric.managers.iter().any(|other| other.port_guid == guid);
        self.state() == SmState::STANDBY && self.watched.get().is_some_and(|(guid, _)| !heard(guid))
    }
}

fn route_to(fabric: &Fabric, manager: &Manager) -> Option<DirectedRoute> {
    fabric.route_to(fabric.find(manager.port)?)
}
