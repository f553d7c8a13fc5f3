//! Turns a scenario's entries into steps on this fabric, and sets their timers.

use std::time::Duration;

use rustc_hash::FxHashSet;
use toml::Value;

use super::quirk::Quirk;
use crate::formats::Error;
use crate::formats::scenario::{Entry, EntryKind, Fault, Scenario, Step};
use crate::sim::error::SimError;
use crate::sim::world::{Event, World};
use crate::types::{Guid, PortId, Speed, Width};

struct TimedStep {
    at: Duration,
    line: usize,
    step: Step,
}

impl World {
    /// If any entry is wrong, nothing is scheduled.
    pub fn schedule_scenario(&mut self, scenario: &Scenario) -> Result<(), Error> {
        let mut steps = Vec::new();
        for entry in &scenario.entries {
            steps.push(self.read_entry(entry).map_err(|why| Error::at(entry.line, why))?);
        }
        steps.sort_by_key(|timed| (timed.at, timed.line));
        let mut newly_cabled = FxHashSet::default();
        for timed in &steps {
            self.check_step(&timed.step, &mut newly_cabled).map_err(|why| Error::at(timed.line, why))?;
        }
        for TimedStep { at, step, .. } in steps {
            if scenario.wait_for_sm && !at.is_zero() {
                self.waiting_for_sm.push((at, step));
            } else {
                self.schedule(at, Event::Step(Box::new(step)));
            }
        }
        Ok(())
    }

    /// Starts the clock of the steps that wait for an SM.
    pub fn note_activation(&mut self) {
        for (at, step) in std::mem::take(&mut self.waiting_for_sm) {
            self.schedule(at, Event::Step(Box::new(step)));
        }
    }

    /// `newly_cabled` gathers the ports that earlier steps give a cable.
    fn check_step(&self, step: &Step, newly_cabled: &mut FxHashSet<PortId>) -> Result<(), SimError> {
        let fault = match step {
            Step::Fault(fault) => fault,
            Step::Traffic(traffic) => return self.check_traffic(traffic),
            Step::StopTraffic => return Ok(()),
        };
        if let Some(port) = fault.cable()
            && !newly_cabled.contains(&port)
        {
            self.find_cable(port)?;
        }
        match *fault {
            Fault::Connect { port, peer } => newly_cabled.extend([port, peer]),
            Fault::AdaptiveRouting { node, enabled } => self.check_quirk(node, &Quirk::AdaptiveRouting(enabled))?,
            Fault::VirtualPorts { node, enabled } => self.check_quirk(node, &Quirk::VirtualPorts(enabled))?,
            Fault::Planes { node, count } => self.check_quirk(node, &Quirk::Planes(count))?,
            _ => {}
        }
        fault.check_kind(self.kind).map_err(SimError::invalid)?;
        self.check_hardware(fault)?;
        fault.check().map_err(SimError::invalid)
    }

    fn read_entry(&self, entry: &Entry) -> Result<TimedStep, String> {
        let mut at = Duration::ZERO;
        let mut fields = serde_json::Map::new();
        for (key, value) in &entry.keys {
            if key == "at" {
                let time = value.as_str().ok_or("at: write a time with its unit, such as \"10s\"")?;
                at = humantime::parse_duration(time).map_err(|why| format!("at: {why}"))?;
            } else {
                let resolved = self.resolve(key, value).map_err(|why| format!("{key}: {why}"))?;
                fields.insert(key.clone(), resolved);
            }
        }
        let step = match entry.kind {
            EntryKind::Traffic => serde_json::from_value(fields.into()).map(Step::Traffic),
            EntryKind::Event => serde_json::from_value(fields.into()).map(Step::Fault),
        };
        Ok(TimedStep { at, line: entry.line, step: step.map_err(|error| error.to_string())? })
    }

    /// Turns what people write, such as `leaf01:3` or `HDR`, into what a step holds, in the form that serde reads.
    fn resolve(&self, key: &str, value: &Value) -> Result<serde_json::Value, Box<dyn std::error::Error>> {
        let resolved = match key {
            "port" | "peer" => serde_json::to_value(self.port_named(&as_text(value))?),
            "node" | "of" | "to" => serde_json::to_value(self.nodes[self.node_named(&as_text(value))?].guid),
            "hosts" => serde_json::to_value(self.hosts_named(value)?),
            "width" => serde_json::to_value(as_text(value).parse::<Width>()?),
            "speed" => serde_json::to_value(as_text(value).parse::<Speed>()?),
            _ => serde_json::to_value(value),
        };
        Ok(resolved?)
    }

    /// The nodes that one pattern or a list of them names, in order and each once.
    fn hosts_named(&self, value: &Value) -> Result<Vec<Guid>, SimError> {
        let patterns = match value {
            Value::Array(patterns) => patterns.as_slice(),
            single => std::slice::from_ref(single),
        };
        let mut guids = Vec::new();
        let mut seen = FxHashSet::default();
        for pattern in patterns {
            for node in self.nodes_named(&as_text(pattern))? {
                if seen.insert(node) {
                    guids.push(self.nodes[node].guid);
                }
            }
        }
        Ok(guids)
    }
}

/// A LID or a width may be written without quotes.
fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
