//! What the verifier says of faulty tables.

use fabtop::model::fabric::{Fabric, PortRef};
use fabtop::routing::{Cause, NO_ROUTE, Routes, verify};
use fabtop::types::Lid;

use crate::routing::fabrics::{Site, in_turn, set_entry, shortest_paths};
use crate::routing::walker::{adapters, walk};

/// A small tree with sound tables, its last host's LID, and the way there from the first leaf.
fn tree() -> (Fabric, Routes, Lid, Vec<PortRef>) {
    let site = Site::new("fat-tree2:4");
    let fabric = site.fabric();
    let routes = site.cold();
    let adapters = adapters(&fabric);
    let path = walk(&fabric, &routes, adapters[0].0, adapters[7].1).unwrap();
    (fabric, routes, adapters[7].1, path)
}

#[test]
fn our_own_tables_pass() {
    for site in ["fat-tree2:12", "fat-tree3:8,cut=20", "torus:4,4,1,2", "torus:9,1,1,2", "random:20,3,2"].map(Site::new)
    {
        let verdict = verify(&site.fabric(), &site.cold());
        assert!(verdict.is_sound() && verdict.overloaded.is_empty(), "{verdict:?}");
    }
}

#[test]
fn a_missing_entry_is_named_with_the_pairs_that_it_loses() {
    let (fabric, mut routes, lid, path) = tree();
    set_entry(&mut routes, fabric[path[1].node].guid, lid, NO_ROUTE);
    let verdict = verify(&fabric, &routes);
    assert_eq!((verdict.is_sound(), verdict.lost_pairs, verdict.lost.len()), (false, 4, 1));
    let message = verdict.lost[0].describe(&fabric);
    for part in ["node00008", "from leaf000 and 3 other switches", "spine001 has no route"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_wrong_port_and_a_circle_are_told_apart() {
    let (fabric, sound, lid, path) = tree();
    let back = fabric[path[0]].peer.unwrap().number;
    for (at, port, cause) in
        [(0, 1, Cause::DeadEnd(1)), (0, 0, Cause::DeadEnd(0)), (0, 99, Cause::DeadEnd(99)), (1, back, Cause::Circles)]
    {
        let mut routes = sound.clone();
        set_entry(&mut routes, fabric[path[at].node].guid, lid, port);
        let lost = verify(&fabric, &routes).lost;
        assert_eq!((lost.len(), lost[0].lid, lost[0].from, lost[0].cause), (1, lid, path[0].node, cause));
    }
}

#[test]
fn a_spine_must_reach_a_host_that_no_leaf_sends_through_it() {
    let (fabric, mut routes, lid, path) = tree();
    let (idle, spine) = fabric.switches().find(|(id, switch)| switch.tier == 2 && *id != path[1].node).unwrap();
    set_entry(&mut routes, spine.guid, lid, NO_ROUTE);
    let verdict = verify(&fabric, &routes);
    assert_eq!((verdict.lost_pairs, verdict.lost[0].from), (1, idle));
}

#[test]
fn a_credit_loop_is_named_port_by_port() {
    let fabric = Site::new("torus:5,1,1,1").fabric();
    let verdict = verify(&fabric, &shortest_paths(&fabric, in_turn));
    let ring = &verdict.credit_loop;
    assert_eq!((verdict.is_sound(), verdict.lost_pairs, ring.len()), (false, 0, 5));
    assert!((0..5).all(|i| fabric[ring[i]].peer.unwrap().node == ring[(i + 1) % 5].node));
    assert_eq!(verdict.describe_credit_loop(&fabric).unwrap().matches(" -> ").count(), 5);
}

#[test]
fn a_link_that_takes_all_routes_is_overloaded() {
    let fabric = Site::new("fat-tree2:8").fabric();
    let verdict = verify(&fabric, &shortest_paths(&fabric, |_, _| 0));
    assert!(verdict.is_sound());
    assert_eq!((verdict.overloaded.len(), verdict.overloaded[0].routes, verdict.overloaded[0].fair), (16, 112, 28));
    assert!(verdict.overloaded.iter().all(|link| link.describe(&fabric).contains("spine000")));
}

#[test]
fn a_table_that_could_not_be_read_loses_nothing() {
    let (fabric, mut routes, _, path) = tree();
    routes.forget(fabric[path[1].node].guid);
    let verdict = verify(&fabric, &routes);
    assert_eq!((verdict.is_sound(), verdict.lost_pairs, verdict.unknown), (false, 0, vec![path[1].node]));
}
