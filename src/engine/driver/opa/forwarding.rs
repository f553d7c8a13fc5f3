//! The LinearForwardingTable attribute. One SMP holds up to 29 blocks of 64 LIDs.

use super::OmniPath;
use super::blocks::most_per_smp;
use crate::engine::driver::agent::Agent;
use crate::routing::BLOCK;
use crate::transport::client::RequestError;
use crate::types::PortNumber;
use crate::wire::Attribute;
use crate::wire::opa::mad::with_count;
use crate::wire::opa::tables::{LinearForwardingTable, NO_ROUTE};

impl OmniPath {
    /// The first `length` entries.
    pub async fn read_forwarding_table(&self, switch: Agent, length: usize) -> Result<Vec<PortNumber>, RequestError> {
        let mut table = Vec::with_capacity(length + BLOCK);
        while table.len() < length {
            let modifier = modifier(table.len() / BLOCK, (length - table.len()).div_ceil(BLOCK));
            let blocks = self.get_blocks::<LinearForwardingTable>(switch, modifier).await?;
            table.extend(blocks.iter().flat_map(|block| block.ports));
        }
        table.truncate(length);
        Ok(table)
    }

    /// Writes the entries from the start of `first_block` on. The last block is filled up with no route.
    pub async fn write_forwarding_table(
        &self,
        switch: Agent,
        first_block: usize,
        entries: &[PortNumber],
    ) -> Result<(), RequestError> {
        let blocks_per_smp = usize::from(most_per_smp::<LinearForwardingTable>());
        for (step, entries) in entries.chunks(blocks_per_smp * BLOCK).enumerate() {
            let mut data = entries.to_vec();
            data.resize(entries.len().next_multiple_of(BLOCK), NO_ROUTE);
            let modifier = modifier(first_block + step * blocks_per_smp, data.len() / BLOCK);
            self.set_bytes(switch, LinearForwardingTable::ID, modifier, &data).await?;
        }
        Ok(())
    }
}

/// For as many of `count` blocks as fit.
pub fn modifier(first_block: usize, count: usize) -> u32 {
    let count = u8::try_from(count).unwrap_or(u8::MAX).min(most_per_smp::<LinearForwardingTable>());
    with_count(count) | u32::try_from(first_block).unwrap_or(u32::MAX)
}
