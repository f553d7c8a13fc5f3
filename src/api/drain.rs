//! Whether a drained link can be pulled yet.

use std::fmt;

use super::counters::PortCounters;
use super::status::Status;
use crate::model::fabric::{Drain, Fabric};
use crate::model::units;
use crate::types::PortId;

/// A drained link still carries the management packets for its own switches, which stay far below this.
const QUIET_BYTES_PER_SECOND: f64 = 250_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readiness {
    /// The manager's last sweep has not ended well, so routes may remain.
    RoutesUnconfirmed,
    /// It is the only way left between some adapters.
    StillNeeded,
    Unmeasured,
    /// Bytes a second, in its busier direction.
    Carries(f64),
    Safe,
    Down,
}

impl Readiness {
    /// `counters` are those of the port.
    pub fn of(fabric: &Fabric, status: &Status, port: PortId, counters: Option<&PortCounters>) -> Self {
        let Some(port) = fabric.find(port).map(|at| &fabric[at]).filter(|port| port.is_up()) else { return Self::Down };
        let has_swept_well =
            status.failure.is_none() && status.last_sweep.as_ref().is_some_and(|it| it.has_set_routes());
        let traffic = counters.and_then(|counters| Some(counters.traffic.xmit?.max(counters.traffic.rcv?)));
        match (port.drain, traffic) {
            (Some(Drain::StillNeeded), _) => Self::StillNeeded,
            (None, _) => Self::RoutesUnconfirmed,
            _ if !has_swept_well => Self::RoutesUnconfirmed,
            (_, None) => Self::Unmeasured,
            (_, Some(bytes)) if bytes > QUIET_BYTES_PER_SECOND => Self::Carries(bytes),
            _ => Self::Safe,
        }
    }

    pub fn can_be_pulled(self) -> bool {
        matches!(self, Self::Safe | Self::Down)
    }
}

impl fmt::Display for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RoutesUnconfirmed => f.pad("may have routes"),
            Self::StillNeeded => f.pad("still needed"),
            Self::Unmeasured => f.pad("not measured yet"),
            Self::Carries(bytes) => f.pad(&format!("carries {}", units::bit_rate(*bytes))),
            Self::Safe => f.pad("safe to pull"),
            Self::Down => f.pad("down"),
        }
    }
}
