//! MTUs, rates and lifetimes on scales that can be compared, and the bounds that a request puts on them.

use crate::model::fabric::Port;
use crate::types::{Mtu, Rate};
use crate::wire::mad::Status;
use crate::wire::sa::{Mask, McMemberRecord, PathRate, PathRecord, Selector, multicast, path};

/// What a port, a path or a group carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grade {
    pub mtu: Mtu,
    /// As [`PathRate::rank`].
    pub rate: u8,
}

impl Grade {
    /// What a port does not state, as a switch's base port 0 may not, limits nothing.
    pub fn of(port: &Port) -> Self {
        let linked = (port.number != 0).then_some(port.info.neighbor_mtu);
        let mtus = linked.into_iter().chain([port.info.mtu_cap]).filter(|mtu| mtu.bytes().is_some());
        let rate = PathRate::within(port.rate.and_then(Rate::nominal_megabits).unwrap_or(u32::MAX));
        Self { mtu: mtus.min().unwrap_or(Mtu::B4096), rate: rate.rank().unwrap_or(0) }
    }

    pub fn of_group(group: &McMemberRecord) -> Self {
        Self { mtu: group.mtu, rate: group.rate.rank().unwrap_or(0) }
    }

    #[inline]
    pub fn least(self, other: Self) -> Self {
        Self { mtu: self.mtu.min(other.mtu), rate: self.rate.min(other.rate) }
    }
}

#[derive(Clone, Copy)]
pub struct Bound(Selector, u8);

impl Bound {
    pub fn admits(self, value: u8) -> bool {
        match self.0 {
            Selector::ABOVE => value > self.1,
            Selector::BELOW => value < self.1,
            Selector::EXACTLY => value == self.1,
            _ => true,
        }
    }

    /// The highest value up to `most` that is within the bound.
    fn highest(self, most: u8) -> Option<u8> {
        let value = match self.0 {
            Selector::BELOW => most.min(self.1.checked_sub(1)?),
            Selector::EXACTLY => most.min(self.1),
            _ => most,
        };
        self.admits(value).then_some(value)
    }

    pub fn is_exact(self) -> bool {
        self.0 == Selector::EXACTLY
    }
}

#[derive(Clone, Copy)]
pub struct Bounds {
    mtu: Bound,
    pub rate: Bound,
    lifetime: Bound,
}

impl Bounds {
    pub fn of_path(wanted: &PathRecord, mask: Mask) -> Result<Self, Status> {
        let selectors = [
            (path::bit::MTU_SELECTOR, wanted.mtu_selector),
            (path::bit::RATE_SELECTOR, wanted.rate_selector),
            (path::bit::LIFETIME_SELECTOR, wanted.lifetime_selector),
        ];
        Self::new(mask, selectors, (wanted.mtu, wanted.rate, wanted.lifetime))
    }

    pub fn of_group(wanted: &McMemberRecord, mask: Mask) -> Result<Self, Status> {
        let selectors = [
            (multicast::bit::MTU_SELECTOR, wanted.mtu_selector),
            (multicast::bit::RATE_SELECTOR, wanted.rate_selector),
            (multicast::bit::LIFETIME_SELECTOR, wanted.lifetime_selector),
        ];
        Self::new(mask, selectors, (wanted.mtu, wanted.rate, wanted.lifetime))
    }

    /// A value counts only together with its selector, whose bit comes just before its own.
    fn new(mask: Mask, selectors: [(u8, Selector); 3], (mtu, rate, life): (Mtu, PathRate, u8)) -> Result<Self, Status> {
        let bound = |(bit, selector), value: &dyn Fn() -> Option<u8>| match selector {
            _ if !mask.has_all(&[bit, bit + 1]) => Ok(Bound(Selector::BEST, 0)),
            Selector::BEST => Ok(Bound(selector, 0)),
            _ => value().map(|value| Bound(selector, value)).ok_or(Status::SA_INVALID_REQUEST),
        };
        Ok(Self {
            mtu: bound(selectors[0], &|| mtu.bytes().map(|_| mtu.0))?,
            rate: bound(selectors[1], &|| rate.rank())?,
            lifetime: bound(selectors[2], &|| Some(life))?,
        })
    }

    pub fn admit(&self, group: &McMemberRecord) -> bool {
        let Grade { mtu, rate } = Grade::of_group(group);
        self.mtu.admits(mtu.0) && self.rate.admits(rate) && self.lifetime.admits(group.lifetime)
    }

    /// The best MTU, rate and lifetime that are both possible and wanted.
    #[inline]
    pub fn settle(&self, possible: Grade, lifetime: u8) -> Option<(Mtu, PathRate, u8)> {
        let mtu = self.mtu.highest(possible.mtu.0).map(Mtu).filter(|&mtu| mtu >= Mtu::B256)?;
        Some((mtu, PathRate::with_rank(self.rate.highest(possible.rate)?), self.lifetime.highest(lifetime)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_lowers_a_value_and_never_raises_it() {
        let highest = |selector, value| Bound(selector, value).highest(4);
        assert_eq!([3, 4].map(|value| highest(Selector::ABOVE, value)), [Some(4), None]);
        assert_eq!([0, 4, 9].map(|value| highest(Selector::BELOW, value)), [None, Some(3), Some(4)]);
        assert_eq!([2, 5].map(|value| highest(Selector::EXACTLY, value)), [Some(2), None]);
    }
}
