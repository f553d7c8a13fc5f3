//! Resetting, disabling and enabling ports, and clearing their counters.
//!
//! An action is first planned, which changes nothing, and is carried out once the operator has confirmed the plan.

mod link;
pub mod log;
mod plan;
mod reach;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::driver::{Driver, RequestError};
use super::runtime::triggers::Triggers;
use super::runtime::{Clock, Events, StateFiles, user};
use super::sm::Quarantine;
use crate::api::control::{Act, Action, ActionNote, ActionOutcome, ActionPlan, DisabledPort};
use crate::api::failure::{ActionFailure, HostFailure};
use crate::api::{Failure, Handle};
use crate::model::event::{ActionEffect, ActionEvent, EventKind, Level};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Name, PhysicalState, PortId};
use link::LinkAction;
use log::{ActionLog, Entry};

/// What actions need of the engine.
pub struct Handles {
    pub driver: Driver,
    pub handle: Handle,
    pub clock: Clock,
    pub events: Events,
    pub sweeps: Arc<Triggers>,
    pub quarantine: Rc<RefCell<Quarantine>>,
}

pub struct Actions {
    engine: Handles,
    log: ActionLog,
}

impl Actions {
    pub fn new(engine: Handles, state_files: &StateFiles) -> Self {
        Self { engine, log: ActionLog::new(state_files.path(log::FILE)) }
    }

    pub fn plan(&self, action: Action, port: PortId) -> Result<ActionPlan, Failure> {
        let fabric = self.engine.handle.snapshot();
        let port = self.find_target(&fabric, action, port)?;
        Ok(plan::plan(&fabric, action, port))
    }

    pub async fn act(self: Rc<Self>, act: Act) -> Result<ActionOutcome, Failure> {
        let user = user(act.user.as_deref()).await;
        let fabric = self.engine.handle.snapshot();
        let action = act.plan.action;
        let port = self.find_target(&fabric, action, act.plan.port)?;
        // The plan came from outside, and the fabric may have changed since, so the danger is judged again.
        if !act.force
            && let Some(danger) = plan::plan(&fabric, action, port).danger
        {
            return Err(ActionFailure::NotForced(danger).into());
        }

        let reason = act.reason.as_deref().filter(|reason| !reason.trim().is_empty()).map(Name::from);
        let note = ActionNote { time: self.engine.clock.now(), user, reason };
        let (label, ports) = match (action, act.plan.peer) {
            (Action::Clear, _) => (fabric.label(port), vec![act.plan.port]),
            (_, None) => (fabric.cable_label(port), vec![act.plan.port]),
            (_, Some(peer)) => (fabric.cable_label(port), vec![act.plan.port, peer]),
        };
        let started = ActionEvent::Started {
            user: note.user.clone(),
            action,
            port: act.plan.port,
            label: label.clone(),
            reason: note.reason.clone(),
        };
        self.emit(Level::Info, started, ports.clone());

        match self.carry_out(&fabric, port, &act).await {
            Ok((end, effect)) => {
                self.emit(Level::Info, ActionEvent::Done { action, label: fabric.label(end), effect }, ports);
                let mut outcome = outcome(&fabric, end, effect);
                let entry = Entry::new(note, action, outcome.port, label, outcome.message.clone());
                if let Err(not_logged) = self.record(entry).await {
                    outcome.message = format!("{}, but {not_logged}", outcome.message);
                }
                Ok(outcome)
            }
            Err(failure) => {
                self.emit(Level::Warning, ActionEvent::Failed { action, cause: failure.to_string() }, ports);
                let _ = self.record(Entry::new(note, action, act.plan.port, label, format!("failed: {failure}"))).await;
                Err(failure.into())
            }
        }
    }

    /// The ports that are disabled. The log only adds who did it, so they are listed even if it cannot be read.
    pub async fn disabled(&self) -> Vec<DisabledPort> {
        let disablings = self.log.disablings().await;
        let fabric = self.engine.handle.snapshot();
        let mut listed = Vec::new();
        for (at, _) in fabric.ports().filter(|(_, port)| port.physical_state == PhysicalState::DISABLED) {
            let port = fabric.id(at);
            listed.push(match disablings.get(&port) {
                Some(entry) => DisabledPort { port, label: entry.cable.clone(), note: Some(entry.note()) },
                None => DisabledPort { port, label: fabric.cable_label(at), note: None },
            });
        }
        listed
    }

    fn find_target(&self, fabric: &Fabric, action: Action, port: PortId) -> Result<PortRef, Failure> {
        if self.engine.handle.status.borrow().read_only {
            return Err(HostFailure::ReadOnly.into());
        }
        Ok(plan::find_target(fabric, action, port)?)
    }

    /// Returns the end of the cable that was acted on, which need not be `port`.
    async fn carry_out(
        &self,
        fabric: &Fabric,
        port: PortRef,
        act: &Act,
    ) -> Result<(PortRef, ActionEffect), ActionFailure> {
        let Handles { driver, sweeps, .. } = &self.engine;
        match act.plan.action {
            Action::Clear => self.clear(fabric, port).await.map(|()| (port, ActionEffect::Cleared)),
            Action::Release => self.release(fabric, port).map(|()| (port, ActionEffect::Released)),
            Action::Reset | Action::Disable | Action::Enable => {
                LinkAction { driver, sweeps, fabric, port, act }.run().await
            }
        }
    }

    fn release(&self, fabric: &Fabric, port: PortRef) -> Result<(), ActionFailure> {
        if !self.engine.quarantine.borrow_mut().release(fabric, port) {
            return Err(ActionFailure::NotQuarantined { cable: fabric.cable_label(port) });
        }
        self.engine.sweeps.light("quarantine released", []);
        Ok(())
    }

    async fn clear(&self, fabric: &Fabric, port: PortRef) -> Result<(), ActionFailure> {
        let driver = &self.engine.driver;
        let failed = |why: RequestError| ActionFailure::NotCleared { port: fabric.label(port), cause: why.to_string() };
        let lid = fabric.lid(port);
        if !lid.is_assigned() {
            return Err(ActionFailure::NoLid { port: fabric.label(port) });
        }
        // Counters are reached by LID, and an SM may have given it to another node since the last sweep.
        if !fabric.from_sa {
            let owner = driver.owner_of_lid(lid).await.map_err(failed)?;
            if owner != fabric[port.node].guid {
                return Err(ActionFailure::LidMoved { lid, owner });
            }
        }
        driver.clear_port_counters(lid, port.number).await.map_err(failed)
    }

    /// A failure is both emitted and returned: whoever ran a subcommand sees no events.
    async fn record(&self, entry: Entry) -> Result<(), ActionEvent> {
        self.log.append(entry).await.map_err(|failure| {
            let event = ActionEvent::NotLogged { file: failure.file, cause: failure.cause.to_string() };
            self.emit(Level::Warning, event.clone(), Vec::new());
            event
        })
    }

    fn emit(&self, level: Level, event: ActionEvent, ports: Vec<PortId>) {
        self.engine.events.emit(level, EventKind::Action, event, ports);
    }
}

fn outcome(fabric: &Fabric, end: PortRef, effect: ActionEffect) -> ActionOutcome {
    let (state, rate) = match effect {
        ActionEffect::LinkUp { state, rate } => (Some((state, PhysicalState::LINK_UP)), Some(rate)),
        ActionEffect::LinkDown { state, physical_state } => (Some((state, physical_state)), None),
        ActionEffect::Silent | ActionEffect::Cleared | ActionEffect::Released => (None, None),
    };
    ActionOutcome { port: fabric.id(end), state, rate, message: format!("{} {effect}", fabric.label(end)) }
}
