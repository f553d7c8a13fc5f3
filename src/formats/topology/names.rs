//! The name that people use for a node, within its description.

/// Words that appear in a description only until somebody names the node.
const FACTORY_WORDS: [&str; 9] =
    ["Mellanox", "NVIDIA", "Nvidia", "QLogic", "Qlogic", "Voltaire", "Intel", "InfiniHost", "localhost"];

/// `node01` from `node01.example.org mlx5_0`, and `leaf01` from a managed switch's `MF0;leaf01:MQM8700/U1`.
/// None for a description from the factory.
pub fn short_name(description: &str) -> Option<&str> {
    let managed = description.strip_prefix("MF").and_then(|rest| rest.split_once(';')?.1.split_once(':'));
    if let Some((name, _model)) = managed {
        return Some(name.trim()).filter(|name| !name.is_empty());
    }
    if description.split([' ', '.']).any(|word| FACTORY_WORDS.contains(&word) || word.starts_with("ConnectX")) {
        return None;
    }
    let word = description.split_whitespace().next()?;
    let has_domain = |&(_, domain): &(&str, &str)| domain.starts_with(char::is_alphabetic);
    Some(word.split_once('.').filter(has_domain).map_or(word, |(host, _)| host)).filter(|name| !name.is_empty())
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
