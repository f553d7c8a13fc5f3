//! The adapters of the engine's host, their ports and GIDs, and what fabtop can do there.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::text::{Line, Span};

use super::parts::{Panes, WIDE, cable, facts, take_last_rows};
use crate::api::local::{Adapter, AdapterPort, Adapters, Host, LinkLayer};
use crate::types::name::printable;
use crate::types::{Lid, PortId, PortState};
use crate::ui::context::Context;
use crate::ui::convert::to_cells;
use crate::ui::counters::PortReadings;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, lines, padded, pane, placeholder, table, take_rows, wrap, wrap_after};

const PORTS: usize = 0;
const GIDS: usize = 1;
const COLUMNS: [Column; 9] = [
    Column::left("Port", 10).up_to(20),
    Column::left("Layer", 10),
    Column::left("State", 6),
    Column::left("Physical", 9).optional(1),
    Column::right("Rate", 8),
    Column::right("LID", 5),
    Column::right("SM LID", 6).optional(2),
    Column::left("Port GUID", 18).optional(3),
    Column::left("", 6),
];
/// The width of the labels in a port's details.
const LABEL_WIDTH: usize = 14;
/// The rows that a port's details keep when its cable is shown beneath them.
const DETAILS_HEIGHT: u16 = 12;

#[derive(Default)]
pub struct LocalView {
    host: Remote<Host>,
    panes: Panes<2>,
    readings: PortReadings,
}

fn ports(host: &Host) -> Vec<(&Adapter, &AdapterPort)> {
    host.adapters.iter().flat_map(|adapter| adapter.ports.iter().map(move |port| (adapter, port))).collect()
}

fn name((adapter, port): (&Adapter, &AdapterPort)) -> String {
    format!("{}:{}", adapter.name, port.number)
}

impl LocalView {
    fn why_empty(&self, state: &State) -> String {
        match (self.host.get(), self.host.failure()) {
            (_, Some(failure)) => format!("The adapters could not be read: {failure}\n\n`fabtop doctor` says more."),
            (Some(_), None) => state.why_no_fabric().unwrap_or("This host has no adapter now".into()),
            (None, None) => "Reading the adapters…".into(),
        }
    }
    fn selected(&self) -> Option<(&Adapter, &AdapterPort)> {
        ports(self.host.get()?).get(self.panes.cursors[PORTS].index()).copied()
    }
}

impl Keys for LocalView {
    type Action = ();
    const KEYS: &[Binding<()>] = &[bind((), &["→", "l"], "next list", "Go from the ports to the GIDs, or back")];

    fn act(&mut self, (): (), _: &mut Context) {
        self.panes.go(Motion::Right);
    }
}

impl View for LocalView {
    fn update(&mut self, cx: &mut Context) {
        let before = self.selected().map(name);
        if self.host.refresh(cx, || Adapters)
            && let Some(host) = self.host.get()
        {
            let ports = ports(host);
            let wanted = before.unwrap_or_else(|| host.in_use.to_string());
            self.panes.cursors[PORTS].follow(ports.len(), ports.iter().position(|&port| name(port) == wanted));
        }
        self.readings.watch(cx, cable::ends(&cx.state, self.port(&cx.state)), 2);
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        let theme = &state.theme;
        let ports = self.host.get().map(ports).unwrap_or_default();
        let host = match self.host.get() {
            Some(host) if !ports.is_empty() => host,
            _ => {
                let area = pane(frame, area, theme, "Adapters", "");
                return placeholder(frame, area, theme.dim, &self.why_empty(state));
            }
        };
        let mut height = usize::MAX;
        if !state.zoomed {
            let words = engine_lines(theme, host, area.width.saturating_sub(4));
            let place = take_last_rows(&mut area, words.len() + 2);
            let mut inside = padded(pane(frame, place, theme, &format!("fabtop on {}", host.in_use), ""));
            lines(frame, &mut inside, words);
            height = (ports.len() + 3).min(usize::from(area.height / 2));
        }
        let note = text::plural(host.adapters.len(), "adapter");
        let inside = self.panes.open(frame, take_rows(&mut area, height), theme, PORTS, &[(PORTS, "Ports")], &note);
        let cursor = &mut self.panes.cursors[PORTS];
        table(frame, inside, theme, &COLUMNS, cursor, ports.len(), |index| row(theme, host, ports[index]));

        let (adapter, port) = ports[self.panes.cursors[PORTS].index()];
        if area.height >= 2 * DETAILS_HEIGHT
            && let Some(own) = self.port(state)
            && own.port != 0
        {
            let height = usize::from(area.height - DETAILS_HEIGHT);
            cable::draw(frame, take_last_rows(&mut area, height), state, own, &self.readings);
        }
        let [about, gids] = if area.width >= WIDE {
            area.layout(&Layout::horizontal([Constraint::Fill(1); 2]))
        } else {
            area.layout(&Layout::vertical([Constraint::Max(7), Constraint::Min(3)]))
        };
        let mut about = padded(pane(frame, about, theme, &name((adapter, port)), ""));
        let words = details(theme, adapter, port, about.width);
        lines(frame, &mut about, words);
        let inside =
            self.panes.open(frame, gids, theme, GIDS, &[(GIDS, "GIDs")], &format!("{} in use", port.gids.len()));
        let columns = [Column::right("", 4), Column::left("", 39)];
        table(frame, inside, theme, &columns, &mut self.panes.cursors[GIDS], port.gids.len(), |index| {
            let (slot, gid) = port.gids[index];
            vec![Line::styled(slot.to_string(), theme.dim), gid.to_string().into()]
        });
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        self.panes.go(motion);
    }

    fn click(&mut self, at: Position) -> bool {
        self.panes.click(at)
    }

    fn port(&self, state: &State) -> Option<PortId> {
        let (adapter, port) = self.selected()?;
        Some(PortId { guid: adapter.node_guid, port: port.number }).filter(|&id| state.port(id).is_some())
    }

    fn text_to_copy(&self, _: &State) -> Option<String> {
        let (adapter, port) = self.selected()?;
        if self.panes.focus == GIDS {
            return port.gids.get(self.panes.index()).map(|(_, gid)| gid.to_string());
        }
        let AdapterPort { link_layer, state: link_state, physical_state, guid, lid, .. } = port;
        let Adapter { model, firmware, .. } = adapter;
        let name = name((adapter, port));
        let line = format!("{name} ({guid}) {link_layer} {link_state} {physical_state}, LID {lid}; {model} {firmware}");
        Some(line.trim_end().into())
    }
}

fn row(theme: &Theme, host: &Host, (adapter, port): (&Adapter, &AdapterPort)) -> Vec<Line<'static>> {
    let lid = |lid: Lid| match port.link_layer {
        LinkLayer::InfiniBand if lid.is_assigned() => lid.to_string().into(),
        _ => Line::styled("–", theme.dim),
    };
    let state_style = match port.state {
        PortState::DOWN => theme.bad,
        coming_up if coming_up < PortState::ACTIVE => theme.warning,
        _ => theme.good,
    };
    let name = name((adapter, port));
    let in_use = if name == host.in_use.to_string() { "in use" } else { "" };
    vec![
        name.into(),
        port.link_layer.to_string().into(),
        Line::styled(port.state.to_string(), state_style),
        port.physical_state.to_string().into(),
        if port.state > PortState::DOWN { format!("{} Gb/s", port.gigabits).into() } else { Line::default() },
        lid(port.lid),
        lid(port.sm_lid),
        Line::styled(port.guid.to_string(), theme.dim),
        Line::styled(in_use, theme.accent),
    ]
}

fn details(theme: &Theme, adapter: &Adapter, port: &AdapterPort, width: u16) -> Vec<Line<'static>> {
    let keys = port.pkeys.iter().enumerate().filter(|(_, key)| key.base() != 0);
    let keys: Vec<String> = keys.map(|(slot, key)| format!("[{slot}] {key}")).collect();
    let firmware =
        if adapter.firmware.raw().is_empty() { String::new() } else { format!(", firmware {}", adapter.firmware) };
    let qp0 = if port.claims_qp0() { "" } else { ", no QP0" };
    let mut rows = vec![
        ("Adapter", format!("{} ({}){firmware}", adapter.model, adapter.node_type.to_string().to_uppercase())),
        ("GUIDs", format!("node {}, port {}", adapter.node_guid, port.guid)),
    ];
    if port.link_layer == LinkLayer::InfiniBand {
        let AdapterPort { lid, lmc, sm_lid, sm_sl, .. } = port;
        rows.push(("Addresses", format!("LID {lid}, LMC {lmc}; the SM at LID {sm_lid}, SL {sm_sl}")));
    }
    rows.push(("Capabilities", format!("{:#010x}{qp0}", port.capability_mask)));
    rows.push(("P_Keys", if keys.is_empty() { "none known".into() } else { keys.join(", ") }));

    let mut lines = Vec::new();
    for (label, value) in rows {
        let label = Span::styled(format!("{label:LABEL_WIDTH$}"), theme.dim);
        lines.extend(wrap_after(label, value.trim(), width.saturating_sub(to_cells(LABEL_WIDTH)), theme.text));
    }
    lines
}

fn engine_lines(theme: &Theme, host: &Host, width: u16) -> Vec<Line<'static>> {
    let mut words = if host.has_qp0 {
        wrap("✓ QP0: the topology is read from the devices", width, theme.good)
    } else {
        wrap("▲ No QP0, as on a virtual function: the topology comes from the SA", width, theme.warning)
    };
    words.extend(match &host.no_events {
        None => wrap("✓ The adapter's own events reach the event log", width, theme.good),
        Some(why) => wrap(&format!("· No events from the adapter: {}", printable(why)), width, theme.dim),
    });
    let receive = host.receive;
    let count = |number: usize| Line::from(text::count(number as u64));
    let dropped = Line::styled(text::count(receive.dropped), if receive.dropped > 0 { theme.bad } else { theme.text });
    words.push(facts(
        theme,
        [
            ("Arriving MADs: dropped", dropped),
            ("queued", count(receive.queued)),
            ("largest batch", count(receive.largest_batch)),
            ("pool", count(receive.pool_size)),
        ],
    ));
    words
}
