//! What Omni-Path's classes share (`stl_mad_types.h`).

use crate::types::{Gid, Lid, PKey, PortNumber};
use crate::wire::field::Kind;
use crate::wire::layout::layout;
use crate::wire::mad::{Class, Header, Method, base_version};

/// Of every class.
pub const CLASS_VERSION: u8 = 0x80;

/// The header of a request.
pub fn request(class: Class, method: Method, attribute: u16, modifier: u32) -> Header {
    Header {
        base_version: base_version::OMNI_PATH,
        class,
        class_version: CLASS_VERSION,
        method,
        attribute,
        modifier,
        ..Header::default()
    }
}

/// The part of a modifier that says how many ports or blocks a MAD holds.
pub fn with_count(count: u8) -> u32 {
    u32::from(count) << 24
}

pub fn count_in(modifier: u32) -> u8 {
    modifier.to_be_bytes()[0]
}

/// The first port that a modifier names, for the attributes that have it in the low byte.
pub fn port_in(modifier: u32) -> PortNumber {
    modifier.to_be_bytes()[3]
}

/// Whatever follows an attribute in a MAD starts on a multiple of 8 bytes.
pub const fn padded(size: usize) -> usize {
    size.next_multiple_of(8)
}

layout! {
    pub struct ClassPortInfo[80] = 0x0001 {
        base_version: u8 = (0, 8),
        class_version: u8 = (8, 8),
        capability_mask: u16 = (16, 16).hex(),
        capability_mask2: u32 = (32, 27).hex(),
        response_time: u8 = (59, 5),
        redirect_gid: Gid = (64, 128),
        redirect_lid: Lid = (224, 32),
        redirect_sl: u8 = (256, 5),
        redirect_qp: u32 = (264, 24),
        redirect_qkey: u32 = (288, 32).hex(),
        trap_gid: Gid = (320, 128),
        trap_lid: Lid = (480, 32),
        trap_qp: u32 = (520, 24),
        trap_qkey: u32 = (544, 32).hex(),
        trap_pkey: PKey = (576, 16),
        redirect_pkey: PKey = (592, 16),
        trap_sl: u8 = (608, 5),
    }

    /// A bit for each port, with port 0 at the very end.
    pub struct PortMask[32] {
        port_mask: [u64; 4] = (0, 256).kind(Kind::HexList(64)),
    }
}

impl PortMask {
    pub fn of(ports: impl IntoIterator<Item = PortNumber>) -> Self {
        let mut mask = Self::default();
        for port in ports {
            mask.port_mask[3 - usize::from(port / 64)] |= 1 << (port % 64);
        }
        mask
    }

    pub fn contains(&self, port: PortNumber) -> bool {
        self.port_mask[3 - usize::from(port / 64)] >> (port % 64) & 1 == 1
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.port_mask.iter().zip(&other.port_mask).all(|(ours, theirs)| theirs & !ours == 0)
    }

    /// In rising order, which is that of their records in a reply.
    pub fn ports(self) -> impl Iterator<Item = PortNumber> {
        (0..=PortNumber::MAX).filter(move |&port| self.contains(port))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    #[test]
    fn port_0_is_the_last_bit_of_a_mask() {
        let mask = PortMask::of([0, 9, 64]);
        assert_eq!(mask.to_bytes()[23..], [1, 0, 0, 0, 0, 0, 0, 2, 1]);
        assert_eq!(mask.ports().collect::<Vec<_>>(), [0, 9, 64]);
    }
}
