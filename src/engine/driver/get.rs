//! One attribute, whole, as the device holds it now.

use super::agent::Agent;
use super::kinds::Driver;
use super::multicast::MulticastBlock;
use crate::api::device::{Attribute, Content, Reading, Table};
use crate::api::failure::GetError;
use crate::model::fabric::Identity;
use crate::transport::client::RequestError;
use crate::types::{Guid, Lid, NodeType, PKey, PortNumber};
use crate::wire::Layout;
use crate::wire::field::{Kind, Value};
use crate::wire::ib::smp::NO_ROUTE;
use crate::wire::mad::Status;

#[derive(Clone, Copy, Debug)]
pub struct Question {
    pub attribute: Attribute,
    pub agent: Agent,
    /// Who must be there. None takes anybody.
    pub node: Option<Guid>,
    /// None is the end port that answers: port 0 of a switch, or an adapter's port by which the request arrives.
    pub port: Option<PortNumber>,
}

impl Question {
    /// The port that is meant, on the device that has answered. It fails if that is the wrong device.
    pub(super) fn port_of(&self, device: &Identity) -> Result<PortNumber, GetError> {
        if self.node.is_some_and(|expected| expected != device.guid) {
            return Err(GetError::OtherDevice { found: device.guid });
        }
        let is_switch = device.kind == NodeType::SWITCH;
        let port = match self.port {
            None | Some(0) if !is_switch => device.arrival,
            port => port.unwrap_or(0),
        };
        if port > device.port_count {
            return Err(GetError::NoSuchPort { last: device.port_count });
        }
        if self.attribute.is_of_switches() && !is_switch {
            return Err(GetError::NotASwitch);
        }
        Ok(port)
    }
}

impl Driver {
    /// It takes nothing from the model: the device also says how many ports it has, and how long its tables are.
    pub async fn get(&self, question: Question) -> Result<Reading, GetError> {
        match self {
            Self::InfiniBand(ib) => ib.read_attribute(question).await,
            Self::OmniPath(opa) => opa.read_attribute(question).await,
        }
    }
}

pub(super) fn fields<L: Layout>(attribute: &L) -> Content {
    let bytes = attribute.to_bytes();
    let shown = L::fields().iter().filter(|field| field.kind != Kind::Secret);
    Content::Fields(shown.map(|field| (field.name.into(), field.value(&bytes))).collect())
}

pub(super) fn number(value: u8) -> Value {
    Value::Number(value.into())
}

pub(super) fn why_not(error: RequestError) -> GetError {
    match error {
        RequestError::Refused(Status::UNSUPPORTED_ATTRIBUTE | Status::UNSUPPORTED_METHOD) => GetError::Unsupported,
        other => GetError::Device(other.into()),
    }
}

/// The slots that are in use.
pub(super) fn pkey_table(keys: Vec<PKey>) -> Content {
    let used = (0..).zip(keys).filter(|(_, key)| key.base() != 0);
    let rows = used.map(|(slot, key)| {
        [Value::Number(slot), Value::text(key), Value::text(if key.is_full() { "full" } else { "limited" })]
    });
    Content::Table(Table::new(["slot", "pkey", "membership"], rows))
}

/// The LIDs that have a route in a forwarding table.
pub(super) fn unicast_table(exits: Vec<PortNumber>) -> Content {
    let entries = (0..).map(Lid).zip(exits);
    Content::Routes(entries.filter(|&(lid, exit)| lid.is_assigned() && exit != NO_ROUTE).collect())
}

/// The groups that have an exit among the first `count` of a switch's multicast table. `name` is given a group's place
/// in the table.
pub(super) async fn multicast_table<Read: Future<Output = Result<MulticastBlock, RequestError>>>(
    count: u32,
    last_port: PortNumber,
    read_block: impl Fn(u32) -> Read,
    name: impl Fn(u32) -> String,
) -> Result<Content, GetError> {
    let mut rows = Vec::new();
    for block in 0..count.div_ceil(MulticastBlock::LIDS) {
        let held = read_block(block).await.map_err(why_not)?;
        let start = block * MulticastBlock::LIDS;
        for offset in (0..MulticastBlock::LIDS).filter(|offset| start + offset < count) {
            let exits: Vec<u64> = (0..=last_port).filter(|&port| held.contains(offset, port)).map(u64::from).collect();
            if !exits.is_empty() {
                rows.push([Value::text(name(start + offset)), Value::List(exits)]);
            }
        }
    }
    Ok(Content::Table(Table::new(["mlid", "ports"], rows)))
}
