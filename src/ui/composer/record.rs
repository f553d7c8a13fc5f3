//! One record: what it points to on the fabric, and all of its fields.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::api::sa::Records;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Gid, Guid, Lid, PortId};
use crate::ui::cells;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::scene::Scene;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Cursor, lines, popup, unpadded, wrap};
use crate::wire::field::{Field, Kind};
use crate::wire::sa::{McMemberRecord, NodeRecord};
use crate::wire::{Layout, bits};

const WIDTH: u16 = 74;

/// The port whose LID a field holds.
fn at_lid(field: &Field, row: &[u8], fabric: &Fabric) -> Option<PortRef> {
    let is_address = field.kind == Kind::Lid && field.name.ends_with("lid");
    fabric.port_at(Lid(field.code(row) as u32)).filter(|_| is_address)
}

/// The port whose GID a field holds.
fn at_gid(field: &Field, row: &[u8], fabric: &Fabric) -> Option<PortRef> {
    let guid = (field.kind == Kind::Gid).then(|| Guid(bits::read(row, field.offset + 64, 64)))?;
    // A port's GUID lies just above its node's. That finds it without a pass over the fabric.
    let nodes = (0..=4).filter_map(|below| fabric.node_id(Guid(guid.0.checked_sub(below)?)));
    let mut ports = nodes.flat_map(|node| fabric[node].ports.iter().map(move |port| PortRef::new(node, port.number)));
    ports.find(|&at| guid != Guid(0) && fabric[at].guid == guid)
}

/// The name of the node that a field addresses, unless the record shows it in another field.
pub fn name(records: &Records, field: &Field, row: &[u8], fabric: &Fabric) -> Option<String> {
    let by_gid = || at_gid(field, row, fabric).filter(|_| records.record.field("slid").is_none());
    let at = at_lid(field, row, fabric).or_else(by_gid).filter(|_| !records.record.is::<NodeRecord>())?;
    Some(cells::name(&fabric[at.node]))
}

/// The port that a record is about. For a path that is where it leads.
pub fn port(records: &Records, row: &[u8], fabric: &Fabric) -> Option<PortId> {
    let address = |field| at_lid(field, row, fabric).or_else(|| at_gid(field, row, fabric));
    let end = fabric.id(records.fields().find_map(address)?);
    let number = ["port", "from_port", "out_port"].into_iter().find_map(|name| records.record.field(name));
    let numbered = number.map(|field| PortId { port: field.code(row) as u8, ..end });
    Some(numbered.filter(|&id| end.port == 0 && fabric.find(id).is_some()).unwrap_or(end))
}

pub fn group(records: &Records, row: &[u8]) -> Option<Gid> {
    Some(McMemberRecord::decode(row).ok().filter(|_| records.record.is::<McMemberRecord>())?.mgid)
}

/// Every field, with long values wrapped.
pub fn describe(records: &Records, row: &[u8], scene: &Scene, width: u16) -> Vec<Line<'static>> {
    let widest = records.fields().map(|field| field.name.len()).max().unwrap_or(0) + 2;
    let mut all = Vec::new();
    for field in records.fields() {
        let name = name(records, field, row, &scene.fabric).map(|name| format!("  {name}")).unwrap_or_default();
        let value = format!("{} {name}", field.value(row));
        for (i, mut line) in wrap(&value, width.saturating_sub(widest as u16), scene.theme.text).into_iter().enumerate()
        {
            line.spans
                .insert(0, Span::styled(format!("{:widest$}", if i == 0 { field.name } else { "" }), scene.theme.dim));
            all.push(line);
        }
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
            let lines = describe(&self.records, self.records.row(0), &cx.scene, u16::MAX);
            cx.copy(lines.iter().map(Line::to_string).collect::<Vec<_>>().join("\n"));
        }
        cx.close_dialog();
    }
}

impl View for RecordPage {
    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let all = describe(&self.records, self.records.row(0), scene, WIDTH.min(area.width.saturating_sub(4)));
        let mut area = popup(frame, area, &scene.theme, self.records.record.aliases[1], (WIDTH, all.len()));
        let top = self.cursor.scroll(unpadded(area), all.len()).start;
        self.cursor.scrollbar(frame, &scene.theme, all.len());
        lines(frame, &mut area, all.into_iter().skip(top));
    }
}
