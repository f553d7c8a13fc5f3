//! Picks the agent for a request.

use super::request::Request;
use crate::sim::world::{PortIx, World};
use crate::wire::Layout;
use crate::wire::ib::perf;
use crate::wire::ib::smp::{self, SmpHeader};
use crate::wire::mad::{Class, Header, Method, Status};

impl World {
    /// Serves an SMP or a request for counters. Gives the reply's status, or None if there is to be no reply.
    pub fn serve_infiniband(&mut self, arrival: PortIx, header: Header, mad: &mut [u8]) -> Option<Status> {
        if header.class_version != header.class.version() {
            return Some(Status::BAD_VERSION);
        }
        match header.method {
            Method::GET | Method::SET => {}
            Method::TRAP => return None,
            _ => return Some(Status::UNSUPPORTED_METHOD),
        }
        if let Some(status) = self.node_of(arrival).quirks.refusal(&header) {
            return Some(status);
        }
        let outcome = if header.class == Class::PERF {
            self.serve_perf(&mut Request { arrival, header, data: &mut mad[perf::DATA..] })
        } else {
            let m_key = SmpHeader::decode(mad).ok()?.m_key;
            let data = &mut mad[smp::DATA..][..smp::DATA_SIZE];
            self.serve_subnet(&mut Request { arrival, header, data }, m_key)
        };
        Some(outcome.err().unwrap_or(Status::OK))
    }
}
