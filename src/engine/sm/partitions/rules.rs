//! Which P_Keys each end port is to hold.

use super::membership::IndexedPartition;
use super::omni_path::{self, APPLICATIONS};
use super::record::Record;
use super::table::{Table, is_default, is_empty, is_factory_table, place};
use crate::config::sm::Settings;
use crate::formats::partitions::Membership;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{FabricKind, PKey};

const LIMITED_DEFAULT: PKey = PKey(0x7fff);

pub struct Rules<'a> {
    kind: FabricKind,
    configured: Vec<IndexedPartition<'a>>,
    record: &'a Record,
    removes_others: bool,
    names_enforcement: bool,
    /// Some port is less than a full member of the partition in which devices boot, and the config does not say who should be.
    inherits_limits: bool,
    inherits_partitions: bool,
}

impl<'a> Rules<'a> {
    /// The tables of the end ports must have been read into `fabric`, as far as they can be.
    pub fn new(fabric: &Fabric, settings: &'a Settings, record: &'a Record) -> Self {
        let mut rules = Self {
            kind: fabric.kind(),
            configured: settings.partitions.iter().map(IndexedPartition::new).collect(),
            record,
            removes_others: settings.removes_other_partitions(),
            names_enforcement: settings.partition_enforcement.is_some(),
            inherits_limits: false,
            inherits_partitions: false,
        };
        let known_keys = || {
            let tables = fabric.end_ports().filter_map(|(_, port)| port.pkeys.as_deref());
            tables.flatten().copied().chain(record.inherited_keys()).filter(|&key| !is_empty(key))
        };
        let has_limits = || match fabric.kind() {
            FabricKind::InfiniBand => known_keys().any(|key| key == LIMITED_DEFAULT),
            FabricKind::OmniPath => {
                let running = fabric.end_ports().filter(|(at, port)| at.number != 0 && port.is_active());
                running.filter_map(|(_, port)| port.pkeys.as_deref()).any(|table| !table.contains(&APPLICATIONS))
            }
        };
        rules.inherits_limits = rules.configured.is_empty() && has_limits();
        rules.inherits_partitions = !rules.removes_others && known_keys().any(|key| rules.is_inherited(key));
        rules
    }

    /// Whether another manager's partitions or memberships are being kept.
    pub fn inherits(&self) -> bool {
        self.inherits_limits || self.inherits_partitions
    }

    /// Whether the fabric has partitions to keep apart.
    pub fn isolates(&self) -> bool {
        self.is_configured() || self.inherits()
    }

    pub fn is_configured(&self) -> bool {
        !self.configured.is_empty()
    }

    /// Whether the config says what every switch port that faces an adapter is to check.
    pub fn decides_enforcement(&self) -> bool {
        self.is_configured() || self.names_enforcement
    }

    /// Whether it is the key of another manager's partition, and is kept.
    pub fn is_inherited(&self, key: PKey) -> bool {
        !self.removes_others && !is_empty(key) && !is_built_in(self.kind, key) && !self.record.has_been_configured(key)
    }

    /// Whether any port may still hold this key.
    pub fn is_in_force(&self, key: PKey) -> bool {
        let is_configured = self.configured.iter().any(|indexed| indexed.partition.pkey.base() == key.base());
        let is_kept = !self.is_configured() && is_built_in(self.kind, key);
        is_default(key) || is_kept || is_configured || self.is_inherited(key)
    }

    /// The table of a port that now holds `held`.
    pub fn table(&self, fabric: &Fabric, at: PortRef, held: &[PKey]) -> Table {
        let before_reboot = self.table_before_reboot(fabric, at, held);
        let held = before_reboot.as_deref().unwrap_or(held);
        let (keys, index0) = self.keys(fabric, at, held);
        if self.kind == FabricKind::OmniPath {
            return omni_path::place_around_management(held, keys, index0);
        }
        // IPoIB's parent interface, and any program that names no partition, uses slot 0. So that is never left empty,
        // nor to a configured partition that does not ask for it. OpenSM puts the default partition there too.
        let slot0_is_inherited = held.first().is_some_and(|&key| self.is_inherited(key));
        let first = match index0 {
            None if !slot0_is_inherited => keys.iter().copied().find(|&key| is_default(key)),
            index0 => index0,
        };
        place(held, keys, first)
    }

    /// The keys of a port whose table cannot be read. None if they depend on what it holds.
    pub fn keys_without_table(&self, fabric: &Fabric, at: PortRef) -> Option<Vec<PKey>> {
        let recorded = self.record.table_of(fabric[at].guid);
        let config_says_all = self.is_configured() && self.removes_others;
        (config_says_all || recorded.is_some()).then(|| self.keys(fabric, at, &recorded.unwrap_or_default()).0)
    }

    /// A device boots as a full member of the default partition, which nobody has granted it. It gets back the table on
    /// record. Without one it is a newcomer, and is limited if any port is.
    fn table_before_reboot(&self, fabric: &Fabric, at: PortRef, held: &[PKey]) -> Option<Vec<PKey>> {
        let port = &fabric[at];
        // Port 0 of a switch may be Active from the moment that the switch boots.
        let is_factory_table = match self.kind {
            FabricKind::InfiniBand => is_factory_table(held),
            FabricKind::OmniPath => omni_path::is_factory_table(held),
        };
        let may_have_rebooted = is_factory_table && (!port.is_active() || at.number == 0);
        if !may_have_rebooted || !self.inherits() {
            return None;
        }
        let mut table = match self.record.table_of(port.guid) {
            Some(recorded) => recorded,
            None if self.inherits_limits && !port.is_active() => vec![LIMITED_DEFAULT],
            None => return None,
        };
        table.resize(held.len(), PKey(0));
        Some(table)
    }

    /// The port's keys, and the one among them that the config wants in slot 0.
    fn keys(&self, fabric: &Fabric, at: PortRef, held: &[PKey]) -> (Vec<PKey>, Option<PKey>) {
        let mut keys = Vec::new();
        let mut index0 = None;
        for indexed in &self.configured {
            let Some(membership) = indexed.membership(fabric, at, Some(fabric.local)) else { continue };
            let key = indexed.partition.pkey.with_membership(membership != Membership::Limited);
            keys.push(key);
            if membership == Membership::Both {
                keys.push(key.with_membership(false));
            }
            if indexed.partition.index0 {
                index0.get_or_insert(key);
            }
        }
        // Without a config nobody's membership of the default partition is widened, even when the config had set it.
        let keeps_default = !self.is_configured();
        keys.extend(
            held.iter().filter(|&&key| self.is_inherited(key) || (keeps_default && is_built_in(self.kind, key))),
        );
        if self.kind == FabricKind::OmniPath && !self.isolates() && !keys.contains(&APPLICATIONS) {
            keys.push(APPLICATIONS);
        }

        // Every port needs the default partition, and ours full membership, or the SA could not be asked.
        if at == fabric.local && !keys.contains(&PKey::DEFAULT) {
            keys.retain(|&key| !is_default(key));
            keys.insert(0, PKey::DEFAULT);
        } else if !keys.iter().copied().any(is_default) {
            let is_limited = self.isolates() || self.kind == FabricKind::OmniPath;
            keys.insert(0, if is_limited { LIMITED_DEFAULT } else { PKey::DEFAULT });
        }
        (keys, index0)
    }
}

/// Whether a device boots as a member of this key's partition, which therefore is no other manager's doing.
pub fn is_built_in(kind: FabricKind, key: PKey) -> bool {
    is_default(key) || (kind == FabricKind::OmniPath && key.base() == APPLICATIONS.base())
}
