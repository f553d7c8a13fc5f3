//! What has happened on fabtop's own host: to its adapter, settings, files and simulator.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum HostEvent {
    NotStored { file: PathBuf, cause: String },
    StoredAgain { file: PathBuf },
}

impl fmt::Display for HostEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotStored { file, cause } => {
                write!(f, "{}: cannot store it: {cause}; fabtop keeps trying", file.display())
            }
            Self::StoredAgain { file } => write!(f, "{}: stored again", file.display()),
        }
    }
}
