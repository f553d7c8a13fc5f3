//! What is Omni-Path's own in a simulated device: its agents and its factory settings.
//!
//! An HFI's agents follow `drivers/infiniband/hw/hfi1/mad.c` in Linux. The firmware of switches is not public, so
//! theirs keep the same rules, with the modifiers that opa-fm's `stl_sm_types.h` describes.

mod agents;
mod cable_agent;
mod factory;
mod perf_agent;
mod port_agent;
mod request;
mod switch_agent;
mod table_agent;
