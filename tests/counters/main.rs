//! Counters, health, history and metrics, on the simulator.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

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
#[path = "../support/mod.rs"]
pub mod support;
#[path = "../manager/tools.rs"]
pub mod tools;
mod trace;
mod upgrade;
