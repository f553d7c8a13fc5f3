//! The SMP attributes that only a switch has.

use super::request::{Request, Served, ensure};
use crate::sim::world::Switch;
use crate::types::{Lid, PortNumber};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{LinearForwardingTable, MulticastForwardingTable, NO_ROUTE, SwitchInfo};

pub fn switch_info(switch: &mut Switch, request: &mut Request<'_>) -> Served {
    let info = &mut switch.info;
    if let Some(new) = request.new_value::<SwitchInfo>() {
        ensure(new.linear_top.0 < info.linear_cap.into())?;
        // The LID just below the multicast range says that no group is in use.
        let multicast_tops = Lid::LAST_UNICAST.0..Lid::FIRST_MULTICAST.0 + u32::from(info.multicast_cap);
        ensure(new.multicast_top == Lid::NONE || multicast_tops.contains(&new.multicast_top.0))?;
        *info = SwitchInfo {
            linear_top: new.linear_top,
            default_port: new.default_port,
            default_multicast_primary_port: new.default_multicast_primary_port,
            default_multicast_other_port: new.default_multicast_other_port,
            life_time: new.life_time,
            // Writing 1 clears it.
            port_state_change: info.port_state_change && !new.port_state_change,
            multicast_top: new.multicast_top,
            ..*info
        };
    }
    request.answer(info)
}

/// Works on the bytes as they are: most of a large fabric's MADs come here.
pub fn linear_table(switch: &mut Switch, request: &mut Request<'_>) -> Served {
    const LIDS: usize = LinearForwardingTable::LIDS;
    let block = request.header.modifier as usize;
    ensure(block < usize::from(switch.info.linear_cap).div_ceil(LIDS))?;
    let entries = block * LIDS..(block + 1) * LIDS;
    if request.is_set() {
        if switch.linear.len() < entries.end {
            switch.linear.resize(entries.end, NO_ROUTE);
        }
        switch.linear[entries].copy_from_slice(request.data);
    } else if let Some(ports) = switch.linear.get(entries) {
        request.data.copy_from_slice(ports);
    } else {
        request.data.fill(NO_ROUTE);
    }
    Ok(())
}

pub fn multicast_table(switch: &mut Switch, last_port: PortNumber, request: &mut Request<'_>) -> Served {
    const PORTS: u8 = MulticastForwardingTable::PORTS;
    let block = request.header.modifier & 0x1ff;
    let [top_byte, ..] = request.header.modifier.to_be_bytes();
    let position = top_byte >> 4;
    ensure(block < u32::from(switch.info.multicast_cap).div_ceil(MulticastForwardingTable::LIDS))?;
    ensure(position <= last_port / PORTS)?;
    if let Some(MulticastForwardingTable { port_masks }) = request.new_value() {
        // The bits of ports that the switch does not have stay 0.
        let last_bit = (last_port - PORTS * position).min(PORTS - 1);
        let existing = u16::MAX >> (PORTS - 1 - last_bit);
        switch.multicast.insert((block, position), port_masks.map(|mask| mask & existing));
    }
    let port_masks = switch.multicast.get(&(block, position)).copied().unwrap_or_default();
    request.answer(&MulticastForwardingTable { port_masks })
}
