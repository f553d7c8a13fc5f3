//! How each check of a trace can end. A field that is text is a label.

use std::fmt;

use crate::api::health::{PathCheck, Verdict};
use crate::types::name::printable;
use crate::types::{Lid, PKey, PortId, PortNumber, PortState};

pub enum Passed {
    BothActive,
    Lids { from: Lid, to: Lid },
    Arrives { goal: String, hops: usize },
    SharePartition(PKey),
}

/// Why a check did not pass.
pub enum Stop {
    /// At this port. The trace ends here.
    Failed(PortId, Obstacle),
    Unknown(Unread),
}

pub enum Obstacle {
    NotOnFabric(PortId),
    LinkDown { link: String },
    LinkNotActive { link: String, state: PortState },
    NoAnswer { port: String },
    NoLid { port: String },
    DuplicateLid { port: String, other: String, lid: Lid },
    EndsElsewhere { goal: Goal, port: String },
    NoRoute { goal: Goal, switch: String },
    RoutedToPortZero { goal: Goal, switch: String },
    RoutedToMissingPort { goal: Goal, switch: String, port: PortNumber },
    RouteCircles { goal: Goal, switch: String },
    RouteOverInactiveLink { goal: Goal, link: String, state: PortState },
    OnlyLimitedMembers(Memberships),
    NoSharedPartition(Memberships),
}

/// What could not be read.
pub enum Unread {
    BehindLink { link: String },
    ForwardingTable { switch: String },
    PKeyTable { port: String },
    PathRecord,
}

/// Where a route should lead.
#[derive(Clone)]
pub struct Goal {
    pub port: String,
    pub lid: Lid,
}

pub struct Memberships {
    pub from: String,
    pub from_keys: Vec<PKey>,
    pub to: String,
    pub to_keys: Vec<PKey>,
}

pub fn verdict(check: PathCheck, outcome: &Result<Passed, Stop>) -> Verdict {
    let worded = |fact: &dyn fmt::Display| printable(&fact.to_string()).into_owned();
    match outcome {
        Ok(passed) => Verdict { check, passed: Some(true), message: worded(passed), port: None },
        Err(Stop::Unknown(unread)) => Verdict { check, passed: None, message: worded(unread), port: None },
        Err(Stop::Failed(port, obstacle)) => {
            Verdict { check, passed: Some(false), message: worded(obstacle), port: Some(*port) }
        }
    }
}

impl fmt::Display for Passed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BothActive => f.write_str("both ports are Active"),
            Self::Lids { from, to } => write!(f, "from LID {from} to LID {to}"),
            Self::Arrives { goal, hops: 1 } => write!(f, "reaches {goal} in 1 hop"),
            Self::Arrives { goal, hops } => write!(f, "reaches {goal} in {hops} hops"),
            Self::SharePartition(pkey) => write!(f, "both are in partition {pkey}"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotOnFabric(port) => write!(f, "{port} is not on this fabric"),
            Self::LinkDown { link } => write!(f, "the link {link} is down"),
            Self::LinkNotActive { link, state } => write!(f, "the link {link} is in {state}, not Active"),
            Self::NoAnswer { port } => write!(f, "{port} does not answer, though its link is Active"),
            Self::NoLid { port } => write!(f, "{port} has no LID"),
            Self::DuplicateLid { port, other, lid } => write!(f, "{port} and {other} both have LID {lid}"),
            Self::EndsElsewhere { goal, port } => write!(f, "the route to {goal} ends at {port}"),
            Self::NoRoute { goal, switch } => write!(f, "{switch} has no route to {goal}"),
            Self::RoutedToPortZero { goal, switch } => write!(f, "{switch} keeps packets for {goal} to itself"),
            Self::RoutedToMissingPort { goal, switch, port } => {
                write!(f, "{switch} routes {goal} to port {port}, which it does not have")
            }
            Self::RouteCircles { goal, switch } => write!(f, "the route to {goal} circles back to {switch}"),
            Self::RouteOverInactiveLink { goal, link, state } => {
                write!(f, "the route to {goal} takes {link}, which is {state}")
            }
            Self::OnlyLimitedMembers(both) => both.write(f, "share only partitions in which both are limited members"),
            Self::NoSharedPartition(both) => both.write(f, "share no partition"),
        }
    }
}

impl Memberships {
    fn write(&self, f: &mut fmt::Formatter<'_>, verdict: &str) -> fmt::Result {
        let list = |keys: &[PKey]| keys.iter().map(PKey::to_string).collect::<Vec<_>>().join(" ");
        let Self { from, from_keys, to, to_keys } = self;
        write!(f, "{from} and {to} {verdict}: keys [{}] and [{}]", list(from_keys), list(to_keys))
    }
}

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BehindLink { link } => write!(f, "what lies behind {link} is unknown"),
            Self::ForwardingTable { switch } => write!(f, "the forwarding table of {switch} could not be read"),
            Self::PKeyTable { port } => write!(f, "the P_Key table of {port} could not be read"),
            Self::PathRecord => f.write_str("the SA gives no path: the two share no partition, or none with our port"),
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (LID {})", self.port, self.lid)
    }
}
