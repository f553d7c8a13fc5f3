//! Explains the cables that do not match, with as few changes as will do.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::difference::{Difference, End, Kind, Link};
use super::extent::Extent;
use super::sides::{Cable, CableIndex, Label, NodeIndex, Port, Side, Sides};
use crate::types::PortId;

/// With the cables that were found in parts that the plan does not cover.
pub fn explain(sides: &Sides) -> (Vec<Difference>, Vec<[PortId; 2]>) {
    let mut explanation = Explanation {
        sides,
        lacking: (0..sides.expected.cables.len()).collect(),
        surplus: (0..sides.found.cables.len()).collect(),
        differences: Vec::new(),
    };
    explanation.unchanged();
    explanation.replaced();
    explanation.swapped();
    explanation.moved();
    explanation.missing();
    let cables_outside = explanation.pass_over_unplanned_parts();
    explanation.extra();
    (explanation.differences, cables_outside)
}

struct Explanation<'a> {
    sides: &'a Sides,
    /// Expected cables that are not yet explained.
    lacking: BTreeSet<CableIndex>,
    /// Found ones that are not.
    surplus: BTreeSet<CableIndex>,
    differences: Vec<Difference>,
}

/// What a lacking cable and a surplus one can have in common, if they are one cable that was moved.
#[derive(Clone, Copy)]
enum Likeness {
    AdapterPort,
    BothNodes,
    /// A port of a cable between switches.
    TrunkPort,
    Adapter,
}

/// The part of a cable that a [`Likeness`] looks at.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Clue {
    Port(Port),
    Node(NodeIndex),
    Nodes(NodeIndex, NodeIndex),
}

impl Likeness {
    const SUREST_FIRST: [Self; 4] = [Self::AdapterPort, Self::BothNodes, Self::TrunkPort, Self::Adapter];

    fn clues(self, nodes: &[Label], ends: [Port; 2]) -> Vec<Clue> {
        let [a, b] = ends;
        let on_adapters = ends.into_iter().filter(|end| !nodes[end.node].is_switch);
        let is_trunk = nodes[a.node].is_switch && nodes[b.node].is_switch;
        match self {
            Self::AdapterPort => on_adapters.map(Clue::Port).collect(),
            Self::BothNodes => vec![Clue::Nodes(a.node.min(b.node), a.node.max(b.node))],
            Self::TrunkPort if is_trunk => vec![Clue::Port(a), Clue::Port(b)],
            Self::TrunkPort => Vec::new(),
            Self::Adapter => on_adapters.map(|end| Clue::Node(end.node)).collect(),
        }
    }
}

impl Explanation<'_> {
    fn unchanged(&mut self) {
        let Sides { expected, found, .. } = self.sides;
        for (index, cable) in expected.cables.iter().enumerate() {
            let [a, b] = cable.ends;
            if found.peer(a) == Some(b) {
                self.pair(index, found.cable_at[&a]);
            }
        }
    }

    /// Takes a found cable for an expected one, and reports it if it is too slow.
    fn pair(&mut self, expected: CableIndex, found: CableIndex) {
        self.lacking.remove(&expected);
        self.surplus.remove(&found);
        let least = self.sides.expected.cables[expected].rate;
        if let Some(rate) = self.sides.found.cables[found].rate
            && !least.is_met_by(rate)
        {
            let message = format!("{} runs at {rate} instead of {least}", self.found_link(found));
            self.report(Kind::Degraded, message, &[expected], &[found]);
        }
    }

    fn replaced(&mut self) {
        let Sides { nodes, found, replaced, .. } = self.sides;
        let mut first_cabled_port = FxHashMap::<NodeIndex, Port>::default();
        for cable in &found.cables {
            for end in cable.ends {
                first_cabled_port.entry(end.node).or_insert(end);
            }
        }
        for (node, old) in replaced {
            let new = &nodes[*node];
            let port = first_cabled_port.get(node);
            let mut message = format!("{} is now {}", name_with_guid(old), name_with_guid(new));
            if !new.is_switch
                && let Some(peer) = port.and_then(|&port| found.peer(port))
            {
                message = format!("{message} on {}", self.end(peer));
            }
            let link = port.map(|port| self.found_link(found.cable_at[port]));
            let old_link = link.clone().map(|link| with_node_replaced(link, new, old));
            self.push(Kind::Replaced, message, Vec::from_iter(old_link), Vec::from_iter(link));
        }
    }

    /// Expected a-b and c-d, found a-d and c-b.
    fn swapped(&mut self) {
        let Sides { expected, found, .. } = self.sides;
        for a_b in self.lacking.clone() {
            let [b, a] = self.switch_first(expected.cables[a_b].ends);
            let Some(d) = found.peer(a) else { continue };
            let Some(c) = expected.peer(d) else { continue };
            let c_d = expected.cable_at[&d];
            if found.peer(c) == Some(b) && self.lacking.contains(&a_b) && self.lacking.contains(&c_d) {
                let a_d = found.cable_at[&a];
                let c_b = found.cable_at[&c];
                let message = format!("{}, and {}", self.instead(a, d, b), self.instead(c, b, d));
                self.report(Kind::Swapped, message, &[a_b, c_d], &[a_d, c_b]);
                self.pair(a_b, a_d);
                self.pair(c_d, c_b);
            }
        }
    }

    fn moved(&mut self) {
        let Sides { nodes, found, .. } = self.sides;
        let unseen_lacking = self.unseen_lacking();
        let unseen_surplus = self.unseen_surplus();
        for likeness in Likeness::SUREST_FIRST {
            // Each list is a stack, with its first cable on top.
            let mut candidates = FxHashMap::<Clue, Vec<CableIndex>>::default();
            for cable in (&self.surplus - &unseen_surplus).into_iter().rev() {
                for clue in likeness.clues(nodes, found.cables[cable].ends) {
                    candidates.entry(clue).or_default().push(cable);
                }
            }
            for was in &self.lacking - &unseen_lacking {
                if let Some(now) = self.find_moved(was, likeness, &mut candidates) {
                    self.report(Kind::Moved, self.describe_move(was, now), &[was], &[now]);
                    self.pair(was, now);
                }
            }
        }
    }

    /// A surplus cable that is like the lacking one, best of all one that is in one of its ports.
    fn find_moved(
        &self,
        lacking: CableIndex,
        likeness: Likeness,
        candidates: &mut FxHashMap<Clue, Vec<CableIndex>>,
    ) -> Option<CableIndex> {
        let Sides { nodes, expected, found, .. } = self.sides;
        let ends = expected.cables[lacking].ends;
        let clues = likeness.clues(nodes, ends);
        for end in ends {
            if let Some(&cable) = found.cable_at.get(&end)
                && self.surplus.contains(&cable)
                && likeness.clues(nodes, found.cables[cable].ends).iter().any(|clue| clues.contains(clue))
            {
                return Some(cable);
            }
        }
        for clue in clues {
            while let Some(cable) = candidates.get_mut(&clue).and_then(Vec::pop) {
                if self.surplus.contains(&cable) {
                    return Some(cable);
                }
            }
        }
        None
    }

    fn describe_move(&self, was: CableIndex, now: CableIndex) -> String {
        let Sides { expected, found, .. } = self.sides;
        let stayed = expected.cables[was].ends.into_iter().find(|end| found.cables[now].ends.contains(end));
        if let Some(end) = stayed
            && let Some(peer) = found.peer(end)
            && let Some(expected_peer) = expected.peer(end)
        {
            return self.instead(end, peer, expected_peer);
        }
        format!("{} is now {}", self.expected_link(was), self.found_link(now))
    }

    fn missing(&mut self) {
        let unseen = self.unseen_lacking();
        for cable in std::mem::take(&mut self.lacking) {
            let link = self.expected_link(cable);
            if unseen.contains(&cable) {
                let message = format!("{link} may still be there: discovery did not get that far");
                self.report(Kind::Unknown, message, &[cable], &[]);
                continue;
            }
            let message = match &self.absent_nodes(cable)[..] {
                [] => format!("{link} is missing"),
                [one] => format!("{link} is missing, and so is {one}"),
                both => format!("{link} is missing, and so are {}", both.join(" and ")),
            };
            self.report(Kind::Missing, message, &[cable], &[]);
        }
    }

    /// The names of the nodes at an expected cable's ends that the fabric lacks.
    fn absent_nodes(&self, cable: CableIndex) -> Vec<String> {
        let Sides { nodes, expected, found, .. } = self.sides;
        let absent = expected.cables[cable].ends.into_iter().filter(|end| !found.nodes.contains(&end.node));
        absent.map(|end| nodes[end.node].shown.clone()).collect()
    }

    fn pass_over_unplanned_parts(&mut self) -> Vec<[PortId; 2]> {
        if !self.sides.is_table {
            return Vec::new();
        }
        let Sides { nodes, found, .. } = self.sides;
        let extent = Extent::of(self.sides);
        let id = |port: Port| Some(PortId { guid: nodes[port.node].guid?, port: port.number });
        let outside = self.surplus.extract_if(.., |&cable| !extent.includes(found.cables[cable].ends));
        outside.map(|cable| found.cables[cable].ends).filter_map(|[a, b]| Some([id(a)?, id(b)?])).collect()
    }

    fn extra(&mut self) {
        let unseen = self.unseen_surplus();
        for cable in std::mem::take(&mut self.surplus) {
            let link = self.found_link(cable);
            if unseen.contains(&cable) {
                let message = format!("{link} may have been there: the earlier discovery did not get that far");
                self.report(Kind::Unknown, message, &[], &[cable]);
            } else {
                self.report(Kind::Extra, format!("{link} was not expected"), &[], &[cable]);
            }
        }
    }

    fn unseen_lacking(&self) -> BTreeSet<CableIndex> {
        self.unseen(&self.lacking, &self.sides.expected, &self.sides.found)
    }

    fn unseen_surplus(&self) -> BTreeSet<CableIndex> {
        self.unseen(&self.surplus, &self.sides.found, &self.sides.expected)
    }

    /// Of some cables of `side`, those that the `other` may only have failed to see.
    fn unseen<A, B>(&self, cables: &BTreeSet<CableIndex>, side: &Side<A>, other: &Side<B>) -> BTreeSet<CableIndex> {
        let ends: Vec<_> = cables.iter().map(|&cable| side.cables[cable].ends).collect();
        let missed = other.may_have_missed(&self.sides.nodes, &ends);
        cables.iter().zip(missed).filter(|(_, is_missed)| *is_missed).map(|(&cable, _)| cable).collect()
    }

    fn report(&mut self, kind: Kind, message: String, expected: &[CableIndex], found: &[CableIndex]) {
        let expected = expected.iter().map(|&cable| self.expected_link(cable)).collect();
        let found = found.iter().map(|&cable| self.found_link(cable)).collect();
        self.push(kind, message, expected, found);
    }

    fn push(&mut self, kind: Kind, message: String, expected: Vec<Link>, found: Vec<Link>) {
        let mut ports = Vec::new();
        for end in found.iter().chain(&expected).flat_map(|link| [&link.a, &link.b]) {
            let Some(guid) = end.guid else { continue };
            let port = PortId { guid, port: end.port };
            if !ports.contains(&port) {
                ports.push(port);
            }
        }
        self.differences.push(Difference { kind, message, ports, expected, found });
    }

    fn instead(&self, port: Port, peer: Port, expected_peer: Port) -> String {
        format!("{} is on {} instead of {}", self.end(port), self.end(peer), self.end(expected_peer))
    }

    fn switch_first(&self, [a, b]: [Port; 2]) -> [Port; 2] {
        if self.sides.nodes[b.node].is_switch && !self.sides.nodes[a.node].is_switch { [b, a] } else { [a, b] }
    }

    fn end(&self, port: Port) -> End {
        let Label { guid, name, shown, faceplate, .. } = &self.sides.nodes[port.node];
        let label = faceplate.and_then(|faceplate| faceplate.label(port.number));
        End { guid: *guid, name: name.clone(), port: port.number, label, shown: shown.clone() }
    }

    fn expected_link(&self, cable: CableIndex) -> Link {
        let Cable { ends, rate: least } = self.sides.expected.cables[cable];
        let [a, b] = self.switch_first(ends);
        let width = least.width.map(|width| width.to_string());
        let speed = least.speed.map(|speed| speed.to_string());
        Link { a: self.end(a), b: self.end(b), width, speed }
    }

    fn found_link(&self, cable: CableIndex) -> Link {
        let Cable { ends, rate } = self.sides.found.cables[cable];
        let [a, b] = self.switch_first(ends);
        let width = rate.map(|rate| rate.width.to_string());
        let speed = rate.map(|rate| rate.speed.to_string());
        Link { a: self.end(a), b: self.end(b), width, speed }
    }
}

fn name_with_guid(label: &Label) -> String {
    match label.guid {
        Some(guid) if !label.shown.ends_with(&guid.to_string()) => format!("{} ({guid})", label.shown),
        _ => label.shown.clone(),
    }
}

fn with_node_replaced(mut link: Link, node: &Label, replacement: &Label) -> Link {
    for end in [&mut link.a, &mut link.b] {
        if end.guid == node.guid {
            end.guid = replacement.guid;
            end.name = replacement.name.clone();
            end.shown = replacement.shown.clone();
        }
    }
    link
}
