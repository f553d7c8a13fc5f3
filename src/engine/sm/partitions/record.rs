//! What must be remembered of partitions across restarts, in partitions.json.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::table::is_empty;
use crate::engine::runtime::state_file::Stored;
use crate::types::{Guid, PKey};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The partitions that the config has ever named, so that one taken out of it is taken off the fabric.
    configured: BTreeSet<u16>,
    /// By port GUID, the table that each port had while another manager's partitions were kept, less its empty end.
    /// A device forgets its table when it reboots.
    inherited: BTreeMap<Guid, Vec<u16>>,
}

impl Stored for Record {
    const FILE: &'static str = "partitions.json";
    const VERSION: u32 = 1;
}

impl Record {
    pub fn has_been_configured(&self, key: PKey) -> bool {
        self.configured.contains(&key.base())
    }

    /// Returns whether that was news.
    pub fn note_configured(&mut self, key: PKey) -> bool {
        self.configured.insert(key.base())
    }

    pub fn table_of(&self, port_guid: Guid) -> Option<Vec<PKey>> {
        Some(self.inherited.get(&port_guid)?.iter().copied().map(PKey).collect())
    }

    pub fn inherited_keys(&self) -> impl Iterator<Item = PKey> {
        self.inherited.values().flatten().copied().map(PKey)
    }

    /// Returns whether that was news.
    pub fn note_table(&mut self, port_guid: Guid, table: &[PKey]) -> bool {
        let length = table.iter().rposition(|&key| !is_empty(key)).map_or(0, |last| last + 1);
        let keys = table[..length].iter().map(|key| key.0);
        let is_news = self.inherited.get(&port_guid).is_none_or(|known| !keys.clone().eq(known.iter().copied()));
        if is_news {
            self.inherited.insert(port_guid, keys.collect());
        }
        is_news
    }

    /// Returns whether there were any.
    pub fn forget_tables(&mut self) -> bool {
        !std::mem::take(&mut self.inherited).is_empty()
    }
}
