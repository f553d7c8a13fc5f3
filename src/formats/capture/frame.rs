//! Says what kind of traffic a captured frame is, and finds the MAD in it if it has one.

use std::fmt;

use etherparse::{EtherType, IpNumber, LaxSlicedPacket, TransportSlice};
use pcap_file::DataLink;
use serde::Serialize;

use super::headers::*;
use crate::types::Lid;
use crate::wire::Layout;
use crate::wire::mad::{Header, MAD_SIZE, OPA_MAD_SIZE, base_version};

const ROCE_V1: EtherType = EtherType(0x8915);
const ROCE_V2_PORT: u16 = 4791;
/// The kernel's numbers for types of interface, as a capture on "any" gives them.
const HARDWARE_ETHERNET: u16 = 1;
const HARDWARE_INFINIBAND: u16 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    Mad,
    Rdma,
    IpoibTcp,
    IpoibUdp,
    IpoibOther,
    EthernetTcp,
    EthernetUdp,
    EthernetOther,
    VlanTcp,
    VlanUdp,
    VlanOther,
    Other,
}

impl fmt::Display for FrameKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Mad => "management (MAD)",
            Self::Rdma => "RDMA",
            Self::IpoibTcp => "TCP over IPoIB",
            Self::IpoibUdp => "UDP over IPoIB",
            Self::IpoibOther => "other over IPoIB",
            Self::EthernetTcp => "TCP over Ethernet",
            Self::EthernetUdp => "UDP over Ethernet",
            Self::EthernetOther => "other over Ethernet",
            Self::VlanTcp => "TCP over Ethernet, VLAN",
            Self::VlanUdp => "UDP over Ethernet, VLAN",
            Self::VlanOther => "other over Ethernet, VLAN",
            Self::Other => "other",
        })
    }
}

/// The kinds of frame that one medium carries.
#[derive(Clone, Copy, PartialEq)]
struct Medium {
    tcp: FrameKind,
    udp: FrameKind,
    other: FrameKind,
}

const IPOIB: Medium = Medium { tcp: FrameKind::IpoibTcp, udp: FrameKind::IpoibUdp, other: FrameKind::IpoibOther };
const ETHERNET: Medium =
    Medium { tcp: FrameKind::EthernetTcp, udp: FrameKind::EthernetUdp, other: FrameKind::EthernetOther };
const VLAN: Medium = Medium { tcp: FrameKind::VlanTcp, udp: FrameKind::VlanUdp, other: FrameKind::VlanOther };

/// Where a link's header has its EtherType, and where it ends. tcpdump.org describes each under its link type.
#[derive(Clone, Copy)]
struct LinkHeader {
    type_at: usize,
    size: usize,
}

const ETHERNET_HEADER: LinkHeader = LinkHeader { type_at: 12, size: 14 };
/// RFC 4391, section 6.
const IPOIB_HEADER: LinkHeader = LinkHeader { type_at: 0, size: 4 };
/// On an IPoIB interface, 40 bytes of addresses come first.
const IPOIB_INTERFACE_HEADER: LinkHeader = LinkHeader { type_at: 40, size: 44 };
/// Linux's "cooked" headers, each with the place where it names the type of interface.
const COOKED_HEADER: LinkHeader = LinkHeader { type_at: 14, size: 16 };
const COOKED_HARDWARE_AT: usize = 2;
const COOKED2_HEADER: LinkHeader = LinkHeader { type_at: 0, size: 20 };
const COOKED2_HARDWARE_AT: usize = 8;
/// An ERF record of Ethernet has two bytes before its frame.
const ERF_ETHERNET_PADDING: usize = 2;

pub enum Frame<'a> {
    /// Over Ethernet the LIDs are 0.
    Mad {
        source: Lid,
        destination: Lid,
        mad: &'a [u8],
    },
    Data(FrameKind),
}

impl<'a> Frame<'a> {
    /// Gives nothing for a type of link that cannot be read. A frame too short to tell is of the kind `Other`.
    pub fn parse(link: DataLink, bytes: &'a [u8]) -> Option<Self> {
        let frame = match link {
            DataLink::ERF => erf(bytes),
            DataLink::INFINIBAND => infiniband(bytes),
            DataLink::ETHERNET => after_header(ETHERNET, ETHERNET_HEADER, bytes),
            DataLink::IPOIB => after_header(IPOIB, IPOIB_INTERFACE_HEADER, bytes),
            DataLink::LINUX_SLL => cooked(COOKED_HEADER, COOKED_HARDWARE_AT, bytes),
            DataLink::LINUX_SLL2 => cooked(COOKED2_HEADER, COOKED2_HARDWARE_AT, bytes),
            _ => return None,
        };
        Some(frame.unwrap_or(Self::Data(FrameKind::Other)))
    }

    pub fn kind(&self) -> FrameKind {
        match self {
            Self::Mad { .. } => FrameKind::Mad,
            Self::Data(kind) => *kind,
        }
    }
}

fn word(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn cooked(header: LinkHeader, hardware_at: usize, bytes: &[u8]) -> Option<Frame<'_>> {
    match word(bytes, hardware_at)? {
        HARDWARE_ETHERNET => after_header(ETHERNET, header, bytes),
        HARDWARE_INFINIBAND => after_header(IPOIB, header, bytes),
        _ => None,
    }
}

fn erf(bytes: &[u8]) -> Option<Frame<'_>> {
    let header = ErfHeader::decode(bytes).ok()?;
    let mut rest = &bytes[ErfHeader::SIZE..];
    let mut extended = header.extended;
    while extended {
        let (extension, after) = rest.split_first_chunk::<8>()?;
        rest = after;
        // The top bit says that another extension header follows.
        extended = extension[0] & 0x80 != 0;
    }
    match header.record_type {
        ERF_INFINIBAND | ERF_OMNI_PATH => infiniband(rest),
        ERF_ETHERNET => after_header(ETHERNET, ETHERNET_HEADER, rest.get(ERF_ETHERNET_PADDING..)?),
        _ => None,
    }
}

fn infiniband(bytes: &[u8]) -> Option<Frame<'_>> {
    let route = LocalRouteHeader::decode(bytes).ok()?;
    let skipped = match route.next {
        NEXT_TRANSPORT => 0,
        NEXT_GLOBAL_ROUTE => GLOBAL_ROUTE_SIZE,
        _ => return None,
    };
    transport(bytes.get(LocalRouteHeader::SIZE + skipped..)?, Some(route))
}

/// `route` is absent over Ethernet.
fn transport(bytes: &[u8], route: Option<LocalRouteHeader>) -> Option<Frame<'_>> {
    let header = TransportHeader::decode(bytes).ok()?;
    let payload = match header.opcode {
        DATAGRAM_SEND => bytes.get(TransportHeader::SIZE + DatagramHeader::SIZE..)?,
        opcode if CONNECTED_SENDS.contains(&opcode) => &bytes[TransportHeader::SIZE..],
        _ => &[],
    };
    if header.opcode == DATAGRAM_SEND && header.destination_qp <= 1 {
        let LocalRouteHeader { source, destination, .. } = route.unwrap_or_default();
        let length = match route {
            Some(route) if payload.first() == Some(&base_version::OMNI_PATH) => {
                let headers = LocalRouteHeader::SIZE + TransportHeader::SIZE + DatagramHeader::SIZE;
                (usize::from(route.words) * 4).saturating_sub(headers + INVARIANT_CRC_SIZE).min(OPA_MAD_SIZE)
            }
            _ => MAD_SIZE,
        };
        let mad = &payload[..payload.len().min(length)];
        return (mad.len() >= Header::SIZE).then_some(Frame::Mad { source, destination, mad });
    }
    if route.is_some() && looks_like_ipoib(payload) {
        return after_header(IPOIB, IPOIB_HEADER, payload);
    }
    Some(Frame::Data(FrameKind::Rdma))
}

/// Nothing marks IPoIB but its own header: the type of what it carries, and two zeros.
fn looks_like_ipoib(payload: &[u8]) -> bool {
    let carried = word(payload, 0).map(EtherType);
    matches!(carried, Some(EtherType::IPV4 | EtherType::IPV6 | EtherType::ARP)) && word(payload, 2) == Some(0)
}

/// Goes by what the EtherType in a link's header announces.
fn after_header(medium: Medium, header: LinkHeader, bytes: &[u8]) -> Option<Frame<'_>> {
    let ether_type = EtherType(word(bytes, header.type_at)?);
    let packet = LaxSlicedPacket::from_ether_type(ether_type, bytes.get(header.size..)?);
    if medium == ETHERNET
        && let Some(payload) = roce_payload(&packet)
    {
        return transport(payload, None);
    }
    let medium = if medium == ETHERNET && packet.vlan().is_some() { VLAN } else { medium };
    Some(Frame::Data(match packet.ip_payload().map(|ip| ip.ip_number) {
        Some(IpNumber::TCP) => medium.tcp,
        Some(IpNumber::UDP) => medium.udp,
        _ => medium.other,
    }))
}

/// From the transport header on, if the packet is RoCE.
fn roce_payload<'a>(packet: &LaxSlicedPacket<'a>) -> Option<&'a [u8]> {
    if let Some(TransportSlice::Udp(udp)) = &packet.transport
        && udp.destination_port() == ROCE_V2_PORT
    {
        return Some(udp.payload());
    }
    let inner = packet.ether_payload()?;
    if inner.ether_type == ROCE_V1 { inner.payload.get(GLOBAL_ROUTE_SIZE..) } else { None }
}
