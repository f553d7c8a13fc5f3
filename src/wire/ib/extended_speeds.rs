//! The standard's own view of a link from FDR on: its FEC mode and error counts. The layouts are those of libibmad's
//! `fields.c`, and the rules those of `is_rsfec_mode_active` in `perfquery.c`.

use crate::types::PortNumber;
use crate::wire::layout::layout;

/// In the performance agent's `capability_mask`: it counts Reed-Solomon FEC.
pub const HAS_RS_FEC_COUNTERS: u16 = 1 << 14;
/// In PortInfo's `capability_mask2`: the port answers [`PortInfoExtended`].
pub const HAS_PORT_INFO_EXTENDED: u16 = 1 << 1;

layout! {
    /// An SMP, whose modifier is the port.
    pub struct PortInfoExtended[64] = 0x0033 {
        tells_fec_mode: bool = (31, 1),
        fec_mode: u16 = (32, 16),
    }

    /// A PerfMgt attribute. Its counters stick at their maximum.
    pub struct PortExtendedSpeedsCounters[152] = 0x001f {
        port_select: PortNumber = (8, 8),
        counter_select: u64 = (64, 64).hex(),
        sync_header_errors: u16 = (128, 16),
        unknown_blocks: u16 = (144, 16),
        /// Without Reed-Solomon FEC: the errors that each lane's parity has shown.
        lane_errors: [u16; 12] = (8 * 20, 192),
        /// Symbols with Reed-Solomon FEC, and otherwise blocks.
        lane_corrected: [u32; 12] = (8 * 44, 384),
        /// Without Reed-Solomon FEC.
        lane_uncorrectable: [u32; 12] = (8 * 92, 384),
        /// With Reed-Solomon FEC, as are the next two.
        corrected_blocks: u32 = (8 * 140, 32),
        uncorrectable_blocks: u32 = (8 * 144, 32),
        corrected_symbols: u32 = (8 * 148, 32),
    }
}

impl PortInfoExtended {
    pub const NO_FEC: u16 = 0;
    pub const FIRECODE: u16 = 1;
    pub const RS_528: u16 = 2;
    pub const RS_544: u16 = 4;
}
