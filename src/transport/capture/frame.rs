//! Says what kind of traffic a captured frame is, and finds the MAD in it if it has one.

use std::fmt;

use etherparse::{EtherType, IpNumber, LaxSlicedPacket, TransportSlice};
use pcap_file::DataLink;
use serde::Serialize;

use super::headers::*;
use crate::types::Lid;
use crate::wire::Layout;
use crate::wire::mad::{Header, MAD_SIZE};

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

/// The kinds for TCP, UDP and the rest over one medium.
type Medium = [FrameKind; 3];
const IPOIB: Medium = [FrameKind::IpoibTcp, FrameKind::IpoibUdp, FrameKind::IpoibOther];
const ETHERNET: Medium = [FrameKind::EthernetTcp, FrameKind::EthernetUdp, FrameKind::EthernetOther];
const VLAN: Medium = [FrameKind::VlanTcp, FrameKind::VlanUdp, FrameKind::VlanOther];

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
            DataLink::ETHERNET => typed(ETHERNET, bytes, 12, 14),
            DataLink::IPOIB => typed(IPOIB, bytes, 40, 44),
            DataLink::LINUX_SLL => medium(bytes, 2).and_then(|medium| typed(medium, bytes, 14, 16)),
            DataLink::LINUX_SLL2 => medium(bytes, 8).and_then(|medium| typed(medium, bytes, 0, 20)),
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

fn medium(bytes: &[u8], at: usize) -> Option<Medium> {
    match word(bytes, at)? {
        HARDWARE_ETHERNET => Some(ETHERNET),
        HARDWARE_INFINIBAND => Some(IPOIB),
        _ => None,
    }
}

fn erf(bytes: &[u8]) -> Option<Frame<'_>> {
    let header = ErfHeader::decode(bytes).ok()?;
    let (mut rest, mut extended) = (&bytes[ErfHeader::SIZE..], header.extended);
    while extended {
        let (extension, after) = rest.split_first_chunk::<8>()?;
        (rest, extended) = (after, extension[0] & 0x80 != 0);
    }
    match header.record_type {
        ERF_INFINIBAND => infiniband(rest),
        ERF_ETHERNET => typed(ETHERNET, rest.get(2..)?, 12, 14),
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
        // The first or only packet of a send on a connection, reliable or not.
        0x00 | 0x04 | 0x20 | 0x24 => &bytes[TransportHeader::SIZE..],
        _ => &[],
    };
    if header.opcode == DATAGRAM_SEND && header.destination_qp <= 1 {
        let LocalRouteHeader { source, destination, .. } = route.unwrap_or_default();
        let mad = &payload[..payload.len().min(MAD_SIZE)];
        return (mad.len() >= Header::SIZE).then_some(Frame::Mad { source, destination, mad });
    }
    // Nothing marks IPoIB but its own header: the type of what it carries, and two zeros.
    let carried = word(payload, 0).map(EtherType).filter(|_| route.is_some() && word(payload, 2) == Some(0));
    match carried {
        Some(EtherType::IPV4 | EtherType::IPV6 | EtherType::ARP) => typed(IPOIB, payload, 0, 4),
        _ => Some(Frame::Data(FrameKind::Rdma)),
    }
}

/// A frame with an EtherType at one offset, and what that announces at another.
fn typed(medium: Medium, bytes: &[u8], type_at: usize, payload_at: usize) -> Option<Frame<'_>> {
    let (ether_type, payload) = (EtherType(word(bytes, type_at)?), bytes.get(payload_at..)?);
    let packet = LaxSlicedPacket::from_ether_type(ether_type, payload);
    let [tcp, udp, other] = if medium == ETHERNET && packet.vlan().is_some() { VLAN } else { medium };
    let roce = match (&packet.transport, packet.ether_payload()) {
        _ if medium == IPOIB => None,
        (Some(TransportSlice::Udp(udp)), _) if udp.destination_port() == ROCE_V2_PORT => Some(udp.payload()),
        (_, Some(inner)) if inner.ether_type == ROCE_V1 => inner.payload.get(GLOBAL_ROUTE_SIZE..),
        _ => None,
    };
    match (roce, packet.ip_payload().map(|ip| ip.ip_number)) {
        (Some(roce), _) => transport(roce, None),
        (_, Some(IpNumber::TCP)) => Some(Frame::Data(tcp)),
        (_, Some(IpNumber::UDP)) => Some(Frame::Data(udp)),
        _ => Some(Frame::Data(other)),
    }
}
