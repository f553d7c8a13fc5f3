//! When a manager takes a fabric from another, and when it leaves it alone.

use std::time::Duration;

use fabtop::api::control::Sweep;
use fabtop::engine::{Options, Role};
use fabtop::sim::Fault;
use fabtop::types::{Key, PortId, SmState};
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::SmInfo;
use tempfile::tempdir;
use tokio::time::Instant;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running, on_paused_clock, until};

/// The state that the SM at `port` tells others.
pub async fn shown_state(lab: &Lab, port: PortId) -> SmState {
    let lid = lab.sim.port_info(port).unwrap().lid;
    lab.client_at(lab.port("node00004", 1)).get::<SmInfo>(lid, 0).await.unwrap().state
}

/// A master at a high GUID, and a standby without a priority at the lowest.
async fn master_and_standby(lab: &Lab, masters_config: &str) -> (Running, Running) {
    let master = lab.manager_with(Some(masters_port(lab)), masters_config).await;
    let standby = lab.manager().await;
    wait(3).await;
    (master, standby)
}

fn masters_port(lab: &Lab) -> PortId {
    lab.port("node00030", 1)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_a_priority_a_lower_guid_displaces_no_master_and_still_takes_over_from_a_dead_one() {
    let lab = Lab::shape(TREE);
    let (master, standby) = master_and_standby(&lab, "").await;
    let sets = lab.sets();
    master.ask(Sweep::NOW).await.unwrap();
    wait(700).await;
    assert_eq!((master.sm_state(), standby.sm_state(), lab.sets()), (SmState::MASTER, SmState::STANDBY, sets));
    assert_eq!(shown_state(&lab, lab.sim.origin()).await, SmState::NOT_ACTIVE);

    drop(master);
    let died = Instant::now();
    until("the standby rules", || lab.obeys(lab.sim.origin())).await;
    assert!(died.elapsed() < Duration::from_secs(5), "{:?}", died.elapsed());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_explicit_priority_of_zero_gives_the_standard_election() {
    let lab = Lab::shape(TREE);
    let master = lab.manager_with(Some(masters_port(&lab)), "").await;
    let _rival = lab.manager_with(None, "sm.priority = 0").await;
    wait(4).await;
    assert!(lab.obeys(lab.sim.origin()) && master.sm_state() == SmState::STANDBY);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_master_that_lowers_its_priority_is_not_displaced_either() {
    let lab = Lab::shape(TREE);
    let dir = tempdir().unwrap();
    let master = lab.manager_in(dir.path(), Some(masters_port(&lab)), "sm.priority = 5").await;
    let _standby = lab.manager().await;
    wait(3).await;
    assert_eq!(shown_state(&lab, lab.sim.origin()).await, SmState::STANDBY);
    master.reload_with(dir.path(), "sm.priority = 0").await.unwrap();
    wait(30).await;
    assert_eq!((master.logged("is now standby"), lab.obeys(masters_port(&lab))), (0, true));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn of_several_hidden_standbys_only_one_takes_over() {
    let lab = Lab::shape(TREE);
    let master = lab.manager_with(Some(masters_port(&lab)), "").await;
    let ports = ["node00021", "node00003", "node00012"].map(|name| lab.port(name, 1));
    let mut standbys = Vec::new();
    for port in ports {
        standbys.push(lab.manager_with(Some(port), "").await);
        tokio::time::sleep(Duration::from_millis(330)).await;
    }
    wait(15).await;
    drop(master);
    wait(10).await;
    assert!(lab.obeys(ports[1]));
    assert_eq!(standbys.iter().map(|sm| sm.logged("is now master")).collect::<Vec<_>>(), [0, 1, 0]);
}

#[test]
fn a_master_that_is_stopped_for_less_than_the_timeout_keeps_the_fabric() {
    for (seconds, standbys_config) in [(6, ""), (45, ""), (6, "sm.priority = 1"), (45, "sm.priority = 1")] {
        on_paused_clock(async {
            let lab = Lab::shape(TREE);
            let master = lab.manager_with(Some(masters_port(&lab)), "sm.priority = 2").await;
            let standby = lab.manager_with(None, standbys_config).await;
            wait(3).await;
            master.suspend();
            wait(seconds).await;
            assert!(standby.standing().contains("does not answer but may be alive"), "{}", standby.standing());
            master.resume();
            wait(30).await;
            assert_eq!((standby.logged("is now master"), lab.obeys(masters_port(&lab))), (0, true));
            assert_eq!(standby.standing(), "node00030 mlx5_0:1 leads");
        });
    }
}

#[test]
fn a_master_that_stays_silent_is_replaced_after_the_timeout_and_gets_the_fabric_back() {
    on_paused_clock(async {
        let lab = Lab::shape(TREE);
        let (master, standby) = master_and_standby(&lab, "").await;
        let lids = lab.audit().unwrap();
        master.suspend();
        let stopped = Instant::now();
        until("the standby rules", || lab.obeys(lab.sim.origin())).await;
        assert!((48..65).contains(&stopped.elapsed().as_secs()), "{:?}", stopped.elapsed());

        lab.fault(Fault::Pull { port: lab.port("leaf003", 7) });
        lab.sound_within(2).await;
        master.resume();
        wait(8).await;
        assert_eq!([master.sm_state(), standby.sm_state()], [SmState::MASTER, SmState::STANDBY]);
        assert_eq!(
            (master.logged("is now standby"), lab.obeys(masters_port(&lab)), lab.audit().unwrap()),
            (0, true, lids)
        );
    });
}

#[test]
fn a_manager_that_starts_while_the_master_is_stopped_or_hidden_waits_for_it() {
    for hidden in [false, true] {
        on_paused_clock(async {
            let lab = Lab::shape(TREE);
            let master = lab.manager_with(Some(masters_port(&lab)), "").await;
            if hidden {
                lab.fault(Fault::Silence { node: lab.port("leaf007", 0).guid });
            } else {
                master.suspend();
            }
            let once = Running::spawn(Options { continuous: false, ..lab.options(Role::Manager, None) });
            assert!(once.ask(Sweep::NOW).await.unwrap_err().to_string().contains("may still be the master"));
            let standby = lab.manager().await;
            // A hidden master still answers by its LID, and so is waited for without end.
            wait(if hidden { 200 } else { 30 }).await;
            master.resume();
            wait(30).await;
            assert_eq!((standby.logged("is now master"), lab.obeys(masters_port(&lab))), (0, true));
        });
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_master_whose_cable_is_pulled_or_whose_leaf_dies_is_replaced_within_seconds() {
    for whole_leaf in [false, true] {
        let lab = Lab::shape(TREE);
        let (_master, _standby) = master_and_standby(&lab, "sm.priority = 1").await;
        let port = masters_port(&lab);
        lab.fault(if whole_leaf { Fault::PowerOff { node: lab.peer(port).guid } } else { Fault::Pull { port } });
        let lost = Instant::now();
        until("the standby rules", || lab.obeys(lab.sim.origin())).await;
        assert!(lost.elapsed() < Duration::from_secs(10), "{:?}", lost.elapsed());
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_that_is_cut_off_waits_and_on_its_return_deposes_nobody() {
    for seconds in [20, 100] {
        let lab = Lab::shape(TREE);
        let (master, standby) = master_and_standby(&lab, "").await;
        let lids = lab.audit().unwrap();
        let uplinks = [5, 6, 7, 8].map(|port| lab.port("leaf000", port));
        uplinks.iter().for_each(|&port| lab.fault(Fault::Pull { port }));
        wait(seconds).await;
        assert_eq!(standby.sm_state() == SmState::MASTER, seconds > 50);
        uplinks.iter().for_each(|&port| lab.fault(Fault::Plug { port }));
        wait(15).await;
        assert_eq!(
            (master.logged("is now standby"), lab.obeys(masters_port(&lab)), lab.audit().unwrap()),
            (0, true, lids)
        );
    }
}

#[test]
fn a_master_that_came_by_a_handover_between_others_is_known_and_waited_for() {
    for seconds_until_it_stops in [0, 20] {
        on_paused_clock(async {
            let lab = Lab::shape(TREE);
            let first = lab.manager().await;
            let bystander = lab.manager_with(Some(lab.port("node00009", 1)), "sm.priority = 0").await;
            let watcher = lab.engine(Role::Observer, Some(lab.port("node00002", 1))).await;
            let port = lab.port("node00020", 1);
            let successor = lab.manager_with(Some(port), "sm.priority = 2").await;
            until("it rules", || lab.obeys(port)).await;
            if seconds_until_it_stops > 0 {
                wait(seconds_until_it_stops).await;
                for engine in [&bystander, &watcher] {
                    assert_eq!(engine.snapshot().master().map(|master| master.port), Some(port));
                }
            }
            successor.suspend();
            drop(first);
            wait(40).await;
            assert_eq!(bystander.logged("is now master"), 0, "{seconds_until_it_stops}");
            wait(30).await;
            assert_eq!(bystander.sm_state(), SmState::MASTER);
        });
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_master_whose_leaf_reboots_between_two_sweeps_finds_one_that_started_meanwhile() {
    let lab = Lab::shape(TREE);
    let first = lab.manager().await;
    wait(1).await;
    let node = lab.port("leaf000", 0).guid;
    lab.fault(Fault::PowerOff { node });
    let port = lab.port("node00020", 1);
    let _second = lab.manager_with(Some(port), "sm.priority = 1").await;
    lab.fault(Fault::PowerOn { node });
    wait(20).await;
    assert_eq!(first.sm_state(), SmState::STANDBY);
    assert!(lab.obeys(port));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn of_two_masters_with_different_sm_keys_one_stands_down() {
    let lab = Lab::shape(TREE);
    let uplinks = [5, 6, 7, 8].map(|port| lab.port("leaf002", port));
    uplinks.iter().for_each(|&port| lab.fault(Fault::Pull { port }));
    let first = lab.manager().await;
    let mut options = lab.options(Role::Manager, Some(lab.port("node00008", 1)));
    options.config.keys.sm_key = Some(Key(7));
    let second = Running::start(options).await;
    uplinks.iter().for_each(|&port| lab.fault(Fault::Plug { port }));
    wait(90).await;
    let masters = [&first, &second].into_iter().filter(|manager| manager.sm_state() == SmState::MASTER);
    assert_eq!(masters.count(), 1);
    lab.audit().unwrap();
    let sets = lab.sets_of::<PortInfo>();
    wait(120).await;
    assert_eq!(lab.sets_of::<PortInfo>(), sets, "they undo each other's work");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn hosts_that_are_off_at_a_failover_get_their_own_lids_back_or_new_ones() {
    for standby_has_seen_them in [true, false] {
        let lab = Lab::shape(TREE);
        let dir = tempdir().unwrap();
        let master = lab.manager_with(Some(masters_port(&lab)), "").await;
        let lids = lab.audit().unwrap();
        if standby_has_seen_them {
            // It is restarted too, so what it has seen must come from its file.
            let standby = lab.manager_in(dir.path(), None, "").await;
            standby.parts.state_files.flush().await;
        }
        let hosts = ["node00010", "node00020"].map(|name| lab.port(name, 1));
        hosts.iter().for_each(|host| lab.fault(Fault::PowerOff { node: host.guid }));
        let _standby = lab.manager_in(dir.path(), None, "").await;
        wait(3).await;
        drop(master);
        until("the standby rules", || lab.obeys(lab.sim.origin())).await;

        for host in hosts.into_iter().rev() {
            lab.fault(Fault::PowerOn { node: host.guid });
            wait(3).await;
            let lid = lab.audit().unwrap()[&host];
            if standby_has_seen_them {
                assert_eq!(lid, lids[&host]);
            } else {
                assert!(!lids.values().any(|&old| old == lid), "{host} has another's LID, {lid}");
            }
        }
    }
}
