//! Every cable by its margin, beneath the fabric's distribution.

use std::sync::Arc;
use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::Line;

use super::parts::{explain_no_fabric, take_last_rows};
use super::phy::{self, PhyReadings};
use super::port::PortPage;
use crate::api::health::Severity;
use crate::api::telemetry::{End, RankedCable, Ranking, ReadRanking, Verdict};
use crate::model::phy::{Known, Measure, dbm};
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::convert::to_cells;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, take_rows, wrap};
use crate::ui::{cells, dialogs, text};

/// From this width on, the selected cable is shown beside the list.
const ROOM_FOR_PREVIEW: u16 = 170;
const PREVIEW_WIDTH: u16 = 80;

/// What the mark, the margin, the raw rate and the gaps between the columns take.
const ESSENTIAL_WIDTH: u16 = 19;

/// Long names come before the lesser figures, since they are what sends a person to the cable.
fn columns(room: u16, widest_name: usize, widest_note: usize) -> [Column<'static>; 12] {
    let note = to_cells(widest_note).clamp(4, 13);
    let widest_name = to_cells(widest_name).clamp(9, 48);
    let name = widest_name.min(room.saturating_sub(ESSENTIAL_WIDTH + note) / 2).max(9);
    [
        Column::left("", 1),
        Column::right("Margin", 6),
        Column::left("Worse end", name).up_to(widest_name).keeping_end(),
        Column::left("Other end", name).up_to(widest_name).keeping_end(),
        Column::right("Raw", 7),
        Column::right("Effect.", 7).optional(1),
        Column::right("Symbol", 7).optional(5),
        Column::right("°C", 3).optional(2),
        Column::right("Rx dBm", 6).optional(3),
        Column::left("Link", 7).optional(6),
        Column::left("Serial", 13).up_to(16).optional(4),
        Column::left("Note", note).up_to(48),
    ]
}

#[derive(Default)]
pub struct CablesView {
    asking: Remote<Option<Arc<Ranking>>>,
    /// None is the present.
    asked_at: Option<SystemTime>,
    ranking: Option<Arc<Ranking>>,
    /// Those that the filter admits.
    listed: Vec<RankedCable>,
    filter: String,
    filter_changed: bool,
    cursor: Cursor,
    /// Until the operator moves, the selection is whatever comes first.
    has_moved: bool,
    readings: PhyReadings,
}

#[derive(Clone, Copy)]
pub enum Key {
    Report,
}

impl Keys for CablesView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[bind(Key::Report, &["R"], "report", "Write a burn-in report")];

    fn act(&mut self, Key::Report: Key, cx: &mut Context) {
        cx.open_dialog(dialogs::report::prompt());
    }
}

impl CablesView {
    fn selected(&self) -> Option<RankedCable> {
        self.listed.get(self.cursor.index()).copied()
    }

    /// Says whether there is a new one.
    fn refresh_ranking(&mut self, cx: &mut Context) -> bool {
        let at = cx.state.past.map(|moment| moment.time);
        if std::mem::replace(&mut self.asked_at, at) != at {
            self.asking.expire();
        }
        let known = self.ranking.as_ref().map(|ranking| ranking.revision);
        if self.asking.refresh(cx, || ReadRanking { known, at })
            && let Some(Some(ranking)) = self.asking.get()
        {
            self.ranking = Some(ranking.clone());
            return true;
        }
        false
    }

    fn list(&mut self, state: &State) {
        let before = if self.has_moved { self.selected() } else { None };
        let admits = |cable: &&RankedCable| {
            let labels = || cable.ends.map(|end| state.fabric.label_id(end)).join(" ");
            self.filter.is_empty() || text::contains_all(&labels(), &self.filter)
        };
        self.listed = self.ranking.iter().flat_map(|ranking| &ranking.cables).filter(admits).copied().collect();
        let found = match before {
            Some(before) => self.listed.iter().position(|cable| before.ends.iter().all(|end| cable.ends.contains(end))),
            None => Some(0),
        };
        self.cursor.follow(self.listed.len(), found);
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let note = format!("{} · least margin first", text::plural(self.listed.len(), "cable"));
        let mut area = pane(frame, area, theme, "Cables", &note);
        let (Some(ranking), [_, ..]) = (&self.ranking, &self.listed[..]) else {
            let why = match self.asking.failure() {
                Some(failure) => failure.to_string(),
                None if self.filter.is_empty() => "No cable is known yet".into(),
                None => "No cable matches".into(),
            };
            return placeholder(frame, area, theme.dim, &why);
        };
        let is_partial = !ranking.coverage.missing.is_empty();
        let mut coverage = wrap(
            &ranking.coverage.to_string(),
            area.width.saturating_sub(2),
            if is_partial { theme.warning } else { theme.dim },
        );
        coverage.truncate(usize::from(area.height / 5));
        lines(frame, &mut padded(take_last_rows(&mut area, coverage.len())), coverage);
        let on_screen = self.listed.get(self.cursor.visible()).unwrap_or_default();
        let widest_name =
            on_screen.iter().flat_map(|cable| cable.ends).map(|end| cells::label(state, end).width()).max();
        let note_of = |cable: &RankedCable| {
            Some(End::note([self.readings.get(cable.ends[0])?, self.readings.get(cable.ends[1])?]))
        };
        let widest_note = on_screen.iter().filter_map(note_of).map(|note| note.len()).max();
        let columns =
            columns(area.width.saturating_sub(2), widest_name.unwrap_or(usize::MAX), widest_note.unwrap_or(0));
        table(frame, area, theme, &columns, &mut self.cursor, self.listed.len(), |index| {
            row(state, self.listed[index], &self.readings)
        });
    }
}

fn row(state: &State, cable: RankedCable, readings: &PhyReadings) -> Vec<Line<'static>> {
    let theme = &state.theme;
    let severity = match cable.verdict {
        Verdict::NoFinding => None,
        Verdict::Warning => Some(Severity::Warning),
        Verdict::Error => Some(Severity::Error),
    };
    let [near, far] = cable.ends.map(|end| cells::label(state, end));
    let mut row = vec![cells::mark(theme, severity).into(), phy::margin(theme, cable.margin), near, far];
    let [Some(end), Some(other)] = cable.ends.map(|end| readings.get(end)) else { return row };
    let shown = |cell: Option<String>| cell.map_or(Line::styled("n/a", theme.dim), Line::from);
    let known = |cell: Known<String>| shown(cell.ok());
    let dimmest = end.phy.received_light().ok().and_then(|light| light.dimmest());
    row.extend(Measure::BIT_ERRORS.map(|measure| known(end.ber(measure))));
    row.extend([
        known(end.phy.temperature().map(|temperature| format!("{:.0}", temperature.celsius))),
        shown(dimmest.map(|(_, light)| format!("{:.1}", dbm(light)))),
        state.port(end.port).map(|(at, _)| cells::rate(state, at)).unwrap_or_default(),
        shown(end.phy.link.module.as_ref().ok().map(|module| module.id.serial.to_string())),
        Line::styled(End::note([end, other]), severity.map_or(theme.dim, |severity| theme.level(severity))),
    ]);
    row
}

impl View for CablesView {
    fn update(&mut self, cx: &mut Context) {
        if self.refresh_ranking(cx) | std::mem::take(&mut self.filter_changed) {
            self.list(&cx.state);
        }
        // A screenful beyond either edge too, so that scrolling shows no empty rows.
        let visible = self.cursor.visible();
        let nearby =
            self.listed.iter().skip(visible.start.saturating_sub(visible.len())).take(3 * visible.len().max(20));
        let ports = self.selected().iter().chain(nearby).flat_map(|cable| cable.ends).collect();
        self.readings.watch(cx, ports, 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        if explain_no_fabric(frame, area, state, "Cables") {
            return;
        }
        let selected = self.selected();
        if !state.zoomed && area.width >= ROOM_FOR_PREVIEW {
            let [list, preview] =
                area.layout(&Layout::horizontal([Constraint::Fill(1), Constraint::Length(PREVIEW_WIDTH)]));
            let ends = selected.map_or([None; 2], |cable| cable.ends.map(|end| self.readings.get(end)));
            phy::draw_preview(frame, preview, state, ends);
            area = list;
        }
        if !state.zoomed {
            let height = usize::from(area.height / 4).clamp(6, 10);
            let plot = pane(
                frame,
                take_rows(&mut area, height),
                &state.theme,
                "Cables by margin",
                "decades below the nearest limit",
            );
            phy::draw_distribution(frame, plot, &state.theme, &self.listed, selected.and_then(|cable| cable.margin));
        }
        self.draw_list(frame, area, state);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        self.has_moved = true;
        self.cursor.go(motion);
    }

    fn click(&mut self, at: Position) -> bool {
        self.has_moved = true;
        self.cursor.click(at)
    }

    fn port(&self, _: &State) -> Option<PortId> {
        self.selected().map(|cable| cable.ends[0])
    }

    fn page_of(&self, port: PortId) -> Option<Box<dyn View>> {
        Some(Box::new(PortPage::physical(port)))
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a part of the name at either end")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter = text.trim().to_lowercase();
        self.filter_changed = true;
        Ok(())
    }
}
