//! How Omni-Path divides its 32-bit LIDs (the kernel's `opa_addr.h`).

use crate::types::Lid;

/// An HFI takes no LID of more than 24 bits (`__subn_set_opa_portinfo` in hfi1), and of those, packets of the 16B
/// format keep the top sixteenth for multicast.
pub const LAST_UNICAST: Lid = Lid(0x00ef_ffff);
pub const FIRST_MULTICAST: Lid = Lid(0xf000_0000);
/// The same group in a 9B packet, and in InfiniBand's records.
pub const FIRST_SHORT_MULTICAST: Lid = Lid(0xc000);
/// Stands for "whoever is there" in directed routes.
pub const PERMISSIVE: Lid = Lid(0xffff_ffff);
/// The same in a 16-bit field, such as that of a 9B packet.
pub const SHORT_PERMISSIVE: Lid = Lid(0xffff);

/// How many of a LID's top bits are set in a multicast LID, and how many more in a collective one
/// (`OPA_MCAST_NR` and `OPA_COLLECTIVE_NR`).
pub const MULTICAST_BITS: u8 = 4;
pub const COLLECTIVE_BITS: u8 = 1;

pub fn is_unicast(lid: Lid) -> bool {
    lid.is_assigned() && lid <= LAST_UNICAST && lid != SHORT_PERMISSIVE
}
