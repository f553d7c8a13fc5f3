//! InfiniBand's ranges of LIDs.

use crate::types::Lid;

pub trait LidRanges: Copy {
    const LAST_UNICAST: Lid = Lid(0xbfff);
    const FIRST_MULTICAST: Lid = Lid(0xc000);
    /// Stands for "whoever is there" in directed routes.
    const PERMISSIVE: Lid = Lid(0xffff);

    fn is_unicast(self) -> bool;
    fn is_multicast(self) -> bool;
}

impl LidRanges for Lid {
    fn is_unicast(self) -> bool {
        self.is_assigned() && self <= Self::LAST_UNICAST
    }

    fn is_multicast(self) -> bool {
        (Self::FIRST_MULTICAST..Self::PERMISSIVE).contains(&self)
    }
}
