//! The standard's own view of a link from FDR on, which devices of every vendor offer.

use super::request::{Request, Served, ensure};
use crate::sim::phy::whole;
use crate::sim::world::World;
use crate::types::Speed;
use crate::wire::ib::extended_speeds::{PortExtendedSpeedsCounters, PortInfoExtended};
use crate::wire::ib::perf;
use crate::wire::mad::Status;

impl World {
    pub(super) fn serve_port_info_extended(&self, request: &mut Request<'_>) -> Served {
        if self.node_of(request.arrival).generation < Speed::Edr {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let number = request.header.modifier.try_into().map_err(|_| Status::INVALID_VALUE)?;
        let port = self.select_port(request.arrival, number).ok_or(Status::INVALID_VALUE)?;
        let fec_mode = match self.link_rate(port).map(|rate| rate.speed) {
            Some(Speed::Edr) => PortInfoExtended::RS_528,
            Some(speed) if speed > Speed::Edr => PortInfoExtended::RS_544,
            _ => PortInfoExtended::NO_FEC,
        };
        request.answer_read_only(&PortInfoExtended { tells_fec_mode: true, fec_mode })
    }

    /// A Set clears them all.
    pub(super) fn serve_extended_speeds_counters(&mut self, request: &mut Request<'_>) -> Served {
        let node = self.node_of(request.arrival);
        if node.generation < Speed::Fdr {
            return Err(Status::UNSUPPORTED_ATTRIBUTE);
        }
        let port_select = request.data[perf::PORT_SELECT];
        let port = node.port(port_select).ok_or(Status::INVALID_VALUE)?;
        ensure(port_select != 0)?;
        if request.is_set() {
            self.clear_counts(port);
        }
        let has_fec = self.link_rate(port).is_some_and(|rate| rate.speed >= Speed::Edr);
        let counts = self.counts(port);
        let mut answer = PortExtendedSpeedsCounters { port_select, ..Default::default() };
        for (lane, errors) in counts.raw_by_lane.into_iter().enumerate() {
            if has_fec {
                answer.lane_corrected[lane] = whole(errors.floor());
            } else {
                answer.lane_errors[lane] = whole(errors.floor());
            }
        }
        if has_fec {
            answer.corrected_blocks = whole(counts.codewords[1..].iter().sum::<f64>().floor());
            answer.uncorrectable_blocks = whole(counts.uncorrectable_codewords.floor());
            answer.corrected_symbols = whole(counts.raw().floor());
        }
        request.answer(&answer)
    }
}
