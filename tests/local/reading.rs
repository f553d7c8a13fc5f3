//! `fabtop capture`, on good files and bad.

use std::ops::ControlFlow;
use std::time::{Duration, SystemTime};

use assert_cmd::Command;
use fabtop::formats::capture::{self, Conversations, Direction, Filter, Message};
use fabtop::types::Lid;
use fabtop::wire::Layout;
use fabtop::wire::ib::smp::NodeInfo;
use fabtop::wire::mad::{Class, Header, Method, Status};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::local::recorded::Exchange;
use crate::local::recording::Recorder;

/// The lengths of the file's header and of each packet in our own captures.
const HEAD: usize = 24;
const PACKET: usize = 322;

/// Three exchanges in 13 frames, of which the last 8 are one table.
fn sample() -> Vec<u8> {
    let recorder = Recorder::new(1);
    for (name, lid) in [("node_info", 0xffff), ("port_counters", 2), ("node_records", 1)] {
        let Exchange { request, reply, .. } = Exchange::load(name);
        recorder.send(lid, &request);
        recorder.receive(lid, &reply, false);
    }
    recorder.bytes()
}

/// The exit status, stdout and stderr.
fn run(file: &[u8], args: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabtop"));
    let done = command
        .env("XDG_CONFIG_HOME", "/nonexistent")
        .args(["capture", "-"])
        .args(args)
        .write_stdin(file)
        .output()
        .unwrap();
    (done.status.code().unwrap(), String::from_utf8(done.stdout).unwrap(), String::from_utf8(done.stderr).unwrap())
}

fn report(file: &[u8], args: &[&str]) -> Value {
    serde_json::from_str(&run(file, &[args, &["--json"]].concat()).1).unwrap()
}

#[test]
fn a_capture_is_summed_up_and_listed() {
    let summary = report(&sample(), &[]);
    assert_eq!(summary["kinds"], json!({"mad": {"packets": 13, "bytes": 13 * 290}}));
    assert_eq!([&summary["mads"]["requests"], &summary["mads"]["answered"]], [3, 3]);
    let (status, text, _) = run(&sample(), &[]);
    assert!(status == 0 && text.contains("3 requests: 3 answered, 0 timed out"), "{text}");

    let listed = report(&sample(), &["--fields", "--filter", "symbol_errors=513"]);
    assert_eq!(
        [&listed[0]["frame"], &listed[0]["slid"], &listed[0]["sections"][1]["fields"]["link_downed"]],
        [4, 2, 255]
    );
    assert_eq!(report(&sample(), &["--filter", "nothing-matches"]), json!([]));
    assert!(run(&sample(), &["--list"]).1.lines().nth(2).unwrap().contains("route 0,1,3"));
}

#[test]
fn a_truncated_file_gives_what_it_has_and_then_says_where_it_ends() {
    let (status, text, error) = run(&sample()[..HEAD + 4 * PACKET + 100], &[]);
    assert!(text.contains("2 requests: 2 answered"), "{text}");
    assert_eq!(status, 2);
    assert_eq!(error.as_str(), "fabtop: standard input: it is cut short after frame 4\n");
    assert_eq!(report(&sample()[..HEAD + 4 * PACKET + 100], &["--list"]).as_array().unwrap().len(), 4);
}

#[test]
fn a_foreign_file_is_named_as_such() {
    let mut wireless = sample();
    let link = if wireless[0] == 0xa1 { 23 } else { 20 };
    wireless[link] = 105;
    let cases: [(&[u8], &str); 5] = [
        (b"", "it is empty"),
        (b"Switch 36 \"S-1\"\n", "not a pcap"),
        (&sample()[..10], "cut short before its first frame"),
        (b"\x0a\x0d\x0d\x0a and then no section header at all", "damaged"),
        (&wireless, "link type IEEE802_11"),
    ];
    for (file, cause) in cases {
        let (status, _, error) = run(file, &[]);
        assert!(status == 2 && error.contains(cause), "{error}");
    }
    assert_eq!(run(&sample()[..HEAD], &[]), (0, "The capture has no frames.\n".into(), String::new()));
}

#[test]
fn repeated_segments_and_acknowledgements_are_not_messages() {
    let file = sample();
    let mut packets: Vec<_> = file[HEAD..].chunks(PACKET).map(<[u8]>::to_vec).collect();
    let mut acknowledgement = packets[5].clone();
    let mad = &mut acknowledgement[PACKET - 6 - 256..];
    // The method, and the type of RMPP packet.
    mad[3] = Method::GET_TABLE.0;
    mad[25] = 2;
    packets.splice(8..8, [acknowledgement, packets[5].clone(), packets[7].clone()]);
    let listed = report(&[&file[..HEAD], &packets.concat()].concat(), &["--list"]);
    assert_eq!(listed.as_array().unwrap().len(), 6);
    assert_eq!(&listed[5]["length"], &json!(1624));
}

#[test]
fn tcpdumps_cooked_frames_are_told_apart_by_their_interface() {
    let udp = [&[0x45, 0, 0, 28, 0, 0, 0, 0, 64, 17][..], &[0; 10], &[0, 1, 0, 2, 0, 8, 0, 0]].concat();
    for link in [113, 276] {
        let mut file = [0xa1b2_c3d4_u32, 0x0004_0002, 0, 0, 65535, link].map(u32::to_le_bytes).concat();
        for hardware in [32, 32, 1, 24] {
            let cooked = if link == 113 {
                vec![0, hardware, 6, 0, 0, 0, 0, 0x800]
            } else {
                vec![0x800, 0, 0, 1, hardware, 6, 0, 0, 0, 0]
            };
            let frame = [cooked.into_iter().flat_map(u16::to_be_bytes).collect(), udp.clone()].concat();
            file.extend([0, 0, u32::try_from(frame.len()).unwrap(), 100].map(u32::to_le_bytes).concat());
            file.extend(frame);
        }
        let one = json!({"packets": 1, "bytes": 100});
        let expected = json!({"ipoib_udp": {"packets": 2, "bytes": 200}, "ethernet_udp": one, "other": one});
        assert_eq!(report(&file, &[])["kinds"], expected);
    }
}

#[test]
fn requests_are_paired_with_their_own_replies() {
    let at = |millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
    let traffic = [
        // Two clients use one id, and only the second is answered, slowly.
        (0, 5, 1, 7, None),
        (1, 6, 1, 7, None),
        (31, 1, 6, 7, Some(Status::OK)),
        // A retry is timed from its own start, and its duplicate reply is stray.
        (40, 1, 8, 9, None),
        (240, 1, 8, 9, None),
        (241, 8, 1, 9, Some(Status::INVALID_VALUE)),
        (242, 8, 1, 9, Some(Status::OK)),
        (243, 1, 9, 10, None),
    ];
    let mut conversations = Conversations::new(Duration::from_millis(10));
    for ((millis, from, to, transaction, status), number) in traffic.into_iter().zip(1..) {
        let request = Header { transaction, ..Header::request::<NodeInfo>(Class::SUBNET, Method::GET, 0) };
        let bytes = status.map_or(request, |status| request.reply(status)).to_bytes();
        let time = at(millis);
        let direction = Direction::Seen;
        let source = Lid(from);
        let destination = Lid(to);
        conversations.add(&Message { number, time, direction, source, destination, length: bytes.len(), bytes });
    }
    let failure = |responder, outcome, frame| {
        let request = "SMP Get NodeInfo";
        json!([{"responder": responder, "request": request, "outcome": outcome, "count": 1, "first_frame": frame}])
    };
    let expected = json!({
        "requests": 4, "answered": 2, "retries": 1, "unmatched_replies": 1,
        "messages": {"SMP Get NodeInfo": 5, "SMP GetResp NodeInfo": 3},
        "timeouts": failure("LID 1", "timeout", 1),
        "open_at_end": failure("LID 9", "no reply", 8),
        "errors": failure("LID 8", "invalid value", 6),
        "slow_responders": [{
            "responder": "LID 1", "replies": 1, "slow_replies": 1,
            "mean_us": 30_000, "worst_us": 30_000, "worst_frame": 3,
        }],
    });
    assert_eq!(json!(conversations.finish(at(243))), expected);
}

#[test]
fn no_damage_makes_the_reader_panic() {
    let sample = sample();
    let filter = Filter::new("!lid=1 !x");
    // Most of a MAD is data, so the damage is aimed at the headers.
    let damage = prop::collection::vec((0..13_usize, 0..140_usize, any::<u8>()), 1..40);
    proptest!(ProptestConfig { cases: 200, failure_persistence: None, ..ProptestConfig::default() }, |(damage in damage)| {
        let mut file = sample.clone();
        for (packet, at, byte) in damage {
            file[HEAD + packet * PACKET + at] = byte;
        }
        let mut conversations = Conversations::new(Duration::ZERO);
        let contents = capture::read(&file[..], |message| {
            conversations.add(&message);
            filter.admits(&message);
            ControlFlow::Continue(())
        });
        prop_assert!(conversations.finish(SystemTime::now()).answered <= contents.frames);
    });
}
