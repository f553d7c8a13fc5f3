//! Runs fabtop in a home folder of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

const LOG: &str = "daemon.log";

pub struct Home(tempfile::TempDir);

/// Killed when dropped.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::write(self.path(name), text).unwrap();
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fabtop"));
        command.args(arguments.split_whitespace());
        self.move_in(&mut command);
        command
    }

    /// Makes this the program's working folder and its home.
    pub fn move_in(&self, command: &mut Command) {
        command.current_dir(self.0.path()).stdin(Stdio::null());
        for name in ["HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"] {
            command.env(name, self.0.path());
        }
    }

    /// The output of a run that must succeed.
    pub fn run(&self, arguments: &str) -> String {
        let done = self.command(arguments).output().unwrap();
        assert!(done.status.success(), "{arguments}: {done:?}");
        String::from_utf8(done.stdout).unwrap()
    }

    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// Checks that a run ends with status 2, no data, and a message that holds `cause`.
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let done = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        assert!(
            done.status.code() == Some(2) && done.stdout.is_empty() && message.contains(cause),
            "{arguments}: {done:?}"
        );
    }

    /// Starts a daemon, and waits for its first sweep.
    pub fn daemon(&self, arguments: &str) -> Daemon {
        let mut command = self.command(&format!("daemon {arguments}"));
        let daemon = self.spawn(command.stderr(self.new_log()));
        daemon.logs("sweep 1 (");
        daemon
    }

    /// The file that [`Daemon::logs`] looks in.
    pub fn new_log(&self) -> File {
        File::create(self.path(LOG)).unwrap()
    }

    pub fn spawn(&self, command: &mut Command) -> Daemon {
        Daemon { child: command.spawn().unwrap(), log: self.path(LOG) }
    }
}

impl Daemon {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits until the log holds `text`.
    pub fn logs(&self, text: &str) {
        assert!(eventually(|| self.log().contains(text)), "no {text:?} in:\n{}", self.log());
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().try_into().unwrap()), signal).unwrap();
    }

    /// Waits until it has exited. None if a signal has ended it.
    pub fn exit_status(&mut self) -> Option<i32> {
        assert!(eventually(|| self.child.try_wait().unwrap().is_some()), "it does not exit");
        self.child.wait().unwrap().code()
    }

    /// The most memory that it has ever had.
    pub fn peak_mebibytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() >> 10
    }
}

/// Whether the condition comes true within a minute.
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
