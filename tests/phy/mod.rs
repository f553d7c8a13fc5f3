//! The physical layer: reading it, judging it, and what it costs.

mod commands;
mod findings;
mod gentleness;
mod guard;
mod hardware_changes;
pub mod helpers;
mod screens;
mod unavailable;
