//! The `[sm]` section of the config.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::checks::{Time, at_most, checked};
pub use super::qos::Qos;
use crate::formats::partitions::{Membership, Partition};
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
    /// How many packets in a row outlive the head of a queue before their VL is stalled.
    #[serde(deserialize_with = "at_most::<_, 7>")]
    pub vl_stall_count: Option<u8>,
    #[serde(deserialize_with = "at_most::<_, 7>")]
    pub leaf_vl_stall_count: Option<u8>,
    /// How many errors make a port send trap 129, and trap 130.
    #[serde(deserialize_with = "at_most::<_, 15>")]
    pub link_error_threshold: Option<u8>,
    #[serde(deserialize_with = "at_most::<_, 15>")]
    pub overrun_threshold: Option<u8>,
    /// The service level on which ports reach the SM and the SA.
    #[serde(deserialize_with = "at_most::<_, 15>")]
    pub sm_sl: Option<u8>,
    /// These two count for ports that are given an M_Key.
    #[serde(deserialize_with = "at_most::<_, 3>")]
    pub m_key_protection_level: Option<u8>,
    /// In seconds. 0 never ends.
    pub m_key_lease_period: Option<u16>,
    /// Set ports up by LID as far as the nearest programmed switch, and by directed route from there.
    pub lid_routed_setup: bool,
    /// OpenSM's guid2lid file. It gives the LIDs of ports that fabtop has no record of.
    pub import_guid2lid: Option<PathBuf>,
    /// A file in the format of OpenSM's partitions.conf.
    pub partitions_file: Option<PathBuf>,
    /// Whether the P_Keys of partitions that are not configured are taken away, or kept and reported.
    pub remove_other_partitions: Option<bool>,
    pub partition_enforcement: Option<Enforcement>,
    /// Whether a member marked `both` gets the limited key beside the full one.
    pub allow_both_pkeys: bool,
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
            vl_stall_count: None,
            leaf_vl_stall_count: None,
            link_error_threshold: None,
            overrun_threshold: None,
            sm_sl: None,
            m_key_protection_level: None,
            m_key_lease_period: None,
            lid_routed_setup: false,
            import_guid2lid: None,
            partitions_file: None,
            remove_other_partitions: None,
            partition_enforcement: None,
            allow_both_pkeys: true,
            partition: Vec::new(),
            qos: Qos::default(),
            quarantine: Quarantine::default(),
            partitions: Vec::new(),
            imported_lids: Vec::new(),
        }
    }
}

/// Which packets a switch's port checks against the P_Keys of the adapter beyond it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    #[default]
    Both,
    In,
    Out,
    Off,
}

impl Enforcement {
    pub fn inbound(self) -> bool {
        matches!(self, Self::Both | Self::In)
    }

    pub fn outbound(self) -> bool {
        matches!(self, Self::Both | Self::Out)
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
        let mut loaded = self.read_partitions()?;
        for member in loaded.value.iter_mut().flat_map(|partition| &mut partition.members) {
            if member.membership == Membership::Both && !self.allow_both_pkeys {
                member.membership = Membership::Full;
            }
        }
        Ok(loaded)
    }

    fn read_partitions(&self) -> Result<Loaded<Vec<Partition>>, Error> {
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
