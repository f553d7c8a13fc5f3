//! The real binary on a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tempfile::TempDir;

pub const FABTOP: &str = env!("CARGO_BIN_EXE_fabtop");
/// Long enough for an unoptimised build on a loaded machine.
const TIMEOUT: Duration = Duration::from_secs(90);

pub struct Pty {
    /// Its working folder and home.
    pub home: TempDir,
    /// How many keys have been pressed, typed text aside.
    pub presses: usize,
    pub parser: vt100::Parser<Clipboard>,
    pub master: Box<dyn MasterPty + Send>,
    child: Box<dyn Child + Send + Sync>,
    input: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
}

#[derive(Default)]
pub struct Clipboard(Option<String>);

impl vt100::Callbacks for Clipboard {
    fn copy_to_clipboard(&mut self, _: &mut vt100::Screen, _: &[u8], data: &[u8]) {
        self.0 = Some(String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap());
    }
}

impl Pty {
    /// `fabtop --demo`, once it shows its fabric.
    pub fn demo(size: (u16, u16)) -> Self {
        let mut pty = Self::run(&[FABTOP, "--demo"], size);
        pty.sees(" adapters");
        pty
    }

    pub fn run(command_line: &[&str], (cols, rows): (u16, u16)) -> Self {
        let home = TempDir::new().unwrap();
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::from_argv(command_line.iter().map(Into::into).collect());
        for name in ["NO_COLOR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"] {
            command.env_remove(name);
        }
        command.env("HOME", home.path());
        command.env("TERM", "xterm-256color");
        command.cwd(home.path());
        let child = pair.slave.spawn_command(command).unwrap();
        let mut reader = pair.master.try_clone_reader().unwrap();
        let input = pair.master.take_writer().unwrap();
        let (send, output) = channel();
        std::thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(length @ 1..) = reader.read(&mut bytes) {
                let _ = send.send(bytes[..length].to_vec());
            }
        });
        let parser = vt100::Parser::new_with_callbacks(
            rows.try_into().unwrap(),
            cols.try_into().unwrap(),
            0,
            Clipboard::default(),
        );
        Self { home, presses: 0, parser, master: pair.master, child, input, output }
    }

    /// Presses keys, named as in the help and parted by spaces: `"2 j enter ctrl-z"`.
    pub fn press(&mut self, keys: &str) {
        for name in keys.split(' ') {
            self.presses += 1;
            self.type_text(match name {
                "enter" => "\r",
                // A bare ESC and the next key, read together, would be one key with Alt.
                "esc" => "\x1b[27u",
                "tab" => "\t",
                "shift-tab" => "\x1b[Z",
                "space" => " ",
                "↑" => "\x1b[A",
                "↓" => "\x1b[B",
                "→" => "\x1b[C",
                "←" => "\x1b[D",
                "ctrl-c" => "\x03",
                "ctrl-z" => "\x1a",
                letter if letter.chars().count() == 1 => letter,
                _ => panic!("no key is named {name:?}"),
            });
        }
    }

    pub fn type_text(&mut self, text: &str) {
        self.input.write_all(text.as_bytes()).unwrap();
    }

    pub fn screen(&self) -> String {
        let screen = self.parser.screen();
        screen.rows(0, screen.size().1.get()).collect::<Vec<_>>().join("\n")
    }

    /// Waits until the screen holds `text`, and returns the screen.
    pub fn sees(&mut self, text: &str) -> String {
        self.until(text, |pty| pty.screen().contains(text));
        self.screen()
    }

    pub fn until(&mut self, what: &str, done: impl Fn(&Self) -> bool) {
        let end = Instant::now() + TIMEOUT;
        while !done(self) {
            match self.output.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(bytes) => self.parser.process(&bytes),
                Err(why) => panic!("never saw {what:?} ({why}) on\n{}", self.screen()),
            }
        }
    }

    /// Waits for text to be put on the clipboard, and takes it.
    pub fn clipboard(&mut self) -> String {
        self.until("a copy", |pty| pty.parser.callbacks().0.is_some());
        self.parser.callbacks_mut().0.take().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        let id = self.child.process_id().unwrap();
        kill(Pid::from_raw(id.try_into().unwrap()), signal).unwrap();
    }

    /// Waits for the program to end, and returns its exit status.
    pub fn exit_status(&mut self) -> u32 {
        let end = Instant::now() + TIMEOUT;
        while let Ok(bytes) = self.output.recv_timeout(end.saturating_duration_since(Instant::now())) {
            self.parser.process(&bytes);
        }
        assert!(Instant::now() < end, "it never ended:\n{}", self.screen());
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}
