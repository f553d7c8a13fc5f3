//! Traffic on the programmed routes.

use fabtop::sim::{Counter, Fault, Pattern, Step, Traffic};

use crate::simulator::bench::{Bench, wait};

const HDR_BITS: u64 = 200_000_000_000;

/// The growth of some counters over a second, as a percentage of what an HDR link carries or can wait.
async fn percent<const N: usize>(bench: &Bench, counter: Counter, ports: [(&str, u8); N]) -> [u64; N] {
    let bits_counted_as_one = |node| match (counter, node) {
        (Counter::XmitWait, "left" | "right") => 64,
        (Counter::XmitWait, _) => 1024,
        _ => 32,
    };
    let full = ports.map(|(node, _)| HDR_BITS / bits_counted_as_one(node));
    let read = || ports.map(|(node, port)| bench.counter(node, port, counter));
    let before = read();
    wait(1000).await;
    let after = read();
    std::array::from_fn(|i| ((after[i] - before[i]) * 100 + full[i] / 2) / full[i])
}

fn start(bench: &Bench, traffic: Traffic) {
    bench.sim.take(&Step::Traffic(traffic)).unwrap();
}

const HOSTS: [(&str, u8); 4] = [("alpha", 1), ("beta", 1), ("gamma", 1), ("delta", 1)];

#[tokio::test(start_paused = true)]
async fn every_host_sends_and_receives_its_load() {
    for pattern in [Pattern::Uniform, Pattern::Permutation, Pattern::Ring] {
        let bench = Bench::new();
        start(&bench, Traffic::new(pattern, 0.3));
        assert_eq!(percent(&bench, Counter::XmitData, HOSTS).await, [0; 4], "no link is active yet");
        let bench = bench.up();
        wait(300).await;
        assert_eq!(percent(&bench, Counter::XmitData, HOSTS).await, [30; 4]);
        assert_eq!(percent(&bench, Counter::RcvData, HOSTS).await, [30; 4]);
        assert_eq!(percent(&bench, Counter::XmitWait, HOSTS).await, [0; 4]);
        bench.sim.take(&Step::StopTraffic).unwrap();
        assert_eq!(percent(&bench, Counter::XmitData, HOSTS).await, [0; 4]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_incast_makes_the_ports_before_its_bottleneck_wait() {
    let bench = Bench::new().up();
    start(&bench, Traffic { to: Some(bench.guid("delta")), ..Traffic::new(Pattern::Incast, 0.5) });
    let way = [("alpha", 1), ("left", 7), ("gamma", 1), ("right", 2), ("right", 7)];
    assert_eq!(percent(&bench, Counter::XmitData, way).await, [33, 67, 33, 100, 0]);
    assert_eq!(percent(&bench, Counter::XmitWait, way).await, [17, 33, 17, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_load_moves_with_the_routes() {
    let bench = Bench::new().up();
    start(&bench, Traffic::new(Pattern::Uniform, 0.3));
    let uplinks = [("left", 7), ("left", 8)];
    assert_eq!(percent(&bench, Counter::XmitData, uplinks).await, [40, 0]);
    bench.route("left", [1, 2, 7, 8, 0, 7]);
    wait(300).await;
    assert_eq!(percent(&bench, Counter::XmitData, uplinks).await, [20, 20]);
    bench.apply(Fault::Pull { port: bench.port("left", 8) });
    assert_eq!(percent(&bench, Counter::XmitData, uplinks).await, [20, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_wandering_load_is_the_same_at_both_ends_and_in_every_run() {
    let run = async || {
        let bench = Bench::new().up();
        start(&bench, Traffic { vary: 0.5, ..Traffic::new(Pattern::Ring, 0.5) });
        let mut loads = Vec::new();
        for _ in 0..20 {
            loads.extend(percent(&bench, Counter::XmitData, [("beta", 1)]).await);
        }
        assert_eq!(bench.counter("beta", 1, Counter::XmitData), bench.counter("left", 2, Counter::RcvData));
        loads
    };
    let loads = run().await;
    assert!(loads.iter().all(|load| (25..=75).contains(load)) && loads.iter().any(|&load| load > 58), "{loads:?}");
    assert_eq!(loads, run().await);
}
