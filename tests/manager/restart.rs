//! A manager that starts on a fabric which is already up.

use fabtop::sim::Fault;
use fabtop::transport::client::Client;
use fabtop::types::Lid;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::LinearForwardingTable;

use crate::support::Lab;
use crate::support::shorthands::{TREE, wait};

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_restart_changes_no_lid_bounces_no_link_and_writes_no_table() {
    for shape in [TREE, "torus:3,3,2,2"] {
        let lab = Lab::shape(shape);
        drop(lab.manager().await);
        let (lids, blocks, ports) =
            (lab.audit().unwrap(), lab.sets_of::<LinearForwardingTable>(), lab.sets_of::<PortInfo>());
        wait(5).await;
        let _sm = lab.manager().await;
        wait(30).await;
        assert_eq!((lab.audit().unwrap(), lab.bounces(), lab.sets_of::<LinearForwardingTable>()), (lids, 0, blocks));
        // Each host is told to register again, since the new SA knows nothing of it.
        let hosts = lab.topology.nodes.iter().filter(|node| !node.is_switch()).count();
        assert_eq!(lab.sets_of::<PortInfo>() - ports, hosts as u64);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn only_the_wrong_block_is_written_again() {
    let lab = Lab::shape("fat-tree2:16");
    drop(lab.manager().await);
    let lids = lab.audit().unwrap();
    let vandal = Client::new(lab.sim.attach(None).unwrap(), &Default::default());
    let running = tokio::task::spawn_local(vandal.clone().run());
    let spine = lids[&lab.port("spine003", 0)];
    vandal.set(spine, 1, &LinearForwardingTable { ports: [255; 64] }).await.unwrap();
    running.abort();
    lab.audit().unwrap_err();

    let before = lab.sets_of::<LinearForwardingTable>();
    let _sm = lab.manager().await;
    assert_eq!((lab.audit().unwrap(), lab.sets_of::<LinearForwardingTable>() - before), (lids, 1));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn lids_outlive_a_power_cut_even_for_a_host_that_comes_late() {
    let lab = Lab::shape(TREE);
    let dir = tempfile::tempdir().unwrap();
    drop(lab.manager_in(dir.path(), None, "").await);
    let lids = lab.audit().unwrap();
    let late = lab.port("node00002", 0).guid;
    for node in lab.topology.nodes.iter().map(|node| node.guid) {
        lab.fault(Fault::PowerOff { node });
        if node != late {
            lab.fault(Fault::PowerOn { node });
        }
    }
    wait(2).await;
    let _sm = lab.manager_in(dir.path(), None, "").await;
    lab.fault(Fault::PowerOn { node: late });
    wait(2).await;
    assert_eq!(lab.audit().unwrap(), lids);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_damaged_or_newer_record_of_lids_is_reported_and_left_alone() {
    for (text, cause) in [("{\"version\": 1, \"li", "damaged"), ("{\"version\": 2, \"lids\": 0}", "newer")] {
        let lab = Lab::shape(TREE);
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("lids.json"), text).unwrap();
        let sm = lab.manager_in(dir.path(), None, "").await;
        lab.audit().unwrap();
        assert_eq!((sm.logged(cause), &*std::fs::read_to_string(dir.path().join("lids.json")).unwrap()), (1, text));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn opensms_guid2lid_is_imported() {
    let lab = Lab::shape(TREE);
    let dir = tempfile::tempdir().unwrap();
    let host = lab.port("node00008", 1);
    std::fs::write(dir.path().join("guid2lid"), format!("{:#018x} 0x0123 0x0123\n\n", host.guid.0 + 1)).unwrap();
    let _sm = lab.manager_in(dir.path(), None, "sm.import_guid2lid = 'guid2lid'").await;
    assert_eq!(lab.audit().unwrap()[&host], Lid(0x123));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_lmc_and_a_prefix_that_the_config_does_not_mention_are_kept_and_reported() {
    let lab = Lab::shape(TREE);
    drop(lab.manager_with(None, "[sm]\nlmc = 1\nsubnet_prefix = '0xfec0000000000007'").await);
    let lids = lab.audit().unwrap();
    let host = lab.port("node00015", 1);
    let sm = lab.manager().await;
    assert_eq!(sm.warning_kinds(), ["unconfigured_prefix", "unconfigured_lmc"]);
    lab.fault(Fault::PowerOff { node: host.guid });
    lab.fault(Fault::PowerOn { node: host.guid });
    wait(2).await;
    let info = lab.sim.port_info(host).unwrap();
    assert_eq!((lab.audit().unwrap(), info.lmc, info.gid_prefix), (lids, 1, 0xfec0_0000_0000_0007));
    let health = || sm.health.borrow().clone();
    crate::support::until("they are findings", || format!("{:?}", health()).contains("LMC 1")).await;

    drop(sm);
    let sm = lab.manager_with(None, "[sm]\nlmc = 0\nsubnet_prefix = '0xfe80000000000000'").await;
    let info = lab.sim.port_info(host).unwrap();
    assert_eq!((info.lmc, info.gid_prefix, sm.warning_kinds().len()), (0, 0xfe80 << 48, 0));
    lab.audit().unwrap();
}
