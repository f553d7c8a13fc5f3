//! Asking one performance agent, and learning what it answers.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::Instant;

use super::pacer::{Pacer, Queue};
use super::sample::{Offers, Sample};
use crate::api::counters::Detail;
use crate::transport::Address;
use crate::transport::client::{Client, Policy, RequestError};
use crate::types::PortNumber;
use crate::wire::Attribute;
use crate::wire::ib::perf::{self, PortCounters, PortCountersExtended, PortRcvErrorDetails, PortXmitDiscardDetails};
use crate::wire::mad::{self, ClassPortInfo, Header, Method, Status};

/// Firmware can change under a running fabric.
const RELEARN: Duration = Duration::from_secs(3600);

/// What has been learnt of an agent.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    offers: Offers,
    /// It has answered for the extended counters. From then on their absence is a lost packet, not a lack.
    proven: bool,
    since: Instant,
}

/// The agent did not answer, or not sensibly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoAnswer;

pub struct Agent<'a> {
    pub client: &'a Client,
    pub pacer: &'a Pacer,
    pub queue: Queue,
    /// The agent may redirect us.
    pub address: Cell<Address>,
    pub policy: Policy,
}

impl Agent<'_> {
    /// None if the agent refuses.
    async fn get<A: Attribute>(&self, select: A) -> Result<Option<A>, NoAnswer> {
        let (mut status, mut reply) = self.exchange(&select).await?;
        if status == Status::REDIRECT {
            let to: ClassPortInfo = mad::payload(&reply, perf::DATA).map_err(|_| NoAnswer)?;
            // With no LID it names a GID, which only the SA could turn into a path.
            if to.redirect_lid.is_assigned() {
                let (lid, qp, qkey, sl) = (to.redirect_lid, to.redirect_qp, to.redirect_qkey, to.redirect_sl);
                self.address.set(Address { lid, qp, qkey, sl, ..self.address.get() });
                (status, reply) = self.exchange(&select).await?;
            }
        }
        match status {
            Status::OK => mad::payload(&reply, perf::DATA).map(Some).map_err(|_| NoAnswer),
            _ if status.is_busy() => Err(NoAnswer),
            _ => Ok(None),
        }
    }

    async fn exchange(&self, select: &impl Attribute) -> Result<(Status, Vec<u8>), NoAnswer> {
        self.pacer.turn(self.queue).await;
        let reply =
            self.client.request(self.address.get(), perf::request(Method::GET, select), Some(self.policy)).await;
        if reply == Err(RequestError::TimedOut) {
            self.pacer.charge(self.policy.retries.into());
        }
        let reply = reply.map_err(|_| NoAnswer)?;
        Ok((mad::payload::<Header>(&reply, 0).map_err(|_| NoAnswer)?.status, reply))
    }

    async fn classic(&self, port_select: PortNumber) -> Result<Option<PortCounters>, NoAnswer> {
        self.get(PortCounters { port_select, ..PortCounters::default() }).await
    }

    pub async fn is_alive(&self) -> bool {
        self.get(ClassPortInfo::default()).await.is_ok()
    }

    /// Reads what the agent offers, unless that is known. One that will not say is taken to have the classic counters.
    pub async fn learn(&self, known: Option<Known>, any_port: PortNumber) -> Result<Known, NoAnswer> {
        if let Some(known) = known.filter(|known| known.since.elapsed() < RELEARN) {
            return Ok(known);
        }
        let info = match self.get(ClassPortInfo::default()).await {
            Ok(info) => info,
            // It may have come back this very moment, so it gets a second chance to tell.
            Err(NoAnswer) => {
                self.classic(any_port).await?;
                self.get(ClassPortInfo::default()).await.unwrap_or(None)
            }
        };
        Ok(Known { offers: info.map(Offers::from).unwrap_or_default(), proven: false, since: Instant::now() })
    }

    /// Takes at most two packets. The one with the data counters goes last, so that the sample's time is theirs.
    pub async fn sample(&self, known: &mut Known, port_select: PortNumber) -> Result<Sample, NoAnswer> {
        let offers = known.offers;
        let mut classic = if offers.extended_errors { None } else { self.classic(port_select).await? };
        if !offers.extended {
            return Ok(Sample::new(offers, classic.as_ref(), None));
        }
        let extended = match self.get(PortCountersExtended { port_select, ..Default::default() }).await {
            Err(NoAnswer) if known.proven => return Err(NoAnswer),
            answer => answer.unwrap_or(None),
        };
        if extended.is_none() {
            classic = self.classic(port_select).await?;
            // If both are refused it is the port that is wrong, not the attribute.
            if classic.is_some() && !known.proven {
                (known.offers.extended, known.offers.extended_errors) = (false, false);
            }
        }
        known.proven |= extended.is_some();
        Ok(Sample::new(offers, classic.as_ref(), extended.as_ref()))
    }

    pub async fn details(&self, port_select: PortNumber) -> Result<Vec<Detail>, NoAnswer> {
        let rcv = self.get(PortRcvErrorDetails { port_select, ..Default::default() }).await;
        let xmit = self.get(PortXmitDiscardDetails { port_select, ..Default::default() }).await;
        if rcv.is_err() && xmit.is_err() && !self.is_alive().await {
            return Err(NoAnswer);
        }
        let (rcv, xmit) = (rcv.unwrap_or(None), xmit.unwrap_or(None));
        let details = [
            ("PortLocalPhysicalErrors", rcv.map(|rcv| rcv.local_physical_errors)),
            ("PortMalformedPktErrors", rcv.map(|rcv| rcv.malformed_packet_errors)),
            ("PortBufferOverrunErrors", rcv.map(|rcv| rcv.buffer_overrun_errors)),
            ("PortDLIDMappingErrors", rcv.map(|rcv| rcv.dlid_mapping_errors)),
            ("PortVLMappingErrors", rcv.map(|rcv| rcv.vl_mapping_errors)),
            ("PortLoopingErrors", rcv.map(|rcv| rcv.looping_errors)),
            ("PortInactiveDiscards", xmit.map(|xmit| xmit.inactive_discards)),
            ("PortNeighborMTUDiscards", xmit.map(|xmit| xmit.neighbor_mtu_discards)),
            ("PortSwLifetimeLimitDiscards", xmit.map(|xmit| xmit.switch_lifetime_discards)),
            ("PortSwHOQLifetimeLimitDiscards", xmit.map(|xmit| xmit.hoq_lifetime_discards)),
        ];
        let detail = |(name, total): (&str, _)| Detail { name: name.into(), total, saturated: total == Some(0xffff) };
        Ok(details.map(detail).into())
    }
}
