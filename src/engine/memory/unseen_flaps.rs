//! Finds the downs that a switch has counted and no sweep has seen, because the link was back in time.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::downs::CableId;

#[derive(Default)]
pub struct UnseenFlaps(BTreeMap<CableId, Balance>);

struct Balance {
    /// Downs counted, less downs seen. Either may come first.
    unseen: i64,
    changed: SystemTime,
    is_down: bool,
}

impl UnseenFlaps {
    fn change(&mut self, cable: CableId, by: i64, now: SystemTime) -> &mut Balance {
        let balance = self.0.entry(cable).or_insert(Balance { unseen: 0, changed: now, is_down: false });
        balance.unseen = balance.unseen.saturating_add(by);
        balance.changed = now;
        balance
    }

    pub fn seen_falling(&mut self, cable: CableId, now: SystemTime) {
        self.change(cable, -1, now).is_down = true;
    }

    pub fn seen_rising(&mut self, cable: CableId, now: SystemTime) {
        if self.0.contains_key(&cable) {
            self.change(cable, 0, now).is_down = false;
        }
    }

    pub fn counted(&mut self, cable: CableId, times: u64, now: SystemTime) {
        self.change(cable, times.try_into().unwrap_or(i64::MAX), now);
    }

    /// The downs that were counted before a sweep which has not seen them. A down that was seen and is not counted
    /// within `patience` never will be: its switch has restarted, or its counter is full.
    pub fn settle(&mut self, sweep_started: SystemTime, patience: Duration) -> Vec<(CableId, u64, SystemTime)> {
        let mut flaps = Vec::new();
        self.0.retain(|&cable, balance| match u64::try_from(balance.unseen) {
            Ok(0) => false,
            Ok(_) if balance.changed > sweep_started => true,
            Ok(times) => {
                flaps.push((cable, times, balance.changed));
                false
            }
            Err(_) => balance.is_down || balance.changed + patience > sweep_started,
        });
        flaps
    }
}
