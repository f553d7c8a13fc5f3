//! Sends SMPs, each with the M_Key of the port that it goes to.

use std::pin::pin;

use super::agent::{Agent, Path};
use super::connection::Connection;
use super::patience::RequestId;
use crate::transport::Address;
use crate::transport::client::{Policy, RequestError, Submission};
use crate::types::{DirectedRoute, FabricKind, Key, Lid};
use crate::wire::ib::smp::{self, Target};
use crate::wire::mad::{self, Class, Header, Method, Status};
use crate::wire::{Attribute, Layout, opa};

/// One Get, or with a value one Set.
pub struct Smp<'a, A> {
    pub agent: Agent,
    pub modifier: u32,
    pub value: Option<&'a A>,
    pub policy: Option<Policy>,
}

/// The same for any bytes, such as several blocks of an attribute.
pub struct RawSmp<'a> {
    pub agent: Agent,
    pub attribute: u16,
    pub modifier: u32,
    pub data: Option<&'a [u8]>,
    pub policy: Option<Policy>,
}

impl Connection {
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
        let Smp { agent, modifier, value, policy } = *smp;
        let data = value.map(Layout::to_bytes);
        let (reply, key) =
            self.exchange(&RawSmp { agent, attribute: A::ID, modifier, data: data.as_deref(), policy }).await?;
        Ok((self.attribute_in(&reply)?, key))
    }

    pub(super) fn attribute_in<A: Layout>(&self, reply: &[u8]) -> Result<A, RequestError> {
        Ok(match self.kind {
            FabricKind::InfiniBand => mad::payload(reply, smp::DATA)?,
            FabricKind::OmniPath => A::decode(opa::smp::data(reply)?)?,
        })
    }

    /// Returns the whole reply unless it is a refusal, and the key that got it.
    pub(super) async fn exchange(&self, smp: &RawSmp<'_>) -> Result<(Vec<u8>, Key), RequestError> {
        let Some(patience) = &self.patience else { return self.send_with_any_key(smp).await };
        let id = RequestId {
            path: smp.agent.path,
            attribute: smp.attribute,
            modifier: smp.modifier,
            is_set: smp.data.is_some(),
        };
        patience.pursue(&id, pin!(self.send_with_any_key(smp))).await
    }

    /// From protection level 2 on, a port drops even a Get with the wrong key. So while a key is being changed, a Get
    /// without an answer is tried with the port's other keys.
    async fn send_with_any_key(&self, smp: &RawSmp<'_>) -> Result<(Vec<u8>, Key), RequestError> {
        let port = smp.agent.port_guid;
        let first_key = self.keyring().to_send(port);
        match self.send_with_key(smp, first_key, smp.policy).await {
            Err(RequestError::TimedOut) if smp.data.is_none() && smp.policy.is_none() => {}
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

    pub(super) async fn send_with_key(
        &self,
        smp: &RawSmp<'_>,
        key: Key,
        policy: Option<Policy>,
    ) -> Result<Vec<u8>, RequestError> {
        let reply = self.client.submit(self.submission(smp, key, policy)).await?;
        match Header::decode(&reply)?.status {
            Status::OK => Ok(reply),
            status => Err(RequestError::Refused(status)),
        }
    }

    fn submission(&self, smp: &RawSmp<'_>, key: Key, policy: Option<Policy>) -> Submission {
        let (to, mad) = self.packet(smp, key);
        Submission { to, mad, policy, budget: self.patience.as_ref().map(|patience| patience.budget()) }
    }

    fn packet(&self, smp: &RawSmp<'_>, key: Key) -> (Address, Vec<u8>) {
        let method = if smp.data.is_some() { Method::SET } else { Method::GET };
        let data = smp.data.unwrap_or_default();
        let target = target(smp.agent.path);
        match self.kind {
            FabricKind::InfiniBand => {
                let mut mad = target.blank_request(method, smp.attribute, smp.modifier, key);
                mad[smp::DATA..][..data.len()].copy_from_slice(data);
                (Address::smp(target.lid()), mad)
            }
            FabricKind::OmniPath => {
                let mad = opa::smp::request(&target, method, smp.attribute, smp.modifier, key, data);
                (self.omni_path_smp_address(opa::smp::destination(&target)), mad)
            }
        }
    }

    /// Omni-Path checks the partition of SMPs too (`opa_smp_check` in hfi1).
    pub(super) fn omni_path_smp_address(&self, lid: Lid) -> Address {
        Address { pkey_index: self.client.service(lid).pkey_index, ..Address::smp(lid) }
    }

    /// For a Set that is sent only once. It gets several of the usual timeouts for its answer.
    pub(super) fn one_try(&self, class: Class) -> Policy {
        const TIMEOUTS_FOR_ONE_TRY: u32 = 4;
        Policy::once(self.client.policy(class).timeout * TIMEOUTS_FOR_ONE_TRY)
    }
}

fn target(path: Path) -> Target {
    match path {
        Path::Directed(route) => Target::Directed(route),
        Path::Lid(lid) => Target::Lid(lid),
        Path::Mixed { from, via, route } => Target::Mixed { from, via, route },
    }
}
