//! The capture wrapper, on a port that does as it is told.

use std::fs::File;
use std::num::NonZeroU64;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use fabtop::config::capture::Settings;
use fabtop::formats::capture::{self, Direction, FileStatus, Filter, Message};
use fabtop::transport::capture::Capture;
use fabtop::transport::inbox::{Inbox, ReceiveStats};
use fabtop::transport::{Address, LocalPort, Packet, Transport, TransportError};
use fabtop::types::{Key, Lid};
use fabtop::wire::ib::notice::{Notice, Trap};
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{NodeInfo, SmInfo, Target};
use fabtop::wire::mad::{Class, Header, Method, Status};
use fabtop::wire::sa::{self, Mask, PortInfoRecord, SaHeader, ServiceRecord};
use fabtop::wire::{Attribute, Layout};
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;
use tempfile::{NamedTempFile, TempPath};

use crate::local::recorded::Exchange;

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
    path: TempPath,
}

impl Recorder {
    pub fn new(max_size_mb: u64) -> Self {
        Self::to(NamedTempFile::new().unwrap().into_temp_path(), max_size_mb)
    }

    /// Writes to a FIFO that nobody has opened yet.
    fn to_fifo(max_size_mb: u64) -> Self {
        let path = NamedTempFile::new().unwrap().into_temp_path();
        std::fs::remove_file(&path).unwrap();
        mkfifo(path.as_os_str(), Mode::S_IRWXU).unwrap();
        Self::to(path, max_size_mb)
    }

    fn to(path: TempPath, max_size_mb: u64) -> Self {
        let port = Arc::new(Port::default());
        let settings = Settings { max_size_mb: NonZeroU64::new(max_size_mb).unwrap() };
        let (capture, _) = Capture::wrap(port.clone(), Some(&path), &settings).unwrap();
        Self { port, capture, path }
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

    /// The file, once it has everything.
    pub fn bytes(&self) -> Vec<u8> {
        self.capture.complete_file();
        std::fs::read(&self.path).unwrap()
    }

    fn status(&self) -> FileStatus {
        self.capture.latest(&Filter::new(""), 0).file.unwrap()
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

fn send_requests(recorder: &Recorder, count: usize) {
    for _ in 0..count {
        recorder.send(2, &get_node(2));
    }
}

fn has_key(bytes: &[u8]) -> bool {
    bytes.windows(3).any(|window| window == [0x5e, 0xc2, 0xe7])
}

fn table<R: Attribute>(records: &[R]) -> Vec<u8> {
    let stride = sa::stride(R::SIZE);
    let mut mad = vec![0; sa::DATA + records.len() * stride];
    Header::request::<R>(Class::SA, Method::GET_TABLE_RESP, 0).encode(&mut mad);
    let attribute_offset = u16::try_from(stride / 8).unwrap();
    SaHeader { sm_key: KEY, attribute_offset, ..SaHeader::default() }.with_rmpp().encode(&mut mad);
    for (record, place) in records.iter().zip(mad[sa::DATA..].chunks_mut(stride)) {
        record.encode(place);
    }
    mad
}

#[test]
fn no_key_reaches_the_file_or_the_view() {
    let recorder = Recorder::new(1);
    let target = Target::Lid(Lid(2));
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
        target.request(Method::TRAP, 0, KEY, Some(&notice))[..100].to_vec(),
    ];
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
fn what_has_no_known_layout_is_blanked() {
    let keys_after = |header: Header| {
        let mut mad = KEY.0.to_be_bytes().repeat(32);
        header.encode(&mut mad);
        mad
    };
    let set = |class| Header::request::<PortInfo>(class, Method::SET, 0);
    let mut mads = vec![
        // Versions of Omni-Path that there are not, a vendor's class with its VS_Key, and congestion control.
        keys_after(Header { base_version: 0x80, class_version: 0x81, ..set(Class::SUBNET) }),
        keys_after(Header { base_version: 0x80, ..set(Class::SA) }),
        keys_after(set(Class(0x0a))),
        keys_after(set(Class(0x21))),
        keys_after(Header { class_version: 9, ..set(Class::DIRECTED) }),
        keys_after(Header { attribute: 0x0100, ..set(Class::PERF) }),
    ];
    let mut vendor_smp = Header { attribute: 0xff30, ..set(Class::SUBNET) }.into_mad();
    vendor_smp[100..108].copy_from_slice(&KEY.0.to_be_bytes());
    mads.push(vendor_smp);
    let mut vendor_notice = Notice::default();
    vendor_notice.details[30..38].copy_from_slice(&KEY.0.to_be_bytes());
    mads.push(Target::Lid(Lid(2)).request(Method::TRAP, 0, Key(0), Some(&vendor_notice)));
    // ServiceAssociationRecord, which starts with a service key.
    mads.push(sa::request(Method::GET, 0x3b, Mask::ANY, Key(0), &KEY.0.to_be_bytes()));
    // Tables that say nothing, or the wrong thing, of how far apart their records are.
    for attribute_offset in [0, 1] {
        let mut services = table(&[ServiceRecord { key: [KEY; 2], ..ServiceRecord::default() }; 3]);
        SaHeader { attribute_offset, ..SaHeader::default() }.with_rmpp().encode(&mut services);
        mads.push(services);
    }

    let recorder = Recorder::new(1);
    for mad in &mads {
        assert!(has_key(mad));
        recorder.send(2, mad);
    }
    assert!(!has_key(&recorder.bytes()));
    let shown = recorder.latest("");
    assert_eq!(shown.len(), mads.len());
    for (message, mad) in shown.iter().zip(&mads) {
        assert!(!has_key(&message.bytes));
        assert_eq!(message.bytes[..Header::SIZE], mad[..Header::SIZE]);
    }
    assert_eq!(shown[0].sections().len(), 1, "Omni-Path is not shown in InfiniBand's layouts");
}

#[test]
fn tables_of_any_length_come_back_whole() {
    let recorder = Recorder::new(1);
    let reply = Exchange::load("node_records").reply;
    let lengths = [0, 112, 200, 201, 400, reply.len() - sa::DATA].map(|data| sa::DATA + data);
    for length in lengths {
        recorder.receive(1, &reply[..length], false);
    }
    let messages = recorder.read_back();
    assert_eq!(messages.iter().map(|message| message.length).collect::<Vec<_>>(), lengths);
    assert!(messages.iter().all(|message| message.bytes[sa::DATA..] == reply[sa::DATA..message.length]));
    assert_eq!(messages[5].sections().iter().filter(|section| section.title == "NodeRecord").count(), 14);
}

#[test]
fn the_file_stops_at_its_limit_and_says_so_while_the_view_goes_on() {
    let recorder = Recorder::new(1);
    send_requests(&recorder, 4000);
    let length = recorder.bytes().len() as u64;
    let file = recorder.status();
    assert_eq!(file.packets, 3105);
    assert_eq!(file.bytes, length);
    assert!(file.bytes <= 1_000_000 && file.stopped.as_ref().unwrap().contains("limit of 1 MB"));
    assert_eq!(*recorder.capture.stopped.borrow(), file.stopped);
    assert_eq!(recorder.read_back().len(), 3105);
    let latest = recorder.capture.latest(&Filter::new(""), 3);
    assert_eq!(latest.messages.iter().map(|message| message.number).collect::<Vec<_>>(), [3998, 3999, 4000]);
}

#[test]
fn a_fifo_that_nobody_reads_holds_nothing_up_and_a_late_reader_gets_everything() {
    let recorder = Recorder::to_fifo(500);
    // Far more than a pipe holds.
    send_requests(&recorder, 2000);
    assert_eq!(recorder.status().packets, 0);
    let pipe = File::open(&recorder.path).unwrap();
    send_requests(&recorder, 2000);
    assert_eq!(recorder.status().stopped, None);

    let reader = std::thread::spawn(move || capture::read(pipe, |_| ControlFlow::Continue(())));
    drop(recorder);
    let contents = reader.join().unwrap();
    assert_eq!(contents.problem, None);
    assert_eq!(contents.frames, 4000);
}

#[test]
fn a_file_that_hangs_ends_the_capture_before_memory_does_and_can_be_dropped() {
    let recorder = Recorder::to_fifo(500);
    let _never_read = File::open(&recorder.path).unwrap();
    // Each takes about 10,000 packets.
    let mut long_reply = table(&[NodeInfo::default()]);
    long_reply.resize(2_000_000, 0);
    SaHeader::default().with_rmpp().encode(&mut long_reply);
    for _ in 0..41 {
        recorder.send(2, &long_reply);
    }
    assert!(recorder.status().stopped.unwrap().contains("does not take the packets"));
    drop(recorder);
}

#[test]
fn a_write_that_fails_later_ends_the_capture_and_says_why() {
    let recorder = Recorder::to_fifo(500);
    drop(File::open(&recorder.path).unwrap());
    send_requests(&recorder, 2000);
    recorder.capture.complete_file();
    assert!(recorder.status().stopped.unwrap().contains("Broken pipe"));
    send_requests(&recorder, 1);
    assert_eq!(recorder.capture.latest(&Filter::new(""), 0).total, 2001);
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
    send_requests(&recorder, 3000);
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
