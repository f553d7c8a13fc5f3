//! The M_Keys, SM_Key, SA key and VS_Keys. They have files of their own, so that the config can be shared.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::formats::guid2mkey::{self, PortKeys};
use crate::formats::{Error, text};
use crate::types::{Guid, Key, PortId};

/// The SM_Key and the SA key where none is configured, as in OpenSM.
pub const DEFAULT_KEY: Key = Key(1);

/// None is a key that the files do not give.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys {
    /// For every port that `by_port` does not list.
    pub m_key: Option<Key>,
    /// What ports may still hold from before a change of `m_key`.
    pub old_m_key: Option<Key>,
    pub sm_key: Option<Key>,
    pub sa_key: Option<Key>,
    /// For NVIDIA's vendor class, at every port that `vs_keys_by_port` does not list.
    pub vs_key: Option<Key>,
    pub vs_keys_by_port: Arc<FxHashMap<Guid, PortKeys>>,
    /// The M_Keys, by port GUID.
    pub by_port: Arc<FxHashMap<Guid, PortKeys>>,
    /// Who is at the other end of each cable. A port that wants its key even for a Get cannot be asked that.
    pub neighbors: Arc<FxHashMap<PortId, Guid>>,
    pub protection: Protection,
}

/// How a port guards its M_Key. It comes from `[sm]`, and is written with the key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Protection {
    pub level: Option<u8>,
    /// In seconds.
    pub lease: Option<u16>,
}

impl Keys {
    pub fn load(file: &Path) -> Result<Self, Error> {
        Self::parse(&read_secret(file)?).map_err(|error| error.in_file(file))
    }

    pub fn load_guid2mkey(&mut self, file: &Path) -> Result<(), Error> {
        let by_port = guid2mkey::parse_keys(&read_secret(file)?).map_err(|error| error.in_file(file))?;
        self.by_port = Arc::new(by_port);
        Ok(())
    }

    pub fn load_guid2vskey(&mut self, file: &Path) -> Result<(), Error> {
        let by_port = guid2mkey::parse_keys(&read_secret(file)?).map_err(|error| error.in_file(file))?;
        self.vs_keys_by_port = Arc::new(by_port);
        Ok(())
    }

    pub fn vs_key_of(&self, port_guid: Guid) -> Option<Key> {
        self.vs_keys_by_port.get(&port_guid).map(|keys| keys.key).or(self.vs_key)
    }

    pub fn load_neighbors(&mut self, file: &Path) -> Result<(), Error> {
        let text = text::read(file, text::SMALL_FILE)?;
        self.neighbors = Arc::new(guid2mkey::parse_neighbors(&text).map_err(|error| error.in_file(file))?);
        Ok(())
    }

    /// The M_Key that the port is to hold. Without one it keeps whatever it has.
    pub fn wanted_m_key(&self, port_guid: Guid) -> Option<Key> {
        self.by_port.get(&port_guid).map(|keys| keys.key).or(self.m_key)
    }

    /// Every M_Key that the port may hold by these files, the likeliest first.
    pub fn possible_m_keys(&self, port_guid: Guid) -> impl Iterator<Item = Key> + use<> {
        let own = self.by_port.get(&port_guid);
        [own.map(|own| own.key), own.and_then(|own| own.old_key), self.m_key, self.old_m_key].into_iter().flatten()
    }

    /// Whether going on to `next` would leave a port with a key that no file names, and so lock out the next start.
    pub fn would_be_forgotten_by(&self, next: &Self) -> bool {
        let has_key = |key: Option<Key>| key.is_some_and(|key| key != Key::default());
        let is_dropped = |&port: &Guid| has_key(self.wanted_m_key(port)) && next.wanted_m_key(port).is_none();
        (has_key(self.m_key) && next.m_key.is_none()) || self.by_port.keys().any(is_dropped)
    }

    /// Lines of `name = value`. This is not TOML, whose integers stop at 63 bits and whose errors quote values.
    fn parse(text: &str) -> Result<Self, Error> {
        let mut keys = Self::default();
        for line in text::lines(text) {
            let (number, line) = line?;
            let line = line.split('#').next().unwrap_or_default().trim_end();
            if line.is_empty() {
                continue;
            }
            let (name, value) = line.split_once(['=', ' ', '\t']).unwrap_or((line, ""));
            let slot = match name {
                "m_key" => &mut keys.m_key,
                "old_m_key" => &mut keys.old_m_key,
                "sm_key" => &mut keys.sm_key,
                "sa_key" => &mut keys.sa_key,
                "vs_key" => &mut keys.vs_key,
                _ => {
                    return Err(Error::at(
                        number,
                        "expected m_key, old_m_key, sm_key, sa_key or vs_key, then = and the key",
                    ));
                }
            };
            let key = guid2mkey::parse_key(value.trim_matches(['=', ' ', '\t', '"', '\'']))
                .ok_or_else(|| Error::at(number, format!("{name} is not a 64-bit number such as 0x1234")))?;
            if slot.replace(key).is_some() {
                return Err(Error::at(number, format!("{name} is given twice")));
            }
        }
        Ok(keys)
    }
}

/// Reads a file that only its owner may have access to.
fn read_secret(file: &Path) -> Result<String, Error> {
    let text = text::read(file, text::SMALL_FILE)?;
    let mode = file.metadata().map_err(|why| Error::new(why).in_file(file))?.permissions().mode();
    if mode & 0o077 != 0 {
        return Err(Error::new("others have access to this file of keys; run chmod 600 on it").in_file(file));
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_as_toml_or_opensm_write_them() {
        let keys = Keys::parse("# ours\nm_key = \"0xfedcba9876543210\"\nsm_key 7 # old\n").unwrap();
        assert_eq!(keys, Keys { m_key: Some(Key(0xfedc_ba98_7654_3210)), sm_key: Some(Key(7)), ..Keys::default() });
    }

    #[test]
    fn an_error_names_the_line_and_not_the_key() {
        for text in ["\nm_key = 0xsecret", "\nsecret", "m_key=1\nm_key=2"] {
            let message = Keys::parse(text).unwrap_err().to_string();
            assert!(message.starts_with("line 2") && !message.contains("secret"), "{message}");
        }
    }

    #[test]
    fn a_file_that_others_can_read_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(Keys::load(file.path()), Ok(Keys::default()));
        file.as_file().set_permissions(PermissionsExt::from_mode(0o640)).unwrap();
        assert!(Keys::load(file.path()).unwrap_err().cause.contains("chmod 600"));
    }
}
