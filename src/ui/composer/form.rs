//! A record's fields to fill in, with completions from the fabric and the equivalent command lines.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use tui_input::Input;

use crate::api::sa::{Completion, Problem, Query, Question};
use crate::types::name::printable;
use crate::ui::convert::to_cells;
use crate::ui::keys::Motion;
use crate::ui::state::State;
use crate::ui::theme::Theme;
use crate::ui::widgets::{Column, Cursor, field, lines, listing, padded, pane, table, take_rows, wrap};

const MAX_COMPLETIONS: usize = 50;

pub struct Form {
    pub question: Question,
    /// The text of the selected field.
    pub input: Input,
    /// The fields that Enter leads through before it asks.
    needs: &'static [&'static str],
    cursor: Cursor,
    completions: Vec<Completion>,
    /// The one that Tab has put in the field.
    taken: Option<usize>,
    compiled: Result<Query, Problem>,
}

impl Form {
    pub fn new(question: Question, needs: &'static [&'static str], state: &State) -> Self {
        let mut form = Self {
            compiled: question.compile(&state.fabric),
            question,
            input: Input::default(),
            needs,
            cursor: Cursor::default(),
            completions: Vec::new(),
            taken: None,
        };
        form.select(form.first_needed().unwrap_or(0), state);
        form
    }

    pub fn is_complete(&self) -> bool {
        self.first_needed().is_none()
    }

    fn first_needed(&self) -> Option<usize> {
        self.question.terms.iter().position(|(input, text)| self.needs.contains(&input.name) && text.trim().is_empty())
    }

    fn select(&mut self, index: usize, state: &State) {
        self.cursor.follow(self.question.terms.len(), Some(index));
        if let Some((_, text)) = self.question.terms.get(self.cursor.index()) {
            self.input = text.as_str().into();
            self.edited(state);
        }
    }

    pub fn go(&mut self, motion: Motion, state: &State) {
        self.cursor.go(motion);
        self.select(self.cursor.index(), state);
    }

    pub fn edited(&mut self, state: &State) {
        let Some((input, _)) = self.question.terms.get(self.cursor.index()) else { return };
        self.completions = input.complete(self.input.value(), &state.fabric, MAX_COMPLETIONS);
        self.taken = None;
        self.compile(state);
    }

    /// Copies the selected field's text into the question, and checks the whole.
    fn compile(&mut self, state: &State) {
        if let Some((_, text)) = self.question.terms.get_mut(self.cursor.index()) {
            *text = self.input.value().into();
        }
        self.compiled = self.question.compile(&state.fabric);
    }

    /// Puts the next completion in the field. If none would change it, goes to the next field.
    pub fn complete(&mut self, state: &State) {
        let has_nothing_new = match &self.completions[..] {
            [] => true,
            [only] => only.text == self.input.value(),
            _ => false,
        };
        if has_nothing_new {
            let next_field = (self.cursor.index() + 1) % self.question.terms.len().max(1);
            return self.select(next_field, state);
        }
        let next = self.taken.map_or(0, |taken| taken + 1) % self.completions.len();
        self.input = self.completions[next].text.as_str().into();
        self.taken = Some(next);
        self.compile(state);
    }

    /// The question, once it is whole and right. Until then this moves to what is missing or wrong.
    pub fn submit(&mut self, state: &State) -> Option<Question> {
        self.compile(state);
        if self.is_unfinished() {
            self.complete(state);
        }
        match (self.first_needed(), &self.compiled) {
            (_, Err(_)) => self.point_at_problem(state),
            (Some(needed), _) => self.select(needed, state),
            (None, Ok(_)) => return Some(self.question.clone()),
        }
        None
    }

    /// Whether the selected field is wrong as it stands, and a completion would put it right.
    fn is_unfinished(&self) -> bool {
        let typed = self.taken.is_none() && !self.input.value().trim().is_empty();
        typed && self.problem_row() == Some(self.cursor.index()) && !self.completions.is_empty()
    }

    fn problem_row(&self) -> Option<usize> {
        let problem = self.compiled.as_ref().err()?;
        self.question.terms.iter().position(|(input, _)| input.name == problem.field)
    }

    pub fn point_at_problem(&mut self, state: &State) {
        if let Some(row) = self.problem_row() {
            self.select(row, state);
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let width = area.width.saturating_sub(4);
        let mut commands = command_lines(theme, &self.question, self.compiled.as_ref().ok(), width);
        if let Err(problem) = &self.compiled
            && !self.is_unfinished()
        {
            // Any further lines list candidates, which the completions show already.
            let problem = problem.to_string();
            let first_line = problem.lines().next().unwrap_or_default();
            commands.extend(wrap(&format!("✗ {}", printable(first_line)), width, theme.bad));
        }
        let height = Constraint::Length(to_cells(commands.len().clamp(2, 6)) + 2);
        let [top, foot] = area.layout(&Layout::vertical([Constraint::Fill(1), height]));
        let left = Constraint::Length((top.width / 2).min(64));
        let [left, right] = top.layout(&Layout::horizontal([left, Constraint::Fill(1)]));
        self.draw_fields(frame, left, theme);
        self.draw_completions(frame, right, theme);
        let mask = self.compiled.as_ref().map(|query| format!("mask {:#x}", query.mask.0)).unwrap_or_default();
        let foot = pane(frame, foot, theme, "The same from a shell", &mask);
        lines(frame, &mut padded(foot), commands);
    }

    fn draw_fields(&mut self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let terms = &self.question.terms;
        let wrong = if self.is_unfinished() { None } else { self.problem_row() };
        let area = pane(frame, area, theme, self.question.record.aliases[1], "↑↓ field");
        let widest = terms.iter().map(|(input, _)| to_cells(input.name.len())).max().unwrap_or(0).min(area.width / 2);
        let columns = [Column::left("", widest), Column::left("", area.width.saturating_sub(widest + 3))];
        let empty = |name| if self.needs.contains(&name) { "needed" } else { "any" };
        table(frame, area, theme, &columns, &mut self.cursor, terms.len(), |row| {
            let (input, text) = &terms[row];
            let value = match text.as_str() {
                "" => Line::styled(empty(input.name), theme.faint),
                text => Line::styled(printable(text), theme.strong),
            };
            vec![Line::styled(input.name, if wrong == Some(row) { theme.bad } else { theme.text }), value]
        });
        if let Some(row) = self.cursor.visible().position(|row| row == self.cursor.index()) {
            let width = area.width.saturating_sub(widest + 3);
            let place = Rect { x: area.x + widest + 2, y: area.y + to_cells(row), width, height: 1 }.intersection(area);
            frame.render_widget(ratatui::widgets::Clear, place);
            field(frame, place, theme, &self.input, empty(terms[self.cursor.index()].0.name), true);
        }
    }

    fn draw_completions(&self, frame: &mut Frame, area: Rect, theme: &Theme) {
        let Some((input, _)) = self.question.terms.get(self.cursor.index()) else { return };
        let mut area = pane(frame, area, theme, input.name, if self.completions.is_empty() { "" } else { "tab" });
        let hint = wrap(&input.hint(), area.width.saturating_sub(2), theme.dim);
        lines(frame, &mut padded(take_rows(&mut area, hint.len() + 1)), hint);
        let next = self.taken.or(self.is_unfinished().then_some(0));
        let first = next.unwrap_or(0).saturating_sub(usize::from(area.height.saturating_sub(1)));
        let longest = self.completions.iter().map(|completion| completion.text.len()).max();
        let widest = longest.unwrap_or(0).min(usize::from(area.width) * 2 / 3);
        let columns = [Column::left("", to_cells(widest) + 2), Column::left("", 9).up_to(60)];
        let rows = self.completions.iter().enumerate().skip(first).map(|(index, Completion { text, about })| {
            let is_next = next == Some(index);
            let mark = if is_next { "›" } else { " " };
            let style = if is_next { theme.key } else { theme.text };
            vec![Line::styled(format!("{mark} {}", printable(text)), style), Line::styled(about, theme.dim)]
        });
        listing(frame, area, theme, &columns, rows);
    }
}

/// The `fabtop query` line, and saquery's once the question is right.
pub fn command_lines(theme: &Theme, question: &Question, query: Option<&Query>, width: u16) -> Vec<Line<'static>> {
    let mut lines = wrap(&question.command_line(), width, theme.strong);
    match query.map(Query::saquery_line) {
        Some(Some(line)) => lines.extend(wrap(&line, width, theme.text)),
        Some(None) => lines.push(Span::styled("saquery cannot ask this", theme.faint).into()),
        None => {}
    }
    lines
}
