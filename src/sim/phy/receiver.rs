//! Each port's receiver: its counts, which are brought up to date when they are read or the link changes, and its
//! memory of why the link went down.

use std::time::Duration;

use super::fec::{Counts, healthy_raw_ber};
use super::fixed_share;
use crate::sim::world::{CableIx, Decay, EndFaults, PortIx, Receiver, World};
use crate::types::Rate;
use crate::types::link::phy::{Blame, DownReason};
use crate::wire::ib::registers::LinkDownPage;

/// A simulated fabric has been up for this long when it begins, so that its first reading can be judged.
pub const TIME_BEFORE_START: Duration = Duration::from_secs(86_400);
/// A fault that comes within this time, and before any SM, is part of how the fabric was found.
const START: Duration = Duration::from_secs(60);
/// A rate that changes is added up in this many steps.
const DECAY_STEPS: u32 = 32;

impl Decay {
    fn rate_at(self, seconds: f64) -> f64 {
        let since_start = seconds - self.start.as_secs_f64();
        let progress = if self.over.is_zero() { 1.0 } else { (since_start / self.over.as_secs_f64()).clamp(0.0, 1.0) };
        self.from * (self.to / self.from).powf(progress)
    }
}

impl World {
    /// The port's counts as of now.
    pub fn counts(&mut self, port: PortIx) -> &Counts {
        &self.settle_receiver(port).counts
    }

    pub fn clear_counts(&mut self, port: PortIx) {
        self.settle_receiver(port).counts = Counts::default();
    }

    pub fn last_down(&self, port: PortIx) -> LinkDownPage {
        self.phy.receivers.get(&port).map(|receiver| receiver.last_down).unwrap_or_default()
    }

    /// Call this before a cable's rate or faults change. What is so at the start has always been so.
    pub fn settle_cable(&mut self, cable: CableIx) {
        let is_as_found = self.cables[cable].bounces == 0 && self.now < START && !self.is_in_use(cable);
        if !is_as_found {
            for end in self.cables[cable].ends {
                self.settle_receiver(end);
            }
        }
    }

    /// Call this before a link that is up goes down.
    pub fn note_link_down(&mut self, index: CableIx) {
        let cable = &self.cables[index];
        let unpowered = cable.ends.into_iter().find(|&end| !self.node_of(end).powered);
        let (culprit, reason) = match unpowered {
            _ if !cable.plugged => (None, DownReason::UNPLUGGED),
            Some(end) => (Some(end), DownReason::RESET),
            None if cable.flap_series > 0 => (Some(cable.ends[0]), DownReason::HIGH_BER),
            None => (None, DownReason::UNKNOWN),
        };
        self.blame(index, culprit, reason);
    }

    /// Tells both ends why their link has gone down.
    pub fn blame(&mut self, cable: CableIx, culprit: Option<PortIx>, reason: DownReason) {
        let retrained = DownReason::PEER_RETRAINED;
        for end in self.cables[cable].ends {
            let (blame, local_reason, remote_reason) = match culprit {
                None => (Blame::UNKNOWN, reason, DownReason::NONE),
                Some(culprit) if culprit == end => (Blame::LOCAL, reason, retrained),
                Some(_) => (Blame::REMOTE, retrained, reason),
            };
            self.settle_receiver(end).last_down = LinkDownPage { blame, local_reason, remote_reason };
        }
    }

    pub(super) fn end_faults(&self, port: PortIx) -> Option<&EndFaults> {
        let cable = &self.cables[self.ports[port].cable?];
        Some(&cable.faults.as_ref()?.ends[cable.side(port)])
    }

    /// The port's raw rate at a time, in seconds since the simulation began.
    pub(super) fn raw_ber(&self, port: PortIx, rate: Rate, seconds: f64) -> f64 {
        match self.end_faults(port).and_then(|faults| faults.decay) {
            Some(decay) => decay.rate_at(seconds),
            None => {
                // The mean of two throws, so that most links are middling.
                let seed = port.position() as u64;
                healthy_raw_ber(rate.speed, f64::midpoint(fixed_share(seed, 1), fixed_share(seed, 2)))
            }
        }
    }

    /// The share of bits that a decaying link lets through damaged just now, which the classic counters see.
    pub fn escaping_errors(&self, port: PortIx, rate: Rate) -> f64 {
        let Some(decay) = self.end_faults(port).and_then(|faults| faults.decay) else { return 0.0 };
        let mut second = Counts::default();
        second.receive(rate, 1.0, decay.rate_at(self.now.as_secs_f64()), 0.0);
        if second.bits > 0.0 { second.symbol / second.bits } else { 0.0 }
    }

    fn settle_receiver(&mut self, port: PortIx) -> &mut Receiver {
        let mut receiver = self.phy.receivers.remove(&port).unwrap_or_default();
        let from = receiver.added_until.map_or(-TIME_BEFORE_START.as_secs_f64(), |time| time.as_secs_f64());
        let to = self.now.as_secs_f64();
        receiver.added_until = Some(self.now);
        receiver.counts.seconds += to - from;

        if let Some(index) = self.ports[port].cable
            && let Some(rate) = self.cables[index].rate
        {
            let cable = &self.cables[index];
            let unmended = cable.faults.as_ref().map_or(0.0, |faults| faults.bit_errors[cable.side(port)]);
            let is_decaying = self.end_faults(port).is_some_and(|faults| faults.decay.is_some());
            let steps = if is_decaying { DECAY_STEPS } else { 1 };
            let step = (to - from) / f64::from(steps);
            for number in 0..steps {
                let middle = from + step * (f64::from(number) + 0.5);
                receiver.counts.receive(rate, step, self.raw_ber(port, rate, middle), unmended);
            }
            if is_decaying {
                self.spread_bit_errors(index);
            }
        }
        self.phy.receivers.entry(port).or_insert(receiver)
    }
}
