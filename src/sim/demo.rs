//! The cluster of `--demo`.

use crate::formats::topology::{Builder, Topology};
use crate::types::faceplate::QUANTUM_2;
use crate::types::{FabricKind, Guid, Rate, Speed, Width};

const SCENARIO: &str = include_str!("../../assets/demo.toml");
const ONLY_ON_INFINIBAND: &str = include_str!("../../assets/demo-infiniband.toml");

const LEAF_PORTS: u8 = 40;
const HOSTS_PER_LEAF: usize = 22;
const SPINES: usize = 6;
const SPINE_PORTS: u8 = 64;
const CABLES_PER_SPINE: usize = 3;

const POD_UNITS: usize = 2;
const HOSTS_PER_UNIT: u8 = 8;
const RAILS: usize = 4;
const POD_LEAF_PORTS: u8 = 64;
const FIRST_POD_UPLINK: u8 = 33;

/// The faults in the pod's cabling: a host with the rail that it lacks, a host with two rails that have traded places,
/// and a leaf with the spine to which it has no cable.
const LACKS_A_RAIL: (&str, usize) = ("dgx05", 2);
const HAS_SWAPPED_RAILS: (&str, [usize; 2]) = ("dgx11", [1, 2]);
const LACKS_A_SPINE: (&str, usize) = ("pod2-rail3", 3);

struct HostKind {
    prefix: &'static str,
    count: usize,
    digits: usize,
}

/// They fill the leaves in this order.
const HOST_KINDS: [HostKind; 6] = [
    HostKind { prefix: "mgmt", count: 1, digits: 2 },
    HostKind { prefix: "login", count: 3, digits: 2 },
    HostKind { prefix: "mds", count: 2, digits: 2 },
    HostKind { prefix: "oss", count: 16, digits: 2 },
    HostKind { prefix: "gpu", count: 88, digits: 3 },
    HostKind { prefix: "cn", count: 154, digits: 3 },
];

/// Its traffic, and the faults that are not in its cabling.
pub fn scenario(kind: FabricKind) -> String {
    match kind {
        FabricKind::InfiniBand => [SCENARIO, ONLY_ON_INFINIBAND].join("\n"),
        FabricKind::OmniPath => SCENARIO.into(),
    }
}

/// A fat tree of two levels under 6 spines: 264 hosts on 12 leaves, and a pod of 16 hosts with four rails each.
pub fn topology() -> Topology {
    topology_of(FabricKind::InfiniBand)
}

/// The same, with the names that this kind of fabric gives its adapters.
pub fn topology_of(kind: FabricKind) -> Topology {
    let mut cluster = Cluster { builder: Builder::new(), spines: Vec::new(), kind };
    for number in 1..=SPINES {
        cluster.spines.push(cluster.builder.switch(&format!("spine{number:02}"), SPINE_PORTS));
    }
    cluster.add_racks();
    let pod_leaves: Vec<Guid> = (1..=POD_UNITS).flat_map(|unit| cluster.add_unit(unit)).collect();

    let mut topology = cluster.builder.build();
    if kind == FabricKind::InfiniBand {
        for leaf in topology.nodes.iter_mut().filter(|node| pod_leaves.contains(&node.guid)) {
            leaf.device_id = QUANTUM_2;
        }
    }
    topology
}

struct Cluster {
    builder: Builder,
    spines: Vec<Guid>,
    kind: FabricKind,
}

impl Cluster {
    fn adapter(&mut self, host: &str, device: usize) -> Guid {
        let driver = if self.kind == FabricKind::OmniPath { "hfi1" } else { "mlx5" };
        self.builder.host(&format!("{host} {driver}_{device}"), 1)
    }

    fn add_racks(&mut self) {
        let mut hosts = Vec::new();
        for HostKind { prefix, count, digits } in HOST_KINDS {
            hosts.extend((1..=count).map(|number| format!("{prefix}{number:0digits$}")));
        }
        for (number, rack) in (1..).zip(hosts.chunks(HOSTS_PER_LEAF)) {
            let leaf = self.builder.switch(&format!("leaf{number:02}"), LEAF_PORTS);
            for host in rack {
                let adapter = self.adapter(host, 0);
                self.builder.link(leaf, adapter);
            }
            for &spine in &self.spines {
                for _ in 0..CABLES_PER_SPINE {
                    self.builder.link(leaf, spine);
                }
            }
        }
    }

    /// Returns its leaves, by rail.
    fn add_unit(&mut self, unit: usize) -> Vec<Guid> {
        let leaves: Vec<Guid> = (0..RAILS).map(|rail| self.add_pod_leaf(&format!("pod{unit}-rail{rail}"))).collect();
        for port in 1..=HOSTS_PER_UNIT {
            let host = format!("dgx{:02}", (unit - 1) * usize::from(HOSTS_PER_UNIT) + usize::from(port));
            let mut leaves = leaves.clone();
            if let (name, [one, other]) = HAS_SWAPPED_RAILS
                && name == host
            {
                leaves.swap(one, other);
            }
            for (device, leaf) in leaves.into_iter().enumerate().filter(|&(device, _)| (&*host, device) != LACKS_A_RAIL)
            {
                let adapter = self.adapter(&host, device);
                self.builder.cable((leaf, port), (adapter, 1)).rate =
                    Some(Rate { width: Width::X4, speed: Speed::Ndr });
            }
        }
        leaves
    }

    fn add_pod_leaf(&mut self, name: &str) -> Guid {
        let leaf = self.builder.switch(name, POD_LEAF_PORTS);
        let spine_of_each_uplink = (0..SPINES).flat_map(|spine| [spine; CABLES_PER_SPINE]);
        for (port, spine) in (FIRST_POD_UPLINK..).zip(spine_of_each_uplink) {
            if (name, spine) != LACKS_A_SPINE {
                self.builder.link_from((leaf, port), self.spines[spine]);
            }
        }
        leaf
    }
}
