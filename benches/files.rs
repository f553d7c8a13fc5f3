//! Whether reading and comparing files takes time and memory in proportion to their size: `cargo bench --bench files`.
//!
//! Each figure comes from a fresh process, which reads one file and compares it with a fabric in which every tenth host
//! has moved.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use fabtop::engine::compare::compare;
use fabtop::formats::name_map::NameMap;
use fabtop::formats::plan;
use fabtop::formats::topology::{self, Cable, Node, Topology, ibnetdiscover, json};
use fabtop::types::description::short_name;

/// 4,000 and 40,000 hosts, with ten times the switches and cables too.
const SMALL_SHAPE: &str = "torus:10,5,4,20";
const LARGE_SHAPE: &str = "torus:10,10,20,20";
/// Linear is 10 and quadratic 100. The margin is for the larger fabric's cache misses.
const HIGHEST_RATIO: f64 = 20.0;
const RUNS: usize = 5;

type Writer = fn(&Topology, &mut dyn Write) -> io::Result<()>;

fn main() {
    if let [_, flag, file, shape] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--measure"
    {
        return measure(Path::new(file), shape);
    }
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("fabric");
    let forms: [(&str, Writer); 4] = [
        ("ibnetdiscover", ibnetdiscover::write),
        ("ibnetdiscover -p", port_list),
        ("JSON", json::write),
        ("CSV", table),
    ];
    println!("{:30}{:>12}{:>14}{:>8}  target", "", "4,000 hosts", "40,000 hosts", "ratio");
    for (form, write) in forms {
        let figures_of = |shape| {
            write(&topology::shape(shape).unwrap(), &mut BufWriter::new(File::create(&file).unwrap())).unwrap();
            best_of_runs(&file, shape)
        };
        let small = figures_of(SMALL_SHAPE);
        let large = figures_of(LARGE_SHAPE);
        for (i, what) in ["read, ms", "read, MiB", "compare, ms"].into_iter().enumerate() {
            let ratio = large[i] / small[i];
            let verdict = if ratio <= HIGHEST_RATIO { "met" } else { "MISSED" };
            println!(
                "{form:18}{what:12}{:12.1}{:14.1}{ratio:8.1}  at most {HIGHEST_RATIO}: {verdict}",
                small[i], large[i]
            );
        }
    }
}

fn best_of_runs(file: &Path, shape: &str) -> [f64; 3] {
    let mut best = [f64::MAX; 3];
    for _ in 0..RUNS {
        let run =
            Command::new(std::env::current_exe().unwrap()).arg("--measure").arg(file).arg(shape).output().unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        for (best, figure) in best.iter_mut().zip(String::from_utf8_lossy(&run.stdout).split_whitespace()) {
            *best = best.min(figure.parse().unwrap());
        }
    }
    best
}

fn measure(file: &Path, shape: &str) {
    let memory_before = peak_mebibytes();
    let start = Instant::now();
    let plan = plan::load(file).unwrap().value;
    let read = start.elapsed();
    let memory = peak_mebibytes() - memory_before;

    let mut fabric = topology::shape(shape).unwrap();
    let hosts = fabric.nodes.iter().filter(|node| !node.is_switch()).count();
    let moved: Vec<_> = (0..hosts).step_by(10).collect();
    for pair in moved.windows(2) {
        let [one, other] = fabric.cables.get_disjoint_mut([pair[0], pair[1]]).unwrap();
        std::mem::swap(&mut one.a, &mut other.a);
    }
    let start = Instant::now();
    assert_eq!(compare(&plan, &fabric, &NameMap::default()).unwrap().differences.len(), moved.len());
    println!("{} {memory} {}", read.as_secs_f64() * 1e3, start.elapsed().as_secs_f64() * 1e3);
}

fn peak_mebibytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    peak.unwrap().parse::<f64>().unwrap() / 1024.0
}

fn port_list(topology: &Topology, out: &mut dyn Write) -> io::Result<()> {
    let nodes = topology.nodes_by_guid();
    let end = |node: &Node, port| {
        format!("{} 0 {port} {}", if node.is_switch() { "SW" } else { "CA" }, node.end_port(port).unwrap().guid)
    };
    for (from, to) in topology.cables.iter().flat_map(|cable| [(cable.a, cable.b), (cable.b, cable.a)]) {
        let near = nodes[&from.guid];
        let far = nodes[&to.guid];
        let names = format!("( '{}' - '{}' )", near.description, far.description);
        writeln!(out, "{} 4x HDR - {} {names}", end(near, from.port), end(far, to.port))?;
    }
    Ok(())
}

fn table(topology: &Topology, out: &mut dyn Write) -> io::Result<()> {
    let nodes = topology.nodes_by_guid();
    let name = |guid| short_name(nodes[&guid].description.raw()).unwrap();
    writeln!(out, "from,from_port,to,to_port,speed")?;
    for Cable { a, b, .. } in &topology.cables {
        writeln!(out, "{},{},{},{},HDR", name(a.guid), a.port, name(b.guid), b.port)?;
    }
    Ok(())
}
