//! The identifiers of a subnet.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A port's number on its node. 0 is a switch's management port.
pub type PortNumber = u8;

/// A local identifier: a port's address within the subnet. 0 means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Lid(pub u32);

impl Lid {
    pub const NONE: Self = Self(0);

    /// Whether a port has one. Which values are unicast LIDs depends on the fabric, so drivers put no other in the model.
    pub fn is_assigned(self) -> bool {
        self != Self::NONE
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The LIDs of a port that has this base LID and that LID mask control.
    pub fn range(self, lmc: u8) -> impl Iterator<Item = Lid> + Clone {
        (self.0..self.0 + (1 << lmc)).map(Lid)
    }
}

impl fmt::Display for Lid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The identity of a node or port, written as `0x` and 16 hex digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Guid(pub u64);

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#018x}", self.0))
    }
}

impl FromStr for Guid {
    type Err = String;

    /// Hex, with or without `0x` and padding.
    fn from_str(text: &str) -> Result<Self, String> {
        let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
        u64::from_str_radix(digits, 16).map(Self).map_err(|_| format!("{text:?} is not a GUID (up to 16 hex digits)"))
    }
}

/// A global identifier: a subnet prefix and a port GUID, or a multicast group. Written like an IPv6 address.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Gid(pub u128);

impl Gid {
    pub const DEFAULT_PREFIX: u64 = 0xfe80_0000_0000_0000;

    pub fn new(prefix: u64, guid: Guid) -> Self {
        Self(u128::from(prefix) << 64 | u128::from(guid.0))
    }

    pub fn prefix(self) -> u64 {
        (self.0 >> 64) as u64
    }

    pub fn guid(self) -> Guid {
        Guid(((self.0 << 64) >> 64) as u64)
    }

    pub fn is_multicast(self) -> bool {
        self.0 >> 120 == 0xff
    }
}

impl fmt::Display for Gid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ipv6Addr::from(self.0).fmt(f)
    }
}

impl FromStr for Gid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address: Ipv6Addr = text.parse().map_err(|_| format!("{text:?} is not a GID such as fe80::2:c903:0:1"))?;
        Ok(Self(address.into()))
    }
}

macro_rules! as_text {
    ($($type:ty),*) => {$(
        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}
as_text!(Guid, Gid);

/// A partition key. The top bit marks full membership.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PKey(pub u16);

impl PKey {
    /// The partition of management traffic, with full membership.
    pub const DEFAULT: Self = Self(0xffff);

    /// The partition's number; 0 marks an empty slot.
    pub fn base(self) -> u16 {
        self.0 & 0x7fff
    }

    pub fn is_full(self) -> bool {
        self.0 & 0x8000 != 0
    }

    pub fn with_membership(self, full: bool) -> Self {
        Self(self.base() | u16::from(full) << 15)
    }

    /// Whether holders of the two keys may talk: two limited members may not.
    pub fn admits(self, other: Self) -> bool {
        self.base() != 0 && self.base() == other.base() && (self.is_full() || other.is_full())
    }
}

impl fmt::Display for PKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#06x}", self.0))
    }
}

/// An M_Key, SM_Key or SA key. It can be neither printed nor serialised.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Key(pub u64);

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("hidden")
    }
}

/// A port's lasting identity: its node's GUID and its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PortId {
    pub guid: Guid,
    pub port: PortNumber,
}

impl fmt::Display for PortId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.guid, self.port)
    }
}
