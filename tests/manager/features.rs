//! Fabrics that use adaptive routing, virtual ports or several planes.

use fabtop::api::control::Sweep;
use fabtop::engine::{Options, Role};
use fabtop::formats::topology::{Topology, shape};
use fabtop::sim::Quirk;
use fabtop::types::{Rate, SmState, Speed, Width};
use fabtop::wire::Attribute;
use fabtop::wire::ib::vendor::VendorCapabilities;
use fabtop::wire::mad::Class;
use tempfile::tempdir;

use crate::manager::takeover::shown_state;
use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running, until};

fn xdr_tree() -> Topology {
    let mut topology = shape(TREE).unwrap();
    for cable in &mut topology.cables {
        cable.rate = Some(Rate { width: Width::X4, speed: Speed::Xdr });
    }
    topology
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_feature_is_shown_and_keeps_a_manager_out_until_it_is_told_to_ignore_it() {
    let cases = [
        ("spine001", Quirk::AdaptiveRouting(true), "adaptive routing on 1 switch", "adaptive_routing"),
        ("node00020", Quirk::VirtualPorts(true), "virtual ports on 1 adapter port", "virtual_ports"),
        ("node00020", Quirk::Planes(4), "several planes on 1 adapter port", "planes"),
    ];
    for (node, quirk, shown, key) in cases {
        let lab = Lab::new(xdr_tree());
        let dir = tempdir().unwrap();
        let master = lab.manager().await;
        lab.quirk(node, quirk);
        master.ask(Sweep::NOW).await.unwrap();
        assert_eq!(master.sm_state(), SmState::MASTER, "one that manages already goes on");

        let watcher = lab.engine(Role::Observer, Some(lab.port("node00002", 1))).await;
        wait(25).await;
        assert_eq!(watcher.snapshot().features.iter().map(ToString::to_string).collect::<Vec<_>>(), [shown]);
        assert_eq!(watcher.warning_kinds(), ["vendor_features"]);

        let dry_run =
            Running::spawn(Options { continuous: false, ..lab.options(Role::DryRun, Some(lab.port("node00003", 1))) });
        assert!(dry_run.ask(Sweep::NOW).await.unwrap().problems[0].to_string().contains(shown));

        let port = lab.port("node00009", 1);
        let sets = lab.sets();
        let rival = lab.manager_in(dir.path(), Some(port), "sm.priority = 9").await;
        wait(15).await;
        assert_eq!(shown_state(&lab, port).await, SmState::NOT_ACTIVE);
        drop(master);
        wait(120).await;
        assert_eq!((rival.logged("is now master"), lab.sets()), (0, sets));
        assert!(rival.standing().contains(shown) && rival.standing().contains(key), "{}", rival.standing());

        rival.reload_with(dir.path(), &format!("sm.ignore_features = ['{key}']")).await.unwrap();
        until("it rules", || lab.obeys(port)).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn other_vendors_devices_are_sent_none_of_these_attributes() {
    let mut topology = xdr_tree();
    for node in &mut topology.nodes {
        node.vendor_id = 0x1175;
    }
    let lab = Lab::new(topology);
    lab.manager().await.ask(Sweep::NOW).await.unwrap();
    assert_eq!(lab.smps(|_, attribute| attribute >= VendorCapabilities::ID), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn devices_that_drop_these_attributes_are_brought_up_all_the_same() {
    let lab = Lab::new(xdr_tree());
    let drops = Quirk::Ignore { class: Class::DIRECTED, attribute: VendorCapabilities::ID, port: None };
    for node in &lab.topology.nodes {
        lab.sim.set_quirk(node.guid, drops.clone()).unwrap();
    }
    let once = Running::spawn(Options { continuous: false, ..lab.options(Role::Manager, None) });
    assert!(once.ask(Sweep::NOW).await.unwrap().problems.is_empty());
    lab.audit().unwrap();
}
