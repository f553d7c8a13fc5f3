//! The local adapter: its description, its own events, and the packets that pass it.

pub mod checkup;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::Context;
use super::runtime::tasks::spawn_local;
use crate::api::Failure;
use crate::api::local::{Adapter, AdapterPort, Answer, Command, DevicePort, Host, Latest, Packets};
use crate::model::event::{EventKind, Level};
use crate::model::fabric::Fabric;
use crate::transport::capture::Filter;
use crate::transport::verbs::{AdapterEvent, Change, Watcher};
use crate::transport::{LocalPort, umad};
use crate::types::Gid;

/// A storm of events beyond this many is not logged. The sweep that the first one prompts finds the outcome.
const EVENT_QUEUE: usize = 64;
/// A transport may go on describing its port as it was for a moment.
const SETTLING: Duration = Duration::from_secs(1);

pub struct Service {
    cx: Arc<Context>,
    watcher: Result<Watcher, String>,
}

impl Service {
    pub fn start(cx: &Arc<Context>) -> Self {
        if let Some(capture) = &cx.options.capture {
            let (cx, mut stopped) = (cx.clone(), capture.stopped.subscribe());
            spawn_local(async move {
                if let Ok(Some(why)) = stopped.wait_for(Option::is_some).await.map(|why| why.clone()) {
                    cx.event(Level::Warning, EventKind::Adapter, why, Vec::new());
                }
            });
        }
        Self { cx: cx.clone(), watcher: watch(cx) }
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        match command {
            Command::Adapters(_) => self.host().await.map(Answer::Adapters),
            Command::Packets(wanted) => self.packets(wanted).await.map(Answer::Packets),
        }
    }

    async fn host(&self) -> Result<Host, Failure> {
        let transport = self.cx.client.transport();
        let local = transport.local_port();
        let adapters = match self.cx.options.origin.simulated {
            true => simulated_adapter(&self.cx.fabric(), &local).into_iter().collect(),
            false => spawn_blocking(umad::adapters).await.map_err(Failure::new)?.map_err(Failure::new)?,
        };
        Ok(Host {
            adapters,
            in_use: DevicePort { device: local.device.into(), port: local.number },
            has_qp0: local.has_qp0,
            no_events: self.watcher.as_ref().err().cloned(),
            receive: transport.receive_stats(),
        })
    }

    async fn packets(&self, Packets { filter, limit }: Packets) -> Result<Latest, Failure> {
        let capture = self.cx.options.capture.clone().ok_or_else(|| Failure::new("this engine keeps no packets"))?;
        spawn_blocking(move || capture.latest(&Filter::new(&filter), limit)).await.map_err(Failure::new)
    }
}

fn watch(cx: &Arc<Context>) -> Result<Watcher, String> {
    if cx.options.origin.simulated {
        return Err("a simulated adapter has no events of its own".into());
    }
    if !cx.options.continuous {
        return Err("this engine does only what it is asked".into());
    }
    let (tell, mut events) = mpsc::channel(EVENT_QUEUE);
    let device = cx.client.transport().local_port().device.into();
    let watcher = Watcher::start(&device, move |event| drop(tell.try_send(event))).map_err(|why| why.to_string())?;
    let cx = cx.clone();
    spawn_local(async move {
        while let Some(event) = events.recv().await {
            react(&cx, &event);
        }
    });
    Ok(watcher)
}

/// Logs an event of the engine's device, and sweeps at once if it concerns the engine's port.
pub fn react(cx: &Arc<Context>, event: &AdapterEvent) {
    let ours = event.port.is_none_or(|port| port == cx.client.transport().local_port().number);
    let fabric = cx.fabric();
    let port = (ours && !fabric.is_empty()).then(|| fabric.id(fabric.local));
    let level = if ours && event.change.is_fault() { Level::Error } else { Level::Info };
    let message = event.to_string();
    cx.event(level, EventKind::Adapter, &message, port.into_iter().collect());
    match event.change {
        _ if !ours => return,
        Change::Gids | Change::DeviceRemoved => return,
        // A master causes most of its own port's events, so it first looks only there.
        change if cx.subnet.borrow().is_some() && !change.is_fault() => cx.sweeps.light(&message, port.map(|p| p.guid)),
        _ => cx.sweeps.full(&message),
    }
    if event.change == Change::PKeys {
        let client = cx.client.clone();
        client.refresh_pkey_index();
        spawn_local(async move {
            tokio::time::sleep(SETTLING).await;
            client.refresh_pkey_index();
        });
    }
}

/// The node that the engine is attached to, as the last sweep saw it.
fn simulated_adapter(fabric: &Fabric, local: &LocalPort) -> Option<Adapter> {
    let node = fabric.graph().node_weight(fabric.local.node)?;
    let ports = fabric.end_ports().filter(|(at, _)| at.node == fabric.local.node).map(|(_, port)| AdapterPort {
        number: port.number,
        state: port.state,
        physical_state: port.physical_state,
        gigabits: port.rate.and_then(|rate| rate.nominal_megabits()).unwrap_or(0) / 1000,
        guid: port.guid,
        lid: port.lid,
        lmc: port.lmc,
        sm_lid: port.info.sm_lid,
        sm_sl: port.info.sm_sl,
        capability_mask: port.info.capability_mask,
        pkeys: port.pkeys.as_deref().unwrap_or_default().to_vec(),
        gids: vec![(0, Gid::new(port.info.gid_prefix, port.guid))],
        ..AdapterPort::default()
    });
    Some(Adapter {
        name: local.device.as_str().into(),
        node_type: node.kind,
        model: "simulated".into(),
        node_guid: node.guid,
        ports: ports.collect(),
        ..Adapter::default()
    })
}
