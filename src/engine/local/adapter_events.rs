//! Acts on what the local adapter announces by itself.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use crate::api::Handle;
use crate::engine::driver::Driver;
use crate::engine::runtime::Events;
use crate::engine::runtime::tasks::spawn_local;
use crate::engine::runtime::triggers::Triggers;
use crate::model::event::{EventKind, HostEvent, Level};
use crate::transport::verbs::{AdapterEvent, Change, VerbsError, Watcher};
use crate::types::SmState;

/// A storm of events beyond this many is not logged. The sweep that the first one prompts finds the outcome.
const EVENT_QUEUE: usize = 64;
/// For this long after an event, a transport may go on describing its port as it was.
const STALE_PORT_TIME: Duration = Duration::from_secs(1);

/// What the local adapter's area needs of the engine.
#[derive(Clone)]
pub struct Handles {
    pub driver: Driver,
    pub handle: Handle,
    pub events: Events,
    pub sweeps: Arc<Triggers>,
}

/// Reacts to the events of the engine's adapter until the watcher is dropped.
pub fn watch(engine: Handles) -> Result<Watcher, VerbsError> {
    let (queue, mut events) = mpsc::channel(EVENT_QUEUE);
    let device = engine.driver.own_port().device.into();
    let watcher = Watcher::start(&device, move |event| drop(queue.try_send(event)))?;
    spawn_local(async move {
        while let Some(event) = events.recv().await {
            react(&engine, &event);
        }
    });
    Ok(watcher)
}

/// Logs an event of the engine's adapter, and sweeps at once if it concerns the engine's port.
pub fn react(engine: &Handles, event: &AdapterEvent) {
    let fact = HostEvent::Adapter(event.clone());
    if event.port.is_some_and(|port| port != engine.driver.own_port().number) {
        engine.events.emit(Level::Info, EventKind::Adapter, fact, Vec::new());
        return;
    }
    let fabric = engine.handle.snapshot();
    let own_port = (!fabric.is_empty()).then(|| fabric.id(fabric.local));
    let level = if event.change.is_fault() { Level::Error } else { Level::Info };
    engine.events.emit(level, EventKind::Adapter, fact, Vec::from_iter(own_port));

    let is_master = engine.handle.status.borrow().sm == Some(SmState::MASTER);
    match event.change {
        Change::Gids | Change::DeviceRemoved => {}
        // A master causes most of its own port's events, so it first looks only there.
        change if is_master && !change.is_fault() => {
            engine.sweeps.light(&event.to_string(), own_port.map(|port| port.guid));
        }
        _ => engine.sweeps.full(&event.to_string()),
    }

    if event.change == Change::PKeys {
        let driver = engine.driver.clone();
        driver.follow_management_pkey();
        spawn_local(async move {
            tokio::time::sleep(STALE_PORT_TIME).await;
            driver.follow_management_pkey();
        });
    }
}
