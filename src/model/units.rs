//! Figures in few characters.

use std::time::Duration;

/// Three significant digits and the decimal prefix that goes with them.
fn scaled(mut value: f64) -> (String, &'static str) {
    let mut prefix = "";
    for larger in ["k", "M", "G", "T", "P", "E"] {
        // From here on, rounding would give four digits.
        if value < 999.5 {
            break;
        }
        value /= 1000.0;
        prefix = larger;
    }
    let decimals = match value {
        _ if prefix.is_empty() && value.fract() == 0.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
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
    let rounded = if value < 0.95 { (value * 10.0).round() / 10.0 } else { value.round() };
    format!("{rounded} {unit}")
}

/// `1 host`, `2 hosts`.
pub fn counted(count: usize, noun: &str) -> String {
    if count == 1 { format!("1 {noun}") } else { format!("{count} {noun}s") }
}

/// `0.3%`, `42%`. What is not nothing is never shown as that.
pub fn share(share: f32) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        ..0.05 => "<0.1%".into(),
        percent @ ..9.95 => format!("{percent:.1}%"),
        percent => format!("{percent:.0}%"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(count(0.0), "0");
        assert_eq!(count(7.0), "7");
        assert_eq!(count(0.25), "0.25");
        assert_eq!(count(999.0), "999");
        assert_eq!(count(999.6), "1.00k");
        assert_eq!(count(45_600_000.0), "45.6M");
        assert_eq!(count(u64::MAX as f64), "18.4E");
        assert_eq!(bit_rate(1e9), "8.00 Gb/s");
        assert_eq!(bytes(1e9), "1.00 GB");
    }

    #[test]
    fn a_span_takes_the_unit_that_suits_it() {
        for (seconds, text) in [(0.2, "0.2 s"), (5.02, "5 s"), (300.0, "5 min"), (3600.0, "1 h"), (86_400.0, "24 h")] {
            assert_eq!(span(Duration::from_secs_f64(seconds)), text);
        }
    }
}
