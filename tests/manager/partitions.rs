//! P_Key tables, and reloading the settings.

use fabtop::api::control::Reload;
use fabtop::engine::{Options, Role};
use fabtop::sim::Fault;
use fabtop::types::PortId;
use fabtop::wire::ib::smp::PKeyTable;

use crate::support::shorthands::{TREE, config, wait};
use crate::support::{Lab, Running};

fn storage(full: PortId) -> String {
    format!(
        "[[sm.partition]]\nname = 'storage'\npkey = 0x10\nlimited = ['ALL_CAS']\nfull = ['{:#x}']\n",
        full.guid.0 + 1
    )
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn both_forms_of_config_fill_the_tables_of_hosts_and_of_the_switch_ports_that_face_them() {
    for as_file in [false, true] {
        let lab = Lab::shape(TREE);
        let dir = tempfile::tempdir().unwrap();
        let [server, client] = ["node00005", "node00018"].map(|name| lab.port(name, 1));
        let conf = format!("storage = 0x10 : ALL_CAS=limited,\n  {:#x}=full ;\n", server.guid.0 + 1);
        std::fs::write(dir.path().join("partitions.conf"), conf).unwrap();
        let toml = if as_file { "sm.partitions_file = 'partitions.conf'".into() } else { storage(server) };
        let _sm =
            Running::start(Options { config: config(dir.path(), &toml), ..lab.options(Role::Manager, None) }).await;
        lab.audit().unwrap();
        for (host, expected) in
            [(server, [0x7fff, 0x8010]), (client, [0x7fff, 0x10]), (lab.sim.origin(), [0xffff, 0x10])]
        {
            assert_eq!([lab.pkeys(host), lab.pkeys(lab.peer(host))], [expected; 2]);
            let edge = lab.sim.port_info(lab.peer(host)).unwrap();
            assert!(edge.enforce_inbound && edge.enforce_outbound);
        }
        assert!(!lab.sim.port_info(lab.port("leaf001", 6)).unwrap().enforce_inbound);
    }
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn partitions_that_the_config_does_not_name_are_kept_until_it_says_otherwise() {
    let lab = Lab::shape(TREE);
    let server = lab.port("node00005", 1);
    drop(lab.manager_with(None, &storage(server)).await);
    let written = lab.sets_of::<PKeyTable>();
    let sm = lab.manager().await;
    assert_eq!((lab.sets_of::<PKeyTable>(), sm.warning_kinds()), (written, vec!["unconfigured_partitions".into()]));
    lab.fault(Fault::PowerOff { node: server.guid });
    lab.fault(Fault::PowerOn { node: server.guid });
    wait(2).await;
    assert_eq!([lab.pkeys(server), lab.pkeys(lab.peer(server))], [[0x7fff, 0x8010]; 2]);

    drop(sm);
    let sm = lab.manager_with(None, "sm.remove_other_partitions = true").await;
    assert_eq!((lab.pkeys(server), sm.warning_kinds().len()), (vec![0x7fff], 0));
}

#[tokio::test(flavor = "local", start_paused = true)]
async fn a_reload_applies_a_good_file_and_names_the_line_of_a_bad_one() {
    let lab = Lab::shape(TREE);
    let dir = tempfile::tempdir().unwrap();
    let server = lab.port("node00005", 1);
    let sm = Running::start(Options { config: config(dir.path(), ""), ..lab.options(Role::Manager, None) }).await;
    let reload = async |toml: &str| {
        std::fs::write(dir.path().join("config.toml"), toml).unwrap();
        let result = sm.ask(Reload).await;
        wait(1).await;
        result.map_err(|why| why.to_string())
    };
    assert_eq!((reload(&storage(server)).await, lab.pkeys(server)), (Ok(()), vec![0x7fff, 0x8010]));
    for bad in ["[sm]\nrouting_engine = 'ftree'", "[sm]\npriority = 16", "[sm]\nlmc ="] {
        let why = reload(bad).await.unwrap_err();
        assert!(why.contains("config.toml") && why.contains('2'), "{why}");
    }
    assert_eq!((sm.logged("the settings in force stay"), lab.pkeys(server)), (3, vec![0x7fff, 0x8010]));
    assert_eq!(reload(&storage(server).replace("0x10", "0x20")).await, Ok(()));
    assert_eq!((lab.pkeys(server), lab.bounces()), (vec![0x7fff, 0x8020], 0));
}
