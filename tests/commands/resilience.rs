//! No log or disk stops the daemon, and a daemon that cannot do its job exits.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode};

use nix::sys::signal::Signal;
use nix::sys::stat::Mode;
use nix::unistd::mkfifo;

use crate::commands::home::{Home, eventually};

const FABRIC: &str = "--sim fat-tree2:4";
const ACTIONS: &str = "state/simulated/fat-tree2-4/actions.jsonl";

/// A stream with no room left, as a journal that has stopped leaves it. Returns the end to write to, and the reader's.
fn full_stream() -> (OwnedFd, UnixStream) {
    let (mut writer, reader) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    let full = io::copy(&mut io::repeat(b'\n'), &mut writer).unwrap_err();
    assert_eq!(full.kind(), ErrorKind::WouldBlock);
    writer.set_nonblocking(false).unwrap();
    (writer.into(), reader)
}

#[test]
fn a_log_that_nobody_reads_stops_neither_the_manager_nor_sigterm() {
    let home = Home::new();
    let (stderr, _reader) = full_stream();
    let mut daemon = home.spawn(home.command(&format!("daemon {FABRIC} --socket socket")).stderr(stderr));
    assert!(eventually(|| UnixStream::connect(home.path("socket")).is_ok()));
    assert_eq!(home.json("--attach=socket port reset leaf002:3 --yes")["state"], "Active");
    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_status(), Some(0));
}

#[test]
fn a_capture_that_nobody_reads_stops_neither_the_manager_nor_sigterm() {
    let home = Home::new();
    mkfifo(&home.path("capture"), Mode::S_IRWXU).unwrap();
    let _reader = OpenOptions::new().read(true).write(true).open(home.path("capture")).unwrap();
    // Its first sweep makes far more than a pipe holds.
    let mut daemon = home.daemon("--sim fat-tree2:8 --capture capture");
    assert_eq!(home.json("--attach port reset leaf002:3 --yes")["state"], "Active");
    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_status(), Some(0));
}

#[test]
fn a_log_of_actions_that_hangs_stops_neither_the_manager_nor_sigterm() {
    let home = Home::new();
    let mut daemon = home.daemon(&format!("{FABRIC} --state-dir state"));
    fs::create_dir_all(home.path(ACTIONS).parent().unwrap()).unwrap();
    // Opening it to read waits for a writer, which never comes.
    mkfifo(&home.path(ACTIONS), Mode::S_IRWXU).unwrap();
    std::thread::scope(|scope| {
        let listing = scope.spawn(|| home.json("--attach port disabled"));
        assert_eq!(home.json("--attach sweep")["configured"], true);
        assert_eq!(listing.join().unwrap()["ports"], serde_json::json!([]));
    });
    daemon.signal(Signal::SIGTERM);
    assert_eq!(daemon.exit_status(), Some(0));
}

#[test]
fn the_operator_is_told_of_an_action_that_is_not_logged_and_the_next_write_has_it() {
    let home = Home::new();
    let daemon = home.daemon(&format!("{FABRIC} --state-dir state"));
    fs::create_dir_all(home.path(ACTIONS)).unwrap();
    let told = home.run("--attach port disable leaf002:3 --yes --reason first");
    assert!(told.contains("is Down (Disabled), but the action could not be logged in"), "{told}");
    daemon.logs("the action could not be logged");

    fs::remove_dir(home.path(ACTIONS)).unwrap();
    let torn = r#"{"version":1,"time":"20"#;
    fs::File::create(home.path(ACTIONS)).unwrap().write_all(torn.as_bytes()).unwrap();
    home.run("--attach port disable leaf001:3 --yes --reason second");
    let log = fs::read_to_string(home.path(ACTIONS)).unwrap();
    let (first_line, entries) = log.split_once('\n').unwrap();
    assert_eq!(first_line, torn);
    let reason = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["reason"].clone();
    assert_eq!(entries.lines().map(reason).collect::<Vec<_>>(), ["first", "second"]);
}

/// No input makes fabtop panic. So this test runs again in a child process, which becomes the daemon and has a thread
/// panic whose result nobody looks at.
#[test]
fn a_panic_on_any_thread_makes_the_daemon_exit() {
    const IN_CHILD: &str = "FABTOP_TEST_PANIC";
    if std::env::var_os(IN_CHILD).is_some() {
        std::thread::spawn(|| {
            assert!(eventually(|| fs::exists("now").unwrap()));
            panic!("a bug");
        });
        let status = fabtop::cli::main(format!("fabtop daemon {FABRIC} --socket socket").split(' ').map(Into::into));
        std::process::exit(if status == ExitCode::from(2) { 2 } else { 0 });
    }

    let home = Home::new();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["a_panic_on_any_thread_makes_the_daemon_exit", "--nocapture"]).env(IN_CHILD, "1");
    home.move_in(command.stdout(std::process::Stdio::null()).stderr(home.new_log()));
    let mut daemon = home.spawn(&mut command);
    daemon.logs("sweep 1 (");
    home.write("now", "");
    assert_eq!(daemon.exit_status(), Some(2));
    daemon.logs("a bug");
    assert!(!home.path("socket").exists());
}
