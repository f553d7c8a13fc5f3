//! The subnet management agent of every node. PortInfo has a file of its own.

use super::model::{PortIx, Switch};
use super::receive::Request;
use super::world::World;
use crate::types::{Guid, Key, Lid, PortNumber};
use crate::wire::Attribute;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{
    GuidInfo, LinearForwardingTable, MellanoxPortInfo, MulticastForwardingTable, NO_ROUTE, NodeDescription, NodeInfo,
    PKeyTable, SlToVlTable, SwitchInfo, VlArbitrationTable,
};
use crate::wire::mad::Status;

/// The answer to a modifier or value that the attribute does not allow.
pub const INVALID: Status = Status::INVALID_VALUE;

pub fn ensure(valid: bool) -> Result<(), Status> {
    if valid { Ok(()) } else { Err(INVALID) }
}

impl World {
    /// Carries out a Get or Set that came with `key`.
    pub fn serve_subnet(&mut self, request: &mut Request<'_>, key: Key) -> Result<(), Status> {
        if request.is_set() {
            self.disturb_traffic();
        }
        match request.header.attribute {
            NodeDescription::ID => {
                request.answer_read_only(&NodeDescription::new(self.node_of(request.port).description.raw().as_bytes()))
            }
            NodeInfo::ID => request.answer_read_only(&self.node_info(request.port)),
            SwitchInfo::ID => switch_info(self.switch(request.port)?, request),
            GuidInfo::ID => self.guid_info(request),
            PortInfo::ID => self.serve_port_info(request, key),
            PKeyTable::ID => self.pkey_table(request),
            SlToVlTable::ID => self.sl_to_vl(request),
            VlArbitrationTable::ID => self.arbitration(request),
            LinearForwardingTable::ID => linear_table(self.switch(request.port)?, request),
            MulticastForwardingTable::ID => {
                let ports = self.node_of(request.port).info.num_ports;
                multicast_table(self.switch(request.port)?, ports, request)
            }
            MellanoxPortInfo::ID => self.serve_mellanox_port_info(request),
            _ => super::vendor_agent::serve(self.node_of(request.port), request),
        }
    }

    pub fn node_info(&self, arrival: PortIx) -> NodeInfo {
        let node = self.node_of(arrival);
        let node_guid = node.twin.map_or(node, |twin| &self.nodes[twin]).info.node_guid;
        NodeInfo { node_guid, port_guid: self.shown_guid(arrival), local_port: self.ports[arrival].number, ..node.info }
    }

    fn shown_guid(&self, port: PortIx) -> Guid {
        let end = self.end_port(port);
        let twin = self.node_of(end).twin.map(|twin| &self.nodes[twin]);
        let shown =
            twin.map_or(end, |twin| self.end_port(twin.port(self.ports[end].number).unwrap_or(twin.first_port)));
        self.ports[shown].guid
    }

    fn switch(&mut self, port: PortIx) -> Result<&mut Switch, Status> {
        self.nodes[self.ports[port].node].switch.as_deref_mut().ok_or(Status::UNSUPPORTED_ATTRIBUTE)
    }

    /// The port that a table belongs to: a switch's is named in the modifier, an adapter's is the port of arrival.
    fn table_port(&self, arrival: PortIx, number: u32) -> Result<PortIx, Status> {
        let node = self.node_of(arrival);
        if node.is_switch() { u8::try_from(number).ok().and_then(|n| node.port(n)).ok_or(INVALID) } else { Ok(arrival) }
    }

    fn guid_info(&mut self, request: &mut Request<'_>) -> Result<(), Status> {
        let (block, end, own) = (request.header.modifier, self.end_port(request.port), self.shown_guid(request.port));
        let port = &mut self.ports[end];
        ensure(block < u32::from(port.info.guid_cap).div_ceil(8))?;
        if let Some(guids) = request.new_value() {
            port.extras().guids.insert(block, guids);
        }
        let mut info = port.extras.as_ref().and_then(|extras| extras.guids.get(&block).copied()).unwrap_or_default();
        if block == 0 {
            info.guids[0] = own;
        }
        request.answer(&info)
    }

    fn pkey_table(&mut self, request: &mut Request<'_>) -> Result<(), Status> {
        let index = self.table_port(request.port, request.header.modifier >> 16)?;
        let node = self.node_of(index);
        let capacity = usize::from(match &node.switch {
            Some(switch) if index != node.first_port => switch.info.partition_enforcement_cap,
            _ => node.info.partition_cap,
        });
        let start = (request.header.modifier & 0xffff) as usize * PKeyTable::KEYS;
        ensure(start < capacity)?;
        let port = &mut self.ports[index];
        if let Some(PKeyTable { pkeys }) = request.new_value() {
            let (mut table, end) = (port.pkeys().to_vec(), capacity.min(start + PKeyTable::KEYS));
            table.resize(table.len().max(end), Default::default());
            table[start..end].copy_from_slice(&pkeys[..end - start]);
            table.truncate(table.iter().rposition(|key| key.0 != 0).map_or(0, |last| last + 1));
            if table != port.pkeys() {
                port.extras().pkeys = Some(table);
            }
        }
        let pkeys = std::array::from_fn(|i| port.pkeys().get(start + i).copied().unwrap_or_default());
        request.answer(&PKeyTable { pkeys })
    }

    fn sl_to_vl(&mut self, request: &mut Request<'_>) -> Result<(), Status> {
        const EVERY_OUTPUT: u32 = 1 << 16;
        const EVERY_INPUT: u32 = 1 << 17;
        let modifier = request.header.modifier;
        let output = self.table_port(request.port, modifier & 0xff)?;
        let input = self.ports[self.table_port(request.port, modifier >> 8 & 0xff)?].number;
        if let Some(table) = request.new_value::<SlToVlTable>() {
            let node = self.node_of(output);
            let wildcards = if node.is_switch() { modifier & (EVERY_OUTPUT | EVERY_INPUT) } else { 0 };
            ensure(wildcards == 0 || node.switch.as_ref().is_some_and(|switch| switch.info.optimized_sl_to_vl != 0))?;
            let inputs = if wildcards & EVERY_INPUT == 0 { input..=input } else { 0..=node.info.num_ports };
            for port in node.ports().filter(|&port| port == output || wildcards & EVERY_OUTPUT != 0) {
                self.ports[port].extras().sl_to_vl.extend(inputs.clone().map(|input| (input, table)));
            }
        }
        let stored = self.ports[output].extras.as_ref().and_then(|extras| extras.sl_to_vl.get(&input));
        request.answer(&stored.copied().unwrap_or_default())
    }

    fn arbitration(&mut self, request: &mut Request<'_>) -> Result<(), Status> {
        let index = self.table_port(request.port, request.header.modifier & 0xffff)?;
        let port = &mut self.ports[index];
        // Blocks 2 and 4 hold entries beyond what these ports have.
        let (priority, capacity) = match request.header.modifier >> 16 {
            1 => (0, port.info.vl_arbitration_low_cap),
            3 => (1, port.info.vl_arbitration_high_cap),
            _ => return Err(INVALID),
        };
        if let Some(mut table) = request.new_value::<VlArbitrationTable>() {
            table.entries[usize::from(capacity)..].fill(0);
            port.extras().arbitration[priority] = table;
        }
        request.answer(&port.extras.as_ref().map(|extras| extras.arbitration[priority]).unwrap_or_default())
    }
}

fn switch_info(switch: &mut Switch, request: &mut Request<'_>) -> Result<(), Status> {
    let info = &mut switch.info;
    if let Some(new) = request.new_value::<SwitchInfo>() {
        // The LID just below the multicast range says that no group is in use.
        let groups = Lid::LAST_UNICAST.0..Lid::FIRST_MULTICAST.0 + u32::from(info.multicast_cap);
        ensure(new.linear_top.0 < info.linear_cap.into())?;
        ensure(new.multicast_top == Lid::NONE || groups.contains(&new.multicast_top.0))?;
        *info = SwitchInfo {
            linear_top: new.linear_top,
            default_port: new.default_port,
            default_multicast_primary_port: new.default_multicast_primary_port,
            default_multicast_other_port: new.default_multicast_other_port,
            life_time: new.life_time,
            port_state_change: info.port_state_change && !new.port_state_change,
            multicast_top: new.multicast_top,
            ..*info
        };
    }
    request.answer(info)
}

/// Works on the bytes as they are: most of a large fabric's MADs come here.
fn linear_table(switch: &mut Switch, request: &mut Request<'_>) -> Result<(), Status> {
    const LIDS: usize = LinearForwardingTable::LIDS;
    ensure((request.header.modifier as usize) < usize::from(switch.info.linear_cap).div_ceil(LIDS))?;
    let start = request.header.modifier as usize * LIDS;
    if request.is_set() && switch.linear.len() < start + LIDS {
        switch.linear.resize(start + LIDS, NO_ROUTE);
    }
    match switch.linear.get_mut(start..start + LIDS) {
        Some(block) if request.is_set() => block.copy_from_slice(request.data),
        Some(block) => request.data.copy_from_slice(block),
        None => request.data.fill(NO_ROUTE),
    }
    Ok(())
}

fn multicast_table(switch: &mut Switch, ports: PortNumber, request: &mut Request<'_>) -> Result<(), Status> {
    let (block, position) = ((request.header.modifier & 0x1ff) as u16, (request.header.modifier >> 28) as u8);
    ensure(block < switch.info.multicast_cap.div_ceil(32) && position <= ports / 16)?;
    if let Some(MulticastForwardingTable { port_masks }) = request.new_value() {
        let existing = u16::MAX >> 15u8.saturating_sub(ports - 16 * position);
        switch.multicast.insert((block, position), port_masks.map(|mask| mask & existing));
    }
    let port_masks = switch.multicast.get(&(block, position)).copied().unwrap_or_default();
    request.answer(&MulticastForwardingTable { port_masks })
}
