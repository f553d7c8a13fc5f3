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

use super::attributes::blank_keys;
use super::frame::{Frame, FrameKind};
use super::headers::{ErfHeader, RMPP_DATA, RMPP_FIRST, RMPP_LAST, SA_OVERHEAD};
use super::{Direction, Message};
use crate::types::Lid;
use crate::wire::Layout;
use crate::wire::mad::{Class, Header, Method};
use crate::wire::sa::{self, SaHeader};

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
    /// Long messages by their ends, method and id, each with the number of its last segment so far.
    unfinished: FxHashMap<(Lid, Lid, Method, u64), (Message, u32)>,
    each: F,
}

impl<F: FnMut(Message) -> ControlFlow<()>> Reader<F> {
    fn file(&mut self, mut input: impl Read) -> Result<(), String> {
        let mut magic = Vec::new();
        input.by_ref().take(4).read_to_end(&mut magic).map_err(|error| error.to_string())?;
        let input = magic.chain(input);
        match magic[..] {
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
            let (interface, time, length, data) = match block {
                Block::EnhancedPacket(p) => (p.interface_id as usize, p.timestamp, p.original_len, p.data),
                Block::Packet(p) => (p.interface_id.into(), p.timestamp, p.original_len, p.data),
                Block::SimplePacket(p) => (0, Duration::ZERO, p.original_len, p.data),
                _ => continue,
            };
            let link = state.interfaces().get(interface).map_or(DataLink::NULL, |interface| interface.linktype);
            if self.frame(link, time, length, &data).is_break() {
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
        let erf = ErfHeader::decode(bytes).ok().filter(|_| link == DataLink::ERF);
        let tally = contents.kinds.entry(frame.kind()).or_default();
        tally.packets += 1;
        tally.bytes += erf.map_or(u64::from(length), |erf| erf.wire_length.into());
        contents.frames += 1;
        contents.span = Some(contents.span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));

        let Frame::Mad { source, destination, mad } = frame else { return ControlFlow::Continue(()) };
        let (number, direction) = (contents.frames, Direction::Seen);
        let message = Message { number, time, direction, source, destination, length: 0, bytes: mad.to_vec() };
        let Some(mut message) = self.join(message) else { return ControlFlow::Continue(()) };
        message.length = message.bytes.len();
        blank_keys(&mut message.bytes);
        (self.each)(message)
    }

    /// Gives the message that this MAD is, or completes. Acknowledgements and repeated segments give nothing.
    fn join(&mut self, mut mad: Message) -> Option<Message> {
        let Header { class, method, transaction, .. } = mad.header();
        let rmpp = match SaHeader::decode(&mad.bytes) {
            Ok(rmpp) if class == Class::SA && rmpp.rmpp_flags & sa::RMPP_ACTIVE != 0 => rmpp,
            _ => return Some(mad),
        };
        if rmpp.rmpp_type != RMPP_DATA {
            return None;
        }
        let (key, last) = ((mad.source, mad.destination, method, transaction), rmpp.rmpp_flags & RMPP_LAST != 0);
        if last && rmpp.rmpp_length > 0 {
            mad.bytes.truncate(sa::DATA + (rmpp.rmpp_length as usize).saturating_sub(SA_OVERHEAD));
        }
        if rmpp.rmpp_flags & RMPP_FIRST != 0 {
            self.unfinished.entry(key).or_insert((mad, 1));
        } else {
            let (message, segments) = self.unfinished.get_mut(&key).filter(|(_, had)| had + 1 == rmpp.rmpp_segment)?;
            message.bytes.extend_from_slice(&mad.bytes[sa::DATA..]);
            *segments += 1;
        }
        last.then(|| self.unfinished.remove(&key))?.map(|(message, _)| message)
    }
}
