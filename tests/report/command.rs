//! `fabtop report`.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::commands::home::{Home, eventually};

const FABRIC: &str = "--sim fat-tree2:4 --state-dir state";
const SCENARIO: &str = "[[event]]\nfault = \"bit-errors\"\nport = \"leaf001:3\"\nrate = 1e-9\n";

#[test]
fn it_reads_a_daemon_or_what_a_daemon_has_left_and_its_status_is_the_verdict() {
    let home = Home::new();
    home.write("faults.toml", SCENARIO);
    home.refuses(&format!("{FABRIC} report --since 1h"), "holds no history");
    let mut daemon = home.daemon(&format!("{FABRIC} --scenario faults.toml --socket socket"));
    let run = |arguments: &str| home.command(arguments).output().unwrap();
    let failing = |source: &str| {
        let done = run(&format!("{source} report --since 1h --json"));
        let report: Value = serde_json::from_slice(&done.stdout).unwrap_or_default();
        (done.status.code() == Some(1) && report["replace"][0]["a"]["serial"].is_string()).then_some(report)
    };
    assert!(eventually(|| failing("--attach=socket").is_some() && failing(FABRIC).is_some()));
    daemon.signal(Signal::SIGTERM);
    daemon.exit_status();

    let report = failing(FABRIC).unwrap();
    let end = &report["replace"][0]["a"];
    assert_eq!([&report["passed"], &end["name"], &end["port"]], [&json!(false), &json!("leaf001"), &json!(3)]);
    assert_eq!(
        report["checks"][0],
        json!({"check": "errors", "result": "fail", "failures": 1, "limit": "none on any cable"})
    );
    let document = String::from_utf8(run(&format!("{FABRIC} report --since 1h")).stdout).unwrap();
    assert!(document.starts_with("# Burn-in report (SIMULATED)\n\n**FAIL: 1 cable to replace"), "{document}");
    assert!(document.contains(end["serial"].as_str().unwrap()), "{document}");
    assert!(home.run(&format!("{FABRIC} report --since 1h --hosts node00005")).contains("**PASS"));

    for (arguments, cause) in [
        ("", "as in: fabtop report --since 3d"),
        ("--since soon", "such as 2h"),
        ("--since 1h --until 2h", "a right one is"),
        ("--since 3h --until 2h", "nothing was recorded in that span"),
        ("--since 1h --hosts node[1-", "gpu["),
        ("--since 1h --plan nowhere.csv", "nowhere.csv"),
    ] {
        home.refuses(&format!("{FABRIC} report {arguments}"), cause);
    }
}
