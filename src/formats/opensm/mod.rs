//! opensm.conf, as `osm_subn_parse_conf_file` reads it: a name and a value on each line, and `#` before a comment.
//!
//! Lines may hold keys, so nothing here is `Debug`, and no error quotes one.

mod options;

use super::{Error, text};
pub use options::{Build, Known, Topic};

/// The value of an option that names no file.
const NULL: &str = "(null)";

#[derive(Default)]
pub struct Conf {
    /// In the file's order. Of several for one option the last holds.
    pub lines: Vec<Line>,
    pub unknown: Vec<UnknownLine>,
}

pub struct Line {
    pub number: usize,
    pub option: &'static Known,
    pub value: String,
}

pub struct UnknownLine {
    pub number: usize,
    /// None if its first word does not look like the name of an option, and so might be a key.
    pub name: Option<String>,
}

impl Conf {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut conf = Self::default();
        for line in text::lines(text) {
            let (number, line) = line?;
            let line = text::without_comment(line).trim();
            if line.is_empty() {
                continue;
            }
            let (word, value) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            match Known::named(word) {
                Some(option) => conf.lines.push(Line { number, option, value: unquoted(value.trim()).into() }),
                None => conf.unknown.push(UnknownLine { number, name: name_in(word) }),
            }
        }
        match conf.unknown.first() {
            Some(first) if conf.lines.is_empty() => Err(Error::at(
                first.number,
                "no line has an option of OpenSM; expected a name, a space and a value, as in: sm_priority 5",
            )),
            _ => Ok(conf),
        }
    }

    /// NVIDIA's, if the file has anything that only it knows.
    pub fn build(&self) -> Build {
        let is_nvidias = |line: &Line| {
            line.option.default_in(Build::Upstream).is_none()
                || (line.option.name == "routing_engine" && is_adaptive(&line.value))
        };
        if self.lines.iter().any(is_nvidias) { Build::Nvidia } else { Build::Upstream }
    }
}

fn unquoted(value: &str) -> &str {
    ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

fn name_in(word: &str) -> Option<String> {
    let name = word.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let looks_like_one = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.contains('_') && name.len() < 64;
    let is_known = Known::named(&name.to_lowercase()).is_some();
    (is_known || (looks_like_one && !name.contains("0x"))).then(|| name.into())
}

/// Whether any of a list of routing engines uses adaptive routing.
pub fn is_adaptive(engines: &str) -> bool {
    engines.split(',').map(str::trim).any(|engine| engine.starts_with("ar_") || engine.starts_with("dfp"))
}

/// As C's `strtoul` with base 0 reads it: hex after `0x`, and octal after any other leading zero.
pub fn number(value: &str) -> Option<u64> {
    match value.strip_prefix('0') {
        Some(digits) if digits.starts_with(|c: char| c.is_ascii_digit()) => u64::from_str_radix(digits, 8).ok(),
        _ => text::number(value),
    }
}

pub fn is_null(value: &str) -> bool {
    value == NULL || value.is_empty()
}

/// Whether OpenSM makes the same of two values.
pub fn is_same(value: &str, default: &str) -> bool {
    match default {
        // Anything but TRUE, in capitals, is false (`opts_parse_boolean`).
        "TRUE" | "FALSE" => (value == "TRUE") == (default == "TRUE"),
        NULL => is_null(value),
        _ if number(default).is_some() => number(value) == number(default),
        // Red Hat's build keeps its files there.
        _ => value.replacen("/etc/rdma/", "/etc/opensm/", 1) == default,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_c_reads_them() {
        assert_eq!(["18", "0x12", "022", "0"].map(number), [Some(18), Some(18), Some(18), Some(0)]);
        assert_eq!(["08", "", "1 2", "-1"].map(number), [None; 4]);
    }

    #[test]
    fn a_line_that_is_no_option_gives_no_key_away() {
        let conf = Conf::parse("lmc 1\nm_key=0x5ec2e7\n5ec2e7\nm_key0x5ec2e7\nM_KEY 5\n").unwrap();
        let names: Vec<Option<&str>> = conf.unknown.iter().map(|line| line.name.as_deref()).collect();
        assert_eq!(names, [Some("m_key"), None, None, Some("M_KEY")]);
    }
}
