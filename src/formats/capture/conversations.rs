//! Pairs requests with replies, to find what timed out, what was refused and who is slow.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::message::Message;
use crate::types::Lid;
use crate::wire::mad::{Class, Method};

/// Requests of one kind to one responder that went wrong in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Failures {
    pub responder: String,
    pub request: String,
    /// A status, `timeout` or `no reply`.
    pub outcome: String,
    pub count: u64,
    pub first_frame: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Responder {
    pub responder: String,
    pub replies: u64,
    pub slow_replies: u64,
    pub mean_us: u64,
    pub worst_us: u64,
    pub worst_frame: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// Not counting retries.
    pub requests: u64,
    pub answered: u64,
    /// Requests sent again under the same id.
    pub retries: u64,
    /// Requests whose reply may have come after the capture ended.
    pub open_at_end: Vec<Failures>,
    /// Replies that are duplicates, or whose request came before the capture began.
    pub unmatched_replies: u64,
    /// Messages by class, method and attribute.
    pub messages: BTreeMap<String, u64>,
    /// These three are sorted worst first.
    pub timeouts: Vec<Failures>,
    pub errors: Vec<Failures>,
    pub slow_responders: Vec<Responder>,
}

/// A request that has had no reply yet.
struct Request {
    frame: u64,
    /// Of the latest try.
    time: SystemTime,
    source: Lid,
    destination: Lid,
    responder: String,
    name: String,
}

/// What a reply shares with its request. Different ports may choose the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ExchangeId {
    class: Class,
    transaction: u64,
    reply_method: Method,
}

#[derive(Default)]
struct Delays {
    responder: Responder,
    sum: Duration,
}

/// By responder, request and outcome.
#[derive(Default)]
struct FailureGroups(BTreeMap<(String, String, String), Failures>);

pub struct Conversations {
    slow: Duration,
    open: FxHashMap<ExchangeId, Vec<Request>>,
    /// By responder.
    delays: FxHashMap<String, Delays>,
    errors: FailureGroups,
    summary: Summary,
}

impl Conversations {
    /// A reply is slow if it takes longer than `slow`.
    pub fn new(slow: Duration) -> Self {
        Self {
            slow,
            open: FxHashMap::default(),
            delays: FxHashMap::default(),
            errors: FailureGroups::default(),
            summary: Summary::default(),
        }
    }

    pub fn add(&mut self, message: &Message) {
        let header = message.header();
        let name = format!("{} {} {}", header.class, header.method, message.attribute());
        *self.summary.messages.entry(name.clone()).or_default() += 1;
        if message.is_reply() {
            self.add_reply(message, name);
        } else if message.awaits_reply() {
            self.add_request(message, name);
        }
    }

    fn add_request(&mut self, message: &Message, name: String) {
        let header = message.header();
        let reply_method = if header.method == Method::SEND { Method::SEND } else { header.method.response() };
        let id = ExchangeId { class: header.class, transaction: header.transaction, reply_method };
        let &Message { number, time, source, destination, .. } = message;
        let responder = message.peer();
        let open = self.open.entry(id).or_default();
        let is_same = |earlier: &&mut Request| {
            earlier.source == source && earlier.destination == destination && earlier.responder == responder
        };
        if let Some(earlier) = open.iter_mut().find(is_same) {
            earlier.time = time;
            self.summary.retries += 1;
        } else {
            open.push(Request { frame: number, time, source, destination, responder, name });
            self.summary.requests += 1;
        }
    }

    fn add_reply(&mut self, reply: &Message, name: String) {
        let Some(request) = self.take_request(reply) else {
            self.summary.unmatched_replies += 1;
            if reply.failed() {
                self.errors.add(reply.peer(), name, reply.outcome(), reply.number);
            }
            return;
        };
        self.summary.answered += 1;
        if reply.failed() {
            self.errors.add(request.responder.clone(), request.name, reply.outcome(), reply.number);
        }
        let delay = reply.time.duration_since(request.time).unwrap_or_default();
        let Delays { responder, sum } = self.delays.entry(request.responder).or_default();
        *sum = sum.saturating_add(delay);
        responder.replies += 1;
        responder.slow_replies += u64::from(delay > self.slow);
        if microseconds(delay) >= responder.worst_us {
            responder.worst_us = microseconds(delay);
            responder.worst_frame = reply.number;
        }
    }

    /// The oldest of the requests whose ends agree best. One end may differ, since a Set can change a LID.
    fn take_request(&mut self, reply: &Message) -> Option<Request> {
        let header = reply.header();
        let id = ExchangeId { class: header.class, transaction: header.transaction, reply_method: header.method };
        let open = self.open.get_mut(&id)?;
        let same_source = |request: &Request| request.source == reply.destination;
        let same_destination = |request: &Request| request.destination == reply.source;
        let both = open.iter().position(|request| same_source(request) && same_destination(request));
        let best =
            both.or_else(|| open.iter().position(|request| same_source(request) || same_destination(request)))?;
        let request = open.remove(best);
        if open.is_empty() {
            self.open.remove(&id);
        }
        Some(request)
    }

    /// `end` is the time of the capture's last frame. A request has timed out if it has by then waited longer than any
    /// reply took.
    pub fn finish(self, end: SystemTime) -> Summary {
        let slowest = self.delays.values().map(|delays| delays.responder.worst_us).max().unwrap_or(0);
        let mut timeouts = FailureGroups::default();
        let mut open_at_end = FailureGroups::default();
        for request in self.open.into_values().flatten() {
            if end.duration_since(request.time).unwrap_or_default() > Duration::from_micros(slowest) {
                timeouts.add(request.responder, request.name, "timeout".into(), request.frame);
            } else {
                open_at_end.add(request.responder, request.name, "no reply".into(), request.frame);
            }
        }

        let mut slow_responders = Vec::new();
        for (name, Delays { responder, sum }) in self.delays {
            if responder.slow_replies > 0 {
                let mean_us = microseconds(sum) / responder.replies;
                slow_responders.push(Responder { responder: name, mean_us, ..responder });
            }
        }
        slow_responders.sort_by_key(|responder| (Reverse(responder.worst_us), responder.worst_frame));

        Summary {
            timeouts: timeouts.sorted(),
            open_at_end: open_at_end.sorted(),
            errors: self.errors.sorted(),
            slow_responders,
            ..self.summary
        }
    }
}

fn microseconds(time: Duration) -> u64 {
    u64::try_from(time.as_micros()).unwrap_or(u64::MAX)
}

impl FailureGroups {
    fn add(&mut self, responder: String, request: String, outcome: String, frame: u64) {
        let key = (responder.clone(), request.clone(), outcome.clone());
        let group = self.0.entry(key).or_insert(Failures { responder, request, outcome, count: 0, first_frame: frame });
        group.count += 1;
        group.first_frame = group.first_frame.min(frame);
    }

    fn sorted(self) -> Vec<Failures> {
        let mut groups: Vec<_> = self.0.into_values().collect();
        groups.sort_by_key(|group| (Reverse(group.count), group.first_frame));
        groups
    }
}
