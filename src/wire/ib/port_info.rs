//! PortInfo, and the rules for reading a link's rate out of it. The layout is that of libibmad's `fields.c`, and the
//! mask bits are `IB_PIR_COMPMASK_*` in OpenSM's `ib_types.h`.

use crate::types::codes::{Names, codes};
use crate::types::link::Abilities;
use crate::types::{Key, Lid, Mtu, PhysicalState, PortNumber, PortState, Rate, Speed, Width};
use crate::wire::field::{Kind, Rule};
use crate::wire::layout::layout;

codes! {
    /// A number of data VLs. Codes are ordered as the numbers are.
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
        match self {
            Self::NO_CHANGE | Self::ONE => 1,
            Self::TWO => 2,
            Self::FOUR => 4,
            Self::EIGHT => 8,
            _ => 15,
        }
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

/// The levels of `m_key_protect`: what becomes of a Get without the key. A Set without it always fails.
pub mod protection {
    pub const SHOWS_KEY: u8 = 0;
    pub const HIDES_KEY: u8 = 1;
    /// Level 3 does the same.
    pub const REFUSES_GETS: u8 = 2;
}

/// A set of speeds, as PortInfo spreads it over three generations of fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpeedFields {
    pub base: u8,
    pub extended: u8,
    pub extended2: u8,
}

impl SpeedFields {
    pub fn of(speed: Speed) -> Self {
        Self::unpack(speed.code())
    }

    /// From a mask of [`Speed::code`].
    pub fn unpack(codes: u16) -> Self {
        let [high, low] = codes.to_be_bytes();
        Self { base: low & 0xf, extended: low >> 4, extended2: high & 0xf }
    }

    fn pack(self) -> u16 {
        u16::from(self.base) | (u16::from(self.extended) << 4) | (u16::from(self.extended2) << 8)
    }

    /// Without the fields that a port with these capability masks does not have.
    fn valid_under(mut self, masks: &PortInfo) -> Self {
        if !masks.has(capability::EXTENDED_SPEEDS) {
            return Self { base: self.base, ..Self::default() };
        }
        if !masks.has(capability::MASK2) || masks.capability_mask2 & capability2::EXTENDED_SPEEDS2 == 0 {
            self.extended2 = 0;
        }
        self
    }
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
    /// The `ext_speed_enabled` that turns all extended speeds off, since 0 means no change.
    pub const NO_EXTENDED_SPEEDS: u8 = 30;
    pub const MAX_LMC: u8 = 7;

    /// The modifier for a port. `masks` is the PortInfo that holds its capability masks, if already read.
    pub fn modifier(port: PortNumber, masks: Option<&Self>) -> u32 {
        let extended = masks.is_some_and(|masks| masks.has(capability::EXTENDED_SPEEDS));
        u32::from(port) | if extended { Self::KNOWS_EXTENDED_SPEEDS } else { 0 }
    }

    /// The port that a modifier names.
    pub fn port_in(modifier: u32) -> PortNumber {
        (modifier & 0xff) as PortNumber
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
        let active =
            SpeedFields { base: self.speed_active, extended: self.ext_speed_active, extended2: self.ext2_speed_active };
        let mut active = active.valid_under(masks);
        // A newer field overrides the older ones, which then hold leftovers.
        if active.extended2 != 0 {
            active.extended = 0;
        }
        if active.extended2 != 0 || active.extended != 0 {
            active.base = 0;
        }
        Rate { width: Width::from_code(self.width_active), speed: Speed::from_code(active.pack()) }
    }

    /// What the port both supports and has enabled. `masks` is as for [`Self::rate`].
    pub fn abilities(&self, masks: &Self) -> Abilities {
        let extended_enabled =
            if self.ext_speed_enabled == Self::NO_EXTENDED_SPEEDS { 0 } else { self.ext_speed_enabled };
        let speeds = SpeedFields {
            base: self.speed_enabled & self.speed_supported,
            extended: extended_enabled & self.ext_speed_supported,
            extended2: self.ext2_speed_enabled & self.ext2_speed_supported,
        };
        Abilities::new(self.width_enabled & self.width_supported, speeds.valid_under(masks).pack())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    #[rustfmt::skip]
    const PORT_INFO_BYTES: [u8; 64] = [
        0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88, 0xfe, 0x80, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
        0x00, 0x08, 0x00, 0x01, 0x00, 0x00, 0xc0, 0x02, 0x00, 0x00, 0x00, 0x3c, 0x01, 0x13, 0x13, 0x02,
        0x74, 0x52, 0x82, 0x47, 0x50, 0x30, 0x00, 0x08, 0x08, 0x05, 0x00, 0x28, 0x00, 0x03, 0x00, 0x00,
        0x00, 0x00, 0x20, 0x12, 0x10, 0x88, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x34, 0x47, 0x07,
    ];

    #[test]
    fn fields_that_share_a_byte_are_told_apart() {
        let info = PortInfo::decode(&PORT_INFO_BYTES).unwrap();
        assert_eq!(info.state, PortState::ACTIVE);
        assert_eq!(info.physical_state, PhysicalState::LINK_UP);
        assert_eq!(info.m_key_protect, protection::REFUSES_GETS);
        assert_eq!(info.lmc, 2);
        assert_eq!(info.neighbor_mtu, Mtu::B4096);
        assert_eq!(info.operational_vls.count(), 2);
        assert!(info.enforce_inbound && !info.enforce_outbound);
        assert_eq!(info.rate(&info), Rate { width: Width::X4, speed: Speed::Hdr });
        assert_eq!(info.to_bytes(), PORT_INFO_BYTES);
    }

    fn port0() -> PortInfo {
        PortInfo {
            capability_mask: capability::EXTENDED_SPEEDS | capability::MASK2,
            capability_mask2: capability2::EXTENDED_SPEEDS2,
            ..PortInfo::default()
        }
    }

    #[test]
    fn a_switch_port_takes_its_masks_from_port_0() {
        let external = PortInfo { width_active: 16, speed_active: 4, ext_speed_active: 4, ..PortInfo::default() };
        assert_eq!(external.rate(&port0()), Rate { width: Width::X2, speed: Speed::Hdr });
        assert_eq!(external.rate(&external).speed, Speed::Qdr);
    }

    #[test]
    fn xdr_and_codes_from_the_future() {
        let port = PortInfo { width_active: 2, ext_speed_active: 8, ext2_speed_active: 1, ..PortInfo::default() };
        assert_eq!(port.rate(&port0()).to_string(), "4x XDR");
        let future = PortInfo { ext2_speed_active: 2, ..port }.rate(&port0());
        assert_eq!(future.to_string(), "4x speed 0x200");
        assert_eq!(future.bits_per_second(), None);
    }
}
