//! A request together with what its sender may see, and the reply that is built for it.

use std::sync::Arc;

use super::view::{End, View};
use crate::transport::{Address, Packet};
use crate::types::PKey;
use crate::wire::mad::{self, Header, MAD_SIZE, Method, Status};
use crate::wire::sa::{self, Mask, Matcher, MultiPathRecord, PathRecord, SaHeader};
use crate::wire::{Attribute, Layout};

pub struct Request {
    pub packet: Packet,
    pub header: Header,
    pub mask: Mask,
    pub view: Arc<View>,
    /// It holds the SA key.
    pub trusted: bool,
    /// Its place among the view's ends.
    pub(super) sender: usize,
    pub(super) most_bytes: usize,
}

impl Request {
    pub fn record<R: Layout>(&self) -> Result<R, Status> {
        mad::payload(&self.packet.mad, sa::DATA).map_err(|_| Status::SA_INVALID_REQUEST)
    }

    pub fn sender(&self) -> &End {
        &self.view.ends[self.sender]
    }

    pub fn from(&self) -> Address {
        self.packet.from
    }

    pub fn sees(&self, end: &End) -> bool {
        self.trusted || self.sender().lid == end.lid || self.sender().keys.admit(&end.keys)
    }

    pub fn is_in(&self, partition: PKey) -> bool {
        self.trusted || self.sender().keys.get(partition).is_some()
    }

    pub fn require(&self, bits: &[u8]) -> Result<(), Status> {
        check(self.mask.has_all(bits), Status::SA_INSUFFICIENT_COMPONENTS)
    }

    /// The most records of this size that a reply may hold.
    pub fn room(&self, size: usize) -> usize {
        self.most_bytes / sa::stride(size)
    }

    /// The reply to a Get, Set or Delete.
    pub fn one<R: Attribute>(&self, record: &R) -> Result<Vec<u8>, Status> {
        let mut reply = Reply::new(self);
        reply.push(record)?;
        reply.finish()
    }

    /// The reply that holds those of `records` that match.
    pub fn all<R: Attribute>(&self, matcher: &Matcher, records: impl Iterator<Item = R>) -> Result<Vec<u8>, Status> {
        let (mut reply, mut bytes) = (Reply::new(self), vec![0; R::SIZE]);
        for record in records {
            record.encode(&mut bytes);
            if matcher.matches(&bytes) {
                reply.next(R::SIZE)?.copy_from_slice(&bytes);
            }
        }
        reply.finish()
    }
}

pub fn check(holds: bool, otherwise: Status) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub fn valid(holds: bool) -> Result<(), Status> {
    check(holds, Status::SA_INVALID_REQUEST)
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
    pub fn new(request: &'a Request) -> Self {
        let mut mad = Vec::with_capacity(MAD_SIZE);
        mad.resize(sa::DATA, 0);
        Self { request, mad, stride: 0 }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.request.header.method, Method::GET_TABLE | Method::GET_MULTI)
    }

    pub fn len(&self) -> usize {
        (self.mad.len() - sa::DATA).checked_div(self.stride).unwrap_or(0)
    }

    #[inline]
    pub fn push<R: Layout>(&mut self, record: &R) -> Result<(), Status> {
        self.next(R::SIZE).map(|slot| record.encode(slot))
    }

    /// Makes room for one more record.
    #[inline]
    fn next(&mut self, size: usize) -> Result<&mut [u8], Status> {
        let (start, stride) = (self.mad.len(), sa::stride(size));
        match self.is_table() {
            true => check(start - sa::DATA + stride <= self.request.most_bytes, Status::SA_NO_RESOURCES)?,
            false => check(self.stride == 0, Status::SA_TOO_MANY_RECORDS)?,
        }
        self.stride = stride;
        self.mad.resize(start + stride, 0);
        Ok(&mut self.mad[start..start + size])
    }

    pub fn finish(mut self) -> Result<Vec<u8>, Status> {
        let attribute_offset = (self.stride / 8) as u16;
        let mut header = SaHeader { attribute_offset, component_mask: self.request.mask.0, ..SaHeader::default() };
        if self.is_table() {
            header = header.with_rmpp();
        } else {
            check(self.stride != 0, Status::SA_NO_RECORDS)?;
            self.mad.resize(MAD_SIZE, 0);
        }
        reply_header(self.request.header, Status::OK).encode(&mut self.mad);
        header.encode(&mut self.mad);
        Ok(self.mad)
    }
}
