//! `counters`, `check` and `trace` through the binary, alone and attached, and a daemon's history on a real disk.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::counters::helpers::SMALL;

const FABTOP: &str = env!("CARGO_BIN_EXE_fabtop");
const SCENARIO: &str = "
    event = [
        { fault = 'bit-errors', port = 'leaf001:3', rate = 1e-9 },
        { fault = 'set-counter', port = 'leaf002:1', counter = 'PortRcvErrors', value = 7 },
    ]";

pub struct Home(TempDir);

/// It is killed when dropped.
pub struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn until(what: &str, mut done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !done() {
        assert!(started.elapsed() < Duration::from_secs(120), "timed out waiting until {what}");
        sleep(Duration::from_millis(5));
    }
}

impl Home {
    pub fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        fs::write(home.path("faults.toml"), SCENARIO).unwrap();
        fs::write(home.path("quick.toml"), "counters.interval = '1s'").unwrap();
        home
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        for name in ["HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"] {
            command.env(name, self.0.path());
        }
        command
    }

    /// Checks the exit status, and returns stdout, or stderr for status 2.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> String {
        let output = self.command(FABTOP).args(arguments.split(' ')).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{arguments}: {output:?}");
        String::from_utf8(if status == 2 { output.stderr } else { output.stdout }).unwrap()
    }

    #[track_caller]
    fn json(&self, arguments: &str, status: i32) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"), status)).unwrap()
    }

    /// `limit` is the shell's `ulimit -f`.
    pub fn daemon(&self, limit: &str) -> Daemon {
        let daemon =
            format!("daemon --sim {SMALL} --scenario faults.toml --config quick.toml --state-dir . --socket socket");
        let mut shell = self.command("sh");
        shell.args(["-c", &format!("ulimit -f {limit}; exec \"$0\" {daemon}"), FABTOP]);
        Daemon(shell.stderr(File::create(self.path("log")).unwrap()).spawn().unwrap())
    }

    pub fn logged(&self, text: &str) -> bool {
        fs::read_to_string(self.path("log")).unwrap().contains(text)
    }

    pub fn history_file(&self) -> PathBuf {
        self.path("simulated/fat-tree2-4/history.sqlite")
    }

    fn history(&self) -> Connection {
        let file = self.history_file();
        until("there is a history", || file.exists());
        Connection::open(file).unwrap()
    }

    fn records(&self) -> i64 {
        self.history().query_row("SELECT count(*) FROM records", [], |row| row.get(0)).unwrap_or(0)
    }

    /// What the three subcommands must say of the scenario.
    fn assert_answers(&self, source: &str) {
        let findings = self.json(&format!("{source} check --window 0.3 --routes"), 1)["findings"].take();
        let ends = json!([{"guid": "0x0002c90300a00001", "port": 3, "name": "leaf001"}, {"guid": "0x0002c90300a00004", "port": 2, "name": "spine000"}]);
        assert_eq!(findings.as_array().unwrap().len(), 1);
        assert_eq!(findings[0]["ports"], ends);
        assert_eq!(findings[0]["kind"], json!("cable_errors"));
        assert_eq!(findings[0]["severity"], json!("error"));

        let port = self.json(&format!("{source} counters leaf002:1 --details --interval 0.1"), 0)["ports"][0].take();
        assert_eq!(port["counters"]["PortRcvErrors"], 7);
        assert_eq!(port["deltas"]["PortRcvErrors"], 0);
        assert_eq!(port["counters"]["PortLoopingErrors"], 0);
        assert_eq!(port["saturated"], json!([]));
        assert_eq!(self.json(&format!("{source} counters"), 0)["ports"].as_array().unwrap().len(), 32);

        let trace = self.run(&format!("{source} trace node00001 node00005"), 0);
        assert!(trace.starts_with("SIMULATED"), "{trace}");
        assert!(trace.contains("out: PortRcvErrors=7"), "{trace}");
        assert!(self.run(&format!("{source} trace node00001 nobody"), 2).contains("no node is named \"nobody\""));
    }
}

#[test]
fn the_subcommands_answer_alone() {
    Home::new().assert_answers(&format!("--sim {SMALL} --scenario faults.toml"));
}

#[test]
fn the_subcommands_answer_attached_and_check_knows_what_the_daemon_has_seen() {
    let home = Home::new();
    let _daemon = home.daemon("unlimited");
    until("the daemon has seen the errors", || home.logged("symbol errors") && home.records() > 2);
    home.assert_answers("--attach=socket");
    let verdict = home.run("--attach=socket check", 1);
    assert!(verdict.contains("\n1 error and 0 warnings on 8 hosts and 16 cables in "), "{verdict}");
    assert!(!verdict.contains("in 5 min"), "it has not run for so long: {verdict}");
}

#[test]
fn check_passes_a_healthy_fabric_and_holds_it_against_a_plan() {
    let home = Home::new();
    let check = format!("--sim {SMALL} check --window 0.1");
    let saved = home.run(&format!("--sim {SMALL} topology --format ibnetdiscover"), 0);
    fs::write(home.path("saved"), saved).unwrap();
    assert_eq!(home.json(&format!("{check} --routes --plan saved"), 0)["findings"], json!([]));
    fs::write(home.path("plan.csv"), "From,Port,To,Port\r\nleaf001,1,node00004,1\r\nleaf001,2,node00003,1\r\n")
        .unwrap();
    assert!(home.run(&format!("{check} --plan plan.csv"), 1).contains("plan_swapped"));
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    let home = Home::new();
    fs::write(home.path("zero.toml"), "[health]\nflaps = 0").unwrap();
    for (arguments, cause) in [
        ("check --window 0", "from 0.1 to 86400"),
        ("check --window -1", "from 0.1 to 86400"),
        ("counters --interval nan", "from 0.1 to 86400"),
        ("check --plan missing.csv", "missing.csv"),
        ("check --config zero.toml", "zero.toml"),
        ("counters leaf001:9", "has no port 9"),
        ("counters leaf", "matches 4 nodes"),
    ] {
        let message = home.run(&format!("--sim {SMALL} {arguments}"), 2);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_kill_loses_nothing_that_was_recorded() {
    let home = Home::new();
    let mut recorded = 0;
    for _ in 0..3 {
        let daemon = home.daemon("unlimited");
        until("there is another record", || home.records() > recorded);
        recorded = home.records();
        // While a journal exists, a write is half done.
        let journal = home.path("simulated/fat-tree2-4/history.sqlite-journal");
        let started = Instant::now();
        while !journal.exists() && started.elapsed() < Duration::from_secs(2) {
            std::thread::yield_now();
        }
        drop(daemon);
        assert!(!home.logged("history"));
        let check: String = home.history().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
        assert_eq!(check.as_str(), "ok");
        assert!(home.records() >= recorded);
        recorded = home.records();
    }
}

#[test]
fn on_a_full_disk_the_daemon_warns_and_goes_on_and_the_file_stays_sound() {
    let home = Home::new();
    // In blocks of 512 bytes: room for the tables and a few records.
    let daemon = home.daemon("160");
    until("the daemon warns", || home.logged("history cannot be written"));
    home.run("--attach=socket check --window 0.3", 1);
    drop(daemon);
    let check: String = home.history().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(check.as_str(), "ok");
    assert!(home.records() > 0);
}
