//! How hard the fabric is pressed, and how long a slow device is waited for.

use std::time::Duration;

use fabtop::api::control::Sweep;
use fabtop::engine::Role;
use fabtop::formats::topology::Builder;
use fabtop::sim::{Fault, Quirk, SlowSwitches};

use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_master_has_at_most_32_smps_in_flight_and_anybody_else_16_however_slow_the_answers() {
    for delay in [1, 30, 90].map(Duration::from_millis) {
        let lab = Lab::shape("fat-tree2:16");
        for node in &lab.topology.nodes {
            lab.sim.set_quirk(node.guid, Quirk::Slow(delay)).unwrap();
        }
        let [watchers_port, standbys_port] = ["node00040", "node00080"].map(|name| lab.port(name, 1));
        let _master = lab.manager().await;
        let _watcher = lab.engine(Role::Observer, Some(watchers_port)).await;
        let _standby = lab.engine(Role::Manager, Some(standbys_port)).await;
        lab.audit().unwrap();
        let most =
            [lab.sim.origin(), watchers_port, standbys_port].map(|port| lab.sim.most_smps_in_flight(port).unwrap());
        assert_eq!(most, [32, 16, 16], "{delay:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn nodes_that_answer_later_than_the_timeout_are_found_and_brought_up() {
    for (name, millis) in [("node00020", 300), ("node00020", 1200), ("leaf005", 300)] {
        let lab = Lab::shape(TREE);
        lab.quirk(name, Quirk::Slow(Duration::from_millis(millis)));
        let sm = lab.manager().await;
        assert_eq!((lab.audit().unwrap().len(), &sm.snapshot().gaps[..]), (44, &[][..]), "{name}");
        assert!(sm.counted("packets", "retransmits").await < 20, "its pace is remembered");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_sweep_that_waits_for_a_silent_host_gives_way_to_a_repair() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    lab.fault(Fault::Silence { node: lab.port("node00020", 0).guid });
    sm.ask(Sweep::NOW).await.unwrap();
    // The timer's sweep has just begun, and would wait three seconds for the host.
    wait(10).await;
    tokio::time::sleep(Duration::from_millis(300)).await;
    assert!(sm.status.borrow().progress.is_some());
    lab.fault(Fault::Pull { port: lab.port("leaf003", 7) });
    tokio::time::sleep(Duration::from_millis(400)).await;
    lab.audit().unwrap();
}

/// The usual model, scaled up to what tokio's timers can keep.
fn slow_switches() -> SlowSwitches {
    SlowSwitches { hop_time: Duration::from_micros(50), agent_time: Duration::from_millis(1), ..Default::default() }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn bring_up_and_repair_overflow_no_vl15_buffer() {
    let lab = Lab::shape("fat-tree2:12");
    lab.sim.slow_down(slow_switches());
    let _sm = lab.manager().await;
    lab.audit().unwrap();
    lab.fault(Fault::Pull { port: lab.port("leaf003", 9) });
    wait(1).await;
    lab.audit().unwrap();
    assert_eq!(lab.sim.vl15_drops(), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_probes_of_many_cables_to_one_switch_do_not_overflow_it() {
    let mut builder = Builder::new();
    let switches = ["left", "right"].map(|name| builder.switch(name, 36));
    for (name, switch) in ["alpha", "beta"].into_iter().zip(switches) {
        let host = builder.host(name, 1);
        builder.link(switch, host);
    }
    for _ in 0..24 {
        builder.link(switches[0], switches[1]);
    }
    let lab = Lab::new(builder.build());
    lab.sim.slow_down(slow_switches());
    let _sm = lab.manager().await;
    assert_eq!(lab.audit().unwrap().len(), 4);
    assert_eq!(lab.sim.vl15_drops(), 0);
}
