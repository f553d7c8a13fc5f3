//! Follows the forwarding tables in force, for the least MTU and rate on the way.

use std::sync::{Arc, OnceLock};

use super::bounds::Capacity;
use crate::engine::subnet::Subnet;
use crate::model::fabric::{NodeId, PortRef};
use crate::types::{DirectedRoute, Lid, PortNumber};

/// A route that crosses more switches is taken to circle.
const MOST_SWITCHES: usize = DirectedRoute::MAX_HOPS + 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    Nowhere,
    /// By its place among the switches.
    Switch(u32),
    /// By its base LID.
    EndPort(Lid),
}

/// Where a cable or a part of a route leads, and what it can carry.
#[derive(Clone, Copy)]
pub struct Hop {
    pub to: Destination,
    pub capacity: Capacity,
}

/// One direction of a path.
#[derive(Clone, Copy)]
pub struct Leg {
    /// How its packets enter the fabric.
    pub entry: Hop,
    pub dlid: Lid,
    /// The base LID of the port at which they should arrive.
    pub goal: Lid,
    /// The switch that this port is cabled to, or is a part of.
    pub last_switch: Destination,
}

pub struct RouteWalker {
    subnet: Arc<Subnet>,
    /// By node: a switch's place among the switches.
    switch_numbers: Vec<Option<u32>>,
    switches: Vec<Switch>,
}

struct Switch {
    node: NodeId,
    table: Arc<[PortNumber]>,
    /// By port number. They are worked out when a route first crosses the switch, so that no sweep waits for that.
    exits: OnceLock<Box<[Hop]>>,
}

impl Hop {
    const DROPPED: Self = Self { to: Destination::Nowhere, capacity: Capacity::UNLIMITED };

    /// Crosses one switch. Returns false if the route had ended.
    #[inline]
    fn step(&mut self, exit_of: impl Fn(u32) -> Self) -> bool {
        let Destination::Switch(number) = self.to else { return false };
        let exit = exit_of(number);
        *self = Self { to: exit.to, capacity: self.capacity.least(exit.capacity) };
        true
    }

    #[inline]
    fn capacity_if_at(self, goal: Lid) -> Option<Capacity> {
        (self.to == Destination::EndPort(goal)).then_some(self.capacity)
    }
}

impl RouteWalker {
    pub fn new(subnet: Arc<Subnet>) -> Self {
        let mut switch_numbers = vec![None; subnet.fabric.nodes().len()];
        let mut switches = Vec::new();
        for (number, (node, switch)) in (0..).zip(subnet.fabric.switches()) {
            switch_numbers[node.index()] = Some(number);
            let table = subnet.routes.shared(switch.guid).unwrap_or_default();
            switches.push(Switch { node, table, exits: OnceLock::new() });
        }
        Self { subnet, switch_numbers, switches }
    }

    pub fn switch_count(&self) -> usize {
        self.switches.len()
    }

    /// None for a leg whose packets do not arrive.
    pub fn walk(&self, there: Leg, back: Leg) -> [Option<Capacity>; 2] {
        // Each step waits for memory, so the two walks go side by side.
        let mut way_there = there.entry;
        let mut way_back = back.entry;
        for _ in 0..MOST_SWITCHES {
            let moved_there = way_there.step(|switch| self.exit(switch, there.dlid));
            let moved_back = way_back.step(|switch| self.exit(switch, back.dlid));
            if !moved_there && !moved_back {
                break;
            }
        }
        [way_there.capacity_if_at(there.goal), way_back.capacity_if_at(back.goal)]
    }

    /// Walks to `dlid` from every switch. `goal` is the base LID of the port that holds it.
    pub fn walk_from_all(&self, dlid: Lid, goal: Lid) -> impl Iterator<Item = (Destination, Option<Capacity>)> {
        let numbers = (0..).take(self.switches.len());
        // None of these reads waits for another, and the walks then stay in the cache.
        let exits: Vec<Hop> = numbers.clone().map(|switch| self.exit(switch, dlid)).collect();
        numbers.map(Destination::Switch).map(move |start| {
            let mut way = Hop { to: start, capacity: Capacity::UNLIMITED };
            for _ in 0..MOST_SWITCHES {
                if !way.step(|switch| exits[switch as usize]) {
                    break;
                }
            }
            (start, way.capacity_if_at(goal))
        })
    }

    /// How an end port's packets enter the fabric.
    pub fn entry_of(&self, end_port: PortRef) -> Hop {
        if end_port.number != 0 {
            return self.across_cable(end_port);
        }
        Hop { to: self.destination(end_port), capacity: Capacity::of_port(&self.subnet.fabric[end_port]) }
    }

    #[inline]
    fn exit(&self, switch: u32, dlid: Lid) -> Hop {
        let switch = &self.switches[switch as usize];
        let exits = switch.exits.get_or_init(|| self.exits_of(switch.node));
        let port = switch.table.get(dlid.index());
        port.and_then(|&port| exits.get(usize::from(port))).copied().unwrap_or(Hop::DROPPED)
    }

    fn exits_of(&self, switch: NodeId) -> Box<[Hop]> {
        let ports = self.subnet.fabric[switch].ports.iter();
        ports.map(|port| self.out_of_switch(PortRef::new(switch, port.number))).collect()
    }

    fn out_of_switch(&self, at: PortRef) -> Hop {
        if at.number != 0 {
            return self.across_cable(at);
        }
        let port = &self.subnet.fabric[at];
        Hop { to: Destination::EndPort(port.lid), capacity: Capacity::of_port(port) }
    }

    fn across_cable(&self, at: PortRef) -> Hop {
        let fabric = &self.subnet.fabric;
        let capacity = Capacity::of_port(&fabric[at]);
        match fabric[at].peer {
            Some(peer) if fabric[at].is_active() => {
                Hop { to: self.destination(peer), capacity: capacity.least(Capacity::of_port(&fabric[peer])) }
            }
            _ => Hop { to: Destination::Nowhere, capacity },
        }
    }

    fn destination(&self, at: PortRef) -> Destination {
        match self.switch_numbers[at.node.index()] {
            Some(number) => Destination::Switch(number),
            None => Destination::EndPort(self.subnet.fabric[at].lid),
        }
    }
}
