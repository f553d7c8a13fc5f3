//! Makes a world from a topology.

use std::collections::BTreeMap;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::broadcast;

use super::cable::Cable;
use super::counters::Counters;
use super::flows::Load;
use super::node::{Node, Switch};
use super::phy::Phy;
use super::port::Port;
use super::quirks::Quirks;
use super::state::World;
use super::table::{CableIx, NodeIx, PortIx, Table};
use super::timers::Timers;
use crate::formats::topology::{self, Topology};
use crate::sim::error::SimError;
use crate::types::{FabricKind, Guid, NodeType, Rate, Speed, Width};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{NodeInfo, SwitchInfo};
use crate::wire::mad::base_version;

/// For a cable whose rate the topology does not give.
const DEFAULT_RATE: Rate = Rate { width: Width::X4, speed: Speed::Hdr };
/// How many of a scenario's steps a slow reader of the journal may fall behind.
const JOURNAL_LENGTH: usize = 1024;
/// The sizes of the P_Key tables of end ports, as NVIDIA's devices have them.
const SWITCH_PKEYS: u16 = 8;
const ADAPTER_PKEYS: u16 = 128;
/// Device ids of the generation that brought FDR10.
const SWITCH_X: u16 = 0xc738;
const CONNECT_X3: u16 = 0x1003;

impl World {
    pub fn build(topology: &Topology, kind: FabricKind, seed: u64) -> Result<Self, SimError> {
        if topology.nodes.is_empty() {
            return Err(SimError::invalid("the topology has no nodes"));
        }
        let mut world = Self::with_room_for(topology, kind, seed);
        for node in &topology.nodes {
            world.add_node(node)?;
        }
        for cable in &topology.cables {
            let ends = [world.find_port(cable.a)?, world.find_port(cable.b)?];
            world.add_cable(ends, rate_on(kind, cable.rate)?)?;
        }
        for (node, given) in world.nodes.indices().zip(&topology.nodes) {
            world.fit_to_cables(node);
            if kind == FabricKind::OmniPath {
                world.make_omni_path(node);
            }
            world.boot(node);
            world.give_addresses(node, given);
        }
        for cable in world.cables.indices() {
            world.link_up(cable);
        }
        world.origin = match topology.origin {
            Some(origin) => world.end_port(world.find_port(origin)?),
            None => world.usual_port(NodeIx(0)),
        };
        Ok(world)
    }

    fn with_room_for(topology: &Topology, kind: FabricKind, seed: u64) -> Self {
        let port_count = topology.nodes.iter().map(|node| usize::from(node.port_count) + 1).sum();
        Self {
            kind,
            nodes: Table::with_capacity(topology.nodes.len()),
            ports: Table::with_capacity(port_count),
            cables: Table::with_capacity(topology.cables.len()),
            by_guid: FxHashMap::default(),
            origin: PortIx(0),
            clients: BTreeMap::new(),
            hosts: FxHashMap::default(),
            load: Load::default(),
            phy: Phy::default(),
            now: Duration::ZERO,
            timers: Timers::default(),
            random: fastrand::Rng::with_seed(seed),
            serial: 0,
            waiting_for_sm: Vec::new(),
            journal: broadcast::Sender::new(JOURNAL_LENGTH),
            directed_hop_time: Duration::ZERO,
            short_mads: false,
            under_way: false,
            received: FxHashMap::default(),
            vl15_drops: 0,
            smps_in_flight: FxHashMap::default(),
        }
    }

    fn add_node(&mut self, given: &topology::Node) -> Result<(), SimError> {
        let index = self.nodes.next_index();
        if self.by_guid.insert(given.guid, index).is_some() {
            return Err(SimError::Invalid(format!("two nodes have the GUID {}", given.guid)));
        }
        let is_switch = given.kind == NodeType::SWITCH;
        if given.port_count == 0 && !is_switch {
            return Err(SimError::Invalid(format!("the node {} has no ports", given.guid)));
        }
        let info = NodeInfo {
            base_version: base_version::INFINIBAND,
            class_version: 1,
            node_type: given.kind,
            num_ports: given.port_count,
            system_guid: given.system_guid,
            node_guid: given.guid,
            partition_cap: if is_switch { SWITCH_PKEYS } else { ADAPTER_PKEYS },
            device_id: given.device_id,
            revision: 0xa0,
            vendor_id: given.vendor_id,
            ..NodeInfo::default()
        };
        let switch = SwitchInfo { enhanced_port0: given.enhanced_port0, ..SwitchInfo::default() };
        self.nodes.push(Node {
            guid: given.guid,
            info,
            description: given.description.clone(),
            alias: None,
            first_port: self.ports.next_index(),
            generation: DEFAULT_RATE.speed,
            switch: is_switch.then(|| Box::new(Switch { info: switch, ..Switch::default() })),
            powered: true,
            duplicates: None,
            quirks: Quirks::default(),
        });
        let first_number = if is_switch { 0 } else { 1 };
        for number in first_number..=given.port_count {
            self.ports.push(Port {
                node: index,
                number,
                guid: Guid(given.guid.0.wrapping_add(number.into())),
                cable: None,
                peer: None,
                top_rate: DEFAULT_RATE,
                info: PortInfo::default(),
                fdr10_supported: false,
                fdr10_enabled: false,
                counters: Counters::default(),
                extras: None,
                omni_path: None,
            });
        }
        Ok(())
    }

    /// Lays a cable between two free ports. It does not train yet.
    pub fn add_cable(&mut self, ends: [PortIx; 2], rated: Rate) -> Result<CableIx, SimError> {
        for end in ends {
            let port = &self.ports[end];
            let is_taken = port.cable.is_some_and(|cable| self.cables[cable].plugged);
            if is_taken || port.number == 0 || ends[0] == ends[1] {
                return Err(SimError::Invalid(format!("{} is not free to take a cable", self.label(end))));
            }
        }
        let cable = self.cables.next_index();
        self.cables.push(Cable::new(ends, rated));
        for end in ends {
            // A pulled cable that loses one of its places is gone for good.
            if let Some(old) = self.ports[end].cable {
                self.cables[old].faults = None;
                for old_end in self.cables[old].ends {
                    self.ports[old_end].cable = None;
                }
            }
            self.ports[end].cable = Some(cable);
        }
        Ok(cable)
    }

    /// A topology says nothing of what a device could do, so it gets the abilities that its cables imply.
    fn fit_to_cables(&mut self, index: NodeIx) {
        let node = &self.nodes[index];
        let fastest = node.ports().filter_map(|port| self.rate_built_for(port)).map(|rate| rate.speed).max();
        let generation = fastest.unwrap_or(DEFAULT_RATE.speed);
        let mut runs_fdr10 = false;
        for port in node.ports() {
            let rate = self.rate_built_for(port).unwrap_or(Rate { width: Width::X4, speed: generation });
            runs_fdr10 |= rate.speed == Speed::Fdr10;
            self.ports[port].top_rate = rate;
        }
        let node = &mut self.nodes[index];
        node.generation = generation;
        // Only some makes are asked for FDR10, and not every form of file gives the make.
        if runs_fdr10 && !node.info.has_mellanox_port_info() {
            node.info.vendor_id = NodeInfo::NVIDIA;
            node.info.device_id = if node.is_switch() { SWITCH_X } else { CONNECT_X3 };
        }
    }

    /// The best rate of a port, to judge by its cable.
    fn rate_built_for(&self, port: PortIx) -> Option<Rate> {
        let rated = self.cables[self.ports[port].cable?].rated;
        // Nobody builds a port with one lane, so such a link is a narrow one between wider ports.
        let width = if rated.width <= Width::X1 { Width::X4 } else { rated.width };
        let speed = if matches!(rated.speed, Speed::Unknown(_)) { Speed::Xdr } else { rated.speed };
        Some(Rate { width, speed })
    }

    /// Gives a node's end ports the GUIDs and LIDs that the topology has for them.
    fn give_addresses(&mut self, index: NodeIx, given: &topology::Node) {
        let node = &self.nodes[index];
        for end in &given.end_ports {
            let Some(port) = node.port(end.number) else { continue };
            let port = &mut self.ports[port];
            // Omni-Path has a rule for the GUIDs of ports.
            if self.kind == FabricKind::InfiniBand {
                port.guid = end.guid;
            }
            if end.lid.is_unicast() {
                port.info.lid = end.lid;
                port.info.lmc = end.lmc.min(PortInfo::MAX_LMC);
            }
        }
    }
}

/// Any topology serves for Omni-Path, whose links have at most four lanes and a speed of their own.
fn rate_on(kind: FabricKind, given: Option<Rate>) -> Result<Rate, SimError> {
    let rate = given.unwrap_or(DEFAULT_RATE);
    match (kind, rate.speed.kind()) {
        (FabricKind::InfiniBand, FabricKind::InfiniBand) => Ok(rate),
        (FabricKind::InfiniBand, FabricKind::OmniPath) => {
            Err(SimError::invalid("the topology is of Omni-Path: add --omni-path"))
        }
        (FabricKind::OmniPath, _) => Ok(Rate {
            width: if Width::OMNI_PATH.contains(&rate.width) { rate.width } else { Width::X4 },
            speed: if rate.speed == Speed::Opa12 { Speed::Opa12 } else { Speed::Opa25 },
        }),
    }
}
