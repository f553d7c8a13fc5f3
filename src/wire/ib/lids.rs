//! How InfiniBand divides its 16-bit LIDs (`IB_LID_UCAST_END_HO` and its neighbours in OpenSM's `ib_types.h`).

use crate::types::Lid;

/// In scope only where the fabric is known to be InfiniBand. Omni-Path's LIDs have 32 bits, and other ranges.
pub trait LidRanges {
    const LAST_UNICAST: Lid = Lid(0xbfff);
    const FIRST_MULTICAST: Lid = Lid(0xc000);
    /// Stands for "whoever is there" in directed routes.
    const PERMISSIVE: Lid = Lid(0xffff);

    fn is_unicast(&self) -> bool;
    fn is_multicast(&self) -> bool;
}

impl LidRanges for Lid {
    fn is_unicast(&self) -> bool {
        self.is_assigned() && *self <= Self::LAST_UNICAST
    }

    fn is_multicast(&self) -> bool {
        (Self::FIRST_MULTICAST..Self::PERMISSIVE).contains(self)
    }
}
