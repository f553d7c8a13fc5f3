//! The records that an operator can ask for, by name.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::inform::InformInfoRecord;
use super::multicast::McMemberRecord;
use super::path::{MultiPathRecord, PathRecord};
use super::records::*;
use super::service::ServiceRecord;
use crate::types::FabricKind;
use crate::wire::Attribute;
use crate::wire::field::{Field, same_word};
use crate::wire::mad::{ClassPortInfo, Method};
use crate::wire::opa::sa as opa;

/// A kind of record.
#[derive(Debug)]
pub struct RecordType {
    /// As typed after `fabtop query`.
    pub name: &'static str,
    /// As saquery and the standard call it.
    pub aliases: [&'static str; 2],
    pub about: &'static str,
    /// Whose layout it has. An Omni-Path SA also serves some of InfiniBand's.
    pub dialect: FabricKind,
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
    RecordType {
        name,
        aliases,
        about,
        dialect: FabricKind::InfiniBand,
        id: R::ID,
        size: R::SIZE,
        columns,
        table: R::fields,
    }
}

const fn omni_path<R: Attribute>(
    name: &'static str,
    aliases: [&'static str; 2],
    about: &'static str,
    columns: &'static [&'static str],
) -> RecordType {
    RecordType { dialect: FabricKind::OmniPath, ..record::<R>(name, aliases, about, columns) }
}

/// Before the name of one of Omni-Path's own records, on the socket.
const OMNI_PATH_PREFIX: &str = "omni-path/";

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

/// The first alias is opasaquery's name, where that differs. opa-fm has paths, groups and services only in
/// InfiniBand's records.
#[rustfmt::skip]
static OMNI_PATH: [RecordType; 24] = [
    record::<PathRecord>("path", ["PR", "PathRecord"], "paths between ports",
        &["slid", "dlid", "mtu", "rate", "sl", "pkey", "reversible", "sgid", "dgid"]),
    omni_path::<opa::NodeRecord>("node", ["NR", "NodeRecord"], "switches and HFIs",
        &["lid", "node_type", "description", "node_guid", "port_guid", "num_ports"]),
    omni_path::<opa::PortInfoRecord>("portinfo", ["PIR", "PortInfoRecord"], "ports and their state",
        &["end_port_lid", "port", "state", "physical_state", "width_active", "downgrade_rx_active", "speed_active",
          "link_down_reason", "capability_mask"]),
    omni_path::<opa::LinkRecord>("link", ["LR", "LinkRecord"], "cables, once in each direction",
        &["from_lid", "from_port", "to_lid", "to_port"]),
    omni_path::<opa::VirtualFabricRecord>("vfinfo", ["VFR", "VirtualFabric"], "virtual fabrics",
        &["index", "name", "pkey", "sl", "security", "qos", "bandwidth_percent", "high_priority"]),
    omni_path::<opa::FabricInfoRecord>("fabricinfo", ["FIR", "FabricInfoRecord"], "how many nodes and links there are",
        &["hfis", "switches", "external_hfi_links", "external_switch_links", "degraded_hfi_links",
          "degraded_switch_links"]),
    omni_path::<opa::SwitchInfoRecord>("switchinfo", ["swinfo", "SwitchInfoRecord"], "the switches' capacities",
        &["lid", "linear_top", "linear_cap", "multicast_cap", "life_time", "enhanced_port0", "adaptive_routing"]),
    omni_path::<opa::SmInfoRecord>("sminfo", ["SMIR", "SMInfoRecord"], "subnet managers",
        &["lid", "guid", "state", "priority", "activity_count", "elapsed_time"]),
    record::<McMemberRecord>("mcmember", ["MCMR", "MCMemberRecord"], "multicast groups and their members",
        &["mgid", "mlid", "port_gid", "join_state", "pkey", "mtu", "rate", "sl", "qkey"]),
    record::<ServiceRecord>("service", ["SR", "ServiceRecord"], "advertised services",
        &["name", "id", "gid", "pkey", "lease"]),
    omni_path::<opa::InformInfoRecord>("informinfo", ["inform", "InformInfoRecord"], "subscriptions to notices",
        &["subscriber_lid", "number", "trap", "notice_type", "gid", "lid_begin", "lid_end"]),
    omni_path::<opa::PKeyTableRecord>("pkey", ["PKTR", "PKeyTableRecord"], "the ports' partition tables",
        &["lid", "port", "block", "pkeys"]),
    omni_path::<opa::LinearForwardingRecord>("lft", ["linfdb", "LFTRecord"], "unicast forwarding tables",
        &["lid", "block", "ports"]),
    omni_path::<opa::MulticastForwardingRecord>("mft", ["mcfdb", "MFTRecord"], "multicast forwarding tables",
        &["lid", "position", "block", "port_masks"]),
    omni_path::<opa::SlToScRecord>("slsc", ["SL2SC", "SL2SCTableRecord"], "the SC of each service level",
        &["lid", "scs"]),
    omni_path::<opa::ScToSlRecord>("scsl", ["SC2SL", "SC2SLTableRecord"], "the service level of each SC",
        &["lid", "sls"]),
    omni_path::<opa::ScToScRecord>("scsc", ["SC2SC", "SC2SCTableRecord"], "how a switch changes SCs",
        &["lid", "in_port", "out_port", "scs"]),
    omni_path::<opa::ScToVltRecord>("scvlt", ["SC2VLt", "SC2VLtTableRecord"], "the VL on which each SC is sent",
        &["lid", "port", "vls"]),
    omni_path::<opa::ScToVlntRecord>("scvlnt", ["SC2VLnt", "SC2VLntTableRecord"], "the same for the neighbour",
        &["lid", "port", "vls"]),
    omni_path::<opa::VlArbitrationRecord>("vlarb", ["VLAR", "VLArbitrationTableRecord"], "the weights of the VLs",
        &["lid", "port", "block", "entries"]),
    omni_path::<opa::BufferControlRecord>("bfrctrl", ["BCT", "BufferControlRecord"], "the credits of the VLs",
        &["lid", "port", "overall_shared_limit", "limits"]),
    omni_path::<opa::CableInfoRecord>("cableinfo", ["CIR", "CableInfoRecord"], "the memory of the cables' modules",
        &["lid", "port", "address", "data"]),
    omni_path::<opa::QuarantinedNodeRecord>("quarantine", ["QNR", "QuarantinedNodeRecord"], "nodes that are kept out",
        &["trusted_lid", "trusted_port", "description", "node_guid", "reasons"]),
    omni_path::<crate::wire::opa::mad::ClassPortInfo>("classportinfo", ["CPI", "ClassPortInfo"], "what the SA can do",
        &["class_version", "capability_mask", "capability_mask2", "response_time"]),
];

impl RecordType {
    /// Those that the SA of such a fabric can be asked for.
    pub fn on(kind: FabricKind) -> &'static [Self] {
        match kind {
            FabricKind::InfiniBand => &ALL,
            FabricKind::OmniPath => &OMNI_PATH,
        }
    }

    pub fn all() -> &'static [Self] {
        &ALL
    }

    pub fn with_id(id: u16) -> Option<&'static Self> {
        ALL.iter().find(|record| record.id == id)
    }

    /// By its name, in the singular or the plural, or by an alias. The error lists the names.
    pub fn named(text: &str) -> Result<&'static Self, String> {
        Self::named_on(FabricKind::InfiniBand, text)
    }

    pub fn named_on(kind: FabricKind, text: &str) -> Result<&'static Self, String> {
        let singular = text.strip_suffix('s').unwrap_or(text);
        let is_named = |record: &&Self| {
            same_word(record.name, singular) || record.aliases.iter().any(|alias| same_word(alias, text))
        };
        Self::on(kind).iter().find(is_named).ok_or_else(|| {
            let names: Vec<&str> = Self::on(kind).iter().map(|record| record.name).collect();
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
        // The two dialects share ids.
        std::ptr::eq(self.fields(), R::fields())
    }

    /// The method that asks for it.
    pub fn method(&self) -> Method {
        match self.id {
            ClassPortInfo::ID | opa::FabricInfoRecord::ID => Method::GET,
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
        self.id == other.id && self.dialect == other.dialect
    }
}

impl Serialize for RecordType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let prefix = if self.dialect == FabricKind::OmniPath { OMNI_PATH_PREFIX } else { "" };
        serializer.collect_str(&format_args!("{prefix}{}", self.name))
    }
}

impl<'de> Deserialize<'de> for &'static RecordType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let record = match text.strip_prefix(OMNI_PATH_PREFIX) {
            Some(name) => RecordType::named_on(FabricKind::OmniPath, name),
            None => RecordType::named(&text),
        };
        record.map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_mask_bits_are_unique_and_columns_exist() {
        for record in ALL.iter().chain(&OMNI_PATH) {
            assert_eq!(RecordType::named_on(record.dialect, record.name), Ok(record));
            assert_eq!(serde_json::from_value::<&RecordType>(serde_json::to_value(record).unwrap()).unwrap(), record);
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
