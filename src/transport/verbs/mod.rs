//! The adapter's verbs interface: its asynchronous events and its data path.
//!
//! Only `device` and `watch` need libibverbs, and only the `verbs` feature compiles them.

#[cfg(feature = "verbs")]
mod device;
pub mod probe;
mod ring;
#[cfg(feature = "verbs")]
mod watch;

pub use crate::model::event::{AdapterChange as Change, AdapterEvent};
#[cfg(not(feature = "verbs"))]
pub use absent::{Watcher, check, probe_port};
#[cfg(feature = "verbs")]
pub use device::{check, probe_port};
pub use ring::RingStats;
#[cfg(feature = "verbs")]
pub use watch::Watcher;

use super::umad::DevicePort;
use crate::types::Name;

/// Fails in a build without verbs. Nothing else about the host matters until that is mended.
pub fn built() -> Result<(), VerbsError> {
    if cfg!(feature = "verbs") { Ok(()) } else { Err(VerbsError::NotBuilt) }
}

/// `Display` gives the cause and then the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}. {}.", self.cause(), self.fix())]
pub enum VerbsError {
    NotBuilt,
    NoDevice(Name),
    Open { device: Name, why: String },
    PortDown(DevicePort),
    NotPortOne(DevicePort),
    NoGid(DevicePort),
    Memory { bytes: usize, why: String },
    Failed { doing: &'static str, why: String },
}

impl VerbsError {
    pub fn cause(&self) -> String {
        match self {
            Self::NotBuilt => "this build of fabtop has no verbs, which adapter events and the probe need".into(),
            Self::NoDevice(device) => format!("libibverbs does not see {device}"),
            Self::Open { device, why } => format!("libibverbs could not open {device}: {why}"),
            Self::PortDown(port) => format!("{port} is not Active"),
            Self::NotPortOne(port) => format!("{port} cannot be probed: the ibverbs crate uses only a device's port 1"),
            Self::NoGid(port) => format!("{port} has no GID to send from"),
            Self::Memory { bytes, why } => format!("{bytes} bytes of buffers could not be registered: {why}"),
            Self::Failed { doing, why } => format!("{doing} failed: {why}"),
        }
    }

    pub fn fix(&self) -> &'static str {
        match self {
            Self::NotBuilt => {
                "Install cmake, libclang-dev, libnl-3-dev, libnl-route-3-dev and libibverbs-dev, and build with \
                 cargo build --release --features verbs"
            }
            Self::NoDevice(_) => "Run modprobe ib_uverbs, and install the driver's provider (ibverbs-providers)",
            Self::Open { .. } => "Run as root, or get read and write access to /dev/infiniband/uverbs*",
            Self::PortDown(_) => "Check its cable and, on InfiniBand, that a subnet manager runs",
            Self::NotPortOne(_) => "Probe port 1, or test this port's management path with --mads",
            Self::NoGid(_) => "Give its network interface an IP address",
            Self::Memory { .. } => "Raise the limit on locked memory (ulimit -l), or give a smaller --size",
            Self::Failed { .. } => "See dmesg for the driver's reason",
        }
    }
}

#[cfg(not(feature = "verbs"))]
mod absent {
    use super::probe::{Plan, Report};
    use super::{AdapterEvent, Name, VerbsError};
    use crate::transport::umad::Candidate;

    pub enum Watcher {}

    impl Watcher {
        pub fn start(_: &Name, _: impl FnMut(AdapterEvent) + Send + 'static) -> Result<Self, VerbsError> {
            Err(VerbsError::NotBuilt)
        }
    }

    pub fn check(_: &Name) -> Result<(), VerbsError> {
        Err(VerbsError::NotBuilt)
    }

    pub fn probe_port(_: Candidate, _: &Plan) -> Result<Report, VerbsError> {
        Err(VerbsError::NotBuilt)
    }
}
