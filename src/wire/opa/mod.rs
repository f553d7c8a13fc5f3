//! Omni-Path's attributes and records. Many have the ids and names of InfiniBand's, and none the same layout.
//!
//! The layouts are those of `IbAccess/Common/Inc/stl_*.h` in opa-fm. Each file names its header.

pub mod cable;
pub mod checks;
pub mod lids;
pub mod mad;
pub mod notice;
pub mod perf;
pub mod port_info;
pub mod sa;
pub mod smp;
pub mod tables;
