//! The settings: one TOML file with a default for every key, and the files that it names.

pub mod capture;
mod checks;
pub mod counters;
pub mod health;
pub mod history;
pub mod import;
pub mod keys;
pub mod qos;
pub mod sa;
pub mod sm;
pub mod sweep;
pub mod telemetry;
pub mod transport;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::formats::name_map::NameMap;
use crate::formats::{Error, Warning, text};
use keys::{Keys, Protection};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A node name map, as infiniband-diags read it.
    pub node_name_map: Option<PathBuf>,
    /// A file with the M_Key, SM_Key, SA key and VS_Key, which only its owner may read.
    pub keys_file: Option<PathBuf>,
    /// An M_Key for each port, in the format of OpenSM's guid2mkey. Only its owner may read it.
    pub guid2mkey_file: Option<PathBuf>,
    /// A VS_Key for each port, in the same format. Only its owner may read it.
    pub guid2vskey_file: Option<PathBuf>,
    /// OpenSM's neighbors file, which says whose key to use for a port that answers nothing without it.
    pub neighbors_file: Option<PathBuf>,
    pub transport: transport::Settings,
    pub sweep: sweep::Settings,
    pub sm: sm::Settings,
    pub sa: sa::Settings,
    pub counters: counters::Settings,
    pub telemetry: telemetry::Settings,
    pub health: health::Settings,
    pub history: history::Settings,
    pub capture: capture::Settings,
    pub console: Console,

    #[serde(skip)]
    pub names: Arc<NameMap>,
    #[serde(skip)]
    pub keys: Keys,
    /// What the files held that fabtop does not act on.
    #[serde(skip)]
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub sources: Sources,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Console {
    pub theme: Theme,
    /// Take clicks and the wheel. The terminal's own selection then needs Shift.
    pub mouse: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Theme {
    #[default]
    Dark,
    Light,
    Colorless,
}

/// What the command line said, which wins over the file and holds across a reload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sources {
    /// It must exist. Without it the default file is read, if there is one.
    pub file: Option<PathBuf>,
    pub node_name_map: Option<PathBuf>,
    pub partitions: Option<PathBuf>,
    pub priority: Option<u8>,
}

impl Config {
    pub fn load(sources: &Sources) -> Result<Self, Error> {
        let mut config = match sources.file.clone().or_else(default_file) {
            Some(file) => Self::read(&file).map_err(|error| error.in_file(&file))?,
            None => Self::default(),
        };
        config.sources = sources.clone();
        config.node_name_map = sources.node_name_map.clone().or(config.node_name_map);
        config.sm.partitions_file = sources.partitions.clone().or(config.sm.partitions_file);
        config.sm.priority = sources.priority.or(config.sm.priority);

        if let Some(file) = &config.node_name_map {
            config.names = Arc::new(NameMap::load(file)?);
            config.warnings.extend_from_slice(config.names.warnings());
        }
        config.keys = config.load_keys()?;
        let partitions = config.sm.load_partitions()?;
        config.sm.partitions = partitions.value;
        config.warnings.extend(partitions.warnings);
        if let Some(file) = &config.sm.import_guid2lid {
            let lids = crate::formats::guid2lid::load(file)?;
            config.sm.imported_lids = lids.value;
            config.warnings.extend(lids.warnings);
        }
        Ok(config)
    }

    fn load_keys(&self) -> Result<Keys, Error> {
        let mut keys = match &self.keys_file {
            Some(file) => Keys::load(file)?,
            None => Keys::default(),
        };
        if let Some(file) = &self.guid2mkey_file {
            keys.load_guid2mkey(file)?;
        }
        if let Some(file) = &self.guid2vskey_file {
            keys.load_guid2vskey(file)?;
        }
        if let Some(file) = &self.neighbors_file {
            keys.load_neighbors(file)?;
        }
        keys.protection = Protection { level: self.sm.m_key_protection_level, lease: self.sm.m_key_lease_period };
        Ok(keys)
    }

    /// Reads one file. The paths in it count from its folder.
    fn read(file: &Path) -> Result<Self, Error> {
        let mut config: Self = parse_toml(&text::read(file, text::SMALL_FILE)?)?;
        let folder = file.parent().unwrap_or(Path::new(""));
        let paths = [
            &mut config.node_name_map,
            &mut config.keys_file,
            &mut config.guid2mkey_file,
            &mut config.guid2vskey_file,
            &mut config.neighbors_file,
            &mut config.sm.partitions_file,
            &mut config.sm.import_guid2lid,
        ];
        for path in paths.into_iter().flatten() {
            *path = folder.join(&path);
        }
        Ok(config)
    }
}

fn default_file() -> Option<PathBuf> {
    let file = xdg_dir("XDG_CONFIG_HOME", ".config")?.join("config.toml");
    file.exists().then_some(file)
}

/// Parses TOML. An error names its line but does not quote it, since it may hold a key.
pub fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, Error> {
    toml::from_str(text).map_err(|error| Error {
        line: error.span().map(|span| 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count()),
        ..Error::new(error.message())
    })
}

/// fabtop's folder under an XDG base directory, or under `in_home` where the variable is not set.
pub fn xdg_dir(variable: &str, in_home: &str) -> Option<PathBuf> {
    let base = match std::env::var_os(variable).map(PathBuf::from) {
        Some(folder) if folder.is_absolute() => folder,
        _ => std::env::home_dir()?.join(in_home),
    };
    Some(base.join("fabtop"))
}
