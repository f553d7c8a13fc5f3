//! Text that came from a device or a file, and so cannot be trusted on a terminal.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Foreign text. `Display` escapes what a terminal would obey; serde and [`Name::raw`] keep it for formats
/// that have their own escaping.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name(Arc<str>);

impl Name {
    /// Reads up to the first zero byte. A byte that is not UTF-8 becomes `\xNN`, so that nothing is lost.
    pub fn from_padded(bytes: &[u8]) -> Self {
        let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            for byte in chunk.invalid() {
                let _ = write!(text, "\\x{byte:02x}");
            }
        }
        text.into()
    }

    pub fn raw(&self) -> &str {
        &self.0
    }
}

/// `text` with control and direction-changing characters written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        // Writing to a string cannot fail.
        let _ = match c {
            c if !needs_escape(c) => safe.write_char(c),
            c if c.is_ascii() => write!(safe, "\\x{:02x}", u32::from(c)),
            c => write!(safe, "\\u{{{:x}}}", u32::from(c)),
        };
    }
    safe.into()
}

fn needs_escape(c: char) -> bool {
    let breaks_line = matches!(c, '\u{2028}' | '\u{2029}');
    let changes_direction = matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || breaks_line || changes_direction
}

impl<T: Into<Arc<str>>> From<T> for Name {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&printable(&self.0))
    }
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

/// Whether `text` holds `part`, which is in lower case.
pub fn contains(text: &str, part: &str) -> bool {
    if !text.is_ascii() {
        return text.to_lowercase().contains(part);
    }
    part.is_empty() || text.as_bytes().windows(part.len()).any(|here| here.eq_ignore_ascii_case(part.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_bytes_are_kept_and_escaped() {
        let name = Name::from_padded(b"a\x1b[2J\xff\"b\"\0junk");
        assert_eq!(name.raw(), "a\u{1b}[2J\\xff\"b\"");
        assert_eq!(name.to_string(), "a\\x1b[2J\\xff\"b\"");
        assert_eq!(printable("x\u{202e}y\u{9b}"), "x\\u{202e}y\\u{9b}");
    }

    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["leaf10", "spine1", "leaf2", "leaf003", "leaf"];
        names.sort_by(|a, b| natural_order(a, b));
        assert_eq!(names, ["leaf", "leaf2", "leaf003", "leaf10", "spine1"]);
    }

    #[test]
    fn a_full_field_needs_no_terminator() {
        assert_eq!(Name::from_padded(&[b'x'; 64]).raw().len(), 64);
    }
}
