//! Diagnosis: findings, kept up to date or on request, and traces.

mod counter_findings;
mod diagnosis;
mod down_findings;
mod judged;
pub mod link_events;
mod link_findings;
mod muting;
pub mod observed;
mod phy_findings;
mod report;
mod route_findings;
mod service;
mod shape_findings;
mod subnet_findings;
mod trace;
mod trace_outcome;

pub use diagnosis::{Circumstances, diagnose};
pub use judged::Judged;
pub use service::{Handles, Service};
