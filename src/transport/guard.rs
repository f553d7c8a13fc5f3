//! The write guard. Whatever the layers above do, a watcher's packets only ask.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use super::harmless::is_harmless;
use super::inbox::ReceiveStats;
use super::{Address, LocalPort, Packet, Transport, TransportError};
use crate::wire::mad::{Class, Header, Method, base_version};
use crate::wire::{Attribute, Layout, opa};

/// What may leave the port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only Get, GetTable and GetMulti.
    ReadOnly,
    /// Those, and the Set behind an action that the operator has confirmed.
    Watch,
    /// Everything that a subnet manager needs.
    Manage,
}

pub struct Guard {
    inner: Arc<dyn Transport>,
    access: Access,
    /// The class and attribute of each Set that may pass once.
    permits: Mutex<Vec<(Class, u16)>>,
}

/// Lets one Set pass. Dropping it unused takes the permission back.
pub struct Permit<'a> {
    guard: &'a Guard,
    set: (Class, u16),
}

impl Guard {
    pub fn new(inner: Arc<dyn Transport>, access: Access) -> Self {
        Self { inner, access, permits: Mutex::default() }
    }

    /// Opens the way for the one Set behind a confirmed action.
    pub fn permit<A: Attribute>(&self, class: Class) -> Result<Permit<'_>, TransportError> {
        if self.access == Access::ReadOnly {
            return Err(TransportError::Forbidden("fabtop is running read-only".into()));
        }
        self.permits().push((class, A::ID));
        Ok(Permit { guard: self, set: (class, A::ID) })
    }

    fn take_permit(&self, set: (Class, u16)) -> bool {
        let mut permits = self.permits();
        permits.iter().position(|&permit| permit == set).map(|i| permits.swap_remove(i)).is_some()
    }

    fn permits(&self) -> MutexGuard<'_, Vec<(Class, u16)>> {
        self.permits.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.guard.take_permit(self.set);
    }
}

impl Transport for Guard {
    fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> Result<(), TransportError> {
        let header = Header::decode(mad).unwrap_or_default();
        if !is_harmless(&header, mad) {
            return Err(TransportError::Forbidden(
                "fabtop sends only vendors' requests that are known to be harmless".into(),
            ));
        }
        if self.access != Access::Manage {
            if header.base_version == base_version::OMNI_PATH && opa::checks::has_side_effect(&header, mad) {
                return Err(TransportError::Forbidden(
                    "fabtop is only watching, and that request would change the device".into(),
                ));
            }
            let Header { class, method, attribute, .. } = header;
            if !(method.is_read() || method == Method::SET && self.take_permit((class, attribute))) {
                return Err(TransportError::Forbidden(format!("fabtop is only watching, so it sends no {method}")));
            }
        }
        self.inner.send(to, mad, timeout)
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.inner.poll_receive(cx, batch)
    }

    fn local_port(&self) -> LocalPort {
        self.inner.local_port()
    }

    fn set_sm(&self, on: bool) -> Result<(), TransportError> {
        if self.access != Access::Manage {
            return Err(TransportError::Forbidden("fabtop is only watching, so it is no subnet manager".into()));
        }
        self.inner.set_sm(on)
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.inner.receive_stats()
    }
}
