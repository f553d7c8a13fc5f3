//! P_Key tables. Both kinds of fabric have the same attribute, and differ only in its modifier.

use super::agent::Agent;
use super::connection::Connection;
use super::kinds::Driver;
use crate::model::fabric::{DeviceError, Node};
use crate::transport::client::RequestError;
use crate::types::{FabricKind, PKey, PortNumber};
use crate::wire::ib::smp::PKeyTable;
use crate::wire::opa;

impl Driver {
    /// The first `slots` entries of a port's P_Key table.
    pub async fn read_pkey_table(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
        slots: usize,
    ) -> Result<Vec<PKey>, DeviceError> {
        Ok(self.connection().read_pkey_table(agent, node, number, slots).await?)
    }

    /// How many P_Keys one Set writes.
    pub fn pkeys_per_block(&self) -> usize {
        PKeyTable::KEYS
    }

    pub async fn write_pkey_block(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
        block: usize,
        keys: &[PKey],
    ) -> Result<(), DeviceError> {
        let connection = self.connection();
        let table = PKeyTable { pkeys: std::array::from_fn(|slot| keys.get(slot).copied().unwrap_or_default()) };
        connection.set_at(agent, connection.pkey_modifier(table_port(node, number), block), &table).await?;
        Ok(())
    }
}

impl Connection {
    pub(super) async fn read_pkey_table(
        &self,
        agent: Agent,
        node: &Node,
        number: PortNumber,
        slots: usize,
    ) -> Result<Vec<PKey>, RequestError> {
        self.read_pkeys(agent, table_port(node, number), slots).await
    }

    /// `switch_port` is 0 for an adapter.
    pub(super) async fn read_pkeys(
        &self,
        agent: Agent,
        switch_port: PortNumber,
        slots: usize,
    ) -> Result<Vec<PKey>, RequestError> {
        let mut keys = Vec::with_capacity(slots.next_multiple_of(PKeyTable::KEYS));
        for block in 0..slots.div_ceil(PKeyTable::KEYS) {
            let table: PKeyTable = self.get_from(agent, self.pkey_modifier(switch_port, block)).await?;
            keys.extend(table.pkeys);
        }
        keys.truncate(slots);
        Ok(keys)
    }

    fn pkey_modifier(&self, switch_port: PortNumber, block: usize) -> u32 {
        match self.kind {
            FabricKind::InfiniBand => PKeyTable::modifier(switch_port, block),
            FabricKind::OmniPath => {
                opa::tables::pkey_modifier(switch_port, u16::try_from(block).unwrap_or(u16::MAX), 1)
            }
        }
    }
}

/// An adapter's table is that of the port by which the request comes in, so only a switch needs the number.
fn table_port(node: &Node, number: PortNumber) -> PortNumber {
    if node.is_switch() { number } else { 0 }
}
