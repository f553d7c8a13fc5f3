//! Each parser on damaged copies of a good file: it refuses them with a line in the file, or gives something sound.

use std::collections::HashSet;

use fabtop::engine::compare::compare;
use fabtop::formats::name_map::NameMap;
use fabtop::formats::topology::{self, Topology, dot, ibnetdiscover, json, slurm};
use fabtop::formats::{Error, guid2lid, partitions, plan};
use fabtop::model::fabric::Fabric;
use fabtop::wire::ib::lids::LidRanges;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::files::writing::{text, tiers};
use crate::files::{NAMES, PARTITIONS, PLAN, PORT_LIST, PORT_LIST_WITH_PROGRESS, RECORDS, SHORT_FORM, TWO_LEAVES};

/// Text that means something to one parser or another.
const FRAGMENTS: [&str; 24] = [
    "",
    "\"",
    "'",
    "#",
    "[",
    "]",
    "(",
    ")",
    "=",
    ":",
    ";",
    ",",
    "\n",
    "\r",
    " ",
    "0",
    "1",
    "255",
    "65536",
    "0x",
    "ffffffffffffffff",
    "é",
    "\u{1b}",
    "\u{feff}",
];

#[derive(Clone, Debug)]
enum Edit {
    DropLine(Index),
    RepeatLine(Index),
    Overwrite { start: Index, length: usize, with: &'static str },
}

impl Edit {
    fn any() -> impl Strategy<Value = Self> {
        let overwrite = (any::<Index>(), 0..4_usize, select(&FRAGMENTS[..]));
        prop_oneof![
            1 => any::<Index>().prop_map(Self::DropLine),
            1 => any::<Index>().prop_map(Self::RepeatLine),
            2 => overwrite.prop_map(|(start, length, with)| Self::Overwrite { start, length, with }),
        ]
    }

    fn apply(&self, text: &str) -> String {
        // The empty last line lets an edit fall at the very end, also of an empty text.
        let mut lines: Vec<&str> = text.split_inclusive('\n').chain([""]).collect();
        match *self {
            Self::DropLine(line) => {
                lines.remove(line.index(lines.len()));
                lines.concat()
            }
            Self::RepeatLine(line) => {
                let line = line.index(lines.len());
                lines.insert(line, lines[line]);
                lines.concat()
            }
            Self::Overwrite { start, length, with } => {
                let start = start.index(text.chars().count() + 1);
                text.chars().take(start).chain(with.chars()).chain(text.chars().skip(start + length)).collect()
            }
        }
    }
}

/// Runs `check` on copies with up to three edits. The copies are the same in every run; PROPTEST_CASES asks for more.
fn mutate(sample: &str, check: impl Fn(&str) -> Result<(), Error>) {
    let edits = prop::collection::vec(Edit::any(), 1..4);
    let copies = edits.prop_map(|edits| edits.iter().fold(sample.to_owned(), |text, edit| edit.apply(&text)));
    let config = Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let result = TestRunner::new(config).run(&copies, |text| {
        if let Err(error) = check(&text) {
            prop_assert!(error.line.is_none_or(|line| line <= text.split(['\n', '\r']).count()), "{error}");
            prop_assert!(!error.to_string().contains(char::is_control), "{error}");
        }
        Ok(())
    });
    result.unwrap();
}

fn assert_sound(topology: &Topology) {
    let nodes = topology.nodes_by_guid();
    let mut plugged = HashSet::new();
    assert_eq!(nodes.len(), topology.nodes.len());
    for end in topology.cables.iter().flat_map(|cable| [cable.a, cable.b]) {
        let node = nodes[&end.guid];
        assert!((1..=node.port_count).contains(&end.port));
        assert!(node.end_port(end.port).is_some());
        assert!(plugged.insert(end), "{end} has two cables");
    }
}

/// Whatever is read can be written in each format, and equals its own copy.
fn check_topology(input: &str) -> Result<(), Error> {
    let topology = topology::parse(input)?.value;
    assert_sound(&topology);
    let tier = tiers(&topology);
    text(|out| dot::write(&topology, &tier, out).and(slurm::Tree::new(&Fabric::from_topology(&topology)).write(out)));
    for write in [ibnetdiscover::write, json::write] {
        let copy = topology::parse(&text(|out| write(&topology, out))).unwrap().value;
        assert_eq!(
            compare(&(&copy).into(), &Topology { identity: copy.identity, ..topology.clone() }, &NameMap::default())
                .map(|comparison| comparison.differences),
            Ok(vec![])
        );
    }
    Ok(())
}

#[test]
fn records() {
    mutate(RECORDS, check_topology);
    mutate(SHORT_FORM, check_topology);
}

#[test]
fn port_lists() {
    mutate(PORT_LIST, check_topology);
    mutate(PORT_LIST_WITH_PROGRESS, check_topology);
}

#[test]
fn topologies_in_json() {
    mutate(&text(|out| json::write(&topology::parse(RECORDS).unwrap().value, out)), check_topology);
}

#[test]
fn shapes() {
    for spec in ["fat-tree2:4,2", "fat-tree3:2,2", "torus:2,1,1,1", "dragonfly-plus:2,2", "random:4,3,1,cut=9,seed=2"] {
        // Digits are left alone, as more of them would only ask for a huge fabric.
        let is_small = |text: &str| text.split(|c: char| !c.is_ascii_digit()).all(|number| number.len() < 2);
        mutate(
            spec,
            |spec| if is_small(spec) { topology::shape(spec).map(|shape| assert_sound(&shape)) } else { Ok(()) },
        );
    }
}

#[test]
fn plans() {
    let fabric = topology::shape(TWO_LEAVES).unwrap();
    for sample in [PLAN, PORT_LIST] {
        mutate(sample, |input| {
            let differences = compare(&plan::parse(input)?.value, &fabric, &NameMap::default())?.differences;
            assert!(differences.iter().all(|difference| !difference.message.contains(char::is_control)));
            Ok(())
        });
    }
}

#[test]
fn name_maps() {
    mutate(NAMES, |input| NameMap::parse(input).map(drop));
}

#[test]
fn partition_files() {
    mutate(PARTITIONS, |input| {
        let mut pkeys = HashSet::new();
        for partition in partitions::parse(input)?.value {
            assert!((1..0x8000).contains(&partition.pkey.0));
            assert!(pkeys.insert(partition.pkey), "{} is there twice", partition.pkey);
            assert!(partition.groups.iter().all(|group| group.mgid.is_multicast()));
        }
        Ok(())
    });
}

#[test]
fn lid_files() {
    mutate("0x0002c90300100001 0x0004 0x0007\n\n0x0002c90300a00000 0x0001 0x0001\n", |input| {
        let assignments = guid2lid::parse(input)?.value;
        let mut lids = HashSet::new();
        for lid in assignments.iter().flat_map(|assignment| assignment.lid.range(assignment.lmc)) {
            assert!(lid.is_unicast());
            assert!(lids.insert(lid), "LID {lid} is given twice");
        }
        Ok(())
    });
}

#[test]
fn settings() {
    let defaults = toml::to_string(&fabtop::config::Config::default()).unwrap();
    mutate(&defaults, |input| fabtop::config::parse_toml::<fabtop::config::Config>(input).map(drop));
}
