//! Whatever fails, no port gets to use a partition that it has not been granted.

use fabtop::api::control::Sweep;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{FabricKind, PortId, PortState};
use fabtop::wire::Attribute;
use fabtop::wire::ib::smp::PKeyTable;
use fabtop::wire::mad::Class;
use tempfile::tempdir;

use crate::support::shorthands::{TREE, wait};
use crate::support::{Lab, until};

/// A `[[sm.partition]]` with these adapters as its full members.
pub fn tenant(pkey: u16, members: &[PortId]) -> String {
    tenant_on(FabricKind::InfiniBand, pkey, members)
}

pub fn tenant_on(kind: FabricKind, pkey: u16, members: &[PortId]) -> String {
    // A simulated adapter's port GUID is one more than its node's. An HFI's is the same.
    let offset = u64::from(kind == FabricKind::InfiniBand);
    let members: Vec<String> = members.iter().map(|port| format!("'{:#x}'", port.guid.0 + offset)).collect();
    format!("[[sm.partition]]\nname = 'tenant{pkey}'\npkey = {pkey}\nfull = [{}]\n", members.join(", "))
}

impl Lab {
    /// The keys that an adapter's packets can carry past its switch. None if nothing stops any.
    pub fn keys_let_through(&self, adapter: PortId) -> Option<Vec<u16>> {
        let edge = self.peer(adapter);
        let info = self.sim.port_info(edge).unwrap();
        let mut keys = self.pkeys(edge);
        keys.sort_unstable();
        (info.enforce_inbound && info.enforce_outbound).then_some(keys)
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_link_stays_down_while_a_table_at_either_end_cannot_be_read_or_written() {
    let unread = Quirk::Ignore { class: Class::DIRECTED, attribute: PKeyTable::ID, port: None };
    let unwritten = Quirk::IgnoreSets { attribute: PKeyTable::ID };
    for (node, quirk) in
        [("node00020", &unread), ("node00020", &unwritten), ("leaf004", &unread), ("leaf004", &unwritten)]
    {
        let lab = Lab::shape(TREE);
        let host = lab.port("node00020", 1);
        lab.quirk(node, quirk.clone());
        let _sm = lab.manager_with(None, &tenant(0x10, &[host])).await;
        wait(30).await;
        assert_eq!([lab.state_of(host), lab.state_of(lab.peer(host))], [PortState::INIT; 2], "{node} {quirk:?}");
        assert_eq!(lab.state_of(lab.port("node00021", 1)), PortState::ACTIVE);

        lab.quirk(node, Quirk::AnswerAll);
        lab.sound_within(25).await;
        assert_eq!(lab.keys_let_through(host), Some(vec![0x7fff, 0x8010]));
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_host_that_restarts_after_its_table_is_written_does_not_come_up_with_the_factorys() {
    let lab = Lab::shape(TREE);
    let host = lab.port("node00020", 1);
    // The sweep waits for this one's table, while the other restarts.
    lab.quirk("node00030", Quirk::IgnoreSets { attribute: PKeyTable::ID });
    let config = tenant(0x10, &[host]);
    let starting = lab.manager_with(None, &config);
    let restart = async {
        until("its table is written", || lab.pkeys(host).contains(&0x8010)).await;
        lab.reboot("node00020");
        until("it is Active", || lab.state_of(host) == PortState::ACTIVE).await;
        assert_eq!(lab.pkeys(host), [0x7fff, 0x8010]);
    };
    tokio::join!(starting, restart);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn without_partitions_a_host_that_hides_its_table_still_comes_up() {
    let lab = Lab::shape(TREE);
    lab.quirk("node00020", Quirk::Ignore { class: Class::DIRECTED, attribute: PKeyTable::ID, port: None });
    let _sm = lab.manager().await;
    lab.audit().unwrap();
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_host_that_will_not_give_a_key_up_loses_it_at_its_switch() {
    for is_silent in [false, true] {
        let lab = Lab::shape(TREE);
        let dir = tempdir().unwrap();
        let [leaving, staying] = ["node00020", "node00021"].map(|name| lab.port(name, 1));
        let sm = lab.manager_in(dir.path(), None, &tenant(0x10, &[leaving, staying])).await;
        if is_silent {
            lab.fault(Fault::Silence { node: leaving.guid });
        } else {
            lab.quirk("node00020", Quirk::IgnoreSets { attribute: PKeyTable::ID });
        }
        sm.reload_with(dir.path(), &tenant(0x10, &[staying])).await.unwrap();
        wait(15).await;
        assert_eq!((lab.pkeys(leaving), lab.keys_let_through(leaving)), (vec![0x7fff, 0x8010], Some(vec![0x7fff])));
        assert_eq!(lab.bounces(), 0);
        lab.audit().unwrap();
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_host_that_neither_it_nor_its_switch_will_restrain_is_taken_down() {
    let lab = Lab::shape(TREE);
    let dir = tempdir().unwrap();
    let [leaving, staying] = ["node00020", "node00019"].map(|name| lab.port(name, 1));
    let sm = lab.manager_in(dir.path(), None, &tenant(0x10, &[leaving, staying])).await;
    for name in ["node00020", "leaf004"] {
        lab.quirk(name, Quirk::IgnoreSets { attribute: PKeyTable::ID });
    }
    sm.reload_with(dir.path(), &tenant(0x10, &[staying])).await.unwrap();
    wait(60).await;
    assert_eq!([lab.state_of(leaving), lab.state_of(staying)], [PortState::INIT, PortState::ACTIVE]);
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_deleted_partition_does_not_outlive_a_restart() {
    let lab = Lab::shape(TREE);
    let [first, second] = ["node00020", "node00021"].map(|name| lab.port(name, 1));
    let kept = tenant(0x20, &[first]);
    let both = tenant(0x10, &[first, second]) + &kept;
    let cases = [
        ("with no state", false, kept.clone(), vec![0x7fff, 0x8020]),
        (
            "while other managers' are kept",
            true,
            format!("sm.remove_other_partitions = false\n{kept}"),
            vec![0x7fff, 0x8020],
        ),
        ("though it was the last", true, String::new(), vec![0x7fff]),
    ];
    for (case, keeps_state, toml, left) in cases {
        let dir = tempdir().unwrap();
        lab.manager_in(dir.path(), None, &both).await.parts.state_files.flush().await;
        assert_eq!(lab.pkeys(second), [0x7fff, 0x8010]);
        let _sm = if keeps_state {
            lab.manager_in(dir.path(), None, &toml).await
        } else {
            lab.manager_with(None, &toml).await
        };
        assert_eq!((lab.pkeys(first), lab.keys_let_through(first)), (left.clone(), Some(left)), "{case}");
        assert_eq!((lab.pkeys(second), lab.keys_let_through(second)), (vec![0x7fff], Some(vec![0x7fff])), "{case}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_deleted_partition_is_taken_even_from_a_host_that_is_silent_at_the_restart() {
    let lab = Lab::shape(TREE);
    let host = lab.port("node00020", 1);
    drop(lab.manager_with(None, &(tenant(0x10, &[host]) + &tenant(0x20, &[host]))).await);
    lab.fault(Fault::Silence { node: host.guid });
    let _sm = lab.manager_with(None, &tenant(0x20, &[host])).await;
    assert_eq!(lab.keys_let_through(host), Some(vec![0x7fff, 0x8020]));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn inherited_partitions_hold_for_a_rebooted_switch_a_newcomer_and_a_power_cut() {
    let lab = Lab::shape(TREE);
    let dir = tempdir().unwrap();
    let [member, other, newcomer] = ["node00020", "node00019", "node00025"].map(|name| lab.port(name, 1));
    lab.fault(Fault::PowerOff { node: newcomer.guid });
    drop(lab.manager_with(Some(lab.port("node00030", 1)), &tenant(0x10, &[member])).await);
    let assert_isolated = |when: &str| {
        lab.audit().unwrap();
        for (host, keys) in [(member, vec![0x7fff, 0x8010]), (other, vec![0x7fff]), (newcomer, vec![0x7fff])] {
            assert_eq!((lab.pkeys(host), lab.keys_let_through(host)), (keys.clone(), Some(keys)), "{host} {when}");
        }
    };

    let sm = lab.manager_in(dir.path(), None, "").await;
    lab.reboot("leaf004");
    lab.fault(Fault::PowerOn { node: newcomer.guid });
    wait(3).await;
    assert_isolated("after the switch's reboot");
    assert_eq!(lab.pkeys(lab.port("leaf004", 0)), [0x7fff]);

    sm.parts.state_files.flush().await;
    drop(sm);
    for node in &lab.topology.nodes {
        lab.reboot(node.description.raw());
    }
    wait(2).await;
    let _sm = lab.manager_in(dir.path(), None, "").await;
    assert_isolated("after the power cut");
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn the_default_partition_returns_to_slot_0_when_no_other_asks_for_it() {
    for after in ["Default=0x7fff: ALL=full;", "Default=0x7fff: ALL=full; a=0x10: ALL_CAS=full;"] {
        let lab = Lab::shape(TREE);
        let dir = tempdir().unwrap();
        let file = dir.path().join("partitions.conf");
        let toml = "sm.partitions_file = 'partitions.conf'";
        let slot0 = || lab.sim.pkeys(lab.port("node00020", 1)).unwrap()[0].0;
        std::fs::write(&file, "Default=0x7fff: ALL=full; a=0x10,indx0: ALL_CAS=full;").unwrap();
        let sm = lab.manager_in(dir.path(), None, toml).await;
        assert_eq!(slot0(), 0x8010);
        std::fs::write(&file, after).unwrap();
        sm.reload_with(dir.path(), toml).await.unwrap();
        sm.ask(Sweep::NOW).await.unwrap();
        assert_eq!(slot0(), 0xffff, "{after}");
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_damaged_or_newer_record_of_partitions_is_reported_and_left_alone() {
    for (text, cause) in [("{\"version\": 1, \"conf", "damaged"), ("{\"version\": 2}", "newer")] {
        let lab = Lab::shape(TREE);
        let dir = tempdir().unwrap();
        let file = dir.path().join("partitions.json");
        std::fs::write(&file, text).unwrap();
        let sm = lab.manager_in(dir.path(), None, &tenant(0x10, &[lab.port("node00020", 1)])).await;
        sm.parts.state_files.flush().await;
        assert_eq!((sm.logged(cause), &*std::fs::read_to_string(file).unwrap()), (1, text));
    }
}
