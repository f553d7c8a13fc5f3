//! Links that flap or lose packets.

use std::time::Duration;

use fabtop::api::control::{Action, PlanAction, Sweep};
use fabtop::formats::topology::Builder;
use fabtop::sim::Fault;
use fabtop::types::PortId;
use fabtop::wire::ib::smp::LinearForwardingTable;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

const STRICT: &str = "[sm.quarantine]\nbounces = 3\nwindow = '2m'";

fn flap(lab: &Lab, port: PortId, times: u32) {
    lab.fault(Fault::Flap {
        port,
        every: Duration::from_secs(4),
        down_for: Duration::from_secs(1),
        times: Some(times),
    });
}

fn carries_routes(lab: &Lab, port: PortId) -> bool {
    [port, lab.peer(port)].iter().any(|end| lab.sim.linear_table(end.guid).unwrap().contains(&end.port))
}

fn reason(sm: &Running, port: PortId) -> Option<String> {
    let fabric = sm.snapshot();
    fabric[fabric.find(port).unwrap()].excluded.as_ref().map(|why| why.reason.to_string())
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_flapping_link_is_kept_free_of_routes_until_a_window_is_quiet() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager_with(None, STRICT).await;
    let port = lab.port("leaf002", 6);
    flap(&lab, port, 10);
    wait(15).await;
    let written = lab.sets_of::<LinearForwardingTable>();
    wait(30).await;
    assert_eq!(lab.sets_of::<LinearForwardingTable>(), written, "later bounces move no route");
    assert_eq!((reason(&sm, port).as_deref(), carries_routes(&lab, port)), (Some("bounced 3 times within 2m"), false));
    // Only the model and the routes change: the link itself is Active.
    lab.audit().unwrap();
    wait(100).await;
    assert!(!carries_routes(&lab, port));
    wait(25).await;
    assert_eq!((reason(&sm, port), carries_routes(&lab, port), sm.logged("has left quarantine")), (None, true, 1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_flapping_host_stops_changing_every_table_but_our_own_link_stays_in_use() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager_with(None, STRICT).await;
    let host = lab.port("node00011", 1);
    let lids = lab.audit().unwrap();
    flap(&lab, host, 8);
    wait(15).await;
    let written = lab.sets_of::<LinearForwardingTable>();
    wait(20).await;
    assert_eq!((sm.logged("is quarantined"), lab.sets_of::<LinearForwardingTable>()), (1, written));
    assert_eq!(lab.audit().unwrap(), lids, "it can be reached whenever its link is up");
    wait(130).await;
    for _ in 0..4 {
        flap(&lab, lab.sim.origin(), 1);
        wait(20).await;
        assert_eq!(lab.audit().unwrap(), lids);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_operator_can_release_a_link() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager_with(None, STRICT).await;
    let port = lab.port("leaf002", 6);
    flap(&lab, port, 3);
    wait(15).await;
    assert!(!carries_routes(&lab, port));
    let plan = sm.ask(PlanAction::on(Action::Release, port)).await.unwrap();
    sm.ask(plan.clone().confirm(None, false)).await.unwrap();
    wait(1).await;
    assert!(carries_routes(&lab, port));
    assert!(sm.carry_out(plan.confirm(None, false)).await.unwrap_err().contains("not in quarantine"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_that_loses_every_request_is_avoided_until_it_recovers() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let port = lab.port("leaf000", 5);
    lab.fault(Fault::Loss { port, chance: 1.0, burst: 1 });
    sm.ask(Sweep::NOW).await.unwrap();
    for _ in 0..10 {
        assert_eq!(
            (reason(&sm, port).as_deref(), carries_routes(&lab, port)),
            (Some("requests across it time out"), false)
        );
        assert!(sm.snapshot().nodes().all(|(_, node)| !node.stale));
        wait(10).await;
    }
    lab.audit().unwrap();
    lab.fault(Fault::Repair { port });
    wait(45).await;
    assert_eq!((reason(&sm, port), carries_routes(&lab, port)), (None, true));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_last_path_to_a_switch_is_never_taken_away() {
    let mut plan = Builder::new();
    let [near, far] = ["near", "far"].map(|name| plan.switch(name, 4));
    let cables = [plan.link(near, far).a, plan.link(near, far).a];
    for (name, switch) in [("a", near), ("b", far)] {
        let host = plan.host(name, 1);
        plan.link(host, switch);
    }
    let lab = Lab::new(plan.build());
    let _sm = lab.manager_with(None, STRICT).await;
    for port in cables {
        flap(&lab, port, 4);
        wait(20).await;
    }
    assert_eq!(lab.audit().unwrap().len(), 4);
    assert_eq!(cables.iter().filter(|&&port| carries_routes(&lab, port)).count(), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn quarantine_stays_with_the_cable_and_does_not_follow_a_device_to_another() {
    let mut plan = Builder::new();
    let [near, far] = ["near", "far"].map(|name| plan.switch(name, 8));
    let flapping = plan.link(near, far).a;
    plan.link(near, far);
    for (name, switch) in [("a", near), ("b", near), ("c", far), ("d", far)] {
        let host = plan.host(name, 1);
        plan.link(host, switch);
    }
    let lab = Lab::new(plan.build());
    let sm = lab.manager_with(None, STRICT).await;
    let host = lab.port("b", 1);
    flap(&lab, flapping, 3);
    flap(&lab, host, 3);
    wait(15).await;
    assert_eq!(sm.logged("is quarantined"), 2);

    for (port, peer) in [(flapping, lab.port("far", 7)), (host, lab.port("far", 8))] {
        lab.fault(Fault::Pull { port });
        lab.fault(Fault::Connect { port, peer });
    }
    wait(5).await;
    assert_eq!((reason(&sm, flapping), reason(&sm, host)), (None, None));
    let host_lid = lab.sim.port_info(host).unwrap().lid;
    assert_eq!(lab.sim.linear_table(lab.port("far", 0).guid).unwrap()[host_lid.index()], 8);
    assert!(lab.sim.linear_table(flapping.guid).unwrap().contains(&flapping.port));
}
