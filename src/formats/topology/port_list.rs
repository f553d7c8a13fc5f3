//! The output of `ibnetdiscover -p`: a row for each port, and so two for each cable.
//!
//! It gives the GUIDs of ports, not of nodes. Each port of an adapter therefore becomes an adapter of its own.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::assembler::Assembler;
use super::cables::{CableReport, OneSided};
use super::discovery_log::DiscoveryLog;
use super::record_lines::{parse_lid, parse_port_number, parse_rate};
use super::source::{Address, FilePort, NodeIndex, on_line};
use super::types::{Identity, Node, Topology};
use crate::formats::error::{Error, Loaded, Warning};
use crate::formats::text::{self, excerpt};
use crate::types::{Guid, Lid, NodeType, PortNumber};

/// `CA 134 1 0x7cfe9003003b4bde`, and the description from the end of the row.
struct End<'a> {
    kind: NodeType,
    lid: Lid,
    port: PortNumber,
    guid: Guid,
    description: &'a str,
}

struct Row<'a> {
    own: End<'a>,
    rate: String,
    peer: Option<End<'a>>,
}

pub fn is_row(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words.next().and_then(parse_kind).is_some()
        && words.next().is_some_and(|lid| lid.bytes().all(|byte| byte.is_ascii_digit()))
        && words.nth(1).is_some_and(|guid| guid.starts_with("0x"))
}

pub fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    let mut reader = Reader::default();
    let mut log = DiscoveryLog::default();
    for line in text::lines(text) {
        let (number, line) = line?;
        if is_row(line) {
            reader.add_row(number, &parse_row(line).map_err(|cause| Error::at(number, cause))?)?;
        } else {
            log.read_line(number, line, &mut reader.assembler.warnings);
        }
    }
    // People filter these rows with grep, and either row describes the whole cable.
    let (mut topology, mut warnings) = reader.assembler.finish(OneSided::Suspect)?;
    topology.identity = Identity::PortGuids;
    log.apply(&mut topology, &mut warnings);
    Ok(warnings.attach_to(topology))
}

#[derive(Default)]
struct Reader {
    assembler: Assembler,
    nodes: FxHashMap<Guid, NodeIndex>,
}

impl Reader {
    fn add_row(&mut self, line: usize, row: &Row) -> Result<(), Error> {
        let from = self.add_end(line, &row.own)?;
        let Some(peer) = &row.peer else { return Ok(()) };
        let to = self.add_end(line, peer)?;
        let rate = parse_rate(&row.rate).unwrap_or_else(|cause| {
            self.assembler.warnings.push(Warning::at(line, cause));
            None
        });
        self.assembler.add_cable(CableReport { line: Some(line), from, to, rate })
    }

    fn add_end(&mut self, line: usize, end: &End) -> Result<FilePort, Error> {
        let index = match self.nodes.entry(end.guid) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(slot) => {
                let node = Node::new(end.kind, end.guid, end.description.into(), end.port.max(1));
                *slot.insert(self.assembler.add_node(Some(line), node)?)
            }
        };
        // Only the ports of a switch share a GUID.
        let node = self.assembler.node(index);
        if node.kind != end.kind || (!node.is_switch() && node.port_count != end.port) {
            let first = on_line(self.assembler.line_of(index));
            return Err(Error::at(line, format_args!("GUID {} is defined twice: here and {first}", end.guid)));
        }
        let port = FilePort { node: index, number: end.port };
        self.assembler.ensure_port(Some(line), port)?;
        self.assembler.add_address(Some(line), port, Address { guid: Some(end.guid), lid: Some(end.lid), lmc: None });
        Ok(port)
    }
}

fn parse_kind(word: &str) -> Option<NodeType> {
    match word {
        "SW" => Some(NodeType::SWITCH),
        "CA" => Some(NodeType::CA),
        "RT" => Some(NodeType::ROUTER),
        _ => None,
    }
}

/// `END RATE - END ( 'NAME' - 'NAME' )`, or `END RATE 'NAME'` for a port without a cable.
fn parse_row(line: &str) -> Result<Row<'_>, String> {
    let broken = || format!("{} is not a whole row of `ibnetdiscover -p`: is the file cut short?", excerpt(line));
    let (fields, rest) = line.split_once('\'').ok_or_else(broken)?;
    let (names, close) = rest.rsplit_once('\'').ok_or_else(broken)?;
    let end = |fields: &[&str], description| -> Result<End, String> {
        let [kind_word, lid_word, port, guid] = fields else { return Err(broken()) };
        let kind = parse_kind(kind_word).ok_or_else(broken)?;
        Ok(End { kind, lid: parse_lid(lid_word)?, port: parse_port_number(port)?, guid: guid.parse()?, description })
    };
    let fields: Vec<_> = fields.split_whitespace().collect();
    let (own, rest) = fields.split_at_checked(4).ok_or_else(broken)?;
    match rest {
        [rate @ .., "-", kind, lid, port, guid, "("] if close.trim_start().starts_with(')') => {
            let (own_name, peer_name) = names.split_once("' - '").ok_or_else(broken)?;
            let peer = Some(end(&[kind, lid, port, guid], peer_name)?);
            Ok(Row { own: end(own, own_name)?, rate: rate.join(" "), peer })
        }
        _ if rest.contains(&"-") => Err(broken()),
        _ => Ok(Row { own: end(own, names)?, rate: String::new(), peer: None }),
    }
}
