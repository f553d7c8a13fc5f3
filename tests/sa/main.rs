//! The subnet administrator and its client, on the simulator.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

mod aliases;
mod client;
mod credit_loops;
mod host;
mod limits;
mod multicast;
mod notices;
mod paths;
mod properties;
mod records;
mod restart;
mod services;
mod site;
mod spy;
mod stored;
#[path = "../support/mod.rs"]
pub mod support;
#[path = "../manager/tools.rs"]
pub mod tools;
