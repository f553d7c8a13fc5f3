//! `cables.records`: each port's cable and trend, kept across restarts. docs/stored-formats.md describes it.

use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::record::Record;
use super::store::Store;
use crate::model::phy::{ModuleId, PortPhy, Stretch, Trend, Unavailable, unix_seconds};
use crate::types::phy::FecMode;
use crate::types::{Guid, PortId};

pub const FILE: &str = "cables.records";
const MAGIC: &[u8] = b"fabtop cables\n";
const VERSION: u8 = 1;
/// Twice what the largest subnet takes.
const MOST_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct StoredPort {
    guid: u64,
    port: u8,
    /// All times are seconds since 1970.
    seen_at: u32,
    judged_from: u32,
    module_since: u32,
    /// As PDDR codes it.
    fec: Option<u16>,
    /// Vendor, part and serial number.
    module: Option<[String; 3]>,
    trend: Vec<StoredStretch>,
}

#[derive(Serialize, Deserialize)]
struct StoredStretch {
    start: u32,
    end: u32,
    seconds: f32,
    bits: f32,
    /// Raw, effective and symbol errors, and codewords near the limit of FEC.
    errors: [f32; 4],
}

#[derive(Default)]
pub struct Saved {
    pub store: Store,
    pub ledger: Ledger,
}

pub fn pack(store: &Store, ledger: &Ledger) -> Option<Vec<u8>> {
    let stored_stretch =
        |Stretch { start, end, seconds, bits, errors }| StoredStretch { start, end, seconds, bits, errors };
    let start = [MAGIC, &[VERSION]].concat();
    let info = FrameInfo::new().content_checksum(true).block_size(BlockSize::Max64KB);
    let mut out = BufWriter::new(FrameEncoder::with_frame_info(info, start));
    // A list is its length and then its items. Writing them one by one keeps them from being in memory all at once.
    out.write_all(&postcard::to_stdvec(&store.ports().count()).ok()?).ok()?;
    for (port, record) in store.ports() {
        let phy = record.phy();
        let module = ledger.last_in(port).map(|id| [&id.vendor, &id.part, &id.serial].map(|name| name.raw().into()));
        let stored = StoredPort {
            guid: port.guid.0,
            port: port.port,
            seen_at: store.seen_at(port.guid).or(phy.read_at).map_or(0, unix_seconds),
            judged_from: phy.judged_from,
            module_since: phy.module_since,
            fec: phy.link.fec.ok().map(|fec| fec.0),
            module,
            trend: phy.trend.0.into_iter().map(stored_stretch).collect(),
        };
        out.write_all(&postcard::to_stdvec(&stored).ok()?).ok()?;
    }
    out.into_inner().ok()?.finish().ok()
}

pub fn read(file: &Path) -> Result<Saved, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)
        .and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
        .map_err(|why| why.to_string())?;
    let packed = match bytes.strip_prefix(MAGIC) {
        Some([VERSION, packed @ ..]) => packed,
        Some([version, ..]) => return Err(format!("format {version} is from a newer fabtop")),
        _ => return Err("damaged: it does not start as such a file does".into()),
    };
    let mut plain = Vec::new();
    FrameDecoder::new(packed).take(MOST_BYTES).read_to_end(&mut plain).map_err(|why| format!("damaged: {why}"))?;
    let damaged = |why: postcard::Error| format!("damaged: {why}");
    let (count, mut unread): (usize, _) = postcard::take_from_bytes(&plain).map_err(damaged)?;

    let mut saved = Saved::default();
    for _ in 0..count {
        let (stored, rest): (StoredPort, _) = postcard::take_from_bytes(unread).map_err(damaged)?;
        unread = rest;
        let port = PortId { guid: Guid(stored.guid), port: stored.port };
        let trend =
            stored.trend.into_iter().map(stretch).collect::<Option<_>>().ok_or("damaged: a count is no number")?;
        let mut phy = PortPhy::unavailable(Unavailable::NotRead);
        phy.trend = Trend(trend);
        phy.judged_from = stored.judged_from;
        phy.module_since = stored.module_since;
        phy.link.fec = stored.fec.map(FecMode).ok_or(Unavailable::NotRead);
        saved.store.insert(port, Record::restored(phy));
        saved.store.note_seen(port.guid, SystemTime::UNIX_EPOCH + Duration::from_secs(stored.seen_at.into()));
        if let Some([vendor, part, serial]) = stored.module {
            let module = ModuleId { vendor: vendor.into(), part: part.into(), serial: serial.into() };
            saved.ledger.note(port, None, &module, |_| true);
        }
    }
    Ok(saved)
}

fn stretch(StoredStretch { start, end, seconds, bits, errors }: StoredStretch) -> Option<Stretch> {
    let is_count = |figure: f32| figure.is_finite() && figure >= 0.0;
    errors.into_iter().chain([seconds, bits]).all(is_count).then_some(Stretch { start, end, seconds, bits, errors })
}
