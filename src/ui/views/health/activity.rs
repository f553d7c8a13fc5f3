//! What fills the room that findings leave: the latest events and the busiest ports.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::model::event::{Event, EventKind};
use crate::ui::state::State;
use crate::ui::widgets::{Column, lines, listing, padded, pane, placeholder};
use crate::ui::{cells, text};

const BUSIEST: [Column; 4] = [
    Column::left("Out of", 14).up_to(30).keeping_end(),
    Column::left("Into", 14).up_to(30).keeping_end(),
    Column::left("Load", cells::LOAD_WIDTH),
    Column::right("Sent", 9).optional(1),
];

pub fn draw_events(frame: &mut Frame, area: Rect, state: &State) {
    let theme = &state.theme;
    let mut area = padded(pane(frame, area, theme, "Latest events", "more under 7"));
    let events = state.events.since(0).rev().filter(|event| !matches!(event.kind, EventKind::Sweep | EventKind::Trap));
    let line = |event: &Event| {
        let time = Span::styled(format!("{} ", text::clock(event.time)), theme.dim);
        Line::from(vec![time, theme.mark(event.level), " ".into(), event.message().into()])
    };
    let mut events = events.map(|event| line(event)).peekable();
    if events.peek().is_none() {
        placeholder(frame, area, theme.dim, "Nothing has happened yet");
    }
    lines(frame, &mut area, events);
}

pub fn draw_busiest(frame: &mut Frame, area: Rect, state: &State) {
    let State { theme, summary, .. } = state;
    let area = pane(frame, area, theme, "Busiest ports", "more under 4");
    if summary.busiest.is_empty() {
        let why = if summary.round < 2 { "No rates yet" } else { "The fabric is idle" };
        return placeholder(frame, area, theme.dim, why);
    }
    let rows = summary.busiest.iter().map(|ranked| {
        let peer = state.port(ranked.port).map(|(at, _)| cells::peer(state, at)).unwrap_or_default();
        let load = cells::load(theme, ranked.load);
        let sent = cells::bit_rate(theme, ranked.traffic.xmit);
        vec![cells::label(state, ranked.port), peer, load, sent]
    });
    listing(frame, area, theme, &BUSIEST, rows);
}
