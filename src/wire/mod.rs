//! Management datagrams (MADs) as bytes, with the ids and units that they carry. No I/O.

pub mod bits;
pub mod field;
pub mod ids;
pub mod layout;
pub mod link;
pub mod mad;
pub mod name;
pub mod notice;
pub mod perf;
pub mod port_info;
pub mod route;
pub mod sa;
pub mod smp;

pub use ids::{Gid, Guid, Key, Lid, PKey, PortId, PortNumber};
pub use layout::{Attribute, Layout, WireError};
pub use link::{Mtu, Rate, Speed, Width};
pub use name::Name;
pub use route::DirectedRoute;
