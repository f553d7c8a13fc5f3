//! The top line, which says what fabric this is and how it stands, and beneath it the tabs.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::tab_line;
use crate::api::status::Connection;
use crate::model::event::Level;
use crate::types::name::printable;
use crate::types::{PortId, SmState};
use crate::ui::keys::Action;
use crate::ui::state::State;
use crate::ui::tabs::Tabs;
use crate::ui::text;
use crate::ui::widgets::{clip, padded, take_rows};

const MASTER_NAME_WIDTH: usize = 20;

/// The parts of the top line. For lack of room they are dropped from the end of this list, down to `Obstacle`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Role,
    Caveat,
    /// Why our SM cannot manage. It is shown last, where it can be cut short.
    Obstacle,
    OtherMaster,
    Adapters,
    Switches,
    SimulationName,
    Attached,
    Cables,
    /// The role has said as much.
    OwnMaster,
}

#[derive(Clone, Copy, PartialEq)]
enum Wording {
    /// `✗1 ▲2`
    Short,
    /// `✗ 1 error  ▲ 2 warnings`
    Long,
}

/// Returns what a click does where.
pub fn draw(frame: &mut Frame, mut area: Rect, state: &State, tabs: &Tabs) -> Vec<(Rect, Action)> {
    let top = take_rows(&mut area, 1);
    frame.buffer_mut().set_style(top, state.theme.bar);
    let targets = tab_line::draw(frame, area, &state.theme, tabs);

    // The verdict goes beside the tabs if it fits there, and else in short into the top line.
    let tabs_end = targets.last().map_or(0, |(place, _)| usize::from(place.right()) + 1);
    let long_verdict = verdict(state, Wording::Long);
    let mut right = Line::default();
    if tabs_end + long_verdict.width() < area.width.into() {
        frame.render_widget(long_verdict.right_aligned(), padded(area));
    } else {
        right = verdict(state, Wording::Short);
    }
    right.extend([" ".into(), activity(state)]);

    let room = usize::from(top.width).saturating_sub(right.width() + 1);
    frame.render_widget(right.right_aligned(), top);
    frame.render_widget(identity(state, room), top);
    targets
}

/// What fabric this is and what we are to it, in as much detail as there is room for.
fn identity(state: &State, room: usize) -> Line<'static> {
    let theme = &state.theme;
    let badge = if state.status.origin.simulated {
        Span::styled(" SIMULATED ", theme.notice)
    } else {
        Span::styled(format!(" {} ", origin_name(state)), theme.badge)
    };
    let mut parts = identity_parts(state);
    loop {
        let mut line = Line::from(badge.clone());
        for (index, (_, span)) in parts.iter().enumerate() {
            line.push_span(Span::styled(if index == 0 { " " } else { " · " }, theme.dim));
            line.push_span(span.clone());
        }
        let droppable = (0..parts.len()).filter(|&index| parts[index].0 > Part::Obstacle);
        match droppable.max_by_key(|&index| parts[index].0) {
            Some(least_needed) if line.width() > room => parts.remove(least_needed),
            // The badge stays whole however narrow the screen is, since it may say SIMULATED.
            _ => return clip(line, room.max(badge.width() + 1)),
        };
    }
}

/// In the order in which they are shown.
fn identity_parts(state: &State) -> Vec<(Part, Span<'static>)> {
    let State { theme, status, fabric, .. } = state;
    let caveat = |words| (Part::Caveat, Span::styled(words, theme.warning));
    let is_master = status.sm == Some(SmState::MASTER);
    let mut parts = Vec::new();
    if status.origin.simulated {
        parts.push((Part::SimulationName, Span::styled(origin_name(state), theme.strong)));
    }
    let role = status.sm.map_or("observer".into(), |sm| format!("SM {sm}"));
    parts.push((Part::Role, Span::styled(role, theme.accent)));
    if status.read_only {
        parts.push(caveat("read-only"));
    }
    if status.connection == Connection::Attached {
        parts.push((Part::Attached, "attached".into()));
    }
    if let Some(master) = fabric.master() {
        let part = if is_master { Part::OwnMaster } else { Part::OtherMaster };
        parts.push((part, format!("master {}", master_name(state, master.port)).into()));
    } else if !is_master && !fabric.is_empty() {
        parts.push((Part::OtherMaster, Span::styled("no master", theme.bad)));
    }
    if !fabric.is_empty() {
        let counts = fabric.counts();
        parts.push((Part::Switches, text::plural(counts.switches, "switch").into()));
        parts.push((Part::Adapters, text::plural(counts.adapters, "adapter").into()));
        parts.push((Part::Cables, text::plural(counts.cables, "cable").into()));
    }
    if fabric.from_sa {
        parts.push(caveat("from the SA"));
    }
    if !fabric.gaps.is_empty() {
        parts.push(caveat("partial"));
    }
    if let Some(standing) = &status.standing
        && standing.cannot_manage()
    {
        let words = format!("cannot manage (see 8): {}", printable(&standing.to_string()));
        parts.push((Part::Obstacle, Span::styled(words, theme.bad)));
    }
    parts
}

/// The local port, or a simulated fabric's file without its folder.
fn origin_name(state: &State) -> String {
    let name = state.status.origin.name.to_string();
    name.rsplit('/').next().unwrap_or_default().into()
}

fn master_name(state: &State, port: PortId) -> String {
    let name = match state.fabric.find(port) {
        Some(at) => state.fabric.node_label(at.node),
        None => port.guid.to_string(),
    };
    clip(name.into(), MASTER_NAME_WIDTH).to_string()
}

pub fn sweep_age(state: &State) -> String {
    match &state.status.last_sweep {
        Some(sweep) => format!("swept {} ", text::ago(sweep.started + sweep.took, state.now)),
        None => String::new(),
    }
}

/// Says so if what is shown is not current, and else how the sweeps stand.
fn activity(state: &State) -> Span<'static> {
    let State { theme, status, .. } = state;
    if status.connection == Connection::Reconnecting {
        Span::styled(" RECONNECTING ", theme.alarm)
    } else if let Some(moment) = state.past {
        Span::styled(text::local_time(moment.time, " PAST %b %d %H:%M:%S "), theme.badge)
    } else if state.frozen {
        Span::styled(format!(" FROZEN {} ", text::clock(state.now)), theme.badge)
    } else if let Some(sweep) = status.progress {
        Span::styled(format!("sweep: {} {} ", sweep.stage, text::count(sweep.packets)), theme.accent)
    } else if status.failure.is_some() {
        Span::styled(" SWEEP FAILED ", theme.alarm)
    } else {
        Span::styled(sweep_age(state), theme.dim)
    }
}

/// How many errors and warnings there are.
fn verdict(state: &State, wording: Wording) -> Line<'static> {
    let State { theme, health, .. } = state;
    let is_long = wording == Wording::Long;
    let mut spans = Vec::new();
    let counts = [(Level::Error, health.errors, "error"), (Level::Warning, health.warnings, "warning")];
    for (level, number, noun) in counts {
        if number == 0 {
            continue;
        }
        if !spans.is_empty() {
            spans.push(Span::raw(if is_long { "  " } else { " " }));
        }
        let count = if is_long { format!(" {}", text::plural(number, noun)) } else { number.to_string() };
        spans.extend([theme.mark(level), Span::styled(count, theme.level(level))]);
    }
    if spans.is_empty() && health.sampled {
        spans.push(Span::styled(if is_long { "✓ healthy" } else { "✓" }, theme.good));
    }
    if health.muted > 0 {
        let muted = if is_long { format!("  ⊘ {} muted", health.muted) } else { format!(" ⊘{}", health.muted) };
        spans.push(Span::styled(muted, theme.dim));
    }
    spans.into()
}
