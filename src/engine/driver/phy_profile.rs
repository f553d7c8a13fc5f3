//! What one device has answered and refused, so that it is not asked again and again.

use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use crate::model::phy::{DeviceLabel, Firmware, Unavailable};
use crate::transport::client::RequestError;
use crate::types::phy::FecMode;
use crate::types::{Key, PortNumber};
use crate::wire::ib::vendor_class::UNSUPPORTED_REGISTER;
use crate::wire::mad::Status;

/// New firmware is noticed sooner, by its version.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(24 * 3600);
const PAUSE_AFTER_NONSENSE: Duration = Duration::from_secs(3600);
/// Each further silence makes it four times as long, up to the longest.
const FIRST_PAUSE_AFTER_SILENCE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE_AFTER_SILENCE: Duration = Duration::from_secs(3600);

/// One kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    GeneralInfo,
    /// With its page or group, if it has any.
    Register(u16, u8),
    PerfCapabilities,
    PortInfoExtended,
    ExtendedSpeedsCounters,
    /// Omni-Path's.
    CableInfo,
}

/// A topic, for one port or fan, or for all of them.
pub type Question = (Topic, Option<u8>);

struct Setback {
    why: Unavailable,
    pause: Duration,
    until: Instant,
}

#[derive(Default)]
pub struct Profile {
    setbacks: FxHashMap<Question, Setback>,
    answered: FxHashSet<Topic>,
    /// The VS_Key with which the setbacks were met.
    key: Key,
    pub firmware: Option<Firmware>,
    pub has_registers: bool,
    pub label: Option<DeviceLabel>,
    /// The chip's local port for each InfiniBand port, once they have been looked for.
    pub local_ports: Option<FxHashMap<PortNumber, u8>>,
    pub counts_rs_fec: Option<bool>,
    /// By port, what PortInfoExtended has said since the link came up.
    pub standard_fec: FxHashMap<PortNumber, FecMode>,
}

impl Profile {
    pub fn use_key(&mut self, key: Key) {
        if key != self.key {
            self.key = key;
            self.setbacks.clear();
        }
    }

    /// A device that has restarted may have other firmware, or be another device altogether.
    pub fn note_firmware(&mut self, firmware: Firmware, has_registers: bool) {
        let is_same = |known: &Firmware| known.version == firmware.version && known.uptime <= firmware.uptime;
        if self.firmware.as_ref().is_some_and(|known| !is_same(known)) {
            *self = Self { key: self.key, answered: std::mem::take(&mut self.answered), ..Self::default() };
        }
        self.firmware = Some(firmware);
        self.has_registers = has_registers;
    }

    /// Why the question is not to be asked now.
    pub fn obstacle(&self, (topic, index): Question) -> Option<Unavailable> {
        let setbacks = [(topic, None), (topic, index)].into_iter().filter_map(|question| self.setbacks.get(&question));
        setbacks.filter(|setback| setback.until > Instant::now()).map(|setback| setback.why).next()
    }

    pub fn has_setback(&self, question: Question) -> bool {
        self.setbacks.contains_key(&question)
    }

    pub fn has_answered(&self, topic: Topic) -> bool {
        self.answered.contains(&topic)
    }

    pub fn note_answer(&mut self, (topic, index): Question) {
        self.answered.insert(topic);
        if !self.setbacks.is_empty() {
            self.setbacks.remove(&(topic, index));
            self.setbacks.remove(&(topic, None));
        }
    }

    pub fn note_setback(&mut self, question: Question, why: Unavailable) {
        let pause = match (why, self.setbacks.get(&question)) {
            (Unavailable::Unsupported | Unavailable::Refused, _) => PAUSE_AFTER_REFUSAL,
            (Unavailable::Nonsense, _) => PAUSE_AFTER_NONSENSE,
            (_, Some(earlier)) => (earlier.pause * 4).min(LONGEST_PAUSE_AFTER_SILENCE),
            (_, None) => FIRST_PAUSE_AFTER_SILENCE,
        };
        self.setbacks.insert(question, Setback { why, pause, until: Instant::now() + pause });
    }

    /// Forgets what was refused for this port alone.
    pub fn forget_port(&mut self, port: PortNumber) {
        self.setbacks.retain(|&(_, index), _| index != Some(port));
        self.standard_fec.remove(&port);
    }
}

pub fn unavailable(error: RequestError) -> Unavailable {
    match error {
        RequestError::TimedOut => Unavailable::NoAnswer,
        RequestError::Refused(status) if status.is_busy() => Unavailable::Busy,
        RequestError::Refused(
            UNSUPPORTED_REGISTER | Status::UNSUPPORTED_ATTRIBUTE | Status::UNSUPPORTED_METHOD | Status::BAD_VERSION,
        ) => Unavailable::Unsupported,
        RequestError::Refused(_) => Unavailable::Refused,
        RequestError::Malformed(_) => Unavailable::Nonsense,
        RequestError::Transport(_) => Unavailable::NotSent,
    }
}
