//! The output of `ibnetdiscover` and ibdiagnet, and ibsim's short form: a record for each node.

use rustc_hash::FxHashMap;

use super::draft::{Address, Claim, Draft, OneEnd, Place};
use super::record_lines::{self, Header, PortLine};
use super::tool_log::ToolLog;
use super::{Identity, MOST_PORTS, Node, Topology};
use crate::formats::text::{self, excerpt, number};
use crate::formats::{Error, Loaded, Warning};
use crate::types::link::Abilities;
use crate::types::{Guid, NodeType, PortNumber, Rate, Speed, Width};

pub fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    let mut reader = Reader::default();
    for line in text::lines(text) {
        let (number, line) = line?;
        reader.line(number, line)?;
    }
    reader.finish()
}

/// What a node is called within the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Id<'a> {
    /// `S-0002c90300a00001`, with or without padding.
    Hex(u8, Guid),
    Name(&'a str),
}

impl<'a> Id<'a> {
    fn new(text: &'a str) -> Self {
        match text.as_bytes() {
            [letter @ (b'S' | b'H' | b'R'), b'-', ..] => {
                text[2..].parse().map_or(Self::Name(text), |guid| Self::Hex(*letter, guid))
            }
            _ => Self::Name(text),
        }
    }
}

/// The `key=value` lines before a header.
#[derive(Default)]
struct Preamble {
    line: Option<usize>,
    vendor_id: u32,
    device_id: u16,
    system_guid: Guid,
    guid: Option<Guid>,
    in_parentheses: Option<Guid>,
}

/// ibsim's masks of the enabled widths and speeds.
#[derive(Clone, Copy, Default, PartialEq)]
struct Masks {
    width: Option<u8>,
    speed: Option<u8>,
    extended: Option<u8>,
}

impl Masks {
    fn with(mut self, options: &str) -> Self {
        for (key, value) in options.split_whitespace().filter_map(|option| option.split_once('=')) {
            let mask = number(value).and_then(|mask| mask.try_into().ok());
            match key {
                "w" | "width" => self.width = mask,
                "s" | "speed" => self.speed = mask,
                "e" | "extspeed" => self.extended = mask,
                _ => {}
            }
        }
        self
    }

    fn rate(self) -> Option<Rate> {
        let speeds = self.speed.map_or(Speed::Sdr.code(), u16::from) | u16::from(self.extended.unwrap_or(0)) << 4;
        let abilities = Abilities::new(self.width.unwrap_or(Width::X4.code()), speeds);
        abilities.best_with(abilities).filter(|_| self != Self::default())
    }
}

/// A port line, whose peer may be defined further down.
struct Pending<'a> {
    line: usize,
    from: Place,
    peer_id: &'a str,
    peer_port: PortNumber,
    peer_address: Address,
    rate: Option<Rate>,
}

#[derive(Default)]
struct Reader<'a> {
    draft: Draft,
    log: ToolLog,
    ids: FxHashMap<Id<'a>, usize>,
    preamble: Preamble,
    current: Option<usize>,
    pending: Vec<Pending<'a>>,
    masks: Masks,
    /// For each kind of node, the GUID that ibsim would give the next one.
    next_guids: FxHashMap<NodeType, u64>,
    identity: Identity,
}

impl<'a> Reader<'a> {
    fn line(&mut self, number: usize, line: &'a str) -> Result<(), Error> {
        let at = |cause| Error::at(number, cause);
        if let Some(port) = record_lines::port_line(line) {
            return self.port(number, port.map_err(at)?);
        }
        if let Some(header) = record_lines::header(line) {
            return self.header(number, header.map_err(at)?);
        }
        if !self.settings(number, line).map_err(at)? && !is_heading(line) {
            self.log.line(number, line, &mut self.draft.warnings);
        }
        Ok(())
    }

    /// Whether the line was one of `key=value`.
    fn settings(&mut self, line: usize, text: &str) -> Result<bool, String> {
        let Some((key, rest)) = text.split('#').next().and_then(|text| text.split_once('=')) else { return Ok(false) };
        let (key, rest) = (key.trim_end(), rest.trim_start());
        let (value, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len()));
        let bad = || format!("{} is no value for {key}: is the file cut short?", excerpt(value));
        let guid = || value.parse::<Guid>().map_err(|_| bad());
        let preamble = &mut self.preamble;
        match key {
            "vendid" => preamble.vendor_id = number(value).filter(|&id| id < 1 << 24).ok_or_else(bad)? as u32,
            "devid" => preamble.device_id = number(value).and_then(|id| id.try_into().ok()).ok_or_else(bad)?,
            "sysimgguid" => preamble.system_guid = guid()?,
            "switchguid" | "switchguids" | "caguid" | "hcaguids" | "rtguid" | "routerguid" => {
                preamble.guid = Some(guid()?);
                let inner = rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'));
                preamble.in_parentheses = inner.and_then(|(inner, _)| inner.trim().parse().ok());
            }
            "width" | "speed" | "extspeed" => {
                self.masks = self.masks.with(&format!("{key}={value}"));
                return Ok(true);
            }
            _ => return Ok(false),
        }
        preamble.line.get_or_insert(line);
        Ok(true)
    }

    fn header(&mut self, line: usize, header: Header<'a>) -> Result<(), Error> {
        let Header { kind, port_count, id: id_text, comment } = header;
        let preamble = std::mem::take(&mut self.preamble);
        let id = Id::new(id_text);
        let is_switch = kind == NodeType::SWITCH;

        // ibdiagnet puts the chassis into `switchguid=`, so the id comes first. A short one may be a mere name.
        let stated = preamble.in_parentheses.or(preamble.guid);
        let next = self.next_guids.entry(kind).or_insert(u64::from(kind.0) << 20);
        let (guid, is_given) = match (id, stated) {
            (Id::Hex(_, guid), _) if id_text.len() >= "S-100000".len() => (guid, true),
            (_, Some(guid)) => (guid, true),
            (Id::Hex(_, guid), None) => (guid, false),
            (Id::Name(_), None) => (Guid(*next), false),
        };
        *next = guid.0.wrapping_add(if is_switch { 1 } else { 1 + u64::from(port_count) });

        let description = comment.description.unwrap_or_else(|| match (id, bare_description(comment.after)) {
            (Id::Hex(..), bare) if !bare.is_empty() => bare,
            _ => id_text,
        });
        let node = Node {
            system_guid: preamble.system_guid,
            vendor_id: preamble.vendor_id,
            device_id: preamble.device_id,
            enhanced_port0: is_switch && comment.after.contains("enhanced"),
            ..Node::new(kind, guid, description.into(), port_count)
        };
        let node = self.draft.add_node(Some(line), node)?;
        if let Some(first) = self.ids.insert(id, node) {
            let what = if is_given { format!("GUID {guid}") } else { excerpt(id_text) };
            let first = self.draft.node(first).1.unwrap_or_default();
            return Err(Error::at(line, format_args!("{what} is defined twice: here and on line {first}")));
        }
        if !is_given {
            self.draft.mark_made_up(node);
            self.identity = Identity::Names;
        }
        if is_switch {
            let address = record_lines::address(comment.after).map_err(|cause| Error::at(line, cause))?;
            let port_guid = preamble.in_parentheses.filter(|&port| preamble.guid == Some(guid) && port != Guid(0));
            self.draft.add_address(Some(line), (node, 0), Address { guid: port_guid, ..address });
        }
        self.current = Some(node);
        Ok(())
    }

    fn port(&mut self, line: usize, port: PortLine<'a>) -> Result<(), Error> {
        let at = |cause| Error::at(line, cause);
        let Some(node) = self.current.filter(|_| self.preamble.line.is_none()) else {
            return Err(at("a port without the `Switch`, `Ca` or `Rt` line of its node above it".into()));
        };
        if self.pending.len() == MOST_PORTS {
            return Err(at(format!("more ports than the limit of {MOST_PORTS}")));
        }
        let PortLine { comment, .. } = &port;
        let mut peer_address = Address { guid: port.peer_guid, ..Address::default() };
        if comment.description.is_some() {
            peer_address.lid = record_lines::address(comment.after).map_err(at)?.lid;
        }
        if self.draft.node(node).0.kind != NodeType::SWITCH {
            let own = if comment.description.is_some() { comment.before } else { comment.after };
            let address = Address { guid: port.guid, ..record_lines::address(own).map_err(at)? };
            self.draft.add_address(Some(line), (node, port.port), address);
        }
        let rate = record_lines::rate(comment.after).unwrap_or_else(|cause| {
            self.draft.warnings.push(Warning::at(line, cause));
            None
        });
        let rate = rate.or_else(|| self.masks.with(port.options).with(comment.after).rate());
        let PortLine { peer_id, peer_port, .. } = port;
        self.pending.push(Pending { line, from: (node, port.port), peer_id, peer_port, peer_address, rate });
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded<Topology>, Error> {
        if let Some(line) = self.preamble.line {
            return Err(Error::at(line, "the file is cut short: this record has no `Switch`, `Ca` or `Rt` line"));
        }
        for Pending { line, from, peer_id, peer_port, mut peer_address, rate } in self.pending {
            let &peer = self.ids.get(&Id::new(peer_id)).ok_or_else(|| {
                Error::at(line, format_args!("the peer {} is never defined: is the file cut short?", excerpt(peer_id)))
            })?;
            let (line, to) = (Some(line), (peer, peer_port));
            self.draft.add_claim(Claim { line, from, to, rate })?;
            // Parentheses after a switch's port hold a label.
            peer_address.guid.take_if(|_| self.draft.node(peer).0.kind == NodeType::SWITCH);
            self.draft.add_address(line, to, peer_address);
        }
        let (mut topology, mut warnings) = self.draft.finish(OneEnd::Fault)?;
        topology.identity = self.identity;
        self.log.apply(&mut topology, &mut warnings);
        Ok(warnings.with(topology))
    }
}

/// The lines with which `ibnetdiscover -g` groups its records.
fn is_heading(line: &str) -> bool {
    let chassis = line.strip_prefix("Chassis").is_some_and(|rest| rest.trim_start().starts_with(char::is_numeric));
    chassis || line == "Non-Chassis Nodes" || line.starts_with("Hostname:")
}

/// Early versions of ibnetdiscover put no quotes around it.
fn bare_description(comment: &str) -> &str {
    let ends = [" enhanced port ", " base port ", " lid "].into_iter().filter_map(|words| comment.find(words));
    comment[..ends.min().unwrap_or(comment.len())].trim()
}
