//! The same query as infiniband-diags' saquery takes it.

use super::Query;
use crate::wire::field::{Field, Kind};
use crate::wire::sa::path;

/// saquery's options for paths and for group members, by field.
const OPTIONS: [(&str, &str); 21] = [
    ("slid", "slid"),
    ("dlid", "dlid"),
    ("sgid", "sgid"),
    ("dgid", "dgid"),
    ("mgid", "mgid"),
    ("mlid", "mlid"),
    ("port_gid", "gid"),
    ("mtu", "mtu"),
    ("rate", "rate"),
    ("lifetime", "pkt_lifetime"),
    ("sl", "sl"),
    ("pkey", "pkey"),
    ("qkey", "qkey"),
    ("reversible", "reversible"),
    ("num_paths", "numb_path"),
    ("qos_class", "qos_class"),
    ("traffic_class", "tclass"),
    ("flow_label", "flow_label"),
    ("hop_limit", "hop_limit"),
    ("join_state", "join_state"),
    ("service_id", "service_id"),
];

/// The arguments that saquery takes for the other records. The fields of one are joined by slashes.
fn arguments(record: &str) -> Option<&'static [&'static [&'static str]]> {
    Some(match record {
        "node" | "switchinfo" | "sminfo" => &[&["lid"]],
        "portinfo" => &[&["end_port_lid", "port", "options"]],
        "link" => &[&["from_lid", "from_port"], &["to_lid", "to_port"]],
        "sl2vl" => &[&["lid", "in_port", "out_port"]],
        "pkey" | "vlarb" => &[&["lid", "port", "block"]],
        "lft" | "guidinfo" => &[&["lid", "block"]],
        "mft" => &[&["lid", "position", "block"]],
        "informinfo" => &[&["subscriber_gid"]],
        "multipath" => return None,
        _ => &[],
    })
}

impl Query {
    /// None if saquery cannot ask this.
    pub fn saquery_line(&self) -> Option<String> {
        let record = self.record;
        let mut left = self.mask.0 & !(u64::from(record.name == "path") << (path::bit::SERVICE_ID + 1));
        let mut take = |name: &str| {
            let field = record.field(name).filter(|field| left & field.mask_bits() != 0)?;
            left &= !field.mask_bits();
            Some(field)
        };
        let mut words = vec!["saquery".to_owned(), record.aliases[0].to_owned()];
        for fields in arguments(record.name)? {
            let parts: Vec<String> =
                fields.iter().map(|name| take(name).map(|field| self.text(field)).unwrap_or_default()).collect();
            let word = parts.join("/").trim_end_matches('/').to_owned();
            words.push(if word.is_empty() { "/".into() } else { word });
        }
        while words.pop_if(|word| word == "/").is_some() {}
        for (name, option) in OPTIONS.iter().filter(|_| matches!(record.name, "path" | "mcmember")) {
            let Some(field) = take(name) else { continue };
            words.push(match take(&format!("{name}_selector")) {
                Some(how) => format!("--{option} {:#x}", how.code(&self.template) << 6 | field.code(&self.template)),
                None => format!("--{option} {}", self.text(field)),
            });
        }
        (left == 0).then(|| words.join(" "))
    }

    fn text(&self, field: &Field) -> String {
        match field.kind {
            Kind::Gid | Kind::Hex => field.value(&self.template).to_string(),
            _ => field.code(&self.template).to_string(),
        }
    }
}
