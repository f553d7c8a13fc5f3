//! What happened last night: the subcommands on a stored history, with no daemon.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::commands::home::{Home, eventually};

const FABRIC: &str = "--sim rails:2,4,4 --state-dir state";
const SCENARIO: &str = "wait_for_sm = true
[[event]]\nat = '2s'\nfault = 'set-counter'\nport = 'leaf000-r1:6'\ncounter = 'SymbolErrorCounter'\nvalue = 70
[[event]]\nat = '2s'\nfault = 'set-counter'\nport = 'leaf001-r0:2'\ncounter = 'PortRcvErrors'\nvalue = 9
[[event]]\nat = '4s'\nfault = 'pull'\nport = 'leaf000-r2:3'\n";
/// Its offset is no whole number of hours.
const ZONE: &str = "<+0530>-5:30";

fn start(home: &Home) -> crate::commands::home::Daemon {
    home.write("night.toml", SCENARIO);
    home.write("often.toml", "[counters]\ninterval = '1s'\n");
    home.daemon(&format!("{FABRIC} --scenario night.toml --config often.toml"))
}

fn lines_of_json(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn counters_events_and_the_fabric_of_any_time_come_from_the_file() {
    let home = Home::new();
    let mut daemon = start(&home);
    let ask = |arguments: &str| home.command(&format!("{FABRIC} {arguments}")).env("TZ", ZONE).output().unwrap();
    let text = |arguments: &str| String::from_utf8(ask(arguments).stdout).unwrap();
    daemon.logs("link down: leaf000-r2:3");
    home.run("--attach port reset leaf000-r1:6 --yes --reason errors");
    assert!(eventually(
        || text("counters leaf000-r1:6 --since 1h --columns downs --sort port --csv").ends_with(",1,\n")
    ));
    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_status(), Some(0));

    let worst: Value = serde_json::from_str(&text("counters --since 1h --sort symbol --top 1 --json")).unwrap();
    assert_eq!(worst["ports"][0]["place"], "leaf000-r1:6");
    assert_eq!(worst["ports"][0]["deltas"]["SymbolErrorCounter"], 70);
    assert!(worst["since"].as_str().unwrap().ends_with("+05:30"));
    let table = text("counters --since yesterday --where gpu[0005-0008] --top 1 --columns errors,receive-errors");
    assert!(
        table.contains("leaf001-r0:2  gpu0006 mlx5_0:1       9               9\n\n1 of 32 ports: rises from"),
        "{table}"
    );
    let graph = text("counters leaf000-r1:6 --since 1h --graph symbol");
    assert!(graph.contains("█") && graph.contains(": reset leaf000-r1:6 <-> spine001:2 (errors)"), "{graph}");

    let downs = lines_of_json(&text("events gpu0003 --kind link_down --json"));
    assert_eq!(downs.len(), 1);
    assert!(downs[0]["ports"].as_array().unwrap().iter().any(|port| port["name"] == "gpu0003 mlx5_2"));
    assert_eq!(lines_of_json(&text("events --hosts gpu[0001-0002] --kind action --json")).len(), 2);
    assert_eq!(lines_of_json(&text("events --hosts gpu[0005-0008] --kind action,link --json")).len(), 0);

    let pulled = downs[0]["time"].as_str().unwrap();
    assert!(pulled.ends_with("+05:30"), "{pulled}");
    assert_eq!(lines_of_json(&text(&format!("events --kind link_down --until {pulled} --json"))).len(), 0);
    assert!(text(&format!("--at {pulled} hosts")).contains("gpu[0001"));
    assert!(
        text(&format!("--at {pulled} topology")).contains(" 32 adapters")
            && text("--at now topology").contains(" 31 adapters")
    );
    assert!(text("--at now hosts gpu0003").contains("down"));
    assert_eq!(ask("--at now check --hosts gpu0003").status.code(), Some(1));
    assert_eq!(ask("--at now check --hosts gpu0008").status.code(), Some(0));

    home.refuses(&format!("{FABRIC} --at 2020-01-01 topology"), "the history begins only at");
    home.refuses(&format!("{FABRIC} counters --since 2020-01-01 --until 2020-01-02"), "the history begins only at");
    home.refuses(&format!("{FABRIC} counters --since 1h --until 2h"), "a right one is --since 3h --until 2h");
    home.refuses(&format!("{FABRIC} counters --since fryday"), "such as 2h");
    home.refuses(&format!("{FABRIC} counters --since 1h --sort heat"), "the columns are errors, load");
    home.refuses(&format!("{FABRIC} counters --since 1h --where errors>"), "a filter looks like");
    home.refuses(&format!("{FABRIC} events --kind fire"), "expected one of `link_down`");
    home.refuses(&format!("{FABRIC} --at 1h sweep"), "--at is for");
    home.refuses("--state-dir state events", "add its --sim");
    home.refuses("--demo events", "only with --state-dir");
}

#[test]
fn following_prints_a_line_of_json_for_each_event_as_it_comes() {
    let home = Home::new();
    let _daemon = start(&home);
    let mut follow = home.command("--attach events --follow --since 1h --kind link_down,action --json");
    let mut follower = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    assert!(next()["message"].as_str().unwrap().starts_with("link down: leaf000-r2:3"));
    home.run("--attach port clear leaf000-r1:6 --yes");
    let action = next();
    assert_eq!([&action["kind"], &action["level"], &action["ports"][0]["name"]], ["action", "info", "leaf000-r1"]);
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[test]
fn the_present_can_be_sorted_and_cut_too() {
    let home = Home::new();
    home.write(
        "old.toml",
        "[[event]]\nfault = 'set-counter'\nport = 'leaf002:3'\ncounter = 'PortRcvErrors'\nvalue = 9\n",
    );
    let worst = home.json("--sim fat-tree2:4 --scenario old.toml counters --top 2");
    assert_eq!([&worst["matches"], &worst["ports"][0]["counters"]["PortRcvErrors"]], [32, 9]);
    assert_eq!(worst["ports"][0]["deltas"]["PortRcvErrors"], Value::Null);
}
