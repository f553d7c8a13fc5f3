//! Engines on a simulated fabric. Use with `#[tokio::test(flavor = "local", start_paused = true)]`.

pub mod shorthands;

use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use fabtop::api::Handle;
use fabtop::api::status::Origin;
use fabtop::engine::{Engine, Options, Parts, Role};
use fabtop::formats::topology::{self, Topology};
use fabtop::model::fabric::Fabric;
use fabtop::sim::Simulator;
use fabtop::types::{FabricKind, PortId};
use tokio::sync::watch;
use tokio::task::{JoinHandle, LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

/// A simulated fabric whose clock runs.
pub struct Lab {
    pub kind: FabricKind,
    pub sim: Simulator,
    pub topology: Topology,
}

/// A running engine. Dropping it is like `kill -9`.
pub struct Running {
    pub parts: Parts,
    task: JoinHandle<()>,
    stopped: watch::Sender<bool>,
}

impl Lab {
    pub fn shape(shape: &str) -> Self {
        Self::new(topology::shape(shape).unwrap())
    }

    pub fn new(topology: Topology) -> Self {
        Self::of_kind(FabricKind::InfiniBand, topology)
    }

    pub fn omni_path(shape: &str) -> Self {
        Self::of_kind(FabricKind::OmniPath, topology::shape(shape).unwrap())
    }

    pub fn of_kind(kind: FabricKind, topology: Topology) -> Self {
        let sim = Simulator::of_kind(kind, &topology, 1).unwrap();
        tokio::spawn(sim.clone().run());
        Self { kind, sim, topology }
    }

    /// A port of the node whose description starts with `name`.
    pub fn port(&self, name: &str, port: u8) -> PortId {
        let node = self.topology.nodes.iter().find(|node| node.description.raw().starts_with(name));
        PortId { guid: node.unwrap_or_else(|| panic!("no node is named {name}")).guid, port }
    }

    /// Options to adjust and then give to [`Running::start`]. `at` is None for the topology's own port.
    pub fn options(&self, role: Role, at: Option<PortId>) -> Options {
        let origin = Origin { simulated: true, name: "test".into() };
        Options { simulator: Some(self.sim.clone()), ..Options::new(self.sim.attach(at).unwrap(), origin, role) }
    }

    /// An engine that has finished its first sweep.
    pub async fn engine(&self, role: Role, at: Option<PortId>) -> Running {
        Running::start(self.options(role, at)).await
    }
}

impl Running {
    /// Starts an engine without waiting for it.
    pub fn spawn(options: Options) -> Self {
        let engine = Engine::new(options);
        let parts = engine.parts();
        let stopped = watch::Sender::new(false);
        let mut is_stopped = stopped.subscribe();
        let task = spawn_local(async move {
            let mut running = pin!(engine.run());
            loop {
                tokio::select! {
                    biased;
                    _ = is_stopped.wait_for(|&stopped| stopped) => {}
                    () = &mut running => return,
                }
                let _ = is_stopped.wait_for(|&stopped| !stopped).await;
            }
        });
        Self { parts, task, stopped }
    }

    /// As SIGSTOP: the port stays open, and nothing is done. It reaches all of the engine only under [`on_paused_clock`].
    pub fn suspend(&self) {
        self.stopped.send_replace(true);
    }

    pub fn resume(&self) {
        self.stopped.send_replace(false);
    }

    /// Starts an engine and waits for its first sweep.
    pub async fn start(options: Options) -> Self {
        let running = Self::spawn(options);
        running.surveyed().await.unwrap();
        running
    }

    /// Waits for a snapshot that passes `test`.
    pub async fn sees(&self, what: &str, test: impl Fn(&Fabric) -> bool) -> Arc<Fabric> {
        until(what, || test(&self.snapshot())).await;
        self.snapshot()
    }
}

impl Deref for Running {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.parts.handle
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Waits for a condition, for at most two minutes of tokio's clock.
pub async fn until(what: &str, mut done: impl FnMut() -> bool) {
    let wait = async {
        while !done() {
            sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(Duration::from_secs(120), wait).await.unwrap_or_else(|_| panic!("timed out waiting until {what}"));
}

/// Runs a test on a runtime of its own, on which an engine's tasks run only while the engine itself is polled.
pub fn on_paused_clock<T>(test: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, test)
}
