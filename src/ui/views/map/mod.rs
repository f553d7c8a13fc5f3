//! The fabric at a glance: a row for each switch, and in it a cell for each port.

mod grid;
mod heat;
mod summary;

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use super::parts::{cable, explain_no_fabric};
use crate::api::counters::Summary;
use crate::api::health::{Health, Severity};
use crate::model::event::Level;
use crate::model::fabric::{Fabric, NodeId};
use crate::types::{Guid, PortId, PortNumber};
use crate::ui::context::Context;
use crate::ui::counters::{NodeLoads, PortReadings};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::replace_large;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::Cursor;
use heat::Measure;

#[derive(Default)]
pub struct MapView {
    /// What `rows` were made from. Their node ids index this fabric.
    fabric: Arc<Fabric>,
    summary: Arc<Summary>,
    health: Arc<Health>,
    /// Every switch, from the top of the fabric down and then by name.
    by_place: Vec<NodeId>,
    rows: Vec<Row>,
    /// False once any of the choices below has changed.
    rows_are_current: bool,
    measure: Measure,
    hottest_first: bool,
    faults_only: bool,
    filter: String,
    cursor: Cursor,
    /// The selected cell of the row. 0 is the switch itself.
    column: PortNumber,
    shape: grid::Shape,
    loads: NodeLoads,
    readings: PortReadings,
}

struct Row {
    node: NodeId,
    guid: Guid,
    heat: Option<f64>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Measure,
    Hottest,
    Order,
    FaultsOnly,
}

impl Keys for MapView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Measure, &["m"], "load/errors", "Map the load or the errors"),
        bind(Key::Hottest, &["n"], "next hot", "Go to the next of the hottest ports"),
        bind(Key::Order, &["o"], "order", "Order the switches by place or by heat"),
        bind(Key::FaultsOnly, &["f"], "", "Show only switches with faults, or all"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Measure => self.measure = self.measure.other(),
            Key::Hottest if self.next_hot_port(&cx.state) => return,
            Key::Hottest => return cx.say(Level::Info, "No port on the map stands out"),
            Key::Order => self.hottest_first = !self.hottest_first,
            Key::FaultsOnly => self.faults_only = !self.faults_only,
        }
        self.rows_are_current = false;
    }
}

impl MapView {
    fn selected(&self) -> Option<PortId> {
        let row = self.rows.get(self.cursor.index())?;
        Some(PortId { guid: row.guid, port: self.column.min(self.last_port(row)) })
    }

    fn last_port(&self, row: &Row) -> PortNumber {
        self.fabric[row.node].port_count()
    }

    fn take_fabric(&mut self, fabric: &Arc<Fabric>) {
        // Most changes are to links, and sorting thousands of names is worth avoiding.
        self.by_place = self.same_order_in(fabric).unwrap_or_else(|| sorted_switches(fabric));
        self.shape.measure(fabric);
        replace_large(&mut self.fabric, fabric.clone());
    }

    /// `by_place` with the ids of a newer fabric, unless a switch has come, gone, or changed its name or tier.
    fn same_order_in(&self, fabric: &Fabric) -> Option<Vec<NodeId>> {
        if self.by_place.len() != fabric.counts().switches {
            return None;
        }
        let same_switch = |&old: &NodeId| {
            let old = &self.fabric[old];
            let id = fabric.node_id(old.guid)?;
            (fabric[id].tier == old.tier && fabric[id].name == old.name).then_some(id)
        };
        self.by_place.iter().map(same_switch).collect()
    }

    fn choose_rows(&mut self, state: &State) {
        let selected = self.rows.get(self.cursor.index()).map(|row| row.guid);
        self.summary = state.summary.clone();
        self.health = state.health.clone();
        self.rows_are_current = true;
        let row = |&node: &NodeId| {
            let switch = &self.fabric[node];
            let wanted = (self.filter.is_empty() || text::contains_all(switch.name.raw(), &self.filter))
                && (!self.faults_only || self.health.of_node(switch.guid) > Some(Severity::Note));
            let heat = self.summary.switches.get(&switch.guid).and_then(|rollup| self.measure.of_switch(rollup));
            wanted.then_some(Row { node, guid: switch.guid, heat })
        };
        self.rows = self.by_place.iter().filter_map(row).collect();
        if self.hottest_first {
            self.rows.sort_by(|a, b| b.heat.unwrap_or(-1.0).total_cmp(&a.heat.unwrap_or(-1.0)));
        }
        self.cursor.follow(self.rows.len(), self.rows.iter().position(|row| Some(row.guid) == selected));
    }

    /// Selects the next of the busiest ports, or of those with errors. Says whether there is one.
    fn next_hot_port(&mut self, state: &State) -> bool {
        let hot: Vec<PortId> = match self.measure {
            Measure::Load => state.summary.busiest.iter().map(|ranked| ranked.port).collect(),
            Measure::Errors => {
                let counted = state.health.findings.iter().filter(|finding| !finding.evidence.rises.is_empty());
                counted.filter_map(|finding| finding.ports.first().copied()).collect()
            }
        };
        let on_map = |port: &PortId| self.rows.iter().any(|row| row.guid == port.guid);
        let mut stops: Vec<PortId> = Vec::new();
        for port in hot {
            // An adapter's port is on the map as its peer.
            if let Some(port) = [Some(port), state.peer(port)].into_iter().flatten().find(on_map)
                && !stops.contains(&port)
            {
                stops.push(port);
            }
        }
        let after = stops.iter().position(|&port| Some(port) == self.selected()).map_or(0, |here| here + 1);
        stops.get(after).or(stops.first()).is_some_and(|&port| self.reveal(port, state))
    }

    /// The switches on screen, and the adapters at the other ends of their cables, whose errors their cells show too.
    fn nodes_on_screen(&self) -> Vec<Guid> {
        let mut nodes = Vec::new();
        for row in self.rows.get(self.cursor.visible()).unwrap_or_default() {
            nodes.push(row.guid);
            if self.measure == Measure::Errors {
                let peers = self.fabric[row.node].ports.iter().filter_map(|port| Some(&self.fabric[port.peer?.node]));
                nodes.extend(peers.filter(|peer| !peer.is_switch()).map(|adapter| adapter.guid));
            }
        }
        nodes
    }
}

fn sorted_switches(fabric: &Fabric) -> Vec<NodeId> {
    let mut ids: Vec<NodeId> = fabric.switches().map(|(id, _)| id).collect();
    ids.sort_by(|&a, &b| {
        let by_tier = fabric[b].tier.cmp(&fabric[a].tier);
        by_tier.then_with(|| text::natural_order(fabric[a].name.raw(), fabric[b].name.raw()))
    });
    ids
}

impl View for MapView {
    fn update(&mut self, cx: &mut Context) {
        let state = &cx.state;
        if !Arc::ptr_eq(&self.fabric, &state.fabric) {
            self.take_fabric(&state.fabric);
            self.rows_are_current = false;
        }
        if !self.rows_are_current
            || !Arc::ptr_eq(&self.summary, &state.summary)
            || !Arc::ptr_eq(&self.health, &state.health)
        {
            let was_empty = self.rows.is_empty();
            self.choose_rows(state);
            // The map opens on its hottest port, or else on the first.
            if was_empty && self.column == 0 && !self.rows.is_empty() && !self.next_hot_port(state) {
                self.column = 1;
            }
        }
        self.readings.watch(cx, cable::ends(&cx.state, self.selected()), 2);
        self.loads.watch(cx, Some(self.nodes_on_screen()));
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        if explain_no_fabric(frame, area, state, "Map") {
            return;
        }
        if !state.zoomed {
            self.draw_summary(frame, &mut area, state);
            self.draw_selection(frame, &mut area, state);
        }
        self.draw_grid(frame, area, state);
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        let Some(row) = self.rows.get(self.cursor.index()) else { return };
        let last = self.last_port(row);
        match motion {
            Motion::Left => self.column = self.column.min(last).saturating_sub(1),
            Motion::Right => self.column = self.column.saturating_add(1).min(last),
            _ => self.cursor.go(motion),
        }
    }

    fn click(&mut self, at: Position) -> bool {
        let Some(column) = self.shape.column_at(at) else { return false };
        let same_row = self.cursor.click(at);
        let same_column = self.column == column;
        self.column = column;
        same_row && same_column
    }

    fn port(&self, _: &State) -> Option<PortId> {
        self.selected()
    }

    fn reveal(&mut self, port: PortId, _: &State) -> bool {
        let Some(index) = self.rows.iter().position(|row| row.guid == port.guid) else { return false };
        self.cursor.select(index);
        self.column = port.port;
        true
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a part of a switch's name")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter = text.trim().to_lowercase();
        self.rows_are_current = false;
        Ok(())
    }
}
