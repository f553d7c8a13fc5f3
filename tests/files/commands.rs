//! `fabtop topology`, `diff` and `manual`, through the binary.

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::files::{NAMES, PLAN, PORT_LIST, RECORDS, TWO_LEAVES};

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        Self(folder)
    }

    /// Checks the exit status, and returns stdout and stderr.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> (String, String) {
        let mut command = cargo_bin_cmd!("fabtop");
        command.current_dir(&self.0).env("XDG_CONFIG_HOME", self.0.path()).args(arguments.split(' '));
        let output = command.assert().code(status).get_output().clone();
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }
}

#[test]
fn diff_of_two_files() {
    let folder =
        Folder::with(&[("old", RECORDS), ("new", &RECORDS.replace("4xXDR", "1xXDR")), ("cut", &RECORDS[..900])]);
    assert_eq!(folder.run("diff old old", 0).0, "");
    assert_eq!(folder.run("diff old new", 1).0, "degraded  spine:5 <-> gateway:8 runs at 1x XDR instead of 4x XDR\n");
    let report: Value = serde_json::from_str(&folder.run("diff old new --json", 1).0).unwrap();
    let difference = &report["differences"][0];
    assert_eq!(difference["kind"], "degraded");
    assert_eq!(difference["found"][0]["width"], "1x");
    assert_eq!(difference["ports"][0], json!({"guid": "0x0002c90300000a02", "port": 5}));
    assert!(folder.run("diff old cut", 2).1.starts_with("fabtop: cut: line "));
}

#[test]
fn the_manual_has_a_page_for_each_subcommand() {
    let folder = Folder::with(&[("file", "")]);
    folder.run("manual out", 0);
    let read = |name: &str| fs::read_to_string(folder.0.path().join("out").join(name)).unwrap();
    assert!(read("man1/fabtop.1").contains("demo") && read("man1/fabtop-topology.1").contains("slurm"));
    assert!(read("completions/fabtop.bash").contains("--node-name-map"));
    assert!(folder.run("manual file", 2).1.contains("cannot write to file"));
}

#[test]
fn a_file_comes_back_from_a_simulated_discovery() {
    let folder = Folder::with(&[("source", RECORDS)]);
    for format in ["ibnetdiscover", "json"] {
        let (copy, _) = folder.run(&format!("topology --sim source --format {format}"), 0);
        fs::write(folder.0.path().join("copy"), copy).unwrap();
        folder.run("diff source copy", 0);
        folder.run("diff copy --sim source", 0);
    }
}

#[test]
fn fdr10_survives_a_file_that_gives_no_makes() {
    let folder = Folder::with(&[("source", &PORT_LIST.replace("4x FDR", "4x FDR10"))]);
    assert!(folder.run("topology --sim source", 0).0.contains("4x FDR10"));
    folder.run("diff source --sim source", 0);
}

#[test]
fn a_cable_on_another_subnet_is_warned_of() {
    let twice = "Hca 2 \"a\"\n[1] \"b\"[1]\n[2] \"b\"[2]\nHca 2 \"b\"\n[1] \"a\"[1]\n[2] \"a\"[2]\n";
    let (tree, warning) = Folder::with(&[("source", twice)]).run("topology --sim source", 0);
    assert!(warning.contains("2 cabled ports are not connected") && warning.ends_with("a:2, b:2\n"), "{warning}");
    assert!(tree.contains("2 adapters, 1 cable") && !tree.contains("down"), "{tree}");
}

#[test]
fn the_name_map_holds_in_every_format() {
    let folder = Folder::with(&[("names", NAMES), ("plan.csv", &PLAN.replace("leaf000,1", "spine000,4"))]);
    let options = format!("--sim {TWO_LEAVES} --node-name-map names");
    for format in ["tree", "json", "ibnetdiscover", "dot", "slurm"] {
        let (text, _) = folder.run(&format!("topology {options} --format {format}"), 0);
        assert!(text.contains("login01") && !text.contains("node00001"), "{text}");
    }
    let (text, _) = folder.run(&format!("diff plan.csv {options}"), 1);
    assert_eq!(text, "moved     login01 mlx5_0:1 is on rack #1 top:1 instead of spine000:4\n");
}
