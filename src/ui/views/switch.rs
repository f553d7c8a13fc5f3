//! A switch's page: its ports in a table that sorts.

use std::cmp::Ordering;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::describe;
use super::phy::Hardware;
use super::port_row::{self, PortRow, columns};
use crate::api::filter::{self, Filter};
use crate::model::fabric::{NodeId, PortRef, tier_name};
use crate::types::{Guid, PortId, PortNumber};
use crate::ui::context::Context;
use crate::ui::counters::{NodeLoads, PortReadings};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, listing, padded, pane, placeholder, table};
use crate::ui::{cells, text};

const COLUMNS: [Column; 9] = columns![Column::right("Port", 5), Column::left("Peer", 16).up_to(44).keeping_end()];

/// In place of the first, where the box has labels such as `19/2`.
const LABELLED_PORT: Column = Column::left("  Port", 12);

/// In the order of the columns.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Port,
    Peer,
    State,
    Link,
    Load,
    Sent,
    Received,
    Wait,
    Errors,
}

impl Order {
    const ALL: [Self; COLUMNS.len()] = [
        Self::Port,
        Self::Peer,
        Self::State,
        Self::Link,
        Self::Load,
        Self::Sent,
        Self::Received,
        Self::Wait,
        Self::Errors,
    ];

    /// Whether the highest comes first, until the operator reverses it.
    fn descends(self) -> bool {
        matches!(self, Self::Load | Self::Sent | Self::Received | Self::Wait | Self::Errors)
    }
}

/// What a port sorts by.
enum SortKey {
    Figure(f64),
    Text(String),
    /// It comes last, whichever way the order runs.
    Missing,
}

impl SortKey {
    fn compare(&self, other: &Self, descending: bool) -> Ordering {
        let order = match (self, other) {
            (Self::Figure(a), Self::Figure(b)) => a.total_cmp(b),
            (Self::Text(a), Self::Text(b)) => text::natural_order(a, b),
            _ => return matches!(self, Self::Missing).cmp(&matches!(other, Self::Missing)),
        };
        if descending { order.reverse() } else { order }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    FullScreen,
    /// Beside the tree, where it takes no keys.
    Preview,
}

pub struct SwitchPage {
    guid: Guid,
    placement: Placement,
    ports: Vec<PortNumber>,
    cursor: Cursor,
    order: Order,
    reversed: bool,
    reordered: bool,
    filter: Filter,
    readings: PortReadings,
    loads: NodeLoads,
    hardware: Hardware,
}

#[derive(Clone, Copy)]
pub enum Key {
    Sort,
    Reverse,
    FaultsOnly,
}

impl SwitchPage {
    pub fn new(guid: Guid, placement: Placement) -> Self {
        Self {
            guid,
            placement,
            ports: Vec::new(),
            cursor: Cursor::default(),
            order: Order::Port,
            reversed: false,
            reordered: false,
            filter: Filter::default(),
            readings: PortReadings::default(),
            loads: NodeLoads::default(),
            hardware: Hardware::default(),
        }
    }

    fn sort_by_column(&mut self, further: usize) {
        self.order = Order::ALL[(self.order as usize + further) % Order::ALL.len()];
        self.reversed = false;
        self.reordered = true;
    }

    fn is_descending(&self) -> bool {
        self.order.descends() != self.reversed
    }

    fn sort_key(&self, state: &State, at: PortRef) -> SortKey {
        let row = PortRow::new(state, &self.readings, at);
        let traffic = row.counters.map(|counters| counters.traffic).unwrap_or_default();
        let figure = match self.order {
            Order::Port => Some(at.number.into()),
            Order::Peer => {
                let peer = cells::peer(state, at).to_string();
                return if peer.is_empty() { SortKey::Missing } else { SortKey::Text(peer) };
            }
            Order::State => Some(state.fabric[at].state.0.into()),
            Order::Link => state.fabric[at].rate.and_then(|rate| rate.bits_per_second()).map(|bits| bits as f64),
            Order::Load => row.load().map(f64::from),
            Order::Sent => traffic.xmit,
            Order::Received => traffic.rcv,
            Order::Wait => traffic.wait.map(|_| traffic.stall()),
            Order::Errors => row.errors.map(|rise| rise as f64),
        };
        figure.map_or(SortKey::Missing, SortKey::Figure)
    }

    fn list(&mut self, state: &State, node: NodeId) {
        let all = state.fabric[node].ports[1..].iter().map(|port| PortRef::new(node, port.number));
        let passed = all.filter(|&at| state.passes(&self.filter, &self.loads.loads, at));
        let mut keyed: Vec<_> = passed.map(|at| (self.sort_key(state, at), at.number)).collect();
        keyed.sort_by(|(a, _), (b, _)| a.compare(b, self.is_descending()));
        let selected = self.ports.get(self.cursor.index()).copied();
        self.ports = keyed.into_iter().map(|(_, number)| number).collect();
        let place = self.ports.iter().position(|&number| Some(number) == selected);
        if std::mem::take(&mut self.reordered) {
            return self.cursor.restart(self.ports.len(), place);
        }
        // As figures change the cursor moves, and the list holds still.
        self.cursor.follow(self.ports.len(), None);
        self.cursor.select(place.unwrap_or(self.cursor.index()));
    }

    fn facts(&self, state: &State, node: NodeId) -> Line<'static> {
        let switch = &state.fabric[node];
        let up = switch.ports[1..].iter().filter(|port| port.is_active()).count();
        let address = describe::address(state, PortRef::new(node, 0));
        let tier = match tier_name(switch.tier) {
            Some(name) => format!("{name}, tier {}", switch.tier),
            None => format!("tier {}", switch.tier),
        };
        let facts = format!("{address} · {tier} · {up} of {} ports Active", switch.ports.len() - 1);
        Line::styled(facts, state.theme.dim)
    }
}

impl Keys for SwitchPage {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Sort, &["o"], "order", "Sort by the next column, as does →"),
        bind(Key::Reverse, &["O"], "", "Reverse the order"),
        bind(Key::FaultsOnly, &["f"], "faults", "Show only what is faulty, or all"),
    ];

    fn act(&mut self, key: Key, _: &mut Context) {
        match key {
            Key::Sort => self.sort_by_column(1),
            Key::Reverse => {
                self.reversed = !self.reversed;
                self.reordered = true;
            }
            Key::FaultsOnly => self.filter.faults_only = !self.filter.faults_only,
        }
    }
}

impl View for SwitchPage {
    fn update(&mut self, cx: &mut Context) {
        let Some(node) = cx.state.fabric.node_id(self.guid) else { return self.ports.clear() };
        let all = cx.state.fabric[node].ports[1..].iter().map(|port| PortId { guid: self.guid, port: port.number });
        let watched = port_row::watched(&cx.state, all);
        if self.filter.needs_loads() {
            self.loads.watch(cx, Some(watched.iter().map(|port| port.guid).collect()));
        }
        self.readings.watch(cx, watched, 0);
        self.hardware.watch(cx, self.guid);
        self.list(&cx.state, node);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let Some(node) = state.fabric.node_id(self.guid) else {
            let area = pane(frame, area, theme, &self.guid.to_string(), "");
            return placeholder(frame, area, theme.warning, "This switch is not on the fabric now");
        };
        let faults = if self.filter.faults_only { "faults only · " } else { "" };
        let note = format!("{faults}errors: {}", state.window_label());
        let mut area = pane(frame, area, theme, &state.fabric.node_label(node), &note);
        let mut top = padded(area);
        lines(frame, &mut top, [self.facts(state, node)]);
        if !state.zoomed {
            let hardware = self.hardware.lines(state, top.width);
            lines(frame, &mut top, hardware);
            let findings = describe::findings(state, PortId { guid: self.guid, port: 0 }, top.width);
            lines(frame, &mut top, findings.into_iter().take(usize::from(area.height) / 8));
        }
        area = Rect { y: top.y, height: top.height, ..area };
        if self.ports.is_empty() {
            return placeholder(frame, area, theme.dim, "No port here matches");
        }

        let arrow = if self.is_descending() { "▼" } else { "▲" };
        let sorted = self.order as usize;
        let mut columns = COLUMNS;
        let faceplate = state.fabric[node].faceplate();
        if faceplate.is_some() {
            columns[0] = LABELLED_PORT;
        }
        let title = format!("{}{arrow}", columns[sorted].title);
        if self.placement == Placement::FullScreen {
            columns[sorted] = columns[sorted].optional(0);
            columns[sorted].title = &title;
        }
        let row = |index: usize| {
            let at = PortRef::new(node, self.ports[index]);
            let number = format!("{:>3}", at.number);
            let label = faceplate.and_then(|faceplate| faceplate.label(at.number)).map(|label| format!(" ({label})"));
            let number = Line::from(vec![
                cells::mark(theme, state.fault(at)),
                cells::tick(state, state.fabric.id(at)),
                Span::styled(number, theme.accent),
                Span::styled(label.unwrap_or_default(), theme.dim),
            ]);
            let mut row = vec![number, cells::peer(state, at)];
            row.extend(PortRow::new(state, &self.readings, at).cells());
            row
        };
        match self.placement {
            Placement::Preview => listing(frame, area, theme, &columns, (0..self.ports.len()).map(row)),
            Placement::FullScreen => table(frame, area, theme, &columns, &mut self.cursor, self.ports.len(), row),
        }
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        match motion {
            Motion::Left => self.sort_by_column(Order::ALL.len() - 1),
            Motion::Right => self.sort_by_column(1),
            _ => self.cursor.go(motion),
        }
    }

    fn port(&self, _: &State) -> Option<PortId> {
        self.ports.get(self.cursor.index()).map(|&port| PortId { guid: self.guid, port })
    }

    fn lists_ports(&self) -> bool {
        true
    }

    fn passing(&self, _: &State) -> Vec<PortId> {
        self.ports.iter().map(|&port| PortId { guid: self.guid, port }).collect()
    }

    fn subject(&self) -> Option<PortId> {
        Some(PortId { guid: self.guid, port: 0 })
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some(filter::EXAMPLES)
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter.set(text)
    }
}
