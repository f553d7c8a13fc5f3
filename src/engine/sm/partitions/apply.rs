//! Reads and writes the P_Key tables of end ports, and of the ports of switches that face them.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::omni_path;
use super::record::Record;
use super::rules::{Rules, is_built_in};
use super::table::{Table, grants_more, is_default, is_empty, place};
use crate::config::sm::Settings;
use crate::engine::driver::each;
use crate::engine::runtime::state_file::StateFile;
use crate::engine::runtime::{Events, StateFiles};
use crate::engine::sm::effects;
use crate::engine::sm::setter::{Failures, Planned, Setter, agent};
use crate::formats::partitions::{self, Partition};
use crate::model::fabric::{DeviceError, Fabric, PortRef};
use crate::model::sweep::{SweepProblem, Work};
use crate::types::{FabricKind, PKey, PortId, PortState};

/// What OpenSM assumes when it has no partitions.conf.
const UNCONFIGURED: &str = "Default=0x7fff,ipoib: ALL=full;";

pub struct Partitions {
    record: Record,
    file: StateFile,
    unsaved: bool,
}

/// What the later stages must do so that no port can use a key that it should not have.
#[derive(Default)]
pub struct Isolation {
    pub failures: Failures,
    /// Whether the fabric has partitions to keep apart. If so, no port that has failed may come up.
    pub is_needed: bool,
    /// Ports of switches whose tables are in place, and are to be enforced.
    pub enforcing: FxHashSet<PortRef>,
    /// Active end ports that hold keys which they must not, and which could not be taken from them.
    pub overprivileged: Vec<PortRef>,
}

impl Partitions {
    pub async fn open(files: &StateFiles, events: &Events) -> Self {
        let (file, record) = StateFile::open(files, events).await;
        Self { record, file, unsaved: false }
    }

    /// A standby does this too, so that it knows of a partition that is deleted before it takes over.
    pub fn note_config(&mut self, settings: &Settings) {
        for partition in &settings.partitions {
            self.unsaved |= self.record.note_configured(partition.pkey);
        }
    }

    /// Another master has had the fabric, and may have taken keys from ports that are off now.
    pub fn forget_absent_ports(&mut self) {
        self.unsaved |= self.record.forget_tables();
    }

    pub fn save(&mut self) {
        if std::mem::take(&mut self.unsaved) {
            self.file.store(&self.record);
        }
    }

    pub async fn apply(&mut self, setter: &Setter<'_>, fabric: &mut Fabric, settings: &Settings) -> Isolation {
        let end_ports: Vec<PortRef> = fabric.end_ports().filter(|(_, port)| port.known).map(|(at, _)| at).collect();
        let mut failures = read_tables(setter, fabric, &end_ports).await;
        let rules = Rules::new(fabric, settings, &self.record);

        // Only the tables that differ are kept, since they are few but for a fabric's first sweep.
        let mut changes = Vec::new();
        let mut granted = FxHashMap::<PortRef, Arc<[PKey]>>::default();
        for &at in &end_ports {
            let keys = match &fabric[at].pkeys {
                Some(held) => {
                    let wanted = fit(setter, fabric, at, rules.table(fabric, at, held));
                    if *wanted == **held {
                        Some(held.clone())
                    } else {
                        changes.push((at, wanted.clone()));
                        Some(wanted)
                    }
                }
                None => rules.keys_without_table(fabric, at).map(Arc::from),
            };
            granted.extend(keys.map(|keys| (at, keys)));
        }
        let had_too_much = |(at, wanted): &&(PortRef, Arc<[PKey]>)| {
            fabric[*at].is_active() && fabric[*at].pkeys.as_ref().is_some_and(|held| grants_more(held, wanted))
        };
        let mut overprivileged: Vec<PortRef> = changes.iter().filter(had_too_much).map(|(at, _)| *at).collect();
        failures.extend(write_tables(setter, fabric, changes).await);
        overprivileged.retain(|at| fabric[*at].pkeys.as_ref() != granted.get(at));

        let (enforcing, switch_failures) = mirror_at_switches(setter, fabric, &rules, &granted).await;
        failures.extend(switch_failures);
        let isolation = Isolation { failures, is_needed: rules.isolates(), enforcing, overprivileged };

        if rules.inherits() {
            for (at, table) in &granted {
                self.unsaved |= self.record.note_table(fabric[*at].guid, table);
            }
        } else {
            self.unsaved |= self.record.forget_tables();
        }
        isolation
    }

    /// The partitions that the fabric holds beyond the config, each with its ports.
    pub fn inherited(&self, fabric: &Fabric, settings: &Settings) -> BTreeMap<PKey, Vec<PortId>> {
        let mut inherited = BTreeMap::<PKey, Vec<PortId>>::new();
        if settings.removes_other_partitions() {
            return inherited;
        }
        for (at, port) in fabric.end_ports() {
            for &key in port.pkeys.as_deref().unwrap_or_default() {
                if !is_empty(key) && !is_built_in(fabric.kind(), key) && !self.record.has_been_configured(key) {
                    inherited.entry(key.with_membership(false)).or_default().push(fabric.id(at));
                }
            }
        }
        inherited
    }

    /// Every partition on the fabric, for the SA. An inherited one is taken to carry IPoIB, since its hosts cannot say.
    pub fn in_force(kind: FabricKind, settings: &Settings, inherited: impl Iterator<Item = PKey>) -> Vec<Partition> {
        let parse = |file: &str| partitions::parse(file).map(|loaded| loaded.value).unwrap_or_default();
        let mut in_force = match kind {
            _ if !settings.partitions.is_empty() => settings.partitions.clone(),
            FabricKind::InfiniBand => parse(UNCONFIGURED),
            FabricKind::OmniPath => parse(omni_path::UNCONFIGURED),
        };
        let as_file: String = inherited.map(|PKey(key)| format!("kept{key:04x}={key:#x},ipoib: ;\n")).collect();
        in_force.extend(parse(&as_file).into_iter().filter(|partition| !is_default(partition.pkey)));
        in_force
    }
}

/// Returns the Armed end ports that have lost their tables since they were written, by a restart that the Set to Armed
/// does not show. Any later restart leaves a port in Init, from where it refuses to become Active.
pub async fn confirm_armed_ports(setter: &Setter<'_>, fabric: &mut Fabric) -> Failures {
    let armed = fabric.end_ports().filter(|(_, port)| port.state == PortState::ARMED);
    let written: Vec<(PortRef, Arc<[PKey]>)> = armed.filter_map(|(at, port)| Some((at, port.pkeys.clone()?))).collect();
    let verdicts = each(&written, async |(at, table)| {
        let slots = table.len().min(setter.driver.pkeys_per_block());
        let held = setter.driver.read_pkey_table(agent(fabric, *at)?, &fabric[at.node], at.number, slots).await?;
        if held == table[..slots] { Ok(()) } else { Err(DeviceError::Restarted) }
    })
    .await;
    let mut failures = Failures::new();
    for ((at, _), verdict) in written.into_iter().zip(verdicts) {
        if let Err(why) = verdict {
            fabric[at].pkeys = None;
            failures.push((at, why));
        }
    }
    failures
}

/// Gives each port of a switch that faces an end port the keys that were `granted` to it, whether or not the end port
/// has taken them. Returns the ports that are to enforce their tables.
async fn mirror_at_switches(
    setter: &Setter<'_>,
    fabric: &mut Fabric,
    rules: &Rules<'_>,
    granted: &FxHashMap<PortRef, Arc<[PKey]>>,
) -> (FxHashSet<PortRef>, Failures) {
    let enforces = |at: PortRef| fabric[at].setup.enforce_inbound || fabric[at].setup.enforce_outbound;
    // Where another manager has left an Active port without enforcement, that is kept like the rest of its work.
    let should_enforce = |at: PortRef| rules.decides_enforcement() || (rules.inherits() && !fabric[at].is_active());
    let facing = fabric.end_ports().filter(|(at, _)| granted.contains_key(at)).filter_map(|(_, port)| port.peer);
    let mut ports: Vec<PortRef> =
        facing.filter(|&at| fabric[at.node].is_switch() && (enforces(at) || should_enforce(at))).collect();
    let mut enforcing: FxHashSet<PortRef> = ports.iter().copied().filter(|&at| should_enforce(at)).collect();
    // Who is beyond these is unknown, but a partition that has been deleted can still be taken from them.
    ports.extend(fabric.unexplored_active_ports().filter(|&at| fabric[at.node].is_switch() && enforces(at)));

    let mut failures = read_tables(setter, fabric, &ports).await;
    let mut changes = Vec::new();
    for &at in &ports {
        let Some(held) = &fabric[at].pkeys else { continue };
        let keys = match fabric[at].peer.and_then(|peer| granted.get(&peer)) {
            Some(granted) => {
                // A full key lets the limited one through too, and a switch's port has few slots.
                let is_needed = |key: PKey| key.is_full() || !granted.contains(&key.with_membership(true));
                granted.iter().copied().filter(|&key| !is_empty(key) && is_needed(key)).collect()
            }
            None => held.iter().copied().filter(|&key| rules.is_in_force(key)).collect(),
        };
        let wanted = fit(setter, fabric, at, place(held, keys, None));
        if *wanted != **held {
            changes.push((at, wanted));
        }
    }
    failures.extend(write_tables(setter, fabric, changes).await);
    enforcing.retain(|&at| fabric[at].pkeys.is_some());
    (enforcing, failures)
}

/// The slots of a table. Keys that found no room in it are reported.
fn fit(setter: &Setter<'_>, fabric: &Fabric, at: PortRef, table: Table) -> Arc<[PKey]> {
    if table.left_out > 0 {
        setter.journal.problem(SweepProblem::NoRoomForPKeys { port: fabric.label(at), count: table.left_out });
    }
    table.slots.into()
}

/// Reads the tables that the model lacks.
async fn read_tables(setter: &Setter<'_>, fabric: &mut Fabric, ports: &[PortRef]) -> Failures {
    let is_wanted = |&at: &PortRef| fabric[at].pkeys.is_none() && pkey_slots(fabric, at) > 0 && !fabric[at.node].stale;
    let unread: Vec<PortRef> = ports.iter().copied().filter(is_wanted).collect();
    let tables = each(&unread, async |&at| {
        setter.driver.read_pkey_table(agent(fabric, at)?, &fabric[at.node], at.number, pkey_slots(fabric, at)).await
    })
    .await;
    let mut failures = Failures::new();
    // Most ports hold the same table, which is kept only once.
    let mut distinct = FxHashMap::<Vec<PKey>, Arc<[PKey]>>::default();
    for (at, table) in unread.into_iter().zip(tables) {
        match table {
            Ok(table) => {
                fabric[at].pkeys = Some(distinct.entry(table).or_insert_with_key(|keys| keys[..].into()).clone())
            }
            Err(why) => failures.push((at, why)),
        }
    }
    failures
}

/// A port that fails is left without a table in the model, since it may have taken some of the blocks.
async fn write_tables(setter: &Setter<'_>, fabric: &mut Fabric, changes: Vec<(PortRef, Arc<[PKey]>)>) -> Failures {
    let results = each(&changes, async |(at, wanted)| write_table(setter, fabric, *at, wanted).await).await;
    let mut failures = Failures::new();
    for ((at, wanted), result) in changes.into_iter().zip(results) {
        fabric[at].pkeys = result.is_ok().then_some(wanted);
        failures.extend(result.err().map(|why| (at, why)));
    }
    failures
}

/// Writes the blocks that differ.
async fn write_table(setter: &Setter<'_>, fabric: &Fabric, at: PortRef, wanted: &[PKey]) -> Result<(), DeviceError> {
    if fabric[at.node].stale {
        return Err(DeviceError::NoAnswer);
    }
    let held = fabric[at].pkeys.as_deref().unwrap_or_default();
    let block_size = setter.driver.pkeys_per_block();
    for (block, (keys, held_keys)) in wanted.chunks(block_size).zip(held.chunks(block_size)).enumerate() {
        if keys == held_keys {
            continue;
        }
        let send = async |agent| setter.driver.write_pkey_block(agent, &fabric[at.node], at.number, block, keys).await;
        let preview = || {
            let shown: Vec<String> = keys.iter().filter(|&&key| !is_empty(key)).map(PKey::to_string).collect();
            let kinds = vec![effects::of_pkey_block(fabric, at, held_keys, keys, wanted)];
            Planned { description: format!("P_Key block {block}: {}", shown.join(" ")), kinds, outcome: () }
        };
        setter.set(fabric, at, send, preview).await?;
        setter.journal.did(Work::PKeyBlocksWritten, 1);
    }
    Ok(())
}

pub fn pkey_slots(fabric: &Fabric, at: PortRef) -> usize {
    let node = &fabric[at.node];
    let is_external = node.is_switch() && at.number != 0;
    usize::from(if is_external { node.switch.pkey_capacity } else { node.pkey_capacity })
}
