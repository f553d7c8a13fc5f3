//! Draws the rows that are on screen.

use std::cmp::Reverse;
use std::iter::Peekable;
use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span, Text};
use tui_tree_widget::{Tree, TreeItem, TreeState};

use super::outline::{Group, Outline, Row};
use crate::api::counters::Rollup;
use crate::api::health::Severity;
use crate::model::fabric::{Node, PortRef};
use crate::types::PortId;
use crate::ui::convert::to_cells;
use crate::ui::counters::PortReadings;
use crate::ui::state::State;
use crate::ui::views::port_row::{PortRow, columns};
use crate::ui::widgets::{Column, Columns, Cursor, lines, padded, take_rows};
use crate::ui::{cells, text};

const COLUMNS: [Column; 8] = columns![Column::left("  Switch, port and peer", 23).up_to(44).keeping_end()];
/// What the widget puts before a row for each level, and for a branch's arrow.
const INDENT: u16 = 2;

pub struct Rows<'a> {
    pub outline: &'a Outline,
    pub readings: &'a PortReadings,
    pub state: &'a State,
}

type Item = TreeItem<'static, usize>;

impl Rows<'_> {
    pub fn draw(&self, frame: &mut Frame, mut area: Rect, cursor: &mut Cursor) {
        let theme = &self.state.theme;
        let rows = &self.outline.rows;
        let split = |area| padded(area).layout(&Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]));
        let [_, mut head] = split(take_rows(&mut area, 1));
        let columns = Columns::fit(&COLUMNS, head.width);
        lines(frame, &mut head, [columns.header(theme)]);

        let [mut gutter, body] = split(area);
        let shown = cursor.show(area, rows.len());
        lines(frame, &mut gutter, rows[shown.clone()].iter().map(|&row| self.signs(row)));
        let mut opened = TreeState::default();
        let items = self.branch(&mut shown.peekable(), &mut Vec::new(), &mut opened, &columns);
        let tree = Tree::new(&items).expect("each row has its own index");
        let tree = tree.node_closed_symbol("▸ ").node_open_symbol("▾ ").node_no_children_symbol("");
        frame.render_stateful_widget(tree, body, &mut opened);
        cursor.highlight(frame, theme);
        cursor.scrollbar(frame, theme, rows.len());
    }

    /// The items under `path`. The widget walks all that it is given, so it gets the rows on screen alone, beneath
    /// ancestors of no height.
    fn branch(
        &self,
        shown: &mut Peekable<Range<usize>>,
        path: &mut Vec<usize>,
        opened: &mut TreeState<usize>,
        columns: &Columns,
    ) -> Vec<Item> {
        let rows = &self.outline.rows;
        let mut items = Vec::new();
        while let Some(&index) = shown.peek()
            && rows[index].depth() >= path.len()
        {
            let row = rows[index];
            // A deeper row than expected has an ancestor above the screen.
            let is_on_screen = row.depth() == path.len();
            let mut text = Text::default();
            if is_on_screen {
                shown.next();
                let has_arrow = row.port().is_none();
                let indent = INDENT * (to_cells(row.depth()) + u16::from(has_arrow));
                text = columns.indented(indent).line(self.cells(row)).into();
            }
            path.push(index);
            let mut children = self.branch(shown, path, opened, columns);
            if !is_on_screen || self.outline.is_open(index) {
                opened.open(path.clone());
            }
            if children.is_empty() && row.port().is_none() {
                // The widget draws an arrow only for an item with a child. This child is never seen.
                children.push(TreeItem::new_leaf(0, " "));
            }
            path.pop();
            items.push(TreeItem::new(index, text, children).expect("each row has its own index"));
        }
        items
    }

    fn signs(&self, row: Row) -> Line<'static> {
        let port = if let Row::Node(guid) = row { Some(PortId { guid, port: 0 }) } else { row.port() };
        [cells::mark(&self.state.theme, self.worst(row))]
            .into_iter()
            .chain(port.map(|port| cells::tick(self.state, port)))
            .collect()
    }

    fn worst(&self, row: Row) -> Option<Severity> {
        let state = self.state;
        let of_port = |port| state.fault(state.fabric.find(port)?);
        match row {
            Row::Group(Group::Pinned) => state.pins.iter().copied().filter_map(of_port).max(),
            Row::Group(group) => self.outline.totals.get(&group)?.worst,
            Row::Node(guid) => state.health.of_node(guid),
            Row::Pin(port) | Row::Port(port) => of_port(port),
        }
    }

    fn cells(&self, row: Row) -> Vec<Line<'static>> {
        let State { theme, fabric, .. } = self.state;
        match (row, row.port().and_then(|port| fabric.find(port))) {
            (Row::Group(group), _) => self.group(group),
            (Row::Node(guid), _) => fabric.node_id(guid).map(|id| self.node(&fabric[id])).unwrap_or_default(),
            (Row::Pin(port), Some(at)) => {
                // People pin an adapter by its switch's port, and know it by its own name.
                let known = self.state.adapter_end(at).map_or(port, |adapter| fabric.id(adapter));
                self.port(cells::label(self.state, known), at)
            }
            (Row::Port(port), Some(at)) => {
                let peer = cells::peer(self.state, at);
                let mut name = Line::from(Span::styled(format!("{:>2} ", port.port), theme.accent)).style(peer.style);
                name.extend(peer.spans);
                self.port(name, at)
            }
            (Row::Pin(port) | Row::Port(port), None) => vec![port.to_string().into(), Line::styled("Gone", theme.bad)],
        }
    }

    fn port(&self, name: Line<'static>, at: PortRef) -> Vec<Line<'static>> {
        [name].into_iter().chain(PortRow::new(self.state, self.readings, at).cells()).collect()
    }

    fn group(&self, group: Group) -> Vec<Line<'static>> {
        let theme = &self.state.theme;
        let totals = self.outline.totals.get(&group).copied().unwrap_or_default();
        let (name, count) = match group {
            Group::Pinned => ("Pinned".into(), text::plural(self.state.pins.len(), "port")),
            Group::Tier(Reverse(tier)) => match text::tier_heading(tier) {
                Some(name) => (name.into(), format!("{} in tier {tier}", text::count(totals.nodes as u64))),
                None => (format!("Tier {tier}"), text::plural(totals.nodes, "switch")),
            },
            Group::Unswitched => ("No switch".into(), text::plural(totals.nodes, "node")),
        };
        let name = Line::from(vec![Span::styled(name, theme.key), Span::styled(format!(" {count}"), theme.dim)]);
        [name, Line::default(), Line::default()].into_iter().chain(self.rollup(totals.rollup)).collect()
    }

    fn node(&self, node: &Node) -> Vec<Line<'static>> {
        let State { theme, health, summary, .. } = self.state;
        let mut name = Line::from(Span::styled(cells::name(node), theme.strong));
        if let Some((marks, worst)) = health.marks.get(&node.guid).zip(health.of_node(node.guid)) {
            name.push_span(Span::styled(format!(" {}{}", theme.mark(worst).content, marks.len()), theme.level(worst)));
        }
        let all = node.ports.len() - 1;
        let up = node.ports[1..].iter().filter(|port| port.is_active()).count();
        let ports_up = if node.stale {
            Line::styled("Stale", theme.warning)
        } else {
            // With three digits the word no longer fits the column.
            Line::styled(format!("{up}/{all}{}", if all < 100 { " up" } else { "" }), theme.dim)
        };
        let lid = if node.is_switch() { format!("LID {}", node.ports[0].lid) } else { String::new() };
        let figures = self.rollup(summary.switches.get(&node.guid).copied());
        [name, ports_up, Line::styled(lid, theme.dim)].into_iter().chain(figures).collect()
    }

    fn rollup(&self, rollup: Option<Rollup>) -> Vec<Line<'static>> {
        let theme = &self.state.theme;
        let Some(Rollup { traffic, peak_load, errors, .. }) = rollup.filter(|sums| sums.fresh > 0 || sums.errors > 0)
        else {
            return Vec::new();
        };
        let sent = cells::bit_rate(theme, traffic.xmit);
        let received = cells::bit_rate(theme, traffic.rcv);
        let wait = if traffic.wait.is_some() { cells::wait(theme, traffic) } else { Line::default() };
        vec![cells::load(theme, peak_load), sent, received, wait, cells::errors(theme, errors)]
    }
}
