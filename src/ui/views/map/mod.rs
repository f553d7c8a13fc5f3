//! The fabric at a glance: a row for each switch, and in it a cell for each port.

mod grid;
mod heat;
mod summary;

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use super::parts::{absent, cable};
use crate::api::counters::Summary;
use crate::api::health::{Health, Severity};
use crate::model::event::Level;
use crate::model::fabric::{Fabric, NodeId};
use crate::types::{Guid, PortId, PortNumber};
use crate::ui::context::Context;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::readings::{NodeLoads, Readings};
use crate::ui::scene::Scene;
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
    /// `rows` still follow from the choices below.
    chosen: bool,
    measure: Measure,
    hottest_first: bool,
    faults_only: bool,
    filter: String,
    cursor: Cursor,
    /// The selected cell of the row. 0 is the switch itself.
    column: PortNumber,
    shape: grid::Shape,
    loads: NodeLoads,
    readings: Readings,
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
            Key::Hottest if self.next_hot_port(&cx.scene) => return,
            Key::Hottest => return cx.say(Level::Info, "No port on the map stands out"),
            Key::Order => self.hottest_first ^= true,
            Key::FaultsOnly => self.faults_only ^= true,
        }
        self.chosen = false;
    }
}

impl MapView {
    fn selected(&self) -> Option<PortId> {
        let row = self.rows.get(self.cursor.index())?;
        Some(PortId { guid: row.guid, port: self.column.min(self.last_port(row)) })
    }

    fn last_port(&self, row: &Row) -> PortNumber {
        (self.fabric[row.node].ports.len() - 1) as PortNumber
    }

    fn take_fabric(&mut self, fabric: &Arc<Fabric>) {
        let key = |fabric: &Fabric, id: NodeId| (fabric[id].guid, fabric[id].tier, fabric[id].name.clone());
        // Most changes are to links, and sorting thousands of names is worth avoiding.
        let moved: Option<Vec<NodeId>> = self
            .by_place
            .iter()
            .map(|&old| fabric.node_id(self.fabric[old].guid).filter(|&new| key(fabric, new) == key(&self.fabric, old)))
            .collect();
        self.by_place = moved.filter(|ids| ids.len() == fabric.counts().switches).unwrap_or_else(|| {
            let mut ids: Vec<NodeId> = fabric.switches().map(|(id, _)| id).collect();
            ids.sort_by(|&a, &b| {
                let (a, b) = (&fabric[a], &fabric[b]);
                b.tier.cmp(&a.tier).then_with(|| text::natural_order(a.name.raw(), b.name.raw()))
            });
            ids
        });
        self.shape.measure(fabric);
        let old = std::mem::replace(&mut self.fabric, fabric.clone());
        tokio::task::spawn_blocking(move || drop(old));
    }

    fn choose_rows(&mut self, scene: &Scene) {
        let selected = self.rows.get(self.cursor.index()).map(|row| row.guid);
        (self.summary, self.health, self.chosen) = (scene.summary.clone(), scene.health.clone(), true);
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

    /// Says whether there is one.
    fn next_hot_port(&mut self, scene: &Scene) -> bool {
        let hot: Vec<PortId> = match self.measure {
            Measure::Load => scene.summary.busiest.iter().map(|ranked| ranked.port).collect(),
            Measure::Errors => {
                let counted = scene.health.findings.iter().filter(|finding| !finding.evidence.rises.is_empty());
                counted.filter_map(|finding| finding.ports.first().copied()).collect()
            }
        };
        let on_map = |port: &PortId| self.rows.iter().any(|row| row.guid == port.guid);
        let mut stops: Vec<PortId> = Vec::new();
        for port in hot.into_iter().filter_map(|port| [port].into_iter().chain(scene.peer(port)).find(on_map)) {
            if !stops.contains(&port) {
                stops.push(port);
            }
        }
        let after = stops.iter().position(|&port| Some(port) == self.selected()).map_or(0, |here| here + 1);
        stops.get(after).or(stops.first()).is_some_and(|&port| self.reveal(port, scene))
    }

    /// The switches on screen, and the hosts at the other ends of their cables, whose errors their cells show too.
    fn nodes_on_screen(&self) -> Vec<Guid> {
        let mut nodes = Vec::new();
        for row in self.rows.get(self.cursor.visible()).unwrap_or_default() {
            nodes.push(row.guid);
            let peers = self.fabric[row.node].ports.iter().filter_map(|port| Some(&self.fabric[port.peer?.node]));
            nodes.extend(peers.filter(|peer| self.measure == Measure::Errors && !peer.is_switch()).map(|it| it.guid));
        }
        nodes
    }
}

impl View for MapView {
    fn update(&mut self, cx: &mut Context) {
        let scene = &cx.scene;
        if !Arc::ptr_eq(&self.fabric, &scene.fabric) {
            self.take_fabric(&scene.fabric);
            self.chosen = false;
        }
        if !self.chosen || !Arc::ptr_eq(&self.summary, &scene.summary) || !Arc::ptr_eq(&self.health, &scene.health) {
            let first = self.rows.is_empty();
            self.choose_rows(scene);
            if first && self.column == 0 && !self.rows.is_empty() && !self.next_hot_port(scene) {
                self.column = 1;
            }
        }
        self.readings.watch(cx, cable::ends(&cx.scene, self.selected()), 2);
        self.loads.watch(cx, Some(self.nodes_on_screen()));
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, scene: &Scene) {
        if absent(frame, area, scene, "Map") {
            return;
        }
        if !scene.zoomed {
            self.draw_summary(frame, &mut area, scene);
            self.draw_selection(frame, &mut area, scene);
        }
        self.draw_grid(frame, area, scene);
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
        self.cursor.click(at) & (std::mem::replace(&mut self.column, column) == column)
    }

    fn port(&self, _: &Scene) -> Option<PortId> {
        self.selected()
    }

    fn reveal(&mut self, port: PortId, _: &Scene) -> bool {
        let Some(index) = self.rows.iter().position(|row| row.guid == port.guid) else { return false };
        self.cursor.select(index);
        self.column = port.port;
        true
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a part of a switch's name")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        (self.filter, self.chosen) = (text.trim().to_lowercase(), false);
        Ok(())
    }
}
