//! Services that ports advertise through the SA.

use crate::types::{Gid, Key, PKey};
use crate::wire::field::Kind;
use crate::wire::layout::layout;

/// The bits of a ServiceRecord's component mask.
pub mod bit {
    pub const ID: u8 = 0;
    pub const GID: u8 = 1;
    pub const PKEY: u8 = 2;
    pub const LEASE: u8 = 4;
    pub const KEY: u8 = 5;
    pub const NAME: u8 = 6;
}

layout! {
    pub struct ServiceRecord[176] = 0x0031 {
        id: u64 = (0, 64).hex().mask(bit::ID),
        gid: Gid = (64, 128).mask(bit::GID),
        pkey: PKey = (192, 16).mask(bit::PKEY),
        /// Seconds, or [`ServiceRecord::FOREVER`].
        lease: u32 = (224, 32).mask(bit::LEASE),
        key: [Key; 2] = (256, 128).kind(Kind::Secret).mask(bit::KEY),
        name: [u8; 64] = (384, 512).kind(Kind::Text).mask(bit::NAME),
        data8: [u8; 16] = (896, 128).kind(Kind::HexList(8)).mask(7),
        data16: [u16; 8] = (1024, 128).kind(Kind::HexList(16)).mask(23),
        data32: [u32; 4] = (1152, 128).kind(Kind::HexList(32)).mask(31),
        data64: [u64; 2] = (1280, 128).kind(Kind::HexList(64)).mask(35),
    }
}

impl ServiceRecord {
    pub const FOREVER: u32 = u32::MAX;
}
