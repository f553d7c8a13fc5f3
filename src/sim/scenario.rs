//! Scenarios: faults and traffic at set times, from a TOML file.

use std::time::Duration;

use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::{Spanned, Table, Value};

use super::world::{Event, World};
use super::{Fault, SimError, Simulator, Traffic};
use crate::formats::Error;
use crate::types::{PortId, Speed, Width};

const VERSION: u32 = 1;
/// Each entry may search all nodes for a name.
const MOST_ENTRIES: usize = 10_000;

/// One change to a simulated fabric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Fault(Fault),
    Traffic(Traffic),
    StopTraffic,
}

/// A scenario as it was written, with nodes still going by their names.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    version: Option<Spanned<u32>>,
    /// Decides everything that is left to chance.
    #[serde(default = "default_seed")]
    pub seed: u64,
    /// Times other than 0 count from when an SM first activates a link, however long that takes.
    #[serde(default)]
    wait_for_sm: bool,
    #[serde(default)]
    traffic: Vec<Spanned<Table>>,
    #[serde(default)]
    event: Vec<Spanned<Table>>,
    /// Where each line of the text ends.
    #[serde(skip)]
    line_ends: Vec<usize>,
}

fn default_seed() -> u64 {
    1
}

impl Default for Scenario {
    fn default() -> Self {
        let (traffic, event, line_ends) = Default::default();
        Self { version: None, seed: default_seed(), wait_for_sm: false, traffic, event, line_ends }
    }
}

impl Scenario {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let lines = Self { line_ends: text.match_indices('\n').map(|(end, _)| end).collect(), ..Self::default() };
        let scenario = toml::from_str(text).map_err(|error: toml::de::Error| Error {
            line: error.span().map(|span| lines.line(span.start)),
            ..Error::new(error.message())
        })?;
        let scenario = Self { line_ends: lines.line_ends, ..scenario };
        if let Some(version) = scenario.version.as_ref().filter(|version| *version.get_ref() != VERSION) {
            let cause = format!("this is version {} of the format, but fabtop reads {VERSION}", version.get_ref());
            return Err(Error::at(scenario.line(version.span().start), cause));
        }
        if scenario.traffic.len() + scenario.event.len() > MOST_ENTRIES {
            return Err(Error::new(format_args!("more than the limit of {MOST_ENTRIES} entries")));
        }
        Ok(scenario)
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }
}

impl Simulator {
    /// Starts a scenario, whose times count from now. If any entry is wrong, nothing happens.
    pub fn play(&self, scenario: &Scenario) -> Result<(), Error> {
        self.with(|world| {
            let mut steps = Vec::new();
            let traffic = scenario.traffic.iter().map(|entry| (entry, true));
            for (entry, is_traffic) in traffic.chain(scenario.event.iter().map(|entry| (entry, false))) {
                let line = scenario.line(entry.span().start);
                let (at, step) = world.read_entry(entry.get_ref(), is_traffic).map_err(|why| Error::at(line, why))?;
                steps.push((at, line, step));
            }
            steps.sort_by_key(|&(at, line, _)| (at, line));
            let mut connected = FxHashSet::default();
            for (_, line, step) in &steps {
                world.check_step(step, &mut connected).map_err(|why| Error::at(*line, why))?;
            }
            for (at, _, step) in steps {
                if scenario.wait_for_sm && !at.is_zero() {
                    world.waiting.push((at, step));
                } else {
                    world.schedule(at, Event::Step(Box::new(step)));
                }
            }
            world.advance(world.now);
            Ok(())
        })
    }

    /// Takes one step now, and says what was done.
    pub fn take(&self, step: &Step) -> Result<String, SimError> {
        self.with(|world| world.take(step))
    }
}

impl World {
    pub fn take(&mut self, step: &Step) -> Result<String, SimError> {
        match step {
            Step::Fault(fault) => self.apply(fault),
            Step::Traffic(traffic) => self.start_traffic(traffic),
            Step::StopTraffic => {
                self.stop_traffic(None);
                Ok("all traffic stopped".into())
            }
        }
    }

    /// Starts the clock of the steps that wait for an SM.
    pub fn note_activation(&mut self) {
        for (at, step) in std::mem::take(&mut self.waiting) {
            self.schedule(at, Event::Step(Box::new(step)));
        }
    }

    /// `connected` gathers the ports that earlier steps give a cable.
    fn check_step(&self, step: &Step, connected: &mut FxHashSet<PortId>) -> Result<(), SimError> {
        match step {
            Step::Traffic(traffic) => self.check_traffic(traffic).map(drop),
            Step::Fault(Fault::Connect { port, peer }) => {
                connected.extend([port, peer]);
                Ok(())
            }
            Step::Fault(fault) => {
                fault.cable().filter(|port| !connected.contains(port)).map(|port| self.find_cable(port)).transpose()?;
                fault.check()
            }
            Step::StopTraffic => Ok(()),
        }
    }

    fn read_entry(&self, entry: &Table, is_traffic: bool) -> Result<(Duration, Step), String> {
        let mut at = Duration::ZERO;
        let mut fields = serde_json::Map::new();
        for (key, value) in entry {
            let complain = |why: &dyn std::fmt::Display| format!("{key}: {why}");
            if key == "at" {
                let time = value.as_str().ok_or_else(|| complain(&"write a time with its unit, such as \"10s\""))?;
                at = humantime::parse_duration(time).map_err(|why| complain(&why))?;
            } else {
                fields.insert(key.clone(), self.resolve(key, value).map_err(|why| complain(&why))?);
            }
        }
        Ok((at, if is_traffic { Step::Traffic(from_fields(fields)?) } else { Step::Fault(from_fields(fields)?) }))
    }

    /// Turns what people write, such as `leaf01:3` or `HDR`, into what [`Fault`] and [`Traffic`] hold.
    fn resolve(&self, key: &str, value: &Value) -> Result<serde_json::Value, Box<dyn std::error::Error>> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(match key {
            "port" | "peer" => serde_json::to_value(self.port_named(&text(value))?),
            "node" | "of" | "to" => serde_json::to_value(self.nodes[self.node_named(&text(value))?].guid),
            "hosts" => {
                let (mut guids, mut seen) = (Vec::new(), FxHashSet::default());
                for pattern in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    let nodes = self.nodes_named(&text(pattern))?.into_iter().filter(|&node| seen.insert(node));
                    guids.extend(nodes.map(|node| self.nodes[node].guid));
                }
                serde_json::to_value(guids)
            }
            "width" => serde_json::to_value(text(value).parse::<Width>()?),
            "speed" => serde_json::to_value(text(value).parse::<Speed>()?),
            _ => serde_json::to_value(value),
        }?)
    }
}

fn from_fields<T: DeserializeOwned>(fields: serde_json::Map<String, serde_json::Value>) -> Result<T, String> {
    serde_json::from_value(fields.into()).map_err(|error| error.to_string())
}
