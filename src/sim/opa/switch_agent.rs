//! The attributes that only a switch has.

use super::request::{Request, Served, ensure};
use super::table_agent::IDENTITY;
use crate::sim::world::{OmniPathSwitch, PortIx, ScToScRule, Switch, World};
use crate::types::PortNumber;
use crate::wire::Layout;
use crate::wire::ib::smp::MulticastForwardingTable as StoredMulticast;
use crate::wire::mad::Status;
use crate::wire::opa::lids;
use crate::wire::opa::mad::PortMask;
use crate::wire::opa::smp::SwitchInfo;
use crate::wire::opa::tables::{
    LinearForwardingTable, MulticastForwardingTable, NO_ROUTE, ScToScMultiSet, ScToScTable,
};

/// With the quirk of large LIDs.
const LARGE_LINEAR_TABLE_SIZE: u32 = 1 << 20;

impl World {
    fn omni_path_switch(&mut self, port: PortIx) -> Served<&mut Switch> {
        self.nodes[self.ports[port].node].switch.as_deref_mut().ok_or(Status::UNSUPPORTED_ATTRIBUTE)
    }

    fn linear_capacity(&self, port: PortIx) -> u32 {
        let node = self.node_of(port);
        if node.quirks.large_lids {
            LARGE_LINEAR_TABLE_SIZE
        } else {
            node.switch.as_ref().map_or(0, |switch| switch.info.linear_cap.into())
        }
    }

    pub(super) fn serve_switch_info(&mut self, request: &mut Request<'_>) -> Served {
        let linear_cap = self.linear_capacity(request.arrival);
        let routes_adaptively = self.node_of(request.arrival).quirks.adaptive_routing;
        let switch = self.omni_path_switch(request.arrival)?;
        let shared = &mut switch.info;
        let own = &mut switch.omni_path.get_or_insert_default().info;
        if let Some(new) = request.new_value::<SwitchInfo>(0) {
            ensure(new.linear_top.0 < linear_cap)?;
            ensure(new.multicast_top.0 < lids::FIRST_MULTICAST.0 + u32::from(shared.multicast_cap))?;
            shared.linear_top = new.linear_top;
            shared.life_time = new.life_time;
            // Writing 1 clears it.
            shared.port_state_change &= !new.port_state_change;
            *own = SwitchInfo {
                multicast_top: new.multicast_top,
                port_group_top: new.port_group_top,
                collective_mask: new.collective_mask,
                multicast_mask: new.multicast_mask,
                adaptive_routing_settings: new.adaptive_routing_settings,
                ..*own
            };
        }
        request.push(&SwitchInfo {
            linear_cap,
            multicast_cap: shared.multicast_cap.into(),
            linear_top: shared.linear_top,
            life_time: shared.life_time,
            port_state_change: shared.port_state_change,
            partition_enforcement_cap: shared.partition_enforcement_cap,
            enhanced_port0: shared.enhanced_port0,
            adaptive_routing: routes_adaptively,
            ..*own
        });
        Ok(())
    }

    pub(super) fn serve_linear_table(&mut self, request: &mut Request<'_>) -> Served {
        const LIDS: usize = LinearForwardingTable::LIDS;
        let capacity = self.linear_capacity(request.arrival) as usize;
        let switch = self.omni_path_switch(request.arrival)?;
        let start = (request.modifier & 0x3_ffff) as usize * LIDS;
        let length = usize::from(request.count(LIDS)?) * LIDS;
        ensure(start + length <= capacity.next_multiple_of(LIDS))?;
        if request.is_set {
            switch.linear.resize(switch.linear.len().max(start + length), NO_ROUTE);
            switch.linear[start..][..length].copy_from_slice(&request.block(0, length));
        }
        let held = switch.linear.get(start..).unwrap_or_default();
        request.answer.extend(&held[..held.len().min(length)]);
        request.answer.resize(length, NO_ROUTE);
        Ok(())
    }

    /// The table is stored in InfiniBand's blocks, each of which has a quarter of the ports of one mask here.
    pub(super) fn serve_multicast_table(&mut self, request: &mut Request<'_>) -> Served {
        const LIDS: u32 = MulticastForwardingTable::LIDS;
        let last_port = self.node_of(request.arrival).info.num_ports;
        let switch = self.omni_path_switch(request.arrival)?;
        let first_block = request.modifier & 0xf_ffff;
        let count = request.count(MulticastForwardingTable::SIZE)?;
        let position = request.modifier.to_be_bytes()[1] >> 6;
        ensure((first_block + u32::from(count)) * LIDS <= u32::from(switch.info.multicast_cap).next_multiple_of(LIDS))?;
        ensure(position <= last_port / MulticastForwardingTable::PORTS)?;
        let existing = PortMask::of(0..=last_port).port_mask[3 - usize::from(position)];

        for (place, block) in (first_block..).take(count.into()).enumerate() {
            let new = request.new_value::<MulticastForwardingTable>(place);
            let mut table = MulticastForwardingTable::default();
            for (column, entry) in (block * LIDS..(block + 1) * LIDS).enumerate() {
                let row = (entry % StoredMulticast::LIDS) as usize;
                for quarter in 0..4 {
                    let key = (entry / StoredMulticast::LIDS, 4 * position + quarter);
                    let shift = StoredMulticast::PORTS * quarter;
                    let written = new.map(|new| ((new.port_masks[column] & existing) >> shift & 0xffff) as u16);
                    if let Some(mask) = written.filter(|&mask| mask != 0 || switch.multicast.contains_key(&key)) {
                        switch.multicast.entry(key).or_default()[row] = mask;
                    }
                    table.port_masks[column] |=
                        switch.multicast.get(&key).map_or(0, |masks| u64::from(masks[row]) << shift);
                }
            }
            request.push(&table);
        }
        Ok(())
    }

    /// With neither wildcard, the blocks are for consecutive output ports. With only the outputs' wildcard, they are
    /// for consecutive input ports.
    pub(super) fn serve_sc_to_sc(&mut self, request: &mut Request<'_>) -> Served {
        let last_port = self.node_of(request.arrival).info.num_ports;
        let switch = self.omni_path_switch(request.arrival)?.omni_path.get_or_insert_default();
        let [.., first_input, first_output] = request.modifier.to_be_bytes();
        let all_inputs = request.modifier & ScToScTable::ALL_INPUTS != 0;
        let all_outputs = request.modifier & ScToScTable::ALL_OUTPUTS != 0;
        for step in 0..request.count(ScToScTable::SIZE)? {
            let input = first_input.saturating_add(if all_outputs && !all_inputs { step } else { 0 });
            let output = first_output.saturating_add(if all_outputs { 0 } else { step });
            ensure(input <= last_port && output <= last_port)?;
            if let Some(ScToScTable { scs }) = request.new_value(step.into()) {
                let inputs = PortMask::of(input..=if all_inputs { last_port } else { input });
                let outputs = PortMask::of(output..=if all_outputs { last_port } else { output });
                add_rule(switch, ScToScRule { inputs, outputs, scs });
            }
            request.push(&sc_to_sc(switch, input, output));
        }
        Ok(())
    }

    pub(super) fn serve_sc_to_sc_multi_set(&mut self, request: &mut Request<'_>) -> Served {
        let switch = self.omni_path_switch(request.arrival)?.omni_path.get_or_insert_default();
        for place in 0..request.count(ScToScMultiSet::SIZE)? {
            let new = request.new_value::<ScToScMultiSet>(place.into()).ok_or(Status::UNSUPPORTED_ATTRIBUTE)?;
            let [inputs, outputs] = new.masks();
            add_rule(switch, ScToScRule { inputs, outputs, scs: new.scs });
            request.push(&new);
        }
        Ok(())
    }
}

fn add_rule(switch: &mut OmniPathSwitch, rule: ScToScRule) {
    switch.sc_to_sc.retain(|older| !(rule.inputs.covers(&older.inputs) && rule.outputs.covers(&older.outputs)));
    switch.sc_to_sc.push(rule);
}

fn sc_to_sc(switch: &OmniPathSwitch, input: PortNumber, output: PortNumber) -> ScToScTable {
    let rule = switch.sc_to_sc.iter().rfind(|rule| rule.inputs.contains(input) && rule.outputs.contains(output));
    ScToScTable { scs: rule.map_or(IDENTITY, |rule| rule.scs) }
}
