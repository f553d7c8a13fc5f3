//! The registers that are about one port.

use super::request::Served;
use super::vendor_class::padded;
use crate::formats::scenario::Counter;
use crate::sim::phy::{Chip, Counts, ModuleState, fec_mode, whole};
use crate::sim::world::{Node, PortIx, World};
use crate::types::link::phy::{CableKind, FecMode};
use crate::types::{PortNumber, Rate, Speed};
use crate::wire::ib::registers::{
    BinRange, ErrorGroup, HistogramGroup, ModuleLane, ModulePage, OperationPage, PAGE, Pddr, Plib, Pmlp, Ppcnt, Pphcr,
    RetransmissionGroup, StatedBer,
};
use crate::wire::mad::Status;
use crate::wire::{Attribute, Layout, bits};

/// Port type and speed, from which mstlink takes the link's width.
const PTYS: u16 = 0x5004;
/// Where PTYS has the width and speed that are supported, enabled and active, in bytes.
const PTYS_RATES: [usize; 3] = [0x10, 0x1c, 0x28];
const PTYS_INFINIBAND: u8 = 1;
/// The speeds in the order of their bits.
const SPEED_BITS: [Speed; 9] =
    [Speed::Sdr, Speed::Ddr, Speed::Qdr, Speed::Fdr10, Speed::Fdr, Speed::Edr, Speed::Hdr, Speed::Ndr, Speed::Xdr];
/// A module's status. mstlink warns unless its fourth byte says that it is plugged in and enabled.
const PMAOS: u16 = 0x5012;
const PLUGGED_AND_ENABLED: u8 = 1;
/// A lane's transmitter. Its first byte names the chip's process, by which mstlink chooses the counters to show.
const SLTP: u16 = 0x5027;
const PROCESS_16_NM: u8 = 3;
const PROCESS_7_NM: u8 = 4;
/// PPCNT's copy of PortCounters, from which mstlink takes LinkDownedCounter.
const CLASSIC_GROUP: u8 = 0x20;
const CLASSIC_LINK_DOWNED: usize = 3;
/// The group that stands for all of them in a clear.
const ALL_GROUPS: u8 = 0x3f;

/// A module's own alarms: the high one, then the low one.
const CELSIUS_ALARMS: [i16; 2] = [80, -5];
const RECEIVED_MICROWATT_ALARMS: [f64; 2] = [3467.0, 145.0];
const SENT_MICROWATT_ALARMS: [f64; 2] = [3162.0, 224.0];

impl World {
    /// mstlink gives up if any of the many other registers that it reads is refused, so those are all zeros.
    pub(super) fn read_port_register(&mut self, arrival: PortIx, id: u16, register: &mut [u8]) -> Served {
        match id {
            PMAOS => register[3] = PLUGGED_AND_ENABLED,
            SLTP if self.node_of(arrival).generation >= Speed::Ndr => register[0] = PROCESS_7_NM,
            SLTP => register[0] = PROCESS_16_NM,
            _ => {}
        }
        if ![Plib::ID, Pmlp::ID, Ppcnt::ID, Pphcr::ID, Pddr::ID, PTYS].contains(&id) {
            return Ok(());
        }
        // They all name their port as PPCNT does.
        let index = Ppcnt::decode(register).unwrap_or_default();
        let port = self.indexed_port(arrival, index).ok_or(Status::INVALID_VALUE)?;
        let rate = self.link_rate(port);
        match id {
            Plib::ID => Plib { local_port: index.port, ib_port: self.ports[port].number.into() }.encode(register),
            Pmlp::ID => self.lane_mapping(port, index.port).encode(register),
            Pphcr::ID => Pphcr { port: index.port, by_ib_port: index.by_ib_port, ..bins(rate) }.encode(register),
            Ppcnt::ID => self.write_counters(port, index, &mut register[PAGE..]),
            Pddr::ID => {
                let index = Pddr::decode(register).unwrap_or_default();
                self.write_diagnostics(port, index, &mut register[PAGE..]);
            }
            _ => {
                let active = operation(rate);
                register[3] = PTYS_INFINIBAND;
                for offset in PTYS_RATES {
                    bits::write(register, 8 * offset, 16, active.lanes.into());
                    bits::write(register, 8 * offset + 16, 16, active.speed.into());
                }
            }
        }
        Ok(())
    }

    pub(super) fn link_rate(&self, port: PortIx) -> Option<Rate> {
        self.cables[self.ports[port].cable?].rate
    }

    /// An unsplit switch uses every other local port, so that the two ways of numbering cannot be confused.
    fn indexed_port(&self, arrival: PortIx, index: Ppcnt) -> Option<PortIx> {
        let node = self.node_of(arrival);
        if !node.is_switch() {
            return node.port(index.port);
        }
        let (last, is_split) = panel_ports(node);
        let number = match index.port {
            number if index.by_ib_port || is_split => number,
            local if local.is_multiple_of(2) => return None,
            local => local.div_ceil(2),
        };
        if (1..=last).contains(&number) { node.port(number) } else { None }
    }

    fn lane_mapping(&self, port: PortIx, local_port: u8) -> Pmlp {
        let mut mapping = Pmlp { local_port, width: 4, ..Pmlp::default() };
        for (lane, entry) in (self.first_module_lane(port)..).zip(&mut mapping.lanes[..4]) {
            *entry = ModuleLane { receiving: lane, sending: lane, module: 0 };
        }
        mapping
    }

    fn write_counters(&mut self, port: PortIx, index: Ppcnt, page: &mut [u8]) {
        match index.group {
            Ppcnt::ERRORS => error_group(self.counts(port)).encode(page),
            Ppcnt::HISTOGRAM => {
                HistogramGroup { codewords: self.counts(port).codewords.map(whole_part) }.encode(page);
            }
            Ppcnt::RETRANSMISSION => self.retransmission(port).encode(page),
            CLASSIC_GROUP => page[CLASSIC_LINK_DOWNED] = whole(self.ports[port].counters[Counter::LinkDowned] as f64),
            _ => {}
        }
        if index.clear && [Ppcnt::ERRORS, Ppcnt::HISTOGRAM, Ppcnt::RETRANSMISSION, ALL_GROUPS].contains(&index.group) {
            self.clear_counts(port);
        }
    }

    /// A codeword that cannot be mended is rejected with those in flight behind it, and the peer sends them all again.
    fn retransmission(&mut self, port: PortIx) -> RetransmissionGroup {
        const CODEWORDS_IN_FLIGHT: u64 = 12;
        let lost_by_peer =
            self.ports[port].peer.map_or(0, |peer| whole_part(self.counts(peer).uncorrectable_codewords));
        let counts = self.counts(port);
        let lost = whole_part(counts.uncorrectable_codewords);
        let codewords = whole_part(counts.all_codewords());
        let resent = lost_by_peer.saturating_mul(CODEWORDS_IN_FLIGHT);
        RetransmissionGroup {
            received: codewords,
            rejected: lost.saturating_mul(CODEWORDS_IN_FLIGHT).min(codewords),
            uncorrectable: lost,
            sent: codewords.saturating_add(resent),
            resent,
            retry_events: lost_by_peer,
        }
    }

    fn write_diagnostics(&self, port: PortIx, index: Pddr, page: &mut [u8]) {
        match index.page {
            Pddr::OPERATION => operation(self.link_rate(port)).encode(page),
            Pddr::LINK_DOWN => self.last_down(port).encode(page),
            Pddr::MODULE => match self.module(port) {
                Some(module) => module_page(&module, index.in_microwatts).encode(page),
                None => ModulePage { kind: CableKind::UNPLUGGED, ..ModulePage::default() }.encode(page),
            },
            _ => {}
        }
    }
}

/// The last port that has a cage, and whether the cages are split. A Quantum's very last port leads to SHARP.
fn panel_ports(switch: &Node) -> (PortNumber, bool) {
    let unsplit = if Chip::of(switch) == Some(Chip::QUANTUM) { 40 } else { 64 };
    let count = switch.info.num_ports;
    let last = if count == unsplit + 1 || count == 2 * unsplit + 1 { count - 1 } else { count };
    (last, last > unsplit)
}

fn operation(rate: Option<Rate>) -> OperationPage {
    let Some(rate) = rate else {
        return OperationPage { protocol: 1, manager_state: 2, link_state: 8, ..OperationPage::default() };
    };
    OperationPage {
        protocol: 1,
        manager_state: 3,
        link_state: 7,
        lanes: rate.width.lanes().unwrap_or(0).into(),
        speed: SPEED_BITS.iter().position(|&speed| speed == rate.speed).map_or(0, |bit| 1 << bit),
        fec: fec_mode(rate.speed),
    }
}

/// One bin for each number of symbols that the link's FEC can mend.
fn bins(rate: Option<Rate>) -> Pphcr {
    let fec = rate.map_or(FecMode::NONE, |rate| fec_mode(rate.speed));
    let mut register = Pphcr::default();
    let Some(correctable) = fec.correctable_symbols() else { return register };
    register.active_type = match fec {
        FecMode::RS_544_PLR => 1,
        FecMode::RS_528 => 3,
        _ => 2,
    };
    register.bin_count = correctable + 1;
    for (symbols, bin) in (0..=correctable).zip(&mut register.bins) {
        *bin = BinRange { most_symbols: symbols, least_symbols: symbols };
    }
    register
}

fn error_group(counts: &Counts) -> ErrorGroup {
    let mut raw_errors = [0; 8];
    raw_errors[..4].copy_from_slice(&counts.raw_by_lane.map(whole_part));
    ErrorGroup {
        milliseconds: whole(counts.seconds * 1000.0),
        received_bits: whole(counts.bits),
        symbol_errors: whole_part(counts.symbol),
        raw_errors,
        raw_ber: stated(counts.raw(), counts.bits),
        effective_ber: stated(counts.effective, counts.bits),
        symbol_ber: stated(counts.symbol, counts.bits),
        effective_errors: whole_part(counts.effective),
    }
}

fn stated(errors: f64, bits: f64) -> StatedBer {
    if bits < 1.0 {
        return StatedBer::default();
    }
    if errors < 1.0 {
        return StatedBer::NO_ERRORS;
    }
    let ratio = errors.floor() / bits;
    let magnitude = -ratio.log10().floor();
    StatedBer { magnitude: whole(magnitude), coefficient: whole(ratio * 10_f64.powf(magnitude)) }
}

fn module_page(module: &ModuleState, in_microwatts: bool) -> ModulePage {
    let identity = ModulePage {
        kind: module.kind,
        length: module.metres,
        form: module.form,
        vendor: padded("Simulated", b' '),
        part: padded(module.part, b' '),
        serial: padded(&module.serial, b' '),
        ..ModulePage::default()
    };
    let Some(sensors) = &module.sensors else { return identity };
    let light = |microwatts: f64| if in_microwatts { whole(microwatts) } else { whole_dbm(microwatts) };
    ModulePage {
        temperature: whole(sensors.celsius * 256.0),
        voltage: whole(sensors.volts * 1e4),
        received_light: sensors.received_microwatts.map(light),
        sent_light: sensors.sent_microwatts.map(light),
        bias: sensors.bias_milliamps.map(|milliamps| whole(milliamps * 500.0)),
        temperature_alarms: CELSIUS_ALARMS.map(|celsius| (celsius * 256).cast_unsigned()),
        received_light_alarms: RECEIVED_MICROWATT_ALARMS.map(light),
        sent_light_alarms: SENT_MICROWATT_ALARMS.map(light),
        measures_bias: true,
        measures_received_light: true,
        measures_sent_light: true,
        measures_voltage: true,
        measures_temperature: true,
        ..identity
    }
}

/// In two's complement, and no less than −40.
fn whole_dbm(microwatts: f64) -> u16 {
    const DARK_BELOW_ZERO: u16 = 40;
    let above_dark = 10.0 * (microwatts / 1000.0).log10() + f64::from(DARK_BELOW_ZERO);
    whole::<u16>(above_dark).wrapping_sub(DARK_BELOW_ZERO)
}

/// An error counts once it has wholly happened.
pub(super) fn whole_part(expected: f64) -> u64 {
    whole(expected.floor())
}
