//! The `[sm]` section of the config.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::checks::{Time, at_most, checked};
use crate::formats::partitions::Partition;
use crate::formats::{self, Error, Loaded};
use crate::model::fabric::Feature;
use crate::types::Guid;

/// A key without a value leaves what the fabric already holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// With one, the highest priority becomes master, then the lowest GUID. Without, no living master is displaced.
    #[serde(deserialize_with = "at_most::<_, 15>")]
    pub priority: Option<u8>,
    /// How long a master may be silent before we take over, when nothing shows that it is dead.
    #[serde(with = "Time::<1000>")]
    pub master_timeout: Duration,
    /// The vendor's features that we may break by taking over a fabric which uses them.
    pub ignore_features: Vec<Feature>,
    /// Each adapter port gets 2^lmc LIDs.
    #[serde(deserialize_with = "at_most::<_, 7>")]
    pub lmc: Option<u8>,
    /// In hex, in quotes.
    pub subnet_prefix: Option<Guid>,
    /// Exponents: each stands for 4.096 µs times 2 to that power.
    #[serde(deserialize_with = "at_most::<_, 31>")]
    pub subnet_timeout: Option<u8>,
    /// On links between switches.
    #[serde(deserialize_with = "at_most::<_, 31>")]
    pub head_of_queue_lifetime: Option<u8>,
    /// On the ports of switches that face an adapter or a router.
    #[serde(deserialize_with = "at_most::<_, 31>")]
    pub leaf_head_of_queue_lifetime: Option<u8>,
    #[serde(deserialize_with = "at_most::<_, 31>")]
    pub switch_lifetime: Option<u8>,
    /// Set ports up by LID as far as the nearest programmed switch, and by directed route from there.
    pub lid_routed_setup: bool,
    /// OpenSM's guid2lid file. It gives the LIDs of ports that fabtop has no record of.
    pub import_guid2lid: Option<PathBuf>,
    /// A file in the format of OpenSM's partitions.conf.
    pub partitions_file: Option<PathBuf>,
    /// Whether the P_Keys of partitions that are not configured are taken away, or kept and reported.
    pub remove_other_partitions: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partition: Vec<PartitionSettings>,
    pub qos: Qos,
    pub quarantine: Quarantine,

    /// From `partitions_file` or `partition`. Empty if neither is given.
    #[serde(skip)]
    pub partitions: Vec<Partition>,
    /// From `import_guid2lid`.
    #[serde(skip)]
    pub imported_lids: Vec<formats::guid2lid::Assignment>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            priority: None,
            // OpenSM gives up after five polls, 10 s apart (`sminfo_polling_timeout`, `polling_retry_number`).
            master_timeout: Duration::from_secs(50),
            ignore_features: Vec::new(),
            lmc: None,
            subnet_prefix: None,
            subnet_timeout: None,
            head_of_queue_lifetime: None,
            leaf_head_of_queue_lifetime: None,
            switch_lifetime: None,
            lid_routed_setup: false,
            import_guid2lid: None,
            partitions_file: None,
            remove_other_partitions: None,
            partition: Vec::new(),
            qos: Qos::default(),
            quarantine: Quarantine::default(),
            partitions: Vec::new(),
            imported_lids: Vec::new(),
        }
    }
}

/// One `[[sm.partition]]`. Members are port GUIDs, `ALL`, `ALL_CAS`, `ALL_SWITCHES`, `ALL_ROUTERS` or `SELF`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartitionSettings {
    #[serde(deserialize_with = "partition_name")]
    pub name: String,
    #[serde(deserialize_with = "partition_key")]
    pub pkey: u16,
    /// Create its IPoIB broadcast group.
    #[serde(default)]
    pub ipoib: bool,
    #[serde(default, deserialize_with = "members")]
    pub full: Vec<String>,
    #[serde(default, deserialize_with = "members")]
    pub limited: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Qos {
    /// The most data VLs on a link. It takes effect as each link next comes up.
    #[serde(deserialize_with = "at_most::<_, 15>")]
    pub max_vls: Option<u8>,
    pub high_limit: Option<u8>,
    /// The VL of each of the 16 service levels. VL15 drops it.
    #[serde(deserialize_with = "vls_of_levels")]
    pub sl_to_vl: Option<[u8; 16]>,
    /// Pairs of a VL and its weight.
    #[serde(deserialize_with = "weights")]
    pub arbitration_high: Option<Vec<(u8, u8)>>,
    #[serde(deserialize_with = "weights")]
    pub arbitration_low: Option<Vec<(u8, u8)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quarantine {
    /// This many bounces within `window` quarantine a link, until a whole window is quiet. 0 never does.
    pub bounces: usize,
    #[serde(with = "Time::<1000>")]
    pub window: Duration,
    /// How long a link that lost every try of a request stays in quarantine.
    #[serde(with = "Time::<1000>")]
    pub after_timeout: Duration,
}

impl Default for Quarantine {
    fn default() -> Self {
        Self { bounces: 25, window: Duration::from_secs(15 * 60), after_timeout: Duration::from_secs(30) }
    }
}

impl Settings {
    /// Once any partition is configured, the config names them all, as OpenSM's does.
    pub fn removes_other_partitions(&self) -> bool {
        self.remove_other_partitions.unwrap_or(!self.partitions.is_empty())
    }

    pub fn load_partitions(&self) -> Result<Loaded<Vec<Partition>>, Error> {
        match (&self.partitions_file, &self.partition[..]) {
            (None, []) => Ok(Loaded::default()),
            (Some(file), []) => formats::partitions::load(file),
            (Some(file), _) => {
                Err(Error::new("the config has [[sm.partition]] too; use one or the other").in_file(file))
            }
            // Spelling them as OpenSM does gives both forms one meaning.
            (None, listed) => {
                formats::partitions::parse(&listed.iter().map(PartitionSettings::line).collect::<String>())
                    .map_err(|error| Error::new(format_args!("[[sm.partition]]: {}", error.cause)))
            }
        }
    }
}

impl PartitionSettings {
    fn line(&self) -> String {
        let limited = self.limited.iter().map(|member| format!("{member}=limited"));
        let full = self.full.iter().map(|member| format!("{member}=full"));
        let members = limited.chain(full).collect::<Vec<_>>().join(",\n");
        let flags = if self.ipoib { ",ipoib" } else { "" };
        format!("{}={:#x}{flags}: {members};\n", self.name, self.pkey)
    }
}

fn partition_name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let plain = |name: &String| {
        name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    checked(from, plain, "a name of letters, digits, dots, dashes and underscores that starts with a letter")
}

fn partition_key<'de, D: Deserializer<'de>>(from: D) -> Result<u16, D::Error> {
    checked(from, |key| key & 0x7fff != 0, "a P_Key from 0x0001 to 0x7fff")
}

fn members<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let known = |member: &String| {
        ["ALL", "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS", "SELF"].contains(&member.as_str())
            || member.starts_with("0x") && member.parse::<Guid>().is_ok()
    };
    let expected = "port GUIDs (\"0x...\"), ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or SELF";
    checked(from, |members: &Vec<String>| members.iter().all(known), expected)
}

fn vls_of_levels<'de, D: Deserializer<'de>>(from: D) -> Result<Option<[u8; 16]>, D::Error> {
    let valid = |vls: &Vec<u8>| vls.len() == 16 && vls.iter().all(|&vl| vl <= 15);
    checked(from, valid, "16 VLs from 0 to 15").map(|vls| vls.try_into().ok())
}

fn weights<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<(u8, u8)>>, D::Error> {
    let valid = |pairs: &Vec<(u8, u8)>| pairs.len() <= 64 && pairs.iter().all(|&(vl, _)| vl < 15);
    checked(from, valid, "at most 64 pairs of a VL from 0 to 14 and a weight").map(Some)
}
