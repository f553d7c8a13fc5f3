//! What came of an action on several ports, a line for each.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::api::control::StepOutcome;
use crate::api::failure::ActionFailure;
use crate::model::event::Action;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, popup, table, unpadded, wrap};

const WIDTH: u16 = 100;
/// For the selected line in full.
const STRIP_HEIGHT: u16 = 2;
const COLUMNS: [Column; 2] = [Column::left("", 10), Column::left("", 20).up_to(WIDTH)];

pub struct Outcomes {
    title: String,
    rows: Vec<Row>,
    cursor: Cursor,
}

struct Row {
    word: &'static str,
    message: String,
    /// None if nothing was tried.
    is_good: Option<bool>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Close,
    Copy,
}

impl Outcomes {
    pub fn new(action: Action, outcomes: &[StepOutcome], skipped: &[ActionFailure]) -> Self {
        let taken = outcomes.iter().map(|outcome| Row {
            word: outcome.word(),
            message: printable(&outcome.message()).into(),
            is_good: outcome.result.is_some().then(|| outcome.is_good()),
        });
        let left = |why: &ActionFailure| Row {
            word: "left alone",
            message: printable(&why.to_string()).into(),
            is_good: None,
        };
        let rows: Vec<Row> = taken.chain(skipped.iter().map(left)).collect();
        let mut cursor = Cursor::default();
        cursor.follow(rows.len(), rows.iter().position(|row| row.is_good == Some(false)));
        let title = format!("{}: {}", text::capitalised(&action.to_string()), StepOutcome::tally(outcomes));
        Self { title, rows, cursor }
    }
}

impl Keys for Outcomes {
    type Action = Key;
    const KEYS: &[Binding<Key>] =
        &[bind(Key::Close, &["enter"], "close", "Close the list"), bind(Key::Copy, &["y"], "copy", "Copy the list")];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Close => cx.close_dialog(),
            Key::Copy => {
                let lines: Vec<String> = self.rows.iter().map(|row| format!("{}: {}", row.word, row.message)).collect();
                cx.copy(lines.join("\n"));
            }
        }
    }
}

impl View for Outcomes {
    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let inside =
            unpadded(popup(frame, area, theme, &self.title, (WIDTH, self.rows.len() + usize::from(STRIP_HEIGHT))));
        let list = Rect { height: inside.height.saturating_sub(STRIP_HEIGHT), ..inside };
        let mut strip = padded(Rect { y: list.bottom(), height: inside.height - list.height, ..inside });
        table(frame, list, theme, &COLUMNS, &mut self.cursor, self.rows.len(), |index| {
            let row = &self.rows[index];
            let style = row.is_good.map_or(theme.dim, |is_good| if is_good { theme.good } else { theme.bad });
            vec![Line::styled(row.word, style), row.message.as_str().into()]
        });
        let whole = self.rows.get(self.cursor.index()).map(|row| wrap(&row.message, strip.width, theme.dim));
        lines(frame, &mut strip, whole.unwrap_or_default());
    }
}
