//! Where requests arrive. It bounds those in progress, recognises duplicates, and counts.
//!
//! A request that cannot be served now is dropped, and never answered with Busy. The kernel takes any status for a
//! final error, though it retries silence (`recv_handler` in `core/sa_query.c`), and ibacm takes Busy for success and
//! caches an empty path. OpenSM drops too (`osm_sa_mad_ctrl.c`).

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::hash::BuildHasher;
use std::rc::Rc;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tokio::time::Instant;

use super::handles::Handles;
use crate::config::sa::Settings;
use crate::engine::runtime::meter::{Count, DropReason};
use crate::engine::sa::admin::request::{Answer, refusal};
use crate::transport::{Address, Packet};
use crate::types::Lid;
use crate::types::codes::name_of;
use crate::wire::mad::{Header, Method, Status};
use crate::wire::{Layout, sa};

/// One port may fill one of this many shares of the queue, so that its flood leaves room for the others.
const QUEUE_SHARES: usize = 4;
/// The replies to this many changes are kept for this long, and at most twice that.
const REMEMBERED_REPLIES: usize = 4096;
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
/// The statuses that a sound request may get.
const ORDINARY_STATUSES: [Status; 4] =
    [Status::OK, Status::SA_NO_RESOURCES, Status::SA_NO_RECORDS, Status::SA_TOO_MANY_RECORDS];

pub struct RequestQueue {
    handles: Rc<Handles>,
    in_progress: RefCell<InProgress>,
    recent_replies: RefCell<RecentReplies>,
}

#[derive(Default)]
struct InProgress {
    transactions: FxHashSet<Transaction>,
    count_by_sender: FxHashMap<Lid, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Transaction {
    sender: Lid,
    id: u64,
    method: Method,
    attribute: u16,
}

/// The replies to changes, for a sender that repeats its request because the reply was lost. One that has gone on to
/// change the same thing again has had its answer, so only the last reply for each subject is kept.
struct RecentReplies {
    newer: FxHashMap<Subject, RememberedReply>,
    older: FxHashMap<Subject, RememberedReply>,
    newer_since: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Subject {
    sender: Lid,
    attribute: u16,
    /// It names the group, the service or the source of notices.
    record_start: [u8; 16],
}

#[derive(Clone, Copy)]
struct Change {
    subject: Subject,
    request_hash: u64,
}

struct RememberedReply {
    request_hash: u64,
    reply: Vec<u8>,
}

/// A request in progress. Dropping it leaves the request unanswered.
pub struct OpenRequest {
    queue: Rc<RequestQueue>,
    from: Address,
    pub header: Header,
    pub arrived: Instant,
    change: Option<Change>,
}

impl RequestQueue {
    pub fn new(handles: Rc<Handles>) -> Self {
        let recent =
            RecentReplies { newer: Default::default(), older: Default::default(), newer_since: Instant::now() };
        Self { handles, in_progress: RefCell::default(), recent_replies: recent.into() }
    }

    pub fn open_count(&self) -> usize {
        self.in_progress.borrow().transactions.len()
    }

    /// None if the request has been dealt with.
    pub fn admit(self: &Rc<Self>, packet: &Packet, limits: &Settings) -> Option<OpenRequest> {
        let header = Header::decode(&packet.mad).ok()?;
        let meter = &self.handles.meter;
        meter.add(Count::SaRequest {
            method: name_of(Method::NAMES, header.method.0.into()),
            record: sa::attribute(header.attribute).map(|(name, _)| name),
        });

        let change = Change::of(packet, &header);
        if let Some(change) = change
            && let Some(reply) = self.recent_replies.borrow_mut().reply_to(change)
        {
            meter.add(Count::SaDuplicates);
            self.send(&packet.from, reply);
            return None;
        }
        let mut in_progress = self.in_progress.borrow_mut();
        let transaction = Transaction::of(&packet.from, &header);
        if in_progress.transactions.contains(&transaction) {
            meter.add(Count::SaDuplicates);
            return None;
        }
        if !in_progress.try_insert(transaction, limits.max_waiting) {
            meter.add(Count::SaDropped(DropReason::QueueFull));
            return None;
        }
        Some(OpenRequest { queue: self.clone(), from: packet.from, header, arrived: Instant::now(), change })
    }

    fn send(&self, to: &Address, reply: &[u8]) {
        let meter = &self.handles.meter;
        let status = status_of(reply);
        meter.add(Count::SaStatus(status.name()));
        if !ORDINARY_STATUSES.contains(&status) {
            meter.add(Count::SaInvalid);
        }
        if self.handles.driver.reply_as_sa(to, reply).is_err() {
            meter.add(Count::SaRepliesNotSent);
        }
    }
}

impl InProgress {
    fn try_insert(&mut self, transaction: Transaction, max_waiting: usize) -> bool {
        let of_sender = self.count_by_sender.get(&transaction.sender).copied().unwrap_or(0);
        if self.transactions.len() >= max_waiting || of_sender >= max_waiting.div_ceil(QUEUE_SHARES) {
            return false;
        }
        self.transactions.insert(transaction);
        self.count_by_sender.insert(transaction.sender, of_sender + 1);
        true
    }

    fn remove(&mut self, transaction: Transaction) {
        self.transactions.remove(&transaction);
        if let Entry::Occupied(mut count) = self.count_by_sender.entry(transaction.sender) {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }
}

impl Transaction {
    fn of(from: &Address, header: &Header) -> Self {
        Self { sender: from.lid, id: header.transaction, method: header.method, attribute: header.attribute }
    }
}

impl Change {
    /// None for a query.
    fn of(packet: &Packet, header: &Header) -> Option<Self> {
        if header.method.is_read() {
            return None;
        }
        let record_start = *packet.mad.get(sa::DATA..)?.first_chunk()?;
        let subject = Subject { sender: packet.from.lid, attribute: header.attribute, record_start };
        Some(Self { subject, request_hash: FxBuildHasher.hash_one(&packet.mad) })
    }
}

impl RecentReplies {
    fn reply_to(&mut self, change: Change) -> Option<&[u8]> {
        let age = self.newer_since.elapsed();
        if age >= REMEMBERED_FOR || self.newer.len() >= REMEMBERED_REPLIES {
            self.older = std::mem::take(&mut self.newer);
            self.newer_since = Instant::now();
            if age >= 2 * REMEMBERED_FOR {
                self.older = FxHashMap::default();
            }
        }
        let last = self.newer.get(&change.subject).or_else(|| self.older.get(&change.subject))?;
        (last.request_hash == change.request_hash).then_some(&last.reply)
    }
}

impl OpenRequest {
    pub fn reply(self, reply: Vec<u8>) {
        self.queue.send(&self.from, &reply);
        if let Some(Change { subject, request_hash }) = self.change
            && status_of(&reply) == Status::OK
        {
            self.queue.recent_replies.borrow_mut().newer.insert(subject, RememberedReply { request_hash, reply });
        }
    }

    pub fn finish(self, answer: Answer) {
        let reply = answer.unwrap_or_else(|status| refusal(self.header, status));
        self.reply(reply);
    }

    pub fn leave_unanswered(self, reason: DropReason) {
        self.queue.handles.meter.add(Count::SaDropped(reason));
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.queue.in_progress.borrow_mut().remove(Transaction::of(&self.from, &self.header));
    }
}

fn status_of(reply: &[u8]) -> Status {
    Header::decode(reply).unwrap_or_default().status
}
