//! The `[sa]` section of the config.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::checks::{Time, number};
use crate::wire::sa::PathRate;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How long each try of a query waits for the SA.
    #[serde(with = "Time::<10>")]
    pub query_timeout: Duration,
    /// How often a query is sent again after no answer.
    #[serde(deserialize_with = "number::<_, _, 0, 10>")]
    pub query_retries: u8,
    /// How long a query waits while there is no SM, or while its SA answers Busy.
    #[serde(with = "Time::<0>")]
    pub query_patience: Duration,
    /// The most queries in flight. Others wait their turn.
    #[serde(deserialize_with = "number::<_, _, 1, 16>")]
    pub queries_in_flight: usize,
    /// The most requests that wait for our SA. Further ones are dropped, and their senders try again.
    #[serde(deserialize_with = "number::<_, _, 1, 1_000_000>")]
    pub max_waiting: usize,
    /// The largest reply, in bytes. Past this and the limits below, the answer is "no resources".
    #[serde(deserialize_with = "number::<_, _, 256, 1_073_741_824>")]
    pub max_reply_bytes: usize,
    /// The most multicast groups. The switches' tables may hold fewer, though IPv6 solicited-node groups share their entries.
    #[serde(deserialize_with = "number::<_, _, 0, 1_000_000>")]
    pub max_groups: usize,
    /// The most memberships of all groups together.
    #[serde(deserialize_with = "number::<_, _, 0, 100_000_000>")]
    pub max_memberships: usize,
    /// The most service records.
    #[serde(deserialize_with = "number::<_, _, 0, 10_000_000>")]
    pub max_services: usize,
    /// The most subscriptions to notices.
    #[serde(deserialize_with = "number::<_, _, 0, 10_000_000>")]
    pub max_subscriptions: usize,
    /// The most groups, services and subscriptions that one port may create, of each.
    #[serde(deserialize_with = "number::<_, _, 0, 65_535>")]
    pub max_per_port: usize,
    /// The highest rate that the SA states for a path, or chooses for a new group.
    #[serde(serialize_with = "rate_name", deserialize_with = "named_rate")]
    pub max_rate: PathRate,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            query_timeout: Duration::from_secs(2),
            query_retries: 3,
            query_patience: Duration::from_secs(15),
            queries_in_flight: 8,
            max_waiting: 4096,
            max_reply_bytes: 32 << 20,
            max_groups: 131_072,
            max_memberships: 1 << 20,
            max_services: 65_536,
            max_subscriptions: 262_144,
            max_per_port: 1024,
            // mlx5 in Linux 6.1 refuses a connection with a higher code (`ib_rate_to_mlx5` in `hw/mlx5/qp.c`), and no
            // attribute of a port tells which kernel drives it.
            max_rate: PathRate::G600,
        }
    }
}

fn rate_name<S: Serializer>(rate: &PathRate, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(rate)
}

fn named_rate<'de, D: Deserializer<'de>>(from: D) -> Result<PathRate, D::Error> {
    let text = String::deserialize(from)?;
    PathRate::all().find(|rate| rate.to_string().eq_ignore_ascii_case(&text)).ok_or_else(|| {
        let names: Vec<String> = PathRate::all().map(|rate| rate.to_string()).collect();
        Error::custom(format_args!("expected one of {}", names.join(", ")))
    })
}
