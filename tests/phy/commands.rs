//! `fabtop cables` and `fabtop inventory`.

use serde_json::{Value, json};

use crate::commands::home::Home;

const SCENARIO: &str = r#"
[[event]]
fault = "decay"
port = "leaf001:3"
rate = 3e-5

[[event]]
fault = "fail-supply"
node = "leaf002"
supply = 1
"#;
const FABRIC: &str = "--sim fat-tree2:4 --scenario faults.toml";

fn home() -> Home {
    let home = Home::new();
    home.write("faults.toml", SCENARIO);
    home
}

#[test]
fn cables_are_listed_worst_first_and_what_is_not_measured_is_null_with_its_reason() {
    let home = home();
    let listed = home.json(&format!("{FABRIC} cables"));
    let cables = listed["cables"].as_array().unwrap();
    assert_eq!(cables.len(), 16);
    let worst = &cables[0]["a"];
    assert_eq!([&worst["name"], &worst["port"], &worst["raw_ber"]], [&json!("leaf001"), &json!(3), &json!(3e-5)]);
    assert_eq!(worst["serial"], cables[0]["b"]["serial"]);
    for key in ["guid", "port", "label", "raw_ber", "effective_ber", "vendor", "part", "serial", "celsius"] {
        assert!(cables.iter().all(|cable| cable["a"].get(key).is_some() && cable["b"].get(key).is_some()), "{key}");
    }
    let copper = &cables.iter().find(|cable| cable["a"]["kind"] == "passive copper").unwrap()["a"];
    assert_eq!(
        [&copper["celsius"], &copper["unavailable"]["celsius"]],
        [&Value::Null, &json!("the cable measures nothing")]
    );

    let table = home.run(&format!("{FABRIC} cables --top 2"));
    assert!(table.starts_with("SIMULATED") && table.contains("known at 32 of 32 link ends"), "{table}");
    assert!(
        table.lines().nth(3).is_some_and(|row| row.contains("leaf001:3") && row.ends_with("effective BER")),
        "{table}"
    );
}

#[test]
fn named_ports_select_their_cables_and_one_is_shown_whole() {
    let home = home();
    assert_eq!(home.json(&format!("{FABRIC} cables leaf002 leaf001:3"))["cables"].as_array().unwrap().len(), 5);
    let details = home.run(&format!("{FABRIC} cables leaf001:3"));
    for words in
        ["Codewords with 7", "RS(271,257) + PLR", "QSFP28 active cable", "leaf001:3 has an effective bit error rate"]
    {
        assert!(details.contains(words), "{details}");
    }
    home.refuses(&format!("{FABRIC} cables leaf001:0"), "no cable is known in leaf001:0");
    home.refuses(&format!("{FABRIC} cables nowhere"), "nowhere");
}

#[test]
fn the_inventory_has_every_device_with_its_health() {
    let home = home();
    let listed = home.json(&format!("{FABRIC} inventory"));
    let nodes = listed["nodes"].as_array().unwrap();
    assert_eq!(nodes.len(), 14);
    for key in ["guid", "name", "model", "firmware", "psid", "serial", "celsius"] {
        assert!(nodes.iter().all(|node| !node[key].is_null()), "{key}");
    }
    let table = home.run(&format!("{FABRIC} inventory"));
    let row = table.lines().find(|row| row.starts_with("leaf002")).unwrap();
    assert!(row.contains("27.2012.1010") && row.contains("1/2") && row.ends_with("power supply"), "{table}");
}
