//! Comparing topologies.
