//! Explains the cables that do not match, with as few changes as will do.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::sides::{Label, Port, Sides};
use super::{Difference, End, Kind, Link};
use crate::types::PortId;

pub fn explain(sides: &Sides) -> Vec<Difference> {
    let Sides { expected, found, .. } = sides;
    let (lacking, surplus) = (BTreeSet::new(), (0..found.cables.len()).collect());
    let mut work = Work { sides, lacking, surplus, differences: Vec::new() };
    for (i, &([a, b], _)) in expected.cables.iter().enumerate() {
        work.lacking.insert(i);
        if found.peer(a) == Some(b) {
            work.settle(i, found.plugged[&a]);
        }
    }
    work.replaced();
    work.swapped();
    work.moved();
    work.missing_and_extra();
    work.differences
}

struct Work<'a> {
    sides: &'a Sides,
    /// Expected cables that are not yet explained.
    lacking: BTreeSet<usize>,
    /// Found ones that are not.
    surplus: BTreeSet<usize>,
    differences: Vec<Difference>,
}

impl Work<'_> {
    /// Takes a found cable for an expected one.
    fn settle(&mut self, expected: usize, found: usize) {
        self.lacking.remove(&expected);
        self.surplus.remove(&found);
        let (least, rate) = (self.sides.expected.cables[expected].1, self.sides.found.cables[found].1);
        if let Some(rate) = rate.filter(|&rate| !least.is_met_by(rate)) {
            let message = format!("{} runs at {rate} instead of {least}", self.found(found));
            self.report(Kind::Degraded, message, &[expected], &[found]);
        }
    }

    fn replaced(&mut self) {
        let mut cables = FxHashMap::default();
        for (i, &(ends, _)) in self.sides.found.cables.iter().enumerate().rev() {
            cables.extend(ends.map(|end| (end.0, (i, end))));
        }
        for (node, old) in &self.sides.replaced {
            let new = &self.sides.nodes[*node];
            let full = |label: &Label| match label.guid.filter(|guid| guid.to_string() != label.name.raw()) {
                Some(guid) => format!("{} ({guid})", label.name),
                None => label.name.to_string(),
            };
            let cable = cables.get(node);
            let peer = cable.filter(|_| !new.is_switch).and_then(|&(_, end)| self.sides.found.peer(end));
            let place = peer.map(|peer| format!(" on {}", self.end(peer))).unwrap_or_default();
            let message = format!("{} is now {}{place}", full(old), full(new));
            let found = Vec::from_iter(cable.map(|&(i, _)| self.found(i)));
            let mut expected = found.clone();
            for end in
                expected.iter_mut().flat_map(|link| [&mut link.a, &mut link.b]).filter(|end| end.guid == new.guid)
            {
                (end.guid, end.name) = (old.guid, old.name.clone());
            }
            self.push(Kind::Replaced, message, expected, found);
        }
    }

    /// Expected a-b and c-d, found a-d and c-b.
    fn swapped(&mut self) {
        let Sides { expected, found, .. } = self.sides;
        for one in self.lacking.clone() {
            let [b, a] = self.switch_first(expected.cables[one].0);
            let Some((d, c)) = found.peer(a).and_then(|d| Some((d, expected.peer(d)?))) else { continue };
            let other = expected.plugged[&d];
            if found.peer(c) == Some(b) && self.lacking.contains(&one) && self.lacking.contains(&other) {
                let now = [found.plugged[&a], found.plugged[&c]];
                let [a, b, c, d] = [a, b, c, d].map(|port| self.end(port));
                let message = format!("{a} is on {d} instead of {b}, and {c} is on {b} instead of {d}");
                self.report(Kind::Swapped, message, &[one, other], &now);
                self.settle(one, now[0]);
                self.settle(other, now[1]);
            }
        }
    }

    fn moved(&mut self) {
        let Sides { nodes, expected, found, .. } = self.sides;
        // What two cables have in common if they are one, surest first: an adapter's port, the two nodes, a port on a
        // cable between switches, or an adapter.
        let clues = |round: u8, ends: [Port; 2]| -> [Option<(usize, usize)>; 2] {
            let is_trunk = ends.iter().all(|end| nodes[end.0].is_switch);
            ends.map(|(node, port)| match round {
                0 => (!nodes[node].is_switch).then_some((node, port.into())),
                1 => Some((ends[0].0.min(ends[1].0), ends[0].0.max(ends[1].0))),
                2 => is_trunk.then_some((node, port.into())),
                _ => (!nodes[node].is_switch).then_some((node, 0)),
            })
        };
        let unseen = self.unseen();
        for round in 0..4 {
            let mut candidates = FxHashMap::<_, Vec<usize>>::default();
            for &i in self.surplus.iter().rev().filter(|i| !unseen.1.contains(i)) {
                for clue in clues(round, found.cables[i].0).into_iter().flatten() {
                    candidates.entry(clue).or_default().push(i);
                }
            }
            for was in &self.lacking - &unseen.0 {
                let ends = expected.cables[was].0;
                let sharing_port = ends.iter().filter_map(|end| found.plugged.get(end).copied());
                let alike = |&now: &usize| {
                    clues(round, found.cables[now].0)
                        .iter()
                        .flatten()
                        .any(|&clue| clues(round, ends).contains(&Some(clue)))
                };
                let now = sharing_port.filter(alike).find(|now| self.surplus.contains(now)).or_else(|| {
                    clues(round, ends).into_iter().flatten().find_map(|clue| {
                        let list = candidates.get_mut(&clue)?;
                        std::iter::from_fn(|| list.pop()).find(|now| self.surplus.contains(now))
                    })
                });
                if let Some(now) = now {
                    self.report(Kind::Moved, self.describe_move(was, now), &[was], &[now]);
                    self.settle(was, now);
                }
            }
        }
    }

    fn describe_move(&self, was: usize, now: usize) -> String {
        let Sides { expected, found, .. } = self.sides;
        let stayed = expected.cables[was].0.into_iter().find(|end| found.cables[now].0.contains(end));
        match stayed.and_then(|end| Some([end, found.peer(end)?, expected.peer(end)?])) {
            Some(ports) => {
                let [end, now, was] = ports.map(|port| self.end(port));
                format!("{end} is on {now} instead of {was}")
            }
            None => format!("{} is now {}", self.expected(was), self.found(now)),
        }
    }

    /// The lacking cables and the surplus ones that the other side may only have failed to see.
    fn unseen(&self) -> (BTreeSet<usize>, BTreeSet<usize>) {
        let Sides { nodes, expected, found, .. } = self.sides;
        let pick = |all: &BTreeSet<usize>, missed: Vec<bool>| {
            all.iter().zip(missed).filter(|(_, missed)| *missed).map(|(&i, _)| i).collect()
        };
        let lacking: Vec<_> = self.lacking.iter().map(|&i| expected.cables[i].0).collect();
        let surplus: Vec<_> = self.surplus.iter().map(|&i| found.cables[i].0).collect();
        (
            pick(&self.lacking, found.may_have_missed(nodes, &lacking)),
            pick(&self.surplus, expected.may_have_missed(nodes, &surplus)),
        )
    }

    fn missing_and_extra(&mut self) {
        let unseen = self.unseen();
        for i in std::mem::take(&mut self.lacking) {
            let link = self.expected(i);
            if unseen.0.contains(&i) {
                self.report(
                    Kind::Unknown,
                    format!("{link} may still be there: discovery did not get that far"),
                    &[i],
                    &[],
                );
            } else {
                let absent =
                    self.sides.expected.cables[i].0.into_iter().filter(|end| !self.sides.found.nodes.contains(&end.0));
                let absent: Vec<_> = absent.map(|(node, _)| self.sides.nodes[node].name.to_string()).collect();
                let note = match &absent[..] {
                    [] => String::new(),
                    [one] => format!(", and so is {one}"),
                    both => format!(", and so are {}", both.join(" and ")),
                };
                self.report(Kind::Missing, format!("{link} is missing{note}"), &[i], &[]);
            }
        }
        for i in std::mem::take(&mut self.surplus) {
            let (kind, what) = match unseen.1.contains(&i) {
                true => (Kind::Unknown, "may have been there: the earlier discovery did not get that far"),
                false => (Kind::Extra, "was not expected"),
            };
            self.report(kind, format!("{} {what}", self.found(i)), &[], &[i]);
        }
    }

    fn report(&mut self, kind: Kind, message: String, expected: &[usize], found: &[usize]) {
        let expected = expected.iter().map(|&i| self.expected(i)).collect();
        self.push(kind, message, expected, found.iter().map(|&i| self.found(i)).collect());
    }

    fn push(&mut self, kind: Kind, message: String, expected: Vec<Link>, found: Vec<Link>) {
        let mut ports = Vec::new();
        for end in found.iter().chain(&expected).flat_map(|link| [&link.a, &link.b]) {
            ports.extend(end.guid.map(|guid| PortId { guid, port: end.port }).filter(|id| !ports.contains(id)));
        }
        self.differences.push(Difference { kind, message, ports, expected, found });
    }

    fn switch_first(&self, [a, b]: [Port; 2]) -> [Port; 2] {
        if self.sides.nodes[b.0].is_switch && !self.sides.nodes[a.0].is_switch { [b, a] } else { [a, b] }
    }

    fn end(&self, (node, port): Port) -> End {
        let Label { guid, name, .. } = &self.sides.nodes[node];
        End { guid: *guid, name: name.clone(), port }
    }

    fn expected(&self, i: usize) -> Link {
        let (ends, least) = self.sides.expected.cables[i];
        let [a, b] = self.switch_first(ends).map(|port| self.end(port));
        Link {
            a,
            b,
            width: least.width.map(|width| width.to_string()),
            speed: least.speed.map(|speed| speed.to_string()),
        }
    }

    fn found(&self, i: usize) -> Link {
        let (ends, rate) = self.sides.found.cables[i];
        let [a, b] = self.switch_first(ends).map(|port| self.end(port));
        Link { a, b, width: rate.map(|rate| rate.width.to_string()), speed: rate.map(|rate| rate.speed.to_string()) }
    }
}
