//! What a finding says, as fields. `Display` words it, in one line that is fit for a ticket.
//!
//! A field named `link`, `port`, `node` or the like is a label, as the fabric gave it when the problem was found.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::fabric::{Drain, GapReason};
use super::finding::{FindingKind, Severity};
use super::outage::Outage;
use super::peers::Oddity;
use super::phy::PhyProblem;
use super::units;
use crate::types::time;
use crate::types::{Guid, Lid, LinkDownReason, PortId, PortState, Rate};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Problem {
    NoMaster,
    SeveralMasters {
        ports: Vec<String>,
    },
    ForeignSmKey {
        port: String,
    },
    /// A warning of our own subnet manager, as it worded it.
    ManagerWarning {
        kind: FindingKind,
        message: String,
    },
    DuplicateGuid {
        guid: Guid,
        first: String,
        second: String,
    },
    DuplicateLid {
        lid: Lid,
        first: String,
        second: String,
    },
    /// The worse direction is from `sender` to `receiver`.
    CableErrors {
        sender: String,
        receiver: String,
        this_way: Vec<Rise>,
        other_way: Vec<Rise>,
        span: Duration,
        severe: bool,
    },
    Flapping(LinkDowns),
    /// It has been watched too briefly to be sure, but its counter shows that it has often gone down before.
    LikelyFlapping {
        lately: LinkDowns,
        since_cleared: u64,
    },
    Bounced {
        downs: LinkDowns,
        /// A host's restart would explain it.
        may_be_reboot: bool,
    },
    /// Nearly all links of a switch, or all of a host, went down as one.
    Restarted {
        node: String,
        is_switch: bool,
        links: usize,
        count: u64,
        span: Duration,
    },
    RepeatedDowns {
        link: String,
        times: Vec<SystemTime>,
    },
    SwitchDown(Outage),
    /// A host with several links, none of which is up.
    HostDown {
        host: String,
        links: usize,
        last_up: SystemTime,
    },
    /// `hosts` is a folded list.
    HostsAbsent {
        hosts: String,
        count: usize,
        why: Absence,
    },
    Odd(Oddity),
    Physical(PhyProblem),
    LinkDown {
        link: String,
        since: SystemTime,
        far_end: FarEnd,
        reason: Option<LinkDownReason>,
    },
    Stuck {
        link: String,
        state: PortState,
        waited: Duration,
    },
    LinkQuality {
        link: String,
        /// The end that receives the worse signal.
        port: String,
        quality: u8,
    },
    Degraded {
        link: String,
        rate: Rate,
        best: Rate,
    },
    Disabled {
        link: String,
    },
    Drained {
        link: String,
        drain: Drain,
        is_up: bool,
    },
    KeptOutOfRoutes {
        link: String,
        quarantined: bool,
        reason: String,
    },
    Drops {
        kind: DropKind,
        link: String,
        port: String,
        rises: Vec<Rise>,
        span: Duration,
    },
    Saturated {
        port: String,
        counters: Vec<Counter>,
    },
    Silent {
        /// The node, or one port if its others answer.
        who: String,
        switch_port: Option<String>,
        /// It still answers the sweeps.
        counters_only: bool,
    },
    Unexplored {
        port: String,
        why: GapReason,
        /// The link is Active, so hosts may be running behind it that no SM can serve or repair.
        is_active: bool,
    },
    Congestion {
        sender: String,
        receiver: String,
        cause: CongestionCause,
        /// From 0 to 1.
        utilisation: f32,
        victims: usize,
        /// The longest that one of them, or the sender, waits. From 0 to 1.
        wait_share: Option<f32>,
    },
}

/// By how much a counter rose at one port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rise {
    pub port: PortId,
    pub counter: Counter,
    pub by: u64,
    pub saturated: bool,
}

/// How often a link went down, less the times that an operator took it down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkDowns {
    pub link: String,
    pub count: u64,
    pub span: Duration,
}

/// What was at the other end of a link that is down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FarEnd {
    /// A node that other links still reach.
    StillPresent,
    /// Only in a record of the history that remembers no more of the switch.
    SwitchGone,
    /// An adapter of a host whose other links are up.
    HostRuns {
        up: usize,
        of: usize,
    },
    HostGone,
    /// A host, whose link an operator has reset or disabled.
    HostTakenDown,
}

/// Why a host that a check names cannot run a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Absence {
    NeverSeen,
    Gone,
    LinkNotActive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DropKind {
    Discards,
    RelayErrors,
    ConstraintErrors,
    ManagementDrops,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum CongestionCause {
    /// More is sent to the link than it can carry.
    Full,
    /// The link has room on average, but nothing else explains the stall: it is full for part of the interval.
    Bursts,
    /// The link has room, but the device at its end does not take packets fast enough.
    SlowReceiver,
    /// The stalled ports wait for each other.
    Ring,
}

impl Problem {
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::NoMaster => FindingKind::NoMaster,
            Self::SeveralMasters { .. } => FindingKind::SeveralMasters,
            Self::ForeignSmKey { .. } => FindingKind::ForeignSmKey,
            Self::ManagerWarning { kind, .. } => *kind,
            Self::DuplicateGuid { .. } => FindingKind::DuplicateGuid,
            Self::DuplicateLid { .. } => FindingKind::DuplicateLid,
            Self::CableErrors { .. } => FindingKind::CableErrors,
            Self::Flapping(_) | Self::LikelyFlapping { .. } => FindingKind::Flapping,
            Self::Bounced { .. } | Self::Restarted { .. } => FindingKind::Bounced,
            Self::RepeatedDowns { .. } => FindingKind::RepeatedDowns,
            Self::SwitchDown(_) => FindingKind::SwitchDown,
            Self::HostDown { .. } => FindingKind::HostDown,
            Self::HostsAbsent { .. } => FindingKind::HostAbsent,
            Self::Odd(oddity) => oddity.kind(),
            Self::Physical(problem) => problem.kind(),
            Self::LinkDown { far_end: FarEnd::StillPresent | FarEnd::SwitchGone | FarEnd::HostRuns { .. }, .. } => {
                FindingKind::LinkDown
            }
            Self::LinkDown { far_end: FarEnd::HostGone | FarEnd::HostTakenDown, .. } => FindingKind::HostDown,
            Self::Stuck { .. } => FindingKind::Stuck,
            Self::LinkQuality { .. } => FindingKind::LinkQuality,
            Self::Degraded { .. } => FindingKind::Degraded,
            Self::Disabled { .. } => FindingKind::Disabled,
            Self::Drained { .. } => FindingKind::Drained,
            Self::KeptOutOfRoutes { quarantined: true, .. } => FindingKind::Quarantined,
            Self::KeptOutOfRoutes { quarantined: false, .. } => FindingKind::Excluded,
            Self::Drops { kind: DropKind::Discards, .. } => FindingKind::Discards,
            Self::Drops { kind: DropKind::RelayErrors, .. } => FindingKind::RelayErrors,
            Self::Drops { kind: DropKind::ConstraintErrors, .. } => FindingKind::ConstraintErrors,
            Self::Drops { kind: DropKind::ManagementDrops, .. } => FindingKind::ManagementDrops,
            Self::Saturated { .. } => FindingKind::Saturated,
            Self::Silent { .. } => FindingKind::Silent,
            Self::Unexplored { .. } => FindingKind::Unexplored,
            Self::Congestion { .. } => FindingKind::Congestion,
        }
    }

    pub fn severity(&self) -> Severity {
        match self {
            Self::CableErrors { severe: true, .. } => Severity::Error,
            Self::LinkDown { far_end: FarEnd::SwitchGone | FarEnd::HostRuns { .. }, .. } => Severity::Error,
            Self::Unexplored { is_active: true, .. } => Severity::Error,
            Self::LikelyFlapping { .. } | Self::Drained { drain: Drain::StillNeeded, .. } => Severity::Warning,
            Self::Physical(problem) => problem.severity(),
            // Hosts restart.
            Self::Bounced { may_be_reboot: true, .. } | Self::Restarted { is_switch: false, .. } => Severity::Note,
            _ => self.kind().spec().severity,
        }
    }

    pub fn advice(&self) -> &'static str {
        match self {
            Self::Congestion { cause: CongestionCause::Bursts, .. } => {
                "Bursts sent this way are more than the link carries."
            }
            Self::Congestion { cause: CongestionCause::SlowReceiver, .. } => {
                "Look at the receiver: its bus, CPU or load."
            }
            Self::Congestion { cause: CongestionCause::Ring, .. } => "Look for a credit loop: fabtop check --routes",
            Self::Restarted { is_switch: true, .. } => "If nobody restarted it, check its power supplies and its log.",
            Self::Restarted { is_switch: false, .. } => "If nobody restarted it, see the host's log.",
            _ => self.kind().spec().advice,
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoMaster => f.write_str("no subnet manager is master, so links that come up will carry no traffic"),
            Self::SeveralMasters { ports } => {
                write!(f, "{} subnet managers are master at once: {}", ports.len(), ports.join(", "))
            }
            Self::ForeignSmKey { port } => write!(f, "the subnet manager at {port} has another SM_Key"),
            Self::ManagerWarning { message, .. } => f.write_str(message),
            Self::DuplicateGuid { guid, first, second } => {
                write!(f, "two devices have the GUID {guid}: one at {first} and one at {second}")
            }
            Self::DuplicateLid { lid, first, second } => write!(f, "{first} and {second} both have LID {lid}"),
            Self::CableErrors { sender, receiver, this_way, other_way, span, .. } => {
                write!(f, "{sender} -> {receiver}: {}", list(this_way))?;
                if !other_way.is_empty() {
                    write!(f, ", and the other way {}", list(other_way))?;
                }
                write!(f, " in {}", units::span(*span))
            }
            Self::Flapping(downs) | Self::Bounced { downs, .. } => downs.fmt(f),
            Self::LikelyFlapping { lately, since_cleared } => {
                write!(f, "{lately}, and {} since its counters were cleared", times(*since_cleared))
            }
            Self::LinkDown { link, since, far_end, reason } => {
                write!(f, "{link} is down")?;
                if let Some(reason) = reason {
                    write!(f, " ({reason})")?;
                }
                match far_end {
                    FarEnd::StillPresent => {}
                    FarEnd::SwitchGone => f.write_str(": that switch is gone")?,
                    FarEnd::HostRuns { up, of } => write!(f, ", while the host has {up} of its {of} links up")?,
                    FarEnd::HostGone => f.write_str(": the host is off or unplugged")?,
                    FarEnd::HostTakenDown => f.write_str("; an operator has acted on it")?,
                }
                write!(f, "; last up {}", time::stamp(*since))
            }
            Self::Restarted { node, links, count, span, .. } => {
                write!(
                    f,
                    "{node} lost {links} links together, {} in {}, as in a restart",
                    times(*count),
                    units::span(*span)
                )
            }
            Self::RepeatedDowns { link, times: when } => {
                let clocks: Vec<String> = when.iter().map(|&when| time::local(when, "%a %H:%M")).collect();
                write!(f, "{link} went down {} in 24 h: {}", times(when.len() as u64), clocks.join(", "))
            }
            Self::SwitchDown(outage) => outage.fmt(f),
            Self::HostDown { host, links, last_up } => {
                write!(f, "{host} is off or unplugged: its {links} links are down; last up {}", time::stamp(*last_up))
            }
            Self::HostsAbsent { hosts, count, why } => {
                let (is, has) = if *count == 1 { ("is", "has") } else { ("are", "have") };
                match why {
                    Absence::NeverSeen => write!(f, "{hosts} {is} not on the fabric"),
                    Absence::Gone => write!(f, "{hosts} {has} left the fabric"),
                    Absence::LinkNotActive => write!(f, "{hosts} {has} a link that is not Active"),
                }
            }
            Self::Odd(oddity) => oddity.fmt(f),
            Self::Physical(problem) => problem.fmt(f),
            Self::Stuck { link, state, waited } => {
                write!(f, "{link} is stuck in {state}, for at least {}", units::span(*waited))
            }
            Self::LinkQuality { link, port, quality } => {
                write!(f, "{link} has a link quality of {quality} of 5 at {port}")
            }
            Self::Degraded { link, rate, best } => write!(f, "{link} runs at {rate}, though both ends can do {best}"),
            Self::Disabled { link } => write!(f, "{link} is disabled"),
            Self::Drained { link, drain: Drain::StillNeeded, .. } => {
                write!(f, "{link} is drained, but is the only way left between some hosts: do not pull it")
            }
            Self::Drained { link, is_up: true, .. } => write!(f, "{link} is drained"),
            Self::Drained { link, is_up: false, .. } => write!(f, "{link} is drained, and down"),
            Self::KeptOutOfRoutes { link, reason, .. } => write!(f, "{link} is kept out of the routes: {reason}"),
            Self::Drops { link, port, rises, span, .. } => {
                write!(f, "{link}: {} at {port} in {}", list(rises), units::span(*span))
            }
            Self::Saturated { port, counters } => {
                write!(f, "{port} can count no further in {}, so new errors are unseen", list(counters))
            }
            Self::Silent { who, switch_port, counters_only } => {
                f.write_str(who)?;
                if let Some(switch_port) = switch_port {
                    write!(f, ", at {switch_port},")?;
                }
                f.write_str(if *counters_only { " does not answer for its counters" } else { " does not answer" })
            }
            Self::Unexplored { port, why, .. } => write!(f, "what is at {port} is unknown: {why}"),
            Self::Congestion { sender, receiver, cause, utilisation, victims, wait_share } => {
                write!(f, "congestion starts at {sender} -> {receiver}, which ")?;
                let percent = utilisation * 100.0;
                match cause {
                    CongestionCause::Full => write!(f, "is {percent:.0}% full")?,
                    CongestionCause::Bursts => write!(f, "is {percent:.0}% full on average, and likely full at times")?,
                    CongestionCause::SlowReceiver => f.write_str("waits for its receiver")?,
                    CongestionCause::Ring => f.write_str("is in a ring of stalled ports")?,
                }
                match victims {
                    0 => {}
                    1 => f.write_str("; 1 port behind it stalls")?,
                    _ => write!(f, "; {victims} ports behind it stall")?,
                }
                match wait_share {
                    Some(share) => write!(f, ", up to {} of the time", units::share(*share)),
                    None => Ok(()),
                }
            }
        }
    }
}

/// As in `at least 255 link downs`.
impl fmt::Display for Rise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.saturated {
            f.write_str("at least ")?;
        }
        let spec = self.counter.spec();
        write!(f, "{} {}", self.by, if self.by == 1 { spec.singular } else { spec.plural })
    }
}

impl fmt::Display for LinkDowns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} went down {} in {}", self.link, times(self.count), units::span(self.span))
    }
}

fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}
