//! The hardware transport: a port of one of this host's adapters, through libibumad and the kernel.

mod adapters;
mod channel;
mod choice;
mod envelope;
mod error;
mod library;
pub mod loopback;
mod port;
mod port_cache;
mod receiver;

use std::path::Path;
use std::sync::Arc;

use nix::unistd::{AccessFlags, access};

pub use crate::types::adapter::{Adapter, AdapterPort, DevicePort, LinkLayer};
pub use adapters::adapters;
pub use choice::{Candidate, Choice, candidates, choose};
pub use error::OpenError;

use super::Transport;

/// Opens the port that `device` (`NAME` or `NAME:PORT`) names, or else the best one, as an observer.
///
/// Drop the transport before the process exits: ibsim's exit handler frees what the receiving thread is using.
pub fn open(device: Option<&str>) -> Result<Arc<dyn Transport>, OpenError> {
    let choice = choose(&library::Library::get()?.adapters(), device)?;
    Ok(Arc::new(port::Port::open(&choice.services, choice.smps.as_ref())?))
}

/// Whether this user could mark the port as an SM's. Opening the file to find out would set the mark.
pub fn may_manage(port: &DevicePort) -> bool {
    let Ok(library) = library::Library::get() else { return false };
    let Ok(path) = library.issm_path(port.device.raw(), port.port) else { return false };
    // Under a simulator's preload library the files do not exist, and anybody can open them.
    let simulated = !Path::new("/dev/infiniband").exists();
    simulated || access(path.as_c_str(), AccessFlags::R_OK | AccessFlags::W_OK).is_ok()
}
