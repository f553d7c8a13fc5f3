//! What the operator should know of one line of opensm.conf.

use std::fmt;

use crate::formats::opensm::Topic;
use crate::types::name::printable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// None for an option that the file leaves at its default.
    pub line: Option<usize>,
    pub option: Option<String>,
    /// None if it is, or could be, a key.
    pub value: Option<String>,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Unsupported(Topic),
    NoOptions,
    Unknown,
    /// OpenSM ignores the line too.
    NotANumber,
    NotTrue,
    OutOfRange {
        least: u64,
        most: u64,
    },
    BadValue {
        example: &'static str,
    },
    QosIsOff,
    NoPartitionsFile,
    NoFile,
    BadFile {
        cause: String,
    },
    Priority,
    KeysOfPorts,
}

impl Reason {
    /// Whether the fabric may behave otherwise under fabtop than it did under OpenSM.
    pub fn bears_on_fabric(&self) -> bool {
        match self {
            Self::Unsupported(topic) => {
                !matches!(topic, Topic::OwnPort | Topic::Pace | Topic::Counters | Topic::Process)
            }
            Self::Unknown | Self::OutOfRange { .. } | Self::BadValue { .. } | Self::NoFile | Self::BadFile { .. } => {
                true
            }
            Self::KeysOfPorts => true,
            Self::NoOptions => false,
            Self::NotANumber | Self::NotTrue | Self::QosIsOff | Self::NoPartitionsFile | Self::Priority => false,
        }
    }

    pub fn topic(&self) -> Option<Topic> {
        if let Self::Unsupported(topic) = self { Some(*topic) } else { None }
    }
}

impl Note {
    /// Such as `line 12: routing_engine ftree`.
    pub fn subject(&self) -> String {
        let place = self.line.map_or("by default".into(), |line| format!("line {line}"));
        let words: Vec<&str> = self.option.iter().chain(&self.value).map(String::as_str).collect();
        if words.is_empty() { place } else { printable(&format!("{place}: {}", words.join(" "))).into_owned() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(topic) => f.write_str(instead(*topic)),
            Self::NoOptions => {
                f.write_str("the file sets no option at all; check that it is the one that OpenSM reads")
            }
            Self::Unknown => f.write_str("this is no option that fabtop knows of, or no space follows its name"),
            Self::NotANumber => f.write_str("OpenSM ignores a value that is no number, and so does the config"),
            Self::NotTrue => {
                f.write_str("OpenSM takes anything but TRUE, in capitals, for FALSE, and so does the config")
            }
            Self::OutOfRange { least, most } => write!(f, "fabtop takes {least} to {most}, so its own default holds"),
            Self::BadValue { example } => write!(f, "expected a value such as {example}, so the default holds"),
            Self::QosIsOff => f.write_str("OpenSM ignores it without `qos TRUE`; if yours runs with -Q, add that line"),
            Self::NoPartitionsFile => f.write_str(
                "there is no such file here, so fabtop keeps the partitions that it finds; --partitions names another",
            ),
            Self::NoFile => f.write_str("there is no such file here; import on OpenSM's host, or add it to the config"),
            Self::BadFile { cause } => write!(f, "fabtop will not start with this file as it is: {cause}"),
            Self::Priority => f.write_str(
                "with it fabtop takes the fabric from a master of lower priority, or of the same and a higher GUID",
            ),
            Self::KeysOfPorts => {
                f.write_str("ports keep their keys from OpenSM's guid2mkey, but fabtop makes none up for a new port")
            }
        }
    }
}

/// What fabtop does about a topic for which it has no setting.
fn instead(topic: Topic) -> &'static str {
    match topic {
        Topic::AdaptiveRouting => "fabtop has no adaptive routing, and refuses a fabric on which it is in use",
        Topic::VirtualPorts => "fabtop has no virtual ports, and refuses a fabric on which they are in use",
        Topic::Sharp => "fabtop does not set SHARP up",
        Topic::Congestion => "fabtop does not set congestion control up",
        Topic::ClassKeys => "fabtop has no keys but the M_Key, the SM_Key and the SA key",
        Topic::Routers => "fabtop does not route across subnets",
        Topic::QosPolicy => "fabtop has no QoS policy: a path gets the SL of its partition",
        Topic::Routing => "fabtop has one routing engine for every shape, and keeps tables that are sound",
        Topic::Links => "fabtop leaves the widths and speeds of links as they are, and limits VLs only for all ports",
        Topic::Lids => "fabtop keeps the LIDs that it finds, and gives a switch only one",
        Topic::Election => "fabtop has one priority, and heeds every SM that has its SM_Key",
        Topic::Health => "fabtop has rules of its own for bad links: see [sm.quarantine]",
        Topic::Sa => "fabtop's SA has no such setting",
        Topic::OwnPort => "choose the port with --device NAME:PORT",
        Topic::Pace => "fabtop paces and repeats its own work, which changes no setting of a device",
        Topic::Counters => "fabtop always reads the counters: see [counters]",
        Topic::Process => "it concerns only OpenSM's own process: its logs, dumps, threads, console or plugins",
        Topic::Carried | Topic::Other => "fabtop has no such setting",
    }
}
