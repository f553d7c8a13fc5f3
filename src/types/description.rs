//! What a node's description says: its host, its device, and the name that people use for it.

use std::borrow::Cow;

use super::ids::Guid;
use super::name::printable;

/// Words that appear in a description only until somebody names the node.
const FACTORY_WORDS: [&str; 10] =
    ["Mellanox", "NVIDIA", "Nvidia", "QLogic", "Qlogic", "Voltaire", "Intel", "InfiniHost", "localhost", "(none)"];
/// How the names of adapters start, where a name map joins them to their host's with no space.
const DEVICE_PREFIXES: [&str; 7] = ["mlx4_", "mlx5_", "HCA-", "hca-", "hfi1_", "ibp", "qib"];

/// `node01` from `node01.example.org mlx5_0`, and `leaf01` from a managed switch's `MF0;leaf01:MQM8700/U1`.
/// None for a description from the factory.
pub fn short_name(description: &str) -> Option<&str> {
    match Managed::parse(description) {
        Some(switch) => Some(switch.name),
        None if is_from_factory(description) => None,
        None => Some(without_domain(description.split_whitespace().next()?)),
    }
}

/// `gpu01` and `mlx5_3` from an adapter's `gpu01 mlx5_3`, `gpu01/mlx5_3` or `gpu01-mlx5_3`. The device may be empty.
pub fn host_and_device(description: &str) -> Option<(&str, &str)> {
    let description = description.trim();
    if is_from_factory(description) {
        return None;
    }
    let is_before_device = |at: usize, letter: char| match letter {
        '/' => true,
        '-' | '_' | ':' => DEVICE_PREFIXES.iter().any(|prefix| description[at + 1..].starts_with(prefix)),
        _ => letter.is_whitespace(),
    };
    let (host, device) = match description.char_indices().find(|&(at, letter)| is_before_device(at, letter)) {
        Some((at, letter)) => (&description[..at], description[at + letter.len_utf8()..].trim_start()),
        None => (description, ""),
    };
    (!host.is_empty()).then(|| (without_domain(host), device))
}

/// Where the device starts in a name that ends in one, as `gpu01 mlx5_3` does.
pub fn device_start(name: &str) -> Option<usize> {
    let start = name.rfind(' ')? + 1;
    DEVICE_PREFIXES.iter().any(|prefix| name[start..].starts_with(prefix)).then_some(start)
}

/// A node's name for messages and tables, safe for a terminal. One that several nodes share comes with the GUID.
pub fn label(name: &str, guid: Guid, is_shared: bool) -> String {
    let name = name.trim();
    let short: Cow<str> = match Managed::parse(name) {
        Some(Managed { name, chip: Some(chip) }) => format!("{name}/{chip}").into(),
        Some(Managed { name, chip: None }) => name.into(),
        // The rest is the vendor's name, which would only push the GUID off the line.
        None if is_shared && is_from_factory(name) => name.split(' ').next().unwrap_or(name).into(),
        None => name.into(),
    };
    match &*short {
        "" => guid.to_string(),
        short if is_shared => format!("{} {guid}", printable(short)),
        short => printable(short).into_owned(),
    }
}

/// How NVIDIA's managed switches describe themselves: `MF0;leaf1:MQM8700/U1`, or in a director `MF0;core:MCS8500/L02/U1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Managed<'a> {
    pub name: &'a str,
    /// The `L02/U1` of a director's chip: a leaf or spine board, and the chip's place on it.
    pub chip: Option<&'a str>,
}

impl<'a> Managed<'a> {
    pub fn parse(description: &'a str) -> Option<Self> {
        let (_, rest) = description.strip_prefix("MF")?.split_once(';')?;
        let (name, model) = rest.split_once(':')?;
        let place = model.trim_end().split_once('/').map(|(_, place)| place);
        let name = name.trim();
        (!name.is_empty()).then_some(Self { name, chip: place.filter(|&place| place != "U1") })
    }

    pub fn is_spine_board(self) -> bool {
        self.chip.is_some_and(|chip| chip.starts_with('S'))
    }
}

/// The name with each of its numbers blanked. Hosts that are built alike are, as a rule, named alike.
pub fn family(name: &str) -> String {
    let mut family = String::with_capacity(name.len());
    for letter in name.chars() {
        if !letter.is_ascii_digit() {
            family.push(letter);
        } else if !family.ends_with('#') {
            family.push('#');
        }
    }
    family
}

fn is_from_factory(description: &str) -> bool {
    description.split([' ', '.']).any(|word| FACTORY_WORDS.contains(&word) || word.starts_with("ConnectX"))
}

/// `rack1.2` has no domain.
fn without_domain(word: &str) -> &str {
    match word.split_once('.') {
        Some((host, domain)) if !host.is_empty() && domain.starts_with(char::is_alphabetic) => host,
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_domains_and_models_fall_away() {
        assert_eq!(short_name("node01.example.org mlx5_0 "), Some("node01"));
        assert_eq!(short_name("rack1.2 HCA-1"), Some("rack1.2"));
        assert_eq!(short_name("MF0;leaf01:MQM8700/U1"), Some("leaf01"));
        for unnamed in ["MT25408 ConnectX Mellanox Technologies", "localhost.localdomain HCA-1", " "] {
            assert_eq!(short_name(unnamed), None);
            assert_eq!(host_and_device(unnamed), None);
        }
    }

    #[test]
    fn a_device_is_told_from_its_host_however_they_are_joined() {
        for name in ["gpu-01 mlx5_3", "gpu-01.example.org  mlx5_3 ", "gpu-01/mlx5_3", "gpu-01-mlx5_3", "gpu-01_mlx5_3"]
        {
            assert_eq!(host_and_device(name), Some(("gpu-01", "mlx5_3")), "{name}");
        }
        assert_eq!(host_and_device("gpu01"), Some(("gpu01", "")));
    }

    #[test]
    fn a_label_keeps_what_tells_a_node_from_the_others() {
        let label = |name, is_shared| label(name, Guid(7), is_shared);
        assert_eq!(label("MF0;LG27-02:MQM8700/U1", false), "LG27-02");
        assert_eq!(label("MF0;core:CS7500/L05/U1", false), "core/L05/U1");
        assert_eq!(label("Quantum Mellanox Technologies", true), "Quantum 0x0000000000000007");
        assert_eq!(label("cn1 mlx5_1 ", false), "cn1 mlx5_1");
        assert_eq!(label(" ", true), "0x0000000000000007");
    }
}
