//! A request together with what its sender may see, and the reply that is built for it.

use std::sync::Arc;

use super::alias_guids::AliasGuids;
use super::subnet_index::{EndPort, SubnetIndex};
use crate::transport::Packet;
use crate::types::{Gid, Guid, Key, PKey};
use crate::wire::mad::{self, Header, MAD_SIZE, Method, Status};
use crate::wire::sa::{self, Mask, Matcher, MultiPathRecord, PathRecord, SaHeader};
use crate::wire::{Attribute, Layout, opa};

/// A reply's bytes, or the status of a refusal.
pub type Answer = Result<Vec<u8>, Status>;

pub struct Request {
    pub packet: Packet,
    pub header: Header,
    pub mask: Mask,
    pub index: Arc<SubnetIndex>,
    /// It holds the SA key.
    pub trusted: bool,
    /// None on the many fabrics that have no aliases, which saves each request a reference count.
    pub(super) aliases: Option<Arc<AliasGuids>>,
    /// Its place among the index's ports.
    pub(super) sender: usize,
    pub(super) max_reply_bytes: usize,
}

impl Request {
    #[inline]
    pub fn record<R: Layout>(&self) -> Result<R, Status> {
        if self.is_in_omni_path_dialect() {
            // Its MADs end where their sender has nothing more to say.
            let mut bytes = self.packet.mad.get(sa::DATA..).unwrap_or_default().to_vec();
            bytes.resize(R::SIZE, 0);
            return R::decode(&bytes).map_err(|_| Status::SA_INVALID_REQUEST);
        }
        mad::payload(&self.packet.mad, sa::DATA).map_err(|_| Status::SA_INVALID_REQUEST)
    }

    pub fn is_in_omni_path_dialect(&self) -> bool {
        self.header.class_version == opa::mad::CLASS_VERSION
    }

    /// The same request, from the same sender, about one of InfiniBand's records.
    pub fn in_infiniband_dialect<R: Attribute>(&self, record: &R, mask: Mask) -> Self {
        let mad = sa::request(self.header.method, R::ID, mask, Key(0), &record.to_bytes());
        Self {
            header: Header::decode(&mad).unwrap_or_default(),
            packet: Packet { from: self.packet.from, mad, timed_out: false },
            mask,
            index: self.index.clone(),
            aliases: self.aliases.clone(),
            ..*self
        }
    }

    #[inline]
    pub fn sender(&self) -> &EndPort {
        &self.index.ports[self.sender]
    }

    /// The port that has this GUID as its own or as an alias.
    pub fn port_with_guid(&self, guid: Guid) -> Option<&EndPort> {
        let by_alias = || self.index.at_guid(self.aliases.as_ref()?.port_of(guid)?);
        self.index.at_guid(guid).or_else(by_alias)
    }

    pub fn port_with_gid(&self, gid: Gid) -> Option<&EndPort> {
        if self.index.is_local(gid) { self.port_with_guid(gid.guid()) } else { None }
    }

    /// Without the SA key, a port learns only of those that it may talk to (`osm_physp_share_pkey` in OpenSM).
    #[inline]
    pub fn may_see(&self, port: &EndPort) -> bool {
        self.trusted || self.sender().lid == port.lid || self.sender().pkeys.may_talk_to(&port.pkeys)
    }

    #[inline]
    pub fn may_see_partition(&self, partition: PKey) -> bool {
        self.trusted || self.sender().pkeys.contains(partition)
    }

    pub fn require_components(&self, bits: &[u8]) -> Result<(), Status> {
        ensure(self.mask.has_all(bits), Status::SA_INSUFFICIENT_COMPONENTS)
    }

    /// How many records of this size a reply may hold. A Get always has room for its one.
    pub fn max_records(&self, size: usize) -> usize {
        (self.max_reply_bytes / sa::stride(size)).max(1)
    }

    /// The reply to a Get, Set or Delete.
    pub fn reply_with<R: Attribute>(&self, record: &R) -> Answer {
        let mut reply = Reply::new(self);
        reply.push(record)?;
        reply.finish()
    }

    pub fn reply_with_matching<R: Attribute>(&self, matcher: &Matcher, records: impl Iterator<Item = R>) -> Answer {
        let mut reply = Reply::new(self);
        let mut bytes = vec![0; R::SIZE];
        for record in records {
            record.encode(&mut bytes);
            if matcher.matches(&bytes) {
                reply.next_slot(R::SIZE)?.copy_from_slice(&bytes);
            }
        }
        reply.finish()
    }
}

pub fn ensure(holds: bool, otherwise: Status) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub fn ensure_valid(holds: bool) -> Result<(), Status> {
    ensure(holds, Status::SA_INVALID_REQUEST)
}

/// The reply that says why a request was not met.
pub fn refusal(request: Header, status: Status) -> Vec<u8> {
    reply_header(request, status).into_mad()
}

fn reply_header(request: Header, status: Status) -> Header {
    let attribute = if request.attribute == MultiPathRecord::ID { PathRecord::ID } else { request.attribute };
    Header { attribute, returning: false, ..request.reply(status) }
}

pub struct Reply<'a> {
    request: &'a Request,
    mad: Vec<u8>,
    /// 0 while there is no record.
    stride: usize,
}

impl<'a> Reply<'a> {
    #[inline]
    pub fn new(request: &'a Request) -> Self {
        let mut mad = Vec::with_capacity(MAD_SIZE);
        mad.resize(sa::DATA, 0);
        Self { request, mad, stride: 0 }
    }

    #[inline]
    pub fn is_table(&self) -> bool {
        matches!(self.request.header.method, Method::GET_TABLE | Method::GET_MULTI | Method::GET_TRACE_TABLE)
    }

    pub fn record_count(&self) -> usize {
        (self.mad.len() - sa::DATA).checked_div(self.stride).unwrap_or(0)
    }

    #[inline]
    pub fn push<R: Layout>(&mut self, record: &R) -> Result<(), Status> {
        record.encode(self.next_slot(R::SIZE)?);
        Ok(())
    }

    #[inline]
    fn next_slot(&mut self, size: usize) -> Result<&mut [u8], Status> {
        let start = self.mad.len();
        let stride = sa::stride(size);
        if self.is_table() {
            ensure(start - sa::DATA + stride <= self.request.max_reply_bytes, Status::SA_NO_RESOURCES)?;
        } else {
            ensure(self.stride == 0, Status::SA_TOO_MANY_RECORDS)?;
        }
        self.stride = stride;
        self.mad.resize(start + stride, 0);
        Ok(&mut self.mad[start..start + size])
    }

    /// An empty table is no error, but a Get that finds nothing is (`osm_sa_respond` in OpenSM).
    #[inline]
    pub fn finish(mut self) -> Answer {
        let attribute_offset = sa::attribute_offset(self.stride);
        let mut header = SaHeader { attribute_offset, component_mask: self.request.mask.0, ..SaHeader::default() };
        if self.is_table() {
            header = header.with_rmpp();
        } else {
            ensure(self.stride != 0, Status::SA_NO_RECORDS)?;
            if !self.request.is_in_omni_path_dialect() {
                self.mad.resize(MAD_SIZE, 0);
            }
        }
        reply_header(self.request.header, Status::OK).encode(&mut self.mad);
        header.encode(&mut self.mad);
        Ok(self.mad)
    }
}
