//! NVIDIA's own SMP attributes, as far as it takes to tell whether a fabric uses adaptive routing, virtual ports or
//! several planes.
//!
//! These ids mean other things to other vendors, so ask only a node for which
//! [`NodeInfo::is_nvidia`](super::smp::NodeInfo::is_nvidia) holds. The layouts are those of `iba/ib_types.h` in
//! NVIDIA's OpenSM, and each names its struct there.

use crate::wire::layout::layout;

layout! {
    /// `ib_general_info_smp_t`, when asked with [`Self::MODIFIER`]: which other vendor attributes the node answers.
    pub struct VendorCapabilities[16] = 0xff17 {
        /// Bit 15 of the first word: [`VirtualizationInfo`].
        virtualization: bool = (16, 1),
        /// Bit 13: [`MellanoxNodeInfo`].
        extended_node_info: bool = (18, 1),
        /// Bit 1: [`AdaptiveRoutingInfo`].
        adaptive_routing: bool = (30, 1),
    }

    /// `ib_ar_info_t`, of a switch.
    pub struct AdaptiveRoutingInfo[64] = 0xff20 {
        /// Packets may leave by other ports than the linear forwarding table names.
        enabled: bool = (31, 1),
    }

    /// `ib_mlnx_ext_node_info_t`.
    pub struct MellanoxNodeInfo[64] = 0xff91 {
        /// See [`Self::MULTI_PLANE_ADAPTER`].
        node_type_extended: u8 = (120, 8),
        /// The most planes that the chip can take part in, which need not be how many it uses.
        max_planes: u8 = (152, 8),
    }

    /// `ib_virtualization_info_t`, of the adapter port by which the request came in.
    pub struct VirtualizationInfo[64] = 0xffb0 {
        /// The most virtual ports that the port can have.
        capacity: u16 = (0, 16),
        /// The highest index of a virtual port that is enabled.
        top_index: u16 = (16, 16),
        enabled: bool = (32, 1),
    }
}

impl VendorCapabilities {
    /// `IB_GENERAL_INFO_CAP_ATTRIBUTE_MODIFIER`. Other modifiers give hardware and firmware versions.
    pub const MODIFIER: u32 = 4;
}

impl MellanoxNodeInfo {
    /// The `node_type_extended` of an adapter whose ports are the planes of one aggregated port.
    pub const MULTI_PLANE_ADAPTER: u8 = 2;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Layout;

    fn decode<L: Layout>(start: &[u8]) -> L {
        let mut bytes = start.to_vec();
        bytes.resize(64, 0);
        L::decode(&bytes).unwrap()
    }

    #[test]
    fn capabilities_count_from_the_low_end_of_the_first_word() {
        let none = VendorCapabilities::default();
        assert_eq!(
            decode::<VendorCapabilities>(&[0, 0, 0, 0x02]),
            VendorCapabilities { adaptive_routing: true, ..none }
        );
        assert_eq!(
            decode::<VendorCapabilities>(&[0, 0, 0x20, 0]),
            VendorCapabilities { extended_node_info: true, ..none }
        );
        assert_eq!(decode::<VendorCapabilities>(&[0, 0, 0x80, 0]), VendorCapabilities { virtualization: true, ..none });
        assert_eq!(decode::<VendorCapabilities>(&[0xff, 0xff, 0x5f, 0xfd]), none);
    }

    #[test]
    fn adaptive_routing_is_the_low_bit_of_the_fourth_byte() {
        assert!(decode::<AdaptiveRoutingInfo>(&[0, 0, 0, 0x01]).enabled);
        assert!(!decode::<AdaptiveRoutingInfo>(&[0xff, 0xff, 0xff, 0xfe]).enabled);
    }

    #[test]
    fn virtualization_is_the_high_bit_of_the_fifth_byte() {
        let expected = VirtualizationInfo { capacity: 256, top_index: 8, enabled: true };
        assert_eq!(decode::<VirtualizationInfo>(&[0x01, 0x00, 0x00, 0x08, 0x80]), expected);
        assert!(!decode::<VirtualizationInfo>(&[0, 0, 0, 0, 0x7f]).enabled);
    }

    #[test]
    fn planes_are_in_bytes_15_and_19() {
        let bytes = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x02, 0, 0, 0, 0x04];
        assert_eq!(decode::<MellanoxNodeInfo>(&bytes), MellanoxNodeInfo { node_type_extended: 2, max_planes: 4 });
    }
}
