//! Faults on a simulated fabric.

use std::sync::Arc;

use super::Context;
use super::api::Failure;
use super::api::sim::{Answer, Command};

pub struct Service;

impl Service {
    pub fn start(_cx: &Arc<Context>) -> Self {
        Self
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        match command {}
    }
}
