//! Makes a config from an opensm.conf, and says what is lost on the way.
//!
//! A line that OpenSM ignores is ignored here too, so that the fabric stays as it is. `draft` looks values up and
//! collects the result; `settings`, `qos` and `files` each carry one part over; `leftovers` lists the rest.

mod draft;
mod files;
mod leftovers;
mod note;
mod qos;
mod settings;

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::formats::opensm::{Build, Conf};
use crate::formats::{Error, text};
use draft::Draft;
pub use note::{Note, Reason};

/// Where the keys go unless the operator says otherwise.
pub const KEYS_FILE: &str = "fabtop.keys";

/// What the file itself does not say.
#[derive(Clone, Debug)]
pub struct Site {
    /// None goes by the options in the file.
    pub build: Option<Build>,
    /// OpenSM's -P and -p, which win over its file.
    pub partitions: Option<PathBuf>,
    pub priority: Option<u8>,
    /// Where OpenSM keeps guid2lid and guid2mkey.
    pub cache_dir: PathBuf,
    pub keys_file: PathBuf,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            build: None,
            partitions: None,
            priority: None,
            cache_dir: std::env::var_os("OSM_CACHE_DIR").map_or("/var/cache/opensm".into(), PathBuf::from),
            keys_file: KEYS_FILE.into(),
        }
    }
}

pub struct Import {
    pub build: Build,
    /// In TOML. It holds no key.
    pub config: String,
    /// How many settings that has.
    pub carried: usize,
    /// Those that bear on the fabric come first.
    pub notes: Vec<Note>,
    /// None if every key has its default.
    keys: Option<KeysFile>,
}

struct KeysFile {
    path: PathBuf,
    text: String,
}

impl Import {
    /// It writes nothing.
    pub fn read(file: &Path, site: &Site) -> Result<Self, Error> {
        Self::parse(&text::read(file, text::SMALL_FILE)?, site).map_err(|error| error.in_file(file))
    }

    pub fn parse(text: &str, site: &Site) -> Result<Self, Error> {
        let conf = Conf::parse(text)?;
        let mut draft = Draft::new(&conf, site.build.unwrap_or_else(|| conf.build()));
        let keys = files::carry_keys(&mut draft, site);
        files::carry_files(&mut draft, site);
        settings::carry(&mut draft, site);
        qos::carry(&mut draft);
        leftovers::list(&mut draft);
        draft.notes.sort_by_key(|note| (!note.reason.bears_on_fabric(), note.reason.topic(), note.line));
        Ok(Self {
            build: draft.build,
            config: draft.to_toml(),
            carried: draft.setting_count(),
            keys: keys.map(|text| KeysFile { path: files::absolute(&site.keys_file), text }),
            notes: draft.notes,
        })
    }

    pub fn keys_file(&self) -> Option<&Path> {
        self.keys.as_ref().map(|keys| &*keys.path)
    }

    /// Writes the file that [`Self::keys_file`] names, if there is one.
    pub fn store_keys(&self) -> Result<(), Error> {
        self.keys.as_ref().map_or(Ok(()), |keys| store_new(&keys.path, &keys.text, 0o600))
    }

    pub fn store_config(&self, file: &Path) -> Result<(), Error> {
        store_new(file, &self.config, 0o644)
    }

    pub fn changes_the_fabric(&self) -> bool {
        self.notes.iter().any(|note| note.reason.bears_on_fabric())
    }

    /// The notes under their headings. A heading that has none is left out.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, &[Note])> {
        let count = self.notes.iter().take_while(|note| note.reason.bears_on_fabric()).count();
        let (weighty, others) = self.notes.split_at(count);
        let sections = [("Not carried over, so the fabric may differ", weighty), ("For your information", others)];
        sections.into_iter().filter(|(_, notes)| !notes.is_empty())
    }
}

/// A file that is there already is never replaced. It may hold the only copy of a fabric's key.
fn store_new(file: &Path, text: &str, mode: u32) -> Result<(), Error> {
    let created = OpenOptions::new().write(true).create_new(true).mode(mode).open(file);
    match created.and_then(|mut out| out.write_all(text.as_bytes()).and_then(|()| out.sync_all())) {
        Ok(()) => Ok(()),
        Err(why) if why.kind() != ErrorKind::AlreadyExists => {
            Err(Error::new(format_args!("cannot write it: {why}")).in_file(file))
        }
        Err(_) if file.is_file() && text::read(file, text::SMALL_FILE).is_ok_and(|held| held == text) => Ok(()),
        Err(_) => Err(Error::new("it exists with other contents, and is left as it is; move it away").in_file(file)),
    }
}
