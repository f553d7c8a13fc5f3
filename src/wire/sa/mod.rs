//! Subnet administration (SA): its header and its records.

mod catalog;
pub mod inform;
mod matcher;
pub mod multicast;
pub mod path;
mod records;
pub mod service;

use super::Layout;
use super::layout::layout;
use super::mad::{Class, ClassPortInfo, Header, MAD_SIZE, Method};
use crate::types::Key;
pub use catalog::RecordType;
pub use inform::{InformInfo, InformInfoRecord, Report};
pub use matcher::Matcher;
pub use multicast::McMemberRecord;
pub use path::{MultiPathRecord, PathRate, PathRecord, Selector};
pub use records::*;
pub use service::ServiceRecord;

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

/// A component mask: which fields of a request count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Mask(pub u64);

impl Mask {
    /// No field counts, so every record matches.
    pub const ANY: Self = Self(0);

    pub fn of(bits: &[u8]) -> Self {
        Self(bits.iter().fold(0, |mask, bit| mask | 1 << bit))
    }

    /// The mask for these fields of a record.
    pub fn named<R: Layout>(names: &[&str]) -> Self {
        Self(R::fields().iter().filter(|field| names.contains(&field.name)).fold(0, |mask, f| mask | f.mask_bits()))
    }

    pub fn has(self, bit: u8) -> bool {
        self.0 >> bit & 1 != 0
    }

    pub fn has_all(self, bits: &[u8]) -> bool {
        bits.iter().all(|&bit| self.has(bit))
    }

    pub fn without(self, bits: &[u8]) -> Self {
        Self(self.0 & !Self::of(bits).0)
    }

    /// `value`, if its field counts.
    pub fn given<T>(self, bit: u8, value: T) -> Option<T> {
        self.has(bit).then_some(value)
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

/// A whole request. `record` is an encoded record, which for GetMulti may be longer than a MAD.
pub fn request(method: Method, attribute: u16, mask: Mask, key: Key, record: &[u8]) -> Vec<u8> {
    let attribute_offset = (stride(record.len()) / 8) as u16;
    let sa = SaHeader { sm_key: key, attribute_offset, component_mask: mask.0, ..SaHeader::default() };
    let (sa, length) = match method {
        Method::GET_MULTI => (sa.with_rmpp(), DATA + record.len()),
        _ => (sa, MAD_SIZE.max(DATA + record.len())),
    };
    let mut mad = vec![0; length];
    Header { base_version: 1, class: Class::SA, class_version: 2, method, attribute, ..Header::default() }
        .encode(&mut mad);
    sa.encode(&mut mad);
    mad[DATA..][..record.len()].copy_from_slice(record);
    mad
}

super::layout::catalogue!(
    ClassPortInfo,
    Report,
    InformInfo,
    NodeRecord,
    PortInfoRecord,
    SlToVlRecord,
    SwitchInfoRecord,
    LinearForwardingRecord,
    MulticastForwardingRecord,
    SmInfoRecord,
    LinkRecord,
    GuidInfoRecord,
    ServiceRecord,
    PKeyTableRecord,
    PathRecord,
    VlArbitrationRecord,
    McMemberRecord,
    MultiPathRecord,
    InformInfoRecord,
);
