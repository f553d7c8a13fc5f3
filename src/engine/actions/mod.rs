//! Resetting, disabling and enabling ports, and clearing their counters.

mod log;
mod reach;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::time::{Instant, sleep};

use super::Context;
use super::sm::Quarantine;
use crate::api::Failure;
use crate::api::control::{Act, Action, ActionNote, ActionOutcome, ActionPlan, DisabledPort};
use crate::model::event::{ActionEvent, EventKind, Level};
use crate::model::fabric::{Fabric, PortRef};
use crate::transport::client::{Policy, RequestError};
use crate::types::{DirectedRoute, PhysicalState, PortId, PortState};
use crate::wire::ib::perf::{self, PortCounters, PortCountersExtended};
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::NodeInfo;
use crate::wire::mad::{Class, ClassPortInfo, Method};
use reach::Without;

/// How long a link gets to return before its state is reported. Slow cables take longer, and show in the console.
const WAIT: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct Actions {
    cx: Arc<Context>,
    quarantine: Rc<RefCell<Quarantine>>,
    /// This engine's own actions, for when there is no state folder.
    done: RefCell<FxHashMap<PortId, log::Entry>>,
}

impl Actions {
    pub fn new(cx: &Arc<Context>, quarantine: Rc<RefCell<Quarantine>>) -> Self {
        Self { cx: cx.clone(), quarantine, done: RefCell::default() }
    }

    pub fn plan(&self, action: Action, id: PortId) -> Result<ActionPlan, Failure> {
        let fabric = self.cx.fabric();
        let port = self.check(&fabric, action, id)?;
        let cable = fabric.cable_label(port);
        let question = match action {
            Action::Reset => format!("Reset the link {cable}?"),
            Action::Disable => format!("Disable the link {cable}?"),
            Action::Enable => format!("Enable the link {cable}?"),
            Action::Clear => format!("Clear the hardware counters of {}, for everyone?", fabric.label(port)),
            Action::Release => format!("Release {cable} from quarantine?"),
        };
        let without = matches!(action, Action::Reset | Action::Disable).then(|| Without::cable_at(&fabric, port));
        let danger = without.as_ref().filter(|without| action == Action::Disable && without.splits_the_fabric());
        let own = [Some(port), fabric[port].peer].contains(&Some(fabric.local));
        let danger = danger
            .map(|_| if own { "this is fabtop's own link" } else { "this is the only link to part of the fabric" });
        let cut_off = without.map(|without| without.hosts_cut_off()).unwrap_or_default();
        // A flapping link may be down now and back before the operator confirms. That changes nothing of what they were
        // told, provided that it leads to a switch which is in reach anyway.
        let is_known_switch = |far: &PortId| fabric.find(*far).is_some_and(|far| fabric[far.node].is_switch());
        let peer = fabric.far_id(port).filter(|far| fabric[port].peer.is_some() || is_known_switch(far));
        Ok(ActionPlan { action, port: id, peer, question, cut_off, danger: danger.map(String::from) })
    }

    fn check(&self, fabric: &Fabric, action: Action, id: PortId) -> Result<PortRef, Failure> {
        if self.cx.handle.status.borrow().read_only {
            return Err(Failure::new("fabtop is running read-only"));
        }
        let port = fabric.find(id).ok_or_else(|| Failure::new(format!("{id} is not on the fabric")))?;
        let disabled = fabric[port].physical_state == PhysicalState::DISABLED;
        let why_not = match action {
            Action::Clear => return Ok(port),
            _ if fabric.from_sa => "cannot be set from here, since our port cannot send SMPs",
            _ if port.number == 0 => "is a switch's management port, which has no link; name one as NODE:NUMBER",
            Action::Reset if disabled => "is disabled; enable it instead",
            Action::Disable if disabled => "is already disabled",
            _ => return Ok(port),
        };
        Err(Failure::new(format!("{} {why_not}", fabric.label(port))))
    }

    pub async fn act(self: Rc<Self>, act: Act) -> Result<ActionOutcome, Failure> {
        let (cx, fabric) = (&self.cx, self.cx.fabric());
        let ActionPlan { action, port: id, peer, .. } = act.plan;
        let port = self.check(&fabric, action, id)?;
        // The plan came from outside, and the fabric may have changed since, so the danger is judged again.
        if let Some(danger) = self.plan(action, id)?.danger.filter(|_| !act.force) {
            return Err(Failure::new(format!("{danger}, so it is disabled only when forced")));
        }
        let user = act.user.unwrap_or_else(own_user);
        let reason = act.reason.filter(|reason| !reason.trim().is_empty());
        let cable = if action == Action::Clear { fabric.label(port) } else { fabric.cable_label(port) };
        let ports: Vec<PortId> = [Some(id), peer.filter(|_| action != Action::Clear)].into_iter().flatten().collect();
        let started = ActionEvent::Started {
            user: user.clone().into(),
            action,
            port: id,
            label: cable.clone(),
            reason: reason.clone().map(Into::into),
        };
        cx.events.emit(Level::Info, EventKind::Action, started, ports.clone());

        let note = ActionNote { time: cx.now(), user: user.into(), reason: reason.map(Into::into) };
        let outcome = match action {
            Action::Clear => self.clear(&fabric, port).await,
            Action::Release => self.release(&fabric, port),
            _ => self.set_link(&fabric, action, port, peer, act.force).await,
        };
        let (target, result) = match &outcome {
            Ok(outcome) => (outcome.port, outcome.message.clone()),
            Err(why) => (id, format!("failed: {why}")),
        };
        let level = if outcome.is_ok() { Level::Info } else { Level::Warning };
        cx.event(level, EventKind::Action, format!("{action}: {result}"), ports);
        self.record(log::Entry::new(note, action, target, cable, result));
        outcome
    }

    fn record(&self, entry: log::Entry) {
        if let Some(Err(why)) = self.cx.state_file(log::FILE).map(|file| log::append(&file, &entry)) {
            self.cx.event(
                Level::Warning,
                EventKind::Action,
                format!("the action could not be logged: {why}"),
                Vec::new(),
            );
        }
        if matches!(entry.action, Action::Disable | Action::Enable) {
            self.done.borrow_mut().insert(entry.port, entry);
        }
    }

    pub fn disabled(&self) -> Vec<DisabledPort> {
        let fabric = self.cx.fabric();
        let stored = self.cx.state_file(log::FILE).map(|file| log::read(&file)).unwrap_or_default();
        let mut last = self.done.borrow().clone();
        last.extend(
            stored
                .into_iter()
                .filter(|entry| matches!(entry.action, Action::Disable | Action::Enable))
                .map(|entry| (entry.port, entry)),
        );
        let ports = fabric.ports().filter(|(_, port)| port.physical_state == PhysicalState::DISABLED);
        let listed = ports.map(|(at, _)| {
            let entry = last.get(&fabric.id(at)).filter(|entry| entry.action == Action::Disable);
            let label = entry.map_or_else(|| fabric.cable_label(at), |entry| entry.cable.clone());
            DisabledPort { port: fabric.id(at), label, note: entry.map(log::Entry::note) }
        });
        listed.collect()
    }

    fn release(&self, fabric: &Fabric, port: PortRef) -> Result<ActionOutcome, Failure> {
        if !self.quarantine.borrow_mut().release(fabric, port) {
            return Err(Failure::new(format!("{} is not in quarantine here", fabric.cable_label(port))));
        }
        self.cx.sweeps.light("quarantine released", []);
        Ok(plain_outcome(fabric, port, "has left quarantine"))
    }

    async fn clear(&self, fabric: &Fabric, port: PortRef) -> Result<ActionOutcome, Failure> {
        let (cx, lid) = (&self.cx, fabric.lid(port));
        let failed =
            |why: RequestError| Failure::new(format!("the counters of {} were not cleared: {why}", fabric.label(port)));
        if !lid.is_assigned() {
            return Err(Failure::new(format!("{} has no LID, so its counters cannot be reached", fabric.label(port))));
        }
        if !fabric.from_sa {
            let there: NodeInfo = cx.client.get(lid, 0).await.map_err(failed)?;
            if there.node_guid != fabric[port.node].guid {
                return Err(Failure::new(format!(
                    "LID {lid} now belongs to {}; sweep, and try again",
                    there.node_guid
                )));
            }
        }
        let offered = cx.client.perf(lid, Method::GET, &ClassPortInfo::default(), None).await.map_err(failed)?;
        let has = |capability| offered.capability_mask & capability != 0;
        let once = Some(Policy::once(cx.client.policy(Class::PERF).timeout * 4));

        let counter_select2 =
            u8::from(has(perf::capability::XMIT_WAIT)) | u8::from(has(perf::capability::QP1_DROPPED)) << 1;
        let classic = PortCounters {
            port_select: port.number,
            counter_select: 0xffff,
            counter_select2,
            ..PortCounters::default()
        };
        let _permit = cx.guard.permit::<PortCounters>(Class::PERF).map_err(Failure::new)?;
        cx.client.perf(lid, Method::SET, &classic, once).await.map_err(failed)?;
        if has(perf::capability::EXTENDED | perf::capability::EXTENDED_NO_IETF) {
            let extended = PortCountersExtended {
                port_select: port.number,
                counter_select: if has(perf::capability::EXTENDED) { 0xff } else { 0x0f },
                counter_select2: if offered.capability_mask2 & perf::capability::ADDITIONAL_EXTENDED != 0 {
                    0x3fff
                } else {
                    0
                },
                ..PortCountersExtended::default()
            };
            let _permit = cx.guard.permit::<PortCountersExtended>(Class::PERF).map_err(Failure::new)?;
            cx.client.perf(lid, Method::SET, &extended, once).await.map_err(failed)?;
        }
        Ok(plain_outcome(fabric, port, "has had its counters cleared"))
    }

    /// One Set(PortInfo), to an end that can be reached without the cable, so that it can also be undone.
    async fn set_link(
        &self,
        fabric: &Fabric,
        action: Action,
        port: PortRef,
        peer: Option<PortId>,
        force: bool,
    ) -> Result<ActionOutcome, Failure> {
        let cx = &self.cx;
        let other = fabric[port]
            .peer
            .or_else(|| fabric.find(fabric[port].lost.as_ref()?.port).filter(|_| action == Action::Enable));
        let mut ends: Vec<PortRef> = [Some(port), other].into_iter().flatten().collect();
        ends.sort_by_key(|&end| (fabric[end].physical_state != PhysicalState::DISABLED, !fabric[end.node].is_switch()));
        let without = Without::cable_at(fabric, port);
        let reachable = ends.iter().find_map(|&end| Some((end, without.route_to(end)?)));
        let (end, route) =
            reachable.ok_or_else(|| Failure::new(format!("{} cannot be reached", fabric.label(port))))?;
        let failed = |why: RequestError| Failure::new(format!("{}: {why}", fabric.label(end)));

        let modifier = fabric[end.node].port_modifier(end.number);
        let there: NodeInfo = cx.client.get(route, 0).await.map_err(failed)?;
        if there.node_guid != fabric[end.node].guid {
            return Err(Failure::new("the fabric has been recabled since the last sweep; sweep, and try again"));
        }
        let held: PortInfo = cx.client.get(route, modifier).await.map_err(failed)?;
        if action == Action::Enable && held.physical_state != PhysicalState::DISABLED {
            return Err(Failure::new(format!("{} is not disabled", fabric.label(end))));
        }
        if held.is_up() && action != Action::Enable {
            let expected =
                if end == port { peer } else { Some(fabric.id(port)).filter(|_| peer == Some(fabric.id(end))) };
            self.check_peer(fabric, end, route, expected, force).await?;
        }

        let physical_state = if action == Action::Disable { PhysicalState::DISABLED } else { PhysicalState::POLLING };
        let wanted = PortInfo { physical_state, ..held.unchanged() };
        // A second try could bounce the link twice.
        let once = Some(Policy::once(cx.client.policy(Class::DIRECTED).timeout * 4));
        let permit = cx.guard.permit::<PortInfo>(Class::DIRECTED).map_err(Failure::new)?;
        let answer = cx.client.smp(route.into(), modifier, Some(&wanted), once).await;
        drop(permit);
        let suspects = || ends.iter().map(|end| fabric[end.node].guid);
        cx.sweeps.light(&format!("port {action}"), suspects());
        answer.map_err(|why| match why {
            RequestError::TimedOut => {
                Failure::new(format!("{} did not answer the Set; it may be protected by an M_Key", fabric.label(end)))
            }
            other => failed(other),
        })?;

        let reached = self.await_state(route, modifier, action).await;
        cx.sweeps.light(&format!("port {action}"), suspects());
        let masks = fabric[end.node].end_port(end.number).info;
        let rate = reached
            .filter(|info| info.is_up() && info.physical_state == PhysicalState::LINK_UP)
            .map(|info| info.rate(&masks));
        let message = match (reached, rate) {
            (Some(info), Some(rate)) => format!("{} is {} at {rate}", fabric.label(end), info.state),
            (Some(info), None) => format!("{} is {} ({})", fabric.label(end), info.state, info.physical_state),
            (None, _) => format!("{} took the Set, and has not answered since", fabric.label(end)),
        };
        Ok(ActionOutcome {
            port: fabric.id(end),
            state: reached.map(|info| (info.state, info.physical_state)),
            rate,
            message,
        })
    }

    /// Makes sure that the cable still leads where the operator was told.
    async fn check_peer(
        &self,
        fabric: &Fabric,
        end: PortRef,
        route: DirectedRoute,
        expected: Option<PortId>,
        force: bool,
    ) -> Result<(), Failure> {
        let across = route.then(end.number).unwrap_or(route);
        let label = fabric.label(end);
        match self
            .cx
            .client
            .get::<NodeInfo>(across, 0)
            .await
            .map(|peer| PortId { guid: peer.node_guid, port: peer.local_port })
        {
            Ok(found) if Some(found) == expected => Ok(()),
            Ok(found) if expected.is_none() && Some(found) == fabric.far_id(end) => {
                Err(Failure::new(format!("{} has come up meanwhile; nothing was sent", fabric.cable_label(end))))
            }
            Ok(found) => {
                Err(Failure::new(format!("{label} now leads to {}; nothing was sent", fabric.label_id(found))))
            }
            // A neighbour that was already silent is a common reason to reset a link.
            Err(_) if force || fabric[end].peer.is_none_or(|peer| fabric[peer.node].stale) => Ok(()),
            Err(why) => {
                Err(Failure::new(format!("the other end of {label} cannot be confirmed ({why}); sweep, and try again")))
            }
        }
    }

    async fn await_state(&self, route: DirectedRoute, modifier: u32, action: Action) -> Option<PortInfo> {
        let deadline = Instant::now() + WAIT;
        loop {
            sleep(LOOK_EVERY).await;
            let info: PortInfo = self.cx.client.get(route, modifier).await.ok()?;
            let back = info.state == PortState::ACTIVE && info.physical_state == PhysicalState::LINK_UP;
            if back || action == Action::Disable || Instant::now() >= deadline {
                return Some(info);
            }
            // With no trap to go by, an observer or a one-off SM would not see the link return.
            if info.state == PortState::INIT {
                self.cx.sweeps.light("link returned", []);
            }
        }
    }
}

fn plain_outcome(fabric: &Fabric, port: PortRef, what: &str) -> ActionOutcome {
    ActionOutcome { port: fabric.id(port), state: None, rate: None, message: format!("{} {what}", fabric.label(port)) }
}

/// The person behind this process, also through sudo.
fn own_user() -> String {
    let account = user_name(nix::unistd::getuid().as_raw());
    std::env::var("SUDO_USER").map_or(account.clone(), |person| format!("{person} as {account}"))
}

pub fn user_name(uid: u32) -> String {
    nix::unistd::User::from_uid(uid.into()).ok().flatten().map_or(format!("uid {uid}"), |user| user.name)
}
