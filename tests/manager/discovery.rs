//! Odd cabling and odd devices.

use std::collections::BTreeSet;

use fabtop::api::control::Sweep;
use fabtop::engine::{Options, Role};
use fabtop::formats::topology::Builder;
use fabtop::model::fabric::{Fabric, PortRef};
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{PKey, PortId, Rate, Speed, Width};
use fabtop::wire::Attribute;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::mad::Class;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

fn assert_found(lab: &Lab, fabric: &Fabric) {
    let found: BTreeSet<_> =
        fabric.cables().map(|cable| BTreeSet::from([fabric.id(cable.a), fabric.id(cable.b)])).collect();
    let laid: BTreeSet<_> = lab.topology.cables.iter().map(|cable| BTreeSet::from([cable.a, cable.b])).collect();
    assert_eq!(found, laid);
    assert_eq!(
        (fabric.nodes().len(), &fabric.gaps[..], &fabric.duplicates[..]),
        (lab.topology.nodes.len(), &[][..], &[][..])
    );
}

/// Parallel cables, a switch cabled to itself, a router, an adapter on two switches and one with only port 2 cabled.
fn tangle() -> Lab {
    let mut plan = Builder::new();
    let [left, right] = ["left", "right"].map(|name| plan.switch(name, 12));
    let [first, dual, second_port] = ["first", "dual", "second port"].map(|name| plan.host(name, 2));
    let router = plan.router("router", 2);
    for (a, b) in
        [(first, left), (left, right), (left, right), (right, right), (dual, left), (dual, right), (router, right)]
    {
        plan.link(a, b);
    }
    plan.cable((second_port, 2), (right, 12));
    Lab::new(plan.build())
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_kind_of_cabling_is_found_and_brought_up_from_any_port() {
    for (name, port) in [("first", 1), ("dual", 2), ("second port", 2), ("router", 1), ("right", 0)] {
        let lab = tangle();
        let sm = lab.engine(Role::Manager, Some(lab.port(name, port))).await;
        assert_found(&lab, &sm.snapshot());
        assert_eq!(lab.audit().unwrap().len(), 7, "from {name}");
        assert_eq!((sm.snapshot().counts().adapters, sm.snapshot().counts().routers), (3, 1));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn two_adapters_back_to_back_come_up() {
    let mut plan = Builder::new();
    let [a, b] = ["a", "b"].map(|name| plan.host(name, 1));
    plan.link(a, b);
    let lab = Lab::new(plan.build());
    assert_found(&lab, &lab.manager().await.snapshot());
    assert_eq!(lab.audit().unwrap().len(), 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_observer_finds_a_fabric_that_no_sm_has_touched_and_sets_nothing() {
    let lab = tangle();
    let observer = lab.engine(Role::Observer, None).await;
    wait(30).await;
    assert_found(&lab, &observer.snapshot());
    assert_eq!((lab.sets(), observer.snapshot().master()), (0, None));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn what_lies_beyond_63_hops_is_a_gap() {
    let mut plan = Builder::new();
    let mut last = plan.host("host", 1);
    for number in 0..65 {
        let next = plan.switch(&format!("switch{number}"), 2);
        plan.link(std::mem::replace(&mut last, next), next);
    }
    let fabric = Lab::new(plan.build()).manager().await.snapshot();
    assert_eq!((fabric.counts().switches, fabric.gaps[0].why.to_string()), (63, "more than 63 hops away".into()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn rates_are_read_right_however_a_device_hides_them() {
    let mut plan = Builder::new();
    let switch = plan.switch("switch", 8);
    let speeds = [Speed::Sdr, Speed::Qdr, Speed::Fdr10, Speed::Fdr, Speed::Ndr, Speed::Xdr];
    for speed in speeds {
        let host = plan.host(&format!("host {speed}"), 1);
        plan.link(host, switch).rate = Some(Rate { width: Width::X4, speed });
    }
    let lab = Lab::new(plan.build());
    lab.topology.nodes.iter().for_each(|node| lab.sim.set_quirk(node.guid, Quirk::ShyExtendedSpeeds).unwrap());
    let fabric = lab.manager().await.snapshot();
    for (port, speed) in (1..).zip(speeds) {
        let near = fabric.find(lab.port("switch", port)).unwrap();
        for end in [near, fabric[near].peer.unwrap()] {
            assert_eq!(fabric[end].rate.map(|rate| rate.speed), Some(speed), "{}", fabric.label(end));
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn one_unanswered_port_makes_the_snapshot_partial_until_it_answers() {
    let lab = Lab::shape(TREE);
    lab.quirk("leaf003", Quirk::Ignore { class: Class::DIRECTED, attribute: PortInfo::ID, port: Some(2) });
    let sm = lab.manager().await;
    let gaps: Vec<PortId> = sm.snapshot().gaps.iter().map(|gap| gap.port).collect();
    assert_eq!((gaps, sm.snapshot().counts().adapters), (vec![lab.port("leaf003", 2)], 31));
    lab.quirk("leaf003", Quirk::AnswerAll);
    lab.sound_within(15).await;
    assert_found(&lab, &*sm.sees("all is known", |fabric| fabric.gaps.is_empty()).await);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_duplicate_guid_is_reported_with_both_places_and_the_rest_comes_up() {
    let lab = Lab::shape(TREE);
    let [twin, original] = [lab.port("leaf005", 1), lab.port("leaf002", 3)];
    lab.fault(Fault::DuplicateGuid { node: lab.peer(twin).guid, of: lab.peer(original).guid });
    wait(1).await;
    let fabric = lab.manager().await.snapshot();
    let [duplicate] = fabric.duplicates[..] else { panic!("{:?}", fabric.duplicates) };
    assert_eq!(duplicate.guid, lab.peer(original).guid);
    assert_eq!(BTreeSet::from([duplicate.first, duplicate.second]), BTreeSet::from([twin, original]));
    lab.fault(Fault::Pull { port: duplicate.second });
    assert_eq!(lab.audit().unwrap().len(), 31 + 12);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn two_switches_with_one_guid_are_told_apart() {
    for (twin, original) in [("leaf005", "leaf002"), ("spine003", "spine001"), ("spine002", "leaf004")] {
        let lab = Lab::shape(TREE);
        let guid = lab.port(original, 0).guid;
        lab.fault(Fault::DuplicateGuid { node: lab.port(twin, 0).guid, of: guid });
        wait(1).await;
        let sm = lab.manager().await;
        let fabric = sm.snapshot();
        assert!(!fabric.duplicates.is_empty(), "{twin}");
        assert!(fabric.duplicates.iter().all(|duplicate| duplicate.guid == guid), "{:?}", fabric.duplicates);
        assert!(fabric[fabric.find(lab.port("node00032", 1)).unwrap()].is_active(), "{twin}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cable_moved_in_mid_sweep_is_no_duplicate() {
    for delay in (0..60).step_by(3).map(std::time::Duration::from_millis) {
        let mut lab = Lab::shape(TREE);
        let near = lab.port("leaf000", 2);
        let far = lab.port("leaf007", 4);
        let (host, index) =
            (lab.peer(near), lab.topology.cables.iter().position(|c| [c.a, c.b].contains(&near)).unwrap());
        lab.fault(Fault::Pull { port: far });
        lab.topology.cables.retain(|cable| ![cable.a, cable.b].contains(&far));
        // With this delay the walk takes longer than a link does to train.
        lab.fault(Fault::Delay { port: lab.sim.origin(), by: std::time::Duration::from_millis(15) });
        let sm = Running::spawn(lab.options(Role::Manager, None));
        tokio::time::sleep(delay * 10).await;
        lab.fault(Fault::Pull { port: near });
        lab.fault(Fault::Connect { port: host, peer: far });
        (lab.topology.cables[index].a, lab.topology.cables[index].b) = (host, far);
        assert_eq!(sm.surveyed().await.unwrap().duplicates, []);
        wait(1).await;
        assert_eq!(lab.sound_within(30).await.len(), 31 + 12);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_qp0_the_topology_comes_from_the_sa_even_with_the_management_key_at_index_2() {
    let lab = tangle();
    lab.quirk("dual", Quirk::PKeys(vec![PKey(0x8001), PKey(0), PKey::DEFAULT]));
    let sm = lab.manager().await;
    let transport = lab.sim.attach_without_qp0(Some(lab.port("dual", 1))).unwrap();
    let observer = Running::start(Options { transport, ..lab.options(Role::Observer, None) }).await;
    let fabric = observer.snapshot();
    assert_found(&lab, &fabric);
    assert_eq!((fabric.from_sa, fabric.master().map(|master| master.port)), (true, Some(lab.sim.origin())));

    drop(sm);
    let transport = lab.sim.attach_without_qp0(None).unwrap();
    let hopeless = Running::spawn(Options { transport, ..lab.options(Role::Manager, None) });
    assert!(hopeless.ask(Sweep::NOW).await.is_err());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dead_switch_is_routed_round_within_a_second_though_it_takes_traps_with_it() {
    for shape in [TREE, "fat-tree3:4"] {
        let lab = Lab::shape(shape);
        let manager = lab.manager().await;
        let fabric = manager.snapshot();
        let is_switch = |port: PortRef| fabric[port.node].is_switch();
        for (_, switch) in fabric.switches() {
            if !switch.ports.iter().filter_map(|port| port.peer).all(is_switch) {
                continue;
            }
            lab.fault(Fault::PowerOff { node: switch.guid });
            wait(1).await;
            lab.audit().unwrap_or_else(|why| panic!("{shape} without {}: {why}", switch.guid));
            lab.fault(Fault::PowerOn { node: switch.guid });
            wait(200).await;
        }
    }
}
