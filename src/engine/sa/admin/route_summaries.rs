//! What all the routes to one LID have in common, which spares most path queries their walk through the tables.
//!
//! A summary is made from the very tables that a walk would follow, and it answers only where the walk could have no
//! other outcome. It is made once its LID has been asked for often, so a sweep pays nothing for it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::bounds::Capacity;
use super::route_walk::{Destination, Leg, RouteWalker};
use crate::types::Lid;

/// A summary takes about as long as one walk for each so many switches. Waiting for that many walks keeps the cost
/// within twice the least possible, however the queries are spread.
const SWITCHES_PER_WALK: usize = 8;

pub struct RouteSummaries {
    by_lid: Vec<Slot>,
}

#[derive(Default)]
struct Slot {
    walks: AtomicU32,
    /// It holds None if the route from some switch does not arrive.
    summary: OnceLock<Option<Summary>>,
}

/// The routes from all switches but the port's own arrive. Their MTUs and rates lie between `least` and `most`.
#[derive(Clone, Copy)]
struct Summary {
    /// Ports whose ranges of LIDs overlap may both be asked for by one LID.
    goal: Lid,
    least: Capacity,
    most: Capacity,
}

impl RouteSummaries {
    pub fn new(top_lid: Lid) -> Self {
        Self { by_lid: (0..=top_lid.0).map(|_| Slot::default()).collect() }
    }

    /// None if only a walk can tell.
    #[inline]
    pub fn capacity(&self, walker: &RouteWalker, leg: Leg) -> Option<Capacity> {
        let starts_at_other_switch = matches!(leg.entry.to, Destination::Switch(_)) && leg.entry.to != leg.last_switch;
        if !starts_at_other_switch {
            return None;
        }
        let summary = self.summary(walker, leg)?;
        let at_least = leg.entry.capacity.least(summary.least);
        let at_most = leg.entry.capacity.least(summary.most);
        (summary.goal == leg.goal && at_least == at_most).then_some(at_least)
    }

    #[inline]
    fn summary(&self, walker: &RouteWalker, leg: Leg) -> Option<Summary> {
        let slot = self.by_lid.get(leg.dlid.index())?;
        if let Some(&summary) = slot.summary.get() {
            return summary;
        }
        let walks = slot.walks.fetch_add(1, Ordering::Relaxed) as usize;
        if walks < walker.switch_count() / SWITCHES_PER_WALK {
            return None;
        }
        *slot.summary.get_or_init(|| summarise(walker, leg))
    }
}

fn summarise(walker: &RouteWalker, leg: Leg) -> Option<Summary> {
    let from_all = walker.walk_from_all(leg.dlid, leg.goal);
    let mut from_others = from_all.filter(|&(switch, _)| switch != leg.last_switch).map(|(_, capacity)| capacity);
    let first = from_others.next()??;
    let mut summary = Summary { goal: leg.goal, least: first, most: first };
    for capacity in from_others {
        let capacity = capacity?;
        summary.least = summary.least.least(capacity);
        summary.most = summary.most.most(capacity);
    }
    Some(summary)
}
