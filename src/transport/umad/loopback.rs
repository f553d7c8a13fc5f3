//! Tests the kernel's management path by itself: a port asks SA questions of its own address, and answers them.
//!
//! It needs no subnet manager and no QP0, so it also works on an Ethernet port. Nothing leaves the host.

use std::future::poll_fn;
use std::net::Ipv6Addr;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::choice::Candidate;
use super::port::Port;
use crate::transport::{Address, GlobalRoute, Packet, Transport};
use crate::types::adapter::LinkLayer;
use crate::wire::ib::lids::LidRanges;
use crate::wire::mad::{Class, ClassPortInfo, Header, MAD_SIZE, Method, Status};
use crate::wire::sa::{self, SaHeader};
use crate::wire::{Layout, bits};

const LONG_REPLY: usize = 1 << 20;
const SHORT_TIMEOUT: Duration = Duration::from_millis(200);
/// Long enough for the 5,243 segments of the long reply on an emulated processor.
const PATIENCE: Duration = Duration::from_secs(60);
/// How late the kernel may be in reporting a timeout.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub name: &'static str,
    pub passed: bool,
    pub detail: String,
    pub seconds: f64,
}

/// A request, a timeout and a long reply. An error says why they could not be tried.
pub async fn run(at: Candidate<'_>) -> Result<Vec<Step>, String> {
    let to = own_address(at)?;
    let port = Port::open(&at.id(), None).map_err(|error| error.to_string())?;
    port.serve(Class::SA).map_err(|error| error.to_string())?;
    let plan = [("request", Some(MAD_SIZE - sa::DATA)), ("timeout", None), ("long reply", Some(LONG_REPLY))];
    let mut steps = Vec::new();
    for (transaction, (name, reply_bytes)) in (1..).zip(plan) {
        let start = Instant::now();
        let outcome = exchange(&port, &to, transaction, reply_bytes).await;
        let passed = outcome.is_ok();
        let seconds = start.elapsed().as_secs_f64();
        steps.push(Step { name, passed, detail: outcome.unwrap_or_else(|why| why), seconds });
        if !passed {
            break;
        }
    }
    Ok(steps)
}

fn own_address(at: Candidate) -> Result<Address, String> {
    let address = Address::service(at.port.lid, at.port.management_pkey_index().unwrap_or(0));
    if at.port.link_layer == LinkLayer::InfiniBand {
        if !at.port.lid.is_unicast() {
            return Err(format!("{} has no LID. Start a subnet manager on its fabric.", at.id()));
        }
        return Ok(address);
    }
    let ipv6 = at.port.gids.iter().filter(|(_, gid)| Ipv6Addr::from(gid.0).to_ipv4_mapped().is_none());
    let best = ipv6.min_by_key(|(_, gid)| Ipv6Addr::from(gid.0).is_unicast_link_local());
    let &(index, gid) = best.ok_or_else(|| format!("{} has no IPv6 GID. Give its interface an address.", at.id()))?;
    let gid_index =
        u8::try_from(index).map_err(|_| format!("{} has its GID at index {index}, beyond a MAD's reach.", at.id()))?;
    let grh = GlobalRoute { gid, gid_index, hop_limit: 64, ..GlobalRoute::default() };
    Ok(Address { grh: Some(grh), ..address })
}

/// Sends a request, and answers it with so many bytes or not at all.
async fn exchange(port: &Port, to: &Address, transaction: u32, reply_bytes: Option<usize>) -> Result<String, String> {
    let long = reply_bytes.is_some_and(|bytes| sa::DATA + bytes > MAD_SIZE);
    let method = if long { Method::GET_TABLE } else { Method::GET };
    let header = Header { transaction: transaction.into(), ..Header::request::<ClassPortInfo>(Class::SA, method, 0) };
    let timeout = if reply_bytes.is_some() { PATIENCE } else { SHORT_TIMEOUT };
    port.send(to, &header.into_mad(), timeout).map_err(|error| error.to_string())?;

    let mut reply = Vec::new();
    let mut batch: Vec<Packet> = Vec::new();
    loop {
        let arrival = tokio::time::timeout(timeout + GRACE, poll_fn(|cx| port.poll_receive(cx, &mut batch))).await;
        let received = arrival.map_err(|_| "the kernel reported neither a reply nor a timeout")?;
        received.map_err(|error| error.to_string())?;
        for packet in &batch {
            let Ok(header) = Header::decode(&packet.mad) else { continue };
            // The kernel has chosen the high half.
            if header.transaction & bits::ones(32) != u64::from(transaction) {
                continue;
            }
            if packet.timed_out {
                return match reply_bytes {
                    None => Ok(format!("an unanswered request came back after its {timeout:?}")),
                    Some(_) if reply.is_empty() => Err("the request never arrived".into()),
                    Some(_) => Err("the reply never arrived".into()),
                };
            }
            let Some(bytes) = reply_bytes else { continue };
            if !header.method.is_response() {
                reply = answer(header, bytes, long);
                port.send(&packet.from, &reply, Duration::ZERO).map_err(|error| error.to_string())?;
            } else if packet.mad.get(sa::DATA..) == reply.get(sa::DATA..) {
                return Ok(format!("an SA request was answered with {bytes} bytes, all intact"));
            } else {
                return Err(format!("{} bytes were sent, but {} others arrived", reply.len(), packet.mad.len()));
            }
        }
    }
}

fn answer(request: Header, bytes: usize, long: bool) -> Vec<u8> {
    let mut mad = vec![0; sa::DATA + bytes];
    request.reply(Status::OK).encode(&mut mad);
    if long {
        SaHeader::default().with_rmpp().encode(&mut mad);
    }
    fastrand::Rng::with_seed(request.transaction).fill(&mut mad[sa::DATA..]);
    mad
}
