//! Asking a performance agent for its counters.
//!
//! One PortStatus brings everything of one port. A switch gives the traffic of 14 ports in one DataPortCounters, each
//! with the sum of its error counters. Those are asked for only where that sum has changed, as opa-fm's PM does.

use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::time::Instant;

use super::OmniPath;
use crate::api::counters::Detail;
use crate::engine::driver::counters::{NoAnswer, PortReading, Sending};
use crate::model::counter::Counter;
use crate::model::sample::{CongestionCounters, OmniPathSample, Sample};
use crate::transport::client::{Policy, RequestError};
use crate::types::{Lid, PortNumber};
use crate::wire::mad::{self, Class, Header, Method, Status};
use crate::wire::opa::mad::{ClassPortInfo, PortMask};
use crate::wire::opa::perf::{
    self, ALL_VLS, DataCounters, DataPortCounters, ErrorCounters, ErrorPortCounters, PortData, PortErrors, PortStatus,
    VlCounters,
};
use crate::wire::opa::port_info::MANAGEMENT_VL;
use crate::wire::{Attribute, Layout};

pub const PORTS_PER_READ: usize = perf::most_ports(PortData::SIZE);

/// A sum stays the same when one counter is cleared as another rises, so it is not trusted for longer than this.
const SUMMARY_LIFETIME: Duration = Duration::from_secs(300);

/// The error counters that were last read, for the ports of switches that have any.
pub type KnownErrors = FxHashMap<(Lid, PortNumber), ErrorsAtSummary>;

pub struct ErrorsAtSummary {
    summary: u64,
    errors: ErrorCounters,
    read_at: Instant,
}

pub struct Agent<'a> {
    driver: &'a OmniPath,
    sending: Sending<'a>,
    lid: Lid,
    policy: Policy,
}

impl OmniPath {
    pub fn counter_agent<'a>(&'a self, lid: Lid, sending: Sending<'a>) -> Agent<'a> {
        let usual = self.client.policy(Class::PERF);
        let policy = if sending.retry { usual } else { usual.last_try_only() };
        Agent { driver: self, sending, lid, policy }
    }
}

impl Agent<'_> {
    pub async fn is_alive(&self) -> bool {
        self.ask(0, &ClassPortInfo::default(), 0).await.is_ok()
    }

    /// At most [`PORTS_PER_READ`] ports.
    pub async fn read(&self, ports: &[PortNumber], readings: &mut Vec<PortReading>) -> Result<(), NoAnswer> {
        if ports.len() > 1
            && let Some(samples) = self.read_together(ports).await?
        {
            readings.extend(ports.iter().zip(samples).map(|(&port, sample)| PortReading { port, sample }));
            return Ok(());
        }
        // A switch refuses all ports for one that it cannot read.
        for &port in ports {
            let status = self.port_status(port, 0).await?;
            let sample = status.map(|(status, _)| sample(&status.data, &status.errors, status.link_quality));
            readings.push(PortReading { port, sample: sample.unwrap_or_default() });
        }
        Ok(())
    }

    /// None if the agent refuses.
    async fn read_together(&self, ports: &[PortNumber]) -> Result<Option<Vec<Sample>>, NoAnswer> {
        // Link retries and recoveries rise on healthy links, and must not move the sum.
        let request = DataPortCounters {
            ports: PortMask::of(ports.iter().copied()),
            vl_mask: 0,
            integrity_resolution: DataPortCounters::COARSEST,
            recovery_resolution: DataPortCounters::COARSEST,
        };
        let Some(traffic) = self.records::<_, PortData>(&request, request.ports, |record| record.port).await? else {
            return Ok(None);
        };

        let changed =
            PortMask::of(traffic.iter().filter(|data| self.known_errors_of(data).is_none()).map(|data| data.port));
        let mut fresh = Vec::new();
        if changed != PortMask::default() {
            let request = ErrorPortCounters { ports: changed, vl_mask: 0 };
            let Some(records) = self.records::<_, PortErrors>(&request, changed, |record| record.port).await? else {
                return Ok(None);
            };
            fresh = records;
        }
        let sample_of = |port: &PortNumber| {
            let data = traffic.iter().find(|data| data.port == *port)?;
            let errors = match fresh.iter().find(|record| record.port == *port) {
                Some(record) => self.note_errors(data, record.errors),
                None => self.known_errors_of(data)?,
            };
            Some(sample(&data.data, &errors, data.link_quality))
        };
        Ok(ports.iter().map(sample_of).collect())
    }

    /// None if they have to be read.
    fn known_errors_of(&self, data: &PortData) -> Option<ErrorCounters> {
        let mut known = self.known_errors();
        if data.error_summary == 0 {
            known.remove(&(self.lid, data.port));
            return Some(ErrorCounters::default());
        }
        let before = known.get(&(self.lid, data.port))?;
        (before.summary == data.error_summary && before.read_at.elapsed() < SUMMARY_LIFETIME).then_some(before.errors)
    }

    fn note_errors(&self, data: &PortData, errors: ErrorCounters) -> ErrorCounters {
        let entry = ErrorsAtSummary { summary: data.error_summary, errors, read_at: Instant::now() };
        self.known_errors().insert((self.lid, data.port), entry);
        errors
    }

    fn known_errors(&self) -> MutexGuard<'_, KnownErrors> {
        self.driver.known_errors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The counters that no round reads, and those of each VL that has carried anything.
    pub async fn details(&self, port: PortNumber) -> Result<Vec<Detail>, NoAnswer> {
        let Some((PortStatus { data, errors, .. }, vls)) = self.port_status(port, ALL_VLS).await? else {
            return Ok(Vec::new());
        };
        let mut details = vec![
            detail("LocalLinkIntegrity", errors.local_link_integrity_errors, u64::MAX),
            detail("LinkErrorRecovery", errors.link_error_recoveries, u32::MAX.into()),
        ];
        let of_port = [
            ("SwPortCongestion", data.congestion_discards),
            ("PortRcvFECN", data.rcv_fecn),
            ("PortRcvBECN", data.rcv_becn),
            ("PortMarkFECN", data.mark_fecn),
            ("PortXmitTimeCong", data.xmit_time_congested),
            ("PortXmitWastedBW", data.xmit_wasted_bandwidth),
            ("PortXmitWaitData", data.xmit_wait_data),
            ("PortRcvBubble", data.rcv_bubble),
        ];
        details.extend(of_port.map(|(name, total)| detail(name, total, u64::MAX)));
        for (vl, counters) in vls {
            if vl == 0 || vl == MANAGEMENT_VL || counters != VlCounters::default() {
                let of_vl = [
                    ("XmitFlits", counters.data.xmit_data),
                    ("RcvFlits", counters.data.rcv_data),
                    ("XmitPkts", counters.data.xmit_packets),
                    ("RcvPkts", counters.data.rcv_packets),
                    ("XmitWait", counters.data.xmit_wait),
                    ("XmitDiscards", counters.xmit_discards),
                ];
                details.extend(of_vl.map(|(name, total)| detail(&format!("VL{vl}{name}"), total, u64::MAX)));
            }
        }
        Ok(details)
    }

    /// None if the agent refuses.
    async fn port_status(
        &self,
        port: PortNumber,
        vl_mask: u32,
    ) -> Result<Option<(PortStatus, Vec<(u8, VlCounters)>)>, NoAnswer> {
        let request = PortStatus { port, vl_mask, ..PortStatus::default() };
        let Some(reply) = self.ask(1, &request, PortStatus::REQUEST_SIZE).await? else { return Ok(None) };
        let status: PortStatus = mad::payload(&reply, perf::DATA).map_err(|_| NoAnswer)?;
        if status.port != port {
            self.driver.client.count_malformed();
            return Err(NoAnswer);
        }
        let blocks = reply[perf::DATA + PortStatus::SIZE..]
            .chunks(VlCounters::SIZE)
            .filter_map(|block| VlCounters::decode(block).ok());
        let vls = (0..32).filter(|vl| status.vl_mask >> vl & 1 == 1);
        Ok(Some((status, vls.zip(blocks).collect())))
    }

    /// The record of each of `ports`. None if the agent refuses.
    async fn records<A: Attribute, R: Layout>(
        &self,
        request: &A,
        ports: PortMask,
        port_of: fn(&R) -> PortNumber,
    ) -> Result<Option<Vec<R>>, NoAnswer> {
        let count = ports.ports().count();
        let Some(reply) = self.ask(u8::try_from(count).unwrap_or(u8::MAX), request, A::SIZE).await? else {
            return Ok(None);
        };
        let blocks = reply.get(perf::DATA + A::SIZE..).unwrap_or_default().chunks(R::SIZE).take(count);
        let records: Vec<R> = blocks.filter_map(|block| R::decode(block).ok()).collect();
        // Counters that were taken for another port's would be worse than none.
        if !records.iter().map(port_of).eq(ports.ports()) {
            self.driver.client.count_malformed();
            return Err(NoAnswer);
        }
        Ok(Some(records))
    }

    /// The whole reply. None if the agent refuses.
    async fn ask<A: Attribute>(&self, port_count: u8, request: &A, size: usize) -> Result<Option<Vec<u8>>, NoAnswer> {
        let client = &self.driver.client;
        self.sending.wait_for_slot().await;
        let request = perf::request(Method::GET, port_count, request, size);
        let reply = client.request(client.service(self.lid), request, Some(self.policy)).await;
        if reply == Err(RequestError::TimedOut) {
            self.sending.charge_retries(self.policy.retries);
        }
        let reply = reply.map_err(|_| NoAnswer)?;
        match Header::decode(&reply).map_err(|_| NoAnswer)?.status {
            Status::OK => Ok(Some(reply)),
            status if status.is_busy() => Err(NoAnswer),
            _ => Ok(None),
        }
    }
}

fn sample(data: &DataCounters, errors: &ErrorCounters, quality: u8) -> Sample {
    // The model counts data in words, and a flit is two.
    let words = |flits: u64| flits.saturating_mul(2);
    let mut sample = Sample::default();
    for (counter, value) in [
        (Counter::XmitData, words(data.xmit_data)),
        (Counter::RcvData, words(data.rcv_data)),
        (Counter::XmitPackets, data.xmit_packets),
        (Counter::RcvPackets, data.rcv_packets),
        (Counter::MulticastXmitPackets, data.multicast_xmit_packets),
        (Counter::MulticastRcvPackets, data.multicast_rcv_packets),
        (Counter::XmitWait, data.xmit_wait),
        (Counter::RcvConstraintErrors, errors.rcv_constraint_errors),
        (Counter::RelayErrors, errors.rcv_switch_relay_errors),
        (Counter::XmitDiscards, errors.xmit_discards),
        (Counter::XmitConstraintErrors, errors.xmit_constraint_errors),
        (Counter::RemotePhysicalErrors, errors.rcv_remote_physical_errors),
        (Counter::RcvErrors, errors.rcv_errors),
        (Counter::BufferOverruns, errors.excessive_buffer_overruns),
        (Counter::ConfigErrors, errors.fm_config_errors),
        (Counter::LinkDowned, errors.link_downed),
    ] {
        sample.set_wide(counter, value);
    }
    sample.set_narrow(Counter::UncorrectableErrors, errors.uncorrectable_errors);
    let congestion = CongestionCounters {
        discards: data.congestion_discards,
        rcv_fecn: data.rcv_fecn,
        rcv_becn: data.rcv_becn,
        mark_fecn: data.mark_fecn,
        time_congested: data.xmit_time_congested,
    };
    sample.omni_path = Some(Box::new(OmniPathSample { quality, congestion }));
    sample
}

fn detail(name: &str, total: u64, maximum: u64) -> Detail {
    Detail { name: name.into(), total: Some(total), saturated: total == maximum }
}
