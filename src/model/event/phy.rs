//! Hardware that has changed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::phy::{FirmwareVersion, ModuleId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PhyEvent {
    /// At least one of `replaces` and `last_seen_in` is known.
    CableChanged {
        port: String,
        module: ModuleId,
        replaces: Option<ModuleId>,
        last_seen_in: Option<String>,
    },
    FirmwareChanged {
        node: String,
        from: FirmwareVersion,
        to: FirmwareVersion,
    },
}

impl fmt::Display for PhyEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CableChanged { port, module, replaces, last_seen_in } => {
                write!(f, "{port} now holds {module}")?;
                if let Some(place) = last_seen_in {
                    write!(f, ", moved from {place}")?;
                }
                match replaces {
                    Some(old) => write!(f, ", in place of {old}"),
                    None => Ok(()),
                }
            }
            Self::FirmwareChanged { node, from, to } => write!(f, "{node} has gone from firmware {from} to {to}"),
        }
    }
}
