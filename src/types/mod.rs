//! Ids, rates, states and names: what every other folder may use. It imports nothing of ours.

pub mod adapter;
pub mod codes;
pub mod description;
pub mod faceplate;
pub mod hostlist;
pub mod ids;
mod kind;
pub mod link;
pub mod name;
pub mod route;
mod source_lids;
mod states;
pub mod time;

pub use ids::{Gid, Guid, Key, Lid, PKey, PortId, PortNumber};
pub use kind::FabricKind;
pub use link::{Mtu, Rate, Speed, Width, phy};
pub use name::Name;
pub use route::DirectedRoute;
pub use source_lids::SourceLids;
pub use states::{LinkDownReason, NodeType, PhysicalState, PortState, SmState};
