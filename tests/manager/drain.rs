//! Draining links and switches, judged by the tables in the simulated switches.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fabtop::api::control::{Action, ListDrained, PlanAction};
use fabtop::api::counters::Window;
use fabtop::api::drain::Readiness;
use fabtop::api::health::Check;
use fabtop::config::parse_toml;
use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Pattern, Simulator, Step, Traffic};
use fabtop::types::{Guid, Lid, PortId};

use crate::counters::helpers::{kinds, tampered};
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

/// Follows every adapter's LID from every leaf.
struct Flows {
    sim: Simulator,
    peers: BTreeMap<PortId, PortId>,
    switches: Vec<Guid>,
    adapters: Vec<(PortId, Lid)>,
}

impl Flows {
    fn of(lab: &Lab) -> Self {
        let reach = lab.reach();
        let adapters = lab.audit().unwrap().into_iter().filter(|(port, _)| port.port != 0).collect();
        Self { sim: lab.sim.clone(), peers: reach.peers, switches: reach.switches.into_iter().collect(), adapters }
    }

    /// How many flows leave by each port, or the first that is lost.
    fn loads(&self) -> Result<BTreeMap<PortId, usize>, String> {
        let tables: BTreeMap<_, _> =
            self.switches.iter().map(|&guid| (guid, self.sim.linear_table(guid).unwrap())).collect();
        let mut leaves: Vec<Guid> = self.adapters.iter().map(|(port, _)| self.peers[port].guid).collect();
        leaves.dedup();
        let mut loads = BTreeMap::new();
        for (&leaf, &(goal, lid)) in leaves.iter().flat_map(|leaf| self.adapters.iter().map(move |goal| (leaf, goal))) {
            let mut at = PortId { guid: leaf, port: 0 };
            for _ in 0..=self.switches.len() {
                let Some(table) = tables.get(&at.guid) else { break };
                let exit = PortId { guid: at.guid, port: table.get(lid.index()).copied().unwrap_or(255) };
                *loads.entry(exit).or_default() += 1;
                at = *self.peers.get(&exit).ok_or(format!("LID {lid} is lost at {exit}"))?;
            }
            if at != goal {
                return Err(format!("LID {lid} does not arrive from {leaf}"));
            }
        }
        Ok(loads)
    }

    fn on(&self, ports: &[PortId]) -> usize {
        let loads = self.loads().unwrap();
        ports.iter().flat_map(|port| [port, &self.peers[port]]).filter_map(|end| loads.get(end)).sum()
    }

    fn busiest_trunk(&self) -> usize {
        let is_trunk = |port: &PortId| self.switches.contains(&self.peers[port].guid);
        self.loads().unwrap().into_iter().filter(|(port, _)| is_trunk(port)).map(|(_, load)| load).max().unwrap()
    }
}

fn links_of(lab: &Lab, switch: &str) -> Vec<PortId> {
    let guid = lab.port(switch, 0).guid;
    lab.topology.peers().into_keys().filter(|port| port.guid == guid).collect()
}

async fn act_on(engine: &Running, action: Action, ports: &[PortId]) -> Result<(), String> {
    let plan = engine.ask(PlanAction { action, ports: ports.to_vec() }).await.map_err(|why| why.to_string())?;
    let outcomes = engine.ask(plan.confirm(Some("ticket 7".into()), false)).await.map_err(|why| why.to_string())?;
    assert!(outcomes.iter().all(|outcome| outcome.is_good()), "{outcomes:#?}");
    Ok(())
}

async fn readiness(engine: &Running, port: PortId) -> Readiness {
    let counters = engine.sample(port).await;
    Readiness::of(&engine.snapshot(), &engine.status.borrow(), port, Some(&counters))
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_flow_is_ever_without_a_route_and_the_balance_returns() {
    for (shape, switch, window) in [
        (TREE, "spine001", 1),
        ("fat-tree3:6", "spine01-00", 1),
        ("fat-tree3:6", "core00-01", 32),
        ("fat-tree2:12,cut=15", "spine002", 1),
        ("rails:2,4,4", "spine000", 32),
    ] {
        let lab = Lab::shape(shape);
        // Switches take their tables in another order than they are sent them.
        for (cable, delay) in lab.topology.cables.iter().zip([7, 1, 4].into_iter().cycle()) {
            lab.fault(Fault::Delay { port: cable.a, by: Duration::from_micros(300 * delay) });
        }
        let watched = Arc::new(Mutex::new(None::<(Flows, usize)>));
        let watch = watched.clone();
        let config = parse_toml(&format!("[transport]\nsmp_window = {window}\n[counters]\ninterval = '1h'")).unwrap();
        let options = tampered(Options { config, ..lab.options(Role::Manager, None) }, move |header, _| {
            if let Some((flows, checks)) = &mut *watch.lock().unwrap()
                && header.attribute == 0x19
            {
                *checks += usize::from(flows.loads().is_ok());
                flows.loads().unwrap_or_else(|why| panic!("in {shape}, {why}"));
            }
        });
        let sm = Running::start(options).await;
        let flows = Flows::of(&lab);
        let balance = flows.busiest_trunk();
        *watched.lock().unwrap() = Some((Flows::of(&lab), 0));

        let whole = links_of(&lab, switch);
        for ports in [&whole[..1], &whole] {
            assert!(flows.on(ports) > 0);
            act_on(&sm, Action::Drain, ports).await.unwrap();
            assert_eq!(flows.on(ports), 0, "{shape}");
            lab.audit().unwrap();
            act_on(&sm, Action::Undrain, ports).await.unwrap();
            wait(60).await;
            assert!(flows.on(ports) > 0, "{shape}");
            assert!(
                flows.busiest_trunk() <= balance + balance / 8,
                "{shape}: {} against {balance}",
                flows.busiest_trunk()
            );
        }
        assert!(watched.lock().unwrap().as_ref().unwrap().1 > 8, "the tables were checked as they were written");
        assert_eq!(lab.bounces(), 0);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_traffic_falls_to_nothing_and_pulling_the_cable_is_no_fault() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    lab.sim.take(&Step::Traffic(Traffic::new(Pattern::Uniform, 0.3))).unwrap();
    let port = lab.port("leaf003", 6);
    sm.rounds(3).await;
    wait(5).await;
    act_on(&sm, Action::Drain, &[port]).await.unwrap();
    assert!(matches!(readiness(&sm, port).await, Readiness::Carries(_)));
    wait(1).await;
    sm.sample(port).await;
    wait(1).await;
    assert_eq!(readiness(&sm, port).await, Readiness::Safe);

    for _ in 0..5 {
        lab.fault(Fault::Pull { port });
        wait(10).await;
        assert_eq!(kinds(&sm.findings().await), [""; 0]);
        lab.fault(Fault::Plug { port });
        wait(10).await;
    }
    assert_eq!(Flows::of(&lab).on(&[port]), 0);
    act_on(&sm, Action::Undrain, &[lab.peer(port)]).await.unwrap();
    wait(30).await;
    assert!(sm.read(port, Window::DAY).await.traffic.xmit > Some(1e9));
    assert_eq!(sm.findings().await, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_drained_spine_may_lose_power_and_stays_drained_through_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let lab = Lab::shape(TREE);
    let ports = links_of(&lab, "spine002");
    let first = lab.manager_in(dir.path(), None, "").await;
    act_on(&first, Action::Drain, &ports).await.unwrap();
    lab.fault(Fault::PowerOff { node: ports[0].guid });
    wait(30).await;
    assert_eq!(kinds(&first.ask(Check::default()).await.unwrap().findings), [""; 0]);
    first.parts.state_files.flush().await;
    drop(first);

    let second = lab.manager_in(dir.path(), None, "").await;
    lab.fault(Fault::PowerOn { node: ports[0].guid });
    wait(60).await;
    assert_eq!(Flows::of(&lab).on(&ports), 0);
    let listed = second.ask(ListDrained).await.unwrap();
    assert_eq!(listed.len(), 8);
    assert_eq!(listed[0].note.as_ref().unwrap().reason, Some("ticket 7".into()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn it_cuts_nobody_off_and_gives_way_when_the_other_links_fail() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let uplinks = [5, 6, 7, 8].map(|port| lab.port("leaf002", port));
    let refusal = async |ports: &[PortId]| act_on(&sm, Action::Drain, ports).await.unwrap_err();
    assert!(refusal(&uplinks).await.ends_with("would cut off 4 adapters, of node[00009-00012]"));
    assert!(refusal(&[lab.port("leaf002", 1)]).await.ends_with("would cut off 1 adapter: node00009 mlx5_0"));
    act_on(&sm, Action::Drain, &uplinks[..3]).await.unwrap();
    assert!(refusal(&uplinks[3..]).await.contains("would cut off 4 adapters"));

    lab.fault(Fault::Pull { port: uplinks[3] });
    lab.sound_within(5).await;
    wait(20).await;
    let mut states = Vec::new();
    for &port in &uplinks[..3] {
        states.push(readiness(&sm, port).await);
    }
    assert_eq!(states.iter().filter(|&&state| state == Readiness::StillNeeded).count(), 1, "{states:?}");
    assert!(sm.findings().await.iter().any(|finding| finding.message.ends_with("do not pull it")));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_watcher_names_the_master_and_what_it_can_do_instead() {
    let lab = Lab::shape(TREE);
    let _sm = lab.engine(Role::Manager, Some(lab.port("node00032", 1))).await;
    let watcher = lab.engine(Role::Observer, None).await;
    let why = act_on(&watcher, Action::Drain, &[lab.port("leaf003", 6)]).await.unwrap_err();
    assert!(why.contains("that is node00032 mlx5_0:1") && why.contains("port disable"), "{why}");
}
