//! Which column of a table of cables holds what.

use super::cells;
use crate::types::faceplate::Faceplate;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns {
    pub ends: [EndColumns; 2],
    pub width: Option<usize>,
    pub speed: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct EndColumns {
    pub node: usize,
    pub port: Option<usize>,
    pub guid: Option<usize>,
    pub adapter: Option<usize>,
}

/// A heading counts only if all its words are of these kinds, so that `From rack` is not taken for a node.
const NODE_WORDS: &str = "node device dev switch sw host hostname server system name description desc leaf spine \
    start end endpoint side a b z 1 2 from to source src dest destination dst target local remote peer neighbor neighbour ib";
const PORT_WORDS: &str = "port portnum number num no nr";
const ADAPTER_WORDS: &str = "hca adapter";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Node,
    Port,
    Guid,
    Adapter,
    Width,
    Speed,
    Other,
}

impl Columns {
    /// For a table without headings, from its first row: node, port, node, port; or twice `node:port`.
    pub fn from_data(row: &[&str]) -> Option<Self> {
        let start = row.iter().position(|cell| !cell.is_empty())?;
        let node_only = |node| EndColumns { node, ..EndColumns::default() };
        let node_then_port = |node| EndColumns { node, port: Some(node + 1), ..EndColumns::default() };
        let is_port = |cell| cells::port(cell).is_some() || Faceplate::is_label(cell);
        let ends = match row[start..] {
            [a, b, ..] if cells::node_and_port(a).is_some() && cells::node_and_port(b).is_some() => {
                [node_only(start), node_only(start + 1)]
            }
            [_, a, _, b, ..] if is_port(a) && is_port(b) => [node_then_port(start), node_then_port(start + 2)],
            _ => return None,
        };
        Some(Self { ends, ..Self::default() })
    }

    pub fn from_headings(row: &[&str]) -> Option<Self> {
        let headings = Headings::new(row);
        let nodes = headings.node_columns()?;
        let mut ports = headings.with_role(Role::Port);
        ports.retain(|column| !nodes.contains(column));
        let ports = headings.share_among_ends(&ports, nodes);
        let guids = headings.share_among_ends(&headings.with_role(Role::Guid), nodes);
        let adapters = headings.share_among_ends(&headings.with_role(Role::Adapter), nodes);
        let end = |side: usize| EndColumns {
            node: nodes[side],
            port: ports[side],
            guid: guids[side],
            adapter: adapters[side],
        };
        Some(Self {
            ends: [end(0), end(1)],
            width: headings.with_role(Role::Width).first().copied(),
            speed: headings.with_role(Role::Speed).first().copied(),
        })
    }
}

/// Both are indexed by column.
struct Headings {
    words: Vec<Vec<String>>,
    roles: Vec<Role>,
}

impl Headings {
    fn new(row: &[&str]) -> Self {
        let words: Vec<_> = row.iter().map(|heading| words(heading)).collect();
        Self { roles: words.iter().map(|words| role(words)).collect(), words }
    }

    fn with_role(&self, role: Role) -> Vec<usize> {
        (0..self.roles.len()).filter(|&column| self.roles[column] == role).collect()
    }

    /// The columns that name the two ends.
    fn node_columns(&self) -> Option<[usize; 2]> {
        let mut nodes = self.with_role(Role::Node);
        if nodes.len() > 2 {
            // Beside two others, these are the cable's own.
            nodes.retain(|&column| !matches!(self.words[column].concat().as_str(), "name" | "description" | "desc"));
        }
        if let [a, b] = nodes[..] {
            return Some([a, b]);
        }
        if let [a, b] = self.with_role(Role::Guid)[..] {
            return Some([a, b]);
        }
        match self.with_role(Role::Port)[..] {
            // Whatever the nodes' headings are, each stands before its port's.
            [a, b] if a > 0 && b > a + 1 => Some([a - 1, b - 1]),
            // The cells hold both, as in `leaf01:7`.
            [a, b] if nodes.is_empty() => Some([a, b]),
            _ => None,
        }
    }

    /// Gives each end at most one of `columns`: by a word such as `src` that it shares with that end alone, or by order.
    fn share_among_ends(&self, columns: &[usize], nodes: [usize; 2]) -> [Option<usize>; 2] {
        let is_pair = columns.len() == 2;
        let mut ends = [None; 2];
        for (nth, &column) in columns.iter().enumerate() {
            let has_word = |side: usize, word| self.words[nodes[side]].contains(word);
            let shares_word =
                |&side: &usize| self.words[column].iter().any(|word| has_word(side, word) && !has_word(1 - side, word));
            let by_order = if is_pair { nth } else { usize::from(column > nodes[1]) };
            let mut side = (0..2).find(shares_word).unwrap_or(by_order);
            if is_pair && ends[side].is_some() {
                side = 1 - side;
            }
            ends[side].get_or_insert(column);
        }
        ends
    }
}

/// `SrcPort`, `src_port` and `Src port #` all give `src` and `port`.
fn words(heading: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut last = ' ';
    for c in heading.split('(').next().unwrap_or_default().chars() {
        if (last.is_lowercase() && c.is_uppercase()) || last.is_numeric() != c.is_numeric() {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
        last = c;
    }
    for word in ["port", "guid", "node"] {
        spaced = spaced.replace(word, &format!(" {word} "));
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(String::from).collect()
}

fn role(words: &[String]) -> Role {
    let is_among = |word: &String, list: &str| list.split(' ').any(|known| known == word);
    let has_any = |list| words.iter().any(|word| is_among(word, list));
    let has_only = |lists: &[&str]| words.iter().all(|word| lists.iter().any(|list| is_among(word, list)));
    let is_bare_number = words.iter().all(|word| word.starts_with(char::is_numeric));
    if is_bare_number {
        Role::Other
    } else if has_any("width lanes") {
        Role::Width
    } else if has_any("speed rate") {
        Role::Speed
    } else if has_any("guid") {
        Role::Guid
    } else if has_any("port") && has_only(&[NODE_WORDS, PORT_WORDS, ADAPTER_WORDS]) {
        Role::Port
    } else if has_any(ADAPTER_WORDS) && has_only(&[NODE_WORDS, ADAPTER_WORDS]) {
        Role::Adapter
    } else if has_only(&[NODE_WORDS]) {
        Role::Node
    } else {
        Role::Other
    }
}
