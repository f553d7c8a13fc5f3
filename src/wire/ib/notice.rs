//! Notices, which traps and the SA's reports carry.

use crate::types::codes::codes;
use crate::types::{Gid, Lid, PortNumber};
use crate::wire::Layout;
use crate::wire::layout::layout;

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
}

impl Notice {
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
