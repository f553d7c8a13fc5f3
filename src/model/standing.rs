//! Why our subnet manager is master, stands by, or keeps out. Ports are named as they were at the time.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::fabric::FeatureUse;
use crate::types::Guid;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Standing {
    #[error("no other SM leads")]
    NobodyLeads,
    #[error("{leader} leads")]
    OtherLeads { leader: String },
    #[error("{leader} does not answer but may be alive, so it is given {}", humantime::format_duration(*timeout))]
    LeaderSilent { leader: String, timeout: Duration },
    #[error("{leader} {how}")]
    LeaderGone { leader: String, how: Departure },
    #[error("handed over to {successor}")]
    HandedOver { successor: String },
    #[error("{sender} sent {control}")]
    Told { sender: Guid, control: Control },
    #[error("{master}, which has another SM_Key, has taken the fabric")]
    Displaced { master: String },
    #[error("our own link is gone")]
    OwnLinkGone,
    #[error("{0}")]
    CannotManage(Obstacle),
}

impl Standing {
    pub fn cannot_manage(&self) -> bool {
        matches!(self, Self::CannotManage(_))
    }
}

/// How we know that the SM which we stood by for no longer leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Departure {
    #[error("no longer runs an SM")]
    Exited,
    #[error("has lost its link")]
    LinkDown,
    #[error("is cut off from most of the fabric")]
    CutOff,
    #[error("has stepped down")]
    SteppedDown,
    #[error("has been silent for too long")]
    TimedOut,
}

/// What one subnet manager can tell another to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Control {
    #[error("handover")]
    Handover,
    #[error("acknowledge")]
    Acknowledge,
    #[error("disable")]
    Disable,
    #[error("standby")]
    Standby,
    #[error("discover")]
    Discover,
}

/// What keeps this SM from configuring the fabric, or a part of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    /// `first` is one of the `count` ports that hold an M_Key which we lack, and `source` is where we looked for it.
    WrongMKey {
        count: usize,
        first: String,
        source: KeySource,
    },
    /// This many Active links lead to nodes that answer nothing, which is more than we can see.
    MostlySilent {
        links: usize,
    },
    OwnPortFails,
    Feature(FeatureUse),
    /// An Omni-Path manager that is not fabtop answers at this port.
    ForeignManager {
        port: String,
    },
    /// The config asks for service levels that we cannot give an Omni-Path fabric.
    QosOnOmniPath,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeySource {
    None,
    KeysFile,
    Guid2MKey,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WrongMKey { count, first, source } => {
                match source {
                    KeySource::None => write!(f, "no m_key is set in keys_file, and {first} is guarded by an M_Key")?,
                    KeySource::KeysFile => write!(f, "the m_key in keys_file is not the M_Key that {first} holds")?,
                    KeySource::Guid2MKey => write!(f, "the key in guid2mkey_file is not the M_Key that {first} holds")?,
                }
                match count {
                    1 => Ok(()),
                    _ => write!(f, " ({count} ports in all)"),
                }
            }
            Self::MostlySilent { links } => {
                write!(f, "the nodes beyond {links} Active links do not answer; they may want another M_Key")
            }
            Self::ForeignManager { port } => {
                write!(f, "opa-fm or another Omni-Path manager runs at {port}, and fabtop takes no part in its election")
            }
            Self::QosOnOmniPath => f.write_str(
                "on Omni-Path fabtop sets up one service level: take [sm.qos], sm.sm_sl and any partition's sl out of the config",
            ),
            Self::OwnPortFails => f.write_str("our own port cannot be read or set; it may want another M_Key"),
            Self::Feature(used) => write!(
                f,
                "the fabric uses {used}, which a takeover would break; sm.ignore_features = [\"{}\"] allows it",
                used.feature.key()
            ),
        }
    }
}
