//! Follows a stall downstream to where it starts.
//!
//! A port waits when the device at the other end has no room. If that is a switch, the switch is itself held up at
//! one of its exits, which either waits in turn or is full. Counters do not say which exit a flow takes, so the
//! worst one that a route could take is followed.

use rustc_hash::FxHashMap;

use super::view::{View, load};
use crate::model::fabric::PortRef;

/// An exit with less load than this is not taken to be full at times.
const LEAST_BURSTS: f32 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Root {
    pub port: PortRef,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    /// More is sent to the link than it can carry.
    Full,
    /// The link has room on average, but nothing else explains the stall: it is full for part of the interval.
    Bursts,
    /// The link has room, but the device at its end does not take packets fast enough.
    SlowReceiver,
    /// The stalled ports wait for each other.
    Circle,
}

pub struct Congestion<'a> {
    view: View<'a>,
    roots: FxHashMap<PortRef, Root>,
}

impl<'a> Congestion<'a> {
    pub fn new(view: View<'a>) -> Self {
        Self { view, roots: FxHashMap::default() }
    }

    pub fn root(&mut self, stalled: PortRef) -> Root {
        let (mut at, mut path) = (stalled, Vec::new());
        let root = loop {
            if let Some(&root) = self.roots.get(&at) {
                break root;
            }
            if path.contains(&at) {
                break Root { port: at, cause: Cause::Circle };
            }
            path.push(at);
            match self.blocked_by(at) {
                Some(next) => at = next,
                None if self.is_full(at) => break Root { port: at, cause: Cause::Full },
                None if self.view.is_stalled(self.view.traffic(at)) => {
                    break Root { port: at, cause: Cause::SlowReceiver };
                }
                None => break Root { port: at, cause: Cause::Bursts },
            }
        };
        self.roots.extend(path.into_iter().map(|port| (port, root)));
        root
    }

    fn share(&self, port: PortRef) -> f32 {
        load(&self.view.fabric[port], self.view.traffic(port).xmit).unwrap_or(0.0)
    }

    fn is_full(&self, port: PortRef) -> bool {
        self.share(port) * 100.0 >= f32::from(self.view.limits.full_percent)
    }

    /// The exit of the next switch that holds this port up.
    fn blocked_by(&self, port: PortRef) -> Option<PortRef> {
        let View { fabric, .. } = self.view;
        let next = fabric[port].peer?.node;
        if !fabric[next].is_switch() || !self.view.is_stalled(self.view.traffic(port)) {
            return None;
        }
        // No route turns back, or up again once it has come down.
        let came_down = fabric[port.node].tier > fabric[next].tier;
        let onward = |to: PortRef| to.node != port.node && !(came_down && fabric[to.node].tier > fabric[next].tier);
        let exits = fabric[next].real_ports().iter().filter(|exit| exit.peer.is_some_and(onward));
        let exits = exits.map(|exit| PortRef::new(next, exit.number));
        let held = exits.clone().filter_map(|at| {
            let traffic = self.view.traffic(at);
            let wait = traffic.wait.filter(|_| self.view.is_stalled(traffic));
            (wait.is_some() || self.is_full(at)).then(|| ((wait.unwrap_or(0.0), traffic.xmit.unwrap_or(0.0)), at))
        });
        let worst = held.max_by(|(a, _), (b, _)| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|(_, exit)| exit);
        worst.or_else(|| {
            let busiest = exits.max_by(|&a, &b| self.share(a).total_cmp(&self.share(b)))?;
            (self.share(busiest) > self.share(port).max(LEAST_BURSTS)).then_some(busiest)
        })
    }
}
