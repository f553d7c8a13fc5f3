//! What passes between subnet managers, and the traps that devices send to one.

use std::time::Duration;

use tokio::sync::mpsc;

use super::agent::Agent;
use super::kinds::Driver;
use crate::model::fabric::{DeviceError, Fabric};
use crate::model::standing::Control;
use crate::transport::{Packet, TransportError};
use crate::types::{Guid, Key, Lid, PortNumber, SmState};
use crate::wire::ib::notice::Notice;

/// What a subnet manager says of itself.
#[derive(Clone, Copy, Debug)]
pub struct ManagerInfo {
    pub port_guid: Guid,
    pub sm_key: Key,
    /// Rises while it works.
    pub activity: u32,
    pub priority: u8,
    pub state: SmState,
}

/// What others send to our port while it is marked as running an SM.
pub enum Incoming {
    /// It has been repressed already.
    Trap(Trap),
    Query(ManagerQuery),
}

pub struct Trap {
    pub number: u16,
    /// None for a vendor's trap, or one that the standard does not name.
    pub name: Option<&'static str>,
    pub issuer: Lid,
    pub subject: TrapSubject,
    /// For the SA to pass on to its subscribers.
    pub notice: Notice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrapSubject {
    /// A link of the issuer has gone up or down, or something else about the issuer has changed.
    Change,
    /// This port of the issuer has had too many errors.
    PortErrors(PortNumber),
    Other,
}

/// Somebody asks what this SM is, and perhaps tells it to do something. [`Driver::answer_query`] replies.
pub struct ManagerQuery {
    pub order: Option<Order>,
    /// Whether it carried our port's M_Key, and so may see our SM_Key.
    pub(super) trusted: bool,
    pub(super) packet: Packet,
}

#[derive(Clone, Copy)]
pub struct Order {
    /// None for one that the standard does not define.
    pub control: Option<Control>,
    pub sender: ManagerInfo,
}

pub struct ManagerInbox {
    driver: Driver,
    packets: mpsc::Receiver<Packet>,
}

impl ManagerInbox {
    /// None once the port is gone.
    pub async fn next(&mut self) -> Option<Incoming> {
        loop {
            let packet = self.packets.recv().await?;
            let incoming = match &self.driver {
                Driver::InfiniBand(ib) => ib.take_in(packet),
            };
            if incoming.is_some() {
                return incoming;
            }
        }
    }
}

impl Driver {
    /// Marks our port as running an SM (IsSM), so that traps and other managers' queries arrive.
    pub fn announce_manager(&self) -> Result<(), TransportError> {
        match self {
            Self::InfiniBand(ib) => ib.client.transport().set_sm(true),
        }
    }

    /// Takes the mark away, if our port has it and is still there.
    pub fn withdraw_manager(&self) {
        match self {
            Self::InfiniBand(ib) => drop(ib.client.transport().set_sm(false)),
        }
    }

    /// The master may have more SMPs in flight than a standby.
    pub fn set_master(&self, is_master: bool) {
        match self {
            Self::InfiniBand(ib) => ib.client.set_managing(is_master),
        }
    }

    pub fn manager_inbox(&self) -> ManagerInbox {
        match self {
            Self::InfiniBand(ib) => ManagerInbox { driver: self.clone(), packets: ib.listen_as_manager() },
        }
    }

    /// With `only_try`, it is sent once and gets that long.
    pub async fn ask_manager(&self, agent: Agent, only_try: Option<Duration>) -> Result<ManagerInfo, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.ask_manager(agent, only_try).await?),
        }
    }

    pub async fn tell_manager(&self, agent: Agent, control: Control, us: ManagerInfo) -> Result<(), DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.tell_manager(agent, control, us).await?),
        }
    }

    /// `accepted` is whether the query's order, if it had one, was obeyed.
    pub fn answer_query(&self, query: ManagerQuery, us: ManagerInfo, accepted: bool) {
        match self {
            Self::InfiniBand(ib) => ib.answer_query(query, us, accepted),
        }
    }

    /// Tells the master at `master` that our priority has changed, so that it holds an election.
    pub fn report_priority(&self, fabric: &Fabric, master: Lid) {
        match self {
            Self::InfiniBand(ib) => ib.report_priority(fabric, master),
        }
    }
}
