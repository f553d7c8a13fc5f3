//! A link's FEC mode, error counts, histogram and retransmissions, and why it last went down.

use std::time::Duration;

use super::agent::{Agent, decoded, sensible};
use crate::engine::driver::phy_profile::Topic;
use crate::model::phy::{
    Bin, CountSource, ErrorCounts, Histogram, Known, LastDown, LinkFacts, Retransmission, Signal, Unavailable,
};
use crate::types::phy::{DownReason, FecMode};
use crate::types::{PortNumber, Rate};
use crate::wire::ib::registers::{
    ErrorGroup, HistogramGroup, LinkDownPage, OperationPage, PAGE, Pddr, Ppcnt, Pphcr, RetransmissionGroup, StatedBer,
};
use crate::wire::{Attribute, Layout};

impl Agent<'_> {
    pub async fn link(&mut self, port: PortNumber) -> Known<LinkFacts> {
        let facts = match self.check_registers().await {
            Ok(()) => self.vendor_link(port).await,
            Err(why) => LinkFacts { fec: self.standard_fec(port).await, ..LinkFacts::unavailable(why) },
        };
        self.unless_given_up(facts)
    }

    pub async fn signal(&mut self, port: PortNumber, link: &mut LinkFacts) -> Known<Signal> {
        let Some(rate) = self.rate(port) else { return Ok(Signal::unavailable(Unavailable::LinkDown)) };
        let mut signal = match self.check_registers().await {
            Ok(()) => Signal {
                errors: self.errors(port, rate).await,
                histogram: self.histogram(port, link).await,
                retransmission: self.retransmission(port, link.fec).await,
                optics: self.optics(port, link).await,
            },
            Err(why) => Signal::unavailable(why),
        };
        // One lost answer is no reason to change to other counters.
        if let Err(why) = signal.errors
            && !self.has_vendor_counters()
        {
            let standard = self.standard_errors(port, rate).await;
            // Where neither is there, the vendor's reason is the one that the operator can act on.
            signal.errors = standard.map_err(|lack| if why.is_failure() && !lack.is_failure() { why } else { lack });
        }
        self.unless_given_up(signal)
    }

    pub(super) fn rate(&self, port: PortNumber) -> Option<Rate> {
        self.node().ports.get(usize::from(port))?.rate
    }

    /// Reads a page of PDDR.
    pub(super) async fn diagnostics<P: Layout>(&mut self, port: PortNumber, page: u8) -> Known<P> {
        let index = Pddr { port, by_ib_port: self.node().is_switch(), in_microwatts: page == Pddr::MODULE, page };
        let decode = |bytes: &[u8]| {
            let echo: Pddr = decoded(bytes, 0)?;
            sensible(echo.page == page && is_written(bytes))?;
            decoded(bytes, PAGE)
        };
        self.register(index, page, Some(port), decode).await
    }

    fn has_vendor_counters(&self) -> bool {
        self.profile.has_registers && self.profile.has_answered(Topic::Register(Ppcnt::ID, Ppcnt::ERRORS))
    }

    async fn vendor_link(&mut self, port: PortNumber) -> LinkFacts {
        let mut facts = LinkFacts::unavailable(Unavailable::LinkDown);
        facts.last_down = self.diagnostics(port, Pddr::LINK_DOWN).await.map(last_down);
        facts.module = self.module(port).await;
        let Some(rate) = self.rate(port) else { return facts };
        facts.fec = self.diagnostics(port, Pddr::OPERATION).await.map(|page: OperationPage| page.fec);
        facts.lanes = self.lanes(port, rate, &facts.module).await;
        facts.bins = self.bins(port, facts.fec).await;
        facts
    }

    /// Reads a group of PPCNT. An adapter's local ports are its InfiniBand ports, and mstlink asks for them so.
    async fn counters<G: Layout, T>(
        &mut self,
        port: PortNumber,
        group: u8,
        convert: impl FnOnce(G) -> Known<T>,
    ) -> Known<T> {
        let index = Ppcnt { port, by_ib_port: self.node().is_switch(), group, clear: false };
        let decode = |bytes: &[u8]| {
            let echo: Ppcnt = decoded(bytes, 0)?;
            sensible(echo.group == group && is_written(bytes))?;
            convert(decoded(bytes, PAGE)?)
        };
        self.register(index, group, Some(port), decode).await
    }

    async fn errors(&mut self, port: PortNumber, rate: Rate) -> Known<ErrorCounts> {
        self.counters(port, Ppcnt::ERRORS, |group| error_counts(&group, rate)).await
    }

    async fn bins(&mut self, port: PortNumber, fec: Known<FecMode>) -> Known<Vec<(u8, u8)>> {
        fec?.correctable_symbols().ok_or(Unavailable::NotInThisMode)?;
        let index = Pphcr { port, by_ib_port: self.node().is_switch(), ..Pphcr::default() };
        let decode = |bytes: &[u8]| {
            let read: Pphcr = decoded(bytes, 0)?;
            let bins = read.bins.get(..read.bin_count.into()).ok_or(Unavailable::Nonsense)?;
            sensible(bins.iter().all(|bin| bin.least_symbols <= bin.most_symbols))?;
            let in_use = if read.active_type == 0 { &[] } else { bins };
            Ok(in_use.iter().map(|bin| (bin.least_symbols, bin.most_symbols)).collect::<Vec<_>>())
        };
        let bins = self.register(index, 0, Some(port), decode).await?;
        if bins.is_empty() { Err(Unavailable::Unsupported) } else { Ok(bins) }
    }

    async fn histogram(&mut self, port: PortNumber, link: &LinkFacts) -> Known<Histogram> {
        let ranges = link.bins.as_ref().map_err(|&why| why)?;
        let correctable = link.fec?.correctable_symbols().ok_or(Unavailable::NotInThisMode)?;
        let convert = |group: HistogramGroup| {
            let bin = |(&(least_symbols, most_symbols), codewords)| Bin { least_symbols, most_symbols, codewords };
            Ok(Histogram { bins: ranges.iter().zip(group.codewords).map(bin).collect(), correctable })
        };
        self.counters(port, Ppcnt::HISTOGRAM, convert).await
    }

    async fn retransmission(&mut self, port: PortNumber, fec: Known<FecMode>) -> Known<Retransmission> {
        if !fec?.has_retransmission() {
            return Err(Unavailable::NotInThisMode);
        }
        let convert = |RetransmissionGroup { received, rejected, uncorrectable, sent, resent, retry_events }| {
            Ok(Retransmission { received, rejected, uncorrectable, sent, resent, retry_events })
        };
        self.counters(port, Ppcnt::RETRANSMISSION, convert).await
    }
}

/// A read that fails on a device's internal bus gives all ones.
fn is_written(register: &[u8]) -> bool {
    register.iter().skip(PAGE).take(32).any(|&byte| byte != 0xff)
}

fn last_down(page: LinkDownPage) -> Option<LastDown> {
    let LinkDownPage { blame, local_reason, remote_reason } = page;
    let has_been_down = local_reason != DownReason::NONE || remote_reason != DownReason::NONE;
    has_been_down.then_some(LastDown { blame, local_reason, remote_reason })
}

fn error_counts(group: &ErrorGroup, rate: Rate) -> Known<ErrorCounts> {
    // A group of nothing but zeros is one that the firmware does not fill in. Its clock runs even on a perfect link.
    if *group == ErrorGroup::default() {
        return Err(Unavailable::Unsupported);
    }
    let lanes = rate.width.lanes().map_or(usize::MAX, usize::from);
    let counts = ErrorCounts {
        source: CountSource::Vendor,
        elapsed: Some(Duration::from_millis(group.milliseconds)),
        bits: (group.received_bits > 0).then_some(group.received_bits),
        raw_by_lane: group.raw_errors.into_iter().take(lanes).collect(),
        effective: group.effective_errors,
        symbol: Some(group.symbol_errors),
        stated: [group.raw_ber, group.effective_ber, group.symbol_ber].map(StatedBer::ratio),
    };
    let most_errors = counts.raw().max(counts.effective).max(group.symbol_errors);
    sensible(counts.bits.is_none_or(|bits| most_errors <= bits))?;
    sensible(counts.stated.iter().flatten().all(|&ratio| ratio <= 1.0))?;
    Ok(counts)
}
