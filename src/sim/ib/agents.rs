//! Picks the agent for a request.

use super::request::Request;
use crate::sim::world::{PortIx, World};
use crate::wire::ib::extended_speeds::PortExtendedSpeedsCounters;
use crate::wire::ib::perf;
use crate::wire::ib::smp::{self, NodeInfo, SmpHeader};
use crate::wire::mad::{Class, Header, Method, Status};
use crate::wire::{Attribute, Layout};

impl World {
    /// Serves an SMP, a request for counters or one of the vendor's. Gives the reply's status, or None if there is to be no reply.
    pub fn serve_infiniband(&mut self, arrival: PortIx, header: Header, mad: &mut [u8]) -> Option<Status> {
        if header.class_version != header.class.version() {
            return Some(Status::BAD_VERSION);
        }
        match header.method {
            Method::GET | Method::SET => {}
            Method::TRAP => return None,
            _ => return Some(Status::UNSUPPORTED_METHOD),
        }
        // An Omni-Path agent answers one request of InfiniBand's, which is how tools learn what the fabric is
        // (`process_subn` in hfi1).
        if self.is_omni_path() && !(header.class.is_smp() && header.attribute == NodeInfo::ID) {
            return Some(Status::UNSUPPORTED_ATTRIBUTE);
        }
        if let Some(status) = self.node_of(arrival).quirks.refusal(&header) {
            return Some(status);
        }
        if header.class == Class::VENDOR {
            return self.serve_vendor_class(arrival, header, mad);
        }
        let outcome = if header.class == Class::PERF && header.attribute == PortExtendedSpeedsCounters::ID {
            self.serve_extended_speeds_counters(&mut Request { arrival, header, data: &mut mad[perf::DATA..] })
        } else if header.class == Class::PERF {
            self.serve_perf(&mut Request { arrival, header, data: &mut mad[perf::DATA..] })
        } else {
            let m_key = SmpHeader::decode(mad).ok()?.m_key;
            let data = &mut mad[smp::DATA..][..smp::DATA_SIZE];
            self.serve_subnet(&mut Request { arrival, header, data }, m_key)
        };
        Some(outcome.err().unwrap_or(Status::OK))
    }
}
