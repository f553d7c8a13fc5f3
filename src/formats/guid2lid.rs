//! OpenSM's record of the LIDs that it has given out: a port GUID, its first LID and its last on each line.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::Warnings;
use super::text::{self, excerpt, number};
use super::{Error, Loaded, Warning};
use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub port_guid: Guid,
    pub lid: Lid,
    pub lmc: u8,
}

pub fn load(path: &Path) -> Result<Loaded<Vec<Assignment>>, Error> {
    text::load(path, text::SMALL_FILE, parse)
}

/// No GUID or LID is in the result twice. An entry that cannot be used is skipped with a warning.
pub fn parse(text: &str) -> Result<Loaded<Vec<Assignment>>, Error> {
    let (mut assignments, mut warnings) = (Vec::new(), Warnings::default());
    let (mut guids, mut lids) = (FxHashSet::default(), FxHashMap::default());
    for line in text::lines(text) {
        let (at, line) = line?;
        let words: Vec<_> = line.split('#').next().unwrap_or_default().split_whitespace().collect();
        let fields = match words[..] {
            [] => continue,
            [guid, first, last] => text::guid(guid).zip(number(first).zip(number(last))),
            _ => None,
        };
        let (port_guid, (first, last)) = fields.ok_or_else(|| {
            let example = "0x0002c90300100001 0x0004 0x0004";
            Error::at(at, format_args!("expected a GUID and two LIDs, such as {example}, but found {}", excerpt(line)))
        })?;
        let mut skip = |why: &str| warnings.push(Warning::at(at, format_args!("skipped {port_guid}: {why}")));
        if port_guid == Guid(0) || first == 0 || first > last || last > Lid::LAST_UNICAST.0.into() {
            skip("it needs a GUID and unicast LIDs, the lower first");
            continue;
        }
        let (lid, count) = (Lid(first as u32), last - first + 1);
        let lmc = count.ilog2() as u8;
        if !count.is_power_of_two() || lmc > 7 || first % count != 0 {
            skip("no LMC gives that range of LIDs");
        } else if let Some(other) = lid.range(lmc).find_map(|lid| lids.get(&lid)) {
            skip(&format!("line {other} has given its LID away"));
        } else if !guids.insert(port_guid) {
            skip("it has a LID already");
        } else {
            lids.extend(lid.range(lmc).map(|lid| (lid, at)));
            assignments.push(Assignment { port_guid, lid, lmc });
        }
    }
    Ok(warnings.with(assignments))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_become_an_lmc_and_clashes_are_skipped() {
        let text =
            "0x0000000000100001 0x0004 0x0007\n\n0x2 0x0001 0x0001\n\n0x3 6 6\n0x2 9 9\n0x5 9 10\n0x6 0xc000 0xc000";
        let Loaded { value, warnings } = parse(text).unwrap();
        let found: Vec<_> = value.iter().map(|entry| (entry.port_guid.0, entry.lid.0, entry.lmc)).collect();
        assert_eq!(found, [(0x10_0001, 4, 2), (2, 1, 0)]);
        assert_eq!(warnings.iter().flat_map(|warning| warning.line).collect::<Vec<_>>(), [5, 6, 7, 8]);
    }

    #[test]
    fn another_file_is_refused() {
        assert_eq!(parse("0x1 1 1\n0x2 \"leaf\"").unwrap_err().line, Some(2));
    }
}
