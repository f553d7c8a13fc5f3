//! Diagnosis.

use std::sync::Arc;

use super::Context;
use super::api::Failure;
use super::api::health::{Answer, Command};

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}

pub struct Service;

impl Service {
    pub fn start(_cx: &Arc<Context>, _counters: &super::counters::Service) -> Self {
        Self
    }

    pub async fn handle(&self, _command: Command) -> Result<Answer, Failure> {
        Err(Failure::new("nothing has been collected"))
    }
}
