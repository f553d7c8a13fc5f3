//! Omni-Path on the simulator: what differs from InfiniBand. `manager::soak` runs on both kinds of fabric.

mod administrator;
mod agents;
mod bad_packets;
mod captures;
mod files;
mod manager;
mod watcher;

use fabtop::engine::{Options, Role};
use fabtop::transport::Address;
use fabtop::transport::client::{Client, RequestError};
use fabtop::types::{DirectedRoute, Key};
use fabtop::wire::Layout;
use fabtop::wire::mad::{Header, Method, Status};
use fabtop::wire::opa::smp::{self, Target};

use crate::support::{Lab, Running};

/// Where an HFI has the full management key.
const FULL_MANAGEMENT_SLOT: u16 = 2;

impl Lab {
    /// A read-only watcher on node00002.
    async fn bystander(&self) -> Running {
        Running::start(self.bystanding()).await
    }

    fn bystanding(&self) -> Options {
        self.options(Role::ReadOnly, Some(self.port("node00002", 1)))
    }
}

/// One SMP by directed route, with the address to send it to.
fn directed(exits: &[u8], method: Method, attribute: u16, modifier: u32, data: &[u8]) -> (Address, Vec<u8>) {
    let target = Target::from(DirectedRoute::new(exits).unwrap());
    let to = Address { pkey_index: FULL_MANAGEMENT_SLOT, ..Address::smp(smp::destination(&target)) };
    (to, smp::request(&target, method, attribute, modifier, Key(0), data))
}

/// The data of the reply, unless it is a refusal.
async fn exchange(client: &Client, (to, mad): (Address, Vec<u8>)) -> Result<Vec<u8>, RequestError> {
    let reply = client.request(to, mad, None).await?;
    match Header::decode(&reply).unwrap().status {
        Status::OK => Ok(smp::data(&reply).unwrap().to_vec()),
        status => Err(RequestError::Refused(status)),
    }
}
