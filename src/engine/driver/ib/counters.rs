//! PerfMgt: asking one agent for its counters, and learning which attributes it answers.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use super::InfiniBand;
use super::counter_samples::{Capabilities, decode_sample};
use crate::api::counters::Detail;
use crate::engine::driver::counters::{NoAnswer, Sending};
use crate::model::counter::Counter;
use crate::model::sample::Sample;
use crate::transport::Address;
use crate::transport::client::{Client, Policy, RequestError};
use crate::types::{Lid, PortNumber};
use crate::wire::Attribute;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::perf::{
    self, ALL_PORTS, PortCounters, PortCountersExtended, PortRcvErrorDetails, PortSamplesControl,
    PortXmitDiscardDetails,
};
use crate::wire::mad::{self, Class, ClassPortInfo, Header, Method, Status};

/// Firmware can change under a running fabric.
const PROFILE_LIFETIME: Duration = Duration::from_secs(3600);
/// Every field of PortRcvErrorDetails and PortXmitDiscardDetails has 16 bits.
const DETAIL_MAXIMUM: u64 = 0xffff;
/// The sums take a packet themselves, so they are not asked for fewer ports.
const FEWEST_PORTS_FOR_SUMS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Profile {
    capabilities: Capabilities,
    /// It has answered for PortCountersExtended. From then on, no answer means a lost packet and not a lack.
    extended_proven: bool,
    learnt_at: Instant,
    /// One of its ports has counted a wait, so the length of its tick matters from the next sample on.
    has_waited: bool,
    /// None until it has been asked for. An agent need not tell it.
    wait_tick: Option<Option<u8>>,
    /// Its sums over all ports have failed to save packets. Counters only rise, so they would do so again.
    sums_are_useless: bool,
}

pub struct Agent<'a> {
    client: &'a Client,
    sending: Sending<'a>,
    /// The agent may redirect us.
    address: Cell<Address>,
    policy: Policy,
    /// During this visit, every error counter and PortXmitWait summed to 0 over the switch's ports.
    sums_are_zero: Cell<bool>,
}

impl InfiniBand {
    pub fn counter_agent<'a>(&'a self, lid: Lid, sending: Sending<'a>) -> Agent<'a> {
        let mut policy = self.client.policy(Class::PERF);
        if !sending.retry {
            policy = policy.last_try_only();
        }
        let address = Cell::new(self.client.service(lid));
        Agent { client: &self.client, sending, address, policy, sums_are_zero: Cell::new(false) }
    }
}

impl Agent<'_> {
    pub async fn is_alive(&self) -> bool {
        self.class_port_info().await.is_ok()
    }

    /// An agent that will not say what it offers is taken to have only PortCounters, which every PMA must.
    pub async fn profile(&self, earlier: Option<Profile>, any_port: PortNumber) -> Result<Profile, NoAnswer> {
        if let Some(earlier) = earlier
            && earlier.learnt_at.elapsed() < PROFILE_LIFETIME
        {
            return Ok(earlier);
        }
        let info = match self.class_port_info().await {
            Ok(info) => info,
            Err(NoAnswer) => {
                self.port_counters(any_port).await?;
                // It is alive. It may have come back this very moment, so it gets a second chance to tell.
                self.class_port_info().await.unwrap_or(None)
            }
        };
        let capabilities = info.map(Capabilities::from).unwrap_or_default();
        Ok(Profile {
            capabilities,
            extended_proven: false,
            learnt_at: Instant::now(),
            has_waited: false,
            wait_tick: None,
            sums_are_useless: false,
        })
    }

    /// A port of an older switch takes two packets, of which PortCounters adds only the errors and PortXmitWait. If
    /// AllPortSelect shows that those all sum to 0, each port has 0, and that packet is saved.
    ///
    /// No other sum tells anything, not even one that has not changed: it may be saturated, or one port may have been
    /// cleared as another rose.
    pub async fn read_error_sums(&self, profile: &mut Profile, port_count: usize) {
        let offered = profile.capabilities;
        let takes_two_packets = offered.extended && !offered.extended_errors;
        let may_save_packets = takes_two_packets && port_count >= FEWEST_PORTS_FOR_SUMS && !profile.sums_are_useless;
        if !offered.all_port_select || !may_save_packets {
            return;
        }
        // The ports can be read without it, so it is not worth a retry.
        let request = PortCounters { port_select: ALL_PORTS, ..PortCounters::default() };
        let sums = self.get_with(request, Policy { retries: 0, ..self.policy }).await.unwrap_or(None);
        // A switch has received at least our requests. An agent that shows none of them has summed nothing.
        let sums = sums.filter(|sums| sums.port_select == ALL_PORTS && sums.rcv_packets > 0);
        let are_zero = sums.is_some_and(|sums| !decode_sample(offered, Some(&sums), None).has_errors_or_waits());
        self.sums_are_zero.set(are_zero);
        profile.sums_are_useless = !are_zero;
    }

    pub fn distrust_sums(&self) {
        self.sums_are_zero.set(false);
    }

    pub async fn sample(&self, profile: &mut Profile, port: PortNumber) -> Result<Sample, NoAnswer> {
        if profile.has_waited && profile.wait_tick.is_none() {
            let control = self.get(PortSamplesControl { port_select: port, ..Default::default() }).await;
            profile.wait_tick = Some(control.unwrap_or(None).map(|control| control.tick));
        }
        let sample = self.read_counters(profile, port).await?;
        profile.has_waited |= sample.values[Counter::XmitWait] > 0;
        Ok(Sample { wait_tick: profile.wait_tick.flatten(), ..sample })
    }

    /// Takes at most two packets. The one with the data counters goes last, so that the sample's time is theirs.
    async fn read_counters(&self, profile: &mut Profile, port: PortNumber) -> Result<Sample, NoAnswer> {
        let claimed = profile.capabilities;
        let classic = if claimed.extended_errors {
            None
        } else if claimed.extended && self.sums_are_zero.get() {
            // Its counters of traffic are not 0, but PortCountersExtended replaces all four.
            Some(PortCounters::default())
        } else {
            self.port_counters(port).await?
        };
        if !claimed.extended {
            return Ok(decode_sample(claimed, classic.as_ref(), None));
        }
        match self.get(PortCountersExtended { port_select: port, ..Default::default() }).await {
            Ok(Some(extended)) => {
                profile.extended_proven = true;
                return Ok(decode_sample(claimed, classic.as_ref(), Some(&extended)));
            }
            Err(NoAnswer) if profile.extended_proven => return Err(NoAnswer),
            Ok(None) | Err(NoAnswer) => {}
        }
        // The agent claims an attribute that it does not give. If it refuses both, it is the port that is wrong.
        let classic = self.port_counters(port).await?;
        if classic.is_some() && !profile.extended_proven {
            profile.capabilities.extended = false;
            profile.capabilities.extended_errors = false;
        }
        Ok(decode_sample(claimed, classic.as_ref(), None))
    }

    /// Both attributes are optional, and some agents drop a request for one instead of refusing it.
    pub async fn details(&self, port: PortNumber) -> Result<Vec<Detail>, NoAnswer> {
        let rcv = self.get(PortRcvErrorDetails { port_select: port, ..Default::default() }).await;
        let xmit = self.get(PortXmitDiscardDetails { port_select: port, ..Default::default() }).await;
        if rcv.is_err() && xmit.is_err() && !self.is_alive().await {
            return Err(NoAnswer);
        }
        let rcv = rcv.unwrap_or(None);
        let xmit = xmit.unwrap_or(None);
        Ok(vec![
            detail("PortLocalPhysicalErrors", rcv.map(|rcv| rcv.local_physical_errors)),
            detail("PortMalformedPktErrors", rcv.map(|rcv| rcv.malformed_packet_errors)),
            detail("PortBufferOverrunErrors", rcv.map(|rcv| rcv.buffer_overrun_errors)),
            detail("PortDLIDMappingErrors", rcv.map(|rcv| rcv.dlid_mapping_errors)),
            detail("PortVLMappingErrors", rcv.map(|rcv| rcv.vl_mapping_errors)),
            detail("PortLoopingErrors", rcv.map(|rcv| rcv.looping_errors)),
            detail("PortInactiveDiscards", xmit.map(|xmit| xmit.inactive_discards)),
            detail("PortNeighborMTUDiscards", xmit.map(|xmit| xmit.neighbor_mtu_discards)),
            detail("PortSwLifetimeLimitDiscards", xmit.map(|xmit| xmit.switch_lifetime_discards)),
            detail("PortSwHOQLifetimeLimitDiscards", xmit.map(|xmit| xmit.hoq_lifetime_discards)),
        ])
    }

    async fn class_port_info(&self) -> Result<Option<ClassPortInfo>, NoAnswer> {
        self.get(ClassPortInfo::default()).await
    }

    async fn port_counters(&self, port: PortNumber) -> Result<Option<PortCounters>, NoAnswer> {
        self.get(PortCounters { port_select: port, ..PortCounters::default() }).await
    }

    /// None if the agent refuses.
    async fn get<A: Attribute>(&self, request: A) -> Result<Option<A>, NoAnswer> {
        self.get_with(request, self.policy).await
    }

    async fn get_with<A: Attribute>(&self, request: A, policy: Policy) -> Result<Option<A>, NoAnswer> {
        let (mut status, mut reply) = self.exchange(&request, policy).await?;
        if status == Status::REDIRECT && self.follow_redirect(&reply)? {
            (status, reply) = self.exchange(&request, policy).await?;
        }
        match status {
            Status::OK => mad::payload(&reply, perf::DATA).map(Some).map_err(|_| NoAnswer),
            _ if status.is_busy() => Err(NoAnswer),
            _ => Ok(None),
        }
    }

    /// A redirect holds a ClassPortInfo with the new address. Says whether we can send there.
    fn follow_redirect(&self, reply: &[u8]) -> Result<bool, NoAnswer> {
        let to: ClassPortInfo = mad::payload(reply, perf::DATA).map_err(|_| NoAnswer)?;
        // With no LID it names a GID, which only the SA could turn into a path. libibmad's redirect_port gives up too.
        if !to.redirect_lid.is_unicast() {
            return Ok(false);
        }
        self.address.set(Address {
            lid: to.redirect_lid,
            qp: to.redirect_qp,
            qkey: to.redirect_qkey,
            sl: to.redirect_sl,
            ..self.address.get()
        });
        Ok(true)
    }

    async fn exchange(&self, request: &impl Attribute, policy: Policy) -> Result<(Status, Vec<u8>), NoAnswer> {
        self.sending.wait_for_slot().await;
        let request = perf::request(Method::GET, request);
        let reply = self.client.request(self.address.get(), request, Some(policy)).await;
        if reply == Err(RequestError::TimedOut) {
            self.sending.charge_retries(policy.retries);
        }
        let reply = reply.map_err(|_| NoAnswer)?;
        let header: Header = mad::payload(&reply, 0).map_err(|_| NoAnswer)?;
        Ok((header.status, reply))
    }
}

fn detail(name: &str, total: Option<u64>) -> Detail {
    Detail { name: name.into(), total, saturated: total == Some(DETAIL_MAXIMUM) }
}
