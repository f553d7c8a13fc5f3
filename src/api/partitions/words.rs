//! A report's facts as the console and the command line word them.

use super::{Group, GroupMember, Mismatch, Purpose, Report};
use crate::model::fabric::Fabric;
use crate::types::{PKey, PortId, hostlist};

/// Such as `gpu[001-032] and 18 switches`. A host is listed if any of its ports is. Ports without a host's name
/// are counted.
pub fn list_hosts(fabric: &Fabric, ports: impl IntoIterator<Item = PortId>) -> String {
    let mut hosts = Vec::new();
    let mut switches = 0;
    let mut others = 0;
    for port in ports {
        match fabric.hosts().of_adapter(port.guid) {
            Some(host) if host.is_named() => hosts.push(host.name.to_string()),
            None if fabric.node_id(port.guid).is_some_and(|node| fabric[node].is_switch()) => switches += 1,
            _ => others += 1,
        }
    }
    let mut parts = Vec::new();
    if !hosts.is_empty() {
        parts.push(hostlist::fold(hosts));
    }
    for (count, one, several) in [(switches, "switch", "switches"), (others, "other port", "other ports")] {
        if count > 0 {
            parts.push(format!("{count} {}", if count == 1 { one } else { several }));
        }
    }
    if parts.is_empty() { "none".into() } else { parts.join(" and ") }
}

impl Report {
    /// Such as `storage (0x0010)`.
    pub fn partition_label(&self, pkey: PKey) -> String {
        let partition = self.partitions.iter().find(|partition| partition.pkey == pkey);
        match partition.and_then(|partition| partition.name.as_ref()) {
            Some(name) => format!("{name} ({pkey})"),
            None => pkey.to_string(),
        }
    }

    /// It follows the port's name.
    pub fn describe(&self, mismatch: Mismatch) -> String {
        let partition = mismatch.pkey().map(|pkey| self.partition_label(pkey)).unwrap_or_default();
        match mismatch {
            Mismatch::Missing { wanted, .. } => format!("is not in {partition}, where the config has it as {wanted}"),
            Mismatch::NotGranted { held, .. } => {
                format!("is in {partition} as {held}, which the config does not grant")
            }
            Mismatch::OtherMembership { held, wanted, .. } => {
                format!("is in {partition} as {held}, where the config has it as {wanted}")
            }
            Mismatch::BlockedAtSwitch { .. } => format!("is in {partition}, but its switch port drops those packets"),
            Mismatch::OpenAtSwitch { .. } => {
                format!("has a switch port that allows more of {partition} than the config")
            }
            Mismatch::NotEnforced => "has a switch port that does not enforce its partitions".into(),
        }
    }

    /// What could not be seen or compared.
    pub fn caveats(&self, fabric: &Fabric) -> Vec<String> {
        let mut caveats = Vec::new();
        if let Some(first) = self.unread.first() {
            let port = fabric.label_id(first.port);
            caveats.push(match self.unread.len() {
                1 => format!("the P_Keys of {port} could not be read: {}", first.why),
                count => format!("the P_Keys of {count} ports could not be read, such as {port}: {}", first.why),
            });
        }
        if !fabric.gaps.is_empty() {
            caveats.push("a part of the fabric could not be swept, so members may be missing".into());
        }
        caveats.extend(self.groups_gap.as_ref().map(ToString::to_string));
        caveats
    }

    /// What may be said where no port differs.
    pub fn why_no_difference(&self) -> String {
        if self.is_configured {
            format!("None of the {} ports that were read differs from the config.", self.ports_read)
        } else {
            "The config names no partition, so there is nothing to compare the ports with.".into()
        }
    }

    /// Their number, or `?` if the SA does not tell it.
    pub fn member_count(&self, group: &Group) -> String {
        if self.groups_gap.is_some() { "?".into() } else { group.members.len().to_string() }
    }
}

impl Group {
    pub fn rate(&self) -> String {
        self.megabits.map_or("?".into(), |megabits| format!("{}G", f64::from(megabits) / 1000.0))
    }
}

impl GroupMember {
    pub fn label(&self, fabric: &Fabric) -> String {
        self.port.map_or_else(|| self.guid.to_string(), |port| fabric.label_id(port))
    }

    /// One that is no port of the fabric stands for itself.
    pub fn port_or_guid(&self) -> PortId {
        self.port.unwrap_or(PortId { guid: self.guid, port: 0 })
    }

    pub fn role(&self) -> &'static str {
        if self.receives { "receives" } else { "only sends" }
    }
}

impl Purpose {
    pub fn title(self) -> &'static str {
        match self {
            Self::IpoibBroadcast => "IPoIB broadcast",
            Self::IpoibMulticast => "IPoIB multicast",
            Self::Other => "",
        }
    }
}
