//! MTUs, rates and lifetimes on scales that can be compared, and the bounds that a request's selectors put on them.

use crate::model::fabric::Port;
use crate::types::{Mtu, Rate};
use crate::wire::mad::Status;
use crate::wire::sa::{Mask, McMemberRecord, PathRate, PathRecord, RateSet, Selector, multicast, path};

/// What a port or a path can carry, or what a group needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub mtu: Mtu,
    /// As [`PathRate::rank`].
    pub rate_rank: u8,
}

impl Capacity {
    /// Of a route that has yet to cross a cable.
    pub const UNLIMITED: Self = Self { mtu: Mtu(u8::MAX), rate_rank: u8::MAX };

    /// What a port does not state, as a switch's base port 0 may not, limits nothing.
    pub fn of_port(port: &Port) -> Self {
        let largest = Mtu::largest(port.abilities.kind());
        let stated = |mtu: Mtu| if (Mtu::B256..=largest).contains(&mtu) { mtu } else { largest };
        let mut mtu = stated(port.capabilities.mtu);
        if port.number != 0 {
            mtu = mtu.min(stated(port.setup.mtu));
        }
        let megabits = port.rate.and_then(Rate::nominal_megabits).unwrap_or(u32::MAX);
        Self { mtu, rate_rank: PathRate::within(megabits).rank().unwrap_or(0) }
    }

    pub fn of_group(group: &McMemberRecord) -> Self {
        Self { mtu: group.mtu, rate_rank: group.rate.rank().unwrap_or(0) }
    }

    pub fn megabits(self) -> u32 {
        PathRate::with_rank(self.rate_rank).megabits().unwrap_or(0)
    }

    #[inline]
    pub fn least(self, other: Self) -> Self {
        Self { mtu: self.mtu.min(other.mtu), rate_rank: self.rate_rank.min(other.rate_rank) }
    }

    #[inline]
    pub fn most(self, other: Self) -> Self {
        Self { mtu: self.mtu.max(other.mtu), rate_rank: self.rate_rank.max(other.rate_rank) }
    }
}

#[derive(Clone, Copy)]
pub struct Bound {
    selector: Selector,
    value: u8,
}

impl Bound {
    const NONE: Self = Self { selector: Selector::BEST, value: 0 };

    /// A value counts only together with its selector, whose bit in the mask comes just before the value's. `value`
    /// gives None for a code that has no meaning.
    #[inline]
    fn new(mask: Mask, selector_bit: u8, selector: Selector, value: impl Fn() -> Option<u8>) -> Result<Self, Status> {
        if !mask.has_all(&[selector_bit, selector_bit + 1]) || selector == Selector::BEST {
            return Ok(Self::NONE);
        }
        Ok(Self { selector, value: value().ok_or(Status::SA_INVALID_REQUEST)? })
    }

    pub fn admits(self, value: u8) -> bool {
        match self.selector {
            Selector::ABOVE => value > self.value,
            Selector::BELOW => value < self.value,
            Selector::EXACTLY => value == self.value,
            _ => true,
        }
    }

    /// The highest value up to `most` that is within the bound.
    fn highest(self, most: u8) -> Option<u8> {
        let value = match self.selector {
            Selector::BELOW => most.min(self.value.checked_sub(1)?),
            Selector::EXACTLY => most.min(self.value),
            _ => most,
        };
        self.admits(value).then_some(value)
    }

    pub fn is_exact(self) -> bool {
        self.selector == Selector::EXACTLY
    }
}

#[derive(Clone, Copy)]
pub struct Bounds {
    mtu: Bound,
    pub rate: Bound,
    lifetime: Bound,
}

/// The values that a reply states.
pub struct Chosen {
    pub mtu: Mtu,
    pub rate: PathRate,
    pub lifetime: u8,
}

impl Bounds {
    #[inline]
    pub fn of_path(wanted: &PathRecord, mask: Mask) -> Result<Self, Status> {
        use path::bit;
        Ok(Self {
            mtu: Bound::new(mask, bit::MTU_SELECTOR, wanted.mtu_selector, || mtu_code(wanted.mtu))?,
            rate: Bound::new(mask, bit::RATE_SELECTOR, wanted.rate_selector, || wanted.rate.rank())?,
            lifetime: Bound::new(mask, bit::LIFETIME_SELECTOR, wanted.lifetime_selector, || Some(wanted.lifetime))?,
        })
    }

    pub fn of_group(wanted: &McMemberRecord, mask: Mask) -> Result<Self, Status> {
        use multicast::bit;
        Ok(Self {
            mtu: Bound::new(mask, bit::MTU_SELECTOR, wanted.mtu_selector, || mtu_code(wanted.mtu))?,
            rate: Bound::new(mask, bit::RATE_SELECTOR, wanted.rate_selector, || wanted.rate.rank())?,
            lifetime: Bound::new(mask, bit::LIFETIME_SELECTOR, wanted.lifetime_selector, || Some(wanted.lifetime))?,
        })
    }

    pub fn admit(&self, group: &McMemberRecord) -> bool {
        let needs = Capacity::of_group(group);
        self.mtu.admits(needs.mtu.0) && self.rate.admits(needs.rate_rank) && self.lifetime.admits(group.lifetime)
    }

    /// The best values that are both possible and wanted, with a rate from `known_rates`.
    #[inline]
    pub fn choose(&self, possible: Capacity, known_rates: RateSet, lifetime: u8) -> Option<Chosen> {
        let mtu = Mtu(self.mtu.highest(possible.mtu.0)?);
        let rate_rank = known_rates.round_down(self.rate.highest(possible.rate_rank)?);
        if mtu < Mtu::B256 || !self.rate.admits(rate_rank) {
            return None;
        }
        Some(Chosen { mtu, rate: PathRate::with_rank(rate_rank), lifetime: self.lifetime.highest(lifetime)? })
    }
}

fn mtu_code(mtu: Mtu) -> Option<u8> {
    mtu.bytes().map(|_| mtu.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_lowers_a_value_and_never_raises_it() {
        for (selector, value, expected) in [
            (Selector::ABOVE, 3, Some(4)),
            (Selector::ABOVE, 4, None),
            (Selector::BELOW, 0, None),
            (Selector::BELOW, 4, Some(3)),
            (Selector::BELOW, 9, Some(4)),
            (Selector::EXACTLY, 2, Some(2)),
            (Selector::EXACTLY, 5, None),
        ] {
            assert_eq!(Bound { selector, value }.highest(4), expected, "{selector} {value}");
        }
    }
}
