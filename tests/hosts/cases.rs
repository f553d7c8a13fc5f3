//! The small fabrics in `cases/`, each through the real binary.

use serde_json::Value;

use crate::commands::home::Home;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/hosts/cases");

/// The exit status and the output. Files are those of `cases/`.
fn run(arguments: &str) -> (i32, String) {
    let home = Home::new();
    let done = home.command(arguments).current_dir(CASES).output().unwrap();
    (done.status.code().unwrap(), String::from_utf8(done.stdout).unwrap())
}

fn json(arguments: &str) -> Value {
    serde_json::from_str(&run(&format!("{arguments} --json")).1).unwrap()
}

fn findings(arguments: &str) -> Vec<String> {
    let (status, output) = run(&format!("{arguments} check --window 1 --json"));
    let checked: Value = serde_json::from_str(&output).unwrap();
    let findings = checked["findings"].as_array().unwrap();
    assert_eq!(status, i32::from(!findings.is_empty()));
    findings.iter().map(|it| format!("{}: {}", it["kind"].as_str().unwrap(), it["message"].as_str().unwrap())).collect()
}

fn slurm_leaves(file: &str) -> Vec<String> {
    let (_, conf) = run(&format!("--sim {file} topology --format slurm"));
    conf.lines().filter(|line| line.contains("Nodes=")).map(String::from).collect()
}

#[test]
fn slurm_gets_each_host_under_one_leaf_and_no_storage_rail() {
    for file in ["rails.topo", "rails-and-storage.topo"] {
        assert_eq!(slurm_leaves(file), ["SwitchName=leaf-a0 Nodes=gpu[01-04]", "SwitchName=leaf-b0 Nodes=gpu[05-08]"]);
    }
}

#[test]
fn regular_fabrics_with_storage_a_host_on_a_spine_or_an_empty_leaf_have_no_finding() {
    for file in ["rails.topo", "rails-and-storage.topo", "host-on-spine.topo", "empty-leaf.topo"] {
        assert_eq!(findings(&format!("--sim {file}")), [""; 0], "{file}");
    }
}

#[test]
fn what_is_missing_is_found_by_its_peers() {
    super::assert_faults(&findings("--sim rail-dead.topo"), &["missing_adapter: gpu06 has 3 of 4 adapters"]);
    super::assert_faults(
        &findings("--sim uplinks-missing.topo"),
        &["few_uplinks: leaf4 has 2 of 4 uplinks that its peers have: oversubscription 2.00:1 instead of 1.00:1"],
    );
}

#[test]
fn switches_with_one_factory_name_are_told_apart() {
    super::assert_faults(
        &findings("--sim factory-names.topo --scenario factory-names.toml"),
        &[
            "cable_errors: Quantum 0x02fab00000a00050:2 -> Quantum 0x02fab00000a00020:9",
            "cable_errors: Quantum 0x02fab00000a00060:2 -> Quantum 0x02fab00000a00030:9",
        ],
    );
}

#[test]
fn swapped_rails_and_slow_links_stand_out() {
    let swapped = "swapped_rails: mlx5_1 and mlx5_2 of gpu03 have traded leaves";
    super::assert_faults(&findings("--sim rails-swapped.topo"), &[swapped]);
    super::assert_faults(
        &findings("--sim slow-links.topo"),
        &["slow_link: leaf2:3 <-> cn07 mlx5_0:1 runs at 4x SDR", "slow_link: leaf3:11 <-> spine2:5 runs at 4x DDR"],
    );
}

#[test]
fn a_host_on_a_spine_and_an_empty_leaf_change_no_tier() {
    for file in ["host-on-spine.topo", "empty-leaf.topo"] {
        let (_, tree) = run(&format!("--sim {file} topology"));
        let switches: Vec<&str> = tree.lines().filter(|line| line.contains("  tier ")).collect();
        assert_eq!(switches.len(), 6, "{tree}");
        for line in switches {
            assert!(line.ends_with(if line.starts_with("leaf") { "tier 1  leaf" } else { "tier 2  spine" }), "{line}");
        }
    }
    assert!(slurm_leaves("empty-leaf.topo").iter().all(|line| !line.contains("leaf4")));
}

#[test]
fn the_labels_on_the_box_are_shown_and_accepted() {
    let (_, tree) = run("--sim twin-ports.topo topology");
    assert!(tree.contains("38 (19/2)    gpu04 mlx5_0:1") && tree.contains("down: 3-36, 39-65"), "{tree}");
    assert_eq!(json("--sim twin-ports.topo counters leaf1:19/2")["ports"][0]["port"], 38);
    assert_eq!(run("--sim twin-ports.topo check --window 0.1 --plan twin-ports.csv").0, 0);
}

#[test]
fn plans_in_ndt_form_are_read_and_invent_no_cable() {
    for plan in ["ndt.csv", "ndt-wide.csv"] {
        assert_eq!(run(&format!("--sim ndt.topo check --window 0.1 --plan {plan}")).0, 0, "{plan}");
    }
    let checked = json("--sim ndt.topo check --window 0.1 --plan ndt-labels.csv");
    let messages = checked["findings"].as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap());
    let near_ends: Vec<&str> = messages.filter_map(|message| message.split(' ').next()).collect();
    assert_eq!(near_ends, ["hall-leaf1:7", "hall-leaf1:8", "hall-leaf2:7", "hall-leaf2:8"]);
}

#[test]
fn hosts_lists_machines_with_their_rails_and_folds_the_healthy() {
    let (status, table) = run("--sim rail-dead.topo hosts");
    assert!(status == 0 && table.contains("rail 2 missing  gpu06") && table.contains("gpu[01-05,07-08]"), "{table}");

    let hosts = json("--sim rail-dead.topo hosts gpu[05-06]");
    let rails = |host: &Value| host["adapters"].as_array().unwrap().iter().map(|it| it["rail"].clone()).collect();
    let summary = |host: &Value| serde_json::json!([host["name"], host["healthy"], Value::Array(rails(host))]);
    let listed: Value = hosts["hosts"].as_array().unwrap().iter().map(summary).collect();
    assert_eq!(listed, serde_json::json!([["gpu05", true, [0, 1, 2, 3]], ["gpu06", false, [0, 1, 3]]]));
    assert_eq!(run("--sim rail-dead.topo hosts gpu[08-09]").0, 1);
    Home::new().refuses("--demo hosts gpu[1-", "a hostlist looks like gpu[001-032,040]");
}

#[test]
fn json_gives_names_beside_guids() {
    let checked = json("--sim slow-links.topo check --window 0.1");
    let names: Vec<&Value> = checked["findings"][0]["ports"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["leaf2", "cn07 mlx5_0"]);
}
