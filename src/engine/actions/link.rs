//! Resetting, disabling or enabling one link.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::reach::Reach;
use crate::api::control::{Act, Action, Step};
use crate::api::failure::ActionFailure;
use crate::engine::driver::port_actions::{LinkCommand, LinkCommandError, LinkEnd, LinkStatus};
use crate::engine::driver::{Driver, RequestError};
use crate::engine::runtime::triggers::Triggers;
use crate::model::event::ActionEffect;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::Guid;
use crate::types::{DirectedRoute, PhysicalState, PortId, PortState};

/// How long a link gets to return before its state is reported.
const TRAINING_TIME: Duration = Duration::from_secs(5);
/// One that was up and is still training gets this long, since HDR and later take their time.
const LONGEST_TRAINING: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct LinkAction<'a> {
    pub driver: &'a Driver,
    pub sweeps: &'a Triggers,
    pub fabric: &'a Fabric,
    /// The end that the operator named.
    pub port: PortRef,
    pub act: &'a Act,
    pub step: &'a Step,
}

impl LinkAction<'_> {
    /// Sends one Set, to an end that can be reached without the cable, so that it can also be undone. Returns that end.
    pub async fn run(&self) -> Result<(PortRef, ActionEffect), ActionFailure> {
        let (end, route) = self.choose_end()?;
        let target = LinkEnd { node: &self.fabric[end.node], number: end.number, route };
        self.check_unchanged(end, target).await?;

        let command = if self.action() == Action::Disable { LinkCommand::Disable } else { LinkCommand::Retrain };
        let answer = self.driver.command_link(target, command).await;
        self.sweeps.light(&self.reason_to_sweep(), self.nodes());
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
        // The next step, and the next action, must not go by routes that this one has broken.
        let _ = self.sweeps.light_sweep(&self.reason_to_sweep(), self.nodes()).await;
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
        let first_within = |reach: Reach| ends.iter().find_map(|&end| Some((end, reach.route_to(end)?)));
        // An end that stays in reach without any of the plan's cables can be enabled again by itself.
        let disabled = if self.action() == Action::Disable { &self.act.plan.steps[..] } else { &[] };
        let planned = disabled.iter().filter_map(|step| fabric.find(step.port)).chain([self.port]);
        let reachable = first_within(Reach::without_cables_at(fabric, planned))
            .or_else(|| first_within(Reach::without_cables_at(fabric, [self.port])));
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
        let plan = self.step;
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
        let started = Instant::now();
        let was_up = self.fabric[self.port].peer.is_some();
        loop {
            sleep(POLL_INTERVAL).await;
            let status = self.driver.link_status(target).await.ok()?;
            let is_back = status.state == PortState::ACTIVE && status.physical_state == PhysicalState::LINK_UP;
            let patience = if was_up && !status.is_up { LONGEST_TRAINING } else { TRAINING_TIME };
            if is_back || self.action() == Action::Disable || started.elapsed() >= patience {
                return Some(status);
            }
            // With no trap to go by, an observer or a one-off SM would not see the link return.
            if status.state == PortState::INIT {
                self.sweeps.light("link returned", []);
            }
        }
    }

    fn nodes(&self) -> impl Iterator<Item = Guid> {
        self.ends().into_iter().map(|end| self.fabric[end.node].guid)
    }

    fn reason_to_sweep(&self) -> String {
        format!("port {}", self.action())
    }

    fn request_failed(&self, end: PortRef, why: &RequestError) -> ActionFailure {
        ActionFailure::RequestFailed { port: self.fabric.label(end), cause: why.to_string() }
    }
}
