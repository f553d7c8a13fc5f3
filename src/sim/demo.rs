//! The cluster of `--demo`.

use crate::formats::topology::{Builder, Topology};
use crate::types::FabricKind;

/// Its traffic and faults.
pub const SCENARIO: &str = include_str!("../../assets/demo.toml");

const SWITCH_PORTS: u8 = 40;
const HOSTS_PER_LEAF: usize = 22;
const SPINES: usize = 6;
const CABLES_PER_SPINE: usize = 3;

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

/// A fat tree of two levels: 264 hosts on 12 leaves and 6 spines.
pub fn topology() -> Topology {
    topology_of(FabricKind::InfiniBand)
}

/// The same, with the names that this kind of fabric gives its adapters.
pub fn topology_of(kind: FabricKind) -> Topology {
    let device = if kind == FabricKind::OmniPath { "hfi1_0" } else { "mlx5_0" };
    let mut adapter_names = Vec::new();
    for HostKind { prefix, count, digits } in HOST_KINDS {
        adapter_names.extend((1..=count).map(|number| format!("{prefix}{number:0digits$} {device}")));
    }

    let mut builder = Builder::new();
    let spines: Vec<_> =
        (1..=SPINES).map(|number| builder.switch(&format!("spine{number:02}"), SWITCH_PORTS)).collect();
    for (number, rack) in (1..).zip(adapter_names.chunks(HOSTS_PER_LEAF)) {
        let leaf = builder.switch(&format!("leaf{number:02}"), SWITCH_PORTS);
        for name in rack {
            let adapter = builder.host(name, 1);
            builder.link(leaf, adapter);
        }
        for &spine in &spines {
            for _ in 0..CABLES_PER_SPINE {
                builder.link(leaf, spine);
            }
        }
    }
    builder.build()
}
