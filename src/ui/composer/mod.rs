//! The query composer: a list of starting points, a form for each record, and the results of the latest queries.
//! It also leads to asking a device itself.

mod device;
mod export;
mod form;
mod menu;
mod order;
mod record;
mod results;
mod run;

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::layout::Rect;
use tui_input::Input;

use super::context::{Context, Effect};
use super::keys::{Binding, Motion, bind};
use super::state::State;
use super::view::{Keys, View};
use super::widgets::Cursor;
use crate::api::sa::Question;
use crate::model::event::Level;
use crate::types::PortId;
use device::DeviceQuery;
use export::{Export, Format};
use form::Form;
use menu::{Choice, Menu};
use record::RecordPage;
use results::Results;
use run::Run;

const MAX_QUERIES_KEPT: usize = 20;
/// Older queries are dropped once those kept hold this many records together.
const MAX_RECORDS_KEPT: usize = 1_000_000;

#[derive(Default)]
pub struct Composer {
    menu: Menu,
    /// The newest first.
    history: VecDeque<Run>,
    /// Those of the newest query, unless another was picked. They lie over the menu, and the form over both.
    results: Option<Results>,
    form: Option<Form>,
    /// It lies over all of those.
    device: Option<DeviceQuery>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Choose,
    OpenDevice,
    Device(device::Key),
    Submit,
    Complete,
    PreviousField,
    CloseForm,
    CopyForm,
    Open,
    Export(Format),
    Sort,
    Reverse,
    Edit,
    Again,
    Tree,
    Members,
    Cancel,
    Back,
}

impl Keys for Composer {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Choose, &["enter"], "choose", "Start from this query"),
        bind(Key::OpenDevice, &["i"], "ask a device", "Read an attribute from a device itself"),
        bind(Key::Device(device::Key::Ask), &["enter"], "ask", "Ask the device"),
        bind(Key::Device(device::Key::Complete), &["tab"], "complete", "Take the next name"),
        bind(Key::Device(device::Key::Leave), &["esc"], "back", "Back to the presets and the history"),
        bind(Key::Device(device::Key::Edit), &["esc"], "back", "Choose another device or attribute"),
        bind(Key::Device(device::Key::Again), &["a"], "again", "Ask the device again"),
        bind(Key::Submit, &["enter"], "ask", "Ask the SA, or go to the next field that is needed"),
        bind(Key::Complete, &["tab"], "complete", "Take the next completion, or go to the next field"),
        bind(Key::PreviousField, &["shift-tab"], "", "Go to the previous field"),
        bind(Key::CopyForm, &["ctrl-o"], "copy", "Copy the command line"),
        bind(Key::CloseForm, &["esc"], "back", "Leave the form"),
        bind(Key::Open, &["enter"], "open", "Show every field of the record"),
        bind(Key::Cancel, &["c"], "cancel", "Cancel the query"),
        bind(Key::Export(Format::Csv), &["x"], "export", "Export the rows as CSV"),
        bind(Key::Export(Format::Json), &["X"], "", "Export the rows as JSON"),
        bind(Key::Edit, &["e"], "edit", "Edit the query"),
        bind(Key::Back, &["esc"], "back", "Back to the presets and the history"),
        bind(Key::Members, &["m"], "members", "List the members of this group"),
        bind(Key::Sort, &["o"], "sort", "Sort by the next column"),
        bind(Key::Reverse, &["O"], "", "Reverse the order"),
        bind(Key::Tree, &["t"], "tree", "Jump to this port in the Fabric tree"),
        bind(Key::Again, &["a"], "again", "Ask again"),
    ];

    fn offers(&self, key: Key) -> bool {
        if let Some(device) = &self.device {
            return matches!(key, Key::Device(key) if device.offers(key));
        }
        let results = self.shown_results();
        let row = results.and_then(Results::selected);
        match key {
            Key::Device(_) => false,
            Key::Choose | Key::OpenDevice => self.form.is_none() && self.results.is_none(),
            Key::Submit | Key::Complete | Key::PreviousField | Key::CloseForm | Key::CopyForm => self.form.is_some(),
            Key::Open | Key::Export(_) | Key::Sort | Key::Reverse | Key::Tree => row.is_some(),
            Key::Members => row.and_then(|(records, row)| record::group(records, row)).is_some(),
            Key::Edit | Key::Again => self.form.is_none() && self.current().is_some(),
            Key::Cancel => self.form.is_none() && self.current().is_some_and(Run::is_open),
            Key::Back => results.is_some_and(|results| !results.is_filtered()),
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::Choose => self.choose(cx),
            Key::OpenDevice => self.device = Some(DeviceQuery::new(&cx.state)),
            Key::Device(device::Key::Leave) => self.device = None,
            Key::Device(key) => {
                if let Some(device) = &mut self.device {
                    device.act(key, cx);
                }
            }
            Key::Submit | Key::Complete | Key::PreviousField | Key::CopyForm => self.act_on_form(key, cx),
            Key::CloseForm => self.form = None,
            Key::Sort | Key::Reverse | Key::Export(_) | Key::Open | Key::Members => self.act_on_results(key, cx),
            Key::Back => self.results = None,
            Key::Tree => match self.port(&cx.state) {
                Some(port) => cx.effects.push_back(Effect::Reveal(port)),
                None => cx.say(Level::Warning, "This record names no port on the fabric"),
            },
            Key::Edit => self.form = self.current().map(|run| Form::new(run.question.clone(), &[], &cx.state)),
            Key::Again => {
                if let Some(run) = self.current() {
                    self.ask(run.question.clone(), cx);
                }
            }
            Key::Cancel => {
                if let Some(index) = self.current_index() {
                    self.history[index].cancel();
                }
            }
        }
    }
}

impl Composer {
    /// The results, unless the form lies over them.
    fn shown_results(&self) -> Option<&Results> {
        if self.form.is_some() { None } else { self.results.as_ref() }
    }

    /// The place in the history of the query whose results are shown, or that is selected in the menu.
    fn current_index(&self) -> Option<usize> {
        match (&self.results, self.menu.selected(self.history.len())) {
            (Some(results), _) => self.history.iter().position(|run| run.ticket() == results.ticket),
            (None, Choice::Earlier(index)) => Some(index),
            (None, _) => None,
        }
    }

    fn current(&self) -> Option<&Run> {
        self.history.get(self.current_index()?)
    }

    fn act_on_form(&mut self, key: Key, cx: &mut Context) {
        let Some(form) = &mut self.form else { return };
        match key {
            Key::Submit => {
                if let Some(question) = form.submit(&cx.state) {
                    self.ask(question, cx);
                }
            }
            Key::Complete => form.complete(&cx.state),
            Key::PreviousField => form.go(Motion::Up, &cx.state),
            Key::CopyForm => cx.copy(form.question.command_line()),
            _ => {}
        }
    }

    fn act_on_results(&mut self, key: Key, cx: &mut Context) {
        let Some(results) = &mut self.results else { return };
        let Some((records, row)) = results.selected() else { return };
        match key {
            Key::Sort => results.sort_by_next(),
            Key::Reverse => results.reverse(),
            Key::Export(format) => {
                if let Some(dialog) = Export::new(format, results) {
                    cx.open_dialog(dialog);
                }
            }
            Key::Open => cx.open_dialog(RecordPage::new(records, row)),
            Key::Members => {
                if let Some(mgid) = record::group(records, row)
                    && let Ok(question) =
                        Question::parse_on(cx.state.status.kind, "mcmember", &[format!("mgid={mgid}")])
                {
                    self.ask(question, cx);
                }
            }
            _ => {}
        }
    }

    /// The newest query and the one on screen always stay.
    fn trim_history(&mut self) {
        let shown = self.results.as_ref().map(|results| results.ticket);
        let mut queries = 0;
        let mut records = 0;
        self.history.retain(|run| {
            queries += 1;
            records += run.records().map_or(0, |found| found.rows().len());
            let is_within_limits = queries <= MAX_QUERIES_KEPT && records <= MAX_RECORDS_KEPT;
            queries == 1 || Some(run.ticket()) == shown || is_within_limits
        });
    }

    fn choose(&mut self, cx: &mut Context) {
        let (form, is_preset) = match self.menu.selected(self.history.len()) {
            Choice::Device => return self.act(Key::OpenDevice, cx),
            Choice::Earlier(index) => return self.show(index, cx),
            Choice::Record(record) => (Form::new(Question::new(record), &[], &cx.state), false),
            Choice::Preset(preset) => (Form::new(preset.question(&cx.state), preset.needs, &cx.state), true),
        };
        if form.question.terms.is_empty() || (is_preset && form.is_complete()) {
            self.ask(form.question, cx);
        } else {
            self.form = Some(form);
        }
    }

    fn ask(&mut self, question: Question, cx: &mut Context) {
        let Ok(query) = question.compile(&cx.state.fabric) else {
            let mut form = Form::new(question, &[], &cx.state);
            form.point_at_problem(&cx.state);
            self.form = Some(form);
            return;
        };
        self.history.retain(|run| run.question != question);
        self.history.push_front(Run::start(question, query, cx));
        self.menu.select_newest();
        self.show(0, cx);
    }

    fn show(&mut self, index: usize, cx: &mut Context) {
        self.form = None;
        self.results = self.history.get(index).map(|run| Results::new(run.ticket()));
        cx.effects.push_back(Effect::SetFilter(String::new()));
    }
}

impl View for Composer {
    fn update(&mut self, cx: &mut Context) {
        if let Some(device) = &mut self.device {
            device.update(cx);
        }
        for run in &mut self.history {
            run.update(cx);
        }
        self.trim_history();
        let records = self.current().and_then(Run::records).cloned();
        if let Some(results) = &mut self.results {
            results.update(records.as_ref(), cx);
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        if let Some(device) = &mut self.device {
            return device.draw(frame, area, state);
        }
        let run = self.current_index().map(|index| &self.history[index]);
        match (&mut self.form, self.results.as_mut().zip(run)) {
            (Some(form), _) => form.draw(frame, area, state),
            (None, Some((results, run))) => results.draw(frame, area, state, run),
            (None, None) => self.menu.draw(frame, area, state, &self.history),
        }
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        if let Some(device) = &mut self.device {
            return Some(device.cursor());
        }
        match (&self.form, &mut self.results) {
            (Some(_), _) => None,
            (None, Some(results)) => Some(&mut results.cursor),
            (None, None) => Some(&mut self.menu.cursor),
        }
    }

    fn go(&mut self, motion: Motion, cx: &mut Context) {
        if let Some(device) = &mut self.device {
            return device.go(motion);
        }
        if let Some(form) = &mut self.form {
            form.go(motion, &cx.state);
        } else if let Some(cursor) = self.cursor() {
            cursor.go(motion);
        }
    }

    fn port(&self, state: &State) -> Option<PortId> {
        if let Some(device) = &self.device {
            return device.port();
        }
        let (records, row) = self.shown_results()?.selected()?;
        record::port(records, row, &state.fabric)
    }

    fn text_to_copy(&self, _: &State) -> Option<String> {
        if let Some(device) = &self.device {
            return device.text_to_copy();
        }
        self.current().map(|run| run.question.command_line())
    }

    fn field(&mut self) -> Option<&mut Input> {
        if let Some(device) = &mut self.device {
            return device.field();
        }
        self.form.as_mut().map(|form| &mut form.input)
    }

    fn edited(&mut self, cx: &mut Context) {
        if let Some(device) = &mut self.device {
            device.edited(&cx.state);
        }
        if let Some(form) = &mut self.form {
            form.edited(&cx.state);
        }
    }

    fn filter_examples(&self) -> Option<&'static str> {
        if let Some(device) = &self.device {
            return device.filter_examples();
        }
        self.results.as_ref().map(|_| "words in any column, or FIELD=VALUE, FIELD<VALUE, FIELD>VALUE")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        if let Some(device) = &mut self.device {
            device.set_filter(text);
        }
        self.results.as_mut().map_or(Ok(()), |results| results.set_filter(text))
    }
}
