//! The files that people bring and take away.

mod commands;
mod comparing;
mod mutations;
mod partitions;
mod plans;
mod topologies;
mod writing;

const RECORDS: &str = include_str!("samples/small.topo");
const PORT_LIST: &str = include_str!("samples/small.ports");
/// From `ibnetdiscover -p -s` on cn01.
const PORT_LIST_WITH_PROGRESS: &str = include_str!("samples/progress.ports");
const SHORT_FORM: &str = include_str!("samples/small.net");
const PARTITIONS: &str = include_str!("samples/partitions.conf");
const NAMES: &str = include_str!("samples/names.map");
/// The cables of [`TWO_LEAVES`].
const PLAN: &str = include_str!("samples/plan.csv");
const TWO_LEAVES: &str = "fat-tree2:4,2";
