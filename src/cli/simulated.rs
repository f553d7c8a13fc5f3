//! Opens the fabric of `--sim` or `--demo`.

use std::path::Path;

use crate::transport::sim::Simulator;

/// `fabric` is a file or a shape, or None for the demo.
pub fn open(_fabric: Option<&str>, _scenario: Option<&Path>) -> anyhow::Result<Simulator> {
    anyhow::bail!("not built yet")
}
