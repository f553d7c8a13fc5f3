//! What a verdict rests on, and what could not be seen. "No findings" promises no more than this.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::phy::{Part, Unavailable};
use crate::model::units::{counted, span};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// For how much of the window counters have really been read.
    pub watched: Duration,
    pub hosts: usize,
    pub cables: usize,
    pub blind_spots: Vec<BlindSpot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum BlindSpot {
    /// The fabric may have changed since the last sweep that succeeded.
    SweepsFail {
        cause: String,
    },
    Unexplored {
        ports: usize,
    },
    Uncounted {
        ports: usize,
    },
    Saturated {
        ports: usize,
    },
    UnnamedAdapters {
        adapters: usize,
    },
    /// For a chassis, `ports` counts switches.
    Physical {
        part: Part,
        why: Unavailable,
        ports: usize,
    },
    /// Our port sends no SMPs.
    OnlyWhatTheSaShows,
    NoEarlierRun,
    Routes,
    OutsideThePlan {
        cables: usize,
    },
}

impl fmt::Display for BlindSpot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SweepsFail { cause } => write!(f, "changes since the sweeps began to fail ({cause})"),
            Self::Unexplored { ports } => write!(f, "what is behind {}", counted(*ports, "port")),
            Self::Uncounted { ports } => write!(f, "the counters of {}", counted(*ports, "port")),
            Self::Saturated { ports } => write!(f, "new errors at {} with a full counter", counted(*ports, "port")),
            Self::UnnamedAdapters { adapters } => {
                write!(f, "the hosts of {} with no name", counted(*adapters, "adapter"))
            }
            Self::Physical { part, why, ports } => match part {
                Part::BitErrors => write!(f, "the bit error rates of {} ({why})", counted(*ports, "port")),
                Part::Module => write!(f, "the light and heat of {} ({why})", counted(*ports, "port")),
                Part::Chassis => write!(f, "the heat, fans and power of {} ({why})", counted(*ports, "device")),
            },
            Self::OnlyWhatTheSaShows => f.write_str("whatever the SA hides"),
            Self::NoEarlierRun => f.write_str("cables lost before this run, unless their peers show it"),
            Self::Routes => f.write_str("the forwarding tables (--routes)"),
            Self::OutsideThePlan { cables } => {
                write!(f, "whether {} outside the plan should be there", counted(*cables, "cable"))
            }
        }
    }
}

impl Coverage {
    /// `on 8 hosts and 16 cables in 40 s`
    pub fn extent(&self) -> String {
        let cables = counted(self.cables, "cable");
        let hosts = counted(self.hosts, "host");
        if self.watched.is_zero() {
            return format!("on {hosts} and {cables}, with no errors counted yet");
        }
        format!("on {hosts} and {cables} in {}", span(self.watched))
    }

    /// One sentence, or None if everything was seen.
    pub fn unseen(&self) -> Option<String> {
        let spots: Vec<String> = self.blind_spots.iter().map(ToString::to_string).collect();
        (!spots.is_empty()).then(|| format!("Not seen: {}.", spots.join("; ")))
    }
}
