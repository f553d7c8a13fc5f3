//! A JSON file with a version, in which the engine keeps something across restarts.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::events::Events;
use super::state_files::StateFiles;
use super::tasks::off_thread;
use crate::formats::text;
use crate::model::event::{EventKind, Level, ManagerEvent};

pub trait Stored: Serialize + DeserializeOwned + Default + Send + 'static {
    const FILE: &'static str;
    const VERSION: u32;
    /// It is written without indentation.
    const IS_LARGE: bool = false;

    /// What is wrong with contents that parse, if anything.
    fn fault(&self) -> Option<String> {
        None
    }
}

#[derive(Serialize, Deserialize)]
struct Version {
    version: u32,
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u32,
    #[serde(flatten)]
    contents: &'a T,
}

pub struct StateFile {
    /// None if the file could not be read, and so must not be overwritten.
    files: Option<StateFiles>,
}

impl StateFile {
    /// A file that cannot be read is reported and left alone, and counts as empty.
    pub async fn open<T: Stored>(files: &StateFiles, events: &Events) -> (Self, T) {
        let why = match files.read(T::FILE, read::<T>).await {
            Ok(None) => return (Self { files: Some(files.clone()) }, T::default()),
            Ok(Some(Ok(contents))) => return (Self { files: Some(files.clone()) }, contents),
            Ok(Some(Err(why))) => why,
            Err(why) => why.to_string(),
        };
        let file = files.path(T::FILE).unwrap_or_default().display().to_string();
        events.emit(Level::Warning, EventKind::Manager, ManagerEvent::StateFileUnread { file, why }, Vec::new());
        (Self { files: None }, T::default())
    }

    /// Returns at once; the disk is written to on another thread.
    pub fn store<T: Stored>(&self, contents: &T) {
        if let Some(files) = self.files_for::<T>() {
            files.store(T::FILE, encode(contents));
        }
    }

    /// As [`Self::store`], for contents that take long to make.
    pub async fn store_large<T: Stored>(&self, make: impl FnOnce() -> T + Send + 'static) {
        if let Some(files) = self.files_for::<T>() {
            files.store(T::FILE, off_thread(move || encode(&make())).await);
        }
    }

    fn files_for<T: Stored>(&self) -> Option<&StateFiles> {
        self.files.as_ref().filter(|files| files.path(T::FILE).is_some())
    }
}

/// The contents as a file holds them.
pub fn encode<T: Stored>(contents: &T) -> Vec<u8> {
    let versioned = Versioned { version: T::VERSION, contents };
    let bytes = if T::IS_LARGE { serde_json::to_vec(&versioned) } else { serde_json::to_vec_pretty(&versioned) };
    bytes.expect("stored types have only text for keys")
}

pub fn read<T: Stored>(file: &Path) -> Result<T, String> {
    parse(&text::read(file, text::SMALL_FILE).map_err(|error| error.cause)?)
}

pub fn parse<T: Stored>(text: &str) -> Result<T, String> {
    let damaged = |why: serde_json::Error| format!("damaged: {why}");
    let Version { version } = serde_json::from_str(text).map_err(damaged)?;
    if version != T::VERSION {
        return Err(format!("format {version} is from a newer fabtop"));
    }
    let contents: T = serde_json::from_str(text).map_err(damaged)?;
    contents.fault().map_or(Ok(contents), |fault| Err(format!("damaged: {fault}")))
}
