//! The operator's queries: they wait their turn, and tell how far they have come.

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use crate::api::Asker;
use crate::api::failure::{Failure, HostFailure, SaFailure};
use crate::api::sa::{Answer, Command, Progress, Query, QueryError, QueryState, Records};
use crate::config::keys::DEFAULT_KEY;
use crate::engine::driver::Driver;
use crate::engine::runtime::Settings;
use crate::engine::subnet::Subnet;
use crate::types::{FabricKind, Gid, Key};
use crate::wire::mad::{Header, Status};
use crate::wire::sa::{self, Mask, McMemberRecord, MultiPathRecord, PKeyTableRecord, multicast};
use crate::wire::{Layout, opa};

/// Waiting and in flight together.
const MAX_QUERIES: usize = 1024;
/// A MultiPathRecord with all the source and destination GIDs that it can count.
const MAX_TEMPLATE_BYTES: usize = MultiPathRecord::SIZE + 2 * 255 * size_of::<Gid>();

pub struct Service {
    driver: Driver,
    settings: Settings,
    /// Some while we are the master.
    subnet: watch::Receiver<Option<Arc<Subnet>>>,
    in_flight: Semaphore,
    states_by_ticket: RefCell<FxHashMap<u64, QueryState>>,
}

/// Shows a query's state for as long as the query lives, whether it ends or is cancelled.
struct ShownState<'a> {
    states_by_ticket: &'a RefCell<FxHashMap<u64, QueryState>>,
    ticket: u64,
}

impl ShownState<'_> {
    fn set(&self, state: QueryState) {
        self.states_by_ticket.borrow_mut().insert(self.ticket, state);
    }
}

impl Drop for ShownState<'_> {
    fn drop(&mut self) {
        self.states_by_ticket.borrow_mut().remove(&self.ticket);
    }
}

impl Service {
    pub fn new(driver: Driver, settings: Settings, subnet: watch::Receiver<Option<Arc<Subnet>>>) -> Self {
        let in_flight = Semaphore::new(settings.get().sa.queries_in_flight.clamp(1, MAX_QUERIES));
        Self { driver, settings, subnet, in_flight, states_by_ticket: RefCell::default() }
    }

    pub async fn handle(&self, command: Command, asker: Asker) -> Result<Answer, Failure> {
        match command {
            Command::Query(query) => {
                self.check_limits(&query)?;
                let key = match asker {
                    Asker::Owner => self.key(),
                    Asker::Anybody if query.record.is::<PKeyTableRecord>() => return Err(HostFailure::OwnerOnly.into()),
                    Asker::Anybody => Key(0),
                };
                Ok(Answer::Query(self.query(query, key).await))
            }
            Command::Progress(Progress(ticket)) => {
                Ok(Answer::Progress(self.states_by_ticket.borrow().get(&ticket).copied()))
            }
        }
    }

    fn check_limits(&self, query: &Query) -> Result<(), SaFailure> {
        let waiting = self.states_by_ticket.borrow().len();
        if waiting >= MAX_QUERIES {
            return Err(SaFailure::TooManyQueries { waiting });
        }
        if query.template.len() > MAX_TEMPLATE_BYTES {
            return Err(SaFailure::QueryTooLong);
        }
        Ok(())
    }

    pub(super) async fn query(&self, query: Query, key: Key) -> Result<Records, QueryError> {
        let began = Instant::now();
        let state = ShownState { states_by_ticket: &self.states_by_ticket, ticket: query.ticket };
        state.set(QueryState::Queued);
        let _turn = self.in_flight.acquire().await;

        let keyed = key != Key(0);
        let kind = query.record.answer();
        let reply = self.ask(&query, key, &state).await?;
        let mut rows: Vec<&[u8]> = sa::records_in(&reply, kind.size)?.collect();

        // With the key an SA lists members, and so leaves out a group that has none.
        let is_about_members = query.mask.has(multicast::bit::PORT_GID) || query.mask.has(multicast::bit::JOIN_STATE);
        let group_replies;
        if keyed && kind.is::<McMemberRecord>() && !is_about_members {
            group_replies = self.ask_for_groups(&query, key, &state).await?;
            let mgid = |row: &[u8]| McMemberRecord::decode(row).unwrap_or_default().mgid;
            let mut listed: FxHashSet<Gid> = rows.iter().map(|row| mgid(row)).collect();
            for reply in &group_replies {
                rows.extend(sa::records_in(reply, kind.size)?.filter(|group| listed.insert(mgid(group))));
            }
        }
        let mut records = Records::new(kind, rows.into_iter());
        records.keyed = keyed;
        records.took = began.elapsed();
        Ok(records)
    }

    /// Any SA lists groups without the key, but only those of the partitions that our port is in. fabtop's lists them all
    /// for a holder of the key who names no port as the member, to which others find nothing or refuse.
    async fn ask_for_groups(
        &self,
        query: &Query,
        key: Key,
        state: &ShownState<'_>,
    ) -> Result<Vec<Vec<u8>>, QueryError> {
        let mut replies = vec![self.ask(query, Key(0), state).await?];
        let of_no_port = Query { mask: Mask(query.mask.0 | 1 << multicast::bit::PORT_GID), ..query.clone() };
        match self.ask(&of_no_port, key, state).await {
            Ok(reply) => replies.push(reply),
            Err(QueryError::Refused(_)) => {}
            Err(why) => return Err(why),
        }
        Ok(replies)
    }

    /// An SA drops a request with a wrong key, so none is guessed. Only of our own SA do we know the default.
    pub(super) fn key(&self) -> Key {
        match self.settings.get().keys.sa_key {
            Some(key) => key,
            None if self.subnet.borrow().is_some() => DEFAULT_KEY,
            None => Key(0),
        }
    }

    async fn ask(&self, query: &Query, key: Key, state: &ShownState<'_>) -> Result<Vec<u8>, QueryError> {
        let mut request = sa::request(query.record.method(), query.record.id, query.mask, key, &query.template);
        let header = Header::decode(&request).unwrap_or_default();
        let header = match query.record.dialect {
            FabricKind::InfiniBand => Header { modifier: query.modifier, ..header },
            FabricKind::OmniPath => opa::mad::request(header.class, header.method, header.attribute, query.modifier),
        };
        header.encode(&mut request);

        let config = self.settings.get();
        let lacks_key = key == Key(0) && query.record.is::<PKeyTableRecord>();
        match self.driver.ask_sa(&config.sa, &request, |progress| state.set(progress)).await {
            Err(QueryError::Refused(Status::SA_INVALID_REQUEST)) if lacks_key => Err(QueryError::NeedsKey),
            outcome => outcome,
        }
    }
}
