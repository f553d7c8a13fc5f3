//! Writes CSV that is safe to open in a spreadsheet.

use std::io::{self, Write};

pub fn write(out: &mut dyn Write, rows: impl Iterator<Item = Vec<String>>) -> io::Result<()> {
    // A spreadsheet would run a description that starts like a formula.
    let inert = |text: String| if text.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text };
    let to_io_error = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut csv = csv::Writer::from_writer(out);
    for row in rows {
        csv.write_record(row.into_iter().map(inert)).map_err(to_io_error)?;
    }
    csv.flush()
}
