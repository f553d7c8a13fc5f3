//! What a record holds besides the topology and the counters. It is stored as JSON.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::topology::PortId;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Heading {
    pub round: u64,
    pub round_micros: u64,
    pub packet_rate: u32,
    pub packet_cap: Option<u32>,
    pub managing: bool,
    /// No cables of an earlier run were known.
    pub first_run: bool,
    pub warnings: Vec<Warning>,
    /// The ports that were up but not Active, each with the moment since which.
    pub inactive: Vec<(PortId, i64)>,
    /// The GUIDs of switches that had been seen. Those in the record's topology may be left out.
    pub switches: Vec<u64>,
    /// The cables that had gone down again and again, each with the times since 1970.
    pub unsteady: Vec<([PortId; 2], Vec<Duration>)>,
    /// The findings of the physical layer, whose readings no record holds.
    pub physical: Vec<PhyFault>,
}

#[derive(Serialize, Deserialize)]
pub struct PhyFault {
    /// The name of a kind of finding.
    pub kind: String,
    pub is_severe: bool,
    pub message: String,
    pub ports: Vec<PortId>,
    pub weight: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Warning {
    /// The name of a kind of finding.
    pub kind: String,
    pub message: String,
    pub ports: Vec<PortId>,
}
