//! The files that people bring and take away.

mod partitions;
mod topologies;

const RECORDS: &str = include_str!("samples/small.topo");
const PORT_LIST: &str = include_str!("samples/small.ports");
const SHORT_FORM: &str = include_str!("samples/small.net");
const PARTITIONS: &str = include_str!("samples/partitions.conf");
