//! Single InfiniBand requests, as `client.get::<PortInfo>(route, port).await`.

use super::Client;
use super::policy::{Policy, RequestError};
use crate::transport::Address;
use crate::types::{Key, Lid};
use crate::wire::ib::smp::Target;
use crate::wire::ib::{perf, smp};
use crate::wire::mad::{self, Class, Header, Method, Status, base_version};
use crate::wire::{Attribute, opa};

impl Client {
    /// It carries no M_Key. The driver knows each port's.
    pub async fn get<A: Attribute>(&self, target: impl Into<Target>, modifier: u32) -> Result<A, RequestError> {
        self.keyless_smp(target.into(), Method::GET, modifier, None).await
    }

    /// Returns the attribute as the device holds it afterwards. It carries no M_Key.
    pub async fn set<A: Attribute>(&self, target: impl Into<Target>, modifier: u32, to: &A) -> Result<A, RequestError> {
        self.keyless_smp(target.into(), Method::SET, modifier, Some(to)).await
    }

    async fn keyless_smp<A: Attribute>(
        &self,
        target: Target,
        method: Method,
        modifier: u32,
        value: Option<&A>,
    ) -> Result<A, RequestError> {
        let mad = target.request(method, modifier, Key::default(), value);
        let reply = self.request(Address::smp(target.lid()), mad, None).await?;
        attribute(&reply, smp::DATA)
    }

    /// Asks the performance agent at `lid`. `value` selects the port, and in a Set the counters to clear.
    pub async fn perf<A: Attribute>(
        &self,
        lid: Lid,
        method: Method,
        value: &A,
        policy: Option<Policy>,
    ) -> Result<A, RequestError> {
        let reply = self.request(self.service(lid), perf::request(method, value), policy).await?;
        attribute(&reply, perf::DATA)
    }
}

/// The attribute at `offset` in a reply, unless its status is a refusal.
pub fn attribute<A: Attribute>(reply: &[u8], offset: usize) -> Result<A, RequestError> {
    match mad::payload::<Header>(reply, 0)?.status {
        Status::OK => Ok(mad::payload(reply, offset)?),
        status => Err(RequestError::Refused(status)),
    }
}

/// The exit ports of a directed SMP, which tell its agent from others. None for any other MAD.
pub(super) fn directed_path<'a>(header: &Header, mad: &'a [u8]) -> Option<&'a [u8]> {
    let start = if header.base_version == base_version::OMNI_PATH { opa::smp::INITIAL_PATH } else { smp::INITIAL_PATH };
    if header.class == Class::DIRECTED { mad.get(start..=start + usize::from(header.hop_count)) } else { None }
}

/// Whether it asks who is at the end of a directed route. Omni-Path's NodeInfo has the same id.
pub(super) fn is_probe(header: &Header) -> bool {
    header.class == Class::DIRECTED && header.attribute == smp::NodeInfo::ID
}
