//! What passes between subnet managers, and the traps that devices send to one.

use std::time::Duration;

use tokio::sync::mpsc;

use super::agent::Agent;
use super::kinds::Driver;
use crate::model::fabric::{DeviceError, Fabric};
use crate::model::standing::Control;
use crate::transport::{Packet, TransportError};
use crate::types::codes::name_of;
use crate::types::{Guid, Key, Lid, PortNumber, SmState};
use crate::wire::ib::notice::{Notice, PortDetails, Trap as TrapNumber};
use crate::wire::ib::smp::SmControl;
use crate::wire::mad::Class;

const CONTROLS: [(Control, SmControl); 5] = [
    (Control::Handover, SmControl::HANDOVER),
    (Control::Acknowledge, SmControl::ACKNOWLEDGE),
    (Control::Disable, SmControl::DISABLE),
    (Control::Standby, SmControl::STANDBY),
    (Control::Discover, SmControl::DISCOVER),
];

/// What a subnet manager says of itself.
#[derive(Clone, Copy, Debug)]
pub struct ManagerInfo {
    pub port_guid: Guid,
    pub sm_key: Key,
    /// Rises while it works.
    pub activity: u32,
    pub priority: u8,
    pub state: SmState,
    /// It is of a make that fabtop cannot share a fabric with.
    pub is_foreign: bool,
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

impl Trap {
    pub(super) fn new(notice: Notice, issuer: Lid) -> Self {
        let subject = match notice.trap {
            _ if !notice.generic => TrapSubject::Other,
            TrapNumber::LINK_STATE | TrapNumber::LINK_WIDTH | TrapNumber::LOCAL_CHANGE | TrapNumber::SYSTEM_GUID => {
                TrapSubject::Change
            }
            TrapNumber::LINK_INTEGRITY | TrapNumber::BUFFER_OVERRUN | TrapNumber::FLOW_CONTROL => {
                TrapSubject::PortErrors(notice.details::<PortDetails>().port)
            }
            _ => TrapSubject::Other,
        };
        let name = if notice.generic { name_of(TrapNumber::NAMES, notice.trap.0.into()) } else { None };
        Self { number: notice.trap.0, name, issuer, subject, notice }
    }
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
                Driver::OmniPath(opa) => opa.take_in(packet),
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
        self.connection().client.transport().set_sm(true)
    }

    /// Takes the mark away, if our port has it and is still there.
    pub fn withdraw_manager(&self) {
        drop(self.connection().client.transport().set_sm(false));
    }

    /// The master may have more SMPs in flight than a standby.
    pub fn set_master(&self, is_master: bool) {
        self.connection().client.set_managing(is_master)
    }

    pub fn manager_inbox(&self) -> ManagerInbox {
        ManagerInbox {
            driver: self.clone(),
            packets: self.connection().client.listen(&[Class::SUBNET, Class::DIRECTED]),
        }
    }

    /// With `only_try`, it is sent once and gets that long.
    pub async fn ask_manager(&self, agent: Agent, only_try: Option<Duration>) -> Result<ManagerInfo, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.ask_manager(agent, only_try).await?),
            Self::OmniPath(opa) => Ok(opa.ask_manager(agent, only_try).await?),
        }
    }

    pub async fn tell_manager(&self, agent: Agent, control: Control, us: ManagerInfo) -> Result<(), DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.tell_manager(agent, control, us).await?),
            Self::OmniPath(opa) => Ok(opa.tell_manager(agent, control, us).await?),
        }
    }

    /// `accepted` is whether the query's order, if it had one, was obeyed.
    pub fn answer_query(&self, query: ManagerQuery, us: ManagerInfo, accepted: bool) {
        match self {
            Self::InfiniBand(ib) => ib.answer_query(query, us, accepted),
            Self::OmniPath(opa) => opa.answer_query(query, us, accepted),
        }
    }

    /// Tells the master at `master` that our priority has changed, so that it holds an election.
    pub fn report_priority(&self, fabric: &Fabric, master: Lid) {
        match self {
            Self::InfiniBand(ib) => ib.report_priority(fabric, master),
            Self::OmniPath(opa) => opa.report_priority(fabric, master),
        }
    }
}

/// The modifier of the Set(SMInfo) that gives an order.
pub(super) fn code_of(control: Control) -> u32 {
    CONTROLS.iter().find(|(known, _)| *known == control).map_or(0, |(_, code)| code.0)
}

pub(super) fn control_of(modifier: u32) -> Option<Control> {
    CONTROLS.iter().find(|(_, code)| code.0 == modifier).map(|(control, _)| *control)
}
