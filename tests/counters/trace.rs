//! Paths, and the first reason why there is none.

use fabtop::api::counters::{Counter, Window};
use fabtop::api::health::{CheckRoutes, Path, PathCheck, Trace, end_port};
use fabtop::sim::Fault;
use fabtop::types::{Lid, PortId};
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{LinearForwardingTable, NO_ROUTE};

use crate::counters::helpers::{SMALL, kinds};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

fn ends(lab: &Lab) -> [PortId; 2] {
    [lab.port("node00003", 1), lab.port("node00008", 1)]
}

async fn trace(lab: &Lab, engine: &Running) -> Path {
    let [from, to] = ends(lab);
    engine.ask(Trace { from, to, window: Window::DAY }).await.unwrap()
}

async fn failure(lab: &Lab) -> (PathCheck, String) {
    let path = trace(lab, &lab.one_shot().await).await;
    assert_eq!(path.failure(), path.checks.last());
    path.failure().map(|failed| (failed.check, failed.message.clone())).unwrap()
}

/// Changes a switch's entry for a host behind the manager's back.
async fn misroute(lab: &Lab, sm: &Running, switch: &str, host: PortId, exit: u8) {
    let fabric = sm.snapshot();
    let route = fabric.route_to(fabric.find(lab.port(switch, 0)).unwrap()).unwrap();
    let mut table: LinearForwardingTable = sm.infiniband().get(route, 0).await.unwrap();
    table.ports[fabric.lid(fabric.find(host).unwrap()).index()] = exit;
    sm.infiniband().set(route, 0, &table).await.unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_path_follows_the_switches_tables_and_has_the_counters_of_each_hop() {
    let lab = Lab::shape(SMALL);
    let sm = lab.quiet_manager().await;
    let [from, to] = ends(&lab);
    misroute(&lab, &sm, "leaf001", to, 4).await;
    lab.set(lab.port("spine001", 2), "PortRcvErrors", 6);
    let path = trace(&lab, &lab.one_shot().await).await;
    assert_eq!(path.checks.len(), 6);
    assert!(path.checks.iter().all(|check| check.passed == Some(true)));
    let exits: Vec<_> = path.forward.iter().map(|hop| hop.from.port).collect();
    assert_eq!(exits, [from, lab.port("leaf001", 4), lab.port("spine001", 4), lab.peer(to)]);
    assert_eq!(path.forward[1].to[Counter::RcvErrors].unwrap().total, 6);
    assert_eq!(path.back[3].to.port, from);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_broken_route_is_named_in_either_direction_and_check_finds_it_too() {
    let cases = [
        ("leaf001", 1, NO_ROUTE, PathCheck::Route, "leaf001 has no route to node00008 mlx5_0:1 (LID 14)"),
        ("leaf003", 0, NO_ROUTE, PathCheck::ReturnRoute, "leaf003 has no route to node00003 mlx5_0:1 (LID 9)"),
        ("leaf003", 1, 1, PathCheck::Route, "the route to node00008 mlx5_0:1 (LID 14) ends at node00007 mlx5_0:1"),
        ("leaf003", 1, 3, PathCheck::Route, "the route to node00008 mlx5_0:1 (LID 14) circles back to"),
    ];
    for (switch, end, exit, check, message) in cases {
        let lab = Lab::shape(SMALL);
        let sm = lab.quiet_manager().await;
        assert_eq!(sm.ask(CheckRoutes).await.unwrap(), []);
        misroute(&lab, &sm, switch, ends(&lab)[end], exit).await;
        let (failed_check, why) = failure(&lab).await;
        assert_eq!(failed_check, check);
        assert!(why.starts_with(message), "{why}");
        assert!(kinds(&lab.one_shot().await.ask(CheckRoutes).await.unwrap()).contains(&"lost_route"));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_in_init_and_a_shared_lid_come_before_routes() {
    let lab = Lab::shape(SMALL);
    let sm = lab.quiet_manager().await;
    let [from, to] = ends(&lab);
    let route = sm.snapshot().route_to(sm.snapshot().find(to).unwrap()).unwrap();
    sm.infiniband()
        .set(route, 1, &PortInfo { lid: Lid(1), ..lab.sim.port_info(to).unwrap().unchanged() })
        .await
        .unwrap();
    drop(sm);
    assert_eq!(
        failure(&lab).await,
        (PathCheck::Lid, "node00008 mlx5_0:1 and node00001 mlx5_0:1 both have LID 1".into())
    );
    lab.fault(Fault::Pull { port: from });
    lab.fault(Fault::Plug { port: from });
    wait(1).await;
    assert_eq!(
        failure(&lab).await,
        (PathCheck::Link, "the link node00003 mlx5_0:1 <-> leaf001:1 is in Init, not Active".into())
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_host_that_has_gone_can_still_be_named() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager().await;
    let [from, _] = ends(&lab);
    lab.fault(Fault::Pull { port: from });
    let fabric = engine.sees("the host has gone", |fabric| fabric.find(from).is_none()).await;
    assert_eq!(end_port(&fabric, "node00003"), Ok(from));
    let path = trace(&lab, &engine).await;
    assert_eq!(path.failure().unwrap().message, "the link leaf001:1 <-> node00003 mlx5_0:1 is down");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn two_limited_members_cannot_talk() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.manager_with(None, "[[sm.partition]]\nname = 'storage'\npkey = 0x10\nlimited = ['ALL_CAS']").await;
    let (check, message) = failure(&lab).await;
    assert_eq!(check, PathCheck::Partition);
    assert!(message.contains("both are limited members"), "{message}");
}
