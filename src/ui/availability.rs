//! When each shared action is possible.

use super::dialogs::known_faults;
use super::keys::{Action, Step};
use super::state::State;
use super::tabs::Tabs;
use crate::api::control;
use crate::api::status::Connection;
use crate::types::{PhysicalState, PortId};

/// Why an action is not possible now.
pub enum Unavailable {
    /// It goes without saying, so the key just does nothing.
    Silently,
    Because(&'static str),
}

pub fn check(action: Action, state: &State, tabs: &Tabs) -> Result<(), Unavailable> {
    let page = tabs.page();
    let selected = || page.view.port(state);
    match action {
        Action::Inspect => require_silently(selected().is_some_and(|port| page.view.subject() != Some(port))),
        Action::Copy => {
            require(selected().is_some() || page.view.text_to_copy(state).is_some(), "Nothing here to copy")
        }
        Action::Mark => {
            require_present(state)?;
            require(selected().is_some(), "Select a port first")
        }
        Action::MarkAll => {
            require_present(state)?;
            let is_narrowed = !page.filter.is_empty() || page.view.filter_examples().is_none();
            require(page.view.lists_ports() && is_narrowed, "Filter a list of ports first, with /")
        }
        Action::Pin | Action::Graph => external_port(selected()).map(drop),
        Action::Peer => require(state.peer(external_port(selected())?).is_some(), "This port has no peer"),
        Action::Port(action) => check_port_action(action, selected(), state),
        Action::Mute => {
            require_present(state)?;
            let is_faulty = |port| state.health.of_port(port).is_some() || state.health.muted > 0;
            require(
                page.view.finding().is_some() || selected().is_some_and(is_faulty),
                "Select a finding, or a port that has one",
            )
        }
        Action::Forget => {
            require_present(state)?;
            require(
                !known_faults::missing_at(state, page.view.finding(), selected()).is_empty(),
                "No cable is missing here",
            )
        }
        Action::Faults => {
            require(state.status.origin.simulated, "Faults can be made only on a simulated fabric")?;
            require_writable(state)
        }
        Action::Filter => require_silently(page.view.filter_examples().is_some()),
        Action::Step(Step::Later | Step::FarLater) => require(state.past.is_some(), "This is the present"),
        Action::Back => require_silently(
            tabs.has_open_page()
                || !page.filter.is_empty()
                || !state.marks.is_empty()
                || !state.is_live()
                || state.zoomed,
        ),
        _ => Ok(()),
    }
}

fn check_port_action(action: control::Action, selected: Option<PortId>, state: &State) -> Result<(), Unavailable> {
    require_present(state)?;
    // The engine leaves out those of several ports for which the action makes no sense.
    if !state.marks.is_empty() {
        return check_for_marks(action, state);
    }
    if let Some(switch) = selected.filter(|id| id.port == 0)
        && matches!(action, control::Action::Drain | control::Action::Undrain)
    {
        let ports = || state.fabric.node_id(switch.guid).into_iter().flat_map(|node| &state.fabric[node].ports);
        let has_drained = ports().any(|port| port.drain.is_some());
        let has_others = ports().any(|port| port.peer.is_some() && port.drain.is_none());
        return match action {
            control::Action::Drain => require(has_others, "This switch is drained"),
            _ => require(has_drained, "No link of this switch is drained"),
        };
    }
    let near = external_port(selected)?;
    let mut is_drained = false;

    let mut is_disabled = false;
    let mut is_excluded = false;
    for end in [Some(near), state.fabric.other_end(near)].into_iter().flatten() {
        is_disabled |= state.fabric.known_end(end).is_some_and(|end| end.is_disabled);
        if let Some((_, port)) = state.port(end) {
            is_disabled |= port.physical_state == PhysicalState::DISABLED;
            is_excluded |= port.excluded.is_some() && port.drain.is_none();
            is_drained |= port.drain.is_some();
        }
    }
    match action {
        control::Action::Enable => require(is_disabled, "This port is not disabled; D lists those that are"),
        control::Action::Reset | control::Action::Disable => require(!is_disabled, "This port is disabled"),
        control::Action::Release => require(is_excluded, "This link is not in quarantine"),
        control::Action::Clear => Ok(()),
        control::Action::Undrain => require(is_drained, "This link is not drained"),
        control::Action::Drain => {
            let is_on_switch = |end: PortId| {
                state.port(end).is_some_and(|(at, port)| state.fabric[at.node].is_switch() && port.is_up())
            };
            require(
                is_on_switch(near) && state.peer(near).is_some_and(is_on_switch),
                "Only a link between switches that is up can be drained",
            )?;
            require(!is_drained, "This link is drained")
        }
    }
}

/// What undoes something is offered only if some mark has that to undo, to leave room for the other hints.
fn check_for_marks(action: control::Action, state: &State) -> Result<(), Unavailable> {
    let ends = state.marks.iter().flat_map(|&mark| [Some(mark), state.fabric.other_end(mark)]).flatten();
    let mut ports = ends.filter_map(|end| state.fabric.find(end)).flat_map(|at| match at.number {
        0 => &state.fabric[at.node].ports[..],
        _ => std::slice::from_ref(&state.fabric[at]),
    });
    match action {
        control::Action::Enable => require(ports.any(|port| !port.is_up()), "No marked link is disabled"),
        control::Action::Release => require(
            ports.any(|port| port.excluded.is_some() && port.drain.is_none()),
            "No marked link is in quarantine",
        ),
        control::Action::Undrain => require(ports.any(|port| port.drain.is_some()), "No marked link is drained"),
        control::Action::Reset | control::Action::Disable | control::Action::Drain | control::Action::Clear => Ok(()),
    }
}

/// The selected port, unless it is a switch's port 0, which takes no cable.
fn external_port(selected: Option<PortId>) -> Result<PortId, Unavailable> {
    selected.filter(|id| id.port != 0).ok_or(Unavailable::Because("Select a port first"))
}

/// Whether the fabric as it is now can be acted on.
fn require_present(state: &State) -> Result<(), Unavailable> {
    require_writable(state)?;
    require(state.status.connection != Connection::Reconnecting, "The daemon is not answering")?;
    require(state.past.is_none(), "This is the past: Esc leads back to the present")
}

fn require_writable(state: &State) -> Result<(), Unavailable> {
    require(!state.status.read_only, "This console is read-only")
}

fn require(holds: bool, otherwise: &'static str) -> Result<(), Unavailable> {
    if holds { Ok(()) } else { Err(Unavailable::Because(otherwise)) }
}

fn require_silently(holds: bool) -> Result<(), Unavailable> {
    if holds { Ok(()) } else { Err(Unavailable::Silently) }
}
