//! What a simulated fabric is made of, and the physics that every kind of fabric shares.
//!
//! A device's settings are kept in InfiniBand's structs, whose fields are wide enough for Omni-Path's LIDs too. What
//! those have no field for is in `omni_path`.

mod build;
mod cable;
mod client;
mod counters;
mod flows;
mod forward;
mod frame;
mod host;
mod link;
mod names;
mod node;
mod omni_path;
mod phy;
mod port;
mod quirks;
mod state;
mod table;
mod timers;

pub use cable::{Flapping, RateLimit};
pub use client::{Awaited, Client, ClientId, Interface, RequestId};
pub use counters::Counters;
pub use flows::{Flow, Job};
pub use forward::{Journey, MAX_HOPS};
pub use frame::{Frame, ServiceKeys};
pub use host::{Datagram, DatagramHeader, Host, HostEvent, PortStatus};
pub use node::{Node, Switch};
pub use omni_path::{OmniPathPort, OmniPathSwitch, ScToScRule, TableId};
pub use phy::{Counts, Decay, EndFaults, HardwareFaults, Receiver};
pub use port::{PendingTrap, Port};
pub use quirks::{Flakiness, Ignored, PerfCapabilities, Refusal, Vl15Buffer};
pub use state::World;
pub use table::{CableIx, NodeIx, PortIx};
pub use timers::Event;
