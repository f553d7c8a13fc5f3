//! The cluster of `--demo`.

use crate::formats::topology::{Builder, Topology};

/// Its traffic and faults.
pub const SCENARIO: &str = include_str!("../../assets/demo.toml");

const PORTS: u8 = 40;
const HOSTS_PER_LEAF: usize = 22;
const SPINES: usize = 6;
const CABLES_PER_SPINE: usize = 3;

/// Each kind of host, how many there are, and the digits in their numbers. They fill the leaves in this order.
const HOSTS: [(&str, usize, usize); 6] =
    [("mgmt", 1, 2), ("login", 3, 2), ("mds", 2, 2), ("oss", 16, 2), ("gpu", 88, 3), ("cn", 154, 3)];

/// A fat tree of two levels: 264 hosts on 12 leaves and 6 spines.
pub fn topology() -> Topology {
    let numbered = |(kind, count, digits)| (1..=count).map(move |n| format!("{kind}{n:0digits$} mlx5_0"));
    let hosts: Vec<String> = HOSTS.into_iter().flat_map(numbered).collect();
    let mut builder = Builder::new();
    let spines: Vec<_> = (1..=SPINES).map(|n| builder.switch(&format!("spine{n:02}"), PORTS)).collect();
    for (n, rack) in (1..).zip(hosts.chunks(HOSTS_PER_LEAF)) {
        let leaf = builder.switch(&format!("leaf{n:02}"), PORTS);
        for name in rack {
            let host = builder.host(name, 1);
            builder.link(leaf, host);
        }
        for &spine in spines.iter().flat_map(|spine| [spine; CABLES_PER_SPINE]) {
            builder.link(leaf, spine);
        }
    }
    builder.build()
}
