//! How flows share the links that are full.

use crate::sim::world::PortIx;
use crate::types::Rate;

/// Enough for rates to come within a few percent of a fair share.
const ROUNDS: usize = 6;
/// What a rate with a code from the future is taken for.
const UNKNOWN_RATE: f64 = 100e9;

pub fn bits_per_second(rate: Rate) -> f64 {
    rate.bits_per_second().map_or(UNKNOWN_RATE, |bits| bits as f64)
}

/// One direction of a cable, in bits a second. It goes by the port that sends on it.
#[derive(Clone, Default)]
pub struct Link {
    pub capacity: f64,
    pub used: f64,
    /// What its flows would add if a link further on had room.
    held_back: f64,
}

impl Link {
    /// The part of its capacity that goes by in waiting for credits.
    pub fn waiting(&self) -> f64 {
        self.held_back.min(self.capacity - self.used).max(0.0)
    }

    /// The factor by which its flows could grow. Below 1 they must shrink.
    fn room(&self) -> f64 {
        self.capacity / self.used.max(1.0)
    }
}

/// Scales each flow to the room on its fullest link, round after round, so that what one flow cannot use goes to
/// others.
pub fn share(routes: &[&[PortIx]], demands: &[f64], links: &mut [Link]) {
    let mut rates = demands.to_vec();
    add_up(routes, &rates, links);
    if links.iter().all(|link| link.used <= link.capacity) {
        return;
    }
    for _ in 0..ROUNDS {
        for ((route, rate), demand) in routes.iter().zip(&mut rates).zip(demands) {
            let least_room = route.iter().map(|hop| links[hop.position()].room()).fold(f64::MAX, f64::min);
            *rate = demand.min(*rate * least_room);
        }
        add_up(routes, &rates, links);
    }
    for ((route, rate), demand) in routes.iter().zip(&rates).zip(demands) {
        if rate < demand {
            hold_back(route, demand - rate, links);
        }
    }
}

fn add_up(routes: &[&[PortIx]], rates: &[f64], links: &mut [Link]) {
    for link in links.iter_mut() {
        link.used = 0.0;
    }
    for (route, rate) in routes.iter().zip(rates) {
        for hop in *route {
            links[hop.position()].used += rate;
        }
    }
}

/// Credits run out on every link before a flow's bottleneck. The bottleneck itself sends flat out and never waits.
fn hold_back(route: &[PortIx], shortfall: f64, links: &mut [Link]) {
    let room_at = |step: usize| links[route[step].position()].room();
    // Of links that are equally full, the last is the cause.
    let bottleneck = (0..route.len()).rev().min_by(|&a, &b| room_at(a).total_cmp(&room_at(b))).unwrap_or(0);
    for hop in &route[..bottleneck] {
        links[hop.position()].held_back += shortfall;
    }
}
