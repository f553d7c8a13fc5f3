//! The name that people use for a node, within its description.

/// Words that appear in a description only until somebody names the node.
const FACTORY_WORDS: [&str; 9] =
    ["Mellanox", "NVIDIA", "Nvidia", "QLogic", "Qlogic", "Voltaire", "Intel", "InfiniHost", "localhost"];

/// `node01` from `node01.example.org mlx5_0`, and `leaf01` from a managed switch's `MF0;leaf01:MQM8700/U1`.
/// None for a description from the factory.
pub fn short_name(description: &str) -> Option<&str> {
    let name = match managed_switch_name(description) {
        Some(name) => name.trim(),
        None if is_from_factory(description) => return None,
        None => without_domain(description.split_whitespace().next()?),
    };
    (!name.is_empty()).then_some(name)
}

fn managed_switch_name(description: &str) -> Option<&str> {
    let (_, rest) = description.strip_prefix("MF")?.split_once(';')?;
    let (name, _model) = rest.split_once(':')?;
    Some(name)
}

fn is_from_factory(description: &str) -> bool {
    description.split([' ', '.']).any(|word| FACTORY_WORDS.contains(&word) || word.starts_with("ConnectX"))
}

/// `rack1.2` has no domain.
fn without_domain(word: &str) -> &str {
    match word.split_once('.') {
        Some((host, domain)) if domain.starts_with(char::is_alphabetic) => host,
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
        }
    }
}
