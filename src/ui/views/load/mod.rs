//! Where congestion starts and whom it holds up, and the ports that send and wait most.

mod tree;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::parts::{Panes, WIDE, absent, cable, joined, label_column};
use crate::api::counters::{Counter, RankedPort, Summary, units};
use crate::api::health::Health;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::readings::Readings;
use crate::ui::scene::{Scene, Seen};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, lines, padded, placeholder, table, take_rows, wrap};
use crate::ui::{cells, text};

const CONGESTION: usize = 0;
const BUSIEST: usize = 1;
const STALLED: usize = 2;
const TITLES: [(usize, &str); 3] = [(CONGESTION, "Congestion"), (BUSIEST, "Busiest"), (STALLED, "Most stalled")];

#[derive(Default)]
pub struct LoadView {
    seen: (Seen<Summary>, Seen<Health>),
    /// The lists still follow from the filter.
    listed: bool,
    filter: String,
    tree: Vec<tree::Row>,
    /// Those of the labels at each end in the tree.
    widths: [usize; 2],
    /// The busiest and the most stalled.
    ranked: [Vec<RankedPort>; 2],
    panes: Panes<3>,
    /// The lists in which the operator has moved. In the others the selection is whatever comes first.
    moved: [bool; 3],
    readings: Readings,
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
                (self.panes.focus, self.moved[CONGESTION]) = (CONGESTION, true);
                self.panes.cursor().select(row);
            }
            _ => self.go(Motion::Right, cx),
        }
    }
}

impl LoadView {
    fn ports(&self, list: usize) -> Vec<PortId> {
        match list {
            CONGESTION => self.tree.iter().map(|row| row.port).collect(),
            _ => self.ranked[list - 1].iter().map(|ranked| ranked.port).collect(),
        }
    }

    fn selected(&self, list: usize) -> Option<PortId> {
        let index = self.panes.cursors[list].index();
        match list {
            CONGESTION => self.tree.get(index).map(|row| row.port),
            _ => self.ranked[list - 1].get(index).map(|ranked| ranked.port),
        }
    }

    /// Where in the tree the selected port's stall starts, unless that is selected already.
    fn root_row(&self) -> Option<usize> {
        let (list, index) = (self.panes.focus, self.panes.index());
        let root = match list {
            CONGESTION => self.tree.get(index).map(|row| row.root).filter(|&root| Some(root) != self.selected(list)),
            _ => self.ranked[list - 1].get(index)?.root,
        };
        self.tree.iter().position(|row| Some(row.port) == root)
    }

    fn list(&mut self, scene: &Scene) {
        let before = TITLES.map(|(list, _)| self.selected(list));
        let admits = |port: PortId| {
            let label = || scene.port(port).map(|(at, _)| scene.fabric.cable_label(at)).unwrap_or_default();
            self.filter.is_empty() || text::contains_all(&label(), &self.filter)
        };
        self.tree = tree::rows(scene, admits);
        let widths = self.tree.iter().map(|row| {
            let peer = scene.port(row.port).map_or(0, |(at, _)| cells::peer(scene, at).width());
            [row.branch.chars().count().max(2) + cells::label(scene, row.port).width(), peer]
        });
        self.widths = widths.fold([0; 2], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
        self.ranked = [&scene.summary.busiest, &scene.summary.stalled]
            .map(|ranked| ranked.iter().copied().filter(|it| admits(it.port)).collect());
        // With no congestion to look at, the keys belong to the ranking.
        if self.moved == [false; 3] {
            self.panes.focus = if self.tree.is_empty() { BUSIEST } else { CONGESTION };
        }
        for (list, before) in before.into_iter().enumerate() {
            let before = before.filter(|_| self.moved[list]);
            // A port that drops out of a ranking stays beneath it while it is selected, with its live figures.
            let dropped =
                before.filter(|&port| list != CONGESTION && admits(port) && !self.ports(list).contains(&port));
            if let Some(port) = dropped {
                self.ranked[list - 1].push(RankedPort { port, traffic: Default::default(), load: None, root: None });
            }
            let ports = self.ports(list);
            let found = before.map_or(Some(0), |port| ports.iter().position(|&it| it == port));
            self.panes.cursors[list].follow(ports.len(), found);
        }
    }

    fn draw_tree(&mut self, frame: &mut Frame, area: Rect, scene: &Scene, turns: &[(usize, &str)]) {
        let theme = &scene.theme;
        let roots = self.tree.iter().filter(|row| row.port == row.root).count();
        let note = if roots > 0 { text::plural(roots, "hot spot") } else { String::new() };
        let mut area = self.panes.open(frame, area, theme, CONGESTION, turns, &note);
        let Some(selected) = self.tree.get(self.panes.cursors[CONGESTION].index()) else {
            return self.say_why_empty(frame, area, scene, "✓ No congestion: no port is held up");
        };
        if let Some(finding) = tree::hot_spots(scene).find(|finding| finding.ports.first() == Some(&selected.root)) {
            let mut words = wrap(&text::capitalised(&finding.message), area.width.saturating_sub(2), theme.warning);
            words.truncate(usize::from(area.height / 3));
            lines(frame, &mut padded(take_rows(&mut area, words.len())), words);
        }
        let columns = [
            Column::left("Out of", self.widths[0].clamp(6, 22) as u16)
                .up_to(self.widths[0].min(64) as u16)
                .keeping_end(),
            label_column("Into", self.widths[1]),
            Column::left("Role", 6),
            Column::left("Link", 9).optional(3),
            Column::left("Load", cells::LOAD_WIDTH).optional(1),
            Column::right("Sent", 9).optional(2),
            Column::right("Wait", 9),
        ];
        table(frame, area, theme, &columns, (&mut self.panes.cursors[CONGESTION], self.tree.len()), |index| {
            let row = &self.tree[index];
            let Some((at, _)) = scene.port(row.port) else { return vec![cells::label(scene, row.port)] };
            let counters = self.readings.get(row.port);
            let (branch, role) = match row.port == row.root {
                true => (Span::styled("▲ ", theme.warning), Line::styled("cause", theme.warning)),
                false => (Span::styled(row.branch.as_str(), theme.dim), Line::styled("victim", theme.dim)),
            };
            vec![
                joined([branch.into(), cells::label(scene, row.port)]),
                cells::peer(scene, at),
                role,
                cells::rate(scene, at),
                cells::load(theme, counters.and_then(|it| it.xmit_load)),
                cells::speed(theme, counters, Counter::XmitData),
                cells::speed(theme, counters, Counter::XmitWait),
            ]
        });
    }

    fn draw_ranked(&mut self, frame: &mut Frame, area: Rect, scene: &Scene, list: usize, turns: &[(usize, &str)]) {
        let theme = &scene.theme;
        let note = if list == BUSIEST { "by share of the link's rate" } else { "by PortXmitWait" };
        let area = self.panes.open(frame, area, theme, list, turns, note);
        let ranked = &self.ranked[list - 1];
        if ranked.is_empty() {
            return self.say_why_empty(frame, area, scene, ["The fabric is idle", "✓ No port waits"][list - 1]);
        }
        let name = |title| Column::left(title, 14).up_to(36).keeping_end();
        let (sent, cause) = if list == BUSIEST { (1, 3) } else { (3, 1) };
        let columns = [
            name("Out of"),
            name("Into"),
            Column::left("Load", cells::LOAD_WIDTH).optional(2),
            Column::right("Sent", 9).optional(sent),
            Column::right("Wait", 9),
            name("Stall starts at").up_to(36).optional(cause),
        ];
        table(frame, area, theme, &columns, (&mut self.panes.cursors[list], ranked.len()), |index| {
            let RankedPort { port, mut traffic, mut load, root } = ranked[index];
            // The ranking's own figures are in its order. Only a port that it no longer holds needs others.
            if let Some(live) = self.readings.get(port).filter(|_| traffic == Default::default()) {
                (traffic, load) = (live.traffic, live.xmit_load);
            }
            let wait = traffic.wait.map_or(Line::styled("n/a", theme.dim), |ticks| match ticks {
                0.0 => Line::styled("0", theme.dim),
                _ => format!("{}/s", units::count(ticks)).into(),
            });
            let cause = match root {
                Some(root) if root == port => Line::styled("▲ here", theme.warning),
                root => root.map(|root| cells::label(scene, root)).unwrap_or_default(),
            };
            let peer = scene.port(port).map(|(at, _)| cells::peer(scene, at)).unwrap_or_default();
            let sent = cells::bit_rate(theme, traffic.xmit);
            vec![cells::label(scene, port), peer, cells::load(theme, load), sent, wait, cause]
        });
    }

    fn say_why_empty(&self, frame: &mut Frame, area: Rect, scene: &Scene, quiet: &str) {
        let (style, why) = match () {
            () if !self.filter.is_empty() => (scene.theme.dim, "No port here matches"),
            () if scene.summary.round < 2 => (scene.theme.dim, "Rates show once the counters have been read twice"),
            () => (scene.theme.good, quiet),
        };
        placeholder(frame, area, style, why);
    }
}

impl View for LoadView {
    fn update(&mut self, cx: &mut Context) {
        let scene = &cx.scene;
        if self.seen.0.is_new(&scene.summary)
            | self.seen.1.is_new(&scene.health)
            | !std::mem::replace(&mut self.listed, true)
        {
            self.list(scene);
        }
        let mut watched = cable::ends(scene, self.selected(self.panes.focus));
        watched.extend([BUSIEST, STALLED].into_iter().filter_map(|list| self.selected(list)));
        watched
            .extend(self.tree.get(self.panes.cursors[CONGESTION].visible()).into_iter().flatten().map(|row| row.port));
        self.readings.watch(cx, watched, 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, scene: &Scene) {
        if absent(frame, area, scene, "Load") {
            return;
        }
        let focus = self.panes.focus;
        if scene.zoomed {
            return match focus {
                CONGESTION => self.draw_tree(frame, area, scene, &TITLES),
                _ => self.draw_ranked(frame, area, scene, focus, &TITLES),
            };
        }
        if area.width < WIDE {
            let most = usize::from(area.height) * 3 / 5;
            let height = if self.tree.is_empty() { 3 } else { (self.tree.len() + 5).min(most) };
            self.draw_tree(frame, take_rows(&mut area, height), scene, &TITLES[..1]);
            return self.draw_ranked(frame, area, scene, focus.max(BUSIEST), &TITLES[1..]);
        }
        let top;
        [top, area] = area.layout(&Layout::vertical([Constraint::Fill(1); 2]));
        let [tree, detail] = top.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
        let port = self.selected(focus);
        self.draw_tree(frame, if port.is_some() { tree } else { top }, scene, &TITLES[..1]);
        port.into_iter().for_each(|port| cable::draw(frame, detail, scene, port, &self.readings));
        let halves: [Rect; 2] = area.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
        for (list, half) in [BUSIEST, STALLED].into_iter().zip(halves) {
            self.draw_ranked(frame, half, scene, list, &TITLES[list..=list]);
        }
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        self.panes.go(motion);
        self.moved[self.panes.focus] = true;
    }

    fn click(&mut self, at: Position) -> bool {
        let again = self.panes.click(at);
        self.moved[self.panes.focus] = true;
        again
    }

    fn port(&self, _: &Scene) -> Option<PortId> {
        self.selected(self.panes.focus)
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a part of the name at either end")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        (self.filter, self.listed) = (text.trim().to_lowercase(), false);
        Ok(())
    }
}
