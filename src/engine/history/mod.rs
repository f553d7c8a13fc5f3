//! History: events, topologies and counters in SQLite, and the fabric as it was at any record.
//!
//! The `recorder` decides when to write, and `storage` to which `archive`. What the file holds is declared in `schema`
//! and `stored`, and only the two `convert_*` files know both those types and the engine's. docs/stored-formats.md
//! describes the format.

mod archive;
mod between;
mod convert_counters;
mod convert_fabric;
mod events;
mod format_1;
mod past;
mod queries;
mod recorder;
mod records;
mod schema;
mod service;
mod storage;
mod stored;
mod thinning;
mod totals;
mod upgrade;
mod writing;

pub use archive::Archive;
pub use events::StoredEvent;
pub use service::{FILE, Handles, Service, answer};
pub use writing::Snapshot;
