//! Packet captures.

use std::path::Path;
use std::sync::Arc;

use super::Transport;

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}

pub struct Capture;

impl Capture {
    /// Returns the capture, and the transport that passes through it.
    pub fn wrap(
        inner: Arc<dyn Transport>,
        _file: Option<&Path>,
        _settings: &Settings,
    ) -> std::io::Result<(Arc<Self>, Arc<dyn Transport>)> {
        Ok((Arc::new(Self), inner))
    }
}
