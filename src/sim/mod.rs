//! A simulated fabric: switches and adapters with their own agents, joined by cables that can be broken.
//!
//! Nothing but MAD bytes passes between it and its clients. A MAD makes its whole journey inside the call that sends
//! it, unless something delays it, and counters are brought up to date only when they are read.
//!
//! | Part | Job |
//! |---|---|
//! | `world` | nodes, ports, cables and timers; links that train; packets that follow the forwarding tables |
//! | `ib` | what is InfiniBand's own: its agents, M_Keys, traps and factory settings |
//! | `opa` | Omni-Path's agents, and its factory settings |
//! | `phy` | bit errors behind FEC, modules, fans and power supplies |
//! | `directed` | directed routes |
//! | `delivery` | takes a MAD to its node, and hands it to a client or to the agents of its base version |
//! | `attachment`, `kernel` | a client's port, and the rules by which the kernel treats what the client sends |
//! | `host_adapter`, `datagrams` | a port whose host has a real kernel, and that host's own packets |
//! | `traffic` | data flows, which make counters grow |
//! | `slow_switches`, `precise_timer` | the time that SMPs take on real devices, and a timer that can keep it |
//! | `faults` | faults, quirks and scenarios |
//! | `serve` | ibsim's sockets and console, and the sockets for Omni-Path's tools and for a guest kernel |

mod attachment;
mod datagrams;
mod delivery;
pub mod demo;
mod directed;
mod error;
mod faults;
mod host_adapter;
mod ib;
mod inspect;
mod kernel;
mod opa;
mod phy;
mod precise_timer;
pub mod serve;
mod simulator;
mod slow_switches;
mod traffic;
mod world;

pub use crate::formats::scenario::{Counter, Fault, Offer, Pattern, Scenario, Step, Traffic};
pub use error::SimError;
pub use faults::Quirk;
pub use host_adapter::HostAdapter;
pub use simulator::Simulator;
pub use slow_switches::SlowSwitches;
pub use world::{Datagram, DatagramHeader, HostEvent, PortStatus};
