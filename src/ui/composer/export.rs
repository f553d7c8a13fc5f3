//! Writing the rows on show to a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use super::results::Results;
use crate::api::failure::ConsoleFailure;
use crate::api::sa::Records;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::on_worker_thread;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{labelled_field, lines, popup, take_rows};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Json,
}

pub struct Export {
    records: Arc<Records>,
    shown: Vec<usize>,
    /// The one to use if the file's name does not say.
    format: Format,
    file: Input,
    problem: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Write,
    OtherFormat,
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Json => "json",
        }
    }

    fn of_file(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Csv, Self::Json].into_iter().find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }

    fn other(self) -> Self {
        match self {
            Self::Csv => Self::Json,
            Self::Json => Self::Csv,
        }
    }
}

impl Export {
    pub fn new(format: Format, results: &Results) -> Option<Self> {
        let records = results.records.clone()?;
        let stamp = text::local_time(SystemTime::now(), "%Y%m%d-%H%M%S");
        let file = format!("{}-{stamp}.{}", records.record.name, format.extension()).into();
        Some(Self { records, shown: results.shown.clone(), format, file, problem: None })
    }

    fn path(&self) -> PathBuf {
        text::typed_path(self.file.value())
    }

    fn format(&self) -> Format {
        Format::of_file(&self.path()).unwrap_or(self.format)
    }

    fn switch_format(&mut self) {
        self.format = self.format().other();
        let renamed = Path::new(self.file.value()).with_extension(self.format.extension());
        self.file = renamed.display().to_string().into();
        self.problem = None;
    }

    /// Creates the file at once, so that a wrong name can be corrected in the dialog, and fills it in the background.
    fn write(&mut self, cx: &mut Context) -> io::Result<()> {
        let path = std::path::absolute(self.path())?;
        let file = File::create_new(&path)?;
        let format = self.format();
        let records = self.records.clone();
        let shown = std::mem::take(&mut self.shown);
        cx.spawn_job(async move {
            let count = text::plural(shown.len(), "record");
            let written = on_worker_thread(move || write_rows(file, format, &records, &shown)).await?;
            let path = path.display().to_string();
            match written {
                Ok(()) => Ok(format!("Exported {count} to {path}")),
                Err(error) => Err(ConsoleFailure::ExportIncomplete { path, error: error.to_string() }.into()),
            }
        });
        Ok(())
    }
}

fn write_rows(file: File, format: Format, records: &Records, indices: &[usize]) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    let rows = indices.iter().map(|&index| records.row(index));
    match format {
        Format::Csv => records.write_csv(rows, &mut out)?,
        Format::Json => records.write_json(rows, &mut out)?,
    }
    out.flush()
}

impl Keys for Export {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Write, &["enter"], "write", "Write the file"),
        bind(Key::OtherFormat, &["tab"], "CSV or JSON", "Take the other format"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::OtherFormat => self.switch_format(),
            Key::Write => match self.write(cx) {
                Ok(()) => cx.close_dialog(),
                Err(why) if why.kind() == io::ErrorKind::AlreadyExists => {
                    self.problem = Some("That file exists: give another name".into());
                }
                Err(why) => self.problem = Some(text::capitalised(&why.to_string())),
            },
        }
    }
}

impl View for Export {
    fn field(&mut self) -> Option<&mut Input> {
        Some(&mut self.file)
    }

    fn edited(&mut self, _: &mut Context) {
        self.problem = None;
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let count = text::plural(self.shown.len(), "record");
        let title = format!("Export {count} as {}", self.format().extension().to_uppercase());
        let mut area = popup(frame, area, theme, &title, (64, 3));
        labelled_field(frame, &mut area, theme, "File", "a name that ends in .csv or .json", &self.file, true);
        take_rows(&mut area, 1);
        let remark = match &self.problem {
            Some(why) => Line::styled(format!("✗ {why}"), theme.bad),
            None => Line::styled("Every field of the rows that pass the filter, in their order", theme.dim),
        };
        lines(frame, &mut area, [remark]);
    }
}
