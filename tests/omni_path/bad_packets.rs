//! MADs that are short, long, miscounted or damaged at random.

use std::sync::Mutex;
use std::time::Duration;

use fabtop::api::counters::{Counter, Window};
use fabtop::engine::{Options, Role};
use fabtop::transport::Packet;
use fabtop::types::{FabricKind, SmState};
use fabtop::wire::mad::{Class, Header, Method, OPA_MAD_SIZE};
use fabtop::wire::opa::mad::{self, count_in, with_count};
use fabtop::wire::opa::perf::{self, DataPortCounters};
use fabtop::wire::opa::port_info::PortInfo;
use fabtop::wire::{Attribute, Layout, sa};
use fastrand::Rng;

use crate::counters::helpers::{SMALL, tampered};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

type Damage = fn(&Header, &mut Vec<u8>);

const SHORT: Damage = |_, mad| mad.truncate(mad.len() - 64);
const LONG: Damage = |_, mad| mad.resize(OPA_MAD_SIZE + 8, 0);
const MISCOUNTED: Damage = |header, mad| {
    let modifier = header.modifier & !with_count(u8::MAX) | with_count(count_in(header.modifier) - 1);
    Header { modifier, ..*header }.encode(mad);
};
const OF_ANOTHER_PORT: Damage = |_, mad| mad[perf::DATA + DataPortCounters::SIZE] ^= 0x20;

/// Damages the first reply that has several ports of this attribute.
fn once(options: Options, class: Class, attribute: u16, damage: Damage) -> Options {
    let due = Mutex::new(Some(damage));
    tampered(options, move |header, packet| {
        if (header.class, header.attribute) == (class, attribute)
            && count_in(header.modifier) > 1
            && let Some(damage) = due.lock().unwrap().take()
        {
            damage(header, &mut packet.mad);
        }
    })
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_bad_reply_is_counted_and_dropped_and_the_next_one_serves() {
    let lab = Lab::omni_path(SMALL);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("leaf000", 3);
    lab.set(port, "PortRcvErrors", 4);
    let of_ports = [SHORT, LONG, MISCOUNTED].map(|damage| (Class::DIRECTED, PortInfo::ID, damage));
    let of_counters =
        [SHORT, LONG, MISCOUNTED, OF_ANOTHER_PORT].map(|damage| (Class::PERF, DataPortCounters::ID, damage));
    for (case, (class, attribute, damage)) in of_ports.into_iter().chain(of_counters).enumerate() {
        let watcher = Running::start(once(lab.bystanding(), class, attribute, damage)).await;
        watcher.rounds(4).await;
        assert_eq!(watcher.counted("packets", "malformed").await, 1, "case {case}");
        assert_eq!(watcher.snapshot().counts().cables, lab.topology.cables.len(), "case {case}");
        assert_eq!(watcher.read(port, Window::DAY).await.values[Counter::RcvErrors].unwrap().total, 4, "case {case}");
    }
}

/// Changes a few bytes after the transaction id, or the length.
fn damage(rng: &mut Rng, packet: &mut Packet) {
    const AFTER_TRANSACTION: usize = 16;
    let mad = &mut packet.mad;
    if rng.u8(..8) == 0 {
        return mad.resize(rng.usize(..OPA_MAD_SIZE + 16), rng.u8(..));
    }
    for _ in 0..rng.usize(1..12) {
        let place = rng.usize(AFTER_TRANSACTION..mad.len());
        mad[place] = [0, u8::MAX, rng.u8(..)][rng.usize(..3)];
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_damage_to_replies_ends_a_watcher_or_a_manager_in_either_dialect() {
    let seeds = std::env::var("PROPTEST_CASES").map_or(6, |cases| cases.parse().unwrap());
    for (kind, seed) in [FabricKind::InfiniBand, FabricKind::OmniPath]
        .into_iter()
        .flat_map(|kind| (0..seeds).map(move |seed| (kind, seed)))
    {
        let lab = Lab::of_kind(kind, fabtop::formats::topology::shape(SMALL).unwrap());
        let damaging = |options| {
            let rng = Mutex::new(Rng::with_seed(seed));
            tampered(options, move |_, packet| {
                let mut rng = rng.lock().unwrap();
                if rng.u8(..10) == 0 {
                    damage(&mut rng, packet);
                }
            })
        };
        let engines =
            [lab.options(Role::Manager, None), lab.bystanding()].map(|options| Running::spawn(damaging(options)));
        wait(40).await;
        for engine in &engines {
            assert!(engine.counted("packets", "").await > 0, "{kind:?}, seed {seed}: it still answers");
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_request_harms_the_sa() {
    let lab = Lab::omni_path(SMALL);
    let sm = lab.manager().await;
    let host = lab.host(3);
    let mut rng = Rng::with_seed(1);
    let methods = [Method::GET, Method::GET_TABLE, Method::SET, Method::DELETE, Method::GET_TRACE_TABLE];
    let attributes: Vec<u16> = (0..0x100).filter(|&id| fabtop::wire::opa::sa::attribute(id).is_some()).collect();
    let mut answered = 0;
    for _ in 0..2000 {
        let attribute = attributes[rng.usize(..attributes.len())];
        let mut request = vec![0; rng.usize(Header::SIZE..sa::DATA + 400)];
        mad::request(Class::SA, methods[rng.usize(..methods.len())], attribute, 0).encode(&mut request);
        // The component mask, and the record. Small numbers are LIDs and ports that exist.
        for byte in request.iter_mut().skip(sa::DATA - 2) {
            *byte = [0, 0, 0, rng.u8(..8), rng.u8(..)][rng.usize(..5)];
        }
        answered += usize::from(host.exchange(request).await.is_some());
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert!(answered > 1500, "{answered}");
    assert_eq!(sm.sm_state(), SmState::MASTER);
    assert_eq!(host.paths(&lab.host(8), Default::default(), "").await.len(), 1);
}
