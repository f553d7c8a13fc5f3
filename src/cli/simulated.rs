//! Opens the fabric of `--sim` or `--demo`.

use std::path::Path;

use super::output;
use crate::formats::topology;
use crate::transport::sim::Simulator;

/// `fabric` is a file or a shape, or None for the demo.
pub fn open(fabric: Option<&str>, _scenario: Option<&Path>) -> anyhow::Result<Simulator> {
    let topology = topology::load(fabric.unwrap_or("fat-tree2:24"))?;
    topology.warnings.iter().for_each(output::warn);
    Ok(Simulator::new(&topology.value, 1)?)
}
