//! The records whose tables no sweep reads: they are read from the devices when asked for, and kept for a while.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::{StreamExt, stream};
use rustc_hash::FxHashMap;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use super::term::Term;
use crate::engine::driver::RequestError;
use crate::engine::driver::opa::sa_records::Table;
use crate::engine::driver::sa_records::{DeviceTable, TableBlock};
use crate::engine::sa::admin::records;
use crate::engine::sa::admin::request::{Answer, Request};
use crate::engine::sa::admin::subnet_index::SubnetIndex;
use crate::model::fabric::{Fabric, PortRef};
use crate::wire::mad::Status;
use crate::wire::opa::sa as opa;
use crate::wire::sa::{GuidInfoRecord, Matcher, PKeyTableRecord, SlToVlRecord, VlArbitrationRecord};
use crate::wire::{Attribute, Layout};

/// The most blocks that one request may have us read, and that are kept.
const MAX_BLOCKS: usize = 131_072;
const KEPT_FOR: Duration = Duration::from_secs(60);
/// With one request to each, this leaves most of the SMP window to a sweep.
const NODES_AT_ONCE: usize = 8;
/// The time that one request may lose to silent nodes before they get no retries.
const TIMEOUT_BUDGET: Duration = Duration::from_secs(1);
/// In each of these records, the bits of the mask for the numbers of the ports and the block.
const RECORD_ID_BITS: [u8; 2] = [1, 2];

/// An encoded record. None if the device does not give it.
type Reading = Option<Vec<u8>>;

pub struct TableReader {
    term: Rc<Term>,
    kept: FxHashMap<TableBlock, Reading>,
    /// What `kept` is good for.
    kept_index: Weak<SubnetIndex>,
    kept_since: Instant,
    kept_guid_writes: u64,
}

impl TableReader {
    pub fn new(term: Rc<Term>) -> Self {
        Self {
            term,
            kept: FxHashMap::default(),
            kept_index: Weak::new(),
            kept_since: Instant::now(),
            kept_guid_writes: 0,
        }
    }

    pub async fn answer(&mut self, request: Request, table: DeviceTable) -> Answer {
        self.drop_outdated(&request.index);
        match table {
            DeviceTable::SlToVl => self.answer_with::<SlToVlRecord>(request, table).await,
            DeviceTable::VlArbitration => self.answer_with::<VlArbitrationRecord>(request, table).await,
            DeviceTable::Guids => self.answer_with::<GuidInfoRecord>(request, table).await,
            DeviceTable::PKeys => self.answer_with::<PKeyTableRecord>(request, table).await,
            DeviceTable::OmniPath(own) => match own {
                Table::SlToSc => self.answer_with::<opa::SlToScRecord>(request, table).await,
                Table::ScToSl => self.answer_with::<opa::ScToSlRecord>(request, table).await,
                Table::ScToSc => self.answer_with::<opa::ScToScRecord>(request, table).await,
                Table::ScToVlt => self.answer_with::<opa::ScToVltRecord>(request, table).await,
                Table::ScToVlnt => self.answer_with::<opa::ScToVlntRecord>(request, table).await,
                Table::ScToVlr => self.answer_with::<opa::ScToVlrRecord>(request, table).await,
                Table::Arbitration => self.answer_with::<opa::VlArbitrationRecord>(request, table).await,
                Table::BufferControl => self.answer_with::<opa::BufferControlRecord>(request, table).await,
                Table::PKeys => self.answer_with::<opa::PKeyTableRecord>(request, table).await,
                Table::Cable => self.answer_with::<opa::CableInfoRecord>(request, table).await,
                Table::CongestionInfo => self.answer_with::<opa::CongestionInfoRecord>(request, table).await,
            },
        }
    }

    fn drop_outdated(&mut self, index: &Arc<SubnetIndex>) {
        let index = Arc::downgrade(index);
        if !self.kept_index.ptr_eq(&index) || self.kept_since.elapsed() >= KEPT_FOR || self.kept.len() > MAX_BLOCKS {
            self.kept = FxHashMap::default();
            self.kept_index = index;
            self.kept_since = Instant::now();
        }
        if self.kept_guid_writes != self.term.guid_writes.get() {
            self.kept.retain(|block, _| block.table != DeviceTable::Guids);
            self.kept_guid_writes = self.term.guid_writes.get();
        }
    }

    async fn answer_with<R: Attribute + 'static>(&mut self, request: Request, table: DeviceTable) -> Answer {
        let listing = spawn_blocking(move || (asked_blocks::<R>(&request, table), request));
        let (blocks, request) = listing.await.map_err(|_| Status::SA_NO_RESOURCES)?;
        let blocks = blocks?;

        let time_lost = Cell::default();
        let nodes = stream::iter(blocks.chunk_by(|a, b| a.at.node == b.at.node));
        let reads = nodes.map(|blocks| self.read_node(request.index.fabric(), blocks, &time_lost));
        let readings: Vec<_> = reads.buffer_unordered(NODES_AT_ONCE).collect().await;

        let began = std::time::Instant::now();
        self.kept.extend(readings.into_iter().flatten());
        let found = blocks.iter().filter_map(|block| R::decode(self.kept.get(block)?.as_ref()?).ok());
        let answer = request.reply_with_matching(&records::matcher_without_lid::<R>(&request)?, found);
        self.term.handles.give_way(began.elapsed()).await;
        answer
    }

    /// Reads those of one node's blocks that are not kept. After a timeout the node is left alone.
    async fn read_node(
        &self,
        fabric: &Fabric,
        blocks: &[TableBlock],
        time_lost: &Cell<Duration>,
    ) -> Vec<(TableBlock, Reading)> {
        let mut readings = Vec::new();
        let mut is_silent = false;
        for block in blocks.iter().filter(|block| !self.kept.contains_key(block)) {
            if is_silent {
                readings.push((*block, None));
                continue;
            }
            let began = Instant::now();
            let may_retry = time_lost.get() < TIMEOUT_BUDGET;
            let record = self.term.handles.driver.read_table_block(fabric, block, may_retry).await;
            if matches!(record, Err(RequestError::TimedOut)) {
                is_silent = true;
                time_lost.set(time_lost.get() + began.elapsed());
            }
            readings.push((*block, record.ok()));
        }
        readings
    }
}

/// The blocks whose LID, ports and number match the request.
fn asked_blocks<R: Attribute>(request: &Request, table: DeviceTable) -> Result<Vec<TableBlock>, Status> {
    let fabric = request.index.fabric();
    let matcher = Matcher::new(&request.record::<R>()?, request.mask.only(&RECORD_ID_BITS));
    let max_blocks = MAX_BLOCKS.min(request.max_records(R::SIZE));
    let mut record = vec![0; R::SIZE];
    let mut blocks = Vec::new();
    for end_port in records::asked_ports(request) {
        for port in records::ports_behind(fabric, end_port).iter().filter(|port| port.known) {
            for block in request.index.driver.table_blocks(fabric, PortRef::new(end_port.at.node, port.number), table) {
                record[..block.record_id.len()].copy_from_slice(&block.record_id);
                if matcher.matches(&record)
                    && (table != DeviceTable::OmniPath(Table::Cable) || is_asked_window(request, &record))
                {
                    blocks.push(block);
                }
            }
            if blocks.len() > max_blocks {
                return Err(Status::SA_NO_RESOURCES);
            }
        }
    }
    Ok(blocks)
}

/// A request for a module's memory names a range, which may take several records. Without one it means the upper page.
fn is_asked_window(request: &Request, record: &[u8]) -> bool {
    const LENGTH_BIT: u8 = 2;
    const ADDRESS_BIT: u8 = 4;
    let (Ok(wanted), Ok(window)) = (request.record::<opa::CableInfoRecord>(), opa::CableInfoRecord::decode(record))
    else {
        return false;
    };
    let first = request.mask.given(ADDRESS_BIT, wanted.address).unwrap_or(128);
    let last = first + u16::from(request.mask.given(LENGTH_BIT, wanted.length).unwrap_or(127));
    window.address <= last && first <= window.address + u16::from(window.length)
}
