//! The simulator, probed with raw MADs. tests/interop/simulator.py has other people's programs judge it.

mod bench;
mod counters;
mod faults;
mod forwarding;
mod kernel;
mod ports;
mod scenarios;
mod serving;
mod traffic;
mod traps;
