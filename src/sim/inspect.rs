//! Looking into the simulated devices directly, without a MAD.

use std::collections::BTreeMap;

use super::error::SimError;
use super::simulator::Simulator;
use super::world::{PortIx, Switch, World};
use crate::formats::scenario::Counter;
use crate::types::{Guid, Key, Lid, PKey, PortId, PortNumber};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{MulticastForwardingTable, NO_ROUTE, SwitchInfo};
use crate::wire::mad::{Class, Method};
use crate::wire::opa;

impl Simulator {
    /// Where [`Self::attach`] attaches by default.
    pub fn origin(&self) -> PortId {
        self.with(|world| world.port_id(world.origin))
    }

    /// What no packet from the origin can reach: the names of nodes, and of ports that lead from a reached adapter
    /// to another subnet.
    pub fn unreachable(&self) -> (Vec<String>, Vec<String>) {
        self.with(|world| {
            let reached = world.nodes_reached();
            let is_reached = |port: PortIx| reached[world.ports[port].node.position()];
            let can_send = |port: PortIx| port == world.origin || (is_reached(port) && world.node_of(port).is_switch());

            let nodes = world.nodes.iter().filter(|node| !is_reached(node.first_port)).map(|node| node.label());
            let mut ports = Vec::new();
            for cable in world.cables.iter() {
                if !cable.ends.into_iter().any(can_send) {
                    ports.extend(cable.ends.into_iter().filter(|&end| is_reached(end)).map(|end| world.label(end)));
                }
            }
            (nodes.collect(), ports)
        })
    }

    pub fn port_info(&self, port: PortId) -> Result<PortInfo, SimError> {
        self.with_port(port, |world, port| world.ports[port].info)
    }

    pub fn omni_path_port_info(&self, port: PortId) -> Result<opa::port_info::PortInfo, SimError> {
        self.with_port(port, |world, port| world.omni_path_port_info(port))
    }

    /// The port's P_Key table, up to its last key.
    pub fn pkeys(&self, port: PortId) -> Result<Vec<PKey>, SimError> {
        self.with_port(port, |world, port| world.ports[port].pkeys().to_vec())
    }

    /// The M_Key that guards the port: on a switch, that of port 0.
    pub fn m_key(&self, port: PortId) -> Result<Key, SimError> {
        self.with_port(port, |world, port| world.ports[world.end_port(port)].info.m_key)
    }

    /// The counter's full value, which no field's width has cut.
    pub fn counter(&self, port: PortId, counter: Counter) -> Result<u64, SimError> {
        self.with_port(port, |world, port| {
            world.vary_traffic();
            world.ports[port].counters.settle(world.now);
            world.ports[port].counters[counter]
        })
    }

    /// How often the port's link has gone down.
    pub fn bounces(&self, port: PortId) -> Result<u32, SimError> {
        self.with_port(port, |world, port| world.ports[port].cable.map_or(0, |cable| world.cables[cable].bounces))
    }

    /// The most SMPs from the clients at a port that have awaited their answers at one time. An answer takes no time
    /// unless `Quirk::Slow` or a fault delays it, so until then this is at most 1.
    pub fn most_smps_in_flight(&self, port: PortId) -> Result<usize, SimError> {
        self.with_port(port, |world, port| world.smps_in_flight.get(&world.end_port(port)).map_or(0, |smps| smps.most))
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
        let block = entry / MulticastForwardingTable::LIDS;
        let row = (entry % MulticastForwardingTable::LIDS) as usize;
        self.with_switch(switch, |switch| {
            let is_member = |&port: &PortNumber| {
                let masks = switch.multicast.get(&(block, port / MulticastForwardingTable::PORTS));
                masks.is_some_and(|masks| masks[row] & (1 << (port % MulticastForwardingTable::PORTS)) != 0)
            };
            (0..=PortNumber::MAX).filter(is_member).collect()
        })
    }

    /// How many MADs have reached their destinations, by class, method and attribute.
    pub fn received(&self) -> BTreeMap<(Class, Method, u16), u64> {
        self.with(|world| world.received.iter().map(|(&kind, &count)| (kind, count)).collect())
    }

    /// How many requests of the vendor's class have found a device busy with another, under `Quirk::SlowRegisters`.
    pub fn overlapping_vendor_requests(&self) -> u64 {
        self.with(|world| world.nodes.iter().map(|node| node.quirks.firmware.overlaps).sum())
    }

    /// How many SMPs have found a VL15 buffer full.
    pub fn vl15_drops(&self) -> u64 {
        self.with(|world| world.vl15_drops)
    }

    fn with_port<T>(&self, id: PortId, read: impl FnOnce(&mut World, PortIx) -> T) -> Result<T, SimError> {
        self.with(|world| {
            let port = world.find_port(id)?;
            Ok(read(world, port))
        })
    }

    fn with_switch<T>(&self, guid: Guid, read: impl FnOnce(&Switch) -> T) -> Result<T, SimError> {
        self.with(|world| {
            let switch = world.nodes[world.find_node(guid)?].switch.as_deref();
            switch.map(read).ok_or_else(|| SimError::Invalid(format!("{guid} is not a switch")))
        })
    }
}

impl World {
    /// For each node, whether a packet from the origin can get there. Only switches pass packets on.
    fn nodes_reached(&self) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        let mut entries = vec![self.origin];
        entries.extend(self.ports[self.origin].peer);
        while let Some(entry) = entries.pop() {
            let node = self.ports[entry].node;
            if reached[node.position()] {
                continue;
            }
            reached[node.position()] = true;
            if self.nodes[node].is_switch() {
                entries.extend(self.nodes[node].ports().filter_map(|port| self.ports[port].peer));
            }
        }
        reached
    }
}
