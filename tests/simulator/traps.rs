//! Traps.

use std::time::Duration;

use fabtop::sim::Fault;
use fabtop::transport::Packet;
use fabtop::wire::Layout;
use fabtop::wire::ib::notice::{ChangeDetails, Notice, PortDetails, Trap};
use fabtop::wire::ib::port_info::capability;
use fabtop::wire::ib::smp::{DATA, NodeDescription};
use fabtop::wire::mad::{Status, payload};

use crate::simulator::bench::{Bench, header, lid, to, wait};

/// A fabric whose SM has heard and repressed everything so far.
async fn managed() -> Bench {
    let bench = Bench::new().up();
    bench.client.0.set_sm(true).unwrap();
    wait(1).await;
    for trap in bench.client.arrivals() {
        repress(&bench, trap);
    }
    bench
}

fn repress(bench: &Bench, mut trap: Packet) {
    header(&trap).reply(Status::OK).encode(&mut trap.mad);
    bench.client.0.send(&trap.from, &trap.mad, Duration::ZERO).unwrap();
}

fn notice(trap: &Packet) -> Notice {
    payload(&trap.mad, DATA).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_trap_is_repeated_until_it_is_repressed() {
    let bench = managed().await;
    bench.apply(Fault::Pull { port: bench.port("gamma", 1) });
    wait(3500).await;
    let mut traps = bench.client.arrivals();
    assert_eq!(traps.len(), 3);
    assert!(traps.iter().all(|trap| trap.mad == traps[0].mad && trap.from.lid == lid("right")));
    assert_eq!(notice(&traps[0]).trap, Trap::LINK_STATE);
    assert_eq!(notice(&traps[0]).issuer_lid, lid("right"));
    repress(&bench, traps.remove(0));
    wait(600_000).await;
    assert!(bench.client.arrivals().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_trap_needs_a_route_like_any_packet() {
    let bench = managed().await;
    let issuers = || bench.client.arrivals().iter().map(|trap| notice(trap).issuer_lid).collect::<Vec<_>>();
    bench.apply(Fault::Pull { port: bench.port("left", 7) });
    wait(10).await;
    assert_eq!(issuers(), [lid("left")]);
}

#[tokio::test(start_paused = true)]
async fn traps_carry_their_details() {
    let bench = managed().await;
    bench.apply(Fault::Rename { node: bench.guid("beta"), name: "bravo".into() });
    bench.apply(Fault::Trap { port: bench.port("right", 2), number: Trap::LINK_INTEGRITY });
    wait(10).await;
    let [renamed, integrity] = &bench.client.arrivals()[..] else { panic!("two traps") };
    assert!(notice(renamed).details::<ChangeDetails>().description_changed);
    assert_eq!(notice(integrity).details::<PortDetails>(), PortDetails { lid: lid("right"), port: 2 });
    assert_eq!(bench.client.get::<NodeDescription>(to("beta"), 0).unwrap().unwrap().name().raw(), "bravo");
}

#[tokio::test(start_paused = true)]
async fn trap_144_tells_when_another_manager_comes_and_goes() {
    let bench = managed().await;
    let announces_an_sm = || {
        let [trap] = &bench.client.arrivals()[..] else { panic!("one trap") };
        assert_eq!(notice(trap).trap, Trap::LOCAL_CHANGE);
        assert_eq!(notice(trap).issuer_lid, lid("gamma"));
        notice(trap).details::<ChangeDetails>().capability_mask & capability::IS_SM != 0
    };
    let standby = bench.attach("gamma", 1);
    standby.0.set_sm(true).unwrap();
    wait(1).await;
    assert!(announces_an_sm());
    drop(standby);
    wait(1).await;
    assert!(!announces_an_sm());
}
