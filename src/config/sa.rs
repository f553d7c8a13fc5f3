//! The `[sa]` section of the config.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checks::{Time, number};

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
    /// The most requests that wait for our SA. Past this it answers Busy.
    #[serde(deserialize_with = "number::<_, _, 1, 1_000_000>")]
    pub max_waiting: usize,
    /// The largest reply, in bytes. Past this and the limits below, the answer is "no resources".
    #[serde(deserialize_with = "number::<_, _, 256, 1_073_741_824>")]
    pub max_reply_bytes: usize,
    /// The most multicast groups. The switches' tables may hold fewer.
    #[serde(deserialize_with = "number::<_, _, 0, 16_383>")]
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
            max_groups: 16_383,
            max_memberships: 1 << 20,
            max_services: 65_536,
            max_subscriptions: 262_144,
            max_per_port: 1024,
        }
    }
}
