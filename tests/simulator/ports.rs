//! The port state machine, rates and M_Keys.

use fabtop::sim::Quirk;
use fabtop::transport::Address;
use fabtop::types::{Key, Lid, Mtu, PhysicalState, PortState, Rate, Speed, Width};
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{MellanoxPortInfo, SwitchInfo};
use fabtop::wire::mad::{Method, Status};

use crate::bench::{Bench, Reply, to, topology, wait};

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
        assert_eq!((reply, bench.info("beta", 1)), (REFUSED, before));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_retrains_at_the_rate_now_enabled() {
    let bench = Bench::new().up();
    let changed = || bench.client.get::<SwitchInfo>(to("left"), 0).unwrap().unwrap().port_state_change;
    bench.client.set(to("left"), 0, &SwitchInfo { port_state_change: true, ..Default::default() });
    bench.change_port("left", 2, |info| (info.width_enabled, info.ext_speed_enabled) = (Width::X2.code(), 3));
    assert!(bench.info("beta", 1).state == PortState::ACTIVE && !changed());

    bench.change_port("left", 2, |info| info.physical_state = PhysicalState::POLLING).unwrap().unwrap();
    assert!(bench.info("beta", 1).state == PortState::DOWN && changed());
    wait(600).await;
    let beta = bench.info("beta", 1);
    assert_eq!((beta.state, beta.lid, beta.rate(&beta).to_string()), (PortState::INIT, Lid(2), "2x EDR".into()));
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
    for (width, speed) in Width::ALL.into_iter().flat_map(|width| Speed::ALL.map(|speed| (width, speed))) {
        let mut topology = topology();
        topology.cables[1].rate = Some(Rate { width, speed });
        let bench = Bench::of(topology, 1);
        let fdr10 = bench.client.get::<MellanoxPortInfo>(to("left"), 2).unwrap().unwrap().speed_active == 1;
        let expected = Rate { width, speed: if speed == Speed::Fdr10 { Speed::Qdr } else { speed } };
        let (beta, left) = (bench.info("beta", 1), bench.info("left", 2));
        assert_eq!([beta.rate(&beta), left.rate(&bench.info("left", 0))], [expected; 2]);
        assert_eq!((fdr10, left.capability_mask), (speed == Speed::Fdr10, 0));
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

#[tokio::test(start_paused = true)]
async fn an_m_key_protects_until_its_lease_runs_out() {
    const KEY: Key = Key(0x1234);
    let bench = Bench::new();
    let ask = |method, key, change: fn(&mut PortInfo)| {
        let mut info = bench.info("beta", 1).unchanged();
        change(&mut info);
        let mad = to("beta").request(method, 1, key, Some(&info));
        bench.client.ask::<PortInfo>(Address::smp(Lid::PERMISSIVE), mad).map(|reply| reply.unwrap().m_key)
    };
    ask(Method::SET, Key(0), |info| (info.m_key, info.m_key_protect) = (KEY, 1));
    assert_eq!(ask(Method::GET, Key(0), |_| ()), Some(Key(0)));
    assert_eq!(ask(Method::SET, Key(0), |_| ()), None);
    assert_eq!(ask(Method::SET, KEY, |info| (info.m_key_protect, info.m_key_lease) = (2, 10)), Some(KEY));

    assert_eq!(ask(Method::GET, Key(0), |_| ()), None);
    wait(9_000).await;
    assert_eq!(ask(Method::GET, KEY, |_| ()), Some(KEY));
    wait(9_000).await;
    assert_eq!(ask(Method::GET, Key(0), |_| ()), None, "the owner has renewed the lease");
    wait(11_000).await;
    assert_eq!(ask(Method::GET, Key(0), |_| ()), Some(KEY));
    assert_eq!(bench.info("beta", 1).m_key_violations, 3);
}
