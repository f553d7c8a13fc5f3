//! The quality of tables from cold.

use std::collections::BTreeSet;

use fabtop::formats::topology::Builder;
use fabtop::model::fabric::{Fabric, PortRef};
use fabtop::routing::{self, Routes};
use fabtop::types::{Lid, Width};
use fastrand::Rng;

use crate::routing::fabrics::{Site, in_turn, shortest_paths};
use crate::routing::walker::{adapters, judge, walk};

#[test]
fn a_complete_tree_has_one_lid_on_each_downward_channel_however_it_is_cabled() {
    for (shape, hosts_elsewhere) in
        [("fat-tree2:12", 66), ("fat-tree2:12,5", 24), ("fat-tree3:6", 51), ("fat-tree3:8,3", 44)]
    {
        for site in [Site::new(shape), Site::new(shape).scrambled(&mut Rng::with_seed(1))] {
            assert_eq!(judge(&site.fabric(), &site.cold(), 0).max_load, hosts_elsewhere, "{shape}");
        }
    }
}

#[test]
fn routes_on_a_tree_are_shortest() {
    for site in [Site::new("fat-tree3:6"), Site::new("fat-tree3:8,4,cut=5"), Site::new("dragonfly-plus:3,6")] {
        let fabric = site.fabric();
        let ours = site.cold();
        let shortest = shortest_paths(&fabric, in_turn);
        let adapters = adapters(&fabric);
        for (&(from, _), &(_, to)) in adapters.iter().flat_map(|from| adapters.iter().map(move |to| (from, to))) {
            let hops = |routes| walk(&fabric, routes, from, to).unwrap().len();
            assert_eq!(hops(&ours), hops(&shortest));
        }
    }
}

#[test]
fn imperfect_fabrics_beat_shortest_paths_taken_in_turn() {
    let sharp = Site::new("fat-tree2:12").with_sharp_nodes();
    let sites =
        ["fat-tree2:16,cut=10", "fat-tree3:8,cut=5", "dragonfly-plus:5,8,cut=5", "torus:4,4,2,2"].map(Site::new);
    for site in sites.into_iter().chain([sharp]) {
        let fabric = site.fabric();
        let ours = judge(&fabric, &site.cold(), 100);
        let plain = judge(&fabric, &shortest_paths(&fabric, in_turn), 100);
        // On the torus the plain routes can deadlock, and ours pay a little for avoiding that.
        let handicap = if plain.credit_loop { 0.98 } else { 1.0 };
        assert!(ours.bandwidth > plain.bandwidth * handicap && ours.max_load < plain.max_load, "{ours:?} {plain:?}");
    }
}

#[test]
fn the_lids_of_a_missing_cable_are_shared_among_the_others() {
    let site = Site::new("fat-tree2:16");
    let site = site.without_cables(&site.switch_cables()[..1]);
    // Eight LIDs of 120 routes each come down seven cables. Whole LIDs would put 240 on one.
    let figures = judge(&site.fabric(), &site.cold(), 0);
    assert!((138..=160).contains(&figures.max_load), "{figures:?}");
}

#[test]
fn a_slow_cable_gets_fewer_routes() {
    let mut site = Site::new("fat-tree2:16");
    let cable = site.switch_cables()[20];
    let routes_over = |site: &Site| {
        let fabric = site.fabric();
        let routes = site.cold();
        let adapters = adapters(&fabric);
        let ends = [fabric.find(cable.a).unwrap(), fabric.find(cable.b).unwrap()];
        let paths =
            adapters.iter().flat_map(|from| adapters.iter().flat_map(|to| walk(&fabric, &routes, from.0, to.1)));
        paths.filter(|path| path.iter().any(|exit| ends.contains(exit))).count()
    };
    let at_full_rate = routes_over(&site);
    site.slow_down(cable, Width::X1);
    assert!(routes_over(&site) * 3 <= at_full_rate, "{} of {at_full_rate}", routes_over(&site));
}

#[test]
fn parallel_cables_share_the_load() {
    let mut builder = Builder::new();
    let a = builder.switch("a", 9);
    let b = builder.switch("b", 9);
    for (switch, host) in [a, b].into_iter().cycle().zip(0..12) {
        let host = builder.host(&format!("host{host}"), 1);
        builder.link(host, switch);
    }
    for _ in 0..3 {
        builder.link(a, b);
    }
    let site = Site(builder.build());
    assert_eq!(judge(&site.fabric(), &site.cold(), 0).max_load, 6 * 6 / 3);
}

/// The different paths from the origin's leaf to the LIDs of the last host.
fn paths_to_one_port(site: &Site, lids: u32) -> BTreeSet<Vec<PortRef>> {
    let fabric = site.fabric();
    let routes = site.cold();
    let adapters = adapters(&fabric);
    let from = adapters[0].0;
    let base = adapters[adapters.len() - 1].1;
    (0..lids).map(|offset| walk(&fabric, &routes, from, Lid(base.0 + offset)).unwrap()).collect()
}

#[test]
fn a_ports_lids_take_different_paths() {
    let site = Site::new("fat-tree3:8,3");
    assert_eq!(paths_to_one_port(&site.clone().with_lmc(2), 4).len(), 4);
    let off: Vec<_> = site.adapters().chunks(4).flat_map(|leaf| leaf[1..].to_vec()).collect();
    assert_eq!(paths_to_one_port(&site.without_nodes(&off).with_lmc(1), 2).len(), 2);
}

#[test]
fn an_lmc_costs_the_base_lids_nothing() {
    for site in ["fat-tree2:8", "fat-tree3:6,cut=10", "torus:3,3,1,4"].map(Site::new) {
        let one = judge(&site.fabric(), &site.cold(), 20);
        let site = site.with_lmc(2);
        let four = judge(&site.fabric(), &site.cold(), 20);
        assert_eq!((four.bandwidth, four.max_load), (one.bandwidth, one.max_load * 4));
    }
}

#[test]
fn both_cores_give_the_tables_that_one_does() {
    // Enough LIDs for the search to be shared out.
    let site = Site::new("fat-tree2:200,16,cut=90");
    let fabric = site.fabric();
    let compute_with = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| routing::compute(&fabric, &Routes::default()).unwrap())
    };
    let routes = compute_with(1);
    assert_eq!(routes, compute_with(2));
    assert!(routing::verify(&fabric, &routes).is_sound());
}

#[test]
fn the_highest_port_numbers_are_routed() {
    let site = Site::new("fat-tree2:254,2,cut=50");
    assert!(site.cold().table(site.named("leaf000")).unwrap().iter().any(|&port| port > 250 && port != 255));
}

#[test]
fn two_adapters_back_to_back_need_no_tables() {
    let mut builder = Builder::new();
    let a = builder.host("a", 1);
    let b = builder.host("b", 1);
    builder.link(a, b);
    let fabric = Fabric::from_topology(&builder.build());
    let routes = routing::compute(&fabric, &Routes::default()).unwrap();
    assert!(routes.is_empty() && routing::verify(&fabric, &routes).is_sound());
}

#[test]
fn switches_without_any_host_reach_one_another() {
    let site = Site::new("torus:3,3,2,0");
    assert_eq!(site.cold().table(site.switches()[0]).unwrap().len(), 19);
}
