//! One record: what it points to on the fabric, and all of its fields.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::api::fields::{Field, Kind};
use crate::api::sa::Records;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Gid, Guid, Lid, PortId, PortNumber};
use crate::ui::cells;
use crate::ui::context::Context;
use crate::ui::convert::to_cells;
use crate::ui::keys::{Binding, bind};
use crate::ui::state::State;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, lines, popup, unpadded, wrap_after};

const WIDTH: u16 = 74;
/// How far above its node's GUID a port's is looked for.
const MAX_PORT_GUID_OFFSET: u64 = 4;

/// The port whose LID a field holds.
fn at_lid(field: &Field, row: &[u8], fabric: &Fabric) -> Option<PortRef> {
    // Other fields of that kind hold a bound, such as the top of a forwarding table.
    let is_address = field.kind == Kind::Lid && field.name.ends_with("lid");
    if !is_address {
        return None;
    }
    fabric.port_at(Lid(field.code(row).try_into().ok()?))
}

/// The subnet prefix and the GUID in a field that holds a GID.
fn gid_halves(field: &Field, row: &[u8]) -> Option<(u64, Guid)> {
    if field.kind != Kind::Gid {
        return None;
    }
    let lower_half = Field { offset: field.offset + 64, bits: 64, ..*field };
    Some((field.code(row), Guid(lower_half.code(row))))
}

/// The port whose GID a field holds.
fn at_gid(field: &Field, row: &[u8], fabric: &Fabric) -> Option<PortRef> {
    let (_, guid) = gid_halves(field, row)?;
    if guid == Guid(0) {
        return None;
    }
    // Vendors number a port's GUID just above its node's. That finds it without a pass over the fabric.
    (0..=MAX_PORT_GUID_OFFSET).find_map(|offset| {
        let node = fabric.node_id(Guid(guid.0.checked_sub(offset)?))?;
        let port = fabric[node].ports.iter().find(|port| port.guid == guid)?;
        Some(PortRef::new(node, port.number))
    })
}

/// The name of the node that a field addresses, unless the record shows it in another field.
pub fn name(records: &Records, field: &Field, row: &[u8], fabric: &Fabric) -> Option<String> {
    if records.record.field("description").is_some() {
        return None;
    }
    let at = match at_lid(field, row, fabric) {
        Some(at) => at,
        // A path has each end's LID as well as its GID.
        None if records.record.field("slid").is_some() => return None,
        None => at_gid(field, row, fabric)?,
    };
    Some(cells::name(&fabric[at.node]))
}

/// The port that a record is about. For a path that is where it leads.
pub fn port(records: &Records, row: &[u8], fabric: &Fabric) -> Option<PortId> {
    let address = |field| at_lid(field, row, fabric).or_else(|| at_gid(field, row, fabric));
    let end = fabric.id(records.fields().find_map(address)?);
    // A switch's LID is that of its port 0. Another field may say which of its ports is meant.
    if end.port == 0
        && let Some(field) = ["port", "from_port", "out_port"].into_iter().find_map(|name| records.record.field(name))
        && let Ok(port) = PortNumber::try_from(field.code(row))
        && fabric.find(PortId { port, ..end }).is_some()
    {
        return Some(PortId { port, ..end });
    }
    Some(end)
}

/// The multicast group that a record is about.
pub fn group(records: &Records, row: &[u8]) -> Option<Gid> {
    let (prefix, low_bits) = gid_halves(records.record.field("mgid")?, row)?;
    Some(Gid::new(prefix, low_bits))
}

/// Every field, with long values wrapped.
pub fn describe(records: &Records, row: &[u8], state: &State, width: u16) -> Vec<Line<'static>> {
    let widest = records.fields().map(|field| field.name.len()).max().unwrap_or(0) + 2;
    let mut all = Vec::new();
    for field in records.fields() {
        let name = name(records, field, row, &state.fabric).map(|name| format!("  {name}")).unwrap_or_default();
        let value = format!("{} {name}", field.value(row));
        let label = Span::styled(format!("{:widest$}", field.name), state.theme.dim);
        all.extend(wrap_after(label, &value, width.saturating_sub(to_cells(widest)), state.theme.text));
    }
    all
}

pub struct RecordPage {
    /// It holds the one record.
    records: Records,
    cursor: Cursor,
}

impl RecordPage {
    pub fn new(all: &Records, row: &[u8]) -> Self {
        Self { records: Records::new(all.record, [row].into_iter()), cursor: Cursor::default() }
    }
}

#[derive(Clone, Copy)]
pub enum Key {
    Copy,
    Close,
}

impl Keys for RecordPage {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Copy, &["y"], "copy", "Copy the record"),
        bind(Key::Close, &["esc", "enter", "q"], "close", "Close the record"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        if matches!(key, Key::Copy) {
            let lines = describe(&self.records, self.records.row(0), &cx.state, u16::MAX);
            cx.copy(lines.iter().map(Line::to_string).collect::<Vec<_>>().join("\n"));
        }
        cx.close_dialog();
    }
}

impl View for RecordPage {
    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let all = describe(&self.records, self.records.row(0), state, WIDTH.min(area.width.saturating_sub(4)));
        let mut area = popup(frame, area, &state.theme, self.records.record.aliases[1], (WIDTH, all.len()));
        let top = self.cursor.scroll(unpadded(area), all.len()).start;
        self.cursor.scrollbar(frame, &state.theme, all.len());
        lines(frame, &mut area, all.into_iter().skip(top));
    }
}
