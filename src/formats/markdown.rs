//! Writes Markdown in which a device's text stays text: it can start no link, image, markup or further cell.

use std::io::{self, Write};

use crate::types::name::printable;

/// Escapes no more than CommonMark and GitHub's extensions need, since the file is also read as it is.
pub fn text(plain: &str) -> String {
    let plain = printable(plain);
    let mut escaped = String::with_capacity(plain.len());
    for (index, letter) in plain.char_indices() {
        let before = &plain[..index];
        let after = &plain[index + letter.len_utf8()..];
        if is_markup(before, letter, after) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    // Four spaces would start a block of code.
    escaped.trim().into()
}

fn is_markup(before: &str, letter: char, after: &str) -> bool {
    let start_of_line = before.trim_start();
    match letter {
        '\\' | '`' | '*' | '|' | '~' | '$' | '@' | '#' => true,
        _ if start_of_line.is_empty() && letter != '<' => letter.is_ascii_punctuation(),
        // A numbered list.
        '.' | ')' if start_of_line.chars().all(|digit| digit.is_ascii_digit()) => !after.starts_with(char::is_numeric),
        '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
        '<' => after.starts_with(|next: char| next.is_ascii_alphabetic() || "/!?".contains(next)),
        '&' => !after.starts_with(' '),
        // A hostlist's brackets are no link unless an address or a reference follows.
        ']' => after.starts_with(['(', '[']),
        ':' => after.starts_with("//"),
        '.' => before.to_lowercase().ends_with("www"),
        _ => false,
    }
}

/// The cells are plain text.
pub fn table<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    writeln!(out, "| {} |", headings.join(" | "))?;
    writeln!(out, "|{}", "---|".repeat(N))?;
    for row in rows {
        writeln!(out, "| {} |", row.map(|cell| text(&cell)).join(" | "))?;
    }
    writeln!(out)
}

/// The items are plain text.
pub fn list(out: &mut dyn Write, items: impl IntoIterator<Item = impl ToString>) -> io::Result<()> {
    for item in items {
        writeln!(out, "- {}", text(&item.to_string()))?;
    }
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_names_are_left_as_they_are() {
        for usual in ["leaf01:38 (19/2) <-> gpu[01-04] mlx5_0:1", "spine:1 -> leaf:2", "0.5 dBm", "<0.1%", "R & D"] {
            assert_eq!(text(usual), usual);
        }
    }

    #[test]
    fn nothing_becomes_markup() {
        for (plain, escaped) in [
            ("a | b", r"a \| b"),
            ("x ![i](http://h/p)", r"x ![i\](http\://h/p)"),
            ("x <img src=x> &lt;", r"x \<img src=x> \&lt;"),
            ("x **b** _i_ `c` ~s~ \\", r"x \*\*b\*\* \_i\_ \`c\` \~s\~ \\"),
            ("    - item", r"\- item"),
            ("[x]: www.example.org", r"\[x]: www\.example.org"),
            ("12. item", r"12\. item"),
        ] {
            assert_eq!(text(plain), escaped);
        }
        assert!(!text("a\n\n# b\u{1b}[2J").contains(char::is_control));
    }
}
