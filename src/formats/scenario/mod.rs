//! Scenarios for the simulator: faults and traffic at set times. The console sends the same steps one at a time.

mod counter;
mod fault;
mod file;
mod step;
mod traffic;

pub use counter::Counter;
pub use fault::{Fault, TRAINING_TIME};
pub use file::{Entry, EntryKind, Scenario};
pub use step::{Offer, Step};
pub use traffic::{Pattern, Traffic};
