//! `fabtop sim` and `--sim` from the command line.

use assert_cmd::cargo::cargo_bin_cmd;

/// Runs fabtop with these commands on standard input. Gives its exit status, output and errors.
fn run(args: &[&str], input: impl Into<Vec<u8>>) -> (Option<i32>, String, String) {
    let home = tempfile::tempdir().unwrap();
    let mut command = cargo_bin_cmd!("fabtop");
    command.args(args).env("IBSIM_SOCKNAME", home.path().file_name().unwrap()).env("XDG_CONFIG_HOME", home.path());
    let done = command.write_stdin(input).timeout(std::time::Duration::from_secs(60)).output().unwrap();
    (done.status.code(), String::from_utf8(done.stdout).unwrap(), String::from_utf8(done.stderr).unwrap())
}

#[test]
fn commands_are_answered_and_mistakes_do_not_end_it() {
    let mut input =
        b"\xef\xbb\xbf# a script\r\nunlink \"leaf01\"[2]\r\n\r\nReLink \"S-0002c90300a00006\" [2]\n".to_vec();
    input.extend(b"Unlink \"leaf01\" 2\nUnlink leaf01\nError \"leaf01\" 101\n\xff\x1b[2J\n");
    input.extend([b'x'; 100_000]);
    input.extend(b"\nPerformanceSet \"oss01\"[1] PortCounters.PortRcvErrors=0x10\nBaselid \"oss01\"[1] 77\nQuit");
    let (status, said, errors) = run(&["sim", "--demo"], input);
    assert_eq!(status, Some(0));
    let expected = [
        "cable from leaf01:2 to login01 mlx5_0:1 pulled",
        "cable from leaf01:2 to login01 mlx5_0:1 plugged in",
        "PortRcvErrors of oss01 mlx5_0:1 set to 16",
        "oss01 mlx5_0:1 has LID 77",
    ];
    assert!(said.starts_with("simulator ready"));
    assert_eq!(
        said.lines().filter(|line| line.contains("01")).filter(|line| !line.contains("ready")).collect::<Vec<_>>(),
        expected
    );
    let causes = ["end of the line", "name in quotes", "at most 100", "\\x1b[2J` is no command", "longer than 64 KiB"];
    assert!(errors.lines().count() == 5 && causes.iter().all(|cause| errors.contains(cause)), "{errors}");
}

#[test]
fn nodes_that_cannot_be_reached_are_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "Hca 1 \"a\"\n[1] \"b\"[1]\n\nHca 1 \"b\"\n[1] \"a\"[1]\n\nSwitch 4 \"island\"\n";
    std::fs::write(&file, text).unwrap();
    let (status, _, errors) = run(&["sim", file.path().to_str().unwrap()], "Quit\n");
    assert!(
        status == Some(0) && errors.contains("1 node is not connected") && errors.ends_with("island\n"),
        "{errors}"
    );
}

#[test]
fn what_cannot_be_served_is_refused() {
    let scenario = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&scenario, "\u{feff}seed = 3\r\n[[event]]\r\nfault = 'silence'\r\nnode = 'nobody'\r\n").unwrap();
    let cases: [(&[&str], &str); 4] = [
        (&["sim"], "name one fabric"),
        (&["sim", "fat-tree2:4", "--sm"], "do not apply"),
        (&["sim", "no/such.topo"], "cannot read it"),
        (&["sim", "--demo", "--scenario", scenario.path().to_str().unwrap()], "line 2: node: no node is named"),
    ];
    for (args, cause) in cases {
        let (status, said, errors) = run(args, "");
        assert!(status == Some(2) && said.is_empty() && errors.contains(cause), "{args:?}: {errors}");
    }
}

#[test]
fn the_figures_of_slow_switches_are_checked() {
    let model = ["sim", "fat-tree2:4", "--slow-switches"];
    let (status, said, _) = run(&[&model[..], &["--hop-time", "2us", "--vl15-buffer", "1"]].concat(), "Drops\nQuit\n");
    assert!(status == Some(0) && said.ends_with("dropped: 0\n"), "{said}");
    for (flag, value) in [("--vl15-buffer", "0"), ("--agent-time", "fast"), ("--hop-time", "9999years")] {
        let (status, _, errors) = run(&[&model[..], &[flag, value]].concat(), "Quit\n");
        assert!(status == Some(2) && errors.contains(flag), "{errors}");
    }
    let (status, _, errors) = run(&["sim", "fat-tree2:4", "--hop-time", "2us"], "Quit\n");
    assert!(status == Some(2) && errors.contains("--slow-switches"), "{errors}");
}
