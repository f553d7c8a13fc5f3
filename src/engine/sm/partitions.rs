//! Each port's P_Key table. Keys of partitions that the config does not name are kept, in their slots.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use super::ports::Failures;
use super::setter::Setter;
use crate::api::status::Warning;
use crate::config::sm::Settings;
use crate::engine::agents::each;
use crate::formats::partitions::{self, Membership, Partition, Ports};
use crate::model::fabric::{Fabric, PortRef};
use crate::model::finding::FindingKind;
use crate::transport::client::RequestError;
use crate::types::{Guid, NodeType, PKey, PortId};
use crate::wire::ib::smp::PKeyTable;

/// What OpenSM assumes when it has no partitions.conf.
static UNCONFIGURED: LazyLock<Vec<Partition>> = LazyLock::new(|| {
    partitions::parse("Default=0x7fff,ipoib: ALL=full;").map(|loaded| loaded.value).unwrap_or_default()
});

#[derive(Default)]
pub struct Partitions {
    /// The partitions that the config has ever named, so that one taken out of it is taken off the fabric.
    ours: BTreeSet<u16>,
    /// Each port's last table, if it held keys that are not ours. A host that reboots gets them back.
    kept: FxHashMap<Guid, Arc<[PKey]>>,
}

/// The configured partitions, indexed so that a port's keys are quick to find.
struct Rules<'a> {
    configured: &'a [Partition],
    /// For each partition, its members by GUID and by kind. Of those that cover a port, the last in the file holds.
    members: Vec<(FxHashMap<Guid, usize>, Vec<usize>)>,
    ours: &'a BTreeSet<u16>,
    remove_others: bool,
}

impl Partitions {
    pub async fn apply(&mut self, setter: &Setter<'_>, fabric: &mut Fabric, settings: &Settings) -> Failures {
        self.ours.extend(settings.partitions.iter().map(|partition| partition.pkey.base()));
        let rules = Rules::new(settings, &self.ours);
        let end_ports = fabric.end_ports().map(|(at, _)| at).collect();
        let mut failures = write_tables(setter, fabric, end_ports, |fabric, at, held| {
            let rebooted = held.iter().all(|key| key.base() == 0 || *key == PKey::DEFAULT);
            let before = self.kept.get(&fabric[at].guid).filter(|kept| rebooted && kept.len() == held.len());
            rules.table(fabric, at, before.map_or(held, |kept| kept))
        })
        .await;

        for (_, port) in fabric.end_ports() {
            let Some(table) = &port.pkeys else { continue };
            match table.iter().any(|key| key.base() != 0 && *key != PKey::DEFAULT && !self.ours.contains(&key.base())) {
                true => self.kept.insert(port.guid, table.clone()),
                false => self.kept.remove(&port.guid),
            };
        }

        // A switch port that faces a host enforces that host's keys.
        let facing = fabric.end_ports().filter(|(_, port)| port.pkeys.is_some()).filter_map(|(_, port)| port.peer);
        let enforcing = facing.filter(|&at| {
            let enforces = fabric[at].info.enforce_inbound || fabric[at].info.enforce_outbound;
            fabric[at.node].is_switch() && (enforces || !settings.partitions.is_empty())
        });
        let enforcing = enforcing.collect();
        failures.extend(
            write_tables(setter, fabric, enforcing, |fabric, at, held| {
                let hosts = fabric[at].peer.and_then(|peer| fabric[peer].pkeys.as_deref()).unwrap_or_default();
                place(held, hosts.iter().copied().filter(|key| key.base() != 0).collect(), None)
            })
            .await,
        );
        failures
    }

    /// The partitions that the fabric holds beyond the config, with their ports.
    fn others(&self, fabric: &Fabric) -> BTreeMap<u16, Vec<PortId>> {
        let mut others = BTreeMap::<u16, Vec<PortId>>::new();
        for (at, port) in fabric.end_ports() {
            let keys = port.pkeys.iter().flat_map(|table| table.iter()).map(|key| key.base());
            for key in keys.filter(|key| ![0, PKey::DEFAULT.base()].contains(key) && !self.ours.contains(key)) {
                others.entry(key).or_default().push(fabric.id(at));
            }
        }
        others
    }

    pub fn warning(&self, fabric: &Fabric) -> Option<Warning> {
        let others = self.others(fabric);
        let ports = others.values().next()?.iter().copied().take(8).collect();
        let keys: Vec<String> = others.keys().take(8).map(|&key| PKey(key).to_string()).collect();
        let more = if others.len() > keys.len() { " and more" } else { "" };
        let message = format!(
            "the fabric holds partitions that the config does not name, and keeps them: {}{more}",
            keys.join(", ")
        );
        Some(Warning { kind: FindingKind::UnconfiguredPartitions, message, ports })
    }

    /// Every partition on the fabric, for the SA. A kept one is taken to carry IPoIB, since its hosts cannot say.
    pub fn in_force(&self, fabric: &Fabric, settings: &Settings) -> Vec<Partition> {
        let configured = if settings.partitions.is_empty() { &UNCONFIGURED[..] } else { &settings.partitions };
        let kept: String = self.others(fabric).keys().map(|key| format!("kept{key:04x}={key:#x},ipoib: ;\n")).collect();
        let kept = partitions::parse(&kept).map(|loaded| loaded.value).unwrap_or_default();
        configured.iter().cloned().chain(kept.into_iter().skip(1)).collect()
    }
}

impl<'a> Rules<'a> {
    fn new(settings: &'a Settings, ours: &'a BTreeSet<u16>) -> Self {
        let index = |partition: &Partition| {
            let (mut by_guid, mut by_kind) = (FxHashMap::default(), Vec::new());
            for (i, member) in partition.members.iter().enumerate() {
                match member.ports {
                    Ports::One(guid) => drop(by_guid.insert(guid, i)),
                    _ => by_kind.push(i),
                }
            }
            (by_guid, by_kind)
        };
        let (configured, remove_others) = (&settings.partitions[..], settings.remove_other_partitions);
        Self { configured, members: configured.iter().map(index).collect(), ours, remove_others }
    }

    fn table(&self, fabric: &Fabric, at: PortRef, held: &[PKey]) -> Table {
        let covers = |ports| match ports {
            Ports::All => true,
            Ports::AllCas => fabric[at.node].kind == NodeType::CA,
            Ports::AllSwitches => fabric[at.node].is_switch(),
            Ports::AllRouters => fabric[at.node].is_router(),
            Ports::SubnetManager => at == fabric.local,
            Ports::One(guid) => guid == fabric[at].guid,
        };
        let (mut keys, mut first) = (Vec::new(), None);
        for (partition, (by_guid, by_kind)) in self.configured.iter().zip(&self.members) {
            let by_kind = by_kind.iter().rfind(|&&i| covers(partition.members[i].ports));
            let Some(&i) = by_kind.max(by_guid.get(&fabric[at].guid)) else { continue };
            let membership = partition.members[i].membership;
            let key = partition.pkey.with_membership(membership != Membership::Limited);
            first = first.or(partition.index0.then_some(key));
            keys.push(key);
            keys.extend((membership == Membership::Both).then(|| key.with_membership(false)));
        }
        let is_default = |key: &PKey| key.base() == PKey::DEFAULT.base();
        let kept = held.iter().filter(|key| key.base() != 0 && !self.ours.contains(&key.base()));
        keys.extend(kept.filter(|key| is_default(key) || !self.remove_others));
        // Every port needs the management partition, and ours full membership, or the SA could not be asked.
        if at == fabric.local && !keys.contains(&PKey::DEFAULT) {
            keys.retain(|key| !is_default(key));
        }
        if !keys.iter().any(is_default) {
            keys.insert(0, PKey::DEFAULT);
        }
        place(held, keys, first)
    }
}

struct Table {
    slots: Vec<PKey>,
    /// How many keys found no room.
    left_out: usize,
}

/// Lays `keys` out in a table like `held`. Running connections refer to slots, so a key stays where it is.
fn place(held: &[PKey], mut keys: Vec<PKey>, first: Option<PKey>) -> Table {
    let mut slots = vec![PKey(0); held.len()];
    if let Some((slot, first)) = slots.first_mut().zip(first) {
        *slot = first;
        keys.retain(|&key| key != first);
    }
    let fits: [fn(PKey, PKey) -> bool; 4] =
        [|old, key| old == key, |old, key| old.base() == key.base(), |old, _| old.base() == 0, |_, _| true];
    for fits in fits {
        keys.retain(|&key| {
            let free = slots.iter_mut().zip(held).find(|(slot, old)| slot.0 == 0 && fits(**old, key));
            free.map(|(slot, _)| *slot = key).is_none()
        });
    }
    // 0x8000 marks an empty slot as well, and is not worth a Set.
    slots
        .iter_mut()
        .zip(held)
        .filter(|(slot, old)| slot.0 == 0 && old.base() == 0)
        .for_each(|(slot, old)| *slot = *old);
    Table { slots, left_out: keys.len() }
}

/// Reads each port's table unless it is known, and writes the blocks that differ from what `wanted` makes of it.
async fn write_tables(
    setter: &Setter<'_>,
    fabric: &mut Fabric,
    mut ports: Vec<PortRef>,
    wanted: impl Fn(&Fabric, PortRef, &[PKey]) -> Table,
) -> Failures {
    ports.retain(|&at| fabric[at].known && !fabric[at.node].stale && capacity(fabric, at) > 0);
    let tables = each(&ports, async |&at| -> Result<Arc<[PKey]>, RequestError> {
        let modifier = |block| PKeyTable::modifier(if fabric[at.node].is_switch() { at.number } else { 0 }, block);
        let held = match &fabric[at].pkeys {
            Some(known) => known.clone(),
            None => {
                let mut keys = Vec::new();
                while keys.len() < capacity(fabric, at) {
                    keys.extend(
                        setter.get::<PKeyTable>(fabric, at, modifier(keys.len() / PKeyTable::KEYS)).await?.pkeys,
                    );
                }
                keys[..capacity(fabric, at)].into()
            }
        };
        let Table { slots, left_out } = wanted(fabric, at, &held);
        if left_out > 0 {
            setter.journal.problem(format!("{}: no room for {left_out} of its P_Keys", fabric.label(at)));
        }
        let blocks = slots.chunks(PKeyTable::KEYS).zip(held.chunks(PKeyTable::KEYS)).enumerate();
        for (block, (keys, _)) in blocks.filter(|(_, (keys, held))| keys != held) {
            let table = PKeyTable { pkeys: std::array::from_fn(|i| keys.get(i).copied().unwrap_or_default()) };
            let shown = || keys.iter().filter(|key| key.base() != 0).map(PKey::to_string).collect::<Vec<_>>().join(" ");
            setter.set(fabric, at, modifier(block), &table, || format!("P_Key block {block}: {}", shown())).await?;
            setter.journal.did("P_Key blocks written", 1);
        }
        Ok(if *held == *slots { held } else { slots.into() })
    });
    let mut failures = Failures::new();
    for (&at, table) in ports.iter().zip(tables.await) {
        fabric[at].pkeys = table.map_err(|why| failures.push((at, why))).ok();
    }
    failures
}

fn capacity(fabric: &Fabric, at: PortRef) -> usize {
    let node = &fabric[at.node];
    usize::from(if node.is_switch() && at.number != 0 {
        node.switch_info.partition_enforcement_cap
    } else {
        node.info.partition_cap
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed(held: &[u16], keys: &[u16], first: Option<u16>) -> (Vec<u16>, usize) {
        let all = |keys: &[u16]| keys.iter().copied().map(PKey).collect::<Vec<_>>();
        let table = place(&all(held), all(keys), first.map(PKey));
        (table.slots.iter().map(|key| key.0).collect(), table.left_out)
    }

    #[test]
    fn a_key_keeps_its_slot_even_when_its_membership_changes() {
        assert_eq!(
            placed(&[0x8001, 0, 0xffff, 0], &[0x7fff, 0x8002, 0x8001], None),
            (vec![0x8001, 0x8002, 0x7fff, 0], 0)
        );
    }

    #[test]
    fn a_slot_just_vacated_is_used_last() {
        assert_eq!(placed(&[0xffff, 0x8001, 0], &[0xffff, 0x8002], None), (vec![0xffff, 0, 0x8002], 0));
    }

    #[test]
    fn index0_moves_the_default_key_aside_and_overflow_is_counted() {
        assert_eq!(placed(&[0xffff, 0], &[0xffff, 0x8001, 0x8002], Some(0x8001)), (vec![0x8001, 0xffff], 1));
    }
}
