//! The tree of tiers, switches and ports, and beside it the page of what is selected.

mod outline;
mod rows;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{about, pages, port_row};
use crate::api::counters::{Loads, Summary};
use crate::api::health::Health;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::filter::{self, Filter};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::readings::{NodeLoads, Readings};
use crate::ui::scene::{Scene, Seen};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, lines, padded, pane, placeholder};
use crate::ui::{cells, text};
use outline::{Outline, Row};
use rows::Rows;

/// From this width the selection's page is beside the tree, and else from this height beneath it.
const WIDE: u16 = 160;
const TALL: u16 = 38;

#[derive(Default)]
pub struct Tree {
    outline: Outline,
    cursor: Cursor,
    filter: Filter,
    readings: Readings,
    loads: NodeLoads,
    preview: Option<Box<dyn View>>,
    has_room: bool,
    seen: (Seen<Fabric>, Seen<Health>, Seen<Summary>, Seen<Loads>),
    pins: Vec<PortId>,
    /// The rows must be listed anew, and this is where the cursor then goes.
    relist: Option<Aim>,
}

#[derive(Clone, Copy, PartialEq)]
enum Aim {
    Stay,
    FirstMatch,
    At(Row),
}

#[derive(Clone, Copy)]
pub enum Key {
    Turn,
    TurnGroup,
    TurnAll,
    FaultsOnly,
}

impl Tree {
    fn row(&self) -> Option<Row> {
        self.outline.rows.get(self.cursor.index()).copied()
    }

    fn turn(&mut self, row: Row) {
        self.outline.turn(row, &self.filter);
        self.relist = Some(Aim::At(row));
    }

    fn parent(&self) -> Option<usize> {
        let depth = self.row()?.depth();
        self.outline.rows[..self.cursor.index()].iter().rposition(|row| row.depth() < depth)
    }

    fn filter_changed(&mut self) {
        self.outline.forget_filtered();
        self.relist = Some(if self.filter.is_empty() { Aim::Stay } else { Aim::FirstMatch });
    }

    fn list(&mut self, scene: &Scene, aim: Aim) {
        let selected = if let Aim::At(row) = aim { Some(row) } else { self.row() };
        let node = match selected {
            Some(Row::Node(guid) | Row::Port(PortId { guid, .. })) => scene.fabric.node_id(guid),
            _ => None,
        };
        // What was found stays selected when its filter goes.
        if let Some(node) = node.filter(|_| self.outline.was_filtered && self.filter.is_empty()) {
            self.outline.uncover(&scene.fabric[node], matches!(selected, Some(Row::Port(_))));
        }
        self.outline.list(scene, &self.filter, &self.loads.loads);
        let Outline { rows, found, .. } = &self.outline;
        let first = found.1.filter(|_| aim == Aim::FirstMatch || selected.is_none());
        let parent = node.map(|node| Row::Node(scene.fabric[node].guid));
        let place = [first, selected, parent].into_iter().flatten().find_map(|row| self.outline.find(row));
        match aim {
            Aim::FirstMatch => self.cursor.restart(rows.len(), place),
            Aim::Stay | Aim::At(_) => self.cursor.follow(rows.len(), place),
        }
    }

    fn note(&self, scene: &Scene) -> String {
        let faults = if self.filter.faults_only { "faults only · " } else { "" };
        let found = text::plural(self.outline.found.0, "match");
        let found = if self.filter.is_empty() { String::new() } else { found + " · " };
        format!("{faults}{found}errors: {}", scene.window_label())
    }

    /// It names the switch whose own row has scrolled away.
    fn title(&self, scene: &Scene) -> String {
        let top = self.outline.rows.get(self.cursor.visible().start);
        let node = if let Some(Row::Port(port)) = top { scene.fabric.node_id(port.guid) } else { None };
        node.map_or("Fabric".into(), |node| format!("Fabric › {}", cells::name(&scene.fabric[node])))
    }

    fn emptiness(&self, scene: &Scene) -> String {
        scene.absence().unwrap_or_else(|| match self.filter.faults_only {
            true => "No faulty port here. f shows all again.".into(),
            false => "Nothing matches. Esc clears the filter.".into(),
        })
    }
}

impl Keys for Tree {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::TurnGroup, &["enter"], "", "Open or close the tier"),
        bind(Key::Turn, &["space"], "expand", "Open or close the branch"),
        bind(Key::FaultsOnly, &["f"], "faults", "Show only what is faulty, or all"),
        bind(Key::TurnAll, &["E"], "", "Expand every switch, or close them all"),
    ];

    fn offers(&self, key: Key) -> bool {
        !matches!(key, Key::TurnGroup) || matches!(self.row(), Some(Row::Group(_)))
    }

    fn act(&mut self, key: Key, _: &mut Context) {
        match (key, self.row()) {
            (Key::FaultsOnly, _) => {
                self.filter.faults_only ^= true;
                self.filter_changed();
            }
            (Key::TurnAll, _) => {
                self.outline.turn_all();
                self.relist = Some(Aim::Stay);
            }
            (_, Some(Row::Port(_) | Row::Pin(_))) => {
                self.parent().into_iter().for_each(|parent| self.turn(self.outline.rows[parent]));
            }
            (_, Some(branch)) => self.turn(branch),
            (_, None) => {}
        }
    }
}

impl View for Tree {
    fn update(&mut self, cx: &mut Context) {
        if self.filter.needs_loads() {
            self.loads.watch(cx, None);
        }
        let scene = &cx.scene;
        let (fabric, health) = (self.seen.0.is_new(&scene.fabric), self.seen.1.is_new(&scene.health));
        let (summary, loads) = (self.seen.2.is_new(&scene.summary), self.seen.3.is_new(&self.loads.loads));
        if fabric {
            self.outline.sort(&scene.fabric);
        }
        if fabric || health || summary {
            self.outline.add_up(scene);
        }
        let outdated = fabric || loads || health && self.filter.faults_only || self.pins != scene.pins;
        if let Some(aim) = self.relist.take().or(outdated.then_some(Aim::Stay)) {
            self.pins.clone_from(&scene.pins);
            self.list(scene, aim);
            cx.redraw();
        }

        let shown = self.outline.rows[self.cursor.visible()].iter().filter_map(|row| row.port());
        self.readings.watch(cx, port_row::watched(&cx.scene, shown), 0);
        let subject = self.port(&cx.scene);
        if !self.has_room {
            self.preview = None;
        } else if let Some(port) = subject.filter(|_| self.preview.as_ref().and_then(|it| it.subject()) != subject) {
            self.preview = Some(pages::preview(port));
            cx.redraw();
        }
        self.preview.iter_mut().for_each(|preview| preview.update(cx));
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        self.has_room = !scene.zoomed && (area.width >= WIDE || area.height >= TALL) && !scene.fabric.is_empty();
        let [tree, rest] = area.layout(&match self.has_room {
            true if area.width >= WIDE => Layout::horizontal([Constraint::Fill(1); 2]),
            true => Layout::vertical([Constraint::Fill(1), Constraint::Length(20)]),
            false => Layout::vertical([Constraint::Fill(1), Constraint::Length(if scene.zoomed { 0 } else { 2 })]),
        });
        // The title depends on what is on screen.
        self.cursor.show(Rect { height: tree.height.saturating_sub(3), ..tree }, self.outline.rows.len());
        let inside = pane(frame, tree, &scene.theme, &self.title(scene), &self.note(scene));
        if self.outline.rows.is_empty() {
            placeholder(frame, inside, scene.theme.dim, &self.emptiness(scene));
        } else {
            Rows { outline: &self.outline, readings: &self.readings, scene }.draw(frame, inside, &mut self.cursor);
        }
        match (self.port(scene), self.preview.as_mut().filter(|_| self.has_room)) {
            (_, Some(preview)) => preview.draw(frame, rest, scene),
            (Some(port), None) => lines(frame, &mut padded(rest), about::in_short(scene, port, padded(rest).width)),
            (None, None) => {}
        }
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        let Some(row) = self.row() else { return };
        match (motion, self.outline.is_open(self.cursor.index())) {
            (Motion::Left, true) => self.turn(row),
            (Motion::Left, false) => self.cursor.select(self.parent().unwrap_or(self.cursor.index())),
            (Motion::Right, true) => self.cursor.go(Motion::Down),
            (Motion::Right, false) if row.port().is_none() => self.turn(row),
            _ => self.cursor.go(motion),
        }
    }

    fn port(&self, scene: &Scene) -> Option<PortId> {
        match self.row()? {
            Row::Node(guid) => {
                Some(PortId { guid, port: scene.fabric[scene.fabric.node_id(guid)?].real_ports().first()?.number })
            }
            row => row.port(),
        }
    }

    fn reveal(&mut self, port: PortId, scene: &Scene) -> bool {
        let is_listed = |at: PortRef| scene.fabric[at.node].is_switch();
        let Some(at) = scene.fabric.find(port).filter(|&at| is_listed(at) && self.filter.is_empty()) else {
            return false;
        };
        self.outline.uncover(&scene.fabric[at.node], port.port != 0);
        self.relist = Some(Aim::At(if port.port == 0 { Row::Node(port.guid) } else { Row::Port(port) }));
        true
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some(filter::EXAMPLES)
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter.set(text)?;
        self.filter_changed();
        Ok(())
    }
}
