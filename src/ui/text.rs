//! Numbers, times and names as the console writes them.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;

use crate::api::counters::units::span;

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let mut text = String::with_capacity(digits.len() * 4 / 3);
    for (i, digit) in digits.chars().enumerate() {
        if i > 0 && (digits.len() - i).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 adapter`, `2 adapters`, `3 switches`.
pub fn plural(number: usize, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number as u64))
}

/// What the switches of a tier are called, one and several. Tier 1 holds the adapters.
pub fn tier_names(tier: u8) -> Option<(&'static str, &'static str)> {
    match tier {
        1 => Some(("leaf", "Leaves")),
        2 => Some(("spine", "Spines")),
        3 => Some(("core", "Core")),
        _ => None,
    }
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.005 { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

/// How long something took.
pub fn took(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.001 => format!("{:.0} µs", seconds * 1e6),
        seconds @ ..0.1 => format!("{:.1} ms", seconds * 1e3),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds => format!("{seconds:.1} s"),
    }
}

/// It moves in steps of ten seconds, so that a quiet screen stays still.
pub fn ago(then: SystemTime, now: SystemTime) -> String {
    match now.duration_since(then).unwrap_or_default().as_secs() / 10 * 10 {
        0 => "just now".into(),
        seconds => format!("{} ago", span(Duration::from_secs(seconds))),
    }
}

/// The local time in a `strftime` format.
pub fn local_time(time: SystemTime, format: &str) -> String {
    let zoned = jiff::Timestamp::try_from(time).map(|time| time.to_zoned_datetime(TimeZone::system()));
    zoned.map_or_else(|_| "?".into(), |time| time.strftime(format).to_string())
}

pub fn clock(time: SystemTime) -> String {
    local_time(time, "%H:%M:%S")
}

/// A path as it was typed, where `~` is the home folder.
pub fn typed_path(text: &str) -> PathBuf {
    let typed = Path::new(text.trim());
    match (typed.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => typed.into(),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

/// Whether `text` holds `part`, which is in lower case.
pub fn contains(text: &str, part: &str) -> bool {
    if !text.is_ascii() {
        return text.to_lowercase().contains(part);
    }
    part.is_empty() || text.as_bytes().windows(part.len()).any(|here| here.eq_ignore_ascii_case(part.as_bytes()))
}

/// Whether `text` holds every word of `words`, which is in lower case.
pub fn contains_all(text: &str, words: &str) -> bool {
    words.split_whitespace().all(|word| contains(text, word))
}

/// Orders names as people do: `leaf2` before `leaf10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    /// Splits a name into numbers and single other bytes. Numbers compare by their length first, and sort before
    /// the rest.
    fn runs(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            if !run[0].is_ascii_digit() {
                return (usize::MAX, run);
            }
            let leading_zeros = run.iter().take_while(|&&digit| digit == b'0').count();
            (run.len() - leading_zeros, &run[leading_zeros..])
        })
    }
    runs(a).cmp(runs(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_and_never_rounded_to_nothing() {
        assert_eq!(count(1_234_567), "1,234,567");
        assert_eq!(count(999), "999");
        assert_eq!(percent(0.001), "<1%");
    }

    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["leaf10", "spine1", "leaf2", "leaf003", "leaf"];
        names.sort_by(|a, b| natural_order(a, b));
        assert_eq!(names, ["leaf", "leaf2", "leaf003", "leaf10", "spine1"]);
    }
}
