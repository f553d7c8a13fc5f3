//! What a master knows when it is stopped in good order, and its stored form.
//!
//! ClientReregister makes IPoIB drop every path and group (`__ipoib_ib_dev_flush`), which loses packets however fast
//! the SA answers. A master that comes back to these records in time knows all that it would learn, and need not ask.

use super::registrations::{Registrations, put_table, take_table, take_version};
use crate::model::event::RecordsFault;
use crate::types::Guid;
use crate::wire::layout::layout;

/// The first line is this and the version. The table of ports follows, and then the registrations with their own heading.
const HEADING: &str = "fabtop SA last word ";
const VERSION: u32 = 1;

#[derive(Debug, Default, PartialEq)]
pub struct LastWord {
    /// The ports whose registrations are all here.
    pub settled_ports: Vec<Guid>,
    pub registrations: Registrations,
}

layout! {
    pub struct StoredPort[8] {
        guid: Guid = (0, 64),
    }
}

impl LastWord {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = format!("{HEADING}{VERSION}\n").into_bytes();
        let ports: Vec<StoredPort> = self.settled_ports.iter().map(|&guid| StoredPort { guid }).collect();
        put_table(&mut bytes, &ports);
        bytes.extend(self.registrations.to_bytes());
        bytes
    }

    pub fn parse(mut bytes: &[u8]) -> Result<Self, RecordsFault> {
        match take_version(&mut bytes, HEADING) {
            Some(VERSION) => {}
            Some(version) if version > VERSION => return Err(RecordsFault::Newer(version)),
            _ => return Err(RecordsFault::Damaged),
        }
        let settled_ports = take_table::<StoredPort>(&mut bytes)?.iter().map(|port| port.guid).collect();
        Ok(Self { settled_ports, registrations: Registrations::parse(bytes)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_comes_back_whole_or_not_at_all() {
        let word = LastWord { settled_ports: vec![Guid(1), Guid(2)], ..LastWord::default() };
        let file = word.to_bytes();
        assert_eq!(LastWord::parse(&file), Ok(word));
        for length in 0..file.len() {
            assert_eq!(LastWord::parse(&file[..length]), Err(RecordsFault::Damaged), "{length} bytes");
        }
        assert_eq!(LastWord::parse(b"fabtop SA last word 2\n"), Err(RecordsFault::Newer(2)));
    }
}
