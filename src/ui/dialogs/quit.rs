//! The question before the master of a real fabric quits.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::buttons::{Button, buttons};
use crate::ui::context::{Context, Effect};
use crate::ui::keys::{Binding, bind};
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{lines, popup, wrap};

const WIDTH: u16 = 64;
const WARNING: &str = "This console is the fabric's master subnet manager.

Traffic goes on without it, but no link comes up and no path query is answered until another SM takes over. \
`fabtop daemon --sm` runs one that outlives the terminal.";

#[derive(Default)]
pub struct QuitQuestion {
    focus: Button,
}

#[derive(Clone, Copy)]
pub enum Key {
    Switch,
    Choose,
}

impl Keys for QuitQuestion {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Switch, &["tab", "shift-tab", "←", "→", "h", "l"], "other button", "Move to the other button"),
        bind(Key::Choose, &["enter"], "choose", "Press the button"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Switch => self.focus = self.focus.other(),
            Key::Choose if self.focus == Button::Confirm => cx.effects.push_back(Effect::Quit),
            Key::Choose => cx.close_dialog(),
        }
    }
}

impl View for QuitQuestion {
    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let mut text = vec![Line::default()];
        text.extend(wrap(WARNING, WIDTH.min(area.width.saturating_sub(4)), state.theme.text));
        text.extend([Line::default(), buttons(&state.theme, "Quit", Some(self.focus)), Line::default()]);
        let mut area = popup(frame, area, &state.theme, "Stop managing the fabric?", (WIDTH, text.len()));
        lines(frame, &mut area, text);
    }
}
