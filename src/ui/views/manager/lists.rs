//! The SM's own counters, every SM on the fabric, and the links that are kept out of the routes.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::{COUNTERS, MANAGERS, ManagerView, QUARANTINE};
use crate::api::control::StatsRow;
use crate::types::SmState;
use crate::types::name::printable;
use crate::ui::state::State;
use crate::ui::views::parts::take_last_rows;
use crate::ui::widgets::{Column, lines, padded, placeholder, table, wrap};
use crate::ui::{cells, text};

/// With tabs between the columns, for a spreadsheet.
pub fn counters_as_text(rows: &[StatsRow]) -> String {
    let mut text = "group\tcounter\tthis sweep\tlast sweep\ttotal".to_owned();
    for StatsRow { group, name, this_sweep, last_sweep, total, .. } in rows {
        text += &format!("\n{}\t{}\t{this_sweep}\t{last_sweep}\t{total}", printable(group), printable(name));
    }
    text
}

impl ManagerView {
    pub(super) fn draw_counters(&mut self, frame: &mut Frame, area: Rect, state: &State, titles: &[(usize, &str)]) {
        let theme = &state.theme;
        let area = self.panes.open(frame, area, theme, COUNTERS, titles, "");
        if self.counters.is_empty() {
            return placeholder(frame, area, theme.dim, &self.why_empty("counter"));
        }
        let columns = [
            Column::left("Group", 14).optional(1),
            Column::left("Counter", 24).up_to(40),
            Column::right("This sweep", 10),
            Column::right("Last sweep", 10),
            Column::right("Total", 11).up_to(15),
        ];
        let mut group_above = None;
        table(frame, area, theme, &columns, &mut self.panes.cursors[COUNTERS], self.counters.len(), |index| {
            let row = &self.counters[index];
            let starts_group = group_above.replace(&row.group) != Some(&row.group);
            let group = if starts_group { &row.group } else { "" };
            let figure = |value| Line::styled(text::count(value), if value == 0 { theme.dim } else { theme.text });
            vec![
                Line::styled(printable(group), theme.accent),
                Line::raw(printable(&row.name)),
                figure(row.this_sweep),
                figure(row.last_sweep),
                figure(row.total),
            ]
        });
    }

    pub(super) fn draw_managers(&mut self, frame: &mut Frame, area: Rect, state: &State, titles: &[(usize, &str)]) {
        let State { theme, fabric, status, .. } = state;
        let mut area = self.panes.open(frame, area, theme, MANAGERS, titles, "");
        let role = match status.sm {
            Some(SmState::MASTER) => "fabtop is the master: its sweeps configure the fabric.".into(),
            Some(other) => format!("fabtop is an SM in the state {other}: it configures nothing until it is master."),
            None => "fabtop is an observer: its sweeps only read. With --sm it is a manager.".into(),
        };
        let role = wrap(&role, area.width.saturating_sub(2), theme.dim);
        lines(frame, &mut padded(take_last_rows(&mut area, role.len())), role);
        if fabric.managers.is_empty() {
            return placeholder(
                frame,
                area,
                theme.dim,
                &state.why_no_fabric().unwrap_or("No subnet manager answers".into()),
            );
        }
        let columns = [
            Column::left("At", 18).up_to(40).keeping_end(),
            Column::left("State", 11),
            Column::right("Priority", 8),
            Column::right("LID", 5),
            Column::right("Activity", 10).optional(1),
            Column::left("Port GUID", 18).optional(2),
            Column::right("", 14),
        ];
        table(frame, area, theme, &columns, &mut self.panes.cursors[MANAGERS], fabric.managers.len(), |index| {
            let manager = &fabric.managers[index];
            let remark = if manager.foreign_key {
                Line::styled("▲ other SM_Key", theme.warning)
            } else if status.sm.is_some() && manager.port == fabric.id(fabric.local) {
                Line::styled("this one", theme.accent)
            } else {
                Line::default()
            };
            vec![
                cells::label(state, manager.port),
                Line::styled(
                    manager.state.to_string(),
                    if manager.state == SmState::MASTER { theme.good } else { theme.text },
                ),
                manager.priority.to_string().into(),
                manager.lid.to_string().into(),
                text::count(manager.activity.into()).into(),
                Line::styled(manager.port_guid.to_string(), theme.dim),
                remark,
            ]
        });
    }

    pub(super) fn draw_quarantine(&mut self, frame: &mut Frame, area: Rect, state: &State, titles: &[(usize, &str)]) {
        let theme = &state.theme;
        let area = self.panes.open(frame, area, theme, QUARANTINE, titles, "");
        if self.excluded.is_empty() {
            return placeholder(frame, area, theme.dim, "No link is kept out of the routes");
        }
        let name = |title| Column::left(title, 12).up_to(30).keeping_end();
        let columns = [name("Port"), name("Peer"), Column::left("Until", 10), Column::left("Reason", 34).up_to(100)];
        table(frame, area, theme, &columns, &mut self.panes.cursors[QUARANTINE], self.excluded.len(), |index| {
            let id = self.excluded[index];
            let mut cells = vec![cells::label(state, id)];
            if let Some((at, port)) = state.port(id)
                && let Some(why) = &port.excluded
            {
                let until = why.until.map_or("next sweep".into(), text::clock);
                cells.extend([
                    cells::peer(state, at),
                    until.into(),
                    Line::styled(printable(&why.reason.to_string()).into_owned(), theme.warning),
                ]);
            }
            cells
        });
    }
}
