//! The real binary: the daemon and its sockets, signals, bad input, and the docs of its settings.

mod bad_input;
mod clients;
mod daemon;
mod get;
pub mod home;
mod import;
mod partitions;
mod releases;
mod resilience;
mod settings;
mod sweep;
