//! What happens later.

use std::collections::BTreeMap;
use std::time::Duration;

use super::client::{ClientId, RequestId};
use super::frame::Frame;
use super::host::Datagram;
use super::table::{CableIx, PortIx};
use crate::formats::scenario::Step;

/// Only the timeout of an answered request is cancelled. Any other event that has been overtaken is recognised
/// and ignored when it falls due.
pub enum Event {
    Arrive { port: PortIx, frame: Frame, mad: Vec<u8> },
    Depart { port: PortIx, frame: Frame, mad: Vec<u8> },
    Datagram { port: PortIx, frame: Frame, datagram: Box<Datagram> },
    Timeout { client: ClientId, request: RequestId },
    Trained { cable: CableIx, attempt: u32 },
    Flap { cable: CableIx, series: u32 },
    SendTrap { port: PortIx, transaction: u64 },
    LeaseEnds { port: PortIx },
    Step(Box<Step>),
    Reroute,
    TrafficEnds { job: u32 },
}

/// Events happen by time, then in the order of scheduling.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerId {
    due: Duration,
    number: u64,
}

#[derive(Default)]
pub struct Timers {
    queue: BTreeMap<TimerId, Event>,
    scheduled: u64,
    /// When the task that drives the simulation will next wake by itself.
    alarm: Option<Duration>,
    rescheduled: bool,
}

impl Timers {
    pub fn add(&mut self, due: Duration, event: Event) -> TimerId {
        self.scheduled += 1;
        let id = TimerId { due, number: self.scheduled };
        self.queue.insert(id, event);
        if self.alarm.is_none_or(|alarm| due < alarm) {
            self.alarm = Some(due);
            self.rescheduled = true;
        }
        id
    }

    pub fn cancel(&mut self, id: TimerId) {
        self.queue.remove(&id);
    }

    /// The earliest event that is due by `now`, and its time.
    pub fn pop_due(&mut self, now: Duration) -> Option<(Duration, Event)> {
        let first = self.queue.first_entry()?;
        let due = first.key().due;
        (due <= now).then(|| (due, first.remove()))
    }

    /// Notes that the caller sleeps until the next event, and says when that is.
    pub fn set_alarm(&mut self) -> Option<Duration> {
        self.rescheduled = false;
        self.alarm = self.queue.first_key_value().map(|(id, _)| id.due);
        self.alarm
    }

    /// Whether the sleeper has to be woken to set an earlier alarm.
    pub fn take_rescheduled(&mut self) -> bool {
        std::mem::take(&mut self.rescheduled)
    }
}
