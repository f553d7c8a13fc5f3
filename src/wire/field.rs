//! Field tables: where each field of a layout lies, how it is shown and how the SA matches it.

use std::fmt;
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use super::bits;
use crate::types::codes::{Names, name_of};
use crate::types::{Gid, Guid, Name};

/// How a field's bits are shown and typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Decimal,
    Hex,
    Lid,
    Guid,
    Gid,
    Ipv4,
    /// UTF-8, padded with zeros.
    Text,
    /// A key, which is never shown.
    Secret,
    Choice(Names),
    Flags(Names),
    /// A table of equal entries, each this many bits wide.
    List(usize),
    /// The same, shown in hex.
    HexList(usize),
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

/// A layout's name and its rows.
pub type FieldTable = (&'static str, &'static [Field]);

/// One row of a field table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The name in JSON, in forms and on the command line.
    pub name: &'static str,
    pub offset: usize,
    pub bits: usize,
    pub kind: Kind,
    /// The field's bit in an SA component mask. A list has one for each entry, from this one on.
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
    Words(Vec<String>),
}

impl Value {
    pub fn text(text: impl fmt::Display) -> Self {
        Self::Text(text.to_string().into())
    }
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

    /// The entries of a list, each as a field of its own. Any other field is its own only entry.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = Field> + use<> {
        let whole = *self;
        let entry = match self.kind {
            Kind::List(bits) => Field { bits, kind: Kind::Decimal, ..whole },
            Kind::HexList(bits) => Field { bits, kind: Kind::Hex, ..whole },
            _ => whole,
        };
        (0..whole.bits / entry.bits).map(move |position| Field {
            offset: whole.offset + position * entry.bits,
            mask_bit: whole.mask_bit.and_then(|first| u8::try_from(usize::from(first) + position).ok()),
            ..entry
        })
    }

    /// The field's part of a component mask.
    pub fn mask_bits(&self) -> u64 {
        self.entries().filter_map(|entry| entry.mask_bit).fold(0, |mask, bit| mask | 1 << bit)
    }

    /// The bytes that hold the field.
    pub fn span(&self) -> std::ops::Range<usize> {
        bits::span(self.offset, self.bits)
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
            Kind::Ipv4 => text(Ipv4Addr::from(u32::try_from(code).unwrap_or(u32::MAX)).to_string()),
            Kind::Text => Value::Text(Name::from_padded(&bytes[self.span()])),
            Kind::Secret => text("hidden".into()),
            Kind::Choice(names) => match name_of(names, code) {
                // A name such as an MTU's is a number itself.
                Some(name) => name.parse().map_or_else(|_| text(name.into()), Value::Number),
                None => Value::Number(code),
            },
            Kind::Flags(names) => text(flag_names(names, code)),
            Kind::List(_) => Value::List(self.entries().map(|entry| entry.code(bytes)).collect()),
            Kind::HexList(_) => Value::Words(self.entries().map(|entry| entry.value(bytes).to_string()).collect()),
        }
    }

    /// Writes what a person typed, in the units of [`Self::value`] or as a raw code. A list takes its entries one
    /// at a time. The error says what would have been right.
    pub fn parse_into(&self, text: &str, bytes: &mut [u8]) -> Result<(), String> {
        let code = match self.kind {
            Kind::Secret => return Err("a key is never typed; it comes from the file of keys".into()),
            Kind::Gid => return self.fill(&text.parse::<Gid>()?.0.to_be_bytes(), bytes),
            Kind::Text => return self.fill(text.as_bytes(), bytes),
            Kind::Guid => text.parse::<Guid>()?.0,
            Kind::Choice(names) => self.parse_choice(names, text)?,
            Kind::Flags(names) => self.parse_flags(names, text)?,
            _ => self.parse_plain(text)?,
        };
        bits::write(bytes, self.offset, self.bits, code);
        Ok(())
    }

    /// Copies `value` to the start of the field.
    fn fill(&self, value: &[u8], bytes: &mut [u8]) -> Result<(), String> {
        let Some(room) = bytes[self.span()].get_mut(..value.len()) else {
            return Err(format!("at most {} bytes fit", self.bits / 8));
        };
        room.copy_from_slice(value);
        Ok(())
    }

    fn parse_choice(&self, names: Names, text: &str) -> Result<u64, String> {
        // A rate may be typed without its unit.
        if let Some(code) = code_named(names, text).or_else(|| code_named(names, &format!("{text}G"))) {
            return Ok(code);
        }
        // A decimal number could be mistaken for a size or a rate, so there a raw code is written in hex.
        let is_quantity = names.iter().all(|(_, name)| name.starts_with(|c: char| c.is_ascii_digit()));
        if (!is_quantity || text.starts_with("0x"))
            && let Some(code) = self.number_that_fits(text)
        {
            return Ok(code);
        }
        Err(not_one_of(names, text))
    }

    fn parse_flags(&self, names: Names, text: &str) -> Result<u64, String> {
        let mut flags = 0;
        for part in text.split(['|', ',', '+']).map(str::trim) {
            if part != "none" {
                let flag = code_named(names, part).or_else(|| self.number_that_fits(part));
                flags |= flag.ok_or_else(|| not_one_of(names, part))?;
            }
        }
        Ok(flags)
    }

    /// A number, or for a single bit also yes or no.
    fn parse_plain(&self, text: &str) -> Result<u64, String> {
        const TRUTHS: Names = &[(1, "yes"), (1, "true"), (0, "no"), (0, "false")];
        if let Some(number) = self.number_that_fits(text) {
            return Ok(number);
        }
        if self.bits == 1 {
            return code_named(TRUTHS, text).ok_or_else(|| format!("{text:?} is not one of 0, 1, yes, no"));
        }
        Err(match self.kind {
            Kind::Hex => format!("{text:?} is not a number from 0x0 to {:#x}", self.highest_code()),
            _ => format!("{text:?} is not a number from 0 to {}", self.highest_code()),
        })
    }

    fn number_that_fits(&self, text: &str) -> Option<u64> {
        parse_number(text).filter(|&code| code <= self.highest_code())
    }

    fn highest_code(&self) -> u64 {
        bits::ones(self.bits.min(64))
    }
}

fn code_named(names: Names, text: &str) -> Option<u64> {
    names.iter().find(|(_, name)| same_word(name, text)).map(|&(code, _)| code)
}

fn not_one_of(names: Names, text: &str) -> String {
    let names: Vec<_> = names.iter().map(|&(_, name)| name).collect();
    format!("{text:?} is not one of {}", names.join(", "))
}

/// Decimal, or hex after `0x`.
pub fn parse_number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// Whether two names differ only in case and in what separates their words, as `PortGUID` and `port_guid` do.
pub fn same_word(a: &str, b: &str) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

fn flag_names(names: Names, code: u64) -> String {
    let mut parts = Vec::new();
    let mut unnamed = code;
    for &(bit, name) in names {
        if code & bit != 0 {
            parts.push(name.to_owned());
            unnamed &= !bit;
        }
    }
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
            Self::Words(words) => f.pad(&words.join(" ")),
        }
    }
}
