//! Notices (`stl_mad_types.h`), with the details of each trap (`stl_sm_types.h`).
//!
//! The traps are InfiniBand's, with wider LIDs. The SA and the simulator keep notices in InfiniBand's form.

use crate::types::{Gid, Guid, Key, Lid, PortNumber};
use crate::wire::Layout;
use crate::wire::field::{FieldTable, Kind};
use crate::wire::ib::notice::{self as ib, NoticeType, Trap};
use crate::wire::layout::layout;
use crate::wire::mad::Method;

layout! {
    pub struct Notice[96] = 0x0002 {
        generic: bool = (0, 1),
        notice_type: NoticeType = (1, 7),
        producer: u32 = (8, 24),
        trap: Trap = (32, 16),
        toggle: bool = (48, 1),
        count: u16 = (49, 15),
        issuer_lid: Lid = (64, 32),
        issuer_gid: Gid = (128, 128),
        details: [u8; 64] = (256, 512).kind(Kind::HexList(8)),
    }

    /// The details of traps 64 to 67.
    pub struct GidDetails[16] {
        gid: Gid = (0, 128),
    }

    /// The details of traps 128 to 131 and 2048. Only 129 to 131 name a port.
    pub struct PortDetails[5] {
        lid: Lid = (0, 32),
        port: PortNumber = (32, 8),
    }

    /// The details of trap 144.
    pub struct ChangeDetails[14] {
        lid: Lid = (0, 32),
        capability_mask: u32 = (32, 32).hex(),
        capability_mask3: u16 = (80, 16).hex(),
        description_changed: bool = (111, 1),
    }

    /// The details of trap 145.
    pub struct SystemGuidDetails[12] {
        system_guid: Guid = (0, 64),
        lid: Lid = (64, 32),
    }

    /// The details of trap 256: the SMP that was refused.
    pub struct BadMKeyDetails[24] {
        sender: Lid = (0, 32),
        method: Method = (64, 8),
        attribute: u16 = (80, 16).hex(),
        modifier: u32 = (96, 32).hex(),
        m_key: Key = (128, 64),
    }

    /// The details of traps 257 and 258: the packet that was refused.
    pub struct BadKeyDetails[13] {
        slid: Lid = (0, 32),
        dlid: Lid = (32, 32),
        key: u32 = (64, 32).hex(),
        sl: u8 = (96, 5),
    }
}

/// The layout of the details in a generic notice with this number.
pub fn details_table(trap: Trap) -> Option<FieldTable> {
    Some(match trap {
        _ if is_about_a_gid(trap) => GidDetails::table(),
        _ if is_about_a_link(trap) => PortDetails::table(),
        Trap::LOCAL_CHANGE => ChangeDetails::table(),
        Trap::SYSTEM_GUID => SystemGuidDetails::table(),
        Trap::BAD_M_KEY => BadMKeyDetails::table(),
        Trap::BAD_P_KEY | Trap::BAD_Q_KEY => BadKeyDetails::table(),
        _ => return None,
    })
}

fn is_about_a_gid(trap: Trap) -> bool {
    (Trap::PORT_IN_SERVICE..=Trap::GROUP_DELETED).contains(&trap)
}

fn is_about_a_link(trap: Trap) -> bool {
    (Trap::LINK_STATE..=Trap::FLOW_CONTROL).contains(&trap) || trap == Trap::LINK_WIDTH
}

impl Notice {
    /// Where the details start, in bytes.
    pub const DETAILS: usize = 32;

    pub fn details<L: Layout>(&self) -> L {
        L::decode(&self.details).unwrap_or_default()
    }

    /// Details that have no counterpart are left out.
    pub fn from_infiniband(notice: &ib::Notice, issuer_gid: Gid) -> Self {
        let ib::Notice { generic, notice_type, producer, trap, issuer_lid: lid, toggle, count, .. } = *notice;
        let mut details = [0; 64];
        match trap {
            _ if !generic => {}
            _ if is_about_a_gid(trap) => {
                GidDetails { gid: notice.details::<ib::GidDetails>().gid }.encode(&mut details)
            }
            Trap::LINK_STATE | Trap::LINK_WIDTH => PortDetails { lid, port: 0 }.encode(&mut details),
            _ if is_about_a_link(trap) => {
                PortDetails { lid, port: notice.details::<ib::PortDetails>().port }.encode(&mut details)
            }
            Trap::LOCAL_CHANGE => {
                let ib::ChangeDetails { capability_mask, description_changed, .. } = notice.details();
                ChangeDetails { lid, capability_mask, capability_mask3: 0, description_changed }.encode(&mut details);
            }
            Trap::SYSTEM_GUID => {
                let ib::SystemGuidDetails { system_guid, .. } = notice.details();
                SystemGuidDetails { system_guid, lid }.encode(&mut details);
            }
            Trap::BAD_M_KEY => {
                let ib::BadMKeyDetails { sender, method, attribute, modifier, m_key } = notice.details();
                BadMKeyDetails { sender, method, attribute, modifier, m_key }.encode(&mut details);
            }
            Trap::BAD_P_KEY | Trap::BAD_Q_KEY => {
                let ib::BadKeyDetails { slid, dlid, key, sl } = notice.details();
                BadKeyDetails { slid, dlid, key, sl }.encode(&mut details);
            }
            _ => {}
        }
        Self { generic, notice_type, producer, trap, toggle, count, issuer_lid: lid, issuer_gid, details }
    }

    /// Details that have no counterpart are left out. In them, a LID keeps only its low 16 bits.
    pub fn to_infiniband(&self) -> ib::Notice {
        let Self { generic, notice_type, producer, trap, issuer_lid: lid, toggle, count, .. } = *self;
        let mut details = [0; 54];
        match trap {
            _ if !generic => {}
            _ if is_about_a_gid(trap) => ib::GidDetails { gid: self.details::<GidDetails>().gid }.encode(&mut details),
            Trap::LINK_STATE | Trap::LINK_WIDTH => ib::SwitchDetails { lid }.encode(&mut details),
            _ if is_about_a_link(trap) => {
                ib::PortDetails { lid, port: self.details::<PortDetails>().port }.encode(&mut details)
            }
            Trap::LOCAL_CHANGE => {
                let ChangeDetails { capability_mask, description_changed, .. } = self.details();
                ib::ChangeDetails { lid, other_changes: description_changed, capability_mask, description_changed }
                    .encode(&mut details);
            }
            Trap::SYSTEM_GUID => {
                let SystemGuidDetails { system_guid, .. } = self.details();
                ib::SystemGuidDetails { lid, system_guid }.encode(&mut details);
            }
            Trap::BAD_M_KEY => {
                let BadMKeyDetails { sender, method, attribute, modifier, m_key } = self.details();
                ib::BadMKeyDetails { sender, method, attribute, modifier, m_key }.encode(&mut details);
            }
            Trap::BAD_P_KEY | Trap::BAD_Q_KEY => {
                let BadKeyDetails { slid, dlid, key, sl } = self.details();
                ib::BadKeyDetails { slid, dlid, key, sl }.encode(&mut details);
            }
            _ => {}
        }
        ib::Notice { generic, notice_type, producer, trap, issuer_lid: lid, toggle, count, details }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trap_about_a_port_keeps_its_large_lid() {
        let lid = Lid(0x1_2345);
        let theirs =
            ib::Notice::new(NoticeType::URGENT, 2, Trap::LINK_INTEGRITY, lid, &ib::PortDetails { lid, port: 7 });
        let ours = Notice::from_infiniband(&theirs, Gid(0));
        assert_eq!(ours.to_bytes()[..12], [0x81, 0, 0, 2, 0, 129, 0, 0, 0, 1, 0x23, 0x45]);
        assert_eq!(ours.to_bytes()[Notice::DETAILS..][..5], [0, 1, 0x23, 0x45, 7]);
        assert_eq!(ours.to_infiniband(), theirs);
    }
}
