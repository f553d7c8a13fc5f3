//! Where a query starts: presets, earlier queries, and an empty form for each record.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::run::Run;
use crate::api::fields::RecordType;
use crate::api::sa::Question;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::FabricKind;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::widgets::{Column, Cursor, pane, table};

const COLUMNS: [Column; 3] =
    [Column::left("", 7).optional(1), Column::left("", 24).up_to(48), Column::left("", 20).up_to(100)];

pub struct Preset {
    title: &'static str,
    /// The record, and the terms that are fixed.
    words: &'static [&'static str],
    /// The fields that must be given.
    pub needs: &'static [&'static str],
}

const fn preset(title: &'static str, words: &'static [&'static str], needs: &'static [&'static str]) -> Preset {
    Preset { title, words, needs }
}

const PRESETS: [Preset; 9] = [
    preset("Paths between two adapters", &["path"], &["slid", "dlid"]),
    preset("Paths from this port", &["path"], &["slid"]),
    preset("All switches", &["node", "node_type=switch"], &[]),
    preset("All adapters", &["node", "node_type=ca"], &[]),
    preset("Ports that are down", &["portinfo", "state=Down"], &[]),
    preset("Subnet managers", &["sminfo"], &[]),
    preset("Multicast groups", &["mcmember"], &[]),
    preset("Members of this group", &["mcmember"], &["mgid"]),
    preset("Groups of this port", &["mcmember"], &["port_gid"]),
];

/// The presets, and the row for asking a device.
const FIXED_ROWS: usize = PRESETS.len() + 1;

impl Preset {
    /// One that needs a single port takes the one that was last selected, in any view.
    pub fn question(&self, state: &State) -> Question {
        let mut words: Vec<String> = self.words[1..].iter().map(|&word| word.into()).collect();
        if let [field @ ("slid" | "port_gid")] = self.needs
            && let Some(port) = last_selected_port(state)
        {
            words.push(format!("{field}={port}"));
        }
        // Omni-Path's SA cannot pick ports by their state, so there the record's form is offered empty.
        let parse = |words: &[String]| Question::parse_on(state.status.kind, self.words[0], words);
        parse(&words).or_else(|_| parse(&[])).expect("a test asks every preset")
    }

    fn title(&self, kind: FabricKind) -> &'static str {
        let words: Vec<String> = self.words[1..].iter().map(|&word| word.into()).collect();
        if Question::parse_on(kind, self.words[0], &words).is_ok() { self.title } else { "All ports" }
    }

    fn line(&self, state: &State) -> String {
        let question = self.question(state);
        let open = self.needs.iter().filter(|name| question.given().all(|(input, _)| input.name != **name));
        open.fold(question.words(), |line, name| format!("{line} {name}=…"))
    }
}

/// By its name if that leads to no other port, and else by its GUID.
fn last_selected_port(state: &State) -> Option<String> {
    let fabric = &state.fabric;
    let selected = fabric.find(state.last_port?)?;
    let at = state.adapter_end(selected).unwrap_or(selected);
    let label = fabric.label(at);
    if fabric.resolve_port(&label).is_ok_and(|found| found == at) {
        Some(label)
    } else {
        Some(fabric[at.node].end_port(at.number).guid.to_string())
    }
}

/// A port's label if that leads to no other port, and else its node's GUID with its number.
pub fn unambiguous_name(fabric: &Fabric, at: PortRef) -> String {
    let label = fabric.label(at);
    if fabric.resolve_port(&label) == Ok(at) { label } else { fabric.id(at).to_string() }
}

pub enum Choice {
    Device,
    Preset(&'static Preset),
    /// A place in the history.
    Earlier(usize),
    Record(&'static RecordType),
}

#[derive(Default)]
pub struct Menu {
    pub cursor: Cursor,
    /// That of the fabric, whose records were last drawn.
    kind: FabricKind,
}

fn choice(row: usize, earlier: usize, kind: FabricKind) -> Choice {
    let records = RecordType::on(kind);
    match row.checked_sub(FIXED_ROWS) {
        None => PRESETS.get(row).map_or(Choice::Device, Choice::Preset),
        Some(row) if row < earlier => Choice::Earlier(row),
        Some(row) => Choice::Record(&records[(row - earlier).min(records.len() - 1)]),
    }
}

impl Menu {
    pub fn selected(&self, earlier: usize) -> Choice {
        choice(self.cursor.index(), earlier, self.kind)
    }

    pub fn select_newest(&mut self) {
        self.cursor.select(FIXED_ROWS);
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State, history: &VecDeque<Run>) {
        let theme = &state.theme;
        self.kind = state.status.kind;
        let len = FIXED_ROWS + history.len() + RecordType::on(self.kind).len();
        let area = pane(frame, area, theme, "Ask the SA", "a preset, an earlier query or any record");
        table(frame, area, theme, &COLUMNS, &mut self.cursor, len, |row| {
            let (kind, title, about) = match choice(row, history.len(), state.status.kind) {
                Choice::Preset(preset) => {
                    ("preset", preset.title(state.status.kind).into(), Line::styled(preset.line(state), theme.dim))
                }
                Choice::Device => {
                    ("device", "What a device itself says".into(), Line::styled("portinfo, pkeys, lft, …", theme.dim))
                }
                Choice::Earlier(index) => {
                    let mut about = history[index].state(theme);
                    about.spans.insert(0, format!("{}  ", text::clock(history[index].asked)).into());
                    ("history", history[index].question.words(), about)
                }
                Choice::Record(record) => ("record", record.name.into(), Line::styled(record.about, theme.dim)),
            };
            vec![Line::styled(kind, theme.dim), title.into(), about]
        });
    }
}
