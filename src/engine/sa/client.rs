//! Asking the subnet's SA, whoever runs it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::api::sa::{QueryError, QueryState};
use crate::config::keys::DEFAULT_KEY;
use crate::engine::Context;
use crate::transport::Address;
use crate::transport::client::{Policy, RequestError};
use crate::types::{DirectedRoute, Key, PortState};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::mad::{self, ClassPortInfo, Header, Method, Status};
use crate::wire::sa::{self, Mask, SaHeader};
use crate::wire::{Attribute, Layout};

/// How often the port is read again while it knows no SM.
const SM_POLL: Duration = Duration::from_millis(250);
/// The first wait after Busy. Each further one is twice as long, up to the timeout of a try.
const BUSY_WAIT: Duration = Duration::from_millis(50);

/// Every record that matches `template` in the fields of `mask`. Finding none is no error.
pub async fn table<R: Attribute>(cx: &Context, template: &R, mask: Mask) -> Result<Vec<R>, QueryError> {
    keyed_table(cx, key(cx), template, mask).await
}

pub async fn keyed_table<R: Attribute>(cx: &Context, key: Key, template: &R, mask: Mask) -> Result<Vec<R>, QueryError> {
    let request = sa::request(Method::GET_TABLE, R::ID, mask, key, &template.to_bytes());
    let reply = exchange(cx, &request, |_| {}).await?;
    Ok(records(&reply, R::SIZE)?.filter_map(|record| R::decode(record).ok()).collect())
}

/// The key that our queries carry. An SA drops a request with a wrong one, so none is guessed; but the master's own
/// SA is no stranger.
pub fn key(cx: &Context) -> Key {
    cx.settings().keys.sa_key.or(cx.subnet.borrow().as_ref().map(|_| DEFAULT_KEY)).unwrap_or_default()
}

/// Sends a request until it is answered, and returns the reply. Dropping the future cancels it.
pub async fn exchange(cx: &Context, request: &[u8], tell: impl Fn(QueryState)) -> Result<Vec<u8>, QueryError> {
    let settings = cx.settings().sa.clone();
    let (mut lost, mut busy_wait, mut last_sm) = (0, BUSY_WAIT, None);
    let (mut waited, mut timeout) = (Duration::ZERO, settings.query_timeout);
    loop {
        let began = Instant::now();
        let Some(sm) = sm_address(cx).await else {
            if waited >= settings.query_patience {
                return Err(QueryError::NoSm);
            }
            tell(QueryState::NoSm);
            sleep(SM_POLL).await;
            waited += began.elapsed();
            continue;
        };
        // A new master is not to blame for the silence of the old one.
        if last_sm.replace(sm.lid).is_some_and(|last| last != sm.lid) && waited < settings.query_patience {
            (lost, waited) = (0, waited + settings.query_timeout);
        }
        tell(if lost == 0 { QueryState::Sent } else { QueryState::Retrying(lost) });
        let reply = match cx.client.request(sm, request.to_vec(), Some(Policy::once(timeout))).await {
            Ok(reply) => reply,
            Err(RequestError::TimedOut) if lost < settings.query_retries => {
                lost += 1;
                cx.client.refresh_pkey_index();
                // The kernel's timeout covers a whole table, so a long one needs more time from an SA that is alive.
                if is_alive(cx, sm, request, settings.query_timeout / 4).await {
                    timeout = timeout.saturating_mul(2);
                }
                continue;
            }
            Err(RequestError::TimedOut) => {
                let keyed = SaHeader::decode(request).is_ok_and(|header| header.sm_key != Key(0));
                return Err(QueryError::TimedOut { sm: sm.lid, tries: u16::from(lost) + 1, keyed });
            }
            Err(why) => return Err(QueryError::Failed(why.to_string())),
        };
        match Header::decode(&reply).unwrap_or_default().status {
            Status::OK | Status::SA_NO_RECORDS => return Ok(reply),
            status if status.is_busy() && waited < settings.query_patience => {
                tell(QueryState::Busy);
                sleep(busy_wait).await;
                waited += began.elapsed();
                busy_wait = (busy_wait * 2).min(settings.query_timeout.max(BUSY_WAIT));
            }
            status => return Err(QueryError::Refused(status)),
        }
    }
}

/// Whether the SA answers a short question that carries the same key as `request`.
async fn is_alive(cx: &Context, sm: Address, request: &[u8], timeout: Duration) -> bool {
    let key = SaHeader::decode(request).unwrap_or_default().sm_key;
    let question = sa::request(Method::GET, ClassPortInfo::ID, Mask::ANY, key, &[]);
    cx.client.request(sm, question, Some(Policy::once(timeout))).await.is_ok()
}

/// The records of a reply, each `size` bytes long.
pub fn records(reply: &[u8], size: usize) -> Result<impl Iterator<Item = &[u8]>, QueryError> {
    let malformed = |why: String| QueryError::Failed(format!("malformed reply: {why}"));
    let header: Header = mad::payload(reply, 0).map_err(|why| malformed(why.to_string()))?;
    let offset = mad::payload::<SaHeader>(reply, 0).map_err(|why| malformed(why.to_string()))?.attribute_offset;
    let data = &reply[sa::DATA..];
    let (data, stride) = match (header.method, usize::from(offset) * 8) {
        _ if header.status != Status::OK => (&data[..0], size),
        (Method::GET_TABLE_RESP | Method::GET_MULTI_RESP, 0) => (&data[..0], size),
        (Method::GET_TABLE_RESP | Method::GET_MULTI_RESP, stride) => (data, stride),
        _ => (&data[..size.min(data.len())], data.len().min(size)),
    };
    if stride < size {
        return Err(malformed(format!("its records have {stride} bytes, not {size}")));
    }
    Ok(data.chunks(stride).filter_map(move |record| record.get(..size)))
}

/// Where the SA is now. None while our port is not Active or knows no SM.
async fn sm_address(cx: &Context) -> Option<Address> {
    let local = cx.client.transport().local_port();
    let fresh = match local.has_qp0 {
        true => cx.client.get::<PortInfo>(DirectedRoute::LOCAL, local.number.into()).await.ok(),
        false => None,
    };
    // A switch's base port 0 has no state of its own.
    if fresh.is_some_and(|port| port.state < PortState::ACTIVE && local.number != 0) {
        return None;
    }
    let (lid, sl) = fresh.map_or((local.sm_lid, local.sm_sl), |port| (port.sm_lid, port.sm_sl));
    lid.is_unicast().then(|| Address { sl, ..cx.client.service(lid) })
}
