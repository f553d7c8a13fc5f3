//! The frames on the socket of `--listen`, which carries MADs of any length. docs/omni-path.md describes them.

use crate::sim::world::{PortIx, World};
use crate::transport::{Address, Packet};
use crate::types::codes::codes;
use crate::types::{Guid, Lid, PKey, PhysicalState, PortNumber, PortState};
use crate::wire::Layout;
use crate::wire::layout::layout;
use crate::wire::opa::lids::{PERMISSIVE, SHORT_PERMISSIVE};

/// Room for the longest table that an SA sends.
pub const LONGEST_BODY: usize = 64 << 20;

codes! {
    pub struct FrameKind(u8) {
        ATTACH = 1 "ATTACH",
        MARK_SM = 2 "MARK_SM",
        PORT = 3 "PORT",
        MAD = 4 "MAD",
        REFUSED = 5 "REFUSED",
    }
}

layout! {
    pub struct FrameHeader[16] {
        length: u32 = (0, 32),
        kind: FrameKind = (32, 8),
        sl: u8 = (40, 8),
        pkey: PKey = (48, 16),
        /// The destination of a MAD that goes out, and the source of one that comes in.
        lid: Lid = (64, 32),
        qp: u32 = (96, 32),
    }

    /// What a kernel would know of a port. Its P_Keys follow.
    pub struct PortFacts[42] {
        node_guid: Guid = (0, 64),
        port_guid: Guid = (64, 64),
        prefix: u64 = (128, 64),
        lid: Lid = (192, 32),
        sm_lid: Lid = (224, 32),
        capability_mask: u32 = (256, 32),
        number: PortNumber = (288, 8),
        state: PortState = (296, 8),
        physical_state: PhysicalState = (304, 8),
        lmc: u8 = (312, 8),
        sm_sl: u8 = (320, 8),
    }
}

impl FrameHeader {
    pub fn of(kind: FrameKind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// For a MAD that has reached a port with these P_Keys.
    pub fn of_arrival(packet: &Packet, pkeys: &[PKey]) -> Self {
        let Address { lid, qp, sl, pkey_index, .. } = packet.from;
        let pkey = pkeys.get(usize::from(pkey_index)).copied().unwrap_or_default();
        let lid = if lid == SHORT_PERMISSIVE { PERMISSIVE } else { lid };
        Self { length: 0, kind: FrameKind::MAD, sl, pkey, lid, qp }
    }

    /// Where the frame's MAD goes, apart from the P_Key.
    pub fn destination(&self) -> Address {
        let lid = if self.lid == PERMISSIVE { SHORT_PERMISSIVE } else { self.lid };
        Address { lid, qp: self.qp, qkey: Address::GSI_QKEY, sl: self.sl, ..Address::default() }
    }

    /// Appends a whole frame to `out`.
    pub fn write(self, body: &[u8], out: &mut Vec<u8>) {
        let length = u32::try_from(body.len()).unwrap_or(u32::MAX);
        out.extend(Self { length, ..self }.to_bytes());
        out.extend(body);
    }
}

/// The facts of a port, and its whole P_Key table.
pub fn describe(world: &World, index: PortIx) -> (PortFacts, Vec<PKey>) {
    let node = world.node_info(index);
    let port = &world.ports[index];
    let facts = PortFacts {
        node_guid: node.node_guid,
        port_guid: node.port_guid,
        prefix: port.info.gid_prefix,
        lid: port.info.lid,
        sm_lid: port.info.sm_lid,
        capability_mask: port.info.capability_mask,
        number: port.number,
        state: port.info.state,
        physical_state: port.info.physical_state,
        lmc: port.info.lmc,
        sm_sl: port.info.sm_sl,
    };
    (facts, (0..usize::from(node.partition_cap)).map(|slot| port.pkey_at(slot)).collect())
}
