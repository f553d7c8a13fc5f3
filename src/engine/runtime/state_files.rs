//! The folder in which one fabric's state is stored.

use std::path::PathBuf;

#[derive(Clone, Default)]
pub struct StateFiles {
    folder: Option<PathBuf>,
}

impl StateFiles {
    /// Without a folder nothing is stored.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder }
    }

    /// The path of a file, which may not exist yet.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join(name))
    }
}
