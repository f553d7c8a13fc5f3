//! What an Omni-Path device holds beyond the settings that it shares with InfiniBand's.

use rustc_hash::FxHashMap;

use crate::types::Lid;
use crate::wire::Attribute;
use crate::wire::opa::lids::PERMISSIVE;
use crate::wire::opa::mad::PortMask;
use crate::wire::opa::port_info::PortInfo;
use crate::wire::opa::smp::SwitchInfo;
use crate::wire::opa::tables::{BufferControlTable, ScToVltTable, SlToScTable};

/// One block of one of a port's tables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TableId {
    pub attribute: u16,
    pub block: u32,
}

#[derive(Default)]
pub struct OmniPathPort {
    /// Its fields that InfiniBand's PortInfo has too, such as the states, mean nothing here. But on a switch's
    /// external port, the LID and LMC are those that its neighbour may send from.
    pub info: PortInfo,
    /// Those that have been written. A switch's own are at its port 0.
    pub tables: FxHashMap<TableId, Box<[u8]>>,
}

impl OmniPathPort {
    fn table<A: Attribute>(&self) -> Option<A> {
        A::decode(self.tables.get(&TableId { attribute: A::ID, block: 0 })?).ok()
    }

    /// For a switch's port that faces an HFI, which is not trusted to state its own LID (`sm_initialize_port` in opa-fm).
    pub fn admits_source(&self, slid: Lid) -> bool {
        self.info.lid == PERMISSIVE || slid.0 >> self.info.lmc == self.info.lid.0 >> self.info.lmc
    }

    /// Whether a manager has given service level 0 a data VL that has an MTU and credits. A switch's external port
    /// has no service levels, and is asked about SC0.
    pub fn can_send_data(&self) -> bool {
        let first = |table: Option<&[u8; 32]>| table.map_or(0, |entries| entries[0] % 32);
        let sc = first(self.table::<SlToScTable>().as_ref().map(|table| &table.scs));
        let vl = self.table::<ScToVltTable>().map_or(sc, |table| table.vls[usize::from(sc)] % 32);
        let has_credits = self.table::<BufferControlTable>().is_some_and(|table| table.has_credits(vl));
        vl < self.info.operational_vls && self.info.neighbor_mtu[usize::from(vl)].bytes().is_some() && has_credits
    }
}

#[derive(Default)]
pub struct OmniPathSwitch {
    /// As with [`OmniPathPort::info`].
    pub info: SwitchInfo,
    /// The last one that covers a pair of ports holds. A table for each pair would be most of a fabric's memory.
    pub sc_to_sc: Vec<ScToScRule>,
}

pub struct ScToScRule {
    pub inputs: PortMask,
    pub outputs: PortMask,
    pub scs: [u8; 32],
}
