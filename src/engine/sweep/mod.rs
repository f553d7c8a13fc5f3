//! Sweeps: when they run, and what they publish.

mod triggers;

pub use triggers::Triggers;

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}
