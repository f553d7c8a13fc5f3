//! Faults, one kind at a time.

use std::time::Duration;

use fabtop::sim::{Counter, Fault, Quirk};
use fabtop::transport::Address;
use fabtop::types::{Key, Lid, PhysicalState, PortState, Speed, Width};
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::smp::NodeInfo;
use fabtop::wire::mad::Method;

use crate::simulator::bench::{Bench, path, to, topology, wait};

fn identity(bench: &Bench, route: &[u8]) -> Option<NodeInfo> {
    bench.client.get(path(route), 0).map(Result::unwrap)
}

fn post(bench: &Bench, node: &str) {
    bench.client.post(Address::smp(Lid::PERMISSIVE), to(node).request::<NodeInfo>(Method::GET, 0, Key(0), None));
}

fn rate(bench: &Bench) -> String {
    let info = bench.info("beta", 1);
    info.rate(&info).to_string()
}

#[tokio::test(start_paused = true)]
async fn a_cable_is_pulled_plugged_and_moved() {
    let bench = Bench::new().up();
    let port = bench.port("beta", 1);
    assert_eq!(bench.apply(Fault::Pull { port }), "cable from beta:1 to left:2 pulled");
    wait(5000).await;
    assert_eq!(identity(&bench, &[1, 2]), None);
    assert_eq!(bench.counter("left", 2, Counter::LinkDowned), 1);
    bench.apply(Fault::Plug { port });
    wait(600).await;
    assert_eq!(bench.info("left", 2).state, PortState::INIT);

    let elsewhere = Fault::Connect { port, peer: bench.port("right", 5) };
    assert_eq!(bench.sim.apply(&elsewhere).unwrap_err().to_string(), "beta:1 is not free to take a cable");
    bench.apply(Fault::Pull { port });
    bench.apply(elsewhere);
    wait(600).await;
    assert_eq!(identity(&bench, &[1, 7, 5]).unwrap().node_guid, port.guid);
    assert_eq!(rate(&bench), "4x HDR");
    assert!(bench.sim.apply(&Fault::Plug { port: bench.port("left", 2) }).is_err() && bench.sim.repairs().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_switch_forgets_everything_when_powered_off() {
    let bench = Bench::new().up();
    let node = bench.guid("right");
    bench.apply(Fault::PowerOff { node });
    wait(5000).await;
    assert_eq!(bench.info("gamma", 1).state, PortState::DOWN);
    bench.apply(Fault::PowerOn { node });
    wait(600).await;
    assert_eq!(bench.info("gamma", 1).state, PortState::INIT);
    assert_eq!(bench.info("gamma", 1).lid, Lid(3));
    assert_eq!(bench.info("right", 0).lid, Lid::NONE);
    assert_eq!(bench.sim.linear_table(node).unwrap(), vec![255]);
}

#[tokio::test(start_paused = true)]
async fn flapping_ends_after_its_count_or_a_repair() {
    let bench = Bench::new().up();
    let every = Duration::from_secs(10);
    let down_for = Duration::from_secs(2);
    let counted = bench.port("left", 7);
    let endless = bench.port("left", 8);
    bench.apply(Fault::Flap { port: counted, every, down_for, times: Some(3) });
    bench.apply(Fault::Flap { port: endless, every, down_for, times: None });
    wait(51_000).await;
    assert_eq!(bench.info("left", 8).state, PortState::DOWN);
    bench.apply(Fault::Repair { port: endless });
    wait(100_000).await;
    assert_eq!(bench.sim.bounces(counted), Ok(3));
    assert_eq!(bench.sim.bounces(endless), Ok(6));
    assert_eq!(bench.info("left", 8).state, PortState::INIT);
}

#[tokio::test(start_paused = true)]
async fn a_reset_mends_only_a_link_that_trained_badly() {
    let bench = Bench::new().up();
    let port = bench.port("beta", 1);
    let reset = async || {
        bench.change_port("left", 2, |info| info.physical_state = PhysicalState::POLLING);
        wait(600).await;
    };
    bench.apply(Fault::Degrade { port, width: Some(Width::X1), speed: None, until_reset: true });
    wait(600).await;
    assert_eq!(rate(&bench), "1x HDR");
    reset().await;
    assert_eq!(rate(&bench), "4x HDR");

    bench.apply(Fault::Degrade { port, width: None, speed: Some(Speed::Ddr), until_reset: false });
    reset().await;
    assert_eq!(rate(&bench), "4x DDR");
    bench.apply(Fault::Repair { port });
    wait(600).await;
    assert_eq!(rate(&bench), "4x HDR");
}

#[tokio::test(start_paused = true)]
async fn a_speed_code_from_the_future_shows_on_an_older_device_too() {
    let bench = Bench::new();
    let speed = Some(Speed::Unknown(0x200));
    bench.apply(Fault::Degrade { port: bench.port("beta", 1), width: None, speed, until_reset: false });
    assert_eq!(rate(&bench), "4x speed 0x200");
    assert_eq!(Some(bench.info("left", 2).rate(&bench.info("left", 0)).speed), speed);
}

#[tokio::test(start_paused = true)]
async fn bit_errors_show_at_the_receiving_end_however_often_it_is_read() {
    let bench = Bench::new().up();
    bench.apply(Fault::BitErrors { port: bench.port("beta", 1), rate: 1e-11 });
    for _ in 0..1001 {
        wait(100).await;
        bench.counter("beta", 1, Counter::SymbolErrors);
    }
    assert_eq!(bench.counter("beta", 1, Counter::SymbolErrors), 200);
    assert_eq!(bench.counter("left", 2, Counter::SymbolErrors), 0);
}

#[tokio::test(start_paused = true)]
async fn losses_come_in_bursts_and_follow_the_seed() {
    let run = |seed| {
        let bench = Bench::of(topology(), seed);
        bench.apply(Fault::Loss { port: bench.port("left", 7), chance: 0.02, burst: 6 });
        let run: String = (0..500).map(|_| if identity(&bench, &[1, 7]).is_some() { '.' } else { 'x' }).collect();
        let errors = ["left", "right"].map(|node| bench.counter(node, 7, Counter::RcvErrors));
        assert_eq!(errors.iter().sum::<u64>(), run.matches('x').count() as u64);
        run
    };
    let first = run(1);
    assert!(first.contains('x') && first.trim_end_matches('x').split('.').all(|burst| burst.len() % 6 == 0), "{first}");
    assert!(first == run(1) && first != run(2));
}

#[tokio::test(start_paused = true)]
async fn a_delayed_reply_comes_late_or_too_late() {
    let bench = Bench::new();
    for (by, timed_out) in [(40, false), (150, true)] {
        bench.apply(Fault::Delay { port: bench.port("left", 7), by: Duration::from_millis(by) });
        post(&bench, "gamma");
        wait(79).await;
        assert!(bench.client.arrivals().is_empty());
        wait(1000).await;
        assert_eq!(bench.client.arrivals().iter().map(|packet| packet.timed_out).collect::<Vec<_>>(), [timed_out]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_switch_forwards_and_a_duplicate_shows_another_guid() {
    let bench = Bench::new();
    bench.apply(Fault::Silence { node: bench.guid("right") });
    bench.apply(Fault::DuplicateGuid { node: bench.guid("gamma"), of: bench.guid("beta") });
    assert_eq!(identity(&bench, &[1, 7]), None);
    let guids = |route| identity(&bench, route).map(|info| (info.node_guid, info.port_guid)).unwrap();
    assert_eq!(guids(&[1, 7, 1]), guids(&[1, 2]));
    for repair in bench.sim.repairs() {
        bench.sim.take(&repair.step).unwrap();
    }
    assert_eq!([guids(&[1, 7]).0, guids(&[1, 7, 1]).0], [bench.guid("right"), bench.guid("gamma")]);
}

#[tokio::test(start_paused = true)]
async fn a_vl15_buffer_drops_the_end_of_a_burst() {
    let bench = Bench::new();
    bench.sim.set_quirk(bench.guid("left"), Quirk::Vl15Buffer { depth: 4, service: Duration::from_millis(1) }).unwrap();
    for _ in 0..10 {
        post(&bench, "left");
    }
    wait(10).await;
    assert_eq!(bench.client.arrivals().len(), 4);
    assert_eq!(bench.sim.vl15_drops(), 6);
    assert_eq!(bench.counter("left", 1, Counter::Vl15Dropped), 6);
}

#[tokio::test(start_paused = true)]
async fn whatever_is_offered_works_and_can_be_undone() {
    let offers = |bench: &Bench| bench.sim.offers(bench.guid("gamma"), None).unwrap();
    let pristine = offers(&Bench::new());
    assert!(pristine.len() > 12);
    for offer in &pristine {
        let bench = Bench::new().up();
        bench.sim.take(&offer.step).unwrap();
        wait(1000).await;
        for repair in bench.sim.repairs() {
            assert!(offers(&bench).iter().any(|offer| offer.step == repair.step) || repair.label.contains("cable"));
            bench.sim.take(&repair.step).unwrap();
        }
        wait(3000).await;
        assert_eq!(offers(&bench), pristine, "{}", offer.label);
    }
}
