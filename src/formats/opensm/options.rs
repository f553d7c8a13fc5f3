//! Every option of opensm.conf, with its topic and its defaults.

use std::fmt;
use std::sync::LazyLock;

use serde::de::IntoDeserializer;
use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

/// Who made the OpenSM that read a file. That decides what an absent line means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Build {
    /// OpenSM 3.3, as the distributions ship it.
    Upstream,
    /// That of MLNX_OFED, DOCA and UFM.
    Nvidia,
}

/// The headings of options.txt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// fabtop has a setting for it.
    Carried,
    AdaptiveRouting,
    VirtualPorts,
    Sharp,
    Congestion,
    ClassKeys,
    Routers,
    QosPolicy,
    Routing,
    Links,
    Lids,
    Election,
    Health,
    Sa,
    Other,
    OwnPort,
    Pace,
    Counters,
    Process,
}

pub struct Known {
    pub name: &'static str,
    pub topic: Topic,
    upstream: Option<&'static str>,
    nvidia: Option<&'static str>,
}

static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| {
    let mut all = Vec::new();
    let mut topic = Topic::Other;
    for line in include_str!("options.txt").lines().filter(|line| !line.starts_with('#')) {
        if let Some(heading) = line.strip_prefix('[') {
            let heading: StrDeserializer<Error> = heading.trim_end_matches(']').into_deserializer();
            topic = Topic::deserialize(heading).expect("a test reads every heading");
        } else if let Some((name, defaults)) = line.split_once(" | ") {
            let (upstream, nvidia) = defaults.split_once(" | ").unwrap_or((defaults, defaults));
            let present = |default: &'static str| (default != "-").then_some(default);
            all.push(Known { name, topic, upstream: present(upstream), nvidia: present(nvidia) });
        }
    }
    all
});

impl Known {
    pub fn all() -> &'static [Self] {
        &KNOWN
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|known| known.name == name)
    }

    /// None if that build lacks the option.
    pub fn default_in(&self, build: Build) -> Option<&'static str> {
        match build {
            Build::Upstream => self.upstream,
            Build::Nvidia => self.nvidia,
        }
    }

    /// Whether its value must never be shown.
    pub fn is_secret(&self) -> bool {
        matches!(self.name, "m_key" | "sm_key" | "sa_key" | "cc_key" | "key_mgr_seed")
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Upstream => "OpenSM 3.3",
            Self::Nvidia => "NVIDIA's OpenSM",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_build_has_its_own_defaults() {
        let defaults = |name| [Build::Upstream, Build::Nvidia].map(|build| Known::named(name)?.default_in(build));
        assert_eq!(defaults("lmc"), [Some("0"), Some("0")]);
        assert_eq!(defaults("max_op_vls"), [Some("5"), Some("2")]);
        assert_eq!(defaults("virt_enabled"), [None, Some("2")]);
    }
}
