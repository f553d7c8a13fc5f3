//! Each parser on damaged copies of a good file: it refuses them with a line in the file, or gives something sound.

use std::collections::HashSet;

use fabtop::engine::compare::compare;
use fabtop::formats::name_map::NameMap;
use fabtop::formats::topology::{self, Topology, dot, ibnetdiscover, json, slurm};
use fabtop::formats::{Error, guid2lid, partitions, plan};
use fabtop::wire::ib::lids::LidRanges;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::writing::{text, tiers};
use crate::{NAMES, PARTITIONS, PLAN, PORT_LIST, RECORDS, SHORT_FORM, TWO_LEAVES};

const SPLINTERS: [&str; 24] = [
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

/// Runs `check` on copies with up to three edits: a splinter over some characters, or a line dropped or repeated.
/// PROPTEST_CASES asks for more of them.
fn mutate(sample: &str, check: impl Fn(&str) -> Result<(), Error>) {
    let edit = (0..4_u8, any::<Index>(), 0..4_usize, select(&SPLINTERS[..]));
    let copies = prop::collection::vec(edit, 1..4).prop_map(|edits| {
        edits.into_iter().fold(sample.to_owned(), |text, (kind, at, length, splinter)| {
            let mut parts: Vec<_> = text.split_inclusive(|c| kind > 1 || c == '\n').chain([""]).collect();
            let at = at.index(parts.len());
            match kind {
                0 => drop(parts.remove(at)),
                1 => parts.insert(at, parts[at]),
                _ => drop(parts.splice(at..parts.len().min(at + length), [splinter])),
            }
            parts.concat()
        })
    });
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
    let (nodes, mut plugged) = (topology.nodes_by_guid(), HashSet::new());
    assert_eq!(nodes.len(), topology.nodes.len());
    for end in topology.cables.iter().flat_map(|cable| [cable.a, cable.b]) {
        let node = nodes[&end.guid];
        assert!((1..=node.port_count).contains(&end.port) && node.end_port(end.port).is_some() && plugged.insert(end));
    }
}

/// Whatever is read can be written in each format, and equals its own copy.
fn topology(input: &str) -> Result<(), Error> {
    let topology = topology::parse(input)?.value;
    assert_sound(&topology);
    let tier = tiers(&topology);
    text(|out| dot::write(&topology, &tier, out).and(slurm::Tree::new(&topology, &tier).write(out)));
    for write in [ibnetdiscover::write, json::write] {
        let copy = topology::parse(&text(|out| write(&topology, out))).unwrap().value;
        assert_eq!(
            compare(&(&copy).into(), &Topology { identity: copy.identity, ..topology.clone() }, &NameMap::default()),
            Ok(vec![])
        );
    }
    Ok(())
}

#[test]
fn records() {
    mutate(RECORDS, topology);
    mutate(SHORT_FORM, topology);
}

#[test]
fn port_lists() {
    mutate(PORT_LIST, topology);
}

#[test]
fn topologies_in_json() {
    mutate(&text(|out| json::write(&topology::parse(RECORDS).unwrap().value, out)), topology);
}

#[test]
fn shapes() {
    for spec in ["fat-tree2:4,2", "fat-tree3:2,2", "torus:2,1,1,1", "dragonfly-plus:2,2", "random:4,3,1,cut=9,seed=2"] {
        // Digits are left alone, as more of them would only ask for a huge fabric.
        let digits = |text: &str| text.split(|c: char| !c.is_ascii_digit()).all(|number| number.len() < 2);
        mutate(
            spec,
            |spec| if digits(spec) { topology::shape(spec).map(|shape| assert_sound(&shape)) } else { Ok(()) },
        );
    }
}

#[test]
fn plans() {
    let fabric = topology::shape(TWO_LEAVES).unwrap();
    for sample in [PLAN, PORT_LIST] {
        mutate(sample, |input| {
            let differences = compare(&plan::parse(input)?.value, &fabric, &NameMap::default())?;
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
        let (partitions, mut keys) = (partitions::parse(input)?.value, HashSet::new());
        assert!(
            partitions.iter().all(|partition| (1..0x8000).contains(&partition.pkey.0) && keys.insert(partition.pkey))
        );
        assert!(partitions.iter().flat_map(|partition| &partition.groups).all(|group| group.mgid.is_multicast()));
        Ok(())
    });
}

#[test]
fn lid_files() {
    mutate("0x0002c90300100001 0x0004 0x0007\n\n0x0002c90300a00000 0x0001 0x0001\n", |input| {
        let (assignments, mut lids) = (guid2lid::parse(input)?.value, HashSet::new());
        assert!(
            assignments.iter().flat_map(|one| one.lid.range(one.lmc)).all(|lid| lid.is_unicast() && lids.insert(lid))
        );
        Ok(())
    });
}

#[test]
fn settings() {
    let defaults = toml::to_string(&fabtop::config::Config::default()).unwrap();
    mutate(&defaults, |input| fabtop::config::parse_toml::<fabtop::config::Config>(input).map(drop));
}
