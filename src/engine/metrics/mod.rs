//! Prometheus metrics, served from memory: a scrape sends no packet.

mod cable_ends;
mod engine;
mod http;
mod omni_path;
mod phy;
mod ports;
mod text;

use std::cell::RefCell;
use std::io::{self, Write};
use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;

use super::counters::timeline::Now;
use super::counters::{self, Store};
use super::driver::Driver;
use super::runtime::Events;
use super::runtime::meter::Meter;
use super::runtime::tasks::{off_thread, spawn_local};
use super::telemetry::{self, Assessment};
use crate::api::Handle;
use crate::api::control::StatsRow;
use crate::api::counters::Summary;
use crate::api::health::Health;
use crate::api::status::Status;
use crate::model::event::{CountersEvent, EventKind, Level};
use crate::model::fabric::Fabric;
use cable_ends::Departed;
use text::Text;

pub struct Handles {
    pub counters: counters::Service,
    pub telemetry: telemetry::Service,
    pub driver: Driver,
    pub engine: Handle,
    pub events: Events,
    pub meter: Arc<Meter>,
}

/// All that one answer is written from.
struct Scrape {
    now: Now,
    fabric: Arc<Fabric>,
    departed: Arc<Departed>,
    store: Store,
    readings: telemetry::Store,
    assessment: Arc<Assessment>,
    status: Status,
    summary: Arc<Summary>,
    health: Arc<Health>,
    stats: Vec<StatsRow>,
}

impl Scrape {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut text = Text::new(out);
        let ends = cable_ends::all(&self.fabric, &self.departed, &self.store);
        engine::write(&mut text, self, &ends)?;
        ports::write(&mut text, &ends, self.now)?;
        phy::write(&mut text, &self.fabric, &ends, &self.readings, &self.assessment)
    }
}

/// A snapshot together with the ports that have left it, so that no scrape falls between the two.
#[derive(Clone)]
struct Topology {
    fabric: Arc<Fabric>,
    departed: Arc<Departed>,
}

struct Exporter {
    handles: Handles,
    topology: RefCell<Topology>,
}

/// Serves /metrics for as long as the engine runs.
pub fn start(handles: Handles, listener: TcpListener) {
    let topology = Topology { fabric: handles.engine.snapshot(), departed: Arc::default() };
    let exporter = Rc::new(Exporter { handles, topology: RefCell::new(topology) });
    spawn_local(exporter.clone().follow_topology());
    spawn_local(exporter.serve(listener));
}

impl Exporter {
    async fn serve(self: Rc<Self>, listener: TcpListener) {
        let events = self.handles.events.clone();
        let Err(why) = http::serve(listener, Rc::new(move || self.scrape())).await;
        let event = CountersEvent::MetricsNotServed { cause: why.to_string() };
        events.emit(Level::Error, EventKind::Counters, event, Vec::new());
    }

    fn scrape(&self) -> Scrape {
        let Handles { counters, telemetry, driver, engine, meter, .. } = &self.handles;
        let Topology { fabric, departed } = self.topology.borrow().clone();
        Scrape {
            now: counters.now(),
            fabric,
            departed,
            store: counters.snapshot(),
            readings: telemetry.snapshot(),
            assessment: telemetry.assessment(),
            status: engine.status.borrow().clone(),
            summary: engine.summary.borrow().clone(),
            health: engine.health.borrow().clone(),
            stats: meter.rows(&driver.packet_stats()),
        }
    }

    async fn follow_topology(self: Rc<Self>) {
        let mut fabrics = self.handles.engine.fabric.clone();
        while fabrics.changed().await.is_ok() {
            let old = self.topology.borrow().clone();
            let fabric = fabrics.borrow_and_update().clone();
            let store = self.handles.counters.snapshot();
            let new = off_thread(move || {
                let departed = old.departed.after_change(&old.fabric, &fabric, &store);
                Topology { fabric, departed: Arc::new(departed) }
            });
            self.topology.replace(new.await);
        }
    }
}
