//! The performance management agent (PMA) of every node.

use std::ops::Range;

use super::request::{Request, Served};
use crate::formats::scenario::Counter::{self, *};
use crate::sim::world::{Node, PerfCapabilities, World};
use crate::types::{PortNumber, Speed};
use crate::wire::ib::extended_speeds::HAS_RS_FEC_COUNTERS;
use crate::wire::ib::perf::{
    self, ALL_PORTS, PortCounters, PortCountersExtended, PortRcvErrorDetails, PortSamplesControl,
    PortXmitDiscardDetails, capability,
};
use crate::wire::mad::{ClassPortInfo, Status, base_version};
use crate::wire::{Attribute, bits};

/// PortSelect and CounterSelect, which a reply repeats.
const SELECTORS_SIZE: usize = 4;

/// A counter's place in an attribute. The agent uses these tables, and not the layouts' structs, because a counter is
/// cut to its width, summed and cleared in the same way wherever it sits.
struct Slot {
    counter: Counter,
    offset: usize,
    bits: usize,
    /// The offset of the bit by which a Set clears it.
    select_bit: usize,
}

/// PortCounters.
const CLASSIC: &[Slot] = &[
    Slot { counter: SymbolErrors, offset: 32, bits: 16, select_bit: 31 },
    Slot { counter: LinkErrorRecoveries, offset: 48, bits: 8, select_bit: 30 },
    Slot { counter: LinkDowned, offset: 56, bits: 8, select_bit: 29 },
    Slot { counter: RcvErrors, offset: 64, bits: 16, select_bit: 28 },
    Slot { counter: RcvRemotePhysicalErrors, offset: 80, bits: 16, select_bit: 27 },
    Slot { counter: RcvSwitchRelayErrors, offset: 96, bits: 16, select_bit: 26 },
    Slot { counter: XmitDiscards, offset: 112, bits: 16, select_bit: 25 },
    Slot { counter: XmitConstraintErrors, offset: 128, bits: 8, select_bit: 24 },
    Slot { counter: RcvConstraintErrors, offset: 136, bits: 8, select_bit: 23 },
    Slot { counter: LocalLinkIntegrityErrors, offset: 152, bits: 4, select_bit: 22 },
    Slot { counter: ExcessiveBufferOverruns, offset: 156, bits: 4, select_bit: 21 },
    Slot { counter: Vl15Dropped, offset: 176, bits: 16, select_bit: 20 },
    Slot { counter: XmitData, offset: 192, bits: 32, select_bit: 19 },
    Slot { counter: RcvData, offset: 224, bits: 32, select_bit: 18 },
    Slot { counter: XmitPackets, offset: 256, bits: 32, select_bit: 17 },
    Slot { counter: RcvPackets, offset: 288, bits: 32, select_bit: 16 },
    Slot { counter: XmitWait, offset: 320, bits: 32, select_bit: 151 },
    Slot { counter: Qp1Dropped, offset: 160, bits: 16, select_bit: 150 },
];

/// PortCountersExtended.
const EXTENDED: &[Slot] = &[
    Slot { counter: XmitData, offset: 64, bits: 64, select_bit: 31 },
    Slot { counter: RcvData, offset: 128, bits: 64, select_bit: 30 },
    Slot { counter: XmitPackets, offset: 192, bits: 64, select_bit: 29 },
    Slot { counter: RcvPackets, offset: 256, bits: 64, select_bit: 28 },
    Slot { counter: UnicastXmitPackets, offset: 320, bits: 64, select_bit: 27 },
    Slot { counter: UnicastRcvPackets, offset: 384, bits: 64, select_bit: 26 },
    Slot { counter: MulticastXmitPackets, offset: 448, bits: 64, select_bit: 25 },
    Slot { counter: MulticastRcvPackets, offset: 512, bits: 64, select_bit: 24 },
    Slot { counter: SymbolErrors, offset: 576, bits: 64, select_bit: 63 },
    Slot { counter: LinkErrorRecoveries, offset: 640, bits: 64, select_bit: 62 },
    Slot { counter: LinkDowned, offset: 704, bits: 64, select_bit: 61 },
    Slot { counter: RcvErrors, offset: 768, bits: 64, select_bit: 60 },
    Slot { counter: RcvRemotePhysicalErrors, offset: 832, bits: 64, select_bit: 59 },
    Slot { counter: RcvSwitchRelayErrors, offset: 896, bits: 64, select_bit: 58 },
    Slot { counter: XmitDiscards, offset: 960, bits: 64, select_bit: 57 },
    Slot { counter: XmitConstraintErrors, offset: 1024, bits: 64, select_bit: 56 },
    Slot { counter: RcvConstraintErrors, offset: 1088, bits: 64, select_bit: 55 },
    Slot { counter: LocalLinkIntegrityErrors, offset: 1152, bits: 64, select_bit: 54 },
    Slot { counter: ExcessiveBufferOverruns, offset: 1216, bits: 64, select_bit: 53 },
    Slot { counter: Vl15Dropped, offset: 1280, bits: 64, select_bit: 52 },
    Slot { counter: XmitWait, offset: 1344, bits: 64, select_bit: 51 },
    Slot { counter: Qp1Dropped, offset: 1408, bits: 64, select_bit: 50 },
];

/// PortRcvErrorDetails.
const RCV_DETAILS: &[Slot] = &[
    Slot { counter: LocalPhysicalErrors, offset: 32, bits: 16, select_bit: 31 },
    Slot { counter: MalformedPacketErrors, offset: 48, bits: 16, select_bit: 30 },
    Slot { counter: BufferOverrunErrors, offset: 64, bits: 16, select_bit: 29 },
    Slot { counter: DlidMappingErrors, offset: 80, bits: 16, select_bit: 28 },
    Slot { counter: VlMappingErrors, offset: 96, bits: 16, select_bit: 27 },
    Slot { counter: LoopingErrors, offset: 112, bits: 16, select_bit: 26 },
];

/// PortXmitDiscardDetails.
const XMIT_DETAILS: &[Slot] = &[
    Slot { counter: InactiveDiscards, offset: 32, bits: 16, select_bit: 31 },
    Slot { counter: NeighborMtuDiscards, offset: 48, bits: 16, select_bit: 30 },
    Slot { counter: SwitchLifetimeDiscards, offset: 64, bits: 16, select_bit: 29 },
    Slot { counter: HoqLifetimeDiscards, offset: 80, bits: 16, select_bit: 28 },
];

impl World {
    pub fn serve_perf(&mut self, request: &mut Request<'_>) -> Served {
        self.vary_traffic();
        let node = self.node_of(request.arrival);
        let mut offered = node.quirks.perf_capabilities.unwrap_or_else(|| usual_capabilities(node));
        if self.short_mads {
            offered.mask2 &= !capability::ADDITIONAL_EXTENDED;
        }
        let slots = match request.header.attribute {
            ClassPortInfo::ID => return request.answer_read_only(&class_port_info(offered)),
            PortSamplesControl::ID => {
                let port_select = request.data[perf::PORT_SELECT];
                return request.answer_read_only(&PortSamplesControl { port_select, tick: node.reported_tick() });
            }
            PortCounters::ID => CLASSIC,
            PortCountersExtended::ID if offered.has(capability::EXTENDED | capability::EXTENDED_NO_IETF) => EXTENDED,
            PortRcvErrorDetails::ID => RCV_DETAILS,
            PortXmitDiscardDetails::ID => XMIT_DETAILS,
            _ => return Err(Status::UNSUPPORTED_ATTRIBUTE),
        };
        let is_extended = request.header.attribute == PortCountersExtended::ID;
        let slots = slots.iter().filter(|slot| offered.includes(slot.counter, is_extended));
        let selected = selected_ports(node, request.data[perf::PORT_SELECT], offered)?;

        let mut sums = [0u64; EXTENDED.len()];
        let ports: &mut [_] = &mut self.ports;
        for port in &mut ports[selected] {
            let counters = &mut port.counters;
            counters.settle(self.now);
            for (slot, sum) in slots.clone().zip(&mut sums) {
                if request.is_set() && bits::read(request.data, slot.select_bit, 1) == 1 {
                    if is_extended {
                        counters.clear_extended(slot.counter);
                    } else {
                        counters.clear_classic(slot.counter);
                    }
                }
                let value = if is_extended { counters[slot.counter] } else { counters.classic(slot.counter) };
                *sum = sum.saturating_add(value);
            }
        }

        request.data[SELECTORS_SIZE..].fill(0);
        for (slot, sum) in slots.zip(sums) {
            // A counter stops at its maximum, and does not wrap.
            bits::write(request.data, slot.offset, slot.bits, sum.min(bits::ones(slot.bits)));
        }
        Ok(())
    }
}

impl PerfCapabilities {
    fn has(self, any_of: u16) -> bool {
        self.mask & any_of != 0
    }

    /// Whether the agent fills in this counter, in PortCountersExtended or else in the other attributes.
    fn includes(self, counter: Counter, is_extended: bool) -> bool {
        match counter {
            XmitData | RcvData | XmitPackets | RcvPackets => true,
            UnicastXmitPackets | UnicastRcvPackets | MulticastXmitPackets | MulticastRcvPackets => {
                self.has(capability::EXTENDED)
            }
            _ if is_extended => self.mask2 & capability::ADDITIONAL_EXTENDED != 0,
            XmitWait => self.has(capability::XMIT_WAIT),
            Qp1Dropped => self.has(capability::QP1_DROPPED),
            _ => true,
        }
    }
}

/// Each generation of device offers more than the one before.
fn usual_capabilities(node: &Node) -> PerfCapabilities {
    let mut mask = match node.generation {
        Speed::Sdr | Speed::Ddr => 0,
        Speed::Qdr => capability::EXTENDED_NO_IETF | capability::XMIT_WAIT,
        Speed::Fdr10 | Speed::Fdr => capability::EXTENDED | capability::XMIT_WAIT,
        _ => capability::EXTENDED | capability::XMIT_WAIT | capability::QP1_DROPPED | HAS_RS_FEC_COUNTERS,
    };
    if node.is_switch() {
        mask |= capability::ALL_PORT_SELECT;
    }
    let mask2 = if node.generation >= Speed::Edr { capability::ADDITIONAL_EXTENDED } else { 0 };
    PerfCapabilities { mask, mask2 }
}

fn class_port_info(offered: PerfCapabilities) -> ClassPortInfo {
    ClassPortInfo {
        base_version: base_version::INFINIBAND,
        class_version: 1,
        capability_mask: offered.mask,
        capability_mask2: offered.mask2,
        // 4.096 µs times 2 to this power, or about a second.
        response_time: 18,
        ..ClassPortInfo::default()
    }
}

/// The positions, among all the world's ports, of those that PortSelect names.
fn selected_ports(node: &Node, select: PortNumber, offered: PerfCapabilities) -> Result<Range<usize>, Status> {
    if select == ALL_PORTS && offered.has(capability::ALL_PORT_SELECT) {
        let first = node.first_port.position();
        return Ok(first..first + node.ports().count());
    }
    let port = node.port(select).ok_or(Status::INVALID_VALUE)?.position();
    Ok(port..port + 1)
}
