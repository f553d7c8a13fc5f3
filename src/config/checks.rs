//! Checks of a setting's value, for `deserialize_with`. Made while it is read, so that an error carries its line.

use std::fmt::Display;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};

pub fn checked<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
    valid: impl Fn(&T) -> bool,
    expected: impl Display,
) -> Result<T, D::Error> {
    Some(T::deserialize(from)?).filter(valid).ok_or_else(|| Error::custom(format_args!("expected {expected}")))
}

pub fn number<'de, D: Deserializer<'de>, T: TryFrom<i64>, const LEAST: i64, const MOST: i64>(
    from: D,
) -> Result<T, D::Error> {
    let number = Some(i64::deserialize(from)?).filter(|number| (LEAST..=MOST).contains(number));
    let number = number.and_then(|number| T::try_from(number).ok());
    number.ok_or_else(|| Error::custom(format_args!("expected a number from {LEAST} to {MOST}")))
}

/// For a setting that may be left out.
pub fn at_most<'de, D: Deserializer<'de>, const MOST: i64>(from: D) -> Result<Option<u8>, D::Error> {
    number::<D, u8, 0, MOST>(from).map(Some)
}

/// For `with`: a time such as `"1m 30s"`, from `LEAST_MS` milliseconds to a day.
pub struct Time<const LEAST_MS: u64>;

impl<const LEAST_MS: u64> Time<LEAST_MS> {
    pub fn serialize<S: serde::Serializer>(time: &Duration, to: S) -> Result<S::Ok, S::Error> {
        humantime_serde::serialize(time, to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        let least = Duration::from_millis(LEAST_MS);
        let valid = |time: &humantime_serde::Serde<Duration>| (least..=Duration::from_secs(86_400)).contains(&**time);
        let expected = format!("a time from {} to 24h", humantime::format_duration(least));
        checked(from, valid, expected).map(humantime_serde::Serde::into_inner)
    }
}

/// Reads a duration of a setting, which must be from a second to a day.
pub fn second_to_day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration: Duration = humantime_serde::deserialize(deserializer)?;
    let fits = (Duration::from_secs(1)..=Duration::from_secs(86_400)).contains(&duration);
    fits.then_some(duration).ok_or_else(|| Error::custom("expected a duration from 1s to 24h"))
}
