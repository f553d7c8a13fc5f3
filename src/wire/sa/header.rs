//! The header of the SA's MADs (`ib_sa_mad_t` in OpenSM's `ib_types.h`), and whole requests.

use super::mask::Mask;
use crate::types::Key;
use crate::wire::Layout;
use crate::wire::layout::layout;
use crate::wire::mad::{Class, Header, MAD_SIZE, Method};

/// Where the first record starts, in bytes.
pub const DATA: usize = 56;

/// The bit of `rmpp_flags` by which a message of any length is handed to the kernel's RMPP.
pub const RMPP_ACTIVE: u8 = 1;

layout! {
    /// What follows the common header. Offsets count from the start of the MAD.
    pub struct SaHeader[56] {
        rmpp_version: u8 = (192, 8),
        rmpp_type: u8 = (200, 8),
        rmpp_response_time: u8 = (208, 5),
        rmpp_flags: u8 = (213, 3).hex(),
        rmpp_status: u8 = (216, 8),
        rmpp_segment: u32 = (224, 32),
        rmpp_length: u32 = (256, 32),
        sm_key: Key = (288, 64),
        /// The distance from one record to the next, in words of 8 bytes.
        attribute_offset: u16 = (352, 16),
        component_mask: u64 = (384, 64).hex(),
    }
}

impl SaHeader {
    /// The header of a message that goes through RMPP, as tables do whatever their length.
    pub fn with_rmpp(self) -> Self {
        const FIRST_AND_LAST: u8 = 6;
        Self { rmpp_version: 1, rmpp_type: 1, rmpp_flags: RMPP_ACTIVE | FIRST_AND_LAST, ..self }
    }
}

/// The distance between records of this size in a table, in bytes.
pub const fn stride(size: usize) -> usize {
    size.next_multiple_of(8)
}

/// The same distance as the header states it.
pub fn attribute_offset(size: usize) -> u16 {
    u16::try_from(stride(size) / 8).unwrap_or(u16::MAX)
}

/// A whole request. `record` is an encoded record, which for GetMulti may be longer than a MAD.
pub fn request(method: Method, attribute: u16, mask: Mask, key: Key, record: &[u8]) -> Vec<u8> {
    let attribute_offset = attribute_offset(record.len());
    let mut sa = SaHeader { sm_key: key, attribute_offset, component_mask: mask.0, ..SaHeader::default() };
    let mut length = DATA + record.len();
    if method == Method::GET_MULTI {
        sa = sa.with_rmpp();
    } else {
        length = length.max(MAD_SIZE);
    }
    let mut mad = vec![0; length];
    let header = Header { base_version: 1, class: Class::SA, class_version: 2, method, attribute, ..Header::default() };
    header.encode(&mut mad);
    sa.encode(&mut mad);
    mad[DATA..][..record.len()].copy_from_slice(record);
    mad
}
