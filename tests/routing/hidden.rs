//! A manager starts while some node forwards but does not answer, so that its model lacks that node.

use fabtop::model::fabric::Fabric;
use fabtop::routing::{self, Routes};
use fabtop::types::{Guid, Lid, PortId, PortState};

use crate::routing::fabrics::{Site, read_back};
use crate::routing::walker::{judge, walk};

/// What a manager knows of a site, and what the switches there really hold.
pub struct Restarted {
    model: Fabric,
    held: Routes,
    /// With the tables of the switches that the manager cannot see.
    pub real_tables: Routes,
}

impl Restarted {
    pub fn new(site: &Site, silent: &[Guid]) -> Self {
        let model = site.fabric_hiding(silent);
        let real_tables = site.cold();
        Self { held: read_back(&model, &real_tables), model, real_tables }
    }

    /// Routes what can be seen of `site` now. A further sweep must change nothing.
    pub fn sweep(&mut self, site: &Site, silent: &[Guid]) {
        self.model = site.fabric_hiding(silent);
        self.held = routing::compute(&self.model, &self.held).unwrap();
        while self.held.may_improve() {
            self.held = routing::compute(&self.model, &self.held).unwrap();
        }
        assert_eq!(routing::compute(&self.model, &self.held).unwrap(), self.held);
        for (_, switch) in self.model.switches() {
            self.real_tables.insert(switch.guid, self.held.table(switch.guid).unwrap());
        }
    }

    pub fn hidden_lids(&self) -> Vec<Lid> {
        routing::hidden_lids(&self.model, &self.held)
    }

    /// The LIDs of `site` that the model lacks.
    pub fn missing_lids(&self, site: &Site) -> Vec<Lid> {
        let whole = site.fabric();
        let all = (1..=whole.top_lid().0).map(Lid).filter(|&lid| whole.port_at(lid).is_some());
        all.filter(|&lid| self.model.port_at(lid).is_none()).collect()
    }

    #[track_caller]
    fn assert_sound(&self, site: &Site) {
        let figures = judge(&site.fabric(), &self.real_tables, 0);
        assert!(figures.is_sound(), "{figures:?}");
    }

    #[track_caller]
    fn assert_entries_kept(&self, before: &Routes, lids: &[Lid]) {
        for (_, switch) in self.model.switches() {
            for &lid in lids {
                assert_eq!(self.held.port(switch.guid, lid), before.port(switch.guid, lid), "LID {lid}");
            }
        }
    }
}

fn lid_of(site: &Site, node: Guid) -> Lid {
    site.0.nodes_by_guid()[&node].end_ports[0].lid
}

#[test]
fn the_entries_of_a_hidden_leaf_spine_or_adapter_are_kept() {
    for (shape, name, lids) in [
        ("fat-tree2:12", "leaf003", 7),
        // It has the highest LIDs, so the tables must be longer than the model asks for.
        ("fat-tree2:12", "leaf011", 7),
        ("fat-tree2:12", "spine002", 1),
        ("fat-tree2:12", "node00072", 1),
        ("fat-tree3:6", "leaf02-01", 4),
        ("fat-tree3:6", "spine02-01", 1),
        ("fat-tree3:6", "core01-01", 1),
    ] {
        let site = Site::new(shape);
        let silent = [site.named(name)];
        let mut manager = Restarted::new(&site, &silent);
        let hidden = manager.missing_lids(&site);
        assert_eq!(hidden.len(), lids, "{name}");
        assert_eq!(manager.hidden_lids(), hidden, "{name}");

        manager.sweep(&site, &silent);
        assert_eq!(manager.hidden_lids(), hidden, "{name}");
        manager.assert_entries_kept(&site.cold(), &hidden);
        manager.assert_sound(&site);
    }
}

#[test]
fn a_restart_beside_a_hidden_leaf_writes_nothing() {
    let site = Site::new("fat-tree2:12");
    let silent = [site.named("leaf011")];
    let mut manager = Restarted::new(&site, &silent);
    manager.sweep(&site, &silent);
    assert_eq!(manager.real_tables, site.cold());
}

#[test]
fn routes_to_and_from_a_hidden_leaf_are_repaired_when_a_cable_is_pulled() {
    for (shape, name) in [("fat-tree2:8", "leaf003"), ("fat-tree3:4", "leaf02-01")] {
        let site = Site::new(shape);
        let silent = [site.named(name)];
        for cable in site.switch_cables().into_iter().filter(|cable| cable.a.guid != silent[0]) {
            let mut manager = Restarted::new(&site, &silent);
            manager.sweep(&site, &silent);
            let damaged = site.without_cables(&[cable]);
            manager.sweep(&damaged, &silent);
            manager.assert_sound(&damaged);
            // The cable's return brings a review of all routes.
            manager.sweep(&site, &silent);
            manager.assert_sound(&site);
        }
    }
}

#[test]
fn a_hidden_leaf_that_loses_an_uplink_is_reached_by_the_others() {
    let site = Site::new("fat-tree2:8");
    let silent = [site.named("leaf003")];
    let uplink = site.switch_cables().into_iter().find(|cable| cable.a.guid == silent[0]).unwrap();
    let damaged = site.without_cables(&[uplink]);
    let mut manager = Restarted::new(&site, &silent);
    manager.sweep(&damaged, &silent);
    let whole = damaged.fabric();
    assert_eq!(manager.hidden_lids().len(), 5);
    for lid in manager.hidden_lids() {
        assert!(whole.switches().all(|(from, _)| walk(&whole, &manager.real_tables, from, lid).is_some()), "{lid}");
    }
}

#[test]
fn hidden_entries_outlive_tables_that_are_otherwise_replaced() {
    let site = Site::new("fat-tree2:12");
    let silent = [site.named("leaf003")];
    let mut manager = Restarted::new(&site, &silent);
    let hidden = manager.hidden_lids();
    for (_, switch) in manager.model.switches() {
        let mut table = vec![routing::NO_ROUTE; site.fabric().top_lid().index() + 1];
        for &lid in &hidden {
            table[lid.index()] = manager.held.port(switch.guid, lid).unwrap();
        }
        manager.held.insert(switch.guid, table);
    }
    manager.sweep(&site, &silent);
    manager.assert_entries_kept(&site.cold(), &hidden);
    manager.assert_sound(&site);
}

#[test]
fn hidden_entries_go_when_the_ports_are_down() {
    let site = Site::new("fat-tree2:12");
    let silent = [site.named("leaf011")];
    let mut manager = Restarted::new(&site, &silent);
    manager.sweep(&site, &silent);
    let without = site.without_nodes(&silent);
    manager.sweep(&without, &[]);
    assert_eq!(manager.hidden_lids(), []);
    for switch in without.switches() {
        assert!(manager.missing_lids(&site).iter().all(|&lid| manager.held.port(switch, lid).is_none()));
        assert_eq!(manager.held.table(switch).unwrap().len(), without.fabric().top_lid().index() + 1);
    }
}

#[test]
fn a_port_that_is_up_but_not_active_hides_nothing() {
    let site = Site::new("fat-tree2:4");
    let mut manager = Restarted::new(&site, &[site.named("node00008")]);
    let port = manager.model.find(PortId { guid: site.named("leaf003"), port: 2 }).unwrap();
    assert_eq!(manager.hidden_lids().len(), 1);
    manager.model[port].state = PortState::INIT;
    assert_eq!(manager.hidden_lids(), []);
}

#[test]
fn all_is_as_before_once_the_node_answers() {
    let site = Site::new("fat-tree2:12");
    for name in ["leaf003", "spine002", "node00020"] {
        let silent = [site.named(name)];
        let mut manager = Restarted::new(&site, &silent);
        manager.sweep(&site, &silent);
        manager.sweep(&site, &[]);
        assert_eq!(manager.hidden_lids(), []);
        manager.assert_sound(&site);
        assert_eq!(judge(&site.fabric(), &manager.real_tables, 0).max_load, 66, "{name}");
    }
}

#[test]
fn packets_for_an_adapter_that_has_gone_do_not_circle_through_a_hidden_spine() {
    let site = Site::new("fat-tree2:4");
    let silent = [site.named("spine000")];
    let peers = site.0.peers();
    for gone in site.adapters().into_iter().skip(1) {
        let mut manager = Restarted::new(&site, &silent);
        let now = site.without_nodes(&[gone]);
        manager.sweep(&now, &silent);
        let next = |&guid: &Guid| {
            let port = manager.real_tables.port(guid, lid_of(&site, gone))?;
            peers.get(&PortId { guid, port }).map(|(peer, _)| peer.guid)
        };
        for start in site.switches() {
            assert_eq!(std::iter::successors(Some(start), next).nth(site.switches().len()), None);
        }
    }
}

#[test]
fn the_lid_of_a_rebooted_adapter_is_not_hidden_by_a_spine_on_its_way() {
    let site = Site::new("fat-tree2:4");
    let spine = site.named("spine000");
    for rebooted in site.adapters() {
        let mut manager = Restarted::new(&site, &[spine]);
        let port = manager.model.port_at(lid_of(&site, rebooted)).unwrap();
        manager.model[port].lid = Lid::NONE;
        manager.model.index_lids();
        assert_eq!(manager.hidden_lids(), [lid_of(&site, spine)]);
    }
}
