//! Makes the tables that switches hold sound again, changing as little as it can.

use std::collections::VecDeque;

use fastrand::Rng;

use super::draft::Draft;
use super::graph::{Graph, Target};
use super::levels::Levels;
use super::ranks::Ranks;
use super::search::{Impasse, Terms};
use super::shave::shave;
use super::tables::NO_ROUTE;
use super::tree::Tree;
use crate::types::PortNumber;

/// The price of changing one more entry of a broken route. It is well under a hop, so that routes stay short.
const CHANGE: f32 = 0.2;
/// The rising price of a turn against the order of the channels, while that order adapts to the new routes.
const BREACHES: [f32; 6] = [1.5, 2.0, 3.0, 5.0, 10.0, 30.0];

/// Gives every switch a route to the `broken` LIDs, and opens any credit loop.
pub fn mend(draft: &mut Draft, levels: &Levels, broken: &[&Target], held: &[&[PortNumber]]) -> Result<(), Impasse> {
    let graph = draft.graph;
    let data: Vec<&Target> = broken.iter().copied().filter(|target| target.carries_data()).collect();
    if !draft.is_in_order() && draft.traffic.credit_loop(graph).is_none() {
        draft.ranks.admit(graph, &draft.traffic);
    }
    draft.reroute(&data, Terms { breach: BREACHES[0], change: CHANGE, keep: true })?;
    if !draft.is_in_order() {
        restore_order(draft, levels)?;
    }
    let mut tree = Tree::new(graph);
    for target in broken {
        connect(graph, target, &mut tree, draft.columns.get_mut(target.lid));
    }
    // Entries that must be written anyway can as well spread the detours.
    shave(draft, &data, |target, switch, port| held[switch as usize].get(target.lid.index()) != Some(&port));
    Ok(())
}

/// First tries to find an order near the present one. That can fail, whereas one that protects a spanning tree cannot.
fn restore_order(draft: &mut Draft, levels: &Levels) -> Result<(), Impasse> {
    let graph = draft.graph;
    let all = graph.data_targets();
    let mut rng = Rng::with_seed(0);
    let mut negotiate = |draft: &mut Draft, lifelines: &[bool]| {
        for breach in BREACHES {
            if draft.traffic.credit_loop(graph).is_none() {
                draft.ranks.admit(graph, &draft.traffic);
                return Ok(());
            }
            draft.ranks.adapt(graph, &draft.traffic, lifelines, &mut rng);
            draft.reroute(&draft.out_of_order(&all), Terms { breach, change: CHANGE, keep: true })?;
        }
        draft.reroute(&draft.out_of_order(&all), Terms { keep: true, ..Terms::strict(CHANGE) })
    };
    negotiate(draft, &vec![false; graph.channels.len()]).or_else(|Impasse| {
        draft.ranks = Ranks::up_down(graph, levels);
        negotiate(draft, &levels.spanning_tree(graph))
    })
}

/// Joins lost switches to the nearest that are not. They send only management packets, so any way will do.
fn connect(graph: &Graph, target: &Target, tree: &mut Tree, column: &mut [PortNumber]) {
    column[target.switch as usize] = target.port;
    tree.follow(graph, target, column);
    let mut joined: Vec<bool> = (0..graph.len() as u32).map(|switch| tree.arrives(switch)).collect();
    let mut hops = vec![0; graph.len()];
    for &switch in tree.order.iter().skip(1) {
        hops[switch as usize] = hops[tree.exits[switch as usize].to as usize] + 1;
    }
    let ways_out = tree.lost(graph, target).flat_map(|switch| graph.leaving(switch));
    let mut ways: Vec<_> = ways_out.filter(|way| joined[way.to as usize]).collect();
    // A switch whose own entry is the fault goes first, as that may mend those behind it.
    ways.sort_by_key(|way| (graph.exit(way.from, column[way.from as usize]).leads_on(), hops[way.to as usize]));
    let mut ways = VecDeque::from(ways);
    while let Some(way) = ways.pop_front() {
        if std::mem::replace(&mut joined[way.from as usize], true) {
            continue;
        }
        column[way.from as usize] = way.port;
        for back in graph.leaving(way.from).iter().map(|out| &graph.channels[out.back as usize]) {
            match joined[back.from as usize] {
                true => {}
                false if column[back.from as usize] == back.port => ways.push_front(back),
                false => ways.push_back(back),
            }
        }
    }
    column.iter_mut().zip(joined).filter(|(_, joined)| !joined).for_each(|(port, _)| *port = NO_ROUTE);
}
