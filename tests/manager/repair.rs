//! How soon routes go round a pulled cable.

use std::time::Duration;

use fabtop::api::status::Stage;
use fabtop::model::sweep::SweepReport;
use fabtop::sim::{Fault, SlowSwitches};
use fabtop::wire::ib::notice::Trap;
use tokio::time::sleep;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running, until};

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

/// A fabric whose full sweep takes about a second, with the first routine one under way.
async fn during_a_routine_sweep() -> (Lab, Running) {
    let lab = Lab::shape("fat-tree2:24");
    let sm = lab.manager_with(None, "sweep.full_interval = '30s'\ntelemetry.enabled = false").await;
    lab.sim.slow_down(SlowSwitches { agent_time: Duration::from_millis(5), ..SlowSwitches::default() });
    wait(29).await;
    await_sweep_under_way(&sm).await;
    (lab, sm)
}

async fn await_sweep_under_way(sm: &Running) {
    let mut status = sm.status.clone();
    status.wait_for(|status| status.progress.as_ref().is_some_and(|progress| progress.packets > 100)).await.unwrap();
}

fn last_sweep(sm: &Running) -> SweepReport {
    sm.status.borrow().last_sweep.clone().unwrap()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_routine_sweep_gives_way_to_a_repair_and_is_made_up_for() {
    let (lab, sm) = during_a_routine_sweep().await;
    let before = last_sweep(&sm).number;
    lab.fault(Fault::Pull { port: lab.port("leaf023", 24) });
    until("a sweep has ended", || last_sweep(&sm).number > before).await;
    assert!(!last_sweep(&sm).full);
    assert!(repaired_first(&sm));
    lab.audit().unwrap();

    wait(13).await;
    let made_up = last_sweep(&sm);
    assert!(made_up.full && made_up.problems.is_empty(), "{made_up:?}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn traps_do_not_put_a_routine_sweep_off_for_ever() {
    let (lab, sm) = during_a_routine_sweep().await;
    let mut times_put_off = 0;
    loop {
        let before = last_sweep(&sm).number;
        let mut status = sm.status.clone();
        lab.fault(Fault::Trap { port: lab.port("leaf001", 1), number: Trap::LINK_STATE });
        status.wait_for(|status| status.last_sweep.as_ref().unwrap().number > before).await.unwrap();
        if last_sweep(&sm).full || times_put_off > 3 {
            break;
        }
        times_put_off += 1;
        await_sweep_under_way(&sm).await;
    }
    assert_eq!(times_put_off, 3);
}
