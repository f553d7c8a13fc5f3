//! The latest sweeps, and for the selected one how long each stage took and what it did.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::{ManagerView, SWEEPS};
use crate::api::status::SweepReport;
use crate::model::event::Level;
use crate::types::name::printable;
use crate::ui::convert::whole;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::views::parts::take_last_rows;
use crate::ui::widgets::{Column, lines, listing, padded, pane, placeholder, table, wrap};

const COLUMNS: [Column; 7] = [
    Column::right("#", 4),
    Column::left("Started", 8),
    Column::left("Reason", 18).up_to(28),
    Column::left("Kind", 17).optional(1),
    Column::right("Took", 8),
    Column::right("Packets", 9),
    Column::left("Outcome", 20).up_to(60).optional(2),
];
/// A row for each stage, with a header and borders.
const DETAIL_HEIGHT: usize = 13;
/// The width of a stage's name and figures, beside its bar.
const STAGE_FIGURES: u16 = 37;

impl ManagerView {
    pub(super) fn draw_sweeps(&mut self, frame: &mut Frame, mut area: Rect, state: &State, titles: &[(usize, &str)]) {
        let State { theme, status, .. } = state;
        if !state.zoomed
            && let Some(sweep) = self.selected_sweep()
        {
            let height = DETAIL_HEIGHT.min(usize::from(area.height).saturating_sub(4));
            draw_detail(frame, take_last_rows(&mut area, height), state, sweep);
        }
        let note = match (status.progress, &status.last_sweep) {
            _ if state.past.is_some() => "not of the past".into(),
            (Some(running), _) => format!("sweeping: {}", running.stage),
            (_, Some(last)) => {
                format!("{} so far", text::plural(usize::try_from(last.number).unwrap_or(usize::MAX), "sweep"))
            }
            _ => String::new(),
        };
        let area = self.panes.open(frame, area, theme, SWEEPS, titles, &note);
        if self.sweeps.is_empty() {
            return placeholder(frame, area, theme.dim, &self.why_empty("sweep"));
        }
        table(frame, area, theme, &COLUMNS, &mut self.panes.cursors[SWEEPS], self.sweeps.len(), |index| {
            let sweep = &self.sweeps[index];
            let done = sweep.done.iter().map(|(what, count)| format!("{what} {}", text::count(*count)));
            let outcome = match sweep.problems.len() {
                0 => Line::styled(printable(&done.collect::<Vec<_>>().join(", ")).into_owned(), theme.dim),
                problems => Line::styled(text::plural(problems, "problem"), theme.warning),
            };
            let mut reason = Line::default();
            if !sweep.problems.is_empty() {
                reason.extend([theme.mark(Level::Warning), " ".into()]);
            }
            reason.push_span(printable(&sweep.reason));
            vec![
                Line::styled(sweep.number.to_string(), theme.dim),
                text::clock(sweep.started).into(),
                reason,
                kind(sweep).into(),
                text::took(sweep.took).into(),
                text::count(sweep.packets()).into(),
                outcome,
            ]
        });
    }

    pub(super) fn why_empty(&self, noun: &str) -> String {
        match self.stats.failure() {
            Some(failure) => format!("The engine did not answer: {failure}"),
            None if self.filter.trim().is_empty() => format!("No {noun} yet"),
            None => format!("No {noun} matches"),
        }
    }
}

fn kind(sweep: &SweepReport) -> String {
    let extent = if sweep.full { "full" } else { "light" };
    let effect = if sweep.configured { "configures" } else { "reads only" };
    format!("{extent}, {effect}")
}

/// The report with its stages, on one line.
pub fn in_words(sweep: &SweepReport) -> String {
    let stages: Vec<_> =
        sweep.stages.iter().map(|timed| format!("{} {}", timed.stage, text::took(timed.took))).collect();
    format!("{sweep}; {}", stages.join(", "))
}

fn draw_detail(frame: &mut Frame, area: Rect, state: &State, sweep: &SweepReport) {
    let theme = &state.theme;
    let title = format!("Sweep {}: {}", sweep.number, printable(&sweep.reason));
    let inside = pane(frame, area, theme, &title, &text::took(sweep.took));
    let [stages, outcome] = inside.layout(&Layout::horizontal([Constraint::Fill(5), Constraint::Fill(3)]));
    draw_stages(frame, stages, &state.theme, sweep);
    draw_outcome(frame, padded(outcome), &state.theme, sweep);
}

/// A bar for each stage, which begins where the one before it ended.
fn draw_stages(frame: &mut Frame, area: Rect, theme: &Theme, sweep: &SweepReport) {
    let width = area.width.saturating_sub(STAGE_FIGURES).max(1);
    let total = sweep.stages.iter().map(|stage| stage.took.as_secs_f64()).sum::<f64>().max(f64::MIN_POSITIVE);
    let cell = |seconds: f64| whole(seconds / total * f64::from(width)).min(width.into());
    let mut elapsed = 0.0;
    let rows = sweep.stages.iter().map(|stage| {
        let first = cell(elapsed);
        elapsed += stage.took.as_secs_f64();
        let last = cell(elapsed);
        let bar = if last > first { "■".repeat(last - first) } else { "▪".into() };
        vec![
            stage.stage.to_string().into(),
            text::took(stage.took).into(),
            Line::styled(text::count(stage.packets), if stage.packets == 0 { theme.dim } else { theme.text }),
            Line::styled(" ".repeat(first.min(usize::from(width) - 1)) + &bar, theme.accent),
        ]
    });
    let columns =
        [Column::left("Stage", 15), Column::right("Took", 8), Column::right("Packets", 9), Column::left("", width)];
    listing(frame, area, theme, &columns, rows);
}

fn draw_outcome(frame: &mut Frame, mut area: Rect, theme: &Theme, sweep: &SweepReport) {
    let mut words = vec![Line::styled("What it did", theme.dim)];
    let figures = sweep.done.iter().map(|(_, count)| text::count(*count).len()).max().unwrap_or(0);
    words.extend(sweep.done.iter().map(|(what, count)| {
        let count = Span::styled(format!("{:>figures$} ", text::count(*count)), theme.strong);
        Line::from(vec![count, what.to_string().into()])
    }));
    if sweep.done.is_empty() {
        let nothing = if sweep.configured { "Nothing needed setting." } else { "It read the fabric and set nothing." };
        words.extend(wrap(nothing, area.width, theme.text));
    }
    let problems = sweep.problems.iter().take(area.height.into());
    words.extend(
        problems.flat_map(|problem| wrap(&format!("▲ {}", printable(&problem.to_string())), area.width, theme.warning)),
    );
    lines(frame, &mut area, words);
}
