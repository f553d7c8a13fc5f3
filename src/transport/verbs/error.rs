//! Why verbs could not be used, and what to do about it.

use crate::types::Name;
use crate::types::adapter::DevicePort;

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
