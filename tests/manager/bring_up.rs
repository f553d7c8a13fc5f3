//! From cold to Active.

use std::time::Duration;

use fabtop::api::control::Sweep;
use fabtop::engine::Role;
use fabtop::formats::topology::shape;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Gid, Lid, Mtu, PortState};
use fabtop::wire::Attribute;
use fabtop::wire::ib::port_info::{PortInfo, VirtualLanes};
use fabtop::wire::ib::smp::{LinearForwardingTable, SlToVlTable, VlArbitrationTable};
use fabtop::wire::mad::{Class, Method, Status};
use tokio::time::Instant;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, Running};

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_shape_comes_up_in_one_sweep_with_the_lowest_lids() {
    for shape in [TREE, "fat-tree3:4", "fat-tree3:6,cut=10", "torus:3,3,3,1", "dragonfly-plus:3,4", "random:20,4,2"] {
        let lab = Lab::shape(shape);
        let _sm = lab.manager().await;
        let lids = lab.audit().unwrap_or_else(|why| panic!("{shape}: {why}"));
        assert_eq!(lids.values().max(), Some(&Lid(lids.len().try_into().unwrap())), "{shape}");
        for port in lids.keys().map(|&port| lab.sim.port_info(port).unwrap()) {
            assert_eq!((port.sm_lid, port.gid_prefix), (lids[&lab.sim.origin()], Gid::DEFAULT_PREFIX));
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn valid_lids_are_kept_and_clashes_are_resolved() {
    let mut topology = shape(TREE).unwrap();
    for (node, lid) in topology.nodes.iter_mut().zip([700, 2, 2, 0xffff, 0xc001]) {
        node.end_ports[0].lid = Lid(lid);
    }
    let lab = Lab::new(topology);
    let _sm = lab.manager().await;
    let lids = lab.audit().unwrap();
    assert_eq!(lids[&lab.sim.origin()], Lid(700));
    assert_eq!(lids.values().filter(|lid| lid.0 < 44).count(), 43);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn sweeps_that_find_no_change_set_nothing() {
    let lab = Lab::shape(TREE);
    let sm = lab.manager().await;
    wait(1).await;
    let before = lab.sets();
    assert_eq!(sm.ask(Sweep::NOW).await.unwrap().done, []);
    wait(700).await;
    assert_eq!(lab.sets(), before);
    assert!(
        sm.counted("state changes", "light sweeps").await > 60 && sm.counted("state changes", "full sweeps").await >= 3
    );
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_configured_addresses_and_timeouts_reach_the_ports() {
    let lab = Lab::shape(TREE);
    let config = "[sm]\nlmc = 2\nsubnet_prefix = '0xfec0000000000001'\nsubnet_timeout = 14\nhead_of_queue_lifetime = 12\nleaf_head_of_queue_lifetime = 11\nswitch_lifetime = 13";
    let sm = lab.manager_with(None, config).await;
    lab.audit().unwrap();
    let host = lab.sim.port_info(lab.port("node00007", 1)).unwrap();
    assert_eq!((host.lmc, host.lid.0 % 4, host.gid_prefix, host.subnet_timeout), (2, 0, 0xfec0_0000_0000_0001, 14));
    assert_eq!(lab.sim.port_info(lab.port("leaf001", 6)).unwrap().hoq_life, 12);
    assert_eq!(lab.sim.port_info(lab.port("leaf001", 2)).unwrap().hoq_life, 11);
    assert_eq!(lab.sim.switch_info(lab.port("leaf001", 0).guid).unwrap().life_time, 13);
    assert_eq!(sm.warning_kinds(), [""; 0]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_gets_the_mtu_and_vls_that_both_ends_can_do() {
    let lab = Lab::shape(TREE);
    lab.quirk("node00005", Quirk::Limits { mtu: Mtu::B1024, vls: VirtualLanes::TWO });
    let _sm = lab.manager().await;
    let small = lab.port("node00005", 1);
    let large = lab.port("node00006", 1);
    let of = |port| lab.sim.port_info(port).map(|info| (info.neighbor_mtu, info.operational_vls)).unwrap();
    assert_eq!([of(small), of(lab.peer(small))], [(Mtu::B1024, VirtualLanes::TWO); 2]);
    assert!(of(large).0 == Mtu::B4096 && of(large) == of(lab.peer(large)));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn qos_tables_come_from_the_config() {
    let lab = Lab::shape("fat-tree2:4");
    let config = "[sm.qos]\nmax_vls = 4\nhigh_limit = 9\nsl_to_vl = [0,1,2,3,4,5,6,7,0,0,0,0,0,0,0,15]\n\
                  arbitration_high = [[3, 64]]\narbitration_low = [[0, 10], [1, 20]]";
    let sm = lab.manager_with(None, config).await;
    let lids = lab.audit().unwrap();
    let reader = lab.client_at(lab.port("node00002", 1));
    let switch = lids[&lab.port("leaf002", 0)];
    let host = lids[&lab.port("node00005", 1)];
    for (lid, ports) in [(switch, 0x0103), (switch, 0x0401), (host, 0)] {
        assert_eq!(
            reader.get::<SlToVlTable>(lid, ports).await.unwrap().vls,
            [0, 1, 2, 3, 0, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 15]
        );
        let port = ports & 0xff;
        assert_eq!(
            reader.get::<VlArbitrationTable>(lid, 1 << 16 | port).await.unwrap().entries[..3],
            [0x000a, 0x0114, 0]
        );
        assert_eq!(reader.get::<VlArbitrationTable>(lid, 3 << 16 | port).await.unwrap().entries[..2], [0x0340, 0]);
        let info: PortInfo = reader.get(lid, port).await.unwrap();
        assert_eq!((info.operational_vls, info.vl_high_limit), (VirtualLanes::FOUR, 9));
    }

    drop(sm);
    let before = lab.sets_of::<SlToVlTable>() + lab.sets_of::<VlArbitrationTable>();
    let _sm = lab.manager_with(None, &config.replace("max_vls = 4", "max_vls = 2")).await;
    assert_eq!(lab.sets_of::<SlToVlTable>() + lab.sets_of::<VlArbitrationTable>(), before);
    assert_eq!(lab.bounces(), 0, "an Active link keeps its VLs");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn ports_can_be_set_up_by_lid_as_far_as_switches_are_programmed() {
    let lab = Lab::shape("fat-tree3:4");
    let _sm = lab.manager_with(None, "[sm]\nlid_routed_setup = true").await;
    lab.audit().unwrap();
    let by_lid = || lab.sim.received().get(&(Class::SUBNET, Method::SET, PortInfo::ID)).copied().unwrap_or(0);
    let before = by_lid();
    let node = lab.port("node00016", 1).guid;
    lab.fault(Fault::PowerOff { node });
    wait(2).await;
    lab.fault(Fault::PowerOn { node });
    wait(1).await;
    assert_eq!(lab.sound_within(1).await.len(), 16 + 20);
    assert!(before > 0 && by_lid() > before);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_port_that_fails_is_marked_down_and_the_rest_come_up() {
    let lab = Lab::shape(TREE);
    let host = lab.port("node00009", 1);
    lab.quirk("node00009", Quirk::MKey { key: fabtop::types::Key(77), protect: 1 });
    let sm = lab.manager().await;
    let fabric = sm.snapshot();
    let report = sm.status.borrow().last_sweep.clone().unwrap();
    assert!(report.problems[0].to_string().contains("node00009 mlx5_0:1: it has an M_Key"), "{:?}", report.problems);
    assert!(fabric[fabric.find(host).unwrap()].excluded.is_some());
    assert_eq!(lab.audit(), Err(format!("{host} is Init")));
    lab.fault(Fault::Pull { port: host });
    lab.audit().unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn routes_avoid_a_switch_that_cannot_be_programmed_until_it_can() {
    let lab = Lab::shape(TREE);
    let refusal =
        Quirk::Refuse { class: Class::DIRECTED, attribute: LinearForwardingTable::ID, status: Status::INVALID_VALUE };
    lab.quirk("spine001", refusal);
    let _sm = lab.manager().await;
    let hosts = (1..=32).map(|number| lab.sim.port_info(lab.port(&format!("node{number:05}"), 1)).unwrap());
    for host in hosts {
        assert_eq!(host.state, PortState::ACTIVE);
        for leaf in (0..8).map(|number| lab.port(&format!("leaf{number:03}"), 0)) {
            let port = lab.sim.linear_table(leaf.guid).unwrap()[host.lid.index()];
            assert_ne!(lab.peer(fabtop::types::PortId { port, ..leaf }).guid, lab.port("spine001", 0).guid);
        }
    }
    lab.quirk("spine001", Quirk::AnswerAll);
    lab.sound_within(15).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_sweep_copes_with_small_slow_vl15_buffers() {
    let lab = Lab::shape("fat-tree3:6");
    for node in &lab.topology.nodes {
        lab.sim.set_quirk(node.guid, Quirk::Vl15Buffer { depth: 1, service: Duration::from_millis(2) }).unwrap();
    }
    let began = Instant::now();
    let sm = lab.manager().await;
    lab.sound_within(15).await;
    assert!(lab.sim.vl15_drops() > 0 && sm.counted("packets", "retransmits").await > 0);
    assert!(sm.counted("receive", "SMP window").await < 32);
    assert!(began.elapsed() < Duration::from_secs(30), "{:?}", began.elapsed());
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn time_lost_to_silent_nodes_has_a_limit() {
    let took = async |budget: &str| {
        let lab = Lab::shape("fat-tree2:24");
        let hosts = lab.topology.nodes.iter().skip(1).filter(|node| !node.is_switch());
        hosts.for_each(|node| lab.fault(Fault::Silence { node: node.guid }));
        let sm = lab.manager_with(None, &format!("[sweep]\ntimeout_budget = '{budget}'")).await;
        assert_eq!((sm.snapshot().counts().switches, sm.snapshot().gaps.len()), (36, 287));
        sm.status.borrow().last_sweep.as_ref().unwrap().took
    };
    let patient = took("1h").await;
    let limited = took("1s").await;
    assert!(limited * 2 < patient, "{limited:?} against {patient:?}");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dry_run_lists_what_an_sm_then_sets_and_stays_unseen() {
    let lab = Lab::shape(TREE);
    let dry_run = async || {
        let options =
            fabtop::engine::Options { continuous: false, ..lab.options(Role::DryRun, Some(lab.port("node00002", 1))) };
        let engine = Running::spawn(options);
        let report = engine.ask(Sweep::NOW).await.unwrap();
        assert!(
            !lab.sim.port_info(lab.port("node00002", 1)).unwrap().has(fabtop::wire::ib::port_info::capability::IS_SM)
        );
        report
    };
    let planned = dry_run().await;
    assert_eq!(lab.sets(), 0);
    assert_eq!(planned.planned.iter().filter(|set| set.change.starts_with("lid 0 ->")).count(), 44);
    assert_eq!(planned.planned.iter().filter(|set| set.change.contains("Armed -> Active")).count(), 2 * 64 + 12);

    let sm = lab.engine(Role::Manager, Some(lab.port("node00002", 1))).await;
    assert_eq!(sm.status.borrow().last_sweep.as_ref().unwrap().done, planned.done);
    drop(sm);
    wait(1).await;
    let before = lab.sets();
    assert_eq!((dry_run().await.planned, lab.sets()), (vec![], before));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_adapter_goes_logically_down_with_a_new_mtu_or_number_of_vls_and_only_then() {
    let lab = Lab::shape(TREE);
    drop(lab.manager().await);
    let planned_downs = async |toml: &str| {
        let config = crate::support::shorthands::config(tempfile::tempdir().unwrap().path(), toml);
        let options = fabtop::engine::Options { continuous: false, config, ..lab.options(Role::DryRun, None) };
        let report = Running::spawn(options).ask(Sweep::NOW).await.unwrap();
        report.planned.into_iter().filter(|set| set.change.contains("-> Down")).collect::<Vec<_>>()
    };
    let host = lab.port("node00007", 1);
    lab.fault(Fault::Pull { port: host });
    lab.fault(Fault::Plug { port: host });
    wait(2).await;
    assert_eq!(planned_downs("").await, []);

    let downs = planned_downs("sm.qos.max_vls = 2").await;
    assert_eq!(downs.iter().map(|set| set.port).collect::<Vec<_>>(), [host]);
    assert!(downs[0].change.contains("operational_vls VL0-3 -> VL0-1"), "{downs:?}");
    let _sm = lab.manager_with(None, "sm.qos.max_vls = 2").await;
    lab.audit().unwrap();
    for end in [host, lab.peer(host)] {
        assert_eq!(lab.sim.port_info(end).unwrap().operational_vls, VirtualLanes::TWO);
    }
}
