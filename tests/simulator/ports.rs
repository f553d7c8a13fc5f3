//! The port state machine, and rates.

use fabtop::sim::Quirk;
use fabtop::types::{Lid, Mtu, PhysicalState, PortState, Rate, Speed, Width};
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{MellanoxPortInfo, SwitchInfo};
use fabtop::wire::mad::Status;

use crate::simulator::bench::{Bench, Reply, to, topology, wait};

const REFUSED: Reply<PortInfo> = Some(Err(Status::INVALID_VALUE));

#[tokio::test(start_paused = true)]
async fn a_port_goes_active_step_by_step_and_with_its_peer() {
    let bench = Bench::new();
    let go = |node, port, state| bench.change_port(node, port, |info| info.state = state);
    assert_eq!(go("left", 2, PortState::ACTIVE), REFUSED);
    assert_eq!(go("left", 3, PortState::ARMED), REFUSED, "it has no link");
    assert_eq!(go("left", 2, PortState::ARMED).unwrap().unwrap().state, PortState::ARMED);
    assert_eq!(go("left", 2, PortState::ARMED), REFUSED);
    assert_eq!(go("left", 2, PortState::ACTIVE), REFUSED, "the peer is not armed");
    go("beta", 1, PortState::ARMED);
    assert_eq!(go("left", 2, PortState::ACTIVE).unwrap().unwrap().state, PortState::ACTIVE);
    assert_eq!(go("left", 2, PortState::INIT), REFUSED);
    assert_eq!(go("beta", 1, PortState::DOWN).unwrap().unwrap().state, PortState::INIT);
    assert_eq!(bench.info("left", 2).state, PortState::INIT);
}

#[tokio::test(start_paused = true)]
async fn a_refused_set_changes_nothing() {
    let bench = Bench::new();
    let before = bench.info("beta", 1);
    let mistakes: [fn(&mut PortInfo); 5] = [
        |info| info.physical_state = PhysicalState::LINK_UP,
        |info| info.neighbor_mtu = Mtu(6),
        |info| info.operational_vls.0 = info.vl_cap.0 + 1,
        |info| info.width_enabled = Width::X12.code(),
        |info| info.sm_lid = Lid::FIRST_MULTICAST,
    ];
    for mistake in mistakes {
        let reply = bench.change_port("beta", 1, |info| {
            info.lid = Lid(77);
            mistake(info);
        });
        assert_eq!(reply, REFUSED);
        assert_eq!(bench.info("beta", 1), before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_retrains_at_the_rate_now_enabled() {
    let bench = Bench::new().up();
    let changed = || bench.client.get::<SwitchInfo>(to("left"), 0).unwrap().unwrap().port_state_change;
    bench.client.set(to("left"), 0, &SwitchInfo { port_state_change: true, ..Default::default() });
    bench.change_port("left", 2, |info| {
        info.width_enabled = Width::X2.code();
        // FDR and EDR.
        info.ext_speed_enabled = 3;
    });
    assert!(bench.info("beta", 1).state == PortState::ACTIVE && !changed());

    bench.change_port("left", 2, |info| info.physical_state = PhysicalState::POLLING).unwrap().unwrap();
    assert!(bench.info("beta", 1).state == PortState::DOWN && changed());
    wait(600).await;
    let beta = bench.info("beta", 1);
    assert_eq!(beta.state, PortState::INIT);
    assert_eq!(beta.lid, Lid(2));
    assert_eq!(beta.rate(&beta).to_string(), "2x EDR");
    assert_eq!(bench.sim.bounces(bench.port("beta", 1)), Ok(1));
}

#[tokio::test(start_paused = true)]
async fn a_disabled_port_stays_down_and_takes_the_reply_with_it() {
    let bench = Bench::new().up();
    assert_eq!(bench.change_port("beta", 1, |info| info.physical_state = PhysicalState::DISABLED), None);
    bench.change_port("left", 8, |info| info.physical_state = PhysicalState::DISABLED);
    bench.change_port("right", 8, |info| info.physical_state = PhysicalState::POLLING);
    wait(60_000).await;
    assert_eq!(bench.info("left", 8).physical_state, PhysicalState::DISABLED);
    assert_eq!(bench.info("right", 8).physical_state, PhysicalState::POLLING);
    bench.change_port("left", 8, |info| info.physical_state = PhysicalState::POLLING);
    wait(600).await;
    assert_eq!(bench.info("right", 8).state, PortState::INIT);
}

#[tokio::test(start_paused = true)]
async fn every_width_and_speed_survives() {
    for (width, speed) in Width::INFINIBAND.into_iter().flat_map(|width| Speed::INFINIBAND.map(|speed| (width, speed)))
    {
        let mut topology = topology();
        topology.cables[1].rate = Some(Rate { width, speed });
        let bench = Bench::of(topology, 1);
        let fdr10 = bench.client.get::<MellanoxPortInfo>(to("left"), 2).unwrap().unwrap().speed_active == 1;
        let expected = Rate { width, speed: if speed == Speed::Fdr10 { Speed::Qdr } else { speed } };
        let beta = bench.info("beta", 1);
        let left = bench.info("left", 2);
        assert_eq!([beta.rate(&beta), left.rate(&bench.info("left", 0))], [expected; 2]);
        assert_eq!(fdr10, speed == Speed::Fdr10);
        assert_eq!(left.capability_mask, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shy_port_shows_its_extended_speed_only_to_bit_31() {
    let bench = Bench::new();
    bench.sim.set_quirk(bench.guid("beta"), Quirk::ShyExtendedSpeeds).unwrap();
    let speed =
        |modifier| bench.client.get::<PortInfo>(to("beta"), modifier).unwrap().map(|info| info.rate(&info).speed);
    assert_eq!([speed(1), speed(1 | 1 << 31)], [Ok(Speed::Qdr), Ok(Speed::Hdr)]);
}
