//! The settings in force, which a reload replaces.

use std::sync::Arc;

use tokio::sync::watch;

use crate::config::Config;

#[derive(Clone)]
pub struct Settings(watch::Receiver<Arc<Config>>);

impl Settings {
    pub fn new(in_force: watch::Receiver<Arc<Config>>) -> Self {
        Self(in_force)
    }

    pub fn get(&self) -> Arc<Config> {
        self.0.borrow().clone()
    }

    /// For a task that acts on a reload.
    pub fn subscribe(&self) -> watch::Receiver<Arc<Config>> {
        self.0.clone()
    }
}
