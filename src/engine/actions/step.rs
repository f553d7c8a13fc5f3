//! One step of a confirmed plan: doing it, telling of it and logging it.

use super::Handles;
use super::link::LinkAction;
use super::log::{ActionLog, Entry};
use crate::api::control::{Act, Action, ActionNote, ActionOutcome, Step};
use crate::api::failure::ActionFailure;
use crate::engine::driver::RequestError;
use crate::engine::runtime::tasks::off_thread;
use crate::model::event::{ActionEffect, ActionEvent, EventKind, Level};
use crate::model::fabric::{Fabric, PortRef};
use crate::model::peers::{Oddity, slow_links};
use crate::types::{PhysicalState, PortId, Rate};

pub struct StepTaker<'a> {
    pub engine: &'a Handles,
    pub log: &'a ActionLog,
    pub act: &'a Act,
    pub step: &'a Step,
    pub note: ActionNote,
}

impl StepTaker<'_> {
    fn action(&self) -> Action {
        self.act.plan.action
    }

    pub async fn take(self) -> Result<ActionOutcome, ActionFailure> {
        let action = self.action();
        let fabric = self.engine.handle.snapshot();
        let port = self.step.port;
        let at = fabric.find(port);
        match at {
            Some(at) => self.engine.with_planner(&fabric, action, |planner| planner.check(at))?,
            None if action == Action::Undrain => {}
            None => return Err(ActionFailure::NoSuchPort(port)),
        }
        let label = match at {
            Some(at) if action != Action::Clear => fabric.cable_label(at),
            _ => fabric.label_id(port),
        };
        let ActionNote { user, reason, .. } = self.note.clone();
        self.emit(Level::Info, ActionEvent::Started { user, action, port, label: label.clone(), reason });

        match self.carry_out(&fabric, at).await {
            Ok((end, effect)) => {
                self.emit(Level::Info, ActionEvent::Done { action, label: fabric.label_id(end), effect });
                let mut outcome = self.outcome(&fabric, end, effect).await;
                if let Err(not_logged) = self.record(end, label, outcome.message.clone()).await {
                    outcome.message = format!("{}, but {not_logged}", outcome.message);
                }
                Ok(outcome)
            }
            Err(failure) => {
                self.emit(Level::Warning, ActionEvent::Failed { action, cause: failure.to_string() });
                let _ = self.record(port, label, format!("failed: {failure}")).await;
                Err(failure)
            }
        }
    }

    /// Returns the end of the cable that was acted on, which need not be the one that was named.
    async fn carry_out(&self, fabric: &Fabric, at: Option<PortRef>) -> Result<(PortId, ActionEffect), ActionFailure> {
        let Handles { driver, sweeps, drains, .. } = self.engine;
        let port = self.step.port;
        let far = fabric.other_end(port);
        match (self.action(), at) {
            (Action::Undrain, _) => {
                drains.borrow_mut().remove(&[port, far.unwrap_or(port)]);
                Ok((port, ActionEffect::Undrained))
            }
            (_, None) => Err(ActionFailure::NoSuchPort(port)),
            (Action::Drain, Some(_)) => {
                drains.borrow_mut().add([port, far.unwrap_or(port)], self.note.clone());
                Ok((port, ActionEffect::Drained))
            }
            (Action::Clear, Some(at)) => self.clear(fabric, at).await.map(|()| (port, ActionEffect::Cleared)),
            (Action::Release, Some(at)) => self.release(fabric, at).map(|()| (port, ActionEffect::Released)),
            (Action::Reset | Action::Disable | Action::Enable, Some(at)) => {
                let link = LinkAction { driver, sweeps, fabric, port: at, act: self.act, step: self.step };
                link.run().await.map(|(end, effect)| (fabric.id(end), effect))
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

    /// `before` is the fabric that the step was taken on.
    async fn outcome(&self, before: &Fabric, end: PortId, effect: ActionEffect) -> ActionOutcome {
        let message = format!("{} {effect}", before.label_id(end));
        let mut outcome = ActionOutcome { port: end, state: None, rate: None, message, falls_short: false };
        match effect {
            ActionEffect::LinkUp { state, rate } => {
                outcome.state = Some((state, PhysicalState::LINK_UP));
                outcome.rate = Some(rate);
                let after = self.engine.handle.snapshot();
                if let Some(shortfall) = off_thread(move || shortfall(&after, end, rate)).await {
                    outcome.message += &shortfall;
                    outcome.falls_short = true;
                }
            }
            ActionEffect::LinkDown { state, physical_state } => {
                outcome.state = Some((state, physical_state));
                let was_up = before.find(end).is_some_and(|at| before[at].peer.is_some());
                outcome.falls_short = self.action() == Action::Reset && was_up;
            }
            _ => {}
        }
        outcome
    }

    /// A failure is both emitted and returned: whoever ran a subcommand sees no events.
    async fn record(&self, end: PortId, cable: String, result: String) -> Result<(), ActionEvent> {
        let entry = Entry::new(self.note.clone(), self.action(), end, cable, result);
        self.log.append(entry).await.map_err(|failure| {
            let event = ActionEvent::NotLogged { file: failure.file, cause: failure.cause.to_string() };
            self.engine.events.emit(Level::Warning, EventKind::Action, event.clone(), Vec::new());
            event
        })
    }

    fn emit(&self, level: Level, event: ActionEvent) {
        let peer = if self.action() == Action::Clear { None } else { self.step.peer };
        self.engine.events.emit(level, EventKind::Action, event, [self.step.port].into_iter().chain(peer).collect());
    }
}

/// The end of a sentence, for a link that has trained to less than it should.
fn shortfall(fabric: &Fabric, end: PortId, rate: Rate) -> Option<String> {
    let at = fabric.find(end)?;
    let best = fabric[at].abilities.best_with(fabric[fabric[at].peer?].abilities);
    if let Some(best) = best.filter(|best| best.bits_per_second() > rate.bits_per_second()) {
        return Some(format!(", though both ends can do {best}"));
    }
    match slow_links(fabric).into_iter().find(|odd| odd.ports.contains(&end))?.oddity {
        Oddity::SlowLink { peers_rate, .. } => Some(format!(", though the links like it run at {peers_rate}")),
        _ => None,
    }
}
