//! Discovery, the subnet manager and actions on ports, on the simulator and a paused clock.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

mod actions;
mod audit;
mod bring_up;
mod changes;
mod discovery;
mod election;
mod features;
mod gentleness;
mod isolation;
mod keys;
mod partitions;
mod quarantine;
mod restart;
mod routes_fail_open;
mod soak;
#[path = "../support/mod.rs"]
mod support;
mod takeover;
mod tools;
