//! A captured MAD, which is decoded only when somebody looks at it.

use std::fmt::{self, Write};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::attributes::{self, Table, table};
use crate::types::{DirectedRoute, Lid};
use crate::wire::Layout;
use crate::wire::field::{Field, Kind, Value, parse_number};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{self, SmpHeader};
use crate::wire::mad::{Class, Header, Method, Status};
use crate::wire::sa::SaHeader;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Sent,
    Received,
    /// A request of ours, handed back unanswered. Only its header may be left.
    TimedOut,
    /// Read from a file.
    Seen,
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Sent => "sent",
            Self::Received => "received",
            Self::TimedOut => "timeout",
            Self::Seen => "seen",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// Its place among all that passed the port, or its first frame in a file. Both count from 1.
    pub number: u64,
    pub time: SystemTime,
    pub direction: Direction,
    pub source: Lid,
    pub destination: Lid,
    /// Its whole length. Of a long message the live view keeps only the start.
    pub length: usize,
    /// With every key zeroed.
    pub bytes: Vec<u8>,
}

/// A header, an attribute or a record of a message.
pub struct Section<'a> {
    pub title: &'static str,
    /// It is the MAD's common header or its class's, and no attribute or record.
    pub is_header: bool,
    fields: &'static [Field],
    bytes: &'a [u8],
}

impl Section<'_> {
    /// Each field that the message is long enough to hold, in human units.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, Value)> {
        self.present().map(|field| (field.name, field.value(self.bytes)))
    }

    /// As [`Self::values`], with numbers in place of the names of codes and flags.
    pub fn codes(&self) -> impl Iterator<Item = (&'static str, Value)> {
        self.present().map(|field| match field.kind {
            Kind::Choice(_) | Kind::Flags(_) => (field.name, Value::Number(field.code(self.bytes))),
            _ => (field.name, field.value(self.bytes)),
        })
    }

    fn present(&self) -> impl Iterator<Item = &'static Field> {
        self.fields.iter().filter(|field| field.span().end <= self.bytes.len())
    }
}

impl Message {
    /// All zeros if the message is too short for one.
    pub fn header(&self) -> Header {
        Header::decode(&self.bytes).unwrap_or_default()
    }

    /// The attribute's name, or its number.
    pub fn attribute(&self) -> String {
        let header = self.header();
        attributes::attribute(&header).map_or_else(|| format!("{:#06x}", header.attribute), |(name, _)| name.into())
    }

    /// The other end's LID, and a directed SMP's route. For a message from a file that end is the responder.
    pub fn peer_address(&self) -> (Lid, Option<DirectedRoute>) {
        let header = self.header();
        let lid = match self.direction {
            Direction::Received => self.source,
            Direction::Seen if header.method.is_response() => self.source,
            _ => self.destination,
        };
        let hops = self.bytes.get(smp::INITIAL_PATH + 1..).and_then(|path| path.get(..header.hop_count.into()));
        (lid, hops.and_then(DirectedRoute::new).filter(|_| header.class == Class::DIRECTED))
    }

    /// The other end: `LID 7`, `route 0,1,3` or `LID 7 route 0,3`.
    pub fn peer(&self) -> String {
        let (lid, route) = self.peer_address();
        match route {
            Some(route) if lid.is_unicast() => format!("LID {lid} route {route}"),
            Some(route) => format!("route {route}"),
            None if lid == Lid::PERMISSIVE => "a directed route".into(),
            None => format!("LID {lid}"),
        }
    }

    /// Such as `Get PortInfo 0x3`, where the number is a modifier other than 0.
    pub fn summary(&self) -> String {
        if self.bytes.len() < Header::SIZE {
            return format!("{} bytes, too short for a MAD", self.bytes.len());
        }
        let header = self.header();
        let mut text = format!("{} {}", header.method, self.attribute());
        if header.modifier != 0 {
            let _ = write!(text, " {:#x}", header.modifier);
        }
        text
    }

    /// A reply's status, or `timeout`, or nothing for a request.
    pub fn outcome(&self) -> String {
        match self.header() {
            _ if self.direction == Direction::TimedOut => "timeout".into(),
            header if header.method.is_response() => header.status.to_string(),
            _ => String::new(),
        }
    }

    /// Whether it is a timeout, or a reply with an error.
    pub fn failed(&self) -> bool {
        let header = self.header();
        self.direction == Direction::TimedOut || header.method.is_response() && header.status != Status::OK
    }

    /// The headers, and then the attribute or each record.
    pub fn sections(&self) -> Vec<Section<'_>> {
        let header = self.header();
        let section =
            |(title, fields): Table, at: usize| Section { title, is_header: at == 0, fields, bytes: &self.bytes[at..] };
        let mut sections = vec![section(table::<Header>(), 0)];
        match header.class {
            Class::SUBNET | Class::DIRECTED => sections.push(section(table::<SmpHeader>(), 0)),
            Class::SA => sections.push(section(table::<SaHeader>(), 0)),
            _ => {}
        }
        // The data of an SMP that only asks means nothing.
        if let Some(table) =
            attributes::attribute(&header).filter(|_| !(header.class.is_smp() && header.method == Method::GET))
        {
            for at in attributes::places(&header, &self.bytes) {
                sections.push(section(table, at));
                sections.extend(attributes::details(&header, &self.bytes, at).map(|(table, at)| section(table, at)));
            }
        }
        sections
    }
}

/// Words that must all match, in any case. `FIELD=VALUE` matches a field exactly, `peer=` the LID or route of the
/// other end, and `error` a failure. Any other word is looked for in the class, summary, direction, peer and outcome.
/// `!` before a word reverses it.
pub struct Filter(Vec<(bool, String)>);

impl Filter {
    pub fn new(text: &str) -> Self {
        let word = |word: &str| (!word.starts_with('!'), word.trim_start_matches('!').to_lowercase());
        Self(text.split_whitespace().map(word).filter(|(_, word)| !word.is_empty()).collect())
    }

    pub fn admits(&self, message: &Message) -> bool {
        self.0.iter().all(|(wanted, word)| matches(word, message) == *wanted)
    }
}

fn matches(word: &str, message: &Message) -> bool {
    match word.split_once('=') {
        Some(("peer", wanted)) => message.peer().split(' ').any(|part| part == wanted),
        Some((field, wanted)) => message.sections().iter().any(|section| {
            section.values().chain(section.codes()).any(|(name, value)| {
                let shown = || value.to_string().to_lowercase();
                name == field
                    && (shown() == wanted || parse_number(wanted).is_some_and(|n| parse_number(&shown()) == Some(n)))
            })
        }),
        None if word == "error" => message.failed(),
        None => {
            let (class, direction) = (message.header().class, message.direction);
            let line = format!("{class} {} {direction} {} {}", message.summary(), message.peer(), message.outcome());
            line.to_lowercase().contains(word)
        }
    }
}
