//! Stalls are followed to their roots, and the demo's faults are all that is found there.

use std::collections::BTreeSet;
use std::time::Duration;

use fabtop::api::counters::{ReadLoads, Window};
use fabtop::api::health::Check;
use fabtop::engine::Role;
use fabtop::sim::{Pattern, Quirk, Scenario, Step, Traffic, demo};
use fabtop::types::{FabricKind, PortId};

use crate::counters::helpers::{SMALL, kinds};
use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

fn incast(lab: &Lab, senders: &[u32], to: PortId) {
    let hosts = senders.iter().map(|n| lab.port(&format!("node{n:05}"), 1).guid).collect();
    let traffic = Traffic { hosts: Some(hosts), to: Some(to.guid), ..Traffic::new(Pattern::Incast, 0.3) };
    lab.sim.take(&Step::Traffic(traffic)).unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_hot_spot_is_one_finding_and_its_victims_are_not_blamed() {
    let lab = Lab::shape(TREE);
    let engine = lab.manager().await;
    let targets = [lab.port("node00002", 1), lab.port("node00032", 1)];
    incast(&lab, &[3, 4, 5, 9, 13], targets[0]);
    incast(&lab, &[17, 21, 25, 30], targets[1]);
    wait(20).await;
    let findings = engine.findings().await;
    let roots = targets.map(|host| lab.peer(host));
    assert_eq!(kinds(&findings), ["congestion"; 2], "{findings:#?}");
    assert_eq!([findings[0].ports[0], findings[1].ports[0]], roots);
    let sender = lab.port("node00009", 1);
    assert!(findings[0].evidence.victims.contains(&sender));
    assert!(engine.health.borrow().of_port(sender).is_none());

    let summary = engine.summary.borrow().clone();
    assert!(summary.busiest[..2].iter().all(|busy| roots.contains(&busy.port) && busy.load > Some(0.99)));
    assert!(summary.stalled.len() >= 9);
    assert!(summary.stalled.iter().all(|port| roots.contains(&port.root.unwrap())));
    assert_eq!(summary.switches[&roots[0].guid].peak_load, Some(1.0));
    let loads = engine.ask(ReadLoads { nodes: None, window: Window::DAY }).await.unwrap();
    assert_eq!(loads.get(roots[0]).load, Some(100));
    assert!(!loads.get(roots[0]).stalled);
    assert!(loads.get(sender).stalled);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_sender_is_not_blamed_while_its_switch_has_yet_to_be_read_again() {
    let lab = Lab::shape(TREE);
    let _sm = lab.quiet_manager().await;
    let target = lab.port("node00002", 1);
    incast(&lab, &[3, 4, 5, 9, 13], target);
    lab.quirk("leaf000", Quirk::Slow(Duration::from_millis(40)));
    let engine = lab.engine(Role::Observer, Some(lab.port("node00030", 1))).await;
    let mut roots = BTreeSet::new();
    for _ in 0..100 {
        tokio::time::sleep(Duration::from_millis(30)).await;
        roots.extend(engine.findings().await.iter().map(|finding| finding.ports[0]));
    }
    assert_eq!(roots, [lab.peer(target)].into());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_hot_spot_that_lasts_for_part_of_the_window_is_still_the_root() {
    let lab = Lab::shape(TREE);
    let engine = lab.quiet_manager().await;
    let target = lab.port("node00002", 1);
    let late = async {
        wait(5).await;
        incast(&lab, &[3, 4, 5, 9, 13], target);
    };
    let (findings, ()) = tokio::join!(engine.ask(Check::over(Duration::from_secs(10))), late);
    let findings = findings.unwrap().findings;
    assert_eq!(kinds(&findings), ["congestion"], "{findings:#?}");
    assert_eq!(findings[0].ports[0], lab.peer(target), "{findings:#?}");
    assert!(findings[0].message.contains("full at times"), "{}", findings[0].message);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_host_that_takes_packets_slowly_is_the_root_though_its_link_has_room() {
    let lab = Lab::shape(SMALL);
    let _sm = lab.quiet_manager().await;
    let path = [lab.port("node00001", 1), lab.port("leaf000", 3), lab.port("spine000", 3), lab.port("leaf002", 2)];
    // Whatever is nearest to the sender waits the most.
    let stall = || {
        for (hops_from_end, &port) in (1..).zip(path.iter().rev()) {
            lab.set(port, "PortXmitWait", hops_from_end * 1_000_000_000);
        }
    };
    let findings = lab.check(stall).await;
    assert_eq!(kinds(&findings), ["congestion"]);
    assert_eq!(&findings[0].evidence.victims[..], &path[..3]);
    let message = "congestion starts at leaf002:2 -> node00006 mlx5_0:1, which waits for its receiver; 3 ports behind it \
                   stall, up to 9.6% of the time";
    assert_eq!(findings[0].message, message);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn exactly_the_demos_faults_are_found_at_every_moment() {
    let lab = Lab::new(demo::topology());
    let scenario = Scenario::parse(&demo::scenario(FabricKind::InfiniBand)).unwrap();
    lab.sim.play(&scenario).unwrap();
    let engine = lab.manager().await;
    let expected = [
        ("cable_errors", lab.port("leaf04", 30)),
        ("flapping", lab.port("leaf09", 35)),
        ("missing_adapter", lab.port("dgx05 ", 1)),
        ("degraded", lab.peer(lab.port("cn042", 1))),
        ("few_uplinks", lab.port("pod2-rail3", 0)),
        ("swapped_rails", lab.port("pod2-rail2", 3)),
        ("bit_error_rate", lab.port("leaf07", 27)),
        ("congestion", lab.peer(lab.port("oss07", 1))),
        ("host_down", lab.peer(lab.port("cn150", 1))),
    ];
    wait(10).await;
    let mut health = engine.health.clone();
    let watch = async {
        loop {
            let findings = health.borrow_and_update().findings.clone();
            let found: Vec<_> = findings.iter().map(|finding| (finding.kind.name(), finding.ports[0])).collect();
            assert_eq!(found, expected, "{:#?}", findings.iter().map(|it| &it.message).collect::<Vec<_>>());
            health.changed().await.unwrap();
        }
    };
    tokio::select! { () = watch => {}, () = wait(130) => {} }
}
