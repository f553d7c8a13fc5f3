//! Several managers on one fabric. tests/interop/manager.py does the same with OpenSM.

use std::time::Duration;

use fabtop::api::control::Sweep;
use fabtop::engine::{Options, Role};
use fabtop::sim::Fault;
use fabtop::types::{Key, SmState};
use fabtop::wire::ib::smp::{LinearForwardingTable, SmControl, SmInfo};
use tokio::time::Instant;

use crate::support::shorthands::{TREE, config, wait};
use crate::support::{Lab, Running, until};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_sets_nothing_and_takes_over_within_10_seconds() {
    for whole_host in [false, true] {
        let lab = Lab::shape(TREE);
        let first = lab.port("node00030", 1);
        let second = lab.sim.origin();
        let master = lab.manager_with(Some(first), "sm.priority = 1").await;
        wait(1).await;
        let mut lids = lab.audit().unwrap();
        let sets = lab.sets();
        let blocks = lab.sets_of::<LinearForwardingTable>();
        let standby = lab.manager().await;
        wait(25).await;
        assert_eq!((master.sm_state(), standby.sm_state(), lab.sets()), (SmState::MASTER, SmState::STANDBY, sets));
        assert_eq!(master.snapshot().managers.len(), 2);

        drop(master);
        if whole_host {
            lab.fault(Fault::PowerOff { node: first.guid });
            lids.remove(&first);
        }
        let died = Instant::now();
        until("the standby rules", || lab.obeys(second)).await;
        assert!(died.elapsed() < Duration::from_secs(10), "{:?}", died.elapsed());
        assert_eq!((lab.audit().unwrap(), lab.bounces()), (lids, u32::from(whole_host)));
        assert!(whole_host || lab.sets_of::<LinearForwardingTable>() == blocks);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_master_hands_over_to_a_higher_priority_and_then_to_a_lower_guid() {
    let lab = Lab::shape(TREE);
    let ports = ["node00020", "node00025", "node00022"].map(|name| lab.port(name, 1));
    let mut managers = Vec::new();
    let mut lids = None;
    for (port, priority) in ports.into_iter().zip([0, 3, 3]) {
        managers.push(lab.manager_with(Some(port), &format!("sm.priority = {priority}")).await);
        wait(3).await;
        assert!(lab.obeys(port), "{port}");
        assert_eq!(&lab.audit().unwrap(), lids.get_or_insert(lab.audit().unwrap()));
    }
    wait(60).await;
    assert_eq!(
        managers.iter().map(Running::sm_state).collect::<Vec<_>>(),
        [SmState::STANDBY, SmState::STANDBY, SmState::MASTER]
    );
    managers.pop();
    wait(10).await;
    assert!(lab.obeys(ports[1]) && managers[0].sm_state() == SmState::STANDBY && lab.bounces() == 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn managers_that_start_together_agree_on_one_master() {
    let lab = Lab::shape(TREE);
    let ports = ["node00003", "node00017", "node00031"].map(|name| lab.port(name, 1));
    let managers = ports.map(|port| Running::spawn(lab.options(Role::Manager, Some(port))));
    wait(15).await;
    assert_eq!(managers.each_ref().map(Running::sm_state), [SmState::MASTER, SmState::STANDBY, SmState::STANDBY]);
    assert!(lab.obeys(ports[0]));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_whose_priority_is_raised_becomes_master() {
    let lab = Lab::shape(TREE);
    let dir = tempfile::tempdir().unwrap();
    let master = lab.manager().await;
    let port = lab.port("node00009", 1);
    let standby =
        Running::start(Options { config: config(dir.path(), ""), ..lab.options(Role::Manager, Some(port)) }).await;
    wait(3).await;
    standby.reload_with(dir.path(), "sm.priority = 9").await.unwrap();
    // Its trap 144 tells the master, whose next sweep by the clock is still far off.
    wait(3).await;
    assert!(master.counted("traps", "144").await >= 2);
    assert!(lab.obeys(port) && master.sm_state() == SmState::STANDBY);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn neither_a_watcher_nor_a_single_sweep_disturbs_a_master_with_a_higher_guid() {
    let lab = Lab::shape(TREE);
    let port = lab.port("node00030", 1);
    let master = lab.engine(Role::Manager, Some(port)).await;
    wait(1).await;
    let sets = lab.sets();
    let observer = lab.engine(Role::Observer, None).await;
    let once = Running::spawn(Options { continuous: false, ..lab.options(Role::Manager, None) });
    assert!(once.ask(Sweep::NOW).await.unwrap_err().to_string().contains("node00030 mlx5_0:1 is the master SM"));
    wait(60).await;
    assert_eq!((master.sm_state(), lab.sets()), (SmState::MASTER, sets));
    assert_eq!(observer.snapshot().master().map(|master| master.port), Some(port));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_obeys_the_masters_controls_only_with_the_right_key() {
    let lab = Lab::shape(TREE);
    let _master = lab.manager().await;
    let port = lab.port("node00009", 1);
    let standby = lab.engine(Role::Manager, Some(port)).await;
    let client = lab.client_at(lab.port("node00004", 1));
    let lid = lab.audit().unwrap()[&port];
    let tell = async |control: SmControl, key| {
        let sender = SmInfo { state: SmState::MASTER, sm_key: Key(key), ..SmInfo::default() };
        let accepted = client.set(lid, control.0, &sender).await.is_ok();
        wait(5).await;
        (accepted, standby.sm_state())
    };
    assert_eq!(tell(SmControl::DISABLE, 2).await, (false, SmState::STANDBY));
    assert_eq!(tell(SmControl::DISABLE, 1).await, (true, SmState::NOT_ACTIVE));
    assert_eq!(tell(SmControl::HANDOVER, 1).await, (false, SmState::NOT_ACTIVE));
    assert_eq!(tell(SmControl::STANDBY, 1).await, (true, SmState::STANDBY));
    assert_eq!(tell(SmControl::DISCOVER, 1).await, (true, SmState::STANDBY));
    assert_eq!(standby.logged("is now discovering"), 1);
}
