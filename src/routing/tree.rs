//! Follows one LID's entries from every switch. Those that deliver form a tree.

use super::graph::{Exit, Graph, NONE, Target};
use crate::types::PortNumber;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Unknown,
    /// Also the mark of the walk under way, so a walk that meets itself is lost.
    Lost,
    Arrives,
}

pub struct Tree {
    /// The switches whose packets arrive, each after the one that it forwards to.
    pub order: Vec<u32>,
    /// Where each switch forwards to. For the target's own that is nowhere.
    pub exits: Vec<Exit>,
    fates: Vec<Fate>,
}

impl Tree {
    pub fn new(graph: &Graph) -> Self {
        let switches = graph.len();
        Self { order: Vec::new(), exits: vec![Exit::NOWHERE; switches], fates: vec![Fate::Unknown; switches] }
    }

    pub fn follow(&mut self, graph: &Graph, target: &Target, column: &[PortNumber]) {
        let (exits, fates, order) = (&mut self.exits[..], &mut self.fates[..], &mut self.order);
        for ((switch, exit), &port) in (0..).zip(exits.iter_mut()).zip(column) {
            *exit = graph.exit(switch, port);
        }
        fates.fill(Fate::Unknown);
        order.clear();
        if column[target.switch as usize] == target.port {
            fates[target.switch as usize] = Fate::Arrives;
            order.push(target.switch);
        }
        for start in 0..fates.len() as u32 {
            let (known, mut at) = (order.len(), start);
            while fates.get(at as usize) == Some(&Fate::Unknown) {
                fates[at as usize] = Fate::Lost;
                order.push(at);
                at = exits[at as usize].to;
            }
            if at != NONE && fates[at as usize] == Fate::Arrives {
                order[known..].reverse();
                order[known..].iter().for_each(|&switch| fates[switch as usize] = Fate::Arrives);
            } else {
                order.truncate(known);
            }
        }
    }

    /// Fills `passing` with how many senders' packets pass each switch on their way to the target.
    pub fn count_senders(&self, graph: &Graph, passing: &mut Vec<u32>) {
        passing.clear();
        passing.extend(graph.switches.iter().map(|switch| switch.senders));
        for &switch in self.order.iter().skip(1).rev() {
            passing[self.exits[switch as usize].to as usize] += passing[switch as usize];
        }
    }

    pub fn arrives(&self, from: u32) -> bool {
        self.fates[from as usize] == Fate::Arrives
    }

    /// The switches that have a path to the target, but no route.
    pub fn lost<'a>(&'a self, graph: &'a Graph, target: &Target) -> impl Iterator<Item = u32> + 'a {
        let island = graph.switches[target.switch as usize].island;
        let suspects = if self.order.len() == graph.len() { 0 } else { graph.len() as u32 };
        (0..suspects).filter(move |&switch| !self.arrives(switch) && graph.switches[switch as usize].island == island)
    }
}
