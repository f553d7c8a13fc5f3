//! Each fault of the physical layer gives its one finding, and a sound fabric gives none.

use std::time::Duration;

use fabtop::api::counters::Window;
use fabtop::api::health::{Check, Severity};
use fabtop::api::telemetry::{ReadRanking, Verdict};
use fabtop::engine::Role;
use fabtop::model::event::Level;
use fabtop::model::phy::Measure;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::phy::{Blame, DownReason};
use tokio::time::Instant;

use super::helpers::{HOUR, MINUTE, SLOW_COUNTERS};
use crate::counters::helpers::{SMALL, with_metrics};
use crate::counters::metrics::Scraped;
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_sound_fabric_has_no_finding_in_four_hours() {
    for lab in [Lab::ndr(), Lab::shape(SMALL)] {
        let engine = lab.manager_with(None, SLOW_COUNTERS).await;
        wait(4 * HOUR).await;
        assert_eq!(engine.faults().await, []);
        assert_eq!(engine.events.borrow().since(0).filter(|event| event.level > Level::Info).count(), 0);
        let ranking = engine.ask(ReadRanking::default()).await.unwrap().unwrap();
        assert_eq!((ranking.coverage.measured, ranking.coverage.too_few_bits), (32, 0));
        assert!(ranking.cables.iter().all(|cable| cable.margin.unwrap().decades > 1.0), "{:?}", ranking.cables[0]);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_decaying_link_is_found_in_stages_while_its_classic_counters_stay_clean() {
    let lab = Lab::ndr();
    let engine = lab.manager_with(None, SLOW_COUNTERS).await;
    let port = lab.leaf(1, 3);
    wait(MINUTE).await;
    lab.fault(Fault::Decay { port, from: Some(1e-8), rate: 1.4e-5, over: Duration::from_secs(7 * HOUR) });

    let mut stages = Vec::new();
    for _ in 0..10 * 12 {
        wait(5 * MINUTE).await;
        let faults = engine.faults().await;
        assert!(
            faults.len() <= 1 && faults.iter().all(|finding| finding.ports == [port, lab.peer(port)]),
            "{faults:#?}"
        );
        stages.extend(faults.first().map(|finding| (finding.kind.name(), finding.severity)));
    }
    stages.dedup();
    let expected = [
        ("ber_climbing", Severity::Warning),
        ("fec_margin", Severity::Warning),
        ("bit_error_rate", Severity::Warning),
        ("bit_error_rate", Severity::Error),
    ];
    assert_eq!(stages, expected);
    assert_eq!(engine.read(port, Window::DAY).await.errors, 0);

    let finding = engine.only_fault("bit_error_rate").await;
    let serial = engine.end(port).await.phy.link.module.unwrap().id.serial;
    for words in ["an effective bit error rate", "NVIDIA's limit for NDR is 5e-12", serial.raw()] {
        assert!(finding.message.contains(words), "{}", finding.message);
    }
    let worst = engine.ask(ReadRanking::default()).await.unwrap().unwrap().cables[0];
    assert_eq!((worst.ends[0], worst.verdict), (port, Verdict::Error));
    assert!(worst.margin.unwrap().decades < 0.0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn one_step_is_an_outlier_and_no_climb() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager_with(None, "[telemetry]\nraw_ber = 2e-6\n[counters]\ninterval = \"2m\"").await;
    let port = lab.leaf(2, 4);
    wait(2 * HOUR).await;
    lab.decay(port, 6e-7, 0);
    for _ in 0..2 {
        wait(HOUR).await;
        let finding = engine.only_fault("ber_outlier").await;
        assert!(finding.message.contains("6e-7, where most of 16 ports"), "{}", finding.message);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_short_burst_is_no_verdict_but_the_same_rate_for_longer_is() {
    let lab = Lab::ndr();
    let engine = lab.manager_with(None, "[health]\ncable_errors = 1000\nsevere_cable_errors = 1000").await;
    let port = lab.leaf(0, 3);
    wait(MINUTE).await;
    // One error in 100 s is five times the limit, but NVIDIA's 125 minutes allow 15.
    lab.fault(Fault::BitErrors { port, rate: 2.5e-14 });
    wait(15 * MINUTE).await;
    assert!(engine.end(port).await.phy.recent.get(Measure::Symbol).unwrap().ratio > 1e-14);
    assert_eq!(engine.faults().await, []);
    wait(20 * MINUTE).await;
    assert!(engine.only_fault("bit_error_rate").await.message.contains("a symbol bit error rate"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_new_cable_is_judged_afresh_at_once() {
    let lab = Lab::ndr();
    let port = lab.leaf(0, 3);
    lab.decay(port, 3e-5, 0);
    let engine = lab.manager().await;
    wait(20 * MINUTE).await;
    engine.only_fault("bit_error_rate").await;
    lab.fault(Fault::ReplaceCable { port });
    wait(MINUTE).await;
    let end = engine.end(port).await;
    assert_eq!(end.concerns, []);
    assert!(end.phy.rate(Measure::Raw).unwrap().ratio < 2e-7);
    assert_eq!(end.phy.link.last_down.unwrap().unwrap().local_reason, DownReason::UNPLUGGED);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_end_says_which_of_them_took_the_link_down() {
    let lab = Lab::ndr();
    let engine = lab.manager().await;
    let cable = lab.topology.cables.iter().find(|cable| [cable.a, cable.b].contains(&lab.leaf(1, 4))).unwrap();
    wait(MINUTE).await;
    assert_eq!(engine.end(cable.a).await.phy.link.last_down, Ok(None));
    let second = Duration::from_secs(1);
    lab.fault(Fault::Flap { port: cable.a, every: 2 * second, down_for: second, times: Some(1) });
    wait(MINUTE).await;
    let [near, far] =
        [engine.end(cable.a).await, engine.end(cable.b).await].map(|end| end.phy.link.last_down.unwrap().unwrap());
    assert_eq!((near.blame, far.blame), (Blame::LOCAL, Blame::REMOTE));
    assert_eq!(far.to_string(), "high bit error rate, by the other end");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_check_finds_light_heat_fans_supplies_and_firmware() {
    let some = Lab::ndr();
    let port = some.leaf(1, 4);
    let node = port.guid;
    let cases = [
        (Fault::Dim { port, lane: Some(2), decibels: 5.8 }, "light", Severity::Warning, "on lane 2, "),
        (Fault::Dim { port, lane: None, decibels: 12.0 }, "light", Severity::Error, "low alarm is -8.4 dBm"),
        (Fault::Overheat { port, celsius: 76.0 }, "heat", Severity::Warning, "at 76 °C; the module's alarm is 80"),
        (Fault::Overheat { port, celsius: 81.0 }, "heat", Severity::Error, "at 81 °C"),
        (Fault::HotChip { node, celsius: 107.0 }, "heat", Severity::Error, "own limit is 105"),
        (Fault::StopFan { node, fan: 4 }, "fan", Severity::Warning, "1 of 6 fans stopped or too slow: fan 4 at 0 rpm"),
        (Fault::FailSupply { node, supply: 2 }, "power_supply", Severity::Warning, "supply 2"),
        (
            Fault::Firmware { node, version: [31, 2010, 4102] },
            "firmware",
            Severity::Note,
            "31.2010.4102, where 5 others",
        ),
    ];
    for (fault, kind, severity, words) in cases {
        let lab = Lab::ndr();
        let _manager = lab.quiet_manager().await;
        lab.fault(fault);
        let findings = lab.check(|| ()).await;
        assert_eq!(findings.iter().map(|finding| finding.kind.name()).collect::<Vec<_>>(), [kind], "{findings:#?}");
        assert_eq!((findings[0].severity, findings[0].ports[0].guid), (severity, node));
        assert!(findings[0].message.contains(words), "{}", findings[0].message);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_check_of_hosts_fails_for_their_cable_but_not_for_a_spare_part_of_their_leaf() {
    let lab = Lab::ndr();
    let _manager = lab.quiet_manager().await;
    let port = lab.peer(lab.port("node00003", 1));
    lab.fault(Fault::StopFan { node: port.guid, fan: 4 });
    lab.fault(Fault::FailSupply { node: port.guid, supply: 2 });
    let check = async || {
        let check = Check { window: Some(Duration::from_secs(2)), hosts: Some("node00003".into()) };
        let findings = lab.one_shot().await.ask(check).await.unwrap().findings;
        findings.iter().map(|finding| (finding.kind.name(), finding.severity)).collect::<Vec<_>>()
    };
    assert_eq!(check().await, [("fan", Severity::Note), ("power_supply", Severity::Note)]);
    lab.fault(Fault::Dim { port: lab.leaf(1, 3), lane: None, decibels: 12.0 });
    assert_eq!(check().await[0], ("light", Severity::Error));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_check_of_hosts_keeps_to_its_window_and_says_which_cables_it_has_not_read() {
    let lab = Lab::ndr();
    let _manager = lab.quiet_manager().await;
    for node in &lab.topology.nodes {
        lab.sim.set_quirk(node.guid, Quirk::SlowRegisters(Duration::from_millis(200))).unwrap();
    }
    let engine = lab.one_shot().await;
    let window = Duration::from_secs(1);
    let started = Instant::now();
    let checked = engine.ask(Check { window: Some(window), hosts: Some("node00003".into()) }).await.unwrap();
    assert!(started.elapsed() < window + Duration::from_millis(300), "{:?}", started.elapsed());
    let unseen = checked.coverage.unseen().unwrap();
    assert!(unseen.contains("the bit error rates of") && unseen.contains("(not read yet)"), "{unseen}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_metrics_have_the_readings_and_nothing_for_what_is_not_measured() {
    let lab = Lab::shape(TREE);
    let [optical, copper] = [lab.leaf(0, 5), lab.leaf(0, 1)];
    lab.decay(optical, 3e-5, 0);
    lab.fault(Fault::Overheat { port: optical, celsius: 71.5 });
    lab.fault(Fault::StopFan { node: optical.guid, fan: 1 });
    let (options, address) = with_metrics(lab.options(Role::Manager, None));
    let _engine = Running::start(options).await;
    wait(10 * MINUTE).await;

    let scraped = Scraped::from(address).await;
    assert_eq!(scraped.of("fabtop_port_raw_ber", optical), Some(3e-5));
    assert!(scraped.of("fabtop_port_margin_decades", optical).unwrap() < 0.0);
    assert_eq!(scraped.of("fabtop_module_temperature_celsius", optical), Some(71.5));
    assert_eq!(scraped.of("fabtop_module_temperature_celsius", copper), None);
    assert_eq!(scraped.sum("fabtop_switch_failing_fans"), 1.0);
    assert_eq!(scraped.sum("fabtop_module_info"), 128.0);
    assert_eq!(scraped.sum("fabtop_device_info"), 44.0);
    assert_eq!(scraped.sum("fabtop_phy_link_ends{state=\"measured\"}"), 128.0);
}
