//! A switch or adapter as a piece of hardware.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::module::Temperature;
use super::unavailable::{Known, Unavailable};
use crate::types::Name;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub read_at: Option<SystemTime>,
    pub firmware: Known<Firmware>,
    pub label: Known<DeviceLabel>,
    /// Of its chip.
    pub temperature: Known<Temperature>,
    /// None unless it is a switch.
    pub chassis: Option<Chassis>,
}

impl Device {
    pub fn unavailable(why: Unavailable) -> Self {
        Self { read_at: None, firmware: Err(why), label: Err(why), temperature: Err(why), chassis: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Firmware {
    pub version: FirmwareVersion,
    /// Names the board, and so which firmware images fit it.
    pub psid: Name,
    pub uptime: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FirmwareVersion(pub [u32; 3]);

impl fmt::Display for FirmwareVersion {
    /// As NVIDIA names its releases: `31.2012.1068`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, build] = self.0;
        f.pad(&format!("{major}.{minor}.{build:04}"))
    }
}

/// What is printed on the box.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceLabel {
    pub part: Name,
    pub serial: Name,
    pub product: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chassis {
    pub fans: Known<Vec<Fan>>,
    /// Those that are fitted.
    pub supplies: Known<Vec<Supply>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fan {
    /// That of its tachometer. A fan unit with two rotors has two.
    pub number: u8,
    pub rpm: u16,
    /// By the firmware's own limits.
    pub too_slow: bool,
    pub too_fast: bool,
}

impl Fan {
    pub fn is_failing(self) -> bool {
        self.rpm == 0 || self.too_slow
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Supply {
    pub number: u8,
    pub delivers: bool,
    pub watts: Option<u32>,
}
