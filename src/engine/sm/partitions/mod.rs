//! Each port's P_Key table. Isolation fails closed: a link comes up only once its tables are in place.
//!
//! `rules` says which keys a port is to hold, from the config and from what `record` remembers of another manager's
//! partitions. `table` lays them out in slots, and `apply` writes them to adapters and to the switch ports that face them.

mod apply;
mod membership;
mod omni_path;
mod record;
mod rules;
mod table;

pub use apply::{Partitions, confirm_armed_ports, pkey_slots};
pub use membership::IndexedPartition;
