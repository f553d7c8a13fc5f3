//! Adding events and records.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::TransactionBehavior;

use super::archive::{Archive, StoredTopology};
use super::convert_counters::to_row;
use super::convert_fabric::{pack_fabric, store_heading};
use super::events::{self, EventRow};
use super::records::{self, NewRecord, PackedCounters};
use super::stored::blob;
use super::thinning::{self, Room};
use super::totals;
use crate::api::counters::Summary;
use crate::engine::counters::Store;
use crate::engine::counters::timeline::{Moment, Now, TimedEvents, unix_micros};
use crate::engine::health::Circumstances;
use crate::model::event::{EventKind, HistoryError};
use crate::model::fabric::Fabric;
use crate::types::Guid;

const MEGABYTE: i64 = 1_000_000;
/// With this many, a year is covered and the last hour has every round.
const MOST_RECORDS: usize = 4096;
const MOST_RECORDS_IN_MEMORY: usize = 512;
/// One event is kept for each so many bytes of the size, so that events take about a quarter of it.
const BYTES_PER_EVENT: i64 = 1000;
const MOST_EVENTS_IN_MEMORY: i64 = 20_000;

/// The fabric at one moment.
pub struct Snapshot {
    pub now: Now,
    pub fabric: Arc<Fabric>,
    pub store: Store,
    pub summary: Arc<Summary>,
    pub circumstances: Circumstances,
}

impl Archive {
    /// Adds those that it does not have yet, and says whether it is for us to record.
    pub fn add_events(&mut self, live: &TimedEvents, now: Now, size_mb: u32) -> Result<bool, HistoryError> {
        let is_ours = self.claim();
        // A fabtop that records sees all that we see, but for our operator's actions.
        let new = live.since(self.written_sequence).filter(|(_, event)| is_ours || event.kind == EventKind::Action);
        let new: Vec<_> = new.collect();
        if !new.is_empty() {
            let to_history = self.timeline(now, is_ours)?;
            let size = i64::from(size_mb) * MEGABYTE;
            let most_events = if self.is_in_memory() { MOST_EVENTS_IN_MEMORY } else { i64::MAX };
            let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (moment, event) in new {
                EventRow::new(event, to_history(moment)).insert(&db)?;
            }
            if is_ours {
                thinning::limit_events(&db, most_events.min(size / BYTES_PER_EVENT), events::last_id(&db)?)?;
                thinning::shrink_to(&db, size)?;
            }
            db.commit()?;
        }
        self.written_sequence = live.last_sequence();
        Ok(is_ours)
    }

    /// One transaction, so that a kill leaves either all of it or none.
    pub fn add_record(&mut self, snapshot: Snapshot, size_mb: u32) -> Result<(), HistoryError> {
        let Snapshot { now, fabric, store, summary, circumstances } = snapshot;
        let to_history = self.timeline(now, true)?;
        let at = Now { moment: to_history(now.moment), time: now.time };
        let counters = self.pack_counters(store, at.moment, to_history)?;
        let heading = blob::to_json(&store_heading(&summary, &circumstances, &fabric, to_history))?;
        let stored_topology = self.row_of(&fabric)?;
        let new_topology = if stored_topology.is_none() { pack_fabric(&fabric)? } else { Vec::new() };

        let size = i64::from(size_mb) * MEGABYTE;
        let bytes = i64::try_from(counters.bytes() + heading.len() + new_topology.len()).unwrap_or(i64::MAX);
        if bytes > size / 2 {
            let megabytes = bytes.cast_unsigned().div_ceil(MEGABYTE.cast_unsigned());
            return Err(HistoryError::RecordTooLarge { megabytes });
        }
        let most_records = if self.is_in_memory() { MOST_RECORDS_IN_MEMORY } else { MOST_RECORDS };
        let db = self.db.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Room is made first, so that the file never outgrows its size. SQLite's own needs are well under a quarter.
        let room = Room { bytes: size - bytes - bytes / 4, records: most_records - 1, spare_topology: stored_topology };
        thinning::make_room(&db, room)?;
        let topology = match stored_topology {
            Some(row) => row,
            None => db.prepare_cached("INSERT INTO topologies (data) VALUES (?)")?.insert([new_topology])?,
        };
        let last_event = events::last_id(&db)?;
        records::insert(&db, NewRecord { at, topology, last_event, heading: &heading, counters })?;
        thinning::shrink_to(&db, size)?;
        db.commit()?;
        self.last_stored = Some(StoredTopology { generation: fabric.generation, row: topology });
        Ok(())
    }

    /// It takes the store, since the collector must copy whatever it changes for as long as a snapshot is held.
    fn pack_counters(
        &self,
        store: Store,
        moment: Moment,
        to_history: impl Fn(Moment) -> Moment + Copy,
    ) -> Result<PackedCounters, HistoryError> {
        let mut nodes: Vec<Guid> = store.guids().collect();
        nodes.sort_unstable();
        let ports = nodes.into_iter().flat_map(|guid| store.of_node(guid));
        let db = self.db.unchecked_transaction()?;
        totals::pack_counters(&db, moment, ports.map(|(port, record)| to_row(port, record, to_history)))
    }

    /// The row that holds this snapshot, unless it is new or has been thinned away.
    fn row_of(&self, fabric: &Fabric) -> Result<Option<i64>, HistoryError> {
        match self.last_stored {
            Some(StoredTopology { generation, row }) if generation == fabric.generation => {
                let exists = self.db.prepare_cached("SELECT 1 FROM topologies WHERE id = ?")?.exists([row])?;
                Ok(exists.then_some(row))
            }
            _ => Ok(None),
        }
    }

    /// What takes a moment of the engine to the history's timeline.
    ///
    /// Each run goes on from the latest record, after the pause that the clock shows. If the clock shows an earlier
    /// time than that record's, there was no pause.
    fn timeline(&mut self, now: Now, is_ours: bool) -> Result<impl Fn(Moment) -> Moment + Copy + use<>, HistoryError> {
        let shift = match self.timeline_shift {
            Some(shift) => shift,
            None => {
                let in_history = match records::latest(&self.db)? {
                    Some(latest) => {
                        let pause = now.time.duration_since(latest.at.time).unwrap_or_default();
                        latest.at.moment + pause.max(Duration::from_micros(1))
                    }
                    None => Moment(unix_micros(now.time)),
                };
                in_history.0.saturating_sub(now.moment.0)
            }
        };
        if is_ours {
            self.timeline_shift = Some(shift);
        }
        Ok(move |moment: Moment| Moment(moment.0.saturating_add(shift)))
    }
}
