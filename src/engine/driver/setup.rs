//! Setting ports and switches up, as the subnet manager does.

use super::agent::Agent;
use super::connection::Connection;
use super::kinds::Driver;
use super::opa::link_tables::LinkTables;
use crate::config::qos::{PortKind, Qos};
use crate::model::fabric::{DeviceError, Fabric, Node, PortReading, PortRef, PortSetup, SwitchReading};
use crate::transport::client::RequestError;
use crate::types::{Lid, PortNumber, PortState};
use crate::wire::field::Kind;
use crate::wire::{Attribute, Layout};

/// What a port is to hold. An end port is also given its configured M_Key.
#[derive(Clone, Copy, Debug)]
pub struct PortChange {
    pub setup: PortSetup,
    pub state: Option<PortState>,
}

/// What a switch is to hold. Its report of a port change is left for discovery to clear.
#[derive(Clone, Copy, Debug)]
pub struct SwitchChange {
    pub linear_top: Lid,
    pub lifetime: u8,
}

/// What a Set would do: the device's answer, and the change in words.
pub struct Preview<T> {
    pub outcome: T,
    pub description: String,
}

/// One of the tables that hold a port's QoS settings, ready to be written.
pub enum QosTable {
    InfiniBand(super::ib::qos::Table),
    OmniPath(LinkTables),
}

impl QosTable {
    /// Whether it shares the link among the VLs. The others say which VL a packet takes.
    pub fn is_arbitration(&self) -> bool {
        matches!(self, Self::InfiniBand(super::ib::qos::Table::Arbitration { .. }))
    }

    pub fn description(&self) -> String {
        match self {
            Self::InfiniBand(table) => table.description(),
            Self::OmniPath(tables) => tables.description(),
        }
    }
}

impl Driver {
    /// Returns the port as it is afterwards.
    pub async fn set_port(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
        change: PortChange,
    ) -> Result<PortReading, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.set_port(agent, node, number, change).await?),
            Self::OmniPath(opa) => Ok(opa.set_port(agent, node, number, change).await?),
        }
    }

    pub fn preview_port(&self, node: &Node, number: PortNumber, change: PortChange) -> Preview<PortReading> {
        match self {
            Self::InfiniBand(ib) => ib.preview_port(node, number, change),
            Self::OmniPath(opa) => opa.preview_port(node, number, change),
        }
    }

    /// None if the switch needs no Set.
    pub fn preview_switch(&self, switch: &Node, change: SwitchChange) -> Option<Preview<SwitchReading>> {
        match self {
            Self::InfiniBand(_) => super::ib::setup::preview_switch(switch, change),
            Self::OmniPath(_) => super::opa::setup::preview_switch(switch, change),
        }
    }

    pub async fn set_switch(
        &self,
        agent: Agent,
        switch: &Node,
        change: SwitchChange,
    ) -> Result<SwitchReading, DeviceError> {
        match self {
            Self::InfiniBand(ib) => Ok(ib.set_switch(agent, switch, change).await?),
            Self::OmniPath(opa) => Ok(opa.set_switch(agent, switch, change).await?),
        }
    }

    /// The tables that give one port the configured QoS.
    pub fn qos_tables(&self, node: &Node, number: PortNumber, kind: PortKind, qos: &Qos) -> Vec<QosTable> {
        match self {
            Self::InfiniBand(_) => {
                super::ib::qos::tables(node, number, kind, qos).into_iter().map(QosTable::InfiniBand).collect()
            }
            // With such settings the manager does not take the fabric.
            Self::OmniPath(_) => Vec::new(),
        }
    }

    /// The tables that a port must be given before it can be armed, whatever is configured. InfiniBand has none.
    pub fn link_tables(&self, fabric: &Fabric, at: PortRef) -> Option<QosTable> {
        match self {
            Self::InfiniBand(_) => None,
            Self::OmniPath(_) => LinkTables::for_port(fabric, at).map(QosTable::OmniPath),
        }
    }

    pub async fn holds_qos_table(&self, agent: Agent, table: &QosTable) -> Result<bool, DeviceError> {
        match (self, table) {
            (Self::InfiniBand(ib), QosTable::InfiniBand(table)) => Ok(ib.holds_qos_table(agent, table).await?),
            // Link tables are for ports that are coming up, which are not read first.
            _ => Ok(false),
        }
    }

    pub async fn write_qos_table(&self, agent: Agent, table: &QosTable) -> Result<(), DeviceError> {
        match (self, table) {
            (Self::InfiniBand(ib), QosTable::InfiniBand(table)) => Ok(ib.write_qos_table(agent, table).await?),
            (Self::OmniPath(opa), QosTable::OmniPath(tables)) => Ok(opa.write_link_tables(agent, tables).await?),
            _ => Err(DeviceError::NotSent("the table is of another kind of fabric".into())),
        }
    }
}

impl Connection {
    /// Sets either kind of PortInfo, and returns it as it is afterwards.
    pub(super) async fn set_port_info<P: Attribute>(
        &self,
        agent: Agent,
        modifier: u32,
        wanted: &P,
        state_of: impl Fn(&P) -> PortState,
    ) -> Result<P, RequestError> {
        match self.set_at(agent, modifier, wanted).await {
            // A port refuses a state that it has already reached: by a try whose reply was lost, or by receiving data.
            Err(RequestError::Refused(status)) if state_of(wanted) >= PortState::ARMED => {
                let now = self.get_from(agent, modifier).await?;
                if state_of(&now) < state_of(wanted) { Err(RequestError::Refused(status)) } else { Ok(now) }
            }
            answer => answer,
        }
    }
}

pub(super) fn is_end_port(node: &Node, number: PortNumber) -> bool {
    number == 0 || !node.is_switch()
}

/// The fields that a Set changes, such as `lid 0 -> 7` and `state Init -> Armed`. It names no key.
/// `idle_set` is the Set that would change nothing.
pub(super) fn changed_fields<L: Layout>(held: &L, idle_set: &L, wanted: &L) -> Vec<String> {
    let before = held.to_bytes();
    let idle_set = idle_set.to_bytes();
    let after = wanted.to_bytes();
    let fields = L::fields().iter().filter(|field| field.kind != Kind::Secret);
    let changed = fields.filter(|field| field.code(&idle_set) != field.code(&after));
    changed.map(|field| format!("{} {} -> {}", field.name, field.value(&before), field.value(&after))).collect()
}
