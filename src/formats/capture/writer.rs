//! Writes MADs to a pcap file as the packets that would carry them.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriteError, PcapWriter};

use super::headers::*;
use super::keys::blank_keys;
use super::layouts::rmpp_header;
use super::message::Direction;
use crate::types::{Lid, PKey};
use crate::wire::mad::{Header, MAD_SIZE, OPA_MAD_SIZE, base_version, rmpp};
use crate::wire::sa::{self, SaHeader};
use crate::wire::{Layout, bits};

const ROUTE_AT: usize = ErfHeader::SIZE;
const TRANSPORT_AT: usize = ROUTE_AT + LocalRouteHeader::SIZE;
const DATAGRAM_AT: usize = TRANSPORT_AT + TransportHeader::SIZE;
const MAD_AT: usize = DATAGRAM_AT + DatagramHeader::SIZE;

/// The lengths of pcap's own headers.
const FILE_HEADER_SIZE: u64 = 24;
const PACKET_HEADER_SIZE: u64 = 16;

/// When a message passed our port, and between whom.
#[derive(Clone, Copy)]
pub struct Passage {
    pub time: SystemTime,
    pub direction: Direction,
    pub own: Lid,
    pub peer: Lid,
    pub sl: u8,
}

/// One packet, ready for the file.
pub struct Record {
    time: Duration,
    bytes: Vec<u8>,
}

impl Record {
    /// The packets that carry a message, with its keys blanked. What is too short for a MAD has none.
    pub fn of(passage: Passage, mad: &[u8]) -> Vec<Self> {
        let Ok(mut header) = Header::decode(mad) else { return Vec::new() };
        let mut mad = mad.to_vec();
        blank_keys(&mut mad);
        // The kernel changes the high half of our requests' ids on their way out. Without it, the replies match them.
        let is_our_exchange = header.method.is_response() == (passage.direction == Direction::Received);
        if is_our_exchange {
            header.transaction &= bits::ones(32);
            header.encode(&mut mad);
        }
        let time = passage.time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let record = |packet: &[u8]| Self { time, bytes: wrapped(time, passage, &header, packet) };
        let largest = if header.base_version == base_version::OMNI_PATH { OPA_MAD_SIZE } else { MAD_SIZE };
        match rmpp_header(&header, &mad) {
            Some(sa_header) => segments(sa_header, &mad, largest).iter().map(|segment| record(segment)).collect(),
            None => vec![record(&mad[..mad.len().min(largest)])],
        }
    }

    /// What these add to a file.
    pub fn size_in_file(records: &[Self]) -> u64 {
        records.iter().map(|record| PACKET_HEADER_SIZE + record.bytes.len() as u64).sum()
    }

    /// The size of a file whose records take this many bytes.
    pub fn file_size(record_bytes: u64) -> u64 {
        FILE_HEADER_SIZE + record_bytes
    }
}

pub struct Writer<W: Write>(PcapWriter<W>);

impl<W: Write> Writer<W> {
    /// Writes the file's header.
    pub fn new(output: W) -> io::Result<Self> {
        let header = PcapHeader { datalink: DataLink::ERF, ..PcapHeader::default() };
        let mut pcap = PcapWriter::with_header(output, header).map_err(cause)?;
        pcap.flush().map_err(cause)?;
        Ok(Self(pcap))
    }

    /// Writes and flushes, so that the file is whole afterwards.
    pub fn write(&mut self, records: &[Record]) -> io::Result<()> {
        for record in records {
            let packet = PcapPacket::new(record.time, short(record.bytes.len()).into(), &record.bytes[..]);
            self.0.write_packet(&packet.map_err(|error| cause(error.into()))?).map_err(cause)?;
        }
        self.0.flush().map_err(cause)
    }
}

fn cause(error: PcapWriteError) -> io::Error {
    match error {
        PcapWriteError::Io(error) | PcapWriteError::FieldWriteFailed(_, error) => error,
        other => io::Error::other(other),
    }
}

/// A record with every header, one MAD, and zeros for the CRCs.
fn wrapped(time: Duration, passage: Passage, header: &Header, mad: &[u8]) -> Vec<u8> {
    let class = header.class;
    let is_omni_path = header.base_version == base_version::OMNI_PATH;
    let room = if is_omni_path { mad.len().next_multiple_of(8) } else { MAD_SIZE };
    let counted = MAD_AT - ROUTE_AT + room + INVARIANT_CRC_SIZE;
    let wire_length = if is_omni_path { counted } else { counted + VARIANT_CRC_SIZE };
    let fraction = (u64::from(time.subsec_nanos()) << 32) / 1_000_000_000;
    let erf = ErfHeader {
        time: ((time.as_secs() << 32) | fraction).to_le_bytes(),
        extended: false,
        record_type: if is_omni_path { ERF_OMNI_PATH } else { ERF_INFINIBAND },
        varying_length: true,
        interface: (passage.direction == Direction::Received).into(),
        record_length: short(ROUTE_AT + wire_length),
        wire_length: short(wire_length),
    };
    let (source, destination) = passage.direction.ends(passage.own, passage.peer);
    let route = LocalRouteHeader {
        vl: if class.is_smp() { MANAGEMENT_VL } else { 0 },
        sl: passage.sl,
        next: NEXT_TRANSPORT,
        destination: short_lid(destination),
        words: short(counted / 4),
        source: short_lid(source),
    };
    let qp = if class.is_smp() { 0 } else { 1 };
    let transport = TransportHeader { opcode: DATAGRAM_SEND, pkey: PKey::DEFAULT, destination_qp: qp };
    let datagram = DatagramHeader { qkey: if class.is_smp() { 0 } else { GSI_QKEY }, source_qp: qp };

    let mut record = vec![0; ROUTE_AT + wire_length];
    erf.encode(&mut record);
    route.encode(&mut record[ROUTE_AT..]);
    transport.encode(&mut record[TRANSPORT_AT..]);
    datagram.encode(&mut record[DATAGRAM_AT..]);
    record[MAD_AT..][..mad.len()].copy_from_slice(mad);
    record
}

/// No packet is longer than an Omni-Path MAD and its headers.
fn short(length: usize) -> u16 {
    u16::try_from(length).unwrap_or(u16::MAX)
}

/// InfiniBand's route header has no room for a large LID, and no LID is better than another port's.
fn short_lid(lid: Lid) -> Lid {
    if u16::try_from(lid.0).is_ok() { lid } else { Lid::NONE }
}

/// The MADs into which the kernel's RMPP cuts a message. The first says how long the whole payload is, and the last
/// how long its own is (`send_next_seg` in mad_rmpp.c).
fn segments(sa_header: SaHeader, mad: &[u8], mad_size: usize) -> Vec<Vec<u8>> {
    let (headers, data) = mad.split_at(sa::DATA);
    let mut pieces: Vec<&[u8]> = data.chunks(mad_size - sa::DATA).collect();
    if pieces.is_empty() {
        pieces.push(&[]);
    }
    let mut segments = Vec::new();
    for (number, piece) in (1..).zip(&pieces) {
        let mut flags = sa::RMPP_ACTIVE;
        let mut length = 0;
        if number == 1 {
            flags |= rmpp::FIRST;
            length = SA_OVERHEAD * pieces.len() + data.len();
        }
        if segments.len() + 1 == pieces.len() {
            flags |= rmpp::LAST;
            length = SA_OVERHEAD + piece.len();
        }
        let header = SaHeader {
            rmpp_version: rmpp::VERSION,
            rmpp_type: rmpp::DATA,
            rmpp_flags: flags,
            rmpp_segment: number,
            // 0 says that the length is unknown.
            rmpp_length: u32::try_from(length).unwrap_or(0),
            ..sa_header
        };
        let mut segment = [headers, piece].concat();
        header.encode(&mut segment);
        segments.push(segment);
    }
    segments
}
