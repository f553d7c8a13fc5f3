//! How a host and each of its links stand, from a snapshot and its findings.

use super::health::{FindingKind, Health};
use crate::model::hosts::{Host, HostLink, Rail};

/// The worse comes later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    Healthy,
    /// Its whole host is off.
    Off,
    /// Errors, bounces and the like.
    Faulty,
    Misplaced,
    Slow,
    /// Its peers have an adapter there.
    Missing,
    Down,
}

impl Condition {
    pub const ALL: [Self; 7] =
        [Self::Healthy, Self::Off, Self::Faulty, Self::Misplaced, Self::Slow, Self::Missing, Self::Down];

    pub fn word(self) -> &'static str {
        match self {
            Self::Healthy => "ok",
            Self::Off => "off",
            Self::Faulty => "faulty",
            Self::Misplaced => "misplaced",
            Self::Slow => "slow",
            Self::Missing => "missing",
            Self::Down => "down",
        }
    }

    /// Each has a shape of its own, so that colour is not alone in telling it.
    pub fn sign(self) -> &'static str {
        match self {
            Self::Healthy => "·",
            Self::Off => "○",
            Self::Faulty => "▲",
            Self::Misplaced => "↔",
            Self::Slow => "↓",
            Self::Missing => "?",
            Self::Down => "✗",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct HostCondition {
    pub worst: Condition,
    /// In the order of the host's links.
    pub links: Vec<Condition>,
    /// By rail. None where it has no adapter and needs none.
    pub rails: Vec<Option<Condition>>,
    /// Each link that is not healthy, in a few words.
    pub remarks: Vec<String>,
}

impl HostCondition {
    pub fn of(host: &Host, rail_count: usize, health: &Health) -> Self {
        let links: Vec<Condition> = host.links.iter().map(|link| link_condition(host, link, health)).collect();
        let mut rails = vec![None; rail_count];
        let mut remarks = Vec::new();
        for (link, &condition) in host.links.iter().zip(&links) {
            if let Some(rail) = link.rail.and_then(|Rail(rail)| rails.get_mut(usize::from(rail))) {
                *rail = Some(condition).max(*rail);
            }
            if condition > Condition::Off {
                remarks.push(format!("{} {}", link.device_label(), condition.word()));
            }
        }
        let mut worst = links.iter().copied().max().unwrap_or(Condition::Off);

        let mut kinds = host.links.iter().flat_map(|link| health.kinds_at(link.port));
        if kinds.any(|kind| matches!(kind, FindingKind::MissingAdapter | FindingKind::MissingRail)) {
            worst = worst.max(Condition::Missing);
            let before = remarks.len();
            for (number, rail) in rails.iter_mut().enumerate().filter(|(_, rail)| rail.is_none() && host.unit.is_some())
            {
                *rail = Some(Condition::Missing);
                remarks.push(format!("rail {number} missing"));
            }
            if remarks.len() == before {
                remarks.push("an adapter missing".into());
            }
        }
        Self { worst, links, rails, remarks }
    }

    pub fn is_healthy(&self) -> bool {
        self.worst == Condition::Healthy
    }

    /// `ok`, `off`, or what is wrong.
    pub fn summary(&self) -> String {
        if self.remarks.is_empty() { self.worst.word().into() } else { self.remarks.join(", ") }
    }
}

fn link_condition(host: &Host, link: &HostLink, health: &Health) -> Condition {
    if !link.is_active {
        return if host.is_present() { Condition::Down } else { Condition::Off };
    }
    let condition = |kind| match kind {
        FindingKind::Degraded | FindingKind::SlowLink => Condition::Slow,
        FindingKind::SwappedRails | FindingKind::WrongLeaf => Condition::Misplaced,
        // These are about what the host lacks, or about its job.
        FindingKind::MissingAdapter | FindingKind::MissingRail | FindingKind::Congestion => Condition::Healthy,
        _ => Condition::Faulty,
    };
    health.kinds_at(link.port).map(condition).max().unwrap_or(Condition::Healthy)
}
