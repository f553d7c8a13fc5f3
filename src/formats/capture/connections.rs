//! What a message of the connection manager says beyond its own fields: whom it calls, and whether it refuses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

use crate::wire::field::FieldTable;
use crate::wire::ib::cm::{
    self, AlternatePathReply, ConnectReject, ConnectRequest, Ipv4Addresses, Ipv6Addresses, ServiceReply,
    ServiceRequest, ServiceStatus,
};
use crate::wire::mad::{Class, Header, payload};
use crate::wire::{Attribute, Layout};

/// The IP addresses at the start of a request's private data.
pub struct Addresses {
    pub table: FieldTable,
    /// Where in the MAD they lie.
    pub place: Range<usize>,
    pub destination: SocketAddr,
}

/// None unless it is a request of RDMA CM.
pub fn addresses(header: &Header, mad: &[u8]) -> Option<Addresses> {
    let (service_id, size) = match attribute_of(header)? {
        ConnectRequest::ID => (payload::<ConnectRequest>(mad, cm::DATA).ok()?.service_id, ConnectRequest::SIZE),
        ServiceRequest::ID => (payload::<ServiceRequest>(mad, cm::DATA).ok()?.service_id, ServiceRequest::SIZE),
        _ => return None,
    };
    let port = cm::ip_port(service_id)?;
    let start = cm::DATA + size;
    let as_ipv4: Ipv4Addresses = payload(mad, start).ok()?;
    let as_ipv6: Ipv6Addresses = payload(mad, start).ok()?;
    let (table, ip) = match as_ipv4.ip_version {
        4 => (Ipv4Addresses::table(), IpAddr::from(Ipv4Addr::from(as_ipv4.destination_ip))),
        6 => (Ipv6Addresses::table(), IpAddr::from(Ipv6Addr::from(as_ipv6.destination_ip.0))),
        _ => return None,
    };
    Some(Addresses { table, place: start..start + Ipv4Addresses::SIZE, destination: SocketAddr::new(ip, port) })
}

/// Why a request was turned down, if this message does that. The status in its header stays 0.
pub fn refusal(header: &Header, mad: &[u8]) -> Option<String> {
    let why = match attribute_of(header)? {
        ConnectReject::ID => payload::<ConnectReject>(mad, cm::DATA).ok()?.reason.to_string(),
        ServiceReply::ID => match payload::<ServiceReply>(mad, cm::DATA).ok()?.service_status {
            ServiceStatus::OK => return None,
            status => status.to_string(),
        },
        AlternatePathReply::ID => match payload::<AlternatePathReply>(mad, cm::DATA).ok()?.path_status {
            0 => return None,
            status => format!("status {status}"),
        },
        _ => return None,
    };
    Some(format!("rejected: {why}"))
}

/// None for a message of another class, or of a version whose layouts differ.
pub fn attribute_of(header: &Header) -> Option<u16> {
    (header.class == Class::CM && header.class_version == Class::CM.version()).then_some(header.attribute)
}
