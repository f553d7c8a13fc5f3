//! The records that an operator can ask for, by name.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::inform::InformInfoRecord;
use super::multicast::McMemberRecord;
use super::path::{MultiPathRecord, PathRecord};
use super::records::*;
use super::service::ServiceRecord;
use crate::wire::Attribute;
use crate::wire::field::{Field, same_word};
use crate::wire::mad::{ClassPortInfo, Method};

/// A kind of record.
#[derive(Debug)]
pub struct RecordType {
    /// As typed after `fabtop query`.
    pub name: &'static str,
    /// As saquery and the standard call it.
    pub aliases: [&'static str; 2],
    pub about: &'static str,
    pub id: u16,
    pub size: usize,
    /// The fields that tell most, for a table and for the top of a form.
    pub columns: &'static [&'static str],
    table: fn() -> &'static [Field],
}

const fn record<R: Attribute>(
    name: &'static str,
    aliases: [&'static str; 2],
    about: &'static str,
    columns: &'static [&'static str],
) -> RecordType {
    RecordType { name, aliases, about, id: R::ID, size: R::SIZE, columns, table: R::fields }
}

#[rustfmt::skip]
static ALL: [RecordType; 17] = [
    record::<PathRecord>("path", ["PR", "PathRecord"], "paths between ports",
        &["slid", "dlid", "mtu", "rate", "sl", "pkey", "reversible", "sgid", "dgid"]),
    record::<NodeRecord>("node", ["NR", "NodeRecord"], "switches, adapters and routers",
        &["lid", "node_type", "description", "node_guid", "port_guid", "num_ports"]),
    record::<PortInfoRecord>("portinfo", ["PIR", "PortInfoRecord"], "ports and their state",
        &["end_port_lid", "port", "state", "physical_state", "width_active", "speed_active", "ext_speed_active",
          "neighbor_mtu", "capability_mask"]),
    record::<LinkRecord>("link", ["LR", "LinkRecord"], "cables, once in each direction",
        &["from_lid", "from_port", "to_lid", "to_port"]),
    record::<SwitchInfoRecord>("switchinfo", ["SWIR", "SwitchInfoRecord"], "the switches' capacities",
        &["lid", "linear_top", "linear_cap", "multicast_cap", "life_time", "enhanced_port0"]),
    record::<SmInfoRecord>("sminfo", ["SMIR", "SMInfoRecord"], "subnet managers",
        &["lid", "guid", "state", "priority", "activity_count"]),
    record::<McMemberRecord>("mcmember", ["MCMR", "MCMemberRecord"], "multicast groups and their members",
        &["mgid", "mlid", "port_gid", "join_state", "pkey", "mtu", "rate", "sl", "qkey"]),
    record::<ServiceRecord>("service", ["SR", "ServiceRecord"], "advertised services",
        &["name", "id", "gid", "pkey", "lease"]),
    record::<InformInfoRecord>("informinfo", ["IIR", "InformInfoRecord"], "subscriptions to notices",
        &["subscriber_gid", "number", "trap", "notice_type", "gid", "lid_begin", "lid_end"]),
    record::<PKeyTableRecord>("pkey", ["PKTR", "PKeyTableRecord"], "the ports' partition tables",
        &["lid", "port", "block", "pkeys"]),
    record::<LinearForwardingRecord>("lft", ["LFTR", "LFTRecord"], "unicast forwarding tables",
        &["lid", "block", "ports"]),
    record::<MulticastForwardingRecord>("mft", ["MFTR", "MFTRecord"], "multicast forwarding tables",
        &["lid", "position", "block", "port_masks"]),
    record::<SlToVlRecord>("sl2vl", ["SL2VL", "SL2VLTableRecord"], "the VL of each service level",
        &["lid", "in_port", "out_port", "vls"]),
    record::<VlArbitrationRecord>("vlarb", ["VLAR", "VLArbitrationTableRecord"], "the weights of the VLs",
        &["lid", "port", "block", "entries"]),
    record::<GuidInfoRecord>("guidinfo", ["GIR", "GUIDInfoRecord"], "the ports' GUID tables",
        &["lid", "block", "guids"]),
    record::<MultiPathRecord>("multipath", ["MPR", "MultiPathRecord"], "paths between two sets of ports",
        &["num_paths", "mtu", "rate", "sl", "pkey"]),
    record::<ClassPortInfo>("classportinfo", ["CPI", "ClassPortInfo"], "what the SA can do",
        &["class_version", "capability_mask", "capability_mask2", "response_time"]),
];

impl RecordType {
    pub fn all() -> &'static [Self] {
        &ALL
    }

    pub fn with_id(id: u16) -> Option<&'static Self> {
        ALL.iter().find(|record| record.id == id)
    }

    /// By its name, in the singular or the plural, or by an alias. The error lists the names.
    pub fn named(text: &str) -> Result<&'static Self, String> {
        let singular = text.strip_suffix('s').unwrap_or(text);
        let is_named = |record: &&Self| {
            same_word(record.name, singular) || record.aliases.iter().any(|alias| same_word(alias, text))
        };
        ALL.iter().find(is_named).ok_or_else(|| {
            let names: Vec<&str> = ALL.iter().map(|record| record.name).collect();
            format!("{text:?} is not a record: use {}", names.join(", "))
        })
    }

    pub fn fields(&self) -> &'static [Field] {
        (self.table)()
    }

    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields().iter().find(|field| field.name == name)
    }

    pub fn is<R: Attribute>(&self) -> bool {
        self.id == R::ID
    }

    /// The method that asks for it.
    pub fn method(&self) -> Method {
        match self.id {
            ClassPortInfo::ID => Method::GET,
            MultiPathRecord::ID => Method::GET_MULTI,
            _ => Method::GET_TABLE,
        }
    }

    /// The kind of record that comes back.
    pub fn answer(&'static self) -> &'static Self {
        if self.is::<MultiPathRecord>() { Self::with_id(PathRecord::ID).unwrap_or(self) } else { self }
    }
}

impl PartialEq for RecordType {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Serialize for RecordType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

impl<'de> Deserialize<'de> for &'static RecordType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        RecordType::named(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_mask_bits_are_unique_and_columns_exist() {
        for record in RecordType::all() {
            assert_eq!(RecordType::named(record.name), Ok(record));
            assert!(record.columns.iter().all(|name| record.field(name).is_some()), "{}", record.name);
            let mut taken = 0;
            for field in record.fields() {
                assert_eq!(record.field(field.name), Some(field), "{} has two", record.name);
                assert_eq!(taken & field.mask_bits(), 0, "{} {}", record.name, field.name);
                taken |= field.mask_bits();
            }
        }
    }
}
