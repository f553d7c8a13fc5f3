//! A port of a node.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::counters::Counters;
use super::omni_path::OmniPathPort;
use super::table::{CableIx, NodeIx, PortIx};
use crate::types::{Guid, Lid, PKey, PortNumber, PortState, Rate};
use crate::wire::ib::notice::Notice;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{GuidInfo, SlToVlTable, VlArbitrationTable};

pub struct Port {
    pub node: NodeIx,
    pub number: PortNumber,
    pub guid: Guid,
    /// The cable that belongs here, even while it is pulled.
    pub cable: Option<CableIx>,
    /// The far end, while the link is up.
    pub peer: Option<PortIx>,
    /// The best that it was built for.
    pub top_rate: Rate,
    pub info: PortInfo,
    pub fdr10_supported: bool,
    pub fdr10_enabled: bool,
    pub counters: Counters,
    pub extras: Option<Box<Extras>>,
    pub omni_path: Option<Box<OmniPathPort>>,
}

/// What most ports never need, kept apart so that a large fabric stays small.
#[derive(Default)]
pub struct Extras {
    /// None until written: the default key, at index 0.
    pub pkeys: Option<Vec<PKey>>,
    /// By block.
    pub guids: FxHashMap<u32, GuidInfo>,
    /// By input port.
    pub sl_to_vl: FxHashMap<PortNumber, SlToVlTable>,
    pub low_arbitration: VlArbitrationTable,
    pub high_arbitration: VlArbitrationTable,
    pub traps: Vec<PendingTrap>,
    /// When the M_Key's protection lapses, unless the right key is seen first.
    pub lease_ends: Option<Duration>,
}

/// A trap that no SM has repressed yet.
pub struct PendingTrap {
    pub notice: Notice,
    pub transaction: u64,
    /// How long after its next sending it is sent again.
    pub pause: Duration,
}

impl Port {
    pub fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// The start of the P_Key table. The rest is empty.
    pub fn pkeys(&self) -> &[PKey] {
        self.extras.as_ref().and_then(|extras| extras.pkeys.as_deref()).unwrap_or(&[PKey::DEFAULT])
    }

    /// An empty slot holds 0.
    pub fn pkey_at(&self, index: usize) -> PKey {
        self.pkeys().get(index).copied().unwrap_or_default()
    }

    /// Where the management P_Key is, with full membership if the port has that.
    pub fn management_pkey_index(&self) -> u16 {
        let find = |wanted: PKey| self.pkeys().iter().position(|&key| key == wanted);
        let position = find(PKey::DEFAULT).or_else(|| find(PKey::DEFAULT.with_membership(false)));
        position.and_then(|position| u16::try_from(position).ok()).unwrap_or(0)
    }

    /// Whether the LID is among the 2^LMC that the port answers to.
    pub fn has_lid(&self, lid: Lid) -> bool {
        self.info.lid != Lid::NONE && lid.0 >> self.info.lmc == self.info.lid.0 >> self.info.lmc
    }

    /// The bits of a LID that choose among the port's own.
    pub fn path_bits_mask(&self) -> u8 {
        u8::MAX.checked_shr(8_u32.saturating_sub(self.info.lmc.into())).unwrap_or(0)
    }

    /// Which of the port's LIDs a packet was sent to.
    pub fn path_bits_of(&self, dlid: Lid) -> u8 {
        let [low_byte, ..] = dlid.0.to_le_bytes();
        if self.has_lid(dlid) { low_byte & self.path_bits_mask() } else { 0 }
    }

    pub fn is_active(&self) -> bool {
        self.info.state == PortState::ACTIVE
    }
}
