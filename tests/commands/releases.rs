//! What release 3ddcae0 stored still opens, and what it printed is still printed.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fabtop::api::history::ReadEvents;
use serde_json::Value;

use crate::commands::home::{Home, eventually};

const FABRIC: &str = "--sim fat-tree2:8";
const STATE: &str = "state/simulated/fat-tree2-8";

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases/3ddcae0").join(name)
}

fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn home_with_state() -> Home {
    let home = Home::new();
    fs::create_dir_all(home.path(STATE)).unwrap();
    for file in fs::read_dir(sample(STATE)).unwrap() {
        let file = file.unwrap();
        home.write(&format!("{STATE}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    home
}

#[test]
fn stored_lids_are_given_again() {
    // A fresh assignment would give the same LIDs as it did then, so the record's are moved to where only it can lead.
    const SHIFT: u64 = 100;
    let home = home_with_state();
    let mut record = read_json(&sample(&format!("{STATE}/lids.json")));
    for block in record["lids"].as_object_mut().unwrap().values_mut() {
        block["lid"] = (block["lid"].as_u64().unwrap() + SHIFT).into();
    }
    home.write(&format!("{STATE}/lids.json"), record.to_string());

    let nodes = home.json(&format!("query node {FABRIC} --state-dir state"));
    assert_eq!(nodes.as_array().unwrap().len(), 44);
    for node in nodes.as_array().unwrap() {
        assert_eq!(node["lid"], record["lids"][node["port_guid"].as_str().unwrap()]["lid"], "{node}");
    }
}

#[tokio::test(flavor = "local")]
async fn stored_actions_and_history_open() {
    let home = home_with_state();
    let daemon = home.daemon(&format!("{FABRIC} --state-dir state --socket socket"));
    // The port must be disabled to be listed, and then the log is again as the release left it.
    home.run("--attach=socket port disable leaf005:8 --yes");
    home.run("--attach=socket sweep");
    let actions = format!("{STATE}/actions.jsonl");
    let stored = fs::read(sample(&actions)).unwrap();
    assert!(fs::read(home.path(&actions)).unwrap().starts_with(&stored));
    home.write(&actions, stored);
    let mut disabled = read_json(&sample("json/port-disabled.json"));
    disabled["ports"][0]["name"] = "leaf005".into();
    disabled["ports"][0]["label"] = Value::Null;
    assert_eq!(home.json("--attach=socket port disabled"), disabled);

    let engine =
        fabtop::socket::attach(&home.path("socket"), true, fabtop::socket::Interest::Everything).await.unwrap();
    let end_of_sample: SystemTime = humantime::parse_rfc3339("2026-12-29T14:00:00Z").unwrap();
    let events = engine.ask(ReadEvents::within(SystemTime::UNIX_EPOCH..end_of_sample)).await.unwrap();
    assert!(events.iter().any(|event| event.message() == "root: disable leaf005:8 <-> spine003:6 (ticket 4711)"));
    let log = daemon.log();
    let about_files: Vec<&str> = log.lines().filter(|line| line.contains(STATE)).collect();
    let [only] = about_files[..] else { panic!("a file is complained of:\n{log}") };
    assert!(only.ends_with("history.sqlite has been converted from format 1 to format 2"), "{only}");
}

#[test]
fn a_saved_topology_opens_and_comes_back_the_same() {
    let home = Home::new();
    home.write("saved.json", fs::read(sample("json/topology.json")).unwrap());
    let saved = read_json(&home.path("saved.json"));
    let again = home.json("topology --sim saved.json");
    assert_eq!(again["links"].as_array().unwrap().len(), saved["links"].as_array().unwrap().len());
    home.run("diff saved.json --sim saved.json");
}

/// Plays the scenario that the samples were made with, under the same settings.
#[test]
fn every_json_key_series_and_label_is_still_printed() {
    let home = Home::new();
    for name in ["config.toml", "scenario.toml"] {
        home.write(name, fs::read(sample(name)).unwrap());
    }
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let daemon = home.daemon(&format!("{FABRIC} --config config.toml --scenario scenario.toml --metrics {address}"));

    let mut checked = BTreeSet::new();
    let mut check = |name: &str, arguments: &str| {
        let expected = json_paths(&read_json(&sample(&format!("json/{name}.json"))));
        assert_eventually_has(name, &expected, || {
            // Findings make the exit status 1.
            let done = home.command(&format!("--attach {arguments} --json")).output().unwrap();
            json_paths(&serde_json::from_slice(&done.stdout).unwrap_or_else(|_| panic!("{done:?}")))
        });
        checked.insert(format!("{name}.json"));
    };
    check("port-disable", "port disable leaf005:8 --yes --reason ticket");
    check("port-reset", "port reset leaf006:2 --yes");
    check("port-disabled", "port disabled");
    check("query-path", "query path slid=1 dlid=20");
    check("query-mcmember", "query mcmember");
    check("trace", "trace node00001 node00008");
    check("counters", "counters leaf001:5 --interval 1 --details");
    check("check", "check --window 1");
    check("topology", "topology");
    check("sweep", "sweep");
    check("stats", "stats");
    let files = fs::read_dir(sample("json")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    assert_eq!(checked, files.collect());

    let expected = stats_rows(&read_json(&sample("json/stats.json")));
    assert_eventually_has("the rows of stats", &expected, || stats_rows(&home.json("--attach stats")));
    let expected = series(&fs::read_to_string(sample("metrics.txt")).unwrap());
    assert_eventually_has("metrics", &expected, || series(&scrape(address)));
    drop(daemon);
}

/// Some keys appear only once the scenario has come to their fault.
fn assert_eventually_has(what: &str, expected: &BTreeSet<String>, mut print: impl FnMut() -> BTreeSet<String>) {
    assert!(!expected.is_empty(), "{what}");
    let mut missing = expected.clone();
    let is_complete = eventually(|| {
        missing = &missing - &print();
        missing.is_empty()
    });
    assert!(is_complete, "{what} lacks {missing:#?}");
}

/// Such as `.ports[].guid: string`. A null says nothing of its key's kind.
fn json_paths(value: &Value) -> BTreeSet<String> {
    fn walk(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
        paths.insert(path.into());
        let kind = match value {
            Value::Null => return,
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(items) => {
                items.iter().for_each(|item| walk(item, &format!("{path}[]"), paths));
                "array"
            }
            Value::Object(members) => {
                members.iter().for_each(|(key, member)| walk(member, &format!("{path}.{key}"), paths));
                "object"
            }
        };
        paths.insert(format!("{path}: {kind}"));
    }
    let mut paths = BTreeSet::new();
    walk(value, "", &mut paths);
    paths
}

/// They are also the labels of `fabtop_sm_events_total` and `fabtop_sm_level`.
fn stats_rows(stats: &Value) -> BTreeSet<String> {
    let rows = stats["counters"].as_array().unwrap().iter();
    rows.map(|row| format!("{} {} gauge={}", row["group"], row["name"], row["gauge"])).collect()
}

/// Each series by its name and the names of its labels. One more label would make it another series.
fn series(metrics: &str) -> BTreeSet<String> {
    let mut series = BTreeSet::new();
    for line in metrics.lines().filter(|line| !line.starts_with('#')) {
        let (name_and_labels, _value) = line.rsplit_once(' ').unwrap();
        // No value in this fabric holds a quote, so every other piece is a value.
        series.insert(name_and_labels.split('"').step_by(2).collect());
    }
    series
}

fn scrape(address: SocketAddr) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap().1.into()
}
