//! Runs fabtop in a home folder of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

pub struct Home(tempfile::TempDir);

/// Killed when dropped.
pub struct Daemon {
    pub child: Child,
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
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).stdin(Stdio::null());
        command
            .envs(["HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"].map(|name| (name, self.0.path())));
        command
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
        let log = self.path("daemon.log");
        let child = self.command(&format!("daemon {arguments}")).stderr(File::create(&log).unwrap()).spawn().unwrap();
        let daemon = Daemon { child, log };
        daemon.logs("sweep 1 (");
        daemon
    }
}

impl Daemon {
    pub fn logs(&self, text: &str) {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !fs::read_to_string(&self.log).unwrap().contains(text) {
            assert!(Instant::now() < deadline, "no {text:?} in:\n{}", fs::read_to_string(&self.log).unwrap());
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
