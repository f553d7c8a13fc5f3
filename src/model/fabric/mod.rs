//! The model of a fabric. A snapshot is immutable once published; a sweep builds the next one.

mod expecting;
mod features;
mod link_state;
mod lookup;
pub(super) mod lost;
pub(super) mod node;
mod readings;
mod reasons;
mod selection;
mod setup;
mod snapshot;
mod tiers;

pub use features::{Feature, FeatureSet, FeatureUse};
pub use link_state::LinkState;
pub use lost::{KnownEnd, LostCable};
pub use node::{LostPeer, Node, NodeId, Port, PortRef, RawNode};
pub use readings::{Description, Identity, LinkReport, PortReading, Raw, SwitchReading};
pub use reasons::{DeviceError, Drain, Exclusion, ExclusionReason, Gap, GapReason, Step};
pub use setup::{MKeyState, PortCapabilities, PortSetup, SwitchSetup};
pub use snapshot::{Cable, Counts, Duplicate, Fabric, Manager};
pub use tiers::tier_name;
