//! Counters, health, history and metrics, on the simulator.

mod collection;
mod commands;
mod congestion;
mod findings;
pub mod helpers;
mod history;
mod links;
pub mod metrics;
mod numbers;
pub mod recording;
mod spans;
mod stepped_clock;
mod trace;
mod upgrade;
