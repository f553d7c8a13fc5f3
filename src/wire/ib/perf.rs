//! Performance management (PerfMgt): the counters of a port. The layouts are those of libibmad's `fields.c`.

use crate::types::PortNumber;
use crate::wire::Attribute;
use crate::wire::layout::{catalogue, layout};
use crate::wire::mad::{Class, ClassPortInfo, Header, Method};

/// Where the attribute starts, in bytes.
pub const DATA: usize = 64;

/// Where every attribute here has its `port_select`, in bytes from its start.
pub const PORT_SELECT: usize = 1;

/// The `port_select` that sums all ports, where the agent offers it.
pub const ALL_PORTS: PortNumber = 0xff;

/// Bits of ClassPortInfo's `capability_mask`.
pub mod capability {
    pub const ALL_PORT_SELECT: u16 = 1 << 8;
    pub const EXTENDED: u16 = 1 << 9;
    /// PortCountersExtended without the unicast and multicast counters.
    pub const EXTENDED_NO_IETF: u16 = 1 << 10;
    pub const XMIT_WAIT: u16 = 1 << 12;
    pub const QP1_DROPPED: u16 = 1 << 15;
    /// In `capability_mask2`: PortCountersExtended also holds the error counters.
    pub const ADDITIONAL_EXTENDED: u32 = 1 << 1;
}

/// A whole request. Even a Get carries the attribute, for its `port_select`.
pub fn request<A: Attribute>(method: Method, value: &A) -> Vec<u8> {
    let mut mad = Header::request::<A>(Class::PERF, method, 0).into_mad();
    value.encode(&mut mad[DATA..]);
    mad
}

layout! {
    /// Only as far as the Tick, which also gives PortXmitWait its unit: that many byte times of one lane, plus one.
    pub struct PortSamplesControl[4] = 0x0010 {
        port_select: PortNumber = (8, 8),
        tick: u8 = (16, 8),
    }

    /// The classic counters, which stick at their maximum. A Set clears those that the select masks name.
    pub struct PortCounters[44] = 0x0012 {
        port_select: PortNumber = (8, 8),
        counter_select: u16 = (16, 16).hex(),
        symbol_errors: u64 = (32, 16),
        link_error_recoveries: u64 = (48, 8),
        link_downed: u64 = (56, 8),
        rcv_errors: u64 = (64, 16),
        rcv_remote_physical_errors: u64 = (80, 16),
        rcv_switch_relay_errors: u64 = (96, 16),
        xmit_discards: u64 = (112, 16),
        xmit_constraint_errors: u64 = (128, 8),
        rcv_constraint_errors: u64 = (136, 8),
        counter_select2: u8 = (144, 8).hex(),
        local_link_integrity_errors: u64 = (152, 4),
        excessive_buffer_overruns: u64 = (156, 4),
        qp1_dropped: u64 = (160, 16),
        vl15_dropped: u64 = (176, 16),
        /// In words of 4 bytes, as are all data counters.
        xmit_data: u64 = (192, 32),
        rcv_data: u64 = (224, 32),
        xmit_packets: u64 = (256, 32),
        rcv_packets: u64 = (288, 32),
        xmit_wait: u64 = (320, 32),
    }

    pub struct PortRcvErrorDetails[16] = 0x0015 {
        port_select: PortNumber = (8, 8),
        counter_select: u16 = (16, 16).hex(),
        local_physical_errors: u64 = (32, 16),
        malformed_packet_errors: u64 = (48, 16),
        buffer_overrun_errors: u64 = (64, 16),
        dlid_mapping_errors: u64 = (80, 16),
        vl_mapping_errors: u64 = (96, 16),
        looping_errors: u64 = (112, 16),
    }

    pub struct PortXmitDiscardDetails[12] = 0x0016 {
        port_select: PortNumber = (8, 8),
        counter_select: u16 = (16, 16).hex(),
        inactive_discards: u64 = (32, 16),
        neighbor_mtu_discards: u64 = (48, 16),
        switch_lifetime_discards: u64 = (64, 16),
        hoq_lifetime_discards: u64 = (80, 16),
    }

    /// Everything from `symbol_errors` on needs [`capability::ADDITIONAL_EXTENDED`].
    pub struct PortCountersExtended[184] = 0x001d {
        port_select: PortNumber = (8, 8),
        counter_select: u16 = (16, 16).hex(),
        counter_select2: u32 = (32, 32).hex(),
        xmit_data: u64 = (64, 64),
        rcv_data: u64 = (128, 64),
        xmit_packets: u64 = (192, 64),
        rcv_packets: u64 = (256, 64),
        unicast_xmit_packets: u64 = (320, 64),
        unicast_rcv_packets: u64 = (384, 64),
        multicast_xmit_packets: u64 = (448, 64),
        multicast_rcv_packets: u64 = (512, 64),
        symbol_errors: u64 = (576, 64),
        link_error_recoveries: u64 = (640, 64),
        link_downed: u64 = (704, 64),
        rcv_errors: u64 = (768, 64),
        rcv_remote_physical_errors: u64 = (832, 64),
        rcv_switch_relay_errors: u64 = (896, 64),
        xmit_discards: u64 = (960, 64),
        xmit_constraint_errors: u64 = (1024, 64),
        rcv_constraint_errors: u64 = (1088, 64),
        local_link_integrity_errors: u64 = (1152, 64),
        excessive_buffer_overruns: u64 = (1216, 64),
        vl15_dropped: u64 = (1280, 64),
        xmit_wait: u64 = (1344, 64),
        qp1_dropped: u64 = (1408, 64),
    }
}

catalogue!(
    ClassPortInfo,
    PortSamplesControl,
    PortCounters,
    PortRcvErrorDetails,
    PortXmitDiscardDetails,
    PortCountersExtended,
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    #[rustfmt::skip]
    const PORT_COUNTERS_BYTES: [u8; 44] = [
        0x00, 0x03, 0xff, 0xff, 0x01, 0x02, 0x03, 0x04, 0x00, 0x05, 0x00, 0x06,
        0x00, 0x07, 0x00, 0x08, 0x09, 0x0a, 0x01, 0xbc, 0x00, 0x0d, 0x00, 0x0e,
        0x00, 0x00, 0x00, 0x0f, 0x00, 0x00, 0x00, 0x10, 0x00, 0x00, 0x00, 0x11,
        0x00, 0x00, 0x00, 0x12, 0xff, 0xff, 0xff, 0xff,
    ];

    #[test]
    fn classic_counters_have_four_widths() {
        let counters = PortCounters::decode(&PORT_COUNTERS_BYTES).unwrap();
        assert_eq!(counters.port_select, PORT_COUNTERS_BYTES[PORT_SELECT]);
        assert_eq!(counters.local_link_integrity_errors, 0xb);
        assert_eq!(counters.excessive_buffer_overruns, 0xc);
        assert_eq!(counters.link_downed, 0x04);
        assert_eq!(counters.symbol_errors, 0x0102);
        assert_eq!(counters.qp1_dropped, 0x0d);
        assert_eq!(counters.xmit_wait, 0xffff_ffff);
        assert_eq!(counters.to_bytes(), PORT_COUNTERS_BYTES);
    }
}
