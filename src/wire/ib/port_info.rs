//! PortInfo, and the rules for reading a link's rate out of it.

use crate::types::codes::{Names, codes};
use crate::types::link::Abilities;
use crate::types::{Key, Lid, Mtu, PhysicalState, PortNumber, PortState, Rate, Speed, Width};
use crate::wire::field::{Kind, Rule};
use crate::wire::layout::layout;

codes! {
    /// A number of data lanes. Codes are ordered as the numbers are.
    pub struct VirtualLanes(u8) {
        NO_CHANGE = 0 "NoChange",
        ONE = 1 "VL0",
        TWO = 2 "VL0-1",
        FOUR = 3 "VL0-3",
        EIGHT = 4 "VL0-7",
        FIFTEEN = 5 "VL0-14",
    }
}

impl VirtualLanes {
    pub fn count(self) -> u8 {
        [1, 1, 2, 4, 8].get(usize::from(self.0)).copied().unwrap_or(15)
    }
}

/// Bits of `capability_mask`. A switch shows them on port 0 only.
pub mod capability {
    pub const IS_SM: u32 = 1 << 1;
    pub const NOTICE: u32 = 1 << 2;
    pub const TRAP: u32 = 1 << 3;
    pub const SL_MAPPING: u32 = 1 << 6;
    pub const SM_DISABLED: u32 = 1 << 10;
    pub const SYSTEM_GUID: u32 = 1 << 11;
    pub const EXTENDED_SPEEDS: u32 = 1 << 14;
    pub const MASK2: u32 = 1 << 15;
    pub const CAPABILITY_NOTICE: u32 = 1 << 22;
    pub const CLIENT_REREGISTER: u32 = 1 << 25;
    pub const MULTICAST_TOP: u32 = 1 << 30;
}

/// Bits of `capability_mask2`.
pub mod capability2 {
    /// The port answers `VirtualizationInfo`.
    pub const VIRTUALIZATION: u16 = 1 << 2;
    pub const WIDTH_2X: u16 = 1 << 4;
    pub const HDR: u16 = 1 << 5;
    pub const NDR: u16 = 1 << 10;
    pub const EXTENDED_SPEEDS2: u16 = 1 << 11;
    pub const XDR: u16 = 1 << 12;
}

const WIDTHS: Names = &[(1, "1x"), (16, "2x"), (2, "4x"), (4, "8x"), (8, "12x")];
const SPEEDS: Names = &[(1, "SDR"), (2, "DDR"), (4, "QDR")];
const EXTENDED: Names = &[(1, "FDR"), (2, "EDR"), (4, "HDR"), (8, "NDR")];
const EXTENDED2: Names = &[(1, "XDR")];

layout! {
    pub struct PortInfo[64] = 0x0015 {
        m_key: Key = (0, 64).mask(0),
        gid_prefix: u64 = (64, 64).hex().mask(1),
        lid: Lid = (128, 16).mask(2),
        sm_lid: Lid = (144, 16).mask(3),
        capability_mask: u32 = (160, 32).hex().mask(4).rule(Rule::Special),
        diag_code: u16 = (192, 16).hex().mask(5),
        m_key_lease: u16 = (208, 16).mask(6),
        /// The port by which the request came in.
        local_port: PortNumber = (224, 8).mask(7),
        width_enabled: u8 = (232, 8).kind(Kind::Flags(WIDTHS)).mask(8),
        width_supported: u8 = (240, 8).kind(Kind::Flags(WIDTHS)).mask(9),
        width_active: u8 = (248, 8).kind(Kind::Flags(WIDTHS)).mask(10),
        speed_supported: u8 = (256, 4).kind(Kind::Flags(SPEEDS)).mask(11),
        state: PortState = (260, 4).mask(12),
        physical_state: PhysicalState = (264, 4).mask(13),
        link_down_default: PhysicalState = (268, 4).mask(14),
        m_key_protect: u8 = (272, 2).mask(15),
        lmc: u8 = (277, 3).mask(17),
        speed_active: u8 = (280, 4).kind(Kind::Flags(SPEEDS)).mask(18),
        speed_enabled: u8 = (284, 4).kind(Kind::Flags(SPEEDS)).mask(19),
        neighbor_mtu: Mtu = (288, 4).mask(20),
        sm_sl: u8 = (292, 4).mask(21),
        vl_cap: VirtualLanes = (296, 4).mask(22),
        init_type: u8 = (300, 4).hex().mask(23),
        vl_high_limit: u8 = (304, 8).mask(24),
        vl_arbitration_high_cap: u8 = (312, 8).mask(25),
        vl_arbitration_low_cap: u8 = (320, 8).mask(26),
        init_type_reply: u8 = (328, 4).hex().mask(27),
        mtu_cap: Mtu = (332, 4).mask(28),
        vl_stall_count: u8 = (336, 3).mask(29),
        hoq_life: u8 = (339, 5).mask(30),
        operational_vls: VirtualLanes = (344, 4).mask(31),
        enforce_inbound: bool = (348, 1).mask(32),
        enforce_outbound: bool = (349, 1).mask(33),
        filter_raw_inbound: bool = (350, 1).mask(34),
        filter_raw_outbound: bool = (351, 1).mask(35),
        m_key_violations: u16 = (352, 16).mask(36),
        p_key_violations: u16 = (368, 16).mask(37),
        q_key_violations: u16 = (384, 16).mask(38),
        guid_cap: u8 = (400, 8).mask(39),
        client_reregister: bool = (408, 1).mask(40),
        multicast_trap_suppression: u8 = (409, 2).mask(41),
        subnet_timeout: u8 = (411, 5).mask(42),
        response_time: u8 = (419, 5).mask(44),
        local_phy_errors: u8 = (424, 4).mask(45),
        overrun_errors: u8 = (428, 4).mask(46),
        max_credit_hint: u16 = (432, 16).mask(47),
        ext2_speed_active: u8 = (449, 2).kind(Kind::Flags(EXTENDED2)),
        ext2_speed_supported: u8 = (451, 2).kind(Kind::Flags(EXTENDED2)),
        ext2_speed_enabled: u8 = (453, 3).kind(Kind::Flags(EXTENDED2)),
        round_trip_latency: u32 = (456, 24).mask(49),
        capability_mask2: u16 = (480, 16).hex().mask(50).rule(Rule::Special),
        ext_speed_active: u8 = (496, 4).kind(Kind::Flags(EXTENDED)).mask(51),
        ext_speed_supported: u8 = (500, 4).kind(Kind::Flags(EXTENDED)).mask(52),
        ext_speed_enabled: u8 = (507, 5).kind(Kind::Flags(EXTENDED)).mask(54),
    }
}

impl PortInfo {
    /// The bit of the modifier by which an SM says that it knows extended speeds.
    pub const KNOWS_EXTENDED_SPEEDS: u32 = 1 << 31;

    /// The modifier for a port. `masks` is the PortInfo that holds its capability masks, if already read.
    pub fn modifier(port: PortNumber, masks: Option<&Self>) -> u32 {
        let extended = masks.is_some_and(|masks| masks.has(capability::EXTENDED_SPEEDS));
        u32::from(port) | if extended { Self::KNOWS_EXTENDED_SPEEDS } else { 0 }
    }

    pub fn has(&self, capability: u32) -> bool {
        self.capability_mask & capability != 0
    }

    /// Whether the link has trained, so that SMPs cross it.
    pub fn is_up(&self) -> bool {
        self.state >= PortState::INIT
    }

    /// The starting point of a Set: everything as read, and "no change" wherever the standard has such a value.
    pub fn unchanged(self) -> Self {
        Self {
            state: PortState::NO_CHANGE,
            physical_state: PhysicalState::NO_CHANGE,
            link_down_default: PhysicalState::NO_CHANGE,
            width_enabled: 0,
            speed_enabled: 0,
            ext_speed_enabled: 0,
            ext2_speed_enabled: 0,
            client_reregister: false,
            ..self
        }
    }

    /// The active rate. `masks` is this port's PortInfo, or on a switch that of port 0.
    pub fn rate(&self, masks: &Self) -> Rate {
        let all = masks.pack_speeds(self.speed_active, self.ext_speed_active, self.ext2_speed_active);
        // A newer field overrides the older ones, which then hold leftovers.
        let code = [0xf00, 0xf0, 0xf].into_iter().map(|field| all & field).find(|&code| code != 0).unwrap_or(0);
        Rate { width: Width::from_code(self.width_active), speed: Speed::from_code(code) }
    }

    /// What the port both supports and has enabled. `masks` is as for [`Self::rate`].
    pub fn abilities(&self, masks: &Self) -> Abilities {
        const EXTENDED_DISABLED: u8 = 30;
        let extended = if self.ext_speed_enabled == EXTENDED_DISABLED { 0 } else { self.ext_speed_enabled };
        let speeds = masks.pack_speeds(
            self.speed_enabled & self.speed_supported,
            extended & self.ext_speed_supported,
            self.ext2_speed_enabled & self.ext2_speed_supported,
        );
        Abilities::new(self.width_enabled & self.width_supported, speeds)
    }

    /// Packs the three speed fields as [`Speed::code`] does, less those that the capability masks rule out.
    fn pack_speeds(&self, base: u8, extended: u8, extended2: u8) -> u16 {
        let mut packed = u16::from(base);
        if self.has(capability::EXTENDED_SPEEDS) {
            packed |= u16::from(extended) << 4;
            if self.has(capability::MASK2) && self.capability_mask2 & capability2::EXTENDED_SPEEDS2 != 0 {
                packed |= u16::from(extended2) << 8;
            }
        }
        packed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port0() -> PortInfo {
        PortInfo {
            capability_mask: capability::EXTENDED_SPEEDS | capability::MASK2,
            capability_mask2: capability2::EXTENDED_SPEEDS2,
            ..PortInfo::default()
        }
    }

    #[test]
    fn a_switch_port_takes_its_masks_from_port_0() {
        let leg = PortInfo { width_active: 16, speed_active: 4, ext_speed_active: 4, ..PortInfo::default() };
        assert_eq!(leg.rate(&port0()), Rate { width: Width::X2, speed: Speed::Hdr });
        assert_eq!(leg.rate(&leg).speed, Speed::Qdr);
    }

    #[test]
    fn xdr_and_codes_from_the_future() {
        let port = PortInfo { width_active: 2, ext_speed_active: 8, ext2_speed_active: 1, ..PortInfo::default() };
        assert_eq!(port.rate(&port0()).to_string(), "4x XDR");
        let future = PortInfo { ext2_speed_active: 2, ..port }.rate(&port0());
        assert_eq!((future.to_string().as_str(), future.bits_per_second()), ("4x speed 0x200", None));
    }
}
