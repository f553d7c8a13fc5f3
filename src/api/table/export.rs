//! A table as CSV and as JSON, in exact numbers and perfquery's units.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::{Cell, Column, Measure, Reading, Row, Table};
use crate::formats::spreadsheet;
use crate::model::counter::Counter;
use crate::types::time;

impl Table {
    /// An empty cell is unsupported or unknown.
    pub fn write_csv(&self, columns: &[Column], measure: Measure, out: &mut dyn Write) -> io::Result<()> {
        let fixed = ["guid", "port", "name", "peer", "status", "seconds"].into_iter();
        let headings = fixed.chain(columns.iter().map(|column| column.name())).chain(["saturated"]).map(String::from);
        let cells = |Row { reading, name, peer, .. }: &Row| {
            let mut cells = vec![
                reading.port.guid.to_string(),
                reading.port.port.to_string(),
                name.as_ref().map(ToString::to_string).unwrap_or_default(),
                peer.as_ref().map(|(_, label)| label.clone()).unwrap_or_default(),
                reading.caveat().unwrap_or("fresh").into(),
                format!("{:.3}", reading.seconds),
            ];
            cells.extend(columns.iter().map(|&column| exact(reading, column, measure).unwrap_or_default()));
            cells.push(saturated(reading).join(" "));
            cells
        };
        spreadsheet::write(out, [headings.collect()].into_iter().chain(self.rows.iter().map(cells)))
    }

    /// With every counter, whatever the columns are.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        #[derive(serde::Serialize)]
        struct Document<'a> {
            since: String,
            until: String,
            matches: usize,
            ports: Vec<RowJson<'a>>,
        }

        let document = Document {
            since: time::rfc3339(self.span.start),
            until: time::rfc3339(self.span.end),
            matches: self.matches,
            ports: self.rows.iter().map(RowJson).collect(),
        };
        serde_json::to_writer_pretty(&mut *out, &document)?;
        writeln!(out)
    }
}

fn exact(reading: &Reading, column: Column, measure: Measure) -> Option<String> {
    let figure = reading.figure(column, measure)?;
    let cell = reading.cell(column)?;
    Some(match measure {
        _ if column == Column::Load => format!("{:.4}", figure.amount),
        Measure::Total => cell.total.to_string(),
        Measure::Rise => cell.rise.to_string(),
        Measure::Rate => (cell.rise as f64 / reading.seconds).to_string(),
    })
}

fn saturated(reading: &Reading) -> Vec<&'static str> {
    let stuck = reading.cells.iter().filter(|(_, cell)| cell.is_some_and(|cell| cell.saturated));
    stuck.map(|(counter, _)| counter.name()).collect()
}

/// An object with a key for each counter.
struct ByCounter<F>(F);

impl<T: Serialize, F: Fn(Column) -> T> Serialize for ByCounter<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Counter::ALL.map(|counter| (counter.name(), self.0(Column::Counter(counter)))))
    }
}

struct RowJson<'a>(&'a Row);

impl Serialize for RowJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Row { reading, name, label, peer } = self.0;
        let known = |column, measure| reading.figure(column, measure).and(reading.cell(column));
        let rise = |column| known(column, Measure::Rise).map(|cell| cell.rise);
        let rate_of = |cell: Cell| (!cell.saturated).then(|| cell.rise as f64 / reading.seconds);
        let peer = peer.as_ref().map(|(peer, label)| json!({"guid": peer.guid, "port": peer.port, "place": label}));

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("guid", &reading.port.guid)?;
        map.serialize_entry("port", &reading.port.port)?;
        map.serialize_entry("name", name)?;
        map.serialize_entry("place", label)?;
        map.serialize_entry("peer", &peer)?;
        map.serialize_entry("status", &reading.freshness)?;
        map.serialize_entry("seconds", &reading.seconds)?;
        map.serialize_entry("errors", &rise(Column::Errors))?;
        map.serialize_entry("load", &reading.figure(Column::Load, Measure::Rate).map(|load| load.amount))?;
        map.serialize_entry("counters", &ByCounter(|column| reading.cell(column).map(|cell| cell.total)))?;
        map.serialize_entry("deltas", &ByCounter(rise))?;
        map.serialize_entry("rates", &ByCounter(|column| known(column, Measure::Rate).and_then(rate_of)))?;
        map.serialize_entry("saturated", &saturated(reading))?;
        map.end()
    }
}
