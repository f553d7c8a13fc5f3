//! The physical layer: what a link's receiver counts, what its cable says of itself, and the state of each device.

mod concern;
mod device;
mod limits;
mod module;
mod port;
mod problem;
mod signal;
mod trend;
mod unavailable;

pub use concern::{Concern, Direction};
pub use device::{Chassis, Device, DeviceLabel, Fan, Firmware, FirmwareVersion, Supply};
pub use limits::{Limit, LimitSource, Measure};
pub use module::{Lanes, Light, Module, ModuleId, Optics, Temperature, dbm};
pub use port::{LastDown, LinkFacts, PortPhy};
pub use problem::PhyProblem;
pub use signal::{Bin, CountSource, ErrorCounts, ErrorRate, ErrorRates, Histogram, Retransmission, Signal, ber};
pub use trend::{Stretch, Trend, unix_seconds};
pub use unavailable::{Known, Part, Unavailable};
