//! Ports and their figures as every table shows them. What is unknown says so, and is never a 0.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::state::State;
use super::text;
use super::theme::Theme;
use super::widgets::gauge;
use crate::api::counters::{Counter, Freshness, PortCounters, units};
use crate::api::health::Severity;
use crate::model::fabric::{Fabric, Node, PortRef};
use crate::types::{Guid, Name, PhysicalState, PortId, PortState, Rate};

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

/// A node's name without what the firmware puts around it: `MF0;leaf1:MQM8700/U1` is `leaf1`.
pub fn name(node: &Node) -> String {
    plain(&node.name, node.guid)
}

fn plain(name: &Name, guid: Guid) -> String {
    let name = name.to_string();
    let name = managed_switch_name(&name).unwrap_or(&name).trim();
    if name.is_empty() { guid.to_string() } else { name.into() }
}

/// The `leaf1` of `MF0;leaf1:MQM8700/U1`, which is how NVIDIA's managed switches describe themselves.
fn managed_switch_name(description: &str) -> Option<&str> {
    let (name, model) = description.strip_prefix("MF0;")?.strip_suffix("/U1")?.split_once(':')?;
    // The boards of a director switch differ only in the part after the model.
    if model.contains('/') { None } else { Some(name) }
}

/// `name:port` in two spans, for a column that is [`keeping_end`](super::widgets::Column::keeping_end).
pub fn label(state: &State, id: PortId) -> Line<'static> {
    let name = state.port(id).map_or_else(|| id.guid.to_string(), |(at, _)| name(&state.fabric[at.node]));
    numbered(&state.theme, name, id)
}

fn numbered(theme: &Theme, name: String, id: PortId) -> Line<'static> {
    Line::from(vec![name.into(), Span::styled(format!(":{}", id.port), theme.dim)])
}

/// As [`label`], for the other end of a port's cable or what was there last.
pub fn peer(state: &State, at: PortRef) -> Line<'static> {
    let theme = &state.theme;
    let port = &state.fabric[at];
    match (port.peer, &port.lost) {
        (Some(peer), _) if state.fabric[peer.node].internal => Line::styled("internal (SHARP)", theme.dim),
        (Some(peer), _) => label(state, state.fabric.id(peer)),
        (None, Some(lost)) => {
            numbered(theme, format!("was {}", plain(&lost.name, lost.port.guid)), lost.port).style(theme.dim)
        }
        (None, None) if port.is_up() || !port.known => Line::styled("no answer", theme.warning),
        (None, None) => Line::default(),
    }
}

/// The one thing that says most about a link.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LinkState {
    Unknown,
    Disabled,
    Quarantined,
    /// Kept out of the routes, with no time set for its return.
    Unrouted,
    /// Down, though it once had a peer.
    Lost,
    Unused,
    Stale,
    Active,
    Init,
    Armed,
}

impl LinkState {
    pub fn of(fabric: &Fabric, at: PortRef) -> Self {
        let port = &fabric[at];
        let ends = || [Some(at), port.peer].into_iter().flatten();
        if !port.known {
            Self::Unknown
        } else if port.physical_state == PhysicalState::DISABLED {
            Self::Disabled
        } else if let Some(exclusion) = ends().find_map(|end| fabric[end].excluded.as_ref()) {
            if exclusion.until.is_some() { Self::Quarantined } else { Self::Unrouted }
        } else if !port.is_up() {
            if port.lost.is_some() { Self::Lost } else { Self::Unused }
        } else if ends().any(|end| fabric[end.node].stale) {
            Self::Stale
        } else if port.is_active() {
            Self::Active
        } else if port.state == PortState::INIT {
            Self::Init
        } else {
            Self::Armed
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Unknown => "Unknown",
            Self::Disabled => "Disabled",
            Self::Quarantined => "Quarantined",
            Self::Unrouted => "Unrouted",
            Self::Lost | Self::Unused => "Down",
            Self::Stale => "Stale",
            Self::Active => "Active",
            Self::Init => "Init",
            Self::Armed => "Armed",
        }
    }

    /// At most [`STATE_WIDTH`] wide.
    pub fn short_word(self) -> &'static str {
        if self == Self::Quarantined { "Quarant." } else { self.word() }
    }

    pub fn style(self, theme: &Theme) -> Style {
        match self {
            Self::Disabled => theme.accent,
            Self::Lost => theme.bad,
            Self::Unused => theme.dim,
            Self::Active => theme.good,
            Self::Unknown | Self::Quarantined | Self::Unrouted | Self::Stale | Self::Init | Self::Armed => {
                theme.warning
            }
        }
    }
}

pub fn link_state(state: &State, at: PortRef) -> Line<'static> {
    let link = LinkState::of(&state.fabric, at);
    Line::styled(link.short_word(), link.style(&state.theme))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_firmwares_own_words_are_taken_off_a_name() {
        let plain = |name: &str| plain(&name.into(), Guid(7));
        assert_eq!(plain("MF0;LG27-02:MQM8700/U1"), "LG27-02");
        assert_eq!(plain("MF0;core:CS7500/L05/U1"), "MF0;core:CS7500/L05/U1");
        assert_eq!(plain("cn1 mlx5_1 "), "cn1 mlx5_1");
        assert_eq!(plain(" "), "0x0000000000000007");
    }
}
