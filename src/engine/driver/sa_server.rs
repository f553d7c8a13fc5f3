//! What the SA receives and sends while it serves.

use std::time::Duration;

use tokio::sync::mpsc;

use super::kinds::Driver;
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::transport::client::{Policy, RequestError};
use crate::transport::{Address, Packet, TransportError};
use crate::types::{Guid, Key, Lid};
use crate::wire::mad::{Class, Header, Method, Status};
use crate::wire::sa::{self, Mask, Report};
use crate::wire::{Attribute, Layout};

/// Where a subscriber's Reports go.
#[derive(Clone, Copy, Debug)]
pub struct ReportAddress {
    pub lid: Lid,
    pub qp: u32,
    /// Where its subscription came from, for the P_Key and SL. None if it was made with another master.
    pub subscribed_from: Option<Address>,
}

/// How an attempt to make a port register again ended, short of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reregister {
    Sent,
    /// A sweep has begun. Nothing was set.
    Interrupted,
    /// The port is no longer as the snapshot has it. Nothing was set.
    PortChanged,
}

/// One entry of a port's table of GUIDs. GUID 0 empties it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuidEntry {
    pub index: u16,
    pub guid: Guid,
}

impl Driver {
    /// The requests that hosts send to our SA from now on.
    pub fn listen_as_sa(&self) -> mpsc::Receiver<Packet> {
        self.connection().client.listen(&[Class::SA])
    }

    /// It never waits for the receiver.
    pub fn reply_as_sa(&self, to: &Address, reply: &[u8]) -> Result<(), TransportError> {
        self.connection().client.respond(to, reply)
    }

    /// Sends a Report once. Returns whether the subscriber took it.
    pub async fn send_report(&self, to: ReportAddress, report: &Report, timeout: Duration) -> bool {
        let client = &self.connection().client;
        let usual = client.service(to.lid);
        let address = Address { lid: to.lid, qp: to.qp, qkey: usual.qkey, ..to.subscribed_from.unwrap_or(usual) };
        let mad = sa::request(Method::REPORT, Report::ID, Mask::ANY, Key(0), &report.to_bytes());
        let Ok(reply) = client.request(address, mad, Some(Policy::once(timeout))).await else { return false };
        Header::decode(&reply).is_ok_and(|header| !header.status.is_busy())
    }

    /// Tells an end port's clients to register their groups, services and subscriptions again.
    ///
    /// The request carries all of the port's settings, so it is held back while `is_sweeping`: it could undo what
    /// the sweep has just set.
    pub async fn ask_to_reregister(
        &self,
        fabric: &Fabric,
        at: PortRef,
        is_sweeping: impl Fn() -> bool,
    ) -> Result<Reregister, RequestError> {
        match self {
            Self::InfiniBand(ib) => ib.ask_to_reregister(fabric, at, is_sweeping).await,
            Self::OmniPath(opa) => opa.ask_to_reregister(fabric, at, is_sweeping).await,
        }
    }

    /// How many GUIDs an end port holds, its own included.
    pub fn guid_capacity(&self, port: &Port) -> u16 {
        match self {
            Self::InfiniBand(ib) => ib.guid_capacity(port),
            // It has no aliases.
            Self::OmniPath(_) => 1,
        }
    }

    /// Changes these entries of an end port's table of GUIDs, and leaves the others. They must be in order.
    pub async fn write_guids(&self, fabric: &Fabric, at: PortRef, entries: &[GuidEntry]) -> Result<(), RequestError> {
        match self {
            Self::InfiniBand(ib) => ib.write_guids(fabric, at, entries).await,
            Self::OmniPath(_) => Err(RequestError::Refused(Status::UNSUPPORTED_ATTRIBUTE)),
        }
    }
}
