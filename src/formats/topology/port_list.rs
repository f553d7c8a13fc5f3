//! The output of `ibnetdiscover -p`: a row for each port, and so two for each cable.
//!
//! It gives the GUIDs of ports, not of nodes. Each port of an adapter therefore becomes an adapter of its own.

use rustc_hash::FxHashMap;

use super::draft::{Address, Claim, Draft, OneEnd, Place};
use super::record_lines::{lid, port_number, rate};
use super::tool_log::ToolLog;
use super::{Identity, Node, Topology};
use crate::formats::text::{self, excerpt};
use crate::formats::{Error, Loaded, Warning};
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
    words.next().and_then(kind).is_some()
        && words.next().is_some_and(|lid| lid.bytes().all(|byte| byte.is_ascii_digit()))
        && words.nth(1).is_some_and(|guid| guid.starts_with("0x"))
}

pub fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    let (mut draft, mut log, mut nodes) = (Draft::default(), ToolLog::default(), FxHashMap::default());
    for line in text::lines(text) {
        let (number, line) = line?;
        if !is_row(line) {
            log.line(number, line, &mut draft.warnings);
            continue;
        }
        let row = row(line).map_err(|cause| Error::at(number, cause))?;
        let from = add(&mut draft, &mut nodes, number, &row.own)?;
        if let Some(peer) = &row.peer {
            let to = add(&mut draft, &mut nodes, number, peer)?;
            let rate = rate(&row.rate).unwrap_or_else(|cause| {
                draft.warnings.push(Warning::at(number, cause));
                None
            });
            draft.add_claim(Claim { line: Some(number), from, to, rate })?;
        }
    }
    // People filter these rows with grep, and either row describes the whole cable.
    let (mut topology, mut warnings) = draft.finish(OneEnd::Doubt)?;
    topology.identity = Identity::PortGuids;
    log.apply(&mut topology, &mut warnings);
    Ok(warnings.with(topology))
}

fn add(draft: &mut Draft, nodes: &mut FxHashMap<Guid, usize>, line: usize, end: &End) -> Result<Place, Error> {
    let index = match nodes.get(&end.guid) {
        Some(&index) => index,
        None => draft.add_node(Some(line), Node::new(end.kind, end.guid, end.description.into(), end.port.max(1)))?,
    };
    nodes.insert(end.guid, index);
    let (node, first) = draft.node(index);
    if node.kind != end.kind || (end.kind != NodeType::SWITCH && node.port_count != end.port) {
        let cause = format!("GUID {} is defined twice: here and on line {}", end.guid, first.unwrap_or_default());
        return Err(Error::at(line, cause));
    }
    let place = (index, end.port);
    draft.grow(Some(line), place)?;
    draft.add_address(Some(line), place, Address { guid: Some(end.guid), lid: Some(end.lid), lmc: None });
    Ok(place)
}

fn kind(word: &str) -> Option<NodeType> {
    match word {
        "SW" => Some(NodeType::SWITCH),
        "CA" => Some(NodeType::CA),
        "RT" => Some(NodeType::ROUTER),
        _ => None,
    }
}

fn row(line: &str) -> Result<Row<'_>, String> {
    let broken = || format!("{} is not a whole row of `ibnetdiscover -p`: is the file cut short?", excerpt(line));
    let (fields, rest) = line.split_once('\'').ok_or_else(broken)?;
    let (names, close) = rest.rsplit_once('\'').ok_or_else(broken)?;
    let end = |fields: &[&str], description| -> Result<End, String> {
        let [kind_word, lid_word, port, guid] = fields else { return Err(broken()) };
        let kind = kind(kind_word).ok_or_else(broken)?;
        Ok(End { kind, lid: lid(lid_word)?, port: port_number(port)?, guid: guid.parse()?, description })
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
