//! Why a port could not be opened, and what to do about it.

use std::io;

use crate::types::Name;
use crate::types::adapter::DevicePort;

const DEMO: &str = "To look around without hardware, run fabtop --demo";

/// `Display` gives the cause and then the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}. {}.", self.cause(), self.fix())]
pub enum OpenError {
    NoLibrary(String),
    NoAdapter,
    BadName(Name),
    NoSuchPort { wanted: Name, known: String },
    NoUsablePort { reasons: String, fixes: String },
    NoModule(DevicePort),
    NoDeviceFile(DevicePort),
    Permission(DevicePort),
    Failed { port: DevicePort, why: String },
}

impl OpenError {
    pub(super) fn from_io(port: &DevicePort, error: &io::Error) -> Self {
        let port = port.clone();
        match error.raw_os_error() {
            Some(libc::EACCES | libc::EPERM) => Self::Permission(port),
            Some(libc::EOPNOTSUPP) => Self::NoModule(port),
            Some(libc::ENOENT) => Self::NoDeviceFile(port),
            _ => Self::Failed { port, why: error.to_string() },
        }
    }

    pub fn cause(&self) -> String {
        match self {
            Self::NoLibrary(why) => format!("libibumad could not be loaded, so no adapter can be used ({why})"),
            Self::NoAdapter => "this host has no InfiniBand adapter".into(),
            Self::BadName(wanted) => format!("\"{wanted}\" does not name a device"),
            Self::NoSuchPort { wanted, .. } => format!("this host has no device or port \"{wanted}\""),
            Self::NoUsablePort { reasons, .. } => format!("there is no usable InfiniBand port: {reasons}"),
            Self::NoModule(port) => format!("the kernel offers no management interface for {port}"),
            Self::NoDeviceFile(port) => format!("{port} has no umad file in /dev/infiniband"),
            Self::Permission(port) => format!("this user has no permission to open {port}"),
            Self::Failed { port, why } => format!("{port} could not be opened: {why}"),
        }
    }

    pub fn fix(&self) -> String {
        match self {
            Self::NoLibrary(_) => format!("Install libibumad3 (Debian, Ubuntu, SUSE) or libibumad (Red Hat). {DEMO}"),
            Self::NoAdapter => format!("If one is fitted, load its driver, as with modprobe mlx5_ib. {DEMO}"),
            Self::BadName(_) => "Give --device NAME or NAME:PORT, such as mlx5_0:1".into(),
            Self::NoSuchPort { known, .. } => format!("Give --device one of {known}"),
            Self::NoUsablePort { fixes, .. } => format!("{fixes}. {DEMO}"),
            Self::NoModule(_) => format!("Load it with modprobe ib_umad. {DEMO}"),
            Self::NoDeviceFile(_) => {
                format!("In a container, pass /dev/infiniband in; elsewhere, run udevadm trigger. {DEMO}")
            }
            Self::Permission(_) => {
                format!("Run as root, or get read and write access to /dev/infiniband/umad*. {DEMO}")
            }
            Self::Failed { .. } => "See dmesg for the driver's reason, or choose another port with --device".into(),
        }
    }
}
