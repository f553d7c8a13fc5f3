//! Sends SMPs, each with the M_Key of the port that it goes to.

use super::InfiniBand;
use crate::engine::driver::agent::{Agent, Path};
use crate::engine::driver::patience::RequestId;
use crate::transport::Address;
use crate::transport::client::ib::attribute;
use crate::transport::client::{Policy, RequestError, Submission};
use crate::types::{DirectedRoute, Key};
use crate::wire::Attribute;
use crate::wire::ib::smp::{self, Target};
use crate::wire::mad::{Class, Method};

/// One Get, or with a value one Set.
pub struct Smp<'a, A> {
    pub agent: Agent,
    pub modifier: u32,
    pub value: Option<&'a A>,
    pub policy: Option<Policy>,
}

impl InfiniBand {
    pub async fn get<A: Attribute>(&self, route: DirectedRoute, modifier: u32) -> Result<A, RequestError> {
        self.smp(route, modifier, None, None).await
    }

    /// Returns the attribute as the device holds it afterwards.
    pub async fn set<A: Attribute>(&self, route: DirectedRoute, modifier: u32, to: &A) -> Result<A, RequestError> {
        self.smp(route, modifier, Some(to), None).await
    }

    /// A Set if there is a value, else a Get, to whoever the last snapshot has at the end of `route`.
    pub async fn smp<A: Attribute>(
        &self,
        route: DirectedRoute,
        modifier: u32,
        value: Option<&A>,
        policy: Option<Policy>,
    ) -> Result<A, RequestError> {
        let agent = Agent::at_end_of(&self.fabric.borrow(), route);
        Ok(self.send(&Smp { agent, modifier, value, policy }).await?.0)
    }

    pub async fn get_from<A: Attribute>(&self, agent: Agent, modifier: u32) -> Result<A, RequestError> {
        Ok(self.send(&Smp { agent, modifier, value: None, policy: None }).await?.0)
    }

    pub async fn set_at<A: Attribute>(&self, agent: Agent, modifier: u32, to: &A) -> Result<A, RequestError> {
        Ok(self.send(&Smp { agent, modifier, value: Some(to), policy: None }).await?.0)
    }

    /// Returns the answer, and the key that got it.
    pub(super) async fn send<A: Attribute>(&self, smp: &Smp<'_, A>) -> Result<(A, Key), RequestError> {
        let Some(patience) = &self.patience else { return self.send_with_any_key(smp).await };
        let id =
            RequestId { path: smp.agent.path, attribute: A::ID, modifier: smp.modifier, is_set: smp.value.is_some() };
        patience.pursue(id, self.send_with_any_key(smp)).await
    }

    /// From protection level 2 on, a port drops even a Get with the wrong key. So while a key is being changed, a Get
    /// without an answer is tried with the port's other keys.
    async fn send_with_any_key<A: Attribute>(&self, smp: &Smp<'_, A>) -> Result<(A, Key), RequestError> {
        let port = smp.agent.port_guid;
        let first_key = self.keyring().to_send(port);
        match self.send_with_key(smp, first_key, smp.policy).await {
            Err(RequestError::TimedOut) if smp.value.is_none() && smp.policy.is_none() => {}
            answer => return Ok((answer?, first_key)),
        }
        let other_keys = self.keyring().others(port, first_key);
        for key in other_keys {
            let policy = Policy { retries: 1, ..self.client.policy(Class::DIRECTED) };
            match self.send_with_key(smp, key, Some(policy)).await {
                Err(RequestError::TimedOut) => {}
                answer => {
                    self.keyring().note(port, key);
                    return Ok((answer?, key));
                }
            }
        }
        Err(RequestError::TimedOut)
    }

    pub(super) async fn send_with_key<A: Attribute>(
        &self,
        smp: &Smp<'_, A>,
        key: Key,
        policy: Option<Policy>,
    ) -> Result<A, RequestError> {
        let method = if smp.value.is_some() { Method::SET } else { Method::GET };
        let submission = {
            let target = target(smp.agent.path);
            Submission {
                to: Address::smp(target.lid()),
                mad: target.request(method, smp.modifier, key, smp.value),
                policy,
                budget: self.patience.as_ref().map(|patience| patience.budget()),
            }
        };
        attribute(&self.client.submit(submission).await?, smp::DATA)
    }
}

fn target(path: Path) -> Target {
    match path {
        Path::Directed(route) => Target::Directed(route),
        Path::Lid(lid) => Target::Lid(lid),
        Path::Mixed { from, via, route } => Target::Mixed { from, via, route },
    }
}
