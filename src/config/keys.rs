//! The M_Key, SM_Key and SA key. They have a file of their own, so that the config can be shared.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::formats::{Error, text};
use crate::types::Key;

/// The SM_Key and the SA key where none is configured, as in OpenSM.
pub const DEFAULT_KEY: Key = Key(1);

/// None is a key that the file does not give.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Keys {
    pub m_key: Option<Key>,
    pub sm_key: Option<Key>,
    pub sa_key: Option<Key>,
}

impl Keys {
    pub fn load(file: &Path) -> Result<Self, Error> {
        let text = text::read(file, text::SMALL_FILE)?;
        let mode = file.metadata().map_err(|why| Error::new(why).in_file(file))?.permissions().mode();
        if mode & 0o077 != 0 {
            return Err(Error::new("others have access to this file of keys; run chmod 600 on it").in_file(file));
        }
        Self::parse(&text).map_err(|error| error.in_file(file))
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
                "sm_key" => &mut keys.sm_key,
                "sa_key" => &mut keys.sa_key,
                _ => return Err(Error::at(number, "expected m_key, sm_key or sa_key, then = and the key")),
            };
            let value = value.trim_matches(['=', ' ', '\t', '"', '\'']);
            let hex = value.strip_prefix("0x").or(value.strip_prefix("0X"));
            let key = hex.map_or_else(|| value.parse(), |digits| u64::from_str_radix(digits, 16));
            let key = key.map_err(|_| Error::at(number, format!("{name} is not a 64-bit number such as 0x1234")))?;
            if slot.replace(Key(key)).is_some() {
                return Err(Error::at(number, format!("{name} is given twice")));
            }
        }
        Ok(keys)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_as_toml_or_opensm_write_them() {
        let keys = Keys::parse("# ours\nm_key = \"0xfedcba9876543210\"\nsm_key 7 # old\n").unwrap();
        assert_eq!(keys, Keys { m_key: Some(Key(0xfedc_ba98_7654_3210)), sm_key: Some(Key(7)), sa_key: None });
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
