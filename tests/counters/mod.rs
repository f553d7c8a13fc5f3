//! Counters, health, history and metrics, on the simulator.

mod collection;
mod commands;
mod congestion;
mod findings;
mod helpers;
mod history;
mod links;
mod metrics;
mod numbers;
pub mod recording;
mod spans;
mod stepped_clock;
mod trace;
mod upgrade;
