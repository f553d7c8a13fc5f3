//! The `[sm]` section of the config.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::checks::{Time, at_most, checked, number};
use crate::formats::partitions::Partition;
use crate::formats::{self, Error, Loaded};
use crate::types::Guid;

/// A key without a value leaves what the fabric already holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The highest priority becomes master, then the lowest GUID.
    #[serde(deserialize_with = "number::<_, _, 0, 15>")]
    pub priority: u8,
    /// Each adapter port gets 2^lmc LIDs.
    #[serde(deserialize_with = "at_most::<_, 7>")]
    pub lmc: Option<u8>,
    /// In hex, in quotes.
    pub subnet_prefix: Option<Guid>,
    /// Exponents: each stands for 4.096 µs times 2 to that power.
    #[serde(deserialize_with = "at_most::<_, 31>")]
    pub subnet_timeout: Option<u8>,
    #[serde(deserialize_with = "at_most::<_, 31>")]
    pub head_of_queue_lifetime: Option<u8>,
    #[serde(deserialize_with = "at_most::<_, 31>")]
    pub switch_lifetime: Option<u8>,
    /// Set ports up by LID as far as the nearest programmed switch, and by directed route from there.
    pub lid_routed_setup: bool,
    /// OpenSM's guid2lid file. It gives the LIDs of ports that fabtop has no record of.
    pub import_guid2lid: Option<PathBuf>,
    /// A file in the format of OpenSM's partitions.conf.
    pub partitions_file: Option<PathBuf>,
    /// Take away the P_Keys of partitions that are not configured, instead of keeping and reporting them.
    pub remove_other_partitions: bool,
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
    /// The most data lanes on a link. It takes effect as each link next comes up.
    #[serde(deserialize_with = "at_most::<_, 15>")]
    pub max_vls: Option<u8>,
    pub high_limit: Option<u8>,
    /// The lane of each of the 16 service levels. Lane 15 drops it.
    #[serde(deserialize_with = "lanes_of_levels")]
    pub sl_to_vl: Option<[u8; 16]>,
    /// Pairs of a lane and its weight.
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
        let members: Vec<String> = limited.chain(self.full.iter().map(|member| format!("{member}=full"))).collect();
        format!("{}={:#x}{}: {};\n", self.name, self.pkey, if self.ipoib { ",ipoib" } else { "" }, members.join(",\n"))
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

fn lanes_of_levels<'de, D: Deserializer<'de>>(from: D) -> Result<Option<[u8; 16]>, D::Error> {
    let valid = |lanes: &Vec<u8>| lanes.len() == 16 && lanes.iter().all(|&lane| lane <= 15);
    checked(from, valid, "16 lanes from 0 to 15").map(|lanes| lanes.try_into().ok())
}

fn weights<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<(u8, u8)>>, D::Error> {
    let valid = |pairs: &Vec<(u8, u8)>| pairs.len() <= 64 && pairs.iter().all(|&(lane, _)| lane < 15);
    checked(from, valid, "at most 64 pairs of a lane from 0 to 14 and a weight").map(Some)
}
