//! Who is in each partition and multicast group, and which ports differ from the config.

mod words;

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::sa::QueryError;
use super::status::{Status, Warning};
pub use crate::formats::partitions::Membership;
use crate::model::fabric::DeviceError;
use crate::model::finding::FindingKind;
use crate::types::{Gid, Guid, Lid, Mtu, Name, PKey, PortId};
pub use words::list_hosts;

super::requests!(Partitions {
    ReadPartitions => Report,
});

/// Reads every end port's P_Key table from the device, and the groups from the SA. That takes about five SMPs for each
/// adapter, so ask only when the operator does.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPartitions;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub time: SystemTime,
    /// Whether the config names any partition. If not, there is nothing to compare the adapters with.
    pub is_configured: bool,
    /// The end ports whose tables were read.
    pub ports_read: usize,
    pub unread: Vec<Unread>,
    /// The default one first, and the others by their keys.
    pub partitions: Vec<Partition>,
    pub differences: Vec<Difference>,
    pub groups: Vec<Group>,
    pub groups_gap: Option<GroupsGap>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    pub port: PortId,
    pub why: DeviceError,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// Without the membership bit.
    pub pkey: PKey,
    /// None if the config does not have it.
    pub name: Option<Name>,
    /// The ports that hold its key, whatever the config says.
    pub members: Vec<Member>,
    /// The port GUIDs that the config lists, and that are not on the fabric.
    pub absent: Vec<Guid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub port: PortId,
    pub membership: Membership,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// The end port, also where the fault is at the switch that it is cabled to.
    pub port: PortId,
    #[serde(flatten)]
    pub mismatch: Mismatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Mismatch {
    Missing {
        pkey: PKey,
        wanted: Membership,
    },
    NotGranted {
        pkey: PKey,
        held: Membership,
    },
    OtherMembership {
        pkey: PKey,
        held: Membership,
        wanted: Membership,
    },
    /// The switch's port enforces a table that lacks the key.
    BlockedAtSwitch {
        pkey: PKey,
    },
    /// The switch's port would let through more than the config grants.
    OpenAtSwitch {
        pkey: PKey,
    },
    NotEnforced,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Group {
    pub mgid: Gid,
    pub mlid: Lid,
    /// Without the membership bit.
    pub pkey: PKey,
    pub purpose: Purpose,
    pub mtu: Mtu,
    /// None for a code that is not known.
    pub megabits: Option<u32>,
    pub sl: u8,
    pub members: Vec<GroupMember>,
}

/// As its GID tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    IpoibBroadcast,
    IpoibMulticast,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupMember {
    /// The GUID that joined.
    pub guid: Guid,
    /// None for an alias, as of a virtual function, and for a port that has left.
    pub port: Option<PortId>,
    /// Otherwise it only sends.
    pub receives: bool,
}

/// What is not known of the groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum GroupsGap {
    #[error("without sa_key in the file of keys, the SA tells no group's members, nor other partitions' groups")]
    NoKey,
    #[error("the groups could not be read: {0}")]
    NotRead(QueryError),
}

impl Mismatch {
    pub fn pkey(self) -> Option<PKey> {
        match self {
            Self::Missing { pkey, .. } | Self::NotGranted { pkey, .. } | Self::OtherMembership { pkey, .. } => {
                Some(pkey)
            }
            Self::BlockedAtSwitch { pkey } | Self::OpenAtSwitch { pkey } => Some(pkey),
            Self::NotEnforced => None,
        }
    }
}

impl Partition {
    /// Those that hold the full key, and the others.
    pub fn split(&self) -> (Vec<PortId>, Vec<PortId>) {
        let ports = |are_limited: bool| {
            let members =
                self.members.iter().filter(|member| (member.membership == Membership::Limited) == are_limited);
            members.map(|member| member.port).collect()
        };
        (ports(false), ports(true))
    }
}

/// The joins that our own SA is refusing. Another master does not tell of its.
pub fn refused_joins(status: &Status) -> impl Iterator<Item = &Warning> {
    let is_refusal = |warning: &&Warning| matches!(warning.kind, FindingKind::JoinRefused | FindingKind::MulticastFull);
    status.sa_warnings.iter().filter(is_refusal)
}
