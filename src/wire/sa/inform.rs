//! Subscriptions to notices, and the reports that deliver them.

use std::ops::RangeInclusive;

use crate::types::{Gid, Lid};
use crate::wire::ib::notice::{GidDetails, NoticeType};
pub use crate::wire::ib::notice::{Notice, Trap};
use crate::wire::layout::layout;

/// These tell of a wrong key, and quote it.
const KEY_VIOLATIONS: RangeInclusive<Trap> = Trap::BAD_M_KEY..=Trap::BAD_SWITCH_P_KEY;

layout! {
    pub struct InformInfo[36] = 0x0003 {
        /// The port or group of interest. If it is zero, the range of LIDs counts.
        gid: Gid = (0, 128).mask(0),
        lid_begin: Lid = (128, 16).mask(1),
        lid_end: Lid = (144, 16).mask(2),
        generic: u8 = (176, 8).mask(4),
        subscribe: u8 = (184, 8).mask(5),
        notice_type: u16 = (192, 16).mask(6),
        /// In a subscription to a vendor's notices, the device id.
        trap: u16 = (208, 16).mask(7),
        qpn: u32 = (224, 24).mask(8),
        /// The subscriber answers within 4.096 µs times two to this power.
        response_time: u8 = (251, 5).mask(10),
        /// In a subscription to a vendor's notices, the vendor id.
        producer: u32 = (264, 24).mask(12),
    }

    pub struct InformInfoRecord[60] = 0x00f3 {
        subscriber_gid: Gid = (0, 128).mask(0),
        number: u16 = (128, 16).mask(1),
        info: InformInfo = (192, 288).mask(3),
    }

    /// A notice as the SA passes it on.
    pub struct Report[80] = 0x0002 {
        notice: Notice = (0, 512),
        issuer_gid: Gid = (512, 128),
    }
}

impl InformInfo {
    /// In `notice_type` and `trap`, it matches any notice.
    pub const ANY: u16 = 0xffff;
    /// In `lid_begin`.
    pub const ANY_LID: Lid = Lid(0xffff);
    pub const ANY_PRODUCER: u32 = 0xff_ffff;

    /// Whether it asks for one of the traps that quote a key.
    pub fn asks_for_keys(&self) -> bool {
        self.generic == 1 && KEY_VIOLATIONS.contains(&Trap(self.trap))
    }
}

impl Report {
    /// One of traps 64 to 67, by which the SA itself tells that a port or a group has come or gone.
    pub fn from_sa(trap: Trap, issuer_lid: Lid, issuer_gid: Gid, subject: Gid) -> Self {
        /// `IB_NODE_TYPE_SUBNET_MGMT` in OpenSM's `ib_types.h`.
        const CLASS_MANAGER: u32 = 4;
        let details = GidDetails { gid: subject };
        let notice = Notice::new(NoticeType::SUBNET_MANAGEMENT, CLASS_MANAGER, trap, issuer_lid, &details);
        Self { notice, issuer_gid }
    }

    pub fn quotes_keys(&self) -> bool {
        self.notice.generic && KEY_VIOLATIONS.contains(&self.notice.trap)
    }
}
