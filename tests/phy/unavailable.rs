//! A device that lacks, refuses or garbles something shows n/a with the reason, and is then left alone.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fabtop::api::telemetry::{ReadRanking, Topic};
use fabtop::engine::{Options, Role};
use fabtop::model::phy::{CountSource, Measure, Unavailable};
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Key, Rate, Speed, Width};
use fabtop::wire::Attribute;
use fabtop::wire::ib::registers::{Pddr, Ppcnt};
use fabtop::wire::ib::vendor_class::{AccessRegister, DATA, REGISTER};
use fabtop::wire::mad::{Class, Status};
use fastrand::Rng;

use super::helpers::{HOUR, MINUTE, SLOW_COUNTERS, ndr};
use crate::counters::helpers::{SMALL, tampered};
use crate::support::shorthands::{config, wait, write_secret};
use crate::support::{Lab, Running};

fn give_all(lab: &Lab, quirk: &Quirk) {
    for node in &lab.topology.nodes {
        lab.sim.set_quirk(node.guid, quirk.clone()).unwrap();
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn another_vendors_devices_get_no_vendor_request_and_are_read_the_standard_way() {
    let mut topology = ndr(SMALL);
    topology.nodes.iter_mut().for_each(|node| node.vendor_id = 0x1175);
    topology.cables.iter_mut().for_each(|cable| cable.rate = Some(Rate { width: Width::X4, speed: Speed::Edr }));
    let lab = Lab::new(topology);
    let port = lab.leaf(0, 3);
    let engine = lab.manager().await;
    wait(MINUTE).await;
    lab.decay(port, 2e-8, 0);
    wait(10 * MINUTE).await;

    assert_eq!(lab.vendor_requests(), 0);
    let end = engine.end(port).await;
    assert_eq!(end.phy.signal.errors.as_ref().unwrap().source, CountSource::Standard);
    assert_eq!(end.ber(Measure::Raw).unwrap(), "≥2e-8");
    assert_eq!(end.words(Topic::Fec).unwrap(), "RS(528,514)");
    assert_eq!(end.words(Topic::Serial), Err(Unavailable::OtherVendor));
    assert_eq!(end.phy.rate(Measure::Symbol), Err(Unavailable::Unsupported));
    assert_eq!(engine.device(port).await.device.firmware, Err(Unavailable::OtherVendor));

    // A 32-bit counter does not last long at this rate.
    lab.decay(port, 1e-3, 0);
    wait(10 * MINUTE).await;
    assert_eq!(engine.end(port).await.phy.rate(Measure::Raw), Err(Unavailable::Saturated));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_register_that_a_device_lacks_is_asked_for_once() {
    let lab = Lab::ndr();
    give_all(&lab, &Quirk::LacksRegister(Pddr::ID));
    let refusals = Arc::new(AtomicU64::new(0));
    let counted = refusals.clone();
    let options =
        Options { config: fabtop::config::parse_toml(SLOW_COUNTERS).unwrap(), ..lab.options(Role::Manager, None) };
    let engine = Running::start(tampered(options, move |header, _| {
        counted.fetch_add(u64::from(header.class == Class::VENDOR && header.status != Status::OK), Ordering::Relaxed);
    }))
    .await;
    wait(2 * HOUR).await;

    // Once for each of its three pages, since firmware may refuse a page in the same words.
    assert_eq!(refusals.load(Ordering::Relaxed), 3 * lab.topology.nodes.len() as u64);
    let end = engine.end(lab.leaf(0, 1)).await;
    assert_eq!(end.words(Topic::Serial), Err(Unavailable::Unsupported));
    assert!(end.margin.is_some());
    assert_eq!(engine.faults().await, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn firmware_without_registers_still_tells_its_version() {
    let lab = Lab::shape(SMALL);
    give_all(&lab, &Quirk::NoRegisters);
    let engine = lab.read_once(|options| options).await;
    let device = engine.device(lab.leaf(0, 0)).await.device;
    assert_eq!(device.firmware.unwrap().version.to_string(), "27.2012.1010");
    assert_eq!(device.temperature, Err(Unavailable::NoRegisters));
    assert_eq!(lab.vendor_requests(), lab.topology.nodes.len() as u64);
    assert_eq!(engine.end(lab.leaf(0, 1)).await.phy.signal.errors.unwrap().source, CountSource::Standard);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn devices_that_want_keys_are_seldom_asked_until_a_reload_brings_them() {
    let lab = Lab::ndr();
    let special = lab.leaf(2, 1);
    give_all(&lab, &Quirk::VendorKey(Key(0xaaaa)));
    lab.sim.set_quirk(special.guid, Quirk::VendorKey(Key(0xbbbb))).unwrap();
    let dir = tempfile::tempdir().unwrap();
    let engine =
        Running::start(Options { config: config(dir.path(), SLOW_COUNTERS), ..lab.options(Role::Manager, None) }).await;
    wait(2 * HOUR).await;
    assert_eq!(engine.end(special).await.words(Topic::Serial), Err(Unavailable::MayWantKey));
    let before = lab.vendor_requests();
    wait(2 * HOUR).await;
    // Once an hour, and one retry.
    assert!(lab.vendor_requests() - before <= 4 * lab.topology.nodes.len() as u64);

    write_secret(&dir.path().join("keys"), "vs_key = 0xaaaa\n");
    engine.reload_with(dir.path(), &format!("keys_file = \"keys\"\n{SLOW_COUNTERS}")).await.unwrap();
    wait(6 * MINUTE).await;
    assert!(engine.end(lab.leaf(0, 1)).await.words(Topic::Serial).is_ok());
    assert_eq!(engine.end(special).await.words(Topic::Serial), Err(Unavailable::KeyMayBeWrong));

    write_secret(&dir.path().join("guid2vskey"), &format!("{} 0xbbbb\n", special.guid));
    let both = format!("keys_file = \"keys\"\nguid2vskey_file = \"guid2vskey\"\n{SLOW_COUNTERS}");
    engine.reload_with(dir.path(), &both).await.unwrap();
    wait(6 * MINUTE).await;
    assert!(engine.end(special).await.words(Topic::Serial).is_ok());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_device_that_stops_answering_is_stale_and_a_blind_spot_until_it_is_back() {
    let lab = Lab::ndr();
    let port = lab.leaf(3, 2);
    let engine = lab.manager().await;
    wait(MINUTE).await;
    for quirk in [
        Quirk::Ignore { class: Class::VENDOR, attribute: AccessRegister::ID, port: None },
        Quirk::Refuse { class: Class::VENDOR, attribute: AccessRegister::ID, status: Status::BUSY },
    ] {
        lab.sim.set_quirk(port.guid, quirk).unwrap();
        wait(10 * MINUTE).await;
        assert!(engine.end(port).await.phy.stale.is_some_and(Unavailable::is_failure));
        let unseen = engine.health.borrow().coverage.unseen().unwrap();
        assert!(unseen.contains("bit error rates of 4 ports"), "{unseen}");

        lab.sim.set_quirk(port.guid, Quirk::AnswerAll).unwrap();
        wait(HOUR).await;
        assert_eq!(engine.end(port).await.phy.stale, None);
        assert_eq!(engine.ask(ReadRanking::default()).await.unwrap().unwrap().coverage.missing, []);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn all_ones_are_nonsense_and_no_finding() {
    let lab = Lab::ndr();
    let engine = lab
        .read_once(|options| {
            tampered(options, |header, packet| {
                if header.class == Class::VENDOR && header.attribute == AccessRegister::ID {
                    let index = if [Ppcnt::ID, Pddr::ID].map(u32::from).contains(&header.modifier) { 8 } else { 0 };
                    packet.mad[REGISTER + index..].fill(0xff);
                }
            })
        })
        .await;
    let end = engine.end(lab.leaf(0, 1)).await;
    assert_eq!(end.words(Topic::Serial), Err(Unavailable::Nonsense));
    assert_eq!(end.concerns, []);
    let report = engine.device(end.port).await;
    assert_eq!(report.device.temperature, Err(Unavailable::Nonsense));
    assert_eq!(report.device.label, Err(Unavailable::Nonsense));
    assert_eq!(report.concerns, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn random_damage_to_answers_never_stops_the_engine_or_reaches_the_terminal() {
    for seed in 0..6 {
        let lab = Lab::ndr();
        let random = std::sync::Mutex::new(Rng::with_seed(seed));
        let engine = Running::start(tampered(lab.options(Role::Manager, None), move |header, packet| {
            let mut random = random.lock().unwrap();
            for _ in (0..8 << (seed / 2)).filter(|_| header.class == Class::VENDOR) {
                packet.mad[random.usize(DATA..256)] = random.u8(..);
            }
        }))
        .await;
        wait(16 * MINUTE).await;
        for cable in &lab.topology.cables {
            let end = engine.end(cable.a).await;
            let words = Topic::ALL.into_iter().filter_map(|topic| end.words(topic).ok()).collect::<String>();
            assert!(!words.contains(char::is_control), "{words:?}");
            let sent = serde_json::to_string(&end).unwrap();
            serde_json::from_str::<fabtop::api::telemetry::End>(&sent).unwrap();
        }
        assert_eq!(engine.status.borrow().failure, None);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn turned_off_it_sends_nothing_and_says_so() {
    let lab = Lab::ndr();
    lab.fault(Fault::StopFan { node: lab.leaf(0, 0).guid, fan: 1 });
    let engine = lab.manager_with(None, "[telemetry]\nenabled = false").await;
    wait(10 * MINUTE).await;
    assert_eq!(lab.vendor_requests(), 0);
    assert_eq!(engine.end(lab.leaf(0, 1)).await.words(Topic::Margin), Err(Unavailable::TurnedOff));
    assert!(engine.health.borrow().coverage.unseen().unwrap().contains("bit error rates of 32 ports"));
}
