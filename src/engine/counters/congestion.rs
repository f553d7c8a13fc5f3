//! Follows a stall downstream to where it starts.
//!
//! A port waits when the device at the other end has no room. If that is a switch, the switch is itself held up at
//! one of its exits, which either waits in turn or is full. Counters do not say which exit a flow takes, so the
//! worst one that a route could take is followed.

use rustc_hash::FxHashMap;

use super::view::{View, utilisation};
use crate::model::fabric::{NodeId, PortRef};
use crate::model::problem::CongestionCause;

/// An exit with less utilisation than this is not taken to be full at times.
const LEAST_FOR_BURSTS: f32 = 0.1;
/// A port that waits for a smaller share of its time is not taken to be held up.
const LEAST_WAIT: f64 = 0.02;

/// Where a stall starts, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Root {
    pub port: PortRef,
    pub cause: CongestionCause,
}

pub struct Congestion<'a> {
    view: View<'a>,
    /// For each port that has been followed.
    roots: FxHashMap<PortRef, Root>,
}

impl<'a> Congestion<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self { view, roots: FxHashMap::default() }
    }

    pub fn root(&mut self, stalled: PortRef) -> Root {
        let mut at = stalled;
        let mut path = Vec::new();
        let root = loop {
            if let Some(&root) = self.roots.get(&at) {
                break root;
            }
            if path.contains(&at) {
                break Root { port: at, cause: CongestionCause::Ring };
            }
            path.push(at);
            match self.blocked_by(at) {
                Some(next) => at = next,
                None => break Root { port: at, cause: self.cause_at(at) },
            }
        };
        self.roots.extend(path.into_iter().map(|port| (port, root)));
        root
    }

    /// Whether the switch beyond a port has yet to be read a second time. Until then its exits have no rates, and a stall
    /// that they cause would seem to start at the port.
    pub fn awaits_rates_beyond(&self, port: PortRef) -> bool {
        let Some(next) = self.view.fabric[port].peer.map(|peer| peer.node) else { return false };
        let is_read_once = |exit| self.view.record(exit).is_some_and(|record| record.samples == 1);
        self.view.fabric[next].is_switch() && self.onward_exits(port.node, next).any(is_read_once)
    }

    fn cause_at(&self, root: PortRef) -> CongestionCause {
        if self.is_full(root) {
            CongestionCause::Full
        } else if self.is_stalled(root) {
            CongestionCause::SlowReceiver
        } else {
            CongestionCause::Bursts
        }
    }

    /// The exit of the next switch that holds this port up.
    fn blocked_by(&self, port: PortRef) -> Option<PortRef> {
        let next = self.view.fabric[port].peer?.node;
        if !self.view.fabric[next].is_switch() {
            return None;
        }
        let exits = self.onward_exits(port.node, next);
        if !self.is_stalled(port) {
            // A stall grows on its way back, so the hop nearest to a full link may wait too little to be reported.
            let passes_it_on = !self.is_full(port) && self.view.traffic(port).stall() >= LEAST_WAIT;
            let full = exits.filter(|&exit| passes_it_on && self.is_full(exit));
            return full.max_by(|&a, &b| self.bytes_sent(a).total_cmp(&self.bytes_sent(b)));
        }
        let held_up = exits.clone().filter(|&exit| self.is_stalled(exit) || self.is_full(exit));
        let worst = held_up.max_by(|&a, &b| {
            let by_wait = self.stall(a).total_cmp(&self.stall(b));
            by_wait.then_with(|| self.bytes_sent(a).total_cmp(&self.bytes_sent(b)))
        });
        if worst.is_some() {
            return worst;
        }
        // No exit is full on average, so the busiest may be full at times.
        let busiest = exits.max_by(|&a, &b| self.utilisation(a).total_cmp(&self.utilisation(b)))?;
        (self.utilisation(busiest) > self.utilisation(port).max(LEAST_FOR_BURSTS)).then_some(busiest)
    }

    /// No route turns back, or goes up again once it has come down.
    fn onward_exits(&self, from: NodeId, switch: NodeId) -> impl Iterator<Item = PortRef> + Clone {
        let fabric = self.view.fabric;
        let came_down = fabric[from].tier > fabric[switch].tier;
        let is_onward = move |to: PortRef| {
            let goes_up = fabric[to.node].tier > fabric[switch].tier;
            to.node != from && !(came_down && goes_up)
        };
        let exits = fabric[switch].real_ports().iter().filter(move |exit| exit.peer.is_some_and(is_onward));
        exits.map(move |exit| PortRef::new(switch, exit.number))
    }

    fn is_stalled(&self, port: PortRef) -> bool {
        self.view.is_stalled(self.view.traffic(port))
    }

    fn is_full(&self, port: PortRef) -> bool {
        self.utilisation(port) * 100.0 >= f32::from(self.view.limits.full_percent)
    }

    /// Waiting below the threshold counts as none.
    fn stall(&self, port: PortRef) -> f64 {
        if self.is_stalled(port) { self.view.traffic(port).stall() } else { 0.0 }
    }

    fn bytes_sent(&self, port: PortRef) -> f64 {
        self.view.traffic(port).xmit.unwrap_or(0.0)
    }

    fn utilisation(&self, port: PortRef) -> f32 {
        utilisation(&self.view.fabric[port], self.view.traffic(port).xmit).unwrap_or(0.0)
    }
}
