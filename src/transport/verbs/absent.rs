//! What a build without the `verbs` feature has in their place.

use super::error::VerbsError;
use super::probe::{Plan, Report};
use crate::model::event::AdapterEvent;
use crate::transport::umad::Candidate;
use crate::types::Name;

pub enum Watcher {}

impl Watcher {
    pub fn start(_: &Name, _: impl FnMut(AdapterEvent) + Send + 'static) -> Result<Self, VerbsError> {
        Err(VerbsError::NotBuilt)
    }
}

pub fn check(_: &Name) -> Result<(), VerbsError> {
    Err(VerbsError::NotBuilt)
}

pub fn probe_port(_: Candidate, _: &Plan) -> Result<Report, VerbsError> {
    Err(VerbsError::NotBuilt)
}
