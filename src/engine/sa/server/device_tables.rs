//! The records whose tables no sweep reads: they are read from the devices when asked for, and kept for a while.

use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use rustc_hash::FxHashMap;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use super::give_way;
use crate::engine::Context;
use crate::engine::agents::{Agents, Unanswered};
use crate::engine::sa::admin::view::View;
use crate::engine::sa::admin::{Request, records};
use crate::model::fabric::{Node, Port, PortRef};
use crate::types::Lid;
use crate::wire::ib::smp::{GuidInfo, PKeyTable, SlToVlTable, VlArbitrationTable};
use crate::wire::mad::Status;
use crate::wire::sa::{GuidInfoRecord, Mask, Matcher, PKeyTableRecord, SlToVlRecord, VlArbitrationRecord};
use crate::wire::{Attribute, Layout};

/// The most tables that one request may have us read, and that are kept.
const MOST_TABLES: usize = 131_072;
const KEPT_FOR: Duration = Duration::from_secs(60);
/// With two requests to each, this leaves most of the SMP window to a sweep.
const NODES_AT_ONCE: usize = 16;
/// The time that one request may lose to silent nodes before they get no retries.
const PATIENCE: Duration = Duration::from_secs(1);
/// In each of these records, the bytes before the table, and the bits of the mask after the LID's that are for them.
const ADDRESS: (usize, u64) = (8, 0b110);

/// A record that is a device's table behind its address.
trait DeviceRecord: Attribute + Copy + Send + 'static {
    type Table: Attribute;

    /// The records of one port, without their tables, each with the modifier that reads it.
    fn of(node: &Node, port: &Port, lid: Lid) -> Vec<(u32, Self)>;

    /// The table, if the snapshot has it.
    fn published(&self, _port: &Port) -> Option<Self::Table> {
        None
    }
}

/// The port number in a modifier. An adapter answers for the port that the SMP came in by.
fn number(node: &Node, port: &Port) -> u8 {
    if node.is_switch() { port.number } else { 0 }
}

impl DeviceRecord for SlToVlRecord {
    type Table = SlToVlTable;

    fn of(node: &Node, port: &Port, lid: Lid) -> Vec<(u32, Self)> {
        let (out_port, last) = (number(node, port), if node.is_switch() { node.info.num_ports } else { 0 });
        let record = |in_port| Self { lid, in_port, out_port, ..Self::default() };
        (0..=last).map(|in_port| (u32::from(in_port) << 8 | u32::from(out_port), record(in_port))).collect()
    }
}

impl DeviceRecord for VlArbitrationRecord {
    type Table = VlArbitrationTable;

    fn of(node: &Node, port: &Port, lid: Lid) -> Vec<(u32, Self)> {
        let blocks = |first: u8, entries: u8| first..first + entries.div_ceil(32).min(2);
        let blocks = blocks(1, port.info.vl_arbitration_low_cap).chain(blocks(3, port.info.vl_arbitration_high_cap));
        let record = |block| Self { lid, port: port.number, block, ..Self::default() };
        blocks.map(|block| (u32::from(block) << 16 | u32::from(number(node, port)), record(block))).collect()
    }
}

impl DeviceRecord for GuidInfoRecord {
    type Table = GuidInfo;

    fn of(node: &Node, port: &Port, lid: Lid) -> Vec<(u32, Self)> {
        let blocks = if number(node, port) == 0 { port.info.guid_cap.div_ceil(8) } else { 0 };
        (0..blocks).map(|block| (block.into(), Self { lid, block, ..Self::default() })).collect()
    }
}

impl DeviceRecord for PKeyTableRecord {
    type Table = PKeyTable;

    fn of(node: &Node, port: &Port, lid: Lid) -> Vec<(u32, Self)> {
        let external = number(node, port);
        let keys = if external == 0 { node.info.partition_cap } else { node.switch_info.partition_enforcement_cap };
        let record = |block| Self { lid, block, port: port.number, ..Self::default() };
        let blocks = 0..keys.div_ceil(PKeyTable::KEYS as u16);
        blocks.map(|block| (PKeyTable::modifier(external, block.into()), record(block))).collect()
    }

    fn published(&self, port: &Port) -> Option<PKeyTable> {
        let keys = port.pkeys.as_ref()?.chunks(PKeyTable::KEYS).nth(self.block.into())?;
        Some(PKeyTable { pkeys: std::array::from_fn(|i| keys.get(i).copied().unwrap_or_default()) })
    }
}

pub struct Reader {
    cx: Arc<Context>,
    /// By port, attribute and modifier. None is a table that the device does not give.
    kept: FxHashMap<(PortRef, u16, u32), Option<Vec<u8>>>,
    /// The view that `kept` belongs to, and its first reading.
    since: (Weak<View>, Instant),
}

impl Reader {
    pub fn new(cx: &Arc<Context>) -> Self {
        Self { cx: cx.clone(), kept: FxHashMap::default(), since: (Weak::new(), Instant::now()) }
    }

    pub async fn answer(&mut self, request: Request) -> Result<Vec<u8>, Status> {
        let view = Arc::downgrade(&request.view);
        if !self.since.0.ptr_eq(&view) || self.since.1.elapsed() >= KEPT_FOR || self.kept.len() > MOST_TABLES {
            (self.kept, self.since) = (FxHashMap::default(), (view, Instant::now()));
        }
        match request.header.attribute {
            SlToVlRecord::ID => self.read::<SlToVlRecord>(request).await,
            VlArbitrationRecord::ID => self.read::<VlArbitrationRecord>(request).await,
            GuidInfoRecord::ID => self.read::<GuidInfoRecord>(request).await,
            _ => self.read::<PKeyTableRecord>(request).await,
        }
    }

    async fn read<R: DeviceRecord>(&mut self, request: Request) -> Result<Vec<u8>, Status> {
        let listed = spawn_blocking(move || Ok((places::<R>(&request)?, request))).await;
        let (places, request) = listed.unwrap_or(Err(Status::SA_NO_RESOURCES))?;
        let (fabric, kept) = (request.view.fabric(), &self.kept);
        let agents = Agents::new(&self.cx.client, PATIENCE, Unanswered::default());
        let nodes = futures::stream::iter(places.chunk_by(|a, b| a.0.node == b.0.node)).map(async |places| {
            let mut tables = Vec::new();
            for &(at, modifier, record) in places.iter().filter(|it| !kept.contains_key(&(it.0, R::Table::ID, it.1))) {
                let table = match (record.published(&fabric[at]), fabric.route_to(at)) {
                    (None, Some(route)) => agents.get::<R::Table>(route, modifier).await.ok(),
                    (published, _) => published,
                };
                tables.push(((at, R::Table::ID, modifier), table.map(|table| table.to_bytes())));
            }
            tables
        });
        let tables: Vec<_> = nodes.buffer_unordered(NODES_AT_ONCE).collect().await;

        let began = std::time::Instant::now();
        self.kept.extend(tables.into_iter().flatten());
        let whole = places.iter().filter_map(|&(at, modifier, record)| {
            let table = self.kept.get(&(at, R::Table::ID, modifier))?.as_ref()?;
            R::decode(&[&record.to_bytes()[..ADDRESS.0], table].concat()).ok()
        });
        let reply = request.all(&records::matcher::<R>(&request)?, whole);
        give_way(&self.cx, began.elapsed()).await;
        reply
    }
}

/// The tables whose addresses match.
fn places<R: DeviceRecord>(request: &Request) -> Result<Vec<(PortRef, u32, R)>, Status> {
    let (fabric, mut bytes) = (request.view.fabric(), vec![0; R::SIZE]);
    let matcher = Matcher::new(&request.record::<R>()?, Mask(request.mask.0 & ADDRESS.1));
    let all = records::ends(request).flat_map(|end| {
        let ports = records::ports(fabric, end).iter().filter(|port| port.known);
        ports.flat_map(|port| {
            let at = PortRef::new(end.at.node, port.number);
            R::of(&fabric[at.node], port, end.lid).into_iter().map(move |(modifier, record)| (at, modifier, record))
        })
    });
    let matching = all.filter(|(.., record)| {
        record.encode(&mut bytes);
        matcher.matches(&bytes)
    });
    let most = MOST_TABLES.min(request.room(R::SIZE).max(1));
    Some(matching.take(most + 1).collect::<Vec<_>>())
        .filter(|places| places.len() <= most)
        .ok_or(Status::SA_NO_RESOURCES)
}
