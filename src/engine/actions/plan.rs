//! Whether an action can be taken, and what the operator must be told before it is.

use super::reach::Reach;
use crate::api::control::{Action, ActionPlan};
use crate::api::failure::{ActionFailure, Danger};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{PhysicalState, PortId};

/// The port, if the action makes sense for it.
pub fn find_target(fabric: &Fabric, action: Action, id: PortId) -> Result<PortRef, ActionFailure> {
    let target = fabric.find(id).ok_or(ActionFailure::NoSuchPort(id))?;
    let is_disabled = fabric[target].physical_state == PhysicalState::DISABLED;
    let port = fabric.label(target);
    match action {
        Action::Clear => Ok(target),
        _ if fabric.from_sa => Err(ActionFailure::NoSmps { port }),
        _ if target.number == 0 => Err(ActionFailure::ManagementPort { port }),
        Action::Reset if is_disabled => Err(ActionFailure::ResetWhileDisabled { port }),
        Action::Disable if is_disabled => Err(ActionFailure::AlreadyDisabled { port }),
        _ => Ok(target),
    }
}

pub fn plan(fabric: &Fabric, action: Action, port: PortRef) -> ActionPlan {
    let mut cut_off = Vec::new();
    let mut danger = None;
    if matches!(action, Action::Reset | Action::Disable) {
        let reach = Reach::without_cable_at(fabric, port);
        cut_off = reach.adapters_cut_off();
        if action == Action::Disable && reach.is_split() {
            let is_own = port == fabric.local || fabric[port].peer == Some(fabric.local);
            danger = Some(if is_own { Danger::OwnLink } else { Danger::OnlyLink });
        }
    }
    let question = question(fabric, action, port);
    ActionPlan { action, port: fabric.id(port), peer: expected_peer(fabric, port), question, cut_off, danger }
}

fn question(fabric: &Fabric, action: Action, port: PortRef) -> String {
    let cable = fabric.cable_label(port);
    match action {
        Action::Reset => format!("Reset the link {cable}?"),
        Action::Disable => format!("Disable the link {cable}?"),
        Action::Enable => format!("Enable the link {cable}?"),
        Action::Clear => format!("Clear the hardware counters of {}, for everyone?", fabric.label(port)),
        Action::Release => format!("Release {cable} from quarantine?"),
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
