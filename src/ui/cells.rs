//! Ports and their figures as every table shows them. What is unknown says so, and is never a 0.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::state::State;
use super::text;
use super::theme::Theme;
use super::widgets::gauge;
use crate::api::counters::{Counter, Freshness, PortCounters, Traffic, units};
use crate::api::health::Severity;
use crate::model::fabric::{LinkState, Node, PortRef};
use crate::types::{PortId, Rate, description};

/// How wide a column of [`link_state`] must be.
pub const STATE_WIDTH: u16 = 8;
/// How wide a column of [`load`] must be.
pub const LOAD_WIDTH: u16 = FIGURE_WIDTH + 1 + GAUGE_WIDTH;
const FIGURE_WIDTH: u16 = 4;
const GAUGE_WIDTH: u16 = 8;

/// The sign of a finding, or a blank.
pub fn mark(theme: &Theme, severity: Option<Severity>) -> Span<'static> {
    severity.map_or_else(|| " ".into(), |severity| theme.mark(severity))
}

/// The sign of a port that the operator has marked, or a blank. An adapter's port counts for its switch's.
pub fn tick(state: &State, port: PortId) -> Span<'static> {
    let adapter = state.fabric.find(port).and_then(|at| state.adapter_end(at)).map(|at| state.fabric.id(at));
    let is_marked = [Some(port), adapter].into_iter().flatten().any(|end| state.marks.contains(&end));
    if is_marked { Span::styled("●", state.theme.key) } else { " ".into() }
}

pub fn name(node: &Node) -> String {
    node.label()
}

/// `name:port` in two spans, for a column that is [`keeping_end`](super::widgets::Column::keeping_end).
pub fn label(state: &State, id: PortId) -> Line<'static> {
    let Some((at, _)) = state.port(id) else {
        return numbered(&state.theme, state.fabric.node_label_of(id.guid), id, None);
    };
    numbered(&state.theme, state.fabric.node_label(at.node), id, state.fabric.faceplate(at))
}

fn numbered(theme: &Theme, name: String, id: PortId, faceplate: Option<String>) -> Line<'static> {
    let on_the_box = faceplate.map(|label| format!(" ({label})")).unwrap_or_default();
    Line::from(vec![name.into(), Span::styled(format!(":{}{on_the_box}", id.port), theme.dim)])
}

/// As [`label`], for the other end of a port's cable or what was there last.
pub fn peer(state: &State, at: PortRef) -> Line<'static> {
    let theme = &state.theme;
    let port = &state.fabric[at];
    match (port.peer, &port.lost) {
        (Some(peer), _) if state.fabric[peer.node].internal => Line::styled("internal (SHARP)", theme.dim),
        (Some(peer), _) => label(state, state.fabric.id(peer)),
        (None, Some(lost)) => {
            let name = description::label(lost.name.raw(), lost.port.guid, false);
            numbered(theme, format!("was {name}"), lost.port, None).style(theme.dim)
        }
        (None, None) if port.is_up() || !port.known => Line::styled("no answer", theme.warning),
        (None, None) => Line::default(),
    }
}

pub fn link_state(state: &State, at: PortRef) -> Line<'static> {
    let link = LinkState::of(&state.fabric, at);
    let style = link_style(&state.theme, link);
    // No word may be wider than `STATE_WIDTH`.
    Line::styled(if link == LinkState::Quarantined { "Quarant." } else { link.word() }, style)
}

/// The rate that both ends could reach, if the link runs below it.
pub fn better_rate(state: &State, at: PortRef) -> Option<Rate> {
    let port = &state.fabric[at];
    let best = port.abilities.best_with(state.fabric[port.peer?].abilities)?;
    (port.rate?.bits_per_second()? < best.bits_per_second()?).then_some(best)
}

/// Width and speed, with an arrow if the link is degraded.
pub fn rate(state: &State, at: PortRef) -> Line<'static> {
    match state.fabric[at].rate {
        Some(rate) if better_rate(state, at).is_some() => Line::styled(format!("{rate}↓"), state.theme.warning),
        Some(rate) => rate.to_string().into(),
        None => Line::default(),
    }
}

/// A share of a link's rate, as a figure and a gauge.
pub fn load(theme: &Theme, share: Option<f32>) -> Line<'static> {
    let Some(share) = share.map(f64::from) else { return Line::default() };
    let mut line = Line::from(format!("{:>4} ", text::percent(share)));
    line.extend(gauge(theme, share, GAUGE_WIDTH.into(), theme.heat(share)));
    line
}

/// The busier direction's share of the link's rate.
pub fn busier(counters: &PortCounters) -> Option<f32> {
    counters.xmit_load.into_iter().chain(counters.rcv_load).reduce(f32::max)
}

/// The rise of the fault counters at the ends of a cable. A stale end counts only if it saw errors: its 0 proves nothing.
pub fn known_errors(ends: [Option<&PortCounters>; 2]) -> Option<u64> {
    let counted = ends.into_iter().flatten().filter(|end| end.freshness == Freshness::Fresh || end.errors > 0);
    counted.map(|end| end.errors).reduce(u64::saturating_add)
}

pub fn bit_rate(theme: &Theme, bytes_per_second: Option<f64>) -> Line<'static> {
    match bytes_per_second {
        Some(0.0) => Line::styled("0 b/s", theme.dim),
        Some(rate) => units::bit_rate(rate).into(),
        None => Line::styled("–", theme.dim),
    }
}

/// How fast a counter rises, or why that is not known.
pub fn speed(theme: &Theme, counters: Option<&PortCounters>, counter: Counter) -> Line<'static> {
    let Some(counters) = counters else { return Line::default() };
    let value = match (counters.freshness, counters[counter]) {
        (Freshness::Unread, _) => return Line::default(),
        (Freshness::Stale, _) => return Line::styled("stale", theme.warning),
        (_, None) => return Line::styled("n/a", theme.dim),
        (_, Some(value)) if value.saturated => return Line::styled("saturated", theme.warning),
        (_, Some(value)) => value,
    };
    if counter == Counter::XmitWait && counters.traffic.wait_share.is_some() {
        return wait(theme, counters.traffic);
    }
    match (value.rate, counter.bytes_each()) {
        (rate, Some(bytes)) => bit_rate(theme, rate.map(|rate| rate * bytes as f64)),
        (Some(rate), None) => per_second(theme, rate),
        (None, None) => Line::styled("–", theme.dim),
    }
}

pub fn per_second(theme: &Theme, rate: f64) -> Line<'static> {
    if rate == 0.0 { Line::styled("0", theme.dim) } else { format!("{}/s", units::count(rate)).into() }
}

/// A rise of fault counters.
pub fn errors(theme: &Theme, rise: u64) -> Line<'static> {
    Line::styled(units::count(rise as f64), if rise == 0 { theme.dim } else { theme.bad })
}

/// The share of time that a port waits, or its ticks where their length is unknown.
pub fn wait(theme: &Theme, traffic: Traffic) -> Line<'static> {
    match (traffic.wait_share, traffic.wait) {
        (Some(0.0), _) => Line::styled("0%", theme.dim),
        (Some(share), _) => units::share(share).into(),
        (None, Some(ticks)) => per_second(theme, ticks),
        (None, None) => Line::styled("n/a", theme.dim),
    }
}

pub fn link_style(theme: &Theme, link: LinkState) -> Style {
    match link {
        LinkState::Disabled | LinkState::Drained => theme.accent,
        LinkState::Lost => theme.bad,
        LinkState::Unused => theme.dim,
        LinkState::Active => theme.good,
        _ => theme.warning,
    }
}
