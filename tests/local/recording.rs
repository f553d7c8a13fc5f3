//! The capture wrapper, on a port that does as it is told.

use std::num::NonZeroU64;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fabtop::config::capture::Settings;
use fabtop::transport::capture::{self, Capture, Direction, Filter, Message};
use fabtop::transport::inbox::{Inbox, ReceiveStats};
use fabtop::transport::{Address, LocalPort, Packet, Transport, TransportError};
use fabtop::types::{Key, Lid};
use fabtop::wire::ib::notice::{Notice, Trap};
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{NodeInfo, SmInfo, Target};
use fabtop::wire::mad::{Class, Header, Method, Status};
use fabtop::wire::sa::{self, Mask, PortInfoRecord, SaHeader, ServiceRecord};
use fabtop::wire::{Attribute, Layout};
use tempfile::NamedTempFile;

use crate::recorded::Exchange;

const KEY: Key = Key(0x5ec2_e75e_c2e7_5ec2);

#[derive(Default)]
struct Port(Inbox);

impl Transport for Port {
    fn send(&self, _: &Address, _: &[u8], _: Duration) -> Result<(), TransportError> {
        Ok(())
    }

    fn poll_receive(&self, cx: &mut Context<'_>, batch: &mut Vec<Packet>) -> Poll<Result<(), TransportError>> {
        self.0.poll(cx, batch)
    }

    fn local_port(&self) -> LocalPort {
        LocalPort { lid: Lid(1), ..LocalPort::default() }
    }

    fn set_sm(&self, _: bool) -> Result<(), TransportError> {
        Ok(())
    }

    fn receive_stats(&self) -> ReceiveStats {
        self.0.stats()
    }
}

pub struct Recorder {
    port: Arc<Port>,
    capture: Arc<Capture>,
    file: NamedTempFile,
}

impl Recorder {
    pub fn new(max_size_mb: u64) -> Self {
        let (port, file) = (Arc::new(Port::default()), NamedTempFile::new().unwrap());
        let settings = Settings { max_size_mb: NonZeroU64::new(max_size_mb).unwrap() };
        Self { capture: Capture::wrap(port.clone(), Some(file.path()), &settings).unwrap().0, port, file }
    }

    pub fn send(&self, lid: u32, mad: &[u8]) {
        self.capture.send(&Address::smp(Lid(lid)), mad, Duration::ZERO).unwrap();
    }

    /// What reaches the layers above must be what arrived.
    pub fn receive(&self, lid: u32, mad: &[u8], timed_out: bool) {
        self.port.0.push(Address::smp(Lid(lid)), mad, timed_out);
        let mut batch = Vec::new();
        assert!(self.capture.poll_receive(&mut Context::from_waker(Waker::noop()), &mut batch).is_ready());
        assert_eq!(batch[0].mad, mad);
    }

    /// The file, as it is once the port is idle.
    pub fn bytes(&self) -> Vec<u8> {
        assert!(self.capture.poll_receive(&mut Context::from_waker(Waker::noop()), &mut Vec::new()).is_pending());
        std::fs::read(self.file.path()).unwrap()
    }

    fn latest(&self, filter: &str) -> Vec<Message> {
        self.capture.latest(&Filter::new(filter), 100).messages
    }

    fn read_back(&self) -> Vec<Message> {
        let mut messages = Vec::new();
        let contents = capture::read(&self.bytes()[..], |message| {
            messages.push(message);
            ControlFlow::Continue(())
        });
        assert_eq!(contents.problem, None);
        messages
    }
}

fn get_node(lid: u32) -> Vec<u8> {
    Target::Lid(Lid(lid)).request::<NodeInfo>(Method::GET, 0, Key(0), None)
}

fn table<R: Attribute>(records: &[R]) -> Vec<u8> {
    let stride = sa::stride(R::SIZE);
    let mut mad = vec![0; sa::DATA + records.len() * stride];
    Header::request::<R>(Class::SA, Method::GET_TABLE_RESP, 0).encode(&mut mad);
    SaHeader { sm_key: KEY, attribute_offset: stride as u16 / 8, ..SaHeader::default() }.with_rmpp().encode(&mut mad);
    records.iter().zip(mad[sa::DATA..].chunks_mut(stride)).for_each(|(record, place)| record.encode(place));
    mad
}

#[test]
fn no_key_reaches_the_file_or_the_view() {
    let (recorder, target) = (Recorder::new(1), Target::Lid(Lid(2)));
    let info = PortInfo { m_key: KEY, lid: Lid(77), ..PortInfo::default() };
    let mut notice = Notice { generic: true, trap: Trap::BAD_M_KEY, ..Notice::default() };
    notice.details[14..22].copy_from_slice(&KEY.0.to_be_bytes());
    let mads = [
        target.request(Method::SET, 1, KEY, Some(&info)),
        target.request(Method::SET, 1, KEY, Some(&SmInfo { sm_key: KEY, ..SmInfo::default() })),
        target.request(Method::TRAP, 0, KEY, Some(&notice)),
        sa::request(Method::REPORT, Notice::ID, Mask::ANY, KEY, &notice.to_bytes()),
        table(&[PortInfoRecord { info, ..PortInfoRecord::default() }; 40]),
        table(&[ServiceRecord { key: [KEY; 2], ..ServiceRecord::default() }; 3]),
        target.request(Method::SET, 1, KEY, Some(&info))[..70].to_vec(),
    ];
    let has_key = |bytes: &[u8]| bytes.windows(3).any(|window| window == [0x5e, 0xc2, 0xe7]);
    for mad in &mads {
        assert!(has_key(mad));
        recorder.send(2, mad);
        recorder.receive(2, mad, false);
    }
    assert!(!has_key(&recorder.bytes()));
    assert_eq!(recorder.latest("").iter().filter(|message| !has_key(&message.bytes)).count(), 2 * mads.len());
    assert_eq!(recorder.latest("lid=77").len(), 4, "what is no key is kept");
}

#[test]
fn tables_of_any_length_come_back_whole() {
    let (recorder, reply) = (Recorder::new(1), Exchange::load("node_records").reply);
    let lengths = [0, 112, 200, 201, 400, reply.len() - sa::DATA].map(|data| sa::DATA + data);
    lengths.iter().for_each(|&length| recorder.receive(1, &reply[..length], false));
    let messages = recorder.read_back();
    assert_eq!(messages.iter().map(|message| message.length).collect::<Vec<_>>(), lengths);
    assert!(messages.iter().all(|message| message.bytes[sa::DATA..] == reply[sa::DATA..message.length]));
    assert_eq!(messages[5].sections().iter().filter(|section| section.title == "NodeRecord").count(), 14);
}

#[test]
fn the_file_stops_at_its_limit_and_says_so_while_the_view_goes_on() {
    let recorder = Recorder::new(1);
    (0..4000).for_each(|_| recorder.send(2, &get_node(2)));
    let latest = recorder.capture.latest(&Filter::new(""), 3);
    let file = latest.file.unwrap();
    assert_eq!((file.packets, file.bytes), (3105, recorder.bytes().len() as u64));
    assert!(file.bytes <= 1_000_000 && file.stopped.as_ref().unwrap().contains("limit of 1 MB"));
    assert_eq!(*recorder.capture.stopped.borrow(), file.stopped);
    assert_eq!(recorder.read_back().len(), 3105);
    assert_eq!(latest.messages.iter().map(|message| message.number).collect::<Vec<_>>(), [3998, 3999, 4000]);
}

#[test]
fn a_file_that_cannot_be_written_is_refused_at_once() {
    for path in ["/dev/full", "/no/such/folder/x.pcap"] {
        assert!(
            Capture::wrap(Arc::new(Port::default()), Some(Path::new(path)), &Settings::default()).is_err(),
            "{path}"
        );
    }
}

#[test]
fn failures_outlast_a_flood_and_the_filter_finds_them() {
    let recorder = Recorder::new(10);
    recorder.receive(7, &get_node(7)[..24], true);
    recorder.receive(8, &Header::decode(&get_node(8)).unwrap().reply(Status::BUSY).into_mad(), false);
    (0..3000).for_each(|_| recorder.send(9, &get_node(9)));
    recorder.receive(1, &Exchange::load("port_info").reply, false);
    recorder.receive(70, &[1, 2, 3], false);

    let found =
        |filter| recorder.latest(filter).iter().map(|m| format!("{} {}", m.peer(), m.outcome())).collect::<Vec<_>>();
    assert_eq!(found("error"), ["LID 7 timeout", "LID 8 busy"]);
    assert_eq!(found("NODEINFO !sent !busy"), ["LID 7 timeout"]);
    assert_eq!(found("peer=7"), ["LID 7 timeout"]);
    for filter in ["state=active", "state=4 guid_cap=0x20", "capability_mask=0x50C04A", "portinfo !"] {
        assert_eq!(found(filter), ["LID 1 ok"], "{filter}");
    }
    assert_eq!(found("state=down"), [""; 0]);
    assert_eq!(recorder.latest("peer=70")[0].summary(), "3 bytes, too short for a MAD");
    assert_eq!(recorder.latest("timeout")[0].direction, Direction::TimedOut);
}
