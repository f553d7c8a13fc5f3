//! The same query as infiniband-diags' saquery takes it.

use super::query::Query;
use crate::types::FabricKind;
use crate::wire::field::{Field, Kind};
use crate::wire::sa::{McMemberRecord, PathRecord, path};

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
        if self.record.dialect != FabricKind::InfiniBand {
            return None;
        }
        let mut line = Line::new(self);
        line.add_arguments(arguments(self.record.name)?);
        if self.record.is::<PathRecord>() || self.record.is::<McMemberRecord>() {
            line.add_options();
        }
        (line.unspoken_bits == 0).then(|| line.words.join(" "))
    }
}

struct Line<'a> {
    query: &'a Query,
    words: Vec<String>,
    /// The bits of the mask that the words do not express yet.
    unspoken_bits: u64,
}

impl<'a> Line<'a> {
    fn new(query: &'a Query) -> Self {
        let mut mask = query.mask;
        if query.record.is::<PathRecord>() {
            // saquery sets both bits of the service id by one option.
            mask = mask.without(&[path::bit::SERVICE_ID + 1]);
        }
        Self { query, words: vec!["saquery".into(), query.record.aliases[0].into()], unspoken_bits: mask.0 }
    }

    /// A lone slash holds the place of an argument that says nothing.
    fn add_arguments(&mut self, arguments: &[&[&str]]) {
        for names in arguments {
            let mut parts = Vec::new();
            for name in *names {
                parts.push(self.take_field(name).map(|field| self.text(field)).unwrap_or_default());
            }
            let word = parts.join("/").trim_end_matches('/').to_owned();
            self.words.push(if word.is_empty() { "/".into() } else { word });
        }
        while self.words.pop_if(|word| word == "/").is_some() {}
    }

    fn add_options(&mut self) {
        let template = &self.query.template;
        for (name, option) in OPTIONS {
            let Some(field) = self.take_field(name) else { continue };
            let value = match self.take_field(&format!("{name}_selector")) {
                // saquery takes the whole byte, with the selector in its top two bits.
                Some(selector) => format!("{:#x}", selector.code(template) << 6 | field.code(template)),
                None => self.text(field),
            };
            self.words.push(format!("--{option} {value}"));
        }
    }

    /// None if the query does not give it.
    fn take_field(&mut self, name: &str) -> Option<&'static Field> {
        let field = self.query.record.field(name)?;
        let is_given = self.unspoken_bits & field.mask_bits() != 0;
        self.unspoken_bits &= !field.mask_bits();
        is_given.then_some(field)
    }

    fn text(&self, field: &Field) -> String {
        match field.kind {
            Kind::Gid | Kind::Hex => field.value(&self.query.template).to_string(),
            _ => field.code(&self.query.template).to_string(),
        }
    }
}
