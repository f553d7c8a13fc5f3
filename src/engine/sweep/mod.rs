//! Sweeps. A watcher's only rediscovers the fabric; the master's also configures it.
//!
//! `sweeper` decides when one runs. It is made of one or more passes (`pass`), each of which publishes a snapshot and
//! tells of its `changes`.

mod changes;
mod pass;
mod sweeper;

pub use pass::Handles;
pub use sweeper::{Reports, Sweeper};
