//! The subnet administrator and its client, on the simulator.

mod aliases;
mod client;
mod credit_loops;
mod host;
mod limits;
mod multicast;
mod notices;
mod orderly_stop;
mod paths;
mod properties;
mod records;
mod restart;
mod services;
pub mod site;
mod spy;
mod stored;
mod summaries;
pub mod tenants;
