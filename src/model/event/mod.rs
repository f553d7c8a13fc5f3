//! The event log. An event holds a typed [`Fact`], whose sentence is made only to be shown.

mod action;
mod adapter;
mod counters;
mod host;
mod manager;
mod phy;
mod sa;
mod sweep;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::types::PortId;
use crate::types::name::printable;
pub use action::*;
pub use adapter::{AdapterChange, AdapterEvent};
pub use counters::*;
pub use host::*;
pub use manager::*;
pub use phy::PhyEvent;
pub use sa::*;
pub use sweep::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    LinkDown,
    LinkUp,
    /// Any other change of the fabric: a node, a name, a rate.
    Topology,
    Sweep,
    /// Elections, quarantine and settings.
    Manager,
    Trap,
    /// Something that an operator did.
    Action,
    Counters,
    Health,
    History,
    Adapter,
    Sa,
    Simulator,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Rises by one with each event of a log.
    pub sequence: u64,
    pub time: SystemTime,
    pub level: Level,
    pub kind: EventKind,
    pub fact: Fact,
    pub ports: Vec<PortId>,
}

impl Event {
    /// One sentence, safe for a terminal.
    pub fn message(&self) -> String {
        printable(&self.fact.to_string()).into_owned()
    }
}

macro_rules! facts {
    ($($area:ident($event:ident),)*) => {
        /// What happened, by the area of the engine that tells of it.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Fact {
            $($area($event),)*
            /// An event read back from the history, as it was worded then.
            Recorded(String),
        }

        impl fmt::Display for Fact {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$area(event) => event.fmt(f),)*
                    Self::Recorded(message) => f.write_str(message),
                }
            }
        }

        $(impl From<$event> for Fact {
            fn from(event: $event) -> Self {
                Self::$area(event)
            }
        })*
    };
}

facts! {
    Action(ActionEvent),
    Counters(CountersEvent),
    Host(HostEvent),
    Manager(ManagerEvent),
    Phy(PhyEvent),
    Sa(SaEvent),
    Sweep(SweepEvent),
}

/// The latest events, oldest first.
#[derive(Clone, Debug, Default)]
pub struct EventLog(VecDeque<Arc<Event>>);

impl EventLog {
    const KEPT: usize = 5000;

    /// Appends the event, and gives it its sequence number.
    pub fn push(&mut self, event: Event) {
        let sequence = self.last_sequence() + 1;
        if self.0.len() == Self::KEPT {
            self.0.pop_front();
        }
        self.0.push_back(Arc::new(Event { sequence, ..event }));
    }

    pub fn last_sequence(&self) -> u64 {
        self.0.back().map_or(0, |event| event.sequence)
    }

    /// The events after the one numbered `sequence`; all of them for 0.
    pub fn since(&self, sequence: u64) -> impl DoubleEndedIterator<Item = &Arc<Event>> + ExactSizeIterator {
        self.0.range(self.0.partition_point(|event| event.sequence <= sequence)..)
    }
}
