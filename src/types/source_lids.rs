//! The LIDs that an Omni-Path switch lets a neighbour send from.

use super::Lid;

/// An adapter's LIDs. Toward another switch, which is trusted, both are 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SourceLids {
    pub lid: Lid,
    pub lmc: u8,
}
