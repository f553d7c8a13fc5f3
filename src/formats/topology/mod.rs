//! A fabric as a file or a shape describes it.

mod assembler;
mod builder;
mod cables;
mod discovery_log;
pub mod dot;
mod guids;
pub mod ibnetdiscover;
mod ibsim_options;
pub mod json;
mod model;
mod opareport;
mod port_list;
mod record_lines;
mod records;
mod shapes;
pub mod slurm;
mod source;
mod types;

use std::path::Path;

pub use builder::Builder;

pub use shapes::shape;
pub use types::{Cable, EndPort, HIGHEST_LMC, Identity, MOST_NODES, MOST_PORTS, Node, Topology};

use super::error::{Error, Loaded};
use super::text;

/// Reads a file or, if there is none of that name, builds a shape such as `fat-tree2:36`.
pub fn load(spec: &str) -> Result<Loaded<Topology>, Error> {
    match as_shape(spec) {
        Some(shape) => shape.map(Loaded::without_warnings),
        None => text::load(Path::new(spec), text::LARGE_FILE, parse),
    }
}

/// None if `spec` names a file.
pub(super) fn as_shape(spec: &str) -> Option<Result<Topology, Error>> {
    (shapes::resembles_shape(spec) && !Path::new(spec).exists()).then(|| shape(spec))
}

/// Reads the output of `ibnetdiscover` or `ibnetdiscover -p`, ibsim's short form, opareport's XML or fabtop's JSON.
pub fn parse(text: &str) -> Result<Loaded<Topology>, Error> {
    recognise(text)?.ok_or_else(|| {
        let expected = "expected the output of ibnetdiscover or `fabtop topology --json`, or a file for ibsim";
        match text::lines(text).flatten().find(|(_, line)| !line.starts_with('#')) {
            Some((number, line)) => {
                Error::at(number, format_args!("not a topology: {expected}, but found {}", text::excerpt(line)))
            }
            None => Error::new(format_args!("empty, so not a topology: {expected}")),
        }
    })
}

/// None if the text is in none of the forms.
pub(super) fn recognise(text: &str) -> Result<Option<Loaded<Topology>>, Error> {
    if text.trim_start().starts_with('{') {
        return json::parse(text).map(Some);
    }
    if text.trim_start().starts_with('<') {
        return opareport::parse(text).map(Loaded::without_warnings).map(Some);
    }
    for line in text::lines(text) {
        let (_, line) = line?;
        if record_lines::parse_header(line).is_some() {
            return records::parse(text).map(Some);
        }
        if port_list::is_row(line) {
            return port_list::parse(text).map(Some);
        }
    }
    Ok(None)
}
