//! The output of `ibnetdiscover` and ibdiagnet, and ibsim's short form: a record for each node.

use rustc_hash::FxHashMap;

use super::assembler::{Assembler, too_many_ports};
use super::cables::{CableReport, OneSided};
use super::discovery_log::DiscoveryLog;
use super::ibsim_options::RateMasks;
use super::record_lines::{Header, PortLine, parse_address, parse_header, parse_port_line, parse_rate};
use super::source::{Address, FilePort, NodeIndex, on_line};
use super::types::{Identity, MOST_PORTS, Node, Topology};
use crate::formats::error::{Error, Loaded, Warning};
use crate::formats::text::{self, excerpt, number};
use crate::types::{Guid, NodeType, PortNumber, Rate};

/// NodeInfo's VendorID has 24 bits.
const HIGHEST_VENDOR_ID: u32 = 0xff_ffff;
/// ibsim numbers each kind of node from its NodeType times this.
const IBSIM_GUIDS_PER_KIND: u64 = 0x10_0000;
/// An id that is shorter than ibsim's first may be a mere name, such as `S-1`.
const SHORTEST_GUID_ID: usize = "S-100000".len();

pub fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    let mut reader = Reader::default();
    for line in text::lines(text) {
        let (number, line) = line?;
        reader.read_line(number, line)?;
    }
    reader.finish()
}

/// What a node is called within the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Id<'a> {
    /// The letter and GUID of `S-0002c90300a00001`, with or without padding.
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

    fn guid(self) -> Option<Guid> {
        match self {
            Self::Hex(_, guid) => Some(guid),
            Self::Name(_) => None,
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
    /// The second GUID of `switchguid=0x10(11)`.
    in_parentheses: Option<Guid>,
}

/// A port line, whose peer may be defined further down.
struct PendingCable<'a> {
    line: usize,
    from: FilePort,
    peer_id: &'a str,
    peer_port: PortNumber,
    peer_address: Address,
    rate: Option<Rate>,
}

#[derive(Default)]
struct Reader<'a> {
    assembler: Assembler,
    log: DiscoveryLog,
    nodes: FxHashMap<Id<'a>, NodeIndex>,
    preamble: Preamble,
    /// The node whose record is being read.
    current: Option<NodeIndex>,
    pending: Vec<PendingCable<'a>>,
    /// For all port lines from here on.
    default_masks: RateMasks,
    /// For each kind of node, the GUID that ibsim would give the next one.
    next_guids: FxHashMap<NodeType, u64>,
    identity: Identity,
}

impl<'a> Reader<'a> {
    fn read_line(&mut self, number: usize, line: &'a str) -> Result<(), Error> {
        let at = |cause| Error::at(number, cause);
        if let Some(port) = parse_port_line(line) {
            return self.add_port(number, port.map_err(at)?);
        }
        if let Some(header) = parse_header(line) {
            return self.add_node(number, header.map_err(at)?);
        }
        let is_setting = self.read_setting(number, line).map_err(at)?;
        if !is_setting && !is_heading(line) {
            self.log.read_line(number, line, &mut self.assembler.warnings);
        }
        Ok(())
    }

    /// Whether the line was a `key=value` with a known key.
    fn read_setting(&mut self, line: usize, text: &str) -> Result<bool, String> {
        let Some((key, rest)) = text::without_comment(text).split_once('=') else { return Ok(false) };
        let key = key.trim_end();
        let rest = rest.trim_start();
        let (value, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(rest.len()));
        let bad = || format!("{} is no value for {key}: is the file cut short?", excerpt(value));
        let guid = || value.parse::<Guid>().map_err(|_| bad());
        let preamble = &mut self.preamble;
        match key {
            "vendid" => {
                let id = number(value).and_then(|id| u32::try_from(id).ok());
                preamble.vendor_id = id.filter(|&id| id <= HIGHEST_VENDOR_ID).ok_or_else(bad)?;
            }
            "devid" => preamble.device_id = number(value).and_then(|id| id.try_into().ok()).ok_or_else(bad)?,
            "sysimgguid" => preamble.system_guid = guid()?,
            "switchguid" | "switchguids" | "caguid" | "hcaguids" | "rtguid" | "routerguid" => {
                preamble.guid = Some(guid()?);
                let inner = rest.trim_start().strip_prefix('(').and_then(|rest| rest.split_once(')'));
                preamble.in_parentheses = inner.and_then(|(inner, _)| inner.trim().parse().ok());
            }
            "width" | "speed" | "extspeed" => {
                self.default_masks.set(key, value);
                return Ok(true);
            }
            _ => return Ok(false),
        }
        preamble.line.get_or_insert(line);
        Ok(true)
    }

    fn add_node(&mut self, line: usize, header: Header<'a>) -> Result<(), Error> {
        let preamble = std::mem::take(&mut self.preamble);
        let id = Id::new(header.id);
        let is_switch = header.kind == NodeType::SWITCH;
        let given_guid = match id {
            // ibdiagnet puts the chassis into `switchguid=`, so the id comes first.
            Id::Hex(_, guid) if header.id.len() >= SHORTEST_GUID_ID => Some(guid),
            _ => preamble.in_parentheses.or(preamble.guid),
        };
        let guid = self.number_as_ibsim(&header, given_guid.or(id.guid()));
        let node = Node {
            system_guid: preamble.system_guid,
            vendor_id: preamble.vendor_id,
            device_id: preamble.device_id,
            enhanced_port0: is_switch && header.comment.after.contains("enhanced"),
            ..Node::new(header.kind, guid, description(&header, id).into(), header.port_count)
        };
        let node = self.assembler.add_node(Some(line), node)?;
        if let Some(first) = self.nodes.insert(id, node) {
            let what = given_guid.map_or_else(|| excerpt(header.id), |guid| format!("GUID {guid}"));
            let first = on_line(self.assembler.line_of(first));
            return Err(Error::at(line, format_args!("{what} is defined twice: here and {first}")));
        }
        if given_guid.is_none() {
            self.assembler.mark_guid_made_up(node);
            self.identity = Identity::Names;
        }
        if is_switch {
            let mut address = parse_address(header.comment.after).map_err(|cause| Error::at(line, cause))?;
            // The parentheses hold port 0's GUID only where the node's own stands before them.
            if preamble.guid == Some(guid) {
                address.guid = preamble.in_parentheses.filter(|&port_guid| port_guid != Guid(0));
            }
            self.assembler.add_address(Some(line), FilePort { node, number: 0 }, address);
        }
        self.current = Some(node);
        Ok(())
    }

    /// The node's GUID. ibsim counts on from the last node of its kind, and leaves room for an adapter's ports.
    fn number_as_ibsim(&mut self, header: &Header, known: Option<Guid>) -> Guid {
        let next = self.next_guids.entry(header.kind).or_insert(u64::from(header.kind.0) * IBSIM_GUIDS_PER_KIND);
        let guid = known.unwrap_or(Guid(*next));
        let port_guids = if header.kind == NodeType::SWITCH { 0 } else { u64::from(header.port_count) };
        *next = guid.0.wrapping_add(1 + port_guids);
        guid
    }

    fn add_port(&mut self, line: usize, port: PortLine<'a>) -> Result<(), Error> {
        let at = |cause| Error::at(line, cause);
        let node = match self.current {
            // A preamble belongs to a node whose header has yet to come.
            Some(node) if self.preamble.line.is_none() => node,
            _ => return Err(at("a port without the `Switch`, `Ca` or `Rt` line of its node above it".into())),
        };
        if self.pending.len() == MOST_PORTS {
            return Err(too_many_ports(Some(line)));
        }
        let from = FilePort { node, number: port.port };
        let comment = &port.comment;

        // The port's own address stands before the peer's description, and the peer's after it.
        let mut peer_address = Address { guid: port.peer_guid, ..Address::default() };
        if comment.description.is_some() {
            peer_address.lid = parse_address(comment.after).map_err(at)?.lid;
        }
        if !self.assembler.node(node).is_switch() {
            let own = if comment.description.is_some() { comment.before } else { comment.after };
            let address = Address { guid: port.guid, ..parse_address(own).map_err(at)? };
            self.assembler.add_address(Some(line), from, address);
        }

        let stated_rate = parse_rate(comment.after).unwrap_or_else(|cause| {
            self.assembler.warnings.push(Warning::at(line, cause));
            None
        });
        let rate =
            stated_rate.or_else(|| self.default_masks.with_options(port.options).with_options(comment.after).rate());
        let PortLine { peer_id, peer_port, .. } = port;
        self.pending.push(PendingCable { line, from, peer_id, peer_port, peer_address, rate });
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded<Topology>, Error> {
        if let Some(line) = self.preamble.line {
            return Err(Error::at(line, "the file is cut short: this record has no `Switch`, `Ca` or `Rt` line"));
        }
        for PendingCable { line, from, peer_id, peer_port, mut peer_address, rate } in self.pending {
            let &peer = self.nodes.get(&Id::new(peer_id)).ok_or_else(|| {
                Error::at(line, format_args!("the peer {} is never defined: is the file cut short?", excerpt(peer_id)))
            })?;
            let to = FilePort { node: peer, number: peer_port };
            self.assembler.add_cable(CableReport { line: Some(line), from, to, rate })?;
            // Parentheses after a switch's port hold a label.
            if self.assembler.node(peer).is_switch() {
                peer_address.guid = None;
            }
            self.assembler.add_address(Some(line), to, peer_address);
        }
        let (mut topology, mut warnings) = self.assembler.finish(OneSided::Refused)?;
        topology.identity = self.identity;
        self.log.apply(&mut topology, &mut warnings);
        Ok(warnings.attach_to(topology))
    }
}

/// In ibsim's short form, the id is the description.
fn description<'a>(header: &Header<'a>, id: Id) -> &'a str {
    if let Some(quoted) = header.comment.description {
        return quoted;
    }
    let bare = bare_description(header.comment.after);
    if id.guid().is_some() && !bare.is_empty() { bare } else { header.id }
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
