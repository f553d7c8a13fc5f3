//! OpenSM's two files for M_Keys that differ from port to port: `guid2mkey` and `neighbors` (`osm_db_pack.c`).
//!
//! No error quotes a line, since it may hold a key.

use rustc_hash::FxHashMap;

use super::{Error, text};
use crate::types::{Guid, Key, PortId};

/// One port's M_Key, and the one that it may still hold from before a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortKeys {
    pub key: Key,
    pub old_key: Option<Key>,
}

/// Lines of a port GUID, its key and, beyond what OpenSM writes, its old key.
pub fn parse_keys(text: &str) -> Result<FxHashMap<Guid, PortKeys>, Error> {
    let mut ports = FxHashMap::default();
    for line in text::lines(text) {
        let (number, line) = line?;
        let words = words(line);
        if words.is_empty() {
            continue;
        }
        let (guid, keys) = port_keys(&words).ok_or_else(|| {
            Error::at(number, "expected a port GUID and its M_Key, such as 0x0002c90300100001 0x1234")
        })?;
        if ports.insert(guid, keys).is_some_and(|earlier| earlier != keys) {
            return Err(Error::at(number, "an earlier line gives this port another key"));
        }
    }
    Ok(ports)
}

fn port_keys(words: &[&str]) -> Option<(Guid, PortKeys)> {
    let (guid, key, old_key) = match *words {
        [guid, key] => (guid, key, None),
        [guid, key, old_key] => (guid, key, Some(parse_key(old_key)?)),
        _ => return None,
    };
    Some((guid.parse().ok()?, PortKeys { key: parse_key(key)?, old_key }))
}

/// For each cable's end, as a port GUID and a port number, the port GUID at the other end.
pub fn parse_neighbors(text: &str) -> Result<FxHashMap<PortId, Guid>, Error> {
    let mut neighbors = FxHashMap::default();
    for line in text::lines(text) {
        let (number, line) = line?;
        let ends = match words(line)[..] {
            [] => continue,
            [near, far] => cable_end(near).zip(cable_end(far)),
            _ => None,
        };
        let (near, far) = ends.ok_or_else(|| {
            Error::at(number, "expected two ends of a cable, such as 0x0002c90300a00000:1 0x0002c90300100001:1")
        })?;
        neighbors.insert(near, far.guid);
    }
    Ok(neighbors)
}

fn cable_end(word: &str) -> Option<PortId> {
    let (guid, port) = word.split_once(':')?;
    Some(PortId { guid: guid.parse().ok()?, port: port.parse().ok()? })
}

fn words(line: &str) -> Vec<&str> {
    let before_comment = line.split('#').next().unwrap_or_default();
    before_comment.split_whitespace().collect()
}

/// Decimal, or hex after `0x`.
pub fn parse_key(word: &str) -> Option<Key> {
    let key = match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => word.parse(),
    };
    key.ok().map(Key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_as_opensm_writes_them() {
        let ports = parse_keys("0x0002c90300100001 0xfedcba9876543210\r\n\r\n0x2 0x7 0x6 # changing\r\n").unwrap();
        assert_eq!(ports[&Guid(0x0002_c903_0010_0001)], PortKeys { key: Key(0xfedc_ba98_7654_3210), old_key: None });
        assert_eq!(ports[&Guid(2)], PortKeys { key: Key(7), old_key: Some(Key(6)) });
    }

    #[test]
    fn neighbors_read_as_opensm_writes_them() {
        let neighbors = parse_neighbors("0x0002c90300a00000:12 0x0002c90300100001:1\n\n").unwrap();
        assert_eq!(neighbors[&PortId { guid: Guid(0x0002_c903_00a0_0000), port: 12 }], Guid(0x0002_c903_0010_0001));
    }

    #[test]
    fn an_error_names_the_line_and_not_the_key() {
        for text in ["\n0x1 0x5ec2e7x", "\n0x5ec2e7", "0x1 0x2\n0x1 0x5ec2e7"] {
            for error in [parse_keys(text).unwrap_err(), parse_neighbors(&text.replace("0x1 0x2", "")).unwrap_err()] {
                let message = error.to_string();
                assert!(message.starts_with("line 2") && !message.contains("5ec2e7"), "{message}");
            }
        }
    }
}
