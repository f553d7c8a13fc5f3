//! Resetting, disabling or enabling one link.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::reach::Reach;
use crate::api::control::{Act, Action};
use crate::api::failure::ActionFailure;
use crate::engine::driver::port_actions::{LinkCommand, LinkCommandError, LinkEnd, LinkStatus};
use crate::engine::driver::{Driver, RequestError};
use crate::engine::runtime::triggers::Triggers;
use crate::model::event::ActionEffect;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{DirectedRoute, PhysicalState, PortId, PortState};

/// How long a link gets to return before its state is reported. Slow cables take longer, and show in the console.
const TRAINING_TIME: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct LinkAction<'a> {
    pub driver: &'a Driver,
    pub sweeps: &'a Triggers,
    pub fabric: &'a Fabric,
    /// The end that the operator named.
    pub port: PortRef,
    pub act: &'a Act,
}

impl LinkAction<'_> {
    /// Sends one Set, to an end that can be reached without the cable, so that it can also be undone. Returns that end.
    pub async fn run(&self) -> Result<(PortRef, ActionEffect), ActionFailure> {
        let (end, route) = self.choose_end()?;
        let target = LinkEnd { node: &self.fabric[end.node], number: end.number, route };
        self.check_unchanged(end, target).await?;

        let command = if self.action() == Action::Disable { LinkCommand::Disable } else { LinkCommand::Retrain };
        let answer = self.driver.command_link(target, command).await;
        self.sweep_both_ends();
        answer.map_err(|error| match error {
            LinkCommandError::Sent(RequestError::TimedOut) => {
                ActionFailure::SetUnanswered { port: self.fabric.label(end) }
            }
            LinkCommandError::Sent(why) | LinkCommandError::NotSent(why) => self.request_failed(end, &why),
        })?;

        let effect = match self.await_status(target).await {
            Some(LinkStatus { state, rate: Some(rate), .. }) => ActionEffect::LinkUp { state, rate },
            Some(LinkStatus { state, physical_state, .. }) => ActionEffect::LinkDown { state, physical_state },
            None => ActionEffect::Silent,
        };
        self.sweep_both_ends();
        Ok((end, effect))
    }

    fn action(&self) -> Action {
        self.act.plan.action
    }

    /// The named end, and the other if it is known. A disabled link is down, so for that the last peer counts.
    fn ends(&self) -> Vec<PortRef> {
        let port = &self.fabric[self.port];
        let mut other = port.peer;
        if other.is_none() && self.action() == Action::Enable {
            other = port.lost.as_ref().and_then(|lost| self.fabric.find(lost.port));
        }
        std::iter::once(self.port).chain(other).collect()
    }

    /// Prefers an end that is disabled, since only that one can enable the link, and then a switch's.
    fn choose_end(&self) -> Result<(PortRef, DirectedRoute), ActionFailure> {
        let fabric = self.fabric;
        let mut ends = self.ends();
        ends.sort_by_key(|&end| (fabric[end].physical_state != PhysicalState::DISABLED, !fabric[end.node].is_switch()));
        let reach = Reach::without_cable_at(fabric, self.port);
        let reachable = ends.into_iter().find_map(|end| Some((end, reach.route_to(end)?)));
        reachable.ok_or_else(|| ActionFailure::Unreachable { port: fabric.label(self.port) })
    }

    /// Asks the devices themselves whether all is still as the operator was told.
    async fn check_unchanged(&self, end: PortRef, target: LinkEnd<'_>) -> Result<(), ActionFailure> {
        let failed = |why| self.request_failed(end, &why);
        if self.driver.port_at_end_of(target.route).await.map_err(failed)?.guid != target.node.guid {
            return Err(ActionFailure::Recabled);
        }
        let status = self.driver.link_status(target).await.map_err(failed)?;
        match self.action() {
            Action::Enable if status.physical_state != PhysicalState::DISABLED => {
                Err(ActionFailure::NotDisabled { port: self.fabric.label(end) })
            }
            Action::Reset | Action::Disable if status.is_up => self.check_peer(end, target.route).await,
            _ => Ok(()),
        }
    }

    async fn check_peer(&self, end: PortRef, route: DirectedRoute) -> Result<(), ActionFailure> {
        let fabric = self.fabric;
        let port = fabric.label(end);
        let expected = self.confirmed_peer_of(end);
        // A neighbour that was already silent is a common reason to reset a link.
        let was_silent = fabric[end].peer.is_none_or(|peer| fabric[peer.node].stale);
        let across_the_cable = route.then(end.number).unwrap_or(route);
        match self.driver.port_at_end_of(across_the_cable).await {
            Ok(found) if Some(found) == expected => Ok(()),
            Ok(found) if expected.is_none() && Some(found) == fabric.far_id(end) => {
                Err(ActionFailure::CameUp { cable: fabric.cable_label(end) })
            }
            Ok(found) => Err(ActionFailure::OtherPeer { port, peer: fabric.label_id(found) }),
            Err(_) if self.act.force || was_silent => Ok(()),
            Err(why) => Err(ActionFailure::PeerUnconfirmed { port, cause: why.to_string() }),
        }
    }

    /// Where the confirmed plan says that the cable at `end` leads.
    fn confirmed_peer_of(&self, end: PortRef) -> Option<PortId> {
        let plan = &self.act.plan;
        if end == self.port {
            plan.peer
        } else if plan.peer == Some(self.fabric.id(end)) {
            Some(plan.port)
        } else {
            None
        }
    }

    /// None if the port no longer answers.
    async fn await_status(&self, target: LinkEnd<'_>) -> Option<LinkStatus> {
        let deadline = Instant::now() + TRAINING_TIME;
        loop {
            sleep(POLL_INTERVAL).await;
            let status = self.driver.link_status(target).await.ok()?;
            let is_back = status.state == PortState::ACTIVE && status.physical_state == PhysicalState::LINK_UP;
            if is_back || self.action() == Action::Disable || Instant::now() >= deadline {
                return Some(status);
            }
            // With no trap to go by, an observer or a one-off SM would not see the link return.
            if status.state == PortState::INIT {
                self.sweeps.light("link returned", []);
            }
        }
    }

    fn sweep_both_ends(&self) {
        let nodes = self.ends().into_iter().map(|end| self.fabric[end.node].guid);
        self.sweeps.light(&format!("port {}", self.action()), nodes);
    }

    fn request_failed(&self, end: PortRef, why: &RequestError) -> ActionFailure {
        ActionFailure::RequestFailed { port: self.fabric.label(end), cause: why.to_string() }
    }
}
