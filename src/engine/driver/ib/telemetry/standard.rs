//! The standard's FEC mode and extended-speed counters, for a device without the vendor's registers.

use super::agent::{Agent, decoded};
use crate::engine::driver::ib::held;
use crate::engine::driver::phy_pace::subnet_agent;
use crate::engine::driver::phy_profile::{Topic, unavailable};
use crate::model::fabric::PortRef;
use crate::model::phy::{CountSource, ErrorCounts, Known, Unavailable};
use crate::types::phy::FecMode;
use crate::types::{PortNumber, Rate, Speed};
use crate::wire::ib::extended_speeds::{
    HAS_PORT_INFO_EXTENDED, HAS_RS_FEC_COUNTERS, PortExtendedSpeedsCounters, PortInfoExtended,
};
use crate::wire::ib::perf;
use crate::wire::ib::port_info::capability;
use crate::wire::mad::{ClassPortInfo, Method};

impl Agent<'_> {
    pub(super) async fn standard_fec(&mut self, port: PortNumber) -> Known<FecMode> {
        check_speed(self.rate(port).ok_or(Unavailable::LinkDown)?)?;
        if let Some(&known) = self.profile.standard_fec.get(&port) {
            return Ok(known);
        }
        let masks = held::port_info(&self.fabric[self.end_port]);
        if !masks.has(capability::MASK2) || masks.capability_mask2 & HAS_PORT_INFO_EXTENDED == 0 {
            return Err(Unavailable::Unsupported);
        }
        let agent = subnet_agent(self.fabric, PortRef::new(self.end_port.node, port))?;
        let question = (Topic::PortInfoExtended, Some(port));
        self.await_turn(question).await?;
        let answer = self.ib.get_from(agent, port.into()).await.map_err(unavailable);
        let fec = self.note(question, answer.and_then(|info| fec_mode(&info)))?;
        self.profile.standard_fec.insert(port, fec);
        Ok(fec)
    }

    pub(super) async fn standard_errors(&mut self, port: PortNumber, rate: Rate) -> Known<ErrorCounts> {
        check_speed(rate)?;
        // The attribute has two layouts, and nothing in it says which. This is how perfquery chooses.
        let fec = match self.standard_fec(port).await {
            Err(Unavailable::Unsupported) if rate.speed == Speed::Fdr => None,
            fec => Some(fec?),
        };
        let is_reed_solomon = fec.and_then(FecMode::correctable_symbols).is_some();
        if is_reed_solomon && !self.counts_rs_fec().await? {
            return Err(Unavailable::Unsupported);
        }
        let index = PortExtendedSpeedsCounters { port_select: port, ..Default::default() };
        let question = (Topic::ExtendedSpeedsCounters, Some(port));
        let read = self.ask(question, perf::request(Method::GET, &index), |reply| decoded(reply, perf::DATA)).await?;
        error_counts(&read, rate, is_reed_solomon)
    }

    async fn counts_rs_fec(&mut self) -> Known<bool> {
        if let Some(known) = self.profile.counts_rs_fec {
            return Ok(known);
        }
        let request = perf::request(Method::GET, &ClassPortInfo::default());
        let decode = |reply: &[u8]| decoded::<ClassPortInfo>(reply, perf::DATA);
        let info = self.ask((Topic::PerfCapabilities, None), request, decode).await?;
        Ok(*self.profile.counts_rs_fec.insert(info.capability_mask & HAS_RS_FEC_COUNTERS != 0))
    }
}

fn check_speed(rate: Rate) -> Known<()> {
    match rate.speed {
        Speed::Unknown(_) => Err(Unavailable::Unsupported),
        speed if speed < Speed::Fdr => Err(Unavailable::BelowFdr),
        _ => Ok(()),
    }
}

fn fec_mode(info: &PortInfoExtended) -> Known<FecMode> {
    match info.fec_mode {
        _ if !info.tells_fec_mode => Err(Unavailable::Unsupported),
        PortInfoExtended::NO_FEC => Ok(FecMode::NONE),
        PortInfoExtended::FIRECODE => Ok(FecMode::FIRECODE),
        PortInfoExtended::RS_528 => Ok(FecMode::RS_528),
        PortInfoExtended::RS_544 => Ok(FecMode::RS_544),
        // No open source says how the counters are laid out in the other modes.
        _ => Err(Unavailable::Refused),
    }
}

fn error_counts(read: &PortExtendedSpeedsCounters, rate: Rate, is_reed_solomon: bool) -> Known<ErrorCounts> {
    let lanes = rate.width.lanes().map_or(0, usize::from);
    let corrected = &read.lane_corrected[..lanes];
    let detected = if is_reed_solomon { &[] } else { &read.lane_errors[..lanes] };
    let uncorrectable = if is_reed_solomon { &[read.uncorrectable_blocks] } else { &read.lane_uncorrectable[..lanes] };
    if corrected.contains(&u32::MAX) || uncorrectable.contains(&u32::MAX) || detected.contains(&u16::MAX) {
        return Err(Unavailable::Saturated);
    }
    let detected_on = |lane: usize| detected.get(lane).copied().map_or(0, u64::from);
    let uncorrectable: u64 = uncorrectable.iter().copied().map(u64::from).sum();
    Ok(ErrorCounts {
        source: CountSource::Standard,
        elapsed: None,
        bits: None,
        raw_by_lane: (0..lanes).map(|lane| u64::from(corrected[lane]) + detected_on(lane)).collect(),
        // A block that FEC gives up on fails its lane's parity too, and must not count twice.
        effective: uncorrectable.max((0..lanes).map(detected_on).sum()),
        symbol: None,
        stated: [None; 3],
    })
}
