//! Subnet administration (SA): its header and its records.

use super::Key;
use super::layout::layout;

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
