//! The physical layer: every link's margin, each end's readings, and each device's hardware.

mod words;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::model::phy::{Concern, Device, Limit, Measure, ModuleId, PortPhy, Stretch, Unavailable};
use crate::types::phy::FecMode;
use crate::types::{Guid, PortId};
pub use words::{Topic, not_available};

super::requests!(Telemetry {
    ReadRanking => Option<Arc<Ranking>>,
    ReadEnds => Vec<End>,
    ReadDevices => Vec<DeviceReport>,
    ReadSpan => Span,
    CollectPhy => (),
});

/// Every cable by its margin. Megabytes on a large fabric, so the answer is None if it is still the `known` revision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadRanking {
    pub known: Option<u64>,
    /// None is the present.
    pub at: Option<SystemTime>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    pub revision: u64,
    /// Those with a finding, then the rest; each part from the least margin up, and last those without one.
    pub cables: Vec<RankedCable>,
    pub coverage: Coverage,
    /// How long the last pass over the whole fabric took.
    pub pass_took: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RankedCable {
    /// The worse end first. A link that is down has the end that was last there.
    pub ends: [PortId; 2],
    pub margin: Option<Margin>,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    #[default]
    NoFinding,
    Warning,
    Error,
}

impl Verdict {
    pub fn of<'a>(concerns: impl IntoIterator<Item = &'a Concern>) -> Self {
        let each = concerns.into_iter().map(|concern| if concern.is_severe() { Self::Error } else { Self::Warning });
        each.max().unwrap_or_default()
    }
}

/// How far a link's error rates are from their limits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Margin {
    /// In powers of ten. It is negative beyond the limit.
    pub decades: f32,
    /// The one that is nearest to its limit.
    pub measure: Measure,
}

impl std::fmt::Display for Margin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{:+.1}", self.decades))
    }
}

/// For how many ends of links that are up the bit errors are known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub measured: usize,
    /// Of those, the ones whose rates after FEC do not yet have enough bits behind them to clear the link.
    pub too_few_bits: usize,
    /// The others, by their reason, the commonest first.
    pub missing: Vec<(Unavailable, usize)>,
}

impl Coverage {
    pub fn ends(&self) -> usize {
        self.measured + self.missing.iter().map(|(_, count)| count).sum::<usize>()
    }
}

/// What is known of these ports, in the same order. It answers at once, from memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadEnds {
    /// At most [`ReadPorts::MOST`](super::counters::ReadPorts::MOST).
    pub ports: Vec<PortId>,
    /// How many of them, from the first, an operator is looking at. Those are read every few seconds.
    pub watch: usize,
    /// None is the present.
    pub at: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub port: PortId,
    pub phy: PortPhy,
    pub margin: Option<Margin>,
    pub concerns: Vec<Concern>,
    /// By [`Measure`]. None while the link is down.
    pub limits: Option<[Limit; Measure::ALL.len()]>,
}

/// It answers at once, from memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadDevices {
    /// None is every switch, adapter and router.
    pub nodes: Option<Vec<Guid>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceReport {
    pub guid: Guid,
    pub device: Device,
    pub concerns: Vec<Concern>,
}

/// What each port that was ever read has counted within a span of the last week.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadSpan {
    pub span: Range<SystemTime>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub ends: Vec<EndOverSpan>,
    /// The config's limits for a warning, by [`Measure`].
    pub configured_limits: [Option<f64>; Measure::ALL.len()],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndOverSpan {
    pub port: PortId,
    /// What it held at the end of the span. None also if that has been replaced since.
    pub module: Option<ModuleId>,
    /// When it last got another cable. Nothing from before then is counted.
    pub module_since: Option<SystemTime>,
    pub fec: Option<FecMode>,
    pub counted: Stretch,
}

/// Reads from the devices now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CollectPhy {
    /// Every link and device that has no current reading.
    Everything,
    /// Every device that has no current reading.
    Devices,
    Ports(Vec<PortId>),
}
