//! How something differs from its peers, and what that costs. A field that is text is a label or a folded list.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::finding::FindingKind;
use crate::model::hosts::Rail;
use crate::model::units::counted;
use crate::types::{PortId, Rate};

pub struct Odd {
    pub oddity: Oddity,
    /// Where to look. A switch as a whole is its port 0.
    pub ports: Vec<PortId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Oddity {
    FewUplinks {
        switch: String,
        has: usize,
        peers_have: usize,
        cost: Option<Oversubscription>,
        /// The switches above to which it has fewer cables than its peers.
        short_to: String,
        /// Its ports that are down, and that its peers use for uplinks.
        idle_ports: Vec<String>,
    },
    UnevenCabling {
        switch: String,
        /// Its cables to each switch above, most first.
        has: Vec<usize>,
        peers_have: Vec<usize>,
        most_to: String,
    },
    MissingAdapters {
        host: String,
        has: usize,
        peers_have: usize,
        /// The rails that it lacks, each with its leaf.
        lacks: Vec<(Rail, String)>,
    },
    MissingRails {
        hosts: String,
        count: usize,
        has: usize,
        peers_have: usize,
        /// Without a leaf, the whole switch is missing.
        lacks: Vec<(Rail, Option<String>)>,
    },
    SwappedRails {
        host: String,
        devices: [String; 2],
        /// Where each is now.
        ports: [String; 2],
    },
    WrongLeaf {
        host: String,
        device: String,
        port: String,
        peers_leaf: String,
    },
    SlowLink {
        link: String,
        rate: Rate,
        peers_rate: Rate,
        peers: usize,
    },
}

/// The bandwidth below a switch for each unit of that above it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Oversubscription {
    pub now: f64,
    /// With as many uplinks as its peers have.
    pub complete: f64,
}

impl Oddity {
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::FewUplinks { .. } => FindingKind::FewUplinks,
            Self::UnevenCabling { .. } => FindingKind::UnevenCabling,
            Self::MissingAdapters { .. } => FindingKind::MissingAdapter,
            Self::MissingRails { .. } => FindingKind::MissingRail,
            Self::SwappedRails { .. } => FindingKind::SwappedRails,
            Self::WrongLeaf { .. } => FindingKind::WrongLeaf,
            Self::SlowLink { .. } => FindingKind::SlowLink,
        }
    }

    /// It grows as the oddity gets worse.
    pub fn extent(&self) -> u64 {
        match *self {
            Self::FewUplinks { has, peers_have, .. } | Self::MissingAdapters { has, peers_have, .. } => {
                peers_have.saturating_sub(has) as u64
            }
            Self::MissingRails { count, has, peers_have, .. } => (count * peers_have.saturating_sub(has)) as u64,
            Self::UnevenCabling { ref has, .. } => has.first().copied().unwrap_or(0) as u64,
            Self::SlowLink { rate, peers_rate, .. } => bits(peers_rate).saturating_sub(bits(rate)),
            Self::SwappedRails { .. } | Self::WrongLeaf { .. } => 0,
        }
    }
}

fn bits(rate: Rate) -> u64 {
    rate.bits_per_second().unwrap_or(0)
}

impl fmt::Display for Oddity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FewUplinks { switch, has, peers_have, cost, short_to, idle_ports } => {
                write!(f, "{switch} has {has} of {peers_have} uplinks that its peers have")?;
                if let Some(Oversubscription { now, complete }) = cost {
                    write!(f, ": oversubscription {now:.2}:1 instead of {complete:.2}:1")?;
                }
                if !short_to.is_empty() {
                    write!(f, "; short to {short_to}")?;
                }
                match &idle_ports[..] {
                    [] => Ok(()),
                    [port] => write!(f, "; port {port} is down"),
                    ports => write!(f, "; ports {} are down", ports.join(", ")),
                }
            }
            Self::UnevenCabling { switch, has, peers_have, most_to } => {
                let total: usize = has.iter().sum();
                let most = has.first().copied().unwrap_or(0);
                write!(f, "{switch} spreads its uplinks as {} and its peers as {}", spread(has), spread(peers_have))?;
                write!(f, ": {most} of {total} depend on {most_to}")
            }
            Self::MissingAdapters { host, has, peers_have, lacks } => {
                write!(f, "{host} has {has} of {peers_have} adapters that its peers have")?;
                for (rail, leaf) in lacks {
                    write!(f, "; none on rail {rail} ({leaf})")?;
                }
                write!(f, "; it has {}% of their bandwidth", has * 100 / peers_have.max(&1))
            }
            Self::MissingRails { hosts, count, has, peers_have, lacks } => {
                let rails: Vec<String> = lacks.iter().map(|(rail, _)| rail.to_string()).collect();
                let noun = if rails.len() == 1 { "rail" } else { "rails" };
                write!(f, "{} lack {noun} {}", counted(*count, "host"), rails.join(" and "))?;
                write!(f, ", and have {has} of {peers_have} adapters that their peers have: {hosts}")?;
                for (rail, leaf) in lacks {
                    match leaf {
                        Some(leaf) => write!(f, "; rail {rail} is on {leaf}")?,
                        None => write!(f, "; their leaf for rail {rail} is not on the fabric")?,
                    }
                }
                Ok(())
            }
            Self::SwappedRails { host, devices: [first, second], ports: [first_at, second_at] } => write!(
                f,
                "{first} and {second} of {host} have traded leaves, at {first_at} and {second_at}; their traffic to \
                 its peers crosses the spines"
            ),
            Self::WrongLeaf { host, device, port, peers_leaf } => write!(
                f,
                "{device} of {host} is on {port}, and that of its peers on {peers_leaf}; its traffic to them crosses \
                 the spines"
            ),
            Self::SlowLink { link, rate, peers_rate, peers } => {
                let percent = bits(*rate) * 100 / bits(*peers_rate).max(1);
                write!(
                    f,
                    "{link} runs at {rate}, {percent}% of the {peers_rate} of {} like it",
                    counted(*peers, "link")
                )
            }
        }
    }
}

/// `3+1`, or `2 to each of 9`.
fn spread(cables: &[usize]) -> String {
    match cables {
        [first, rest @ ..] if rest.len() > 3 && rest.iter().all(|other| other == first) => {
            format!("{first} to each of {}", cables.len())
        }
        _ => cables.iter().map(ToString::to_string).collect::<Vec<_>>().join("+"),
    }
}
