//! The manager's writes, watched one by one on the simulator.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use fabtop::api::control::Sweep;
use fabtop::config::Config;
use fabtop::engine::Role;
use fabtop::engine::driver::Driver;
use fabtop::formats::topology::Cable;
use fabtop::model::fabric::Fabric;
use fabtop::routing::{self, NO_ROUTE, Routes};
use fabtop::sim::{Fault, Simulator};
use fabtop::transport::guard::Access;
use fabtop::transport::inbox::ReceiveStats;
use fabtop::transport::{Address, LocalPort, Packet, Transport, TransportError};
use fabtop::types::{Guid, Lid, PortId};
use fabtop::wire::mad::Method;

use crate::routing::fabrics::{Site, set_entry, shortest_paths};
use crate::routing::walker::{adapters, judge};
use crate::support::{Lab, Running, until};

const LINEAR_TABLE: u16 = 0x19;

/// A port that looks at the switches whenever a table is written or a reply comes.
struct Spy {
    port: Arc<dyn Transport>,
    sim: Simulator,
    switches: Vec<Guid>,
    peers: BTreeMap<PortId, Guid>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// The block number of each write.
    writes: Vec<u8>,
    tables: BTreeMap<Guid, Vec<u8>>,
    circles: usize,
}

impl Spy {
    fn new(lab: &Lab) -> Arc<Self> {
        let site = Site(lab.topology.clone());
        let peers = site
            .switch_cables()
            .into_iter()
            .flat_map(|cable| [(cable.a, cable.b.guid), (cable.b, cable.a.guid)])
            .collect();
        let port = lab.sim.attach(None).unwrap();
        let sim = lab.sim.clone();
        Arc::new(Self { port, sim, switches: site.switches(), peers, seen: Mutex::default() })
    }

    fn look(&self) {
        let mut seen = self.seen.lock().unwrap();
        for &switch in &self.switches {
            let now = self.sim.linear_table(switch).unwrap();
            let before = seen.tables.insert(switch, now.clone()).unwrap_or_default();
            for lid in (0..now.len()).filter(|&lid| before.get(lid) != Some(&now[lid])) {
                let next = |&guid: &Guid| {
                    let port = *self.sim.linear_table(guid).unwrap().get(lid)?;
                    self.peers.get(&PortId { guid, port }).copied()
                };
                seen.circles +=
                    usize::from(std::iter::successors(Some(switch), next).nth(self.switches.len()).is_some());
            }
        }
    }

    /// The writes since the last call. No packet may have been able to circle.
    fn take_writes(&self) -> Vec<u8> {
        self.look();
        let mut seen = self.seen.lock().unwrap();
        assert_eq!(seen.circles, 0);
        std::mem::take(&mut seen.writes)
    }

    fn tables(&self) -> Routes {
        let mut routes = Routes::default();
        self.switches.iter().for_each(|&switch| routes.insert(switch, self.sim.linear_table(switch).unwrap()));
        routes
    }
}

impl Transport for Spy {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        self.port.send(to, mad, timeout)?;
        if to.qp == 0 && mad[3] == Method::SET.0 && mad[16..18] == LINEAR_TABLE.to_be_bytes() {
            self.seen.lock().unwrap().writes.push(mad[23]);
            self.look();
        }
        Ok(())
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        let received = self.port.poll_receive(cx, batch);
        if received.is_ready() && !self.seen.lock().unwrap().writes.is_empty() {
            self.look();
        }
        received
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

async fn manager(lab: &Lab) -> (Running, Arc<Spy>) {
    let spy = Spy::new(lab);
    let mut options = lab.options(Role::Manager, None);
    options.transport = spy.clone();
    (Running::start(options).await, spy)
}

/// A fabric that a manager has brought up and left, and a driver on it.
async fn left_alone(shape: &str) -> (Lab, Arc<Fabric>, Arc<Spy>, Driver) {
    let lab = Lab::shape(shape);
    let fabric = lab.engine(Role::Manager, None).await.snapshot();
    let spy = Spy::new(&lab);
    let driver =
        Driver::open(spy.clone(), Access::Manage, &Config::default(), tokio::sync::watch::channel(fabric.clone()).1);
    tokio::spawn(driver.clone().run());
    (lab, fabric, spy, driver)
}

fn switch_cables(lab: &Lab) -> Vec<Cable> {
    Site(lab.topology.clone()).switch_cables()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cable_is_pulled_and_returns() {
    for shape in ["fat-tree3:6", "torus:3,3,2,3"] {
        let lab = Lab::shape(shape);
        let (engine, spy) = manager(&lab).await;
        let before = spy.tables();
        let cold = spy.take_writes().len();
        let cables = engine.snapshot().counts().cables;
        let port = switch_cables(&lab)[20].a;

        lab.sim.apply(&Fault::Pull { port }).unwrap();
        let fabric = engine.sees("the cable is gone", |fabric| fabric.counts().cables < cables).await;
        assert!(judge(&fabric, &spy.tables(), 0).is_sound());
        let differing: usize =
            routing::changes(&fabric, &before, &spy.tables()).iter().map(|change| change.blocks.len()).sum();
        let written = spy.take_writes().len();
        assert!(written < cold && written <= differing + differing / 4, "{written} for {differing} of {cold}");

        lab.sim.apply(&Fault::Plug { port }).unwrap();
        until("the tables are as before", || spy.tables() == before).await;
        assert!(spy.take_writes().len() < cold);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cable_that_returns_as_another_fails_is_used_after_the_repair() {
    let lab = Lab::shape("fat-tree2:8");
    let first = switch_cables(&lab)[9].a;
    let second = switch_cables(&lab)[22].a;
    lab.sim.apply(&Fault::Pull { port: first }).unwrap();
    let (engine, spy) = manager(&lab).await;
    lab.sim.apply(&Fault::Plug { port: first }).unwrap();
    // The second goes at the moment when the first has trained, so that one sweep finds both.
    while !lab.sim.port_info(first).unwrap().is_up() {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    lab.sim.apply(&Fault::Pull { port: second }).unwrap();
    let fabric = engine.sees("both", |fabric| fabric[fabric.find(second).unwrap()].peer.is_none()).await;
    assert!(judge(&fabric, &spy.tables(), 0).is_sound());
    assert!(spy.tables().table(first.guid).unwrap().contains(&first.port));
    spy.take_writes();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn neither_a_sweep_without_change_nor_a_restart_writes_a_table() {
    let lab = Lab::shape("fat-tree3:4,cut=10");
    let (engine, spy) = manager(&lab).await;
    spy.take_writes();
    engine.ask(Sweep::NOW).await.unwrap();
    assert_eq!(spy.take_writes().len(), 0);
    drop((engine, spy));
    let (_engine, spy) = manager(&lab).await;
    assert_eq!(spy.take_writes().len(), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_packet_circles_while_all_routes_change() {
    let (lab, fabric, spy, driver) = left_alone("torus:5,3,1,1").await;
    // Writes overtake one another on cables of different lengths.
    for (cable, micros) in switch_cables(&lab).into_iter().zip([900, 10, 3000, 40, 1500].into_iter().cycle()) {
        lab.sim.apply(&Fault::Delay { port: cable.a, by: Duration::from_micros(micros) }).unwrap();
    }
    let ours = driver.read_routes(&fabric).await;
    assert_eq!(ours, spy.tables());
    // The long way round, wherever a ring's cable is missing.
    let site = Site((&*fabric).into());
    let around = |skip| {
        Site::without_cables(&site, &site.switch_cables().into_iter().skip(skip).step_by(3).collect::<Vec<_>>()).cold()
    };
    let mut held = ours.clone();
    for wanted in [around(0), around(1), shortest_paths(&fabric, |_, ports| ports - 1), around(2), ours] {
        let done = driver.write_routes(&fabric, &held, &wanted).await;
        assert!(done.failed.is_empty() && done.in_force == wanted && spy.tables() == wanted);
        assert_eq!(spy.take_writes().len() as u64, done.blocks);
        held = wanted;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_broken_path_is_written_before_those_that_work() {
    let (lab, fabric, spy, driver) = left_alone("fat-tree2:32").await;
    let sound = spy.tables();
    let leaf = lab.port("leaf003", 0).guid;
    let mut broken = sound.clone();
    let (_, lid) = adapters(&fabric).into_iter().find(|&(_, lid)| lid.index() / 64 == 7).unwrap();
    set_entry(&mut broken, leaf, lid, NO_ROUTE);
    driver.write_routes(&fabric, &sound, &broken).await;
    assert_eq!(spy.take_writes(), [7]);

    let mut wanted = sound.clone();
    for lid in (2..7).map(|block| Lid(block * 64)) {
        set_entry(&mut wanted, leaf, lid, if sound.port(leaf, lid) == Some(20) { 21 } else { 20 });
    }
    driver.write_routes(&fabric, &broken, &wanted).await;
    assert_eq!(spy.take_writes(), [7, 2, 3, 4, 5, 6]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn writes_that_would_circle_through_a_silent_switch_are_withheld() {
    let mut withheld = 0;
    for silent in 0..6 {
        let (lab, fabric, spy, driver) = left_alone("torus:6,1,1,1").await;
        let site = Site((&*fabric).into());
        let one_way = site.without_cables(&[site.switch_cables()[0]]).cold();
        let other_way = site.without_cables(&[site.switch_cables()[3]]).cold();
        driver.write_routes(&fabric, &spy.tables(), &one_way).await;
        let mut others = site.switches();
        let silent = others.remove(silent);
        lab.sim.apply(&Fault::Silence { node: silent }).unwrap();

        let done = driver.write_routes(&fabric, &one_way, &other_way).await;
        spy.take_writes();
        assert_eq!(done.failed.iter().map(|(id, _)| fabric[*id].guid).collect::<Vec<_>>(), [silent]);
        assert_eq!(done.in_force.table(silent), one_way.table(silent));
        let held = spy.tables();
        assert!(others.iter().all(|&switch| done.in_force.table(switch) == held.table(switch)));
        withheld += others.iter().filter(|&&switch| other_way.table(switch) != held.table(switch)).count();
    }
    assert!(withheld > 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_leaf_that_misses_its_writes_gets_only_those_again_and_ends_balanced() {
    let (lab, fabric, spy, driver) = left_alone("fat-tree2:12").await;
    let site = Site((&*fabric).into());
    let leaf = site.named("leaf003");
    let uplink = site.switch_cables().into_iter().find(|cable| [cable.a.guid, cable.b.guid].contains(&leaf)).unwrap();
    let detours = site.without_cables(&[uplink]).route(&site.cold());
    let held = driver.write_routes(&fabric, &spy.tables(), &detours).await.in_force;
    // The cable is back, and the leaf misses the tables that use it.
    let wanted = routing::compute(&fabric, &held).unwrap();
    lab.sim.apply(&Fault::Silence { node: leaf }).unwrap();
    let missed = driver.write_routes(&fabric, &held, &wanted).await;
    assert_eq!(missed.failed.len(), 1);
    assert!(missed.in_force.has_backlog());
    assert_eq!(missed.in_force.table(leaf), detours.table(leaf));

    lab.sim.apply(&Fault::Restore { node: leaf }).unwrap();
    let again = routing::compute(&fabric, &missed.in_force).unwrap();
    assert_eq!(again, wanted);
    let outstanding = routing::changes(&fabric, &spy.tables(), &wanted);
    let retried = driver.write_routes(&fabric, &missed.in_force, &again).await;
    assert_eq!(retried.blocks, outstanding.iter().map(|change| change.blocks.len() as u64).sum::<u64>());
    assert!(retried.failed.is_empty() && !retried.in_force.has_backlog());
    assert_eq!(judge(&fabric, &spy.tables(), 0).max_load, 66);
    spy.take_writes();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_block_in_doubt_is_written_even_if_its_old_entries_are_wanted_again() {
    let (lab, fabric, spy, driver) = left_alone("fat-tree2:32").await;
    let before = spy.tables();
    let leaf = lab.port("leaf003", 0).guid;
    let mut changed = before.clone();
    set_entry(&mut changed, leaf, Lid(3 * 64), NO_ROUTE);
    lab.sim.apply(&Fault::Silence { node: leaf }).unwrap();
    let missed = driver.write_routes(&fabric, &before, &changed).await;
    assert_eq!(missed.in_force, before);

    lab.sim.apply(&Fault::Restore { node: leaf }).unwrap();
    spy.take_writes();
    let restored = driver.write_routes(&fabric, &missed.in_force, &before).await;
    assert_eq!(spy.take_writes(), [3]);
    assert_eq!(routing::changes(&fabric, &restored.in_force, &before), []);
}
