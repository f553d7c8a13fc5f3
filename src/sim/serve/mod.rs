//! Serves a simulated fabric on ibsim's sockets, to programs that run under its client library.
//!
//! Each client has a socket, a task and a bounded queue of its own, so one that stalls holds up only itself.

mod commands;
mod protocol;
mod relay;
mod server;
mod words;

pub use commands::{HELP, Reply};
pub use server::Server;
