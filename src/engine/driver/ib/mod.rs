//! InfiniBand's driver.

mod counter_samples;
pub mod counters;
mod forwarding;
pub mod held;
mod multicast;
mod own_port;
mod packet_stats;
mod port_actions;
mod sa_queries;
mod sa_records;
mod sa_server;
pub(super) mod trace;

use std::sync::Arc;

use crate::transport::client::{Client, Policy, RequestError};
use crate::transport::guard::Guard;
use crate::types::DirectedRoute;
use crate::wire::Attribute;

#[derive(Clone)]
pub struct InfiniBand {
    pub(super) client: Client,
    pub(super) guard: Arc<Guard>,
}

impl InfiniBand {
    pub fn new(client: Client, guard: Arc<Guard>) -> Self {
        Self { client, guard }
    }

    pub async fn get<A: Attribute>(&self, route: DirectedRoute, modifier: u32) -> Result<A, RequestError> {
        self.smp(route, modifier, None, None).await
    }

    /// Returns the attribute as the device holds it afterwards.
    pub async fn set<A: Attribute>(&self, route: DirectedRoute, modifier: u32, to: &A) -> Result<A, RequestError> {
        self.smp(route, modifier, Some(to), None).await
    }

    /// A Set if there is a value, else a Get. It carries the M_Key of the port that it goes to.
    pub async fn smp<A: Attribute>(
        &self,
        route: DirectedRoute,
        modifier: u32,
        value: Option<&A>,
        policy: Option<Policy>,
    ) -> Result<A, RequestError> {
        self.client.smp(route.into(), modifier, value, policy).await
    }
}
