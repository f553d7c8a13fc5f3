//! Groups, and the trees that the switches hold for them.

use std::collections::BTreeSet;

use fabtop::engine::{Options, Role};
use fabtop::sim::Fault;
use fabtop::types::{Gid, Lid, Mtu, PKey, PortId, SmState};
use fabtop::wire::ib::smp::MulticastForwardingTable;
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::multicast::{LINK_LOCAL, broadcast_gid, join};
use fabtop::wire::sa::{McMemberRecord, Selector};
use futures::future::join_all;

use crate::host::{Host, PARTITIONS, SA_KEY, TO_CREATE, TO_JOIN, broadcast, group};
use crate::support::{Lab, Running, until};
use crate::tools::{TREE, wait};

impl Lab {
    /// The hosts that a packet reaches through the switches' tables. It must reach no node twice.
    fn flood(&self, from: &Host, mlid: Lid) -> BTreeSet<PortId> {
        let (peers, nodes) = (self.topology.peers(), self.topology.nodes_by_guid());
        let (mut exits, mut visited, mut reached) = (vec![from.port], BTreeSet::new(), BTreeSet::new());
        while let Some(exit) = exits.pop() {
            let Some(&(entry, _)) = peers.get(&exit).filter(|_| self.sim.port_info(exit).unwrap().is_up()) else {
                continue;
            };
            assert!(visited.insert(entry.guid), "the packet came to {entry} again");
            if nodes[&entry.guid].is_switch() {
                let ports = self.sim.multicast_ports(entry.guid, mlid).unwrap().into_iter();
                exits.extend(ports.filter(|&port| port != entry.port).map(|port| PortId { port, ..entry }));
            } else {
                reached.insert(entry);
            }
        }
        reached
    }

    #[track_caller]
    fn assert_tree(&self, members: &[Host], mlid: Lid) {
        for sender in members {
            let others = members.iter().map(|host| host.port).filter(|&port| port != sender.port);
            assert_eq!(self.flood(sender, mlid), others.collect(), "from {}", sender.port);
        }
    }

    async fn group_of(&self, mgid: Gid, numbers: &[u32]) -> (Vec<Host>, Lid) {
        let (hosts, mut mlid) = (numbers.iter().map(|&number| self.host(number)).collect::<Vec<_>>(), Lid::NONE);
        for host in &hosts {
            mlid = host.create(mgid).await.unwrap().mlid;
        }
        wait(1).await;
        self.assert_tree(&hosts, mlid);
        (hosts, mlid)
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_group_lives_from_its_first_full_member_to_its_last() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let (mut hosts, mlid) = lab.group_of(group(1), &[2, 3, 9, 30]).await;
    let sender = lab.host(20);
    let send_only = McMemberRecord { join_state: join::SEND_ONLY, ..sender.membership(group(1)) };
    sender.ask(Method::SET, send_only, TO_JOIN).await.unwrap();
    hosts.pop().unwrap().leave(group(1)).await.unwrap();
    wait(1).await;
    lab.assert_tree(&hosts, mlid);
    assert_eq!(lab.flood(&sender, mlid).len(), 3);

    for host in &hosts {
        host.leave(group(1)).await.unwrap();
    }
    wait(1).await;
    assert_eq!((lab.flood(&sender, mlid).len(), sender.all::<McMemberRecord>().await.len()), (0, 1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn joins_and_leaves_get_the_standards_checks() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let [a, b] = [5, 9].map(|number| lab.host(number));
    let (joining, invalid) = (a.membership(broadcast()), Some(Status::SA_INVALID_REQUEST));
    assert_eq!(a.join(group(1)).await.err(), Some(Status::SA_INSUFFICIENT_COMPONENTS));
    assert_eq!(a.create(a.gid).await.err(), invalid, "no multicast GID");
    assert_eq!(a.leave(broadcast()).await.err(), invalid, "no member");
    let send_only = McMemberRecord { join_state: join::SEND_ONLY, ..a.membership(group(1)) };
    assert_eq!(a.ask(Method::SET, send_only, TO_CREATE).await.err(), invalid);
    assert_eq!(a.ask(Method::SET, McMemberRecord { qkey: 7, ..joining }, TO_CREATE).await.err(), invalid);
    let large = McMemberRecord { mtu: Mtu::B4096, mtu_selector: Selector::EXACTLY, ..joining };
    assert_eq!(a.ask(Method::SET, large, &format!("{TO_JOIN} mtu mtu_selector")).await.err(), invalid);

    assert_eq!(b.ask(Method::SET, joining, TO_JOIN).await.err(), invalid, "for another port");
    a.join(broadcast()).await.unwrap();
    assert_eq!(b.ask(Method::DELETE, joining, TO_JOIN).await.err(), invalid, "for another port");
    assert_eq!(b.all::<McMemberRecord>().await[0].port_gid, Gid(0));
    assert_eq!(b.with_key(SA_KEY).all::<McMemberRecord>().await[0].port_gid, a.gid);
    b.with_key(SA_KEY).ask(Method::DELETE, joining, TO_JOIN).await.unwrap();
    assert!(a.create(Gid(0)).await.unwrap().mgid.is_multicast());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_partition_with_ipoib_has_its_broadcast_group_and_only_members_get_in() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager_with(None, PARTITIONS).await;
    let [server, client] = [5, 13].map(|number| lab.host(number));
    let storage = client.join(broadcast_gid(PKey(0x10), LINK_LOCAL)).await.unwrap();
    assert_eq!((storage.pkey, storage.qkey, storage.mtu), (PKey(0x8010), 0xb1b, Mtu::B2048));
    let secret = McMemberRecord { pkey: PKey(0x8020), ..server.membership(group(1)) };
    server.ask(Method::SET, secret, TO_CREATE).await.unwrap();
    assert_eq!(client.join(group(1)).await, Err(Status::SA_INVALID_REQUEST));
    assert!(client.all::<McMemberRecord>().await.iter().all(|record| record.mgid != group(1)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn trees_are_repaired_when_cables_and_switches_come_and_go() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let (hosts, mlid) = lab.group_of(group(1), &[2, 7, 9, 18, 30]).await;
    let leaf = lab.port("leaf002", 0);
    for _ in 0..2 {
        let port = *lab.sim.multicast_ports(leaf.guid, mlid).unwrap().last().unwrap();
        lab.fault(Fault::Pull { port: PortId { port, ..leaf } });
        wait(2).await;
        lab.assert_tree(&hosts, mlid);
    }
    let uplink = PortId { port: *lab.sim.multicast_ports(leaf.guid, mlid).unwrap().last().unwrap(), ..leaf };
    let node = lab.peer(uplink).guid;
    for faults in [&[Fault::PowerOff { node }, Fault::PowerOn { node }][..], &[Fault::PowerOff { node }]] {
        faults.iter().for_each(|fault| lab.fault(fault.clone()));
        wait(3).await;
        lab.assert_tree(&hosts, mlid);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_join_storm_is_written_in_batches() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    wait(1).await;
    let (hosts, before) =
        ((2..=32).map(|n| lab.host(n)).collect::<Vec<_>>(), lab.sets_of::<MulticastForwardingTable>());
    let joined = join_all(hosts.iter().flat_map(|host| (1..=20).map(|number| host.create(group(number))))).await;
    wait(2).await;
    joined[..20].iter().for_each(|record| lab.assert_tree(&hosts, record.unwrap().mlid));
    let written = lab.sets_of::<MulticastForwardingTable>() - before;
    assert!(written <= 4 * 12, "620 joins took {written} Sets on 12 switches");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_restart_strands_no_member_with_or_without_stored_records() {
    for stored in [true, false] {
        let (lab, dir) = (Lab::shape(TREE), tempfile::tempdir().unwrap());
        let options = || Options { state_dir: stored.then(|| dir.path().into()), ..lab.options(Role::Manager, None) };
        let first = Running::start(options()).await;
        let (hosts, mlid) = lab.group_of(group(1), &[2, 9, 30]).await;
        drop(first);
        wait(1).await;
        let _second = Running::start(options()).await;
        wait(5).await;
        lab.assert_tree(&hosts, mlid);
        let known = hosts[0].with_key(SA_KEY).all::<McMemberRecord>().await;
        assert_eq!(known.iter().filter(|record| record.mlid == mlid).count(), if stored { 3 } else { 0 });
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
    hosts.push(lab.host(14));
    assert_eq!(hosts[3].join(group(1)).await.unwrap().mlid, mlid);
    wait(200).await;
    lab.assert_tree(&hosts, mlid);
}
