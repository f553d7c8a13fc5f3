//! Discovery, the subnet manager and actions on ports, on the simulator and a paused clock.

mod actions;
mod audit;
mod batches;
mod bring_up;
mod changes;
mod discovery;
mod drain;
mod election;
mod features;
mod gentleness;
pub mod isolation;
mod keys;
mod partitions;
mod quarantine;
mod repair;
mod restart;
mod routes_fail_open;
mod soak;
mod takeover;
