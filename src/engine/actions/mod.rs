//! Resetting, disabling, enabling and draining ports, and clearing their counters.
//!
//! An action is first planned, which changes nothing, and is carried out once the operator has confirmed the plan.
//! A plan has a `step` for each link, and the steps are taken one after the other.

mod link;
mod listing;
pub mod log;
mod plan;
mod reach;
mod step;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::Mutex;

use self::log::ActionLog;
use self::plan::Planner;
use self::step::StepTaker;
use super::driver::Driver;
use super::runtime::triggers::Triggers;
use super::runtime::{Clock, Events, StateFiles, user};
use super::sm::{Drains, Quarantine};
use crate::api::control::{Act, Action, ActionNote, ActionPlan, PlanAction, StepOutcome};
use crate::api::failure::{ActionFailure, HostFailure};
use crate::api::{Failure, Handle};
use crate::model::fabric::Fabric;
use crate::types::{Name, SmState};

/// What actions need of the engine.
pub struct Handles {
    pub driver: Driver,
    pub handle: Handle,
    pub clock: Clock,
    pub events: Events,
    pub sweeps: Arc<Triggers>,
    pub quarantine: Rc<RefCell<Quarantine>>,
    pub drains: Rc<RefCell<Drains>>,
}

impl Handles {
    fn with_planner<T>(&self, fabric: &Fabric, action: Action, work: impl FnOnce(Planner) -> T) -> T {
        let is_master = self.handle.status.borrow().sm == Some(SmState::MASTER);
        work(Planner { fabric, drains: &self.drains.borrow(), action, is_master })
    }
}

pub struct Actions {
    engine: Handles,
    log: ActionLog,
    /// Held by the action that is being carried out. The next is judged on the fabric as that leaves it.
    turn: Mutex<()>,
}

impl Actions {
    pub fn new(engine: Handles, state_files: &StateFiles) -> Self {
        Self { engine, log: ActionLog::new(state_files.path(log::FILE)), turn: Mutex::default() }
    }

    pub fn plan(&self, PlanAction { action, ports }: PlanAction) -> Result<ActionPlan, Failure> {
        self.check_allowed()?;
        Ok(self.engine.with_planner(&self.engine.handle.snapshot(), action, |planner| planner.plan(&ports))?)
    }

    /// It fails only if nothing has been tried.
    pub async fn act(self: Rc<Self>, mut act: Act) -> Result<Vec<StepOutcome>, Failure> {
        self.check_allowed()?;
        if act.plan.steps.len() > PlanAction::MOST {
            return Err(ActionFailure::TooManyPorts { most: PlanAction::MOST }.into());
        }
        let user = user(act.user.as_deref()).await;
        let _turn = self.turn.lock().await;
        let action = act.plan.action;
        // The plan came from outside, and the fabric may have changed since, so the danger is judged again.
        self.engine.with_planner(&self.engine.handle.snapshot(), action, |planner| planner.judge(&mut act.plan))?;
        if !act.force
            && let Some(danger) = act.plan.danger
        {
            return Err(ActionFailure::NotForced(danger).into());
        }

        let reason = act.reason.as_deref().filter(|reason| !reason.trim().is_empty()).map(Name::from);
        let mut outcomes = Vec::new();
        let mut has_stopped = false;
        for step in &act.plan.steps {
            let note = ActionNote { time: self.engine.clock.now(), user: user.clone(), reason: reason.clone() };
            let taker = StepTaker { engine: &self.engine, log: &self.log, act: &act, step, note };
            let result = if has_stopped { None } else { Some(taker.take().await) };
            // After a surprise no further link is taken down. That includes a link that a reset has not brought back.
            has_stopped |= match &result {
                Some(Err(_)) => matches!(action, Action::Reset | Action::Disable),
                Some(Ok(outcome)) => action == Action::Reset && outcome.falls_short && outcome.rate.is_none(),
                None => false,
            };
            outcomes.push(StepOutcome { step: step.clone(), result });
        }
        if matches!(action, Action::Drain | Action::Undrain) {
            self.move_routes(action, &mut outcomes).await;
        }
        Ok(outcomes)
    }

    fn check_allowed(&self) -> Result<(), HostFailure> {
        if self.engine.handle.status.borrow().read_only { Err(HostFailure::ReadOnly) } else { Ok(()) }
    }

    /// One sweep for all the links, so that no route moves twice.
    async fn move_routes(&self, action: Action, outcomes: &mut [StepOutcome]) {
        let trouble = match self.engine.sweeps.light_sweep(&format!("port {action}"), []).await {
            Ok(report) if report.has_set_routes() => return,
            Ok(_) => "some switch could not be set".into(),
            Err(why) => why.to_string(),
        };
        for outcome in outcomes.iter_mut().filter_map(|outcome| outcome.result.as_mut()?.as_mut().ok()) {
            outcome.message += &format!(", but its routes may not have moved yet: {trouble}");
            outcome.falls_short = true;
        }
    }
}
