//! The table of events. Its columns are plain text, which other programs can query.

use rusqlite::{Connection, Params, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::stored::blob;
use crate::api::history::ReadEvents;
use crate::engine::counters::timeline::{Moment, from_unix_micros, unix_micros};
use crate::engine::health::link_events::action_started;
use crate::model::event::{Action, Event, EventKind, Fact, HistoryError, Level};
use crate::types::{Guid, PortId};

/// An event as the table holds it.
pub struct EventRow {
    /// None for a new event.
    pub id: Option<i64>,
    pub moment: Moment,
    pub time: i64,
    pub level: String,
    pub kind: String,
    pub message: String,
    pub ports: Vec<EventPort>,
    /// The action that it announces.
    pub action: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct EventPort {
    pub guid: Guid,
    pub port: u8,
}

/// An event read back. Its fact is [`Fact::Recorded`].
#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub event: Event,
    /// On the history's timeline.
    pub moment: Moment,
    /// The action that it announces. By this, a link that an operator took down is told from one that failed.
    pub action: Option<Action>,
}

impl EventRow {
    pub fn new(event: &Event, moment: Moment) -> Self {
        Self {
            id: None,
            moment,
            time: unix_micros(event.time),
            level: name_of(event.level),
            kind: name_of(event.kind),
            message: event.message(),
            ports: event.ports.iter().map(|id| EventPort { guid: id.guid, port: id.port }).collect(),
            action: action_started(event).map(name_of),
        }
    }

    pub fn insert(&self, db: &Connection) -> Result<(), HistoryError> {
        let Self { id, moment, time, level, kind, message, ports, action } = self;
        let ports_json = serde_json::to_string(ports).map_err(std::io::Error::from)?;
        let mut insert = db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
        let id = insert.insert(params![id, time, level, kind, message, ports_json, moment.0, action])?;
        for port in ports {
            let mut insert = db.prepare_cached("INSERT OR IGNORE INTO event_ports VALUES (?, ?, ?)")?;
            insert.execute(params![port.guid.0.cast_signed(), port.port, id])?;
        }
        Ok(())
    }
}

/// A level, kind or action is stored by the name that it has in JSON.
fn name_of(value: impl Serialize) -> String {
    json!(value).as_str().unwrap_or_default().into()
}

fn from_name<T: DeserializeOwned>(name: String) -> Option<T> {
    serde_json::from_value(name.into()).ok()
}

pub fn last_id(db: &Connection) -> rusqlite::Result<i64> {
    db.query_row("SELECT coalesce(max(id), 0) FROM events", [], |row| row.get(0))
}

/// The latest events up to the one with this id, oldest first.
pub fn up_to(db: &Connection, last_id: i64, limit: usize) -> Result<Vec<StoredEvent>, HistoryError> {
    select(db, "id <= ?2", params![sql_limit(limit), last_id])
}

/// In the order in which they happened, whatever the clock showed.
pub fn matching(db: &Connection, filter: &ReadEvents) -> Result<Vec<StoredEvent>, HistoryError> {
    let start = unix_micros(filter.span.start);
    let end = unix_micros(filter.span.end);
    let kinds = json!(filter.kinds).to_string();
    let by_span_and_kind = "time >= ?2 AND time < ?3 AND (?4 = '[]' OR kind IN (SELECT value FROM json_each(?4)))";
    if filter.ports.is_empty() && filter.nodes.is_empty() {
        return select(db, by_span_and_kind, params![sql_limit(filter.limit), start, end, kinds]);
    }

    // Each place is a GUID with its lowest and its highest port.
    let ports = filter.ports.iter().map(|id| (id.guid.0.cast_signed(), id.port, id.port));
    let nodes = filter.nodes.iter().map(|guid| (guid.0.cast_signed(), 0, u8::MAX));
    let places = json!(ports.chain(nodes).collect::<Vec<_>>()).to_string();
    let condition = format!(
        "{by_span_and_kind} AND id IN (
            SELECT event FROM json_each(?5) AS place CROSS JOIN event_ports
            WHERE guid = place.value ->> 0 AND port BETWEEN place.value ->> 1 AND place.value ->> 2
        )"
    );
    select(db, &condition, params![sql_limit(filter.limit), start, end, kinds, places])
}

fn sql_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

/// The first parameter is the limit.
fn select(db: &Connection, condition: &str, parameters: impl Params) -> Result<Vec<StoredEvent>, HistoryError> {
    let mut select = db.prepare_cached(&format!(
        "SELECT id, time, level, kind, message, ports, moment, action FROM events
         WHERE {condition} ORDER BY id DESC LIMIT ?1"
    ))?;
    let mut rows = select.query(parameters)?;
    let mut events = Vec::new();
    while let Some(row) = rows.next()? {
        let ports: Vec<EventPort> = serde_json::from_str(&row.get::<_, String>(5)?).map_err(blob::damaged)?;
        let event = Event {
            sequence: row.get::<_, i64>(0)?.cast_unsigned(),
            time: from_unix_micros(row.get(1)?),
            // A newer fabtop may know more levels and kinds, and its sentence is still worth showing.
            level: from_name(row.get(2)?).unwrap_or(Level::Info),
            kind: from_name(row.get(3)?).unwrap_or(EventKind::History),
            fact: Fact::Recorded(row.get(4)?),
            ports: ports.iter().map(|it| PortId { guid: it.guid, port: it.port }).collect(),
        };
        let action = row.get::<_, Option<String>>(7)?.and_then(from_name);
        events.push(StoredEvent { event, moment: Moment(row.get(6)?), action });
    }
    events.reverse();
    Ok(events)
}
