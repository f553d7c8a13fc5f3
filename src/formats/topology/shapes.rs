//! Fabrics of a regular shape, from a few words such as `fat-tree3:12,cut=5,seed=2`.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::Builder;
use super::types::{MOST_NODES, MOST_PORTS, Topology};
use crate::formats::error::Error;
use crate::formats::text::excerpt;
use crate::types::{Guid, NodeType, PortNumber};

/// Each name with the sizes that it takes.
const SHAPES: [(&str, &str); 6] = [
    ("fat-tree2", "RADIX[,LEAVES]"),
    ("fat-tree3", "RADIX[,PODS]"),
    ("rails", "UNITS,HOSTS_PER_UNIT,RAILS"),
    ("torus", "X,Y,Z,HOSTS_PER_SWITCH"),
    ("dragonfly-plus", "GROUPS,RADIX"),
    ("random", "SWITCHES,DEGREE,HOSTS_PER_SWITCH"),
];

/// 255 stands for "no route" in a forwarding table.
const LARGEST_RADIX: usize = 254;
/// With more leaves than a spine of today has ports, each rail gets spines of its own, and cores join those.
const MOST_LEAVES_IN_TWO_LEVELS: usize = 64;
/// A switch of a torus has a cable each way along three axes.
const TORUS_PORTS: usize = 6;

/// Builds `NAME:SIZES`. `cut=PERCENT` removes that share of the cables between switches and keeps the fabric
/// connected; `seed=N` picks those cables and the random graph.
pub fn shape(spec: &str) -> Result<Topology, Error> {
    build(spec).map_err(|cause| Error::new(format_args!("shape {}: {cause}", excerpt(spec))))
}

/// Whether the user more likely meant a shape than a file.
pub(super) fn resembles_shape(spec: &str) -> bool {
    let name = spec.split(':').next().unwrap_or_default();
    let looks_like_one = spec.contains(':') && !spec.contains(['/', '.']);
    form_of(name).is_some() || looks_like_one
}

/// The sizes that a shape takes, as the usage shows them.
fn form_of(name: &str) -> Option<&'static str> {
    SHAPES.into_iter().find(|&(known, _)| known == name).map(|(_, form)| form)
}

fn usage() -> String {
    SHAPES.map(|(name, sizes)| format!("{name}:{sizes}")).join(", ")
}

fn build(spec: &str) -> Result<Topology, String> {
    let (name, arguments) = spec.split_once(':').unwrap_or((spec, ""));
    let form = form_of(name).ok_or_else(|| format!("use one of {}", usage()))?;
    let mut sizes = Vec::new();
    let mut percent = 0.0;
    let mut seed = 1;
    for argument in arguments.split(',').map(str::trim).filter(|argument| !argument.is_empty()) {
        match argument.split_once('=') {
            Some(("cut", value)) => {
                let value = value.trim_end_matches('%').parse().ok().filter(|value| (0.0..=100.0).contains(value));
                percent = value.ok_or("cut is a percentage, from 0 to 100")?;
            }
            Some(("seed", value)) => seed = value.parse().map_err(|_| "seed is a whole number")?,
            Some((key, _)) => return Err(format!("{} is no option: use cut=PERCENT or seed=N", excerpt(key))),
            None => {
                let size = argument.parse().ok().filter(|&size| size <= MOST_NODES);
                sizes.push(size.ok_or_else(|| format!("use {name}:{form}, in whole numbers up to {MOST_NODES}"))?);
            }
        }
    }

    let mut rng = fastrand::Rng::with_seed(seed);
    let mut wiring = Wiring::default();
    match (name, &sizes[..]) {
        ("fat-tree2", &[radix]) => wiring.fat_tree2(radix, radix),
        ("fat-tree2", &[radix, leaves]) => wiring.fat_tree2(radix, leaves),
        ("fat-tree3", &[radix]) => wiring.fat_tree3(radix, radix),
        ("fat-tree3", &[radix, pods]) => wiring.fat_tree3(radix, pods),
        ("rails", &[units, hosts, rails]) => wiring.rails(units, hosts, rails),
        ("torus", &[x, y, z, hosts]) => wiring.torus([x, y, z], hosts),
        ("dragonfly-plus", &[groups, radix]) => wiring.dragonfly_plus(groups, radix),
        ("random", &[switches, degree, hosts]) => wiring.random(switches, degree, hosts, &mut rng),
        _ => Err(format!("use {name}:{form}")),
    }?;
    let mut topology = wiring.builder.build();
    if topology.nodes.is_empty() {
        return Err(format!("these sizes leave no node: use {name}:{form}"));
    }
    if percent > 0.0 {
        cut(&mut topology, percent, &mut rng);
    }
    Ok(topology)
}

/// Half of a switch's ports face down and half up.
fn half(radix: usize) -> Result<usize, String> {
    if !(2..=LARGEST_RADIX).contains(&radix) {
        return Err(format!("the radix must be from 2 to {LARGEST_RADIX}"));
    }
    Ok(radix / 2)
}

/// Refuses, before anything is built, switches that are too many or too large.
fn check_size(switches: usize, radix: usize, hosts: usize) -> Result<(), String> {
    if !(1..=LARGEST_RADIX).contains(&radix) {
        return Err(format!("a switch would have {radix} ports, but can have from 1 to {LARGEST_RADIX}"));
    }
    if switches.saturating_add(hosts) > MOST_NODES || switches * radix + hosts > MOST_PORTS {
        return Err(format!("larger than the limit of {MOST_NODES} nodes and {MOST_PORTS} ports"));
    }
    Ok(())
}

#[derive(Default)]
struct Wiring {
    builder: Builder,
    hosts: usize,
    /// Ports are filled in order.
    last_cabled_port: FxHashMap<Guid, PortNumber>,
}

impl Wiring {
    fn switch(&mut self, name: String, ports: usize, hosts: usize) -> Guid {
        let ports = PortNumber::try_from(ports).expect("every shape checks its radix first");
        let switch = self.builder.switch(&name, ports);
        for _ in 0..hosts {
            self.hosts += 1;
            let host = self.builder.host(&format!("node{:05} mlx5_0", self.hosts), 1);
            self.link(switch, host);
        }
        switch
    }

    fn link(&mut self, a: Guid, b: Guid) {
        let a_port = self.next_port(a);
        let b_port = self.next_port(b);
        self.builder.cable((a, a_port), (b, b_port));
    }

    fn next_port(&mut self, node: Guid) -> PortNumber {
        let last = self.last_cabled_port.entry(node).or_default();
        *last += 1;
        *last
    }

    fn link_all(&mut self, lower: &[Guid], upper: &[Guid]) {
        for &a in lower {
            for &b in upper {
                self.link(a, b);
            }
        }
    }

    /// Leaves with their hosts, each cabled to every spine. Returns the spines.
    fn two_levels(&mut self, radix: usize, leaves: usize, name: impl Fn(&str, usize) -> String) -> Vec<Guid> {
        let leaves: Vec<_> = (0..leaves).map(|i| self.switch(name("leaf", i), radix, radix / 2)).collect();
        let spines: Vec<_> = (0..radix / 2).map(|i| self.switch(name("spine", i), radix, 0)).collect();
        self.link_all(&leaves, &spines);
        spines
    }

    fn fat_tree2(&mut self, radix: usize, leaves: usize) -> Result<(), String> {
        half(radix)?;
        if !(1..=radix).contains(&leaves) {
            return Err(format!("a radix of {radix} allows from 1 to {radix} leaves"));
        }
        self.two_levels(radix, leaves, |role, i| format!("{role}{i:03}"));
        Ok(())
    }

    fn fat_tree3(&mut self, radix: usize, pods: usize) -> Result<(), String> {
        let half = half(radix)?;
        if !(1..=radix).contains(&pods) {
            return Err(format!("a radix of {radix} allows from 1 to {radix} pods"));
        }
        check_size(half * half + pods * 2 * half, radix, pods * half * half)?;
        let core = |n| format!("core{:02}-{:02}", n / half, n % half);
        let cores: Vec<_> = (0..half * half).map(|n| self.switch(core(n), radix, 0)).collect();
        for pod in 0..pods {
            let spines = self.two_levels(radix, half, |role, i| format!("{role}{pod:02}-{i:02}"));
            for (spine, row) in spines.into_iter().zip(cores.chunks(half)) {
                self.link_all(&[spine], row);
            }
        }
        Ok(())
    }

    /// Each unit has a leaf for each rail, with as many uplinks as hosts.
    fn rails(&mut self, units: usize, hosts: usize, rails: usize) -> Result<(), String> {
        if units == 0 || hosts == 0 || !(1..=LARGEST_RADIX).contains(&rails) {
            return Err(format!("it takes a unit, a host, and from 1 to {LARGEST_RADIX} rails"));
        }
        let leaf_count = units * rails;
        let has_cores = leaf_count > MOST_LEAVES_IN_TWO_LEVELS;
        let spine_groups = if has_cores { units.div_ceil(hosts) * rails } else { 1 };
        check_size(leaf_count + (spine_groups + hosts) * hosts, 2 * hosts, leaf_count.saturating_mul(hosts))?;
        check_size(0, spine_groups, 0)?;

        let leaves: Vec<Vec<Guid>> = (0..units).map(|unit| self.unit(unit, hosts, rails)).collect();
        if !has_cores {
            let spines: Vec<_> = (0..hosts).map(|i| self.switch(format!("spine{i:03}"), leaf_count, 0)).collect();
            self.link_all(&leaves.concat(), &spines);
            return Ok(());
        }
        let core = |n| format!("core{:02}-{:02}", n / hosts, n % hosts);
        let cores: Vec<_> = (0..hosts * hosts).map(|n| self.switch(core(n), spine_groups, 0)).collect();
        for (pod, units) in leaves.chunks(hosts).enumerate() {
            for rail in 0..rails {
                let leaves: Vec<Guid> = units.iter().map(|unit| unit[rail]).collect();
                for (i, row) in cores.chunks(hosts).enumerate() {
                    let spine = self.switch(format!("spine{pod:02}-r{rail}-{i:02}"), 2 * hosts, 0);
                    self.link_all(&leaves, &[spine]);
                    self.link_all(&[spine], row);
                }
            }
        }
        Ok(())
    }

    /// Returns its leaves, by rail.
    fn unit(&mut self, unit: usize, hosts: usize, rails: usize) -> Vec<Guid> {
        let leaves: Vec<_> =
            (0..rails).map(|rail| self.switch(format!("leaf{unit:03}-r{rail}"), 2 * hosts, 0)).collect();
        for _ in 0..hosts {
            self.hosts += 1;
            for (rail, &leaf) in leaves.iter().enumerate() {
                let adapter = self.builder.host(&format!("gpu{:04} mlx5_{rail}", self.hosts), 1);
                self.link(leaf, adapter);
            }
        }
        leaves
    }

    fn torus(&mut self, size: [usize; 3], hosts: usize) -> Result<(), String> {
        let count: usize = size.iter().product();
        check_size(count, hosts + TORUS_PORTS, count.saturating_mul(hosts))?;
        let coordinates = |n: usize| [n / (size[1] * size[2]), n / size[2] % size[1], n % size[2]];
        let name = |[x, y, z]: [usize; 3]| format!("sw{x}-{y}-{z}");
        let switches: Vec<_> =
            (0..count).map(|n| self.switch(name(coordinates(n)), hosts + TORUS_PORTS, hosts)).collect();
        for n in 0..count {
            for axis in (0..3).filter(|&axis| size[axis] > 1) {
                let mut next = coordinates(n);
                next[axis] = (next[axis] + 1) % size[axis];
                self.link(switches[n], switches[(next[0] * size[1] + next[1]) * size[2] + next[2]]);
            }
        }
        Ok(())
    }

    fn dragonfly_plus(&mut self, groups: usize, radix: usize) -> Result<(), String> {
        let half = half(radix)?;
        let most = radix - half + 1;
        if groups > most {
            return Err(format!("a radix of {radix} allows up to {most} groups"));
        }
        check_size(groups * 2 * half, radix, groups * half * half)?;
        let mut spines_by_group = Vec::new();
        for group in 0..groups {
            spines_by_group.push(self.two_levels(radix, half, |role, i| format!("g{group:02}-{role}{i:02}")));
        }
        // Each spine is cabled to its counterpart in every other group.
        for (group, spines) in spines_by_group.iter().enumerate() {
            for other_spines in &spines_by_group[group + 1..] {
                for (&a, &b) in spines.iter().zip(other_spines) {
                    self.link(a, b);
                }
            }
        }
        Ok(())
    }

    /// A chain, which keeps the switches connected, and random cables between the ports that it leaves.
    fn random(&mut self, count: usize, degree: usize, hosts: usize, rng: &mut fastrand::Rng) -> Result<(), String> {
        check_size(count, degree + hosts, count * hosts)?;
        if degree < count.saturating_sub(1).min(2) {
            return Err(format!("a degree of {degree} cannot connect {count} switches"));
        }
        let switches: Vec<_> = (0..count).map(|i| self.switch(format!("sw{i:04}"), degree + hosts, hosts)).collect();
        for pair in switches.windows(2) {
            self.link(pair[0], pair[1]);
        }
        // Each switch, once for every free port.
        let mut free = Vec::new();
        for &switch in &switches {
            free.extend(std::iter::repeat_n(switch, self.builder.free_ports(switch).count()));
        }
        rng.shuffle(&mut free);
        let (pairs, _odd_one) = free.as_chunks();
        for &[a, b] in pairs.iter().filter(|[a, b]| a != b) {
            self.link(a, b);
        }
        Ok(())
    }
}

/// Removes cables outside a random spanning tree, so that every switch stays reachable.
fn cut(topology: &mut Topology, percent: f64, rng: &mut fastrand::Rng) {
    let switches = topology.nodes.iter().filter(|node| node.kind == NodeType::SWITCH);
    let switch_numbers: FxHashMap<Guid, usize> = switches.map(|node| node.guid).zip(0..).collect();
    let mut candidates = Vec::new();
    for (position, cable) in topology.cables.iter().enumerate() {
        if let (Some(&a), Some(&b)) = (switch_numbers.get(&cable.a.guid), switch_numbers.get(&cable.b.guid)) {
            candidates.push((position, a, b));
        }
    }
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "from none of the cables to all")]
    let cuts = (candidates.len() as f64 * percent / 100.0).round() as usize;

    // A cable that joins two switches for the first time is part of the spanning tree.
    rng.shuffle(&mut candidates);
    let mut joined = UnionFind::new(switch_numbers.len());
    candidates.retain(|&(_, a, b)| !joined.union(a, b));
    rng.shuffle(&mut candidates);
    let removed: FxHashSet<usize> = candidates.iter().take(cuts).map(|&(position, ..)| position).collect();
    let numbered = std::mem::take(&mut topology.cables).into_iter().enumerate();
    topology.cables = numbered.filter(|(position, _)| !removed.contains(position)).map(|(_, cable)| cable).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(spec: &str) -> (usize, usize, usize) {
        let topology = shape(spec).unwrap();
        let switches = topology.nodes.iter().filter(|node| node.kind == NodeType::SWITCH).count();
        (switches, topology.nodes.len() - switches, topology.cables.len())
    }

    #[test]
    fn shapes_have_their_textbook_sizes() {
        assert_eq!(counts("fat-tree2:8"), (12, 32, 64));
        assert_eq!(counts("fat-tree2:8,3"), (7, 12, 24));
        assert_eq!(counts("fat-tree3:4"), (20, 16, 48));
        assert_eq!(counts("torus:3,2,1,2"), (6, 12, 24));
        assert_eq!(counts("dragonfly-plus:3,4"), (12, 12, 30));
        assert_eq!(counts("rails:2,4,8"), (20, 64, 128));
        assert_eq!(counts("rails:20,4,4"), (80 + 80 + 16, 320, 960));
    }

    #[test]
    fn the_origin_is_the_first_host() {
        let topology = shape("fat-tree2:4").unwrap();
        assert_eq!(topology.nodes[0].description.raw(), "node00001 mlx5_0");
        assert_eq!(topology.origin.unwrap().to_string(), "0x0002c90300100000:1");
    }

    #[test]
    fn cuts_leave_a_spanning_tree_and_follow_the_seed() {
        assert_eq!(counts("fat-tree2:8,cut=25"), (12, 32, 56));
        assert_eq!(counts("fat-tree2:8,cut=100"), (12, 32, 32 + 11));
        assert_eq!(shape("random:9,4,1,cut=9,seed=2"), shape("random:9,4,1,cut=9,seed=2"));
        assert_ne!(shape("random:9,4,1,seed=2"), shape("random:9,4,1,seed=3"));
    }

    #[test]
    fn impossible_shapes_say_why() {
        for (spec, cause) in [
            ("mesh:4", "use one of fat-tree2:RADIX"),
            ("torus:4,4", "use torus:X,Y,Z"),
            ("fat-tree2:1", "from 2 to 254"),
            ("fat-tree3:254", "larger than the limit"),
            ("torus:200000,200000,200000,200", "larger than the limit"),
            ("torus:0,1,1,1", "no node"),
            ("dragonfly-plus:9,4", "up to 3 groups"),
            ("random:5,1,1", "cannot connect"),
            ("fat-tree2:4,cut=101", "percentage"),
        ] {
            let error = shape(spec).unwrap_err();
            assert!(error.cause.contains(cause), "{error}");
        }
    }
}
