//! Turns Omni-Path's attributes into the model's values.

use crate::model::fabric::{
    Identity, LinkReport, MKeyState, PortCapabilities, PortReading, PortSetup, Raw, SwitchReading, SwitchSetup,
};
use crate::types::{Key, Lid, SourceLids, Width};
use crate::wire::Layout;
use crate::wire::opa::lids;
use crate::wire::opa::port_info::{PortInfo, capability, port_type, width_of};
use crate::wire::opa::smp::{NodeInfo, SwitchInfo};

/// The model's blocks of LIDs have at most 2^7, though the field here has a bit more.
const HIGHEST_LMC: u8 = 7;

pub fn identity(info: &NodeInfo) -> Identity {
    Identity {
        guid: info.node_guid,
        kind: info.node_type,
        system_guid: info.system_guid,
        vendor_id: info.vendor_id,
        device_id: info.device_id,
        internal: false,
        port_count: info.num_ports,
        pkey_capacity: info.partition_cap,
        arrival: info.local_port,
        port_guid: info.port_guid,
        raw: raw(info),
    }
}

pub fn switch(info: &SwitchInfo) -> SwitchReading {
    let setup = SwitchSetup {
        linear_capacity: info.linear_cap.min(lids::LAST_UNICAST.0 + 1),
        multicast_capacity: info.multicast_cap,
        linear_top: if info.linear_top.0 < info.linear_cap { unicast_or_none(info.linear_top) } else { Lid::NONE },
        lifetime: info.life_time,
        port_state_changed: info.port_state_change,
        pkey_capacity: info.partition_enforcement_cap,
        can_enforce_inbound: info.partition_enforcement_cap > 0,
        can_enforce_outbound: info.partition_enforcement_cap > 0,
    };
    SwitchReading { setup, enhanced_port0: info.enhanced_port0, raw: raw(info) }
}

/// An HFI's port, or port 0 of a switch.
pub fn end_port(info: &PortInfo, m_key: MKeyState) -> PortReading {
    let mut reading = external_port(info);
    reading.setup.lid = unicast_or_none(info.lid);
    reading.setup.lmc = info.lmc.min(HIGHEST_LMC);
    reading.setup.sources = None;
    reading.m_key = m_key;
    reading
}

/// Any other port of a switch. The settings of VL0 stand for those of all data VLs.
pub fn external_port(info: &PortInfo) -> PortReading {
    let [_, vl_high_limit] = info.vl_high_limit.to_be_bytes();
    let setup = PortSetup {
        subnet_prefix: info.gid_prefix,
        sm_lid: info.sm_lid,
        sm_sl: info.sm_sl,
        subnet_timeout: info.subnet_timeout,
        mtu: info.neighbor_mtu[0],
        data_vls: info.operational_vls,
        vl_high_limit,
        head_of_queue_lifetime: info.head_of_queue_lifetime(0),
        vl_stall_count: info.vl_stall_count(0),
        enforce_inbound: info.enforce_inbound,
        enforce_outbound: info.enforce_outbound,
        sources: (info.lid != lids::PERMISSIVE).then_some(SourceLids { lid: info.lid, lmc: info.lmc }),
        ..PortSetup::default()
    };
    let capabilities = PortCapabilities {
        mtu: info.mtu_cap,
        data_vls: info.vl_cap,
        runs_sm: info.has(capability::IS_SM),
        // Every HFI can, and has no flag to say so. Port 0 of a switch has nothing to register.
        client_reregister: info.port_type != port_type::FIXED || info.neighbor_guid.0 != 0,
    };
    PortReading {
        state: info.states.state,
        physical_state: info.states.physical_state,
        rate: info.is_up().then(|| info.rate()),
        abilities: info.abilities(),
        setup,
        capabilities,
        m_key: MKeyState::Right,
        link: Some(link_report(info)),
        raw: raw(&PortInfo { m_key: Key::default(), ..*info }),
    }
}

fn link_report(info: &PortInfo) -> LinkReport {
    let lanes_if_up = |width: Width| if info.is_up() { width.lanes().unwrap_or(0) } else { 0 };
    let [lanes_sending, lanes_receiving] = info.widths_in_use().map(lanes_if_up);
    LinkReport {
        lanes: lanes_if_up(width_of(info.width_active)),
        lanes_sending,
        lanes_receiving,
        down_reason: info.link_down_reason,
        neighbor_down_reason: info.neighbor_link_down_reason,
    }
}

pub fn unicast_or_none(lid: Lid) -> Lid {
    if lids::is_unicast(lid) { lid } else { Lid::NONE }
}

fn raw<L: Layout>(attribute: &L) -> Raw {
    Raw::new(&attribute.to_bytes())
}
