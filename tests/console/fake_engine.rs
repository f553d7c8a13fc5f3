//! An engine with fixed state and made-up answers, so that snapshots change only when the console does.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fabtop::api::counters::{
    self, Counter, Freshness, Loads, PerCounter, Point, PortCounters, PortLoad, Rollup, Summary, Traffic, Value,
};
use fabtop::api::health::{Evidence, Finding, FindingKind, Health, Rise, Severity};
use fabtop::api::status::{Origin, Status};
use fabtop::api::{Answer, Command, Handle, Publishers};
use fabtop::formats::topology::Topology;
use fabtop::model::event::{Event, EventKind, Fact, Level};
use fabtop::model::fabric::{Fabric, LostPeer, Port, PortRef};
use fabtop::sim::demo;
use fabtop::types::{PhysicalState, PortId, PortState, Width};

type Script = Box<dyn Fn(&Command) -> Option<Answer>>;

pub struct FakeEngine {
    pub handle: Handle,
    pub publish: Publishers,
    /// Every command so far.
    pub commands: Rc<RefCell<Vec<Command>>>,
    scripts: Rc<RefCell<Vec<Script>>>,
}

/// The port whose counters show errors.
const DAMAGED: &str = "leaf04:30";

impl FakeEngine {
    /// The demo's fabric with a bad cable at leaf04:30, a narrow link at cn042 and cn150's cable pulled.
    pub fn demo() -> Self {
        let fake = Self::new(&demo::topology());
        fake.change_link("cn042", |port| port.rate.as_mut().unwrap().width = Width::X1);
        fake.add_finding(FindingKind::CableErrors, Severity::Error, DAMAGED, "1,200 symbol errors");
        fake.add_finding(FindingKind::Degraded, Severity::Warning, "cn042", "runs at 1x HDR, and could at 4x HDR");
        fake.pull_cable("cn150");
        fake
    }

    /// A healthy fabric. Counters are made up from the ports' numbers.
    pub fn new(topology: &Topology) -> Self {
        let origin = Origin { simulated: true, name: "fake".into() };
        let (handle, publish, mut calls) = Handle::new(Status { origin, ..Status::default() });
        let fabric = Arc::new(Fabric::from_topology(topology));
        publish.summary.send_replace(summary(&fabric).into());
        publish.health.send_replace(Health { sampled: true, ..Health::default() }.into());
        publish.fabric.send_replace(fabric);
        let fake = Self { handle, publish, commands: Rc::default(), scripts: Rc::default() };
        let fabric = fake.handle.fabric.clone();
        let commands = fake.commands.clone();
        let scripts = fake.scripts.clone();
        tokio::task::spawn_local(async move {
            while let Some(call) = calls.recv().await {
                let scripted = scripts.borrow().iter().rev().find_map(|script| script(&call.command));
                // A call that is dropped unanswered fails, as it does when an engine stops.
                if let Some(answer) = scripted.or_else(|| answer_counters(&fabric.borrow(), &call.command)) {
                    let _ = call.reply.send(Ok(answer));
                }
                commands.borrow_mut().push(call.command);
            }
        });
        fake
    }

    /// Adds answers. The latest script that has one wins.
    pub fn answer(&self, script: impl Fn(&Command) -> Option<Answer> + 'static) {
        self.scripts.borrow_mut().push(Box::new(script));
    }

    /// Reads PORT as the command line does.
    pub fn port(&self, name: &str) -> PortId {
        let fabric = self.handle.snapshot();
        fabric.id(fabric.resolve_port(name).unwrap())
    }

    fn ends(&self, name: &str) -> Vec<PortRef> {
        let fabric = self.handle.snapshot();
        let at = fabric.resolve_port(name).unwrap();
        [at].into_iter().chain(fabric[at].peer).collect()
    }

    /// A port and its peer.
    pub fn cable(&self, name: &str) -> Vec<PortId> {
        self.ends(name).into_iter().map(|at| self.handle.snapshot().id(at)).collect()
    }

    pub fn change(&self, change: impl FnOnce(&mut Fabric)) {
        let mut fabric = Fabric::clone(&self.handle.snapshot());
        fabric.generation += 1;
        change(&mut fabric);
        self.publish.fabric.send_replace(fabric.into());
    }

    /// Changes both ends of a cable.
    pub fn change_link(&self, name: &str, change: impl Fn(&mut Port)) {
        let ends = self.ends(name);
        self.change(|fabric| {
            for at in ends {
                change(&mut fabric[at]);
            }
        });
    }

    pub fn pull_cable(&self, name: &str) {
        let ends = self.ends(name);
        let since = SystemTime::now();
        self.add_event(Level::Warning, EventKind::LinkDown, name, "went down", Duration::from_secs(60));
        self.change(|fabric| {
            for (at, peer) in [(ends[0], ends[1]), (ends[1], ends[0])] {
                let lost = LostPeer { port: fabric.id(peer), name: fabric[peer.node].name.clone(), since };
                let port = &mut fabric[at];
                port.state = PortState::DOWN;
                port.physical_state = PhysicalState::POLLING;
                port.peer = None;
                port.rate = None;
                port.lost = Some(lost.into());
            }
        });
    }

    fn sentence(&self, name: &str, what: &str) -> String {
        format!("{} {what}", self.handle.snapshot().cable_label(self.ends(name)[0]))
    }

    /// Adds a finding about a cable.
    pub fn add_finding(&self, kind: FindingKind, severity: Severity, name: &str, what: &str) {
        let message = self.sentence(name, what);
        let ports = self.cable(name);
        let mut health = Health::clone(&self.handle.health.borrow());
        for port in &ports {
            health.marks.entry(port.guid).or_default().push((port.port, severity));
        }
        match severity {
            Severity::Error => health.errors += 1,
            Severity::Warning => health.warnings += 1,
            Severity::Note => health.notes += 1,
        }
        let mut evidence = Evidence::default();
        if name == DAMAGED {
            evidence.rises.push(Rise { port: ports[0], counter: Counter::SymbolErrors, by: 1200, saturated: false });
        }
        health.findings.push(Finding {
            kind,
            severity,
            message,
            ports,
            names: Default::default(),
            evidence,
            muted: None,
        });
        self.publish.health.send_replace(health.into());
    }

    /// Adds an event about a cable, as if read back from history: snapshots then do not follow the engine's wording.
    pub fn add_event(&self, level: Level, kind: EventKind, name: &str, what: &str, ago: Duration) {
        let fact = Fact::Recorded(self.sentence(name, what));
        let event = Event { sequence: 0, time: SystemTime::now() - ago, level, kind, fact, ports: self.cable(name) };
        self.publish.events.send_modify(|log| log.push(event));
    }
}

fn summary(fabric: &Fabric) -> Summary {
    let damaged = fabric.resolve_port(DAMAGED).ok().map(|at| at.node);
    let rollup = |errors| {
        let traffic = Traffic { xmit: Some(400e9), rcv: Some(380e9), wait: Some(0.0), wait_share: Some(0.0) };
        Rollup { fresh: 40, stale: 0, traffic, peak_load: Some(0.62), errors }
    };
    let switches = fabric.switches().map(|(id, node)| (node.guid, rollup(if damaged == Some(id) { 1200 } else { 0 })));
    let time = Some(SystemTime::now());
    Summary { round: 2, time, fabric: rollup(1200), switches: switches.collect(), ..Summary::default() }
}

fn answer_counters(fabric: &Fabric, command: &Command) -> Option<Answer> {
    let damaged = fabric.resolve_port(DAMAGED).ok().map(|at| fabric.id(at));
    let read = |port| counters_of(fabric, port, if damaged == Some(port) { 1200 } else { 0 });
    Some(Answer::Counters(match command {
        Command::Counters(counters::Command::ReadPorts(ask)) => {
            counters::Answer::ReadPorts(ask.ports.iter().copied().map(read).collect())
        }
        Command::Counters(counters::Command::ReadLoads(_)) => {
            let load = |PortCounters { xmit_load, errors, .. }| PortLoad {
                load: xmit_load.map(|share| whole(f64::from(share * 100.0)).try_into().unwrap()),
                errors: errors.try_into().unwrap(),
                ..PortLoad::default()
            };
            let nodes = fabric.nodes().map(|(_, node)| {
                let ports = node.ports.iter().map(|port| load(read(PortId { guid: node.guid, port: port.number })));
                (node.guid, ports.collect())
            });
            counters::Answer::ReadLoads(Loads(nodes.collect()))
        }
        _ => return None,
    }))
}

fn counters_of(fabric: &Fabric, id: PortId, errors: u64) -> PortCounters {
    let port = fabric.find(id).map(|at| &fabric[at]);
    let Some((peer, bits)) = port.and_then(|port| Some((port.peer?, port.rate?.bits_per_second()?))) else {
        return PortCounters { port: id, ..PortCounters::default() };
    };
    let sent = f64::from(made_up_percent(id.port)) / 100.0;
    let received = f64::from(made_up_percent(peer.number)) / 100.0;
    let traffic = |scale: f64| {
        let bytes_per_second = |load: f64| Some(load * scale * bits as f64 / 8.0);
        Traffic {
            xmit: bytes_per_second(sent),
            rcv: bytes_per_second(received),
            wait: Some(0.0),
            wait_share: Some(0.0),
        }
    };
    let now = traffic(1.0);
    let values = PerCounter::from_fn(|counter| {
        let rate = match counter {
            Counter::XmitData => now.xmit? / 4.0,
            Counter::RcvData => now.rcv? / 4.0,
            Counter::XmitPackets => now.xmit? / 4096.0,
            Counter::RcvPackets => now.rcv? / 4096.0,
            Counter::SymbolErrors => errors as f64 / 300.0,
            Counter::Qp1Dropped => return None,
            _ => 0.0,
        };
        Some(Value { total: whole(rate * 900.0), delta: whole(rate * 300.0), rate: Some(rate), saturated: false })
    });
    let read_at = fixed_now();
    let series = (0..60).rev().map(|ago| Point {
        time: read_at - Duration::from_secs(ago),
        traffic: traffic(1.0 - (ago % 12) as f64 / 20.0),
        errors: errors / 300 * u64::from(ago % 5 == 0),
    });
    PortCounters {
        port: id,
        freshness: Freshness::Fresh,
        read_at: Some(read_at),
        values,
        traffic: now,
        xmit_load: Some(f32::from(made_up_percent(id.port)) / 100.0),
        rcv_load: Some(f32::from(made_up_percent(peer.number)) / 100.0),
        errors,
        series: series.collect(),
        ..PortCounters::default()
    }
}

/// A load from 5 to 94 per cent, which differs between neighbouring ports.
fn made_up_percent(port: u8) -> u16 {
    u16::from(port) * 37 % 90 + 5
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "made-up figures are small and positive")]
fn whole(figure: f64) -> u64 {
    figure as u64
}

/// The same all through a test, so that counters that are read twice have not changed.
fn fixed_now() -> SystemTime {
    thread_local!(static NOW: SystemTime = SystemTime::now());
    NOW.with(|now| *now)
}
