//! Completes the name of one end of a trace.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tui_input::Input;

use crate::api::health::end_port;
use crate::model::fabric::Fabric;
use crate::types::{Name, PortId};
use crate::ui::scene::Scene;
use crate::ui::widgets::{Column, Cursor, pane, placeholder, table};
use crate::ui::{cells, text};

/// How many matches are listed.
const LISTED: usize = 200;

/// One end of a trace. It keeps its name, since it may leave the fabric.
#[derive(Clone)]
pub struct End {
    pub port: PortId,
    pub name: Name,
}

impl End {
    pub fn label(&self) -> String {
        let name = self.name.to_string();
        if name.trim().is_empty() { self.port.to_string() } else { format!("{}:{}", name.trim(), self.port.port) }
    }
}

pub struct Picker {
    /// 0 for the sender, 1 for the receiver.
    pub side: usize,
    pub input: Input,
    pub cursor: Cursor,
    /// Every end port, and the hosts that have gone, since why is often the very question.
    all: Vec<End>,
    /// The best matches, as indices into `all`, and how many there are in all.
    matches: Vec<usize>,
    found: usize,
}

impl Picker {
    pub fn new(side: usize, fabric: &Fabric) -> Self {
        let present = fabric.end_ports().map(|(at, _)| End { port: fabric.id(at), name: fabric[at.node].name.clone() });
        let lost = fabric.ports().filter_map(|(_, port)| port.lost.as_deref());
        let gone = lost.filter(|lost| {
            fabric
                .find(lost.port)
                .is_none_or(|at| fabric[at].peer.is_none() && at != fabric.local && !fabric[at.node].is_switch())
        });
        let all = present.chain(gone.map(|lost| End { port: lost.port, name: lost.name.clone() })).collect();
        let (input, cursor) = Default::default();
        let mut picker = Self { side, input, cursor, all, matches: Vec::new(), found: 0 };
        picker.narrow(fabric);
        picker
    }

    pub fn chosen(&self) -> Option<End> {
        self.matches.get(self.cursor.index()).map(|&index| self.all[index].clone())
    }

    /// Lists what matches the field: an address first, then whole names, then their beginnings, then any part.
    pub fn narrow(&mut self, fabric: &Fabric) {
        let typed = self.input.value().trim();
        let is_address = typed.starts_with("0x") || typed.contains(':') || typed.parse::<u32>().is_ok();
        let meant = match typed {
            "" => (self.side == 0 && !fabric.is_empty()).then(|| fabric.id(fabric.local)),
            _ => is_address.then(|| end_port(fabric, typed).ok()).flatten(),
        };
        let typed = typed.to_lowercase();
        let rank = |end: &End| {
            let name = end.name.raw().as_bytes();
            let rest =
                name.split_at_checked(typed.len()).filter(|(start, _)| start.eq_ignore_ascii_case(typed.as_bytes()));
            match rest.map(|(_, rest)| rest) {
                _ if Some(end.port) == meant => Some(0),
                Some([] | [b' ', ..]) => Some(1),
                Some(_) => Some(2),
                None => text::contains_all(end.name.raw(), &typed).then_some(3),
            }
        };
        // Hosts come before switches and the SHARP nodes inside them.
        let is_equipment =
            |end: &End| fabric.node_id(end.port.guid).map_or(end.port.port == 0, |id| !fabric[id].is_host());
        let mut ranked: Vec<_> = self
            .all
            .iter()
            .zip(0..)
            .filter_map(|(end, index)| Some(((rank(end)?, is_equipment(end)), end, index)))
            .collect();
        let order = |a: &((u8, bool), &End, usize), b: &((u8, bool), &End, usize)| {
            a.0.cmp(&b.0).then_with(|| text::natural_order(a.1.name.raw(), b.1.name.raw())).then(a.2.cmp(&b.2))
        };
        self.found = ranked.len();
        if ranked.len() > LISTED {
            ranked.select_nth_unstable_by(LISTED, order);
            ranked.truncate(LISTED);
        }
        ranked.sort_by(order);
        self.matches = ranked.into_iter().map(|(.., index)| index).collect();
        self.cursor.follow(self.matches.len(), Some(0));
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let note = match self.found {
            found @ ..=LISTED => text::plural(found, "match"),
            found => format!("the first {LISTED} of {}", text::count(found as u64)),
        };
        let area = pane(frame, area, theme, ["Choose the sender", "Choose the receiver"][self.side], &note);
        if self.matches.is_empty() {
            return placeholder(frame, area, theme.dim, "No host or switch has that name, LID or GUID");
        }
        let columns = [
            Column::left("Port", 22).up_to(48),
            Column::right("LID", 5),
            Column::left("State", cells::STATE_WIDTH),
            Column::left("Cabled to", 16).up_to(40).keeping_end().optional(1),
            Column::left("Node GUID", 18).optional(2),
        ];
        table(frame, area, theme, &columns, (&mut self.cursor, self.matches.len()), |index| {
            let end = &self.all[self.matches[index]];
            let mut label = Line::from(end.label());
            let [lid, state, peer] = match scene.port(end.port) {
                Some((at, port)) => {
                    label.extend((at == scene.fabric.local).then(|| Span::styled(" (here)", theme.dim)));
                    let lid = if port.lid.is_assigned() { port.lid.to_string() } else { "none".into() };
                    let peer =
                        if at.number == 0 { Line::styled("(a switch)", theme.dim) } else { cells::peer(scene, at) };
                    [lid.into(), cells::state(scene, at), peer]
                }
                None => [Line::default(), Line::styled("Gone", theme.bad), Line::default()],
            };
            vec![label, lid, state, peer, Line::styled(end.port.guid.to_string(), theme.dim)]
        });
    }
}
