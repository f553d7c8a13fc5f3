//! PortInfo and PortStateInfo: the port's state machine, and which Sets it refuses.

use super::request::{Request, Served, ensure};
use crate::formats::scenario::TRAINING_TIME;
use crate::sim::world::{PortIx, World};
use crate::types::{Guid, Key, LinkDownReason, Mtu, PhysicalState, PortState, Rate, Width};
use crate::wire::Layout;
use crate::wire::ib::port_info::protection;
use crate::wire::opa::lids;
use crate::wire::opa::mad::port_in;
use crate::wire::opa::port_info::{
    MANAGEMENT_VL, PortInfo, PortStateInfo, PortStates, START_CONFIGURATION, speed_bit, width_bit,
};
use crate::wire::opa::smp::LedInfo;

/// Values of `offline_reason`.
const NO_CABLE: u8 = 2;
const DISABLED_BY_MANAGER: u8 = 13;
/// The `link_init_reason` of a link that has just trained.
const LINK_UP: u8 = 1;

impl World {
    pub(super) fn serve_omni_path_port_info(&mut self, request: &mut Request<'_>) -> Served {
        let mut outcome = Ok(());
        for (place, port) in self.start_on_ports(request, PortInfo::SIZE)?.into_iter().enumerate() {
            let new = request.new_value::<PortInfo>(place);
            if let Some(new) = &new {
                outcome = outcome.and(self.set_omni_path_port(port, new));
            }
            let mut info = self.omni_path_port_info(port);
            info.local_port = self.ports[request.arrival].number;
            info.client_reregister = new.is_some_and(|new| new.client_reregister);
            if !request.is_set && info.m_key != request.m_key && info.m_key_protect >= protection::HIDES_KEY {
                info.m_key = Key(0);
            }
            // Even a refused Set is answered with the port as it stands.
            request.push(&info);
        }
        outcome
    }

    pub(super) fn serve_port_states(&mut self, request: &mut Request<'_>) -> Served {
        let mut outcome = Ok(());
        for (place, port) in self.start_on_ports(request, PortStateInfo::SIZE)?.into_iter().enumerate() {
            if let Some(new) = request.new_value::<PortStateInfo>(place) {
                outcome = outcome.and(self.change_states(port, new.states));
            }
            let PortInfo { states, downgrade_tx_active, downgrade_rx_active, .. } = self.omni_path_port_info(port);
            request.push(&PortStateInfo { states, downgrade_tx_active, downgrade_rx_active });
        }
        outcome
    }

    pub(super) fn serve_led(&mut self, request: &mut Request<'_>) -> Served {
        let ports = self.named_ports(request.arrival, port_in(request.modifier), request.count(LedInfo::SIZE)?)?;
        for (place, port) in ports.into_iter().enumerate() {
            let states = &mut self.omni_path_port_mut(port).info.states;
            if let Some(LedInfo { beacon }) = request.new_value(place) {
                states.led_enabled = beacon;
            }
            request.push(&LedInfo { beacon: states.led_enabled });
        }
        Ok(())
    }

    /// The ports that the request names. Even a Get can mark their configuration as started.
    fn start_on_ports(&mut self, request: &Request<'_>, size: usize) -> Served<Vec<PortIx>> {
        let ports = self.named_ports(request.arrival, port_in(request.modifier), request.count(size)?)?;
        for &port in &ports {
            if request.modifier & START_CONFIGURATION != 0
                && (self.ports[port].info.state == PortState::INIT || self.ports[port].number == 0)
            {
                self.omni_path_port_mut(port).info.states.configuration_started = true;
            }
        }
        Ok(ports)
    }

    /// The port as it would answer somebody who has its M_Key.
    pub fn omni_path_port_info(&self, index: PortIx) -> PortInfo {
        let port = &self.ports[index];
        let shared = &port.info;
        let is_end_port = index == self.end_port(index);
        let own = port.omni_path.as_ref().map(|own| own.info).unwrap_or_default();
        let mut info = PortInfo {
            lid: if is_end_port { shared.lid } else { own.lid },
            lmc: if is_end_port { shared.lmc } else { own.lmc },
            sm_lid: shared.sm_lid,
            sm_sl: shared.sm_sl,
            gid_prefix: shared.gid_prefix,
            subnet_timeout: shared.subnet_timeout,
            m_key: shared.m_key,
            m_key_protect: shared.m_key_protect,
            m_key_lease: shared.m_key_lease,
            m_key_violations: shared.m_key_violations,
            p_key_violations: shared.p_key_violations,
            q_key_violations: shared.q_key_violations,
            enforce_inbound: shared.enforce_inbound,
            enforce_outbound: shared.enforce_outbound,
            capability_mask: shared.capability_mask,
            mtu_cap: shared.mtu_cap,
            vl_cap: shared.vl_cap.count(),
            operational_vls: own.operational_vls.min(shared.vl_cap.count()),
            states: self.states_of(index, own.states),
            ..own
        };
        if shared.state == PortState::INIT && info.link_init_reason == 0 {
            info.link_init_reason = LINK_UP;
        }
        if let Some((trained, rate)) = self.widths_and_rate(index) {
            info.speed_active = speed_bit(rate.speed);
            info.width_active = width_bit(trained);
            info.downgrade_tx_active = width_bit(rate.width);
            info.downgrade_rx_active = width_bit(rate.width);
        }
        if let Some(peer) = port.peer {
            info.neighbor_port = self.ports[peer].number;
            info.neighbor_guid = self.node_info(peer).node_guid;
            info.neighbor_is_switch = self.node_of(peer).is_switch();
        }
        info.management_allowed = port.peer.is_some() || port.number == 0;
        info
    }

    /// The width that the link trained with, and the rate of the lanes that are left.
    fn widths_and_rate(&self, index: PortIx) -> Option<(Width, Rate)> {
        let port = &self.ports[index];
        if port.number == 0 {
            return Some((port.top_rate.width, port.top_rate));
        }
        let cable = &self.cables[port.cable?];
        let [near, far] = cable.ends.map(|end| self.ports[end].omni_path.as_ref().map(|own| own.info.abilities()));
        let rate = cable.rate?;
        let best = near?.best_with(far?).unwrap_or(rate);
        Some((best.width.min(cable.rated.width).max(rate.width), rate))
    }

    fn states_of(&self, index: PortIx, held: PortStates) -> PortStates {
        let port = &self.ports[index];
        let has_cable = port.cable.is_some_and(|cable| self.cables[cable].plugged);
        let (physical_state, offline_reason) = match port.info.physical_state {
            PhysicalState::DISABLED => (PhysicalState::DISABLED, DISABLED_BY_MANAGER),
            PhysicalState::POLLING if !has_cable => (PhysicalState::OFFLINE, NO_CABLE),
            other => (other, 0),
        };
        PortStates {
            state: port.info.state,
            physical_state,
            offline_reason,
            neighbor_normal: self.is_neighbor_normal(index),
            ..held
        }
    }

    fn is_neighbor_normal(&self, index: PortIx) -> bool {
        let port = &self.ports[index];
        port.number == 0 || port.peer.is_some_and(|peer| self.ports[peer].info.state >= PortState::ARMED)
    }

    /// The settings take effect even if the change of state is refused, as in `__subn_set_opa_portinfo`.
    fn set_omni_path_port(&mut self, index: PortIx, new: &PortInfo) -> Served {
        let is_end_port = index == self.end_port(index);
        let is_on_switch = self.node_of(index).is_switch();
        let held = self.omni_path_port_info(index);
        if is_end_port {
            // Only a port that is not yet Armed may be without addresses.
            let may_be_zero = held.states.state <= PortState::INIT || self.ports[index].number == 0;
            ensure(
                [new.lid, new.sm_lid]
                    .into_iter()
                    .all(|lid| lids::is_unicast(lid) || (may_be_zero && !lid.is_assigned())),
            )?;
        }
        let settings = with_link_settings(&held, new)?;
        self.omni_path_port_mut(index).info = settings;

        let shared = &mut self.ports[index].info;
        if is_end_port {
            shared.lid = new.lid;
            shared.lmc = new.lmc;
            shared.sm_lid = new.sm_lid;
            shared.sm_sl = new.sm_sl;
            shared.gid_prefix = new.gid_prefix;
            shared.subnet_timeout = new.subnet_timeout;
            shared.m_key = new.m_key;
            shared.m_key_protect = new.m_key_protect;
            shared.m_key_lease = new.m_key_lease;
        }
        shared.enforce_inbound = new.enforce_inbound && is_on_switch;
        shared.enforce_outbound = new.enforce_outbound && is_on_switch;
        let counts = [
            (&mut shared.m_key_violations, new.m_key_violations),
            (&mut shared.p_key_violations, new.p_key_violations),
            (&mut shared.q_key_violations, new.q_key_violations),
        ];
        for (count, _) in counts.into_iter().filter(|(_, written)| *written == 0) {
            *count = 0;
        }
        self.change_states(index, new.states)
    }

    /// `set_port_states` in hfi1, with its two tables of transitions.
    fn change_states(&mut self, index: PortIx, wanted: PortStates) -> Served {
        let port = &self.ports[index];
        let is_enhanced = self.node_of(index).switch.as_ref().is_some_and(|switch| switch.info.enhanced_port0);
        if port.number == 0 && !is_enhanced {
            return Ok(());
        }
        let is_started = port.omni_path.as_ref().is_some_and(|own| own.info.states.configuration_started);
        match (port.info.state, wanted.state, wanted.physical_state) {
            (_, PortState::NO_CHANGE | PortState::DOWN, PhysicalState::POLLING | PhysicalState::DISABLED) => {
                ensure(
                    port.number != 0 && (wanted.state == PortState::NO_CHANGE || port.info.state == PortState::DOWN),
                )?;
                self.take_link_down(index, wanted.physical_state);
            }
            (_, _, physical) if physical != PhysicalState::NO_CHANGE && physical != port.info.physical_state => {
                ensure(false)?
            }
            (_, PortState::NO_CHANGE, _) | (PortState::ACTIVE, PortState::ARMED, _) => {}
            (now, wanted, _) if now == wanted => {}
            (PortState::INIT, PortState::ARMED, _) if is_started => self.ports[index].info.state = PortState::ARMED,
            (PortState::ARMED, PortState::ACTIVE, _) if self.is_neighbor_normal(index) => self.activate(index),
            _ => ensure(false)?,
        }
        Ok(())
    }

    fn activate(&mut self, index: PortIx) {
        self.ports[index].info.state = PortState::ACTIVE;
        self.note_activation();
        if let Some(peer) = self.ports[index].peer
            && self.omni_path_port_mut(peer).info.active_optimize
        {
            self.ports[peer].info.state = PortState::ACTIVE;
        }
    }

    fn take_link_down(&mut self, index: PortIx, physical_state: PhysicalState) {
        let was_up = self.ports[index].peer.is_some();
        if let Some(cable) = self.ports[index].cable {
            self.retrain(cable, TRAINING_TIME);
        }
        self.ports[index].info.physical_state = physical_state;
        if was_up {
            let is_disabled = physical_state == PhysicalState::DISABLED;
            self.give_down_reason(index, if is_disabled { LinkDownReason::DISABLED } else { LinkDownReason::BOUNCED });
        }
    }
}

/// `held` with the fields that a Set may write, apart from those that the world keeps for both kinds of fabric. New
/// widths and speeds count from the next training.
fn with_link_settings(held: &PortInfo, new: &PortInfo) -> Served<PortInfo> {
    ensure(new.operational_vls <= held.vl_cap)?;
    let data_mtus = &new.neighbor_mtu[..usize::from(held.vl_cap)];
    ensure(data_mtus.iter().all(|&mtu| mtu <= Mtu::B10240))?;
    let mut neighbor_mtu = new.neighbor_mtu;
    let management_mtu = &mut neighbor_mtu[usize::from(MANAGEMENT_VL)];
    *management_mtu = Mtu::B2048.max(*management_mtu).min(Mtu::B10240);
    let unless_zero = |new: u8, held: u8| if new == 0 { held } else { new };
    let unless_cleared = |new, held| if new == LinkDownReason::NONE { new } else { held };
    Ok(PortInfo {
        width_enabled: enabled(new.width_enabled, held.width_supported)?.unwrap_or(held.width_enabled),
        speed_enabled: enabled(new.speed_enabled, held.speed_supported)?.unwrap_or(held.speed_enabled),
        downgrade_enabled: enabled(new.downgrade_enabled, held.downgrade_supported)?.unwrap_or(0),
        packet_formats_enabled: enabled(new.packet_formats_enabled, held.packet_formats_supported)?
            .unwrap_or(held.packet_formats_enabled),
        operational_vls: unless_zero(new.operational_vls, held.operational_vls),
        link_init_reason: unless_zero(new.link_init_reason, held.link_init_reason),
        crc_mode_enabled: unless_zero(new.crc_mode_enabled, held.crc_mode_enabled),
        link_down_reason: unless_cleared(new.link_down_reason, held.link_down_reason),
        neighbor_link_down_reason: unless_cleared(new.neighbor_link_down_reason, held.neighbor_link_down_reason),
        neighbor_mtu,
        lid: new.lid,
        lmc: new.lmc,
        flow_control_mask: new.flow_control_mask,
        vl_high_limit: new.vl_high_limit,
        vl_preempting_limit: new.vl_preempting_limit,
        collective_mask: new.collective_mask,
        multicast_mask: new.multicast_mask,
        pkey_8b: new.pkey_8b,
        pkey_10b: new.pkey_10b,
        sm_trap_qp: new.sm_trap_qp,
        sa_qp: new.sa_qp,
        multicast_trap_suppression: new.multicast_trap_suppression,
        active_optimize: new.active_optimize,
        other_port_modes: new.other_port_modes,
        flit_distance_enabled: new.flit_distance_enabled,
        nest_level_tx_enabled: new.nest_level_tx_enabled,
        preemption: new.preemption,
        max_lid: new.max_lid,
        error_actions: new.error_actions,
        pass_through_control: new.pass_through_control,
        vl15_credit_rate: new.vl15_credit_rate,
        transmit_queues: new.transmit_queues,
        // What the link makes of these is worked out at each reading.
        speed_active: 0,
        width_active: 0,
        downgrade_tx_active: 0,
        downgrade_rx_active: 0,
        neighbor_port: 0,
        neighbor_guid: Guid(0),
        neighbor_is_switch: false,
        ..*held
    })
}

/// A mask of widths, speeds or formats, in which all ones stands for whatever is supported. None for 0.
fn enabled(wanted: u16, supported: u16) -> Served<Option<u16>> {
    let means_all = wanted == 0x0fff || wanted == 0x00ff;
    ensure(means_all || wanted & !supported == 0)?;
    Ok((wanted != 0).then_some(wanted & supported))
}
