//! PortInfo and PortStateInfo (`stl_sm_types.h`). The modifier of both holds a count of ports, and the first.

use super::mad::with_count;
use crate::types::codes::Names;
use crate::types::link::Abilities;
use crate::types::{
    Gid, Guid, Key, Lid, LinkDownReason, Mtu, PKey, PhysicalState, PortNumber, PortState, Rate, Speed, Width,
};
use crate::wire::field::{Kind, Rule};
use crate::wire::layout::layout;

/// The bit of the modifier that sets IsSMConfigurationStarted in a port that is in Init, even in a Get. Only a link
/// going down clears it, and without it the port refuses to be armed (`__subn_set_opa_portinfo` in hfi1).
pub const START_CONFIGURATION: u32 = 0x200;

/// The VL of SMPs.
pub const MANAGEMENT_VL: u8 = 15;

/// Bits of `capability_mask`. A switch shows them on port 0 only.
pub mod capability {
    pub const IS_SM: u32 = 1 << 1;
    pub const AUTOMATIC_MIGRATION: u32 = 1 << 5;
    pub const CONNECTION_MANAGEMENT: u32 = 1 << 16;
    pub const CAPABILITY_NOTICE: u32 = 1 << 22;
}

/// Bits of `capability_mask3`.
pub mod capability3 {
    /// The port has a table from SCs to receiving VLs.
    pub const VLR: u16 = 1 << 0;
    pub const SHARED_SPACE: u16 = 1 << 3;
    /// SC to VLt may be changed on a link that is past Init.
    pub const ASYNC_SC_TO_VL: u16 = 1 << 6;
    /// The port shares the link among VLs by itself, and has no arbitration tables.
    pub const AUTOMATIC_SCHEDULING: u16 = 2 << 8;
    pub const MAX_LID: u16 = 1 << 12;
}

/// Bits of the packet formats. 9B packets have InfiniBand's 16-bit LIDs, and 16B ones 24 bits.
pub mod packet_format {
    pub const B9: u16 = 2;
    pub const B16: u16 = 8;
}

/// Values of `port_type`.
pub mod port_type {
    pub const FIXED: u8 = 2;
    /// It takes a QSFP module, and so answers CableInfo.
    pub const STANDARD: u8 = 4;
}

const WIDTHS: Names = &[(1, "1x"), (2, "2x"), (4, "3x"), (8, "4x")];
const SPEEDS: Names = &[(1, "12.5G"), (2, "25G")];
const FORMATS: Names = &[(1, "8B"), (2, "9B"), (4, "10B"), (8, "16B")];
const PORT_TYPES: Names =
    &[(0, "unknown"), (1, "disconnected"), (2, "fixed"), (3, "variable"), (4, "standard"), (5, "silicon photonics")];
const OFFLINE_REASONS: Names = &[
    (0, "none"),
    (1, "disconnected"),
    (2, "no cable installed"),
    (3, "not installed"),
    (4, "chassis configuration"),
    (6, "far end not installed"),
    (8, "power policy"),
    (9, "link speed policy"),
    (10, "link width policy"),
    (12, "switch management"),
    (13, "disabled by a manager"),
    (15, "transient"),
];
const INIT_REASONS: Names = &[
    (0, "none"),
    (1, "link up"),
    (2, "flapping"),
    (8, "outside policy"),
    (9, "quarantined"),
    (10, "lacks a capability"),
];

layout! {
    pub struct PortStates[4] {
        led_enabled: bool = (9, 1),
        configuration_started: bool = (10, 1),
        /// The neighbour is Armed or Active.
        neighbor_normal: bool = (11, 1),
        offline_reason: u8 = (12, 4).kind(Kind::Choice(OFFLINE_REASONS)),
        physical_state: PhysicalState = (24, 4),
        state: PortState = (28, 4),
    }

    pub struct PortStateInfo[8] = 0x0087 {
        states: PortStates = (0, 32),
        downgrade_tx_active: u16 = (32, 16).kind(Kind::Flags(WIDTHS)),
        downgrade_rx_active: u16 = (48, 16).kind(Kind::Flags(WIDTHS)),
    }

    pub struct PortInfo[242] = 0x0015 {
        lid: Lid = (0, 32),
        flow_control_mask: u32 = (32, 32).hex(),
        vl_preempt_cap: u8 = (64, 8),
        vl_cap: u8 = (75, 5),
        vl_high_limit: u16 = (80, 16),
        vl_preempting_limit: u16 = (96, 16),
        vl_arbitration_high_cap: u8 = (112, 8),
        vl_arbitration_low_cap: u8 = (120, 8),
        states: PortStates = (128, 32),
        port_type: u8 = (164, 4).kind(Kind::Choice(PORT_TYPES)),
        collective_mask: u8 = (170, 3),
        multicast_mask: u8 = (173, 3),
        m_key_protect: u8 = (176, 2),
        lmc: u8 = (180, 4),
        sm_sl: u8 = (187, 5),
        link_init_reason: u8 = (192, 4).kind(Kind::Choice(INIT_REASONS)),
        enforce_inbound: bool = (196, 1),
        enforce_outbound: bool = (197, 1),
        operational_vls: u8 = (203, 5),
        pkey_8b: PKey = (208, 16),
        pkey_10b: PKey = (224, 16),
        m_key_violations: u16 = (240, 16),
        p_key_violations: u16 = (256, 16),
        q_key_violations: u16 = (272, 16),
        sm_trap_qp: u32 = (296, 24),
        sa_qp: u32 = (328, 24),
        neighbor_port: PortNumber = (352, 8),
        /// A Set of 0 clears either reason, and any other value leaves it.
        link_down_reason: LinkDownReason = (360, 8),
        neighbor_link_down_reason: LinkDownReason = (368, 8),
        client_reregister: bool = (376, 1),
        multicast_trap_suppression: u8 = (377, 2),
        subnet_timeout: u8 = (379, 5),
        speed_supported: u16 = (384, 16).kind(Kind::Flags(SPEEDS)),
        speed_enabled: u16 = (400, 16).kind(Kind::Flags(SPEEDS)),
        speed_active: u16 = (416, 16).kind(Kind::Flags(SPEEDS)),
        width_supported: u16 = (432, 16).kind(Kind::Flags(WIDTHS)),
        width_enabled: u16 = (448, 16).kind(Kind::Flags(WIDTHS)),
        width_active: u16 = (464, 16).kind(Kind::Flags(WIDTHS)),
        downgrade_supported: u16 = (480, 16).kind(Kind::Flags(WIDTHS)),
        /// Unlike the other masks, 0 is a value here: a link that loses a lane then goes down.
        downgrade_enabled: u16 = (496, 16).kind(Kind::Flags(WIDTHS)),
        downgrade_tx_active: u16 = (512, 16).kind(Kind::Flags(WIDTHS)),
        downgrade_rx_active: u16 = (528, 16).kind(Kind::Flags(WIDTHS)),
        link_mode_supported: u8 = (545, 5).hex(),
        link_mode_enabled: u8 = (550, 5).hex(),
        link_mode_active: u8 = (555, 5).hex(),
        crc_mode_supported: u8 = (564, 4).hex(),
        crc_mode_enabled: u8 = (568, 4).hex(),
        crc_mode_active: u8 = (572, 4).hex(),
        /// An Armed port becomes Active when its neighbour does.
        active_optimize: bool = (585, 1),
        other_port_modes: u8 = (586, 6).hex(),
        packet_formats_supported: u16 = (592, 16).kind(Kind::Flags(FORMATS)),
        packet_formats_enabled: u16 = (608, 16).kind(Kind::Flags(FORMATS)),
        flit_distance_supported: u8 = (626, 2),
        flit_distance_enabled: u8 = (628, 2),
        nest_level_tx_enabled: u8 = (630, 5),
        nest_level_rx_supported: u8 = (635, 5),
        preemption: u64 = (640, 64).hex(),
        max_lid: Lid = (704, 32),
        error_actions: u32 = (736, 32).hex(),
        pass_through_control: u16 = (768, 16).hex(),
        m_key_lease: u16 = (784, 16),
        /// The credits that VL15 has from the start.
        vl15_init: u16 = (809, 12),
        vl15_credit_rate: u8 = (821, 5),
        credit_ack: u8 = (826, 3),
        /// Buffer space is counted in units of 8 bytes times 2 to this power.
        buffer_alloc: u8 = (829, 3),
        bundle_next_port: u8 = (848, 8),
        bundle_lane: u8 = (856, 8),
        sm_lid: Lid = (864, 32),
        m_key: Key = (896, 64),
        gid_prefix: u64 = (960, 64).hex(),
        /// By VL.
        neighbor_mtu: [Mtu; 32] = (1024, 128),
        /// By VL: the stall count in the top 3 bits, and the head-of-queue lifetime below.
        transmit_queues: [u8; 32] = (1152, 256).kind(Kind::HexList(8)),
        ipv6_address: Gid = (1408, 128),
        ipv4_address: [u8; 4] = (1536, 32),
        neighbor_guid: Guid = (1664, 64),
        capability_mask: u32 = (1728, 32).hex().mask(0).rule(Rule::Contains),
        capability_mask3: u16 = (1776, 16).hex(),
        /// What it has for receiving, for all VLs together.
        buffer_space: u16 = (1824, 16),
        replay_depth_high: u16 = (1840, 16).hex(),
        diag_code: u16 = (1856, 16).hex(),
        replay_depth: u16 = (1872, 16).hex(),
        /// The neighbouring switch lets this port be a full member of the management partition.
        management_allowed: bool = (1892, 1),
        neighbor_firmware_unauthenticated: bool = (1893, 1),
        neighbor_is_switch: bool = (1894, 2),
        mtu_cap: Mtu = (1900, 4),
        response_time: u8 = (1907, 5),
        /// The port by which the request came in.
        local_port: PortNumber = (1912, 8),
    }
}

/// The bit of a width in PortInfo's masks. 0 for one that Omni-Path lacks.
pub fn width_bit(width: Width) -> u16 {
    Width::OMNI_PATH.iter().position(|&known| known == width).map_or(0, |place| 1 << place)
}

pub fn width_of(bit: u16) -> Width {
    let [_, code] = bit.to_be_bytes();
    Width::OMNI_PATH.into_iter().find(|&width| width_bit(width) == bit).unwrap_or(Width::Unknown(code))
}

pub fn speed_bit(speed: Speed) -> u16 {
    speed.code() >> Speed::OMNI_PATH_SHIFT
}

impl PortInfo {
    /// The modifier for `count` ports from `first` on.
    pub fn modifier(first: PortNumber, count: u8) -> u32 {
        with_count(count) | u32::from(first)
    }

    pub fn has(&self, capability: u32) -> bool {
        self.capability_mask & capability != 0
    }

    pub fn has3(&self, capability3: u16) -> bool {
        self.capability_mask3 & capability3 != 0
    }

    /// Whether the link has trained, so that SMPs cross it.
    pub fn is_up(&self) -> bool {
        self.states.state >= PortState::INIT
    }

    /// The starting point of a Set: everything as read, and "no change" wherever there is such a value.
    pub fn unchanged(self) -> Self {
        Self {
            states: PortStates::default(),
            link_init_reason: 0,
            speed_enabled: 0,
            width_enabled: 0,
            link_mode_enabled: 0,
            crc_mode_enabled: 0,
            client_reregister: false,
            ..self
        }
    }

    /// The widths in use for sending and for receiving. A port that does not say has not been downgraded.
    pub fn widths_in_use(&self) -> [Width; 2] {
        [self.downgrade_tx_active, self.downgrade_rx_active]
            .map(|bit| width_of(if bit == 0 { self.width_active } else { bit }))
    }

    /// The rate of the narrower direction.
    pub fn rate(&self) -> Rate {
        let [sending, receiving] = self.widths_in_use();
        Rate { width: sending.min(receiving), speed: Speed::from_code(self.speed_active << Speed::OMNI_PATH_SHIFT) }
    }

    /// What the port both supports and has enabled.
    pub fn abilities(&self) -> Abilities {
        let widths = Width::OMNI_PATH
            .into_iter()
            .filter(|&width| width_bit(width) & self.width_enabled & self.width_supported != 0);
        let speeds = self.speed_enabled & self.speed_supported;
        // A switch's port 0 may state none, and would then pass for InfiniBand's.
        let speeds = if speeds == 0 { speed_bit(Speed::Opa25) } else { speeds };
        Abilities::new(widths.fold(0, |mask, width| mask | width.code()), speeds << Speed::OMNI_PATH_SHIFT)
    }

    pub fn head_of_queue_lifetime(&self, vl: usize) -> u8 {
        self.transmit_queues[vl] & 0x1f
    }

    pub fn vl_stall_count(&self, vl: usize) -> u8 {
        self.transmit_queues[vl] >> 5
    }

    pub fn set_transmit_queue(&mut self, vl: usize, stall_count: u8, head_of_queue_lifetime: u8) {
        self.transmit_queues[vl] = stall_count << 5 | head_of_queue_lifetime & 0x1f;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    #[test]
    fn a_link_that_has_lost_a_lane_runs_at_its_narrower_direction() {
        let mut bytes = [0; PortInfo::SIZE];
        bytes[16..20].copy_from_slice(&[0x00, 0x30, 0x00, 0x54]);
        bytes[48..68].copy_from_slice(&[0, 3, 0, 2, 0, 2, 0, 15, 0, 8, 0, 8, 0, 15, 0, 12, 0, 8, 0, 4]);
        bytes[128] = 0x70;
        bytes[135] = 0x04;
        let info = PortInfo::decode(&bytes).unwrap();
        assert!(info.states.configuration_started && info.states.neighbor_normal && info.is_up());
        assert_eq!(info.rate().to_string(), "3x OPA25");
        assert_eq!(info.abilities().best_with(info.abilities()).unwrap().bits_per_second(), Some(100_000_000_000));
        assert_eq!([info.neighbor_mtu[0], info.neighbor_mtu[15]], [Mtu::B10240, Mtu::B2048]);
        assert_eq!(info.to_bytes(), bytes);
    }
}
