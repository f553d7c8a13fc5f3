//! The packet headers around a MAD.

use crate::transport::GlobalRoute;
use crate::types::{Lid, PKey};

#[derive(Clone, Copy)]
pub struct Frame {
    pub slid: Lid,
    pub dlid: Lid,
    pub sl: u8,
    /// None for an SMP, which no partition stops.
    pub service: Option<ServiceKeys>,
    /// As the receiver sees it: with the sender's GID.
    pub grh: Option<GlobalRoute>,
}

/// The keys of a packet for QP1.
#[derive(Clone, Copy)]
pub struct ServiceKeys {
    pub pkey: PKey,
    pub qkey: u32,
}

impl Frame {
    pub fn smp(slid: Lid, dlid: Lid) -> Self {
        Self { slid, dlid, sl: 0, service: None, grh: None }
    }
}
