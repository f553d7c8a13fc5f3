//! The subnet administrator and its client, on the simulator.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

mod client;
mod host;
mod limits;
mod multicast;
mod notices;
mod paths;
mod properties;
mod records;
mod services;
#[path = "../support/mod.rs"]
pub mod support;
#[path = "../manager/tools.rs"]
pub mod tools;
