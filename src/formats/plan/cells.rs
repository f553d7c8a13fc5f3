//! The values in a table of cables, as people type them and spreadsheets save them.

use super::types::Least;
use crate::formats::text::{self, excerpt};
use crate::types::{Guid, PortNumber, Speed, Width};

/// What people and programs write for an empty cell.
const EMPTY_WORDS: [&str; 7] = ["-", "n/a", "#n/a", "na", "nan", "null", "none"];
const PORT_PREFIXES: [&str; 3] = ["", "p", "port"];
/// How the names of a host's adapters start.
const ADAPTER_PREFIXES: [&str; 5] = ["mlx", "hca-", "ibp", "qib", "mthca"];
/// ibnetdiscover puts one before each GUID.
const NODE_ID_PREFIXES: [&str; 3] = ["S-", "H-", "R-"];
const GIGABIT_UNITS: [&str; 4] = ["GB/S", "GBPS", "GB", "G"];

/// A cell's value. It is empty if the cell says that it has none.
pub fn value(cell: &str) -> &str {
    let cell = unquote(cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}'));
    let is_empty = EMPTY_WORDS.iter().any(|word| cell.eq_ignore_ascii_case(word));
    if is_empty { "" } else { cell.trim() }
}

/// Takes off the marks by which a spreadsheet is told to keep a value as text, `="7"` and `'7`, and the quotes that the
/// csv crate leaves in after a blank.
fn unquote(cell: &str) -> &str {
    let formula = cell.strip_prefix('=').unwrap_or(cell);
    if let Some(inner) = formula.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        return inner;
    }
    match cell.strip_prefix('\'') {
        Some(rest) => rest.strip_suffix('\'').unwrap_or(rest),
        None => cell,
    }
}

/// `7`, `07`, `7.0`, `P7` or `Port 7`
pub fn port(cell: &str) -> Option<PortNumber> {
    let digits = cell.trim_start_matches(char::is_alphabetic);
    let prefix = &cell[..cell.len() - digits.len()];
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    // `1,000` may be a thousand.
    let is_whole = matches!(fraction, "" | "0" | "00");
    if !is_whole || !PORT_PREFIXES.iter().any(|word| prefix.eq_ignore_ascii_case(word)) {
        return None;
    }
    whole.trim_start().parse().ok().filter(|&port| port > 0)
}

/// A cell with a port at its end: `leaf01:7`, `leaf01/P7` or `leaf01[7]`.
pub fn node_and_port(cell: &str) -> Option<(&str, PortNumber)> {
    let (node, number) = cell.strip_suffix(']').unwrap_or(cell).rsplit_once([':', '/', '['])?;
    // A GUID may be written with colons too.
    if node.is_empty() || text::guid(cell).is_some() {
        return None;
    }
    Some((node.trim_end(), port(number.trim_start())?))
}

/// Whether a port's cell names a host's adapter, as `mlx5_0` and `HCA-1` do.
pub fn is_adapter(cell: &str) -> bool {
    let lower = cell.to_ascii_lowercase();
    ADAPTER_PREFIXES.iter().any(|prefix| lower.starts_with(prefix))
}

/// None if the cell holds a name.
pub fn guid(cell: &str) -> Result<Option<Guid>, String> {
    if cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok() {
        let fix = "format the column as text, or start GUIDs with 0x";
        return Err(format!("the spreadsheet has turned a GUID into the number {}: {fix}", excerpt(cell)));
    }
    let bare = NODE_ID_PREFIXES.iter().find_map(|prefix| cell.strip_prefix(prefix)).unwrap_or(cell);
    Ok(text::guid(bare))
}

/// `least` with what a cell adds to it: `HDR`, `4x`, `4xHDR`, `HDR100` or `200 Gb/s`. None if it is none of those.
pub fn with_rate(mut least: Least, cell: &str) -> Option<Least> {
    let cell = cell.replace(char::is_whitespace, "").to_ascii_uppercase();
    // The X of XDR follows no number of lanes.
    let (lanes, speed) = cell.split_once('X').filter(|(lanes, _)| !lanes.is_empty()).unwrap_or(("", &cell));
    if let Some(speed) = two_lane_speed(speed) {
        least.width = Some(Width::X2);
        least.speed = Some(speed);
    } else if let Ok(speed) = speed.parse() {
        least.speed = Some(speed);
    } else if !speed.is_empty() {
        let gigabits = GIGABIT_UNITS.iter().find_map(|unit| speed.strip_suffix(unit)).unwrap_or(speed);
        let figure: u32 = gigabits.parse().ok()?;
        // UFM's plans give megabits. The slowest 4x link has 8,000 of those, and none has as many gigabits.
        least.gigabits = Some(if figure >= 8000 { figure / 1000 } else { figure });
    }
    if !lanes.is_empty() {
        least.width = Some(lanes.parse().ok()?);
    }
    Some(least)
}

/// The trade names of half a port.
fn two_lane_speed(name: &str) -> Option<Speed> {
    match name {
        "HDR100" => Some(Speed::Hdr),
        "NDR200" => Some(Speed::Ndr),
        _ => None,
    }
}
