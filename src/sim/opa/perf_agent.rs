//! The performance management agent (PMA). Whatever crosses a link is counted on VL0.

use super::request::{Request, Served, ensure};
use crate::formats::scenario::Counter::{self, *};
use crate::sim::world::{Counters, PortIx, World};
use crate::wire::mad::{Status, base_version};
use crate::wire::opa::mad::{CLASS_VERSION, ClassPortInfo, PortMask, count_in};
use crate::wire::opa::perf::{
    ALL_VLS, ClearPortStatus, DataCounters, DataPortCounters, ErrorCounters, ErrorInfo, ErrorPortCounters, PortData,
    PortErrors, PortStatus, REPLY_TOO_LARGE, VlCounters, VlDataCounters, WRONG_PORT_COUNT,
};
use crate::wire::{Attribute, Layout};

/// The world's counters behind each bit of ClearPortStatus's mask, from the top bit down.
const CLEARED_BY_BIT: [&[Counter]; 27] = [
    &[XmitData],
    &[RcvData],
    &[XmitPackets],
    &[RcvPackets],
    &[MulticastXmitPackets],
    &[MulticastRcvPackets],
    &[XmitWait],
    &[CongestionDiscards],
    &[RcvFecn],
    &[RcvBecn],
    &[XmitTimeCongested],
    &[],
    &[],
    &[],
    &[MarkFecn],
    &[RcvConstraintErrors],
    &[RcvSwitchRelayErrors],
    &[XmitDiscards],
    &[XmitConstraintErrors],
    &[RcvRemotePhysicalErrors],
    &[LocalLinkIntegrityErrors, SymbolErrors],
    &[RcvErrors],
    &[ExcessiveBufferOverruns],
    &[ConfigErrors],
    &[LinkErrorRecoveries],
    &[LinkDowned],
    &[UncorrectableErrors],
];

/// The highest bit-error rate of each link quality, from 5 down to 2.
const QUALITY_LIMITS: [f64; 4] = [1e-13, 1e-12, 1e-11, 1e-9];

impl World {
    pub(super) fn serve_counters(&mut self, request: &mut Request<'_>) -> Served {
        self.vary_traffic();
        match (request.attribute, request.is_set) {
            (ClassPortInfo::ID, false) => request.answer_read_only(&ClassPortInfo {
                base_version: base_version::OMNI_PATH,
                class_version: CLASS_VERSION,
                // 4.096 µs times 2 to this power, or about a second.
                response_time: 18,
                ..ClassPortInfo::default()
            }),
            (PortStatus::ID, false) => self.serve_port_status(request),
            (DataPortCounters::ID, false) => self.serve_data_counters(request),
            (ErrorPortCounters::ID, false) => self.serve_error_counters(request),
            (ClearPortStatus::ID, true) => self.clear_port_status(request),
            (ErrorInfo::ID, _) => self.serve_error_info(request),
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }

    fn serve_port_status(&mut self, request: &mut Request<'_>) -> Served {
        let PortStatus { port, vl_mask, .. } = request.value(0);
        ensure(count_in(request.modifier) == 1 && vl_mask & !ALL_VLS == 0)?;
        let index = self.select_port(request.arrival, port).ok_or(Status::INVALID_VALUE)?;
        let (data, errors) = self.read_counters(index);
        request.push(&PortStatus {
            port: self.ports[index].number,
            vl_mask,
            data,
            errors,
            link_quality: self.link_quality(index),
        });
        for vl in vls(vl_mask) {
            let on_vl0 = VlCounters { data: vl0_counters(&data), xmit_discards: errors.xmit_discards };
            request.push(&if vl == 0 { on_vl0 } else { VlCounters::default() });
        }
        Ok(())
    }

    fn serve_data_counters(&mut self, request: &mut Request<'_>) -> Served {
        let asked: DataPortCounters = request.value(0);
        ensure(asked.vl_mask & !ALL_VLS == 0)?;
        let ports = self.masked_ports(request, asked.ports, asked.record_size())?;
        request.push(&asked);
        for index in ports {
            let (data, errors) = self.read_counters(index);
            let link_quality = self.link_quality(index);
            request.push(&PortData {
                port: self.ports[index].number,
                link_quality,
                data,
                error_summary: asked.summary_of(&errors),
            });
            for vl in vls(asked.vl_mask) {
                request.push(&if vl == 0 { vl0_counters(&data) } else { VlDataCounters::default() });
            }
        }
        Ok(())
    }

    fn serve_error_counters(&mut self, request: &mut Request<'_>) -> Served {
        let asked: ErrorPortCounters = request.value(0);
        ensure(asked.vl_mask & !ALL_VLS == 0)?;
        let ports = self.masked_ports(request, asked.ports, asked.record_size())?;
        request.push(&asked);
        for index in ports {
            let (_, errors) = self.read_counters(index);
            request.push(&PortErrors { port: self.ports[index].number, errors });
            for vl in vls(asked.vl_mask) {
                request.push_bytes(&if vl == 0 { errors.xmit_discards } else { 0 }.to_be_bytes());
            }
        }
        Ok(())
    }

    /// No port keeps the packet that caused an error, so there is never anything to tell or to clear.
    fn serve_error_info(&mut self, request: &mut Request<'_>) -> Served {
        let asked: ErrorInfo = request.value(0);
        let ports =
            if request.is_set { Vec::new() } else { self.masked_ports(request, asked.ports, ErrorInfo::PORT_SIZE)? };
        request.push(&asked);
        for index in ports {
            let mut record = [0; ErrorInfo::PORT_SIZE];
            record[0] = self.ports[index].number;
            request.push_bytes(&record);
        }
        Ok(())
    }

    fn clear_port_status(&mut self, request: &mut Request<'_>) -> Served {
        let asked: ClearPortStatus = request.value(0);
        for index in self.existing_ports(request.arrival, asked.ports)? {
            let counters = &mut self.ports[index].counters;
            counters.settle(self.now);
            let selected =
                (0..u32::BITS).rev().zip(CLEARED_BY_BIT).filter(|(bit, _)| asked.counter_mask >> bit & 1 == 1);
            for &counter in selected.flat_map(|(_, counters)| counters) {
                counters.set(counter, 0);
            }
        }
        request.push(&asked);
        Ok(())
    }

    /// The ports of a mask, which the modifier must count rightly, and whose records must fit the reply.
    fn masked_ports(&self, request: &Request<'_>, mask: PortMask, record_size: usize) -> Served<Vec<PortIx>> {
        let ports = self.existing_ports(request.arrival, mask)?;
        if ports.len() != usize::from(count_in(request.modifier)) {
            return Err(WRONG_PORT_COUNT);
        }
        if DataPortCounters::SIZE + ports.len() * record_size > request.room {
            return Err(REPLY_TOO_LARGE);
        }
        Ok(ports)
    }

    fn existing_ports(&self, arrival: PortIx, mask: PortMask) -> Served<Vec<PortIx>> {
        mask.ports().map(|number| self.node_of(arrival).port(number).ok_or(Status::INVALID_VALUE)).collect()
    }

    fn read_counters(&mut self, index: PortIx) -> (DataCounters, ErrorCounters) {
        let counters = &mut self.ports[index].counters;
        counters.settle(self.now);
        (data_counters(counters), error_counters(counters))
    }

    /// 0 while the link is down.
    fn link_quality(&self, index: PortIx) -> u8 {
        let port = &self.ports[index];
        if port.peer.is_none() && port.number != 0 {
            return 0;
        }
        let Some(cable) = port.cable.map(|cable| &self.cables[cable]) else { return 5 };
        let Some(faults) = &cable.faults else { return 5 };
        let side = cable.side(index);
        let exceeded = QUALITY_LIMITS.iter().map(|&limit| u8::from(faults.bit_errors[side] > limit));
        faults.quality[side].unwrap_or(5 - exceeded.sum::<u8>())
    }
}

fn vls(mask: u32) -> impl Iterator<Item = u32> {
    (0..u32::BITS).filter(move |vl| mask >> vl & 1 == 1)
}

fn data_counters(counters: &Counters) -> DataCounters {
    // The world counts words of 4 bytes.
    let flits = |counter| if counters[counter] == u64::MAX { u64::MAX } else { counters[counter] / 2 };
    DataCounters {
        xmit_data: flits(XmitData),
        rcv_data: flits(RcvData),
        xmit_packets: counters[XmitPackets],
        rcv_packets: counters[RcvPackets],
        multicast_xmit_packets: counters[MulticastXmitPackets],
        multicast_rcv_packets: counters[MulticastRcvPackets],
        xmit_wait: counters[XmitWait],
        congestion_discards: counters[CongestionDiscards],
        rcv_fecn: counters[RcvFecn],
        rcv_becn: counters[RcvBecn],
        xmit_time_congested: counters[XmitTimeCongested],
        mark_fecn: counters[MarkFecn],
        ..DataCounters::default()
    }
}

fn vl0_counters(port: &DataCounters) -> VlDataCounters {
    VlDataCounters {
        xmit_data: port.xmit_data,
        rcv_data: port.rcv_data,
        xmit_packets: port.xmit_packets,
        rcv_packets: port.rcv_packets,
        xmit_wait: port.xmit_wait,
        congestion_discards: port.congestion_discards,
        rcv_fecn: port.rcv_fecn,
        rcv_becn: port.rcv_becn,
        xmit_time_congested: port.xmit_time_congested,
        mark_fecn: port.mark_fecn,
        ..VlDataCounters::default()
    }
}

fn error_counters(counters: &Counters) -> ErrorCounters {
    ErrorCounters {
        rcv_constraint_errors: counters[RcvConstraintErrors],
        rcv_switch_relay_errors: counters[RcvSwitchRelayErrors],
        xmit_discards: counters[XmitDiscards],
        xmit_constraint_errors: counters[XmitConstraintErrors],
        rcv_remote_physical_errors: counters[RcvRemotePhysicalErrors],
        // A damaged bit makes the link send its packet again, and this counts those retries.
        local_link_integrity_errors: counters[LocalLinkIntegrityErrors].saturating_add(counters[SymbolErrors]),
        rcv_errors: counters[RcvErrors],
        excessive_buffer_overruns: counters[ExcessiveBufferOverruns],
        fm_config_errors: counters[ConfigErrors],
        link_error_recoveries: counters[LinkErrorRecoveries].min(u32::MAX.into()),
        link_downed: counters[LinkDowned].min(u32::MAX.into()),
        uncorrectable_errors: counters[UncorrectableErrors].min(u8::MAX.into()),
    }
}
