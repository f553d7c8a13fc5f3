//! `fabtop partitions`. tests/interop/tenants.py holds it against smpquery and saquery.

use serde_json::json;

use crate::commands::home::Home;

const SIM: &str = "--sim fat-tree2:4 --partitions tenants.conf";

fn home() -> Home {
    let home = Home::new();
    let storage = "0x0002c90300100003=full, 0x0002c90300100005=full, 0x0002c90300100009=limited, 0x77=full";
    home.write("tenants.conf", format!("Default=0x7fff, ipoib : ALL=full ;\nstorage=0x10, ipoib : {storage} ;\n"));
    home
}

#[test]
fn the_overview_folds_the_members_into_hostlists() {
    let shown = home().run(&format!("partitions {SIM}"));
    let lines: Vec<String> = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for line in [
        "full 14 node[00001-00008] and 6 switches",
        "Partition storage (0x0010)",
        "full 2 node[00002-00003]",
        "limited 1 node00005",
        "absent 1 0x0000000000000077",
        "ff12:401b:8010::ffff:ffff 0xc001 storage (0x0010) 2048 10G 0",
        "None of the 14 ports that were read differs from the config.",
    ] {
        assert!(lines.iter().any(|known| known == line), "no {line:?} in\n{shown}");
    }
    assert!(shown.starts_with("SIMULATED"), "{shown}");
}

#[test]
fn one_partition_is_found_by_its_name_or_its_key() {
    let home = home();
    let report = home.json(&format!("partitions Storage {SIM}"));
    assert_eq!(home.json(&format!("partitions 0x8010 {SIM}")), report);
    let members = report["partitions"][0]["members"].as_array().unwrap();
    let memberships: Vec<_> = members.iter().map(|member| &member["membership"]).collect();
    assert_eq!(json!(memberships), json!(["full", "full", "limited"]));
    assert_eq!(report["groups"].as_array().unwrap().len(), 1);
    home.refuses(&format!("partitions scratch {SIM}"), "there are Default (0x7fff), storage (0x0010)");
}

#[test]
fn only_the_owners_socket_tells() {
    let home = home();
    let _daemon = home.daemon(&format!("{SIM} --socket own --read-only-socket open"));
    assert_eq!(home.json("--attach=own partitions")["partitions"][1]["name"], "storage");
    home.refuses("--attach=open partitions", "the read-only socket does not tell that");
    home.refuses("--attach=own partitions --partitions tenants.conf", "the daemon's own partitions count");
}
