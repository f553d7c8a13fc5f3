//! The desk at which requests arrive. It bounds those in progress, recognises duplicates, and counts.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tokio::time::Instant;

use crate::config::sa::Settings;
use crate::engine::Context;
use crate::engine::sa::admin::request::refusal;
use crate::transport::{Address, Packet};
use crate::types::Lid;
use crate::types::codes::name_of;
use crate::wire::mad::{Header, Method, Status};
use crate::wire::{Layout, sa};

/// One port may fill this part of the queue, so that its flood leaves room for the others.
const SHARES: usize = 4;
/// The replies to this many changes are kept for this long, and at most twice that.
const REMEMBERED: (usize, Duration) = (4096, Duration::from_secs(10));

pub struct Desk {
    cx: Arc<Context>,
    state: RefCell<State>,
}

struct State {
    open: FxHashSet<Identity>,
    open_by_port: FxHashMap<Lid, usize>,
    /// The latest replies to changes, and those before them. A port that has gone on to change the same thing again
    /// has had its answer, so only the last one for each subject is kept.
    replies: [FxHashMap<Subject, (u64, Vec<u8>)>; 2],
    replies_since: Instant,
}

/// The sender, its transaction id, the method and the attribute.
type Identity = (Lid, u64, Method, u16);
/// The sender, the attribute and the start of the record, which names the group, service or source of notices.
type Subject = (Lid, u16, [u8; 16]);

/// A request in progress. Dropping it leaves the request unanswered.
pub struct Ticket {
    desk: Rc<Desk>,
    from: Address,
    pub header: Header,
    pub arrived: Instant,
    /// For a change, its subject and a hash of the whole request.
    change: Option<(Subject, u64)>,
}

fn identity(from: &Address, header: &Header) -> Identity {
    (from.lid, header.transaction, header.method, header.attribute)
}

impl Desk {
    pub fn new(cx: &Arc<Context>) -> Self {
        let (open, open_by_port, replies) = Default::default();
        Self { cx: cx.clone(), state: State { open, open_by_port, replies, replies_since: Instant::now() }.into() }
    }

    pub fn open(&self) -> usize {
        self.state.borrow().open.len()
    }

    /// None if the request has been dealt with.
    pub fn admit(self: &Rc<Self>, Packet { from, mad, .. }: &Packet, limits: &Settings) -> Option<Ticket> {
        let (header, meter, state) = (Header::decode(mad).ok()?, &self.cx.meter, &mut *self.state.borrow_mut());
        let method = name_of(Method::NAMES, header.method.0.into()).unwrap_or("other");
        meter.count_pair("SA requests", method, sa::attribute(header.attribute).map_or("other", |(name, _)| name));

        let start = mad.get(sa::DATA..).and_then(|record| record.first_chunk()).filter(|_| !header.method.is_read());
        let change = start.map(|start| ((from.lid, header.attribute, *start), FxBuildHasher.hash_one(mad)));
        let repeated = change.and_then(|(subject, hash)| state.reply_to(subject, hash));
        if repeated.is_some() || state.open.contains(&identity(from, &header)) {
            meter.count("SA", "duplicates");
            repeated.into_iter().for_each(|reply| self.send(from, &reply));
            return None;
        }
        let held = state.open_by_port.get(&from.lid).copied().unwrap_or(0);
        if state.open.len() >= limits.max_waiting || held >= limits.max_waiting.div_ceil(SHARES) {
            self.send(from, &refusal(header, Status::BUSY));
            return None;
        }
        state.open.insert(identity(from, &header));
        state.open_by_port.insert(from.lid, held + 1);
        Some(Ticket { desk: self.clone(), from: *from, header, arrived: Instant::now(), change })
    }

    fn send(&self, to: &Address, reply: &[u8]) {
        let (meter, status) = (&self.cx.meter, Header::decode(reply).unwrap_or_default().status);
        meter.count("SA statuses", status.name().unwrap_or("other"));
        let understood = [Status::OK, Status::BUSY, Status::SA_NO_RESOURCES, Status::SA_NO_RECORDS];
        if !understood.contains(&status) && status != Status::SA_TOO_MANY_RECORDS {
            meter.count("SA", "malformed or invalid");
        }
        if self.cx.client.respond(to, reply).is_err() {
            meter.count("SA", "replies not sent");
        }
    }
}

impl State {
    fn reply_to(&mut self, subject: Subject, hash: u64) -> Option<Vec<u8>> {
        let age = self.replies_since.elapsed();
        if age >= REMEMBERED.1 || self.replies[0].len() >= REMEMBERED.0 {
            let latest = std::mem::take(&mut self.replies[0]);
            self.replies[1] = if age < 2 * REMEMBERED.1 { latest } else { FxHashMap::default() };
            self.replies_since = Instant::now();
        }
        let last = self.replies.iter().find_map(|replies| replies.get(&subject));
        last.filter(|(known, _)| *known == hash).map(|(_, reply)| reply.clone())
    }
}

impl Ticket {
    pub fn reply(self, reply: Vec<u8>) {
        self.desk.send(&self.from, &reply);
        let done = |_: &(Subject, u64)| Header::decode(&reply).is_ok_and(|header| header.status == Status::OK);
        if let Some((subject, hash)) = self.change.filter(done) {
            self.desk.state.borrow_mut().replies[0].insert(subject, (hash, reply));
        }
    }

    pub fn finish(self, reply: Result<Vec<u8>, Status>) {
        let header = self.header;
        self.reply(reply.unwrap_or_else(|status| refusal(header, status)));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let state = &mut *self.desk.state.borrow_mut();
        state.open.remove(&identity(&self.from, &self.header));
        if let Some(held @ 2..) = state.open_by_port.remove(&self.from.lid) {
            state.open_by_port.insert(self.from.lid, held - 1);
        }
    }
}
