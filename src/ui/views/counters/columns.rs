//! The list from which the table's columns are picked.

use std::cell::RefCell;
use std::rc::Rc;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::Choice;
use crate::api::table::{Column, Order};
use crate::types::FabricKind;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{self, Cursor, popup, table, unpadded};

const COLUMNS: [widgets::Column; 3] =
    [widgets::Column::left("", 3), widgets::Column::left("", 26), widgets::Column::left("", 28).optional(1)];

pub struct ColumnPicker {
    choice: Rc<RefCell<Choice>>,
    all: Vec<Column>,
    cursor: Cursor,
}

#[derive(Clone, Copy)]
pub enum Key {
    Toggle,
    SortBy,
}

impl ColumnPicker {
    pub(super) fn new(choice: Rc<RefCell<Choice>>, kind: FabricKind) -> Self {
        Self { choice, all: Column::all(kind).collect(), cursor: Cursor::default() }
    }
}

impl Keys for ColumnPicker {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Toggle, &["space"], "show or hide", "Show or hide this column"),
        bind(Key::SortBy, &["enter"], "sort by it", "Show this column, and sort by it"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        let picked = self.all[self.cursor.index()];
        let mut choice = self.choice.borrow_mut();
        let keeps_picked = matches!(key, Key::SortBy) || !choice.columns.contains(&picked) || choice.columns.len() == 1;
        let is_shown = |column: &Column| if *column == picked { keeps_picked } else { choice.columns.contains(column) };
        choice.columns = self.all.iter().copied().filter(is_shown).collect();
        if matches!(key, Key::SortBy) {
            choice.order = Order::Column(picked);
            choice.reversed = false;
            cx.close_dialog();
        } else if !keeps_picked && choice.order == Order::Column(picked) {
            choice.order = Order::Column(choice.columns[0]);
        }
    }
}

impl View for ColumnPicker {
    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let area = unpadded(popup(frame, area, theme, "Columns", (62, self.all.len())));
        let choice = self.choice.borrow();
        table(frame, area, theme, &COLUMNS, &mut self.cursor, self.all.len(), |index| {
            let column = self.all[index];
            let name = match column {
                Column::Errors => "all fault counters",
                Column::Load => "of the busier direction",
                Column::Counter(counter) => counter.name(),
            };
            let check = if choice.columns.contains(&column) { "[x]" } else { "[ ]" };
            vec![Line::styled(check, theme.key), column.words().into(), Line::styled(name, theme.dim)]
        });
    }
}
