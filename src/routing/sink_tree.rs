//! Follows one LID's entries from every switch. Those that deliver form a tree, whose root is the LID's egress.

use super::graph::{Destination, Graph, Hop};
use super::ids::SwitchId;
use crate::types::PortNumber;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Unknown,
    /// Also the mark of the walk under way, so a walk that meets itself is lost.
    Lost,
    Arrives,
}

/// One is reused for many LIDs, to save allocations.
pub struct SinkTree {
    /// Where each switch forwards to.
    pub hops: Vec<Hop>,
    /// The switches whose packets arrive: the roots, and then each after the one that it forwards to.
    arriving: Vec<SwitchId>,
    root_count: usize,
    fates: Vec<Fate>,
}

impl SinkTree {
    pub fn new(graph: &Graph) -> Self {
        Self {
            hops: vec![Hop::END; graph.switch_count()],
            arriving: Vec::new(),
            root_count: 0,
            fates: vec![Fate::Unknown; graph.switch_count()],
        }
    }

    /// Becomes the tree of `destination`.
    pub fn trace(&mut self, graph: &Graph, destination: &Destination, column: &[PortNumber]) {
        let hops = &mut self.hops[..];
        let fates = &mut self.fates[..];
        let arriving = &mut self.arriving;
        for ((switch, hop), &port) in (0..).map(SwitchId).zip(hops.iter_mut()).zip(column) {
            *hop = graph.hop(switch, port);
        }
        fates.fill(Fate::Unknown);
        arriving.clear();
        for egress in destination.egresses() {
            if column[egress.switch] == egress.port {
                fates[egress.switch] = Fate::Arrives;
                arriving.push(egress.switch);
            }
        }
        self.root_count = arriving.len();

        // Walks from each switch until it meets one whose fate is known, and shares that fate.
        for start in SwitchId::all(fates.len()) {
            let walk_start = arriving.len();
            let mut at = start;
            while fates.get(at.index()) == Some(&Fate::Unknown) {
                fates[at] = Fate::Lost;
                arriving.push(at);
                at = hops[at].to;
            }
            if at != SwitchId::NONE && fates[at] == Fate::Arrives {
                let walk = &mut arriving[walk_start..];
                walk.reverse();
                for &switch in walk.iter() {
                    fates[switch] = Fate::Arrives;
                }
            } else {
                arriving.truncate(walk_start);
            }
        }
    }

    /// The switches whose packets arrive by way of another switch, each after the one that it forwards to.
    pub fn forwarders(&self) -> &[SwitchId] {
        &self.arriving[self.root_count..]
    }

    /// Fills `passing` with how many senders' packets pass each switch on their way, given how many start at each.
    pub fn count_senders(&self, senders: impl Iterator<Item = u32>, passing: &mut Vec<u32>) {
        passing.clear();
        passing.extend(senders);
        for &switch in self.forwarders().iter().rev() {
            passing[self.hops[switch].to] += passing[switch];
        }
    }

    pub fn arrives(&self, from: SwitchId) -> bool {
        self.fates[from] == Fate::Arrives
    }

    pub fn all_arrive(&self) -> bool {
        self.arriving.len() == self.fates.len()
    }

    /// The switches that have cables to the destination, but no route.
    pub fn lost<'a>(&'a self, graph: &'a Graph, destination: &'a Destination) -> impl Iterator<Item = SwitchId> {
        let suspects = if self.all_arrive() { 0 } else { graph.switch_count() };
        SwitchId::all(suspects).filter(move |&switch| !self.arrives(switch) && graph.is_cabled_to(switch, destination))
    }
}
