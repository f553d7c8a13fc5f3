//! The table of actions, to read.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::api::control;
use crate::model::event::Level;
use crate::ui::context::Context;
use crate::ui::keys::{self, Action, Binding, bind};
use crate::ui::scene::Scene;
use crate::ui::theme::Theme;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, lines, popup, unpadded};

const COLUMN_WIDTH: u16 = 58;
/// What the first page must hold, however small the screen.
const BASICS: [Action; 8] = {
    use Action::*;
    [NextTab, Find, Inspect, Back, Sweep, Port(control::Action::Reset), Palette, Quit]
};

pub struct Help {
    /// The rows of the view beneath.
    own: Vec<Binding<Action>>,
    cursor: Cursor,
}

impl Help {
    pub fn new(own: Vec<Binding<Action>>) -> Self {
        Self { own, cursor: Cursor::default() }
    }
}

fn section(theme: &Theme, title: &'static str, rows: &[Binding<Action>]) -> Vec<Line<'static>> {
    let entries = rows.iter().map(|row| {
        let keys = if row.keys.is_empty() { ":".into() } else { row.keys.join(" ") };
        Line::from(vec![Span::styled(format!("{keys:>11}  "), theme.key), row.help.into()])
    });
    let heading = Line::styled(title, theme.strong);
    if rows.is_empty() { Vec::new() } else { [heading].into_iter().chain(entries).chain([Line::default()]).collect() }
}

fn signs(theme: &Theme) -> Vec<Line<'static>> {
    let signs = [
        (theme.mark(Level::Error), "An error, here or in the branch"),
        (theme.mark(Level::Warning), "A warning"),
        (theme.mark(Level::Info), "Worth knowing, and no fault"),
        (Span::styled("↓", theme.warning), "The link could be wider or faster"),
    ];
    let entries =
        signs.map(|(sign, meaning)| Line::from(vec![" ".repeat(10).into(), sign, "  ".into(), meaning.into()]));
    [Line::styled("Signs", theme.strong)].into_iter().chain(entries).chain([Line::default()]).collect()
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

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let [selection, general, views, moving] = keys::TABLE.map(|part| section(theme, part.title, part.rows));
        let rows = keys::TABLE.iter().flat_map(|part| part.rows);
        let basics: Vec<_> =
            BASICS.iter().filter_map(|&it| rows.clone().find(|row| row.action == it)).copied().collect();
        let own = [section(theme, "To begin with", &basics), section(theme, "This view", &self.own)].concat();
        let moving = [moving, signs(theme)].concat();
        let columns = match area.width >= 2 * COLUMN_WIDTH + 4 {
            true => vec![[own, selection, views].concat(), [general, moving].concat()],
            false => vec![[own, selection, general, views, moving].concat()],
        };
        let height = columns.iter().map(Vec::len).max().unwrap_or(1) - 1;
        let title = if height + 2 > area.height.into() { "Keys (↓ for more)" } else { "Keys" };
        let area = popup(frame, area, theme, title, (COLUMN_WIDTH * columns.len() as u16, height));
        let top = self.cursor.scroll(unpadded(area), height).start;
        self.cursor.scrollbar(frame, theme, height);
        let places = Layout::horizontal(vec![Constraint::Fill(1); columns.len()]).split(area);
        for (column, mut place) in columns.into_iter().zip(places.iter().copied()) {
            lines(frame, &mut place, column.into_iter().skip(top));
        }
    }
}
