//! Writes MADs to a pcap file as the packets that would carry them.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapWriteError, PcapWriter};
use serde::{Deserialize, Serialize};

use super::Direction;
use super::attributes::blank_keys;
use super::headers::*;
use crate::transport::Address;
use crate::types::{Lid, PKey};
use crate::wire::Layout;
use crate::wire::mad::{Class, Header, MAD_SIZE};
use crate::wire::sa::{self, SaHeader};

const MAD_AT: usize = ErfHeader::SIZE + LocalRouteHeader::SIZE + TransportHeader::SIZE + DatagramHeader::SIZE;
const RECORD_SIZE: usize = MAD_AT + MAD_SIZE + CRC_SIZES[0] + CRC_SIZES[1];
/// The lengths of pcap's own headers.
const FILE_HEADER: u64 = 24;
const PACKET_HEADER: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStatus {
    pub path: String,
    pub bytes: u64,
    pub packets: u64,
    /// Why nothing more is written: the limit, or an error.
    pub stopped: Option<String>,
}

pub struct Writer {
    pcap: PcapWriter<BufWriter<File>>,
    path: PathBuf,
    limit_mb: u64,
    packets: u64,
    pub stopped: Option<String>,
}

impl Writer {
    pub fn create(path: &Path, limit_mb: u64) -> io::Result<Self> {
        let file = BufWriter::with_capacity(1 << 18, File::create(path)?);
        let header = PcapHeader { datalink: DataLink::ERF, ..PcapHeader::default() };
        let mut pcap = PcapWriter::with_header(file, header).map_err(cause)?;
        pcap.flush().map_err(cause)?;
        Ok(Self { pcap, path: path.into(), limit_mb, packets: 0, stopped: None })
    }

    pub fn status(&self) -> FileStatus {
        let (path, stopped) = (self.path.display().to_string(), self.stopped.clone());
        FileStatus { path, bytes: size(self.packets), packets: self.packets, stopped }
    }

    pub fn write(&mut self, time: SystemTime, direction: Direction, own: Lid, peer: &Address, mad: &[u8]) {
        let Ok(mut header) = Header::decode(mad) else { return };
        let mut mad = mad.to_vec();
        blank_keys(&mut mad);
        // The kernel changes the high half of our requests' ids on their way out. Without it, the replies match them.
        if header.method.is_response() == (direction == Direction::Received) {
            header.transaction &= 0xffff_ffff;
            header.encode(&mut mad);
        }
        let segments = segments(&header, &mad);
        if size(self.packets + segments.len() as u64) > self.limit_mb.saturating_mul(1_000_000) {
            return self.stop(format!("it has reached its limit of {} MB (capture.max_size_mb)", self.limit_mb));
        }
        let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let mut record = envelope(time, direction, own, peer, header.class);
        for segment in segments {
            record[MAD_AT..][..MAD_SIZE].copy_from_slice(&segment);
            let packet = PcapPacket::new(time, RECORD_SIZE as u32, &record[..]).map_err(PcapWriteError::from);
            match packet.and_then(|packet| self.pcap.write_packet(&packet)) {
                Ok(_) => self.packets += 1,
                Err(error) => return self.stop(cause(error)),
            }
        }
    }

    pub fn flush(&mut self) {
        if let Err(error) = self.pcap.flush() {
            self.stop(cause(error));
        }
    }

    fn stop(&mut self, why: impl std::fmt::Display) {
        let _ = self.pcap.flush();
        self.stopped = Some(format!("the capture {} has stopped: {why}", self.path.display()));
    }
}

fn size(packets: u64) -> u64 {
    FILE_HEADER + packets * (PACKET_HEADER + RECORD_SIZE) as u64
}

fn cause(error: PcapWriteError) -> io::Error {
    match error {
        PcapWriteError::Io(error) | PcapWriteError::FieldWriteFailed(_, error) => error,
        other => io::Error::other(other),
    }
}

/// A record with every header, no MAD yet, and zeros for the CRCs.
fn envelope(time: Duration, direction: Direction, own: Lid, peer: &Address, class: Class) -> [u8; RECORD_SIZE] {
    let mut record = [0; RECORD_SIZE];
    let fraction = (u64::from(time.subsec_nanos()) << 32) / 1_000_000_000;
    let wire_length = RECORD_SIZE - ErfHeader::SIZE;
    let erf = ErfHeader {
        time: (time.as_secs() << 32 | fraction).to_le_bytes(),
        extended: false,
        record_type: ERF_INFINIBAND,
        varying_length: true,
        interface: (direction == Direction::Received).into(),
        record_length: RECORD_SIZE as u16,
        wire_length: wire_length as u16,
    };
    let (source, destination) = direction.ends(own, peer.lid);
    let (lane, qp, qkey) = if class.is_smp() { (15, 0, 0) } else { (0, 1, Address::GSI_QKEY) };
    let words = (wire_length - CRC_SIZES[1]) as u16 / 4;
    let route = LocalRouteHeader { lane, sl: peer.sl, next: NEXT_TRANSPORT, destination, words, source };
    let transport_at = ErfHeader::SIZE + LocalRouteHeader::SIZE;
    erf.encode(&mut record);
    route.encode(&mut record[ErfHeader::SIZE..]);
    TransportHeader { opcode: DATAGRAM_SEND, pkey: PKey::DEFAULT, destination_qp: qp }
        .encode(&mut record[transport_at..]);
    DatagramHeader { qkey, source_qp: qp }.encode(&mut record[MAD_AT - DatagramHeader::SIZE..]);
    record
}

/// The MADs that carry a message: itself, or the segments into which the kernel's RMPP cuts it.
fn segments(header: &Header, mad: &[u8]) -> Vec<[u8; MAD_SIZE]> {
    let padded = |head: &[u8], data: &[u8]| {
        let mut bytes = [0; MAD_SIZE];
        bytes[..head.len()].copy_from_slice(head);
        bytes[head.len()..][..data.len()].copy_from_slice(data);
        bytes
    };
    let rmpp =
        SaHeader::decode(mad).ok().filter(|sa| header.class == Class::SA && sa.rmpp_flags & sa::RMPP_ACTIVE != 0);
    let Some(sa_header) = rmpp else { return vec![padded(&mad[..mad.len().min(MAD_SIZE)], &[])] };
    let (head, data) = mad.split_at(sa::DATA);
    let room = MAD_SIZE - sa::DATA;
    let count = data.len().div_ceil(room).max(1);
    let segment = |number: usize| {
        let piece = &data[(number - 1) * room..data.len().min(number * room)];
        let (flags, length) = match (number == 1, number == count) {
            (true, true) => (RMPP_FIRST | RMPP_LAST, SA_OVERHEAD + piece.len()),
            (true, false) => (RMPP_FIRST, SA_OVERHEAD * count + data.len()),
            (false, true) => (RMPP_LAST, SA_OVERHEAD + piece.len()),
            (false, false) => (0, 0),
        };
        let mut bytes = padded(head, piece);
        let (rmpp_flags, rmpp_segment, rmpp_length) = (sa::RMPP_ACTIVE | flags, number as u32, length as u32);
        let rmpp =
            SaHeader { rmpp_version: 1, rmpp_type: RMPP_DATA, rmpp_flags, rmpp_segment, rmpp_length, ..sa_header };
        rmpp.encode(&mut bytes);
        bytes
    };
    (1..=count).map(segment).collect()
}
