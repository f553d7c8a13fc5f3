//! A small fabric that is set up by hand, so that these tests depend on no subnet manager.
//!
//! ```text
//! alpha -1\       /7-7\       /1- gamma
//!           left        right
//! beta  -2/       \8-8/       \2- delta
//! ```

use std::sync::Arc;
use std::task::{Context, Waker};
use std::time::Duration;

use fabtop::formats::topology::{Builder, Topology};
use fabtop::sim::{Counter, Fault, Simulator};
use fabtop::transport::{Address, Packet, Transport};
use fabtop::types::{DirectedRoute, Guid, Key, Lid, PortId, PortState};
use fabtop::wire::ib::perf;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{self, LinearForwardingTable, SwitchInfo, Target};
use fabtop::wire::mad::{Header, Method, Status, payload};
use fabtop::wire::{Attribute, Layout};

pub const TIMEOUT: Duration = Duration::from_millis(200);
/// Each with its directed route from alpha, in the order of their LIDs, from 1.
const NODES: [(&str, &[u8]); 6] = [
    ("alpha", &[]),
    ("beta", &[1, 2]),
    ("gamma", &[1, 7, 1]),
    ("delta", &[1, 7, 2]),
    ("left", &[1]),
    ("right", &[1, 7]),
];

/// None is no reply.
pub type Reply<A> = Option<Result<A, Status>>;

pub struct Bench {
    pub sim: Simulator,
    topology: Topology,
    /// Attached at alpha.
    pub client: Client,
}

pub struct Client(pub Arc<dyn Transport>);

pub fn topology() -> Topology {
    let mut builder = Builder::new();
    let left = builder.switch("left", 8);
    let right = builder.switch("right", 8);
    for (name, switch) in [("alpha", left), ("beta", left), ("gamma", right), ("delta", right)] {
        let host = builder.host(name, 1);
        builder.link(switch, host);
    }
    builder.cable((left, 7), (right, 7));
    builder.cable((left, 8), (right, 8));
    builder.build()
}

pub fn lid(name: &str) -> Lid {
    let position = NODES.iter().position(|&(known, _)| known == name).unwrap();
    Lid(u32::try_from(position + 1).unwrap())
}

pub fn path(ports: &[u8]) -> Target {
    DirectedRoute::new(ports).unwrap().into()
}

/// The directed route from alpha.
pub fn to(name: &str) -> Target {
    path(NODES[lid(name).index() - 1].1)
}

pub async fn wait(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

impl Bench {
    /// As it is when powered on.
    pub fn new() -> Self {
        Self::of(topology(), 1)
    }

    pub fn of(topology: Topology, seed: u64) -> Self {
        let sim = Simulator::new(&topology, seed).unwrap();
        tokio::spawn(sim.clone().run());
        Self { client: Client(sim.attach(None).unwrap()), sim, topology }
    }

    /// With LIDs, with routes that use cable 7, and with alpha as the SM's port.
    pub fn addressed(self) -> Self {
        for (name, _) in NODES {
            let give_lids = |info: &mut PortInfo| {
                info.lid = lid(name);
                info.sm_lid = lid("alpha");
            };
            self.change_port(name, 0, give_lids).unwrap().unwrap();
        }
        self.route("left", [1, 2, 7, 7, 0, 7]);
        self.route("right", [7, 7, 1, 2, 7, 0]);
        self
    }

    /// Addressed, with every link Active.
    pub fn up(self) -> Self {
        let bench = self.addressed();
        for state in [PortState::ARMED, PortState::ACTIVE] {
            for (name, _) in NODES {
                let is_switch = matches!(name, "left" | "right");
                let ports: &[u8] = if is_switch { &[0, 1, 2, 7, 8] } else { &[1] };
                for &port in ports {
                    bench.change_port(name, port, |info| info.state = state).unwrap().unwrap();
                }
            }
        }
        bench
    }

    /// Programs the exits for LIDs 1 to 6.
    pub fn route(&self, switch: &str, exits: [u8; 6]) {
        let mut ports = [smp::NO_ROUTE; 64];
        ports[1..7].copy_from_slice(&exits);
        self.client.set(to(switch), 0, &LinearForwardingTable { ports }).unwrap().unwrap();
        self.client.set(to(switch), 0, &SwitchInfo { linear_top: Lid(6), ..Default::default() }).unwrap().unwrap();
    }

    pub fn change_port(&self, name: &str, port: u8, change: impl FnOnce(&mut PortInfo)) -> Reply<PortInfo> {
        let mut info = self.client.get::<PortInfo>(to(name), port.into())?.unwrap().unchanged();
        change(&mut info);
        self.client.set(to(name), port.into(), &info)
    }

    pub fn guid(&self, name: &str) -> Guid {
        self.topology.nodes.iter().find(|node| node.description.raw() == name).unwrap().guid
    }

    pub fn port(&self, name: &str, port: u8) -> PortId {
        PortId { guid: self.guid(name), port }
    }

    pub fn info(&self, name: &str, port: u8) -> PortInfo {
        self.sim.port_info(self.port(name, port)).unwrap()
    }

    pub fn counter(&self, name: &str, port: u8, counter: Counter) -> u64 {
        self.sim.counter(self.port(name, port), counter).unwrap()
    }

    pub fn apply(&self, fault: Fault) -> String {
        self.sim.apply(&fault).unwrap()
    }

    pub fn attach(&self, name: &str, port: u8) -> Client {
        Client(self.sim.attach(Some(self.port(name, port))).unwrap())
    }
}

impl Client {
    /// Everything that has arrived.
    pub fn arrivals(&self) -> Vec<Packet> {
        let mut all = Vec::new();
        let mut batch = Vec::new();
        while self.0.poll_receive(&mut Context::from_waker(Waker::noop()), &mut batch).is_ready() {
            all.append(&mut batch);
        }
        all
    }

    /// Sends a request under a new transaction id.
    pub fn post(&self, to: Address, mut mad: Vec<u8>) {
        Header { transaction: fastrand::u32(..).into(), ..Header::decode(&mad).unwrap() }.encode(&mut mad);
        self.0.send(&to, &mad, TIMEOUT).unwrap();
    }

    /// The reply, if it comes at once.
    pub fn ask<A: Layout>(&self, to: Address, mad: Vec<u8>) -> Reply<A> {
        self.arrivals();
        self.post(to, mad);
        let reply = self.arrivals().into_iter().find(|packet| header(packet).method.is_response())?;
        let status = header(&reply).status;
        Some(if status == Status::OK { Ok(payload(&reply.mad, smp::DATA).unwrap()) } else { Err(status) })
    }

    pub fn get<A: Attribute>(&self, target: impl Into<Target>, modifier: u32) -> Reply<A> {
        let target = target.into();
        self.ask(Address::smp(target.lid()), target.request::<A>(Method::GET, modifier, Key(0), None))
    }

    pub fn set<A: Attribute>(&self, target: Target, modifier: u32, value: &A) -> Reply<A> {
        self.ask(Address::smp(target.lid()), target.request(Method::SET, modifier, Key(0), Some(value)))
    }

    pub fn perf<A: Attribute>(&self, name: &str, method: Method, value: &A) -> Reply<A> {
        self.ask(Address::service(lid(name), 0), perf::request(method, value))
    }
}

pub fn header(packet: &Packet) -> Header {
    Header::decode(&packet.mad).unwrap()
}
