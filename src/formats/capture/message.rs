//! A captured MAD, which is decoded only when somebody looks at it.

use std::fmt::{self, Write};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::connections;
use super::layouts::{ClassLayout, Details, details_span, notice_details};
use crate::types::{DirectedRoute, Lid};
use crate::wire::Layout;
use crate::wire::field::{Field, FieldTable, Kind, Value};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::{cm, smp};
use crate::wire::mad::{Class, Header, Method, Status};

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

impl Direction {
    /// The source and destination of a message between us and `peer`. A directed route has no LID at either end.
    pub fn ends(self, own: Lid, peer: Lid) -> (Lid, Lid) {
        let own = if peer == Lid::PERMISSIVE { peer } else { own };
        if self == Self::Received { (peer, own) } else { (own, peer) }
    }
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

impl<'a> Section<'a> {
    fn new((title, fields): FieldTable, is_header: bool, bytes: &'a [u8]) -> Self {
        Self { title, is_header, fields, bytes }
    }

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

    pub fn is_reply(&self) -> bool {
        let header = self.header();
        header.method.is_response() || connections::attribute_of(&header).is_some_and(cm::is_reply)
    }

    /// A Send has none, unless it is one of the connection manager's requests.
    pub fn awaits_reply(&self) -> bool {
        let header = self.header();
        match header.method {
            Method::SEND => connections::attribute_of(&header).is_some_and(cm::is_request),
            method => !method.is_response(),
        }
    }

    /// The attribute's name, or its number.
    pub fn attribute(&self) -> String {
        let header = self.header();
        match ClassLayout::of(&header).and_then(|layout| layout.attribute) {
            Some((name, _)) => name.into(),
            None => format!("{:#06x}", header.attribute),
        }
    }

    /// The other end's LID, and a directed SMP's route. For a message from a file that end is the responder.
    pub fn peer_address(&self) -> (Lid, Option<DirectedRoute>) {
        let header = self.header();
        let lid = match self.direction {
            Direction::Received => self.source,
            Direction::Seen if self.is_reply() => self.source,
            _ => self.destination,
        };
        (lid, self.route(&header))
    }

    fn route(&self, header: &Header) -> Option<DirectedRoute> {
        if header.class != Class::DIRECTED || ClassLayout::of(header).is_none() {
            return None;
        }
        let path = self.bytes.get(smp::INITIAL_PATH + 1..)?;
        DirectedRoute::new(path.get(..header.hop_count.into())?)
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
        if let Some(addresses) = connections::addresses(&header, &self.bytes) {
            let _ = write!(text, " to {}", addresses.destination);
        }
        text
    }

    /// A reply's status, or `timeout`, or nothing for a request.
    pub fn outcome(&self) -> String {
        match self.header() {
            _ if self.direction == Direction::TimedOut => "timeout".into(),
            header if self.is_reply() => {
                connections::refusal(&header, &self.bytes).unwrap_or_else(|| header.status.to_string())
            }
            _ => String::new(),
        }
    }

    /// Whether it is a timeout, or a reply with an error.
    pub fn failed(&self) -> bool {
        let header = self.header();
        let refuses = || header.status != Status::OK || connections::refusal(&header, &self.bytes).is_some();
        self.direction == Direction::TimedOut || (self.is_reply() && refuses())
    }

    /// The headers, and then the attribute or each record.
    pub fn sections(&self) -> Vec<Section<'_>> {
        let header = self.header();
        let header_section = |table| Section::new(table, true, &self.bytes);
        let mut sections = vec![header_section(Header::table())];
        let Some(layout) = ClassLayout::of(&header) else { return sections };
        sections.extend(layout.header.map(header_section));

        let Some(attribute) = layout.attribute else { return sections };
        // The data of an SMP that only asks means nothing.
        if header.class.is_smp() && header.method == Method::GET {
            return sections;
        }
        for place in layout.places(&header, &self.bytes) {
            let bytes = &self.bytes[place];
            sections.push(Section::new(attribute, false, bytes));
            if let Some(Details::Known(details)) = notice_details(&header, bytes) {
                sections.push(Section::new(details, false, &bytes[details_span(&header).start..]));
            }
        }
        if let Some(addresses) = connections::addresses(&header, &self.bytes) {
            sections.push(Section::new(addresses.table, false, &self.bytes[addresses.place]));
        }
        sections
    }
}
