//! The summaries of routes, which must give just what a walk through the tables gives.

use std::sync::Arc;

use fabtop::engine::sa::admin::{Admin, Registrations};
use fabtop::engine::subnet::Subnet;
use fabtop::model::fabric::{Fabric, PortRef};
use fabtop::routing::Routes;
use fabtop::types::{Guid, Lid, Mtu, PortNumber, PortState, Width};

use crate::support::{Lab, Running};

/// The fabric and the tables of a sweep, to be spoiled before the SA gets them.
struct Swept {
    fabric: Fabric,
    routes: Routes,
    random: fastrand::Rng,
}

impl Swept {
    fn any_switch(&mut self) -> Guid {
        let switches: Vec<Guid> = self.fabric.switches().map(|(_, switch)| switch.guid).collect();
        self.random.choice(switches).unwrap()
    }

    fn any_cable_end(&mut self) -> PortRef {
        let cable = self.random.choice(self.fabric.cables()).unwrap();
        if self.random.bool() { cable.a } else { cable.b }
    }

    fn change_table(&mut self, change: impl FnOnce(&mut Vec<PortNumber>, &mut fastrand::Rng)) {
        let switch = self.any_switch();
        let mut table = self.routes.table(switch).unwrap_or(&[0]).to_vec();
        change(&mut table, &mut self.random);
        self.routes.insert(switch, table);
    }

    fn lose_a_route(&mut self) {
        self.change_table(|table, random| *random.choice(table).unwrap() = PortNumber::MAX);
    }

    /// The route may then circle, end at another port, or take a longer way.
    fn misdirect_a_route(&mut self) {
        self.change_table(|table, random| *random.choice(table).unwrap() = random.u8(..8));
    }

    fn write_half_a_table(&mut self) {
        self.change_table(|table, _| table.truncate(table.len().div_ceil(2)));
    }

    fn lose_a_table(&mut self) {
        let switch = self.any_switch();
        self.routes.forget(switch);
    }

    fn narrow_a_cable(&mut self) {
        let end = self.any_cable_end();
        self.fabric[end].rate.as_mut().unwrap().width = Width::X1;
    }

    fn lower_an_mtu(&mut self) {
        let end = self.any_cable_end();
        self.fabric[end].setup.mtu = Mtu::B1024;
    }

    fn deactivate_a_port(&mut self) {
        let end = self.any_cable_end();
        self.fabric[end].state = PortState::INIT;
    }
}

const DAMAGES: [fn(&mut Swept); 7] = [
    Swept::lose_a_route,
    Swept::misdirect_a_route,
    Swept::write_half_a_table,
    Swept::lose_a_table,
    Swept::narrow_a_cable,
    Swept::lower_an_mtu,
    Swept::deactivate_a_port,
];

/// Compares both ways of finding each path, and returns the share of the paths that needed no walk.
fn compare(manager: &Running, seed: u64, spoil: impl FnOnce(&mut Swept)) -> f64 {
    let whole = manager.parts.subnet.borrow().clone().unwrap();
    let random = fastrand::Rng::with_seed(seed);
    let mut swept = Swept { fabric: Fabric::clone(&whole.fabric), routes: Routes::clone(&whole.routes), random };
    spoil(&mut swept);
    let subnet = Subnet {
        fabric: Arc::new(swept.fabric),
        routes: Arc::new(swept.routes),
        prefix: whole.prefix,
        partitions: whole.partitions.clone(),
        boots: whole.boots.clone(),
    };
    let index = Admin::new(
        Arc::new(subnet),
        manager.parts.driver.clone(),
        manager.parts.settings.get(),
        &Registrations::default(),
        Default::default(),
        &Default::default(),
    )
    .index;

    let lids = (1..=whole.fabric.top_lid().0).map(Lid);
    let ends: Vec<_> = lids.filter_map(|lid| Some((lid, index.at_lid(lid)?))).collect();
    let mut looked_up = 0;
    for &(slid, from) in &ends {
        for &(dlid, to) in &ends {
            let walked = index.walk(from, slid, to, dlid);
            assert_eq!(index.round_trip(from, slid, to, dlid), walked, "seed {seed}, from {slid} to {dlid}");
            looked_up += u32::from(index.look_up(from, slid, to, dlid).is_some());
        }
    }
    f64::from(looked_up) / ends.len().pow(2) as f64
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn on_a_whole_fabric_most_paths_need_no_walk() {
    let lab = Lab::shape("fat-tree3:6");
    let share = compare(&lab.manager().await, 0, |_| {});
    assert!(share > 0.9, "{share}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_summary_never_differs_from_a_walk_on_damaged_and_mixed_fabrics() {
    for (shape, settings) in [("fat-tree3:4", ""), ("fat-tree2:4", "sm.lmc = 1")] {
        let lab = Lab::shape(shape);
        let manager = lab.manager_with(None, settings).await;
        let mut shares = Vec::new();
        for (seed, damage) in (0..70).zip(DAMAGES.into_iter().cycle()) {
            shares.push(compare(&manager, seed, |swept| {
                damage(swept);
                for _ in 0..seed % 3 {
                    swept.random.choice(DAMAGES).unwrap()(swept);
                }
            }));
        }
        // Otherwise the walk would only have been compared with itself.
        let mean = shares.iter().sum::<f64>() / shares.len() as f64;
        assert!(mean > 0.2, "{shape}: {shares:?}");
    }
}
