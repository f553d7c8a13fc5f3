//! The M_Key and the SM_Key.

use std::os::unix::fs::PermissionsExt;

use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Key, PortId, SmState};

use crate::support::{Lab, Running, until};
use crate::tools::{TREE, config, wait};

async fn manager_with_keys(lab: &Lab, at: Option<PortId>, keys: &str, toml: &str) -> Running {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("keys"), keys).unwrap();
    std::fs::set_permissions(dir.path().join("keys"), PermissionsExt::from_mode(0o600)).unwrap();
    let config = config(dir.path(), &format!("keys_file = 'keys'\n{toml}"));
    Running::start(Options { config, ..lab.options(Role::Manager, at) }).await
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_m_key_reaches_every_port_also_after_a_reboot_and_shows_nowhere() {
    for already_up in [false, true] {
        let lab = Lab::shape(TREE);
        if already_up {
            drop(lab.manager().await);
        }
        let sm = manager_with_keys(&lab, None, "m_key = 0x5ec2e75ec2e7", "").await;
        let node = lab.port("leaf003", 0).guid;
        lab.fault(Fault::PowerOff { node });
        lab.fault(Fault::PowerOn { node });
        wait(2).await;
        for port in lab.audit().unwrap().into_keys() {
            assert_eq!(lab.sim.port_info(port).unwrap().m_key, Key(0x5ec2_e75e_c2e7), "{port}");
        }
        let shown =
            format!("{:?} {:?} {:?} {:?}", sm.snapshot(), sm.events.borrow(), sm.status.borrow(), sm.cx.settings());
        assert!(!shown.contains("5ec2e7") && !shown.contains(&0x5ec2_e75e_c2e7_u64.to_string()));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_protected_port_is_named_as_such_and_no_key_is_guessed() {
    let lab = Lab::shape(TREE);
    lab.quirk("node00009", Quirk::MKey { key: Key(1), protect: 2 });
    let fabric = lab.manager().await.snapshot();
    assert_eq!(fabric.gaps[0].port, lab.peer(lab.port("node00009", 1)));
    assert!(fabric.gaps[0].why.contains("no answer, possibly protected"), "{:?}", fabric.gaps);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn an_sm_with_another_key_is_a_finding_and_gets_no_handover() {
    let lab = Lab::shape(TREE);
    let master = lab.manager().await;
    let stranger = manager_with_keys(&lab, Some(lab.port("node00009", 1)), "sm_key = 7", "sm.priority = 9").await;
    wait(30).await;
    assert_eq!([&master, &stranger].map(|sm| sm.status.borrow().sm), [Some(SmState::MASTER), Some(SmState::STANDBY)]);
    assert_eq!(master.snapshot().managers.iter().filter(|other| other.foreign_key).count(), 1);
    until("it is a finding", || format!("{:?}", master.health.borrow()).contains("SM_Key")).await;
}
