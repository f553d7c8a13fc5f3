//! The simulator, probed with raw MADs. tests/interop/simulator.py has other people's programs judge it.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

mod bench;
mod counters;
mod demo;
mod faults;
mod forwarding;
mod kernel;
mod m_keys;
mod ports;
mod quirks;
mod scenarios;
mod serving;
#[path = "../support/mod.rs"]
pub mod support;
mod traffic;
mod traps;
