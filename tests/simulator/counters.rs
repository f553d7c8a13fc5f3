//! The performance agent.

use fabtop::sim::{Counter, Fault, Quirk};
use fabtop::types::{Rate, Speed, Width};
use fabtop::wire::Attribute;
use fabtop::wire::ib::extended_speeds::HAS_RS_FEC_COUNTERS;
use fabtop::wire::ib::perf::*;
use fabtop::wire::mad::{Class, ClassPortInfo, Method, Status};

use crate::simulator::bench::{Bench, Reply, topology};

fn set(bench: &Bench, port: u8, counter: Counter, value: u64) {
    bench.apply(Fault::SetCounter { port: bench.port("right", port), counter, value });
}

fn classic(bench: &Bench, node: &str, port_select: u8) -> Reply<PortCounters> {
    bench.client.perf(node, Method::GET, &PortCounters { port_select, ..Default::default() })
}

fn extended(bench: &Bench, node: &str, port_select: u8) -> Reply<PortCountersExtended> {
    bench.client.perf(node, Method::GET, &PortCountersExtended { port_select, ..Default::default() })
}

#[tokio::test(start_paused = true)]
async fn classic_counters_stick_at_their_maximum() {
    let bench = Bench::new().up();
    for counter in [Counter::SymbolErrors, Counter::LinkDowned, Counter::ExcessiveBufferOverruns, Counter::XmitData] {
        set(&bench, 3, counter, 1 << 40);
    }
    let expected = PortCounters {
        port_select: 3,
        symbol_errors: 0xffff,
        link_downed: 0xff,
        excessive_buffer_overruns: 0xf,
        xmit_data: 0xffff_ffff,
        ..Default::default()
    };
    assert_eq!(classic(&bench, "right", 3), Some(Ok(expected)));
    let wide = extended(&bench, "right", 3).unwrap().unwrap();
    assert_eq!([wide.symbol_errors, wide.link_downed, wide.excessive_buffer_overruns, wide.xmit_data], [1 << 40; 4]);
}

#[tokio::test(start_paused = true)]
async fn a_set_clears_only_what_it_selects() {
    let bench = Bench::new().up();
    for counter in [Counter::SymbolErrors, Counter::LinkDowned, Counter::XmitData, Counter::RcvData, Counter::XmitWait]
    {
        set(&bench, 3, counter, 9);
    }
    let clear = PortCounters { port_select: 3, counter_select: 1 | 1 << 12, counter_select2: 1, ..Default::default() };
    assert_eq!(bench.client.perf("right", Method::GET, &clear).unwrap().unwrap().symbol_errors, 9);
    let left = bench.client.perf("right", Method::SET, &clear).unwrap().unwrap();
    assert_eq!([left.symbol_errors, left.link_downed, left.xmit_data, left.rcv_data, left.xmit_wait], [0, 9, 0, 9, 0]);

    let clear = PortCountersExtended { port_select: 3, counter_select: 2, counter_select2: 4, ..Default::default() };
    let left = bench.client.perf("right", Method::SET, &clear).unwrap().unwrap();
    assert_eq!([left.xmit_data, left.rcv_data, left.link_downed], [9, 0, 0]);
    assert_eq!(classic(&bench, "right", 3).unwrap().unwrap().rcv_data, 9);
}

#[tokio::test(start_paused = true)]
async fn only_switches_sum_all_ports() {
    let bench = Bench::new().up();
    set(&bench, 3, Counter::RcvErrors, 5);
    set(&bench, 4, Counter::RcvErrors, 6);
    assert_eq!(classic(&bench, "right", ALL_PORTS).unwrap().unwrap().rcv_errors, 11);
    for (node, port) in [("gamma", ALL_PORTS), ("gamma", 2), ("right", 9)] {
        assert_eq!(classic(&bench, node, port), Some(Err(Status::INVALID_VALUE)));
    }
}

#[tokio::test(start_paused = true)]
async fn older_devices_offer_less() {
    let mut topology = topology();
    topology.cables[1].rate = Some(Rate { width: Width::X4, speed: Speed::Ddr });
    topology.cables[2].rate = Some(Rate { width: Width::X4, speed: Speed::Qdr });
    let bench = Bench::of(topology, 1).up();
    let masks = ["beta", "gamma", "delta"].map(|node| {
        let info = bench.client.perf(node, Method::GET, &ClassPortInfo::default()).unwrap().unwrap();
        (info.capability_mask, info.capability_mask2)
    });
    assert_eq!(masks, [(0, 0), (0x1400, 0), (0x9200 | HAS_RS_FEC_COUNTERS, 2)]);
    assert_eq!(extended(&bench, "beta", 1), Some(Err(Status::UNSUPPORTED_ATTRIBUTE)));
    let gamma = extended(&bench, "gamma", 1).unwrap().unwrap();
    assert!(gamma.rcv_packets > 0 && gamma.unicast_rcv_packets == 0);
}

#[tokio::test(start_paused = true)]
async fn quirks_refuse_or_ignore_one_attribute() {
    let bench = Bench::new().up();
    let give = |quirk| bench.sim.set_quirk(bench.guid("right"), quirk).unwrap();
    give(Quirk::Ignore { class: Class::PERF, attribute: PortCounters::ID, port: Some(2) });
    give(Quirk::Refuse { class: Class::PERF, attribute: PortCountersExtended::ID, status: Status::BUSY });
    assert!(classic(&bench, "right", 2).is_none() && classic(&bench, "right", 1).unwrap().is_ok());
    assert_eq!(extended(&bench, "right", 1), Some(Err(Status::BUSY)));
    give(Quirk::AnswerAll);
    assert!(classic(&bench, "right", 2).is_some() && extended(&bench, "right", 1).unwrap().is_ok());
    assert_eq!(bench.sim.received()[&(Class::PERF, Method::GET, PortCounters::ID)], 3);
}
