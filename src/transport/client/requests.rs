//! Every open request: waiting for its turn, in flight, or resting after Busy.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::lane::{Destination, Lane, Limits};
use super::{ClientStats, Policy, RequestError};
use crate::config::transport::Settings;
use crate::transport::{Address, Packet, Transport, TransportError};
use crate::wire::ib::smp;
use crate::wire::mad::{Class, Header, MAD_SIZE};
use crate::wire::{Layout, sa};

/// A healthy agent answers far sooner. After this a request stops counting against the window.
const OVERDUE: Duration = Duration::from_millis(20);
/// The first wait after Busy. Each further one is twice as long.
const BUSY_WAIT: Duration = Duration::from_millis(10);
const BUSY_RETRIES: u8 = 7;
/// An SA is a program on a busy host, not firmware.
const SA_TIMEOUT: Duration = Duration::from_secs(2);

type Reply = oneshot::Sender<Result<Vec<u8>, RequestError>>;

struct Request {
    to: Address,
    header: Header,
    mad: Vec<u8>,
    destination: Destination,
    /// What is left of it.
    policy: Policy,
    lost_before: bool,
    busy_wait: Duration,
    reply: Reply,
}

struct Flight {
    request: Request,
    sent: Instant,
    fresh: bool,
}

impl Flight {
    fn alarm(&self) -> Instant {
        let timeout = self.request.policy.timeout;
        self.sent + if self.fresh { OVERDUE.min(timeout) } else { timeout }
    }
}

pub struct Requests {
    transport: Arc<dyn Transport>,
    settings: Settings,
    lanes: [Lane<Request>; 3],
    /// By the low half of the transaction id; the kernel takes the high one.
    flying: FxHashMap<u32, Flight>,
    resting: Vec<(Instant, Request)>,
    next_id: u32,
    /// Nothing is due before this.
    alarm: Option<Instant>,
    driver: Option<Waker>,
    closed: Option<TransportError>,
    pub listeners: FxHashMap<Class, mpsc::Sender<Packet>>,
    pub stats: ClientStats,
}

/// For SMPs, PerfMgt and the SA. Together they stay within 256 in flight, which is what ibsim can take.
fn limits(settings: &Settings) -> [Limits; 3] {
    let per_destination = settings.per_node.max(1);
    [
        Limits { window: settings.smp_window.max(1), flying: 112, per_destination },
        Limits { window: 64, flying: 112, per_destination },
        Limits { window: 32, flying: 32, per_destination: 32 },
    ]
}

fn lane_of(class: Class) -> usize {
    match class {
        Class::SUBNET | Class::DIRECTED => 0,
        Class::SA => 2,
        _ => 1,
    }
}

impl Requests {
    pub fn new(transport: Arc<dyn Transport>, settings: &Settings) -> Self {
        Self {
            transport,
            settings: settings.clone(),
            lanes: limits(settings).map(Lane::new),
            flying: FxHashMap::default(),
            resting: Vec::new(),
            next_id: 0,
            alarm: None,
            driver: None,
            closed: None,
            listeners: FxHashMap::default(),
            stats: ClientStats::default(),
        }
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.settings = settings.clone();
        for (lane, limits) in self.lanes.iter_mut().zip(limits(settings)) {
            lane.limits = limits;
        }
    }

    pub fn policy(&self, class: Class) -> Policy {
        let timeout = if class == Class::SA { SA_TIMEOUT.max(self.settings.timeout) } else { self.settings.timeout };
        Policy { timeout, retries: self.settings.retries, busy_retries: BUSY_RETRIES }
    }

    pub fn submit(
        &mut self,
        to: Address,
        mad: Vec<u8>,
        policy: Option<Policy>,
        reply: Reply,
    ) -> Result<(), RequestError> {
        if let Some(why) = &self.closed {
            return Err(why.clone().into());
        }
        let header = Header::decode(&mad)?;
        let path = smp::INITIAL_PATH..=smp::INITIAL_PATH + usize::from(header.hop_count);
        let destination = FxBuildHasher.hash_one((to.lid, mad.get(path).filter(|_| header.class == Class::DIRECTED)));
        let policy = policy.unwrap_or(self.policy(header.class));
        self.queue(
            Request { to, header, mad, destination, policy, lost_before: false, busy_wait: BUSY_WAIT, reply },
            false,
        );
        self.send_what_fits(Instant::now());
        Ok(())
    }

    /// When [`Self::turn`] is next needed. `driver` is woken if that moves forward.
    pub fn next_alarm(&mut self, driver: &Waker) -> Option<Instant> {
        self.driver = Some(driver.clone());
        self.alarm
    }

    /// Takes in a batch of arrivals, deals with what is due, and sends what then fits.
    pub fn turn(&mut self, batch: &[Packet], now: Instant) {
        for packet in batch {
            self.receive(packet, now);
        }
        if self.alarm.is_some_and(|alarm| alarm <= now) {
            self.expire(now);
        }
        self.send_what_fits(now);
        self.stats.smp_window = self.lanes[0].window();
    }

    pub fn close(&mut self, why: TransportError) {
        let waiting = self.lanes.iter_mut().flat_map(Lane::drain);
        let flying = self.flying.drain().map(|(_, flight)| flight.request);
        for request in waiting.chain(flying).chain(self.resting.drain(..).map(|(_, request)| request)) {
            let _ = request.reply.send(Err(why.clone().into()));
        }
        self.listeners.clear();
        self.closed = Some(why);
    }

    fn queue(&mut self, request: Request, retry: bool) {
        self.lanes[lane_of(request.header.class)].push(request.destination, request, retry);
    }

    fn send_what_fits(&mut self, now: Instant) {
        for lane in 0..self.lanes.len() {
            while let Some(request) = self.lanes[lane].take() {
                let destination = request.destination;
                if request.reply.is_closed() || !self.send(request, now) {
                    self.lanes[lane].landed(destination, true);
                }
            }
        }
    }

    /// Each try gets a new id, as the kernel refuses one that it still holds. Returns whether it is in flight.
    fn send(&mut self, mut request: Request, now: Instant) -> bool {
        self.next_id = self.next_id.wrapping_add(1);
        request.header.transaction = self.next_id.into();
        request.header.encode(&mut request.mad);
        if let Err(why) = self.transport.send(&request.to, &request.mad, request.policy.timeout) {
            let _ = request.reply.send(Err(why.into()));
            return false;
        }
        self.stats.count_sent(&request.mad);
        let flight = Flight { request, sent: now, fresh: true };
        self.set_alarm(flight.alarm());
        self.flying.insert(self.next_id, flight);
        true
    }

    fn receive(&mut self, packet: &Packet, now: Instant) {
        let Some(header) = well_formed(packet) else {
            self.stats.malformed += 1;
            return;
        };
        if !packet.timed_out && !header.method.is_response() {
            let served = self.listeners.get(&header.class).is_some_and(|to| to.try_send(packet.clone()).is_ok());
            self.stats.unserved += u64::from(!served);
            return;
        }
        let id = header.transaction as u32;
        let asked = self.flying.get(&id).map(|flight| (flight.request.header.class, flight.request.header.attribute));
        // An SA may answer with another attribute: paths for a MultiPathRecord.
        let matches = asked.is_some_and(|(class, attribute)| {
            class == header.class && (attribute == header.attribute || class == Class::SA)
        });
        match matches.then(|| self.land(id)).flatten() {
            Some(request) if packet.timed_out => self.retry(request),
            Some(request) => self.answer(request, header, &packet.mad, now),
            None => self.stats.unmatched += u64::from(!packet.timed_out),
        }
    }

    fn land(&mut self, id: u32) -> Option<Request> {
        let Flight { request, fresh, .. } = self.flying.remove(&id)?;
        self.lanes[lane_of(request.header.class)].landed(request.destination, fresh);
        Some(request)
    }

    fn answer(&mut self, mut request: Request, header: Header, mad: &[u8], now: Instant) {
        *self.stats.replies.entry(header.status).or_default() += 1;
        self.lanes[lane_of(header.class)].answered(request.lost_before);
        if header.status.is_busy() && request.policy.busy_retries > 0 {
            let until = now + request.busy_wait;
            request.policy.busy_retries -= 1;
            request.busy_wait = request.busy_wait.saturating_mul(2).min(SA_TIMEOUT);
            self.set_alarm(until);
            self.resting.push((until, request));
            return;
        }
        request.mad.clear();
        request.mad.extend_from_slice(mad);
        let _ = request.reply.send(Ok(request.mad));
    }

    fn retry(&mut self, mut request: Request) {
        if request.policy.retries == 0 {
            self.stats.exhausted += 1;
            let _ = request.reply.send(Err(RequestError::TimedOut));
            return;
        }
        request.policy.retries -= 1;
        request.lost_before = true;
        self.stats.retransmits += 1;
        self.queue(request, true);
    }

    fn expire(&mut self, now: Instant) {
        let mut lost = Vec::new();
        for (&id, flight) in &mut self.flying {
            if flight.fresh && flight.alarm() <= now {
                flight.fresh = false;
                self.lanes[lane_of(flight.request.header.class)].overdue();
            }
            if flight.alarm() <= now {
                lost.push(id);
            }
        }
        for id in lost {
            if let Some(request) = self.land(id) {
                self.retry(request);
            }
        }
        for (_, request) in self.resting.extract_if(.., |(until, _)| *until <= now).collect::<Vec<_>>() {
            self.queue(request, true);
        }
        self.alarm = self.flying.values().map(Flight::alarm).chain(self.resting.iter().map(|(until, _)| *until)).min();
    }

    fn set_alarm(&mut self, at: Instant) {
        if self.alarm.is_none_or(|alarm| at < alarm) {
            self.alarm = Some(at);
            if let Some(driver) = self.driver.take() {
                driver.wake();
            }
        }
    }
}

/// The header of a packet that is long enough for its class. Only the SA's messages vary in length.
fn well_formed(packet: &Packet) -> Option<Header> {
    let header = Header::decode(&packet.mad).ok()?;
    let needed = if header.class == Class::SA { sa::DATA } else { MAD_SIZE };
    (packet.timed_out || header.base_version == 1 && packet.mad.len() >= needed).then_some(header)
}
