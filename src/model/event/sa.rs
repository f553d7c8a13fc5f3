//! What the subnet administrator has refused, lost or run out of.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::types::{Gid, Mtu, PKey};

/// Ports and switches are named by their labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SaEvent {
    JoinRefused {
        port: String,
        group: Gid,
        reason: JoinRefusal,
    },
    /// Further ports, past those that are named.
    MoreJoinsRefused {
        ports: usize,
    },
    ConfiguredGroupsLeftOut {
        count: usize,
    },
    /// The config has changed a group that has members. `unaware` of them cannot be told to register again.
    GroupChanged {
        group: Gid,
        members: usize,
        unaware: usize,
    },
    /// Partitions whose `sl` has no effect.
    ServiceLevelsIgnored {
        partitions: Vec<PKey>,
    },
    MulticastTableOutdated {
        switch: String,
        error: String,
    },
    MulticastCreditLoop,
    SubscriberDropped {
        port: String,
        qp: u32,
    },
    AliasGuidsNotWritten {
        port: String,
        error: String,
    },
    RecordsUnreadable {
        file: String,
        fault: RecordsFault,
    },
}

/// Why a join was refused that was well formed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinRefusal {
    Rate {
        needed_megabits: u32,
        link_megabits: u32,
    },
    Mtu {
        needed: Mtu,
        link: Mtu,
    },
    NoMulticastLid {
        capacity: u32,
    },
    TooManyGroups,
    TooManyGroupsOfPort,
    TooManyMemberships,
    NotInPartition {
        pkey: PKey,
    },
    /// The join demands a value that the group does not have.
    OtherSetting(GroupSetting),
    NoBroadcastGroup {
        pkey: PKey,
    },
    /// The join lacks what it would take to create the group.
    NoSuchGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupSetting {
    Partition,
    QKey,
    Mtu,
    Rate,
    Lifetime,
    ServiceLevel,
    TrafficClass,
    FlowLabel,
    HopLimit,
}

/// Why the stored records cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum RecordsFault {
    #[error("it is damaged")]
    Damaged,
    #[error("it has version {0}, from a newer fabtop")]
    Newer(u32),
    #[error("it is not a regular file")]
    NotAFile,
    /// The operating system's error, in its words.
    #[error("{0}")]
    Io(String),
}

impl fmt::Display for SaEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::JoinRefused { port, group, reason } => {
                write!(f, "{port} cannot join multicast group {group}: {reason}")
            }
            Self::MoreJoinsRefused { ports } => write!(f, "{ports} more ports cannot join multicast groups"),
            Self::ConfiguredGroupsLeftOut { count } => {
                write!(f, "the switches have no room for {count} configured multicast groups")
            }
            Self::GroupChanged { group, members, unaware: 0 } => {
                write!(f, "multicast group {group} has new settings; its members ({members}) are asked to join again")
            }
            Self::GroupChanged { group, members, unaware } => write!(
                f,
                "multicast group {group} has new settings, but {unaware} of its {members} members cannot be asked to \
                 join again; restart their IPoIB interfaces"
            ),
            Self::ServiceLevelsIgnored { partitions } => {
                let keys: Vec<String> = partitions.iter().map(PKey::to_string).collect();
                let keys = keys.join(", ");
                write!(f, "no QoS is configured, so partitions {keys} use SL 0 and not their `sl`, as under OpenSM; ")?;
                f.write_str("set sm.qos.partition_sl = true to make it count")
            }
            Self::MulticastTableOutdated { switch, error } => {
                write!(f, "the multicast table of {switch} is not up to date: {error}")
            }
            Self::MulticastCreditLoop => {
                f.write_str("no multicast tree was found that forms no credit loop with the unicast routes")
            }
            Self::SubscriberDropped { port, qp } => {
                write!(f, "queue pair {qp:#x} of {port} answers no Report, so its subscriptions have ended")
            }
            Self::AliasGuidsNotWritten { port, error } => {
                write!(f, "the alias GUIDs of {port} could not be written: {error}")
            }
            Self::RecordsUnreadable { file, fault } => write!(
                f,
                "{file} cannot be read: {fault}; it is left as it is, and the SA stores nothing until it is moved away"
            ),
        }
    }
}

impl fmt::Display for JoinRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rate { needed_megabits, link_megabits } => {
                let needed = f64::from(needed_megabits) / 1000.0;
                let link = f64::from(link_megabits) / 1000.0;
                write!(f, "the group needs {needed} Gb/s, and the link has {link}")
            }
            Self::Mtu { needed, link } => write!(f, "the group needs an MTU of {needed}, and the link has {link}"),
            Self::NoMulticastLid { capacity } => write!(f, "all {capacity} multicast LIDs of the switches are in use"),
            Self::TooManyGroups => f.write_str("sa.max_groups is reached"),
            Self::TooManyGroupsOfPort => f.write_str("sa.max_per_port is reached"),
            Self::TooManyMemberships => f.write_str("sa.max_memberships is reached"),
            Self::NotInPartition { pkey } => write!(f, "it is not in partition {pkey}"),
            Self::OtherSetting(setting) => write!(f, "it asks for another {setting} than the group has"),
            Self::NoBroadcastGroup { pkey } => {
                write!(f, "partition {pkey} has no broadcast group, since the config does not mark it `ipoib`")
            }
            Self::NoSuchGroup => f.write_str("there is no such group, and it does not give the settings to create one"),
        }
    }
}

impl fmt::Display for GroupSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Partition => "P_Key",
            Self::QKey => "Q_Key",
            Self::Mtu => "MTU",
            Self::Rate => "rate",
            Self::Lifetime => "packet lifetime",
            Self::ServiceLevel => "SL",
            Self::TrafficClass => "traffic class",
            Self::FlowLabel => "flow label",
            Self::HopLimit => "hop limit",
        })
    }
}
