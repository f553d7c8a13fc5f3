//! What a file claims, checked against itself and joined into a topology. Every form of file goes through this.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cable, EndPort, MOST_NODES, MOST_PORTS, Node, Topology};
use crate::formats::Error;
use crate::formats::error::Warnings;
use crate::formats::text::excerpt;
use crate::types::{Guid, Lid, PortId, PortNumber, Rate, Speed};

/// None in JSON, whose parser keeps no positions.
pub type Line = Option<usize>;

/// A node's place in the draft, and one of its ports.
pub type Place = (usize, PortNumber);

/// What one line says of a port's address.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Address {
    pub guid: Option<Guid>,
    pub lid: Option<Lid>,
    pub lmc: Option<u8>,
}

/// A cable as seen from one end.
pub struct Claim {
    pub line: Line,
    pub from: Place,
    pub to: Place,
    pub rate: Option<Rate>,
}

/// What it means if only one end mentions a cable.
#[derive(Clone, Copy, PartialEq)]
pub enum OneEnd {
    Fault,
    Doubt,
    Normal,
}

#[derive(Default)]
pub struct Draft {
    pub warnings: Warnings,
    nodes: Vec<Node>,
    lines: Vec<Line>,
    ports: usize,
    /// Nodes whose GUID is only a suggestion.
    made_up: FxHashSet<usize>,
    addresses: FxHashMap<Place, (Line, Address)>,
    claims: Vec<Claim>,
}

fn fault(line: Line, cause: String) -> Error {
    Error { file: None, line, cause }
}

fn on(line: Line) -> String {
    line.map_or_else(|| "elsewhere".into(), |line| format!("on line {line}"))
}

impl Draft {
    pub fn add_node(&mut self, line: Line, node: Node) -> Result<usize, Error> {
        if self.nodes.len() == MOST_NODES {
            return Err(fault(line, format!("more nodes than the limit of {MOST_NODES}")));
        }
        let ports = node.port_count;
        self.nodes.push(Node { port_count: 0, ..node });
        self.lines.push(line);
        self.grow(line, (self.nodes.len() - 1, ports))?;
        Ok(self.nodes.len() - 1)
    }

    /// Gives a node at least that port.
    pub fn grow(&mut self, line: Line, (node, port): Place) -> Result<(), Error> {
        let count = &mut self.nodes[node].port_count;
        self.ports += usize::from(port.saturating_sub(*count));
        *count = port.max(*count);
        if self.ports > MOST_PORTS {
            return Err(fault(line, format!("more ports than the limit of {MOST_PORTS}")));
        }
        Ok(())
    }

    pub fn node(&self, node: usize) -> (&Node, Line) {
        (&self.nodes[node], self.lines[node])
    }

    /// Lets the node take another GUID if the file gives this one away.
    pub fn mark_made_up(&mut self, node: usize) {
        self.made_up.insert(node);
    }

    /// Fills in what is not yet known of an end port. All ports of a switch share the address of port 0.
    pub fn add_address(&mut self, line: Line, (node, port): Place, address: Address) {
        let place = (node, if self.nodes[node].is_switch() { 0 } else { port });
        let (_, known) = self.addresses.entry(place).or_insert((line, address));
        known.guid = known.guid.or(address.guid);
        known.lid = known.lid.or(address.lid);
        known.lmc = known.lmc.or(address.lmc);
    }

    pub fn add_claim(&mut self, claim: Claim) -> Result<(), Error> {
        for (node, port) in [claim.from, claim.to] {
            let count = self.nodes[node].port_count;
            if !(1..=count).contains(&port) {
                let port = self.describe((node, port));
                return Err(fault(claim.line, format!("there is no {port}, whose ports are 1 to {count}")));
            }
        }
        if claim.from == claim.to {
            return Err(fault(claim.line, format!("{} is cabled to itself", self.describe(claim.from))));
        }
        if self.claims.len() == MOST_PORTS {
            return Err(fault(claim.line, format!("more ports than the limit of {MOST_PORTS}")));
        }
        self.claims.push(claim);
        Ok(())
    }

    pub fn finish(mut self, one_end: OneEnd) -> Result<(Topology, Warnings), Error> {
        self.settle_node_guids()?;
        let cables = self.join_claims(one_end)?;
        self.settle_end_ports()?;
        Ok((Topology { nodes: self.nodes, cables, ..Topology::default() }, self.warnings))
    }

    fn describe(&self, (node, port): Place) -> String {
        let Node { description, guid, .. } = &self.nodes[node];
        let name = excerpt(description.raw());
        if self.made_up.contains(&node) {
            format!("port {port} of {name}")
        } else {
            format!("port {port} of {name} ({guid})")
        }
    }

    fn settle_node_guids(&mut self) -> Result<(), Error> {
        let mut guids = Guids::default();
        for (i, node) in self.nodes.iter().enumerate().filter(|(i, _)| !self.made_up.contains(i)) {
            guids.claim(node.guid, self.lines[i], "GUID")?;
        }
        for (_, node) in self.nodes.iter_mut().enumerate().filter(|(i, _)| self.made_up.contains(i)) {
            node.guid = guids.make_up(node.guid);
        }
        for node in self.nodes.iter_mut().filter(|node| node.system_guid == Guid(0)) {
            node.system_guid = node.guid;
        }
        Ok(())
    }

    fn settle_end_ports(&mut self) -> Result<(), Error> {
        let switches = (0..self.nodes.len()).filter(|&node| self.nodes[node].is_switch());
        let cabled = self.claims.iter().flat_map(|claim| [claim.from, claim.to]);
        let cabled = cabled.filter(|&(node, _)| !self.nodes[node].is_switch());
        for place in switches.map(|node| (node, 0)).chain(cabled) {
            self.addresses.entry(place).or_default();
        }
        let mut addresses: Vec<_> = self.addresses.drain().collect();
        addresses.sort_unstable_by_key(|&(place, _)| place);

        let mut guids = Guids::default();
        for &(_, (line, address)) in &addresses {
            address.guid.map_or(Ok(()), |guid| guids.claim(guid, line, "port GUID"))?;
        }
        for ((node, number), (_, address)) in addresses {
            let node = &mut self.nodes[node];
            let guid = address.guid.unwrap_or_else(|| guids.make_up(Guid(node.guid.0.wrapping_add(number.into()))));
            let (lid, lmc) = (address.lid.unwrap_or_default(), address.lmc.unwrap_or_default());
            node.end_ports.push(EndPort { number, guid, lid, lmc });
        }
        Ok(())
    }

    fn join_claims(&mut self, one_end: OneEnd) -> Result<Vec<Cable>, Error> {
        // For each port, the cable in it.
        let mut plugged = FxHashMap::<Place, usize>::default();
        plugged.reserve(self.claims.len());
        let mut cables: Vec<(&Claim, Option<Rate>, bool)> = Vec::with_capacity(self.claims.len() / 2);
        for claim in &self.claims {
            let Some((taken, &i)) = [claim.from, claim.to].into_iter().find_map(|end| Some((end, plugged.get(&end)?)))
            else {
                plugged.extend([(claim.from, cables.len()), (claim.to, cables.len())]);
                cables.push((claim, claim.rate, false));
                continue;
            };
            let (first, rate, confirmed) = &mut cables[i];
            let is_reverse = (first.to, first.from) == (claim.from, claim.to);
            if !is_reverse && (first.from, first.to) != (claim.from, claim.to) {
                let peer = |claim: &Claim| self.describe(if claim.from == taken { claim.to } else { claim.from });
                let (port, here, there, line) = (self.describe(taken), peer(claim), peer(first), on(first.line));
                let cause = format!("the two ends disagree: {port} is cabled to {here} here, but to {there} {line}");
                return Err(fault(claim.line, cause));
            }
            if !is_reverse || *confirmed {
                self.warnings.push(fault(claim.line, format!("skipped: the same cable is {}", on(first.line))));
                continue;
            }
            *confirmed = true;
            *rate = match (claim.rate, *rate) {
                (Some(here), Some(there)) if here != there => {
                    let (rate, is_plausible) = reconcile(here, there);
                    if !is_plausible {
                        let cause = format!("the two ends disagree: {here} here, {there} {}", on(first.line));
                        self.warnings.push(fault(claim.line, format!("{cause}; taking {rate}")));
                    }
                    Some(rate)
                }
                (here, there) => here.or(there),
            };
        }

        for (claim, ..) in cables.iter().filter(|&&(.., confirmed)| !confirmed && one_end != OneEnd::Normal) {
            let (from, to) = (self.describe(claim.from), self.describe(claim.to));
            let cause = format!("{from} is cabled to {to}, but no line says so from that end: is the file cut short?");
            match one_end {
                OneEnd::Fault => return Err(fault(claim.line, format!("the two ends disagree: {cause}"))),
                _ => self.warnings.push(fault(claim.line, cause)),
            }
        }
        let id = |(node, port): Place| PortId { guid: self.nodes[node].guid, port };
        Ok(cables.into_iter().map(|(claim, rate, _)| Cable { a: id(claim.from), b: id(claim.to), rate }).collect())
    }
}

/// The rate of a cable whose ends report two, and whether a sound file can say so: FDR10 reads as QDR at an end that
/// does not answer the vendor's attribute.
fn reconcile(a: Rate, b: Rate) -> (Rate, bool) {
    let (slower, faster) = (a.speed.min(b.speed), a.speed.max(b.speed));
    let is_fdr10 = (slower, faster) == (Speed::Qdr, Speed::Fdr10);
    let rate = Rate { width: a.width.min(b.width), speed: if is_fdr10 { faster } else { slower } };
    (rate, is_fdr10 && a.width == b.width)
}

/// GUIDs that must be unique, with where each was given.
#[derive(Default)]
struct Guids {
    taken: FxHashMap<Guid, Line>,
    spare: u64,
}

impl Guids {
    /// Has the bit that marks a GUID as locally administered, which no vendor uses.
    const SPARES: u64 = 0x0200_0000_0000_0000;

    fn claim(&mut self, guid: Guid, line: Line, what: &str) -> Result<(), Error> {
        match self.taken.insert(guid, line) {
            Some(other) => {
                Err(fault(line.max(other), format!("{what} {guid} is defined twice: here and {}", on(line.min(other)))))
            }
            None => Ok(()),
        }
    }

    fn make_up(&mut self, mut wanted: Guid) -> Guid {
        loop {
            if let Entry::Vacant(slot) = self.taken.entry(wanted)
                && wanted != Guid(0)
            {
                slot.insert(None);
                return wanted;
            }
            self.spare += 1;
            wanted = Guid(Self::SPARES + self.spare);
        }
    }
}
