//! How soon routes go round a pulled cable.

use std::time::Duration;

use fabtop::api::status::Stage;
use fabtop::sim::Fault;
use fabtop::wire::ib::notice::Trap;
use tokio::time::sleep;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

/// Whether the last sweep wrote tables before it had looked at the whole fabric.
fn repaired_first(sm: &Running) -> bool {
    let stages = sm.status.borrow().last_sweep.clone().unwrap().stages;
    let position = |wanted| stages.iter().position(|stage| stage.stage == wanted).unwrap();
    position(Stage::Program) < position(Stage::Elect)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cable_that_both_ends_report_is_routed_round_first_even_if_directed_routes_used_it() {
    for lab in [Lab::shape("fat-tree3:4"), Lab::omni_path("fat-tree3:4")] {
        let sm = lab.manager().await;
        let is_switch = |guid| sm.snapshot().is_or_was_switch(guid);
        let cables = lab.topology.cables.iter().filter(|cable| is_switch(cable.a.guid) && is_switch(cable.b.guid));
        let mut first = 0;
        for cable in cables.step_by(3) {
            lab.fault(Fault::Pull { port: cable.a });
            sleep(Duration::from_millis(20)).await;
            // Unless a trap was lost on the cable itself.
            if lab.audit().is_ok() && repaired_first(&sm) {
                first += 1;
                assert!(sm.status.borrow().last_sweep.as_ref().unwrap().took < Duration::from_millis(10));
            }
            lab.sound_within(2).await;
            lab.fault(Fault::Plug { port: cable.a });
            wait(3).await;
        }
        assert!(first >= 4, "{first} of 11");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_route_is_moved_before_the_walk_when_a_whole_switch_is_gone() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    lab.fault(Fault::PowerOff { node: lab.port("spine002", 0).guid });
    sleep(Duration::from_millis(20)).await;
    lab.audit().unwrap();
    assert!(!repaired_first(&sm));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_sweep_that_found_nothing_does_not_delay_the_next_repair() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    wait(3).await;
    lab.fault(Fault::Trap { port: lab.port("leaf001", 1), number: Trap::LINK_STATE });
    sleep(Duration::from_millis(10)).await;
    lab.fault(Fault::Pull { port: lab.port("leaf003", 7) });
    sleep(Duration::from_millis(20)).await;
    lab.audit().unwrap();
}
