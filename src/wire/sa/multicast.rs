//! Multicast groups and their members.

use super::path::Selector;
use super::rate::PathRate;
use crate::types::codes::Names;
use crate::types::{Gid, Lid, Mtu, PKey};
use crate::wire::field::{Kind, Rule};
use crate::wire::layout::layout;

/// The bits of an MCMemberRecord's component mask.
pub mod bit {
    pub const MGID: u8 = 0;
    pub const PORT_GID: u8 = 1;
    pub const QKEY: u8 = 2;
    pub const MLID: u8 = 3;
    pub const MTU_SELECTOR: u8 = 4;
    pub const MTU: u8 = 5;
    pub const TRAFFIC_CLASS: u8 = 6;
    pub const PKEY: u8 = 7;
    pub const RATE_SELECTOR: u8 = 8;
    pub const RATE: u8 = 9;
    pub const LIFETIME_SELECTOR: u8 = 10;
    pub const LIFETIME: u8 = 11;
    pub const SL: u8 = 12;
    pub const FLOW_LABEL: u8 = 13;
    pub const HOP_LIMIT: u8 = 14;
    pub const SCOPE: u8 = 15;
    pub const JOIN_STATE: u8 = 16;
    pub const PROXY_JOIN: u8 = 17;
}

/// The bits of `join_state`.
pub mod join {
    pub const FULL: u8 = 1;
    pub const NON_MEMBER: u8 = 2;
    pub const SEND_ONLY: u8 = 4;
    pub const SEND_ONLY_FULL: u8 = 8;
    /// The states that create a group and keep it alive.
    pub const OWNING: u8 = FULL | SEND_ONLY_FULL;
    /// The states in which a port gets the group's packets.
    pub const RECEIVING: u8 = FULL | NON_MEMBER;
}

const JOIN_STATES: Names = &[(1, "full"), (2, "non-member"), (4, "send-only"), (8, "send-only-full")];

layout! {
    pub struct McMemberRecord[52] = 0x0038 {
        mgid: Gid = (0, 128).mask(bit::MGID),
        port_gid: Gid = (128, 128).mask(bit::PORT_GID),
        qkey: u32 = (256, 32).hex().mask(bit::QKEY),
        mlid: Lid = (288, 16).hex().mask(bit::MLID),
        mtu_selector: Selector = (304, 2).mask(bit::MTU_SELECTOR).rule(Rule::Special),
        mtu: Mtu = (306, 6).mask(bit::MTU).rule(Rule::Special),
        traffic_class: u8 = (312, 8).mask(bit::TRAFFIC_CLASS),
        pkey: PKey = (320, 16).mask(bit::PKEY).rule(Rule::Special),
        rate_selector: Selector = (336, 2).mask(bit::RATE_SELECTOR).rule(Rule::Special),
        rate: PathRate = (338, 6).mask(bit::RATE).rule(Rule::Special),
        lifetime_selector: Selector = (344, 2).mask(bit::LIFETIME_SELECTOR).rule(Rule::Special),
        lifetime: u8 = (346, 6).mask(bit::LIFETIME).rule(Rule::Special),
        sl: u8 = (352, 4).mask(bit::SL),
        flow_label: u32 = (356, 20).mask(bit::FLOW_LABEL),
        hop_limit: u8 = (376, 8).mask(bit::HOP_LIMIT),
        scope: u8 = (384, 4).mask(bit::SCOPE),
        join_state: u8 = (388, 4).kind(Kind::Flags(JOIN_STATES)).mask(bit::JOIN_STATE).rule(Rule::Contains),
        proxy_join: bool = (392, 1).mask(bit::PROXY_JOIN),
    }
}

/// The scope of groups that stay within the subnet.
pub const LINK_LOCAL: u8 = 2;

// The second 16 bits of a group's GID say who has made it up: IPoIB (RFC 4391, section 4) or an SA.
const IPV4_SIGNATURE: u16 = 0x401b;
const IPV6_SIGNATURE: u16 = 0x601b;
const SA_SIGNATURE: u16 = 0xa01b;

/// The group on which a partition's IPoIB interfaces meet (RFC 4391).
pub fn broadcast_gid(pkey: PKey, scope: u8) -> Gid {
    let head = 0xff10_401b_0000 | u128::from(scope & 0xf) << 32 | u128::from(pkey.with_membership(true).0);
    Gid(head << 80 | 0xffff_ffff)
}

/// A GID that an SA makes up for a group, as OpenSM's `build_new_mgid` does.
pub fn assigned_gid(scope: u8, subnet_prefix: u64, number: u32) -> Gid {
    let head = (0xff10 | u128::from(scope & 0xf)) << 16 | u128::from(SA_SIGNATURE);
    Gid(head << 96 | u128::from(subnet_prefix) << 32 | u128::from(number))
}

/// The scope that a group's GID states.
pub fn scope_of(mgid: Gid) -> u8 {
    mgid.0.to_be_bytes()[1] & 0xf
}

fn signature_of(mgid: Gid) -> u16 {
    let bytes = mgid.0.to_be_bytes();
    u16::from_be_bytes([bytes[2], bytes[3]])
}

/// The partition that an IPoIB group's GID names.
pub fn ipoib_partition(mgid: Gid) -> PKey {
    let bytes = mgid.0.to_be_bytes();
    PKey(u16::from_be_bytes([bytes[4], bytes[5]])).with_membership(false)
}

pub fn is_broadcast(mgid: Gid) -> bool {
    mgid == broadcast_gid(ipoib_partition(mgid), scope_of(mgid))
}

pub fn is_ipoib(mgid: Gid) -> bool {
    matches!(signature_of(mgid), IPV4_SIGNATURE | IPV6_SIGNATURE)
}

/// Whether a port may create a group with this GID (`validate_requested_mgid` in OpenSM).
pub fn may_be_asked_for(mgid: Gid) -> bool {
    let reserved_flags = mgid.0.to_be_bytes()[1] >> 5;
    let is_for_the_sa = signature_of(mgid) == SA_SIGNATURE && scope_of(mgid) == LINK_LOCAL;
    mgid.is_multicast() && (is_ipoib(mgid) || reserved_flags == 0 && !is_for_the_sa)
}

/// For an IPv6 solicited-node group (RFC 4291, section 2.7.1), what it has in common with the others of its partition:
/// all but the last 24 bits, which come from the interface's address.
pub fn solicited_node_family(mgid: Gid) -> Option<u128> {
    let family = mgid.0 >> 24;
    let group_id = family & ((1 << 56) - 1);
    (signature_of(mgid) == IPV6_SIGNATURE && group_id == 0x01ff).then_some(family)
}
