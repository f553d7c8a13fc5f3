//! The tree of tiers, switches and ports, and beside it the page of what is selected.

mod outline;
mod rows;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};

use super::{describe, pages, port_row};
use crate::api::counters::{Loads, Summary};
use crate::api::filter::Subject;
use crate::api::filter::{self, Filter};
use crate::api::health::Health;
use crate::model::fabric::Fabric;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::counters::{NodeLoads, PortReadings};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::state::{ChangeDetector, State};
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, lines, padded, pane, placeholder};
use crate::ui::{cells, text};
use outline::{Outline, Row};
use rows::Rows;

const PREVIEW_BESIDE_FROM_WIDTH: u16 = 160;
const PREVIEW_BENEATH_FROM_HEIGHT: u16 = 38;
const PREVIEW_HEIGHT: u16 = 20;

#[derive(Default)]
pub struct Tree {
    outline: Outline,
    cursor: Cursor,
    filter: Filter,
    readings: PortReadings,
    loads: NodeLoads,
    preview: Option<Box<dyn View>>,
    has_room_for_preview: bool,
    // What the rows were listed from.
    seen_fabric: ChangeDetector<Fabric>,
    seen_health: ChangeDetector<Health>,
    seen_summary: ChangeDetector<Summary>,
    seen_loads: ChangeDetector<Loads>,
    seen_pins: Vec<PortId>,
    /// The rows must be listed anew, and this is where the cursor then goes.
    relist: Option<CursorTarget>,
}

#[derive(Clone, Copy, PartialEq)]
enum CursorTarget {
    Stay,
    FirstMatch,
    At(Row),
}

#[derive(Clone, Copy)]
pub enum Key {
    Toggle,
    CloseParent,
    ToggleGroup,
    ToggleAll,
    FaultsOnly,
}

impl Tree {
    fn row(&self) -> Option<Row> {
        self.outline.rows.get(self.cursor.index()).copied()
    }

    fn toggle(&mut self, row: Row) {
        self.outline.toggle(row, &self.filter);
        self.relist = Some(CursorTarget::At(row));
    }

    fn parent(&self) -> Option<usize> {
        let depth = self.row()?.depth();
        self.outline.rows[..self.cursor.index()].iter().rposition(|row| row.depth() < depth)
    }

    fn filter_changed(&mut self) {
        self.outline.forget_filtered();
        self.relist = Some(if self.filter.is_empty() { CursorTarget::Stay } else { CursorTarget::FirstMatch });
    }

    fn list(&mut self, state: &State, target: CursorTarget) {
        let selected = if let CursorTarget::At(row) = target { Some(row) } else { self.row() };
        let node = match selected {
            Some(Row::Node(guid) | Row::Port(PortId { guid, .. })) => state.fabric.node_id(guid),
            _ => None,
        };
        // What was found stays selected when its filter goes.
        if self.outline.was_filtered
            && self.filter.is_empty()
            && let Some(node) = node
        {
            self.outline.uncover(&state.fabric[node], matches!(selected, Some(Row::Port(_))));
        }
        self.outline.list(state, &self.filter, &self.loads.loads);
        let Outline { rows, matches, .. } = &self.outline;
        let first = if target == CursorTarget::FirstMatch || selected.is_none() { matches.first } else { None };
        let parent = node.map(|node| Row::Node(state.fabric[node].guid));
        let place = [first, selected, parent].into_iter().flatten().find_map(|row| self.outline.find(row));
        match target {
            CursorTarget::FirstMatch => self.cursor.restart(rows.len(), place),
            CursorTarget::Stay | CursorTarget::At(_) => self.cursor.follow(rows.len(), place),
        }
    }

    fn note(&self, state: &State) -> String {
        let faults = if self.filter.faults_only { "faults only · " } else { "" };
        let found = text::plural(self.outline.matches.count, "match");
        let found = if self.filter.is_empty() { String::new() } else { found + " · " };
        format!("{faults}{found}errors: {}", state.window_label())
    }

    /// It names the switch whose own row has scrolled away.
    fn title(&self, state: &State) -> String {
        let top = self.outline.rows.get(self.cursor.visible().start);
        let node = if let Some(Row::Port(port)) = top { state.fabric.node_id(port.guid) } else { None };
        node.map_or("Fabric".into(), |node| format!("Fabric › {}", cells::name(&state.fabric[node])))
    }

    fn why_empty(&self, state: &State) -> String {
        match state.why_no_fabric() {
            Some(why) => why,
            None if self.filter.faults_only => "No faulty port here. f shows all again.".into(),
            None => "Nothing matches. Esc clears the filter.".into(),
        }
    }

    fn update_preview(&mut self, cx: &mut Context) {
        if !self.has_room_for_preview {
            self.preview = None;
            return;
        }
        let previewed = self.preview.as_ref().and_then(|preview| preview.subject());
        if let Some(port) = self.port(&cx.state)
            && previewed != Some(port)
        {
            self.preview = Some(pages::preview(port));
            cx.redraw();
        }
        if let Some(preview) = &mut self.preview {
            preview.update(cx);
        }
    }
}

impl Keys for Tree {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::ToggleGroup, &["enter"], "", "Open or close the tier"),
        bind(Key::Toggle, &["space"], "expand", "Open or close the branch"),
        bind(Key::CloseParent, &["space"], "", "Close the branch that this is in"),
        bind(Key::FaultsOnly, &["f"], "faults", "Show only what is faulty, or all"),
        bind(Key::ToggleAll, &["E"], "", "Expand every switch, or close them all"),
    ];

    fn offers(&self, key: Key) -> bool {
        let is_on_port = self.row().is_some_and(|row| row.port().is_some());
        match key {
            Key::ToggleGroup => matches!(self.row(), Some(Row::Group(_))),
            Key::Toggle => !is_on_port,
            Key::CloseParent => is_on_port,
            Key::FaultsOnly | Key::ToggleAll => true,
        }
    }

    fn act(&mut self, key: Key, _: &mut Context) {
        match (key, self.row()) {
            (Key::FaultsOnly, _) => {
                self.filter.faults_only = !self.filter.faults_only;
                self.filter_changed();
            }
            (Key::ToggleAll, _) => {
                self.outline.toggle_all();
                self.relist = Some(CursorTarget::Stay);
            }
            (_, Some(Row::Port(_) | Row::Pin(_))) => {
                if let Some(parent) = self.parent() {
                    self.toggle(self.outline.rows[parent]);
                }
            }
            (_, Some(branch)) => self.toggle(branch),
            (_, None) => {}
        }
    }
}

impl View for Tree {
    fn update(&mut self, cx: &mut Context) {
        if self.filter.needs_loads() {
            self.loads.watch(cx, None);
        }
        let state = &cx.state;
        let new_fabric = self.seen_fabric.is_new(&state.fabric);
        let new_health = self.seen_health.is_new(&state.health);
        let new_summary = self.seen_summary.is_new(&state.summary);
        let new_loads = self.seen_loads.is_new(&self.loads.loads);
        if new_fabric {
            self.outline.sort(&state.fabric);
        }
        if new_fabric || new_health || new_summary {
            self.outline.add_up(state);
        }
        let outdated =
            new_fabric || new_loads || (new_health && self.filter.faults_only) || self.seen_pins != state.pins;
        if let Some(target) = self.relist.take().or(outdated.then_some(CursorTarget::Stay)) {
            self.seen_pins.clone_from(&state.pins);
            self.list(state, target);
            cx.redraw();
        }

        let shown = self.outline.rows[self.cursor.visible()].iter().filter_map(|row| row.port());
        self.readings.watch(cx, port_row::watched(&cx.state, shown), 0);
        self.update_preview(cx);
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let is_wide = area.width >= PREVIEW_BESIDE_FROM_WIDTH;
        let is_tall = area.height >= PREVIEW_BENEATH_FROM_HEIGHT;
        self.has_room_for_preview = (is_wide || is_tall) && !state.zoomed && !state.fabric.is_empty();
        let layout = if !self.has_room_for_preview {
            Layout::vertical([Constraint::Fill(1), Constraint::Length(if state.zoomed { 0 } else { 2 })])
        } else if is_wide {
            Layout::horizontal([Constraint::Fill(1); 2])
        } else {
            Layout::vertical([Constraint::Fill(1), Constraint::Length(PREVIEW_HEIGHT)])
        };
        let [tree, rest] = area.layout(&layout);
        // The title depends on what is on screen.
        self.cursor.show(Rect { height: tree.height.saturating_sub(3), ..tree }, self.outline.rows.len());
        let inside = pane(frame, tree, &state.theme, &self.title(state), &self.note(state));
        if self.outline.rows.is_empty() {
            placeholder(frame, inside, state.theme.dim, &self.why_empty(state));
        } else {
            Rows { outline: &self.outline, readings: &self.readings, state }.draw(frame, inside, &mut self.cursor);
        }
        if self.has_room_for_preview
            && let Some(preview) = &mut self.preview
        {
            preview.draw(frame, rest, state);
        } else if let Some(port) = self.port(state) {
            let mut rest = padded(rest);
            let summary = describe::in_short(state, port, rest.width);
            lines(frame, &mut rest, summary);
        }
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        let Some(row) = self.row() else { return };
        match (motion, self.outline.is_open(self.cursor.index())) {
            (Motion::Left, true) => self.toggle(row),
            (Motion::Left, false) => self.cursor.select(self.parent().unwrap_or(self.cursor.index())),
            (Motion::Right, true) => self.cursor.go(Motion::Down),
            (Motion::Right, false) if row.port().is_none() => self.toggle(row),
            _ => self.cursor.go(motion),
        }
    }

    fn port(&self, state: &State) -> Option<PortId> {
        match self.row()? {
            Row::Node(guid) => {
                let node = &state.fabric[state.fabric.node_id(guid)?];
                Some(PortId { guid, port: node.real_ports().first()?.number })
            }
            row => row.port(),
        }
    }

    fn lists_ports(&self) -> bool {
        true
    }

    fn passing(&self, state: &State) -> Vec<PortId> {
        let mut ports =
            self.filter.select(Subject { fabric: &state.fabric, health: &state.health, loads: &self.loads.loads });
        // An adapter is in the row of its switch's port.
        ports.retain(|port| state.fabric.is_or_was_switch(port.guid));
        ports
    }

    fn reveal(&mut self, port: PortId, state: &State) -> bool {
        let Some(at) = state.fabric.find(port) else { return false };
        if !state.fabric[at.node].is_switch() || !self.filter.is_empty() {
            return false;
        }
        self.outline.uncover(&state.fabric[at.node], port.port != 0);
        self.relist = Some(CursorTarget::At(if port.port == 0 { Row::Node(port.guid) } else { Row::Port(port) }));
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
