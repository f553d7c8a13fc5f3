//! Makes a config from an opensm.conf on this host, and shows what is lost before anything is written.

use std::path::Path;
use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use crate::config::import::{Import, Site};
use crate::formats::Error;
use crate::formats::opensm::Build;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, labelled_field, lines, popup, take_rows, unpadded, wrap, wrap_after};

const USUAL_FILE: &str = "/etc/opensm/opensm.conf";
/// In the working folder.
const CONFIG_FILE: &str = "fabtop.toml";
const WIDTH: u16 = 100;

#[derive(Default)]
pub struct ImportDialog {
    file: Input,
    reading: Remote<Result<Import, Error>>,
    import: Option<Arc<Import>>,
    writing: Remote<Result<(), Error>>,
    is_written: bool,
    problem: Option<String>,
    cursor: Cursor,
}

#[derive(Clone, Copy)]
pub enum Key {
    Read,
    Write,
    OtherBuild,
    Copy,
}

impl Keys for ImportDialog {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Read, &["enter"], "read", "Read the file, and write nothing yet"),
        bind(Key::Write, &["w"], "write", "Write the config and the keys into the working folder"),
        bind(Key::OtherBuild, &["b"], "other build", "Take the defaults of the other build of OpenSM"),
        bind(Key::Copy, &["y"], "copy", "Copy the config"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Read => self.import.is_none(),
            Key::Write | Key::OtherBuild => self.import.is_some() && !self.is_written && !self.writing.is_waiting(),
            Key::Copy => self.import.is_some(),
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        self.problem = None;
        let Some(import) = self.import.clone() else { return self.read(None, cx) };
        match key {
            Key::Read => {}
            Key::OtherBuild if import.build == Build::Upstream => self.read(Some(Build::Nvidia), cx),
            Key::OtherBuild => self.read(Some(Build::Upstream), cx),
            Key::Copy => cx.copy(import.config.clone()),
            Key::Write => self.writing.compute(cx, move || {
                import.store_keys()?;
                import.store_config(Path::new(CONFIG_FILE))
            }),
        }
    }
}

impl ImportDialog {
    fn read(&mut self, build: Option<Build>, cx: &Context) {
        let typed = self.file.value().trim();
        let file = text::typed_path(if typed.is_empty() { USUAL_FILE } else { typed });
        self.reading.compute(cx, move || {
            // Opening a pipe would wait for its writer.
            if file.exists() && !file.is_file() {
                return Err(Error::new("it is not a regular file").in_file(&file));
            }
            Import::read(&file, &Site { build, ..Site::default() })
        });
    }

    fn problem_lines(&self, theme: &Theme, width: u16) -> Vec<Line<'static>> {
        self.problem.iter().flat_map(|why| wrap(&format!("✗ {why}"), width, theme.bad)).collect()
    }

    fn report(&self, import: &Import, theme: &Theme, width: u16) -> Vec<Line<'static>> {
        let mut all = self.problem_lines(theme, width);
        let keys = if import.keys_file().is_some() { " and a file of keys" } else { "" };
        if self.is_written {
            all.extend(wrap(&format!("Wrote {CONFIG_FILE}{keys}. See what it would change with:"), width, theme.good));
            all.extend(wrap(&format!("fabtop sweep --sm --dry-run --config {CONFIG_FILE}"), width, theme.strong));
        } else {
            let count = text::plural(import.carried, "setting");
            let summary = format!("{count}, from a file of {}. w writes {CONFIG_FILE}{keys}.", import.build);
            all.extend(wrap(&summary, width, theme.strong));
        }
        for (heading, notes) in import.sections() {
            let style = if notes[0].reason.bears_on_fabric() { theme.warning } else { theme.accent };
            all.extend([Line::default(), Line::styled(heading, style)]);
            for alike in notes.chunk_by(|a, b| a.reason == b.reason) {
                all.extend(alike.iter().flat_map(|note| wrap(&note.subject(), width, theme.text)));
                all.extend(wrap_after("    ".into(), &alike[0].reason.to_string(), width.saturating_sub(4), theme.dim));
            }
        }
        all.extend([Line::default(), Line::styled("The config", theme.accent)]);
        all.extend(import.config.lines().flat_map(|line| wrap(line, width, theme.text)));
        all
    }
}

impl View for ImportDialog {
    fn update(&mut self, cx: &mut Context) {
        match self.reading.take(cx) {
            Some(Ok(Ok(import))) => self.import = Some(Arc::new(import)),
            Some(Ok(Err(why))) => self.problem = Some(why.to_string()),
            Some(Err(why)) => self.problem = Some(why.to_string()),
            None => {}
        }
        if let Some(written) = self.writing.take(cx) {
            self.problem = written.map_or_else(|why| Some(why.to_string()), |done| Some(done.err()?.to_string()));
            self.is_written = self.problem.is_none();
            self.cursor.select(0);
        }
    }

    fn field(&mut self) -> Option<&mut Input> {
        self.import.is_none().then_some(&mut self.file)
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        const TITLE: &str = "Import from OpenSM";
        let theme = &state.theme;
        let Some(import) = &self.import else {
            let mut area = popup(frame, area, theme, TITLE, (64, 4));
            labelled_field(frame, &mut area, theme, "File", USUAL_FILE, &self.file, true);
            take_rows(&mut area, 1);
            let remark = match self.problem {
                Some(_) => self.problem_lines(theme, area.width),
                None => wrap("It changes neither the fabric nor this fabtop's settings.", area.width, theme.dim),
            };
            return lines(frame, &mut area, remark);
        };
        let all = self.report(import, theme, WIDTH.min(area.width.saturating_sub(4)));
        let mut area = popup(frame, area, theme, TITLE, (WIDTH, all.len()));
        let top = self.cursor.scroll(unpadded(area), all.len()).start;
        self.cursor.scrollbar(frame, theme, all.len());
        lines(frame, &mut area, all.into_iter().skip(top));
    }
}
