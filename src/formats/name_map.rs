//! The node name map of infiniband-diags and OpenSM: a GUID and a name on each line.

use std::collections::hash_map::Entry;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::error::{Error, Warning};
use super::text::{self, excerpt};
use crate::types::{Guid, Name};

/// Names that win over what the nodes call themselves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NameMap {
    names: FxHashMap<Guid, Name>,
    warnings: Vec<Warning>,
}

impl NameMap {
    pub fn load(path: &Path) -> Result<Self, Error> {
        let mut map = Self::parse(&text::read(path, text::SMALL_FILE)?).map_err(|error| error.in_file(path))?;
        map.warnings = map.warnings.into_iter().map(|warning| warning.in_file(path)).collect();
        Ok(map)
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut map = Self::default();
        for line in text::lines(text) {
            let (number, line) = line?;
            if line.starts_with('#') {
                continue;
            }
            let (guid, name) = parse_line(line).map_err(|cause| Error::at(number, cause))?;
            match map.names.entry(guid) {
                Entry::Vacant(slot) => {
                    slot.insert(name.into());
                }
                Entry::Occupied(first) if first.get().raw() == name => {}
                // The first name wins in infiniband-diags too, so both show the same.
                Entry::Occupied(first) => {
                    let cause = format!("skipped: {guid} is already named {}", excerpt(first.get().raw()));
                    map.warnings.push(Warning::at(number, cause));
                }
            }
        }
        Ok(map)
    }

    pub fn get(&self, guid: Guid) -> Option<&Name> {
        self.names.get(&guid)
    }

    /// The lines that gave a node a second name.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl FromIterator<(Guid, Name)> for NameMap {
    fn from_iter<T: IntoIterator<Item = (Guid, Name)>>(names: T) -> Self {
        Self { names: names.into_iter().collect(), warnings: Vec::new() }
    }
}

/// Opening and closing quotes. Word processors put in the last pair.
const QUOTES: [(char, char); 3] = [('"', '"'), ('\'', '\''), ('“', '”')];

fn parse_line(line: &str) -> Result<(Guid, &str), String> {
    let is_separator = |c: char| c.is_whitespace() || c == ',' || c == ';';
    let guid_end = line.find(|c| is_separator(c) || c == '"' || c == '#').unwrap_or(line.len());
    let (word, rest) = line.split_at(guid_end);
    let guid = parse_guid(word).ok_or_else(|| {
        format!("expected a GUID and a name, such as 0x0002c90300a00001 \"leaf01\", but found {}", excerpt(line))
    })?;
    let name = parse_name(rest.trim_start_matches(is_separator))
        .ok_or_else(|| format!("the name of {guid} does not end with a closing quote"))?;
    if name.is_empty() {
        return Err(format!("{guid} has no name"));
    }
    Ok((guid, name))
}

/// Digits are read as decimal only if there are too many for hex.
fn parse_guid(word: &str) -> Option<Guid> {
    let may_be_decimal = word.len() > 16;
    match text::guid(word) {
        None if may_be_decimal => word.parse().ok().map(Guid),
        guid => guid,
    }
}

/// None if a quote is not closed. A name may hold quotes itself, so only one before a comment or the line's end closes it.
fn parse_name(text: &str) -> Option<&str> {
    let Some((open, close)) = QUOTES.into_iter().find(|&(open, _)| text.starts_with(open)) else {
        return Some(text::without_comment(text).trim_end());
    };
    let quoted = &text[open.len_utf8()..];
    for (position, _) in quoted.match_indices(close) {
        let after = quoted[position + close.len_utf8()..].trim_start();
        if after.is_empty() || after.starts_with('#') {
            return Some(&quoted[..position]);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_quoted_or_bare() {
        let map = NameMap::parse(
            "# racks\n0x1 \"leaf #1\" # top\n\t0x02\tspine one  # \"x\"\r\n0000000000000003 \"a \"b\" c\"\n0x4,four",
        )
        .unwrap();
        let names: Vec<_> = (1..=4).map(|guid| map.get(Guid(guid)).unwrap().raw()).collect();
        assert_eq!(names, ["leaf #1", "spine one", "a \"b\" c", "four"]);
        assert_eq!(map.get(Guid(5)), None);
    }

    #[test]
    fn a_second_name_is_reported_and_the_first_wins() {
        let map = NameMap::parse("0x1 a\n0x1 a\n0x1 b").unwrap();
        assert_eq!(map.get(Guid(1)).unwrap().raw(), "a");
        assert_eq!(map.warnings().iter().map(|warning| warning.line).collect::<Vec<_>>(), [Some(3)]);
    }

    #[test]
    fn a_bad_line_is_named() {
        for (line, cause) in [("leaf 0x1", "expected a GUID"), ("0x1 # x", "no name"), ("0x1 \"a", "closing quote")] {
            let error = NameMap::parse(&format!("0x9 ok\n{line}")).unwrap_err();
            assert!(error.line == Some(2) && error.cause.contains(cause), "{error}");
        }
    }
}
