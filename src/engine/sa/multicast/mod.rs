//! Multicast forwarding: a tree for each group, and the switches' tables that hold the trees.
//!
//! `spanning` finds trees over the `switch_graph` whose `turns` form no credit loop with the unicast routes. `trees`
//! cuts each group's part out of one of them.

pub mod frozen;
mod spanning;
mod switch_graph;
pub mod tables;
pub mod trees;
mod turns;
