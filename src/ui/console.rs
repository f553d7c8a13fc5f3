//! The shell: which view is on screen, and where keys go.

use std::time::{Duration, SystemTime};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use tokio::time::{Instant, sleep_until};
use tui_input::InputRequest;
use tui_input::backend::crossterm::to_input_request;

use super::availability::{self, Unavailable};
use super::bars::{footer, header};
use super::context::{Context, Effect};
use super::feed::Feed;
use super::keys::{self, Action, Binding, Motion};
use super::state::State;
use super::tabs::Tabs;
use super::view::{View, ViewSpec};
use super::views::VIEWS;
use crate::api::Handle;
use crate::config;
use crate::model::event::Level;

/// However fast the engine's state changes, it is taken in only this often. Keys are answered at once.
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
const WHEEL_ROWS: usize = 3;
/// The most characters that a field takes, so that a stray paste cannot stall the screen.
const MAX_FIELD_LENGTH: usize = 500;

pub struct Console {
    pub(super) cx: Context,
    pub(super) feed: Feed,
    pub(super) tabs: Tabs,
    pub(super) dialog: Option<Box<dyn View>>,
    pub(super) terminal_requests: Vec<TerminalRequest>,
    pub(super) mouse: bool,
    /// What a click on the line of tabs does, as it was last drawn.
    click_targets: Vec<(Rect, Action)>,
    /// As it was last worded. The screen is drawn again when the words change.
    sweep_age: String,
    started: Instant,
    started_at: SystemTime,
    updated: Instant,
}

/// What the console wants of its terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TerminalRequest {
    Copy(String),
    Redraw,
    Suspend,
    Quit,
}

impl Console {
    /// It must live inside a `LocalSet`.
    pub fn new(engine: Handle, settings: &config::Console) -> Self {
        Self::with_views(engine, settings, VIEWS)
    }

    /// As [`Self::new`], with another table of views, which must not be empty.
    pub fn with_views(engine: Handle, settings: &config::Console, views: &'static [ViewSpec]) -> Self {
        Self {
            feed: Feed::new(&engine),
            cx: Context::new(engine, State::new(settings.theme)),
            tabs: Tabs::new(views),
            dialog: None,
            terminal_requests: Vec::new(),
            mouse: settings.mouse,
            click_targets: Vec::new(),
            sweep_age: String::new(),
            started: Instant::now(),
            started_at: SystemTime::now(),
            updated: Instant::now(),
        }
    }

    /// Waits until there may be something for [`Self::update`] to do.
    pub async fn changed(&mut self) {
        let wake = self.cx.waker();
        let news = async {
            sleep_until(self.updated + UPDATE_INTERVAL).await;
            self.feed.changed().await;
        };
        tokio::select! {
            () = news => {}
            () = wake.notified() => {}
            () = sleep_until(self.started + Duration::from_secs(self.cx.second + 1)) => {}
        }
    }

    /// Takes in news and answers, and says whether the screen needs drawing.
    pub fn update(&mut self) -> bool {
        self.updated = Instant::now();
        self.cx.second = (self.updated - self.started).as_secs();
        if !self.cx.state.frozen {
            // As in the engine, the time of day follows tokio's clock, also where that runs ahead.
            self.cx.state.now = SystemTime::now().max(self.started_at + (self.updated - self.started));
        }
        self.feed.update(&mut self.cx);
        self.cx.update();
        loop {
            self.tabs.page_mut().view.update(&mut self.cx);
            if let Some(dialog) = &mut self.dialog {
                dialog.update(&mut self.cx);
            }
            if self.cx.effects.is_empty() {
                break;
            }
            self.apply_effects();
        }
        let sweep_age = header::sweep_age(&self.cx.state);
        if sweep_age != self.sweep_age {
            self.sweep_age = sweep_age;
            self.cx.redraw();
        }
        self.cx.needs_drawing
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let parts = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(2)];
        let screen = frame.area();
        let [top, body, foot] = screen.layout(&Layout::vertical(parts));
        let offered = self.offered();
        frame.buffer_mut().set_style(screen, self.cx.state.theme.text);
        self.click_targets = header::draw(frame, top, &self.cx.state, &self.tabs);
        self.tabs.page_mut().view.draw(frame, body, &self.cx.state);
        footer::draw(frame, foot, &self.cx, &offered, self.tabs.page(), self.dialog.is_some());
        if let Some(dialog) = &mut self.dialog {
            dialog.draw(frame, body, &self.cx.state);
        }
        self.cx.needs_drawing = false;
        // Views learn only by drawing which rows are on screen, and then have counters to ask for.
        self.cx.waker().notify_one();
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Paste(text) => {
                let letters = text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter });
                self.edit(letters.take(MAX_FIELD_LENGTH).map(InputRequest::InsertChar));
            }
            Event::Mouse(mouse) if self.handle_mouse(mouse) => {}
            Event::Resize(..) => {}
            _ => return,
        }
        self.apply_effects();
        self.cx.redraw();
    }

    /// Shows the fabric as it was then.
    pub fn go_to(&mut self, time: SystemTime) {
        self.feed.go_to(time, &self.cx);
    }

    pub fn take_terminal_requests(&mut self) -> Vec<TerminalRequest> {
        std::mem::take(&mut self.terminal_requests)
    }

    pub fn wants_mouse(&self) -> bool {
        self.mouse
    }

    /// Something else has used the terminal.
    pub fn repaint(&mut self) {
        self.terminal_requests.push(TerminalRequest::Redraw);
        self.cx.redraw();
    }

    /// The actions that are possible now. Of two with one key, the first wins.
    pub(super) fn offered(&mut self) -> Vec<Binding<Action>> {
        let (view, _) = self.focus();
        let mut rows = view.offered();
        let is_modal = view.field().is_some() || self.dialog.is_some();
        let view_keys = self.tabs.bindings();
        for mut row in keys::shared().copied().chain(view_keys) {
            let is_possible = match row.action {
                Action::Go(_) | Action::Redraw | Action::Suspend => true,
                Action::Back | Action::Quit if is_modal => true,
                _ if is_modal => false,
                action => availability::check(action, &self.cx.state, &self.tabs).is_ok(),
            };
            let is_shadowed = |key| rows.iter().any(|earlier| earlier.keys.contains(key));
            if !is_possible || row.keys.first().is_some_and(is_shadowed) {
                continue;
            }
            // In a field `q` is a letter, so its hint would mislead.
            if is_modal && row.action == Action::Quit {
                row.hint = "";
            }
            rows.push(row);
        }
        rows
    }

    fn press(&mut self, key: KeyEvent) {
        self.cx.message = None;
        if self.type_into_field(key) {
            return;
        }
        let name = keys::name(key);
        if let Some(row) = self.offered().iter().find(|row| row.keys.contains(&name.as_str())) {
            return self.run(row.action);
        }
        let (view, cx) = self.focus();
        view.unbound_key(&name, cx);
        if self.dialog.is_none() {
            self.explain_unavailable(&name);
        }
    }

    /// Says whether a field took the key.
    fn type_into_field(&mut self, key: KeyEvent) -> bool {
        let (view, _) = self.focus();
        let is_empty = view.field().is_some_and(|field| field.value().is_empty());
        // An empty field has no use for the arrows, so they are the view's.
        if is_empty && matches!(key.code, KeyCode::Left | KeyCode::Right) {
            return false;
        }
        to_input_request(&Event::Key(key)).is_some_and(|request| self.edit([request]))
    }

    fn explain_unavailable(&mut self, key: &str) {
        for row in keys::shared().filter(|row| row.keys.contains(&key)) {
            if let Err(Unavailable::Because(why)) = availability::check(row.action, &self.cx.state, &self.tabs) {
                return self.cx.say(Level::Warning, why);
            }
        }
    }

    /// Says whether there was a field to edit.
    fn edit(&mut self, requests: impl IntoIterator<Item = InputRequest>) -> bool {
        let (view, cx) = self.focus();
        let Some(field) = view.field() else { return false };
        let mut edited = false;
        for request in requests {
            let is_full = field.value().chars().count() >= MAX_FIELD_LENGTH;
            if is_full && matches!(request, InputRequest::InsertChar(_)) {
                continue;
            }
            edited |= field.handle(request).is_some_and(|change| change.value);
        }
        if edited {
            view.edited(cx);
        }
        true
    }

    /// Says whether the mouse did anything.
    fn handle_mouse(&mut self, mouse: MouseEvent) -> bool {
        match mouse.kind {
            MouseEventKind::ScrollUp => self.scroll(Motion::Up),
            MouseEventKind::ScrollDown => self.scroll(Motion::Down),
            MouseEventKind::Down(MouseButton::Left) => self.click(Position::new(mouse.column, mouse.row)),
            _ => return false,
        }
        true
    }

    fn scroll(&mut self, motion: Motion) {
        for _ in 0..WHEEL_ROWS {
            self.run(Action::Go(motion));
        }
    }

    fn click(&mut self, at: Position) {
        if self.dialog.is_none()
            && let Some(&(_, action)) = self.click_targets.iter().find(|(area, _)| area.contains(at))
        {
            return self.run(action);
        }
        let (view, _) = self.focus();
        let was_selected = view.click(at);
        if was_selected {
            self.press(KeyCode::Enter.into());
        }
    }

    fn apply_effects(&mut self) {
        while let Some(effect) = self.cx.effects.pop_front() {
            self.cx.redraw();
            match effect {
                Effect::Run(action) => self.run(action),
                Effect::MovePage(motion) => self.tabs.page_mut().view.go(motion, &mut self.cx),
                Effect::Reveal(port) => self.reveal(port),
                Effect::GoTo(time) => self.go_to(time),
                Effect::Dialog(dialog) => self.dialog = Some(dialog),
                Effect::CloseDialog => self.dialog = None,
                Effect::SetFilter(text) => self.tabs.page_mut().set_filter(text),
                Effect::Copy(text) => {
                    let lines = text.lines().count();
                    let what = if lines > 1 { format!("{lines} lines") } else { text.clone() };
                    self.cx.say(Level::Info, format!("Copied: {what}"));
                    self.terminal_requests.push(TerminalRequest::Copy(text));
                }
                Effect::Quit => self.terminal_requests.push(TerminalRequest::Quit),
            }
        }
    }

    /// The view that gets the keys.
    pub(super) fn focus(&mut self) -> (&mut dyn View, &mut Context) {
        let view = self.dialog.as_mut().unwrap_or(&mut self.tabs.page_mut().view);
        (view.as_mut(), &mut self.cx)
    }
}
