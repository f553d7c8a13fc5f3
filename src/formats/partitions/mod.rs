//! OpenSM's partitions.conf, with the meaning that OpenSM gives it.

mod syntax;

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use self::syntax::{Definition, Flags};
use super::error::Warnings;
use super::{Error, Loaded, Warning, text};
use crate::types::{Gid, Guid, Mtu, Name, PKey};

#[derive(Clone, Debug, PartialEq)]
pub struct Partition {
    pub name: Name,
    /// Without the membership bit.
    pub pkey: PKey,
    /// In the file's order. Where several cover a port, the last one holds.
    pub members: Vec<Member>,
    /// The service level of paths within the partition.
    pub sl: u8,
    /// Whether its key goes into the first slot of its members' tables.
    pub index0: bool,
    /// Whether `groups` holds the IPoIB broadcast group.
    pub ipoib: bool,
    /// The multicast groups that exist without members.
    pub groups: Vec<Group>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Member {
    pub ports: Ports,
    pub membership: Membership,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ports {
    /// By port GUID.
    One(Guid),
    All,
    AllCas,
    AllSwitches,
    AllRouters,
    /// `SELF`
    SubnetManager,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Membership {
    #[default]
    Limited,
    Full,
    Both,
}

/// A multicast group, with every default filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// Holds the scope and, in an IP group, the P_Key.
    pub mgid: Gid,
    pub mtu: Mtu,
    /// The SA's code: 3 is 10 Gb/s.
    pub rate: u8,
    pub sl: u8,
    pub scope: u8,
    pub q_key: u32,
    pub traffic_class: u8,
    pub flow_label: u32,
}

const DEFAULT_KEY: u16 = 0x7fff;
const BROADCAST: Gid = Gid(0xff12_401b_0000_0000_0000_0000_ffff_ffff);
const IPOIB_Q_KEY: u32 = 0x0b1b;
const LINK_LOCAL: u8 = 2;
/// A subnet has no more multicast LIDs.
const MOST_GROUPS: usize = 0x3fff;

pub fn load(path: &Path) -> Result<Loaded<Vec<Partition>>, Error> {
    text::load(path, text::SMALL_FILE, parse)
}

/// Each partition once, the default one first. As in OpenSM, every port is a limited member of that unless the file
/// says more, and the subnet manager is always a full one.
pub fn parse(text: &str) -> Result<Loaded<Vec<Partition>>, Error> {
    let mut warnings = Warnings::default();
    let definitions = syntax::parse(text, &mut warnings)?;

    let explicit: FxHashSet<_> = definitions.iter().filter_map(|definition| definition.key).collect();
    let mut free_keys = (1..DEFAULT_KEY).filter(|key| !explicit.contains(key));
    let mut partitions = vec![Partition::new("Default", DEFAULT_KEY)];
    partitions[0].members.push(Member { ports: Ports::All, membership: Membership::Limited });
    let mut places = FxHashMap::from_iter([(DEFAULT_KEY, 0)]);
    let mut named = FxHashMap::from_iter([("Default".to_owned(), DEFAULT_KEY)]);
    let mut mgids = FxHashSet::default();
    for definition in definitions {
        let key = definition.key.or_else(|| named.get(&definition.name).copied()).or_else(|| free_keys.next());
        let key = key.ok_or_else(|| Error::at(definition.line, "no P_Key is left for this partition"))?;
        let place = *places.entry(key).or_insert_with(|| {
            if !definition.name.is_empty() {
                named.entry(definition.name.clone()).or_insert(key);
            }
            partitions.push(Partition::new(&definition.name, key));
            partitions.len() - 1
        });
        partitions[place].merge(definition, &mut mgids, &mut warnings)?;
    }
    partitions[0].members.push(Member { ports: Ports::SubnetManager, membership: Membership::Full });
    Ok(warnings.with(partitions))
}

impl Partition {
    fn new(name: &str, key: u16) -> Self {
        let (members, groups) = (Vec::new(), Vec::new());
        Self { name: name.into(), pkey: PKey(key), members, sl: 0, index0: false, ipoib: false, groups }
    }

    fn merge(
        &mut self,
        definition: Definition,
        mgids: &mut FxHashSet<Gid>,
        warnings: &mut Warnings,
    ) -> Result<(), Error> {
        let Definition { line, flags: shared, ipoib, index0, members, groups, .. } = definition;
        self.members.extend(members);
        self.sl = shared.sl;
        self.index0 |= index0;
        self.ipoib |= ipoib;
        if !ipoib && groups.is_empty() && shared != (Flags { sl: shared.sl, ..Flags::default() }) {
            warnings.push(Warning::at(line, "ignored the multicast settings: there is neither `ipoib` nor an `mgid`"));
        }
        for (line, mgid, flags) in ipoib.then_some((line, BROADCAST, shared)).into_iter().chain(groups) {
            let mut skip = |why| warnings.push(Warning::at(line, format_args!("skipped the group {mgid}: {why}")));
            match self.groups_of(mgid, flags, shared) {
                Ok(groups) => {
                    for group in groups {
                        if mgids.insert(group.mgid) {
                            self.groups.push(group);
                        } else if !self.groups.contains(&group) {
                            skip("it is defined above with other settings");
                        }
                    }
                }
                Err(why) => skip(why),
            }
            if mgids.len() > MOST_GROUPS {
                return Err(Error::at(line, format_args!("more multicast groups than the limit of {MOST_GROUPS}")));
            }
        }
        Ok(())
    }

    /// One group for each scope.
    fn groups_of(&self, Gid(mut mgid): Gid, flags: Flags, broadcast: Flags) -> Result<Vec<Group>, &'static str> {
        let Flags { mtu, rate, sl, scopes, mut q_key, traffic_class, flow_label } = flags;
        if matches!((mgid >> 96) as u16, 0x401b | 0x601b) {
            let key = self.pkey.with_membership(true).0;
            if ![0, key].contains(&((mgid >> 80) as u16)) {
                return Err("it holds the P_Key of another partition");
            }
            if (mtu, rate) != (broadcast.mtu, broadcast.rate) {
                return Err("an IP group needs the MTU and rate of its partition");
            }
            mgid |= u128::from(key) << 80;
            if q_key == 0 {
                q_key = IPOIB_Q_KEY;
            }
        }
        let scopes = (1..16).filter(|&scope| scopes >> scope & 1 == 1 || (scopes, scope) == (0, LINK_LOCAL));
        let group = |scope| {
            let mgid = Gid(mgid & !(0xf << 112) | u128::from(scope) << 112);
            Group { mgid, mtu, rate, sl, scope, q_key, traffic_class, flow_label }
        };
        Ok(scopes.map(group).collect())
    }
}
