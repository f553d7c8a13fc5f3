//! Serves a simulated fabric to other programs: InfiniBand on ibsim's sockets or to a guest kernel, and Omni-Path on
//! a stream.
//!
//! Each client has a socket, a task and a bounded queue of its own, so one that stalls holds up only itself.

mod commands;
mod datagram_socket;
mod frames;
mod guest;
mod guest_frames;
mod protocol;
mod relay;
mod server;
mod stream;
mod words;

pub use commands::{HELP, Reply};
pub use guest::GuestServer;
pub use server::Server;
pub use stream::StreamServer;
