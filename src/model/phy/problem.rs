//! A concern as a finding: with its place, its kind, and what a ticket needs.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::concern::Concern;
use super::module::ModuleId;
use crate::model::finding::{FindingKind, Severity};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum PhyProblem {
    AtPort {
        port: String,
        peer: Option<String>,
        concern: Concern,
        module: Option<ModuleId>,
    },
    AtDevice {
        node: String,
        concern: Concern,
    },
    /// Read back from the history, as it was worded then.
    Recorded {
        kind: FindingKind,
        is_severe: bool,
        message: String,
    },
}

impl PhyProblem {
    pub fn kind(&self) -> FindingKind {
        let concern = match self {
            Self::AtPort { concern, .. } | Self::AtDevice { concern, .. } => concern,
            Self::Recorded { kind, .. } => return *kind,
        };
        match concern {
            Concern::OverLimit { .. } => FindingKind::BitErrorRate,
            Concern::FecNearLimit { .. } => FindingKind::FecMargin,
            Concern::Climbing { .. } => FindingKind::BerClimbing,
            Concern::WorseThanPeers { .. } => FindingKind::BerOutlier,
            Concern::Dim { .. } | Concern::TooBright { .. } | Concern::UnevenLight { .. } => FindingKind::Light,
            Concern::HotModule { .. } | Concern::HotChip { .. } => FindingKind::Heat,
            Concern::FailingFans { .. } => FindingKind::Fan,
            Concern::DeadSupply { .. } => FindingKind::PowerSupply,
            Concern::OddFirmware { .. } => FindingKind::Firmware,
        }
    }

    pub fn severity(&self) -> Severity {
        let is_severe = match self {
            Self::AtPort { concern, .. } | Self::AtDevice { concern, .. } => concern.is_severe(),
            Self::Recorded { is_severe, .. } => *is_severe,
        };
        if is_severe { Severity::Error } else { self.kind().spec().severity }
    }

    pub fn is_about_bit_errors(&self) -> bool {
        use FindingKind::*;
        matches!(self.kind(), BitErrorRate | FecMargin | BerClimbing | BerOutlier)
    }
}

impl fmt::Display for PhyProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtPort { port, peer, concern, module } => {
                write!(f, "{port} {concern}")?;
                if let Some(peer) = peer {
                    write!(f, "; cabled to {peer}")?;
                }
                module.as_ref().map_or(Ok(()), |module| write!(f, " by {module}"))
            }
            Self::AtDevice { node, concern } => write!(f, "{node} {concern}"),
            Self::Recorded { message, .. } => f.write_str(message),
        }
    }
}
