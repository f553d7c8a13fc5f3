//! The fields of a query as a person fills them in: names for addresses, human units, and selectors folded in.

use super::completion::{self, Completion};
use super::query::Query;
use crate::model::fabric::Fabric;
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

/// What is wrong with a field's value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {why}")]
pub struct Problem {
    pub field: &'static str,
    pub why: String,
    /// It is a name that the fabric does not resolve.
    pub unresolved: bool,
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
        if let Some(&input) = found {
            return Ok(input);
        }
        if inputs.is_empty() {
            return Err(format!("{} takes no fields", record.name));
        }
        let names: Vec<&str> = inputs.iter().map(|input| input.name).collect();
        Err(format!("{} has no field {name:?}: use {}", record.name, names.join(", ")))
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
        let last_value_start = match self.role {
            Role::Gids => typed.rfind(',').map_or(0, |comma| comma + 1),
            Role::Bounded(_) => usize::from(typed.starts_with(['>', '<'])),
            Role::Plain => 0,
        };
        let (kept, last_value) = typed.split_at(last_value_start);
        let part = last_value.trim().to_lowercase();
        let mut found = match self.field.kind {
            _ if self.name == "mgid" => completion::words(["broadcast"], &part, most),
            Kind::Choice(names) | Kind::Flags(names) => {
                completion::words(names.iter().map(|&(_, name)| name), &part, most)
            }
            Kind::Text if self.name == "description" => completion::descriptions(fabric, &part, most),
            Kind::Lid | Kind::Guid | Kind::Gid => completion::ports(fabric, &part, most),
            _ if self.role == Role::Gids => completion::ports(fabric, &part, most),
            _ => Vec::new(),
        };
        for completion in &mut found {
            completion.text.insert_str(0, kept);
        }
        found
    }

    /// Writes a typed value into a query's template and mask.
    pub(super) fn fill(&self, text: &str, fabric: &Fabric, query: &mut Query) -> Result<(), Problem> {
        match (self.role, self.field.kind) {
            (Role::Gids, _) => self.fill_gids(text, fabric, query),
            (Role::Bounded(selector), _) => self.fill_bounded(selector, text, query),
            (Role::Plain, Kind::List(_) | Kind::HexList(_)) => self.fill_list(text, query),
            (Role::Plain, kind) => self.put(self.field, &self.resolve(kind, text, fabric)?, query),
        }
    }

    fn fill_gids(&self, text: &str, fabric: &Fabric, query: &mut Query) -> Result<(), Problem> {
        let ends: Vec<&str> = text.split(',').map(str::trim).collect();
        self.put(self.field, &ends.len().to_string(), query)?;
        for end in ends {
            let gid: Gid = self.resolve(Kind::Gid, end, fabric)?.parse().map_err(|why| self.bad_value(why))?;
            query.template.extend(gid.0.to_be_bytes());
        }
        Ok(())
    }

    fn fill_bounded(&self, selector_field: &Field, text: &str, query: &mut Query) -> Result<(), Problem> {
        let (selector, value) = match text.split_at_checked(1) {
            Some((">", value)) => (Selector::ABOVE, value),
            Some(("<", value)) => (Selector::BELOW, value),
            // An SA checks the value even where it does not use it, and 2 is valid in each such field.
            _ if same_word(text, "best") => (Selector::BEST, "0x2"),
            _ => (Selector::EXACTLY, text),
        };
        self.put(selector_field, &selector.to_string(), query)?;
        self.put(self.field, value.trim(), query)
    }

    fn fill_list(&self, text: &str, query: &mut Query) -> Result<(), Problem> {
        let entries = self.field.entries();
        if text.split(',').count() > entries.len() {
            return Err(self.bad_value(format!("it has only {} entries", entries.len())));
        }
        for (entry, text) in entries.zip(text.split(',').map(str::trim)) {
            if !text.is_empty() {
                self.put(&entry, text, query)?;
            }
        }
        Ok(())
    }

    fn put(&self, field: &Field, text: &str, query: &mut Query) -> Result<(), Problem> {
        query.mask.0 |= field.mask_bits();
        field.parse_into(text, &mut query.template).map_err(|why| self.bad_value(why))
    }

    fn bad_value(&self, why: String) -> Problem {
        Problem { field: self.name, why, unresolved: false }
    }

    /// Turns a node's name into the kind of address that the field holds. Anything else stays as it is.
    fn resolve(&self, kind: Kind, text: &str, fabric: &Fabric) -> Result<String, Problem> {
        let unresolved = |why| Problem { field: self.name, why, unresolved: true };
        let node = || fabric.resolve_node(text).map(|id| &fabric[id]).map_err(unresolved);
        let port = || fabric.resolve_port(text).map(|at| fabric[at.node].end_port(at.number)).map_err(unresolved);
        let is_hex = text.starts_with("0x") || text.starts_with("0X");
        // A hex number that is too long for a LID is a GUID.
        let is_lid = parse_number(text).is_some_and(|number| !is_hex || number <= 0xffff);
        Ok(match (kind, self.name) {
            (_, "mgid") if same_word(text, "broadcast") => broadcast_gid(PKey::DEFAULT, LINK_LOCAL).to_string(),
            (_, "mgid") => text.into(),
            (Kind::Lid, _) if !is_lid => port()?.lid.to_string(),
            (Kind::Guid, "node_guid") if !is_hex => node()?.guid.to_string(),
            (Kind::Guid, "system_guid") if !is_hex => node()?.system_guid.to_string(),
            (Kind::Guid, _) if !is_hex => port()?.guid.to_string(),
            (Kind::Gid, _) if text.parse::<Gid>().is_err() => Gid::new(Gid::DEFAULT_PREFIX, port()?.guid).to_string(),
            _ => text.into(),
        })
    }
}
