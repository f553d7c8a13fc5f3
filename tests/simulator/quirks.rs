//! Devices that are slow or choosy, and NVIDIA's own attributes.

use std::time::Duration;

use fabtop::sim::{Fault, Quirk, Scenario};
use fabtop::transport::Address;
use fabtop::types::{Key, Lid, PKey};
use fabtop::wire::Attribute;
use fabtop::wire::ib::lids::LidRanges;
use fabtop::wire::ib::port_info::{capability, capability2};
use fabtop::wire::ib::smp::{NodeInfo, PKeyTable};
use fabtop::wire::ib::vendor::{AdaptiveRoutingInfo, MellanoxNodeInfo, VendorCapabilities, VirtualizationInfo};
use fabtop::wire::mad::{Method, Status};

use crate::simulator::bench::{Bench, TIMEOUT, to, topology, wait};

fn post_node_info(bench: &Bench, name: &str) {
    bench.client.post(Address::smp(Lid::PERMISSIVE), to(name).request::<NodeInfo>(Method::GET, 0, Key(0), None));
}

fn read<A: Attribute>(bench: &Bench, name: &str, modifier: u32) -> A {
    bench.client.get(to(name), modifier).unwrap().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_slow_answer_arrives_late_and_not_at_all_after_the_timeout() {
    let bench = Bench::new();
    bench.sim.set_quirk(bench.guid("beta"), Quirk::Slow(Duration::from_millis(150))).unwrap();
    post_node_info(&bench, "beta");
    wait(149).await;
    assert!(bench.client.arrivals().is_empty());
    wait(2).await;
    let [answer] = &bench.client.arrivals()[..] else { panic!("one answer") };
    assert!(!answer.timed_out);

    bench.apply(Fault::SlowAgents { node: bench.guid("beta"), by: 2 * TIMEOUT });
    post_node_info(&bench, "beta");
    wait(1000).await;
    let [notice] = &bench.client.arrivals()[..] else { panic!("only the timeout") };
    assert!(notice.timed_out);

    bench.apply(Fault::Restore { node: bench.guid("beta") });
    assert!(bench.client.get::<NodeInfo>(to("beta"), 0).is_some());
}

#[tokio::test(start_paused = true)]
async fn smps_are_in_flight_until_they_are_answered_or_time_out() {
    let bench = Bench::new();
    bench.sim.set_quirk(bench.guid("beta"), Quirk::Slow(Duration::from_millis(50))).unwrap();
    bench.apply(Fault::Silence { node: bench.guid("gamma") });
    for _ in 0..2 {
        for name in ["left", "beta", "beta", "gamma"] {
            post_node_info(&bench, name);
        }
        wait(300).await;
    }
    assert_eq!(bench.sim.most_smps_in_flight(bench.port("alpha", 1)), Ok(3));
    assert_eq!(bench.sim.most_smps_in_flight(bench.port("beta", 1)), Ok(0));
}

#[tokio::test(start_paused = true)]
async fn an_ignored_set_changes_nothing() {
    let bench = Bench::new();
    let table = PKeyTable { pkeys: [PKey(0x8001); 32] };
    bench.sim.set_quirk(bench.guid("beta"), Quirk::IgnoreSets { attribute: PKeyTable::ID }).unwrap();
    assert_eq!(bench.client.set(to("beta"), 0, &table), None);
    assert_eq!(read::<PKeyTable>(&bench, "beta", 0).pkeys[0], PKey::DEFAULT);
    bench.sim.set_quirk(bench.guid("beta"), Quirk::AnswerAll).unwrap();
    assert_eq!(bench.client.set(to("beta"), 0, &table), Some(Ok(table)));
}

#[tokio::test(start_paused = true)]
async fn nvidia_devices_offer_their_features_and_a_scenario_turns_them_on() {
    let bench = Bench::new();
    let switch: VendorCapabilities = read(&bench, "left", VendorCapabilities::MODIFIER);
    let adapter: VendorCapabilities = read(&bench, "beta", VendorCapabilities::MODIFIER);
    assert!(switch.adaptive_routing && adapter.virtualization && adapter.extended_node_info);
    assert!(bench.info("beta", 1).has(capability::MASK2));
    assert_ne!(bench.info("beta", 1).capability_mask2 & capability2::VIRTUALIZATION, 0);
    assert!(!read::<AdaptiveRoutingInfo>(&bench, "left", 0).enabled);
    assert!(!read::<VirtualizationInfo>(&bench, "beta", 0).enabled);
    assert_eq!(read::<MellanoxNodeInfo>(&bench, "beta", 0), MellanoxNodeInfo::default());

    let scenario = r#"event = [
        { fault = "adaptive-routing", node = "left" },
        { fault = "virtual-ports", node = "beta" },
        { fault = "planes", node = "beta", count = 4 },
    ]"#;
    bench.sim.play(&Scenario::parse(scenario).unwrap()).unwrap();
    assert!(read::<AdaptiveRoutingInfo>(&bench, "left", 0).enabled);
    assert!(read::<VirtualizationInfo>(&bench, "beta", 0).enabled);
    assert_eq!(read::<MellanoxNodeInfo>(&bench, "beta", 0), MellanoxNodeInfo { node_type_extended: 2, max_planes: 4 });
}

#[tokio::test(start_paused = true)]
async fn other_makes_refuse_nvidias_attributes() {
    let mut topology = topology();
    for node in &mut topology.nodes {
        node.vendor_id = 0x1175;
    }
    let bench = Bench::of(topology, 1);
    let reply = bench.client.get::<VendorCapabilities>(to("left"), VendorCapabilities::MODIFIER);
    assert_eq!(reply, Some(Err(Status::UNSUPPORTED_ATTRIBUTE)));
    assert_eq!(bench.info("beta", 1).capability_mask2 & capability2::VIRTUALIZATION, 0);
    assert!(bench.sim.set_quirk(bench.guid("left"), Quirk::AdaptiveRouting(true)).is_err());
}
