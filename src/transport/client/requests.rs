//! Every open request: waiting for its turn, in flight, or backing off after Busy.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::ib::{directed_path, is_probe};
use super::policy::{LONGEST_TIMEOUT_FACTOR, Policy, RequestError, TimeoutBudget};
use super::send_queue::{AgentId, Destination, Limits, SendQueue};
use super::stats::ClientStats;
use crate::config::transport::Settings;
use crate::transport::{Address, Packet, Transport, TransportError};
use crate::wire::mad::{Class, Header, base_version};
use crate::wire::{Layout, opa};

/// A healthy agent answers far sooner.
const OVERDUE_AFTER: Duration = Duration::from_millis(20);
/// Each further wait after Busy is twice as long.
const FIRST_BUSY_WAIT: Duration = Duration::from_millis(10);
const BUSY_RETRIES: u8 = 7;
/// An SA is a program on a busy host, not firmware.
const SA_TIMEOUT: Duration = Duration::from_secs(2);
/// Probes seldom all reach one switch, so they get this many times an agent's limit.
const PROBE_LIMIT_FACTOR: usize = 4;

/// The indices of the send queues.
const SMP_QUEUE: usize = 0;
const SERVICE_QUEUE: usize = 1;
const SA_QUEUE: usize = 2;
const VENDOR_QUEUE: usize = 3;

type Reply = oneshot::Sender<Result<Vec<u8>, RequestError>>;

/// What a caller wants sent.
pub struct Submission {
    pub to: Address,
    pub mad: Vec<u8>,
    pub policy: Option<Policy>,
    pub budget: Option<Arc<TimeoutBudget>>,
}

/// It is boxed, since it moves from queue to queue.
struct Request {
    to: Address,
    header: Header,
    mad: Vec<u8>,
    agent: AgentId,
    destination: Destination,
    /// What is left of it, with the timeout of the next try.
    policy: Policy,
    budget: Option<Arc<TimeoutBudget>>,
    /// The timeout of the last try that went unanswered.
    timed_out_after: Option<Duration>,
    busy_wait: Duration,
    reply: Reply,
}

struct InFlight {
    request: Box<Request>,
    sent: Instant,
    overdue: bool,
}

impl InFlight {
    /// When it becomes overdue or, once it is, times out.
    fn alarm(&self) -> Instant {
        let timeout = self.request.policy.timeout;
        self.sent + if self.overdue { timeout } else { OVERDUE_AFTER.min(timeout) }
    }
}

pub struct Requests {
    transport: Arc<dyn Transport>,
    settings: Settings,
    managing: bool,
    queues: [SendQueue<Box<Request>>; 4],
    /// By the low half of the transaction id; the kernel takes the high one.
    in_flight: FxHashMap<u32, InFlight>,
    backing_off: Vec<(Instant, Box<Request>)>,
    /// The timeout that each slow agent needs, so that not every request to it has to find that out again.
    slow_agents: FxHashMap<AgentId, Duration>,
    last_id: u32,
    /// Nothing is due before this.
    alarm: Option<Instant>,
    waker: Option<Waker>,
    pub closed: Option<TransportError>,
    pub listeners: FxHashMap<Class, mpsc::Sender<Packet>>,
    pub stats: ClientStats,
}

/// Together the queues stay within 256 in flight, which is what ibsim can take.
fn limits(settings: &Settings, managing: bool) -> [Limits; 4] {
    let per_agent = settings.per_node.max(1);
    let to_unknown = per_agent * PROBE_LIMIT_FACTOR;
    let smps = settings.smps_in_flight(managing);
    let vendors = 112_usize.saturating_sub(smps).clamp(1, 64);
    [
        // SMPs travel on VL15, which has no flow control. Other MADs are held back by the links themselves.
        Limits { largest_window: smps, in_flight: smps, per_agent, to_unknown },
        Limits { largest_window: 64, in_flight: 112, per_agent, to_unknown },
        Limits { largest_window: 32, in_flight: 32, per_agent: 32, to_unknown },
        // Firmware answers these slowly, so they must not take the places of requests for counters.
        Limits { largest_window: vendors, in_flight: vendors, per_agent: 1, to_unknown },
    ]
}

fn queue_of(class: Class) -> usize {
    match class {
        Class::SUBNET | Class::DIRECTED => SMP_QUEUE,
        Class::SA => SA_QUEUE,
        Class::VENDOR => VENDOR_QUEUE,
        _ => SERVICE_QUEUE,
    }
}

impl Requests {
    pub fn new(transport: Arc<dyn Transport>, settings: &Settings) -> Self {
        Self {
            transport,
            settings: settings.clone(),
            managing: false,
            queues: limits(settings, false).map(SendQueue::new),
            in_flight: FxHashMap::default(),
            backing_off: Vec::new(),
            slow_agents: FxHashMap::default(),
            last_id: 0,
            alarm: None,
            waker: None,
            closed: None,
            listeners: FxHashMap::default(),
            stats: ClientStats::default(),
        }
    }

    pub fn configure(&mut self, settings: &Settings) {
        self.settings = settings.clone();
        self.apply_limits();
    }

    pub fn set_managing(&mut self, managing: bool) {
        self.managing = managing;
        self.apply_limits();
    }

    fn apply_limits(&mut self) {
        for (queue, limits) in self.queues.iter_mut().zip(limits(&self.settings, self.managing)) {
            queue.limits = limits;
        }
    }

    pub fn policy(&self, class: Class) -> Policy {
        let timeout = if class == Class::SA { SA_TIMEOUT.max(self.settings.timeout) } else { self.settings.timeout };
        Policy { timeout, retries: self.settings.retries, busy_retries: BUSY_RETRIES }
    }

    pub fn submit(&mut self, submission: Submission, reply: Reply) {
        let Submission { to, mad, policy, budget } = submission;
        let checked = match &self.closed {
            Some(why) => Err(why.clone().into()),
            None => Header::decode(&mad).map_err(RequestError::from),
        };
        let header = match checked {
            Ok(header) => header,
            Err(why) => {
                let _ = reply.send(Err(why));
                return;
            }
        };
        let agent = FxBuildHasher.hash_one((to.lid, header.class, directed_path(&header, &mad)));
        let destination = if is_probe(&header) { Destination::Unknown } else { Destination::Agent(agent) };
        let mut policy = policy.unwrap_or(self.policy(header.class));
        if let Some(&needed) = self.slow_agents.get(&agent) {
            policy.timeout = policy.timeout.max(needed);
        }
        let request = Request {
            to,
            header,
            mad,
            agent,
            destination,
            policy,
            budget,
            timed_out_after: None,
            busy_wait: FIRST_BUSY_WAIT,
            reply,
        };
        self.queues[queue_of(header.class)].push(destination, Box::new(request));
        if self.queues.iter().any(SendQueue::can_send) {
            self.send_what_fits(Instant::now());
        }
    }

    /// When [`Self::turn`] is next needed. `waker` is woken if that moves forward.
    pub fn next_alarm(&mut self, waker: &Waker) -> Option<Instant> {
        self.waker = Some(waker.clone());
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
        self.stats.smp_window = self.queues[SMP_QUEUE].window();
    }

    pub fn close(&mut self, why: TransportError) {
        let waiting = self.queues.iter_mut().flat_map(SendQueue::drain);
        let in_flight = self.in_flight.drain().map(|(_, sent)| sent.request);
        let backing_off = self.backing_off.drain(..).map(|(_, request)| request);
        for request in waiting.chain(in_flight).chain(backing_off) {
            let _ = request.reply.send(Err(why.clone().into()));
        }
        self.listeners.clear();
        self.closed = Some(why);
    }

    fn send_what_fits(&mut self, now: Instant) {
        for queue in 0..self.queues.len() {
            while let Some(request) = self.queues[queue].take() {
                let destination = request.destination;
                let is_cancelled = request.reply.is_closed();
                if is_cancelled || !self.send(request, now) {
                    self.queues[queue].ended(destination, false);
                }
            }
        }
    }

    /// Each try gets a new id, as the kernel refuses one that it still holds. Returns whether it is in flight.
    fn send(&mut self, mut request: Box<Request>, now: Instant) -> bool {
        self.last_id = self.last_id.wrapping_add(1);
        request.header.transaction = self.last_id.into();
        request.header.encode(&mut request.mad);
        if let Err(why) = self.transport.send(&request.to, &request.mad, request.policy.timeout) {
            let _ = request.reply.send(Err(why.into()));
            return false;
        }
        self.stats.count_sent(&request.mad);
        let sent = InFlight { request, sent: now, overdue: false };
        self.set_alarm(sent.alarm());
        self.in_flight.insert(self.last_id, sent);
        true
    }

    fn receive(&mut self, packet: &Packet, now: Instant) {
        // The kernel hands a request that timed out back as little more than its header.
        let is_whole = |header: &Header| packet.timed_out || header.is_well_formed(packet.mad.len());
        let Some(header) = Header::decode(&packet.mad).ok().filter(is_whole) else {
            self.stats.malformed += 1;
            return;
        };
        if !packet.timed_out && !header.method.is_response() {
            self.pass_to_listener(header.class, packet);
            return;
        }
        if !packet.timed_out && self.is_miscounted(&header, &packet.mad) {
            self.stats.malformed += 1;
            return;
        }
        match self.take_request_for(&header) {
            Some(sent) if packet.timed_out => self.retry(sent.request),
            Some(sent) => self.answer(sent, header, &packet.mad, now),
            None if packet.timed_out => {}
            None => self.stats.unmatched += 1,
        }
    }

    /// Whether a reply to an Omni-Path request is in the other dialect, or lacks some of the ports that were asked for.
    fn is_miscounted(&self, reply: &Header, mad: &[u8]) -> bool {
        let id = u32::try_from(reply.transaction & u64::from(u32::MAX)).unwrap_or(0);
        let asked = self.in_flight.get(&id).map(|sent| &sent.request.header);
        asked.is_some_and(|asked| {
            asked.base_version == base_version::OMNI_PATH
                && asked.class == reply.class
                && asked.class != Class::SA
                && (reply.base_version != asked.base_version || !opa::checks::counts_rightly(asked, reply, mad))
        })
    }

    fn pass_to_listener(&mut self, class: Class, packet: &Packet) {
        let served = self.listeners.get(&class).is_some_and(|listener| listener.try_send(packet.clone()).is_ok());
        if !served {
            self.stats.unserved += 1;
        }
    }

    fn take_request_for(&mut self, reply: &Header) -> Option<InFlight> {
        let id = u32::try_from(reply.transaction & u64::from(u32::MAX)).ok()?;
        let asked = &self.in_flight.get(&id)?.request.header;
        // An SA may answer with another attribute: paths for a MultiPathRecord.
        let matches = asked.class == reply.class && (asked.attribute == reply.attribute || asked.class == Class::SA);
        if matches { self.end_flight(id) } else { None }
    }

    fn end_flight(&mut self, id: u32) -> Option<InFlight> {
        let sent = self.in_flight.remove(&id)?;
        self.queues[queue_of(sent.request.header.class)].ended(sent.request.destination, sent.overdue);
        Some(sent)
    }

    fn answer(&mut self, sent: InFlight, header: Header, mad: &[u8], now: Instant) {
        let mut request = sent.request;
        *self.stats.replies.entry(header.status).or_default() += 1;
        self.learn_from_answer(&request, now - sent.sent);
        if header.status.is_busy() && request.policy.busy_retries > 0 {
            self.back_off(request, now);
            return;
        }
        request.mad.clear();
        request.mad.extend_from_slice(mad);
        let _ = request.reply.send(Ok(request.mad));
    }

    fn learn_from_answer(&mut self, request: &Request, took: Duration) {
        let queue = &mut self.queues[queue_of(request.header.class)];
        match request.timed_out_after {
            // The earlier try was not lost. It was only given too little time.
            Some(timeout) if took >= timeout => {
                self.slow_agents.insert(request.agent, request.policy.timeout);
            }
            Some(_) => queue.answered_after_loss(),
            None => queue.answered(),
        }
        if !self.slow_agents.is_empty() && took < self.settings.timeout / 2 {
            self.slow_agents.remove(&request.agent);
        }
    }

    fn back_off(&mut self, mut request: Box<Request>, now: Instant) {
        let until = now + request.busy_wait;
        request.policy.busy_retries -= 1;
        request.busy_wait = request.busy_wait.saturating_mul(2).min(SA_TIMEOUT);
        self.set_alarm(until);
        self.backing_off.push((until, request));
    }

    fn retry(&mut self, mut request: Box<Request>) {
        let timeout = request.policy.timeout;
        if let Some(budget) = &request.budget {
            budget.spend(timeout);
        }
        if request.policy.retries == 0 || request.budget.as_ref().is_some_and(|budget| budget.is_spent()) {
            self.stats.exhausted += 1;
            let _ = request.reply.send(Err(RequestError::TimedOut));
            return;
        }
        // The kernel drops the answer to a request that has timed out (`ib_mad_complete_recv` finds no send for it).
        // So an agent that is slower than the timeout is heard only if the timeout grows.
        if request.header.class != Class::SA {
            let longest = self.settings.timeout * LONGEST_TIMEOUT_FACTOR;
            request.policy.timeout = (timeout * 2).min(longest).max(timeout);
        }
        request.policy.retries -= 1;
        request.timed_out_after = Some(timeout);
        self.stats.retransmits += 1;
        self.queue_again(request);
    }

    fn queue_again(&mut self, request: Box<Request>) {
        self.queues[queue_of(request.header.class)].push_retry(request.destination, request);
    }

    fn expire(&mut self, now: Instant) {
        let mut timed_out = Vec::new();
        for (&id, sent) in &mut self.in_flight {
            if !sent.overdue && sent.alarm() <= now {
                sent.overdue = true;
                self.queues[queue_of(sent.request.header.class)].became_overdue(sent.request.destination);
            }
            if sent.alarm() <= now {
                timed_out.push(id);
            }
        }
        for id in timed_out {
            if let Some(sent) = self.end_flight(id) {
                self.retry(sent.request);
            }
        }

        let rested: Vec<_> = self.backing_off.extract_if(.., |(until, _)| *until <= now).collect();
        for (_, request) in rested {
            self.queue_again(request);
        }

        let timeouts = self.in_flight.values().map(InFlight::alarm);
        let back_offs = self.backing_off.iter().map(|(until, _)| *until);
        self.alarm = timeouts.chain(back_offs).min();
    }

    fn set_alarm(&mut self, at: Instant) {
        if self.alarm.is_none_or(|alarm| at < alarm) {
            self.alarm = Some(at);
            if let Some(waker) = self.waker.take() {
                waker.wake();
            }
        }
    }
}
