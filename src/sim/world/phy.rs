//! What a world holds of the physical layer. `sim::phy` gives it its behaviour.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::table::{CableIx, PortIx};
use crate::types::Key;
use crate::wire::ib::registers::{LinkDownPage, MOST_BINS};

#[derive(Default)]
pub struct Phy {
    /// Only of the ports that have been read, or whose links have changed.
    pub receivers: FxHashMap<PortIx, Receiver>,
    /// The cables whose serial number does not follow from their place.
    pub cable_serials: FxHashMap<CableIx, u32>,
    /// How often the transceiver in a cage has been replaced, by the cage's first port.
    pub replaced_transceivers: FxHashMap<PortIx, u32>,
}

#[derive(Default)]
pub struct Receiver {
    pub counts: Counts,
    /// The time up to which `counts` have been added. None is from before the simulation began.
    pub added_until: Option<Duration>,
    pub last_down: LinkDownPage,
}

/// Since the counters were cleared. They are expected values, and so have fractions.
#[derive(Clone, Default)]
pub struct Counts {
    pub seconds: f64,
    pub bits: f64,
    pub raw_by_lane: [f64; 4],
    /// Codewords by the number of their damaged symbols.
    pub codewords: [f64; MOST_BINS],
    pub uncorrectable_codewords: f64,
    pub effective: f64,
    pub symbol: f64,
}

/// What is wrong at one end of a cable.
#[derive(Clone, Default, PartialEq)]
pub struct EndFaults {
    pub decay: Option<Decay>,
    /// How much light each lane loses on its way to this end.
    pub loss_db: [f64; 4],
    pub celsius: Option<f64>,
}

/// A raw bit error rate that grows by the same factor each second, and then stays.
#[derive(Clone, Copy, PartialEq)]
pub struct Decay {
    pub from: f64,
    pub to: f64,
    pub start: Duration,
    pub over: Duration,
}

/// What is wrong with a device's hardware.
#[derive(Default, PartialEq)]
pub struct HardwareFaults {
    pub celsius: Option<f64>,
    /// A bit for each.
    pub stopped_fans: u16,
    pub failed_supplies: u8,
    pub firmware: Option<[u32; 3]>,
}

/// A device's firmware, as the vendor's class shows it.
#[derive(Default)]
pub struct Firmware {
    /// None is before the simulation began.
    pub started: Option<Duration>,
    pub vs_key: Option<Key>,
    pub has_no_registers: bool,
    pub lacks: Vec<u16>,
    /// How long each request takes. Meanwhile the firmware answers nothing else.
    pub takes: Duration,
    pub busy_until: Duration,
    /// How many requests came while another was being served.
    pub overlaps: u64,
}

impl Firmware {
    /// How long a request that arrives now waits for the firmware.
    pub fn enqueue(&mut self, now: Duration, is_vendors: bool) -> Duration {
        let ahead = self.busy_until.saturating_sub(now);
        if !is_vendors {
            return ahead;
        }
        self.overlaps += u64::from(!ahead.is_zero());
        self.busy_until = now + ahead + self.takes;
        ahead + self.takes
    }
}
