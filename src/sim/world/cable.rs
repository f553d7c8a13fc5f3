//! A cable, and what may be wrong with it.

use std::time::Duration;

use super::phy::EndFaults;
use super::table::PortIx;
use crate::types::{Rate, Speed, Width};

pub struct Cable {
    pub ends: [PortIx; 2],
    pub plugged: bool,
    /// What the topology says it runs at, which it never exceeds.
    pub rated: Rate,
    /// The rate while the link is up.
    pub rate: Option<Rate>,
    /// Counts the times that training began or was broken off, so that the timer of an earlier one is ignored.
    pub attempt: u32,
    /// How often the link has gone down.
    pub bounces: u32,
    /// Counts the times that flapping was started, so that the timer of an earlier series is ignored.
    pub flap_series: u32,
    pub faults: Option<Box<CableFaults>>,
}

impl Cable {
    pub fn new(ends: [PortIx; 2], rated: Rate) -> Self {
        Self { ends, plugged: true, rated, rate: None, attempt: 0, bounces: 0, flap_series: 0, faults: None }
    }

    pub fn faults_mut(&mut self) -> &mut CableFaults {
        self.faults.get_or_insert_default()
    }

    /// Where `end` is in `ends`.
    pub fn side(&self, end: PortIx) -> usize {
        usize::from(self.ends[1] == end)
    }

    pub fn other_end(&self, end: PortIx) -> PortIx {
        self.ends[1 - self.side(end)]
    }

    /// A word for each fault that is in force.
    pub fn fault_names(&self) -> Vec<&'static str> {
        let Some(faults) = &self.faults else { return Vec::new() };
        let all = [
            (faults.flapping.is_some(), "flapping"),
            (faults.limit.width.is_some(), "narrow"),
            (faults.limit.speed.is_some(), "slow"),
            (faults.bit_errors != [0.0; 2], "bit errors"),
            (faults.quality != [None; 2], "poor quality"),
            (faults.ends.iter().any(|end| end.decay.is_some()), "decay"),
            (faults.ends.iter().any(|end| end.loss_db != [0.0; 4]), "dim"),
            (faults.ends.iter().any(|end| end.celsius.is_some()), "hot"),
            (faults.loss > 0.0, "loss"),
            (!faults.delay.is_zero(), "delay"),
        ];
        all.into_iter().filter_map(|(in_force, name)| in_force.then_some(name)).collect()
    }
}

#[derive(Default)]
pub struct CableFaults {
    pub limit: RateLimit,
    /// The share of bits that arrive damaged at each end.
    pub bit_errors: [f64; 2],
    pub ends: [EndFaults; 2],
    /// How each end of an Omni-Path link rates the signal, if not by its bit errors.
    pub quality: [Option<u8>; 2],
    /// The chance that a packet starts a burst of losses.
    pub loss: f64,
    pub burst: u32,
    pub burst_left: u32,
    pub delay: Duration,
    pub flapping: Option<Flapping>,
}

/// The most that a degraded link trains at.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RateLimit {
    pub width: Option<Width>,
    pub speed: Option<Speed>,
    /// It holds for one training only.
    pub until_reset: bool,
}

#[derive(Clone, Copy)]
pub struct Flapping {
    pub every: Duration,
    pub down_for: Duration,
    /// None is without end.
    pub drops_left: Option<u32>,
}
