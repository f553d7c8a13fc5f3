//! Topology files in the forms in which they arrive.

use fabtop::formats::topology::{self, Identity, MOST_NODES, Node, Topology, parse};
use fabtop::formats::{Error, Loaded};
use fabtop::types::{Guid, Lid, NodeType, PortId};

use crate::files::{PORT_LIST, PORT_LIST_WITH_PROGRESS, RECORDS, SHORT_FORM};

const LEAF: Guid = Guid(0x0002_c903_0000_0a01);

/// Parses a text that must give no warning.
fn clean(text: &str) -> Topology {
    let Loaded { value, warnings } = parse(text).unwrap();
    assert_eq!(warnings, []);
    value
}

fn named<'a>(topology: &'a Topology, name: &str) -> &'a Node {
    topology.nodes.iter().find(|node| node.description.raw() == name).unwrap()
}

fn rates(topology: &Topology) -> Vec<String> {
    topology.cables.iter().map(|cable| cable.rate.map_or("-".into(), |rate| rate.to_string())).collect()
}

fn lines(warnings: &[Error]) -> Vec<Option<usize>> {
    warnings.iter().map(|warning| warning.line).collect()
}

#[track_caller]
fn assert_refused(text: &str, line: usize, cause: &str) {
    let error = parse(text).unwrap_err();
    assert!(error.line == Some(line) && error.cause.contains(cause), "{error}");
}

#[test]
fn records_keep_names_addresses_and_rates() {
    let topology = clean(RECORDS);
    assert_eq!(rates(&topology), ["4x HDR", "2x NDR", "4x FDR", "4x FDR10", "4x HDR", "1x SDR", "4x XDR"]);
    assert_eq!(topology.origin, Some(PortId { guid: Guid(0x0002_c903_0000_0010), port: 2 }));

    let leaf = named(&topology, "MF0;leaf #1:MQM8700/U1 (top  row)");
    assert_eq!((leaf.guid, leaf.port_count, leaf.enhanced_port0, leaf.device_id), (LEAF, 41, true, 0xd2f0));
    assert_eq!((leaf.system_guid, leaf.end_ports[0].lid), (Guid(0x0002_c903_0000_0a00), Lid(7)));
    assert!(!named(&topology, "spine").enhanced_port0);
    let [port] = named(&topology, "alpha mlx5_0").end_ports[..] else { panic!() };
    assert_eq!((port.number, port.guid, port.lid, port.lmc), (2, Guid(0x0002_c903_0000_0012), Lid(4), 1));
    assert_eq!(named(&topology, "beta mlx5_0").end_ports[0].lid, Lid(65535));
    assert_eq!(named(&topology, "gateway").kind, NodeType::ROUTER);
}

#[test]
fn spacing_padding_and_labels_change_nothing() {
    let variants = [
        format!("\u{feff}{}", RECORDS.replace('\n', "\r\n")),
        RECORDS.trim_end().replace("\n\n", "\n"),
        RECORDS.replace('\t', "   ").replace('\n', " \n  "),
        RECORDS.replace('\t', ""),
        RECORDS.replace("-0002c9", "-2C9").replace("(2c9", "(0x0002c9"),
        RECORDS.replace("4xHDR", "4xHDR s=4 w=2 v=4"),
        RECORDS.replace("[39]", "[39][ext 3]").replace("\nvendid", "\nChassis 1 (guid 0x1)\nNon-Chassis Nodes\nvendid"),
        // As ibdiagnet writes it.
        RECORDS
            .replace("switchguid=0x2c90300000a01", "switchguid=0x2c90300000a00")
            .replace("switchguid=0x2c90300000a02", "switchguid=0x2c90300000a00")
            .replace("[40]", "[40](40)")
            .replace("[39]", "[39](1/32/1)")
            .replace("[2](2c9", "[2](2)(2c9"),
    ];
    for variant in variants {
        assert_eq!(clean(&variant), clean(RECORDS), "{variant}");
    }
}

#[test]
fn stray_lines_are_reported() {
    let text = format!("Script started\n[root@host /]# ibnetdiscover\n{}", RECORDS.replacen("[40]", "oops\n[40]", 1));
    let loaded = parse(&text).unwrap();
    assert_eq!(loaded.value, clean(RECORDS));
    assert_eq!(lines(&loaded.warnings), [Some(1), Some(2), Some(15)]);

    let flooded = parse(&format!("{}{RECORDS}", "noise\n".repeat(1000))).unwrap();
    assert!(flooded.warnings[20].cause.contains("980 more"));
}

#[test]
fn the_tools_own_timeouts_mark_a_dump_partial() {
    let complaint = |route, attribute| {
        format!("src/query_smp.c:197; umad (DR path slid 0; dlid 0; {route} Attr {attribute}) bad status 110; x\n")
    };
    let log = [complaint("0,2,7", "0x11:0"), complaint("0,2", "0x15:9"), complaint("0,2,1", "0x11:0")].concat();
    let unexplored = parse(&(log + RECORDS)).unwrap().value.unexplored;
    assert_eq!(unexplored, [7, 9].map(|port| PortId { guid: LEAF, port }));
}

#[test]
fn two_adapters_back_to_back() {
    let topology = clean(
        "Ca 1 \"H-00000000000000a0\" # \"a\"\n[1](a1) \"H-00000000000000b0\"[1] (b1) # lid 1 lmc 0 \"b\" lid 2 4xEDR\n\
         Ca 1 \"H-00000000000000b0\" # \"b\"\n[1](b1) \"H-00000000000000a0\"[1] (a1) # lid 2 lmc 0 \"a\" lid 1 4xEDR",
    );
    let ports: Vec<_> = topology.nodes.iter().map(|node| (node.end_ports[0].guid.0, node.end_ports[0].lid.0)).collect();
    assert_eq!((ports, topology.cables.len()), (vec![(0xa1, 1), (0xb1, 2)], 1));
}

#[test]
fn the_short_form_is_numbered_as_ibsim_numbers_it() {
    let topology = clean(SHORT_FORM);
    let guids: Vec<_> = topology.nodes.iter().map(|node| (node.description.raw(), node.end_ports[0].guid.0)).collect();
    assert_eq!(guids, [("edge", 0x20_0000), ("left", 0x10_0001), ("right", 0x10_0005)]);
    assert_eq!(rates(&topology), ["-", "1x QDR"]);
    assert_eq!(topology.identity, Identity::Names);
    assert_eq!(clean(&SHORT_FORM.replace("\"[", "\" [")), topology);
}

#[test]
fn names_that_look_like_ids_do_not_clash() {
    let topology = clean("Switch 2 \"S-1\"\n[1] \"H-1\"[1]\nHca 1 \"H-1\"\n[1] \"S-1\"[1]");
    assert_ne!(topology.nodes[0].guid, topology.nodes[1].guid);
}

#[test]
fn a_port_list_has_each_cable_once() {
    let topology = clean(PORT_LIST);
    assert_eq!(rates(&topology), ["4x HDR", "4x FDR"]);
    assert_eq!(named(&topology, "leaf's (top - row)").end_ports[0].lid, Lid(7));
    assert_eq!(named(&topology, "spine").port_count, 36);

    let filtered = parse(PORT_LIST.split_once('\n').unwrap().1).unwrap();
    assert_eq!((filtered.value.cables.len(), lines(&filtered.warnings)), (2, vec![Some(3)]));
    assert_refused(&PORT_LIST[..PORT_LIST.len() - 9], 6, "cut short");
    assert_refused(&PORT_LIST.replace("SW     7 40 0x0002c90300000a01 (", "SW 7 39 0x2c90300000a01 ("), 6, "disagree");
}

/// The description and port of the origin. The only warning may be the one that counts the lines of progress.
#[track_caller]
fn origin(text: &str) -> (String, u8) {
    let Loaded { value, warnings } = parse(text).unwrap();
    assert!(warnings.iter().all(|warning| warning.cause.contains("progress")), "{warnings:?}");
    let origin = value.origin.unwrap();
    (value.nodes_by_guid()[&origin.guid].description.raw().into(), origin.port)
}

#[test]
fn a_port_list_is_seen_from_where_it_was_taken() {
    let dump = PORT_LIST_WITH_PROGRESS;
    let (_, rows) = dump.rsplit_once("\"\"\n").unwrap();
    let (first_line, _) = dump.split_once('\n').unwrap();
    let variants = [
        dump.to_owned(),
        // The port has its node's GUID, or one that has nothing to do with it.
        dump.replace("100011", "100010"),
        dump.replace("100011", "777777"),
        format!("{first_line}\n{rows}"),
        format!("# Initiated from node 02fab00000100010 port 02fab00000100011\n{rows}"),
    ];
    for variant in variants {
        assert_eq!(origin(&variant), ("cn01 mlx5_0".into(), 1), "{variant}");
    }

    let from_switch =
        format!("DR path slid 0; dlid 0; 0 -> new Switch {{02fab00000a00010}} portnum 0 lid 0-0 \"\"\n{rows}");
    assert_eq!(origin(&from_switch), ("leaf1".into(), 0));
    let elsewhere = parse(&format!("{}\n{rows}", first_line.replace("100010", "999990"))).unwrap();
    assert!(elsewhere.warnings.iter().any(|warning| warning.cause.contains("does not define")));
}

#[test]
fn a_dump_taken_at_a_second_port_is_seen_from_that_port() {
    let progress = "DR path slid 0; dlid 0; 0 -> new Channel Adapter {00000000000000a0} portnum 2 lid 0-0 \"\"\n";
    let records = "Ca 2 \"H-00000000000000a0\" # \"a\"\n[1](a0) \"S-00000000000000b0\"[1]\n[2](a1) \"S-00000000000000b0\"[2]\n\
                   Switch 2 \"S-00000000000000b0\"\n[1] \"H-00000000000000a0\"[1]\n[2] \"H-00000000000000a0\"[2]";
    let rows = "CA 1 1 0xa0 4x HDR - SW 3 1 0xb0 ( 'a' - 's' )\nSW 3 1 0xb0 4x HDR - CA 1 1 0xa0 ( 's' - 'a' )\n\
                CA 2 2 0xa1 4x HDR - SW 3 2 0xb0 ( 'a' - 's' )\nSW 3 2 0xb0 4x HDR - CA 2 2 0xa1 ( 's' - 'a' )";
    for dump in [records, rows] {
        assert_eq!(origin(&format!("{progress}{dump}")), ("a".into(), 2), "{dump}");
    }
}

#[test]
fn timeouts_mark_a_port_list_partial() {
    let complaint = "src/query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1,5 Attr 0x11:0) bad status 110; x\n";
    let topology = parse(&format!("{complaint}{PORT_LIST_WITH_PROGRESS}")).unwrap().value;
    assert_eq!(topology.unexplored, [PortId { guid: named(&topology, "leaf1").guid, port: 5 }]);
}

#[test]
fn contradictions_name_their_line() {
    assert_refused(&RECORDS.replace("a01\"[39]", "a01\"[38]"), 22, "the two ends disagree");
    assert_refused(&RECORDS.replacen("R-0002c90300000030", "R-31", 1), 26, "never defined");
    assert_refused(&RECORDS.replace("1 \"H-0002c90300000020", "1 \"H-0002c90300000010"), 39, "defined twice");
    assert_refused(&RECORDS.replace("(2c90300000038)", "(2c90300000012)"), 54, "port GUID");
    assert_refused(&RECORDS.replace("Switch\t41", "Switch\t40"), 15, "no port 41");
    assert_refused(&RECORDS.replace("Switch\t41", "Switch\t256"), 10, "1 to 255");
    assert_refused(&RECORDS.replace("lid 65535", "lid 65536"), 12, "not a LID");
}

#[test]
fn ends_that_differ_in_rate_give_the_slower() {
    let loaded = parse(&RECORDS.replacen("2xNDR", "4xHDR", 1)).unwrap();
    assert_eq!((rates(&loaded.value)[1].as_str(), lines(&loaded.warnings)), ("2x HDR", vec![Some(40)]));
    assert_eq!(rates(&clean(&RECORDS.replacen("4xFDR10", "4xQDR", 1)))[3], "4x FDR10");
}

#[test]
fn a_file_cut_anywhere_is_refused_or_whole() {
    let whole = clean(RECORDS);
    let first_cable = RECORDS.find("[1]\t\"H").unwrap() + 5;
    for end in first_cable..RECORDS.len() {
        match parse(&RECORDS[..end]) {
            Ok(loaded) => assert_eq!(loaded.value.cables, whole.cables, "cut at {end}"),
            Err(error) => assert!(error.line.is_some() && error.cause.contains("cut short"), "cut at {end}: {error}"),
        }
    }
}

#[test]
fn other_files_are_no_topology() {
    assert_refused("# notes\nroot:x:0:0\n", 2, "not a topology");
    assert_refused("{\"nodes\": 3}", 1, "not a topology");
    assert!(parse("\n").unwrap_err().cause.contains("empty"));
    assert!(topology::load("missing.topo").unwrap_err().to_string().starts_with("missing.topo: cannot read it"));
    assert!(topology::load("mesh:4").unwrap_err().cause.contains("fat-tree2:RADIX"));
}

#[test]
fn too_many_nodes_or_ports_are_refused() {
    let nodes = |count, ports| (0..count).map(|i| format!("Ca {ports} \"n{i}\"\n")).collect::<String>();
    assert_refused(&nodes(MOST_NODES + 1, 1), MOST_NODES + 1, "more nodes than the limit");
    assert_refused(&nodes(20_000, 250), 16_001, "more ports than the limit");
}

#[test]
fn json_needs_only_the_promised_keys() {
    let topology = clean(
        r#"{"nodes": [{"guid": "0x10", "kind": "switch", "name": "s"}, {"guid": "0x20", "kind": "ca", "name": "h"}],
            "links": [{"a": {"guid": "0x10", "port": 9}, "b": {"guid": "0x20", "port": 1}, "width": "4x", "speed": "HDR"}]}"#,
    );
    assert_eq!((topology.nodes[0].port_count, rates(&topology)), (9, vec!["4x HDR".to_owned()]));
}
