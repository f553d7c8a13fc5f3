//! The subnet manager. Each stage works out what it wants, compares that with what the fabric holds and sends the
//! difference, so bring-up, repair, takeover and a dry run are one mechanism.
//!
//! A sweep asks `manager` whether we are master, and then has `configure` run the stages.

mod addresses;
mod configure;
mod drains;
mod effects;
mod election;
mod lid_store;
mod lids;
mod manager;
mod partitions;
mod ports;
mod qos;
mod quarantine;
mod setter;
mod switches;
mod traps;

pub use drains::Drains;
pub use election::{Census, take_census};
pub use manager::{Handles, Manager, Mode};
pub use partitions::{IndexedPartition, pkey_slots};
pub use quarantine::Quarantine;
