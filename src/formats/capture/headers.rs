//! What surrounds a MAD on a cable and in a capture file. The packet headers are as in the kernel's `ib_pack.h`.

use crate::types::{Lid, PKey};
use crate::wire::layout::layout;

/// The types of ERF record that are read. The first two are also written.
pub const ERF_INFINIBAND: u8 = 21;
/// An Omni-Path packet of the 9B format, whose headers are InfiniBand's.
pub const ERF_OMNI_PATH: u8 = 29;
pub const ERF_ETHERNET: u8 = 2;

/// What follows a local route header.
pub const NEXT_TRANSPORT: u8 = 2;
pub const NEXT_GLOBAL_ROUTE: u8 = 3;
pub const GLOBAL_ROUTE_SIZE: usize = 40;

/// The opcode that carries a MAD (`IB_OPCODE_UD_SEND_ONLY`).
pub const DATAGRAM_SEND: u8 = 0x64;
/// The opcodes of the first or only packet of a send on a connection, reliable or not.
pub const CONNECTED_SENDS: [u8; 4] = [0x00, 0x04, 0x20, 0x24];

/// The Q_Key of QP1.
pub const GSI_QKEY: u32 = 0x8001_0000;
/// The VL of SMPs.
pub const MANAGEMENT_VL: u8 = 15;
pub const INVARIANT_CRC_SIZE: usize = 4;
/// Omni-Path has none.
pub const VARIANT_CRC_SIZE: usize = 2;

/// RMPP counts the SA's own header as payload, in every segment.
pub const SA_OVERHEAD: usize = 20;

layout! {
    /// The Extensible Record Format, the only wrapping in which Wireshark reads InfiniBand.
    pub struct ErfHeader[16] {
        /// Seconds in 32.32 fixed point, little-endian.
        time: [u8; 8] = (0, 64),
        extended: bool = (64, 1),
        record_type: u8 = (65, 7),
        varying_length: bool = (77, 1),
        interface: u8 = (78, 2),
        record_length: u16 = (80, 16),
        wire_length: u16 = (112, 16),
    }

    pub struct LocalRouteHeader[8] {
        vl: u8 = (0, 4),
        sl: u8 = (8, 4),
        next: u8 = (14, 2),
        destination: Lid = (16, 16),
        /// In words of 4 bytes, up to and including the invariant CRC.
        words: u16 = (36, 12),
        source: Lid = (48, 16),
    }

    pub struct TransportHeader[12] {
        opcode: u8 = (0, 8),
        pkey: PKey = (16, 16),
        destination_qp: u32 = (40, 24),
    }

    pub struct DatagramHeader[8] {
        qkey: u32 = (0, 32),
        source_qp: u32 = (40, 24),
    }
}
