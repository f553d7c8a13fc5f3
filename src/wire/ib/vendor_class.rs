//! NVIDIA's management class 0x0A, which carries a device's versions and its [registers](super::registers).
//!
//! It is routed by LID, on QP1. The framing is that of mstflint's `mtcr_ib_ofed.c` and rdma-core's `vendstat.c`.

use super::registers;
use crate::types::Key;
use crate::wire::field::{FieldTable, Kind};
use crate::wire::layout::layout;
use crate::wire::mad::{Class, ClassPortInfo, Header, Method, Status};
use crate::wire::{Attribute, Layout};

/// Where the attribute starts, in bytes.
pub const DATA: usize = 32;
/// Where [`AccessRegister`] has the register, in bytes.
pub const REGISTER: usize = DATA + AccessRegister::SIZE;

/// Reads and writes a device's configuration space, on which a Get can take a lock. fabtop never sends it.
pub const CONFIG_SPACE: u16 = 0x0050;
/// The same as an SMP.
pub const CONFIG_SPACE_SMP: u16 = 0xff50;
/// The older way to a register, in this class or as an SMP. It is a Set even when it reads. fabtop never sends it.
pub const REGISTER_BY_TLV: u16 = 0xff52;

/// The answer to a register that the device does not have.
pub const UNSUPPORTED_REGISTER: Status = Status(0x14);

layout! {
    /// Its offsets count from the start of the MAD.
    pub struct VendorHeader[32] {
        vs_key: Key = (192, 64),
    }

    pub struct GeneralInfo[132] = 0x0017 {
        hardware_revision: u16 = (0, 16).hex(),
        device_id: u16 = (8 * 0x02, 16).hex(),
        uptime_seconds: u32 = (8 * 0x1c, 32),
        /// Older firmware has only these three bytes. Newer firmware leaves them 0.
        short_version: [u8; 3] = (8 * 0x21, 24),
        psid: [u8; 16] = (8 * 0x30, 128).kind(Kind::Text),
        version: [u32; 3] = (8 * 0x44, 96),
        /// Bit 20 of the capabilities: the device answers [`AccessRegister`].
        has_registers: bool = (8 * 0x80 + 11, 1),
    }

    /// The modifier is the register's id. The register follows, 220 bytes to a block.
    pub struct AccessRegister[4] = 0x0051 {
        block: u16 = (0, 16),
    }
}

pub fn general_info_request(key: Key) -> Vec<u8> {
    request::<GeneralInfo>(0, key)
}

/// A Get of a register's first block. `index` says which port, page or sensor is meant.
pub fn register_request<R: Attribute>(index: &R, key: Key) -> Vec<u8> {
    let mut mad = request::<AccessRegister>(R::ID.into(), key);
    index.encode(&mut mad[REGISTER..]);
    mad
}

fn request<A: Attribute>(modifier: u32, vs_key: Key) -> Vec<u8> {
    let mut mad = Header::request::<A>(Class::VENDOR, Method::GET, modifier).into_mad();
    VendorHeader { vs_key }.encode(&mut mad);
    mad
}

/// Where the MAD with this header has its attribute or register, and the fields of that.
pub fn contents(header: &Header) -> Option<(usize, FieldTable)> {
    match header.attribute {
        ClassPortInfo::ID => Some((DATA, ClassPortInfo::table())),
        GeneralInfo::ID => Some((DATA, GeneralInfo::table())),
        AccessRegister::ID => Some((REGISTER, registers::attribute(header.modifier.try_into().ok()?)?)),
        _ => None,
    }
}
