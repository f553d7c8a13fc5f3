//! The header that every MAD starts with, on InfiniBand and Omni-Path alike. The kernel's `ib_mad.h` has its layout
//! (`struct ib_mad_hdr`), and the numbers of classes, methods and statuses.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::field::Kind;
use super::layout::{layout, number};
use super::{Attribute, Layout};
use crate::types::codes::codes;
use crate::types::{Gid, Lid, PKey};

/// The length of a MAD on an InfiniBand wire. Replies that the kernel has reassembled are longer.
pub const MAD_SIZE: usize = 256;
/// The most that an Omni-Path MAD holds (`OPA_MGMT_MAD_SIZE` in the kernel's `ib_mad.h`).
pub const OPA_MAD_SIZE: usize = 2048;

/// The first byte of a MAD, which says whose layouts the rest has. One fabric may carry both.
pub mod base_version {
    pub const INFINIBAND: u8 = 1;
    pub const OMNI_PATH: u8 = 0x80;
}

/// The values in the header of RMPP, by which the kernel carries a long message in several MADs (`IB_MGMT_RMPP_*`).
pub mod rmpp {
    pub const VERSION: u8 = 1;
    /// The type of a segment, as against an acknowledgement or an abort.
    pub const DATA: u8 = 1;
    /// Flags.
    pub const FIRST: u8 = 2;
    pub const LAST: u8 = 4;
}

codes! {
    pub struct Class(u8) {
        SUBNET = 0x01 "SMP",
        SA = 0x03 "SA",
        PERF = 0x04 "PerfMgt",
        CM = 0x07 "CM",
        VENDOR = 0x0a "vendor",
        DIRECTED = 0x81 "directed SMP",
    }

    pub struct Method(u8) {
        GET = 0x01 "Get",
        SET = 0x02 "Set",
        SEND = 0x03 "Send",
        TRAP = 0x05 "Trap",
        REPORT = 0x06 "Report",
        TRAP_REPRESS = 0x07 "TrapRepress",
        GET_TABLE = 0x12 "GetTable",
        GET_TRACE_TABLE = 0x13 "GetTraceTable",
        GET_MULTI = 0x14 "GetMulti",
        DELETE = 0x15 "Delete",
        GET_RESP = 0x81 "GetResp",
        REPORT_RESP = 0x86 "ReportResp",
        GET_TABLE_RESP = 0x92 "GetTableResp",
        GET_MULTI_RESP = 0x94 "GetMultiResp",
        DELETE_RESP = 0x95 "DeleteResp",
    }
}

impl Class {
    /// Whether it travels on QP0 and VL15.
    pub fn is_smp(self) -> bool {
        self == Self::SUBNET || self == Self::DIRECTED
    }

    /// Its class version on InfiniBand.
    pub fn version(self) -> u8 {
        if self == Self::SA || self == Self::CM { 2 } else { 1 }
    }
}

impl Method {
    const RESPONSE_BIT: u8 = 0x80;

    /// As the kernel decides it (`ib_response_mad`).
    pub fn is_response(self) -> bool {
        self.0 & Self::RESPONSE_BIT != 0 || self == Self::TRAP_REPRESS
    }

    /// Whether it only asks.
    pub fn is_read(self) -> bool {
        matches!(self, Self::GET | Self::GET_TABLE | Self::GET_MULTI)
    }

    /// The method that answers this one.
    pub fn response(self) -> Self {
        match self {
            Self::SET => Self::GET_RESP,
            Self::TRAP => Self::TRAP_REPRESS,
            Self::GET_TRACE_TABLE => Self::GET_TABLE_RESP,
            other => Self(other.0 | Self::RESPONSE_BIT),
        }
    }
}

/// A reply's status. The high byte belongs to the class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Status(pub u16);
number!(Status, Kind::Hex);

impl Status {
    pub const OK: Self = Self(0);
    pub const BUSY: Self = Self(0x01);
    pub const REDIRECT: Self = Self(0x02);
    pub const BAD_VERSION: Self = Self(0x04);
    pub const UNSUPPORTED_METHOD: Self = Self(0x08);
    pub const UNSUPPORTED_ATTRIBUTE: Self = Self(0x0c);
    pub const INVALID_VALUE: Self = Self(0x1c);
    pub const SA_NO_RESOURCES: Self = Self(0x100);
    pub const SA_INVALID_REQUEST: Self = Self(0x200);
    pub const SA_NO_RECORDS: Self = Self(0x300);
    pub const SA_TOO_MANY_RECORDS: Self = Self(0x400);
    pub const SA_INVALID_GID: Self = Self(0x500);
    pub const SA_INSUFFICIENT_COMPONENTS: Self = Self(0x600);
    pub const SA_DENIED: Self = Self(0x700);

    pub fn is_busy(self) -> bool {
        self.0 & Self::BUSY.0 != 0
    }

    pub fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::OK => "ok",
            Self::BUSY => "busy",
            Self::REDIRECT => "redirect",
            Self::BAD_VERSION => "unsupported version",
            Self::UNSUPPORTED_METHOD => "unsupported method",
            Self::UNSUPPORTED_ATTRIBUTE => "unsupported attribute",
            Self::INVALID_VALUE => "invalid value",
            Self::SA_NO_RESOURCES => "no resources",
            Self::SA_INVALID_REQUEST => "invalid request",
            Self::SA_NO_RECORDS => "no records",
            Self::SA_TOO_MANY_RECORDS => "too many records",
            Self::SA_INVALID_GID => "invalid GID",
            Self::SA_INSUFFICIENT_COMPONENTS => "insufficient components",
            Self::SA_DENIED => "denied",
            _ => return None,
        })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.pad(name),
            None => f.pad(&format!("status {:#06x}", self.0)),
        }
    }
}

layout! {
    pub struct Header[24] {
        base_version: u8 = (0, 8),
        class: Class = (8, 8),
        class_version: u8 = (16, 8),
        method: Method = (24, 8),
        /// Set in a directed SMP on its way back. It is not part of the status.
        returning: bool = (32, 1),
        status: Status = (33, 15),
        /// Directed SMPs only, as is `hop_count`.
        hop_pointer: u8 = (48, 8),
        hop_count: u8 = (56, 8),
        transaction: u64 = (64, 64).hex(),
        attribute: u16 = (128, 16).hex(),
        modifier: u32 = (160, 32).hex(),
    }

    /// What an agent of any class but subnet management can do (`struct ib_class_port_info`).
    pub struct ClassPortInfo[72] = 0x0001 {
        base_version: u8 = (0, 8),
        class_version: u8 = (8, 8),
        capability_mask: u16 = (16, 16).hex(),
        capability_mask2: u32 = (32, 27).hex(),
        response_time: u8 = (59, 5),
        redirect_gid: Gid = (64, 128),
        redirect_traffic_class: u8 = (192, 8),
        redirect_sl: u8 = (200, 4),
        redirect_flow_label: u32 = (204, 20),
        redirect_lid: Lid = (224, 16),
        redirect_pkey: PKey = (240, 16),
        redirect_qp: u32 = (264, 24),
        redirect_qkey: u32 = (288, 32).hex(),
        trap_gid: Gid = (320, 128),
        trap_traffic_class: u8 = (448, 8),
        trap_sl: u8 = (456, 4),
        trap_flow_label: u32 = (460, 20),
        trap_lid: Lid = (480, 16),
        trap_pkey: PKey = (496, 16),
        trap_hop_limit: u8 = (512, 8),
        trap_qp: u32 = (520, 24),
        trap_qkey: u32 = (544, 32).hex(),
    }
}

impl Header {
    pub fn request<A: Attribute>(class: Class, method: Method, modifier: u32) -> Self {
        Self {
            base_version: base_version::INFINIBAND,
            class,
            class_version: class.version(),
            method,
            attribute: A::ID,
            modifier,
            ..Self::default()
        }
    }

    /// Whether a message that starts with this header may be `length` bytes long. No length suits a base version that
    /// fabtop does not know.
    pub fn is_well_formed(&self, length: usize) -> bool {
        /// The common, RMPP and SA headers. RMPP carries any amount of data after them, or none.
        const SA_HEADERS: usize = 56;
        /// Omni-Path cuts a MAD off after its data, which starts here (`struct opa_smp` in the kernel's `opa_smi.h`).
        const OPA_LID_ROUTED_DATA: usize = 32;
        const OPA_DIRECTED_DATA: usize = 176;

        let allowed = match (self.base_version, self.class) {
            (base_version::INFINIBAND | base_version::OMNI_PATH, Class::SA) => SA_HEADERS..=usize::MAX,
            (base_version::INFINIBAND, _) => MAD_SIZE..=MAD_SIZE,
            (base_version::OMNI_PATH, Class::SUBNET) => OPA_LID_ROUTED_DATA..=OPA_MAD_SIZE,
            (base_version::OMNI_PATH, Class::DIRECTED) => OPA_DIRECTED_DATA..=OPA_MAD_SIZE,
            (base_version::OMNI_PATH, _) => Self::SIZE..=OPA_MAD_SIZE,
            _ => return false,
        };
        allowed.contains(&length)
    }

    /// The header that answers this request.
    #[inline]
    pub fn reply(self, status: Status) -> Self {
        Self { method: self.method.response(), returning: self.class == Class::DIRECTED, status, ..self }
    }

    /// A whole MAD with this header and nothing else.
    pub fn into_mad(self) -> Vec<u8> {
        let mut mad = vec![0; MAD_SIZE];
        self.encode(&mut mad);
        mad
    }
}

/// The attribute that starts `offset` bytes into a MAD.
#[inline]
pub fn payload<L: Layout>(mad: &[u8], offset: usize) -> Result<L, super::WireError> {
    L::decode(mad.get(offset..).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[rustfmt::skip]
    const HEADER_BYTES: [u8; 24] = [
        0x01, 0x81, 0x01, 0x81, 0x80, 0x1c, 0x03, 0x02,
        0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08,
        0x00, 0x15, 0x00, 0x00, 0x80, 0x00, 0x00, 0x07,
    ];

    #[test]
    fn the_direction_bit_is_no_part_of_the_status() {
        let header = Header {
            base_version: base_version::INFINIBAND,
            class: Class::DIRECTED,
            class_version: 1,
            method: Method::GET_RESP,
            returning: true,
            status: Status::INVALID_VALUE,
            hop_pointer: 3,
            hop_count: 2,
            transaction: 0x0102_0304_0506_0708,
            attribute: 0x15,
            modifier: 0x8000_0007,
        };
        assert_eq!(Header::decode(&HEADER_BYTES), Ok(header));
        assert_eq!(header.to_bytes(), HEADER_BYTES);
        assert!(Header::decode(&HEADER_BYTES[..23]).is_err());
    }

    #[test]
    fn each_base_version_has_its_own_lengths() {
        let allowed = |base_version, class| -> Vec<usize> {
            let header = Header { base_version, class, ..Header::default() };
            let lengths = [24, 32, 56, 176, 255, 256, 257, 2048, 2049];
            lengths.into_iter().filter(|&length| header.is_well_formed(length)).collect()
        };
        assert_eq!(allowed(1, Class::DIRECTED), [256]);
        assert_eq!(allowed(1, Class::SA), [56, 176, 255, 256, 257, 2048, 2049]);
        assert_eq!(allowed(0x80, Class::DIRECTED), [176, 255, 256, 257, 2048]);
        assert_eq!(allowed(0x80, Class::SUBNET), [32, 56, 176, 255, 256, 257, 2048]);
        assert_eq!(allowed(0x80, Class::PERF), [24, 32, 56, 176, 255, 256, 257, 2048]);
        assert!(allowed(2, Class::SA).is_empty());
    }
}
