//! Writing the rows on show to a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use super::results::Results;
use crate::api::Failure;
use crate::api::sa::Records;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::scene::Scene;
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
        if self == Self::Csv { "csv" } else { "json" }
    }
}

impl Export {
    pub fn new(format: Format, results: &Results) -> Option<Self> {
        let (records, stamp) =
            (results.records.clone()?, text::local_time(std::time::SystemTime::now(), "%Y%m%d-%H%M%S"));
        let file = format!("{}-{stamp}.{}", records.record.name, format.extension()).into();
        Some(Self { records, shown: results.shown.clone(), format, file, problem: None })
    }

    fn path(&self) -> PathBuf {
        let typed = Path::new(self.file.value().trim());
        typed.strip_prefix("~").ok().zip(std::env::home_dir()).map_or(typed.into(), |(rest, home)| home.join(rest))
    }

    fn format(&self) -> Format {
        let named =
            |format: &Format| self.path().extension().is_some_and(|it| it.eq_ignore_ascii_case(format.extension()));
        [Format::Csv, Format::Json].into_iter().find(named).unwrap_or(self.format)
    }

    fn write(&mut self, cx: &mut Context) -> io::Result<()> {
        let (path, format) = (std::path::absolute(self.path())?, self.format());
        let mut out = BufWriter::new(File::create_new(&path)?);
        let (records, shown) = (self.records.clone(), std::mem::take(&mut self.shown));
        let work = move || {
            let rows = shown.iter().map(|&index| records.row(index));
            let written = if format == Format::Csv {
                records.write_csv(rows, &mut out)
            } else {
                records.write_json(rows, &mut out)
            };
            written
                .and_then(|()| out.flush())
                .map_err(|why| Failure::new(format!("{} is incomplete: {why}", path.display())))?;
            Ok(format!("Exported {} to {}", text::plural(shown.len(), "record"), path.display()))
        };
        cx.errand(async { tokio::task::spawn_blocking(work).await.map_err(Failure::new)? });
        Ok(())
    }
}

impl Keys for Export {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Write, &["enter"], "write", "Write the file"),
        bind(Key::OtherFormat, &["tab"], "CSV or JSON", "Take the other format"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        if matches!(key, Key::OtherFormat) {
            self.format = if self.format() == Format::Csv { Format::Json } else { Format::Csv };
            self.file =
                Path::new(self.file.value()).with_extension(self.format.extension()).display().to_string().into();
            return self.edited(cx);
        }
        self.problem = match self.write(cx) {
            Ok(()) => return cx.close_dialog(),
            Err(why) if why.kind() == io::ErrorKind::AlreadyExists => {
                Some("That file exists: give another name".into())
            }
            Err(why) => Some(text::capitalised(&why.to_string())),
        };
    }
}

impl View for Export {
    fn field(&mut self) -> Option<&mut Input> {
        Some(&mut self.file)
    }

    fn edited(&mut self, _: &mut Context) {
        self.problem = None;
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let (theme, count) = (&scene.theme, text::plural(self.shown.len(), "record"));
        let title = format!("Export {count} as {}", self.format().extension().to_uppercase());
        let mut area = popup(frame, area, theme, &title, (64, 3));
        labelled_field(frame, &mut area, theme, ["File", "a name that ends in .csv or .json"], &self.file, true);
        take_rows(&mut area, 1);
        let usual = || Line::styled("Every field of the rows that pass the filter, in their order", theme.dim);
        lines(
            frame,
            &mut area,
            [self.problem.as_ref().map_or_else(usual, |why| Line::styled(format!("✗ {why}"), theme.bad))],
        );
    }
}
