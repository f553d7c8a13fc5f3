//! Unicast routes: computes and verifies the switches' forwarding tables, and orders the writes. Nothing here talks to
//! a device.
//!
//! Start reading at `compute`. It takes one of two ways:
//!
//! - From cold, `initial` lays up*/down* routes in the order that `up_down` finds, along `main_paths`. Unless those
//!   are even already, `balance` and `hot_links` improve them.
//! - Tables that the switches hold are surveyed by `damage` and fixed by `repair`, which moves as little as it can.
//!   For most LIDs a `detour` does.
//!
//! Both change `working_tables` one LID at a time: `search` finds the cheapest routes that `channel_order` allows, and
//! that order is what rules out credit loops. `hidden` keeps the routes to nodes that forward but do not answer.
//! Last, `proof` has `survey` follow the finished tables.

mod balance;
mod changes;
mod channel_order;
mod columns;
mod compute;
mod damage;
mod detour;
mod graph;
mod hidden;
mod hot_links;
mod ids;
mod initial;
mod leaf_pairs;
mod lmc;
mod load;
mod main_paths;
mod proof;
mod quality;
mod rails;
mod repair;
mod reroute;
mod rollout;
mod search;
mod sink_tree;
mod survey;
mod tables;
mod up_down;
mod verify;
mod working_tables;

pub use changes::{Change, changes};
pub use compute::compute;
pub use hidden::hidden_lids;
pub use proof::RoutingError;
pub use rollout::{BlockRollout, Rollout, Shortfall, Write, WriteOutcome};
pub use tables::{BLOCK, Block, NO_ROUTE, Routes};
pub use verify::{Cause, Lost, Overload, Verdict, verify};
