//! What is wrong with a file, and where.

use std::fmt;
use std::path::{Path, PathBuf};

use super::text::excerpt;
use crate::types::name::printable;

/// Shown as `FILE: line N: CAUSE`, with whatever the file put into the cause escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub file: Option<PathBuf>,
    /// Counted from 1.
    pub line: Option<usize>,
    pub cause: String,
}

/// A fault that does not stop the reading, such as a line that was skipped.
pub type Warning = Error;

impl Error {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { file: None, line: None, cause: cause.to_string() }
    }

    pub fn at(line: usize, cause: impl fmt::Display) -> Self {
        Self { line: Some(line), ..Self::new(cause) }
    }

    pub fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{}: ", printable(&file.to_string_lossy()))?;
        }
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&printable(&self.cause))
    }
}

impl std::error::Error for Error {}

/// What a file held, and what the user should hear about it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded<T> {
    pub value: T,
    pub warnings: Vec<Warning>,
}

impl<T> Loaded<T> {
    pub fn without_warnings(value: T) -> Self {
        Self { value, warnings: Vec::new() }
    }

    pub fn in_file(self, file: &Path) -> Self {
        Self { warnings: self.warnings.into_iter().map(|warning| warning.in_file(file)).collect(), ..self }
    }
}

/// Keeps the first warnings and counts the rest, so that a wrong file floods neither memory nor the screen.
#[derive(Debug, Default)]
pub(super) struct Warnings {
    first: Vec<Warning>,
    more: usize,
}

impl Warnings {
    const MOST_SHOWN: usize = 20;

    pub fn push(&mut self, warning: Warning) {
        if self.first.len() < Self::MOST_SHOWN {
            self.first.push(warning);
        } else {
            self.more += 1;
        }
    }

    pub fn skip_line(&mut self, number: usize, line: &str) {
        self.push(Warning::at(number, format_args!("skipped {}", excerpt(line))));
    }

    pub fn attach_to<T>(mut self, value: T) -> Loaded<T> {
        self.first.sort_by_key(|warning| warning.line);
        if self.more > 0 {
            self.first.push(Warning::new(format_args!("and {} more lines skipped or in doubt", self.more)));
        }
        Loaded { value, warnings: self.first }
    }
}
