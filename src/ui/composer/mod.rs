//! The query composer: a list of starting points, a form for each record, and the results of the latest queries.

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
use super::scene::Scene;
use super::view::{Keys, View};
use super::widgets::Cursor;
use crate::api::sa::Question;
use crate::model::event::Level;
use crate::types::PortId;
use export::{Export, Format};
use form::Form;
use menu::{Choice, Menu};
use record::RecordPage;
use results::Results;
use run::Run;

/// The history keeps this many queries, and fewer if they hold more than this many records together.
const HISTORY: (usize, usize) = (20, 1_000_000);

#[derive(Default)]
pub struct Composer {
    menu: Menu,
    /// The newest first.
    history: VecDeque<Run>,
    /// Those of the newest query, unless another was picked. They lie over the menu, and the form over both.
    results: Option<Results>,
    form: Option<Form>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Choose,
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
        let results = self.results.as_ref().filter(|_| self.form.is_none());
        let row = results.and_then(Results::selected);
        match key {
            Key::Choose => self.form.is_none() && self.results.is_none(),
            Key::Submit | Key::Complete | Key::PreviousField | Key::CloseForm | Key::CopyForm => self.form.is_some(),
            Key::Open | Key::Export(_) | Key::Sort | Key::Reverse | Key::Tree => row.is_some(),
            Key::Members => row.and_then(|(records, row)| record::group(records, row)).is_some(),
            Key::Edit | Key::Again => self.form.is_none() && self.current().is_some(),
            Key::Cancel => self.form.is_none() && self.current().is_some_and(Run::is_open),
            Key::Back => results.is_some_and(|results| !results.is_filtered()),
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match (key, &mut self.form, &mut self.results) {
            (Key::Choose, ..) => self.choose(cx),
            (Key::Submit, Some(form), _) => {
                if let Some(question) = form.submit(&cx.scene) {
                    self.ask(question, cx);
                }
            }
            (Key::Complete, Some(form), _) => form.complete(&cx.scene),
            (Key::PreviousField, Some(form), _) => form.go(Motion::Up, &cx.scene),
            (Key::CopyForm, Some(form), _) => cx.copy(form.question.command_line()),
            (Key::CloseForm, ..) => self.form = None,
            (Key::Back, ..) => self.results = None,
            (Key::Sort, _, Some(results)) => results.sort_by_next(),
            (Key::Reverse, _, Some(results)) => results.reverse(),
            (Key::Export(format), _, Some(results)) => {
                Export::new(format, results).into_iter().for_each(|dialog| cx.open_dialog(dialog));
            }
            (Key::Open, _, Some(results)) => {
                results.selected().into_iter().for_each(|(all, row)| cx.open_dialog(RecordPage::new(all, row)));
            }
            (Key::Members, _, Some(results)) => {
                let group = results.selected().and_then(|(records, row)| record::group(records, row));
                let question = group.and_then(|mgid| Question::parse("mcmember", &[format!("mgid={mgid}")]).ok());
                question.into_iter().for_each(|question| self.ask(question, cx));
            }
            (Key::Tree, ..) => match self.port(&cx.scene) {
                Some(port) => cx.effects.push_back(Effect::Reveal(port)),
                None => cx.say(Level::Warning, "This record names no port on the fabric"),
            },
            (Key::Edit, ..) => self.form = self.current().map(|run| Form::new(run.question.clone(), &[], &cx.scene)),
            (Key::Again, ..) => {
                self.current().map(|run| run.question.clone()).into_iter().for_each(|it| self.ask(it, cx))
            }
            (Key::Cancel, ..) => {
                let ticket = self.current().map(Run::ticket);
                self.history.iter_mut().filter(|run| Some(run.ticket()) == ticket).for_each(Run::cancel);
            }
            _ => {}
        }
    }
}

impl Composer {
    /// The query whose results are shown, or that is selected in the history.
    fn current(&self) -> Option<&Run> {
        match (&self.results, self.menu.selected(self.history.len())) {
            (Some(results), _) => self.history.iter().find(|run| run.ticket() == results.ticket),
            (None, Choice::Earlier(index)) => self.history.get(index),
            (None, _) => None,
        }
    }

    fn choose(&mut self, cx: &mut Context) {
        let (question, needed) = match self.menu.selected(self.history.len()) {
            Choice::Earlier(index) => return self.show(index, cx),
            Choice::Record(record) => (Question::new(record), None),
            Choice::Preset(preset) => (preset.question(&cx.scene), Some(preset.needs)),
        };
        let form = Form::new(question, needed.unwrap_or_default(), &cx.scene);
        if form.question.terms.is_empty() || needed.is_some() && form.is_complete() {
            self.ask(form.question, cx);
        } else {
            self.form = Some(form);
        }
    }

    fn ask(&mut self, question: Question, cx: &mut Context) {
        let Ok(query) = question.compile(&cx.scene.fabric) else {
            self.form = Some(Form::new(question, &[], &cx.scene));
            return self.form.iter_mut().for_each(|form| form.point_at_problem(&cx.scene));
        };
        self.history.retain(|run| run.question != question);
        self.history.push_front(Run::start(question, query, cx));
        self.menu.select_newest();
        self.show(0, cx);
    }

    fn show(&mut self, index: usize, cx: &mut Context) {
        (self.form, self.results) = (None, self.history.get(index).map(|run| Results::new(run.ticket())));
        cx.effects.push_back(Effect::SetFilter(String::new()));
    }
}

impl View for Composer {
    fn update(&mut self, cx: &mut Context) {
        let (shown, mut held, mut count) = (self.results.as_ref().map(|results| results.ticket), 0, 0);
        self.history.retain_mut(|run| {
            run.update(cx);
            (held, count) = (held + run.records().map_or(0, |records| records.rows().len()), count + 1);
            count == 1 || Some(run.ticket()) == shown || count <= HISTORY.0 && held <= HISTORY.1
        });
        let records = self.current().and_then(Run::records).cloned();
        self.results.iter_mut().for_each(|results| results.update(records.as_ref(), cx));
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let run = self.history.iter().find(|run| self.results.as_ref().is_some_and(|it| it.ticket == run.ticket()));
        match (&mut self.form, self.results.as_mut().zip(run)) {
            (Some(form), _) => form.draw(frame, area, scene),
            (None, Some((results, run))) => results.draw(frame, area, scene, run),
            (None, None) => self.menu.draw(frame, area, scene, &self.history),
        }
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        let list = self.results.as_mut().map_or(&mut self.menu.cursor, |results| &mut results.cursor);
        self.form.is_none().then_some(list)
    }

    fn go(&mut self, motion: Motion, cx: &mut Context) {
        self.form.iter_mut().for_each(|form| form.go(motion, &cx.scene));
        self.cursor().into_iter().for_each(|cursor| cursor.go(motion));
    }

    fn port(&self, scene: &Scene) -> Option<PortId> {
        let (records, row) = self.results.as_ref().filter(|_| self.form.is_none())?.selected()?;
        record::port(records, row, &scene.fabric)
    }

    fn ticket(&self, _: &Scene) -> Option<String> {
        self.current().map(|run| run.question.command_line())
    }

    fn field(&mut self) -> Option<&mut Input> {
        self.form.as_mut().map(|form| &mut form.input)
    }

    fn edited(&mut self, cx: &mut Context) {
        self.form.iter_mut().for_each(|form| form.edited(&cx.scene));
    }

    fn filter_examples(&self) -> Option<&'static str> {
        self.results.as_ref().map(|_| "words in any column, or FIELD=VALUE, FIELD<VALUE, FIELD>VALUE")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.results.as_mut().map_or(Ok(()), |results| results.set_filter(text))
    }
}
