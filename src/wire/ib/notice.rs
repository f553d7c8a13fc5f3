//! Notices, which traps and the SA's reports carry. The layouts are `ib_mad_notice_attr_t` in OpenSM's `ib_types.h`.

use crate::types::codes::codes;
use crate::types::{Gid, Guid, Key, Lid, PortNumber};
use crate::wire::Layout;
use crate::wire::field::FieldTable;
use crate::wire::layout::layout;
use crate::wire::mad::Method;

codes! {
    pub struct Trap(u16) {
        PORT_IN_SERVICE = 64 "port in service",
        PORT_OUT_OF_SERVICE = 65 "port out of service",
        GROUP_CREATED = 66 "multicast group created",
        GROUP_DELETED = 67 "multicast group deleted",
        LINK_STATE = 128 "link state changed",
        LINK_INTEGRITY = 129 "link integrity threshold reached",
        BUFFER_OVERRUN = 130 "buffer overrun threshold reached",
        FLOW_CONTROL = 131 "flow control watchdog expired",
        LOCAL_CHANGE = 144 "capabilities or description changed",
        SYSTEM_GUID = 145 "system image GUID changed",
        BAD_M_KEY = 256 "bad M_Key",
        BAD_P_KEY = 257 "bad P_Key",
        BAD_Q_KEY = 258 "bad Q_Key",
        BAD_SWITCH_P_KEY = 259 "bad P_Key at a switch port",
        LINK_WIDTH = 2048 "link width downgraded",
    }

    pub struct NoticeType(u8) {
        FATAL = 0 "fatal",
        URGENT = 1 "urgent",
        SECURITY = 2 "security",
        SUBNET_MANAGEMENT = 3 "subnet management",
        INFORMATIONAL = 4 "informational",
    }
}

layout! {
    /// A notice as an SMP holds it. The SA's reports add the issuer's GID.
    pub struct Notice[64] = 0x0002 {
        generic: bool = (0, 1),
        notice_type: NoticeType = (1, 7),
        /// A node type, or 4 for a class manager.
        producer: u32 = (8, 24),
        trap: Trap = (32, 16),
        issuer_lid: Lid = (48, 16),
        toggle: bool = (64, 1),
        count: u16 = (65, 15),
        details: [u8; 54] = (80, 432),
    }

    /// The details of traps 64 to 67.
    pub struct GidDetails[22] {
        gid: Gid = (48, 128),
    }

    /// The details of trap 128.
    pub struct SwitchDetails[2] {
        lid: Lid = (0, 16),
    }

    /// The details of traps 129 to 131.
    pub struct PortDetails[5] {
        lid: Lid = (16, 16),
        port: PortNumber = (32, 8),
    }

    /// The details of trap 144.
    pub struct ChangeDetails[12] {
        lid: Lid = (16, 16),
        other_changes: bool = (47, 1),
        capability_mask: u32 = (48, 32).hex(),
        description_changed: bool = (95, 1),
    }

    /// The details of trap 145.
    pub struct SystemGuidDetails[14] {
        lid: Lid = (16, 16),
        system_guid: Guid = (48, 64),
    }

    /// The details of trap 256: the SMP that was refused.
    pub struct BadMKeyDetails[22] {
        sender: Lid = (16, 16),
        method: Method = (48, 8),
        attribute: u16 = (64, 16).hex(),
        modifier: u32 = (80, 32).hex(),
        /// The key that was tried, which may well be another port's.
        m_key: Key = (112, 64),
    }

    /// The details of traps 257 and 258: the packet that was refused.
    pub struct BadKeyDetails[11] {
        slid: Lid = (16, 16),
        dlid: Lid = (32, 16),
        /// Its P_Key or Q_Key.
        key: u32 = (48, 32).hex(),
        sl: u8 = (80, 4),
    }
}

impl Trap {
    /// The layout of the details in a generic notice with this number.
    pub fn details_table(self) -> Option<FieldTable> {
        Some(match self {
            Self::PORT_IN_SERVICE | Self::PORT_OUT_OF_SERVICE | Self::GROUP_CREATED | Self::GROUP_DELETED => {
                GidDetails::table()
            }
            Self::LINK_STATE => SwitchDetails::table(),
            Self::LINK_INTEGRITY | Self::BUFFER_OVERRUN | Self::FLOW_CONTROL => PortDetails::table(),
            Self::LOCAL_CHANGE => ChangeDetails::table(),
            Self::SYSTEM_GUID => SystemGuidDetails::table(),
            Self::BAD_M_KEY => BadMKeyDetails::table(),
            Self::BAD_P_KEY | Self::BAD_Q_KEY => BadKeyDetails::table(),
            _ => return None,
        })
    }
}

impl Notice {
    /// Where the details start, in bytes.
    pub const DETAILS: usize = 10;

    /// A generic notice with one of the layouts of details above.
    pub fn new(notice_type: NoticeType, producer: u32, trap: Trap, issuer_lid: Lid, details: &impl Layout) -> Self {
        let mut notice = Self { generic: true, notice_type, producer, trap, issuer_lid, ..Self::default() };
        details.encode(&mut notice.details);
        notice
    }

    pub fn details<L: Layout>(&self) -> L {
        L::decode(&self.details).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rustfmt::skip]
    const BAD_M_KEY_BYTES: [u8; 32] = [
        0x82, 0x00, 0x00, 0x01, 0x01, 0x00, 0x00, 0x07, 0x00, 0x00,
        0x00, 0x00, 0x00, 0x09, 0x00, 0x00, 0x02, 0x00, 0x00, 0x15, 0x00, 0x00, 0x00, 0x01,
        0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88,
    ];

    #[test]
    fn trap_256_quotes_the_refused_smp() {
        let m_key = Key(0x1122_3344_5566_7788);
        let details = BadMKeyDetails { sender: Lid(9), method: Method::SET, attribute: 0x15, modifier: 1, m_key };
        let notice = Notice::new(NoticeType::SECURITY, 1, Trap::BAD_M_KEY, Lid(7), &details);
        assert_eq!(notice.to_bytes()[..32], BAD_M_KEY_BYTES);
        assert_eq!(BadMKeyDetails::decode(&BAD_M_KEY_BYTES[Notice::DETAILS..]), Ok(details));
    }
}
