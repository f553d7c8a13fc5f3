//! Comparing things with their peers: what must stand out, and what must not.

use fabtop::formats::topology::{self, Topology};
use fabtop::model::fabric::Fabric;
use fabtop::model::peers::odd_ones_out;
use fabtop::types::{Guid, NodeType, PortId};

use super::{POD, assert_faults};

fn oddities(topology: &Topology) -> Vec<String> {
    let odd = odd_ones_out(&Fabric::from_topology(topology));
    odd.iter().map(|odd| format!("{}: {}", odd.oddity.kind(), odd.oddity)).collect()
}

fn guid(topology: &Topology, name: &str) -> Guid {
    topology.nodes.iter().find(|node| node.description.raw().starts_with(name)).unwrap().guid
}

/// Removes the nodes whose descriptions pass the test, with their cables.
fn remove(topology: &mut Topology, is_gone: impl Fn(&str) -> bool) {
    let gone: Vec<Guid> =
        topology.nodes.extract_if(.., |node| is_gone(node.description.raw())).map(|it| it.guid).collect();
    topology.cables.retain(|cable| !gone.contains(&cable.a.guid) && !gone.contains(&cable.b.guid));
}

fn rename(topology: &mut Topology, new_name: impl Fn(&str) -> String) {
    for node in topology.nodes.iter_mut().filter(|node| node.kind == NodeType::CA) {
        node.description = new_name(node.description.raw()).into();
    }
}

#[test]
fn regular_fabrics_have_none() {
    for shape in [
        "fat-tree2:8",
        "fat-tree2:36,5",
        "fat-tree3:8",
        "fat-tree3:8,3",
        "torus:4,4,3,2",
        "torus:5,2,1,1",
        "dragonfly-plus:4,8",
        "random:30,5,3",
        "rails:1,8,8",
        "rails:4,16,8",
        "rails:20,4,4",
    ] {
        assert_eq!(oddities(&topology::shape(shape).unwrap()), [""; 0], "{shape}");
    }
}

#[test]
fn a_half_filled_last_leaf_is_none_even_with_half_the_uplinks() {
    let mut topology = topology::shape("fat-tree2:16,6").unwrap();
    remove(&mut topology, |name| name.starts_with("node") && name > "node00045");
    assert_eq!(oddities(&topology), [""; 0]);
    let last = guid(&topology, "leaf005");
    topology.cables.retain(|cable| cable.a.guid != last || cable.a.port <= 12);
    assert_eq!(oddities(&topology), [""; 0]);
}

#[test]
fn login_and_storage_nodes_on_the_rails_leaves_are_none() {
    let mut topology = topology::shape("rails:2,8,4").unwrap();
    rename(&mut topology, |name| name.replace("gpu0008", "login01").replace("gpu0016", "store01"));
    remove(&mut topology, |name| matches!(name, "login01 mlx5_1" | "login01 mlx5_2" | "login01 mlx5_3"));
    remove(&mut topology, |name| matches!(name, "store01 mlx5_2" | "store01 mlx5_3"));
    assert_eq!(oddities(&topology), [""; 0]);
}

#[test]
fn a_rail_that_a_whole_unit_lacks_is_one_finding() {
    let mut topology = topology::shape("rails:3,4,4").unwrap();
    remove(&mut topology, |name| {
        name == "leaf002-r1" || (name > "gpu0009" && name < "gpu0013" && name.ends_with("_1"))
    });
    let lacking = "missing_rail: 4 hosts lack rail 1, and have 3 of 4 adapters that their peers have: gpu[0009-0012]";
    assert_faults(&oddities(&topology), &[lacking]);
}

#[test]
fn rails_come_from_the_cabling_whatever_the_adapters_are_called() {
    let mut topology = topology::shape(POD).unwrap();
    rename(&mut topology, |name| match name.split_once(" mlx5_").unwrap() {
        (host, rail) if host < "gpu0005" => {
            format!("{host} HCA-{}", ["9", "3", "12", "1"][rail.parse::<usize>().unwrap()])
        }
        (host, rail) => format!("{host}.example.org ibp{rail}s0"),
    });
    let fabric = Fabric::from_topology(&topology);
    assert_eq!(fabric.hosts().present(), 8);
    assert_eq!(fabric.hosts().rail_count(), 4);
    for (_, host) in fabric.hosts().iter() {
        let unit = &fabric.hosts().units[host.unit.unwrap()];
        assert!(host.links.iter().all(|link| link.rail.is_some() && link.rail == unit.rail_of(link.leaf().unwrap())));
    }
    assert_eq!(oddities(&topology), [""; 0]);
}

#[test]
fn factory_names_and_localhost_make_no_machine() {
    let mut topology = topology::shape("fat-tree2:4").unwrap();
    let from_factory =
        |name: &str| if name < "node00005" { "localhost HCA-1" } else { "MT4123 ConnectX6 Mellanox" }.into();
    rename(&mut topology, from_factory);
    let fabric = Fabric::from_topology(&topology);
    assert_eq!(fabric.hosts().iter().filter(|(_, host)| !host.is_named() && host.links.len() == 1).count(), 8);
}

#[test]
fn adapters_with_one_system_image_guid_are_one_machine() {
    let mut topology = topology::shape("fat-tree2:4").unwrap();
    rename(&mut topology, |_| "MT4123 ConnectX6 Mellanox Technologies".into());
    let adapters = topology.nodes.iter_mut().filter(|node| node.kind == NodeType::CA);
    for (index, adapter) in (0..).zip(adapters) {
        adapter.system_guid = Guid(0x100 + index / 2);
    }
    assert_eq!(Fabric::from_topology(&topology).hosts().present(), 4);
}

/// Moves the far end of a leaf's uplink to a free port of another spine.
fn move_uplink(topology: &mut Topology, leaf: &str, port: u8, spine: &str, spine_port: u8) {
    let near = PortId { guid: guid(topology, leaf), port };
    let far = PortId { guid: guid(topology, spine), port: spine_port };
    topology.cables.iter_mut().find(|cable| cable.a == near).unwrap().b = far;
}

#[test]
fn uplinks_that_lean_on_one_spine_stand_out() {
    let mut topology = topology::shape("fat-tree2:8,6").unwrap();
    move_uplink(&mut topology, "leaf002", 6, "spine000", 8);
    let uneven =
        "uneven_cabling: leaf002 spreads its uplinks as 2+1+1 and its peers as 1+1+1+1: 2 of 4 depend on spine000";
    assert_faults(&oddities(&topology), &[uneven]);
}

#[test]
fn an_even_spread_over_half_of_many_spines_is_a_design() {
    let mut topology = topology::shape("fat-tree2:28,6").unwrap();
    for spine in 0..7 {
        move_uplink(&mut topology, "leaf002", 22 + spine, &format!("spine{spine:03}"), 28);
    }
    assert_eq!(oddities(&topology), [""; 0]);
}

#[test]
fn three_levels_have_three_tiers_though_a_core_has_a_host_and_a_leaf_none() {
    let mut topology = topology::shape("fat-tree3:8,3").unwrap();
    remove(&mut topology, |name| ("node00005".."node00009").contains(&name));
    let host = guid(&topology, "node00020");
    let core = PortId { guid: guid(&topology, "core00-00"), port: 8 };
    topology.cables.iter_mut().find(|cable| cable.b.guid == host).unwrap().a = core;
    for (_, switch) in Fabric::from_topology(&topology).switches() {
        let role = ["leaf", "spine", "core"][usize::from(switch.tier) - 1];
        assert!(switch.name.raw().starts_with(role), "{} is a {role}", switch.name);
    }
}
