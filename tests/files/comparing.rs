//! What changed between two topologies.

use fabtop::engine::compare::{Kind, compare};
use fabtop::formats::name_map::NameMap;
use fabtop::formats::plan::Plan;
use fabtop::formats::topology::{self, Topology};
use fabtop::types::{Guid, PortId, Rate, Speed, Width};

use crate::files::{PORT_LIST, RECORDS, SHORT_FORM};

/// Four leaves with hosts on ports 1 to 4 and spines on 5 to 8. The spines have ports 5 to 8 free.
fn before() -> Topology {
    topology::shape("fat-tree2:8,4").unwrap()
}

fn port(topology: &Topology, label: &str) -> PortId {
    let (name, port) = label.split_once(':').unwrap();
    let node = topology.nodes.iter().find(|node| node.description.raw().starts_with(name)).unwrap();
    PortId { guid: node.guid, port: port.parse().unwrap() }
}

/// Moves plugs from port to port, all at once.
pub fn replug(topology: &mut Topology, moves: &[(&str, &str)]) {
    let moves: Vec<_> = moves.iter().map(|(from, to)| (port(topology, from), port(topology, to))).collect();
    for end in topology.cables.iter_mut().flat_map(|cable| [&mut cable.a, &mut cable.b]) {
        *end = moves.iter().find(|(from, _)| from == end).map_or(*end, |&(_, to)| to);
    }
}

pub fn remove(topology: &mut Topology, name: &str) {
    let guid = port(topology, &format!("{name}:1")).guid;
    topology.nodes.retain(|node| node.guid != guid);
    topology.cables.retain(|cable| cable.a.guid != guid && cable.b.guid != guid);
}

fn replace(topology: &mut Topology, name: &str, new_name: &str) {
    let old = port(topology, &format!("{name}:1")).guid;
    let new = Guid(old.0 + (1 << 32));
    let node = topology.nodes.iter_mut().find(|node| node.guid == old).unwrap();
    node.guid = new;
    node.description = new_name.into();
    node.end_ports[0].guid = new;
    for end in topology.cables.iter_mut().flat_map(|cable| [&mut cable.a, &mut cable.b]).filter(|end| end.guid == old) {
        end.guid = new;
    }
}

pub fn lines(plan: &Plan, new: &Topology) -> Vec<String> {
    let differences = compare(plan, new, &NameMap::default()).unwrap().differences;
    differences.iter().map(|difference| format!("{}: {}", difference.kind, difference.message)).collect()
}

fn after(change: impl FnOnce(&mut Topology)) -> Vec<String> {
    let mut new = before();
    change(&mut new);
    lines(&Plan::from(&before()), &new)
}

fn kinds(old: &Topology, new: &Topology) -> Vec<Kind> {
    compare(&old.into(), new, &NameMap::default())
        .unwrap()
        .differences
        .iter()
        .map(|difference| difference.kind)
        .collect()
}

#[test]
fn order_lids_and_names_are_no_difference() {
    let found = after(|new| {
        new.nodes.reverse();
        new.cables.iter_mut().for_each(|cable| std::mem::swap(&mut cable.a, &mut cable.b));
        new.nodes[0].description = "renamed".into();
        new.nodes[0].end_ports[0].lid.0 = 99;
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn missing_and_extra_mirror_each_other() {
    let mut new = before();
    remove(&mut new, "node00002");
    assert_eq!(
        lines(&(&before()).into(), &new),
        ["missing: leaf000:2 <-> node00002 mlx5_0:1 is missing, and so is node00002 mlx5_0"]
    );
    assert_eq!(lines(&(&new).into(), &before()), ["extra: leaf000:2 <-> node00002 mlx5_0:1 was not expected"]);
}

#[test]
fn a_move_is_one_difference() {
    let moved = |moves: &[_]| after(|new| replug(new, moves));
    assert_eq!(
        moved(&[("leaf000:2", "spine000:8")]),
        ["moved: node00002 mlx5_0:1 is on spine000:8 instead of leaf000:2"]
    );
    assert_eq!(moved(&[("spine000:1", "spine001:8")]), ["moved: leaf000:5 is on spine001:8 instead of spine000:1"]);

    let ring = moved(&[("leaf000:1", "leaf000:2"), ("leaf000:2", "leaf001:1"), ("leaf001:1", "leaf000:1")]);
    assert!(ring.len() == 3 && ring.iter().all(|line| line.starts_with("moved: node")), "{ring:?}");
}

#[test]
fn a_swap_is_one_difference() {
    let swapped = |a, b| after(|new| replug(new, &[(a, b), (b, a)]));
    let expected = "swapped: node00001 mlx5_0:1 is on leaf001:1 instead of leaf000:1, \
        and node00005 mlx5_0:1 is on leaf000:1 instead of leaf001:1";
    assert_eq!(swapped("leaf000:1", "leaf001:1"), [expected]);
    for (a, b) in [("leaf000:5", "leaf000:6"), ("spine000:1", "spine001:2"), ("leaf000:1", "leaf000:5")] {
        let found = swapped(a, b);
        assert!(found.len() == 1 && found[0].starts_with("swapped"), "{found:?}");
    }
}

#[test]
fn a_replaced_switch_is_one_difference_and_its_cables_are_still_checked() {
    let found = after(|new| {
        replug(new, &[("leaf001:1", "leaf001:2"), ("leaf001:2", "leaf001:1")]);
        replace(new, "leaf001", "Quantum Mellanox Technologies");
        replace(new, "node00007", "spare mlx5_0");
    });
    assert!(found.len() == 3 && found[0].starts_with("swapped"), "{found:?}");
    assert_eq!(
        found[1],
        "replaced: leaf001 (0x0002c90300a00001) is now Quantum Mellanox Technologies (0x0002c90400a00001)"
    );
    assert!(found[2].starts_with("replaced: node00007") && found[2].ends_with("on Quantum Mellanox Technologies:3"));
}

#[test]
fn a_host_keeps_its_name_through_a_new_adapter_and_a_move() {
    let mut new = before();
    replace(&mut new, "node00002", "node00002 mlx5_0");
    replug(&mut new, &[("leaf000:2", "spine000:8")]);
    assert_eq!(kinds(&before(), &new), [Kind::Moved, Kind::Replaced]);
}

#[test]
fn narrower_or_slower_is_degraded() {
    let at = |width, speed| after(|new| new.cables[0].rate = Some(Rate { width, speed }));
    assert_eq!(
        at(Width::X1, Speed::Hdr),
        ["degraded: leaf000:1 <-> node00001 mlx5_0:1 runs at 1x HDR instead of 4x HDR"]
    );
    assert_eq!(at(Width::X4, Speed::Edr).len(), 1);
    assert_eq!(at(Width::X4, Speed::Ndr).len(), 0);
}

#[test]
fn what_lies_behind_a_gap_is_unknown_and_the_rest_is_missing() {
    let mut new = before();
    for name in ["leaf003", "node00013", "node00014", "node00015", "node00016", "node00002"] {
        remove(&mut new, name);
    }
    assert_eq!(kinds(&before(), &new), [Kind::Missing; 9]);

    // The last spine sees its port down, so that cable is missing whatever became of the leaf.
    new.unexplored = ["spine000:4", "spine001:4", "spine002:4"].map(|label| port(&new, label)).into();
    assert_eq!(kinds(&before(), &new), [&[Kind::Missing; 2][..], &[Kind::Unknown; 7]].concat());
    assert_eq!(kinds(&new, &before()), [&[Kind::Extra; 2][..], &[Kind::Unknown; 7]].concat());
}

#[test]
fn forms_without_node_guids_compare_with_those_that_have_them() {
    let parse = |text: &str| topology::parse(text).unwrap().value;
    let records = parse(RECORDS);
    let ports = parse(PORT_LIST);
    assert_eq!(kinds(&ports, &records), [Kind::Extra; 4]);
    assert_eq!(kinds(&records, &ports), [Kind::Missing; 4]);

    let both_ports = parse(
        "Switch 2 \"S-100000\"\n[1] \"H-200000\"[1]\n[2] \"H-200000\"[2]\nCa 2 \"H-200000\"\n[1] \"S-100000\"[1]\n[2] \"S-100000\"[2]",
    );
    let listed = parse(
        "SW 1 1 0x100000 4x QDR - CA 2 1 0x200001 ( 's' - 'h' )\nSW 1 2 0x100000 4x QDR - CA 3 2 0x200002 ( 's' - 'h' )",
    );
    assert_eq!(kinds(&both_ports, &listed), []);
    assert_eq!(kinds(&listed, &both_ports), []);

    // Another node at the top renumbers the rest.
    let grown =
        parse(&format!("Hca 1 \"new\"\n[1] \"edge\"[3]\n{}", SHORT_FORM.replace("[2]\t\"r", "[3] \"new\"\n[2]\t\"r")));
    assert_eq!(lines(&(&parse(SHORT_FORM)).into(), &grown), ["extra: edge:3 <-> new:1 was not expected"]);
}
