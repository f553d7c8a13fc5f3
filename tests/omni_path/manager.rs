//! Bringing a fabric up, and keeping it so.

use fabtop::api::control::Sweep;
use fabtop::api::counters::Window;
use fabtop::api::health::Trace;
use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{FabricKind, Lid, PortState, SmState};
use fabtop::wire::mad::Method;
use fabtop::wire::opa::mad::with_count;
use fabtop::wire::opa::port_info::PortInfo;
use fabtop::wire::opa::smp::{self, SmInfo};
use fabtop::wire::opa::tables::{MANAGEMENT_SC, SlToScTable};
use fabtop::wire::{Attribute, Layout};

use super::{directed, exchange};
use crate::counters::helpers::{SMALL, tampered};
use crate::manager::isolation::tenant_on;
use crate::support::shorthands::{TREE, config, wait};
use crate::support::{Lab, Running, until};

#[tokio::test(flavor = "local", start_paused = true)]
async fn any_shape_comes_up_and_is_mended_after_a_cable_is_pulled_and_plugged() {
    for shape in [TREE, "fat-tree3:4", "random:12,3,2", "torus:3,3,2,1"] {
        let lab = Lab::omni_path(shape);
        let sm = lab.manager().await;
        let lids = lab.audit().unwrap();
        assert_eq!(sm.snapshot().kind(), FabricKind::OmniPath);
        assert!(sm.warning_kinds().is_empty(), "{:?}", sm.warning_kinds());

        let nodes = lab.topology.nodes_by_guid();
        let mut cables = lab.topology.cables.iter();
        let port = cables.find(|cable| nodes[&cable.a.guid].is_switch() && nodes[&cable.b.guid].is_switch()).unwrap().a;
        lab.fault(Fault::Pull { port });
        assert_eq!(lab.sound_within(1).await, lids, "{shape}");
        lab.fault(Fault::Plug { port });
        until("the link is back", || lab.state_of(port) == PortState::ACTIVE).await;
        assert_eq!(lab.sound_within(1).await, lids, "{shape}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_dry_run_sets_nothing_and_a_restart_has_nothing_to_set() {
    let lab = Lab::omni_path(TREE);
    let dry_run = async || {
        let engine = Running::spawn(Options { continuous: false, ..lab.options(Role::DryRun, None) });
        engine.ask(Sweep::NOW).await.unwrap().planned.len()
    };
    assert!(dry_run().await > lab.topology.cables.len());
    assert_eq!(lab.sets(), 0);

    let sm = lab.manager().await;
    wait(5).await;
    let lids = lab.audit().unwrap();
    drop(sm);
    wait(1).await;
    assert_eq!(dry_run().await, 0);
    let _again = lab.manager().await;
    assert_eq!(lab.audit().unwrap(), lids);
    assert_eq!(lab.bounces(), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_lid_beyond_16_bits_is_kept_routed_and_left_out_of_short_records() {
    let lab = Lab::omni_path(SMALL);
    for switch in lab.topology.nodes.iter().filter(|node| node.is_switch()) {
        lab.sim.set_quirk(switch.guid, Quirk::LargeLids).unwrap();
    }
    let large = Lid(0x1_0003);
    let host = lab.port("node00008", 1);
    let modifier = PortInfo::modifier(1, 1);
    let info = PortInfo { lid: large, sm_lid: Lid(1), ..lab.sim.omni_path_port_info(host).unwrap().unchanged() };
    let set = directed(&[], Method::SET, PortInfo::ID, modifier, &info.to_bytes());
    exchange(&lab.client_at(host), set).await.unwrap();

    let sm = lab.manager().await;
    assert_eq!(lab.sim.omni_path_port_info(host).unwrap().lid, large);
    assert_eq!(lab.state_of(host), PortState::ACTIVE);
    let path = sm.ask(Trace { from: lab.port("node00001", 1), to: host, window: Window::DAY }).await.unwrap();
    assert_eq!(path.failure(), None);
    assert!(sm.sample(host).await.read_at.is_some(), "packets reach it by LID");
    assert_eq!(lab.host(2).paths(&lab.host(8), Default::default(), "").await, []);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn tenants_are_kept_apart_and_the_management_keys_stay_in_their_slots() {
    let lab = Lab::omni_path(TREE);
    let [member, outsider] = ["node00005", "node00006"].map(|name| lab.port(name, 1));
    let _sm = lab.manager_with(None, &tenant_on(FabricKind::OmniPath, 0x10, &[member])).await;
    lab.audit().unwrap();
    let slots = |port| lab.sim.pkeys(port).unwrap().iter().map(|key| key.0).collect::<Vec<_>>();
    assert_eq!(slots(member), [0x8010, 0x7fff]);
    assert_eq!(slots(outsider), [0, 0x7fff]);
    assert_eq!(slots(lab.sim.origin()), [0, 0x7fff, 0xffff]);
    assert_eq!(lab.keys_let_through(member).unwrap(), [0x7fff, 0x8010]);
    assert_eq!(lab.keys_let_through(outsider).unwrap(), [0x7fff]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_standby_takes_over_with_the_same_lids() {
    let lab = Lab::omni_path(TREE);
    let first = lab.manager_with(None, "sm.priority = 5").await;
    let seat = lab.port("node00020", 1);
    let second = lab.manager_with(Some(seat), "sm.priority = 1").await;
    wait(30).await;
    assert_eq!([first.sm_state(), second.sm_state()], [SmState::MASTER, SmState::STANDBY]);
    let lids = lab.audit().unwrap();
    drop(first);
    until("the standby rules", || lab.obeys(seat)).await;
    assert_eq!(lab.audit().unwrap(), lids);
    assert_eq!(lab.bounces(), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn beside_a_manager_of_another_make_it_stays_out_whatever_its_priority() {
    let lab = Lab::omni_path(TREE);
    let _master = lab.manager().await;
    let dir = tempfile::tempdir().unwrap();
    let seat = lab.port("node00020", 1);
    let options = Options { config: config(dir.path(), "sm.priority = 15"), ..lab.options(Role::Manager, Some(seat)) };
    // Without its padding the master's SMInfo is as opa-fm's.
    let newcomer = Running::spawn(tampered(options, |header, packet| {
        if header.class.is_smp() && header.attribute == SmInfo::ID {
            packet.mad.iter_mut().skip(smp::data_offset(header.class) + SmInfo::SIZE).for_each(|byte| *byte = 0);
        }
    }));
    wait(120).await;
    assert_eq!(newcomer.sm_state(), SmState::NOT_ACTIVE);
    assert!(newcomer.standing().contains("opa-fm"), "{}", newcomer.standing());
    assert!(lab.obeys(lab.sim.origin()));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_fabric_with_several_service_levels_is_refused_until_the_config_says_to_ignore_them() {
    let lab = Lab::omni_path(SMALL);
    drop(lab.manager().await);
    wait(1).await;
    let mut scs = [MANAGEMENT_SC; 32];
    scs[..2].copy_from_slice(&[0, 1]);
    let set = directed(&[1], Method::SET, SlToScTable::ID, with_count(1), &SlToScTable { scs }.to_bytes());
    exchange(&lab.client_at(lab.port("node00002", 1)), set).await.unwrap();

    let sets = lab.sets();
    let dir = tempfile::tempdir().unwrap();
    let sm = lab.manager_in(dir.path(), None, "").await;
    wait(60).await;
    assert_eq!(sm.sm_state(), SmState::NOT_ACTIVE);
    assert!(sm.standing().contains("qos"), "{}", sm.standing());
    assert_eq!(lab.sets(), sets);
    sm.reload_with(dir.path(), "sm.ignore_features = ['qos']").await.unwrap();
    until("it rules", || sm.sm_state() == SmState::MASTER).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn settings_for_a_second_service_level_are_refused_and_not_half_applied() {
    let lab = Lab::omni_path(SMALL);
    let dir = tempfile::tempdir().unwrap();
    let config = config(dir.path(), "sm.sm_sl = 1");
    let sm = Running::spawn(Options { config, ..lab.options(Role::Manager, None) });
    wait(60).await;
    assert_eq!(sm.sm_state(), SmState::NOT_ACTIVE);
    assert!(sm.standing().contains("Omni-Path"), "{}", sm.standing());
    assert_eq!(lab.sets(), 0);
}
