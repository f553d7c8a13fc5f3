//! Which ports an action is for, whether it can be taken, and what the operator must be told before it is.

use rustc_hash::FxHashSet;

use super::reach::Reach;
use crate::api::control::{Action, ActionPlan, PlanAction, Step};
use crate::api::failure::{ActionFailure, Danger};
use crate::engine::sm::Drains;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{PhysicalState, PortId};

pub struct Planner<'a> {
    pub fabric: &'a Fabric,
    pub drains: &'a Drains,
    pub action: Action,
    pub is_master: bool,
}

impl Planner<'_> {
    /// Of several ports, those for which the action makes no sense are left out. It fails if that leaves none.
    pub fn plan(&self, ports: &[PortId]) -> Result<ActionPlan, ActionFailure> {
        if ports.len() > PlanAction::MOST {
            return Err(ActionFailure::TooManyPorts { most: PlanAction::MOST });
        }
        let mut steps = Vec::new();
        let mut skipped = Vec::new();
        let mut planned = FxHashSet::default();
        for &port in ports {
            let is_one_of_several = ports.len() > 1;
            if planned.contains(&port) || (is_one_of_several && self.is_internal(port)) {
                continue;
            }
            planned.insert(port);
            if self.action != Action::Clear {
                planned.extend(self.fabric.other_end(port));
            }
            match self.step(port, is_one_of_several) {
                Ok(step) => steps.push(step),
                Err(why) => skipped.push(why),
            }
        }
        if steps.is_empty() {
            return Err(skipped.into_iter().next().unwrap_or(ActionFailure::NoPorts));
        }
        // A port that is out of sight comes into it once others are enabled.
        steps.sort_by_key(|step| !self.is_disabled(step.port));
        let mut plan = ActionPlan { action: self.action, steps, skipped, cut_off: Vec::new(), danger: None };
        self.judge(&mut plan)?;
        Ok(plan)
    }

    /// Works out the joint effect of the steps on the fabric as it is now.
    pub fn judge(&self, plan: &mut ActionPlan) -> Result<(), ActionFailure> {
        let fabric = self.fabric;
        let ports = plan.steps.iter().filter_map(|step| fabric.find(step.port));
        match self.action {
            Action::Reset | Action::Disable => {
                let reach = Reach::without_cables_at(fabric, ports);
                plan.cut_off = reach.adapters_cut_off();
                plan.danger = match self.action {
                    Action::Disable if reach.loses_own_link() => Some(Danger::OwnLink),
                    Action::Disable if reach.loses_a_switch() => Some(Danger::OnlyLink),
                    _ => None,
                };
            }
            Action::Drain => {
                let drained = self.drains.list().flat_map(|(ends, _)| ends).filter_map(|end| fabric.find(end));
                let drained = drained.filter(|&at| fabric.adapter_end(at).is_none());
                let cut_off = Reach::without_cables_at(fabric, ports.chain(drained)).adapters_cut_off();
                if !cut_off.is_empty() {
                    return Err(ActionFailure::DrainCutsOff { adapters: ActionPlan::list_adapters(&cut_off) });
                }
            }
            Action::Enable | Action::Clear | Action::Release | Action::Undrain => {}
        }
        Ok(())
    }

    fn step(&self, port: PortId, is_one_of_several: bool) -> Result<Step, ActionFailure> {
        let fabric = self.fabric;
        let far = fabric.other_end(port);
        let Some(at) = fabric.find(port) else {
            return match far {
                Some(_) if self.action == Action::Enable && self.was_disabled(port) => Ok(self.step_out_of_sight(port)),
                Some(far) if self.action != Action::Clear && fabric.find(far).is_some() => {
                    self.step(far, is_one_of_several)
                }
                _ if self.action == Action::Undrain && self.drains.holds_any(&[port]) => {
                    Ok(self.step_out_of_sight(port))
                }
                _ => Err(ActionFailure::NoSuchPort(port)),
            };
        };
        self.check(at)?;
        // For a single port the device itself is asked, since the snapshot may be behind.
        let ends = || [port].into_iter().chain(far);
        if self.action == Action::Enable && is_one_of_several && !ends().any(|end| self.was_disabled(end)) {
            return Err(ActionFailure::NotDisabled { port: fabric.label(at) });
        }
        let label = if self.action == Action::Clear { fabric.label(at) } else { fabric.cable_label(at) };
        Ok(Step { port, peer: expected_peer(fabric, at), label })
    }

    fn step_out_of_sight(&self, port: PortId) -> Step {
        let ends = [port].into_iter().chain(self.fabric.other_end(port));
        let labels: Vec<String> = ends.map(|end| self.fabric.label_id(end)).collect();
        Step { port, peer: None, label: labels.join(" <-> ") }
    }

    /// Whether the action makes sense for the port.
    pub fn check(&self, at: PortRef) -> Result<(), ActionFailure> {
        let fabric = self.fabric;
        let is_disabled = fabric[at].physical_state == PhysicalState::DISABLED;
        let ends: Vec<PortId> = [fabric.id(at)].into_iter().chain(fabric.far_id(at)).collect();
        let port = fabric.label(at);
        let cable = fabric.cable_label(at);
        match self.action {
            Action::Clear => Ok(()),
            Action::Drain if !self.is_master => {
                let master = fabric.master().map(|master| fabric.label_id(master.port));
                Err(ActionFailure::NotMaster { master })
            }
            _ if fabric.from_sa => Err(ActionFailure::NoSmps { port }),
            _ if at.number == 0 => Err(ActionFailure::ManagementPort { port }),
            Action::Reset if is_disabled => Err(ActionFailure::ResetWhileDisabled { port }),
            Action::Disable if is_disabled => Err(ActionFailure::AlreadyDisabled { port }),
            Action::Drain if self.drains.holds_any(&ends) => Err(ActionFailure::AlreadyDrained { cable }),
            Action::Drain if ends.len() < 2 => Err(ActionFailure::NoCable { port }),
            // An adapter's link that is up is refused with all that it would cut off.
            Action::Drain
                if !self.leads_to_an_adapter(at) && !ends.iter().all(|end| fabric.is_or_was_switch(end.guid)) =>
            {
                Err(ActionFailure::NotBetweenSwitches { cable })
            }
            Action::Undrain if !self.drains.holds_any(&ends) => Err(ActionFailure::NotDrained { cable }),
            _ => Ok(()),
        }
    }

    fn leads_to_an_adapter(&self, at: PortRef) -> bool {
        self.fabric[at].peer.is_some_and(|peer| [at, peer].iter().any(|end| self.fabric[end.node].is_adapter()))
    }

    fn is_internal(&self, port: PortId) -> bool {
        let fabric = self.fabric;
        let ends = fabric.find(port).into_iter().flat_map(|at| [Some(at), fabric[at].peer]);
        ends.flatten().any(|end| fabric[end.node].internal)
    }

    fn is_disabled(&self, port: PortId) -> bool {
        let is_disabled = |at: PortRef| self.fabric[at].physical_state == PhysicalState::DISABLED;
        self.action == Action::Enable && self.fabric.find(port).is_some_and(is_disabled)
    }

    /// As [`Self::is_disabled`], or so it was when it was last in sight.
    fn was_disabled(&self, port: PortId) -> bool {
        self.is_disabled(port) || self.fabric.known_end(port).is_some_and(|end| end.is_disabled)
    }
}

/// A flapping link may be down now and back before the operator confirms. That changes nothing of what they were told,
/// provided that it leads to a switch which is in reach anyway.
fn expected_peer(fabric: &Fabric, port: PortRef) -> Option<PortId> {
    let peer = fabric.far_id(port)?;
    let is_up = fabric[port].peer.is_some();
    let is_known_switch = fabric.find(peer).is_some_and(|peer| fabric[peer.node].is_switch());
    (is_up || is_known_switch).then_some(peer)
}
