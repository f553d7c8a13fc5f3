//! The simulator, probed with raw MADs. tests/interop/simulator.py has other people's programs judge it.

mod bench;
mod counters;
mod demo;
mod faults;
mod forwarding;
mod hosts;
mod kernel;
mod m_keys;
mod ports;
mod quirks;
mod scenarios;
mod serving;
mod slow_switches;
mod traffic;
mod traps;
