//! Groups, and the trees that the switches hold for them.

use std::collections::BTreeSet;

use fabtop::model::finding::FindingKind;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Gid, Lid, Mtu, PKey, PortId, Width};
use fabtop::wire::ib::port_info::VirtualLanes;
use fabtop::wire::ib::smp::MulticastForwardingTable;
use fabtop::wire::mad::{Method, Status};
use fabtop::wire::sa::multicast::{LINK_LOCAL, broadcast_gid, join};
use fabtop::wire::sa::{McMemberRecord, Selector};
use futures::future::join_all;

use crate::sa::host::{Host, PARTITIONS, SA_KEY, TO_CREATE, TO_JOIN, broadcast, group};
use crate::sa::site::{PLAIN_IPOIB, Site};
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

impl Lab {
    /// The hosts that a packet reaches through the switches' tables. It must reach no node twice.
    fn flood_from(&self, from: PortId, mlid: Lid) -> BTreeSet<PortId> {
        let peers = self.topology.peers();
        let nodes = self.topology.nodes_by_guid();
        let mut exits = vec![from];
        let mut visited = BTreeSet::new();
        let mut reached = BTreeSet::new();
        while let Some(exit) = exits.pop() {
            let Some(&(entry, _)) = peers.get(&exit) else { continue };
            if !self.sim.port_info(exit).unwrap().is_up() {
                continue;
            }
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
    pub fn assert_tree(&self, members: &[Host], mlid: Lid) {
        for sender in members {
            let others = members.iter().map(|host| host.port).filter(|&port| port != sender.port);
            assert_eq!(self.flood_from(sender.port, mlid), others.collect(), "from {}", sender.port);
        }
    }

    /// Puts these hosts in a new group, and checks its tree.
    pub async fn group_of(&self, mgid: Gid, numbers: &[u32]) -> (Vec<Host>, Lid) {
        let hosts = numbers.iter().map(|&number| self.host(number)).collect::<Vec<_>>();
        let mut mlid = Lid::NONE;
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
    assert_eq!(lab.flood_from(sender.port, mlid).len(), 3);

    for host in &hosts {
        host.leave(group(1)).await.unwrap();
    }
    wait(1).await;
    assert_eq!((lab.flood_from(sender.port, mlid).len(), sender.all::<McMemberRecord>().await.len()), (0, 1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn joins_and_leaves_get_the_standards_checks() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let a = lab.host(5);
    let b = lab.host(9);
    let joining = a.membership(broadcast());
    let invalid = Some(Status::SA_INVALID_REQUEST);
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
    let server = lab.host(5);
    let client = lab.host(13);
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
        for fault in faults {
            lab.fault(fault.clone());
        }
        wait(3).await;
        lab.assert_tree(&hosts, mlid);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_join_storm_is_written_in_batches() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    wait(1).await;
    let hosts: Vec<Host> = (2..=32).map(|number| lab.host(number)).collect();
    let before = lab.sets_of::<MulticastForwardingTable>();
    let joined = join_all(hosts.iter().flat_map(|host| (1..=20).map(|number| host.create(group(number))))).await;
    wait(2).await;
    for record in &joined[..20] {
        lab.assert_tree(&hosts, record.unwrap().mlid);
    }
    let written = lab.sets_of::<MulticastForwardingTable>() - before;
    assert!(written <= 4 * 12, "620 joins took {written} Sets on 12 switches");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn solicited_node_groups_share_lids_and_a_full_table_is_a_finding() {
    let lab = Lab::shape(TREE);
    lab.quirk("spine001", Quirk::TableSizes { linear: 1024, multicast: 32 });
    let sm = lab.manager().await;
    let sender = lab.host(2);
    let broadcast = sender.join(broadcast()).await.unwrap();
    let mut joined = Vec::new();
    for number in 3..=32 {
        let host = lab.host(number);
        for interface in 0..3 {
            let mgid = Gid(0xff12_601b_ffff_0000_0000_0001_ff00_0000 | interface << 16 | u128::from(number));
            joined.push((host.port, host.join_like(&broadcast, mgid).await.unwrap().mlid));
        }
    }
    wait(1).await;
    for (port, mlid) in &joined {
        let member = joined.iter().find(|(other, other_mlid)| other_mlid == mlid && other != port);
        if let Some((other, _)) = member {
            assert!(lab.flood_from(*other, *mlid).contains(port));
        }
    }

    for number in 1..=16 {
        sender.create(group(number)).await.unwrap();
    }
    assert!(sm.findings_of(FindingKind::MulticastFull).await.is_empty());
    assert_eq!(sender.create(group(17)).await, Err(Status::SA_NO_RESOURCES));
    let findings = sm.findings_of(FindingKind::MulticastFull).await;
    assert!(findings[0].contains("node00002") && findings[0].contains("all 32 multicast LIDs"), "{findings:?}");
    sender.leave(group(1)).await.unwrap();
    sender.create(group(17)).await.unwrap();
    assert!(sm.findings_of(FindingKind::MulticastFull).await.is_empty());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_join_refused_for_its_links_rate_or_mtu_is_an_event_and_a_finding() {
    let lab = Lab::shape(TREE);
    let slow = lab.host(5);
    let narrow = lab.host(9);
    lab.fault(Fault::Degrade { port: slow.port, width: Some(Width::X1), speed: None, until_reset: false });
    lab.quirk("node00009", Quirk::Limits { mtu: Mtu::B2048, vls: VirtualLanes(1) });
    wait(3).await;
    let site = Site::new("Default=0x7fff, ipoib, rate=16, mtu=5 : ALL=full ;");
    let sm = site.start(&lab).await;
    for host in [&slow, &narrow, &slow] {
        assert_eq!(host.join(broadcast()).await, Err(Status::SA_INVALID_REQUEST));
        wait(1).await;
    }
    let mut findings = sm.findings_of(FindingKind::JoinRefused).await;
    findings.sort();
    assert!(findings[0].starts_with("node00005") && findings[0].ends_with("needs 100 Gb/s, and the link has 50"));
    assert!(findings[1].starts_with("node00009") && findings[1].ends_with("MTU of 4096, and the link has 2048"));
    assert_eq!(sm.logged("cannot join multicast group"), 2);

    site.reload(&sm, PLAIN_IPOIB).await;
    slow.join(broadcast()).await.unwrap();
    narrow.join(broadcast()).await.unwrap();
    assert!(sm.findings_of(FindingKind::JoinRefused).await.is_empty());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_switch_without_hosts_gets_the_packets_of_a_group_that_it_has_joined() {
    let lab = Lab::shape(TREE);
    let _sm = lab.manager().await;
    let (hosts, mlid) = lab.group_of(group(1), &[2, 30]).await;
    let spines = ["spine001", "spine002"].map(|name| lab.port(name, 0).guid);
    for spine in spines {
        let member = McMemberRecord { port_gid: Gid::new(Gid::DEFAULT_PREFIX, spine), ..hosts[0].membership(group(1)) };
        hosts[0].with_key(SA_KEY).ask(Method::SET, member, TO_JOIN).await.unwrap();
    }
    wait(1).await;
    lab.assert_tree(&hosts, mlid);
    for spine in spines {
        let ports = lab.sim.multicast_ports(spine, mlid).unwrap();
        assert!(ports.contains(&0) && ports.len() > 1, "{ports:?}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_leaf_whose_agent_hangs_stays_in_its_groups_and_never_closes_a_loop() {
    for uplink in 5..=8 {
        let lab = Lab::shape(TREE);
        let sm = lab.manager().await;
        let (hosts, mlid) = lab.group_of(group(1), &[2, 9, 14, 30]).await;
        let leaf = lab.port("leaf003", 0).guid;
        lab.fault(Fault::Silence { node: leaf });
        sm.sees("the leaf is stale", |fabric| fabric.nodes().any(|(_, node)| node.stale)).await;
        wait(5).await;
        lab.assert_tree(&hosts, mlid);

        // The tree may now move to a spine that the leaf's table does not know.
        lab.fault(Fault::Pull { port: lab.port("leaf002", uplink) });
        wait(30).await;
        assert!(lab.flood_from(hosts[0].port, mlid).is_superset(&[hosts[1].port, hosts[3].port].into()));
        lab.fault(Fault::Restore { node: leaf });
        wait(30).await;
        lab.assert_tree(&hosts, mlid);
    }
}
