//! Turns InfiniBand's attributes into the model's values.

use crate::model::fabric::{
    Description, Identity, MKeyState, PortCapabilities, PortReading, PortSetup, Raw, SwitchReading, SwitchSetup,
};
use crate::types::{Key, Lid, Speed};
use crate::wire::Layout;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, capability};
use crate::wire::ib::smp::{NodeDescription, NodeInfo, SwitchInfo};

pub fn identity(info: &NodeInfo) -> Identity {
    Identity {
        guid: info.node_guid,
        kind: info.node_type,
        system_guid: info.system_guid,
        vendor_id: info.vendor_id,
        device_id: info.device_id,
        internal: info.is_aggregation_node(),
        port_count: info.num_ports,
        pkey_capacity: info.partition_cap,
        arrival: info.local_port,
        port_guid: info.port_guid,
        raw: raw(info),
    }
}

pub fn description(description: &NodeDescription) -> Description {
    Description { text: description.name(), raw: raw(description) }
}

pub fn switch(info: &SwitchInfo) -> SwitchReading {
    let setup = SwitchSetup {
        linear_capacity: u32::from(info.linear_cap).min(Lid::FIRST_MULTICAST.0),
        multicast_capacity: info.multicast_cap.into(),
        // Some switches boot with a top beyond the unicast LIDs, which stands for an empty table.
        linear_top: unicast_or_none(info.linear_top),
        lifetime: info.life_time,
        port_state_changed: info.port_state_change,
        pkey_capacity: info.partition_enforcement_cap,
        can_enforce_inbound: info.inbound_enforcement_cap,
        can_enforce_outbound: info.outbound_enforcement_cap,
    };
    SwitchReading { setup, enhanced_port0: info.enhanced_port0, raw: raw(info) }
}

/// A port of an adapter or router, or port 0 of a switch.
pub fn end_port(info: &PortInfo, m_key: MKeyState) -> PortReading {
    let mut reading = external_port(info, info);
    reading.setup.lid = unicast_or_none(info.lid);
    reading.setup.lmc = info.lmc;
    reading.m_key = m_key;
    reading
}

/// Any other port of a switch. Only `port0` has the capability masks, by which its speeds are read.
pub fn external_port(info: &PortInfo, port0: &PortInfo) -> PortReading {
    let setup = PortSetup {
        lid: Lid::NONE,
        lmc: 0,
        subnet_prefix: info.gid_prefix,
        sm_lid: info.sm_lid,
        sm_sl: info.sm_sl,
        subnet_timeout: info.subnet_timeout,
        mtu: info.neighbor_mtu,
        data_vls: info.operational_vls.count(),
        vl_high_limit: info.vl_high_limit,
        head_of_queue_lifetime: info.hoq_life,
        vl_stall_count: info.vl_stall_count,
        enforce_inbound: info.enforce_inbound,
        enforce_outbound: info.enforce_outbound,
        link_error_threshold: info.local_phy_errors,
        overrun_threshold: info.overrun_errors,
        sources: None,
    };
    let capabilities = PortCapabilities {
        mtu: info.mtu_cap,
        data_vls: info.vl_cap.count(),
        runs_sm: info.has(capability::IS_SM),
        client_reregister: info.has(capability::CLIENT_REREGISTER),
    };
    PortReading {
        state: info.state,
        physical_state: info.physical_state,
        rate: info.is_up().then(|| info.rate(port0)),
        abilities: info.abilities(port0),
        setup,
        capabilities,
        m_key: MKeyState::Right,
        link: None,
        raw: raw(&PortInfo { m_key: Key::default(), ..*info }),
    }
}

/// Notes that what PortInfo calls QDR is really FDR10.
pub fn mark_fdr10(reading: &mut PortReading) {
    if let Some(rate) = &mut reading.rate
        && rate.speed == Speed::Qdr
    {
        rate.speed = Speed::Fdr10;
        reading.abilities = reading.abilities.with_fdr10(true);
    }
}

fn unicast_or_none(lid: Lid) -> Lid {
    if lid.is_unicast() { lid } else { Lid::NONE }
}

fn raw<L: Layout>(attribute: &L) -> Raw {
    // No attribute of an SMP is longer.
    let mut bytes = [0; 64];
    attribute.encode(&mut bytes);
    Raw::new(&bytes[..L::SIZE])
}
