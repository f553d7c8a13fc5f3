//! docs/configuration.md and assets/fabtop.toml against the code.

use std::collections::BTreeMap;

use fabtop::config::Config;
use serde_json::Value;

const MANUAL: &str = include_str!("../../docs/configuration.md");
const EXAMPLE: &str = include_str!("../../assets/fabtop.toml");

/// Each dotted key with its value. A key that is not set is null.
fn flatten(prefix: &str, value: Value, into: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(table) => {
            table.into_iter().for_each(|(key, value)| flatten(&format!("{prefix}.{key}"), value, into))
        }
        value => drop(into.insert(prefix[1..].into(), value)),
    }
}

fn keys(config: &Config) -> BTreeMap<String, Value> {
    let mut keys = BTreeMap::new();
    flatten("", serde_json::to_value(config).unwrap(), &mut keys);
    keys
}

#[test]
fn the_manual_lists_every_key_with_its_default() {
    let rows = MANUAL.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` | "));
    let mut listed = BTreeMap::new();
    for (key, rest) in rows {
        let default = rest.strip_prefix('`').and_then(|rest| rest.split_once("` |")).map(|(default, _)| default);
        let as_given =
            |default| toml::from_str(&format!("{key} = {default}")).unwrap_or_else(|why| panic!("{key}: {why}"));
        listed.insert(key.to_owned(), default.map_or(Value::Null, |default| keys(&as_given(default))[key].clone()));
    }
    assert_eq!(listed, keys(&Config::default()));
}

#[test]
fn the_examples_are_valid_and_the_shipped_one_changes_nothing() {
    assert_eq!(toml::from_str::<Config>(EXAMPLE).unwrap(), Config::default());
    // A setting is commented out with `#` alone, and prose with `# `.
    let uncomment = |line: &'static str| if line.starts_with("# ") { line } else { line.trim_start_matches('#') };
    let uncommented: Vec<&str> = EXAMPLE.lines().map(uncomment).collect();
    let in_manual = MANUAL.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap().to_owned());
    for example in in_manual.chain([uncommented.join("\n")]) {
        let config: Config = toml::from_str(&example).unwrap_or_else(|why| panic!("{why}"));
        assert_ne!(config, Config::default());
        config.sm.load_partitions().unwrap();
    }
}
