//! Asking a device itself: a form for whom and what, and then its answer.

use std::sync::Arc;
use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use tui_input::Input;

use super::menu::unambiguous_name;
use crate::api::device::{Attribute, Get, Table, Target};
use crate::api::sa::{Completion, complete_port, shell_quoted};
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::{Context, Effect};
use crate::ui::convert::to_cells;
use crate::ui::keys::Motion;
use crate::ui::remote::{Remote, on_worker_thread};
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::widgets::{Column, Cursor, labelled_field, lines, padded, pane, placeholder, table, wrap};

const MAX_COMPLETIONS: usize = 50;
const EXAMPLE: &str = "NODE or NODE:PORT, by name, LID or GUID; or a route such as 0,1,17";

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Ask,
    Complete,
    Leave,
    Edit,
    Again,
}

#[derive(Default)]
pub struct DeviceQuery {
    target: Input,
    /// The name in the field was offered and not typed, so the first letter replaces it.
    offered: Option<String>,
    completions: Vec<Completion>,
    /// The one that Tab has put in the field.
    taken: Option<usize>,
    problem: Option<String>,
    attributes: Cursor,
    /// It lies over the form.
    answer: Option<Answer>,
}

#[derive(Default)]
struct Answer {
    reading: Remote<Arc<Sheet>>,
    filter: String,
    /// The rows that pass it.
    shown: Vec<usize>,
    cursor: Cursor,
}

/// A reading as text.
struct Sheet {
    port: PortId,
    time: SystemTime,
    columns: Vec<String>,
    widths: Vec<u16>,
    rows: Vec<Vec<String>>,
}

impl Sheet {
    fn new(port: PortId, Table { columns, rows }: Table) -> Self {
        let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(ToString::to_string).collect()).collect();
        let widest = |column: usize| rows.iter().map(|row| row[column].len()).fold(columns[column].len(), usize::max);
        let widths = (0..columns.len()).map(|column| to_cells(widest(column))).collect();
        Self { port, time: SystemTime::now(), columns, widths, rows }
    }

    /// A word is looked for in every cell. `COLUMN=VALUE` wants that cell exactly.
    fn matches(&self, row: &[String], word: &str) -> bool {
        match word.split_once('=') {
            Some((name, value)) => {
                let mut cells = self.columns.iter().zip(row);
                value.is_empty() || cells.any(|(column, cell)| column == name && cell.eq_ignore_ascii_case(value))
            }
            None => row.iter().any(|cell| text::contains(cell, word)),
        }
    }
}

impl Answer {
    fn apply_filter(&mut self) {
        let Some(sheet) = self.reading.get() else { return };
        let passes = |&row: &usize| self.filter.split_whitespace().all(|word| sheet.matches(&sheet.rows[row], word));
        self.shown = (0..sheet.rows.len()).filter(passes).collect();
        self.cursor.follow(self.shown.len(), None);
    }
}

impl DeviceQuery {
    /// It starts from the port that was last selected, in any view.
    pub fn new(state: &State) -> Self {
        let selected = state.last_port.and_then(|id| state.fabric.find(id));
        let offered = selected.map(|at| unambiguous_name(&state.fabric, at));
        Self { target: offered.clone().unwrap_or_default().into(), offered, ..Self::default() }
    }

    pub fn offers(&self, key: Key) -> bool {
        match (key, &self.answer) {
            (Key::Ask | Key::Complete | Key::Leave, answer) => answer.is_none(),
            (Key::Edit, Some(answer)) => answer.filter.is_empty(),
            (Key::Edit | Key::Again, answer) => answer.is_some(),
        }
    }

    pub fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Ask | Key::Again => self.ask(cx),
            Key::Complete => self.complete(),
            Key::Edit => self.answer = None,
            Key::Leave => {}
        }
    }

    fn attribute(&self) -> Attribute {
        Attribute::ALL[self.attributes.index().min(Attribute::ALL.len() - 1)]
    }

    fn complete(&mut self) {
        if self.completions.is_empty() {
            return;
        }
        let next = self.taken.map_or(0, |taken| taken + 1) % self.completions.len();
        self.target = self.completions[next].text.as_str().into();
        self.taken = Some(next);
        self.problem = None;
    }

    fn ask(&mut self, cx: &mut Context) {
        let fabric = cx.state.fabric.clone();
        let target = match Target::parse(self.target.value(), &fabric) {
            Ok(target) => target,
            Err(why) => {
                // Any further lines list candidates, which the completions show already.
                self.problem = why.lines().next().map(text::capitalised);
                self.answer = None;
                return;
            }
        };
        if self.answer.is_none() {
            cx.effects.push_back(Effect::SetFilter(String::new()));
        }
        self.offered = None;
        let get = Get { attribute: self.attribute(), target };
        let engine = cx.engine.clone();
        self.answer.get_or_insert_default().reading.start(cx, async move {
            let reading = engine.ask(get).await?;
            on_worker_thread(move || Arc::new(Sheet::new(reading.port, reading.content.to_table(&fabric)))).await
        });
    }

    pub fn update(&mut self, cx: &mut Context) {
        if let Some(answer) = &mut self.answer
            && answer.reading.receive(cx)
        {
            answer.apply_filter();
        }
    }

    pub fn cursor(&mut self) -> &mut Cursor {
        self.answer.as_mut().map_or(&mut self.attributes, |answer| &mut answer.cursor)
    }

    pub fn go(&mut self, motion: Motion) {
        self.cursor().go(motion);
    }

    pub fn field(&mut self) -> Option<&mut Input> {
        self.answer.is_none().then_some(&mut self.target)
    }

    pub fn edited(&mut self, state: &State) {
        if let Some(offered) = self.offered.take()
            && let Some(typed) = self.target.value().strip_prefix(&offered)
        {
            self.target = typed.to_owned().into();
        }
        self.completions = complete_port(&state.fabric, self.target.value(), MAX_COMPLETIONS);
        self.taken = None;
        self.problem = None;
    }

    pub fn port(&self) -> Option<PortId> {
        Some(self.answer.as_ref()?.reading.get()?.port)
    }

    fn command_line(&self) -> String {
        format!("fabtop get {} {}", self.attribute().name(), shell_quoted(self.target.value().trim()))
    }

    /// The command line, and the rows on show with tabs between their cells.
    pub fn text_to_copy(&self) -> Option<String> {
        let answer = self.answer.as_ref()?;
        let sheet = answer.reading.get()?;
        let rows = answer.shown.iter().map(|&row| sheet.rows[row].join("\t"));
        Some([self.command_line(), sheet.columns.join("\t")].into_iter().chain(rows).collect::<Vec<_>>().join("\n"))
    }

    pub fn filter_examples(&self) -> Option<&'static str> {
        self.answer.as_ref().map(|_| "words in any column, or COLUMN=VALUE such as port=7")
    }

    pub fn set_filter(&mut self, text: &str) {
        if let Some(answer) = &mut self.answer {
            answer.filter = text.trim().to_lowercase();
            answer.apply_filter();
        }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let command_line = self.command_line();
        match &mut self.answer {
            Some(answer) => draw_answer(frame, area, state, answer, &command_line),
            None => self.draw_form(frame, area, state),
        }
    }

    fn draw_form(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let [top, list] = area.layout(&Layout::vertical([Constraint::Length(5), Constraint::Fill(1)]));
        let mut top = padded(pane(frame, top, theme, "Ask a device", "it answers itself, and not the SA"));
        labelled_field(frame, &mut top, theme, "Device", EXAMPLE, &self.target, true);
        let remark = match &self.problem {
            Some(why) => wrap(&format!("✗ {}", printable(why)), top.width, theme.bad),
            None => {
                let rest = self.completions.iter().skip(self.taken.map_or(0, |taken| taken + 1));
                let names: Vec<&str> = rest.map(|completion| completion.text.as_str()).collect();
                wrap(&printable(&names.join(" · ")), top.width, theme.dim)
            }
        };
        lines(frame, &mut top, remark);

        let list = pane(frame, list, theme, "Attribute", "↑↓");
        let columns = [Column::left("", 10), Column::left("", 20).up_to(60)];
        table(frame, list, theme, &columns, &mut self.attributes, Attribute::ALL.len(), |row| {
            let attribute = Attribute::ALL[row];
            vec![attribute.name().into(), Line::styled(attribute.about(), theme.dim)]
        });
    }
}

fn draw_answer(frame: &mut Frame, area: Rect, state: &State, answer: &mut Answer, command_line: &str) {
    let theme = &state.theme;
    let note = match answer.reading.get() {
        _ if answer.reading.is_waiting() => "asking…".into(),
        Some(sheet) => format!("{} at {}", text::plural(answer.shown.len(), "row"), text::clock(sheet.time)),
        None => String::new(),
    };
    let area = pane(frame, area, theme, command_line, &note);
    if let Some(failure) = answer.reading.failure() {
        return placeholder(frame, area, theme.warning, &printable(&text::capitalised(&failure.to_string())));
    }
    let Some(sheet) = answer.reading.get() else { return };
    if answer.shown.is_empty() {
        let why = if sheet.rows.is_empty() { "The table is empty" } else { "No row passes the filter" };
        return placeholder(frame, area, theme.dim, why);
    }
    let column = |index: usize| {
        let width = sheet.widths[index];
        // Only the last column holds names, which may be cut.
        let least = if index + 1 == sheet.columns.len() { width.min(12) } else { width };
        Column::left(&sheet.columns[index], least).up_to(width)
    };
    let columns: Vec<Column> = (0..sheet.columns.len()).map(column).collect();
    table(frame, area, theme, &columns, &mut answer.cursor, answer.shown.len(), |row| {
        sheet.rows[answer.shown[row]].iter().map(|cell| Line::raw(cell.as_str())).collect()
    });
}
