//! The table of a cable: a row for each fact and counter, and a half for each end.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::api::counters::{Counter, Detail, Freshness, PortCounters, Scores, Window, units};
use crate::model::fabric::{LinkState, PortRef};
use crate::types::{FabricKind, PhysicalState, PortId};
use crate::ui::state::State;
use crate::ui::theme::Theme;
use crate::ui::widgets::{Column, Columns};
use crate::ui::{cells, text};

/// From this width on, counters go by perfquery's names.
const ROOMY: u16 = 96;
/// Below these, a total and a rise are written to the last digit.
const EXACT_TOTAL_BELOW: u64 = 10_000_000;
const EXACT_RISE_BELOW: u64 = 100_000;

pub struct End<'a> {
    /// None if there is no cable.
    pub id: Option<PortId>,
    pub counters: Option<&'a PortCounters>,
}

pub struct Ends<'a> {
    state: &'a State,
    ends: [End<'a>; 2],
    roomy: bool,
    halves: Columns<'static>,
    figures: Columns<'static>,
}

impl<'a> Ends<'a> {
    pub fn new(state: &'a State, ends: [End<'a>; 2], width: u16) -> Self {
        let roomy = width >= ROOMY;
        let label = if roomy { 28 } else { 16.min(width / 4) };
        let half = (width.saturating_sub(label + 6) / 2).clamp(1, 44);
        let rule = Column::left("", 1);
        let end = Column::left("", half).keeping_end();
        let halves = Columns::fit(&[Column::left("", label), rule, end, rule, end], label + 6 + 2 * half);
        let figures = [
            Column::right("", 9).up_to(18),
            Column::right("", 7).up_to(12).optional(1),
            Column::right("", 9).up_to(12),
        ];
        Self { state, ends, roomy, halves, figures: Columns::fit(&figures, half) }
    }

    fn row(&self, label: Line<'static>, [near, far]: [Line<'static>; 2]) -> Line<'static> {
        let rule = || Line::styled("│", self.state.theme.faint);
        self.halves.line([label, rule(), near, rule(), far])
    }

    fn fact(&self, label: &'static str, fact: impl Fn(&End, PortRef) -> Line<'static>) -> Line<'static> {
        let of = |end: &End| Some(fact(end, self.state.fabric.find(end.id?)?));
        self.row(Line::styled(label, self.state.theme.dim), self.ends.each_ref().map(|end| of(end).unwrap_or_default()))
    }

    /// Who the ends are, and how they are.
    pub fn head(&self) -> Vec<Line<'static>> {
        let state = self.state;
        let theme = &state.theme;
        let [near, far] = &self.ends;
        let name = |end: &End, other: &End| match (end.id, other.id.and_then(|id| state.fabric.find(id))) {
            (Some(id), _) if state.port(id).is_some() => cells::label(state, id).style(theme.strong),
            (Some(_), Some(other)) => cells::peer(state, other),
            _ => Line::styled("no cable", theme.dim),
        };
        let address = |_: &End, at: PortRef| {
            let lid = state.fabric.lid(at);
            let lid = if lid.is_assigned() { lid.to_string() } else { "no LID".into() };
            format!("{lid} · {}", state.fabric[at.node].guid).into()
        };
        let mut rows = vec![
            self.row(Line::styled("Port", theme.dim), [name(near, far), name(far, near)]),
            self.fact("LID, GUID", address),
            self.fact("State", |end, at| self.condition(end, at)),
        ];
        if state.fabric.kind() == FabricKind::OmniPath {
            rows.extend(self.omni_path_facts());
        }
        rows
    }

    fn omni_path_facts(&self) -> [Line<'static>; 3] {
        let State { theme, fabric, .. } = self.state;
        let unknown = || Line::styled("–", theme.dim);
        let judged = |text: String, is_bad: bool| if is_bad { Line::styled(text, theme.warning) } else { text.into() };
        let signal = |end: &End, at: PortRef| match (end.counters.and_then(|counters| counters.scores), fabric[at].link)
        {
            (Some(Scores { quality, .. }), Some(link)) if fabric[at].is_up() => {
                let text = format!("{quality} of 5 · {} out, {} in", link.lanes_sending, link.lanes_receiving);
                judged(text, quality < 4 || link.is_downgraded())
            }
            _ => unknown(),
        };
        let scores = |end: &End, _| match end.counters.and_then(|counters| counters.scores) {
            Some(Scores { integrity, congestion, .. }) => {
                let shown = congestion.map_or("–".into(), |score| units::count(score as f64));
                let text = format!("integrity {} · cong. {shown}", units::count(integrity as f64));
                judged(text, integrity.max(congestion.unwrap_or(0)) >= 100)
            }
            None => unknown(),
        };
        let why_down = |_: &End, at: PortRef| {
            fabric[at].link.and_then(|link| link.why_down()).map_or_else(unknown, |reason| reason.to_string().into())
        };
        [self.fact("Quality, lanes", signal), self.fact("Scores", scores), self.fact("Last went down", why_down)]
    }

    /// The link's state, and after it the physical state or, if they are stale, the age of the counters.
    fn condition(&self, end: &End, at: PortRef) -> Line<'static> {
        let State { theme, fabric, .. } = self.state;
        let port = &fabric[at];
        let link = LinkState::of(fabric, at);
        let mut line = Line::from(Span::styled(link.word(), cells::link_style(theme, link)));
        if let Some(counters) = end.counters
            && counters.freshness == Freshness::Stale
            && port.is_up()
        {
            let age = counters.read_at.map_or("no counters".into(), |time| format!("last read {}", text::clock(time)));
            line.push_span(Span::styled(format!(" · {age}"), theme.warning));
        } else if port.physical_state != PhysicalState::DISABLED {
            line.push_span(Span::styled(format!(" · {}", port.physical_state), theme.dim));
        }
        line
    }

    pub fn titles(&self) -> Line<'static> {
        let window = match self.state.window() {
            Window::Last(span) => units::span(span),
            Window::Since(_) => "Zeroed".into(),
        };
        let style = self.state.theme.accent;
        let titles =
            || self.figures.line(["Total", &window, "Rate"].map(|title| Line::styled(title.to_owned(), style)));
        self.row(Line::styled("Counter", style), [titles(), titles()])
    }

    /// Traffic first, then the faults that have ever been counted, so that a small screen shows what matters.
    pub fn counters(&self) -> Vec<Line<'static>> {
        let theme = &self.state.theme;
        let values = |counter: Counter| self.ends.iter().filter_map(move |end| end.counters?[counter]);
        let mut counters: Vec<Counter> = Counter::of(self.state.fabric.kind()).collect();
        counters.sort_by_key(|&counter| match counter {
            Counter::XmitData | Counter::RcvData => 0,
            _ if counter.is_fault() && values(counter).any(|value| value.total > 0 || value.delta > 0) => 1,
            Counter::XmitWait | Counter::XmitPackets | Counter::RcvPackets => 2,
            _ if counter.is_fault() => 3,
            _ => 4,
        });
        let rows = counters.into_iter().map(|counter| {
            let label = if self.roomy { counter.name().into() } else { text::capitalised(counter.label()) };
            let rising = counter.is_fault() && values(counter).any(|value| value.delta > 0);
            let label = if rising { Line::styled(label, theme.bad) } else { label.into() };
            self.row(label, self.ends.each_ref().map(|end| self.figures.line(self.counter_cells(end, counter))))
        });
        rows.collect()
    }

    fn counter_cells(&self, end: &End, counter: Counter) -> Vec<Line<'static>> {
        let theme = &self.state.theme;
        let Some(counters) = end.counters.filter(|counters| counters.freshness != Freshness::Unread) else {
            return Vec::new();
        };
        let Some(value) = counters[counter] else {
            return vec![Line::styled(if counters.freshness == Freshness::Stale { "stale" } else { "n/a" }, theme.dim)];
        };
        let amount = |number: u64, exact_below: u64| match counter.bytes_each() {
            Some(bytes) => units::bytes(number as f64 * bytes as f64),
            None if number < exact_below => text::count(number),
            None => units::count(number as f64),
        };
        let total = Line::styled(amount(value.total, EXACT_TOTAL_BELOW), dim_if_zero(theme, value.total));
        let rise = match value.delta {
            0 if value.saturated => Line::styled("?", theme.warning),
            0 => Line::styled("0", theme.dim),
            rise if counter.is_fault() => Line::styled(format!("+{}", amount(rise, EXACT_RISE_BELOW)), theme.bad),
            rise => amount(rise, EXACT_RISE_BELOW).into(),
        };
        vec![total, rise, cells::speed(theme, Some(counters), counter)]
    }

    /// The lesser facts, and the counters that are read only on demand.
    pub fn details(&self, details: [&[Detail]; 2]) -> Vec<Line<'static>> {
        let State { theme, fabric, .. } = self.state;
        let or_unknown = |text: Option<String>| text.map_or_else(|| Line::styled("–", theme.dim), Line::from);
        let mut rows = vec![
            self.fact("Description", |_, at| fabric[at.node].description.to_string().into()),
            self.fact("Port GUID", |_, at| fabric[at.node].end_port(at.number).guid.to_string().into()),
            self.fact("Vendor, device", |_, at| {
                format!("{:#x}, {:#x}", fabric[at.node].vendor_id, fabric[at.node].device_id).into()
            }),
            self.fact("Best rate", |_, at| {
                or_unknown(fabric[at].abilities.best_with(fabric[at].abilities).map(|rate| rate.to_string()))
            }),
            self.fact("MTU", |_, at| or_unknown(fabric[at].mtu_bytes.map(|bytes| bytes.to_string()))),
            self.fact("Last cleared", |end, _| {
                or_unknown(end.counters.and_then(|counters| counters.cleared_at).map(text::clock))
            }),
        ];
        let longer = details.into_iter().max_by_key(|list| list.len()).unwrap_or_default();
        rows.extend(longer.iter().map(|Detail { name, .. }| {
            let total = |list: &[Detail]| match list.iter().find(|detail| detail.name == *name) {
                Some(Detail { saturated: true, .. }) => Line::styled("saturated", theme.warning),
                Some(&Detail { total: Some(total), .. }) => Line::styled(text::count(total), dim_if_zero(theme, total)),
                Some(_) => Line::styled("n/a", theme.dim),
                None => Line::default(),
            };
            let label = if self.roomy { name } else { name.trim_start_matches("Port") };
            self.row(label.to_owned().into(), details.map(total))
        }));
        rows
    }
}

fn dim_if_zero(theme: &Theme, number: u64) -> Style {
    if number == 0 { theme.dim } else { Style::new() }
}
