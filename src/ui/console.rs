//! The shell: which view is on screen, and where keys go.

use std::time::{Duration, SystemTime};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use tokio::time::{Instant, sleep_until};
use tui_input::InputRequest;
use tui_input::backend::crossterm::to_input_request;

use super::context::{Context, Effect};
use super::feed::Feed;
use super::keys::{self, Action, Motion, Tab};
use super::scene::Scene;
use super::view::View;
use super::{chrome, views};
use crate::api::Handle;
use crate::config;
use crate::model::event::Level;

/// However fast the engine's state changes, it is taken in only this often. Keys are answered at once.
const PACE: Duration = Duration::from_millis(100);
const WHEEL_ROWS: usize = 3;
/// The most characters that a field takes, so that a stray paste cannot stall the screen.
const LONGEST_FIELD: usize = 500;

pub struct Console {
    pub(super) cx: Context,
    pub(super) feed: Feed,
    pub(super) tab: Tab,
    /// For each tab its own view, and the pages that were opened over it.
    pub(super) stacks: Vec<Vec<Page>>,
    pub(super) dialog: Option<Box<dyn View>>,
    pub(super) orders: Vec<Order>,
    pub(super) mouse: bool,
    tab_areas: Vec<(Rect, Action)>,
    sweep_age: String,
    started: Instant,
    started_at: SystemTime,
    updated: Instant,
}

pub struct Page {
    pub view: Box<dyn View>,
    pub filter: String,
    pub filter_error: Option<String>,
}

impl From<Box<dyn View>> for Page {
    fn from(view: Box<dyn View>) -> Self {
        Self { view, filter: String::new(), filter_error: None }
    }
}

impl Page {
    pub fn set_filter(&mut self, text: String) {
        self.filter_error = self.view.set_filter(&text).err();
        self.filter = text;
    }
}

/// What the console wants of its terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Copy(String),
    Redraw,
    Suspend,
    Quit,
}

impl Console {
    /// It must live inside a `LocalSet`.
    pub fn new(engine: Handle, settings: &config::Console) -> Self {
        Self {
            feed: Feed::new(&engine),
            cx: Context::new(engine, Scene::new(settings.theme)),
            tab: Tab::Health,
            stacks: Tab::ALL.map(|tab| vec![views::of(tab).into()]).into(),
            dialog: None,
            orders: Vec::new(),
            mouse: settings.mouse,
            tab_areas: Vec::new(),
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
            sleep_until(self.updated + PACE).await;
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
        if !self.cx.scene.frozen {
            // As in the engine, the time of day follows tokio's clock, also where that runs ahead.
            self.cx.scene.now = SystemTime::now().max(self.started_at + (self.updated - self.started));
        }
        self.feed.update(&mut self.cx);
        self.cx.update();
        loop {
            let (page, cx) = self.page_mut();
            page.view.update(cx);
            if let Some(dialog) = &mut self.dialog {
                dialog.update(&mut self.cx);
            }
            if self.cx.effects.is_empty() {
                break;
            }
            self.apply_effects();
        }
        let age = chrome::sweep_age(&self.cx.scene);
        self.cx.stale |= std::mem::replace(&mut self.sweep_age, age) != self.sweep_age;
        self.cx.stale
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let parts = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(2)];
        let [top, body, foot] = frame.area().layout(&Layout::vertical(parts));
        let (whole, offered) = (frame.area(), self.offered());
        frame.buffer_mut().set_style(whole, self.cx.scene.theme.text);
        self.tab_areas = chrome::header(frame, top, &self.cx.scene, self.tab);
        let has_dialog = self.dialog.is_some();
        let (page, cx) = self.page_mut();
        page.view.draw(frame, body, &cx.scene);
        chrome::footer(frame, foot, cx, &offered, page, has_dialog);
        if let Some(dialog) = &mut self.dialog {
            dialog.draw(frame, body, &self.cx.scene);
        }
        self.cx.stale = false;
        // Views learn only by drawing which rows are on screen, and then have counters to ask for.
        self.cx.waker().notify_one();
    }

    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.press(key),
            Event::Paste(text) => {
                let letters = text.trim().chars().map(|letter| if letter.is_control() { ' ' } else { letter });
                self.edit(letters.take(LONGEST_FIELD).map(InputRequest::InsertChar));
            }
            Event::Mouse(mouse) if self.point(mouse) => {}
            Event::Resize(..) => {}
            _ => return,
        }
        self.apply_effects();
        self.cx.redraw();
    }

    pub fn orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }

    pub fn wants_mouse(&self) -> bool {
        self.mouse
    }

    /// Something else has used the terminal.
    pub fn repaint(&mut self) {
        self.orders.push(Order::Redraw);
        self.cx.redraw();
    }

    fn press(&mut self, key: KeyEvent) {
        self.cx.message = None;
        // An empty field has no use for the arrows, so they are the view's.
        let is_empty = self.focus().0.field().is_some_and(|field| field.value().is_empty());
        let is_idle = is_empty && matches!(key.code, KeyCode::Left | KeyCode::Right);
        if !is_idle && to_input_request(&Event::Key(key)).is_some_and(|request| self.edit([request])) {
            return;
        }
        let name = keys::name(key);
        let bound = |row: &keys::Binding<Action>| row.keys.contains(&name.as_str());
        match self.offered().into_iter().find(bound) {
            Some(row) => self.run(row.action),
            None if self.dialog.is_some() => {}
            None => {
                let mut rows = keys::TABLE.iter().flat_map(|section| section.rows).filter(|row| bound(row));
                if let Some(why) = rows.find_map(|row| self.obstacle(row.action).filter(|why| !why.is_empty())) {
                    self.cx.say(Level::Warning, why);
                }
            }
        }
    }

    /// Says whether there was a field to edit.
    fn edit(&mut self, requests: impl IntoIterator<Item = InputRequest>) -> bool {
        let (view, cx) = self.focus();
        let Some(field) = view.field() else { return false };
        let mut edited = false;
        for request in requests {
            if !matches!(request, InputRequest::InsertChar(_)) || field.value().chars().count() < LONGEST_FIELD {
                edited |= field.handle(request).is_some_and(|change| change.value);
            }
        }
        if edited {
            view.edited(cx);
        }
        true
    }

    /// Says whether the mouse did anything.
    fn point(&mut self, mouse: MouseEvent) -> bool {
        let at = Position::new(mouse.column, mouse.row);
        let tab = self.tab_areas.iter().find(|(area, _)| area.contains(at)).filter(|_| self.dialog.is_none());
        match (mouse.kind, tab.map(|&(_, show)| show)) {
            (MouseEventKind::ScrollUp, _) => (0..WHEEL_ROWS).for_each(|_| self.run(Action::Go(Motion::Up))),
            (MouseEventKind::ScrollDown, _) => (0..WHEEL_ROWS).for_each(|_| self.run(Action::Go(Motion::Down))),
            (MouseEventKind::Down(MouseButton::Left), Some(show)) => self.run(show),
            (MouseEventKind::Down(MouseButton::Left), None) => {
                if self.focus().0.click(at) {
                    self.press(KeyCode::Enter.into());
                }
            }
            _ => return false,
        }
        true
    }

    fn apply_effects(&mut self) {
        while let Some(effect) = self.cx.effects.pop_front() {
            self.cx.redraw();
            match effect {
                Effect::Run(action) => self.run(action),
                Effect::MovePage(motion) => {
                    let (page, cx) = self.page_mut();
                    page.view.go(motion, cx);
                }
                Effect::Inspect(port) => self.inspect(port),
                Effect::Reveal(port) => self.reveal(port),
                Effect::Dialog(dialog) => self.dialog = Some(dialog),
                Effect::CloseDialog => self.dialog = None,
                Effect::SetFilter(text) => self.page_mut().0.set_filter(text),
                Effect::Copy(text) => {
                    let lines = text.lines().count();
                    let what = if lines > 1 { format!("{lines} lines") } else { text.clone() };
                    self.cx.say(Level::Info, format!("Copied: {what}"));
                    self.orders.push(Order::Copy(text));
                }
                Effect::Quit => self.orders.push(Order::Quit),
            }
        }
    }

    pub(super) fn stack(&mut self) -> &mut Vec<Page> {
        &mut self.stacks[self.tab as usize]
    }

    pub(super) fn page(&self) -> &Page {
        self.stacks[self.tab as usize].last().expect("a tab's own view is never closed")
    }

    pub(super) fn page_mut(&mut self) -> (&mut Page, &mut Context) {
        (self.stacks[self.tab as usize].last_mut().expect("a tab's own view is never closed"), &mut self.cx)
    }

    /// The view that gets the keys.
    pub(super) fn focus(&mut self) -> (&mut dyn View, &mut Context) {
        let page = self.stacks[self.tab as usize].last_mut().map(|page| &mut page.view);
        (self.dialog.as_mut().or(page).expect("a tab's own view is never closed").as_mut(), &mut self.cx)
    }
}
