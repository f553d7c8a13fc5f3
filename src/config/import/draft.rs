//! An import under way: the values that OpenSM would take from the file, and the config and notes made so far.

use std::fmt::Write;
use std::ops::RangeInclusive;

use super::note::{Note, Reason};
use crate::formats::opensm::{self, Build, Conf, Known, Line};

pub struct Draft<'a> {
    pub conf: &'a Conf,
    pub build: Build,
    pub notes: Vec<Note>,
    settings: Vec<Setting>,
}

struct Setting {
    section: String,
    key: String,
    value: toml::Value,
    /// The option that it comes from.
    source: String,
}

impl<'a> Draft<'a> {
    pub fn new(conf: &'a Conf, build: Build) -> Self {
        Self { conf, build, notes: Vec::new(), settings: Vec::new() }
    }

    fn lines_of(&self, option: &str) -> impl DoubleEndedIterator<Item = &'a Line> {
        self.conf.lines.iter().filter(move |line| line.option.name == option)
    }

    pub fn default_of(&self, option: &str) -> Option<&'static str> {
        Known::named(option)?.default_in(self.build)
    }

    /// The line that counts. OpenSM skips one that should have a number and has none.
    pub fn line(&self, option: &str) -> Option<&'a Line> {
        self.lines_of(option).rfind(|line| !self.is_skipped(line))
    }

    pub fn is_skipped(&self, line: &Line) -> bool {
        let is_numeric = self.default_of(line.option.name).and_then(opensm::number).is_some();
        is_numeric && line.option.topic == opensm::Topic::Carried && opensm::number(&line.value).is_none()
    }

    /// The file's value, or else the default. Empty for an option that this build lacks.
    pub fn text(&self, option: &str) -> &'a str {
        match (self.line(option), self.default_of(option)) {
            (Some(line), Some(_)) => &line.value,
            (_, default) => default.unwrap_or_default(),
        }
    }

    pub fn is_default(&self, option: &str) -> bool {
        self.default_of(option).is_none_or(|default| opensm::is_same(self.text(option), default))
    }

    pub fn is_true(&self, option: &str) -> bool {
        self.text(option) == "TRUE"
    }

    pub fn number(&self, option: &str) -> u64 {
        opensm::number(self.text(option)).unwrap_or(0)
    }

    /// None, with a note, if it is outside `range`.
    pub fn number_in(&mut self, option: &str, range: RangeInclusive<u32>) -> Option<u32> {
        let number = u32::try_from(self.number(option)).ok().filter(|number| range.contains(number));
        if number.is_none() {
            self.note(option, Reason::OutOfRange { least: (*range.start()).into(), most: (*range.end()).into() });
        }
        number
    }

    /// As [`Self::number_in`], and None also for the default.
    pub fn changed_number(&mut self, option: &str, range: RangeInclusive<u32>) -> Option<u32> {
        if self.is_default(option) { None } else { self.number_in(option, range) }
    }

    /// `key` is dotted, as in `sm.lmc`.
    pub fn set(&mut self, key: &str, value: impl Into<toml::Value>, source: &str) {
        let (section, key) = key.rsplit_once('.').unwrap_or(("", key));
        self.settings.push(Setting {
            section: section.into(),
            key: key.into(),
            value: value.into(),
            source: source.into(),
        });
    }

    pub fn note(&mut self, option: &str, reason: Reason) {
        self.note_value(option, self.text(option), reason);
    }

    pub fn note_value(&mut self, option: &str, value: &str, reason: Reason) {
        let may_be_shown = Known::named(option).is_some_and(|known| !known.is_secret());
        let line = self.line(option).map(|line| line.number);
        self.notes.push(Note { line, option: Some(option.into()), value: may_be_shown.then(|| value.into()), reason });
    }

    pub fn setting_count(&self) -> usize {
        self.settings.len()
    }

    pub fn to_toml(&self) -> String {
        let mut settings: Vec<&Setting> = self.settings.iter().collect();
        settings.sort_by_key(|setting| &setting.section);
        let mut text = format!("# Imported from a file of {}. After each setting stands its source.\n", self.build);
        for section in settings.chunk_by(|a, b| a.section == b.section) {
            text += "\n";
            if !section[0].section.is_empty() {
                let _ = writeln!(text, "[{}]", section[0].section);
            }
            for Setting { key, value, source, .. } in section {
                let _ = writeln!(text, "{key} = {value}  # {source}");
            }
        }
        text
    }
}
