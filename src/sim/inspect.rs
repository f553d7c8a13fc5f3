//! Looking into the simulated devices directly, without a MAD.

use std::collections::BTreeMap;

use super::counters::Counter;
use super::model::{Node, PortIx, Switch};
use super::{SimError, Simulator};
use crate::types::{Guid, Key, Lid, PKey, PortId, PortNumber};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{NO_ROUTE, SwitchInfo};
use crate::wire::mad::{Class, Method};

impl Simulator {
    /// Where [`Self::attach`] attaches by default.
    pub fn origin(&self) -> PortId {
        self.with(|world| world.port_id(world.origin))
    }

    /// What no packet from the origin can reach: the names of nodes, and of ports that lead from a reached adapter
    /// to another subnet.
    pub fn unreachable(&self) -> (Vec<String>, Vec<String>) {
        self.with(|world| {
            let mut reached = vec![false; world.nodes.len()];
            let mut entries = vec![world.origin];
            entries.extend(world.ports[world.origin].peer);
            while let Some(entry) = entries.pop() {
                let node = world.node_of(entry);
                if !std::mem::replace(&mut reached[world.ports[entry].node.0 as usize], true) && node.is_switch() {
                    entries.extend(node.ports().filter_map(|port| world.ports[port].peer));
                }
            }
            let is_reached = |port: PortIx| reached[world.ports[port].node.0 as usize];
            let is_seen = |port| port == world.origin || is_reached(port) && world.node_of(port).is_switch();
            let unseen = world.cables.iter().filter(|cable| !cable.ends.into_iter().any(is_seen));
            let ports = unseen.flat_map(|cable| cable.ends).filter(|&end| is_reached(end));
            let nodes = world.nodes.iter().filter(|node| !is_reached(node.first_port));
            (nodes.map(Node::label).collect(), ports.map(|port| world.label(port)).collect())
        })
    }

    pub fn port_info(&self, port: PortId) -> Result<PortInfo, SimError> {
        self.with(|world| Ok(world.ports[world.find_port(port)?].info))
    }

    /// The port's P_Key table, up to its last key.
    pub fn pkeys(&self, port: PortId) -> Result<Vec<PKey>, SimError> {
        self.with(|world| Ok(world.ports[world.find_port(port)?].pkeys().to_vec()))
    }

    /// The counter's full value, which no field's width has cut.
    pub fn counter(&self, port: PortId, counter: Counter) -> Result<u64, SimError> {
        self.with(|world| {
            let port = world.find_port(port)?;
            world.vary_traffic();
            world.ports[port].counters.settle(world.now);
            Ok(world.ports[port].counters[counter])
        })
    }

    /// How often the port's link has gone down.
    pub fn bounces(&self, port: PortId) -> Result<u32, SimError> {
        self.with(|world| Ok(world.ports[world.find_port(port)?].cable.map_or(0, |cable| world.cables[cable].bounces)))
    }

    pub fn switch_info(&self, switch: Guid) -> Result<SwitchInfo, SimError> {
        self.with_switch(switch, |switch| switch.info)
    }

    /// The exit port of each LID up to the switch's top LID.
    pub fn linear_table(&self, switch: Guid) -> Result<Vec<PortNumber>, SimError> {
        self.with_switch(switch, |switch| {
            (0..=switch.info.linear_top.0).map(|lid| switch.exit(Lid(lid)).unwrap_or(NO_ROUTE)).collect()
        })
    }

    /// The ports by which a switch sends a multicast LID.
    pub fn multicast_ports(&self, switch: Guid, lid: Lid) -> Result<Vec<PortNumber>, SimError> {
        let Some(entry) = lid.0.checked_sub(Lid::FIRST_MULTICAST.0) else { return Ok(Vec::new()) };
        self.with_switch(switch, |switch| {
            let masks = |port: &u8| switch.multicast.get(&((entry / 32) as u16, port / 16));
            let is_member =
                |port: &u8| masks(port).is_some_and(|masks| masks[entry as usize % 32] >> (port % 16) & 1 == 1);
            (0..=u8::MAX).filter(is_member).collect()
        })
    }

    /// How many MADs have reached their destinations, by class, method and attribute.
    pub fn received(&self) -> BTreeMap<(Class, Method, u16), u64> {
        self.with(|world| world.received.iter().map(|(&kind, &count)| (kind, count)).collect())
    }

    /// How many SMPs have found a VL15 buffer full.
    pub fn vl15_drops(&self) -> u64 {
        self.with(|world| world.vl15_drops)
    }

    /// The M_Key that guards the port: on a switch, that of port 0.
    pub fn m_key(&self, port: PortId) -> Result<Key, SimError> {
        self.with(|world| Ok(world.ports[world.end_port(world.find_port(port)?)].info.m_key))
    }

    /// The most SMPs from the clients at a port that have awaited their answers at one time. An answer takes no time
    /// unless [`Quirk::Slow`](super::Quirk::Slow) or a fault delays it, so until then this is at most 1.
    pub fn most_smps_in_flight(&self, port: PortId) -> Result<usize, SimError> {
        self.with(|world| {
            let end = world.end_port(world.find_port(port)?);
            Ok(world.smps_in_flight.get(&end).map_or(0, |smps| smps.most))
        })
    }

    fn with_switch<T>(&self, guid: Guid, read: impl FnOnce(&Switch) -> T) -> Result<T, SimError> {
        self.with(|world| {
            let switch = world.nodes[world.find_node(guid)?].switch.as_deref();
            switch.map(read).ok_or_else(|| SimError::Invalid(format!("{guid} is not a switch")))
        })
    }
}
