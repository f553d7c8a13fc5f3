//! Field tables: where each field of a layout lies, how it is shown and how the SA matches it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Gid, Guid, Name, bits};

/// Names for the codes of a field, or for its flag bits.
pub type Names = &'static [(u64, &'static str)];

/// How a field's bits are shown and typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Decimal,
    Hex,
    Lid,
    Guid,
    Gid,
    /// UTF-8, padded with zeros.
    Text,
    /// A key, which is never shown.
    Secret,
    Choice(Names),
    Flags(Names),
    /// A table of equal entries, each this many bits wide.
    List(usize),
}

/// How the SA compares a field of a request with the same field of a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Equal,
    /// Every bit that the request sets is set in the record.
    Contains,
    /// The record's own code decides, as for a selector and its value.
    Special,
}

/// One row of a field table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name in JSON, in forms and on the command line.
    pub name: &'static str,
    pub offset: usize,
    pub bits: usize,
    pub kind: Kind,
    /// The field's bit in an SA component mask.
    pub mask_bit: Option<u8>,
    pub rule: Rule,
}

/// A field's value in human units.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Number(u64),
    Text(Name),
    List(Vec<u64>),
}

impl Field {
    pub const fn mask(mut self, bit: u8) -> Self {
        self.mask_bit = Some(bit);
        self
    }

    pub const fn kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    pub const fn hex(self) -> Self {
        self.kind(Kind::Hex)
    }

    pub const fn rule(mut self, rule: Rule) -> Self {
        self.rule = rule;
        self
    }

    /// The bytes that hold the field.
    pub fn span(&self) -> std::ops::Range<usize> {
        self.offset / 8..(self.offset + self.bits).div_ceil(8)
    }

    /// The raw code of a field of at most 64 bits. `bytes` is a whole encoded layout.
    pub fn code(&self, bytes: &[u8]) -> u64 {
        bits::read(bytes, self.offset, self.bits.min(64))
    }

    /// The field in human units. `bytes` is a whole encoded layout.
    pub fn value(&self, bytes: &[u8]) -> Value {
        let code = self.code(bytes);
        let text = |text: String| Value::Text(text.into());
        match self.kind {
            Kind::Decimal | Kind::Lid => Value::Number(code),
            Kind::Hex => text(format!("0x{code:0digits$x}", digits = self.bits.div_ceil(4))),
            Kind::Guid => text(Guid(code).to_string()),
            Kind::Gid => text(Gid::new(code, Guid(bits::read(bytes, self.offset + 64, 64))).to_string()),
            Kind::Text => Value::Text(Name::from_padded(&bytes[self.span()])),
            Kind::Secret => text("hidden".into()),
            Kind::Choice(names) => name_of(names, code).map_or(Value::Number(code), |name| text(name.into())),
            Kind::Flags(names) => text(flag_names(names, code)),
            Kind::List(each) => {
                Value::List((0..self.bits / each).map(|i| bits::read(bytes, self.offset + i * each, each)).collect())
            }
        }
    }
}

pub fn name_of(names: Names, code: u64) -> Option<&'static str> {
    names.iter().find(|(known, _)| *known == code).map(|(_, name)| *name)
}

fn flag_names(names: Names, code: u64) -> String {
    let unnamed = names.iter().fold(code, |rest, (bit, _)| rest & !bit);
    let mut parts: Vec<String> =
        names.iter().filter(|(bit, _)| code & bit != 0).map(|(_, name)| (*name).to_owned()).collect();
    if unnamed != 0 {
        parts.push(format!("{unnamed:#x}"));
    }
    if parts.is_empty() { "none".into() } else { parts.join("|") }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
            Self::List(entries) => f.pad(&entries.iter().map(u64::to_string).collect::<Vec<_>>().join(" ")),
        }
    }
}
