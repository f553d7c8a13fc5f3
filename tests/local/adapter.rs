//! The engine's side of the local adapter, and the doctor's questions, on the simulator.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use assert_cmd::Command;
use fabtop::api::local::{AdapterPort, Adapters, Packets};
use fabtop::config::Config;
use fabtop::config::capture::Settings;
use fabtop::engine::local::checkup::{self, Verdict};
use fabtop::engine::{Options, Role, local};
use fabtop::model::event::{EventKind, Level};
use fabtop::transport::capture::Capture;
use fabtop::transport::inbox::ReceiveStats;
use fabtop::transport::verbs::{AdapterEvent, Change};
use fabtop::transport::{Address, LocalPort, Packet, Transport, TransportError};
use fabtop::types::{PKey, PortState, SmState};
use tokio::time::{sleep, timeout};

use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_views_get_the_port_and_its_packets() {
    let lab = Lab::shape("fat-tree2:4");
    let options = lab.options(Role::Manager, None);
    let (capture, transport) = Capture::wrap(options.transport.clone(), None, &Settings::default()).unwrap();
    let engine = Running::start(Options { capture: Some(capture), transport: transport.clone(), ..options }).await;
    let own = transport.local_port();

    let host = engine.ask(Adapters).await.unwrap();
    let port = host.adapters[0].port(host.in_use.port).unwrap();
    assert_eq!(host.adapters[0].name, host.in_use.device);
    assert_eq!(port.state, PortState::ACTIVE);
    assert_eq!(port.lid, own.lid);
    assert_eq!(port.gids[0].1.guid(), own.port_guid);

    let latest = engine.ask(Packets { filter: "sent set linearforwarding".into(), limit: 4 }).await.unwrap();
    assert_eq!(latest.messages.len(), 4);
    assert!(latest.messages.iter().all(|message| message.sections()[2].title == "LinearForwardingTable"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_event_of_our_port_is_logged_and_prompts_a_sweep_at_once() {
    let lab = Lab::shape("fat-tree2:4");
    let _master = lab.engine(Role::Manager, None).await;
    let engine = lab.engine(Role::Observer, Some(lab.port("node00002", 1))).await;
    let handles = local::Handles {
        driver: engine.parts.driver.clone(),
        handle: engine.parts.handle.clone(),
        events: engine.parts.events.clone(),
        sweeps: engine.parts.sweeps.clone(),
    };
    for (port, change, level, sweeps) in [
        (2, Change::PortDown, Level::Info, false),
        (1, Change::PortDown, Level::Error, true),
        (1, Change::Sm, Level::Info, true),
    ] {
        let event = AdapterEvent { device: "mlx5_0".into(), port: Some(port), change };
        let seen = engine.events.borrow().last_sequence();
        local::react(&handles, &event);
        let logged = engine.events.borrow().since(seen).next().unwrap().clone();
        assert_eq!(logged.kind, EventKind::Adapter);
        assert_eq!(logged.level, level);
        assert_eq!(logged.message(), event.to_string());
        sleep(Duration::from_secs(1)).await;
        assert_eq!(engine.status.borrow().last_sweep.as_ref().unwrap().reason == event.to_string(), sweeps, "{event}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_doctor_follows_a_fabric_through_its_life() {
    use Verdict::{Failed, Ok, Warning};
    let lab = Lab::shape("fat-tree2:4");
    let at = Some(lab.port("node00002", 1));
    let verdicts = async |transport, state, pkey| {
        let port = AdapterPort { state, pkeys: vec![PKey(0x8001), PKey(pkey)], ..AdapterPort::default() };
        let checks = checkup::fabric(transport, &port, &Config::default()).await;
        assert!(checks.iter().all(|check| check.fix.is_some() == (check.verdict != Ok)));
        checks.iter().map(|check| check.verdict).collect::<Vec<_>>()
    };
    let attach = || lab.sim.attach(at).unwrap();

    // The link, QP0, the P_Key, the master and the SA.
    assert_eq!(verdicts(attach(), PortState::DOWN, 0xffff).await, [Failed, Ok]);
    assert_eq!(verdicts(attach(), PortState::INIT, 0).await, [Failed, Ok, Failed, Failed]);
    let master = lab.engine(Role::Manager, None).await;
    assert_eq!(verdicts(attach(), PortState::ACTIVE, 0xffff).await, [Ok; 5]);
    let virtual_function = lab.sim.attach_without_qp0(at).unwrap();
    assert_eq!(verdicts(virtual_function, PortState::ACTIVE, 0x7fff).await, [Ok, Warning, Warning, Ok, Ok]);
    drop(master);
    assert_eq!(verdicts(attach(), PortState::ACTIVE, 0xffff).await, [Ok, Ok, Ok, Failed, Failed]);
}

/// A port whose sends panic once it is broken, as a bug in any of the engine's tasks would.
struct Breakable {
    port: Arc<dyn Transport>,
    is_broken: AtomicBool,
}

impl Transport for Breakable {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        assert!(!self.is_broken.load(Ordering::Relaxed), "a bug");
        self.port.send(to, mad, timeout)
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.port.poll_receive(cx, batch)
    }

    fn local_port(&self) -> LocalPort {
        self.port.local_port()
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        self.port.set_sm(on)
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.port.receive_stats()
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_master_whose_task_panics_stops_and_the_standby_takes_over() {
    let lab = Lab::shape("fat-tree2:4");
    let options = lab.options(Role::Manager, None);
    let port = Arc::new(Breakable { port: options.transport.clone(), is_broken: false.into() });
    let master = Running::start(Options { transport: port.clone(), ..options }).await;
    let standby = lab.engine(Role::Manager, Some(lab.port("node00008", 1))).await;
    assert_eq!(standby.status.borrow().sm, Some(SmState::STANDBY));

    port.is_broken.store(true, Ordering::Relaxed);
    let why = timeout(Duration::from_secs(60), master.stopped()).await.unwrap();
    assert_eq!(why.to_string(), "the engine has stopped: a task panicked: a bug");
    // The port is still open, so only IsSM can have told the standby so soon.
    sleep(Duration::from_secs(10)).await;
    assert_eq!(standby.status.borrow().sm, Some(SmState::MASTER));
}

/// A library that cannot be loaded keeps this test away from any adapter that the host may have.
#[test]
fn without_libibumad_the_cause_and_the_fix_are_given() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libibumad.so.3"), "").unwrap();
    let for_verbs = if cfg!(feature = "verbs") { "Install libibumad3" } else { "--features verbs" };
    let cases: [(&[&str], _, _); 8] = [
        (&["doctor"], 1, "Install libibumad3"),
        (&["doctor"], 1, for_verbs),
        (&["doctor", "--watch"], 2, for_verbs),
        (&["probe"], 2, for_verbs),
        (&["probe", "--mads"], 2, "Install libibumad3"),
        (&["topology"], 2, "fabtop --demo"),
        (&["doctor", "--demo"], 2, "this host's own adapters"),
        (&["probe", "--batch", "0"], 2, "1..=1024"),
    ];
    for (args, status, advice) in cases {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fabtop"));
        let done = command
            .env("LD_LIBRARY_PATH", folder.path())
            .env("XDG_CONFIG_HOME", folder.path())
            .args(args)
            .output()
            .unwrap();
        let said = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert!(done.status.code() == Some(status) && said.contains(advice), "{args:?}: {said}");
    }
}
