//! Which column of a table of cables holds what.

use super::cells;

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
    end endpoint side a b z 1 2 from to source src dest destination dst target local remote peer neighbor neighbour ib";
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
    pub fn of_data(row: &[&str]) -> Option<Self> {
        let start = row.iter().position(|cell| !cell.is_empty())?;
        let end = |node, port| EndColumns { node: start + node, port, ..EndColumns::default() };
        let ends = match row[start..] {
            [a, b, ..] if cells::node_and_port(a).and(cells::node_and_port(b)).is_some() => {
                [end(0, None), end(1, None)]
            }
            [_, a, _, b, ..] if cells::port(a).and(cells::port(b)).is_some() => {
                [end(0, Some(start + 1)), end(2, Some(start + 3))]
            }
            _ => return None,
        };
        Some(Self { ends, ..Self::default() })
    }

    pub fn of_headings(row: &[&str]) -> Option<Self> {
        let headings: Vec<_> = row.iter().map(|heading| words(heading)).collect();
        let roles: Vec<_> = headings.iter().map(|words| role(words)).collect();
        let all = |wanted| (0..row.len()).filter(|&column| roles[column] == wanted).collect::<Vec<_>>();
        let (mut nodes, mut ports) = (all(Role::Node), all(Role::Port));
        if nodes.len() > 2 {
            nodes.retain(|&column| !matches!(headings[column].concat().as_str(), "name" | "description" | "desc"));
        }
        let nodes = match (&nodes[..], &all(Role::Guid)[..], &ports[..]) {
            (&[a, b], ..) | (_, &[a, b], _) => [a, b],
            // Whatever the nodes' headings are, each stands before its port's.
            (_, _, &[a, b]) if a > 0 && b > a + 1 => [a - 1, b - 1],
            (&[], _, &[a, b]) => [a, b],
            _ => return None,
        };
        ports.retain(|column| !nodes.contains(column));

        let pair = |columns: Vec<usize>| {
            let mut sides = [None; 2];
            for (nth, &column) in columns.iter().enumerate() {
                let has = |side: usize, word| headings[nodes[side]].contains(word);
                let shares_word = |&side: &usize| headings[column].iter().any(|w| has(side, w) && !has(1 - side, w));
                let by_place = if columns.len() == 2 { nth } else { usize::from(column > nodes[1]) };
                let side = (0..2).find(shares_word).unwrap_or(by_place);
                let side = if sides[side].is_some() && columns.len() == 2 { 1 - side } else { side };
                sides[side].get_or_insert(column);
            }
            sides
        };
        let (ports, guids, adapters) = (pair(ports), pair(all(Role::Guid)), pair(all(Role::Adapter)));
        let end = |i: usize| EndColumns { node: nodes[i], port: ports[i], guid: guids[i], adapter: adapters[i] };
        let first = |role| all(role).first().copied();
        Some(Self { ends: [end(0), end(1)], width: first(Role::Width), speed: first(Role::Speed) })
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
    let among = |word: &String, list: &str| list.split(' ').any(|known| known == word);
    let any = |list| words.iter().any(|word| among(word, list));
    let only = |lists: &[&str]| words.iter().all(|word| lists.iter().any(|list| among(word, list)));
    match () {
        // A bare number is data.
        () if words.iter().all(|word| word.starts_with(char::is_numeric)) => Role::Other,
        () if any("width lanes") => Role::Width,
        () if any("speed rate") => Role::Speed,
        () if any("guid") => Role::Guid,
        () if any("port") && only(&[NODE_WORDS, PORT_WORDS, ADAPTER_WORDS]) => Role::Port,
        () if any(ADAPTER_WORDS) && only(&[NODE_WORDS, ADAPTER_WORDS]) => Role::Adapter,
        () if only(&[NODE_WORDS]) => Role::Node,
        () => Role::Other,
    }
}
