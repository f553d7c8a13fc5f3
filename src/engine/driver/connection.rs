//! What the drivers of both kinds of fabric are built on: our port, the guard in front of it, and the ports' keys.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;

use super::agent::Agent;
use super::keyring::Keyring;
use super::patience::Patience;
use crate::model::fabric::Fabric;
use crate::transport::Packet;
use crate::transport::client::Client;
use crate::transport::guard::Guard;
use crate::types::{FabricKind, Key, Lid};
use crate::wire::Layout;
use crate::wire::mad::{Header, Status};
use crate::wire::opa::smp::SmpHeader;

#[derive(Clone)]
pub struct Connection {
    pub(super) kind: FabricKind,
    pub(super) client: Client,
    pub(super) guard: Arc<Guard>,
    keyring: Arc<Mutex<Keyring>>,
    /// It says who is at the end of a route, and so whose M_Key to send.
    pub(super) fabric: watch::Receiver<Arc<Fabric>>,
    /// Only in the clone that one pass of a sweep uses.
    pub(super) patience: Option<Arc<Patience>>,
}

impl Connection {
    pub(super) fn new(client: Client, guard: Arc<Guard>, fabric: watch::Receiver<Arc<Fabric>>) -> Self {
        let kind = client.transport().local_port().kind;
        Self { kind, client, guard, keyring: Arc::default(), fabric, patience: None }
    }

    pub(super) fn keyring(&self) -> MutexGuard<'_, Keyring> {
        self.keyring.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn carries_our_m_key(&self, smp: &Packet) -> bool {
        let Ok(SmpHeader { m_key }) = SmpHeader::decode(&smp.mad) else { return false };
        let own_port = Agent::at_end_of(&self.fabric.borrow(), Default::default()).port_guid;
        let keyring = self.keyring();
        let is_unprotected = keyring.held(own_port) == Key::default();
        is_unprotected || (m_key != Key::default() && keyring.is_ours(own_port, m_key))
    }

    pub(super) fn repress(&self, trap: &mut Packet, issuer: Lid) {
        let port_guid = {
            let fabric = self.fabric.borrow();
            fabric.port_at(issuer).map(|port| fabric[port].guid).unwrap_or_default()
        };
        // A port that checks M_Keys drops a TrapRepress without its own.
        if trap.mad.len() >= SmpHeader::SIZE {
            SmpHeader { m_key: self.keyring().to_send(port_guid) }.encode(&mut trap.mad);
        }
        self.reply(trap, Status::OK);
    }

    /// Turns the request into its reply, and sends it. Whoever asked will ask again if it is lost.
    pub(super) fn reply(&self, packet: &mut Packet, status: Status) {
        if let Ok(header) = Header::decode(&packet.mad) {
            header.reply(status).encode(&mut packet.mad);
            let _ = self.client.respond(&packet.from, &packet.mad);
        }
    }
}
