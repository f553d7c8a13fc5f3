//! Topologies written for other programs, and for fabtop itself.

use std::io::{self, Write};

use fabtop::formats::topology::{self, Builder, Topology, dot, ibnetdiscover, json, slurm};
use fabtop::model::fabric::Fabric;
use fabtop::types::{Guid, Lid, PortId};

use crate::files::{RECORDS, TWO_LEAVES};

pub fn text(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

pub fn sorted(mut topology: Topology) -> Topology {
    topology.nodes.sort_by_key(|node| node.guid);
    for cable in topology.cables.iter_mut().filter(|cable| cable.a > cable.b) {
        std::mem::swap(&mut cable.a, &mut cable.b);
    }
    topology.cables.sort_by_key(|cable| cable.a);
    topology
}

pub fn tiers(topology: &Topology) -> impl Fn(Guid) -> u8 + use<> {
    let fabric = Fabric::from_topology(topology);
    move |guid| fabric[fabric.node_id(guid).unwrap()].tier
}

fn slurm_lines(topology: &Topology) -> Vec<String> {
    let text = text(|out| slurm::Tree::new(&Fabric::from_topology(topology)).write(out));
    text.lines().filter_map(|line| line.strip_prefix("SwitchName=")).map(String::from).collect()
}

#[test]
fn what_is_written_reads_back() {
    let mut source = topology::parse(RECORDS).unwrap().value;
    source.unexplored = vec![PortId { guid: source.nodes[0].guid, port: 9 }];
    source.nodes[0].description = "a \"b\" lid 9 w=0 # 1xSDR\\".into();
    source.nodes[2].description = "".into();
    for write in [ibnetdiscover::write, json::write] {
        let loaded = topology::parse(&text(|out| write(&source, out))).unwrap();
        assert_eq!(loaded.warnings, []);
        assert_eq!(sorted(loaded.value), sorted(source.clone()));
    }
}

#[test]
fn json_never_cuts_a_lid_to_sixteen_bits() {
    let mut source = topology::shape(TWO_LEAVES).unwrap();
    source.nodes[0].end_ports[0].lid = Lid(0x1_0007);
    let written = text(|out| json::write(&source, out));
    assert!(written.contains(r#""lid":65543"#), "{written}");
    assert!(topology::parse(&written).unwrap_err().cause.contains("cannot have LID 65543"));
}

#[test]
fn a_name_cannot_break_out_of_its_field() {
    let mut source = topology::shape(TWO_LEAVES).unwrap();
    for node in &mut source.nodes[..2] {
        node.description = "x\"]\n\u{1b}[2J\\N&lt;".into();
    }
    let drawing = text(|out| dot::write(&source, tiers(&source), out));
    assert!(drawing.contains(r#"label="x\"]\\x0a\\x1b[2J\\N&amp;lt;\n0x"#), "{drawing}");
    let dump = text(|out| ibnetdiscover::write(&source, out));
    assert!(!dump.contains('\u{1b}') && topology::parse(&dump).unwrap().warnings.is_empty());
    assert_eq!(slurm_lines(&source)[0], "0002c90300a00000-sw Nodes=node00002");
}

#[test]
fn slurm_gets_hosts_below_leaves_and_leaves_below_spines() {
    let expected = [
        "leaf000 Nodes=node[00001-00002]",
        "leaf001 Nodes=node[00003-00004]",
        "spine000 Switches=leaf[000-001]",
        "spine001 Switches=leaf[000-001]",
    ];
    assert_eq!(slurm_lines(&topology::shape(TWO_LEAVES).unwrap()), expected);
}

#[test]
fn slurm_gets_one_top_and_only_real_hosts() {
    let mut builder = Builder::new();
    let left = builder.switch("MF0;left:MQM8700/U1", 8);
    let right = builder.switch("right", 8);
    let idle = builder.switch("idle", 8);
    builder.link(left, right);
    for (switch, name) in [
        (left, "gpu1 mlx5_0"),
        (left, "gpu1 mlx5_1"),
        (left, "Mellanox Technologies Aggregation Node"),
        (right, "gpu2.example.org HCA-1"),
        (idle, "MT4123 ConnectX6 Mellanox Technologies"),
    ] {
        let host = builder.host(name, 1);
        builder.link(switch, host);
    }
    let topology = builder.build();
    assert_eq!(slurm_lines(&topology), ["left Nodes=gpu1", "right Nodes=gpu2", "whole-fabric Switches=left,right"]);
    assert_eq!(slurm::Tree::new(&Fabric::from_topology(&topology)).unnamed.len(), 1);
}
