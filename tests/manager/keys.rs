//! The M_Keys and the SM_Key.

use std::path::Path;

use fabtop::api::control::{Reload, Sweep};
use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Key, PortId, SmState};
use tempfile::{TempDir, tempdir};

use crate::manager::takeover::shown_state;
use crate::support::shorthands::{TREE, config, wait, write_secret};
use crate::support::{Lab, Running, until};

fn options_with_keys(lab: &Lab, dir: &Path, at: Option<PortId>, keys: &str, toml: &str) -> Options {
    write_secret(&dir.join("keys"), keys);
    Options { config: config(dir, &format!("keys_file = 'keys'\n{toml}")), ..lab.options(Role::Manager, at) }
}

async fn manager_with_keys(lab: &Lab, at: Option<PortId>, keys: &str, toml: &str) -> (Running, TempDir) {
    let dir = tempdir().unwrap();
    (Running::start(options_with_keys(lab, dir.path(), at, keys, toml)).await, dir)
}

fn protect_all(lab: &Lab, key: u64, protect: u8) {
    for node in &lab.topology.nodes {
        lab.sim.set_quirk(node.guid, Quirk::MKey { key: Key(key), protect }).unwrap();
    }
}

/// The keys that the end ports hold, each once.
fn keys_held(lab: &Lab) -> Vec<u64> {
    let mut keys: Vec<u64> = lab.audit().unwrap().into_keys().map(|port| lab.sim.m_key(port).unwrap().0).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

async fn assert_repairs_a_cable(lab: &Lab) {
    let port = lab.port("leaf003", 7);
    lab.fault(Fault::Pull { port });
    lab.sound_within(2).await;
    lab.fault(Fault::Plug { port });
    wait(1).await;
    lab.sound_within(2).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_m_key_reaches_every_port_also_after_a_reboot_and_shows_nowhere() {
    for already_up in [false, true] {
        let lab = Lab::shape(TREE);
        if already_up {
            drop(lab.manager().await);
        }
        let (sm, _dir) = manager_with_keys(&lab, None, "m_key = 0x5ec2e75ec2e7", "").await;
        lab.reboot("leaf003");
        wait(2).await;
        assert_eq!(keys_held(&lab), [0x5ec2_e75e_c2e7]);
        let shown = format!(
            "{:?} {:?} {:?} {:?}",
            sm.snapshot(),
            sm.events.borrow(),
            sm.status.borrow(),
            sm.parts.settings.get()
        );
        for form in ["5ec2e7", &0x5ec2_e75e_c2e7_u64.to_string(), "94, 194, 231"] {
            assert!(!shown.contains(form), "{form}");
        }
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_protected_port_is_named_as_such_and_no_key_is_guessed() {
    let lab = Lab::shape(TREE);
    lab.quirk("node00009", Quirk::MKey { key: Key(1), protect: 2 });
    let fabric = lab.manager().await.snapshot();
    assert_eq!(fabric.gaps[0].port, lab.peer(lab.port("node00009", 1)));
    assert!(fabric.gaps[0].why.to_string().contains("no answer, possibly protected"), "{:?}", fabric.gaps);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_sm_with_another_key_is_a_finding_and_gets_no_handover() {
    let lab = Lab::shape(TREE);
    let master = lab.manager().await;
    let (stranger, _dir) =
        manager_with_keys(&lab, Some(lab.port("node00009", 1)), "sm_key = 7", "sm.priority = 9").await;
    wait(30).await;
    assert_eq!([master.sm_state(), stranger.sm_state()], [SmState::MASTER, SmState::STANDBY]);
    assert_eq!(master.snapshot().managers.iter().filter(|other| other.foreign_key).count(), 1);
    until("it is a finding", || format!("{:?}", master.health.borrow()).contains("SM_Key")).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_the_m_key_a_higher_priority_never_looks_able_and_says_which_key_is_wrong() {
    let cases = [
        (0, "", "no m_key is set in keys_file"),
        (1, "", "no m_key is set in keys_file"),
        (0, "m_key = 5", "the m_key in keys_file is not the M_Key that node00009 mlx5_0:1 holds (44 ports in all)"),
        (1, "m_key = 5", "the m_key in keys_file is not the M_Key"),
        (2, "m_key = 5", "our own port cannot be read or set; it may want another M_Key"),
    ];
    for (protect, keys, complaint) in cases {
        let lab = Lab::shape(TREE);
        let dir = tempdir().unwrap();
        let (master, _masters_dir) = manager_with_keys(&lab, None, "m_key = 77", "").await;
        protect_all(&lab, 77, protect);
        let port = lab.port("node00009", 1);
        let keyless = Running::spawn(options_with_keys(&lab, dir.path(), Some(port), keys, "sm.priority = 10"));
        wait(40).await;
        assert_eq!([master.sm_state(), keyless.sm_state()], [SmState::MASTER, SmState::NOT_ACTIVE]);
        assert!(keyless.standing().contains(complaint), "{}", keyless.standing());
        assert_eq!(keyless.warning_kinds(), ["cannot_manage"]);
        if protect < 2 {
            assert_eq!(shown_state(&lab, port).await, SmState::NOT_ACTIVE);
        }
        assert_repairs_a_cable(&lab).await;

        drop(master);
        wait(120).await;
        assert_eq!(keyless.logged("is now master"), 0, "not even with nobody else left");
        write_secret(&dir.path().join("keys"), "m_key = 77");
        keyless.ask(Reload).await.unwrap();
        until("it rules with the right key", || lab.obeys(port)).await;
        assert_repairs_a_cable(&lab).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_single_sweep_and_a_dry_run_refuse_a_locked_fabric() {
    let lab = Lab::shape(TREE);
    protect_all(&lab, 77, 1);
    let sweep =
        async |role| Running::spawn(Options { continuous: false, ..lab.options(role, None) }).ask(Sweep::NOW).await;
    for role in [Role::Manager, Role::DryRun] {
        assert!(sweep(role).await.unwrap_err().to_string().contains("no m_key is set"));
    }
    assert_eq!(lab.sets(), 0);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_master_that_is_locked_out_lets_go_to_one_that_is_not() {
    for protect in [1, 2] {
        let lab = Lab::shape(TREE);
        let master = lab.manager_with(None, "sm.priority = 9").await;
        let port = lab.port("node00009", 1);
        let (standby, _dir) = manager_with_keys(&lab, Some(port), "m_key = 77", "").await;
        wait(3).await;
        protect_all(&lab, 77, protect);
        until("the standby rules", || lab.obeys(port)).await;
        wait(60).await;
        assert_eq!([master.sm_state(), standby.sm_state()], [SmState::NOT_ACTIVE, SmState::MASTER]);
        assert_repairs_a_cable(&lab).await;
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_few_locked_nodes_depose_no_master_but_keep_a_rival_from_asking_for_the_fabric() {
    let lab = Lab::shape(TREE);
    let master = lab.manager().await;
    for name in ["node00020", "spine001"] {
        lab.quirk(name, Quirk::MKey { key: Key(77), protect: 1 });
    }
    master.ask(Sweep::NOW).await.unwrap();
    let port = lab.port("node00009", 1);
    let rival = lab.manager_with(Some(port), "sm.priority = 9").await;
    wait(30).await;
    assert_eq!([master.sm_state(), rival.sm_state()], [SmState::MASTER, SmState::STANDBY]);
    let warning = master.status.borrow().warnings[0].message.clone();
    assert!(
        warning.contains("cannot configure all of the fabric: no m_key is set in keys_file, and spine001:0"),
        "{warning}"
    );
    drop(master);
    until("the rival is better than none", || rival.sm_state() == SmState::MASTER).await;
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reload_changes_and_removes_the_m_key_also_on_a_port_that_was_out_of_reach() {
    for protect in [1, 2] {
        let lab = Lab::shape(TREE);
        protect_all(&lab, 77, protect);
        let (sm, dir) = manager_with_keys(&lab, None, "m_key = 77", "").await;
        let reload = async |keys: &str| {
            write_secret(&dir.path().join("keys"), keys);
            let result = sm.ask(Reload).await.map_err(|why| why.to_string());
            wait(2).await;
            result
        };
        let away = lab.port("node00020", 1);
        lab.fault(Fault::Pull { port: away });
        reload("m_key = 88").await.unwrap();
        assert_eq!(keys_held(&lab), [88]);
        lab.fault(Fault::Plug { port: away });
        wait(15).await;
        assert_eq!(keys_held(&lab), [88]);
        assert_eq!(lab.sim.port_info(away).unwrap().m_key_protect, protect);

        assert!(reload("").await.unwrap_err().contains("write m_key = 0"));
        reload("m_key = 0").await.unwrap();
        assert_eq!((keys_held(&lab), lab.bounces(), sm.logged("is now")), (vec![0], 1, 1));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_change_of_key_that_a_restart_interrupts_is_finished_with_old_m_key() {
    for protect in [0, 1, 2] {
        let lab = Lab::shape(TREE);
        drop(lab.manager().await);
        protect_all(&lab, 77, protect);
        for name in ["node00001", "leaf000", "spine002", "node00017"] {
            lab.quirk(name, Quirk::MKey { key: Key(88), protect });
        }
        let (_sm, _dir) = manager_with_keys(&lab, None, "m_key = 88\nold_m_key = 77", "").await;
        wait(15).await;
        assert_eq!((keys_held(&lab), lab.bounces()), (vec![88], 0));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn each_port_can_have_a_key_of_its_own() {
    for protect in [1, 2] {
        let lab = Lab::shape(TREE);
        let dir = tempdir().unwrap();
        let nodes = lab.topology.nodes_by_guid();
        let port_guid = |port: PortId| nodes[&port.guid].end_ports[0].guid;
        let key_of = |port: PortId| port.guid.0 ^ 0xffff;
        let mut guid2mkey = String::new();
        for node in &lab.topology.nodes {
            let port = PortId { guid: node.guid, port: 0 };
            lab.sim.set_quirk(node.guid, Quirk::MKey { key: Key(key_of(port)), protect }).unwrap();
            guid2mkey += &format!("{} {:#018x}\n\n", port_guid(port), key_of(port));
        }
        write_secret(&dir.path().join("guid2mkey"), &guid2mkey);
        let end = |port: PortId| format!("{}:{}", port_guid(port), port.port);
        let neighbors: String =
            lab.topology.peers().iter().map(|(&near, &(far, _))| format!("{} {}\n", end(near), end(far))).collect();
        std::fs::write(dir.path().join("neighbors"), neighbors).unwrap();

        // Only a port that answers nothing without its key needs the file of neighbours.
        let toml =
            format!("guid2mkey_file = 'guid2mkey'\n{}", if protect == 2 { "neighbors_file = 'neighbors'" } else { "" });
        let _sm = lab.manager_in(dir.path(), None, &toml).await;
        assert_repairs_a_cable(&lab).await;
        lab.reboot("node00020");
        wait(3).await;
        for port in lab.audit().unwrap().into_keys() {
            assert_eq!(lab.sim.m_key(port).unwrap().0, key_of(port), "{port}");
        }
    }
}
