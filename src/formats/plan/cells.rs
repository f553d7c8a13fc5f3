//! The values in a table of cables, as people type them and spreadsheets save them.

use super::Least;
use crate::formats::text::{self, excerpt};
use crate::types::{Guid, PortNumber, Speed, Width};

/// Without the marks by which a spreadsheet is told to keep a value as text.
pub fn plain(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    // After a blank, the csv crate leaves quotes in.
    let quoted = cell.strip_prefix('=').unwrap_or(cell).strip_prefix('"').and_then(|cell| cell.strip_suffix('"'));
    let cell = quoted.or(cell.strip_prefix('\'').map(|cell| cell.strip_suffix('\'').unwrap_or(cell))).unwrap_or(cell);
    let means_nothing =
        ["-", "n/a", "#n/a", "na", "nan", "null", "none"].iter().any(|word| cell.eq_ignore_ascii_case(word));
    if means_nothing { "" } else { cell.trim() }
}

/// `7`, `07`, `7.0`, `P7` or `Port 7`
pub fn port(cell: &str) -> Option<PortNumber> {
    let digits = cell.trim_start_matches(char::is_alphabetic);
    let prefix = &cell[..cell.len() - digits.len()];
    let (whole, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let is_port = ["", "p", "port"].iter().any(|word| prefix.eq_ignore_ascii_case(word));
    // `1,000` may be a thousand.
    let is_whole = matches!(fraction, "" | "0" | "00");
    whole.trim_start().parse().ok().filter(|&port| port > 0 && is_port && is_whole)
}

/// A cell with a port at its end: `leaf01:7`, `leaf01/P7` or `leaf01[7]`.
pub fn node_and_port(cell: &str) -> Option<(&str, PortNumber)> {
    let (node, number) = cell.strip_suffix(']').unwrap_or(cell).rsplit_once([':', '/', '['])?;
    Some((node.trim_end(), port(number.trim_start())?)).filter(|_| !node.is_empty() && text::guid(cell).is_none())
}

/// Whether a port's cell names a host's adapter, as `mlx5_0` and `HCA-1` do.
pub fn is_adapter(cell: &str) -> bool {
    let lower = cell.to_ascii_lowercase();
    ["mlx", "hca-", "ibp", "qib", "mthca"].iter().any(|start| lower.starts_with(start))
}

/// None if the cell holds a name.
pub fn guid(cell: &str) -> Result<Option<Guid>, String> {
    if cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok() {
        let fix = "format the column as text, or start GUIDs with 0x";
        return Err(format!("the spreadsheet has turned a GUID into the number {}: {fix}", excerpt(cell)));
    }
    Ok(text::guid(["S-", "H-", "R-"].iter().find_map(|id| cell.strip_prefix(id)).unwrap_or(cell)))
}

/// Takes in `HDR`, `4x`, `4xHDR`, `HDR100` or `200 Gb/s`. False if it is none of those.
pub fn add_rate(least: &mut Least, cell: &str) -> bool {
    let cell = cell.replace(char::is_whitespace, "").to_ascii_uppercase();
    let (width, rest) = cell.split_once('X').filter(|(lanes, _)| !lanes.is_empty()).unwrap_or(("", &cell));
    let figure = ["GB/S", "GBPS", "GB", "G"].iter().find_map(|unit| rest.strip_suffix(unit)).unwrap_or(rest);
    let mut new = *least;
    match (rest, rest.parse(), figure.parse()) {
        ("", ..) => {}
        ("HDR100", ..) => (new.width, new.speed) = (Some(Width::X2), Some(Speed::Hdr)),
        ("NDR200", ..) => (new.width, new.speed) = (Some(Width::X2), Some(Speed::Ndr)),
        (_, Ok(speed), _) => new.speed = Some(speed),
        (_, _, Ok(gigabits)) => new.gigabits = Some(gigabits),
        _ => return false,
    }
    if !width.is_empty() {
        let Ok(width) = width.parse() else { return false };
        new.width = Some(width);
    }
    *least = new;
    true
}
