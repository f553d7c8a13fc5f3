//! Sets of PortInfo and SwitchInfo.

use super::{InfiniBand, held, readings};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::setup::{PortChange, Preview, SwitchChange, changed_fields, is_end_port};
use crate::model::fabric::{MKeyState, Node, PortReading, SwitchReading};
use crate::transport::client::RequestError;
use crate::types::{Lid, PortNumber, PortState, Speed};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, VirtualLanes, capability};
use crate::wire::ib::smp::SwitchInfo;

impl InfiniBand {
    pub async fn set_port(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
        change: PortChange,
    ) -> Result<PortReading, RequestError> {
        let modifier = held::port_modifier(node, number);
        let wanted = self.port_info_for(node, number, change);
        let now = self.set_port_info(agent, modifier, &wanted, |info| info.state).await?;
        if is_end_port(node, number) {
            self.keyring().note(agent.port_guid, wanted.m_key);
        }
        Ok(reading_after_set(node, number, &now))
    }

    pub fn preview_port(&self, node: &Node, number: PortNumber, change: PortChange) -> Preview<PortReading> {
        let port = &node.ports[usize::from(number)];
        let held = held::port_info(port);
        let wanted = self.port_info_for(node, number, change);
        // The fields in which the Set says "no change" would stay as they are.
        let after = PortInfo {
            state: wanted.state.max(held.state),
            physical_state: held.physical_state,
            link_down_default: held.link_down_default,
            width_enabled: held.width_enabled,
            speed_enabled: held.speed_enabled,
            ext_speed_enabled: held.ext_speed_enabled,
            ext2_speed_enabled: held.ext2_speed_enabled,
            ..wanted
        };
        let mut changes = changed_fields(&held, &held.unchanged(), &wanted);
        if port.m_key == MKeyState::Outdated {
            changes.push("a new m_key".into());
        }
        Preview { outcome: reading_after_set(node, number, &after), description: changes.join(", ") }
    }

    fn port_info_for(&self, node: &Node, number: PortNumber, change: PortChange) -> PortInfo {
        let port = &node.ports[usize::from(number)];
        let setup = change.setup;
        let mut info = held::port_info(port).unchanged();
        info.state = change.state.unwrap_or(PortState::NO_CHANGE);
        info.neighbor_mtu = setup.mtu;
        if setup.data_vls != port.setup.data_vls {
            info.operational_vls = most_vls(setup.data_vls);
        }
        info.vl_high_limit = setup.vl_high_limit;
        info.hoq_life = setup.head_of_queue_lifetime;
        info.vl_stall_count = setup.vl_stall_count;
        info.enforce_inbound = setup.enforce_inbound;
        info.enforce_outbound = setup.enforce_outbound;
        info.local_phy_errors = setup.link_error_threshold;
        info.overrun_errors = setup.overrun_threshold;
        if is_end_port(node, number) {
            info.lid = setup.lid;
            info.lmc = setup.lmc;
            info.gid_prefix = setup.subnet_prefix;
            info.sm_lid = setup.sm_lid;
            info.sm_sl = setup.sm_sl;
            info.subnet_timeout = setup.subnet_timeout;
            self.put_m_key(port.guid, &mut info);
        }
        info
    }

    pub async fn set_switch(
        &self,
        agent: Agent,
        switch: &Node,
        change: SwitchChange,
    ) -> Result<SwitchReading, RequestError> {
        let now = self.set_at(agent, 0, &switch_info_for(switch, change)).await?;
        Ok(readings::switch(&now))
    }
}

pub fn preview_switch(switch: &Node, change: SwitchChange) -> Option<Preview<SwitchReading>> {
    let wanted = switch_info_for(switch, change);
    let held = SwitchInfo { port_state_change: false, ..held::switch_info(switch) };
    (wanted != held).then(|| Preview {
        outcome: readings::switch(&wanted),
        description: changed_fields(&held, &held, &wanted).join(", "),
    })
}

fn switch_info_for(switch: &Node, change: SwitchChange) -> SwitchInfo {
    let mut info = held::switch_info(switch);
    // Writing 1 would clear the flag.
    info.port_state_change = false;
    info.linear_top = change.linear_top;
    info.life_time = change.lifetime;
    // A switch that has MulticastFDBTop forwards no group above it.
    if held::port_info(&switch.ports[0]).has(capability::MULTICAST_TOP) && info.multicast_cap > 0 {
        let last_in_table = Lid::FIRST_MULTICAST.0 + u32::from(info.multicast_cap) - 1;
        info.multicast_top = Lid(last_in_table.min(Lid::PERMISSIVE.0 - 1));
    }
    info
}

/// The answer to a Set cannot tell FDR10 from QDR, so that is taken over from before.
fn reading_after_set(node: &Node, number: PortNumber, info: &PortInfo) -> PortReading {
    let mut reading = if is_end_port(node, number) {
        readings::end_port(info, MKeyState::Right)
    } else {
        readings::external_port(info, &held::port_info(&node.ports[0]))
    };
    let before = &node.ports[usize::from(number)];
    let (_, _, could_run_fdr10) = before.abilities.parts();
    reading.abilities = reading.abilities.with_fdr10(could_run_fdr10);
    if before.rate.is_some_and(|rate| rate.speed == Speed::Fdr10) {
        readings::mark_fdr10(&mut reading);
    }
    reading
}

/// The code for the most data VLs that do not exceed `limit`.
fn most_vls(limit: u8) -> VirtualLanes {
    let codes = (VirtualLanes::ONE.0..=VirtualLanes::FIFTEEN.0).map(VirtualLanes);
    codes.rev().find(|vls| vls.count() <= limit).unwrap_or(VirtualLanes::ONE)
}
