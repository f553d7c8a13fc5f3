//! Judges a fabric by what the simulated devices hold. It asks the engine nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fabtop::types::{Guid, Lid, PortId, PortState};
use fabtop::wire::ib::lids::LidRanges;
use petgraph::graph::DiGraph;
use tokio::time::{Instant, sleep};

use crate::support::Lab;

pub const CREDIT_LOOP: &str = "there is a credit loop";

pub type Lids = BTreeMap<PortId, Lid>;

/// The part of a fabric that trained links connect to its origin.
pub struct Reach {
    pub peers: BTreeMap<PortId, PortId>,
    pub switches: BTreeSet<Guid>,
}

impl Lab {
    pub fn reach(&self) -> Reach {
        let cables = self.topology.peers();
        let nodes = self.topology.nodes_by_guid();
        let mut reach = Reach { peers: BTreeMap::new(), switches: BTreeSet::new() };
        let mut entries = vec![self.sim.origin()];
        while let Some(entry) = entries.pop() {
            let node = nodes[&entry.guid];
            let exits = match node.is_switch() {
                true if reach.switches.insert(node.guid) => 1..=node.port_count,
                false if entry == self.sim.origin() => entry.port..=entry.port,
                _ => continue,
            };
            for exit in exits.map(|port| PortId { port, ..entry }) {
                if let Some(&(peer, _)) = cables.get(&exit)
                    && self.sim.port_info(exit).unwrap().is_up()
                    && !reach.peers.contains_key(&exit)
                {
                    reach.peers.extend([(exit, peer), (peer, exit)]);
                    entries.push(peer);
                }
            }
        }
        reach
    }

    /// The LIDs, if every reachable port is Active, LIDs are unique, all pairs are routed and there is no credit loop.
    pub fn audit(&self) -> Result<Lids, String> {
        let Reach { peers, switches } = self.reach();
        let info = |port| self.sim.port_info(port).unwrap();
        if let Some(&port) = peers.keys().find(|&&port| info(port).state != PortState::ACTIVE) {
            return Err(format!("{port} is {}", info(port).state));
        }
        let hosts: Vec<PortId> = peers.keys().copied().filter(|port| !switches.contains(&port.guid)).collect();
        let end_ports = hosts.iter().copied().chain(switches.iter().map(|&guid| PortId { guid, port: 0 }));
        let mut owners = BTreeMap::new();
        for port in end_ports.clone() {
            for lid in info(port).lid.range(info(port).lmc) {
                if !lid.is_unicast() || owners.insert(lid, port).is_some() {
                    return Err(format!("{port} has LID {lid}, which is invalid or taken"));
                }
            }
        }

        let tables: BTreeMap<_, _> =
            switches.iter().map(|&guid| (guid, self.sim.linear_table(guid).unwrap())).collect();
        let leaves: BTreeSet<Guid> = hosts.iter().map(|host| peers[host].guid).collect();
        let channels = peers.keys().zip(0..).collect::<BTreeMap<_, u32>>();
        let mut waits = BTreeSet::new();
        for ((&lid, &goal), &from) in owners.iter().flat_map(|owner| switches.iter().map(move |from| (owner, from))) {
            let mut at = from;
            let mut path = Vec::new();
            loop {
                let exit = PortId { guid: at, port: tables[&at].get(lid.index()).copied().unwrap_or(255) };
                match peers.get(&exit) {
                    _ if exit == goal => break,
                    Some(&peer) if peer == goal => break,
                    Some(peer) if switches.contains(&peer.guid) && path.len() < switches.len() => at = peer.guid,
                    _ => return Err(format!("a packet from {from} to LID {lid} is lost at {exit}")),
                }
                path.push(channels[&exit]);
            }
            if goal.port != 0 && leaves.contains(&from) {
                waits.extend(path.windows(2).map(|turn| (turn[0], turn[1])));
            }
        }
        if petgraph::algo::toposort(&DiGraph::<(), ()>::from_edges(waits), None).is_err() {
            return Err(CREDIT_LOOP.into());
        }
        Ok(end_ports.map(|port| (port, info(port).lid)).collect())
    }

    /// Whether the fabric passes the audit, and every end port names `master` as its SM.
    pub fn obeys(&self, master: PortId) -> bool {
        let names_it =
            |lids: Lids| lids.keys().all(|&port| Some(&self.sim.port_info(port).unwrap().sm_lid) == lids.get(&master));
        self.audit().is_ok_and(names_it)
    }

    /// Waits until the fabric passes the audit, for at most `seconds`.
    pub async fn sound_within(&self, seconds: u64) -> Lids {
        let deadline = Instant::now() + Duration::from_secs(seconds);
        loop {
            match self.audit() {
                Ok(lids) => return lids,
                Err(why) => assert!(Instant::now() < deadline, "after {seconds} s, {why}"),
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}
