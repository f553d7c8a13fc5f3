//! OpenSM's partitions.conf, with the meaning that OpenSM gives it (its doc/partition-config.txt).

mod groups;
mod syntax;
mod types;

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use self::groups::{GroupDefinition, GroupSettings, IPOIB_BROADCAST};
use self::syntax::Definition;
pub use self::types::{Group, Member, Membership, Partition, Ports};
use super::error::{Error, Loaded, Warning, Warnings};
use super::text;
use crate::types::{Gid, PKey};

const DEFAULT_NAME: &str = "Default";
const DEFAULT_PKEY: PKey = PKey(0x7fff);
/// A subnet has no more multicast LIDs.
const MOST_GROUPS: usize = 0x3fff;

pub fn load(path: &Path) -> Result<Loaded<Vec<Partition>>, Error> {
    text::load(path, text::SMALL_FILE, parse)
}

/// Each partition once, the default one first. As in OpenSM, every port is a limited member of that unless the file
/// says more, and the subnet manager is always a full one.
pub fn parse(text: &str) -> Result<Loaded<Vec<Partition>>, Error> {
    let mut merger = Merger::default();
    let definitions = syntax::parse(text, &mut merger.warnings)?;
    let stated_pkeys: FxHashSet<PKey> = definitions.iter().filter_map(|definition| definition.pkey).collect();
    let mut free_pkeys = (1..DEFAULT_PKEY.0).map(PKey).filter(|pkey| !stated_pkeys.contains(pkey));

    let default = merger.find_or_add(DEFAULT_NAME, DEFAULT_PKEY);
    merger.partitions[default].members.push(Member { ports: Ports::All, membership: Membership::Limited });
    for definition in definitions {
        let pkey_of_name = merger.pkeys_by_name.get(&definition.name).copied();
        let Some(pkey) = definition.pkey.or(pkey_of_name).or_else(|| free_pkeys.next()) else {
            return Err(Error::at(definition.line, "no P_Key is left for this partition"));
        };
        merger.merge(pkey, definition)?;
    }
    merger.partitions[default].members.push(Member { ports: Ports::SubnetManager, membership: Membership::Full });
    Ok(merger.warnings.attach_to(merger.partitions))
}

/// Joins the definitions that have one P_Key.
#[derive(Default)]
struct Merger {
    partitions: Vec<Partition>,
    positions: FxHashMap<PKey, usize>,
    pkeys_by_name: FxHashMap<String, PKey>,
    mgids: FxHashSet<Gid>,
    warnings: Warnings,
}

impl Merger {
    /// The partition's position. Its first name holds.
    fn find_or_add(&mut self, name: &str, pkey: PKey) -> usize {
        *self.positions.entry(pkey).or_insert_with(|| {
            if !name.is_empty() {
                self.pkeys_by_name.entry(name.into()).or_insert(pkey);
            }
            self.partitions.push(Partition {
                name: name.into(),
                pkey,
                members: Vec::new(),
                sl: 0,
                index0: false,
                ipoib: false,
                groups: Vec::new(),
            });
            self.partitions.len() - 1
        })
    }

    fn merge(&mut self, pkey: PKey, definition: Definition) -> Result<(), Error> {
        let Definition { line, name, settings, ipoib, index0, members, groups, .. } = definition;
        let position = self.find_or_add(&name, pkey);
        let partition = &mut self.partitions[position];
        partition.members.extend(members);
        partition.sl = settings.sl;
        partition.index0 |= index0;
        partition.ipoib |= ipoib;

        // The SL is the one setting that also applies to paths.
        let has_multicast_settings = settings != GroupSettings { sl: settings.sl, ..GroupSettings::default() };
        if has_multicast_settings && !ipoib && groups.is_empty() {
            let cause = "ignored the multicast settings: there is neither `ipoib` nor an `mgid`";
            self.warnings.push(Warning::at(line, cause));
        }
        if ipoib {
            self.add_group(position, &GroupDefinition { line, mgid: IPOIB_BROADCAST, settings }, settings)?;
        }
        for group in &groups {
            self.add_group(position, group, settings)?;
        }
        Ok(())
    }

    fn add_group(
        &mut self,
        position: usize,
        definition: &GroupDefinition,
        broadcast: GroupSettings,
    ) -> Result<(), Error> {
        let partition = &mut self.partitions[position];
        let GroupDefinition { line, mgid, .. } = *definition;
        let mut skip = |why| self.warnings.push(Warning::at(line, format_args!("skipped the group {mgid}: {why}")));
        match definition.groups(partition.pkey, broadcast) {
            Ok(groups) => {
                for group in groups {
                    if self.mgids.insert(group.mgid) {
                        partition.groups.push(group);
                    } else if !partition.groups.contains(&group) {
                        skip("it is defined above with other settings");
                    }
                }
            }
            Err(why) => skip(why),
        }
        if self.mgids.len() > MOST_GROUPS {
            return Err(Error::at(line, format_args!("more multicast groups than the limit of {MOST_GROUPS}")));
        }
        Ok(())
    }
}
