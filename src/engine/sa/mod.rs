//! The subnet administrator and its client.

pub mod client;
mod settings;

use std::sync::Arc;

use super::Context;
use super::api::Failure;
use super::api::sa::{Answer, Command};
pub use settings::Settings;

pub struct Service;

impl Service {
    pub fn start(_cx: &Arc<Context>) -> Self {
        Self
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        match command {}
    }
}
