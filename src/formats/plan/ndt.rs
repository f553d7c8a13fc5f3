//! How UFM's NDT files spell the end of a cable, as a device and a port.

use super::cells;
use crate::types::PortNumber;

/// The node's name as the fabric has it, and the port. None if the cells are not in one of NDT's own forms.
pub fn end(device: &str, port: &str) -> Option<(String, Option<PortNumber>)> {
    director_chip(device, port).or_else(|| described_adapter(device, port)).or_else(|| numbered_adapter(device, port))
}

/// `Blade 02_Port 2/1` is port 1 of the chip `L02/U2`.
fn director_chip(director: &str, port: &str) -> Option<(String, Option<PortNumber>)> {
    let port = port.to_ascii_lowercase();
    let (blade, place) = port.strip_prefix("blade")?.split_once("port")?;
    let blade: u8 = blade.trim_matches([' ', '_']).parse().ok()?;
    let (chip, port) = place.split_once('/')?;
    let chip: u8 = chip.trim().parse().ok()?;
    Some((format!("{director}/L{blade:02}/U{chip}"), Some(cells::port(port.trim())?)))
}

/// `BOX01` with `BOX01 ibp12s0`, which is the adapter's whole description.
fn described_adapter(host: &str, port: &str) -> Option<(String, Option<PortNumber>)> {
    let (named, _device) = port.split_once(' ')?;
    named.eq_ignore_ascii_case(host).then(|| (port.into(), None))
}

/// `Host A HCA Port 2` with `HCA Port 2`. The number counts the host's cables, and is no port's own.
fn numbered_adapter(device: &str, port: &str) -> Option<(String, Option<PortNumber>)> {
    port.to_ascii_lowercase().strip_prefix("hca port")?.trim().parse::<u8>().ok()?;
    Some((device.strip_suffix(port).unwrap_or(device).trim().into(), None))
}
