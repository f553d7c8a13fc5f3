//! The model of a fabric. A snapshot is immutable once published; a sweep builds the next one.

mod features;
mod lookup;
mod node;
mod readings;
mod reasons;
mod setup;
mod snapshot;

pub use features::{Feature, FeatureSet, FeatureUse};
pub use node::{LostPeer, Node, NodeId, Port, PortRef, RawNode};
pub use readings::{Description, Identity, LinkReport, PortReading, Raw, SwitchReading};
pub use reasons::{DeviceError, Exclusion, ExclusionReason, Gap, GapReason, Step};
pub use setup::{MKeyState, PortCapabilities, PortSetup, SwitchSetup};
pub use snapshot::{Cable, Counts, Duplicate, Fabric, Manager};
