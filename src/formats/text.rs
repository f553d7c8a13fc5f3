//! A file's bytes as text, and its text as numbered lines, both within limits.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use super::error::{Error, Loaded};
use crate::types::Guid;

/// For settings, name maps and partitions. A line for each LID of a subnet takes about 4 MiB.
pub const SMALL_FILE: u64 = 32 << 20;
/// For topologies and cable plans. ibnetdiscover describes the largest subnet in about 30 MiB.
pub const LARGE_FILE: u64 = 256 << 20;
/// In bytes. The longest line of a topology holds two descriptions of 64 bytes.
pub const LONGEST_LINE: usize = 64 << 10;
const EXCERPT_CHARS: usize = 60;

/// Reads UTF-8, or UTF-16 with a byte-order mark. A file of more than `limit` bytes is refused.
pub fn read(path: &Path, limit: u64) -> Result<String, Error> {
    let unreadable = |error| Error::new(format_args!("cannot read it: {error}")).in_file(path);
    let too_large = || Error::new(format_args!("larger than the limit of {} MiB", limit.div_ceil(1 << 20)));
    let file = File::open(path).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    if size > limit {
        return Err(too_large().in_file(path));
    }
    // A pipe has no size to ask for, so the reading is limited too.
    let mut bytes = Vec::with_capacity(usize::try_from(size).unwrap_or(0));
    file.take(limit + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > limit {
        return Err(too_large().in_file(path));
    }
    // `decode` lets a byte-order mark overrule UTF-8.
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.into_owned())
}

/// Reads and parses a file, and names it in the error or the warnings.
pub fn load<T>(
    path: &Path,
    limit: u64,
    parse: impl FnOnce(&str) -> Result<Loaded<T>, Error>,
) -> Result<Loaded<T>, Error> {
    parse(&read(path, limit)?).map(|loaded| loaded.in_file(path)).map_err(|error| error.in_file(path))
}

/// Writes a file that only its owner may read: whole or not at all, even if the machine stops.
pub fn store(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
    temporary.write_all(bytes)?;
    temporary.as_file().sync_all()?;
    temporary.persist(file)?;
    Ok(())
}

/// The lines that are not blank, trimmed and with their numbers. They may end in LF, CRLF or CR.
pub fn lines(text: &str) -> impl Iterator<Item = Result<(usize, &str), Error>> {
    let end = if text.contains('\n') { '\n' } else { '\r' };
    (1..).zip(text.split(end)).filter_map(|(number, line)| {
        if line.len() > LONGEST_LINE {
            return Some(Err(Error::at(number, format_args!("longer than the limit of {} KiB", LONGEST_LINE >> 10))));
        }
        // Joining two files leaves a byte-order mark in the middle.
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        (!line.is_empty()).then_some(Ok((number, line)))
    })
}

/// The start of some text, in quotes, for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// A line up to its `#`.
pub fn without_comment(line: &str) -> &str {
    line.split_once('#').map_or(line, |(code, _)| code)
}

/// Decimal, or hex after `0x`.
pub fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

/// A GUID that cannot be mistaken for a name or a number: hex after `0x`, all 16 hex digits, or those in groups
/// with colons, as sysfs and switches print them.
pub fn guid(word: &str) -> Option<Guid> {
    let prefixed = word.strip_prefix("0x").or(word.strip_prefix("0X"));
    let digits = prefixed.unwrap_or(word).replace(':', "");
    let is_hex = digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_unmistakable = prefixed.is_some() || digits.len() == 16;
    if !is_hex || !is_unmistakable {
        return None;
    }
    u64::from_str_radix(&digits, 16).ok().map(Guid)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_bytes(bytes: &[u8], limit: u64) -> Result<String, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), bytes).unwrap();
        read(file.path(), limit)
    }

    #[test]
    fn a_byte_order_mark_picks_the_encoding() {
        assert_eq!(read_bytes(b"\xef\xbb\xbfa\xc3\xa9", 9).unwrap(), "aé");
        assert_eq!(read_bytes(b"\xff\xfea\0\xe9\0", 9).unwrap(), "aé");
    }

    #[test]
    fn large_and_endless_files_are_refused() {
        assert!(read_bytes(b"12345", 4).unwrap_err().cause.contains("larger than the limit"));
        assert!(read(Path::new("/dev/zero"), 1 << 20).unwrap_err().cause.contains("limit of 1 MiB"));
    }

    #[test]
    fn lines_keep_their_numbers() {
        let found: Result<Vec<_>, _> = lines("a\r\n\n b \r\r\nc").chain(lines("d\r\re")).collect();
        assert_eq!(found.unwrap(), [(1, "a"), (3, "b"), (4, "c"), (1, "d"), (3, "e")]);
        let long = format!("a\n{}", "x".repeat(LONGEST_LINE + 1));
        assert_eq!(lines(&long).nth(1).unwrap().unwrap_err().line, Some(2));
    }

    #[test]
    fn a_guid_is_told_from_a_name() {
        for word in ["0x2c90300a00001", "0002C90300A00001", "0002:c903:00a0:0001", "00:02:c9:03:00:a0:00:01"] {
            assert_eq!(guid(word), Some(Guid(0x0002_c903_00a0_0001)), "{word}");
        }
        for word in ["face", "12", "0x", "0x+1", "0x10000000000000000"] {
            assert_eq!(guid(word), None, "{word}");
        }
    }
}
