//! The subnet administrator and its client, on the simulator.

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
