//! What becomes of the tables when the fabric changes, or has been another manager's.

use fabtop::model::fabric::Exclusion;
use fabtop::routing::{self, NO_ROUTE, Routes};
use fabtop::types::{Guid, Width};
use fastrand::Rng;

use crate::routing::fabrics::{Site, in_turn, read_back, set_entry, shortest_paths};
use crate::routing::walker::{adapters, judge, walk};

/// Of the routes between adapters that `before` still delivers, how many there are and how many `after` has moved.
fn moved(site: &Site, before: &Routes, after: &Routes) -> (usize, usize) {
    let fabric = site.fabric();
    let adapters = adapters(&fabric);
    let mut working = 0;
    let mut moved = 0;
    for &(from, _) in &adapters {
        for &(_, to) in &adapters {
            if let Some(old) = walk(&fabric, before, from, to)
                && let Some(new) = walk(&fabric, after, from, to)
            {
                working += 1;
                moved += usize::from(old != new);
            }
        }
    }
    (working, moved)
}

fn blocks(site: &Site, before: &Routes, after: &Routes) -> usize {
    routing::changes(&site.fabric(), before, after).iter().map(|change| change.blocks.len()).sum()
}

#[track_caller]
fn assert_balanced(site: &Site, routes: &Routes) {
    let ours = judge(&site.fabric(), routes, 200);
    let cold = judge(&site.fabric(), &site.cold(), 200);
    assert!(ours.bandwidth > cold.bandwidth * 0.98 && ours.max_load * 10 <= cold.max_load * 11, "{ours:?} {cold:?}");
}

#[test]
fn a_pulled_cable_moves_only_its_own_routes_and_its_return_brings_them_back() {
    for site in ["fat-tree2:12", "fat-tree3:6", "fat-tree3:6,cut=5", "dragonfly-plus:4,6"].map(Site::new) {
        let before = site.cold();
        for cable in site.switch_cables().into_iter().step_by(17) {
            let damaged = site.without_cables(&[cable]);
            let repaired = damaged.route(&before);
            assert_eq!(moved(&damaged, &before, &repaired).1, 0, "{cable:?}");
            assert_eq!(site.route(&repaired), before, "{cable:?}");
        }
    }
}

#[test]
fn a_pulled_cable_in_a_torus_moves_few_other_routes() {
    let site = Site::new("torus:4,4,2,2");
    let before = site.cold();
    for cable in site.switch_cables().into_iter().step_by(13) {
        let damaged = site.without_cables(&[cable]);
        let (good, moved) = moved(&damaged, &before, &damaged.route(&before));
        assert!(moved * 50 < good, "{moved} of {good}");
    }
}

#[test]
fn a_repair_writes_few_blocks_and_spreads_its_detours() {
    let site = Site::new("fat-tree3:12");
    let before = site.cold();
    let damaged = site.without_cables(&site.switch_cables()[100..101]);
    let repaired = damaged.route(&before);
    assert!(blocks(&damaged, &before, &repaired) * 10 < blocks(&site, &Routes::default(), &before));
    // Each channel had 426 routes at most, and a whole LID more would double that.
    assert!(judge(&damaged.fabric(), &repaired, 0).max_load < 600);
}

#[test]
fn the_balance_returns_after_cables_that_left_and_came_in_any_order() {
    for site in ["fat-tree2:12", "fat-tree3:6", "torus:3,3,2,3"].map(Site::new) {
        let mut rng = Rng::with_seed(1);
        let mut routes = site.cold();
        let mut cables = rng.choose_multiple(site.switch_cables(), 4);
        for gone in 1..=cables.len() {
            routes = site.without_cables(&cables[..gone]).route(&routes);
        }
        while !cables.is_empty() {
            cables.remove(0);
            routes = site.without_cables(&cables).route(&routes);
        }
        assert_balanced(&site, &routes);
    }
}

#[test]
fn a_switch_that_returns_gets_its_routes_back() {
    let site = Site::new("fat-tree3:6");
    let before = site.cold();
    for switch in ["core01-01", "spine02-00", "leaf03-01"].map(|name| site.named(name)) {
        let damaged = site.without_nodes(&[switch]);
        let mut routes = damaged.route(&before);
        assert_eq!(moved(&damaged, &before, &routes).1, 0);
        routes.forget(switch);
        assert_eq!(site.route(&routes), before);
    }
}

#[test]
fn a_host_that_comes_and_goes_moves_no_other_route() {
    let site = Site::new("fat-tree3:6");
    let before = site.cold();
    let without = site.without_nodes(&[site.named("node00020")]);
    let during = without.route(&before);
    let after = site.route(&during);
    assert_eq!([moved(&without, &before, &during).1, moved(&without, &before, &after).1], [0, 0]);
    assert_balanced(&site, &after);
}

#[test]
fn a_cluster_that_boots_host_by_host_ends_up_balanced() {
    for site in ["fat-tree2:12", "fat-tree3:6", "torus:3,3,1,4"].map(Site::new) {
        let mut off: Vec<Guid> = site.adapters().split_off(1);
        Rng::with_seed(1).shuffle(&mut off);
        let mut routes = Routes::default();
        for still_off in (0..=off.len()).rev().step_by(3).chain([0]) {
            routes = site.without_nodes(&off[..still_off]).route(&routes);
        }
        let ours = judge(&site.fabric(), &routes, 200);
        let cold = judge(&site.fabric(), &site.cold(), 200);
        assert!(ours.bandwidth > cold.bandwidth * 0.97 && ours.max_load < cold.max_load * 3 / 2, "{ours:?} {cold:?}");
    }
}

#[test]
fn a_repair_does_not_wait_for_the_balance_over_a_new_cable() {
    let site = Site::new("fat-tree2:12");
    let old = site.switch_cables()[3];
    let new = site.switch_cables()[40];
    let before = site.without_cables(&[new]).cold();
    let after = site.without_cables(&[old]);
    let repair = routing::compute(&after.fabric(), &before).unwrap();
    assert!(repair.is_provisional() && judge(&after.fabric(), &repair, 0).is_sound());
    assert_eq!(moved(&after, &before, &repair).1, 0);
    assert_balanced(&after, &after.route(&repair));
}

#[test]
fn routes_leave_a_cable_that_slows_down_and_come_back_when_it_recovers() {
    let site = Site::new("fat-tree2:12");
    let before = site.cold();
    let mut degraded = site.clone();
    degraded.slow_down(site.switch_cables()[9], Width::X1);
    let during = degraded.route(&before);
    assert!(moved(&site, &before, &during).1 > 0);
    assert_eq!(site.route(&during), before);
}

#[test]
fn sound_tables_of_another_manager_are_kept_though_ours_would_be_better() {
    let site = Site::new("fat-tree3:6");
    let theirs = shortest_paths(&site.fabric(), in_turn);
    assert!(judge(&site.fabric(), &theirs, 50).bandwidth < judge(&site.fabric(), &site.cold(), 50).bandwidth);
    assert_eq!(site.route(&theirs), theirs);
}

#[test]
fn a_takeover_rewrites_only_the_wrong_entry() {
    let site = Site::new("fat-tree3:8");
    let fabric = site.fabric();
    let leaf = site.named("leaf02-01");
    let mut theirs = shortest_paths(&fabric, in_turn);
    set_entry(&mut theirs, leaf, adapters(&fabric)[100].1, NO_ROUTE);
    let changes = routing::changes(&fabric, &theirs, &site.route(&theirs));
    assert_eq!(
        changes.iter().map(|change| (fabric[change.switch].guid, change.blocks.len())).collect::<Vec<_>>(),
        [(leaf, 1)]
    );
}

#[test]
fn a_takeover_opens_a_credit_loop() {
    let site = Site::new("torus:5,5,1,2");
    let theirs = shortest_paths(&site.fabric(), in_turn);
    assert!(judge(&site.fabric(), &theirs, 0).credit_loop);
    assert_balanced(&site, &site.route(&theirs));
}

#[test]
fn a_cable_that_returned_while_no_manager_ran_is_used_again() {
    let site = Site::new("fat-tree3:6");
    let before = site.cold();
    let repaired = site.without_cables(&site.switch_cables()[30..31]).route(&before);
    assert_eq!(site.route(&read_back(&site.fabric(), &repaired)), before);
}

#[test]
fn the_balance_returns_when_an_exclusion_ends() {
    let site = Site::new("fat-tree2:12");
    let before = site.cold();
    let mut fabric = site.fabric();
    let leaf = site.named("leaf003");
    let uplinks = site.switch_cables().into_iter().filter(|cable| cable.a.guid == leaf);
    for uplink in uplinks.skip(1) {
        let spine_port = fabric.find(uplink.b).unwrap();
        fabric[spine_port].excluded = Some(Box::new(Exclusion {
            until: None,
            reason: fabtop::model::fabric::ExclusionReason::SwitchNotProgrammed,
        }));
    }
    let during = routing::compute(&fabric, &before).unwrap();
    assert_eq!(judge(&fabric, &during, 0).max_load, 396);

    let mut unprogrammed = during.clone();
    unprogrammed.forget(leaf);
    for held in [during, unprogrammed] {
        assert_eq!(judge(&site.fabric(), &site.route(&held), 0).max_load, 66);
    }
}
