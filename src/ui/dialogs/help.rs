//! The table of actions, to read.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::api::control;
use crate::model::event::Level;
use crate::ui::context::Context;
use crate::ui::convert::to_cells;
use crate::ui::keys::{self, Action, Binding, bind};
use crate::ui::state::State;
use crate::ui::tabs::Tabs;
use crate::ui::theme::Theme;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, lines, popup, unpadded};

const COLUMN_WIDTH: u16 = 58;
/// What the first page must hold, however small the screen.
const BASICS: [Action; 9] = [
    Action::NextTab,
    Action::ViewMenu,
    Action::Find,
    Action::Inspect,
    Action::Back,
    Action::Sweep,
    Action::Port(control::Action::Reset),
    Action::Palette,
    Action::Quit,
];

pub struct Help {
    /// The rows of the view beneath.
    own: Vec<Binding<Action>>,
    /// The rows that lead to the views.
    views: Vec<Binding<Action>>,
    cursor: Cursor,
}

impl Help {
    pub fn new(tabs: &Tabs) -> Self {
        let views = tabs.bindings().chain(keys::VIEWS.rows.iter().copied()).collect();
        Self { own: tabs.page().view.offered(), views, cursor: Cursor::default() }
    }

    fn columns(&self, theme: &Theme, width: u16) -> Vec<Vec<Line<'static>>> {
        let binding_of = |action: &Action| keys::shared().find(|row| row.action == *action).copied();
        let basics: Vec<_> = BASICS.iter().filter_map(binding_of).collect();
        let basics = section(theme, "To begin with", &basics);
        let own = section(theme, "This view", &self.own);
        let selection = section(theme, keys::SELECTION.title, keys::SELECTION.rows);
        let general = section(theme, keys::GENERAL.title, keys::GENERAL.rows);
        let views = section(theme, keys::VIEWS.title, &self.views);
        let moving = section(theme, keys::MOVING.title, keys::MOVING.rows);
        if width >= 2 * COLUMN_WIDTH + 4 {
            vec![[basics, own, selection, views].concat(), [general, moving, signs(theme)].concat()]
        } else {
            vec![[basics, own, selection, general, views, moving, signs(theme)].concat()]
        }
    }
}

fn section(theme: &Theme, title: &'static str, rows: &[Binding<Action>]) -> Vec<Line<'static>> {
    if rows.is_empty() {
        return Vec::new();
    }
    let mut text = vec![Line::styled(title, theme.strong)];
    for row in rows {
        let keys = if row.keys.is_empty() { ":".into() } else { row.keys.join(" ") };
        text.push(Line::from(vec![Span::styled(format!("{keys:>11}  "), theme.key), row.description().into()]));
    }
    text.push(Line::default());
    text
}

fn signs(theme: &Theme) -> Vec<Line<'static>> {
    let signs = [
        (theme.mark(Level::Error), "An error, here or in the branch"),
        (theme.mark(Level::Warning), "A warning"),
        (theme.mark(Level::Info), "Worth knowing, and no fault"),
        (Span::styled("↓", theme.warning), "The link could be wider or faster"),
    ];
    let mut text = vec![Line::styled("Signs", theme.strong)];
    for (sign, meaning) in signs {
        text.push(Line::from(vec![" ".repeat(10).into(), sign, "  ".into(), meaning.into()]));
    }
    text.push(Line::default());
    text
}

impl Keys for Help {
    type Action = ();
    const KEYS: &[Binding<()>] = &[bind((), &["esc", "?", "q", "enter"], "close", "Close the help")];

    fn act(&mut self, (): (), cx: &mut Context) {
        cx.close_dialog();
    }
}

impl View for Help {
    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let columns = self.columns(theme, area.width);
        // Each column ends with a blank line, which is not shown.
        let height = columns.iter().map(Vec::len).max().unwrap_or(1) - 1;
        let title = if height + 2 > area.height.into() { "Keys (↓ for more)" } else { "Keys" };
        let area = popup(frame, area, theme, title, (COLUMN_WIDTH * to_cells(columns.len()), height));
        let top = self.cursor.scroll(unpadded(area), height).start;
        self.cursor.scrollbar(frame, theme, height);
        let places = Layout::horizontal(vec![Constraint::Fill(1); columns.len()]).split(area);
        for (column, mut place) in columns.into_iter().zip(places.iter().copied()) {
            lines(frame, &mut place, column.into_iter().skip(top));
        }
    }
}
