//! The daemon's unix socket, which carries the engine's API to consoles and subcommands.

mod client;
mod connection;
mod protocol;
mod server;

pub use client::attach;
pub use protocol::{Interest, greeting};
pub use server::Server;
