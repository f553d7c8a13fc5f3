//! Runs the SA while we are the master: takes requests in, paces the work, and runs the tasks around it.

mod alias_writer;
mod device_tables;
mod findings;
mod handles;
mod last_word_file;
mod multicast_writer;
mod queue;
mod reports;
mod reregister;
mod run;
mod standby;
mod store;
mod term;
mod workers;

pub use handles::{Handles, Inputs};
pub use run::serve;
