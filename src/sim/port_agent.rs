//! Get and Set of PortInfo: the port's state machine, and which Sets it refuses.

use super::link::TRAINING;
use super::model::PortIx;
use super::receive::Request;
use super::subnet_agent::{INVALID, ensure};
use super::world::World;
use crate::types::{Key, Lid, Mtu, PhysicalState, PortState, Speed};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, VirtualLanes};
use crate::wire::ib::smp::MellanoxPortInfo;
use crate::wire::mad::Status;

impl World {
    pub fn serve_port_info(&mut self, request: &mut Request<'_>, key: Key) -> Result<(), Status> {
        let index = self.select_port(request.port, request.header.modifier as u8).ok_or(INVALID)?;
        let new = request.new_value::<PortInfo>();
        let outcome = new.map_or(Ok(()), |new| self.set_port_info(index, &new));
        let mut info = self.ports[index].info;
        info.local_port = self.ports[request.port].number;
        info.client_reregister = new.is_some_and(|new| new.client_reregister) && !self.node_of(index).is_switch();
        if new.is_none() && info.m_key != key && info.m_key_protect > 0 {
            info.m_key = Key(0);
        }
        let announced = request.header.modifier & PortInfo::KNOWS_EXTENDED_SPEEDS != 0;
        if self.node_of(index).quirks.shy_extended_speeds && !announced {
            (info.ext_speed_active, info.ext2_speed_active) = (0, 0);
        }
        // Even a refused Set is answered with the port as it stands.
        request.answer(&info).and(outcome)
    }

    /// All of it is checked before any of it takes effect.
    fn set_port_info(&mut self, index: PortIx, new: &PortInfo) -> Result<(), Status> {
        let (port, node) = (&self.ports[index], self.node_of(index));
        let mut info = port.info;
        if index == self.end_port(index) {
            set_addresses(&mut info, new)?;
        }
        if port.number != 0 {
            set_link(&mut info, new, node.is_switch())?;
        }
        let has_state = port.number != 0 || node.switch.as_ref().is_some_and(|switch| switch.info.enhanced_port0);
        if has_state {
            let peer = port.peer.map_or(PortState::ACTIVE, |peer| self.ports[peer].info.state);
            info.state = match (info.state, new.state) {
                (state, PortState::NO_CHANGE) => state,
                (_, PortState::DOWN) if port.number == 0 => PortState::INIT,
                (state, PortState::DOWN) => state,
                (PortState::INIT, PortState::ARMED) => PortState::ARMED,
                (PortState::ARMED, PortState::ACTIVE) if peer >= PortState::ARMED => PortState::ACTIVE,
                _ => return Err(INVALID),
            };
        }
        let (cable, external) = (port.cable, port.number != 0);
        self.ports[index].info = info;
        if external && new.state == PortState::ACTIVE {
            self.note_activation();
        }
        if external && new.physical_state != PhysicalState::NO_CHANGE {
            cable.into_iter().for_each(|cable| self.retrain(cable, TRAINING));
            self.ports[index].info.physical_state = new.physical_state;
        } else if let (Some(cable), PortState::DOWN) = (cable, new.state) {
            // The lanes stay trained, so the link is back in Init before the reply has left.
            self.initialise(cable);
        }
        Ok(())
    }

    pub fn serve_mellanox_port_info(&mut self, request: &mut Request<'_>) -> Result<(), Status> {
        let node = self.node_of(request.port);
        if !node.info.has_mellanox_port_info() && node.generation < Speed::Fdr10 {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let index = self.select_port(request.port, request.header.modifier as u8).ok_or(INVALID)?;
        let port = &mut self.ports[index];
        if let Some(new) = request.new_value::<MellanoxPortInfo>() {
            port.fdr10_enabled = port.fdr10_supported && new.speed_enabled & 1 != 0;
        }
        let rate = port.cable.and_then(|cable| self.cables[cable].rate);
        request.answer(&MellanoxPortInfo {
            state_change_enable: 0,
            speed_supported: port.fdr10_supported.into(),
            speed_enabled: port.fdr10_enabled.into(),
            speed_active: rate.is_some_and(|rate| rate.speed == Speed::Fdr10).into(),
        })
    }
}

/// The fields that only an end port has.
fn set_addresses(info: &mut PortInfo, new: &PortInfo) -> Result<(), Status> {
    ensure([new.lid, new.sm_lid].iter().all(|&lid| lid <= Lid::LAST_UNICAST))?;
    *info = PortInfo {
        m_key: new.m_key,
        m_key_lease: new.m_key_lease,
        m_key_protect: new.m_key_protect,
        gid_prefix: new.gid_prefix,
        lid: new.lid,
        lmc: new.lmc,
        sm_lid: new.sm_lid,
        sm_sl: new.sm_sl,
        subnet_timeout: new.subnet_timeout,
        m_key_violations: new.m_key_violations,
        p_key_violations: new.p_key_violations,
        q_key_violations: new.q_key_violations,
        ..*info
    };
    Ok(())
}

/// The fields that only a port with a socket has. New widths and speeds count from the next training.
fn set_link(info: &mut PortInfo, new: &PortInfo, on_switch: bool) -> Result<(), Status> {
    const NO_EXTENDED_SPEEDS: u8 = 30;
    ensure(new.physical_state <= PhysicalState::DISABLED && new.link_down_default <= PhysicalState::POLLING)?;
    ensure((Mtu::B256..=info.mtu_cap).contains(&new.neighbor_mtu) && new.operational_vls <= info.vl_cap)?;
    enable(&mut info.width_enabled, new.width_enabled, info.width_supported, 0xff)?;
    enable(&mut info.speed_enabled, new.speed_enabled, info.speed_supported, 0xf)?;
    if new.ext_speed_enabled == NO_EXTENDED_SPEEDS {
        info.ext_speed_enabled = NO_EXTENDED_SPEEDS;
    } else {
        enable(&mut info.ext_speed_enabled, new.ext_speed_enabled, info.ext_speed_supported, 0x1f)?;
    }
    enable(&mut info.ext2_speed_enabled, new.ext2_speed_enabled, info.ext2_speed_supported, 0x7)?;
    if new.link_down_default != PhysicalState::NO_CHANGE {
        info.link_down_default = new.link_down_default;
    }
    if new.operational_vls != VirtualLanes::NO_CHANGE {
        info.operational_vls = new.operational_vls;
    }
    *info = PortInfo {
        neighbor_mtu: new.neighbor_mtu,
        vl_high_limit: new.vl_high_limit,
        vl_stall_count: new.vl_stall_count,
        hoq_life: new.hoq_life,
        enforce_inbound: new.enforce_inbound && on_switch,
        enforce_outbound: new.enforce_outbound && on_switch,
        local_phy_errors: new.local_phy_errors,
        overrun_errors: new.overrun_errors,
        ..*info
    };
    Ok(())
}

/// Sets a mask of widths or speeds, in which 0 means no change and `all` whatever is supported.
fn enable(enabled: &mut u8, wanted: u8, supported: u8, all: u8) -> Result<(), Status> {
    ensure(wanted == all || wanted & !supported == 0)?;
    if wanted != 0 {
        *enabled = wanted & supported;
    }
    Ok(())
}
