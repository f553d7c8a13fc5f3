//! Partitions, their members and their multicast groups.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::{Gid, Guid, Mtu, Name, PKey};

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub name: Name,
    /// Without the membership bit.
    pub pkey: PKey,
    /// In the file's order. Where several cover a port, the last one holds.
    pub members: Vec<Member>,
    /// The service level of paths within the partition.
    pub sl: u8,
    /// Whether its key goes into the first slot of its members' tables.
    pub index0: bool,
    /// Whether `groups` holds the IPoIB broadcast group.
    pub ipoib: bool,
    /// The multicast groups that exist without members.
    pub groups: Vec<Group>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub ports: Ports,
    pub membership: Membership,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ports {
    /// By port GUID.
    One(Guid),
    All,
    AllCas,
    AllSwitches,
    AllRouters,
    /// `SELF`
    SubnetManager,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    #[default]
    Limited,
    Full,
    Both,
}

impl fmt::Display for Membership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Limited => "limited",
            Self::Full => "full",
            Self::Both => "both",
        })
    }
}

/// A multicast group, with every default filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// Holds the scope and, in an IP group, the P_Key.
    pub mgid: Gid,
    pub mtu: Mtu,
    /// The SA's code: 3 is 10 Gb/s.
    pub rate: u8,
    pub sl: u8,
    pub scope: u8,
    pub q_key: u32,
    pub traffic_class: u8,
    pub flow_label: u32,
}
