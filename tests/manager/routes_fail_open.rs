//! A device that stops obeying the manager, but goes on forwarding, costs no route.

use std::time::Duration;

use fabtop::model::finding::{FindingKind, Severity};
use fabtop::sim::{Fault, Quirk};
use fabtop::types::PortId;
use fabtop::wire::Attribute;
use fabtop::wire::ib::smp::LinearForwardingTable;
use tokio::time::sleep;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, until};

/// The most adapters that any switch routes out through one cable to another switch.
fn busiest_link(lab: &Lab) -> usize {
    let reach = lab.reach();
    let adapters = reach.peers.keys().filter(|port| !reach.switches.contains(&port.guid));
    let lids: Vec<usize> = adapters.map(|&port| lab.sim.port_info(port).unwrap().lid.index()).collect();
    let routes_through = |port: &PortId| {
        let table = lab.sim.linear_table(port.guid).unwrap();
        lids.iter().filter(|&&lid| table.get(lid) == Some(&port.port)).count()
    };
    let is_switch = |port: &PortId| reach.switches.contains(&port.guid);
    reach
        .peers
        .iter()
        .filter(|(near, far)| is_switch(near) && is_switch(far))
        .map(|(near, _)| routes_through(near))
        .max()
        .unwrap()
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_restart_while_an_agent_hangs_keeps_every_route_and_lid_and_is_an_error() {
    // The last leaf holds the highest LIDs, so the tables must not be cut short either.
    for name in ["leaf003", "leaf007", "spine001", "node00032"] {
        let lab = Lab::shape(TREE);
        let late = lab.port("node00006", 1);
        lab.fault(Fault::PowerOff { node: late.guid });
        drop(lab.manager().await);
        let mut lids = lab.audit().unwrap();
        let node = lab.port(name, 0).guid;
        lab.fault(Fault::Silence { node });
        let sm = lab.manager().await;
        assert_eq!(lab.audit().unwrap(), lids, "{name}");
        let has_an_error = || {
            sm.health
                .borrow()
                .findings
                .iter()
                .any(|it| it.kind == FindingKind::Unexplored && it.severity == Severity::Error)
        };
        until("it is an error", has_an_error).await;

        lab.fault(Fault::Restore { node });
        lab.fault(Fault::PowerOn { node: late.guid });
        wait(15).await;
        let now = lab.audit().unwrap();
        lids.insert(late, now[&late]);
        assert_eq!((now, sm.snapshot().gaps.len()), (lids, 0), "{name}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_leaf_that_misses_its_table_sets_keeps_its_balance_and_soon_catches_up() {
    for deaf_millis in [1000, 8000] {
        let lab = Lab::shape("fat-tree2:16");
        let _sm = lab.manager().await;
        let balanced = busiest_link(&lab);
        lab.quirk("leaf003", Quirk::IgnoreSets { attribute: LinearForwardingTable::ID });
        lab.fault(Fault::Pull { port: lab.port("leaf005", 12) });
        for _ in 0..deaf_millis / 250 {
            sleep(Duration::from_millis(250)).await;
            assert!(busiest_link(&lab) <= balanced * 3 / 2, "{} against {balanced}", busiest_link(&lab));
        }
        lab.quirk("leaf003", Quirk::AnswerAll);
        lab.sound_within(4).await;
        assert!(busiest_link(&lab) <= balanced * 3 / 2);
    }
}
