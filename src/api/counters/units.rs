//! Figures in few characters.

use std::time::Duration;

/// Three significant digits and the decimal prefix that goes with them.
fn scaled(mut value: f64) -> (String, &'static str) {
    let mut prefixes = ["", "k", "M", "G", "T", "P", "E"].into_iter().peekable();
    let mut prefix = prefixes.next().unwrap_or_default();
    while let Some(next) = prefixes.next_if(|_| value >= 999.5) {
        (value, prefix) = (value / 1000.0, next);
    }
    let whole = prefix.is_empty() && value.fract() == 0.0;
    let decimals = if whole { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    (format!("{value:.decimals$}"), prefix)
}

/// `12`, `1.23k`, `45.6M`.
pub fn count(value: f64) -> String {
    let (digits, prefix) = scaled(value);
    digits + prefix
}

/// `8.00 Gb/s`, from bytes a second.
pub fn bit_rate(bytes_per_second: f64) -> String {
    let (digits, prefix) = scaled(bytes_per_second * 8.0);
    format!("{digits} {prefix}b/s")
}

/// `1.00 GB`.
pub fn bytes(value: f64) -> String {
    let (digits, prefix) = scaled(value);
    format!("{digits} {prefix}B")
}

/// `45 s`, `5 min`, `3 h`, `2 d`.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs_f64();
    let (value, unit) = match seconds {
        ..90.0 => (seconds, "s"),
        ..3570.0 => (seconds / 60.0, "min"),
        ..172_800.0 => (seconds / 3600.0, "h"),
        _ => (seconds / 86_400.0, "d"),
    };
    format!("{} {unit}", if value < 0.95 { (value * 10.0).round() / 10.0 } else { value.round() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        let counts = [0.0, 7.0, 0.25, 999.0, 999.6, 45_600_000.0, u64::MAX as f64].map(count);
        assert_eq!(counts, ["0", "7", "0.25", "999", "1.00k", "45.6M", "18.4E"]);
        assert_eq!((bit_rate(1e9), bytes(1e9)), ("8.00 Gb/s".into(), "1.00 GB".into()));
        let spans = [0.2, 5.02, 300.0, 3600.0, 86_400.0].map(|seconds| span(Duration::from_secs_f64(seconds)));
        assert_eq!(spans, ["0.2 s", "5 s", "5 min", "1 h", "24 h"]);
    }
}
