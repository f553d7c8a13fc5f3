//! The fields of a query as a person fills them in: names for addresses, human units, and selectors folded in.

use super::{Problem, Query};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Gid, PKey};
use crate::wire::bits;
use crate::wire::field::{Field, Kind, parse_number, same_word};
use crate::wire::sa::multicast::{LINK_LOCAL, broadcast_gid};
use crate::wire::sa::{MultiPathRecord, PathRecord, PortInfoRecord, RecordType, Selector};

/// One line of a form, and one FIELD of `fabtop query`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Input {
    pub name: &'static str,
    field: &'static Field,
    role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Plain,
    /// Its value is bounded by this selector.
    Bounded(&'static Field),
    /// It counts GIDs, which follow the record.
    Gids,
}

/// Something that could be typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    pub text: String,
    pub about: String,
}

impl Input {
    /// A record's inputs, the most used first.
    pub fn of(record: &RecordType) -> Vec<Self> {
        let input = |field: &'static Field| {
            let (name, role) = match field.name {
                "sgid_count" => ("sgid", Role::Gids),
                "dgid_count" => ("dgid", Role::Gids),
                // Whoever asks for the ports at a LID means this one, and not the copy that only end ports hold.
                "end_port_lid" => ("lid", Role::Plain),
                "lid" if record.is::<PortInfoRecord>() => return None,
                name if name.ends_with("_selector") || field.kind == Kind::Secret => return None,
                name => (name, record.field(&format!("{name}_selector")).map_or(Role::Plain, Role::Bounded)),
            };
            field.mask_bit.map(|_| Self { name, field, role })
        };
        let mut inputs: Vec<Self> = record.fields().iter().filter_map(input).collect();
        let column = |input: &Self| record.columns.iter().position(|&name| name == input.field.name);
        inputs.sort_by_key(|input| (input.role != Role::Gids, column(input).unwrap_or(usize::MAX)));
        inputs
    }

    /// The input that `name` stands for. The error lists the right ones.
    pub fn named(record: &RecordType, name: &str) -> Result<Self, String> {
        let inputs = Self::of(record);
        let has_ends = record.is::<PathRecord>() || record.is::<MultiPathRecord>();
        let found = match name {
            "from" if has_ends => inputs.first(),
            "to" if has_ends => inputs.get(1),
            _ => inputs.iter().find(|input| same_word(input.name, name) || same_word(input.field.name, name)),
        };
        found.copied().ok_or_else(|| match &inputs.iter().map(|input| input.name).collect::<Vec<_>>()[..] {
            [] => format!("{} takes no fields", record.name),
            names => format!("{} has no field {name:?}: use {}", record.name, names.join(", ")),
        })
    }

    /// What may be typed, in a few words.
    pub fn hint(&self) -> String {
        let listed = |names: &[(u64, &str)]| names.iter().map(|name| name.1).collect::<Vec<_>>().join(", ");
        let values = match self.field.kind {
            _ if self.role == Role::Gids => "names or GIDs, with commas between".into(),
            _ if self.name == "mgid" => "a group's GID, or broadcast".into(),
            Kind::Lid => "a name, LID or GUID".into(),
            Kind::Guid => "a name or GUID".into(),
            Kind::Gid => "a name or GID".into(),
            Kind::Text => "the whole text".into(),
            Kind::Choice(names) if names.len() > 8 => format!("{} to {}", names[0].1, names[names.len() - 1].1),
            Kind::Choice(names) | Kind::Flags(names) => listed(names),
            Kind::List(_) | Kind::HexList(_) => "entries with commas between; an empty one matches any".into(),
            _ if self.field.bits == 1 => "yes, no".into(),
            Kind::Hex => format!("0x0 to {:#x}", bits::ones(self.field.bits)),
            _ => format!("0 to {}", bits::ones(self.field.bits.min(64))),
        };
        if matches!(self.role, Role::Bounded(_)) { format!("{values}; also >X, <X, best") } else { values }
    }

    /// Up to `most` values that go on from what has been typed, the closest first.
    pub fn complete(&self, typed: &str, fabric: &Fabric, most: usize) -> Vec<Completion> {
        let start = match self.role {
            Role::Gids => typed.rfind(',').map_or(0, |comma| comma + 1),
            Role::Bounded(_) => usize::from(typed.starts_with(['>', '<'])),
            Role::Plain => 0,
        };
        let (kept, part) = (&typed[..start], typed[start..].trim().to_lowercase());
        let word = |text: &str| Completion { text: text.into(), about: String::new() };
        let starting = |text: &&str| text.to_lowercase().starts_with(&part);
        let mut found: Vec<Completion> = match self.field.kind {
            _ if self.name == "mgid" => Some("broadcast").filter(starting).map(word).into_iter().collect(),
            Kind::Choice(names) | Kind::Flags(names) => {
                names.iter().map(|name| name.1).filter(starting).map(word).take(most).collect()
            }
            Kind::Lid | Kind::Guid | Kind::Gid => self.complete_port(&part, fabric, most),
            _ if self.role == Role::Gids || self.name == "description" => self.complete_port(&part, fabric, most),
            _ => Vec::new(),
        };
        found.iter_mut().for_each(|completion| completion.text.insert_str(0, kept));
        found
    }

    fn complete_port(&self, part: &str, fabric: &Fabric, most: usize) -> Vec<Completion> {
        let closeness = |at: PortRef| {
            let (name, port) = (fabric[at.node].name.raw().to_lowercase(), &fabric[at]);
            let guids = [port.guid, fabric[at.node].guid];
            let by_number = match part.strip_prefix("0x") {
                Some(digits) => guids.iter().any(|guid| format!("{:016x}", guid.0).contains(digits)),
                None => part.starts_with(|c: char| c.is_ascii_digit()) && port.lid.to_string().starts_with(part),
            };
            let exact = part.parse() == Ok(port.lid.0) || name.split(' ').next() == Some(part);
            [exact, name.starts_with(part), by_number, name.contains(part)].iter().position(|&hit| hit)
        };
        let mut found: Vec<_> = fabric
            .end_ports()
            .filter_map(|(at, _)| Some((closeness(at)?, at.number == 0, fabric[at.node].name.raw(), at)))
            .collect();
        if found.len() > most {
            found.select_nth_unstable(most);
            found.truncate(most);
        }
        found.sort_unstable();
        let completion = |at: PortRef| {
            let (port, label) = (&fabric[at], fabric.node_label(at.node));
            let names_it = |text: &String| !text.contains(',') && fabric.resolve_port(text) == Ok(at);
            let text = match self.field.kind {
                Kind::Text => Some(fabric[at.node].description.raw().to_owned()),
                _ => [label.clone(), fabric.label(at)].into_iter().find(names_it),
            };
            match text {
                Some(text) => Completion { text, about: format!("LID {}  {}", port.lid, port.guid) },
                None => Completion { text: port.guid.to_string(), about: format!("LID {}  {label}", port.lid) },
            }
        };
        found.into_iter().map(|(.., at)| completion(at)).collect()
    }

    /// Writes a typed value into a query's template and mask.
    pub(super) fn fill(&self, text: &str, fabric: &Fabric, query: &mut Query) -> Result<(), Problem> {
        let problem = |why, unresolved| Problem { field: self.name, why, unresolved };
        let put = |field: &Field, text: &str, query: &mut Query| {
            query.mask.0 |= field.mask_bits();
            field.parse_into(text, &mut query.template).map_err(|why| problem(why, false))
        };
        let resolve = |kind, text| self.resolve(kind, text, fabric).map_err(|why| problem(why, true));
        match (self.role, self.field.kind) {
            (Role::Gids, _) => {
                let ends: Vec<&str> = text.split(',').map(str::trim).collect();
                put(self.field, &ends.len().to_string(), query)?;
                for end in ends {
                    let gid: Gid = resolve(Kind::Gid, end)?.parse().map_err(|why| problem(why, false))?;
                    query.template.extend(gid.0.to_be_bytes());
                }
                Ok(())
            }
            (Role::Bounded(selector), _) => {
                let (how, value) = match text.split_at_checked(1) {
                    Some((">", value)) => (Selector::ABOVE, value),
                    Some(("<", value)) => (Selector::BELOW, value),
                    // An SA checks the value even where it does not use it, and 2 is valid in each such field.
                    _ if same_word(text, "best") => (Selector::BEST, "0x2"),
                    _ => (Selector::EXACTLY, text),
                };
                put(selector, &how.to_string(), query)?;
                put(self.field, value.trim(), query)
            }
            (_, Kind::List(_) | Kind::HexList(_)) => {
                let room = self.field.entries().len();
                if text.split(',').count() > room {
                    return Err(problem(format!("it has only {room} entries"), false));
                }
                let entries = self.field.entries().zip(text.split(',').map(str::trim));
                entries.filter(|(_, text)| !text.is_empty()).try_for_each(|(entry, text)| put(&entry, text, query))
            }
            (_, kind) => put(self.field, &resolve(kind, text)?, query),
        }
    }

    /// Turns a node's name into the kind of address that the field holds. Anything else stays as it is.
    fn resolve(&self, kind: Kind, text: &str, fabric: &Fabric) -> Result<String, String> {
        let is_hex = text.starts_with("0x") || text.starts_with("0X");
        let port = || fabric.resolve_port(text).map(|at| fabric[at.node].end_port(at.number));
        Ok(match kind {
            _ if self.name == "mgid" && same_word(text, "broadcast") => {
                broadcast_gid(PKey::DEFAULT, LINK_LOCAL).to_string()
            }
            _ if self.name == "mgid" => text.into(),
            Kind::Lid if parse_number(text).is_none_or(|number| is_hex && number > 0xffff) => port()?.lid.to_string(),
            Kind::Guid if !is_hex && self.name == "node_guid" => fabric[fabric.resolve_node(text)?].guid.to_string(),
            Kind::Guid if !is_hex && self.name == "system_guid" => {
                fabric[fabric.resolve_node(text)?].system_guid.to_string()
            }
            Kind::Guid if !is_hex => port()?.guid.to_string(),
            Kind::Gid if text.parse::<Gid>().is_err() => Gid::new(Gid::DEFAULT_PREFIX, port()?.guid).to_string(),
            _ => text.into(),
        })
    }
}
