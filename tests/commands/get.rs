//! `fabtop get`. tests/interop/devices.py holds its values against smpquery and ibroute.

use serde_json::json;

use crate::commands::home::Home;
use crate::support::shorthands::write_secret;

const SIM: &str = "--sim fat-tree2:4";

#[test]
fn a_name_and_a_route_lead_to_the_same_port() {
    let home = Home::new();
    let by_name = home.json(&format!("get portinfo leaf000:3 {SIM}"));
    assert_eq!(by_name["fields"]["state"], "Active");
    assert_eq!(by_name["port"], 3);
    assert_eq!(home.json(&format!("get PI 0,1:3 {SIM}")), by_name);
}

#[test]
fn a_forwarding_table_names_whom_each_lid_leads_to() {
    let home = Home::new();
    let table = home.json(&format!("get lft leaf000 {SIM}"));
    let rows = table["rows"].as_array().unwrap();
    assert_eq!(rows.len(), 14);
    let own = rows.iter().find(|row| row["destination"] == "leaf000:0").unwrap();
    assert_eq!(own["port"], 0);
    assert!(home.run(&format!("get lft leaf000 {SIM}")).starts_with("SIMULATED"));
}

#[test]
fn a_wrong_question_is_told_what_is_wrong() {
    let home = Home::new();
    for (question, cause) in [
        ("port leaf000", "use portinfo, nodeinfo"),
        ("portinfo", "as in: fabtop get portinfo leaf01:7"),
        ("lft node00002", "only a switch has that"),
        ("portinfo 0,1:9", "its last port is 4"),
        ("portinfo 0,x", "such as 0,1,17"),
        ("sminfo node00002", "no subnet manager runs on it"),
    ] {
        home.refuses(&format!("get {question} {SIM}"), cause);
    }
}

#[test]
fn keys_are_sent_and_never_shown() {
    let home = Home::new();
    write_secret(&home.path("keys"), "m_key = 0x5ec2e7\nsm_key = 0x5ec2e7\n");
    home.write("config.toml", "keys_file = 'keys'");
    for attribute in ["portinfo", "sminfo"] {
        let answer = home.json(&format!("get {attribute} node00001 {SIM} --config config.toml"));
        let fields = answer["fields"].as_object().unwrap();
        assert!(!fields.contains_key("m_key") && !fields.contains_key("sm_key"), "{answer}");
        assert!(!answer.to_string().contains("5ec2e7"), "{answer}");
    }
}

#[test]
fn the_read_only_socket_tells_no_memberships() {
    let home = Home::new();
    let _daemon = home.daemon(&format!("{SIM} --socket own --read-only-socket open"));
    let rows = json!([{"slot": 0, "pkey": "0xffff", "membership": "full"}]);
    assert_eq!(home.json("--attach=own get pkeys node00002")["rows"], rows);
    assert_eq!(home.json("--attach=open get portinfo node00002")["fields"]["state"], "Active");
    assert!(home.run("--attach=own query pkey").contains("0xffff"));
    for question in ["get pkeys node00002", "get mft leaf000", "get nodeinfo 0,1", "query pkey"] {
        home.refuses(&format!("--attach=open {question}"), "the read-only socket does not tell that");
    }
}
