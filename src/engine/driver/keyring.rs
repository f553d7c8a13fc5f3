//! Which M_Key each port holds, and which it should.
//!
//! Only keys from the operator's files are ever sent. A key that a port shows to anyone is not taken for ours.

use rustc_hash::FxHashMap;

use crate::config::keys::{Keys, Protection};
use crate::types::{Guid, Key, PortId};

const NO_KEY: Key = Key(0);
/// How many reloads back a port's key is still tried. It may have been out of reach while the key was changed.
const EARLIER_KEYS_KEPT: usize = 4;

#[derive(Default)]
pub struct Keyring {
    configured: Keys,
    /// The keys before each reload that changed them, the latest first.
    earlier: Vec<Keys>,
    /// By port GUID, what ports were found to hold. It stays empty on a fabric without keys.
    held: FxHashMap<Guid, Key>,
}

impl Keyring {
    pub fn configure(&mut self, keys: &Keys) {
        if *keys == self.configured {
            return;
        }
        let before = std::mem::replace(&mut self.configured, keys.clone());
        self.earlier.insert(0, before);
        self.earlier.truncate(EARLIER_KEYS_KEPT);
    }

    pub fn wanted(&self, port: Guid) -> Option<Key> {
        self.configured.wanted_m_key(port)
    }

    pub fn vs_key(&self, port: Guid) -> Key {
        self.configured.vs_key_of(port).unwrap_or(NO_KEY)
    }

    pub fn protection(&self) -> Protection {
        self.configured.protection
    }

    /// What the port holds, as far as is known.
    pub fn held(&self, port: Guid) -> Key {
        self.held.get(&port).copied().unwrap_or_else(|| self.likeliest(port))
    }

    /// The key for a request's header. A port without one takes any, so it is sent the one that it is about to get:
    /// then the retry of a Set whose answer was lost is still obeyed.
    pub fn to_send(&self, port: Guid) -> Key {
        match self.held(port) {
            NO_KEY => self.likeliest(port),
            key => key,
        }
    }

    /// The keys worth trying after `tried` has failed.
    pub fn others(&self, port: Guid, tried: Key) -> Vec<Key> {
        let mut others = Vec::new();
        for key in self.possible(port) {
            if key != tried && key != NO_KEY && !others.contains(&key) {
                others.push(key);
            }
        }
        others
    }

    pub fn is_ours(&self, port: Guid, key: Key) -> bool {
        key == NO_KEY || self.possible(port).any(|possible| possible == key)
    }

    pub fn note(&mut self, port: Guid, held: Key) {
        let goes_without_saying = held == NO_KEY && self.likeliest(port) == NO_KEY;
        if goes_without_saying || port == Guid::default() {
            self.held.remove(&port);
        } else {
            self.held.insert(port, held);
        }
    }

    /// The port GUID beyond a cable's end, by the operator's file of neighbours.
    pub fn neighbour(&self, near_end: PortId) -> Option<Guid> {
        self.configured.neighbors.get(&near_end).copied()
    }

    fn likeliest(&self, port: Guid) -> Key {
        self.configured.possible_m_keys(port).next().unwrap_or(NO_KEY)
    }

    fn possible(&self, port: Guid) -> impl Iterator<Item = Key> {
        std::iter::once(&self.configured).chain(&self.earlier).flat_map(move |keys| keys.possible_m_keys(port))
    }
}
