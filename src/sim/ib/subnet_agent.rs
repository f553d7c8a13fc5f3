//! The subnet management agent (SMA) of every node: who it is, and the tables of its ports.

use super::request::{Request, Served, ensure};
use super::{switch_agent, vendor_agent};
use crate::sim::world::{PortIx, Switch, World};
use crate::types::{Guid, Key, PKey};
use crate::wire::Attribute;
use crate::wire::ib::extended_speeds::PortInfoExtended;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{
    GuidInfo, LinearForwardingTable, MellanoxPortInfo, MulticastForwardingTable, NodeDescription, NodeInfo, PKeyTable,
    SlToVlTable, SwitchInfo, VlArbitrationTable,
};
use crate::wire::ib::vendor_class::REGISTER_BY_TLV;
use crate::wire::mad::Status;

const GUIDS_PER_BLOCK: u32 = 8;

impl World {
    /// Carries out a Get or Set that came with `m_key`.
    pub fn serve_subnet(&mut self, request: &mut Request<'_>, m_key: Key) -> Served {
        if request.is_set() {
            self.disturb_traffic();
        }
        let arrival = request.arrival;
        match request.header.attribute {
            NodeDescription::ID => {
                let description = self.node_of(arrival).description.raw();
                request.answer_read_only(&NodeDescription::new(description.as_bytes()))
            }
            NodeInfo::ID => request.answer_read_only(&self.node_info(arrival)),
            GuidInfo::ID => self.serve_guids(request),
            PortInfo::ID => self.serve_port_info(request, m_key),
            MellanoxPortInfo::ID => self.serve_mellanox_port_info(request),
            PKeyTable::ID => self.serve_pkeys(request),
            SlToVlTable::ID => self.serve_sl_to_vl(request),
            VlArbitrationTable::ID => self.serve_arbitration(request),
            SwitchInfo::ID => switch_agent::switch_info(self.switch_at(arrival)?, request),
            LinearForwardingTable::ID => switch_agent::linear_table(self.switch_at(arrival)?, request),
            MulticastForwardingTable::ID => {
                let last_port = self.node_of(arrival).info.num_ports;
                switch_agent::multicast_table(self.switch_at(arrival)?, last_port, request)
            }
            PortInfoExtended::ID => self.serve_port_info_extended(request),
            REGISTER_BY_TLV if self.offers_registers(arrival) => self.serve_register_by_tlv(request),
            _ => vendor_agent::serve(self.node_of(arrival), request),
        }
    }

    pub fn node_info(&self, arrival: PortIx) -> NodeInfo {
        let node = self.node_of(arrival);
        let shown_as = node.duplicates.map_or(node, |original| &self.nodes[original]);
        NodeInfo {
            node_guid: shown_as.info.node_guid,
            port_guid: self.shown_port_guid(arrival),
            local_port: self.ports[arrival].number,
            ..node.info
        }
    }

    /// A duplicate shows the GUID of the original's port with the same number, or else of its first.
    fn shown_port_guid(&self, port: PortIx) -> Guid {
        let end = self.end_port(port);
        let Some(original) = self.node_of(end).duplicates else { return self.ports[end].guid };
        let original = &self.nodes[original];
        let counterpart = original.port(self.ports[end].number).unwrap_or(original.first_port);
        self.ports[self.end_port(counterpart)].guid
    }

    fn switch_at(&mut self, port: PortIx) -> Result<&mut Switch, Status> {
        self.nodes[self.ports[port].node].switch.as_deref_mut().ok_or(Status::UNSUPPORTED_ATTRIBUTE)
    }

    /// The port that a table belongs to: a switch's is named in the modifier, an adapter's is the port of arrival.
    fn table_port(&self, arrival: PortIx, number: u32) -> Result<PortIx, Status> {
        let node = self.node_of(arrival);
        if !node.is_switch() {
            return Ok(arrival);
        }
        let number = u8::try_from(number).map_err(|_| Status::INVALID_VALUE)?;
        node.port(number).ok_or(Status::INVALID_VALUE)
    }

    fn serve_guids(&mut self, request: &mut Request<'_>) -> Served {
        let block = request.header.modifier;
        let own_guid = self.shown_port_guid(request.arrival);
        let end = self.end_port(request.arrival);
        let port = &mut self.ports[end];
        ensure(block < u32::from(port.info.guid_cap).div_ceil(GUIDS_PER_BLOCK))?;
        if let Some(guids) = request.new_value() {
            port.extras_mut().guids.insert(block, guids);
        }
        let mut info = port.extras.as_ref().and_then(|extras| extras.guids.get(&block).copied()).unwrap_or_default();
        // The first entry cannot be written.
        if block == 0 {
            info.guids[0] = own_guid;
        }
        request.answer(&info)
    }

    fn serve_pkeys(&mut self, request: &mut Request<'_>) -> Served {
        let index = self.table_port(request.arrival, request.header.modifier >> 16)?;
        let node = self.node_of(index);
        // SwitchInfo gives the size for a switch's external ports, and NodeInfo for end ports.
        let capacity = usize::from(match &node.switch {
            Some(switch) if index != node.first_port => switch.info.partition_enforcement_cap,
            _ => node.info.partition_cap,
        });
        let start = (request.header.modifier & 0xffff) as usize * PKeyTable::KEYS;
        ensure(start < capacity)?;
        let port = &mut self.ports[index];
        if let Some(PKeyTable { pkeys }) = request.new_value() {
            let fitting = PKeyTable::KEYS.min(capacity - start);
            let table = overwritten(port.pkeys(), start, &pkeys[..fitting]);
            if table != port.pkeys() {
                port.extras_mut().pkeys = Some(table);
            }
        }
        request.answer(&PKeyTable { pkeys: std::array::from_fn(|slot| port.pkey_at(start + slot)) })
    }

    fn serve_sl_to_vl(&mut self, request: &mut Request<'_>) -> Served {
        // The wildcards of a switch whose SwitchInfo offers OptimizedSLtoVLMappingProgramming.
        const EVERY_OUTPUT: u32 = 1 << 16;
        const EVERY_INPUT: u32 = 1 << 17;

        let modifier = request.header.modifier;
        let output = self.table_port(request.arrival, modifier & 0xff)?;
        let input = self.table_port(request.arrival, (modifier >> 8) & 0xff)?;
        let input = self.ports[input].number;
        if let Some(table) = request.new_value::<SlToVlTable>() {
            let node = self.node_of(output);
            let every_output = node.is_switch() && modifier & EVERY_OUTPUT != 0;
            let every_input = node.is_switch() && modifier & EVERY_INPUT != 0;
            let takes_wildcards = node.switch.as_ref().is_some_and(|switch| switch.info.optimized_sl_to_vl != 0);
            ensure(takes_wildcards || !(every_output || every_input))?;
            let inputs = if every_input { 0..=node.info.num_ports } else { input..=input };
            for port in node.ports().filter(|&port| every_output || port == output) {
                self.ports[port].extras_mut().sl_to_vl.extend(inputs.clone().map(|input| (input, table)));
            }
        }
        let stored = self.ports[output].extras.as_ref().and_then(|extras| extras.sl_to_vl.get(&input));
        request.answer(&stored.copied().unwrap_or_default())
    }

    fn serve_arbitration(&mut self, request: &mut Request<'_>) -> Served {
        let index = self.table_port(request.arrival, request.header.modifier & 0xffff)?;
        let port = &mut self.ports[index];
        // Blocks 2 and 4 hold entries beyond what these ports have.
        let is_high = match request.header.modifier >> 16 {
            1 => false,
            3 => true,
            _ => return Err(Status::INVALID_VALUE),
        };
        if let Some(mut table) = request.new_value::<VlArbitrationTable>() {
            let capacity = if is_high { port.info.vl_arbitration_high_cap } else { port.info.vl_arbitration_low_cap };
            table.entries[usize::from(capacity)..].fill(0);
            if is_high {
                port.extras_mut().high_arbitration = table;
            } else {
                port.extras_mut().low_arbitration = table;
            }
        }
        request.answer(&match &port.extras {
            Some(extras) if is_high => extras.high_arbitration,
            Some(extras) => extras.low_arbitration,
            None => VlArbitrationTable::default(),
        })
    }
}

/// A P_Key table with `keys` written from `start` on, and without the empty slots at its end.
fn overwritten(table: &[PKey], start: usize, keys: &[PKey]) -> Vec<PKey> {
    let end = start + keys.len();
    let mut table = table.to_vec();
    table.resize(table.len().max(end), PKey::default());
    table[start..end].copy_from_slice(keys);
    while table.last() == Some(&PKey::default()) {
        table.pop();
    }
    table
}
