//! What is plugged into a port: a cable's end or a transceiver.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::unavailable::Known;
use crate::types::Name;
use crate::types::phy::{CableKind, FormFactor};

/// What mstlink shows for no light at all, of which there is no logarithm.
const DARK_DBM: f64 = -40.0;

/// What tells one module from every other. Both ends of a copper or active cable have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModuleId {
    pub vendor: Name,
    pub part: Name,
    pub serial: Name,
}

impl fmt::Display for ModuleId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} S/N {}", self.vendor, self.part, self.serial)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    pub id: ModuleId,
    pub kind: CableKind,
    pub form: FormFactor,
    pub metres: Option<f64>,
    /// It measures its temperature or its light, and so is worth asking again.
    pub has_sensors: bool,
}

impl Module {
    /// `OSFP active cable, 30 m`.
    pub fn description(&self) -> String {
        match self.metres {
            Some(metres) => format!("{} {}, {metres} m", self.form, self.kind),
            None => format!("{} {}", self.form, self.kind),
        }
    }
}

/// The module's lane for each lane of the link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lanes {
    pub receiving: Vec<u8>,
    pub sending: Vec<u8>,
}

/// What a module's sensors say.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optics {
    pub temperature: Known<Temperature>,
    pub volts: Option<f64>,
    pub received: Known<Light>,
    pub sent: Known<Light>,
    /// Each laser's current.
    pub bias_milliamps: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Temperature {
    pub celsius: f64,
    /// The module's or the device's own.
    pub limit: Option<f64>,
}

/// In µW.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Light {
    /// By the link's lane.
    pub lanes: Vec<u16>,
    /// The module's own low and high alarm.
    pub alarms: Option<(u16, u16)>,
}

impl Light {
    /// The lane with the least light, and that light.
    pub fn dimmest(&self) -> Option<(usize, u16)> {
        self.lanes.iter().copied().enumerate().min_by_key(|&(_, microwatts)| microwatts)
    }

    pub fn brightest(&self) -> Option<(usize, u16)> {
        self.lanes.iter().copied().enumerate().max_by_key(|&(_, microwatts)| microwatts)
    }
}

pub fn dbm(microwatts: u16) -> f64 {
    if microwatts == 0 { DARK_DBM } else { 10.0 * (f64::from(microwatts) / 1000.0).log10() }
}
