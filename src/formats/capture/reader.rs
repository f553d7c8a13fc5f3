//! Reads pcap and pcapng files, as fabtop, ibdump, tcpdump and Wireshark write them.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::time::{Duration, SystemTime};

use pcap_file::DataLink;
use pcap_file::pcap::{PcapReader, PcapTsResolution};
use pcap_file::pcapng::{Block, PcapNgReader};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::frame::{Frame, FrameKind};
use super::headers::{ErfHeader, SA_OVERHEAD};
use super::keys::blank_keys;
use super::layouts::rmpp_header;
use super::message::{Direction, Message};
use crate::types::Lid;
use crate::wire::Layout;
use crate::wire::mad::{Method, rmpp};
use crate::wire::sa;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub packets: u64,
    /// As on the wire, however much of each frame was kept.
    pub bytes: u64,
}

/// What could be read of a file.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub frames: u64,
    pub kinds: BTreeMap<FrameKind, Tally>,
    /// The times of the earliest and the latest frame.
    pub span: Option<(SystemTime, SystemTime)>,
    /// Why that is not all of it.
    pub problem: Option<String>,
}

/// Hands each MAD to `each`, with its keys blanked, until that breaks. RMPP segments are joined into one message.
pub fn read(input: impl Read, each: impl FnMut(Message) -> ControlFlow<()>) -> Contents {
    let mut reader = Reader { contents: Contents::default(), unfinished: FxHashMap::default(), each };
    if let Err(why) = reader.file(input) {
        reader.contents.problem = Some(why);
    }
    reader.contents
}

struct Reader<F> {
    contents: Contents,
    unfinished: FxHashMap<TransferId, Transfer>,
    each: F,
}

/// What the segments of one long message have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct TransferId {
    source: Lid,
    destination: Lid,
    method: Method,
    transaction: u64,
}

/// A long message, as far as it has come.
struct Transfer {
    message: Message,
    segments: u32,
}

impl<F: FnMut(Message) -> ControlFlow<()>> Reader<F> {
    fn file(&mut self, mut input: impl Read) -> Result<(), String> {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic).map_err(|error| error.to_string())?;
        let input = magic.chain(input);
        match magic[..] {
            // The magic numbers of pcapng, and of pcap in either byte order with micro- or nanoseconds.
            [0x0a, 0x0d, 0x0d, 0x0a] => self.pcapng(input),
            [0xa1, 0xb2, 0xc3, 0xd4] | [0xd4, 0xc3, 0xb2, 0xa1] => self.pcap(input),
            [0xa1, 0xb2, 0x3c, 0x4d] | [0x4d, 0x3c, 0xb2, 0xa1] => self.pcap(input),
            [] => Err("it is empty".into()),
            _ => Err("it is not a pcap or pcapng file (if it is compressed, unpack it first)".into()),
        }
    }

    fn pcap(&mut self, input: impl Read) -> Result<(), String> {
        let mut file = PcapReader::new(input).map_err(|error| self.explain(&error))?;
        let header = file.header();
        // Raw packets, because the others are refused where a writer has been careless about lengths.
        while let Some(packet) = file.next_raw_packet() {
            let packet = packet.map_err(|error| self.explain(&error))?;
            let fraction = match header.ts_resolution {
                PcapTsResolution::MicroSecond => Duration::from_micros(packet.ts_frac.into()),
                PcapTsResolution::NanoSecond => Duration::from_nanos(packet.ts_frac.into()),
            };
            let time = Duration::from_secs(packet.ts_sec.into()) + fraction;
            if self.frame(header.datalink, time, packet.orig_len, &packet.data).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn pcapng(&mut self, input: impl Read) -> Result<(), String> {
        let mut file = PcapNgReader::new(input).map_err(|error| self.explain(&error))?;
        while let Some(block) = file.next_block() {
            let (block, state) = block.map_err(|error| self.explain(&error))?;
            let link =
                |interface: usize| state.interfaces().get(interface).map_or(DataLink::NULL, |found| found.linktype);
            let flow = match block {
                Block::EnhancedPacket(packet) => {
                    self.frame(link(packet.interface_id as usize), packet.timestamp, packet.original_len, &packet.data)
                }
                Block::Packet(packet) => {
                    self.frame(link(packet.interface_id.into()), packet.timestamp, packet.original_len, &packet.data)
                }
                Block::SimplePacket(packet) => self.frame(link(0), Duration::ZERO, packet.original_len, &packet.data),
                _ => continue,
            };
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn explain(&self, error: &(dyn Error + 'static)) -> String {
        let cause = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
        let place = match self.contents.frames {
            0 => "before its first frame".into(),
            frames => format!("after frame {frames}"),
        };
        match cause.downcast_ref::<io::Error>() {
            Some(error) if error.kind() == io::ErrorKind::UnexpectedEof => format!("it is cut short {place}"),
            Some(error) => format!("reading failed {place}: {error}"),
            None => format!("it is damaged {place}: {cause}"),
        }
    }

    fn frame(&mut self, link: DataLink, time: Duration, length: u32, bytes: &[u8]) -> ControlFlow<()> {
        let contents = &mut self.contents;
        // Times past the end of pcap's own range are damage, and too large for later sums.
        let time = SystemTime::UNIX_EPOCH + time.min(Duration::from_secs(u32::MAX.into()));
        let frame = Frame::parse(link, bytes).unwrap_or_else(|| {
            let foreign = || format!("it has frames of link type {link:?}, which is not InfiniBand, IPoIB or Ethernet");
            contents.problem.get_or_insert_with(foreign);
            Frame::Data(FrameKind::Other)
        });
        let wire_length = match ErfHeader::decode(bytes) {
            Ok(erf) if link == DataLink::ERF => erf.wire_length.into(),
            _ => length,
        };
        let tally = contents.kinds.entry(frame.kind()).or_default();
        tally.packets += 1;
        tally.bytes += u64::from(wire_length);
        contents.frames += 1;
        let (first, last) = contents.span.unwrap_or((time, time));
        contents.span = Some((first.min(time), last.max(time)));

        let Frame::Mad { source, destination, mad } = frame else { return ControlFlow::Continue(()) };
        let number = contents.frames;
        let message =
            Message { number, time, direction: Direction::Seen, source, destination, length: 0, bytes: mad.to_vec() };
        let Some(mut message) = self.join(message) else { return ControlFlow::Continue(()) };
        message.length = message.bytes.len();
        blank_keys(&mut message.bytes);
        (self.each)(message)
    }

    /// Gives the message that this MAD is, or completes. Acknowledgements and repeated segments give nothing.
    fn join(&mut self, mut mad: Message) -> Option<Message> {
        let header = mad.header();
        let Some(segment) = rmpp_header(&header, &mad.bytes) else { return Some(mad) };
        if segment.rmpp_type != rmpp::DATA {
            return None;
        }
        let is_last = segment.rmpp_flags & rmpp::LAST != 0;
        if is_last && segment.rmpp_length > 0 {
            // The rest is padding.
            mad.bytes.truncate(sa::DATA + (segment.rmpp_length as usize).saturating_sub(SA_OVERHEAD));
        }
        let id = TransferId {
            source: mad.source,
            destination: mad.destination,
            method: header.method,
            transaction: header.transaction,
        };
        if segment.rmpp_flags & rmpp::FIRST != 0 {
            self.unfinished.entry(id).or_insert(Transfer { message: mad, segments: 1 });
        } else {
            let transfer = self.unfinished.get_mut(&id)?;
            if segment.rmpp_segment != transfer.segments + 1 {
                return None;
            }
            transfer.message.bytes.extend_from_slice(&mad.bytes[sa::DATA..]);
            transfer.segments += 1;
        }
        if is_last { Some(self.unfinished.remove(&id)?.message) } else { None }
    }
}
