//! Finds the SA through our port's PortInfo, and repeats a request until the SA answers it.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::connection::Connection;
use crate::api::sa::{QueryError, QueryState};
use crate::config::sa::Settings;
use crate::transport::Address;
use crate::transport::client::{Policy, RequestError};
use crate::types::{DirectedRoute, FabricKind, Key, Lid, PortNumber, PortState};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::mad::{Class, ClassPortInfo, Header, Method, Status};
use crate::wire::sa::{self, Mask, SaHeader};
use crate::wire::{Attribute, Layout, opa};

/// How often our port is read again while it knows no SM.
const SM_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Each further wait after Busy is twice as long, up to the timeout of a try.
const FIRST_BUSY_WAIT: Duration = Duration::from_millis(50);

pub(super) struct OwnPort {
    state: PortState,
    sm_lid: Lid,
    sm_sl: u8,
}

impl Connection {
    pub async fn ask_sa(
        &self,
        settings: &Settings,
        request: &[u8],
        on_progress: impl Fn(QueryState),
    ) -> Result<Vec<u8>, QueryError> {
        let key = SaHeader::decode(request).unwrap_or_default().sm_key;
        let mut retries = 0;
        let mut timeout = settings.query_timeout;
        let mut busy_wait = FIRST_BUSY_WAIT;
        let mut last_sm = None;
        // The time spent without an SM or with a busy one, which costs no retry.
        let mut waited = Duration::ZERO;
        loop {
            let began = Instant::now();
            let has_patience = waited < settings.query_patience;
            let Some(sm) = self.sa_address().await else {
                if !has_patience {
                    return Err(QueryError::NoSm);
                }
                on_progress(QueryState::NoSm);
                sleep(SM_POLL_INTERVAL).await;
                waited += began.elapsed();
                continue;
            };
            // A new master is not to blame for the silence of the old one.
            let is_new_master = last_sm.is_some_and(|last| last != sm.lid);
            if is_new_master && has_patience {
                retries = 0;
                waited += settings.query_timeout;
            }
            last_sm = Some(sm.lid);

            on_progress(if retries == 0 { QueryState::Sent } else { QueryState::Retrying(retries) });
            let reply = match self.client.request(sm, request.to_vec(), Some(Policy::once(timeout))).await {
                Ok(reply) => reply,
                Err(RequestError::TimedOut) if retries < settings.query_retries => {
                    retries += 1;
                    self.client.refresh_pkey_index();
                    // The kernel's timeout covers a whole table, so a long one needs more time from a live SA.
                    if self.sa_is_alive(sm, key, settings.query_timeout / 4).await {
                        timeout = timeout.saturating_mul(2);
                    }
                    continue;
                }
                Err(RequestError::TimedOut) => {
                    let tries = u16::from(retries) + 1;
                    return Err(QueryError::TimedOut { sm: sm.lid, tries, keyed: key != Key(0) });
                }
                Err(why) => return Err(QueryError::Transport(why.to_string())),
            };
            match Header::decode(&reply).unwrap_or_default().status {
                Status::OK | Status::SA_NO_RECORDS => return Ok(reply),
                status if status.is_busy() && has_patience => {
                    on_progress(QueryState::Busy);
                    sleep(busy_wait).await;
                    waited += began.elapsed();
                    busy_wait = (busy_wait * 2).min(settings.query_timeout.max(FIRST_BUSY_WAIT));
                }
                status => return Err(QueryError::Refused(status)),
            }
        }
    }

    /// Whether the SA answers a short question that carries this key.
    async fn sa_is_alive(&self, sm: Address, key: Key, timeout: Duration) -> bool {
        let question = sa::request(Method::GET, ClassPortInfo::ID, Mask::ANY, key, &[]);
        self.client.request(sm, question, Some(Policy::once(timeout))).await.is_ok()
    }

    /// Where the SA is now. None while our port is not Active or knows no SM.
    async fn sa_address(&self) -> Option<Address> {
        let local = self.client.transport().local_port();
        let mut lid = local.sm_lid;
        let mut sl = local.sm_sl;
        if local.has_qp0
            && let Ok(port) = self.read_own_port(local.number).await
        {
            // A switch's base port 0 has no state of its own.
            if port.state < PortState::ACTIVE && local.number != 0 {
                return None;
            }
            lid = port.sm_lid;
            sl = port.sm_sl;
        }
        let is_unicast = match self.kind {
            FabricKind::InfiniBand => lid.is_unicast(),
            FabricKind::OmniPath => opa::lids::is_unicast(lid),
        };
        is_unicast.then(|| Address { sl, ..self.client.service(lid) })
    }

    pub(super) async fn read_own_port(&self, number: PortNumber) -> Result<OwnPort, RequestError> {
        Ok(match self.kind {
            FabricKind::InfiniBand => {
                let PortInfo { state, sm_lid, sm_sl, .. } = self.get(DirectedRoute::LOCAL, number.into()).await?;
                OwnPort { state, sm_lid, sm_sl }
            }
            FabricKind::OmniPath => {
                use opa::port_info::PortInfo;
                let PortInfo { states, sm_lid, sm_sl, .. } =
                    self.get(DirectedRoute::LOCAL, PortInfo::modifier(number, 1)).await?;
                OwnPort { state: states.state, sm_lid, sm_sl }
            }
        })
    }

    /// Asks for the ClassPortInfo, which every SA has and gives to anyone.
    pub async fn ping_sa(&self) -> Result<(), RequestError> {
        let port = self.client.transport().local_port();
        let sa = Address { sl: port.sm_sl, ..self.client.service(port.sm_lid) };
        let request = Header::request::<ClassPortInfo>(Class::SA, Method::GET, 0).into_mad();
        let reply = self.client.request(sa, request, None).await?;
        match Header::decode(&reply)?.status {
            Status::OK => Ok(()),
            status => Err(RequestError::Refused(status)),
        }
    }
}
