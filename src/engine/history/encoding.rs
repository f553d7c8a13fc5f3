//! What the database's blobs hold. Each is an LZ4 frame, whose checksum finds the damage that SQLite cannot see.

use std::borrow::Cow;
use std::io::{self, BufWriter, Read, Write};
use std::time::Duration;

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::archive::Trouble;
use crate::engine::counters::record::Kept;
use crate::engine::counters::{Record, Store};
use crate::engine::health::Circumstances;
use crate::model::fabric::{Duplicate, Fabric, Gap, Manager, Node, PortRef};
use crate::types::{Guid, PortId, PortNumber};

/// A chart reads one shard of many records, so a shard must be small however large the fabric.
const PORTS_PER_SHARD: usize = 512;

/// What a record holds besides the topology and the counters. It is stored as JSON.
#[derive(Serialize, Deserialize)]
pub struct Heading {
    pub round: u64,
    pub round_took: Duration,
    pub packet_rate: u32,
    pub packet_cap: Option<u32>,
    pub circumstances: Circumstances,
}

/// A snapshot less its indices. It is stored as JSON.
#[derive(Serialize, Deserialize)]
struct Topology<'a> {
    nodes: Vec<Cow<'a, Node>>,
    local: PortRef,
    from_sa: bool,
    managers: Vec<Manager>,
    gaps: Vec<Gap>,
    duplicates: Vec<Duplicate>,
}

/// Node GUID, port number and counters. It is stored in postcard's format.
type Shard = Vec<(u64, PortNumber, Kept)>;

fn pack(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Vec<u8>> {
    let info = FrameInfo::new().content_checksum(true).block_size(BlockSize::Max64KB);
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    write(&mut encoder)?;
    Ok(encoder.finish()?)
}

fn unpack(blob: &[u8]) -> Result<Vec<u8>, Trouble> {
    let mut bytes = Vec::new();
    FrameDecoder::new(blob).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

pub fn unreadable(why: impl ToString) -> Trouble {
    Trouble::Unreadable(why.to_string())
}

pub fn pack_json(value: &impl Serialize) -> io::Result<Vec<u8>> {
    pack(|out| {
        let mut out = BufWriter::new(out);
        serde_json::to_writer(&mut out, value)?;
        out.flush()
    })
}

pub fn unpack_json<T: DeserializeOwned>(blob: &[u8]) -> Result<T, Trouble> {
    serde_json::from_slice(&unpack(blob)?).map_err(unreadable)
}

pub fn pack_fabric(fabric: &Fabric) -> io::Result<Vec<u8>> {
    pack_json(&Topology {
        nodes: fabric.nodes().map(|(_, node)| Cow::Borrowed(node)).collect(),
        local: fabric.local,
        from_sa: fabric.from_sa,
        managers: fabric.managers.clone(),
        gaps: fabric.gaps.clone(),
        duplicates: fabric.duplicates.clone(),
    })
}

pub fn unpack_fabric(blob: &[u8]) -> Result<Fabric, Trouble> {
    let Topology { nodes, local, from_sa, managers, gaps, duplicates } = unpack_json(blob)?;
    let mut fabric = Fabric::new(nodes.into_iter().map(Cow::into_owned).collect(), local);
    (fabric.from_sa, fabric.managers, fabric.gaps, fabric.duplicates) = (from_sa, managers, gaps, duplicates);
    Ok(fabric)
}

/// GUIDs often rise in even steps, which the multiplication scatters.
pub fn shard_of(guid: Guid, shards: u32) -> u32 {
    (guid.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 % shards.max(1)
}

pub fn pack_counters(store: &Store) -> io::Result<Vec<Vec<u8>>> {
    let count = store.count().div_ceil(PORTS_PER_SHARD).max(1);
    let mut shards = vec![Vec::new(); count];
    store.guids().for_each(|guid| shards[shard_of(guid, count as u32) as usize].push(guid));
    let pack_shard = |guids: Vec<Guid>| {
        let ports = guids.into_iter().flat_map(|guid| store.of_node(guid));
        let shard: Shard = ports.map(|(port, record)| (port.guid.0, port.port, record.into())).collect();
        pack(|out| out.write_all(&postcard::to_stdvec(&shard).map_err(io::Error::other)?))
    };
    shards.into_iter().map(pack_shard).collect()
}

pub fn unpack_shard(blob: &[u8]) -> Result<impl Iterator<Item = (PortId, Record)> + use<>, Trouble> {
    let shard: Shard = postcard::from_bytes(&unpack(blob)?).map_err(unreadable)?;
    Ok(shard.into_iter().map(|(guid, port, kept)| (PortId { guid: Guid(guid), port }, kept.into())))
}
