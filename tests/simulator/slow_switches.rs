//! The model of the time that SMPs take.

use std::future::poll_fn;
use std::time::{Duration, Instant};

use fabtop::sim::{Counter, Simulator, SlowSwitches};
use fabtop::transport::Address;
use fabtop::types::{DirectedRoute, Key};
use fabtop::wire::ib::smp::{NodeInfo, Target};
use fabtop::wire::mad::Method;

use crate::simulator::bench::{Bench, Client, lid, to, topology, wait};

fn slow_bench() -> Bench {
    let bench = Bench::new().up();
    bench.client.arrivals();
    bench.sim.slow_down(SlowSwitches::default());
    bench
}

fn post(client: &Client, target: Target) {
    client.post(Address::smp(target.lid()), target.request::<NodeInfo>(Method::GET, 0, Key(0), None));
}

/// The microsecond at which each answer of the next millisecond arrives.
async fn arrival_times(bench: &Bench) -> Vec<u32> {
    let mut times = Vec::new();
    for microsecond in 1..=1000 {
        tokio::time::advance(Duration::from_micros(1)).await;
        // Any look at the simulator brings it up to the present.
        bench.sim.origin();
        times.extend(bench.client.arrivals().iter().map(|_| microsecond));
    }
    times
}

#[tokio::test(start_paused = true)]
async fn only_directed_hops_take_time_and_they_take_it_both_ways() {
    let bench = slow_bench();
    let last_hop = DirectedRoute::new(&[1]).unwrap();
    let mixed = Target::Mixed { from: lid("alpha"), via: lid("right"), route: last_hop };
    for (target, hops) in [(to("alpha"), 0), (to("left"), 1), (to("gamma"), 3), (lid("gamma").into(), 0), (mixed, 1)] {
        post(&bench.client, target);
        assert_eq!(arrival_times(&bench).await, [100 + 2 * 5 * hops]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_serves_one_smp_at_a_time_and_holds_up_no_other() {
    let bench = slow_bench();
    for name in ["left", "left", "left", "right"] {
        post(&bench.client, to(name));
    }
    assert_eq!(arrival_times(&bench).await, [110, 120, 210, 310]);
}

#[tokio::test(start_paused = true)]
async fn what_overflows_the_buffer_is_counted_and_times_out() {
    let bench = slow_bench();
    for _ in 0..11 {
        post(&bench.client, to("right"));
    }
    assert_eq!(arrival_times(&bench).await.len(), 8);
    assert_eq!(bench.sim.vl15_drops(), 3);
    assert_eq!(bench.counter("right", 7, Counter::Vl15Dropped), 3);
    wait(200).await;
    assert_eq!(bench.client.arrivals().iter().map(|packet| packet.timed_out).collect::<Vec<_>>(), [true; 3]);
}

#[tokio::test]
async fn by_the_real_clock_an_answer_is_never_early_and_needs_no_whole_millisecond() {
    let sim = Simulator::new(&topology(), 1).unwrap();
    sim.slow_down(SlowSwitches::default());
    tokio::spawn(sim.clone().run_precisely());
    let client = Client(sim.attach(None).unwrap());
    let mut batch = Vec::new();
    // A busy machine delays some answers, but not all of them.
    let mut quickest = Duration::MAX;
    for _ in 0..200 {
        let sent = Instant::now();
        post(&client, to("left"));
        poll_fn(|cx| client.0.poll_receive(cx, &mut batch)).await.unwrap();
        quickest = quickest.min(sent.elapsed());
    }
    assert!((Duration::from_micros(110)..Duration::from_micros(900)).contains(&quickest), "{quickest:?}");
}
