//! What is known of a fabric, as decoded values. Nothing here is a wire struct.

pub mod counter;
pub mod event;
pub mod fabric;
pub mod finding;
pub mod hosts;
pub mod majority;
pub mod outage;
pub mod peers;
pub mod phy;
pub mod problem;
pub mod sample;
pub mod scope;
pub mod standing;
pub mod sweep;
pub mod units;
pub mod wait;
