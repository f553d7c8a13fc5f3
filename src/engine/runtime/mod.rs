//! What every area of the engine runs on.

pub mod meter;
pub mod tasks;
