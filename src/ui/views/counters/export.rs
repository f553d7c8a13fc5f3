//! Writes the whole table to a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::time::SystemTime;

use crate::api::failure::ConsoleFailure;
use crate::api::table::{Column, ReadTable};
use crate::ui::dialogs::Prompt;
use crate::ui::remote::on_worker_thread;
use crate::ui::text;

pub fn prompt(read: ReadTable, columns: Vec<Column>) -> Prompt {
    let usual_name = text::local_time(SystemTime::now(), "counters-%Y%m%d-%H%M%S.csv");
    let explanation = format!("Every row that passes the filter goes to {usual_name}, unless you name another file.");
    let prompt = Prompt::new("Export", explanation, move |values, cx| {
        let typed = text::typed_path(if values[0].is_empty() { &usual_name } else { values[0] });
        let path = std::path::absolute(typed).map_err(|why| why.to_string())?;
        // It is created at once, so that a wrong name can be corrected.
        let file = File::create_new(&path).map_err(|why| match why.kind() {
            io::ErrorKind::AlreadyExists => "That file exists: give another name".into(),
            _ => text::capitalised(&why.to_string()),
        })?;
        let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let engine = cx.engine.clone();
        let read = read.clone();
        let columns = columns.clone();
        cx.spawn_job(async move {
            let measure = read.measure;
            let table = engine.ask(read).await?;
            let count = text::plural(table.rows.len(), "port");
            let written = on_worker_thread(move || {
                let mut out = BufWriter::new(file);
                if is_json { table.write_json(&mut out) } else { table.write_csv(&columns, measure, &mut out) }?;
                out.flush()
            });
            let path = path.display().to_string();
            match written.await? {
                Ok(()) => Ok(format!("Exported {count} to {path}")),
                Err(error) => Err(ConsoleFailure::ExportIncomplete { path, error: error.to_string() }.into()),
            }
        });
        Ok(())
    });
    prompt.with_field("File", "a name that ends in .csv or .json")
}
