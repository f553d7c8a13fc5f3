//! Paths, and the selectors by which a request bounds their MTU, rate and lifetime.

use super::mask::Mask;
use super::rate::PathRate;
use crate::types::codes::codes;
use crate::types::{Gid, Lid, Mtu, PKey};
use crate::wire::layout::layout;

codes! {
    /// How a value in a request bounds the one in the reply.
    pub struct Selector(u8) {
        ABOVE = 0 "above",
        BELOW = 1 "below",
        EXACTLY = 2 "exactly",
        BEST = 3 "best",
    }
}

/// The bits of a PathRecord's component mask.
pub mod bit {
    /// The service id has this bit and the next.
    pub const SERVICE_ID: u8 = 0;
    pub const DGID: u8 = 2;
    pub const SGID: u8 = 3;
    pub const DLID: u8 = 4;
    pub const SLID: u8 = 5;
    pub const RAW_TRAFFIC: u8 = 6;
    pub const FLOW_LABEL: u8 = 8;
    pub const HOP_LIMIT: u8 = 9;
    pub const TRAFFIC_CLASS: u8 = 10;
    pub const REVERSIBLE: u8 = 11;
    pub const NUM_PATHS: u8 = 12;
    pub const PKEY: u8 = 13;
    pub const QOS_CLASS: u8 = 14;
    pub const SL: u8 = 15;
    pub const MTU_SELECTOR: u8 = 16;
    pub const MTU: u8 = 17;
    pub const RATE_SELECTOR: u8 = 18;
    pub const RATE: u8 = 19;
    pub const LIFETIME_SELECTOR: u8 = 20;
    pub const LIFETIME: u8 = 21;
}

/// The bits of a MultiPathRecord's component mask that a PathRecord lacks or has elsewhere.
pub mod multi_bit {
    pub const SERVICE_ID_HIGH: u8 = 16;
    pub const SGID_COUNT: u8 = 19;
    pub const DGID_COUNT: u8 = 20;
}

layout! {
    pub struct PathRecord[64] = 0x0035 {
        service_id: u64 = (0, 64).hex().mask(bit::SERVICE_ID),
        dgid: Gid = (64, 128).mask(bit::DGID),
        sgid: Gid = (192, 128).mask(bit::SGID),
        dlid: Lid = (320, 16).mask(bit::DLID),
        slid: Lid = (336, 16).mask(bit::SLID),
        raw_traffic: bool = (352, 1).mask(bit::RAW_TRAFFIC),
        flow_label: u32 = (356, 20).mask(bit::FLOW_LABEL),
        hop_limit: u8 = (376, 8).mask(bit::HOP_LIMIT),
        traffic_class: u8 = (384, 8).mask(bit::TRAFFIC_CLASS),
        reversible: bool = (392, 1).mask(bit::REVERSIBLE),
        /// In a request, the most paths wanted for each pair of ports.
        num_paths: u8 = (393, 7).mask(bit::NUM_PATHS),
        pkey: PKey = (400, 16).mask(bit::PKEY),
        qos_class: u16 = (416, 12).mask(bit::QOS_CLASS),
        sl: u8 = (428, 4).mask(bit::SL),
        mtu_selector: Selector = (432, 2).mask(bit::MTU_SELECTOR),
        mtu: Mtu = (434, 6).mask(bit::MTU),
        rate_selector: Selector = (440, 2).mask(bit::RATE_SELECTOR),
        rate: PathRate = (442, 6).mask(bit::RATE),
        lifetime_selector: Selector = (448, 2).mask(bit::LIFETIME_SELECTOR),
        /// A packet lives at most 4.096 µs times two to this power.
        lifetime: u8 = (450, 6).mask(bit::LIFETIME),
        /// Lower is better.
        preference: u8 = (456, 8),
    }

    /// A request for paths between two sets of ports, whose GIDs follow it. PathRecords answer it.
    pub struct MultiPathRecord[24] = 0x003a {
        raw_traffic: bool = (0, 1).mask(0),
        flow_label: u32 = (4, 20).mask(2),
        hop_limit: u8 = (24, 8).mask(3),
        traffic_class: u8 = (32, 8).mask(4),
        reversible: bool = (40, 1).mask(5),
        /// The most paths wanted in all.
        num_paths: u8 = (41, 7).mask(6),
        pkey: PKey = (48, 16).mask(7),
        qos_class: u16 = (64, 12).mask(8),
        sl: u8 = (76, 4).mask(9),
        mtu_selector: Selector = (80, 2).mask(10),
        mtu: Mtu = (82, 6).mask(11),
        rate_selector: Selector = (88, 2).mask(12),
        rate: PathRate = (90, 6).mask(13),
        lifetime_selector: Selector = (96, 2).mask(14),
        lifetime: u8 = (98, 6).mask(15),
        service_id_high: u8 = (104, 8).hex().mask(multi_bit::SERVICE_ID_HIGH),
        /// 1 asks for paths that share as little as possible.
        independence: u8 = (112, 2).mask(17),
        sgid_count: u8 = (120, 8).mask(multi_bit::SGID_COUNT),
        dgid_count: u8 = (128, 8).mask(multi_bit::DGID_COUNT),
        service_id_low: u64 = (136, 56).hex().mask(21),
    }
}

impl MultiPathRecord {
    /// The same demands as a PathRecord would make them, without the ends.
    pub fn as_path(&self, mask: Mask) -> (PathRecord, Mask) {
        let path = PathRecord {
            service_id: u64::from(self.service_id_high) << 56 | self.service_id_low,
            raw_traffic: self.raw_traffic,
            flow_label: self.flow_label,
            hop_limit: self.hop_limit,
            traffic_class: self.traffic_class,
            reversible: self.reversible,
            num_paths: self.num_paths,
            pkey: self.pkey,
            qos_class: self.qos_class,
            sl: self.sl,
            mtu_selector: self.mtu_selector,
            mtu: self.mtu,
            rate_selector: self.rate_selector,
            rate: self.rate,
            lifetime_selector: self.lifetime_selector,
            lifetime: self.lifetime,
            ..PathRecord::default()
        };
        // From raw_traffic to lifetime the two masks have the same order.
        let shared = (mask.0 & 0xffff) << bit::RAW_TRAFFIC;
        let service_id = u64::from(mask.has(multi_bit::SERVICE_ID_HIGH)) << bit::SERVICE_ID;
        (path, Mask(shared | service_id))
    }
}
