//! A question with a few fields to fill in.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{labelled_field, lines, popup, wrap};

const WIDTH: u16 = 68;

/// Takes the fields' values. An error is shown, and the question stays open.
type Submit = Box<dyn FnMut(&[&str], &mut Context) -> Result<(), String>>;

pub struct Prompt {
    title: &'static str,
    explanation: String,
    fields: Vec<Field>,
    focus: usize,
    error: Option<String>,
    submit: Submit,
}

struct Field {
    label: &'static str,
    example: &'static str,
    input: Input,
}

#[derive(Clone, Copy)]
pub enum Key {
    Next,
    Submit,
    Other,
}

impl Prompt {
    pub fn new(
        title: &'static str,
        explanation: impl Into<String>,
        submit: impl FnMut(&[&str], &mut Context) -> Result<(), String> + 'static,
    ) -> Self {
        Self {
            title,
            explanation: explanation.into(),
            fields: Vec::new(),
            focus: 0,
            error: None,
            submit: Box::new(submit),
        }
    }

    /// The example shows while the field is empty.
    pub fn with_field(mut self, label: &'static str, example: &'static str) -> Self {
        self.fields.push(Field { label, example, input: Input::default() });
        self
    }
}

impl Keys for Prompt {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Next, &["enter"], "next", "Move on to the next field"),
        bind(Key::Submit, &["enter"], "confirm", "Do it"),
        bind(Key::Other, &["tab", "shift-tab", "↓", "↑"], "other field", "Move to the other field"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Next => self.focus + 1 < self.fields.len(),
            Key::Submit => self.focus + 1 >= self.fields.len(),
            Key::Other => self.fields.len() > 1,
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        if !matches!(key, Key::Submit) {
            self.focus = (self.focus + 1) % self.fields.len();
            return;
        }
        let values: Vec<&str> = self.fields.iter().map(|field| field.input.value().trim()).collect();
        match (self.submit)(&values, cx) {
            Ok(()) => cx.close_dialog(),
            Err(why) => self.error = Some(printable(&why).into_owned()),
        }
    }
}

impl View for Prompt {
    fn field(&mut self) -> Option<&mut Input> {
        Some(&mut self.fields.get_mut(self.focus)?.input)
    }

    fn edited(&mut self, _: &mut Context) {
        self.error = None;
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let width = WIDTH.min(area.width.saturating_sub(4));
        let explanation = wrap(&self.explanation, width, theme.text);
        let error = self.error.as_deref().map(|why| wrap(why, width, theme.warning)).unwrap_or_default();
        let height = explanation.len() + self.fields.len() + error.len() + 3;
        let mut area = popup(frame, area, theme, self.title, (WIDTH, height));
        lines(frame, &mut area, [Line::default()].into_iter().chain(explanation).chain([Line::default()]));
        for (index, field) in self.fields.iter().enumerate() {
            labelled_field(frame, &mut area, theme, field.label, field.example, &field.input, index == self.focus);
        }
        lines(frame, &mut area, error);
    }
}
