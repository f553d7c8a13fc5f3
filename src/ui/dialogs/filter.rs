//! The last line of the screen while a filter is typed. The page above follows each key.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::Clear;
use tui_input::Input;

use crate::ui::context::{Context, Effect};
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{labelled_field, padded};

pub struct FilterLine {
    input: Input,
    examples: &'static str,
}

#[derive(Clone, Copy)]
pub enum Key {
    Keep,
    Clear,
}

impl FilterLine {
    pub fn new(text: &str, examples: &'static str) -> Self {
        Self { input: text.into(), examples }
    }
}

impl Keys for FilterLine {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Keep, &["enter"], "done", "Keep the filter"),
        bind(Key::Clear, &["esc"], "clear", "Drop the filter"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        if matches!(key, Key::Clear) {
            cx.effects.push_back(Effect::SetFilter(String::new()));
        }
        cx.close_dialog();
    }
}

impl View for FilterLine {
    fn field(&mut self) -> Option<&mut Input> {
        Some(&mut self.input)
    }

    fn edited(&mut self, cx: &mut Context) {
        cx.effects.push_back(Effect::SetFilter(self.input.value().into()));
    }

    fn go(&mut self, motion: Motion, cx: &mut Context) {
        cx.effects.push_back(Effect::MovePage(motion));
    }

    fn draw(&mut self, frame: &mut Frame, _: Rect, state: &State) {
        let Some(last) = frame.area().rows().next_back() else { return };
        frame.render_widget(Clear, last);
        frame.buffer_mut().set_style(last, state.theme.text);
        labelled_field(frame, &mut padded(last), &state.theme, "/", self.examples, &self.input, true);
    }
}
