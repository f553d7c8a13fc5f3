//! The local adapter: its description, its own events, and the packets that pass it.

mod adapter_events;
pub mod checkup;

use std::sync::Arc;

use tokio::sync::watch;

use super::driver::Driver;
use super::runtime::Events;
use super::runtime::tasks::{off_thread, spawn_local};
use crate::api::failure::HostFailure;
use crate::api::local::{Adapter, AdapterPort, Answer, Command, DevicePort, Host, Latest, Packets};
use crate::api::{Asker, Failure};
use crate::formats::capture::Filter;
use crate::model::event::{EventKind, HostEvent, Level};
use crate::model::fabric::{Fabric, Port};
use crate::transport::capture::Capture;
use crate::transport::umad;
use crate::transport::verbs::{VerbsError, Watcher};
use crate::types::Gid;
pub use adapter_events::{Handles, react};

pub struct Service {
    engine: Handles,
    capture: Option<Arc<Capture>>,
    simulated: bool,
    watcher: Result<Watcher, NoEvents>,
}

/// Why the adapter's own events do not reach the event log.
#[derive(Debug, thiserror::Error)]
enum NoEvents {
    #[error("a simulated adapter has no events of its own")]
    Simulated,
    #[error("this engine does only what it is asked")]
    NotContinuous,
    #[error(transparent)]
    Verbs(VerbsError),
}

impl Service {
    /// Only a `continuous` engine watches for its adapter's events.
    pub fn start(engine: Handles, capture: Option<Arc<Capture>>, continuous: bool) -> Self {
        if let Some(capture) = &capture {
            spawn_local(report_end_of_capture(capture.stopped.subscribe(), engine.events.clone()));
        }
        let simulated = engine.handle.status.borrow().origin.simulated;
        let watcher = if simulated {
            Err(NoEvents::Simulated)
        } else if continuous {
            adapter_events::watch(engine.clone()).map_err(NoEvents::Verbs)
        } else {
            Err(NoEvents::NotContinuous)
        };
        Self { engine, capture, simulated, watcher }
    }

    pub async fn handle(&self, command: Command, asker: Asker) -> Result<Answer, Failure> {
        match command {
            Command::Adapters(_) => Ok(Answer::Adapters(self.host().await?)),
            Command::Packets(wanted) => Ok(Answer::Packets(self.packets(wanted, asker).await?)),
        }
    }

    async fn host(&self) -> Result<Host, HostFailure> {
        let own_port = self.engine.driver.own_port();
        let adapters = if self.simulated {
            Vec::from_iter(simulated_adapter(&self.engine.driver, &self.engine.handle.snapshot()))
        } else {
            off_thread(umad::adapters).await.map_err(|why| HostFailure::AdaptersNotListed { cause: why.to_string() })?
        };
        Ok(Host {
            adapters,
            in_use: DevicePort { device: own_port.device.into(), port: own_port.number },
            has_qp0: own_port.has_qp0,
            no_events: self.watcher.as_ref().err().map(NoEvents::to_string),
            receive: self.engine.driver.receive_stats(),
        })
    }

    async fn packets(&self, Packets { filter, limit }: Packets, asker: Asker) -> Result<Latest, HostFailure> {
        let capture = self.capture.clone().ok_or(HostFailure::NoPackets)?;
        let filter = match asker {
            Asker::Owner => Filter::new(&filter),
            Asker::Anybody => Filter::new(&filter).without_memberships(),
        };
        Ok(off_thread(move || capture.latest(&filter, limit)).await)
    }
}

async fn report_end_of_capture(mut stopped: watch::Receiver<Option<String>>, events: Events) {
    let cause = stopped.wait_for(Option::is_some).await.map(|cause| cause.clone());
    if let Ok(Some(cause)) = cause {
        events.emit(Level::Warning, EventKind::Adapter, HostEvent::CaptureStopped { cause }, Vec::new());
    }
}

/// The node that the engine is attached to, as the last sweep saw it.
fn simulated_adapter(driver: &Driver, fabric: &Fabric) -> Option<Adapter> {
    let node = fabric.graph().node_weight(fabric.local.node)?;
    let ports = fabric.end_ports().filter(|(at, _)| at.node == fabric.local.node);
    Some(Adapter {
        name: driver.own_port().device.into(),
        node_type: node.kind,
        model: "simulated".into(),
        node_guid: node.guid,
        ports: ports.map(|(_, port)| simulated_port(driver, port)).collect(),
        ..Adapter::default()
    })
}

fn simulated_port(driver: &Driver, port: &Port) -> AdapterPort {
    AdapterPort {
        number: port.number,
        state: port.state,
        physical_state: port.physical_state,
        gigabits: port.rate.and_then(|rate| rate.nominal_megabits()).unwrap_or(0) / 1000,
        guid: port.guid,
        lid: port.lid,
        lmc: port.lmc,
        sm_lid: port.setup.sm_lid,
        sm_sl: port.setup.sm_sl,
        capability_mask: driver.capability_mask(port),
        pkeys: port.pkeys.as_deref().unwrap_or_default().to_vec(),
        gids: vec![(0, Gid::new(port.setup.subnet_prefix, port.guid))],
        ..AdapterPort::default()
    }
}
