//! Why one port can or cannot reach another, from what the devices hold right now.

use std::ops::ControlFlow;

use super::trace_outcome::{Goal, Memberships, Obstacle, Passed, Stop, Unread, verdict};
use crate::api::health::{PathCheck, Verdict};
use crate::config::Config;
use crate::engine::driver::Driver;
use crate::engine::driver::trace::Forwarding;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Lid, PKey, PortId, PortNumber, PortState};

pub struct Cable {
    pub from: PortRef,
    pub to: PortRef,
    pub state: PortState,
}

#[derive(Default)]
pub struct Traced {
    pub checks: Vec<Verdict>,
    /// As far as each route leads.
    pub forward: Vec<Cable>,
    pub back: Vec<Cable>,
}

impl Traced {
    /// Breaks if the check failed. One that could not be told does not stop the others.
    fn record(&mut self, check: PathCheck, outcome: Result<Passed, Stop>) -> ControlFlow<()> {
        self.checks.push(verdict(check, &outcome));
        if matches!(outcome, Err(Stop::Failed(..))) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// An end port, with the LID that it holds right now.
#[derive(Clone, Copy)]
struct End {
    port: PortRef,
    lid: Lid,
}

pub struct Tracer<'a> {
    pub driver: &'a Driver,
    pub config: &'a Config,
    pub fabric: &'a Fabric,
}

impl Tracer<'_> {
    pub async fn trace(&self, from: PortId, to: PortId) -> Traced {
        let mut traced = Traced::default();
        // Its checks tell where it stopped.
        let _ = self.run_checks(from, to, &mut traced).await;
        traced
    }

    async fn run_checks(&self, from: PortId, to: PortId, traced: &mut Traced) -> ControlFlow<()> {
        let (from, to) = match self.both_links(from, to).await {
            Ok(ends) => ends,
            Err(stop) => return traced.record(PathCheck::Link, Err(stop)),
        };
        traced.record(PathCheck::Link, Ok(Passed::BothActive))?;
        traced.record(PathCheck::Lid, self.both_lids(from, to))?;
        let there = self.follow_route(from.port, to, &mut traced.forward).await;
        traced.record(PathCheck::Route, there)?;
        let back = self.follow_route(to.port, from, &mut traced.back).await;
        traced.record(PathCheck::ReturnRoute, back)?;
        traced.record(PathCheck::Partition, self.shared_partition(from.port, to.port).await)
    }

    fn fail<T>(&self, at: PortRef, obstacle: Obstacle) -> Result<T, Stop> {
        Err(Stop::Failed(self.fabric.id(at), obstacle))
    }

    async fn both_links(&self, from: PortId, to: PortId) -> Result<(End, End), Stop> {
        Ok((self.active_end(from).await?, self.active_end(to).await?))
    }

    async fn active_end(&self, id: PortId) -> Result<End, Stop> {
        let fabric = self.fabric;
        let Some(port) = fabric.find(id) else { return self.departed(id) };
        if fabric[port.node].is_switch() {
            let port = PortRef::new(port.node, 0);
            let live = self.driver.live_port(fabric, port).await;
            return Ok(End { port, lid: live.map_or(fabric[port].lid, |live| live.lid) });
        }
        let live = self.driver.live_port(fabric, port).await;
        let state = match (live, fabric[port].peer) {
            (Some(live), _) => live.state,
            // The other end of the cable knows the state as well.
            (None, Some(peer)) => self.live_state(peer).await.unwrap_or(fabric[port].state),
            (None, None) => PortState::DOWN,
        };
        if state == PortState::DOWN {
            return self.fail(port, Obstacle::LinkDown { link: fabric.cable_label(port) });
        }
        if state < PortState::ACTIVE {
            return self.fail(port, Obstacle::LinkNotActive { link: fabric.cable_label(port), state });
        }
        if live.is_none() && !fabric.from_sa {
            return self.fail(port, Obstacle::NoAnswer { port: fabric.label(port) });
        }
        Ok(End { port, lid: live.map_or(fabric[port].lid, |live| live.lid) })
    }

    /// Blames the link by which a port that has left the fabric was last reached.
    fn departed(&self, id: PortId) -> Result<End, Stop> {
        let last_peer = self.fabric.ports().find(|(_, port)| port.lost.as_ref().is_some_and(|lost| lost.port == id));
        match last_peer {
            Some((at, _)) => self.fail(at, Obstacle::LinkDown { link: self.fabric.cable_label(at) }),
            None => Err(Stop::Failed(id, Obstacle::NotOnFabric(id))),
        }
    }

    async fn live_state(&self, port: PortRef) -> Option<PortState> {
        Some(self.driver.live_port(self.fabric, port).await?.state)
    }

    fn both_lids(&self, from: End, to: End) -> Result<Passed, Stop> {
        self.has_own_lid(from)?;
        self.has_own_lid(to)?;
        Ok(Passed::Lids { from: from.lid, to: to.lid })
    }

    fn has_own_lid(&self, End { port, lid }: End) -> Result<(), Stop> {
        let fabric = self.fabric;
        if !lid.is_assigned() {
            return self.fail(port, Obstacle::NoLid { port: fabric.label(port) });
        }
        for (other, held) in fabric.end_ports() {
            if other != port && held.lid.range(held.lmc).any(|held| held == lid) {
                let obstacle = Obstacle::DuplicateLid { port: fabric.label(port), other: fabric.label(other), lid };
                return self.fail(port, obstacle);
            }
        }
        Ok(())
    }

    /// Adds each cable that the route takes to `cables`.
    async fn follow_route(&self, from: PortRef, to: End, cables: &mut Vec<Cable>) -> Result<Passed, Stop> {
        let fabric = self.fabric;
        let goal = Goal { port: fabric.label(to.port), lid: to.lid };
        let mut at = from;
        while at != to.port {
            let exit = if fabric[at.node].is_switch() {
                PortRef::new(at.node, self.exit_of_switch(at, &goal).await?)
            } else if cables.is_empty() {
                at
            } else {
                return self.fail(at, Obstacle::EndsElsewhere { goal, port: fabric.label(at) });
            };
            if cables.iter().any(|cable| cable.from == exit) {
                return self.fail(exit, Obstacle::RouteCircles { goal, switch: fabric.node_label(at.node) });
            }
            let state = self.live_state(exit).await.unwrap_or(fabric[exit].state);
            if let Some(peer) = fabric[exit].peer {
                cables.push(Cable { from: exit, to: peer, state });
            }
            let link = fabric.cable_label(exit);
            if state < PortState::ACTIVE {
                return self.fail(exit, Obstacle::RouteOverInactiveLink { goal, link, state });
            }
            let peer = fabric[exit].peer.ok_or(Stop::Unknown(Unread::BehindLink { link }))?;
            at = PortRef::new(peer.node, fabric[peer.node].end_port(peer.number).number);
        }
        Ok(Passed::Arrives { goal: goal.port, hops: cables.len() })
    }

    /// The external port by which a switch forwards to the goal.
    async fn exit_of_switch(&self, at: PortRef, goal: &Goal) -> Result<PortNumber, Stop> {
        let switch = self.fabric.node_label(at.node);
        let goal = goal.clone();
        match self.driver.live_forwarding(self.config, self.fabric, at, goal.lid).await {
            None => Err(Stop::Unknown(Unread::ForwardingTable { switch })),
            Some(Forwarding::NoRoute) => self.fail(at, Obstacle::NoRoute { goal, switch }),
            Some(Forwarding::ToPort(0)) => self.fail(at, Obstacle::RoutedToPortZero { goal, switch }),
            Some(Forwarding::ToPort(port)) if port > self.fabric[at.node].port_count() => {
                self.fail(at, Obstacle::RoutedToMissingPort { goal, switch, port })
            }
            Some(Forwarding::ToPort(port)) => Ok(port),
        }
    }

    async fn shared_partition(&self, from: PortRef, to: PortRef) -> Result<Passed, Stop> {
        let fabric = self.fabric;
        let shared = |pkey: PKey| Passed::SharePartition(pkey.with_membership(false));
        if fabric.from_sa {
            // The SA shows P_Key tables only to those who have its key, but gives a path only within a partition.
            let pkey = self.driver.pkey_of_path(self.config, fabric.lid(from), fabric.lid(to)).await;
            return pkey.map(shared).ok_or(Stop::Unknown(Unread::PathRecord));
        }
        let from_keys = self.pkeys(from).await?;
        let to_keys = self.pkeys(to).await?;
        if let Some(&pkey) = from_keys.iter().find(|ours| to_keys.iter().any(|&theirs| ours.admits(theirs))) {
            return Ok(shared(pkey));
        }
        let share_a_number = from_keys.iter().any(|ours| to_keys.iter().any(|theirs| theirs.base() == ours.base()));
        let both = Memberships { from: fabric.label(from), from_keys, to: fabric.label(to), to_keys };
        let obstacle = if share_a_number { Obstacle::OnlyLimitedMembers } else { Obstacle::NoSharedPartition };
        self.fail(from, obstacle(both))
    }

    async fn pkeys(&self, port: PortRef) -> Result<Vec<PKey>, Stop> {
        let pkeys = self.driver.live_pkeys(self.fabric, port).await;
        pkeys.ok_or_else(|| Stop::Unknown(Unread::PKeyTable { port: self.fabric.label(port) }))
    }
}
