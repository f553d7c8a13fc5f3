//! Performance management (`stl_pm.h`). Data is counted in flits of 8 bytes, and every counter sticks at its maximum.

use super::mad::{self, ClassPortInfo, PortMask, padded, with_count};
use crate::types::PortNumber;
use crate::wire::layout::{catalogue, layout};
use crate::wire::mad::{Class, Header, Method, OPA_MAD_SIZE, Status};
use crate::wire::{Attribute, Layout};

/// Where the attribute starts, in bytes.
pub const DATA: usize = Header::SIZE;

pub const REPLY_TOO_LARGE: Status = Status(0x100);
/// The modifier's count is not that of the ports in the mask.
pub const WRONG_PORT_COUNT: Status = Status(0x200);

/// VL0 to VL7 and VL15 (`VL_MASK_ALL` in hfi1).
pub const ALL_VLS: u32 = 0x80ff;

/// A whole request about `port_count` ports.
pub fn request<A: Attribute>(method: Method, port_count: u8, value: &A, size: usize) -> Vec<u8> {
    // The kernel takes no MAD that ends before an RMPP header would (`ib_umad_write`).
    let mut mad = vec![0; DATA + padded(size).max(16)];
    mad::request(Class::PERF, method, A::ID, with_count(port_count)).encode(&mut mad);
    mad[DATA..][..size].copy_from_slice(&value.to_bytes()[..size]);
    mad
}

layout! {
    pub struct DataCounters[120] {
        xmit_data: u64 = (0, 64),
        rcv_data: u64 = (64, 64),
        xmit_packets: u64 = (128, 64),
        rcv_packets: u64 = (192, 64),
        multicast_xmit_packets: u64 = (256, 64),
        multicast_rcv_packets: u64 = (320, 64),
        xmit_wait: u64 = (384, 64),
        congestion_discards: u64 = (448, 64),
        rcv_fecn: u64 = (512, 64),
        rcv_becn: u64 = (576, 64),
        xmit_time_congested: u64 = (640, 64),
        xmit_wasted_bandwidth: u64 = (704, 64),
        xmit_wait_data: u64 = (768, 64),
        rcv_bubble: u64 = (832, 64),
        mark_fecn: u64 = (896, 64),
    }

    pub struct ErrorCounters[81] {
        rcv_constraint_errors: u64 = (0, 64),
        rcv_switch_relay_errors: u64 = (64, 64),
        xmit_discards: u64 = (128, 64),
        xmit_constraint_errors: u64 = (192, 64),
        rcv_remote_physical_errors: u64 = (256, 64),
        local_link_integrity_errors: u64 = (320, 64),
        rcv_errors: u64 = (384, 64),
        excessive_buffer_overruns: u64 = (448, 64),
        fm_config_errors: u64 = (512, 64),
        link_error_recoveries: u64 = (576, 32),
        link_downed: u64 = (608, 32),
        uncorrectable_errors: u64 = (640, 8),
    }

    pub struct VlDataCounters[104] {
        xmit_data: u64 = (0, 64),
        rcv_data: u64 = (64, 64),
        xmit_packets: u64 = (128, 64),
        rcv_packets: u64 = (192, 64),
        xmit_wait: u64 = (256, 64),
        congestion_discards: u64 = (320, 64),
        rcv_fecn: u64 = (384, 64),
        rcv_becn: u64 = (448, 64),
        xmit_time_congested: u64 = (512, 64),
        xmit_wasted_bandwidth: u64 = (576, 64),
        xmit_wait_data: u64 = (640, 64),
        rcv_bubble: u64 = (704, 64),
        mark_fecn: u64 = (768, 64),
    }

    pub struct VlCounters[112] {
        data: VlDataCounters = (0, 832),
        xmit_discards: u64 = (832, 64),
    }

    /// Every counter of one port. A [`VlCounters`] follows for each VL in the mask.
    pub struct PortStatus[216] = 0x0040 {
        port: PortNumber = (0, 8),
        vl_mask: u32 = (32, 32).hex(),
        data: DataCounters = (64, 960),
        errors: ErrorCounters = (1024, 648),
        link_quality: u8 = (1677, 3),
    }

    pub struct ClearPortStatus[36] = 0x0041 {
        ports: PortMask = (0, 256),
        /// From the top bit down, the counters in the order of [`PortStatus`].
        counter_mask: u32 = (256, 32).hex(),
    }

    /// In a reply a [`PortData`] follows for each port, each with a [`VlDataCounters`] for each VL.
    pub struct DataPortCounters[40] = 0x0042 {
        ports: PortMask = (0, 256),
        vl_mask: u32 = (256, 32).hex(),
        /// If not 0, LocalLinkIntegrityErrors enters the summary shifted right by this and 8 more.
        integrity_resolution: u8 = (312, 4),
        /// The same for LinkErrorRecovery, with 2 more.
        recovery_resolution: u8 = (316, 4),
    }

    pub struct PortData[136] {
        port: PortNumber = (0, 8),
        link_quality: u8 = (61, 3),
        data: DataCounters = (64, 960),
        /// The sum of the error counters, which need not be read while it stays the same.
        error_summary: u64 = (1024, 64),
    }

    /// In a reply a [`PortErrors`] follows for each port, each with 8 bytes of discards for each VL.
    pub struct ErrorPortCounters[40] = 0x0043 {
        ports: PortMask = (0, 256),
        vl_mask: u32 = (256, 32).hex(),
    }

    pub struct PortErrors[96] {
        port: PortNumber = (0, 8),
        errors: ErrorCounters = (64, 648),
    }

    /// What the first error of each kind was about. In a reply, [`Self::PORT_SIZE`] bytes follow for each port.
    pub struct ErrorInfo[40] = 0x0044 {
        ports: PortMask = (0, 256),
        error_mask: u32 = (256, 32).hex(),
    }
}

/// How many records of this size fit in a reply, after the 40 bytes that repeat the request.
pub const fn most_ports(record_size: usize) -> usize {
    (OPA_MAD_SIZE - DATA - DataPortCounters::SIZE) / record_size
}

impl PortStatus {
    /// A request ends after the mask.
    pub const REQUEST_SIZE: usize = 8;
}

impl ClearPortStatus {
    pub const ALL_COUNTERS: u32 = 0xffff_ffe0;
}

impl DataPortCounters {
    pub const COARSEST: u8 = 15;

    pub fn record_size(&self) -> usize {
        PortData::SIZE + VlDataCounters::SIZE * self.vl_mask.count_ones() as usize
    }

    /// `get_error_counter_summary` in hfi1.
    pub fn summary_of(&self, errors: &ErrorCounters) -> u64 {
        let coarse =
            |value: u64, resolution: u8, added: u8| if resolution == 0 { value } else { value >> (resolution + added) };
        let parts = [
            errors.rcv_constraint_errors,
            errors.rcv_switch_relay_errors,
            errors.xmit_discards,
            errors.xmit_constraint_errors,
            errors.rcv_remote_physical_errors,
            coarse(errors.local_link_integrity_errors, self.integrity_resolution, 8),
            errors.rcv_errors,
            errors.excessive_buffer_overruns,
            errors.fm_config_errors,
            coarse(errors.link_error_recoveries, self.recovery_resolution, 2),
            errors.link_downed,
            errors.uncorrectable_errors,
        ];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

impl ErrorPortCounters {
    pub fn record_size(&self) -> usize {
        PortErrors::SIZE + 8 * self.vl_mask.count_ones() as usize
    }
}

impl ErrorInfo {
    pub const PORT_SIZE: usize = 72;
}

catalogue!(ClassPortInfo, PortStatus, ClearPortStatus, DataPortCounters, ErrorPortCounters, ErrorInfo);
