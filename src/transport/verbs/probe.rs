//! Proves that an adapter moves data: numbered messages go over a reliable connection from a port to itself.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, Instant};

use serde::Serialize;

pub use super::ring::{Completion, Link, Slot};
use super::ring::{Ring, RingStats};

/// How many messages are under way while throughput is measured.
pub const WINDOW: u16 = 32;
/// The length of the messages that are timed one at a time.
pub const LATENCY_BYTES: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Of each of the two kinds.
    pub messages: u64,
    /// The length of the messages that measure throughput.
    pub size: usize,
    /// The most completions taken at once.
    pub batch: usize,
    /// How long to go on when nothing completes.
    pub patience: Duration,
}

impl Plan {
    /// Enough for a window of receives, a window of sends and a queued window, so that a sound adapter sees no drop.
    pub fn slots(&self) -> usize {
        3 * usize::from(WINDOW)
    }

    pub fn slot_size(&self) -> usize {
        self.size.max(LATENCY_BYTES)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub sent: u64,
    pub verified: u64,
    /// Messages whose length or payload was not what had been sent.
    pub corrupt: u64,
    /// From posting a message to reading it. Absent, as is the throughput, unless every message arrived.
    pub latency_ns: Option<Percentiles>,
    pub bits_per_second: Option<u64>,
    /// Completions with an error, counted by status.
    pub failed_completions: BTreeMap<String, u64>,
    /// Why the traffic ended early.
    pub stopped: Option<String>,
    pub receive_loop: RingStats,
}

impl Report {
    pub fn passed(&self) -> bool {
        self.stopped.is_none() && self.verified == self.sent
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Percentiles {
    pub min: u64,
    pub p50: u64,
    pub p90: u64,
    pub p99: u64,
    pub max: u64,
}

impl Percentiles {
    /// By nearest rank.
    fn of(mut samples: Vec<u64>) -> Option<Self> {
        samples.sort_unstable();
        let at = |percent: usize| samples.get((samples.len() * percent).div_ceil(100).max(1) - 1).copied();
        Some(Self { min: at(0)?, p50: at(50)?, p90: at(90)?, p99: at(99)?, max: at(100)? })
    }
}

/// `link` has the buffers that `plan` asks for.
pub fn run(link: &mut impl Link, plan: &Plan) -> io::Result<Report> {
    let ring = Ring::new(link, plan.slots(), WINDOW.into(), plan.batch)?;
    let mut traffic = Traffic { ring, patience: plan.patience, report: Report::default() };
    let stopped = traffic.measure(plan).err().map(|error| error.to_string());
    let Traffic { ring, report, .. } = traffic;
    Ok(Report { stopped, receive_loop: ring.stats(), failed_completions: ring.failures, ..report })
}

struct Traffic<'a, L> {
    ring: Ring<'a, L>,
    patience: Duration,
    report: Report,
}

impl<L: Link> Traffic<'_, L> {
    fn measure(&mut self, plan: &Plan) -> io::Result<()> {
        let mut latencies = Vec::new();
        for _ in 0..plan.messages {
            let nanoseconds = self.transfer(1, LATENCY_BYTES)?.as_nanos();
            latencies.push(u64::try_from(nanoseconds).unwrap_or(u64::MAX));
        }
        self.report.latency_ns = Percentiles::of(latencies);

        let nanoseconds = self.transfer(plan.messages, plan.size)?.as_nanos().max(1);
        let bits = 8 * u128::from(plan.messages) * plan.size as u128;
        self.report.bits_per_second = u64::try_from(bits * 1_000_000_000 / nanoseconds).ok();
        Ok(())
    }

    /// Gives the time until the last message has been read.
    fn transfer(&mut self, messages: u64, length: usize) -> io::Result<Duration> {
        let Self { ring, report, patience } = self;
        let goal = report.sent + messages;
        let start = Instant::now();
        let mut progressed = start;
        let mut took = None;
        while took.is_none() || ring.sending > 0 {
            let arrived = report.verified + report.corrupt + ring.stats().dropped;
            while report.sent < goal.min(arrived + u64::from(WINDOW))
                && ring.sending < WINDOW.into()
                && ring.send(length, |payload| write_pattern(report.sent, payload))?
            {
                report.sent += 1;
            }
            let mut number = arrived;
            let busy = ring.turn(|payload| {
                if payload.len() == length && has_pattern(number, payload) {
                    report.verified += 1;
                } else {
                    report.corrupt += 1;
                }
                number += 1;
            })?;
            if number >= goal {
                took.get_or_insert_with(|| start.elapsed());
            }
            if busy {
                progressed = Instant::now();
            } else if !ring.failures.is_empty() {
                return Err(io::Error::other("a failed completion broke the connection"));
            } else if progressed.elapsed() > *patience {
                return Err(io::Error::other(format!("nothing completed for {patience:?}")));
            } else {
                // A software adapter needs the processor too.
                std::thread::yield_now();
            }
        }
        Ok(took.unwrap_or_default())
    }
}

/// Differs from word to word and from message to message, so that stale, shifted and swapped data all show.
fn pattern(message: u64) -> impl Iterator<Item = [u8; 8]> {
    let seed = (message + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0u64..).map(move |word| seed.wrapping_add(word.wrapping_mul(0x0101_0101_0101_0103)).to_le_bytes())
}

fn write_pattern(message: u64, payload: &mut [u8]) {
    let (words, tail) = payload.as_chunks_mut::<8>();
    let mut pattern = pattern(message);
    for (word, value) in words.iter_mut().zip(&mut pattern) {
        *word = value;
    }
    tail.copy_from_slice(&pattern.next().unwrap_or_default()[..tail.len()]);
}

fn has_pattern(message: u64, payload: &[u8]) -> bool {
    let (words, tail) = payload.as_chunks::<8>();
    let mut pattern = pattern(message);
    words.iter().zip(&mut pattern).all(|(word, value)| *word == value)
        && pattern.next().is_some_and(|value| value.starts_with(tail))
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    const PLAN: Plan = Plan { messages: 100, size: 1001, batch: 16, patience: Duration::from_millis(20) };

    enum Fault {
        Flip,
        Fail,
        Hang,
    }

    /// Delivers each message as it is posted, but for a fault at one of them.
    struct Wire {
        buffers: Vec<Vec<u8>>,
        receives: VecDeque<Slot>,
        done: VecDeque<Completion>,
        sent: u64,
        fault: Option<(u64, Fault)>,
    }

    fn wire(fault: Option<(u64, Fault)>) -> Wire {
        let buffers = vec![vec![0; PLAN.slot_size()]; PLAN.slots()];
        Wire { buffers, receives: VecDeque::new(), done: VecDeque::new(), sent: 0, fault }
    }

    impl Link for Wire {
        fn buffer(&mut self, slot: Slot) -> &mut [u8] {
            assert!(!self.receives.contains(&slot), "a posted buffer was touched");
            &mut self.buffers[slot]
        }

        fn post_send(&mut self, from: Slot, length: usize) -> io::Result<()> {
            self.sent += 1;
            let mut payload = self.buffers[from].clone();
            match self.fault {
                Some((at, Fault::Flip)) if at == self.sent => payload[length - 1] ^= 1,
                Some((at, Fault::Hang)) if at <= self.sent => return Ok(()),
                Some((at, Fault::Fail)) if at <= self.sent => {
                    self.done.push_back(Completion::Failed(if at == self.sent { "retry" } else { "flush" }.into()));
                    return Ok(());
                }
                _ => {}
            }
            let slot = self.receives.pop_front().expect("no receive was posted");
            self.buffers[slot] = payload;
            self.done.extend([Completion::Received { slot, length }, Completion::Sent(from)]);
            Ok(())
        }

        fn post_receive(&mut self, slot: Slot) -> io::Result<()> {
            self.receives.push_back(slot);
            Ok(())
        }

        fn poll(&mut self, limit: usize, completions: &mut Vec<Completion>) -> io::Result<()> {
            completions.extend(self.done.drain(..limit.min(self.done.len())));
            Ok(())
        }
    }

    #[test]
    fn a_sound_link_passes_in_bounded_batches_and_every_buffer_comes_back() {
        for batch in [1, 16, 1000] {
            let report = run(&mut wire(None), &Plan { batch, ..PLAN }).unwrap();
            assert!(report.passed() && report.verified == 200 && report.bits_per_second.is_some(), "{report:?}");
            let stats = report.receive_loop;
            let two_windows = 2 * usize::from(WINDOW);
            assert_eq!(stats.dropped, 0);
            assert_eq!(stats.largest_batch, batch.min(two_windows));
            assert_eq!(stats.pool_size, two_windows);
        }
    }

    #[test]
    fn one_wrong_bit_fails_the_probe() {
        let report = run(&mut wire(Some((150, Fault::Flip))), &PLAN).unwrap();
        assert!(!report.passed());
        assert_eq!(report.verified, 199);
        assert_eq!(report.corrupt, 1);
    }

    #[test]
    fn failed_completions_are_counted_by_name_and_give_no_throughput() {
        let report = run(&mut wire(Some((198, Fault::Fail))), &PLAN).unwrap();
        assert_eq!(report.failed_completions, [("flush".into(), 2), ("retry".into(), 1)].into());
        assert!(!report.passed());
        assert_eq!(report.verified, 197);
        assert_eq!(report.bits_per_second, None);
    }

    #[test]
    fn a_silent_adapter_ends_the_probe() {
        let report = run(&mut wire(Some((3, Fault::Hang))), &PLAN).unwrap();
        assert_eq!(report.stopped.as_deref(), Some("nothing completed for 20ms"));
        assert_eq!(report.latency_ns, None);
    }

    #[test]
    fn an_empty_pool_costs_a_message_and_not_a_receive_buffer() {
        let mut wire = wire(None);
        let mut ring = Ring::new(&mut wire, 3, 2, 16).unwrap();
        assert!(ring.send(8, |_| {}).unwrap());
        assert!(!ring.send(8, |_| {}).unwrap(), "the pool had one buffer");
        ring.turn(|_| {}).unwrap();
        assert_eq!(ring.stats().dropped, 1);
        assert_eq!(ring.stats().smallest_pool, 0);
        assert_eq!(wire.receives.len(), 2);
    }

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let found = Percentiles::of((1..=200).rev().collect());
        assert_eq!(found, Some(Percentiles { min: 1, p50: 100, p90: 180, p99: 198, max: 200 }));
        assert_eq!(Percentiles::of(Vec::new()), None);
    }
}
