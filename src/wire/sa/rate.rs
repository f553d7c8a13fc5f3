//! The codes of the rates of paths and groups (`enum ib_rate` in the kernel's `ib_verbs.h`).

use crate::types::codes::codes;

codes! {
    /// A rate as the SA codes it. The codes are in no order: compare [`PathRate::megabits`].
    pub struct PathRate(u8) {
        G2_5 = 2 "2.5G",
        G5 = 5 "5G",
        G10 = 3 "10G",
        G14 = 11 "14G",
        G20 = 6 "20G",
        G25 = 15 "25G",
        G28 = 19 "28G",
        G30 = 4 "30G",
        G40 = 7 "40G",
        G50 = 20 "50G",
        G56 = 12 "56G",
        G60 = 8 "60G",
        G80 = 9 "80G",
        G100 = 16 "100G",
        G112 = 13 "112G",
        G120 = 10 "120G",
        G168 = 14 "168G",
        G200 = 17 "200G",
        G300 = 18 "300G",
        G400 = 21 "400G",
        G600 = 22 "600G",
        G800 = 23 "800G",
        G1200 = 24 "1200G",
    }
}

/// Every rate with its Mb/s, slowest first. A rate's place here is its rank.
const RATES: [(PathRate, u32); 23] = [
    (PathRate::G2_5, 2_500),
    (PathRate::G5, 5_000),
    (PathRate::G10, 10_000),
    (PathRate::G14, 14_000),
    (PathRate::G20, 20_000),
    (PathRate::G25, 25_000),
    (PathRate::G28, 28_000),
    (PathRate::G30, 30_000),
    (PathRate::G40, 40_000),
    (PathRate::G50, 50_000),
    (PathRate::G56, 56_000),
    (PathRate::G60, 60_000),
    (PathRate::G80, 80_000),
    (PathRate::G100, 100_000),
    (PathRate::G112, 112_000),
    (PathRate::G120, 120_000),
    (PathRate::G168, 168_000),
    (PathRate::G200, 200_000),
    (PathRate::G300, 300_000),
    (PathRate::G400, 400_000),
    (PathRate::G600, 600_000),
    (PathRate::G800, 800_000),
    (PathRate::G1200, 1_200_000),
];

impl PathRate {
    /// None for a code that has no meaning.
    pub fn megabits(self) -> Option<u32> {
        let (_, megabits) = RATES[usize::from(self.rank()?)];
        Some(megabits)
    }

    /// Every rate, slowest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        RATES.iter().map(|&(rate, _)| rate)
    }

    /// Its place among [`Self::all`]. None for a code that has no meaning.
    pub fn rank(self) -> Option<u8> {
        let rank = Self::all().position(|rate| rate == self)?;
        u8::try_from(rank).ok()
    }

    #[inline]
    pub fn with_rank(rank: u8) -> Self {
        RATES.get(usize::from(rank)).map_or(Self::G1200, |&(rate, _)| rate)
    }

    /// The fastest rate that a link of this many Mb/s can carry.
    pub fn within(megabits: u32) -> Self {
        RATES.iter().rfind(|&&(_, needed)| needed <= megabits).map_or(Self::G2_5, |&(rate, _)| rate)
    }
}

/// Some of the rates, with a bit for each rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RateSet(u32);

impl RateSet {
    pub const ALL: Self = Self((1 << RATES.len()) - 1);

    pub fn up_to(highest: PathRate) -> Self {
        highest.rank().map_or(Self::ALL, Self::up_to_rank)
    }

    #[inline]
    fn up_to_rank(rank: u8) -> Self {
        Self((2 << rank) - 1)
    }

    pub fn without(self, rate: PathRate) -> Self {
        rate.rank().map_or(self, |rank| Self(self.0 & !(1 << rank)))
    }

    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The highest rank in the set that is not above `rank`. Everybody knows the slowest rate.
    #[inline]
    pub fn round_down(self, rank: u8) -> u8 {
        let candidates = self.intersection(Self::up_to_rank(rank)).0 | 1;
        u8::try_from(candidates.ilog2()).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_agree_with_their_names_and_are_listed_in_order() {
        for rate in PathRate::all() {
            assert_eq!(format!("{}G", f64::from(rate.megabits().unwrap()) / 1000.0), rate.to_string());
        }
        assert_eq!(PathRate::all().count(), PathRate::NAMES.len());
        assert!(PathRate::all().map(PathRate::megabits).is_sorted());
        assert_eq!(PathRate::within(1_600_000), PathRate::G1200);
        assert_eq!(PathRate(1).megabits(), None);
        assert_eq!(PathRate(63).megabits(), None);
    }

    #[test]
    fn a_rate_is_rounded_down_to_one_in_the_set() {
        let known = RateSet::up_to(PathRate::G600).without(PathRate::G50);
        let rounded = |rate: PathRate| PathRate::with_rank(known.round_down(rate.rank().unwrap()));
        assert_eq!(rounded(PathRate::G50), PathRate::G40);
        assert_eq!(rounded(PathRate::G56), PathRate::G56);
        assert_eq!(rounded(PathRate::G1200), PathRate::G600);
    }
}
