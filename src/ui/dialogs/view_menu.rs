//! Every view by its group, with its key and what it is for.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::ui::context::{Context, Effect};
use crate::ui::keys::{Action, Binding, bind};
use crate::ui::state::State;
use crate::ui::tabs::Tabs;
use crate::ui::view::{Keys, View, ViewSpec};
use crate::ui::widgets::{Column, Cursor, popup, table, unpadded};

const WIDTH: u16 = 68;
const COLUMNS: [Column; 4] = [
    Column::left("", 8).optional(2),
    Column::left("", 1),
    Column::left("", 10),
    Column::left("", 20).up_to(WIDTH).optional(1),
];

pub struct ViewMenu {
    specs: Vec<&'static ViewSpec>,
    cursor: Cursor,
}

#[derive(Clone, Copy)]
pub enum Key {
    Show,
    Close,
}

impl ViewMenu {
    pub fn new(tabs: &Tabs) -> Self {
        let mut cursor = Cursor::default();
        cursor.follow(tabs.specs().len(), Some(tabs.current()));
        Self { specs: tabs.specs().to_vec(), cursor }
    }
}

fn show(index: usize, cx: &mut Context) {
    cx.close_dialog();
    cx.effects.push_back(Effect::Run(Action::Show(index)));
}

impl Keys for ViewMenu {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Show, &["enter"], "show", "Show the selected view"),
        bind(Key::Close, &["esc", "V", "q"], "close", "Close the list"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Show => show(self.cursor.index(), cx),
            Key::Close => cx.close_dialog(),
        }
    }
}

impl View for ViewMenu {
    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn unbound_key(&mut self, key: &str, cx: &mut Context) {
        if let Some(index) = self.specs.iter().position(|spec| spec.key == key) {
            show(index, cx);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let area = popup(frame, area, theme, "Views: each key also works without this list", (WIDTH, self.specs.len()));
        let mut group_above = None;
        table(frame, unpadded(area), theme, &COLUMNS, &mut self.cursor, self.specs.len(), |index| {
            let spec = self.specs[index];
            let group = if group_above == Some(spec.group) { "" } else { spec.group.title() };
            group_above = Some(spec.group);
            vec![
                Line::styled(group, theme.accent),
                Line::styled(spec.key, theme.key),
                Line::styled(spec.title, theme.strong),
                spec.about.into(),
            ]
        });
    }
}
