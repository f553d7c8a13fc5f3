//! Who sends data to whom, and how much.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::Guid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    /// Each host spreads its load over many others.
    Uniform,
    /// Each host sends to one other, picked at random, and hears from one.
    Permutation,
    /// All send to one.
    Incast,
    /// Each host sends to the next, as in an all-reduce.
    Ring,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Traffic {
    pub pattern: Pattern,
    /// What each host tries to send, as a share of its port's rate.
    #[serde(default = "default_load")]
    pub load: f64,
    /// The nodes that take part, in the order of the ring. None is every host.
    pub hosts: Option<Vec<Guid>>,
    /// The target of an incast.
    pub to: Option<Guid>,
    /// How far the load wanders over time, as a share of itself.
    #[serde(default)]
    pub vary: f64,
    /// None is for ever.
    #[serde(default, with = "humantime_serde")]
    pub lasts: Option<Duration>,
}

fn default_load() -> f64 {
    0.5
}

impl Traffic {
    /// Steady traffic among all hosts.
    pub fn new(pattern: Pattern, load: f64) -> Self {
        Self { pattern, load, hosts: None, to: None, vary: 0.0, lasts: None }
    }

    /// Refuses figures that make no sense on any fabric.
    pub fn check(&self) -> Result<(), &'static str> {
        if !(0.0..=1.0).contains(&self.load) {
            return Err("load must be from 0 to 1");
        }
        if !(0.0..=1.0).contains(&self.vary) {
            return Err("vary must be from 0 to 1");
        }
        if self.to.is_some() != (self.pattern == Pattern::Incast) {
            return Err("an incast needs `to`, and no other pattern takes it");
        }
        Ok(())
    }
}

impl Pattern {
    /// As a scenario writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Permutation => "permutation",
            Self::Incast => "incast",
            Self::Ring => "ring",
        }
    }
}
