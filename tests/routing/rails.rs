//! Routes within the rails of a GPU cluster.

use std::collections::BTreeMap;

use fabtop::model::fabric::{Fabric, NodeId, PortRef};
use fabtop::routing::{self, Routes};

use crate::routing::fabrics::Site;
use crate::routing::walker::{adapters, judge, walk};

/// Five units of eight hosts with four rails. A leaf has eight cables up, and each carries 32 routes of its rail.
const CLUSTER: &str = "rails:5,8,4";

fn rail_of(fabric: &Fabric, leaf: NodeId) -> Option<&str> {
    fabric[leaf].description.raw().rsplit('-').next()
}

/// The most routes within rails on one channel, and the most of those from one leaf to one other leaf's different LIDs.
fn busiest_channels(site: &Site, routes: &Routes) -> (usize, usize) {
    let fabric = site.fabric();

    let adapters = adapters(&fabric);
    let mut in_rails = BTreeMap::<PortRef, usize>::new();
    let mut in_pairs = BTreeMap::<_, usize>::new();
    for &(from, _) in &adapters {
        for &(leaf, lid) in adapters.iter().filter(|&&(leaf, _)| rail_of(&fabric, leaf) == rail_of(&fabric, from)) {
            for channel in walk(&fabric, routes, from, lid).unwrap() {
                *in_rails.entry(channel).or_default() += 1;
                *in_pairs.entry((from, leaf, channel)).or_default() += 1;
            }
        }
    }
    (in_rails.into_values().max().unwrap(), in_pairs.into_values().max().unwrap() / 8)
}

#[test]
fn on_a_whole_cluster_no_two_routes_between_two_leaves_meet() {
    let site = Site::new(CLUSTER);
    assert_eq!(busiest_channels(&site, &site.cold()), (32, 1));
}

#[test]
fn a_missing_cables_share_of_its_rail_is_spread_from_cold_and_after_a_repair() {
    let site = Site::new(CLUSTER);
    let whole = site.cold();
    for cable in site.switch_cables().into_iter().step_by(23) {
        let damaged = site.without_cables(&[cable]);
        // Routes come in eights, so 40 is the least that seven cables allow, and eight LIDs need one cable twice.
        assert_eq!(busiest_channels(&damaged, &damaged.cold()), (40, 2), "{cable:?}");
        let repaired = damaged.route(&whole);
        assert_eq!(busiest_channels(&damaged, &repaired), (40, 2), "{cable:?}");
        assert_eq!(site.route(&repaired), whole, "{cable:?}");
    }
}

/// By the host's place on its leaf, how many routes from a leaf of the same rail meet another between those two leaves.
fn sharing_by_place(site: &Site) -> Vec<usize> {
    let fabric = site.fabric();
    let routes = site.cold();
    let mut adapters = adapters(&fabric);
    adapters.sort_by_key(|&(_, lid)| fabric[fabric.port_at(lid).unwrap()].peer);
    let leaves: Vec<_> = adapters.chunk_by(|a, b| a.0 == b.0).collect();
    let mut sharing = vec![0; leaves[0].len()];
    for to in &leaves {
        for from in
            leaves.iter().map(|hosts| hosts[0].0).filter(|&from| rail_of(&fabric, from) == rail_of(&fabric, to[0].0))
        {
            let paths: Vec<_> = to.iter().map(|&(_, lid)| walk(&fabric, &routes, from, lid).unwrap()).collect();
            let is_shared = |channel| paths.iter().filter(|path| path.contains(channel)).count() > 1;
            for (count, path) in sharing.iter_mut().zip(&paths) {
                *count += usize::from(path.iter().any(is_shared));
            }
        }
    }
    sharing
}

#[test]
fn the_routes_that_must_share_are_mostly_those_to_a_leafs_last_hosts() {
    let site = Site::new("rails:4,16,4");
    let missing: Vec<_> = site.switch_cables().into_iter().step_by(37).collect();
    let sharing = sharing_by_place(&site.without_cables(&missing));
    let (first, last) = sharing.split_at(sharing.len() / 2);
    assert!(first.iter().sum::<usize>() * 2 < last.iter().sum(), "{sharing:?}");
}

#[test]
fn rails_are_levelled_once_and_after_the_repair() {
    let site = Site::new(CLUSTER);
    let fabric = site.without_cables(&site.switch_cables()[9..10]).fabric();
    let repair = routing::compute(&fabric, &site.cold()).unwrap();
    let levelled = routing::compute(&fabric, &repair).unwrap();
    assert!(repair.may_improve() && !levelled.may_improve());
    assert_eq!(routing::compute(&fabric, &levelled).unwrap(), levelled);
}

#[test]
fn levelling_rails_never_costs_other_traffic_much() {
    for (shape, every) in [("rails:6,8,2", 7), ("rails:10,6,2", 5), (CLUSTER, 11)] {
        let site = Site::new(shape);
        let cut: Vec<_> = site.switch_cables().into_iter().step_by(every).collect();
        let fabric = site.without_cables(&cut).fabric();
        let repair = routing::compute(&fabric, &site.cold()).unwrap();
        let levelled = routing::compute(&fabric, &repair).unwrap();
        let before = judge(&fabric, &repair, 200).bandwidth;
        let after = judge(&fabric, &levelled, 200).bandwidth;
        assert!(after > before * 0.985, "{shape}: {before} to {after}");
    }
}
