//! Captures of Omni-Path's packets.

use std::ops::ControlFlow;

use fabtop::engine::{Options, Role};
use fabtop::formats::capture::{self, Filter, Message};
use fabtop::transport::capture::Capture;
use fastrand::Rng;

use crate::counters::helpers::SMALL;
use crate::support::shorthands::{config, wait, write_secret};
use crate::support::{Lab, Running};

const KEY: u64 = 0x5ec2_e75e_c2e7_5ec2;

/// Of a manager with keys, which brings a fabric up and is asked by a standby.
async fn recording() -> Vec<u8> {
    let lab = Lab::omni_path(SMALL);
    let dir = tempfile::tempdir().unwrap();
    write_secret(&dir.path().join("keys"), &format!("m_key = {KEY}\nsm_key = {KEY}"));
    let config = config(dir.path(), "keys_file = 'keys'");
    let file = dir.path().join("capture");
    let options = lab.options(Role::Manager, None);
    let (capture, _) = Capture::wrap(options.transport.clone(), Some(&file), &config.capture).unwrap();
    let _master = Running::start(Options { transport: capture.clone(), config: config.clone(), ..options }).await;
    assert_eq!(lab.sim.m_key(lab.port("leaf000", 0)).unwrap().0, KEY);
    let _standby =
        Running::start(Options { config, ..lab.options(Role::Manager, Some(lab.port("node00005", 1))) }).await;
    wait(3).await;
    capture.complete_file();
    std::fs::read(file).unwrap()
}

fn messages(file: &[u8]) -> Vec<Message> {
    let mut messages = Vec::new();
    capture::read(file, |message| {
        messages.push(message);
        ControlFlow::Continue(())
    });
    messages
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_capture_has_long_mads_whole_and_in_their_own_layouts_but_no_key() {
    let file = recording().await;
    assert!(!file.windows(3).any(|bytes| bytes == &KEY.to_be_bytes()[..3]));
    let messages = messages(&file);
    let ports_in = |message: &Message| message.sections().iter().filter(|section| section.title == "PortInfo").count();
    assert_eq!(messages.iter().map(ports_in).max(), Some(4));
    for filter in ["sminfo", "aggregate", "dataportcounters", "portinfo neighbor_port=3"] {
        let filter_of = Filter::new(filter);
        assert!(messages.iter().any(|message| filter_of.admits(message)), "{filter}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_damage_makes_the_reader_panic() {
    const FILE_HEADER: usize = 24;
    const PACKET_HEADER: usize = 16;
    let sound = recording().await;
    // The packets, with their lengths spared so that the reader comes to all of them.
    let mut packets = Vec::new();
    let mut start = FILE_HEADER;
    while start < sound.len() {
        let length = u32::from_le_bytes(sound[start + 8..][..4].try_into().unwrap()) as usize;
        packets.push(start + PACKET_HEADER..start + PACKET_HEADER + length);
        start += PACKET_HEADER + length;
    }
    let mut rng = Rng::with_seed(1);
    for _ in 0..4 {
        let mut file = sound.clone();
        for packet in &packets {
            // Most of a MAD is data, so the damage is aimed at the headers.
            file[rng.usize(packet.start..packet.end.min(packet.start + 80))] = rng.u8(..);
        }
        let read = messages(&file);
        assert!(
            read.iter().filter(|message| !message.sections().is_empty() && !message.summary().is_empty()).count()
                > packets.len() / 2
        );
    }
}
