//! A fabric and its counters over a window, in the shapes that consoles ask for.

use std::time::Duration;

use super::record::Record;
use super::scores::ScoredPort;
use super::store::Store;
use super::timeline::{Moment, Now};
use crate::api::counters::{Loads, PortCounters, PortLoad, ReadPorts, Scores, Traffic, Window};
use crate::config::health;
use crate::model::fabric::{Fabric, NodeId, Port, PortRef};
use crate::types::{Guid, PortId};

/// A chart reaches at least this far back, however short the window.
pub const SHORTEST_CHART: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub fabric: &'a Fabric,
    pub store: &'a Store,
    pub limits: &'a health::Settings,
    pub window: Window,
    /// Where the window starts. It ends `now`.
    pub start: Moment,
    pub now: Now,
}

/// The share of a port's rate that so many bytes a second take up, from 0 to 1.
#[expect(clippy::cast_possible_truncation, reason = "a share needs no more than seven digits")]
pub fn utilisation(port: &Port, bytes_per_second: Option<f64>) -> Option<f32> {
    let share = bytes_per_second? * 8.0 / port.rate?.bits_per_second()? as f64;
    // A sample's time is when its reply arrived, and that jitter can carry a full link past 100%.
    Some(share.min(1.0) as f32)
}

/// The utilisation of the busier direction.
pub fn peak_utilisation(port: &Port, traffic: Traffic) -> Option<f32> {
    higher(utilisation(port, traffic.xmit), utilisation(port, traffic.rcv))
}

/// The higher of those that are known.
pub fn higher(a: Option<f32>, b: Option<f32>) -> Option<f32> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.max(b)),
        _ => a.or(b),
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a share is from 0 to 1")]
fn percent(share: f32) -> u8 {
    (share * 100.0).round() as u8
}

impl<'a> View<'a> {
    pub fn record(&self, port: PortRef) -> Option<&'a Record> {
        self.store.get(self.fabric.id(port))
    }

    pub fn traffic(&self, port: PortRef) -> Traffic {
        self.record(port).map(|record| self.traffic_of(port, record)).unwrap_or_default()
    }

    /// The record's rates, with its wait as a share of time.
    #[expect(clippy::cast_possible_truncation, reason = "a share needs no more than seven digits")]
    pub fn traffic_of(&self, port: PortRef, record: &Record) -> Traffic {
        let traffic = record.traffic();
        let share_of = |ticks: f64| {
            if ticks == 0.0 {
                return Some(0.0);
            }
            let tick = self.fabric.tick_nanoseconds(port, record.last.wait_tick)?;
            Some((ticks * tick / 1e9).min(1.0) as f32)
        };
        Traffic { wait_share: traffic.wait.and_then(share_of), ..traffic }
    }

    /// Whether some port has been sampled twice.
    pub fn has_rates(&self) -> bool {
        let mut records = self.store.guids().flat_map(|guid| self.store.of_node(guid));
        records.any(|(_, record)| record.first_read_at < record.read_at)
    }

    pub fn is_stalled(&self, traffic: Traffic) -> bool {
        match self.limits.wait_ticks_per_second {
            Some(limit) => traffic.wait.is_some_and(|ticks| ticks >= limit.get() as f64),
            None => traffic.stall() * 100.0 >= f64::from(self.limits.stall_percent),
        }
    }

    pub fn ports(&self, read: &ReadPorts) -> Vec<PortCounters> {
        let mut ports: Vec<PortCounters> = read.ports.iter().map(|&port| self.port(port)).collect();
        let chart_start = self.now.time_of(self.start.min(self.now.moment - SHORTEST_CHART));
        for port in ports.iter_mut().take(read.charts) {
            if let Some(record) = self.store.get(port.port) {
                port.series = record.chart(self.now);
                port.series.retain(|point| point.time >= chart_start);
            }
        }
        ports
    }

    fn port(&self, port: PortId) -> PortCounters {
        let Some(record) = self.store.get(port) else { return PortCounters { port, ..PortCounters::default() } };
        let traffic = self.fabric.find(port).map_or_else(|| record.traffic(), |at| self.traffic_of(at, record));
        let load = |bytes_per_second| utilisation(&self.fabric[self.fabric.find(port)?], bytes_per_second);
        let time_of = |moment| self.now.time_of(moment);
        PortCounters {
            port,
            freshness: record.freshness,
            read_at: record.read_at.map(time_of),
            cleared_at: record.cleared_at().map(time_of),
            since: record.baseline(self.start).map(time_of),
            values: record.values(self.start),
            traffic,
            xmit_load: load(traffic.xmit),
            rcv_load: load(traffic.rcv),
            errors: record.errors_since(self.start),
            scores: self.scores(port),
            series: Vec::new(),
        }
    }

    /// None on InfiniBand.
    pub fn scores(&self, port: PortId) -> Option<Scores> {
        let record = self.store.get(port).filter(|record| record.last.omni_path.is_some())?;
        let at = self.fabric.find(port)?;
        let neighbor = self.fabric[at].peer.and_then(|peer| self.store.get(self.fabric.id(peer)));
        ScoredPort { port: &self.fabric[at], is_on_switch: self.fabric[at.node].is_switch(), record, neighbor }
            .scores(self.start)
    }

    /// Of these nodes, or of all.
    pub fn loads(&self, nodes: Option<&[Guid]>) -> Loads {
        let nodes: Vec<NodeId> = match nodes {
            Some(guids) => guids.iter().filter_map(|&guid| self.fabric.node_id(guid)).collect(),
            None => self.fabric.nodes().map(|(id, _)| id).collect(),
        };
        let mut loads = Loads::default();
        for id in nodes {
            let node = &self.fabric[id];
            let ports = node.ports.iter().map(|port| self.load(PortRef::new(id, port.number)));
            loads.0.insert(node.guid, ports.collect());
        }
        loads
    }

    fn load(&self, at: PortRef) -> PortLoad {
        let Some(record) = self.record(at) else { return PortLoad::default() };
        let traffic = self.traffic_of(at, record);
        PortLoad {
            load: peak_utilisation(&self.fabric[at], traffic).map(percent),
            errors: record.errors_since(self.start).try_into().unwrap_or(u32::MAX),
            stalled: self.is_stalled(traffic),
            stale: record.is_stale(),
        }
    }
}
