//! The engine's own counters, in columns for this sweep, the last sweep and the total.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::api::control::StatsRow;
use crate::transport::client::Client;
use crate::wire::ib::{perf, smp};
use crate::wire::mad::Class;

/// Counts by group and name.
type Tally = BTreeMap<(&'static str, String), u64>;

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    counts: FxHashMap<(&'static str, [&'static str; 2]), u64>,
    /// This sweep, the last and overall.
    peaks: BTreeMap<&'static str, [u64; 3]>,
    /// The running counts as they stood at the last roll-over, the one before and the last reset.
    marks: [Tally; 3],
}

impl Meter {
    pub fn count(&self, group: &'static str, name: &'static str) {
        self.count_pair(group, name, "");
    }

    /// Counts under a name of two words, such as a method and a record.
    pub fn count_pair(&self, group: &'static str, first: &'static str, second: &'static str) {
        *self.lock().counts.entry((group, [first, second])).or_default() += 1;
    }

    pub fn peak(&self, name: &'static str, value: u64) {
        let mut state = self.lock();
        let [this, _, overall] = state.peaks.entry(name).or_default();
        (*this, *overall) = (value.max(*this), value.max(*overall));
    }

    /// Makes this sweep's column the last sweep's.
    pub fn roll_over(&self, client: &Client) {
        let mut state = self.lock();
        let now = state.tally(client);
        state.marks[1] = std::mem::replace(&mut state.marks[0], now);
        state.peaks.values_mut().for_each(|peak| *peak = [0, peak[0], peak[2]]);
    }

    pub fn reset(&self, client: &Client) {
        let mut state = self.lock();
        let now = state.tally(client);
        state.marks = [now.clone(), now.clone(), now];
        state.peaks.values_mut().for_each(|peak| *peak = [0; 3]);
    }

    pub fn rows(&self, client: &Client) -> Vec<StatsRow> {
        let row = |group: &str, name: &str, gauge, [this_sweep, last_sweep, total]: [u64; 3]| StatsRow {
            group: group.into(),
            name: name.into(),
            gauge,
            this_sweep,
            last_sweep,
            total,
        };
        let state = self.lock();
        let mut rows = Vec::new();
        for (key, now) in state.tally(client) {
            let [rolled, before, reset] = state.marks.each_ref().map(|mark| mark.get(&key).copied().unwrap_or(0));
            rows.push(row(key.0, &key.1, false, [now - rolled, rolled - before, now - reset]));
        }
        rows.extend(state.peaks.iter().map(|(name, peak)| row("peaks", name, true, *peak)));
        let receive = client.transport().receive_stats();
        let present = [
            ("queue length", receive.queued),
            ("largest batch", receive.largest_batch),
            ("pool size", receive.pool_size),
            ("SMP window", client.stats().smp_window),
        ];
        rows.extend(present.map(|(name, value)| row("receive", name, true, [value as u64; 3])));
        rows.sort_by_key(|row| row.group.to_lowercase());
        rows
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Our own counts together with the client's.
    fn tally(&self, client: &Client) -> Tally {
        let mut tally = Tally::new();
        let mut add = |group, name: String, count| *tally.entry((group, name)).or_default() += count;
        for (&(group, [first, second]), &count) in &self.counts {
            add(group, format!("{first} {second}").trim_end().into(), count);
        }
        let stats = client.stats();
        let by_class = |wanted| stats.sent_where(|class, _| class == wanted);
        let packets = [
            ("sent", stats.sent.values().sum()),
            ("directed SMPs", by_class(Class::DIRECTED)),
            ("LID-routed SMPs", by_class(Class::SUBNET)),
            ("PerfMgt", by_class(Class::PERF)),
            ("SA", by_class(Class::SA)),
            ("retransmits", stats.retransmits),
            ("retries exhausted", stats.exhausted),
            ("late or duplicate replies", stats.unmatched),
            ("malformed", stats.malformed),
            ("requests not served", stats.unserved),
        ];
        for (name, count) in packets {
            add("packets", name.into(), count);
        }
        add("receive", "drops".into(), client.transport().receive_stats().dropped);
        for (&(class, method, id), &count) in stats.sent.iter().filter(|((_, method, _), _)| !method.is_response()) {
            let known = if class.is_smp() { smp::attribute(id) } else { perf::attribute(id) };
            if let Some((name, _)) = known.filter(|_| class != Class::SA) {
                add("attributes", format!("{method} {name}"), count);
            }
        }
        for (status, &count) in &stats.replies {
            add("reply statuses", status.to_string(), count);
        }
        tally
    }
}
