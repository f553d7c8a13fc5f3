//! Diagnosis: findings, kept up to date or on request, and traces.

mod counter_findings;
mod diagnosis;
pub mod link_events;
mod link_findings;
pub mod memory;
mod report;
mod route_findings;
mod service;
mod subnet_findings;
mod trace;
mod trace_outcome;

pub use diagnosis::{Circumstances, in_hindsight};
pub use service::{Handles, Service};
