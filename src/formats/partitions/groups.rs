//! The multicast groups that a partition's definition stands for.
//!
//! In 16-bit words, the MGID of an IPoIB group starts with `ff1S` for scope S, a signature and the P_Key (RFC 4391).

use std::net::Ipv6Addr;

use super::types::Group;
use crate::types::{Gid, Mtu, PKey};

/// Without its P_Key.
pub const IPOIB_BROADCAST: Gid = Gid(0xff12_401b_0000_0000_0000_0000_ffff_ffff);
const IPV4_SIGNATURE: u16 = 0x401b;
const IPV6_SIGNATURE: u16 = 0x601b;
const SCOPE_MASK: u16 = 0xf;
const LINK_LOCAL_SCOPE: u8 = 2;
/// OpenSM's defaults.
const IPOIB_Q_KEY: u32 = 0x0b1b;
const RATE_10_GBPS: u8 = 3;

#[derive(Clone, Copy, PartialEq)]
pub struct GroupSettings {
    pub mtu: Mtu,
    pub rate: u8,
    pub sl: u8,
    /// A bit for each scope. None at all means link-local.
    pub scopes: u16,
    pub q_key: u32,
    pub traffic_class: u8,
    pub flow_label: u32,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self { mtu: Mtu::B2048, rate: RATE_10_GBPS, sl: 0, scopes: 0, q_key: 0, traffic_class: 0, flow_label: 0 }
    }
}

/// An `mgid=` line, or the `ipoib` flag.
pub struct GroupDefinition {
    pub line: usize,
    pub mgid: Gid,
    pub settings: GroupSettings,
}

impl GroupDefinition {
    /// One group for each scope, or why there can be none. `broadcast` holds the settings of the partition itself.
    pub fn groups(&self, pkey: PKey, broadcast: GroupSettings) -> Result<Vec<Group>, &'static str> {
        let GroupSettings { mtu, rate, sl, scopes, mut q_key, traffic_class, flow_label } = self.settings;
        let mut words = Ipv6Addr::from(self.mgid.0).segments();
        let [prefix, signature, stated_pkey, ..] = words;
        if signature == IPV4_SIGNATURE || signature == IPV6_SIGNATURE {
            let full_pkey = pkey.with_membership(true).0;
            if stated_pkey != 0 && stated_pkey != full_pkey {
                return Err("it holds the P_Key of another partition");
            }
            if mtu != broadcast.mtu || rate != broadcast.rate {
                return Err("an IP group needs the MTU and rate of its partition");
            }
            words[2] = full_pkey;
            if q_key == 0 {
                q_key = IPOIB_Q_KEY;
            }
        }

        let scopes = if scopes == 0 { 1 << LINK_LOCAL_SCOPE } else { scopes };
        let mut groups = Vec::new();
        for scope in (1..=15_u8).filter(|scope| scopes & (1 << scope) != 0) {
            words[0] = (prefix & !SCOPE_MASK) | u16::from(scope);
            let mgid = Gid(Ipv6Addr::from(words).into());
            groups.push(Group { mgid, mtu, rate, sl, scope, q_key, traffic_class, flow_label });
        }
        Ok(groups)
    }
}
