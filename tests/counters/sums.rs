//! A switch's sums over all its ports, which save packets only where they prove that each port has counted nothing.

use fabtop::api::counters::Counter::*;
use fabtop::api::counters::{Collect, Counter, Freshness, Window};
use fabtop::engine::Options;
use fabtop::sim::Quirk;
use fabtop::wire::ib::perf::{self, ALL_PORTS, PortCounters, capability};
use fabtop::wire::mad::{self, Class, Status};
use fabtop::wire::{Attribute, Layout};

use crate::counters::helpers::{SMALL, tampered};
use crate::support::{Lab, Running};

const OLDER_SWITCH: u16 = capability::EXTENDED | capability::XMIT_WAIT | capability::QP1_DROPPED;
/// Without the sums, each of a leaf's four ports takes two packets.
const IN_FULL: u64 = 8;

fn with_older_leaf(mask: u16) -> Lab {
    let lab = Lab::shape(SMALL);
    lab.quirk("leaf002", Quirk::PerfCapabilities { mask, mask2: 0 });
    lab
}

/// Reads that leaf, and returns how many packets it took.
async fn read_leaf(lab: &Lab, engine: &Running) -> u64 {
    let before = lab.perf_packets();
    let ports = (1..=4).map(|number| lab.port("leaf002", number)).collect();
    engine.ask(Collect { ports: Some(ports) }).await.unwrap();
    lab.perf_packets() - before
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn sums_of_0_save_a_packet_for_each_port_of_a_switch_that_offers_them() {
    for (offered, packets) in [(capability::ALL_PORT_SELECT, 1 + 4), (0, IN_FULL)] {
        let lab = with_older_leaf(OLDER_SWITCH | offered);
        let _sm = lab.quiet_manager().await;
        let port = lab.port("leaf002", 1);
        lab.set(port, "PortXmitData", 1 << 40);
        let engine = lab.one_shot().await;
        read_leaf(&lab, &engine).await;
        assert_eq!(read_leaf(&lab, &engine).await, packets);
        let read = engine.read(port, Window::DAY).await;
        assert_eq!(read[SymbolErrors].unwrap().total, 0);
        assert_eq!(read[XmitWait].unwrap().total, 0);
        assert!(read[XmitData].unwrap().total >= 1 << 40);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_single_count_of_any_error_or_of_waiting_is_seen_at_once() {
    let lab = with_older_leaf(OLDER_SWITCH | capability::ALL_PORT_SELECT);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("leaf002", 2);
    let infiniband = Counter::of(fabtop::types::FabricKind::InfiniBand);
    for counter in infiniband.filter(|&counter| counter.is_fault() || counter == XmitWait) {
        let engine = lab.one_shot().await;
        read_leaf(&lab, &engine).await;
        lab.set(port, counter.name(), 1);
        assert!(read_leaf(&lab, &engine).await > IN_FULL, "{counter}");
        assert_eq!(engine.read(port, Window::DAY).await[counter].unwrap().delta, 1, "{counter}");
        lab.set(port, counter.name(), 0);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_sum_that_stands_still_hides_no_rise_and_is_not_asked_for_again() {
    // In the first case the sum is saturated. In the second one port is cleared as the other rises.
    for (before, after) in [(0xffff, 0xffff), (5, 0)] {
        let lab = with_older_leaf(OLDER_SWITCH | capability::ALL_PORT_SELECT);
        let _sm = lab.quiet_manager().await;
        let old_fault = lab.port("leaf002", 1);
        let new_fault = lab.port("leaf002", 2);
        lab.set(old_fault, "SymbolErrorCounter", before);
        let engine = lab.one_shot().await;
        read_leaf(&lab, &engine).await;
        lab.set(old_fault, "SymbolErrorCounter", after);
        lab.set(new_fault, "SymbolErrorCounter", 5);
        assert_eq!(read_leaf(&lab, &engine).await, IN_FULL);
        assert_eq!(engine.read(new_fault, Window::DAY).await.errors, 5);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_switch_that_claims_sums_and_gives_none_is_read_in_full() {
    type Spoil = fn(&mad::Header, &mut [u8]);
    let refuse: Spoil = |header, reply| mad::Header { status: Status::INVALID_VALUE, ..*header }.encode(reply);
    let leave_blank: Spoil =
        |_, reply| PortCounters { port_select: ALL_PORTS, ..Default::default() }.encode(&mut reply[perf::DATA..]);
    let answer_for_one_port: Spoil =
        |_, reply| PortCounters { rcv_packets: 9, ..Default::default() }.encode(&mut reply[perf::DATA..]);
    let lose: Spoil = |_, reply| reply.fill(0);
    for spoil in [refuse, leave_blank, answer_for_one_port, lose] {
        let lab = with_older_leaf(OLDER_SWITCH | capability::ALL_PORT_SELECT);
        let _sm = lab.quiet_manager().await;
        let port = lab.port("leaf002", 2);
        lab.set(port, "PortRcvErrors", 7);
        let options = tampered(Options { continuous: false, ..lab.watching("") }, move |header, packet| {
            let is_classic = header.class == Class::PERF && header.attribute == PortCounters::ID;
            if is_classic && packet.mad[perf::DATA + perf::PORT_SELECT] == ALL_PORTS {
                spoil(header, &mut packet.mad);
            }
        });
        let engine = Running::start(options).await;
        read_leaf(&lab, &engine).await;
        let read = engine.read(port, Window::DAY).await;
        assert_eq!(read.freshness, Freshness::Fresh);
        assert_eq!(read[RcvErrors].unwrap().total, 7);
        assert_eq!(read_leaf(&lab, &engine).await, IN_FULL);
    }
}
