//! The performance management agent of every node.

use super::counters::Counter::{self, *};
use super::model::Node;
use super::receive::Request;
use super::subnet_agent::INVALID;
use super::world::World;
use crate::types::Speed;
use crate::wire::ib::perf::{
    ALL_PORTS, PortCounters, PortCountersExtended, PortRcvErrorDetails, PortXmitDiscardDetails, capability,
};
use crate::wire::mad::{ClassPortInfo, Status};
use crate::wire::{Attribute, bits};

/// A counter's place in an attribute: its offset and width in bits, and the offset of the bit that selects it for
/// clearing. Tables, not the layouts' structs, since a counter is cut to its width, summed and cleared the same way
/// wherever it sits.
type Slot = (Counter, usize, usize, usize);

const CLASSIC: &[Slot] = &[
    (SymbolErrors, 32, 16, 31),
    (LinkErrorRecoveries, 48, 8, 30),
    (LinkDowned, 56, 8, 29),
    (RcvErrors, 64, 16, 28),
    (RcvRemotePhysicalErrors, 80, 16, 27),
    (RcvSwitchRelayErrors, 96, 16, 26),
    (XmitDiscards, 112, 16, 25),
    (XmitConstraintErrors, 128, 8, 24),
    (RcvConstraintErrors, 136, 8, 23),
    (LocalLinkIntegrityErrors, 152, 4, 22),
    (ExcessiveBufferOverruns, 156, 4, 21),
    (Vl15Dropped, 176, 16, 20),
    (XmitData, 192, 32, 19),
    (RcvData, 224, 32, 18),
    (XmitPackets, 256, 32, 17),
    (RcvPackets, 288, 32, 16),
    (XmitWait, 320, 32, 151),
    (Qp1Dropped, 160, 16, 150),
];

const EXTENDED: &[Slot] = &[
    (XmitData, 64, 64, 31),
    (RcvData, 128, 64, 30),
    (XmitPackets, 192, 64, 29),
    (RcvPackets, 256, 64, 28),
    (UnicastXmitPackets, 320, 64, 27),
    (UnicastRcvPackets, 384, 64, 26),
    (MulticastXmitPackets, 448, 64, 25),
    (MulticastRcvPackets, 512, 64, 24),
    (SymbolErrors, 576, 64, 63),
    (LinkErrorRecoveries, 640, 64, 62),
    (LinkDowned, 704, 64, 61),
    (RcvErrors, 768, 64, 60),
    (RcvRemotePhysicalErrors, 832, 64, 59),
    (RcvSwitchRelayErrors, 896, 64, 58),
    (XmitDiscards, 960, 64, 57),
    (XmitConstraintErrors, 1024, 64, 56),
    (RcvConstraintErrors, 1088, 64, 55),
    (LocalLinkIntegrityErrors, 1152, 64, 54),
    (ExcessiveBufferOverruns, 1216, 64, 53),
    (Vl15Dropped, 1280, 64, 52),
    (XmitWait, 1344, 64, 51),
    (Qp1Dropped, 1408, 64, 50),
];

const RCV_DETAILS: &[Slot] = &[
    (LocalPhysicalErrors, 32, 16, 31),
    (MalformedPacketErrors, 48, 16, 30),
    (BufferOverrunErrors, 64, 16, 29),
    (DlidMappingErrors, 80, 16, 28),
    (VlMappingErrors, 96, 16, 27),
    (LoopingErrors, 112, 16, 26),
];

const XMIT_DETAILS: &[Slot] = &[
    (InactiveDiscards, 32, 16, 31),
    (NeighborMtuDiscards, 48, 16, 30),
    (SwitchLifetimeDiscards, 64, 16, 29),
    (HoqLifetimeDiscards, 80, 16, 28),
];

/// ClassPortInfo's two masks. Each generation of device offers more than the one before.
fn capabilities(node: &Node) -> (u16, u32) {
    node.quirks.perf_capabilities.unwrap_or_else(|| {
        let modern = capability::EXTENDED | capability::XMIT_WAIT;
        let (mask, mask2) = match node.generation {
            Speed::Sdr | Speed::Ddr => (0, 0),
            Speed::Qdr => (capability::EXTENDED_NO_IETF | capability::XMIT_WAIT, 0),
            Speed::Fdr10 | Speed::Fdr => (modern, 0),
            _ => (modern | capability::QP1_DROPPED, capability::ADDITIONAL_EXTENDED),
        };
        (mask | if node.is_switch() { capability::ALL_PORT_SELECT } else { 0 }, mask2)
    })
}

impl World {
    pub fn serve_perf(&mut self, request: &mut Request<'_>) -> Result<(), Status> {
        self.vary_traffic();
        let node = self.node_of(request.port);
        let (mask, mut mask2) = capabilities(node);
        if self.short_mads {
            mask2 &= !capability::ADDITIONAL_EXTENDED;
        }
        let has = |bit| mask & bit != 0;
        let slots = match request.header.attribute {
            ClassPortInfo::ID => {
                let info = ClassPortInfo { base_version: 1, class_version: 1, response_time: 18, ..Default::default() };
                return request.answer_read_only(&ClassPortInfo {
                    capability_mask: mask,
                    capability_mask2: mask2,
                    ..info
                });
            }
            PortCounters::ID => CLASSIC,
            PortCountersExtended::ID if has(capability::EXTENDED | capability::EXTENDED_NO_IETF) => EXTENDED,
            PortRcvErrorDetails::ID => RCV_DETAILS,
            PortXmitDiscardDetails::ID => XMIT_DETAILS,
            _ => return Err(Status::UNSUPPORTED_ATTRIBUTE),
        };
        let extended = request.header.attribute == PortCountersExtended::ID;
        let offered = |slot: &&Slot| match slot.0 {
            XmitData | RcvData | XmitPackets | RcvPackets => true,
            UnicastXmitPackets | UnicastRcvPackets | MulticastXmitPackets | MulticastRcvPackets => {
                has(capability::EXTENDED)
            }
            _ if extended => mask2 & capability::ADDITIONAL_EXTENDED != 0,
            XmitWait => has(capability::XMIT_WAIT),
            Qp1Dropped => has(capability::QP1_DROPPED),
            _ => true,
        };
        let (first, count) = match request.data[1] {
            ALL_PORTS if has(capability::ALL_PORT_SELECT) => (node.first_port, node.ports().count()),
            number => (node.port(number).ok_or(INVALID)?, 1),
        };
        let mut sums = [0u64; EXTENDED.len()];
        for port in self.ports.iter_mut().skip(first.0 as usize).take(count) {
            let counters = &mut port.counters;
            counters.settle(self.now);
            for (&(counter, _, _, select), sum) in slots.iter().filter(offered).zip(&mut sums) {
                match request.is_set() && bits::read(request.data, select, 1) == 1 {
                    true if extended => counters.clear_extended(counter),
                    true => counters.clear_classic(counter),
                    false => {}
                }
                *sum = sum.saturating_add(if extended { counters[counter] } else { counters.classic(counter) });
            }
        }
        request.data[4..].fill(0);
        for (&(_, offset, width, _), sum) in slots.iter().filter(offered).zip(sums) {
            bits::write(request.data, offset, width, sum.min(bits::ones(width)));
        }
        Ok(())
    }
}
