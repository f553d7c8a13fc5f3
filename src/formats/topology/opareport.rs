//! The XML that Omni-Path's opareport writes: `-o snapshot`, which is a whole fabric, and `-o topology`, which sites
//! keep as their cabling plan. A plan may name its nodes only by their descriptions.

use roxmltree::{Document, Node as Element};
use rustc_hash::{FxHashMap, FxHashSet};

use super::types::{Cable, EndPort, HIGHEST_LMC, Identity, MOST_NODES, MOST_PORTS, Node, Topology};
use crate::formats::error::Error;
use crate::formats::text;
use crate::types::{Guid, Lid, NodeType, PortId, PortNumber, Rate, Speed, Width};
use crate::wire::opa::port_info::width_of;

/// The GUIDs that are made up for nodes which have only a description count from here.
const FIRST_MADE_UP_GUID: u64 = 0x0200_0000_0000_0001;

/// As opareport prints them. 25g and 50g could also be twice the lanes at 12.5 Gb/s, which nobody runs.
const RATES: [(&str, Width, Speed); 6] = [
    ("100g", Width::X4, Speed::Opa25),
    ("75g", Width::X3, Speed::Opa25),
    ("50g", Width::X2, Speed::Opa25),
    ("37.5g", Width::X3, Speed::Opa12),
    ("25g", Width::X1, Speed::Opa25),
    ("12.5g", Width::X1, Speed::Opa12),
];

pub fn parse(text: &str) -> Result<Topology, Error> {
    let document = Document::parse(text.trim_start()).map_err(|why| {
        Error::at(why.pos().row as usize, format_args!("not well-formed XML: {}", text::excerpt(&why.to_string())))
    })?;
    let root = document.root_element();
    let mut reader = Reader::default();
    match root.tag_name().name() {
        "Snapshot" => reader.read_snapshot(root)?,
        "Report" | "Topology" => reader.read_plan(root)?,
        _ => return Err(fault(root, "expected the output of `opareport -o snapshot` or `opareport -o topology`")),
    }
    reader.finish(root)
}

#[derive(Default)]
struct Reader {
    topology: Topology,
    by_guid: FxHashMap<Guid, usize>,
    by_description: FxHashMap<String, Guid>,
    rates: FxHashMap<PortId, Rate>,
    cabled: FxHashSet<PortId>,
}

impl Reader {
    fn read_snapshot(&mut self, root: Element<'_, '_>) -> Result<(), Error> {
        for element in children(root, "Nodes").flat_map(|nodes| children(nodes, "Node")) {
            let guid = Guid(required(element, "NodeGUID")?);
            if self.by_guid.contains_key(&guid) {
                return Err(fault(element, format_args!("the node {guid} is listed twice")));
            }
            let mut node = node_of(element, guid)?;
            node.port_count = required(element, "NumPorts")?;
            for port in children(element, "PortInfo") {
                self.read_port(port, &mut node)?;
            }
            self.add(node);
        }
        for link in children(root, "Links").flat_map(|links| children(links, "Link")) {
            let a = self.known_port(link, "From")?;
            let b = self.known_port(link, "To")?;
            self.add_cable(link, Cable { a, b, rate: self.rates.get(&a).or(self.rates.get(&b)).copied() })?;
        }
        Ok(())
    }

    fn read_port(&mut self, element: Element<'_, '_>, node: &mut Node) -> Result<(), Error> {
        let number: PortNumber = required(element, "PortNum")?;
        if number > node.port_count || (number == 0 && node.kind != NodeType::SWITCH) {
            return Err(fault(element, format_args!("the node {} has no port {number}", node.guid)));
        }
        let mut widths = Vec::new();
        for name in ["LinkWidthActive_Int", "LinkWidthDowngradeTxActive_Int", "LinkWidthDowngradeRxActive_Int"] {
            widths.extend(optional::<u16>(element, name)?.filter(|&bit| bit != 0).map(width_of));
        }
        if let (Some(&width), Some(speed @ 1..16)) =
            (widths.iter().min(), optional::<u16>(element, "LinkSpeedActive_Int")?)
        {
            let speed = Speed::from_code(speed << Speed::OMNI_PATH_SHIFT);
            self.rates.insert(PortId { guid: node.guid, port: number }, Rate { width, speed });
        }
        if number == 0 || node.kind != NodeType::SWITCH {
            node.end_ports.push(EndPort {
                number,
                guid: optional(element, "GUID")?.map_or(node.guid, Guid),
                lid: Lid(optional(element, "LID")?.unwrap_or(0)),
                lmc: optional(element, "LMC")?.unwrap_or(0).min(HIGHEST_LMC),
            });
        }
        Ok(())
    }

    fn known_port(&self, link: Element<'_, '_>, end: &'static str) -> Result<PortId, Error> {
        let element = children(link, end).next().ok_or_else(|| fault(link, format_args!("a link needs <{end}>")))?;
        let id = PortId { guid: Guid(required(element, "NodeGUID")?), port: required(element, "PortNum")? };
        let node = self.by_guid.get(&id.guid).map(|&index| &self.topology.nodes[index]);
        if node.is_some_and(|node| (1..=node.port_count).contains(&id.port)) {
            Ok(id)
        } else {
            Err(fault(element, format_args!("no node has the port {id}")))
        }
    }

    fn read_plan(&mut self, root: Element<'_, '_>) -> Result<(), Error> {
        let groups =
            children(root, "Nodes").flat_map(|nodes| children(nodes, "FIs").chain(children(nodes, "Switches")));
        for element in groups.flat_map(|group| children(group, "Node")) {
            self.planned_node(element)?;
        }
        let summaries = children(root, "LinkSummary").chain(children(root, "ExternalLinkSummary"));
        for link in summaries.flat_map(|summary| children(summary, "Link")) {
            let ports: Vec<PortId> =
                children(link, "Port").map(|port| self.planned_port(port)).collect::<Result<_, _>>()?;
            let [a, b] = ports[..] else { return Err(fault(link, "a link needs two of <Port>")) };
            self.add_cable(link, Cable { a, b, rate: planned_rate(link)? })?;
        }
        Ok(())
    }

    /// Gives the node's place, and adds it if this is its first mention.
    fn planned_node(&mut self, element: Element<'_, '_>) -> Result<usize, Error> {
        let guid = match (optional(element, "NodeGUID")?, text_of(element, "NodeDesc")) {
            (Some(guid @ 1..), _) => Guid(guid),
            (_, Some(description)) => self.by_description.get(description).copied().unwrap_or_else(|| {
                self.topology.identity = Identity::Names;
                Guid(FIRST_MADE_UP_GUID + self.topology.nodes.len() as u64)
            }),
            _ => return Err(fault(element, "a node needs <NodeGUID> or <NodeDesc>")),
        };
        match self.by_guid.get(&guid) {
            Some(&index) => Ok(index),
            None => Ok(self.add(node_of(element, guid)?)),
        }
    }

    /// A plan does not say how many ports a node has, so it has those that are named.
    fn planned_port(&mut self, element: Element<'_, '_>) -> Result<PortId, Error> {
        let index = self.planned_node(element)?;
        let node = &mut self.topology.nodes[index];
        let is_switch = node.kind == NodeType::SWITCH;
        let number = if is_switch { required(element, "PortNum")? } else { optional(element, "PortNum")?.unwrap_or(1) };
        if number == 0 {
            return Err(fault(element, "port 0 takes no cable"));
        }
        node.port_count = node.port_count.max(number);
        if !is_switch {
            let guid = optional(element, "PortGUID")?.map_or(node.guid, Guid);
            node.end_ports.push(EndPort { number, guid, lid: Lid::NONE, lmc: 0 });
        }
        Ok(PortId { guid: node.guid, port: number })
    }

    fn add(&mut self, node: Node) -> usize {
        let index = self.topology.nodes.len();
        self.by_guid.insert(node.guid, index);
        self.by_description.entry(node.description.raw().into()).or_insert(node.guid);
        self.topology.nodes.push(node);
        index
    }

    fn add_cable(&mut self, link: Element<'_, '_>, cable: Cable) -> Result<(), Error> {
        if let Some(taken) = [cable.a, cable.b].into_iter().find(|&end| !self.cabled.insert(end)) {
            return Err(fault(link, format_args!("the port {taken} has two cables")));
        }
        self.topology.cables.push(cable);
        Ok(())
    }

    fn finish(mut self, root: Element<'_, '_>) -> Result<Topology, Error> {
        let nodes = &mut self.topology.nodes;
        if nodes.is_empty() {
            return Err(fault(
                root,
                "it has no nodes: write it with `opareport -o snapshot` or `opareport -o topology`",
            ));
        }
        if nodes.len() > MOST_NODES || nodes.iter().map(|node| usize::from(node.port_count)).sum::<usize>() > MOST_PORTS
        {
            return Err(fault(root, "it has more nodes or ports than any fabric"));
        }
        for node in nodes {
            node.port_count = node.port_count.max(1);
            if node.kind == NodeType::SWITCH && node.end_ports.is_empty() {
                node.end_ports.push(EndPort { number: 0, guid: node.guid, lid: Lid::NONE, lmc: 0 });
            }
        }
        Ok(self.topology)
    }
}

/// A node without its ports.
fn node_of(element: Element<'_, '_>, guid: Guid) -> Result<Node, Error> {
    let group = element.parent_element().map(|parent| parent.tag_name().name());
    let kind = match (text_of(element, "NodeType_Int").or(text_of(element, "NodeType")), group) {
        (Some("2" | "SW"), _) | (None, Some("Switches")) => NodeType::SWITCH,
        (Some("1" | "FI"), _) | (None, Some("FIs")) => NodeType::CA,
        _ => return Err(fault(element, "a node needs a <NodeType> of FI or SW")),
    };
    // The byte of SwitchInfo that holds EnhancedPort0.
    let flags: Option<u8> =
        children(element, "SwitchInfo").next().map(|info| optional(info, "U2")).transpose()?.flatten();
    Ok(Node {
        kind,
        guid,
        system_guid: optional(element, "SystemImageGUID")?.map_or(guid, Guid),
        vendor_id: optional(element, "VendorID")?.unwrap_or(0),
        device_id: optional(element, "DeviceID")?.unwrap_or(0),
        description: text_of(element, "NodeDesc").unwrap_or_default().into(),
        port_count: 0,
        enhanced_port0: flags.is_some_and(|flags| flags & 0x08 != 0),
        end_ports: Vec::new(),
    })
}

fn planned_rate(link: Element<'_, '_>) -> Result<Option<Rate>, Error> {
    let Some(given) = text_of(link, "Rate") else { return Ok(None) };
    let known = RATES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(given));
    let &(_, width, speed) =
        known.ok_or_else(|| fault(link, format_args!("{} is not a rate such as 100g", text::excerpt(given))))?;
    Ok(Some(Rate { width, speed }))
}

fn children<'a, 'input>(
    parent: Element<'a, 'input>,
    name: &'static str,
) -> impl Iterator<Item = Element<'a, 'input>> + use<'a, 'input> {
    parent.children().filter(move |child| child.has_tag_name(name))
}

fn text_of<'a>(parent: Element<'a, '_>, name: &'static str) -> Option<&'a str> {
    children(parent, name).next()?.text().map(str::trim).filter(|text| !text.is_empty())
}

fn optional<T: TryFrom<u64>>(parent: Element<'_, '_>, name: &'static str) -> Result<Option<T>, Error> {
    let Some(given) = text_of(parent, name) else { return Ok(None) };
    let number = text::number(given).and_then(|number| number.try_into().ok());
    number.map(Some).ok_or_else(|| fault(parent, format_args!("<{name}> cannot be {}", text::excerpt(given))))
}

fn required<T: TryFrom<u64>>(parent: Element<'_, '_>, name: &'static str) -> Result<T, Error> {
    optional(parent, name)?.ok_or_else(|| fault(parent, format_args!("<{name}> is missing")))
}

fn fault(element: Element<'_, '_>, why: impl std::fmt::Display) -> Error {
    Error::at(element.document().text_pos_at(element.range().start).row as usize, why)
}
