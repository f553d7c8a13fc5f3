//! Tells from a Get whether a port would obey a Set, and gives a port its key.
//!
//! The rules are those of `check_mkey` and `subn_get_portinfo` in Linux's `qib_mad.c`. A port with a key drops every
//! Set that lacks it. To a Get(PortInfo) that lacks it, it shows the key at protection level 0, shows zero in its place
//! at level 1, and gives no answer from level 2 on.

use super::agent::Agent;
use super::connection::Connection;
use super::smp::{RawSmp, Smp};
use crate::config::keys::Protection;
use crate::model::fabric::MKeyState;
use crate::transport::client::RequestError;
use crate::types::{Guid, Key};
use crate::wire::{Attribute, ib, opa};

const NO_KEY: Key = Key(0);
const SHOWS_ITS_KEY: u8 = 0;
/// The least that we leave a port with a key at, by default. Tools without the key can still read it.
const HIDES_ITS_KEY: u8 = 1;

/// The fields of PortInfo that protect a port, which both kinds of fabric have.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lock {
    m_key: Key,
    m_key_protect: u8,
    m_key_lease: u16,
}

pub(super) trait HasLock: Attribute {
    fn lock(&self) -> Lock;
    fn set_lock(&mut self, lock: Lock);
}

macro_rules! has_lock {
    ($($port_info:ty),*) => {$(
        impl HasLock for $port_info {
            fn lock(&self) -> Lock {
                Lock { m_key: self.m_key, m_key_protect: self.m_key_protect, m_key_lease: self.m_key_lease }
            }

            fn set_lock(&mut self, lock: Lock) {
                self.m_key = lock.m_key;
                self.m_key_protect = lock.m_key_protect;
                self.m_key_lease = lock.m_key_lease;
            }
        }
    )*};
}
has_lock!(ib::port_info::PortInfo, opa::port_info::PortInfo);

impl Connection {
    /// Reads the PortInfo of an end port, and learns which key it holds.
    pub(super) async fn read_with_key_state<P: HasLock>(
        &self,
        agent: Agent,
        modifier: u32,
    ) -> Result<(P, MKeyState), RequestError> {
        let port = agent.port_guid;
        let get = Smp { agent, modifier, value: None, policy: None };
        let (mut info, first_key) = self.send::<P>(&get).await?;
        if is_hiding(info.lock()) {
            let other_keys = self.keyring().others(port, first_key);
            for key in other_keys {
                let get = RawSmp { agent, attribute: P::ID, modifier, data: None, policy: None };
                info = self.attribute_in(&self.send_with_key(&get, key, None).await?)?;
                if !is_hiding(info.lock()) {
                    break;
                }
            }
        }

        let mut keyring = self.keyring();
        if is_hiding(info.lock()) || !keyring.is_ours(port, info.lock().m_key) {
            return Ok((info, MKeyState::Locked));
        }
        keyring.note(port, info.lock().m_key);
        let is_right = keyring
            .wanted(port)
            .is_none_or(|wanted| with_key(info.lock(), wanted, keyring.protection()) == info.lock());
        Ok((info, if is_right { MKeyState::Right } else { MKeyState::Outdated }))
    }

    /// Puts into a Set the key that the port is to hold. Every Set(PortInfo) writes one.
    pub(super) fn put_m_key(&self, port: Guid, info: &mut impl HasLock) {
        let keyring = self.keyring();
        match keyring.wanted(port) {
            Some(wanted) => info.set_lock(with_key(info.lock(), wanted, keyring.protection())),
            None => info.set_lock(Lock { m_key: keyring.held(port), ..info.lock() }),
        }
    }
}

fn is_hiding(info: Lock) -> bool {
    info.m_key == NO_KEY && info.m_key_protect == HIDES_ITS_KEY
}

/// Unless the config names a level, a stricter one that another manager has set is kept.
fn with_key(held: Lock, m_key: Key, protection: Protection) -> Lock {
    let m_key_protect = match m_key {
        NO_KEY => SHOWS_ITS_KEY,
        _ => protection.level.unwrap_or(held.m_key_protect.max(HIDES_ITS_KEY)),
    };
    Lock { m_key, m_key_protect, m_key_lease: protection.lease.unwrap_or(held.m_key_lease) }
}
