//! Counters, health, history and metrics, on the simulator.

mod collection;
mod commands;
mod congestion;
mod findings;
pub mod helpers;
mod history;
mod links;
pub mod metrics;
mod night;
mod numbers;
pub mod recording;
mod spans;
mod stepped_clock;
mod sums;
mod table;
mod trace;
mod upgrade;
