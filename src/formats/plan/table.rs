//! A table of cables as a spreadsheet saves it.

use csv::{ReaderBuilder, StringRecord};
use rustc_hash::{FxHashMap, FxHashSet};

use super::columns::{Columns, EndColumns};
use super::{Cable, Least, Node, Plan, cells};
use crate::formats::error::Warnings;
use crate::formats::text::excerpt;
use crate::formats::topology::{MOST_NODES, MOST_PORTS};
use crate::formats::{Error, Loaded, Warning};
use crate::types::{Guid, PortNumber};

/// How far down the headings may be, below titles and notes.
const HEADINGS_WITHIN: usize = 100;

/// Each with the offset at which it starts.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    // Text in rows of any length leaves the reader nothing to fail on.
    reader.into_records().flatten().map(move |record| {
        let after_last = record.position().map_or(0, |position| position.byte() as usize);
        let line_ends = text.as_bytes()[after_last..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        (after_last + line_ends, record)
    })
}

fn cells_of(record: &StringRecord) -> Vec<&str> {
    record.iter().map(cells::plain).collect()
}

pub fn parse(text: &str) -> Result<Loaded<Plan>, Error> {
    let first_row = |delimiter| {
        records(text, delimiter).take(HEADINGS_WITHIN).find_map(|(offset, record)| {
            let row = cells_of(&record);
            let data = Columns::of_data(&row).filter(|_| !row[0].starts_with('#')).map(|columns| (columns, None));
            let (columns, headings) = data.or_else(|| Some((Columns::of_headings(&row)?, Some(row.concat()))))?;
            Some((offset, delimiter, columns, headings))
        })
    };
    let (start, delimiter, columns, headings) =
        b",;\t|".iter().copied().filter_map(first_row).min_by_key(|found| found.0).ok_or_else(|| {
            let expected =
                "expected the output of ibnetdiscover, or CSV with columns such as from,from_port,to,to_port";
            let found = text.trim_start().lines().next().map_or("nothing".into(), excerpt);
            Error::at(1, format_args!("not a topology or a table of cables: {expected}, but found {found}"))
        })?;

    let mut table = Table { columns, ..Table::default() };
    let line_end = if text.contains('\n') { b'\n' } else { b'\r' };
    let (mut line, mut counted) = (1, 0);
    for (offset, record) in records(text, delimiter) {
        line += text.as_bytes()[counted..offset].iter().filter(|&&byte| byte == line_end).count();
        counted = offset;
        let row = cells_of(&record);
        let first = row.iter().find(|cell| !cell.is_empty());
        let is_comment = row[0].starts_with('#') || row[0].starts_with("sep=");
        let is_headings = headings.as_ref().is_some_and(|headings| headings.eq_ignore_ascii_case(&row.concat()));
        if first.is_none() || is_comment || is_headings {
            continue;
        }
        if offset < start || !table.add(line, &row).map_err(|cause| Error::at(line, cause))? {
            table.warnings.skip(line, row.join(",").trim_matches(','));
        }
    }
    let last = &text.as_bytes()[counted..];
    if last.iter().filter(|&&byte| byte == b'"').count() % 2 == 1 && last.trim_ascii_end().contains(&line_end) {
        return Err(Error::at(line, "a quote is never closed, and swallows the rest of the file"));
    }
    if table.plan.cables.is_empty() {
        return Err(Error::at(line, "the table has no cables"));
    }
    Ok(table.warnings.with(table.plan))
}

#[derive(Default)]
struct Table {
    columns: Columns,
    plan: Plan,
    places: FxHashMap<(String, Option<Guid>), usize>,
    seen: FxHashSet<[(usize, Option<PortNumber>); 2]>,
    warnings: Warnings,
}

impl Table {
    /// False for a row with less than two ends, such as a subtitle or a spare port.
    fn add(&mut self, line: usize, row: &[&str]) -> Result<bool, String> {
        let cell = |column: Option<usize>| column.and_then(|column| row.get(column).copied()).unwrap_or_default();
        let named = self.columns.ends.map(|end| !cell(Some(end.node)).is_empty() || !cell(end.guid).is_empty());
        if named != [true; 2] {
            if named.contains(&true) && self.columns.ends.iter().all(|end| !cell(end.port).is_empty()) {
                return Err("one end has a port but no node: if cells are merged, repeat the name in each row".into());
            }
            return Ok(false);
        }
        let [a, b] = self.columns.ends.map(|columns| end(columns, cell));
        let ends = [a?, b?].map(|(node, port)| {
            let place = *self.places.entry((node.name.raw().to_lowercase(), node.guid)).or_insert_with(|| {
                self.plan.nodes.push(node);
                self.plan.nodes.len() - 1
            });
            (place, port)
        });
        if self.plan.nodes.len() > MOST_NODES || self.plan.cables.len() == MOST_PORTS / 2 {
            return Err(format!("more than the limit of {MOST_NODES} nodes or {} cables", MOST_PORTS / 2));
        }

        let mut least = Least::default();
        let lanes = cell(self.columns.width).trim_matches(['x', 'X']);
        let width = cells::port(lanes).map_or_else(|| lanes.to_owned(), |lanes| format!("{lanes}x"));
        for rate in [cell(self.columns.speed), &width] {
            if !cells::add_rate(&mut least, rate) {
                self.warnings.push(Warning::at(line, format_args!("ignored the unknown rate {}", excerpt(rate))));
            }
        }
        // Many tables list each cable from both ends.
        if self.seen.insert([ends[0].min(ends[1]), ends[0].max(ends[1])]) {
            self.plan.cables.push(Cable { ends, least, line: Some(line) });
        }
        Ok(true)
    }
}

fn end<'a>(columns: EndColumns, cell: impl Fn(Option<usize>) -> &'a str) -> Result<(Node, Option<PortNumber>), String> {
    let with_port = |text| cells::node_and_port(text).map_or((text, None), |(name, port)| (name, Some(port)));
    let (name, port_cell, mut adapter) = (cell(Some(columns.node)), cell(columns.port), cell(columns.adapter));
    let (name, port) = if port_cell.is_empty() {
        with_port(name)
    } else if cells::is_adapter(port_cell) {
        let port;
        (adapter, port) = with_port(port_cell);
        (name, port)
    } else {
        let hint = "use the number that ibnetdiscover shows, from 1 to 255";
        (name, Some(cells::port(port_cell).ok_or_else(|| format!("{} is not a port: {hint}", excerpt(port_cell)))?))
    };
    let guid = match cell(columns.guid.filter(|&column| column != columns.node)) {
        "" => cells::guid(name)?,
        word => Some(cells::guid(word)?.ok_or_else(|| format!("{} is not a GUID: start it with 0x", excerpt(word)))?),
    };
    let name = format!("{name} {adapter}").trim().into();
    // The table does not say whether it is the GUID of the node or of the port.
    Ok((Node { name, guid, port_guids: guid.into_iter().collect(), kind: None }, port))
}
