//! What a half-typed value of a query could become.

use crate::model::fabric::{Fabric, PortRef};

/// Something that could be typed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    pub text: String,
    pub about: String,
}

/// How well a port matches what has been typed, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Exact,
    StartOfName,
    PartOfAddress,
    PartOfName,
}

/// Up to `most` end ports whose name or address goes on from what has been typed, the closest first.
pub fn complete_port(fabric: &Fabric, typed: &str, most: usize) -> Vec<Completion> {
    ports(fabric, &typed.trim().to_lowercase(), most)
}

/// In these functions `part` is what has been typed, in lower case.
pub(super) fn words<'a>(words: impl IntoIterator<Item = &'a str>, part: &str, most: usize) -> Vec<Completion> {
    let matching = words.into_iter().filter(|word| word.to_lowercase().starts_with(part));
    matching.take(most).map(|word| Completion { text: word.into(), about: String::new() }).collect()
}

/// Each by the shortest text that names it alone.
pub(super) fn ports(fabric: &Fabric, part: &str, most: usize) -> Vec<Completion> {
    let complete = |at: PortRef| {
        let label = fabric.node_label(at.node);
        let names_it = |text: &String| !text.contains(',') && fabric.resolve_port(text) == Ok(at);
        match [label.clone(), fabric.label(at)].into_iter().find(names_it) {
            Some(text) => Completion { text, about: addresses(fabric, at) },
            None => Completion { text: fabric[at].guid.to_string(), about: format!("LID {}  {label}", fabric[at].lid) },
        }
    };
    closest_ports(fabric, part, most).map(complete).collect()
}

pub(super) fn descriptions(fabric: &Fabric, part: &str, most: usize) -> Vec<Completion> {
    let complete =
        |at: PortRef| Completion { text: fabric[at.node].description.raw().to_owned(), about: addresses(fabric, at) };
    closest_ports(fabric, part, most).map(complete).collect()
}

fn addresses(fabric: &Fabric, at: PortRef) -> String {
    format!("LID {}  {}", fabric[at].lid, fabric[at].guid)
}

/// Of ports that match equally well, adapters come before switches.
fn closest_ports(fabric: &Fabric, part: &str, most: usize) -> impl Iterator<Item = PortRef> {
    let mut found = Vec::new();
    for (at, _) in fabric.end_ports() {
        if let Some(closeness) = closeness(fabric, at, part) {
            let node = &fabric[at.node];
            found.push((closeness, node.is_switch(), node.name.raw(), at));
        }
    }
    // Sorting all ports of a large fabric at each key press would be slow.
    if found.len() > most {
        found.select_nth_unstable(most);
        found.truncate(most);
    }
    found.sort_unstable();
    found.into_iter().map(|(.., at)| at)
}

fn closeness(fabric: &Fabric, at: PortRef, part: &str) -> Option<Closeness> {
    let node = &fabric[at.node];
    let port = &fabric[at];
    let name = node.name.raw().to_lowercase();
    let is_part_of_address = || match part.strip_prefix("0x") {
        Some(digits) => [port.guid, node.guid].iter().any(|guid| format!("{:016x}", guid.0).contains(digits)),
        None => part.starts_with(|c: char| c.is_ascii_digit()) && port.lid.to_string().starts_with(part),
    };
    if part.parse() == Ok(port.lid.0) || name.split(' ').next() == Some(part) {
        Some(Closeness::Exact)
    } else if name.starts_with(part) {
        Some(Closeness::StartOfName)
    } else if is_part_of_address() {
        Some(Closeness::PartOfAddress)
    } else {
        name.contains(part).then_some(Closeness::PartOfName)
    }
}
