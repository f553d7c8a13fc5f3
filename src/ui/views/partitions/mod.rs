//! The Partitions view: partitions and multicast groups with their members, the ports that differ from the config, and
//! the joins that are refused.

mod rows;

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;

use super::parts::{Panes, explain_no_fabric, take_last_rows};
use crate::api::partitions::{ReadPartitions, Report, refused_joins};
use crate::types::name::printable;
use crate::types::{PortId, SmState};
use crate::ui::context::Context;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::{Remote, replace_large};
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, clip, lines, padded, pane, placeholder, table, take_rows, wrap};
use rows::{Row, Rows};

const PARTITIONS: usize = 0;
const GROUPS: usize = 1;
const DIFFERENCES: usize = 2;
const REFUSED: usize = 3;
/// Beneath the first two.
const MEMBERS: usize = 4;
const LIST_COUNT: usize = 4;

const COLUMNS: [&[Column]; LIST_COUNT] = [
    &[
        Column::left("P_Key", 6),
        Column::left("Name", 17).up_to(40),
        Column::right("Full", 6),
        Column::right("Limited", 7),
        Column::right("Absent", 6),
        Column::right("Groups", 6),
        Column::right("Differ", 6),
    ],
    &[
        Column::left("Group", 26).up_to(39),
        Column::left("MLID", 6).optional(2),
        Column::left("Partition", 16).up_to(40).keeping_end(),
        Column::left("Purpose", 15).optional(1),
        Column::right("Members", 7),
    ],
    &[Column::left("Port", 18).up_to(40), Column::left("Difference", 57).up_to(120)],
    &[Column::left("", 20).up_to(250)],
];
/// Each line of a summary is cut to this many rows, so that the members still show.
const SUMMARY_ROWS: usize = 2;

#[derive(Default)]
pub struct PartitionsView {
    reading: Remote<Arc<Report>>,
    /// The tables are read when the view is first shown, and after that only on request.
    has_asked: bool,
    filter: String,
    rows_are_stale: bool,
    making_rows: Remote<Rows>,
    rows: Rows,
    refused: Vec<Row>,
    /// The one that is on show.
    list: usize,
    panes: Panes<5>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Members,
    Back,
    NextList,
    Again,
}

impl Keys for PartitionsView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Members, &["enter"], "members", "Go through its members"),
        bind(Key::Back, &["esc"], "back", "Go back to the list"),
        bind(Key::NextList, &["→", "l"], "next list", "Go to the next list"),
        bind(Key::Again, &["a"], "read again", "Read the P_Key tables and the groups again"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Members => self.panes.focus != MEMBERS && self.selected().is_some_and(|row| !row.members.is_empty()),
            Key::Back => self.panes.focus == MEMBERS,
            Key::NextList | Key::Again => true,
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Members => self.panes.focus = MEMBERS,
            Key::Back => self.panes.focus = self.list,
            Key::NextList => self.go(Motion::Right, cx),
            Key::Again => self.has_asked = false,
        }
    }
}

impl PartitionsView {
    fn selected(&self) -> Option<&Row> {
        listed(&self.rows, &self.refused, self.list).get(self.panes.cursors[self.list].index())
    }

    fn note(&self) -> String {
        match self.reading.get() {
            _ if self.reading.is_waiting() => "reading…".into(),
            Some(report) => format!("at {}", text::clock(report.time)),
            None => String::new(),
        }
    }

    fn why_empty(&self, state: &State) -> String {
        let is_filtered = !self.filter.is_empty();
        match (self.list, self.reading.get(), self.reading.failure()) {
            (REFUSED, ..) if state.status.sm != Some(SmState::MASTER) => {
                "Only the master knows of refused joins".into()
            }
            (REFUSED, ..) if !is_filtered => "No join has been refused in the last ten minutes".into(),
            (_, _, Some(failure)) => text::capitalised(&failure.to_string()),
            (_, None, _) => "Reading each port's P_Key table…".into(),
            _ if is_filtered => "Nothing passes the filter".into(),
            (DIFFERENCES, Some(report), _) => report.why_no_difference(),
            (GROUPS, Some(report), _) if report.groups_gap.is_none() => "There is no multicast group".into(),
            _ => "None could be read".into(),
        }
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let counted = |title, count| if count == 0 { String::from(title) } else { format!("{title} ({count})") };
        let differences = counted("Differences", self.rows.differences.len());
        let refused = counted("Refused joins", self.refused.len());
        let titles = [(PARTITIONS, "Partitions"), (GROUPS, "Groups"), (DIFFERENCES, &differences), (REFUSED, &refused)];
        let note = self.note();
        let area = self.panes.open(frame, area, theme, self.list, &titles, &note);
        let rows = listed(&self.rows, &self.refused, self.list);
        if rows.is_empty() {
            return placeholder(frame, area, theme.dim, &printable(&self.why_empty(state)));
        }
        table(frame, area, theme, COLUMNS[self.list], &mut self.panes.cursors[self.list], rows.len(), |index| {
            let style = if rows[index].is_wrong { theme.warning } else { theme.text };
            rows[index].cells.iter().map(|cell| Line::styled(cell.as_str(), style)).collect()
        });
    }

    fn draw_members(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let selected = self.panes.cursors[self.list].index();
        let Some(row) = listed(&self.rows, &self.refused, self.list).get(selected) else { return };
        let note = text::plural(row.members.len(), "port");
        let mut area = self.panes.open(frame, area, theme, MEMBERS, &[(MEMBERS, &row.title)], &note);
        let width = padded(area).width;
        for summary in &row.summary {
            let mut wrapped = wrap(summary, width, theme.strong);
            if wrapped.len() > SUMMARY_ROWS {
                let rest: String = wrapped.drain(SUMMARY_ROWS - 1..).map(|line| format!("{line} ")).collect();
                wrapped.push(clip(Line::styled(rest, theme.strong), width.into()));
            }
            lines(frame, &mut padded(take_rows(&mut area, wrapped.len())), wrapped);
        }
        let columns = [Column::left("", 24).up_to(60), Column::left("", 18), Column::left("", 10)];
        table(frame, area, theme, &columns, &mut self.panes.cursors[MEMBERS], row.members.len(), |index| {
            let member = &row.members[index];
            vec![
                Line::raw(member.label.as_str()),
                Line::styled(member.guid.as_str(), theme.dim),
                Line::raw(member.role.as_str()),
            ]
        });
    }
}

fn listed<'a>(rows: &'a Rows, refused: &'a [Row], list: usize) -> &'a [Row] {
    match list {
        PARTITIONS => &rows.partitions,
        GROUPS => &rows.groups,
        DIFFERENCES => &rows.differences,
        _ => refused,
    }
}

fn refused_rows(state: &State, filter: &str) -> Vec<Row> {
    let refusals = refused_joins(&state.status).filter(|refusal| text::contains_all(&refusal.message, filter));
    let rows = refusals.map(|refusal| {
        let title = printable(&refusal.message).into_owned();
        Row {
            cells: vec![title.clone()],
            title,
            port: refusal.ports.first().copied(),
            is_wrong: true,
            ..Row::default()
        }
    });
    rows.collect()
}

impl View for PartitionsView {
    fn update(&mut self, cx: &mut Context) {
        if !self.has_asked && !cx.state.fabric.is_empty() {
            self.has_asked = true;
            let engine = cx.engine.clone();
            self.reading.start(cx, async move { engine.ask(ReadPartitions).await.map(Arc::new) });
        }
        if self.reading.receive(cx) | std::mem::take(&mut self.rows_are_stale) {
            let report = self.reading.get().cloned();
            let fabric = cx.state.fabric.clone();
            let filter = self.filter.clone();
            self.making_rows
                .compute(cx, move || report.map(|report| Rows::new(&report, &fabric, &filter)).unwrap_or_default());
        }
        if let Some(Ok(rows)) = self.making_rows.take(cx) {
            replace_large(&mut self.rows, rows);
        }
        self.refused = refused_rows(&cx.state, &self.filter);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        if explain_no_fabric(frame, area, state, "Partitions") {
            return;
        }
        let theme = &state.theme;
        let width = padded(area).width;
        let mut caveats = self.reading.get().map(|report| report.caveats(&state.fabric)).unwrap_or_default();
        if state.past.is_some() {
            caveats.push("partitions have no history: this is the present".into());
        }
        for caveat in caveats {
            let wrapped = wrap(&format!("▲ {}", printable(&text::capitalised(&caveat))), width, theme.warning);
            lines(frame, &mut padded(take_rows(&mut area, wrapped.len())), wrapped);
        }
        let Some(selected) = self.selected() else { return self.draw_list(frame, area, state) };
        if self.list >= DIFFERENCES {
            let whole = wrap(&selected.title, width.saturating_sub(2), theme.text);
            let strip = pane(frame, take_last_rows(&mut area, whole.len() + 2), theme, "Selected", "");
            lines(frame, &mut padded(strip), whole);
            return self.draw_list(frame, area, state);
        }
        // The list has two borders and a header.
        let needed = listed(&self.rows, &self.refused, self.list).len() + 3;
        let most = if self.panes.focus == MEMBERS { 4 } else { usize::from(area.height / 2) };
        self.draw_list(frame, take_rows(&mut area, needed.min(most)), state);
        self.draw_members(frame, area, state);
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        let is_in_members = self.panes.focus == MEMBERS;
        match motion {
            Motion::Left => self.list = (self.list + LIST_COUNT - 1) % LIST_COUNT,
            Motion::Right => self.list = (self.list + 1) % LIST_COUNT,
            _ if is_in_members => return self.panes.go(motion),
            _ => self.panes.go(motion),
        }
        self.panes.focus = self.list;
        self.panes.cursors[MEMBERS].select(0);
    }

    fn click(&mut self, at: Position) -> bool {
        let was_selected = self.panes.click(at);
        // A list that is no longer drawn may still think that it is there.
        if self.panes.focus != MEMBERS || self.list >= DIFFERENCES {
            self.panes.focus = self.list;
        }
        was_selected
    }

    fn port(&self, _: &State) -> Option<PortId> {
        let row = self.selected()?;
        if self.panes.focus == MEMBERS { row.members.get(self.panes.index())?.port } else { row.port }
    }

    fn text_to_copy(&self, _: &State) -> Option<String> {
        if self.panes.focus == MEMBERS {
            return None;
        }
        let row = self.selected()?;
        Some([&row.title].into_iter().chain(&row.summary).cloned().collect::<Vec<_>>().join("\n"))
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a partition, a group or a member: storage, 0x0010, gpu017, limited")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter = text.trim().to_lowercase();
        self.rows_are_stale = true;
        Ok(())
    }
}
