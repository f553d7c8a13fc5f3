//! Multicast trees and unicast routes together, judged from the switches' tables alone.

use std::collections::BTreeSet;

use fabtop::model::finding::FindingKind;
use fabtop::sim::Fault;
use fabtop::types::{Gid, Lid, PortId};
use fabtop::wire::mad::Method;
use fabtop::wire::sa::McMemberRecord;

use crate::sa::host::{SA_KEY, TO_CREATE, group};
use crate::support::Lab;
use crate::support::shorthands::wait;

/// Each pair says that a packet which has left by the first port waits for room behind the second.
type Waits = BTreeSet<(PortId, PortId)>;

/// Strikes out the waits for ports that wait for nothing, until only those in or before a loop are left.
fn has_loop(mut waits: Waits) -> bool {
    loop {
        let waiting: BTreeSet<PortId> = waits.iter().map(|&(port, _)| port).collect();
        let before = waits.len();
        waits.retain(|(_, awaited)| waiting.contains(awaited));
        if waits.len() == before {
            return !waits.is_empty();
        }
    }
}

fn host_ports(lab: &Lab) -> Vec<PortId> {
    let hosts = lab.topology.nodes.iter().filter(|node| !node.is_switch());
    hosts.map(|node| PortId { guid: node.guid, port: 1 }).collect()
}

fn unicast_waits(lab: &Lab) -> Waits {
    let peers = lab.topology.peers();
    let hosts = host_ports(lab);
    let mut waits = Waits::new();
    for &target in &hosts {
        let lid = lab.sim.port_info(target).unwrap().lid;
        for &source in hosts.iter().filter(|&&source| source != target) {
            let mut exit = source;
            while peers[&exit].0 != target {
                let switch = peers[&exit].0.guid;
                let next = PortId { guid: switch, port: lab.sim.linear_table(switch).unwrap()[lid.index()] };
                waits.insert((exit, next));
                exit = next;
            }
        }
    }
    waits
}

/// Also checks that a packet of any host reaches all others once.
fn add_multicast_waits(lab: &Lab, mlid: Lid, waits: &mut Waits) {
    let peers = lab.topology.peers();
    let hosts = host_ports(lab);
    for &source in &hosts {
        let mut delivered = 0;
        let mut exits = vec![source];
        while let Some(exit) = exits.pop() {
            assert!(lab.sim.port_info(exit).unwrap().is_up(), "the tree uses {exit}, which is down");
            let entry = peers[&exit].0;
            if hosts.contains(&entry) {
                delivered += 1;
                assert!(delivered < hosts.len(), "the packet circles");
                continue;
            }
            for port in lab.sim.multicast_ports(entry.guid, mlid).unwrap() {
                if port != entry.port {
                    waits.insert((exit, PortId { port, ..entry }));
                    exits.push(PortId { port, ..entry });
                }
            }
        }
        assert_eq!(delivered, hosts.len() - 1);
    }
}

/// Puts every host in eight groups, and says whether the tables have a loop: at first, and after each of two cables is
/// pulled. There must be a finding exactly when they do.
async fn loops_on(shape: &str) -> Vec<bool> {
    let lab = Lab::shape(shape);
    let manager = lab.manager().await;
    let proxy = lab.host(1).with_key(SA_KEY);
    let mut mlids = Vec::new();
    for number in 1..=8 {
        for host in lab.topology.nodes.iter().filter(|node| !node.is_switch()) {
            let port_gid = Gid::new(Gid::DEFAULT_PREFIX, host.end_ports[0].guid);
            let member = McMemberRecord { port_gid, ..proxy.membership(group(number)) };
            mlids.push(proxy.ask(Method::SET, member, TO_CREATE).await.unwrap().mlid);
        }
    }
    mlids.dedup();

    let hosts = host_ports(&lab);
    let mut trunks = lab.topology.cables.clone();
    trunks.retain(|cable| !hosts.contains(&cable.a) && !hosts.contains(&cable.b));
    let mut loops = Vec::new();
    for pulled in [None, Some(trunks[1]), Some(trunks[trunks.len() / 2])] {
        if let Some(cable) = pulled {
            lab.fault(Fault::Pull { port: cable.a });
        }
        wait(1).await;
        let is_reported = !manager.findings_of(FindingKind::MulticastCreditLoop).await.is_empty();
        let mut waits = unicast_waits(&lab);
        for &mlid in &mlids {
            add_multicast_waits(&lab, mlid, &mut waits);
        }
        let has_loop = has_loop(waits);
        assert_eq!(is_reported, has_loop, "{shape} without {pulled:?}");
        loops.push(has_loop);
    }
    loops
}

async fn assert_no_loops(shapes: &[&str]) {
    for shape in shapes {
        assert_eq!(loops_on(shape).await, [false; 3], "{shape}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn cut_three_level_trees_have_none() {
    assert_no_loops(&["fat-tree3:4", "fat-tree3:6,cut=3,seed=1", "fat-tree3:6,cut=8,seed=2", "fat-tree3:6,4,cut=15"])
        .await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn tori_have_none() {
    assert_no_loops(&["torus:3,3,1,1", "torus:4,4,1,2", "torus:3,3,3,1", "torus:6,5,1,1"]).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn random_graphs_have_none() {
    assert_no_loops(&["random:12,4,1,seed=1", "random:16,4,2,seed=2", "random:24,5,1,seed=3", "random:32,4,1"]).await;
}

/// The routes keep no room for a tree, and on this graph leave none until the second cable is pulled.
#[tokio::test(flavor = "local", start_paused = true)]
async fn where_routes_leave_no_room_multicast_still_flows_and_the_loop_is_a_finding_while_it_lasts() {
    assert_eq!(loops_on("random:24,5,1,seed=17").await, [true, true, false]);
}
