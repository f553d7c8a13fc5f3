//! Pairs requests with replies, to find what timed out, what was refused and who is slow.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Message;
use crate::types::Lid;
use crate::wire::mad::{Class, Method, Status};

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

struct Request {
    frame: u64,
    /// Of the latest try.
    time: SystemTime,
    ends: (Lid, Lid),
    responder: String,
    name: String,
}

/// The count and the first frame, by responder, request and outcome.
#[derive(Default)]
struct Groups(BTreeMap<(String, String, String), (u64, u64)>);

pub struct Conversations {
    slow: Duration,
    /// By class, transaction id and the method that answers. Different ports may choose the same id.
    open: FxHashMap<(Class, u64, Method), Vec<Request>>,
    /// Each with the sum of its delays.
    responders: FxHashMap<String, (Responder, Duration)>,
    errors: Groups,
    summary: Summary,
}

impl Conversations {
    /// A reply is slow if it takes longer than `slow`.
    pub fn new(slow: Duration) -> Self {
        let (open, responders, errors, summary) = Default::default();
        Self { slow, open, responders, errors, summary }
    }

    pub fn add(&mut self, message: &Message) {
        let header = message.header();
        let name = format!("{} {} {}", header.class, header.method, message.attribute());
        *self.summary.messages.entry(name.clone()).or_default() += 1;
        if header.method.is_response() {
            self.reply(message, name);
        } else if header.method != Method::SEND {
            let open = self.open.entry((header.class, header.transaction, header.method.response())).or_default();
            let (ends, responder) = ((message.source, message.destination), message.peer());
            match open.iter_mut().find(|earlier| (earlier.ends, &earlier.responder) == (ends, &responder)) {
                Some(earlier) => {
                    earlier.time = message.time;
                    self.summary.retries += 1;
                }
                None => {
                    open.push(Request { frame: message.number, time: message.time, ends, responder, name });
                    self.summary.requests += 1;
                }
            }
        }
    }

    fn reply(&mut self, reply: &Message, name: String) {
        let Some(request) = self.take_request(reply) else {
            self.summary.unmatched_replies += 1;
            if reply.failed() {
                self.errors.add(reply.peer(), name, reply.outcome(), reply.number);
            }
            return;
        };
        self.summary.answered += 1;
        if reply.header().status != Status::OK {
            self.errors.add(request.responder.clone(), request.name, reply.outcome(), reply.number);
        }
        let delay = reply.time.duration_since(request.time).unwrap_or_default();
        let (responder, delays) = self.responders.entry(request.responder).or_default();
        *delays = delays.saturating_add(delay);
        responder.replies += 1;
        responder.slow_replies += u64::from(delay > self.slow);
        if delay.as_micros() as u64 >= responder.worst_us {
            (responder.worst_us, responder.worst_frame) = (delay.as_micros() as u64, reply.number);
        }
    }

    /// The request whose ends agree best. One end may differ, since a Set can change a LID.
    fn take_request(&mut self, reply: &Message) -> Option<Request> {
        let header = reply.header();
        let key = (header.class, header.transaction, header.method);
        let open = self.open.get_mut(&key)?;
        let agreement =
            |(source, destination)| u8::from(source == reply.destination) + u8::from(destination == reply.source);
        let best = (0..open.len()).rev().max_by_key(|&i| agreement(open[i].ends))?;
        let request = (agreement(open[best].ends) > 0).then(|| open.remove(best));
        if open.is_empty() {
            self.open.remove(&key);
        }
        request
    }

    /// `end` is the time of the capture's last frame. A request has timed out if it has by then waited longer than any
    /// reply took.
    pub fn finish(self, end: SystemTime) -> Summary {
        let Self { open, responders, errors, mut summary, .. } = self;
        let slowest = responders.values().map(|(responder, _)| responder.worst_us).max().unwrap_or(0);
        let (mut timeouts, mut cut_off) = (Groups::default(), Groups::default());
        for request in open.into_values().flatten() {
            if end.duration_since(request.time).unwrap_or_default() > Duration::from_micros(slowest) {
                timeouts.add(request.responder, request.name, "timeout".into(), request.frame);
            } else {
                cut_off.add(request.responder, request.name, "no reply".into(), request.frame);
            }
        }
        let slow = responders.into_iter().filter(|(_, (facts, _))| facts.slow_replies > 0);
        summary.slow_responders.extend(slow.map(|(responder, (facts, delays))| Responder {
            responder,
            mean_us: delays.as_micros() as u64 / facts.replies,
            ..facts
        }));
        summary.slow_responders.sort_by_key(|responder| (Reverse(responder.worst_us), responder.worst_frame));
        Summary { timeouts: timeouts.sorted(), open_at_end: cut_off.sorted(), errors: errors.sorted(), ..summary }
    }
}

impl Groups {
    fn add(&mut self, responder: String, request: String, outcome: String, frame: u64) {
        let (count, first) = self.0.entry((responder, request, outcome)).or_insert((0, frame));
        (*count, *first) = (*count + 1, frame.min(*first));
    }

    fn sorted(self) -> Vec<Failures> {
        let group = |((responder, request, outcome), (count, first_frame))| Failures {
            responder,
            request,
            outcome,
            count,
            first_frame,
        };
        let mut groups: Vec<_> = self.0.into_iter().map(group).collect();
        groups.sort_by_key(|group| (Reverse(group.count), group.first_frame));
        groups
    }
}
