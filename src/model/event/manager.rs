//! What the subnet manager has decided, and the traps that it has received.

use serde::{Deserialize, Serialize};

use crate::model::fabric::{ExclusionReason, FeatureUse};
use crate::model::finding::FindingKind;
use crate::model::standing::{Obstacle, Standing};
use crate::types::{Guid, PKey, SmState};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum ManagerEvent {
    #[error("this SM is now {state}: {why}")]
    Entered { state: SmState, why: Standing },
    #[error("this SM is still {state}: {why}")]
    Remains { state: SmState, why: Standing },
    #[error("{0}")]
    Warned(ManagerWarning),
    #[error("{cable} is quarantined: {why}")]
    Quarantined { cable: String, why: ExclusionReason },
    #[error("{cable} has left quarantine")]
    LeftQuarantine { cable: String },
    #[error("trap {number} from {issuer}: {name}{}", if *is_last_logged { "; more are only counted for a while" } else { "" })]
    Trap { number: u16, name: String, issuer: String, is_last_logged: bool },
    #[error("{file}: {why}; it is left as it is, and nothing will be stored in it")]
    StateFileUnread { file: String, why: String },
    #[error("the settings were reloaded")]
    Reloaded,
    /// Something in a file that fabtop does not act on.
    #[error("{0}")]
    SettingIgnored(String),
    #[error("the settings in force stay: {why}")]
    ReloadRefused { why: String },
}

/// Something that the SM has noticed and left as it is. It is a finding for as long as it lasts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum ManagerWarning {
    #[error("the fabric has the subnet prefix {0}, which is kept; the config does not set sm.subnet_prefix")]
    KeptPrefix(Guid),
    #[error("the fabric has LMC {0}, which is kept; the config does not set sm.lmc")]
    KeptLmc(u8),
    #[error("the fabric holds partitions that the config does not name, and keeps them: {}", list(.0))]
    KeptPartitions(Vec<PKey>),
    #[error("this SM does not manage the fabric: {0}")]
    CannotManage(Obstacle),
    #[error("this SM cannot configure all of the fabric: {0}")]
    CannotManageAll(Obstacle),
    #[error("the fabric uses {0}")]
    UsesFeature(FeatureUse),
}

impl ManagerWarning {
    pub fn finding_kind(&self) -> FindingKind {
        match self {
            Self::KeptPrefix(_) => FindingKind::UnconfiguredPrefix,
            Self::KeptLmc(_) => FindingKind::UnconfiguredLmc,
            Self::KeptPartitions(_) => FindingKind::UnconfiguredPartitions,
            Self::CannotManage(_) | Self::CannotManageAll(_) => FindingKind::CannotManage,
            Self::UsesFeature(_) => FindingKind::VendorFeatures,
        }
    }
}

fn list(keys: &[PKey]) -> String {
    const LISTED: usize = 8;
    let listed: Vec<String> = keys.iter().take(LISTED).map(PKey::to_string).collect();
    let more = if keys.len() > LISTED { " and more" } else { "" };
    listed.join(", ") + more
}
