//! What the counters did between two records. It reads those two, however long the span.

use std::ops::Range;
use std::time::SystemTime;

use rusqlite::Transaction;
use rustc_hash::FxHashMap;

use super::archive::Archive;
use super::convert_counters::{is_saturated, to_freshness};
use super::records::{self, RecordInfo};
use super::stored::ports::{Totals, flag, unpack_totals};
use crate::api::table::{Cell, Reading};
use crate::engine::counters::readings::{Readings, Wanted};
use crate::engine::counters::timeline::Moment;
use crate::model::event::HistoryError;
use crate::types::PortId;

pub struct Between<'a> {
    /// One transaction, so that another fabtop cannot thin away a record that is half read.
    db: Transaction<'a>,
    first: RecordInfo,
    last: RecordInfo,
}

/// The totals from which the rises count.
#[derive(Default)]
struct Baselines {
    /// Where each port's totals start in `totals`, and when they were read.
    ports: FxHashMap<PortId, (usize, Option<Moment>)>,
    totals: Vec<u64>,
}

impl Baselines {
    fn extend(&mut self, block: &Totals) {
        for (row, head) in block.heads.iter().enumerate() {
            self.ports.insert(head.port, (self.totals.len(), head.read_at));
            self.totals.extend(block.by_counter.iter().map(|cells| cells[row].total));
        }
    }
}

impl Archive {
    /// Each end is the last record at or before it, so thinning can widen a span and never loses a rise.
    pub fn between(&self, span: Range<SystemTime>, present: SystemTime) -> Result<Between<'_>, HistoryError> {
        let db = self.db.unchecked_transaction()?;
        let records = records::within(&db, &span, present)?;
        Ok(Between { db, first: records[0], last: records[records.len() - 1] })
    }
}

impl Between<'_> {
    fn each_block(&self, record: RecordInfo, wanted: Wanted, mut take: impl FnMut(Totals)) -> Result<(), HistoryError> {
        for key in records::keys_for(&self.db, record, wanted.nodes)? {
            take(unpack_totals(&records::block(&self.db, record, key)?, wanted.counters, record.at.moment)?);
        }
        Ok(())
    }

    fn baselines(&self, wanted: Wanted) -> Result<Baselines, HistoryError> {
        let mut baselines = Baselines::default();
        self.each_block(self.first, wanted, |block| baselines.extend(&block))?;
        let mut select = self.db.prepare_cached("SELECT data FROM first_readings WHERE moment > ? AND moment <= ?")?;
        let mut arrivals = select.query([self.first.at.moment.0, self.last.at.moment.0])?;
        while let Some(block) = arrivals.next()? {
            baselines.extend(&unpack_totals(&block.get::<_, Vec<u8>>(0)?, wanted.counters, self.last.at.moment)?);
        }
        Ok(baselines)
    }
}

impl Readings for Between<'_> {
    fn span(&self) -> Range<SystemTime> {
        self.first.at.time..self.last.at.time
    }

    fn visit(&self, wanted: Wanted, each: &mut dyn FnMut(Reading, Option<u8>)) -> Result<(), HistoryError> {
        let baselines = self.baselines(wanted)?;
        self.each_block(self.last, wanted, |block| {
            for (row, head) in block.heads.iter().enumerate() {
                let Some(read_at) = head.read_at else { continue };
                let baseline = baselines.ports.get(&head.port);
                let since = baseline.and_then(|&(_, read_at)| read_at).or(head.first_read_at).unwrap_or(read_at);
                let mut reading = Reading {
                    port: head.port,
                    freshness: to_freshness(head.status),
                    seconds: read_at.since(since).as_secs_f64(),
                    ..Reading::default()
                };
                for (place, (&counter, cells)) in wanted.counters.iter().zip(&block.by_counter).enumerate() {
                    let cell = cells[row];
                    let before = baseline.map_or(0, |&(start, _)| baselines.totals[start + place]);
                    if cell.flags & flag::SUPPORTED != 0 || cell.total > 0 {
                        let rise = cell.total.saturating_sub(before);
                        reading.cells[counter] =
                            Some(Cell { total: cell.value, rise, saturated: is_saturated(counter, cell) });
                    }
                }
                each(reading, head.wait_tick);
            }
        })
    }
}
