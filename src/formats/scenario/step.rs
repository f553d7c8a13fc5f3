//! One change to a simulated fabric.

use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::fault::Fault;
use super::traffic::Traffic;
use crate::types::PortId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Fault(Fault),
    Traffic(Traffic),
    StopTraffic,
}

/// A step that the simulator could take just now, for a person to pick.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// A short command, such as `Pull the cable`.
    pub label: String,
    pub step: Step,
}

impl Offer {
    /// One for each counter whose name contains `part`, in any case.
    pub fn set_counter(port: PortId, part: &str, value: u64) -> Vec<Self> {
        let part = part.to_lowercase();
        let mut offers = Vec::new();
        for &counter in Counter::ALL {
            if counter.name().to_lowercase().contains(&part) {
                let step = Step::Fault(Fault::SetCounter { port, counter, value });
                offers.push(Self { label: format!("Set {counter} to {value}"), step });
            }
        }
        offers
    }
}
