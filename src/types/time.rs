//! Times of day, as people read and type them. All are in the local zone.

use std::time::{Duration, SystemTime};

use jiff::civil::{DateTime, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no time: use a span back from now such as 2h or 3d, or 03:12, friday 18:00 or 2026-01-31 03:12")]
pub struct TimeError(String);

fn zoned(time: SystemTime) -> Option<ZonedDateTime> {
    Some(Timestamp::try_from(time).ok()?.to_zoned_datetime(TimeZone::system()))
}

/// In a `strftime` format.
pub fn local(time: SystemTime, format: &str) -> String {
    zoned(time).map_or_else(|| "?".into(), |time| time.strftime(format).to_string())
}

/// `2026-01-31 03:12:07 CET`, for text that may be read on another day or in another place.
pub fn stamp(time: SystemTime) -> String {
    local(time, "%Y-%m-%d %H:%M:%S %Z")
}

/// RFC 3339 with the zone's offset, for JSON.
pub fn rfc3339(time: SystemTime) -> String {
    local(time, "%Y-%m-%dT%H:%M:%S%.3f%:z")
}

/// Reads a span back from `now`, or a date, a day and a time of day. What leaves out the date means the latest such time.
pub fn parse(text: &str, now: SystemTime) -> Result<SystemTime, TimeError> {
    let text = text.trim();
    let parsed = match parse_span(text.trim_end_matches("ago").trim_start_matches('-')) {
        Some(span) => Some(now.checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH).max(SystemTime::UNIX_EPOCH)),
        None => zoned(now).and_then(|now| parse_moment(text, &now)).and_then(|time| time.try_into().ok()),
    };
    parsed.ok_or_else(|| TimeError(text.chars().take(60).collect()))
}

pub fn parse_back_from_now(text: &str) -> Result<SystemTime, TimeError> {
    parse(text, SystemTime::now())
}

/// `90s`, `2h` or `1h 30m`.
pub fn parse_span(text: &str) -> Option<Duration> {
    humantime::parse_duration(text.trim()).ok()
}

fn parse_moment(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let in_zone = |time: DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    if text.eq_ignore_ascii_case("now") {
        return Some(now.timestamp());
    }
    if let Ok(with_offset) = text.parse() {
        return Some(with_offset);
    }
    if let Ok(date_and_time) = text.parse() {
        return in_zone(date_and_time);
    }
    if text.is_empty() {
        return None;
    }
    let (day, clock) = match text.split_once(' ') {
        Some((day, clock)) => (day, parse_clock(clock.trim())?),
        None => parse_clock(text).map_or((text, Time::midnight()), |clock| ("", clock)),
    };
    let is_still_to_come = clock > now.time();
    let days_back = match day.to_lowercase().as_str() {
        "" => i8::from(is_still_to_come),
        "today" => 0,
        "yesterday" => 1,
        name => match now.weekday().since(parse_weekday(name)?) {
            0 if is_still_to_come => 7,
            days => days,
        },
    };
    in_zone(now.date().checked_sub(days_back.days()).ok()?.to_datetime(clock))
}

/// A bare number could be an hour or a span, so it is neither.
fn parse_clock(text: &str) -> Option<Time> {
    ["%H:%M:%S", "%H:%M"].iter().find_map(|format| Time::strptime(format, text).ok())
}

fn parse_weekday(name: &str) -> Option<Weekday> {
    let is_meant = |day: &Weekday| name.len() >= 3 && format!("{day:?}").to_lowercase().starts_with(name);
    Weekday::Monday.cycle_forward().take(7).find(is_meant)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_without_a_date_is_the_latest_such_in_the_local_zone() {
        // A Thursday.
        let now: ZonedDateTime = "2026-12-31T02:00:00+01:00[+01:00]".parse().unwrap();
        for (text, utc) in [
            ("01:30", "2026-12-31T00:30:00Z"),
            ("3:12", "2026-12-30T02:12:00Z"),
            ("yesterday 18:00:05", "2026-12-30T17:00:05Z"),
            ("Friday", "2026-12-24T23:00:00Z"),
            ("thu 09:00", "2026-12-24T08:00:00Z"),
            ("2026-12-01 03:12", "2026-12-01T02:12:00Z"),
            ("2026-12-01", "2026-11-30T23:00:00Z"),
            ("2026-12-01T03:12:00-05:00", "2026-12-01T08:12:00Z"),
        ] {
            assert_eq!(parse_moment(text, &now), utc.parse().ok(), "{text}");
        }
    }

    #[test]
    fn spans_count_back_and_nonsense_gets_an_example() {
        let now = SystemTime::now();
        assert_eq!(parse("2h", now), Ok(now - Duration::from_secs(7200)));
        assert_eq!(parse("90 min ago", now), Ok(now - Duration::from_secs(5400)));
        assert_eq!(parse("9999years", now), Ok(SystemTime::UNIX_EPOCH));
        for text in ["", "12", "25:00", "2026-13-01", "soon", "t"] {
            assert!(parse(text, now).unwrap_err().to_string().contains("such as 2h"), "{text}");
        }
    }
}
