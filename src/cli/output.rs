//! Data goes to stdout; progress, warnings and errors go to stderr. Nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::log;
use crate::api::Handle;
use crate::model::fabric::Fabric;
use crate::types::name::printable;
use crate::types::{Guid, Name, PortId};

/// Work that takes less than this shows no progress.
const PROGRESS_EVERY: Duration = Duration::from_millis(200);

/// Runs `write` on a buffered stdout.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    write(&mut out)?;
    out.flush()
}

pub fn json(value: &impl serde::Serialize) -> io::Result<()> {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Writes aligned columns. A heading that starts with `>` aligns its column to the right.
pub fn table(out: &mut dyn Write, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut lines: Vec<Vec<String>> =
        vec![headings.iter().map(|heading| heading.trim_start_matches('>').into()).collect()];
    for row in rows {
        lines.push(row.iter().map(|cell| printable(cell).into_owned()).collect());
    }
    let mut widths = vec![0; headings.len()];
    for cells in &lines {
        for (width, cell) in widths.iter_mut().zip(cells) {
            *width = cell.width().max(*width);
        }
    }
    for cells in &lines {
        let mut line = String::new();
        for ((cell, width), heading) in cells.iter().zip(&widths).zip(headings).filter(|((_, width), _)| **width > 0) {
            // `format!` pads by characters, and some take two columns.
            let padding = " ".repeat(width - cell.width());
            line += &if heading.starts_with('>') { format!("{padding}{cell}  ") } else { format!("{cell}{padding}  ") };
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Tells the user something on stderr.
pub fn say(message: impl Display) {
    let lines: Vec<String> = message.to_string().lines().map(|line| printable(line).into_owned()).collect();
    let _ = log::Stderr.write_all(format!("fabtop: {}\n", lines.join("\n")).as_bytes());
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

/// Awaits `work`. Meanwhile a terminal shows the engine's sweep, or else `doing`.
pub async fn with_progress<T>(engine: &Handle, doing: &str, work: impl Future<Output = T>) -> T {
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
    let bar = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    let mut work = std::pin::pin!(work);
    loop {
        if let Ok(done) = tokio::time::timeout(PROGRESS_EVERY, &mut work).await {
            bar.finish_and_clear();
            return done;
        }
        let sweep = engine.status.borrow().progress;
        bar.set_message(sweep.map_or(doing.into(), |at| format!("sweep: {}, {} packets", at.stage, at.packets)));
        bar.tick();
    }
}

/// A port in JSON, with its node's name and the label on its box.
pub fn port_json(fabric: &Fabric, port: PortId) -> Value {
    let label = fabric.find(port).and_then(|at| fabric.faceplate(at));
    json!({"guid": port.guid, "port": port.port, "name": fabric.name_of(port.guid), "label": label})
}

/// Puts a `name` beside every `guid` that has none.
pub fn add_names(json: &mut Value, name_of: &dyn Fn(Guid) -> Option<Name>) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| add_names(item, name_of)),
        Value::Object(keys) => {
            keys.values_mut().for_each(|value| add_names(value, name_of));
            if let Some(guid) = keys.get("guid").and_then(|guid| guid.as_str()?.parse().ok()) {
                keys.entry("name").or_insert_with(|| json!(name_of(guid)));
            }
        }
        _ => {}
    }
}

/// As [`json`], with the names that the fabric has beside the GUIDs.
pub fn named_json(fabric: &Fabric, mut value: Value) -> io::Result<()> {
    add_names(&mut value, &|guid| fabric.name_of(guid).cloned());
    json(&value)
}
