//! A running master meets a changing fabric.

use std::time::Duration;

use fabtop::api::control::Sweep;
use fabtop::engine::Role;
use fabtop::formats::topology::Builder;
use fabtop::sim::Fault;
use fabtop::types::{Lid, PortId, SmState};
use fabtop::wire::ib::notice::Trap;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::mad::Method;
use tokio::time::sleep;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, until};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pulled_cable_is_routed_round_at_once_and_the_tables_return_with_it() {
    let lab = Lab::shape("fat-tree3:6");
    let sm = lab.manager().await;
    let tables = || lab.reach().switches.iter().map(|&guid| lab.sim.linear_table(guid).unwrap()).collect::<Vec<_>>();
    let lids = lab.audit().unwrap();
    let balanced = tables();
    let between_switches =
        lab.topology.cables.iter().filter(|cable| !lids.contains_key(&cable.a) && !lids.contains_key(&cable.b));
    for cable in between_switches.step_by(11) {
        wait(1).await;
        let before = lab.smps(|_, _| true);
        lab.fault(Fault::Pull { port: cable.a });
        // Both traps can be lost on the cable itself, and are sent again after a second.
        assert_eq!(lab.sound_within(1).await, lids);
        let sent = lab.smps(|_, _| true) - before;
        assert!(sent < 200, "{sent} SMPs, where a full sweep has 700");
        lab.fault(Fault::Plug { port: cable.a });
        wait(2).await;
        assert_eq!((lab.audit().unwrap(), tables()), (lids.clone(), balanced.clone()));
    }
    assert_eq!((sm.logged("link down"), sm.logged("link up")), (10, 10));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn hosts_and_switches_get_their_lids_back_after_a_reboot_of_any_length() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let lids = lab.audit().unwrap();
    for name in ["node00011", "leaf004", "spine000", "leaf000"] {
        for off in [0, 30] {
            let node = lab.port(name, 0).guid;
            lab.fault(Fault::PowerOff { node });
            wait(off).await;
            if off > 0 && name != "leaf000" {
                lab.audit().unwrap();
            }
            lab.fault(Fault::PowerOn { node });
            wait(1).await;
            assert_eq!(lab.sound_within(20).await, lids, "{name}");
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn hosts_that_return_while_still_active_are_told_to_register_again() {
    let lab = Lab::shape("fat-tree2:4");
    let sm = lab.manager().await;
    let uplinks = [3, 4].map(|port| lab.port("leaf002", port));
    uplinks.iter().for_each(|&port| lab.fault(Fault::Pull { port }));
    wait(15).await;
    let sets = lab.sets_of::<PortInfo>();
    lab.fault(Fault::Plug { port: uplinks[0] });
    wait(5).await;
    assert_eq!((lab.audit().unwrap().len(), sm.sm_state()), (14, SmState::MASTER));
    // Both ends of the cable are armed and activated. The other two go to the leaf's adapters.
    assert_eq!(lab.sets_of::<PortInfo>() - sets, 4 + 2);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn two_hosts_that_swap_places_keep_their_lids() {
    let mut lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let lids = lab.audit().unwrap();
    let [a, b] = ["node00006", "node00030"].map(|name| lab.port(name, 1));
    let a_place = lab.peer(a);
    let b_place = lab.peer(b);
    lab.fault(Fault::Pull { port: a });
    lab.fault(Fault::Pull { port: b });
    lab.fault(Fault::Connect { port: a, peer: b_place });
    lab.fault(Fault::Connect { port: b, peer: a_place });
    for end in lab.topology.cables.iter_mut().flat_map(|cable| [&mut cable.a, &mut cable.b]) {
        *end = if *end == a {
            b
        } else if *end == b {
            a
        } else {
            *end
        };
    }
    wait(1).await;
    assert_eq!(lab.sound_within(2).await, lids);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn two_subnets_with_clashing_lids_become_one_under_the_better_sm() {
    let mut plan = Builder::new();
    let [east, west] = ["east", "west"].map(|name| plan.switch(name, 8));
    for (switch, side) in [(east, "e"), (west, "w")] {
        for number in 0..4 {
            let host = plan.host(&format!("host-{side}{number}"), 1);
            plan.link(host, switch);
        }
    }
    let bridge = plan.link(east, west).a;
    let lab = Lab::new(plan.build());
    lab.fault(Fault::Pull { port: bridge });
    let loser = lab.manager().await;
    let winner = lab.manager_with(Some(lab.port("host-w0", 1)), "sm.priority = 5").await;
    let lid = |name| lab.sim.port_info(lab.port(name, 1)).unwrap().lid;
    let kept = ["host-w0", "host-w1", "host-w2", "host-w3"].map(lid);
    assert_eq!((lid("host-e0"), kept[0]), (Lid(1), Lid(1)));

    lab.fault(Fault::Plug { port: bridge });
    wait(1).await;
    let lids = lab.sound_within(15).await;
    assert_eq!(["host-w0", "host-w1", "host-w2", "host-w3"].map(lid), kept);
    assert!(lids.keys().all(|&port| lab.sim.port_info(port).unwrap().sm_lid == kept[0]));
    assert_eq!([&loser, &winner].map(|sm| sm.status.borrow().sm), [Some(SmState::STANDBY), Some(SmState::MASTER)]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_silent_node_keeps_its_lid_and_routes_and_is_shown_as_stale() {
    for name in ["node00020", "leaf006", "spine002"] {
        let lab = Lab::shape(TREE);
        let sm = lab.manager().await;
        let lids = lab.audit().unwrap();
        let node = lab.port(name, 0).guid;
        lab.fault(Fault::Silence { node });
        sm.ask(Sweep::NOW).await.unwrap();
        wait(30).await;
        let fabric = sm.snapshot();
        assert!(fabric[fabric.node_id(node).unwrap()].stale, "{name}");
        assert_eq!((fabric.nodes().len(), lab.audit().unwrap()), (44, lids));
        lab.fault(Fault::Restore { node });
        sm.sees("it answers again", |fabric| fabric.nodes().all(|(_, node)| !node.stale)).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_silent_host_does_not_delay_the_repair_of_a_cable() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    lab.fault(Fault::Silence { node: lab.port("node00020", 0).guid });
    sm.ask(Sweep::NOW).await.unwrap();
    wait(1).await;
    lab.fault(Fault::Pull { port: lab.port("leaf003", 7) });
    sleep(Duration::from_millis(100)).await;
    lab.audit().unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_its_own_link_the_sm_backs_off_and_then_recovers() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let lids = lab.audit().unwrap();
    let port = lab.sim.origin();
    lab.fault(Fault::Pull { port });
    until("a sweep fails", || {
        sm.status.borrow().failure.as_ref().is_some_and(|why| why.to_string().contains("our own port"))
    })
    .await;
    let mut failed = Vec::new();
    for _ in 0..10 {
        sleep(Duration::from_millis(5100)).await;
        failed.push(sm.counted("state changes", "sweeps failed").await);
    }
    assert_eq!(failed, [2, 2, 3, 3, 3, 4, 4, 4, 5, 5]);
    lab.fault(Fault::Plug { port });
    wait(1).await;
    assert_eq!(lab.sound_within(16).await, lids);
    assert_eq!(sm.logged("the sweep failed"), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn every_trap_is_counted_and_repressed() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    wait(1).await;
    for number in [128, 129, 130, 131, 144, 145, 256, 257, 258, 259] {
        let before = sm.counted("traps", &number.to_string()).await;
        lab.fault(Fault::Trap { port: lab.port("leaf002", 3), number: Trap(number) });
        wait(5).await;
        assert_eq!(sm.counted("traps", &number.to_string()).await, before + 1, "trap {number}");
    }
    assert_eq!(sm.logged("trap 129 from leaf002:3"), 1);
    assert_eq!(lab.smps(|method, _| method == Method::TRAP_REPRESS), sm.counted("traps", "repressed").await);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_trap_storm_makes_few_sweeps_and_a_real_fault_is_still_repaired() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    let ports: Vec<PortId> = (0..8).map(|leaf| lab.port(&format!("leaf{leaf:03}"), 1)).collect();
    for millisecond in 0..2000 {
        let number = [Trap::LINK_STATE, Trap::LINK_INTEGRITY, Trap::BAD_P_KEY][millisecond % 3];
        ports.iter().for_each(|&port| lab.fault(Fault::Trap { port, number }));
        if millisecond == 1000 {
            lab.fault(Fault::Pull { port: lab.port("leaf003", 7) });
        }
        sleep(Duration::from_millis(1)).await;
    }
    lab.audit().unwrap();
    assert!(sm.counted("traps", "repressed").await > 10_000);
    assert!(sm.counted("state changes", "light sweeps").await < 15 && sm.events.borrow().last_sequence() < 40);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn links_that_vanish_at_any_moment_of_a_sweep_are_survived() {
    for delay in (0..400).step_by(13).map(Duration::from_millis) {
        let lab = Lab::shape("fat-tree2:4");
        lab.fault(Fault::Delay { port: lab.sim.origin(), by: Duration::from_millis(3) });
        let _sm = crate::support::Running::spawn(lab.options(Role::Manager, None));
        sleep(delay).await;
        lab.fault(Fault::PowerOff { node: lab.port("spine000", 0).guid });
        lab.fault(Fault::Pull { port: lab.port("node00007", 1) });
        assert_eq!(lab.sound_within(30).await.len(), 7 + 5);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_new_description_arrives_by_its_trap() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    lab.fault(Fault::Rename { node: lab.port("node00012", 0).guid, name: "gpu12".into() });
    wait(1).await;
    assert!(sm.snapshot().resolve_node("gpu12").is_ok() && sm.logged("gpu12 was called node00012") == 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_trap_about_errors_starts_a_sweep_even_when_it_is_no_longer_logged() {
    for number in [Trap::LINK_INTEGRITY, Trap::BUFFER_OVERRUN, Trap::FLOW_CONTROL] {
        let lab = Lab::shape(TREE);
        let sm = lab.manager().await;
        let port = lab.port("leaf002", 3);
        for _ in 0..20 {
            lab.fault(Fault::Trap { port, number: Trap::BAD_P_KEY });
            sleep(Duration::from_millis(50)).await;
        }
        lab.fault(Fault::Trap { port, number });
        wait(1).await;
        assert_eq!(sm.logged(&format!("trap {} from", number.0)), 0);
        assert_eq!(sm.status.borrow().last_sweep.as_ref().unwrap().reason, format!("trap {}", number.0));
    }
}
