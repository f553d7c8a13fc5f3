//! The physical layer, read gently in the background.
//!
//! `passes` decides when to read, and `plan` what. The `poller` asks each device, one request at a time, and puts what
//! it says into each port's `record` in the `store`. `assessment` turns the store into a ranking and into concerns, by
//! the rules of `port_rules` and `device_rules`, and hands `verdicts` to the health service. The `ledger` follows cables
//! by their serial numbers, and `stored` keeps it and the trends across restarts. `span` sums them up for a report.

mod assessment;
mod device_rules;
mod ledger;
mod packed;
mod passes;
mod plan;
mod poller;
mod port_rules;
mod record;
mod service;
mod span;
mod store;
mod stored;
mod verdicts;

pub use assessment::Assessment;
pub use plan::cabled_ports;
pub use service::{Handles, Service};
pub use span::recorded_span;
pub use store::Store;
pub use verdicts::{Fault, Unseen, Verdicts};
