//! An engine that plays a fixed part, so that snapshots change only when the console does.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fabtop::api::counters::{
    self, Counter, Freshness, Loads, PerCounter, Point, PortCounters, PortLoad, Rollup, Summary, Traffic, Value,
};
use fabtop::api::health::{Evidence, Finding, FindingKind, Health, Rise, Severity};
use fabtop::api::status::{Origin, Status};
use fabtop::api::{Answer, Command, Failure, Handle, Publishers};
use fabtop::formats::topology::Topology;
use fabtop::model::event::{Event, EventKind, Level};
use fabtop::model::fabric::{Fabric, LostPeer, PortRef};
use fabtop::sim::demo;
use fabtop::types::{PhysicalState, PortId, PortState, Width};

type Script = Box<dyn Fn(&Command) -> Option<Answer>>;

pub struct Stage {
    pub handle: Handle,
    pub publish: Publishers,
    /// Every command so far.
    pub asked: Rc<RefCell<Vec<Command>>>,
    scripts: Rc<RefCell<Vec<Script>>>,
}

/// The port whose counters show errors.
const DAMAGED: &str = "leaf04:30";

impl Stage {
    /// The demo's fabric with a bad cable at leaf04:30, a narrow link at cn042 and cn150's cable pulled.
    pub fn demo() -> Self {
        let stage = Self::new(&demo::topology());
        stage.change_link("cn042", |port| port.rate.as_mut().unwrap().width = Width::X1);
        stage.find(FindingKind::CableErrors, Severity::Error, DAMAGED, "1,200 symbol errors");
        stage.find(FindingKind::Degraded, Severity::Warning, "cn042", "runs at 1x HDR, and could at 4x HDR");
        stage.pull("cn150");
        stage
    }

    /// A healthy fabric. Counters are made up from the ports' numbers.
    pub fn new(topology: &Topology) -> Self {
        let origin = Origin { simulated: true, name: "stage".into() };
        let (handle, publish, mut calls) = Handle::new(Status { origin, ..Status::default() });
        let fabric = Arc::new(Fabric::from_topology(topology));
        publish.summary.send_replace(summary(&fabric).into());
        publish.health.send_replace(Health { sampled: true, ..Health::default() }.into());
        publish.fabric.send_replace(fabric);
        let stage = Self { handle, publish, asked: Rc::default(), scripts: Rc::default() };
        let (fabric, asked, scripts) = (stage.handle.fabric.clone(), stage.asked.clone(), stage.scripts.clone());
        tokio::task::spawn_local(async move {
            while let Some(call) = calls.recv().await {
                let scripted = scripts.borrow().iter().rev().find_map(|script| script(&call.command));
                let answer = scripted.or_else(|| count(&fabric.borrow(), &call.command));
                let _ = call.reply.send(answer.ok_or_else(|| Failure::new("that is not in the script")));
                asked.borrow_mut().push(call.command);
            }
        });
        stage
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
    pub fn change_link(&self, name: &str, change: impl Fn(&mut fabtop::model::fabric::Port)) {
        let ends = self.ends(name);
        self.change(|fabric| ends.into_iter().for_each(|at| change(&mut fabric[at])));
    }

    pub fn pull(&self, name: &str) {
        let (ends, since) = (self.ends(name), SystemTime::now());
        self.log(Level::Warning, EventKind::LinkDown, name, "went down", Duration::from_secs(60));
        self.change(|fabric| {
            for (at, peer) in [(ends[0], ends[1]), (ends[1], ends[0])] {
                let lost = LostPeer { port: fabric.id(peer), name: fabric[peer.node].name.clone(), since };
                let port = &mut fabric[at];
                (port.state, port.physical_state) = (PortState::DOWN, PhysicalState::POLLING);
                (port.peer, port.rate, port.lost) = (None, None, Some(lost.into()));
            }
        });
    }

    fn about(&self, name: &str, what: &str) -> String {
        format!("{} {what}", self.handle.snapshot().cable_label(self.ends(name)[0]))
    }

    /// Adds a finding about a cable.
    pub fn find(&self, kind: FindingKind, severity: Severity, name: &str, what: &str) {
        let (message, ports) = (self.about(name, what), self.cable(name));
        let mut health = Health::clone(&self.handle.health.borrow());
        ports.iter().for_each(|port| health.marks.entry(port.guid).or_default().push((port.port, severity)));
        *match severity {
            Severity::Error => &mut health.errors,
            Severity::Warning => &mut health.warnings,
            Severity::Note => &mut health.notes,
        } += 1;
        let rise = Rise { port: ports[0], counter: Counter::SymbolErrors, by: 1200, saturated: false };
        let evidence = Evidence { rises: Vec::from_iter((name == DAMAGED).then_some(rise)), ..Evidence::default() };
        health.findings.push(Finding { kind, severity, message, ports, evidence });
        self.publish.health.send_replace(health.into());
    }

    /// Adds an event about a cable.
    pub fn log(&self, level: Level, kind: EventKind, name: &str, what: &str, ago: Duration) {
        let (message, ports, time) = (self.about(name, what), self.cable(name), SystemTime::now() - ago);
        self.publish.events.send_modify(|log| {
            log.push(Event {
                sequence: 0,
                time,
                level,
                kind,
                fact: fabtop::model::event::Fact::Recorded(message),
                ports,
            })
        });
    }
}

fn summary(fabric: &Fabric) -> Summary {
    let damaged = fabric.resolve_port(DAMAGED).ok().map(|at| at.node);
    let rollup = |errors| {
        let traffic = Traffic { xmit: Some(400e9), rcv: Some(380e9), wait: Some(0.0) };
        Rollup { fresh: 40, stale: 0, traffic, peak_load: Some(0.62), errors }
    };
    let switches = fabric.switches().map(|(id, node)| (node.guid, rollup(if damaged == Some(id) { 1200 } else { 0 })));
    let time = Some(SystemTime::now());
    Summary { round: 2, time, fabric: rollup(1200), switches: switches.collect(), ..Summary::default() }
}

fn count(fabric: &Fabric, command: &Command) -> Option<Answer> {
    let damaged = fabric.resolve_port(DAMAGED).ok().map(|at| fabric.id(at));
    let read = |port| counters_of(fabric, port, if damaged == Some(port) { 1200 } else { 0 });
    Some(Answer::Counters(match command {
        Command::Counters(counters::Command::ReadPorts(ask)) => {
            counters::Answer::ReadPorts(ask.ports.iter().copied().map(read).collect())
        }
        Command::Counters(counters::Command::ReadLoads(_)) => {
            let load = |PortCounters { xmit_load, errors, .. }| PortLoad {
                load: xmit_load.map(|share| (share * 100.0) as u8),
                errors: errors as u32,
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
    let [sent, received] = [id.port, peer.number].map(|number| f64::from(u32::from(number) * 37 % 90 + 5) / 100.0);
    let traffic = |by: f64| {
        let [xmit, rcv] = [sent, received].map(|share| Some(share * by * bits as f64 / 8.0));
        Traffic { xmit, rcv, wait: Some(0.0) }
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
        Some(Value { total: (rate * 900.0) as u64, delta: (rate * 300.0) as u64, rate: Some(rate), saturated: false })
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
        xmit_load: Some(sent as f32),
        rcv_load: Some(received as f32),
        errors,
        series: series.collect(),
        ..PortCounters::default()
    }
}

/// The same all through a test, so that counters that are read twice have not changed.
fn fixed_now() -> SystemTime {
    thread_local!(static NOW: SystemTime = SystemTime::now());
    NOW.with(|now| *now)
}
