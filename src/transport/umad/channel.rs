//! The kernel's agents for one class of MAD.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::envelope;
use super::library::{Agent, Handle};
use crate::transport::Address;
use crate::types::FabricKind;
use crate::wire::mad::{Class, Method, OPA_MAD_SIZE};
use crate::wire::opa;

/// How often the kernel repeats an unacknowledged window of a long reply. Nobody above can do that for it.
const SEGMENT_RETRIES: u8 = 3;

/// One class of MAD. Requests leave by an agent that claims no method, so that an observer can share its port with
/// another SM. Responses leave by the agent that claims them, since that is where their RMPP acknowledgements go.
pub struct Channel {
    pub class: Class,
    handle: Arc<Handle>,
    client: Agent,
    /// The kernel hands a request to the agent of its class version.
    servers: [(u8, OnceLock<Agent>); 2],
}

impl Channel {
    pub fn open(handle: &Arc<Handle>, class: Class) -> io::Result<Self> {
        let servers = [class.version(), opa::mad::CLASS_VERSION].map(|version| (version, OnceLock::new()));
        Ok(Self { class, handle: handle.clone(), client: handle.register(class, class.version(), &[])?, servers })
    }

    /// Claims the requests that an SM answers, until the port is closed: a client of ibsim crashes on a MAD of any
    /// class that has lost an agent.
    pub fn serve(&self, kind: FabricKind) -> io::Result<()> {
        let methods: &[Method] = match self.class {
            Class::SUBNET => &[Method::GET, Method::SET, Method::TRAP],
            Class::DIRECTED => &[Method::GET, Method::SET],
            Class::SA => &[
                Method::GET,
                Method::SET,
                Method::GET_TABLE,
                Method::GET_TRACE_TABLE,
                Method::GET_MULTI,
                Method::DELETE,
            ],
            _ => return Ok(()),
        };
        for (version, server) in &self.servers {
            // An Omni-Path SA is asked in both dialects.
            let is_spoken = match kind {
                FabricKind::InfiniBand => *version != opa::mad::CLASS_VERSION,
                FabricKind::OmniPath => *version == opa::mad::CLASS_VERSION || self.class == Class::SA,
            };
            if is_spoken && server.get().is_none() {
                let _ = server.set(self.handle.register(self.class, *version, methods)?);
            }
        }
        Ok(())
    }

    /// `mad` has at least the first four bytes of its header.
    pub fn send(&self, to: &Address, mad: &[u8], timeout: Duration) -> io::Result<()> {
        thread_local!(static MESSAGE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        let is_response = Method(mad[3]).is_response();
        let (_, server) = &self.servers[usize::from(mad[2] == opa::mad::CLASS_VERSION)];
        let agent = match server.get() {
            Some(&server) if is_response => server,
            _ => self.client,
        };
        let retries = if is_response && self.class == Class::SA { SEGMENT_RETRIES } else { 0 };
        let send = |message: &mut Vec<u8>| {
            envelope::wrap(message, to, mad)?;
            self.handle.send(agent, message, timeout, retries)
        };
        // The buffer that is kept for the next MAD should not grow to the size of the longest table.
        if mad.len() > OPA_MAD_SIZE { send(&mut Vec::new()) } else { MESSAGE.with_borrow_mut(send) }
    }
}
