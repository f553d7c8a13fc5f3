//! Each kind of finding, and that nothing else is found.

use std::time::Duration;

use fabtop::api::control::{Action, PlanAction};
use fabtop::api::health::{Check, Checked, Severity};
use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Pattern, Quirk, Step, Traffic};
use fabtop::types::{Key, Speed, Width};
use fabtop::wire::Attribute;
use fabtop::wire::ib::port_info::PortInfo;

use crate::counters::helpers::{SMALL, kinds};
use crate::support::shorthands::wait;
use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_healthy_fabric_yields_no_finding_whatever_its_old_totals() {
    for shape in [SMALL, "fat-tree3:4", "torus:3,3,1,1"] {
        let lab = Lab::shape(shape);
        let port = lab.topology.cables[3].a;
        for name in ["SymbolErrorCounter", "LinkDownedCounter", "PortXmitDiscards"] {
            lab.set(port, name, 200);
        }
        lab.set(port, "PortXmitWait", 1 << 31);
        let engine = lab.manager().await;
        lab.sim.take(&Step::Traffic(Traffic::new(Pattern::Uniform, 0.2))).unwrap();
        assert_eq!(lab.check(|| {}).await, [], "{shape}");
        wait(30).await;
        let health = engine.health.borrow().clone();
        assert!(health.sampled, "{shape}: {health:?}");
        assert!(health.findings.is_empty(), "{shape}: {health:?}");
        assert!(health.marks.is_empty(), "{shape}: {health:?}");
        assert!(engine.summary.borrow().fabric.peak_load.unwrap() > 0.15);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn cables_are_ranked_by_their_errors_at_both_ends() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.quiet_manager().await;
    let few = lab.port("leaf001", 3);
    let most = lab.port("leaf002", 3);
    let many = lab.port("leaf003", 3);
    let findings = lab
        .check(|| {
            lab.set(few, "LinkErrorRecoveryCounter", 1);
            lab.set(many, "SymbolErrorCounter", 70);
            lab.set(most, "SymbolErrorCounter", 30);
            lab.set(lab.peer(most), "PortRcvErrors", 50);
            // Damage that was done further upstream says nothing of this cable.
            lab.set(lab.port("leaf000", 4), "PortRcvRemotePhysicalErrors", 900);
        })
        .await;
    let ranked: Vec<_> = findings.iter().map(|finding| (finding.ports[0], finding.severity)).collect();
    assert_eq!(ranked, [(lab.peer(most), Severity::Error), (many, Severity::Error), (few, Severity::Warning)]);
    let message = "leaf002:3 -> spine000:3: 50 receive errors, and the other way 30 symbol errors in 10 s";
    assert_eq!(findings[0].message, message);
    assert_eq!(findings[0].evidence.rises.len(), 2);
    assert!(findings[2].message.ends_with("1 link recovery in 10 s"));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn thresholds_come_from_the_config_and_findings_leave_with_the_window() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager_with(None, "[health]\nwindow = '1m'\ncable_errors = 5\ndiscards = 2").await;
    let port = lab.port("leaf001", 3);
    engine.rounds(1).await;
    lab.set(port, "SymbolErrorCounter", 4);
    lab.set(port, "PortXmitDiscards", 2);
    let Checked { findings, coverage, .. } = engine.ask(Check::default()).await.unwrap();
    assert!((1..60).contains(&coverage.watched.as_secs()), "it has not watched for a whole window: {coverage:?}");
    assert_eq!(kinds(&findings), ["discards"]);
    lab.set(port, "SymbolErrorCounter", 5);
    wait(30).await;
    assert_eq!(kinds(&engine.health.borrow().findings), ["cable_errors", "discards"]);
    assert_eq!(engine.health.borrow().of_port(lab.peer(port)), Some(Severity::Warning));
    assert_eq!(engine.logged("symbol errors"), 1);
    wait(60).await;
    assert_eq!(engine.health.borrow().findings, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_below_what_both_ends_can_do_is_degraded() {
    let lab = Lab::shape(SMALL);
    let degrade =
        |name, width, speed| lab.fault(Fault::Degrade { port: lab.port(name, 3), width, speed, until_reset: false });
    degrade("leaf001", None, Some(Speed::Edr));
    degrade("leaf002", Some(Width::X1), None);
    wait(1).await;
    let _sm = lab.quiet_manager().await;
    let messages: Vec<_> = lab.check(|| {}).await.into_iter().map(|finding| finding.message).collect();
    let expected = [
        "leaf002:3 <-> spine000:3 runs at 1x HDR, though both ends can do 4x HDR",
        "leaf001:3 <-> spine000:2 runs at 4x EDR, though both ends can do 4x HDR",
    ];
    assert_eq!(messages, expected);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_flapping_link_has_its_timeline_and_an_observer_counts_the_drops_that_it_missed() {
    let lab = Lab::shape(SMALL);
    let sm = lab.manager().await;
    let port = lab.port("leaf001", 3);
    let observer = Running::start(lab.watching("")).await;
    wait(90).await;
    lab.fault(Fault::Flap { port, every: Duration::from_secs(3), down_for: Duration::from_secs(1), times: Some(4) });
    wait(30).await;
    for engine in [&sm, &observer] {
        let findings = engine.findings().await;
        assert_eq!(kinds(&findings), ["flapping"]);
        assert_eq!(findings[0].message, "leaf001:3 <-> spine000:2 went down 4 times in 2 min");
    }
    let timeline = sm.findings().await.remove(0).evidence.timeline;
    assert_eq!(timeline.iter().map(|change| change.up).collect::<Vec<_>>(), [false, true].repeat(4));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn resets_by_an_operator_are_no_flaps_and_a_disabled_port_is_a_note() {
    let lab = Lab::shape(SMALL);
    let engine = lab.manager().await;
    let port = lab.port("leaf001", 3);
    let act = async |action| {
        let plan = engine.ask(PlanAction::on(action, port)).await.unwrap();
        engine.ask(plan.confirm(None, false)).await.unwrap();
        wait(25).await;
    };
    for action in [Action::Reset, Action::Reset, Action::Reset, Action::Disable] {
        act(action).await;
    }
    assert_eq!(
        engine.findings().await.iter().map(|it| (it.kind.name(), it.severity)).collect::<Vec<_>>(),
        [("disabled", Severity::Note)]
    );
    act(Action::Enable).await;
    lab.fault(Fault::Flap { port, every: Duration::from_secs(3), down_for: Duration::from_secs(1), times: Some(1) });
    wait(15).await;
    assert_eq!(kinds(&engine.findings().await), ["bounced"]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn with_no_master_a_link_that_returns_is_stuck_in_init() {
    let lab = Lab::shape(SMALL);
    drop(lab.quiet_manager().await);
    wait(1).await;
    assert_eq!(kinds(&lab.check(|| {}).await), ["no_master"]);
    let port = lab.port("leaf001", 1);
    lab.fault(Fault::Pull { port });
    lab.fault(Fault::Plug { port });
    wait(1).await;
    let findings = lab.check(|| {}).await;
    assert_eq!(kinds(&findings), ["no_master", "stuck"]);
    assert_eq!(&findings[1].ports[..], &[port, lab.peer(port)][..]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn two_masters_are_found() {
    let lab = Lab::shape(SMALL);
    let uplinks = [lab.port("leaf003", 3), lab.port("leaf003", 4)];
    for port in uplinks {
        lab.fault(Fault::Pull { port });
    }
    let _first = lab.manager().await;
    let second = lab.port("node00008", 1);
    let mut options: Options = lab.options(Role::Manager, Some(second));
    options.config.keys.sm_key = Some(Key(7));
    let _second = Running::start(options).await;
    // A master stands down once the other has set its port.
    for host in ["node00001", "node00008"] {
        lab.quirk(host, Quirk::IgnoreSets { attribute: PortInfo::ID });
    }
    for port in uplinks {
        lab.fault(Fault::Plug { port });
    }
    wait(30).await;
    let findings = lab.check(|| {}).await;
    let found = findings.iter().find(|finding| finding.kind.name() == "several_masters").unwrap();
    assert_eq!(found.ports, [lab.sim.origin(), second]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn duplicate_guids_and_lids_are_found_with_both_places() {
    let lab = Lab::shape(SMALL);
    let sm = lab.quiet_manager().await;
    let first = lab.port("node00003", 1);
    let twin = lab.port("node00005", 1);
    let third = lab.port("node00007", 1);
    let fabric = sm.snapshot();
    let route = fabric.route_to(fabric.find(third).unwrap()).unwrap();
    let info =
        PortInfo { lid: fabric.lid(fabric.find(first).unwrap()), ..lab.sim.port_info(third).unwrap().unchanged() };
    sm.infiniband().set(route, 1, &info).await.unwrap();
    lab.fault(Fault::DuplicateGuid { node: twin.guid, of: lab.port("node00002", 1).guid });
    wait(5).await;

    let findings = lab.check(|| {}).await;
    assert_eq!(kinds(&findings), ["duplicate_guid", "duplicate_lid"]);
    assert_eq!(findings[0].ports, [lab.peer(twin), lab.port("leaf000", 2)]);
    assert_eq!(findings[1].ports, [third, first]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_host_that_is_turned_off_is_a_note_and_a_switch_an_error() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.manager().await;
    let off = |name| lab.fault(Fault::PowerOff { node: lab.port(name, 1).guid });
    let findings = lab.check(|| off("node00003")).await;
    assert_eq!(kinds(&findings).len(), 0);
    assert_eq!(findings[0].kind.name(), "host_down");
    let findings = lab.check(|| off("spine001")).await;
    assert_eq!(kinds(&findings), ["switch_down"]);
    assert_eq!(findings[0].severity, Severity::Error);
}
