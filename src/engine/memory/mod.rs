//! What outlasts a sweep and a restart: the cables that were seen, the times that links went down, and what operators
//! have muted or forgotten.
//!
//! Each has a file of its own, which docs/stored-formats.md describes. A subcommand reads them as a daemon does.

mod cables;
mod downs;
mod known_faults;
mod service;
mod unseen_flaps;

pub use downs::Unsteady;
pub use service::{Handles, Memory};
