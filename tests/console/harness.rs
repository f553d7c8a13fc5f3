//! The console in this process, on a screen in memory. Use with `#[tokio::test(flavor = "local", start_paused = true)]`.

use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use fabtop::api::Handle;
use fabtop::config;
use fabtop::engine::{Options, Role};
use fabtop::sim::{Scenario, demo};
use fabtop::transport::capture::Capture;
use fabtop::types::FabricKind;
use fabtop::ui::{Console, TerminalRequest};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use tokio::time::{Instant, timeout_at};
use unicode_width::UnicodeWidthStr;

use crate::support::{Lab, Running};

pub const SMALL: (u16, u16) = (80, 24);
pub const LARGE: (u16, u16) = (200, 50);

pub struct TestConsole {
    pub console: Console,
    pub terminal: Terminal<TestBackend>,
    /// What it has asked of its terminal so far.
    pub terminal_requests: Vec<TerminalRequest>,
    pub frames: usize,
}

/// The demo's fabric and scenario under a manager that has swept once. Keep both alive.
pub async fn demo() -> (Lab, Running) {
    let lab = Lab::new(demo::topology());
    lab.sim.play(&Scenario::parse(&demo::scenario(FabricKind::InfiniBand)).unwrap()).unwrap();
    let options = lab.options(Role::Manager, None);
    let (capture, transport) = Capture::wrap(options.transport.clone(), None, &options.config.capture).unwrap();
    (lab, Running::start(Options { capture: Some(capture), transport, ..options }).await)
}

impl TestConsole {
    pub async fn new(engine: &Handle, size: (u16, u16)) -> Self {
        Self::around(Console::new(engine.clone(), &config::Console::default()), size).await
    }

    pub async fn around(console: Console, (width, height): (u16, u16)) -> Self {
        let terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let mut ui = Self { console, terminal, terminal_requests: Vec::new(), frames: 0 };
        ui.settle().await;
        ui
    }

    /// Presses keys, named as in the help and parted by spaces: `"2 j enter ctrl-z"`.
    pub async fn press(&mut self, keys: &str) {
        for name in keys.split(' ') {
            self.send(Event::Key(key(name))).await;
        }
    }

    pub async fn type_text(&mut self, text: &str) {
        for letter in text.chars() {
            let code = if letter == '\n' { KeyCode::Enter } else { KeyCode::Char(letter) };
            self.send(Event::Key(code.into())).await;
        }
    }

    pub async fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) {
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })).await;
    }

    pub async fn click(&mut self, column: u16, row: u16) {
        self.mouse(MouseEventKind::Down(MouseButton::Left), column, row).await;
    }

    pub async fn resize(&mut self, (width, height): (u16, u16)) {
        self.terminal.backend_mut().resize(width, height);
        self.send(Event::Resize(width, height)).await;
    }

    pub async fn send(&mut self, event: Event) {
        self.console.handle(event);
        self.settle().await;
    }

    /// Lets answers that take no time arrive.
    async fn settle(&mut self) {
        self.wait(Duration::from_millis(1)).await;
    }

    /// Runs the console as its own loop does.
    pub async fn wait(&mut self, time: Duration) {
        let end = Instant::now() + time;
        loop {
            if self.console.update() {
                self.terminal.draw(|frame| self.console.draw(frame)).unwrap();
                self.frames += 1;
            }
            self.terminal_requests.extend(self.console.take_terminal_requests());
            if timeout_at(end, self.console.changed()).await.is_err() {
                return;
            }
        }
    }

    #[track_caller]
    pub fn assert_shows(&self, text: &str) {
        assert!(self.screen().contains(text), "no {text:?} on\n{}", self.screen());
    }

    #[track_caller]
    pub fn assert_selects(&self, text: &str) {
        assert!(self.selected().contains(text), "{text:?} is not selected on\n{}", self.screen());
    }

    /// Waits until the screen holds `text`, for at most two minutes of tokio's clock.
    pub async fn sees(&mut self, text: &str) {
        self.until(text, |screen| screen.contains(text)).await;
    }

    pub async fn until(&mut self, what: &str, done: impl Fn(&str) -> bool) {
        let end = Instant::now() + Duration::from_secs(120);
        while !done(&self.screen()) {
            assert!(Instant::now() < end, "never saw {what:?} on\n{}", self.screen());
            self.wait(Duration::from_millis(100)).await;
        }
    }

    pub fn screen(&self) -> String {
        let buffer = self.terminal.backend().buffer();
        let lines = buffer.content.chunks(buffer.area.width.max(1).into()).map(|cells| {
            let mut line = String::new();
            let mut cells = cells.iter();
            while let Some(cell) = cells.next() {
                line += cell.symbol();
                // A wide character covers the cells after it.
                for _ in 1..cell.symbol().width() {
                    cells.next();
                }
            }
            line.trim_end().to_owned()
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// The selected row, or nothing.
    pub fn selected(&self) -> String {
        selected(&self.screen())
    }

    /// The screen for `insta::assert_snapshot!`, with its times and dates blanked.
    pub fn snapshot(&self) -> String {
        let mut screen = self.screen().into_bytes();
        // In a shape, 9 stands for any digit and A for any letter.
        let fits = |(byte, shape): (&u8, u8)| match shape {
            b'9' => byte.is_ascii_digit(),
            b'A' => byte.is_ascii_alphabetic(),
            _ => *byte == shape,
        };
        for (shape, blank) in [("99:99:99", "hh:mm:ss"), ("9999-99-99", "yyyy-mm-dd"), ("AAA 99 99:99", "Mmm dd hh:mm")]
        {
            for start in 0..screen.len().saturating_sub(shape.len() - 1) {
                let here = &mut screen[start..start + shape.len()];
                if here.iter().zip(shape.bytes()).all(fits) {
                    here.copy_from_slice(blank.as_bytes());
                }
            }
        }
        String::from_utf8(screen).unwrap()
    }

    /// The snapshot less the header, whose verdict and age move with a live engine.
    pub fn body(&self) -> String {
        self.snapshot().split_once('\n').unwrap_or_default().1.into()
    }

    /// The body with its digits blanked, for views whose figures come from a live engine.
    pub fn layout(&self) -> String {
        self.body().replace(|letter: char| letter.is_ascii_digit(), "#")
    }

    /// The last text that was put on the clipboard.
    pub fn clipboard(&self) -> &str {
        let copied = self.terminal_requests.iter().rev().find_map(|request| match request {
            TerminalRequest::Copy(text) => Some(text),
            _ => None,
        });
        copied.expect("nothing was copied")
    }
}

/// The first row that bears the cursor, up to the edge of its pane.
pub fn selected(screen: &str) -> String {
    let row = screen.lines().find_map(|line| line.split_once('▌')).unwrap_or_default().1;
    row.split(['│', '┃']).next().unwrap_or_default().trim().to_owned()
}

fn key(name: &str) -> KeyEvent {
    if let Some(plain) = name.strip_prefix("ctrl-") {
        return KeyEvent::new(key(plain).code, KeyModifiers::CONTROL);
    }
    let code = match name {
        "enter" => KeyCode::Enter,
        "esc" => KeyCode::Esc,
        "tab" => KeyCode::Tab,
        "shift-tab" => KeyCode::BackTab,
        "backspace" => KeyCode::Backspace,
        "space" => KeyCode::Char(' '),
        "↑" => KeyCode::Up,
        "↓" => KeyCode::Down,
        "←" => KeyCode::Left,
        "→" => KeyCode::Right,
        "pgup" => KeyCode::PageUp,
        "pgdn" => KeyCode::PageDown,
        letter => KeyCode::Char(letter.parse().unwrap_or_else(|_| panic!("no key is named {name:?}"))),
    };
    code.into()
}
