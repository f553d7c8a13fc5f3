//! The blobs of format 1, as fabtop 0.1.0 wrote them, and what each becomes in format 2. Nothing here may change
//! when the engine does.

use std::time::Duration;

use serde::Deserialize;

use super::stored::blob;
use super::stored::heading::{self, Heading};
use super::stored::ports::{Cell, PortRow, flag};
use super::stored::topology::{self, NameOrCode};
use crate::engine::counters::timeline::{Moment, micros};
use crate::model::counter::{Counter, PerCounter};
use crate::model::event::HistoryError;
use crate::types::Guid;

/// The counters in the order of the stored arrays. The first 13 count faults.
const COUNTERS: [&str; 22] = [
    "SymbolErrorCounter",
    "LinkErrorRecoveryCounter",
    "LinkDownedCounter",
    "PortRcvErrors",
    "PortRcvRemotePhysicalErrors",
    "PortRcvSwitchRelayErrors",
    "PortXmitDiscards",
    "PortXmitConstraintErrors",
    "PortRcvConstraintErrors",
    "LocalLinkIntegrityErrors",
    "ExcessiveBufferOverrunErrors",
    "QP1Dropped",
    "VL15Dropped",
    "PortXmitWait",
    "PortXmitData",
    "PortRcvData",
    "PortXmitPkts",
    "PortRcvPkts",
    "PortUnicastXmitPkts",
    "PortUnicastRcvPkts",
    "PortMulticastXmitPkts",
    "PortMulticastRcvPkts",
];
/// The places in [`COUNTERS`] of those that [`PortCounters::unrated`] is about.
const CHARTED: [usize; 3] = [14, 15, 13];

/// One port of a shard, in postcard's format. Times are microseconds since 1970.
#[derive(Deserialize)]
pub struct PortCounters {
    pub guid: u64,
    pub port: u8,
    /// Numbered as the statuses of format 2 are.
    freshness: u8,
    misses: u8,
    /// Each a bit for each counter.
    supported: u32,
    wide: u32,
    rated: u32,
    first_read_at: Option<u64>,
    read_at: Option<u64>,
    cleared_at: Option<u64>,
    unrated: [u16; 3],
    values: [u64; 22],
    /// By how much each total exceeds its value.
    carried: [u64; 22],
    rates: [f32; 22],
    /// The fault counters' totals at each rise.
    faults: Vec<(u64, [u64; 13])>,
}

pub fn unpack_shard(blob: &[u8]) -> Result<Vec<PortCounters>, HistoryError> {
    postcard::from_bytes(&blob::decompress(blob)?).map_err(blob::damaged)
}

/// In the order of the ports.
pub fn to_rows(mut ports: Vec<PortCounters>) -> impl Iterator<Item = PortRow> {
    ports.sort_unstable_by_key(|port| (port.guid, port.port));
    let counters = COUNTERS.map(Counter::from_name);
    ports.into_iter().map(move |port| port.to_row(&counters))
}

impl PortCounters {
    fn to_row(&self, counters: &[Option<Counter>; 22]) -> PortRow {
        let moment = |micros: u64| Moment(micros.cast_signed());
        let mut row = PortRow {
            port: crate::types::PortId { guid: Guid(self.guid), port: self.port },
            status: self.freshness,
            misses: self.misses,
            inherited: false,
            wait_tick: None,
            link_quality: None,
            first_read_at: self.first_read_at.map(moment),
            read_at: self.read_at.map(moment),
            cleared_at: self.cleared_at.map(moment),
            counters: PerCounter::default(),
            checkpoints: self.faults.iter().map(|&(at, _)| (moment(at), PerCounter::default())).collect(),
        };
        for (index, &counter) in counters.iter().enumerate() {
            let Some(counter) = counter else { continue };
            let cell = self.cell(index);
            row.counters[counter] = cell;
            for ((_, rises), (_, totals)) in row.checkpoints.iter_mut().zip(&self.faults) {
                rises[counter] = totals.get(index).map_or(0, |&then| cell.total.saturating_sub(then));
            }
        }
        row
    }

    fn cell(&self, index: usize) -> Cell {
        let value = self.values[index];
        let total = value.wrapping_add(self.carried[index]);
        let mut cell = Cell { value, total, run_total: total, ..Cell::default() };
        for (set, flag) in [(self.supported, flag::SUPPORTED), (self.wide, flag::WIDE), (self.rated, flag::HAS_RATE)] {
            if set & (1 << index) != 0 {
                cell.flags |= flag;
            }
        }
        if cell.flags & flag::HAS_RATE != 0 {
            cell.rate = self.rates[index];
        }
        if let Some(place) = CHARTED.iter().position(|&charted| charted == index) {
            cell.unrated = self.unrated[place];
        }
        cell
    }
}

/// Format 1 has no column for it. It logged an action as `USER: ACTION CABLE` when it started, and as
/// `ACTION: RESULT` when it was over.
pub fn action_started(kind: &str, message: &str) -> Option<String> {
    const ACTIONS: [&str; 5] = ["reset", "disable", "enable", "clear", "release"];
    let (user, rest) = message.split_once(": ")?;
    let (action, _cable) = rest.split_once(' ')?;
    (kind == "action" && ACTIONS.contains(&action) && !ACTIONS.contains(&user)).then(|| action.into())
}

#[derive(Clone, Copy, Deserialize)]
struct PortId {
    guid: Guid,
    port: u8,
}

impl From<PortId> for topology::PortId {
    fn from(id: PortId) -> Self {
        (id.guid.0, id.port)
    }
}

#[derive(Clone, Copy, Deserialize)]
struct PortRef {
    node: usize,
    number: u8,
}

/// How serde writes a `Duration`, and under the other names a `SystemTime`.
#[derive(Clone, Copy, Deserialize)]
struct Time {
    #[serde(alias = "secs_since_epoch")]
    secs: u32,
    #[serde(alias = "nanos_since_epoch")]
    nanos: u32,
}

impl Time {
    fn duration(self) -> Duration {
        Duration::new(self.secs.into(), self.nanos)
    }

    fn micros(self) -> i64 {
        micros(self.duration())
    }
}

#[derive(Deserialize)]
struct RecordHeading {
    round: u64,
    round_took: Time,
    packet_rate: u32,
    packet_cap: Option<u32>,
    circumstances: Circumstances,
}

#[derive(Deserialize)]
struct Circumstances {
    managing: bool,
    warnings: Vec<Warning>,
    memory: Memory,
}

#[derive(Deserialize)]
struct Warning {
    kind: String,
    message: String,
    ports: Vec<PortId>,
}

#[derive(Deserialize)]
struct Memory {
    inactive: Vec<(PortId, Time)>,
    switches: Vec<Guid>,
}

pub fn convert_heading(blob: &[u8]) -> Result<Vec<u8>, HistoryError> {
    let old: RecordHeading = blob::from_json(blob)?;
    let Circumstances { managing, warnings, memory } = old.circumstances;
    let warning = |old: Warning| heading::Warning {
        kind: old.kind,
        message: old.message,
        ports: old.ports.into_iter().map(Into::into).collect(),
    };
    Ok(blob::to_json(&Heading {
        round: old.round,
        round_micros: old.round_took.micros().cast_unsigned(),
        packet_rate: old.packet_rate,
        unsteady: Vec::new(),
        first_run: true,
        physical: Vec::new(),
        packet_cap: old.packet_cap,
        managing,
        warnings: warnings.into_iter().map(warning).collect(),
        inactive: memory.inactive.into_iter().map(|(port, since)| (port.into(), since.micros())).collect(),
        switches: memory.switches.into_iter().map(|guid| guid.0).collect(),
    })?)
}

#[derive(Deserialize)]
struct Topology {
    nodes: Vec<Node>,
    local: PortRef,
    from_sa: bool,
    managers: Vec<Manager>,
    gaps: Vec<Gap>,
    duplicates: Vec<Duplicate>,
}

#[derive(Deserialize)]
struct Manager {
    port: PortId,
    port_guid: Guid,
    lid: u32,
    priority: u8,
    state: u8,
    activity: u32,
    foreign_key: bool,
}

#[derive(Deserialize)]
struct Gap {
    port: PortId,
    why: String,
}

#[derive(Deserialize)]
struct Duplicate {
    guid: Guid,
    first: PortId,
    second: PortId,
}

#[derive(Deserialize)]
struct Node {
    guid: Guid,
    kind: u8,
    name: String,
    description: String,
    system_guid: Guid,
    vendor_id: u32,
    device_id: u16,
    internal: bool,
    enhanced_port0: bool,
    stale: bool,
    ports: Vec<Port>,
}

#[derive(Deserialize)]
struct Port {
    known: bool,
    guid: Guid,
    lid: u32,
    lmc: u8,
    state: u8,
    physical_state: u8,
    rate: Option<Rate>,
    abilities: Abilities,
    mtu_bytes: Option<u16>,
    peer: Option<PortRef>,
    lost: Option<LostPeer>,
    excluded: Option<Exclusion>,
}

#[derive(Deserialize)]
struct Rate {
    width: Variant,
    speed: Variant,
}

/// Such as `"X4"`, `"Hdr"` or `{"Unknown": 32}`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Variant {
    Named(String),
    Unknown {
        #[serde(rename = "Unknown")]
        code: u16,
    },
}

impl Variant {
    fn convert(&self, rename: impl FnOnce(&str) -> String) -> NameOrCode {
        match self {
            Self::Named(name) => NameOrCode::Name(rename(name)),
            Self::Unknown { code } => NameOrCode::Code(*code),
        }
    }
}

#[derive(Deserialize)]
struct Abilities {
    widths: u8,
    speeds: u16,
    fdr10: bool,
}

#[derive(Deserialize)]
struct LostPeer {
    port: PortId,
    name: String,
    since: Time,
}

#[derive(Deserialize)]
struct Exclusion {
    until: Option<Time>,
    reason: String,
}

pub fn convert_topology(blob: &[u8]) -> Result<Vec<u8>, HistoryError> {
    let old: Topology = blob::from_json(blob)?;
    let manager = |old: Manager| topology::Manager {
        port: old.port.into(),
        port_guid: old.port_guid.0,
        lid: old.lid,
        priority: old.priority,
        state: old.state,
        activity: old.activity,
        foreign_key: old.foreign_key,
    };
    let gap = |old: Gap| topology::Gap { port: old.port.into(), why: old.why };
    let duplicate =
        |old: Duplicate| topology::Duplicate { guid: old.guid.0, first: old.first.into(), second: old.second.into() };
    let subnet = topology::Subnet {
        local: (old.local.node, old.local.number),
        from_sa: old.from_sa,
        managers: old.managers.into_iter().map(manager).collect(),
        gaps: old.gaps.into_iter().map(gap).collect(),
        duplicates: old.duplicates.into_iter().map(duplicate).collect(),
        lost_cables: Vec::new(),
    };
    Ok(topology::pack(&subnet, old.nodes.into_iter().map(convert_node))?)
}

fn convert_node(old: Node) -> topology::Node {
    topology::Node {
        guid: old.guid.0,
        kind: old.kind,
        name: old.name,
        description: old.description,
        system_guid: old.system_guid.0,
        vendor_id: old.vendor_id,
        device_id: old.device_id,
        internal: old.internal,
        enhanced_port0: old.enhanced_port0,
        stale: old.stale,
        ports: old.ports.into_iter().map(convert_port).collect(),
    }
}

fn convert_port(old: Port) -> topology::Port {
    topology::Port {
        known: old.known,
        guid: old.guid.0,
        lid: old.lid,
        lmc: old.lmc,
        state: old.state,
        physical_state: old.physical_state,
        width: old.rate.as_ref().map(|rate| rate.width.convert(|name| format!("{}x", name.trim_start_matches('X')))),
        speed: old.rate.as_ref().map(|rate| rate.speed.convert(str::to_uppercase)),
        widths: old.abilities.widths,
        speeds: old.abilities.speeds,
        fdr10: old.abilities.fdr10,
        mtu_bytes: old.mtu_bytes,
        peer: old.peer.map(|peer| (peer.node, peer.number)),
        lost: old.lost.map(|it| topology::LostPeer { port: it.port.into(), name: it.name, since: it.since.duration() }),
        excluded: old.excluded.map(|it| topology::Exclusion { until: it.until.map(Time::duration), reason: it.reason }),
        drained: false,
        link: None,
        still_needed: false,
    }
}
