//! Numbers, times and names as the console writes them.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::api::counters::units::span;
pub use crate::types::name::{contains, natural_order};
pub use crate::types::time::local as local_time;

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

/// The heading over the switches of a tier.
pub fn tier_heading(tier: u8) -> Option<&'static str> {
    match tier {
        1 => Some("Leaves"),
        2 => Some("Spines"),
        3 => Some("Core"),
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

/// Whether `text` holds every word of `words`, which is in lower case.
pub fn contains_all(text: &str, words: &str) -> bool {
    words.split_whitespace().all(|word| contains(text, word))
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
}
