//! The earlier checkpoints of a port's traffic. Every port has them, so they are packed.
//!
//! Each is kept as its difference from the next newer one, and the newest comes first. That is a byte for the length,
//! and then the numbers in LEB128, less any zeros at the end. So an idle port takes 5 bytes for each, and a busy one 50.

use std::{array, iter};

use super::series::{Checkpoint, Retention};
use super::timeline::Moment;
use crate::model::counter::Counter;

/// The counters behind a chart, in the order of the fields of `Traffic`.
pub const CHARTED: [Counter; 3] = [Counter::XmitData, Counter::RcvData, Counter::XmitWait];

/// For each charted counter, how many samples have given no rate. It wraps around.
pub type Unrated = [u16; CHARTED.len()];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrafficTotals {
    /// Of the counters that count no faults.
    pub totals: [u64; Counter::OTHERS],
    /// Between two checkpoints that differ here, the rate is unknown.
    pub unrated: Unrated,
}

impl TrafficTotals {
    pub fn total(&self, counter: Counter) -> u64 {
        self.totals[counter.index() - Counter::FAULTS]
    }
}

pub type TrafficCheckpoint = Checkpoint<TrafficTotals>;

/// It means something only together with the newest checkpoint, which the port's record has anyway.
#[derive(Clone, Debug, Default)]
pub struct TrafficSeries(Box<[u8]>);

/// From one checkpoint to the next: the microseconds, each total, and each count of unrated samples. All wrap around.
#[derive(Clone, Copy)]
struct Step([u64; 1 + Counter::OTHERS + CHARTED.len()]);

impl TrafficSeries {
    /// `checkpoints` come newest first.
    pub fn of(checkpoints: &[TrafficCheckpoint]) -> Self {
        let mut bytes = Vec::new();
        for [newer, older] in checkpoints.array_windows() {
            Step::between(older, newer).pack(&mut bytes);
        }
        Self(bytes.as_slice().into())
    }

    /// Newest first, starting with `newest` itself.
    pub fn back_from(&self, newest: TrafficCheckpoint) -> impl Iterator<Item = TrafficCheckpoint> {
        let earlier = self.packed_steps().scan(newest, |checkpoint, packed| {
            *checkpoint = Step::unpack(packed).back_from(checkpoint);
            Some(*checkpoint)
        });
        iter::once(newest).chain(earlier)
    }

    /// Takes in that `newest` follows `previous`, and thins the older checkpoints to fit.
    pub fn push(&mut self, previous: &TrafficCheckpoint, newest: &TrafficCheckpoint, retention: Retention) {
        let mut bytes = Vec::with_capacity(Step::MOST_BYTES + self.0.len());
        Step::between(previous, newest).pack(&mut bytes);
        bytes.extend_from_slice(&self.0);
        let (mut moments, mut offsets) = index(&bytes, newest.at);
        while let Some(dropped) = retention.next_to_drop(moments.len(), |index| moments[index]) {
            if dropped == 0 {
                bytes.truncate(offsets[1]);
            } else {
                let both_steps = offsets[dropped + 1]..offsets[dropped - 1];
                let merged = merge(&bytes[both_steps.clone()]);
                bytes.splice(both_steps, merged);
            }
            if moments.len() - 1 <= retention.capacity {
                break;
            }
            (moments, offsets) = index(&bytes, newest.at);
        }
        self.0 = bytes.as_slice().into();
    }

    fn packed_steps(&self) -> impl Iterator<Item = &[u8]> {
        split(&self.0)
    }
}

/// The numbers of each step, still packed.
fn split(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::from_fn(move || {
        let length = *bytes.split_off_first()?;
        bytes.split_off(..usize::from(length))
    })
}

/// For each checkpoint, oldest first: its moment, and the offset of the step that leads up to it.
fn index(bytes: &[u8], newest: Moment) -> (Vec<Moment>, Vec<usize>) {
    let mut moments = Vec::with_capacity(bytes.len() / 4);
    let mut offsets = Vec::with_capacity(bytes.len() / 4);
    let mut moment = newest;
    let mut offset = 0;
    for mut packed in split(bytes) {
        moments.push(moment);
        offsets.push(offset);
        offset += 1 + packed.len();
        moment = Moment(moment.0.wrapping_sub_unsigned(take_number(&mut packed)));
    }
    moments.push(moment);
    offsets.push(offset);
    moments.reverse();
    offsets.reverse();
    (moments, offsets)
}

/// One packed step that goes as far as these do together.
fn merge(steps: &[u8]) -> Vec<u8> {
    let add = |a: Step, b: Step| Step(array::from_fn(|index| a.0[index].wrapping_add(b.0[index])));
    let mut bytes = Vec::with_capacity(Step::MOST_BYTES);
    if let Some(sum) = split(steps).map(Step::unpack).reduce(add) {
        sum.pack(&mut bytes);
    }
    bytes
}

impl Step {
    const FIRST_TOTAL: usize = 1;
    const FIRST_UNRATED: usize = Self::FIRST_TOTAL + Counter::OTHERS;
    /// A number takes up to ten bytes.
    const MOST_BYTES: usize = 1 + 10 * (Self::FIRST_UNRATED + CHARTED.len());

    fn between(older: &TrafficCheckpoint, newer: &TrafficCheckpoint) -> Self {
        let mut step = Self(Default::default());
        step.0[0] = newer.at.0.wrapping_sub(older.at.0).cast_unsigned();
        for (index, total) in newer.value.totals.into_iter().enumerate() {
            step.0[Self::FIRST_TOTAL + index] = total.wrapping_sub(older.value.totals[index]);
        }
        for (index, count) in newer.value.unrated.into_iter().enumerate() {
            step.0[Self::FIRST_UNRATED + index] = count.wrapping_sub(older.value.unrated[index]).into();
        }
        step
    }

    #[expect(clippy::cast_possible_truncation, reason = "the counts of unrated samples wrap around")]
    fn back_from(self, newer: &TrafficCheckpoint) -> TrafficCheckpoint {
        let total = |index: usize| newer.value.totals[index].wrapping_sub(self.0[Self::FIRST_TOTAL + index]);
        let unrated =
            |index: usize| newer.value.unrated[index].wrapping_sub(self.0[Self::FIRST_UNRATED + index] as u16);
        Checkpoint {
            at: Moment(newer.at.0.wrapping_sub_unsigned(self.0[0])),
            value: TrafficTotals { totals: array::from_fn(total), unrated: array::from_fn(unrated) },
        }
    }

    #[expect(clippy::cast_possible_truncation, reason = "the length is checked to fit")]
    fn pack(self, bytes: &mut Vec<u8>) {
        const { assert!(Self::MOST_BYTES <= 1 + u8::MAX as usize) };
        let start = bytes.len();
        bytes.push(0);
        let count = self.0.iter().rposition(|&number| number != 0).map_or(0, |last| last + 1);
        for &number in &self.0[..count] {
            put_number(bytes, number);
        }
        bytes[start] = (bytes.len() - start - 1) as u8;
    }

    fn unpack(mut packed: &[u8]) -> Self {
        Self(array::from_fn(|_| take_number(&mut packed)))
    }
}

/// In LEB128, the bit of a byte that says that another follows. The other seven hold the number, lowest first.
const MORE: u8 = 0x80;

fn put_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= u64::from(MORE) {
        bytes.push(number.to_le_bytes()[0] | MORE);
        number >>= 7;
    }
    bytes.push(number.to_le_bytes()[0]);
}

/// 0 if there is none left.
fn take_number(bytes: &mut &[u8]) -> u64 {
    let mut number = 0;
    let mut shift = 0;
    while let [byte, rest @ ..] = *bytes {
        *bytes = rest;
        number |= u64::from(byte & !MORE) << shift;
        shift += 7;
        if byte & MORE == 0 {
            break;
        }
    }
    number
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::counters::series::Series;

    fn first() -> TrafficCheckpoint {
        Checkpoint { at: Moment(-5), value: TrafficTotals { totals: Default::default(), unrated: [u16::MAX; 3] } }
    }

    #[test]
    fn it_keeps_just_what_a_plain_series_keeps() {
        let mut random = fastrand::Rng::with_seed(1);
        let pinned = [Moment(3_000_000_000), Moment(90_000_000_000)];
        let mut newest = first();
        let mut plain = Series::from_iter([newest]);
        let mut packed = TrafficSeries::default();
        for sample in 0..2000 {
            let previous = newest;
            newest.at.0 += random.i64(0..200_000_000);
            for total in &mut newest.value.totals[..random.usize(..=Counter::OTHERS)] {
                *total = total.wrapping_add(random.u64(..) >> random.u32(..64));
            }
            let count = &mut newest.value.unrated[random.usize(..3)];
            *count = count.wrapping_add(random.u16(..2));

            let retention = Retention { capacity: if sample < 1500 { 20 } else { 3 }, pinned: &pinned };
            plain.push(newest.at, newest.value, retention);
            packed.push(&previous, &newest, retention);
            let unpacked: Vec<_> = packed.back_from(newest).collect();
            assert!(unpacked.iter().rev().eq(plain.checkpoints()), "after sample {sample}");
            assert!(TrafficSeries::of(&unpacked).back_from(newest).eq(unpacked));
        }
    }

    #[test]
    fn ten_idle_seconds_take_five_bytes() {
        let later = Checkpoint { at: Moment(10_000_000), ..first() };
        assert_eq!(TrafficSeries::of(&[later, first()]).0.len(), 5);
    }
}
