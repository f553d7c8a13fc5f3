//! Opens the fabric of `--sim`, `--demo` or `fabtop sim`.

use std::path::Path;

use super::options::Options;
use super::output;
use crate::formats::name_map::NameMap;
use crate::formats::{text, topology};
use crate::sim::{Scenario, Simulator, demo};

const MOST_NAMED: usize = 5;

/// `fabric` is a file or a shape, or None for the demo, whose own scenario gives way to one from a file.
pub fn open(fabric: Option<&str>, options: &Options, names: &NameMap) -> anyhow::Result<Simulator> {
    let file = options.scenario.as_deref();
    let kind = options.simulated_kind();
    let in_file = |error: crate::formats::Error| error.in_file(file.unwrap_or(Path::new("the demo")));
    let scenario = match file {
        Some(file) => Scenario::parse(&text::read(file, text::SMALL_FILE)?).map_err(in_file)?,
        None if fabric.is_none() => Scenario::parse(&demo::scenario(kind)).map_err(in_file)?,
        None => Scenario::default(),
    };
    let topology = match fabric {
        Some(fabric) => {
            let loaded = topology::load(fabric)?;
            loaded.warnings.iter().for_each(output::warn);
            loaded.value
        }
        None => demo::topology_of(kind),
    };
    let simulator = Simulator::of_kind(kind, &topology, scenario.seed)?;
    simulator.name_nodes(|guid| names.get(guid).cloned());
    warn_of_islands(&simulator);
    simulator.play(&scenario).map_err(in_file)?;
    Ok(simulator)
}

/// Warns of the parts of the fabric that no cable joins to the engine's port.
fn warn_of_islands(simulator: &Simulator) {
    let origin = simulator.origin();
    let (nodes, ports) = simulator.unreachable();
    for (noun, names) in [("node", nodes), ("cabled port", ports)] {
        let subject = match names.len() {
            0 => continue,
            1 => format!("1 {noun} is"),
            count => format!("{count} {noun}s are"),
        };
        let mut some = names[..names.len().min(MOST_NAMED)].join(", ");
        if names.len() > MOST_NAMED {
            some += ", ...";
        }
        output::warn(format_args!("{subject} not connected to port {origin}, and cannot be seen from it: {some}"));
    }
}
