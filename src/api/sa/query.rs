//! A query as the engine takes it, how far it has come, and how it can fail.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::failure::Failure;
use crate::types::Lid;
use crate::wire::mad::Status;
use crate::wire::sa::{MalformedReply, Mask, RecordType};

/// A request for records, as `Question::compile` makes it. Dropping the wait for its answer cancels it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// A random number, by which [`Progress`] finds it.
    pub ticket: u64,
    pub record: &'static RecordType,
    pub mask: Mask,
    pub modifier: u32,
    /// An encoded record.
    pub template: Vec<u8>,
}

/// Asks how far the query with this ticket has come. None if it has ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Progress(pub u64);

/// How far a query has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueryState {
    /// It waits for one of the queries in flight to end.
    #[default]
    Queued,
    /// It waits for our port to learn of an SM.
    NoSm,
    Sent,
    /// It has been sent again, this many times.
    Retrying(u8),
    /// The SA asked us to come back later.
    Busy,
}

impl fmt::Display for QueryState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queued => f.pad("queued"),
            Self::NoSm => f.pad("waiting for an SM"),
            Self::Sent => f.pad("sent"),
            Self::Retrying(count) => f.pad(&format!("retrying ({count})")),
            Self::Busy => f.pad("busy, backing off"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum QueryError {
    #[error("there is no SA to ask: this port is not Active, or no subnet manager has configured it")]
    NoSm,
    #[error("timed out: the SA at LID {sm} did not answer {tries} tries{}", if *keyed { WRONG_KEY } else { "" })]
    TimedOut { sm: Lid, tries: u16, keyed: bool },
    #[error("the SA refused the query: {}{}", .0, advice(*.0))]
    Refused(Status),
    #[error("the SA refused the query: this record needs the SA key; set sa_key in the file that keys_file names")]
    NeedsKey,
    #[error("malformed reply: {0}")]
    Malformed(#[from] MalformedReply),
    /// Our own port's error, in its words.
    #[error("{0}")]
    Transport(String),
    /// The engine did not take the query.
    #[error(transparent)]
    NotAsked(Failure),
}

const WRONG_KEY: &str = "; an SA also ignores a query whose SA key is wrong";

fn advice(status: Status) -> &'static str {
    match status {
        Status::SA_NO_RESOURCES => " (the reply may be too large: give more fields)",
        Status::SA_INSUFFICIENT_COMPONENTS => " (give more fields)",
        Status::SA_INVALID_GID => " (no port or group has it)",
        _ => "",
    }
}
