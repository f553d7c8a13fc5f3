//! Links and names that other tools have got wrong for operators.

use fabtop::api::counters::Counter::SymbolErrors;
use fabtop::api::counters::{Freshness, ReadPorts, Window};
use fabtop::api::health::{Severity, Trace};
use fabtop::api::history::ReadPastPorts;
use fabtop::engine::{Options, Role, compare};
use fabtop::formats::plan;
use fabtop::formats::topology::{Builder, Topology, dot, ibnetdiscover, json, slurm};
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Name, PortId, Rate, Speed, Width};
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{self, NodeDescription};
use fabtop::wire::mad::Class;
use fabtop::wire::{Attribute, Layout};

use crate::counters::helpers::{SMALL, kinds, tampered, with_metrics};
use crate::counters::metrics::Scraped;
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

/// A switch with our own host on port 1, and `host` on port `number` at this rate.
fn star(number: u8, host: &str, width: Width, speed: Speed) -> Lab {
    let mut plan = Builder::new();
    let switch = plan.switch("switch", number);
    let own = plan.host("own", 1);
    let other = plan.host(host, 1);
    plan.link(switch, own);
    plan.cable((switch, number), (other, 1)).rate = Some(Rate { width, speed });
    Lab::new(plan.build())
}

/// Changes what port `number` of the switch says of itself.
fn misreporting(options: Options, number: u8, change: fn(&mut PortInfo)) -> Options {
    tampered(options, move |header, packet| {
        if header.class.is_smp() && header.attribute == PortInfo::ID && header.modifier & 0xff == u32::from(number) {
            let mut info = PortInfo::decode(&packet.mad[smp::DATA..]).unwrap();
            change(&mut info);
            info.encode(&mut packet.mad[smp::DATA..]);
        }
    })
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> std::io::Result<()>) -> String {
    let mut out = Vec::new();
    write(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// The link's rate as the metrics give it, in Gb/s, once there are no findings.
async fn healthy_gigabits(options: Options, port: PortId) -> Option<f64> {
    let (options, address) = with_metrics(options);
    let engine = Running::start(options).await;
    engine.rounds(2).await;
    assert_eq!(engine.findings().await, []);
    let bytes = Scraped::from(address).await.of("infiniband_switch_port_rate_bytes_per_second", port);
    assert_eq!(engine.read(port, Window::DAY).await.xmit_load.is_some(), bytes.is_some());
    bytes.map(|bytes| bytes * 8e-9)
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_pulled_cable_keeps_its_row_and_series_with_the_last_peer_and_the_time() {
    let lab = Lab::shape(SMALL);
    let (options, address) = with_metrics(lab.options(Role::Manager, None));
    let engine = Running::start(options).await;
    let host = lab.port("node00003", 1);
    engine.rounds(2).await;
    let before = Scraped::from(address).await;
    let port = lab.peer(host);
    let pulled = engine.parts.clock.now();
    lab.fault(Fault::Pull { port });
    wait(30).await;

    let fabric = engine.snapshot();
    let lost = fabric[fabric.find(port).unwrap()].lost.clone().unwrap();
    assert_eq!(lost.port, host);
    assert_eq!(lost.since.duration_since(pulled).unwrap().as_secs(), 0);
    assert_eq!(engine.read(port, Window::DAY).await.freshness, Freshness::Fresh);
    assert_eq!(engine.read(host, Window::DAY).await.freshness, Freshness::Stale);
    let after = Scraped::from(address).await;
    let stays = |series: &&String| {
        series.contains("_port_") && series.contains("_total") || series.contains("switch_uplink_info")
    };
    assert_eq!(before.0.keys().filter(stays).collect::<Vec<_>>(), after.0.keys().filter(stays).collect::<Vec<_>>());
    assert_eq!(before.of("fabtop_port_up", port), Some(1.0));
    assert_eq!(after.of("fabtop_port_up", port), Some(0.0));
    let seconds = pulled.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs_f64();
    assert!((after.of("fabtop_port_down_timestamp_seconds", port).unwrap() - seconds).abs() < 1.0);
    assert_eq!(after.sum("infiniband_exporter_collect_timeouts"), 0.0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_down_port_that_reports_4x_sdr_is_down_and_not_degraded() {
    let lab = Lab::shape("fat-tree2:8");
    let _sm = lab.manager().await;
    let port = lab.port("leaf001", 7);
    let engine = Running::start(misreporting(lab.watching(""), 7, |info| {
        if !info.is_up() {
            info.width_active = 2;
            info.speed_active = 1;
            info.ext_speed_active = 0;
        }
    }))
    .await;
    lab.fault(Fault::Pull { port });
    let fabric = engine.sees("the link is down", |fabric| !fabric[fabric.find(port).unwrap()].is_up()).await;
    assert_eq!(fabric[fabric.find(port).unwrap()].rate, None);
    assert_eq!(kinds(&engine.findings().await), ["link_down"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_split_leg_is_healthy_at_100_gigabits_though_only_port_0_has_the_masks() {
    let lab = star(5, "leg", Width::X2, Speed::Hdr);
    let _sm = lab.quiet_manager().await;
    let options = misreporting(lab.watching(""), 5, |info| {
        info.capability_mask = 0;
        info.capability_mask2 = 0;
    });
    assert_eq!(healthy_gigabits(options, lab.port("switch", 5)).await, Some(100.0));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn xdr_is_800_gigabits_and_a_code_from_the_future_has_no_utilisation() {
    let lab = star(2, "fast", Width::X4, Speed::Xdr);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("switch", 2);
    assert_eq!(healthy_gigabits(lab.watching(""), port).await, Some(800.0));

    let future = || misreporting(lab.watching(""), 2, |info| info.ext2_speed_active = 3);
    assert_eq!(healthy_gigabits(future(), port).await, None);
    let fabric = Running::start(future()).await.snapshot();
    assert!(fabric[fabric.find(port).unwrap()].rate.unwrap().to_string().starts_with("4x speed 0x"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn ndr_is_found_where_it_shows_only_with_modifier_bit_31() {
    let lab = star(2, "shy", Width::X4, Speed::Ndr);
    lab.quirk("switch", Quirk::ShyExtendedSpeeds);
    lab.quirk("shy", Quirk::ShyExtendedSpeeds);
    let _sm = lab.quiet_manager().await;
    assert_eq!(healthy_gigabits(lab.watching(""), lab.port("switch", 2)).await, Some(400.0));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_route_through_port_144_or_254_is_traced() {
    for number in [144, 254] {
        let lab = star(number, "far", Width::X4, Speed::Ndr);
        let trace = Trace { from: lab.port("own", 1), to: lab.port("far", 1), window: Window::DAY };
        let path = lab.quiet_manager().await.ask(trace).await.unwrap();
        assert_eq!(path.failure(), None);
        assert_eq!(path.forward[1].from.port, lab.port("switch", number));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn hosts_with_one_description_stay_apart_a_name_map_wins_and_a_rename_keeps_history() {
    let mut plan = Builder::new();
    let switch = plan.switch("switch", 30);
    let hosts: Vec<_> = (0..30).map(|_| plan.host("MT4123 ConnectX6   Mellanox Technologies", 1)).collect();
    for &host in &hosts {
        plan.link(switch, host);
    }
    let lab = Lab::new(plan.build());
    let (mut options, address) = with_metrics(lab.options(Role::Manager, None));
    options.config.names = std::sync::Arc::new([(hosts[3], Name::from("mapped"))].into_iter().collect());
    let engine = Running::start(options).await;
    let port = PortId { guid: hosts[7], port: 1 };
    engine.rounds(1).await;
    lab.set(port, "SymbolErrorCounter", 9);
    wait(15).await;
    let then = engine.parts.clock.now();
    for &node in &hosts[3..=7] {
        lab.fault(Fault::Rename { node, name: "booted".into() });
    }
    wait(15).await;

    let scraped = Scraped::from(address).await;
    let named =
        |name: &str| scraped.0.keys().filter(|it| it.starts_with("infiniband_hca_info") && it.contains(name)).count();
    assert_eq!(named("guid"), 30);
    assert_eq!(named("hca=\"mapped\""), 1);
    assert_eq!(named("hca=\"booted\""), 4);
    let read = ReadPorts { ports: vec![port], window: Window::DAY, watch: false, charts: 0 };
    let past = engine.ask(ReadPastPorts { time: then, read }).await.unwrap().remove(0);
    assert_eq!(past[SymbolErrors].unwrap().delta, 9);
    assert_eq!(engine.read(port, Window::DAY).await[SymbolErrors].unwrap().delta, 9);
    let receiver = format!("switch:8 -> booted {}:1", port.guid);
    assert!(engine.findings().await[0].message.starts_with(&receiver));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_hostile_description_is_kept_whole_and_escaped_in_every_output() {
    const BYTES: &[u8; 64] = b"odd \"a\",b\\ \x1b[2J\n\xff} 1 ..........................................Z";
    let lab = star(2, "odd", Width::X4, Speed::Hdr);
    let _sm = lab.quiet_manager().await;
    let port = lab.port("odd", 1);
    let (options, address) = with_metrics(tampered(lab.watching(""), |header, packet| {
        if header.class.is_smp()
            && header.attribute == NodeDescription::ID
            && packet.mad[smp::DATA..].starts_with(b"odd")
        {
            packet.mad[smp::DATA..][..64].copy_from_slice(BYTES);
        }
    }));
    let engine = Running::start(options).await;
    engine.rounds(1).await;
    lab.set(port, "PortRcvErrors", 3);
    wait(5).await;

    let shown = r#"odd "a",b\ \x1b[2J\x0a\xff} 1 ..........................................Z"#;
    assert!(engine.findings().await[0].message.contains(shown));
    assert_eq!(engine.logged(shown), 1);
    let path = engine.ask(Trace { from: lab.sim.origin(), to: port, window: Window::DAY }).await.unwrap();
    assert!(path.checks[2].message.contains(shown));
    let label = format!("hca=\"{}\"", shown.replace('\\', r"\\").replace('"', "\\\""));
    assert!(Scraped::from(address).await.0.keys().any(|series| series.contains(&label)));

    let topology = Topology::from(&*engine.snapshot());
    let json = written(|out| json::write(&topology, out));
    let nodes = serde_json::from_str::<serde_json::Value>(&json).unwrap()["nodes"].take();
    assert!(nodes.as_array().unwrap().iter().any(|node| node["name"] == Name::from_padded(BYTES).raw()));
    let others =
        [written(|out| dot::write(&topology, |_| 1, out)), written(|out| ibnetdiscover::write(&topology, out))];
    for text in others.iter().chain([&json]) {
        assert!(text.contains("....Z"), "{text}");
        assert!(!text.contains('\x1b'), "{text}");
        assert!(!text.contains("[2J\n"), "{text}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_aggregation_node_is_internal_and_no_host() {
    let lab = star(41, "Mellanox Technologies Aggregation Node", Width::X4, Speed::Hdr);
    let (options, address) = with_metrics(lab.options(Role::Manager, None));
    let engine = Running::start(options).await;
    engine.rounds(2).await;
    let fabric = engine.snapshot();
    assert!(fabric[fabric.node_id(lab.port("Mellanox", 1).guid).unwrap()].internal);
    assert_eq!(Scraped::from(address).await.sum("fabtop_hosts"), 1.0);
    assert_eq!(engine.findings().await, []);
    let slurm = written(|out| slurm::Tree::new(&fabric).write(out));
    assert!(slurm.contains("Nodes=own\n"), "{slurm}");
    assert!(!slurm.contains("Mellanox"), "{slurm}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn one_port_that_times_out_makes_the_result_partial_and_its_cable_unknown() {
    let lab = Lab::shape(SMALL);
    let whole = Topology::from(&*lab.quiet_manager().await.snapshot());
    let plan = plan::parse(&written(|out| ibnetdiscover::write(&whole, out))).unwrap().value;
    let _sm = lab.quiet_manager().await;
    lab.quirk("leaf002", Quirk::Ignore { class: Class::DIRECTED, attribute: PortInfo::ID, port: Some(2) });

    let differences = compare::with_fabric(&plan, &lab.one_shot().await.snapshot()).unwrap().differences;
    assert_eq!(differences.iter().map(|it| it.kind).collect::<Vec<_>>(), [compare::Kind::Unknown]);
    let findings = lab.check(|| {}).await;
    assert_eq!(kinds(&findings), ["unexplored"]);
    assert_eq!(findings[0].severity, Severity::Warning);
    assert_eq!(findings[0].ports, [lab.port("leaf002", 2)]);
}
