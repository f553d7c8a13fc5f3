//! A table of cables as a spreadsheet saves it.

use csv::{ReaderBuilder, StringRecord};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cells;
use super::columns::{Columns, EndColumns};
use super::ndt;
use super::types::{Cable, End, Least, Node, Plan};
use crate::formats::error::{Error, Loaded, Warning, Warnings};
use crate::formats::text::excerpt;
use crate::formats::topology::{MOST_NODES, MOST_PORTS};
use crate::types::faceplate::Faceplate;
use crate::types::{Guid, PortNumber};

const DELIMITERS: &[u8] = b",;\t|";
/// How far down the headings may be, below titles and notes.
const MOST_ROWS_BEFORE_HEADINGS: usize = 100;
const MOST_CABLES: usize = MOST_PORTS / 2;

pub fn parse(text: &str) -> Result<Loaded<Plan>, Error> {
    let layout = Layout::detect(text)?;
    let mut table = Table { columns: layout.columns.clone(), ..Table::default() };
    let line_end = if text.contains('\n') { b'\n' } else { b'\r' };
    let mut line = 1;
    let mut row_start = 0;
    for (offset, record) in records(text, layout.delimiter) {
        line += count_bytes(&text.as_bytes()[row_start..offset], line_end);
        row_start = offset;
        let row = values(&record);
        if layout.ignores(&row) {
            continue;
        }
        let is_cable = offset >= layout.start && table.add_row(line, &row).map_err(|cause| Error::at(line, cause))?;
        if !is_cable {
            table.warnings.skip_line(line, row.join(",").trim_matches(','));
        }
    }
    let last_row = text.as_bytes()[row_start..].trim_ascii_end();
    if count_bytes(last_row, b'"') % 2 == 1 && last_row.contains(&line_end) {
        return Err(Error::at(line, "a quote is never closed, and swallows the rest of the file"));
    }
    if table.plan.cables.is_empty() {
        return Err(Error::at(line, "the table has no cables"));
    }
    Ok(table.warnings.attach_to(Plan { is_table: true, ..table.plan }))
}

fn count_bytes(bytes: &[u8], wanted: u8) -> usize {
    bytes.iter().filter(|&&byte| byte == wanted).count()
}

/// Each with the offset at which it starts.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = (usize, StringRecord)> {
    let reader =
        ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    // Text in rows of any length leaves the reader nothing to fail on.
    reader.into_records().flatten().map(move |record| {
        // The reader's position is the end of the record before, and blank lines may follow that.
        let previous_end = record.position().and_then(|position| usize::try_from(position.byte()).ok()).unwrap_or(0);
        let line_ends = text.as_bytes()[previous_end..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        (previous_end + line_ends, record)
    })
}

fn values(record: &StringRecord) -> Vec<&str> {
    record.iter().map(cells::value).collect()
}

fn cell<'a>(row: &[&'a str], column: Option<usize>) -> &'a str {
    column.and_then(|column| row.get(column).copied()).unwrap_or_default()
}

struct Layout {
    delimiter: u8,
    /// The offset of the headings, or else of the first cable.
    start: usize,
    columns: Columns,
    /// All in one string, to know them when they are repeated further down.
    headings: Option<String>,
}

impl Layout {
    /// Takes the delimiter by which a row makes sense soonest.
    fn detect(text: &str) -> Result<Self, Error> {
        let layouts = DELIMITERS.iter().filter_map(|&delimiter| Self::with_delimiter(text, delimiter));
        layouts.min_by_key(|layout| layout.start).ok_or_else(|| {
            let expected =
                "expected the output of ibnetdiscover, or CSV with columns such as from,from_port,to,to_port";
            let found = text.trim_start().lines().next().map_or("nothing".into(), excerpt);
            Error::at(1, format_args!("not a topology or a table of cables: {expected}, but found {found}"))
        })
    }

    fn with_delimiter(text: &str, delimiter: u8) -> Option<Self> {
        for (start, record) in records(text, delimiter).take(MOST_ROWS_BEFORE_HEADINGS) {
            let row = values(&record);
            if let Some(columns) = Columns::from_data(&row)
                && !row[0].starts_with('#')
            {
                return Some(Self { delimiter, start, columns, headings: None });
            }
            if let Some(columns) = Columns::from_headings(&row) {
                return Some(Self { delimiter, start, columns, headings: Some(row.concat()) });
            }
        }
        None
    }

    /// Whether a row is passed over without a warning.
    fn ignores(&self, row: &[&str]) -> bool {
        let is_blank = row.iter().all(|cell| cell.is_empty());
        // `sep=,` tells Excel the delimiter.
        let is_comment = row[0].starts_with('#') || row[0].starts_with("sep=");
        let is_headings = self.headings.as_ref().is_some_and(|headings| headings.eq_ignore_ascii_case(&row.concat()));
        is_blank || is_comment || is_headings
    }
}

#[derive(Default)]
struct Table {
    columns: Columns,
    plan: Plan,
    /// Each node's position in the plan, by its name in lower case and its GUID.
    positions: FxHashMap<(String, Option<Guid>), usize>,
    /// The lesser end first.
    seen_cables: FxHashSet<[(End, Option<String>); 2]>,
    warnings: Warnings,
}

impl Table {
    /// False for a row with less than two ends, such as a subtitle or a spare port.
    fn add_row(&mut self, line: usize, row: &[&str]) -> Result<bool, String> {
        let [from, to] = self.columns.ends;
        let has_node = |end: EndColumns| !cell(row, Some(end.node)).is_empty() || !cell(row, end.guid).is_empty();
        let has_port = |end: EndColumns| !cell(row, end.port).is_empty();
        if has_node(from) != has_node(to) && has_port(from) && has_port(to) {
            return Err("one end has a port but no node: if cells are merged, repeat the name in each row".into());
        }
        if !has_node(from) || !has_node(to) {
            return Ok(false);
        }
        let from = self.add_end(row, from)?;
        let to = self.add_end(row, to)?;
        if self.plan.nodes.len() > MOST_NODES || self.plan.cables.len() == MOST_CABLES {
            return Err(format!("more than the limit of {MOST_NODES} nodes or {MOST_CABLES} cables"));
        }
        let least = self.least_rate(line, row);
        // Many tables list each cable from both ends.
        let mut both = [from.clone(), to.clone()];
        both.sort();
        if self.seen_cables.insert(both) {
            let place = self.plan.cables.len();
            self.plan.cables.push(Cable { ends: [from.0, to.0], least, line: Some(line) });
            let labels = [from.1, to.1].into_iter().enumerate();
            self.plan.labels.extend(labels.filter_map(|(end, label)| Some((place, end, label?))));
        }
        Ok(true)
    }

    /// With the label on the box, if the table gives that in place of the number.
    fn add_end(&mut self, row: &[&str], columns: EndColumns) -> Result<(End, Option<String>), String> {
        let (node, port) = parse_end(row, columns)?;
        let position = self.positions.entry((node.name.raw().to_lowercase(), node.guid)).or_insert_with(|| {
            self.plan.nodes.push(node);
            self.plan.nodes.len() - 1
        });
        Ok(((*position, port), label_in(row, columns).map(String::from)))
    }

    fn least_rate(&mut self, line: usize, row: &[&str]) -> Least {
        // In the column of widths, `4`, `x4` and `4.0` all mean 4x.
        let lanes = cell(row, self.columns.width).trim_matches(['x', 'X']);
        let width = cells::port(lanes).map_or_else(|| lanes.to_owned(), |lanes| format!("{lanes}x"));
        let mut least = Least::default();
        for rate in [cell(row, self.columns.speed), &width] {
            match cells::with_rate(least, rate) {
                Some(stricter) => least = stricter,
                None => {
                    self.warnings.push(Warning::at(line, format_args!("ignored the unknown rate {}", excerpt(rate))))
                }
            }
        }
        least
    }
}

/// The `19/2` of a port's cell, or of `leaf1:19/2`.
fn label_in<'a>(row: &[&'a str], columns: EndColumns) -> Option<&'a str> {
    let text = match cell(row, columns.port) {
        "" => cell(row, Some(columns.node)).rsplit_once(':')?.1,
        port => port.strip_prefix("Port").or(port.strip_prefix("port")).unwrap_or(port).trim_start(),
    };
    Faceplate::is_label(text).then_some(text)
}

fn parse_end(row: &[&str], columns: EndColumns) -> Result<(Node, Option<PortNumber>), String> {
    let split_port = |text| cells::node_and_port(text).map_or((text, None), |(name, port)| (name, Some(port)));
    let mut name = cell(row, Some(columns.node));
    let mut adapter = cell(row, columns.adapter);
    let port_cell = cell(row, columns.port);
    let port;
    let spelt_by_ufm = ndt::end(name, port_cell);
    if let Some((node, number)) = &spelt_by_ufm {
        name = node;
        port = *number;
    } else if let Some(label) = label_in(row, columns) {
        name = name.strip_suffix(label).and_then(|node| node.strip_suffix(':')).unwrap_or(name);
        port = None;
    } else if port_cell.is_empty() {
        (name, port) = split_port(name);
    } else if cells::is_adapter(port_cell) {
        (adapter, port) = split_port(port_cell);
    } else {
        let hint = "use the number that ibnetdiscover shows, from 1 to 255, or a label such as 19/2";
        port = Some(cells::port(port_cell).ok_or_else(|| format!("{} is not a port: {hint}", excerpt(port_cell)))?);
    }
    let guid = match cell(row, columns.guid.filter(|&column| column != columns.node)) {
        "" => cells::guid(name)?,
        word => Some(cells::guid(word)?.ok_or_else(|| format!("{} is not a GUID: start it with 0x", excerpt(word)))?),
    };
    let name = format!("{name} {adapter}").trim().into();
    // The table does not say whether it is the GUID of the node or of the port.
    Ok((Node { name, guid, port_guids: guid.into_iter().collect(), kind: None }, port))
}
