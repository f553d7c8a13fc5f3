//! Tells from a Get whether a port would obey a Set, and gives a port its key.
//!
//! The rules are those of `check_mkey` and `subn_get_portinfo` in Linux's `qib_mad.c`. A port with a key drops every
//! Set that lacks it. To a Get(PortInfo) that lacks it, it shows the key at protection level 0, shows zero in its place
//! at level 1, and gives no answer from level 2 on.

use super::InfiniBand;
use super::smp::Smp;
use crate::config::keys::Protection;
use crate::engine::driver::agent::Agent;
use crate::model::fabric::MKeyState;
use crate::transport::client::RequestError;
use crate::types::{Guid, Key};
use crate::wire::ib::port_info::PortInfo;

const NO_KEY: Key = Key(0);
const SHOWS_ITS_KEY: u8 = 0;
/// The least that we leave a port with a key at, by default. Tools without the key can still read it.
const HIDES_ITS_KEY: u8 = 1;

impl InfiniBand {
    /// Reads the PortInfo of an end port, and learns which key it holds.
    pub(super) async fn read_with_key_state(
        &self,
        agent: Agent,
        modifier: u32,
    ) -> Result<(PortInfo, MKeyState), RequestError> {
        let port = agent.port_guid;
        let get = Smp { agent, modifier, value: None, policy: None };
        let (mut info, first_key) = self.send::<PortInfo>(&get).await?;
        if is_hiding(&info) {
            let other_keys = self.keyring().others(port, first_key);
            for key in other_keys {
                info = self.send_with_key(&get, key, None).await?;
                if !is_hiding(&info) {
                    break;
                }
            }
        }

        let mut keyring = self.keyring();
        if is_hiding(&info) || !keyring.is_ours(port, info.m_key) {
            return Ok((info, MKeyState::Locked));
        }
        keyring.note(port, info.m_key);
        let is_right = keyring.wanted(port).is_none_or(|wanted| with_key(info, wanted, keyring.protection()) == info);
        Ok((info, if is_right { MKeyState::Right } else { MKeyState::Outdated }))
    }

    /// Puts into a Set the key that the port is to hold. Every Set(PortInfo) writes one.
    pub(super) fn put_m_key(&self, port: Guid, info: &mut PortInfo) {
        let keyring = self.keyring();
        match keyring.wanted(port) {
            Some(wanted) => *info = with_key(*info, wanted, keyring.protection()),
            None => info.m_key = keyring.held(port),
        }
    }
}

fn is_hiding(info: &PortInfo) -> bool {
    info.m_key == NO_KEY && info.m_key_protect == HIDES_ITS_KEY
}

/// Unless the config names a level, a stricter one that another manager has set is kept.
fn with_key(held: PortInfo, m_key: Key, protection: Protection) -> PortInfo {
    let m_key_protect = match m_key {
        NO_KEY => SHOWS_ITS_KEY,
        _ => protection.level.unwrap_or(held.m_key_protect.max(HIDES_ITS_KEY)),
    };
    PortInfo { m_key, m_key_protect, m_key_lease: protection.lease.unwrap_or(held.m_key_lease), ..held }
}
