//! What must hold on every connected fabric.

use fabtop::routing::{self, Routes};
use fabtop::types::{Guid, Lid, Width};
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::routing::fabrics::{Site, in_turn, read_back, set_entry, shortest_paths};
use crate::routing::hidden::Restarted;
use crate::routing::walker::judge;

#[derive(Clone, Debug)]
struct Case {
    shape: String,
    lmc: u8,
    sharp: bool,
    /// Adapters with one or two ports, on any switches.
    odd_adapters: usize,
    /// Beside other cables, between any two switches, or from a switch to itself.
    odd_cables: usize,
    slow_cables: usize,
    /// The share of hosts that are off.
    off_percent: u8,
    seed: u64,
}

fn cases() -> impl Strategy<Value = Case> {
    let shapes = prop_oneof![
        (2..6, 1..5).prop_map(|(half, leaves)| format!("fat-tree2:{},{leaves}", half * 2)),
        (2..4, 1..5).prop_map(|(half, pods)| format!("fat-tree3:{},{pods}", half * 2)),
        (1..7, 1..4, 1..3, 1..3).prop_map(|(x, y, z, hosts)| format!("torus:{x},{y},{z},{hosts}")),
        (2..5, 3..4).prop_map(|(groups, half)| format!("dragonfly-plus:{groups},{}", half * 2)),
        (2..20, 2..6, 1..3).prop_map(|(switches, degree, hosts)| format!("random:{switches},{degree},{hosts}")),
    ];
    let rarely = |most: usize| prop_oneof![Just(0), 0..=most];
    let lmc = prop_oneof![Just(0), 0..=2_u8];
    let off_percent = prop_oneof![Just(0), 0..=90_u8];
    let oddities = (lmc, prop::bool::weighted(0.3), rarely(4), rarely(5), rarely(5), off_percent);
    (shapes, rarely(50), oddities, any::<u64>()).prop_map(|(shape, cut, oddities, seed)| {
        let (lmc, sharp, odd_adapters, odd_cables, slow_cables, off_percent) = oddities;
        let shape = format!("{shape},cut={cut},seed={seed}");
        Case { shape, lmc, sharp, odd_adapters, odd_cables, slow_cables, off_percent, seed }
    })
}

impl Case {
    fn build(&self) -> (Site, Rng) {
        let mut site = Site::new(&self.shape);
        let mut rng = Rng::with_seed(self.seed);
        let switches = site.switches();
        let any = |rng: &mut Rng| switches[rng.usize(..switches.len())];
        for _ in 0..self.odd_adapters {
            site.add_adapter("storage", &[any(&mut rng), any(&mut rng)][..rng.usize(1..=2)]);
        }
        for _ in 0..self.odd_cables {
            match rng.choice(site.switch_cables()) {
                Some(cable) if rng.bool() => site.link(cable.a.guid, cable.b.guid),
                _ => site.link(any(&mut rng), any(&mut rng)),
            }
        }
        for cable in rng.choose_multiple(site.switch_cables(), self.slow_cables) {
            site.slow_down(cable, if rng.bool() { Width::X1 } else { Width::X2 });
        }
        let off: Vec<_> = site.adapters().into_iter().skip(1).filter(|_| rng.u8(..100) < self.off_percent).collect();
        let site = site.without_nodes(&off);
        let site = if self.sharp { site.with_sharp_nodes() } else { site };
        (site.scrambled(&mut rng).with_lmc(self.lmc), rng)
    }
}

/// Sets some entries to any port, whether or not the switch has it.
fn garble(site: &Site, routes: &mut Routes, rng: &mut Rng) {
    let switches = site.switches();
    let top = site.fabric().top_lid();
    for _ in 0..1 << rng.u8(..9) {
        let port = if rng.u8(..10) == 0 { rng.u8(..) } else { rng.u8(..10) };
        set_entry(routes, switches[rng.usize(..switches.len())], Lid(rng.u32(..=top.0)), port);
    }
}

/// All but the manager's own adapter and its switch.
fn removable_nodes(site: &Site) -> Vec<Guid> {
    let origin = site.0.origin.unwrap();
    let (own_switch, _) = site.0.peers()[&origin];
    let nodes = site.0.nodes.iter().map(|node| node.guid);
    nodes.filter(|&node| node != origin.guid && node != own_switch.guid).collect()
}

/// The same few cases in every run, unless PROPTEST_CASES or PROPTEST_RNG_SEED asks for others.
fn config() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 32;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn cold_tables_are_sound_and_the_same_on_any_machine(case in cases()) {
        let (mut site, mut rng) = case.build();
        let routes = site.cold();
        rng.shuffle(&mut site.0.nodes);
        rng.shuffle(&mut site.0.cables);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rng.usize(1..6)).build().unwrap();
        prop_assert!(pool.install(|| site.cold()) == routes);
    }

    #[test]
    fn a_restart_keeps_the_tables(case in cases()) {
        let (site, _) = case.build();
        let routes = site.cold();
        prop_assert!(site.route(&read_back(&site.fabric(), &routes)) == routes);
    }

    #[test]
    fn tables_stay_sound_while_things_come_and_go(case in cases()) {
        let (site, mut rng) = case.build();
        let mut routes = site.cold();
        let others = removable_nodes(&site);
        for _ in 0..4 {
            let cables = rng.usize(..4);
            let nodes = rng.usize(..3);
            let now = site.without_cables(&rng.choose_multiple(site.switch_cables(), cables));
            let now = now.without_nodes(&rng.choose_multiple(others.iter().copied(), nodes));
            if rng.u8(..4) == 0 {
                routes.forget(rng.choice(now.switches()).unwrap());
            }
            routes = now.route(&routes);
            prop_assert!(now.route(&routes) == routes);
        }
    }

    #[test]
    fn a_restart_beside_a_silent_node_loses_no_route(case in cases()) {
        let (site, mut rng) = case.build();
        let silent = rng.choose_multiple(removable_nodes(&site), 1);
        let mut manager = Restarted::new(&site, &silent);
        manager.sweep(&site, &silent);
        prop_assert_eq!(manager.hidden_lids(), manager.missing_lids(&site));
        let figures = judge(&site.fabric(), &manager.real_tables, 0);
        prop_assert!(figures.is_sound(), "{figures:?}");
    }

    #[test]
    fn the_balance_returns_with_a_cable(case in cases()) {
        let (site, mut rng) = case.build();
        let fabric = site.fabric();
        let before = site.cold();
        let after = site.route(&site.without_cables(&rng.choose_multiple(site.switch_cables(), 1)).route(&before));
        if after != before && case.slow_cables == 0 {
            let before = judge(&fabric, &before, 300);
            let after = judge(&fabric, &after, 300);
            prop_assert!(after.bandwidth >= before.bandwidth * 0.97, "{before:?} {after:?}");
            prop_assert!(after.max_load * 10 <= before.max_load * 11, "{before:?} {after:?}");
        }
    }

    #[test]
    fn any_tables_can_be_taken_over(case in cases()) {
        let (site, mut rng) = case.build();
        let mut routes = shortest_paths(&site.fabric(), in_turn);
        site.route(&routes);
        garble(&site, &mut routes, &mut rng);
        site.route(&routes);
    }

    #[test]
    fn the_verifier_agrees_with_the_walker(case in cases()) {
        let (site, mut rng) = case.build();
        let fabric = site.fabric();
        let mut routes = shortest_paths(&fabric, in_turn);
        for _ in 0..3 {
            let verdict = routing::verify(&fabric, &routes);
            let figures = judge(&fabric, &routes, 0);
            prop_assert_eq!(verdict.lost_pairs, figures.lost as u64);
            prop_assert_eq!(!verdict.credit_loop.is_empty(), figures.credit_loop);
            prop_assert_eq!(verdict.max_load as usize, figures.max_load);
            garble(&site, &mut routes, &mut rng);
        }
    }
}
