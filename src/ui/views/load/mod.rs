//! Where congestion starts and whom it holds up, and the ports that send and wait most.

mod tree;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::parts::{Panes, WIDE, cable, explain_no_fabric, joined, label_column};
use crate::api::counters::{Counter, RankedPort, Summary, Traffic};
use crate::api::health::Health;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::convert::to_cells;
use crate::ui::counters::PortReadings;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::state::{ChangeDetector, State};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, lines, padded, placeholder, table, take_rows, wrap};
use crate::ui::{cells, text};

const CONGESTION: usize = 0;
const BUSIEST: usize = 1;
const STALLED: usize = 2;
const TITLES: [(usize, &str); 3] = [(CONGESTION, "Congestion"), (BUSIEST, "Busiest"), (STALLED, "Most stalled")];

#[derive(Default)]
pub struct LoadView {
    seen_summary: ChangeDetector<Summary>,
    seen_health: ChangeDetector<Health>,
    filter: String,
    filter_changed: bool,
    tree: Vec<tree::Row>,
    /// The widest labels in the tree: of a port with its branch, and of a peer.
    port_width: usize,
    peer_width: usize,
    busiest: Vec<RankedPort>,
    stalled: Vec<RankedPort>,
    panes: Panes<3>,
    /// The lists in which the operator has moved. In the others the selection is whatever comes first.
    moved: [bool; 3],
    readings: PortReadings,
}

#[derive(Clone, Copy)]
pub enum Key {
    NextList,
    Root,
}

impl Keys for LoadView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::NextList, &["→", "l"], "next list", "Go to the next list"),
        bind(Key::Root, &["c"], "cause", "Go to where this port's stall starts"),
    ];

    fn offers(&self, key: Key) -> bool {
        matches!(key, Key::NextList) || self.root_row().is_some()
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match (key, self.root_row()) {
            (Key::Root, Some(row)) => {
                self.panes.focus = CONGESTION;
                self.moved[CONGESTION] = true;
                self.panes.cursor().select(row);
            }
            _ => self.go(Motion::Right, cx),
        }
    }
}

impl LoadView {
    fn ranking(&self, list: usize) -> &[RankedPort] {
        if list == BUSIEST { &self.busiest } else { &self.stalled }
    }
    fn ports(&self, list: usize) -> Vec<PortId> {
        match list {
            CONGESTION => self.tree.iter().map(|row| row.port).collect(),
            _ => self.ranking(list).iter().map(|ranked| ranked.port).collect(),
        }
    }

    fn selected(&self, list: usize) -> Option<PortId> {
        let index = self.panes.cursors[list].index();
        match list {
            CONGESTION => self.tree.get(index).map(|row| row.port),
            _ => self.ranking(list).get(index).map(|ranked| ranked.port),
        }
    }

    /// Where in the tree the selected port's stall starts, unless that is selected already.
    fn root_row(&self) -> Option<usize> {
        let list = self.panes.focus;
        let index = self.panes.index();
        let root = match list {
            CONGESTION => self.tree.get(index).map(|row| row.root).filter(|&root| Some(root) != self.selected(list)),
            _ => self.ranking(list).get(index)?.root,
        };
        self.tree.iter().position(|row| Some(row.port) == root)
    }

    fn list(&mut self, state: &State) {
        let before = TITLES.map(|(list, _)| self.selected(list));
        let admits = |port: PortId| {
            let label = || state.port(port).map(|(at, _)| state.fabric.cable_label(at)).unwrap_or_default();
            self.filter.is_empty() || text::contains_all(&label(), &self.filter)
        };
        self.tree = tree::rows(state, admits);
        self.port_width = 0;
        self.peer_width = 0;
        for row in &self.tree {
            let port_width = row.branch.chars().count().max(2) + cells::label(state, row.port).width();
            let peer_width = state.port(row.port).map_or(0, |(at, _)| cells::peer(state, at).width());
            self.port_width = self.port_width.max(port_width);
            self.peer_width = self.peer_width.max(peer_width);
        }
        let admitted = |ranking: &[RankedPort]| ranking.iter().copied().filter(|ranked| admits(ranked.port)).collect();
        self.busiest = admitted(&state.summary.busiest);
        self.stalled = admitted(&state.summary.stalled);
        // With no congestion to look at, the keys belong to the ranking.
        if self.moved == [false; 3] {
            self.panes.focus = if self.tree.is_empty() { BUSIEST } else { CONGESTION };
        }
        for (list, before) in before.into_iter().enumerate() {
            let before = if self.moved[list] { before } else { None };
            // A port that drops out of a ranking stays beneath it while it is selected, with its live figures.
            if let Some(port) = before
                && list != CONGESTION
                && admits(port)
                && !self.ports(list).contains(&port)
            {
                let ranking = if list == BUSIEST { &mut self.busiest } else { &mut self.stalled };
                ranking.push(RankedPort { port, traffic: Traffic::default(), load: None, root: None });
            }
            let ports = self.ports(list);
            let found = before.map_or(Some(0), |port| ports.iter().position(|&listed| listed == port));
            self.panes.cursors[list].follow(ports.len(), found);
        }
    }

    fn draw_tree(&mut self, frame: &mut Frame, area: Rect, state: &State, titles: &[(usize, &str)]) {
        let theme = &state.theme;
        let roots = self.tree.iter().filter(|row| row.port == row.root).count();
        let note = if roots > 0 { text::plural(roots, "hot spot") } else { String::new() };
        let mut area = self.panes.open(frame, area, theme, CONGESTION, titles, &note);
        let Some(selected) = self.tree.get(self.panes.cursors[CONGESTION].index()) else {
            return self.say_why_empty(frame, area, state, "✓ No congestion: no port is held up");
        };
        if let Some(finding) = tree::hot_spots(state).find(|finding| finding.ports.first() == Some(&selected.root)) {
            let mut words = wrap(&text::capitalised(&finding.message), area.width.saturating_sub(2), theme.warning);
            words.truncate(usize::from(area.height / 3));
            lines(frame, &mut padded(take_rows(&mut area, words.len())), words);
        }
        let columns = [
            Column::left("Out of", to_cells(self.port_width.clamp(6, 22)))
                .up_to(to_cells(self.port_width.min(64)))
                .keeping_end(),
            label_column("Into", self.peer_width),
            Column::left("Role", 6),
            Column::left("Link", 9).optional(3),
            Column::left("Load", cells::LOAD_WIDTH).optional(1),
            Column::right("Sent", 9).optional(2),
            Column::right("Wait", 9),
        ];
        table(frame, area, theme, &columns, &mut self.panes.cursors[CONGESTION], self.tree.len(), |index| {
            let row = &self.tree[index];
            let Some((at, _)) = state.port(row.port) else { return vec![cells::label(state, row.port)] };
            let counters = self.readings.get(row.port);
            let (branch, role) = if row.port == row.root {
                (Span::styled("▲ ", theme.warning), Line::styled("cause", theme.warning))
            } else {
                (Span::styled(row.branch.as_str(), theme.dim), Line::styled("victim", theme.dim))
            };
            vec![
                joined([branch.into(), cells::label(state, row.port)]),
                cells::peer(state, at),
                role,
                cells::rate(state, at),
                cells::load(theme, counters.and_then(|counters| counters.xmit_load)),
                cells::speed(theme, counters, Counter::XmitData),
                cells::speed(theme, counters, Counter::XmitWait),
            ]
        });
    }

    fn draw_ranked(&mut self, frame: &mut Frame, area: Rect, state: &State, list: usize, titles: &[(usize, &str)]) {
        let theme = &state.theme;
        let note = if list == BUSIEST { "by share of the link's rate" } else { "by the share of time that they wait" };
        let area = self.panes.open(frame, area, theme, list, titles, note);
        let ranked = if list == BUSIEST { &self.busiest } else { &self.stalled };
        if ranked.is_empty() {
            let quiet = if list == BUSIEST { "The fabric is idle" } else { "✓ No port waits" };
            return self.say_why_empty(frame, area, state, quiet);
        }
        let name = |title| Column::left(title, 14).up_to(36).keeping_end();
        // Where room is short, each ranking keeps the column that explains it.
        let sent_rank = if list == BUSIEST { 1 } else { 3 };
        let cause_rank = if list == BUSIEST { 3 } else { 1 };
        let columns = [
            name("Out of"),
            name("Into"),
            Column::left("Load", cells::LOAD_WIDTH).optional(2),
            Column::right("Sent", 9).optional(sent_rank),
            Column::right("Wait", 9),
            name("Stall starts at").optional(cause_rank),
        ];
        table(frame, area, theme, &columns, &mut self.panes.cursors[list], ranked.len(), |index| {
            let RankedPort { port, mut traffic, mut load, root } = ranked[index];
            // The ranking's own figures are in its order. Only a port that it no longer holds needs others.
            if traffic == Traffic::default()
                && let Some(live) = self.readings.get(port)
            {
                traffic = live.traffic;
                load = live.xmit_load;
            }
            let wait = cells::wait(theme, traffic);
            let cause = match root {
                Some(root) if root == port => Line::styled("▲ here", theme.warning),
                root => root.map(|root| cells::label(state, root)).unwrap_or_default(),
            };
            let peer = state.port(port).map(|(at, _)| cells::peer(state, at)).unwrap_or_default();
            let sent = cells::bit_rate(theme, traffic.xmit);
            vec![cells::label(state, port), peer, cells::load(theme, load), sent, wait, cause]
        });
    }

    fn say_why_empty(&self, frame: &mut Frame, area: Rect, state: &State, quiet: &str) {
        if !self.filter.is_empty() {
            placeholder(frame, area, state.theme.dim, "No port here matches");
        } else if state.summary.round < 2 {
            placeholder(frame, area, state.theme.dim, "Rates show once the counters have been read twice");
        } else {
            placeholder(frame, area, state.theme.good, quiet);
        }
    }
}

impl View for LoadView {
    fn update(&mut self, cx: &mut Context) {
        let state = &cx.state;
        let new_summary = self.seen_summary.is_new(&state.summary);
        let new_health = self.seen_health.is_new(&state.health);
        if new_summary || new_health || self.filter_changed {
            self.filter_changed = false;
            self.list(state);
        }
        let mut watched = cable::ends(state, self.selected(self.panes.focus));
        watched.extend(self.selected(BUSIEST));
        watched.extend(self.selected(STALLED));
        let on_screen = self.tree.get(self.panes.cursors[CONGESTION].visible()).unwrap_or_default();
        watched.extend(on_screen.iter().map(|row| row.port));
        self.readings.watch(cx, watched, 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        if explain_no_fabric(frame, area, state, "Load") {
            return;
        }
        let focus = self.panes.focus;
        if state.zoomed {
            return match focus {
                CONGESTION => self.draw_tree(frame, area, state, &TITLES),
                _ => self.draw_ranked(frame, area, state, focus, &TITLES),
            };
        }
        if area.width < WIDE {
            let most = usize::from(area.height) * 3 / 5;
            let height = if self.tree.is_empty() { 3 } else { (self.tree.len() + 5).min(most) };
            self.draw_tree(frame, take_rows(&mut area, height), state, &TITLES[..1]);
            return self.draw_ranked(frame, area, state, focus.max(BUSIEST), &TITLES[1..]);
        }
        let [top, bottom] = area.layout(&Layout::vertical([Constraint::Fill(1); 2]));
        if let Some(port) = self.selected(focus) {
            let [tree, detail] = top.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
            self.draw_tree(frame, tree, state, &TITLES[..1]);
            cable::draw(frame, detail, state, port, &self.readings);
        } else {
            self.draw_tree(frame, top, state, &TITLES[..1]);
        }
        let halves: [Rect; 2] = bottom.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
        for (list, half) in [BUSIEST, STALLED].into_iter().zip(halves) {
            self.draw_ranked(frame, half, state, list, &TITLES[list..=list]);
        }
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        self.panes.go(motion);
        self.moved[self.panes.focus] = true;
    }

    fn click(&mut self, at: Position) -> bool {
        let was_selected = self.panes.click(at);
        self.moved[self.panes.focus] = true;
        was_selected
    }

    fn port(&self, _: &State) -> Option<PortId> {
        self.selected(self.panes.focus)
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a part of the name at either end")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter = text.trim().to_lowercase();
        self.filter_changed = true;
        Ok(())
    }
}
