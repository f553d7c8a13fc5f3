//! The hardware transport: a port of one of this host's adapters, through libibumad and the kernel.

mod adapters;
mod choice;
mod envelope;
mod error;
mod library;
pub mod loopback;
mod port;
mod receiver;

use std::sync::Arc;

pub use adapters::{Adapter, AdapterPort, LinkLayer, adapters};
pub use choice::{Candidate, Choice, DevicePort, candidates, choose};
pub use error::OpenError;

use super::Transport;

/// Opens the port that `device` (`NAME` or `NAME:PORT`) names, or else the best one, as an observer.
///
/// Drop the transport before the process exits: ibsim's exit handler frees what the receiving thread is using.
pub fn open(device: Option<&str>) -> Result<Arc<dyn Transport>, OpenError> {
    let choice = choose(&library::Library::get()?.adapters(), device)?;
    Ok(Arc::new(port::Port::open(&choice.services, choice.smps.as_ref())?))
}
