//! A fabric and its counters over a window, in the shapes that consoles ask for.

use std::time::SystemTime;

use super::congestion::Congestion;
use super::plan::has_cable;
use super::trail::{Micros, micros};
use super::{Record, Store};
use crate::api::Failure;
use crate::api::counters::{
    Freshness, Loads, PortCounters, PortLoad, RankedPort, ReadPorts, Rollup, Summary, Traffic, Window,
};
use crate::model::fabric::{Fabric, NodeId, Port, PortRef};
use crate::types::{Guid, PortId};

/// How many of the busiest and of the most stalled ports a summary lists.
const RANKED: usize = 32;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub fabric: &'a Fabric,
    pub store: &'a Store,
    pub limits: &'a crate::config::health::Settings,
    pub window: Window,
    pub now: SystemTime,
}

/// The share of a port's rate that so many bytes a second take up.
pub fn load(port: &Port, bytes_per_second: Option<f64>) -> Option<f32> {
    // A sample's time is when its reply arrived, and that jitter can carry a full link past 100%.
    Some((bytes_per_second? * 8.0 / port.rate?.bits_per_second()? as f64).min(1.0) as f32)
}

fn peak_load(port: &Port, traffic: Traffic) -> Option<f32> {
    higher(load(port, traffic.xmit), load(port, traffic.rcv))
}

fn higher(a: Option<f32>, b: Option<f32>) -> Option<f32> {
    a.into_iter().chain(b).reduce(f32::max)
}

impl<'a> View<'a> {
    pub fn start(&self) -> Micros {
        micros(self.window.start(self.now))
    }

    pub fn record(&self, port: PortRef) -> Option<&'a Record> {
        self.store.get(self.fabric.id(port))
    }

    pub fn traffic(&self, port: PortRef) -> Traffic {
        self.record(port).map(Record::traffic).unwrap_or_default()
    }

    pub fn is_stalled(&self, traffic: Traffic) -> bool {
        traffic.wait.is_some_and(|ticks| ticks >= self.limits.wait_ticks_per_second.get() as f64)
    }

    pub fn port(&self, port: PortId) -> PortCounters {
        let Some(record) = self.store.get(port) else { return PortCounters { port, ..PortCounters::default() } };
        let (start, traffic) = (self.start(), record.traffic());
        let share = |bytes| load(&self.fabric[self.fabric.find(port)?], bytes);
        PortCounters {
            port,
            freshness: record.freshness,
            read_at: record.read_at,
            cleared_at: record.cleared_at,
            since: record.baseline(start),
            values: crate::api::counters::PerCounter(record.values(start)),
            traffic,
            xmit_load: share(traffic.xmit),
            rcv_load: share(traffic.rcv),
            errors: record.errors_since(start),
            series: Vec::new(),
        }
    }

    pub fn ports(&self, read: &ReadPorts) -> Result<Vec<PortCounters>, Failure> {
        read.check()?;
        let mut ports: Vec<PortCounters> = read.ports.iter().map(|&port| self.port(port)).collect();
        let from = self.window.start(self.now).min(Window::FIVE_MINUTES.start(self.now));
        for port in ports.iter_mut().take(read.charts) {
            let series = self.store.get(port.port).into_iter().flat_map(Record::series);
            port.series = series.filter(|point| point.time >= from).collect();
        }
        Ok(ports)
    }

    pub fn loads(&self, nodes: Option<&[Guid]>) -> Loads {
        let start = self.start();
        let of_port = |node, port: &Port| {
            let Some(record) = self.record(PortRef::new(node, port.number)) else { return PortLoad::default() };
            PortLoad {
                load: peak_load(port, record.traffic()).map(|share| (share * 100.0).round() as u8),
                errors: record.errors_since(start).try_into().unwrap_or(u32::MAX),
                stalled: self.is_stalled(record.traffic()),
                stale: record.freshness == Freshness::Stale,
            }
        };
        let of_node =
            |id: NodeId| (self.fabric[id].guid, self.fabric[id].ports.iter().map(|p| of_port(id, p)).collect());
        Loads(match nodes {
            Some(guids) => guids.iter().filter_map(|&guid| self.fabric.node_id(guid)).map(of_node).collect(),
            None => self.fabric.nodes().map(|(id, _)| of_node(id)).collect(),
        })
    }

    /// Fills in all but what tells of the rounds themselves.
    pub fn summary(&self) -> Summary {
        let (fabric, start) = (self.fabric, self.start());
        let mut summary = Summary { window: self.window, ..Summary::default() };
        summary.switches = fabric.switches().map(|(_, switch)| (switch.guid, Rollup::default())).collect();
        let (mut busiest, mut stalled) = (Vec::new(), Vec::new());
        for (at, port) in fabric.ports().filter(|(_, port)| has_cable(port)) {
            let Some(record) = self.record(at) else { continue };
            let (node, traffic, errors) = (&fabric[at.node], record.traffic(), record.errors_since(start));
            let own = Rollup {
                fresh: record.is_fresh().into(),
                stale: (record.freshness == Freshness::Stale).into(),
                traffic,
                peak_load: peak_load(port, traffic),
                errors,
            };
            let from_host = if node.is_host() { traffic } else { Traffic::default() };
            add(&mut summary.fabric, Rollup { traffic: from_host, ..own });
            if let Some(switch) = summary.switches.get_mut(&node.guid) {
                add(switch, own);
            } else if let Some(switch) = port.peer.and_then(|peer| summary.switches.get_mut(&fabric[peer.node].guid)) {
                add(switch, Rollup { errors, ..Rollup::default() });
            }
            // Our own packets alone do not make a port busy.
            busiest.extend(load(port, traffic.xmit).filter(|&share| share >= 0.001).map(|share| (share.into(), at)));
            stalled.extend(traffic.wait.filter(|&ticks| ticks > 0.0).map(|ticks| (ticks, at)));
        }
        let mut congestion = Congestion::new(*self);
        let mut ranked = |at: PortRef| {
            let traffic = self.traffic(at);
            let root = self.is_stalled(traffic).then(|| fabric.id(congestion.root(at).port));
            RankedPort { port: fabric.id(at), traffic, load: load(&fabric[at], traffic.xmit), root }
        };
        summary.busiest = highest(busiest).map(&mut ranked).collect();
        summary.stalled = highest(stalled).map(&mut ranked).collect();
        summary
    }
}

fn highest(mut ports: Vec<(f64, PortRef)>) -> impl Iterator<Item = PortRef> {
    let order = |a: &(f64, PortRef), b: &(f64, PortRef)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if ports.len() > RANKED {
        ports.select_nth_unstable_by(RANKED, order);
        ports.truncate(RANKED);
    }
    ports.sort_by(order);
    ports.into_iter().map(|(_, port)| port)
}

fn add(sum: &mut Rollup, part: Rollup) {
    let plus = |a: Option<f64>, b| a.into_iter().chain(b).reduce(|a, b| a + b);
    let (a, b) = (sum.traffic, part.traffic);
    *sum = Rollup {
        fresh: sum.fresh + part.fresh,
        stale: sum.stale + part.stale,
        traffic: Traffic { xmit: plus(a.xmit, b.xmit), rcv: plus(a.rcv, b.rcv), wait: plus(a.wait, b.wait) },
        peak_load: higher(sum.peak_load, part.peak_load),
        errors: sum.errors.saturating_add(part.errors),
    };
}
