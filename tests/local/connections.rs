//! The connection manager's messages in a capture. tests/interop/captures.py holds their fields against tshark.

use std::ops::ControlFlow;
use std::time::Duration;

use fabtop::formats::capture::{self, Conversations, Filter, Message};

const MEMORY_KEY: [u8; 4] = [0x5e, 0xc2, 0xe7, 0x99];

/// A Send of class 7 in its packet. `parts` are placed by their offsets in the message.
fn packet(from: u8, to: u8, transaction: u8, attribute: u8, parts: &[(usize, &[u8])]) -> Vec<u8> {
    let mut mad = [0; 256];
    mad[..4].copy_from_slice(&[1, 7, 2, 3]);
    mad[15] = transaction;
    mad[17] = attribute;
    mad[240..244].copy_from_slice(&MEMORY_KEY);
    for (offset, bytes) in parts {
        mad[24 + offset..][..bytes.len()].copy_from_slice(bytes);
    }
    let route = [0, 2, 0, to, 0, 72, 0, from];
    let transport = [0x64, 0, 0xff, 0xff, 0, 0, 0, 1, 0, 0, 0, 0, 0x80, 1, 0, 0, 0, 0, 0, 1];
    [&route[..], &transport, &mad, &[0; 6]].concat()
}

/// LID 3 calls NVMe's port at three hosts: LID 4 accepts, LID 5 has no such service, and LID 6 is silent.
pub fn three_calls() -> Vec<u8> {
    let call = |to: u8| {
        let service: &[u8] = &[0, 0, 0, 0, 1, 6, 0x11, 0x44];
        let parts = [
            (8, service),
            (88, &[0x12, 0x34, 0x50, 21]),
            (141, &[0x40]),
            (156, &[192, 0, 2, 3]),
            (172, &[192, 0, 2, to]),
        ];
        packet(3, to, to, 0x10, &parts)
    };
    let packets = [
        call(6),
        call(4),
        packet(4, 3, 4, 0x13, &[]),
        packet(3, 4, 4, 0x14, &[]),
        call(5),
        packet(5, 3, 5, 0x12, &[(10, &[0, 8])]),
    ];
    let mut file: Vec<u8> = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65535, 247_u32].map(u32::to_le_bytes).concat();
    for (microsecond, packet) in (0..).zip(packets) {
        let length = u32::try_from(packet.len()).unwrap();
        file.extend([1, microsecond, length, length].map(u32::to_le_bytes).concat());
        file.extend(packet);
    }
    file
}

fn messages() -> Vec<Message> {
    let mut messages = Vec::new();
    let contents = capture::read(Box::new(std::io::Cursor::new(three_calls())), |message| {
        messages.push(message);
        ControlFlow::Continue(())
    });
    assert!(contents.problem.is_none());
    messages
}

#[test]
fn a_call_names_its_address_and_a_refusal_its_reason() {
    let messages = messages();
    assert_eq!(messages[4].summary(), "Send ConnectRequest to 192.0.2.5:4420");
    assert_eq!(messages[5].outcome(), "rejected: invalid service ID");
    let admitted = |words| -> Vec<u64> {
        messages.iter().filter(|message| Filter::new(words).admits(message)).map(|message| message.number).collect()
    };
    assert_eq!(admitted("error"), [6]);
    assert_eq!(admitted("destination_ip=192.0.2.4"), [2]);
    assert_eq!(admitted("flow_label=0x12345 rate=400g"), [1, 2, 5]);
}

#[test]
fn calls_are_paired_with_their_answers() {
    let messages = messages();
    let mut conversations = Conversations::new(Duration::from_secs(1));
    messages.iter().for_each(|message| conversations.add(message));
    let summary = conversations.finish(messages[5].time);
    assert_eq!((summary.requests, summary.answered, summary.unmatched_replies), (3, 2, 0));
    assert_eq!(summary.timeouts.iter().map(|group| &*group.responder).collect::<Vec<_>>(), ["LID 6"]);
    assert_eq!(summary.errors.iter().map(|group| &*group.responder).collect::<Vec<_>>(), ["LID 5"]);
}

#[test]
fn an_applications_private_data_is_wiped() {
    for message in messages() {
        assert!(!message.bytes.windows(4).any(|bytes| bytes == MEMORY_KEY), "{}", message.summary());
    }
}
