//! The adapter's verbs interface: its asynchronous events and its data path.
//!
//! Only `device` and `watch` need libibverbs, and only the `verbs` feature compiles them.

#[cfg(not(feature = "verbs"))]
mod absent;
#[cfg(feature = "verbs")]
mod device;
mod error;
pub mod probe;
mod ring;
#[cfg(feature = "verbs")]
mod watch;

pub use crate::model::event::{AdapterChange as Change, AdapterEvent};
#[cfg(not(feature = "verbs"))]
pub use absent::{Watcher, check, probe_port};
#[cfg(feature = "verbs")]
pub use device::{check, probe_port};
pub use error::VerbsError;
pub use ring::RingStats;
#[cfg(feature = "verbs")]
pub use watch::Watcher;

/// Fails in a build without verbs. Nothing else about the host matters until that is mended.
pub fn built() -> Result<(), VerbsError> {
    if cfg!(feature = "verbs") { Ok(()) } else { Err(VerbsError::NotBuilt) }
}
