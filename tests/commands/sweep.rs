//! `fabtop sweep`.

use std::process::Stdio;

use serde_json::json;

use crate::commands::home::Home;

#[test]
fn a_sweep_sums_up_what_it_did() {
    let report = Home::new().json("sweep --sim fat-tree2:4");
    assert_eq!(report["fabric"], json!({"switches": 6, "hosts": 8, "adapters": 8, "routers": 0, "cables": 16}));
    assert_eq!(report["simulated"], true);
    assert_eq!(report["configured"], true);
    assert_eq!(report["done"]["lids_assigned"], 14);
    assert_eq!(report["stages"][0]["stage"], "discover");
}

#[test]
fn a_summary_of_a_simulated_fabric_says_so() {
    assert!(Home::new().run("sweep --sim fat-tree2:4").contains("SIMULATED"));
}

#[test]
fn a_dry_run_lists_each_change() {
    let output = Home::new().run("sweep --sim fat-tree2:4 --sm --dry-run");
    assert!(output.contains("leaf000:0: lid 0 -> 2") && output.contains("none made"), "{output}");
}

#[test]
fn a_dry_run_opens_with_a_summary_and_a_new_fabric_has_no_traffic_to_disturb() {
    let home = Home::new();
    let output = home.run("sweep --sim fat-tree2:4 --sm --dry-run");
    let (summary, _) = output.split_once("leaf000:0: ").unwrap();
    assert!(summary.starts_with("SIMULATED: Dry run: "), "{summary}");
    assert!(summary.contains("14  a port gets its LID") && summary.contains("Nothing that is listed"), "{summary}");
    let report = home.json("sweep --sim fat-tree2:4 --sm --dry-run");
    assert_eq!(report["disturbs_traffic"], false);
    assert_eq!((&report["summary"][0]["kind"], &report["summary"][0]["ports"]), (&json!("address_given"), &json!(14)));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let home = Home::new();
    let mut command = home.command("sweep --sim fat-tree2:16 --dry-run");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let done = child.wait_with_output().unwrap();
    assert!(done.status.success() && done.stderr.is_empty(), "{done:?}");
}

#[test]
fn a_config_saved_on_windows_is_the_same_config() {
    let home = Home::new();
    let text = "\u{feff}[sm]\r\nlmc = 1\r\n";
    home.write("utf8.toml", text);
    home.write("utf16.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for file in ["utf8.toml", "utf16.toml"] {
        assert!(home.run(&format!("sweep --sim fat-tree2:4 --dry-run --config {file}")).contains("lmc 0 -> 1"));
    }
}
