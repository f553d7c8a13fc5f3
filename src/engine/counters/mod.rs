//! Counter collection: every port each interval, and those on screen every second.
//!
//! A `plan` says which agents to ask, the `collector` asks them, and each sample goes into its port's `record` in the
//! `store`. A `view` turns the store into what consoles show.

mod collector;
pub mod congestion;
mod plan;
pub mod readings;
pub mod record;
mod rounds;
mod scores;
pub mod series;
mod service;
mod store;
mod summary;
pub mod timeline;
pub mod traffic_series;
mod view;
mod watch_list;

pub use plan::{Coverage, has_cable};
pub use record::Record;
pub use service::{Handles, Service};
pub use store::Store;
pub use view::{SHORTEST_CHART, View, utilisation};
