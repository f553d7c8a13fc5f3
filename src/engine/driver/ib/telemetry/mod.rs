//! The physical layer of an InfiniBand device: from NVIDIA's registers, or else from the standard's counters.

mod agent;
mod device;
mod module;
mod port;
mod standard;

pub use agent::Agent;
