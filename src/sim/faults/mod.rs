//! Breaking and mending a simulated fabric: one step at a time, or by a scenario.

mod apply;
mod offers;
mod quirk;
mod scenario;

pub use quirk::Quirk;
