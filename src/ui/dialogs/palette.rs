//! Every action that is possible now, by name.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use crate::ui::context::{Context, Effect};
use crate::ui::keys::{Action, Binding, bind};
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, labelled_field, placeholder, popup, table, take_rows, unpadded};

const COLUMNS: [Column; 2] = [Column::left("", 20).up_to(60), Column::right("", 9)];

pub struct Palette {
    all: Vec<Binding<Action>>,
    matches: Vec<Binding<Action>>,
    input: Input,
    cursor: Cursor,
}

impl Palette {
    pub fn new(mut all: Vec<Binding<Action>>) -> Self {
        all.retain(|row| !matches!(row.action, Action::Go(_) | Action::Palette));
        Self { matches: all.clone(), all, input: Input::default(), cursor: Cursor::default() }
    }
}

impl Keys for Palette {
    type Action = ();
    const KEYS: &[Binding<()>] = &[bind((), &["enter"], "run", "Run the command")];

    fn act(&mut self, (): (), cx: &mut Context) {
        if let Some(row) = self.matches.get(self.cursor.index()) {
            cx.close_dialog();
            cx.effects.push_back(Effect::Run(row.action));
        }
    }
}

impl View for Palette {
    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn field(&mut self) -> Option<&mut Input> {
        Some(&mut self.input)
    }

    fn edited(&mut self, _: &mut Context) {
        let typed = self.input.value().trim().to_lowercase();
        let found = |row: &&Binding<Action>| text::contains_all(&format!("{} {}", row.hint, row.description()), &typed);
        self.matches = self.all.iter().filter(found).copied().collect();
        // `:q` quits and `:health` shows that view, whatever else holds those letters.
        self.matches.sort_by_key(|row| {
            let begins = |name: &str| name.to_lowercase().starts_with(&typed);
            (!row.keys.contains(&typed.as_str()), !begins(row.hint), !begins(row.help))
        });
        self.cursor.follow(self.matches.len(), Some(0));
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let mut area = popup(frame, area, theme, "Commands", (62, 16));
        labelled_field(frame, &mut area, theme, ":", "type to narrow the list", &self.input, true);
        take_rows(&mut area, 1);
        if self.matches.is_empty() {
            return placeholder(frame, area, theme.dim, "No command here has that name");
        }
        table(frame, unpadded(area), theme, &COLUMNS, &mut self.cursor, self.matches.len(), |index| {
            let row = &self.matches[index];
            vec![row.description().into(), Line::styled(row.keys.first().copied().unwrap_or_default(), theme.key)]
        });
    }
}
