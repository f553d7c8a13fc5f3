//! Get and Set of PortInfo: the port's state machine, and which Sets it refuses.

use super::request::{Request, Served, ensure};
use crate::formats::scenario::TRAINING_TIME;
use crate::sim::world::{HostEvent, PortIx, World};
use crate::types::link::phy::DownReason;
use crate::types::{Key, Lid, Mtu, PhysicalState, PortState, Speed};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, VirtualLanes, protection};
use crate::wire::ib::smp::MellanoxPortInfo;
use crate::wire::mad::Status;

impl World {
    pub fn serve_port_info(&mut self, request: &mut Request<'_>, m_key: Key) -> Served {
        let index = self.named_port(request)?;
        let new = request.new_value::<PortInfo>();
        let outcome = match &new {
            Some(new) => self.set_port_info(index, new),
            None => Ok(()),
        };

        if outcome.is_ok() && new.is_some_and(|new| new.client_reregister) {
            self.tell_host(index, HostEvent::Reregister);
        }

        let node = self.node_of(index);
        let mut info = self.ports[index].info;
        info.local_port = self.ports[request.arrival].number;
        info.client_reregister = new.is_some_and(|new| new.client_reregister) && !node.is_switch();
        if !request.is_set() && info.m_key != m_key && info.m_key_protect >= protection::HIDES_KEY {
            info.m_key = Key(0);
        }
        if node.quirks.shy_extended_speeds && request.header.modifier & PortInfo::KNOWS_EXTENDED_SPEEDS == 0 {
            info.ext_speed_active = 0;
            info.ext2_speed_active = 0;
        }
        // Even a refused Set is answered with the port as it stands.
        request.answer(&info)?;
        outcome
    }

    pub fn serve_mellanox_port_info(&mut self, request: &mut Request<'_>) -> Served {
        let node = self.node_of(request.arrival);
        if !node.info.has_mellanox_port_info() && node.generation < Speed::Fdr10 {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let index = self.named_port(request)?;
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

    fn named_port(&self, request: &Request<'_>) -> Result<PortIx, Status> {
        self.select_port(request.arrival, PortInfo::port_in(request.header.modifier)).ok_or(Status::INVALID_VALUE)
    }

    /// All of it is checked before any of it takes effect.
    fn set_port_info(&mut self, index: PortIx, new: &PortInfo) -> Served {
        let is_external = self.ports[index].number != 0;
        let mut info = self.ports[index].info;
        if index == self.end_port(index) {
            set_addresses(&mut info, new)?;
        }
        if is_external {
            set_link(&mut info, new, self.node_of(index).is_switch())?;
        }
        info.state = self.next_state(index, new.state)?;
        self.ports[index].info = info;
        if is_external {
            self.act_on_link(index, new);
        }
        Ok(())
    }

    /// An SM may move a port from Init to Armed, and from there to Active once its peer is Armed too.
    fn next_state(&self, index: PortIx, wanted: PortState) -> Result<PortState, Status> {
        let port = &self.ports[index];
        let current = port.info.state;
        let is_enhanced = self.node_of(index).switch.as_ref().is_some_and(|switch| switch.info.enhanced_port0);
        if port.number == 0 && !is_enhanced {
            return Ok(current);
        }
        let peer_is_armed = port.peer.is_none_or(|peer| self.ports[peer].info.state >= PortState::ARMED);
        match (current, wanted) {
            (_, PortState::NO_CHANGE) => Ok(current),
            (_, PortState::DOWN) if port.number == 0 => Ok(PortState::INIT),
            // That acts on the whole link, and so comes later.
            (_, PortState::DOWN) => Ok(current),
            (PortState::INIT, PortState::ARMED) => Ok(wanted),
            (PortState::ARMED, PortState::ACTIVE) if peer_is_armed => Ok(wanted),
            _ => Err(Status::INVALID_VALUE),
        }
    }

    /// What an accepted Set does beyond its own port.
    fn act_on_link(&mut self, index: PortIx, new: &PortInfo) {
        if new.state == PortState::ACTIVE {
            self.note_activation();
        }
        let cable = self.ports[index].cable;
        if new.physical_state != PhysicalState::NO_CHANGE {
            if let Some(cable) = cable {
                let was_up = self.cables[cable].rate.is_some();
                self.retrain(cable, TRAINING_TIME);
                if was_up {
                    self.blame(cable, Some(index), DownReason::IN_BAND_COMMAND);
                }
            }
            self.ports[index].info.physical_state = new.physical_state;
        } else if new.state == PortState::DOWN
            && let Some(cable) = cable
        {
            // The physical link stays trained, so it is back in Init before the reply has left.
            self.enter_init(cable);
        }
    }
}

/// The fields that only an end port has.
fn set_addresses(info: &mut PortInfo, new: &PortInfo) -> Served {
    ensure(new.lid <= Lid::LAST_UNICAST && new.sm_lid <= Lid::LAST_UNICAST)?;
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

/// The fields that only a port with a cable socket has. New widths and speeds count from the next training.
fn set_link(info: &mut PortInfo, new: &PortInfo, on_switch: bool) -> Served {
    ensure(new.physical_state <= PhysicalState::DISABLED)?;
    ensure(new.link_down_default <= PhysicalState::POLLING)?;
    ensure((Mtu::B256..=info.mtu_cap).contains(&new.neighbor_mtu))?;
    ensure(new.operational_vls <= info.vl_cap)?;
    enable(&mut info.width_enabled, new.width_enabled, info.width_supported, 0xff)?;
    enable(&mut info.speed_enabled, new.speed_enabled, info.speed_supported, 0xf)?;
    if new.ext_speed_enabled == PortInfo::NO_EXTENDED_SPEEDS {
        info.ext_speed_enabled = PortInfo::NO_EXTENDED_SPEEDS;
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
fn enable(enabled: &mut u8, wanted: u8, supported: u8, all: u8) -> Served {
    ensure(wanted == all || wanted & !supported == 0)?;
    if wanted != 0 {
        *enabled = wanted & supported;
    }
    Ok(())
}
