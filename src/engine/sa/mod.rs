//! The subnet administrator and its client.

pub mod admin;
mod multicast;
mod server;

use std::cell::RefCell;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Context;
use crate::api::Failure;
use crate::api::failure::SaFailure;
use crate::api::sa::{Answer, Command, Progress, Query, QueryError, QueryState, Records};
use crate::config::keys::DEFAULT_KEY;
use crate::types::{Gid, Key};
use crate::wire::Layout;
use crate::wire::mad::{Header, Status};
use crate::wire::sa::multicast::bit as multicast_bit;
use crate::wire::sa::{self, McMemberRecord, PKeyTableRecord};
pub use server::Estate;

/// The most queries that may wait or be in flight.
const MOST_QUERIES: usize = 1024;
/// A MultiPathRecord with all the GIDs that it can count.
const LONGEST_TEMPLATE: usize = 24 + 2 * 255 * 16;

pub struct Service {
    cx: Arc<Context>,
    in_flight: Semaphore,
    /// By ticket.
    queries: RefCell<FxHashMap<u64, QueryState>>,
}

/// Takes a query off the list when it ends or is cancelled.
struct Listed<'a>(&'a Service, u64);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.0.queries.borrow_mut().remove(&self.1);
    }
}

impl Service {
    pub fn start(cx: &Arc<Context>) -> Self {
        if cx.is_manager() {
            super::tasks::spawn_local(server::serve(cx));
        }
        let in_flight = Semaphore::new(cx.settings().sa.queries_in_flight.clamp(1, MOST_QUERIES));
        Self { cx: cx.clone(), in_flight, queries: RefCell::default() }
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::Query(query) => Answer::Query(self.query(query).await),
            Command::Progress(Progress(ticket)) => Answer::Progress(self.queries.borrow().get(&ticket).copied()),
        })
    }

    async fn query(&self, query: Query) -> Result<Records, QueryError> {
        if self.queries.borrow().len() >= MOST_QUERIES {
            return Err(QueryError::NotAsked(SaFailure::TooManyQueries { waiting: MOST_QUERIES }.into()));
        }
        if query.template.len() > LONGEST_TEMPLATE {
            return Err(QueryError::NotAsked(SaFailure::QueryTooLong.into()));
        }
        let tell = |state| _ = self.queries.borrow_mut().insert(query.ticket, state);
        let (_listed, began) = (Listed(self, query.ticket), Instant::now());
        tell(QueryState::Queued);
        let _slot = self.in_flight.acquire().await;

        let own_sa_key = self.cx.subnet.borrow().as_ref().map(|_| DEFAULT_KEY);
        let key = self.cx.settings().keys.sa_key.or(own_sa_key).unwrap_or_default();
        let kind = query.record.answer();
        let reply = self.ask(&query, key, tell).await?;
        let mut rows: Vec<&[u8]> = sa::records_in(&reply, kind.size)?.collect();
        // With the key an SA lists members, and so leaves out a group that has none.
        let about_members = query.mask.has(multicast_bit::PORT_GID) || query.mask.has(multicast_bit::JOIN_STATE);
        let groups;
        if key != Key(0) && kind.is::<McMemberRecord>() && !about_members {
            groups = self.ask(&query, Key(0), tell).await?;
            let mgid = |row: &[u8]| McMemberRecord::decode(row).unwrap_or_default().mgid;
            let listed: FxHashSet<Gid> = rows.iter().map(|row| mgid(row)).collect();
            rows.extend(sa::records_in(&groups, kind.size)?.filter(|group| !listed.contains(&mgid(group))));
        }
        let mut records = Records::new(kind, rows.into_iter());
        (records.keyed, records.took) = (key != Key(0), began.elapsed());
        Ok(records)
    }

    async fn ask(&self, query: &Query, key: Key, tell: impl Fn(QueryState)) -> Result<Vec<u8>, QueryError> {
        let mut request = sa::request(query.record.method(), query.record.id, query.mask, key, &query.template);
        Header { modifier: query.modifier, ..Header::decode(&request).unwrap_or_default() }.encode(&mut request);
        self.cx.driver.ask_sa(&self.cx.settings().sa, &request, tell).await.map_err(|error| match error {
            QueryError::Refused(Status::SA_INVALID_REQUEST)
                if key == Key(0) && query.record.is::<PKeyTableRecord>() =>
            {
                QueryError::NeedsKey
            }
            other => other,
        })
    }
}
