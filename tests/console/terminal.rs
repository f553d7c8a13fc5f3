//! The real binary and its terminal: however it ends, the shell gets back what it had.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use fabtop::config;
use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::console::fake_engine::FakeEngine;
use crate::console::harness::SMALL;
use crate::console::pty::{FABTOP, Pty};

const TINY: [&str; 3] = [FABTOP, "--sim", "fat-tree2:4"];

fn is_restored(pty: &Pty) -> bool {
    let screen = pty.parser.screen();
    let flags = format!("{:?}", pty.master.get_termios().unwrap().local_flags);
    let is_cooked = flags.contains("ICANON") && flags.contains("ISIG");
    let has_mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
    is_cooked && !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste() || has_mouse)
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Key(&'static str),
    Signal(Signal),
}

#[test]
fn quitting_and_signals_restore_the_terminal() {
    let endings = [
        Ending::Key("q"),
        Ending::Key("ctrl-c"),
        Ending::Signal(Signal::SIGTERM),
        Ending::Signal(Signal::SIGINT),
        Ending::Signal(Signal::SIGHUP),
    ];
    for ending in endings {
        let mut pty = Pty::run(&TINY, SMALL);
        pty.sees("8 adapters");
        pty.type_text(":mouse\r");
        pty.until("the mouse", |pty| pty.parser.screen().mouse_protocol_mode() != vt100::MouseProtocolMode::None);
        assert!(!is_restored(&pty));
        match ending {
            Ending::Key(key) => pty.press(key),
            Ending::Signal(signal) => pty.signal(signal),
        }
        assert_eq!(pty.exit_status(), 0, "{ending:?}");
        assert!(is_restored(&pty), "{ending:?}");
    }
}

/// The test runs itself on a terminal, and there it is a console with a thread that panics.
#[tokio::test(flavor = "local")]
async fn a_panic_on_any_thread_restores_the_terminal() {
    const ROLE: &str = "FABTOP_TEST_PANICS";
    if std::env::var_os(ROLE).is_some() {
        tokio::task::spawn_local(async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            std::thread::spawn(|| panic!("the engine broke"));
        });
        return fabtop::ui::run(FakeEngine::demo().handle, &config::Console::default(), None).await.unwrap();
    }
    let this = std::env::current_exe().unwrap();
    // The test's name is its path within the binary, which leaves out the crate.
    let (_, module) = module_path!().split_once("::").unwrap();
    let name = &format!("{module}::a_panic_on_any_thread_restores_the_terminal");
    let mut pty = Pty::run(&["env", &format!("{ROLE}=1"), this.to_str().unwrap(), name, "--nocapture"], (120, 200));
    pty.sees("SIMULATED");
    assert_ne!(pty.exit_status(), 0);
    assert!(is_restored(&pty) && pty.screen().contains("the engine broke"), "{}", pty.screen());
}

#[test]
fn ctrl_z_suspends_and_fg_resumes() {
    let mut pty = Pty::run(&["sh", "-i"], SMALL);
    pty.type_text(&format!("'{}'\n", TINY.join("' '")));
    pty.sees("8 adapters");
    pty.press("ctrl-z");
    pty.until("the shell", |pty| pty.screen().to_lowercase().contains("stopped") && !pty.parser.screen().hide_cursor());
    pty.type_text("fg\n");
    pty.sees("8 adapters");
    pty.press("2");
    pty.sees("Leaves");
    pty.press("q");
    pty.until("the shell again", |pty| !pty.parser.screen().alternate_screen());
}

#[test]
fn no_color_picks_the_colourless_theme() {
    for (setting, is_coloured) in [("NO_COLOR=1", false), ("NO_COLOR=", true)] {
        let mut pty = Pty::run(&[&["env", setting], &TINY[..]].concat(), SMALL);
        pty.sees("8 adapters");
        let badge = pty.parser.screen().cell(0, 2).unwrap();
        assert_eq!(badge.bgcolor() != vt100::Color::Default, is_coloured);
        assert_eq!(badge.inverse(), !is_coloured);
    }
}

#[test]
fn without_a_terminal_it_names_the_subcommands() {
    let output = Command::new(FABTOP).arg("--demo").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("needs a terminal"));
}

struct Daemon(Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn an_attached_console_reconnects_by_itself() {
    let folder = TempDir::new().unwrap();
    let socket = folder.path().join("socket");
    let daemon = |shape| {
        let mut command = Command::new(FABTOP);
        command.args(["daemon", "--sim", shape, "--socket"]).arg(&socket).env("XDG_CONFIG_HOME", folder.path());
        Daemon(command.stderr(Stdio::null()).spawn().unwrap())
    };
    let mut first = daemon("fat-tree2:4");
    while std::os::unix::net::UnixStream::connect(&socket).is_err() {
        assert!(first.0.try_wait().unwrap().is_none(), "the daemon did not start");
        std::thread::sleep(Duration::from_millis(20));
    }
    let mut pty = Pty::run(&[FABTOP, &format!("--attach={}", socket.display())], SMALL);
    pty.sees("8 adapters");
    pty.press("2");
    drop(first);
    pty.sees("RECONNECTING");
    let _second = daemon("fat-tree2:6");
    pty.sees("Leaves 6 in tier 1");
    pty.until("the connection", |pty| !pty.screen().contains("RECONNECTING"));
    pty.press("s");
    pty.sees("checked and configured");
    pty.press("q");
    assert_eq!(pty.exit_status(), 0);
}
