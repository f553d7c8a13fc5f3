//! A small NDR fabric, and ways to look at its physical layer.

use std::time::Duration;

use fabtop::api::health::{Finding, Severity};
use fabtop::api::telemetry::{CollectPhy, DeviceReport, End, ReadDevices, ReadEnds};
use fabtop::engine::{Options, Role};
use fabtop::formats::topology::{self, Topology};
use fabtop::sim::Fault;
use fabtop::types::{PortId, Rate, Speed, Width};
use fabtop::wire::mad::{Class, Method};

use crate::counters::helpers::SMALL;
use crate::support::{Lab, Running};

pub const MINUTE: u64 = 60;
pub const HOUR: u64 = 3600;
/// Hours pass quickly when the classic counters are read seldom.
pub const SLOW_COUNTERS: &str = "[counters]\ninterval = \"2m\"\n[sweep]\ninterval = \"10m\"\n[history]\nsize_mb = 0\n";

/// A shape, of Quantum-2 switches and ConnectX-7 adapters.
pub fn ndr(shape: &str) -> Topology {
    let mut topology = topology::shape(shape).unwrap();
    for node in &mut topology.nodes {
        node.device_id = if node.is_switch() { 0xd2f2 } else { 0x1021 };
    }
    for cable in &mut topology.cables {
        cable.rate = Some(Rate { width: Width::X4, speed: Speed::Ndr });
    }
    topology
}

impl Lab {
    /// [`SMALL`] at NDR.
    pub fn ndr() -> Self {
        Self::new(ndr(SMALL))
    }

    /// A port of the leaf with this number, from 0.
    pub fn leaf(&self, leaf: usize, port: u8) -> PortId {
        let mut leaves = self.topology.nodes.iter().filter(|node| node.description.raw().starts_with("leaf"));
        PortId { guid: leaves.nth(leaf).unwrap().guid, port }
    }

    /// The raw bit error rate at the port goes to `rate` within so many seconds.
    pub fn decay(&self, port: PortId, rate: f64, seconds: u64) {
        self.fault(Fault::Decay { port, from: None, rate, over: Duration::from_secs(seconds) });
    }

    /// The requests of the vendor's class that have reached a device.
    pub fn vendor_requests(&self) -> u64 {
        let received = self.sim.received().into_iter();
        received
            .filter(|&((class, method, _), _)| class == Class::VENDOR && method != Method::GET_RESP)
            .map(|(_, n)| n)
            .sum()
    }

    /// A manager that has read everything once, and does nothing more by itself.
    pub async fn read_once(&self, adjust: impl FnOnce(Options) -> Options) -> Running {
        let engine = Running::start(adjust(Options { continuous: false, ..self.options(Role::Manager, None) })).await;
        engine.ask(CollectPhy::Everything).await.unwrap();
        engine
    }
}

impl Running {
    pub async fn end(&self, port: PortId) -> End {
        self.ask(ReadEnds { ports: vec![port], ..ReadEnds::default() }).await.unwrap().remove(0)
    }

    pub async fn device(&self, port: PortId) -> DeviceReport {
        self.ask(ReadDevices { nodes: Some(vec![port.guid]) }).await.unwrap().remove(0)
    }

    /// The findings that are no mere notes.
    pub async fn faults(&self) -> Vec<Finding> {
        self.findings().await.into_iter().filter(|finding| finding.severity > Severity::Note).collect()
    }

    /// The one fault that there is, which must be of this kind.
    pub async fn only_fault(&self, kind: &str) -> Finding {
        let mut faults = self.faults().await;
        assert_eq!(faults.iter().map(|finding| finding.kind.name()).collect::<Vec<_>>(), [kind], "{faults:#?}");
        faults.remove(0)
    }
}
