//! What fails a burn-in, and what it is laid to.

use std::time::{Duration, SystemTime};

use fabtop::api::control::Action;
use fabtop::api::report::{Criterion, Gap, MakeReport, Terms};
use fabtop::formats::topology::Builder;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::PortId;
use fabtop::wire::Attribute;
use fabtop::wire::ib::perf::{PortCounters, PortCountersExtended};
use fabtop::wire::mad::Class;

use super::{SETTINGS, failures, markdown};
use crate::counters::helpers::SMALL;
use crate::phy::helpers::{HOUR, MINUTE, ndr};
use crate::support::Lab;
use crate::support::shorthands::wait;

fn bounce(lab: &Lab, port: PortId) {
    let second = Duration::from_secs(1);
    lab.fault(Fault::Flap { port, every: 2 * second, down_for: second, times: Some(1) });
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_sound_fabric_passes_and_the_report_says_what_that_rests_on() {
    let lab = Lab::ndr();
    let engine = lab.manager_with(None, SETTINGS).await;
    let long_ago = engine.now() - Duration::from_secs(24 * HOUR);
    wait(30 * MINUTE).await;
    let report = engine.report(Terms::since(long_ago)).await;
    assert_eq!(failures(&report), [""; 0]);
    assert!(Criterion::ALL.into_iter().all(|criterion| report.result(criterion) == "pass"));
    let covered = &report.covered;
    assert_eq!([covered.hosts, covered.switches, covered.cables, covered.measured_ends], [8, 6, 16, 32]);
    for gap in [Gap::Before(report.span.start), Gap::NoPlan, Gap::BrieflyMeasuredEnds(32), Gap::IdleCables(16)] {
        assert!(report.gaps.contains(&gap), "{gap:?} in {:?}", report.gaps);
    }
    let text = markdown(&report);
    for words in
        ["(SIMULATED)", "**PASS: ", "min on 16 cables.**", "| effective | 5e-12 | NVIDIA's limit for NDR | 32 |"]
    {
        assert!(text.contains(words), "{words} in\n{text}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn errors_count_within_the_span_only_and_across_a_restart_and_a_clear() {
    let lab = Lab::ndr();
    let dir = tempfile::tempdir().unwrap();
    let port = lab.leaf(1, 3);
    lab.set(lab.leaf(2, 3), "SymbolErrorCounter", 500);
    let engine = lab.manager_in(dir.path(), None, SETTINGS).await;
    wait(2 * MINUTE).await;
    let start = engine.now();
    wait(2 * MINUTE).await;
    lab.set(port, "SymbolErrorCounter", 7);
    wait(2 * MINUTE).await;
    lab.set(port, "SymbolErrorCounter", 0);
    wait(2 * MINUTE).await;
    let clean_from = engine.now();
    wait(10 * MINUTE).await;
    assert_eq!(engine.faults().await, []);

    let report = engine.report(Terms::since(start)).await;
    assert_eq!(failures(&report), ["replace leaf001:3 <-> spine000:2"]);
    assert_eq!(report.cables[0].evidence[0].to_string(), "leaf001:3 counted 7 symbol errors");
    assert!(engine.report(Terms { most_errors: 7, ..Terms::since(start) }).await.passes());
    assert!(engine.report(Terms::since(clean_from)).await.passes());
    assert!(
        engine.report(Terms { until: Some(start + Duration::from_secs(90)), ..Terms::since(start) }).await.passes()
    );

    drop(engine);
    let engine = lab.manager_in(dir.path(), None, SETTINGS).await;
    wait(30 * MINUTE).await;
    // On the paused clock a new engine starts again from the real time, so `start` would name one of its records.
    assert_eq!(failures(&engine.report(Terms::since(SystemTime::UNIX_EPOCH)).await), failures(&report));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_cable_whose_classic_counters_are_clean_is_named_with_all_that_a_vendor_needs() {
    // Only a box with all its ports has known labels.
    let mut topology = ndr(SMALL);
    topology.nodes.iter_mut().filter(|node| node.is_switch()).for_each(|switch| switch.port_count = 64);
    let lab = Lab::new(topology);
    let engine = lab.manager_with(None, SETTINGS).await;
    let port = lab.leaf(1, 3);
    let start = engine.now();
    wait(MINUTE).await;
    lab.decay(port, 1.4e-5, 0);
    lab.fault(Fault::Dim { port, lane: Some(2), decibels: 12.0 });
    lab.fault(Fault::StopFan { node: port.guid, fan: 2 });
    wait(30 * MINUTE).await;

    let report = engine.report(Terms::since(start)).await;
    let failed: Vec<_> = Criterion::ALL.into_iter().filter(|&criterion| report.failures(criterion) > 0).collect();
    assert_eq!(failed, [Criterion::BitErrors, Criterion::LightAndHeat, Criterion::Devices]);
    let module = engine.end(port).await.phy.link.module.unwrap().id;
    let text = markdown(&report);
    let row =
        format!("| leaf001 | 3 | 2/1 | {} | {} | {} | {} |", port.guid, module.vendor, module.part, module.serial);
    for words in
        ["FAIL: 1 cable to replace and 1 other fault", &row, "has a raw bit error rate of 1.", "on lane 2", "fan 2"]
    {
        assert!(text.contains(words), "{words} in\n{text}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_down_is_laid_to_the_cable_only_if_nothing_else_explains_it() {
    let lab = Lab::shape("fat-tree2:8");
    let engine = lab.manager_with(None, SETTINGS).await;
    wait(2 * MINUTE).await;
    let start = engine.now();
    wait(2 * MINUTE).await;
    engine.act(Action::Reset, lab.leaf(1, 5)).await.unwrap();
    wait(2 * MINUTE).await;
    let report = engine.report(Terms::since(start)).await;
    assert_eq!(failures(&report), [""; 0]);
    assert_eq!(report.remarks[0].to_string(), "an operator took leaf001:5 <-> spine000:2 down once");

    bounce(&lab, lab.leaf(2, 6));
    bounce(&lab, lab.leaf(3, 1));
    wait(2 * MINUTE).await;
    lab.reboot("leaf005");
    wait(10 * MINUTE).await;
    let report = engine.report(Terms::since(start)).await;
    let [cable, switch, host] = &failures(&report)[..] else { panic!("{:#?}", failures(&report)) };
    assert_eq!(cable, "replace leaf002:6 <-> spine001:3");
    assert_eq!(switch, "leaf005 lost all its links to other switches once, as in a restart");
    assert!(host.starts_with("leaf003:1 <-> node00013") && host.ends_with("would look the same"), "{host}");
    assert!(engine.report(Terms { most_downs: 1, ..Terms::since(start) }).await.passes());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_new_cable_does_not_answer_for_the_old_one() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager_with(None, SETTINGS).await;
    let port = lab.leaf(1, 3);
    let start = engine.now();
    wait(2 * MINUTE).await;
    lab.set(port, "SymbolErrorCounter", 900);
    wait(2 * MINUTE).await;
    let before = engine.now();
    wait(20).await;
    lab.fault(Fault::ReplaceCable { port });
    wait(10 * MINUTE).await;

    let report = engine.report(Terms::since(start)).await;
    assert_eq!(failures(&report), [""; 0]);
    assert!(report.remarks[0].to_string().contains("got another cable at"), "{:?}", report.remarks);
    let earlier = engine.report(Terms { until: Some(before), ..Terms::since(start) }).await;
    assert_eq!(earlier.cables[0].ends[0].module, None, "the new serial number is not that of the bad cable");

    lab.set(port, "SymbolErrorCounter", 903);
    wait(2 * MINUTE).await;
    let report = engine.report(Terms::since(start)).await;
    assert_eq!(report.cables[0].evidence[0].to_string(), "leaf001:3 counted 3 symbol errors");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn what_could_not_be_counted_does_not_pass() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager_with(None, &format!("{SETTINGS}[telemetry]\nenabled = false")).await;
    let start = engine.now();
    wait(2 * MINUTE).await;
    for attribute in [PortCounters::ID, PortCountersExtended::ID] {
        lab.quirk("node00005", Quirk::Ignore { class: Class::PERF, attribute, port: None });
    }
    wait(5 * MINUTE).await;
    let report = engine.report(Terms::since(start)).await;
    assert_eq!([report.result(Criterion::Counted), report.result(Criterion::BitErrors)], ["fail", "not measured"]);
    assert_eq!(report.cables, []);

    let ahead = Terms::since(engine.now() + Duration::from_secs(HOUR));
    let refusal = engine.ask(MakeReport { terms: ahead, plan: None }).await.unwrap_err();
    assert!(refusal.to_string().starts_with("nothing was recorded in that span"), "{refusal}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_omni_path_cable_fails_for_its_quality_and_has_its_serial_number() {
    let lab = Lab::omni_path(SMALL);
    let engine = lab.manager_with(None, SETTINGS).await;
    let start = engine.now();
    lab.fault(Fault::LinkQuality { port: lab.leaf(1, 3), quality: 2 });
    wait(5 * MINUTE).await;
    let report = engine.report(Terms::since(start)).await;
    assert_eq!(failures(&report), ["replace leaf001:3 <-> spine000:2"]);
    assert!(report.cables[0].evidence[0].to_string().contains("a link quality of 2 of 5"));
    assert!(report.cables[0].ends.iter().all(|end| end.module.is_some()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_description_stays_text() {
    let mut builder = Builder::new();
    let leaf = builder.switch("<b>|![x](http://h)\n# y", 8);
    for name in ["a", "*b*"] {
        let host = builder.host(name, 1);
        builder.link(leaf, host);
    }
    let lab = Lab::new(builder.build());
    let engine = lab.manager_with(None, SETTINGS).await;
    let start = engine.now();
    wait(2 * MINUTE).await;
    lab.set(PortId { guid: leaf, port: 2 }, "SymbolErrorCounter", 9);
    wait(2 * MINUTE).await;
    let text = markdown(&engine.report(Terms::since(start)).await);
    assert!(text.contains(r"| \<b>\|![x\](http\://h)") && text.contains(r"\*b\*"), "{text}");
    assert!(!text.contains(" <b>") && !text.contains("\n# y") && !text.contains("http://"));
}
