//! Sets of PortInfo and SwitchInfo.

use super::{OmniPath, held, readings};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::sa_server::Reregister;
use crate::engine::driver::setup::{PortChange, Preview, SwitchChange, changed_fields, is_end_port};
use crate::model::fabric::{Fabric, MKeyState, Node, PortReading, PortRef, SwitchReading};
use crate::transport::client::{Policy, RequestError};
use crate::types::{Lid, Mtu, PhysicalState, PortNumber, PortState};
use crate::wire::mad::Class;
use crate::wire::opa::lids;
use crate::wire::opa::port_info::{MANAGEMENT_VL, PortInfo, PortStates, capability3, packet_format};
use crate::wire::opa::smp::SwitchInfo;

impl OmniPath {
    /// A port refuses to be armed unless [`Self::write_link_tables`] has been done since its link last came up.
    pub async fn set_port(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
        change: PortChange,
    ) -> Result<PortReading, RequestError> {
        let modifier = PortInfo::modifier(number, 1);
        let wanted = self.port_info_for(node, number, change);
        let now = self.set_port_info(agent, modifier, &wanted, |info| info.states.state).await?;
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
            states: PortStates { state: wanted.states.state.max(held.states.state), ..held.states },
            speed_enabled: held.speed_enabled,
            width_enabled: held.width_enabled,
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
        match change.state {
            // No port can be told to go Down, only to train again (`logical_state_transitions` in hfi1).
            Some(PortState::DOWN) => info.states.physical_state = PhysicalState::POLLING,
            state => info.states.state = state.unwrap_or(PortState::NO_CHANGE),
        }
        if port.state == PortState::INIT || (number == 0 && setup.lid != port.setup.lid) {
            prepare_for_addresses(&mut info);
        }
        if port.state == PortState::INIT {
            // Only VL0 carries data.
            info.neighbor_mtu = [Mtu(0); 32];
            info.neighbor_mtu[0] = setup.mtu;
            info.neighbor_mtu[usize::from(MANAGEMENT_VL)] = Mtu::B2048;
            info.operational_vls = setup.data_vls;
        }
        if setup.vl_high_limit != port.setup.vl_high_limit {
            info.vl_high_limit = setup.vl_high_limit.into();
        }
        info.set_transmit_queue(0, setup.vl_stall_count, setup.head_of_queue_lifetime);
        info.enforce_inbound = setup.enforce_inbound;
        info.enforce_outbound = setup.enforce_outbound;
        if is_end_port(node, number) {
            info.lid = setup.lid;
            info.lmc = setup.lmc;
            info.gid_prefix = setup.subnet_prefix;
            info.sm_lid = setup.sm_lid;
            info.sm_sl = setup.sm_sl;
            info.subnet_timeout = setup.subnet_timeout;
            info.sa_qp = 1;
            self.put_m_key(port.guid, &mut info);
        } else if let Some(sources) = setup.sources {
            info.lid = sources.lid;
            info.lmc = sources.lmc;
        }
        info
    }

    pub async fn ask_to_reregister(
        &self,
        fabric: &Fabric,
        at: PortRef,
        is_sweeping: impl Fn() -> bool,
    ) -> Result<Reregister, RequestError> {
        let Some(route) = fabric.route_to(at) else { return Ok(Reregister::PortChanged) };
        let modifier = PortInfo::modifier(at.number, 1);
        let info: PortInfo = self.get(route, modifier).await?;
        let is_ours = info.lid == fabric[at].lid && info.sm_lid == fabric[fabric.local].lid;
        if !is_ours || info.states.state < PortState::ACTIVE {
            return Ok(Reregister::PortChanged);
        }
        if is_sweeping() {
            return Ok(Reregister::Interrupted);
        }
        // No retry, which could fall within a sweep. The caller starts over with a fresh Get.
        let once = Policy { retries: 0, ..self.client.policy(Class::DIRECTED) };
        let wanted = PortInfo { client_reregister: true, ..info.unchanged() };
        self.smp(route, modifier, Some(&wanted), Some(once)).await?;
        Ok(Reregister::Sent)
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

/// Lets a port take any LID, and says where those of groups begin.
fn prepare_for_addresses(info: &mut PortInfo) {
    info.packet_formats_enabled = info.packet_formats_supported & (packet_format::B9 | packet_format::B16);
    info.multicast_mask = lids::MULTICAST_BITS;
    info.collective_mask = lids::COLLECTIVE_BITS;
    if info.has3(capability3::MAX_LID) {
        info.max_lid = lids::LAST_UNICAST;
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
    let held = held::switch_info(switch);
    // A switch forwards no group above its top.
    let groups = held.multicast_cap.min(super::multicast::LIDS.count);
    SwitchInfo {
        // Writing 1 would clear the flag.
        port_state_change: false,
        linear_top: change.linear_top,
        life_time: change.lifetime,
        multicast_top: if groups == 0 { held.multicast_top } else { Lid(lids::FIRST_MULTICAST.0 + groups - 1) },
        multicast_mask: lids::MULTICAST_BITS,
        collective_mask: lids::COLLECTIVE_BITS,
        routing_mode_enabled: SwitchInfo::LINEAR_ROUTING,
        // Another manager's port groups would send packets off the routes that we have verified.
        adaptive_routing: false,
        ..held
    }
}

fn reading_after_set(node: &Node, number: PortNumber, info: &PortInfo) -> PortReading {
    if is_end_port(node, number) { readings::end_port(info, MKeyState::Right) } else { readings::external_port(info) }
}
