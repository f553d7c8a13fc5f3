//! The subnet manager.

pub mod keys;

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub priority: u8,
    pub partitions_file: Option<std::path::PathBuf>,
    pub import_guid2lid: Option<std::path::PathBuf>,
}
