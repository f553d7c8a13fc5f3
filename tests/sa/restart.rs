//! What becomes of memberships over a restart, a takeover, a reload or a link's bounce.

use std::collections::BTreeSet;
use std::time::Duration;

use fabtop::engine::{Options, Role};
use fabtop::sim::Fault;
use fabtop::types::{Gid, Lid, Mtu, SmState};
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::multicast::join;
use fabtop::wire::sa::{McMemberRecord, PathRate, PathRecord};
use tokio::time::{Instant, timeout};

use crate::sa::host::{Host, TO_JOIN, broadcast, group};
use crate::sa::site::{PLAIN_IPOIB, Site};
use crate::sa::spy::Spy;
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running, until};

const FASTER_IPOIB: &str = "Default=0x7fff, ipoib, mtu=5, rate=7 : ALL=full ;";
/// 224.0.0.1 in the default partition.
const ALL_HOSTS: Gid = Gid(0xff12_401b_ffff_0000_0000_0000_0000_0001);

/// Joins as IPoIB does, and returns what each group then has.
async fn start_ipoib(host: &Host) -> [(Mtu, PathRate); 2] {
    let broadcast = host.join(broadcast()).await.unwrap();
    let all_hosts = host.join_like(&broadcast, ALL_HOSTS).await.unwrap();
    [(broadcast.mtu, broadcast.rate), (all_hosts.mtu, all_hosts.rate)]
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_restart_strands_no_member_with_or_without_stored_records() {
    for stored in [true, false] {
        let lab = Lab::shape(TREE);
        let site = Site::new(PLAIN_IPOIB);
        let first = site.start(&lab).await;
        let (hosts, mlid) = lab.group_of(group(1), &[2, 9, 30]).await;
        first.stop().await;
        if !stored {
            std::fs::remove_file(site.records_file()).unwrap();
        }
        let _second = site.start(&lab).await;
        wait(5).await;
        lab.assert_tree(&hosts, mlid);
        assert_eq!(hosts[0].members_of(group(1)).await.len(), if stored { 3 } else { 0 });
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_takes_the_groups_over() {
    let lab = Lab::shape(TREE);
    let master = lab.manager_with(None, "sm.priority = 5").await;
    let standby = lab.engine(Role::Manager, Some(lab.port("node00020", 1))).await;
    let (mut hosts, mlid) = lab.group_of(group(1), &[2, 9, 30]).await;
    wait(10).await;
    drop(master);
    until("the standby is master", || standby.status.borrow().sm == Some(SmState::MASTER)).await;
    wait(3).await;
    lab.assert_tree(&hosts, mlid);

    hosts.push(lab.host(14));
    for host in hosts.iter().rev() {
        assert_eq!(host.join(group(1)).await.unwrap().mlid, mlid);
    }
    wait(200).await;
    lab.assert_tree(&hosts, mlid);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_request_during_start_up_waits_for_its_answer_and_never_gets_busy() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    site.start(&lab).await.stop().await;
    // A switch that does not answer makes the first sweep take seconds.
    lab.fault(Fault::Silence { node: lab.port("spine001", 0).guid });
    let mut options = site.options(&lab, "");
    let spy = Spy::on(&mut options);
    let host = lab.host(5);
    let _manager = Running::spawn(options);
    tokio::time::sleep(Duration::from_millis(20)).await;
    let asked = Instant::now();
    let path = PathRecord { slid: host.lid(), dlid: host.lid(), ..Default::default() };
    while host.exchange(host.request(Method::GET, &path, "slid dlid")).await.is_none() {}
    assert!(asked.elapsed() > Duration::from_millis(500), "the SA was open after {:?}", asked.elapsed());
    assert!(spy.seen().sa_statuses.iter().all(|&status| status == Status::OK));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn hosts_that_were_active_are_asked_to_register_again_by_an_open_sa_a_few_at_a_time() {
    let lab = Lab::shape("fat-tree2:12");
    let site = Site::new(PLAIN_IPOIB);
    let mut options = site.options(&lab, "");
    let spy = Spy::on(&mut options);
    let first = Running::start(options).await;
    first.stop().await;
    assert_eq!(spy.seen().reregisters, [], "ports that come up under us have nothing to repeat");
    // It holds the port open.
    drop(spy);

    let bounced = lab.host(9);
    lab.bounce(&bounced).await;
    let mut options = site.options(&lab, "");
    let spy = Spy::on(&mut options);
    let second = Running::spawn(options);
    let mut subnet = second.parts.subnet.subscribe();
    timeout(Duration::from_secs(60), subnet.wait_for(Option::is_some)).await.unwrap().unwrap();
    assert_eq!(spy.seen().reregisters.len(), 0, "none is asked before the SA is open");
    wait(30).await;
    let asked = spy.seen().reregisters.clone();
    let lids: BTreeSet<Lid> = asked.iter().map(|&(_, lid)| lid).collect();
    assert_eq!((asked.len(), lids.len()), (71, 71), "each of the other hosts, once");
    assert!(!lids.contains(&bounced.lid()));
    assert!(asked[70].0 - asked[0].0 >= Duration::from_millis(80));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_membership_that_is_not_renewed_ends_and_frees_its_lid() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let first = site.start(&lab).await;
    let (hosts, mlid) = lab.group_of(group(1), &[2, 9, 30]).await;
    let unused = hosts[2].create(group(2)).await.unwrap().mlid;
    let send_only = McMemberRecord { join_state: join::SEND_ONLY, ..hosts[0].membership(group(1)) };
    hosts[0].ask(Method::SET, send_only, TO_JOIN).await.unwrap();
    first.stop().await;

    let _second = site.start(&lab).await;
    wait(5).await;
    for host in &hosts[..2] {
        host.join(group(1)).await.unwrap();
    }
    wait(100).await;
    lab.assert_tree(&hosts, mlid);
    wait(30).await;
    lab.assert_tree(&hosts[..2], mlid);
    let states: Vec<u8> = hosts[0].members_of(group(1)).await.iter().map(|member| member.join_state).collect();
    assert_eq!(states, [join::FULL; 2]);
    assert_eq!(hosts[0].create(group(3)).await.unwrap().mlid, unused);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_port_whose_link_was_down_is_in_no_group() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let first = site.start(&lab).await;
    let (hosts, mlid) = lab.group_of(group(1), &[2, 9, 20, 30]).await;
    // Too brief for any sweep to see it down.
    lab.bounce(&hosts[3]).await;
    wait(15).await;
    lab.assert_tree(&hosts[..3], mlid);

    first.stop().await;
    lab.bounce(&hosts[2]).await;
    let _second = site.start(&lab).await;
    wait(2).await;
    assert_eq!(hosts[0].members_of(group(1)).await.len(), 2);
    lab.assert_tree(&hosts[..2], mlid);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_new_mtu_and_rate_hold_from_the_next_start() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let first = site.start(&lab).await;
    let host = lab.host(5);
    assert_eq!(start_ipoib(&host).await, [(Mtu::B2048, PathRate::G10); 2]);
    first.stop().await;

    site.set_partitions(FASTER_IPOIB);
    let _second = site.start(&lab).await;
    assert_eq!(start_ipoib(&host).await, [(Mtu::B4096, PathRate::G40); 2]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reload_changes_the_groups_and_asks_only_their_members_to_join_again() {
    let lab = Lab::shape(TREE);
    let site = Site::new(PLAIN_IPOIB);
    let mut options = site.options(&lab, "");
    let spy = Spy::on(&mut options);
    let manager = Running::start(options).await;
    let host = lab.host(5);
    start_ipoib(&host).await;
    site.reload(&manager, FASTER_IPOIB).await;
    let asked: Vec<Lid> = spy.seen().reregisters.iter().map(|&(_, lid)| lid).collect();
    assert_eq!(asked, [host.lid()]);
    assert_eq!(start_ipoib(&host).await, [(Mtu::B4096, PathRate::G40); 2]);
    assert_eq!(manager.logged("has new settings"), 1);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_manager_that_names_no_partition_keeps_the_parameters_that_members_have() {
    let lab = Lab::shape(TREE);
    let site = Site::new(FASTER_IPOIB);
    let first = site.start(&lab).await;
    let host = lab.host(5);
    start_ipoib(&host).await;
    first.stop().await;
    let _second = Running::start(Options { config: Default::default(), ..site.options(&lab, "") }).await;
    assert_eq!(start_ipoib(&host).await, [(Mtu::B4096, PathRate::G40); 2]);
}
