//! What a comparison reports.

use std::fmt;

use serde::Serialize;

use crate::model::finding::FindingKind;
use crate::types::{Guid, Name, PortId, PortNumber};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Missing,
    /// Two cables have traded one end each.
    Swapped,
    /// One end, or both, is in another port.
    Moved,
    /// Narrower or slower.
    Degraded,
    /// Another device stands in a node's place. Its cables are then compared as if it were the same.
    Replaced,
    Extra,
    /// One side has the cable, and the other was not explored that far.
    Unknown,
}

impl Kind {
    pub fn finding_kind(self) -> FindingKind {
        match self {
            Self::Missing => FindingKind::PlanMissing,
            Self::Swapped => FindingKind::PlanSwapped,
            Self::Moved => FindingKind::PlanMoved,
            Self::Degraded => FindingKind::PlanDegraded,
            Self::Replaced => FindingKind::PlanReplaced,
            Self::Extra => FindingKind::PlanExtra,
            Self::Unknown => FindingKind::PlanUnknown,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Missing => "missing",
            Self::Swapped => "swapped",
            Self::Moved => "moved",
            Self::Degraded => "degraded",
            Self::Replaced => "replaced",
            Self::Extra => "extra",
            Self::Unknown => "unknown",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub kind: Kind,
    /// Safe for a terminal.
    pub message: String,
    /// Where to look: the ends of these cables that have a GUID, those found first.
    pub ports: Vec<PortId>,
    pub expected: Vec<Link>,
    pub found: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Link {
    pub a: End,
    pub b: End,
    pub width: Option<String>,
    pub speed: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct End {
    /// None for a node that the plan names and the fabric lacks.
    pub guid: Option<Guid>,
    pub name: Name,
    pub port: PortNumber,
    /// On the box.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Its node as messages name it.
    #[serde(skip)]
    pub shown: String,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <-> {}", self.a, self.b)
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.shown, self.port)?;
        self.label.iter().try_for_each(|label| write!(f, " ({label})"))
    }
}
