//! Completes the name of one end of a trace.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};
use tui_input::Input;

use crate::api::health::end_port;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Name, PortId};
use crate::ui::state::State;
use crate::ui::widgets::{Column, Cursor, pane, placeholder, table};
use crate::ui::{cells, text};

/// More matches than this are counted, and not listed.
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Sender,
    Receiver,
}

/// How well a port fits what was typed, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Address,
    WholeName,
    NameStart,
    Anywhere,
}

struct Candidate {
    fit: Fit,
    /// Adapters come before switches and the SHARP nodes inside them.
    is_equipment: bool,
    /// In [`Picker::all`].
    index: usize,
}

pub struct Picker {
    pub side: Side,
    pub input: Input,
    pub cursor: Cursor,
    /// Every end port, and the adapters that have gone, since the operator often wants to know why.
    all: Vec<End>,
    /// The best matches, as indices into `all`, and how many there are in all.
    matches: Vec<usize>,
    found: usize,
}

impl Picker {
    pub fn new(side: Side, fabric: &Fabric) -> Self {
        let present = fabric.end_ports().map(|(at, _)| End { port: fabric.id(at), name: fabric[at.node].name.clone() });
        let mut all: Vec<End> = present.collect();
        let is_cut_off = |at: PortRef| fabric[at].peer.is_none() && at != fabric.local && !fabric[at.node].is_switch();
        for (_, port) in fabric.ports() {
            if let Some(lost) = &port.lost
                && fabric.find(lost.port).is_none_or(is_cut_off)
            {
                all.push(End { port: lost.port, name: lost.name.clone() });
            }
        }
        let mut picker =
            Self { side, input: Input::default(), cursor: Cursor::default(), all, matches: Vec::new(), found: 0 };
        picker.narrow(fabric);
        picker
    }

    pub fn chosen(&self) -> Option<End> {
        self.matches.get(self.cursor.index()).map(|&index| self.all[index].clone())
    }

    /// Lists what matches the field, the best first.
    pub fn narrow(&mut self, fabric: &Fabric) {
        let addressed = self.addressed_port(fabric);
        let typed = self.input.value().trim().to_lowercase();
        let mut candidates = Vec::new();
        for (index, end) in self.all.iter().enumerate() {
            let fit = if Some(end.port) == addressed { Some(Fit::Address) } else { name_fit(end.name.raw(), &typed) };
            let Some(fit) = fit else { continue };
            let is_equipment = fabric.node_id(end.port.guid).map_or(end.port.port == 0, |id| !fabric[id].is_adapter());
            candidates.push(Candidate { fit, is_equipment, index });
        }
        self.found = candidates.len();

        let name = |candidate: &Candidate| self.all[candidate.index].name.raw();
        let order = |a: &Candidate, b: &Candidate| {
            let by_fit = a.fit.cmp(&b.fit).then(a.is_equipment.cmp(&b.is_equipment));
            by_fit.then_with(|| text::natural_order(name(a), name(b))).then(a.index.cmp(&b.index))
        };
        if candidates.len() > LISTED {
            candidates.select_nth_unstable_by(LISTED, order);
            candidates.truncate(LISTED);
        }
        candidates.sort_by(order);
        self.matches = candidates.iter().map(|candidate| candidate.index).collect();
        self.cursor.follow(self.matches.len(), Some(0));
    }

    /// The port that the field names by a GUID, a LID or `NODE:PORT`. An empty sender is our own port.
    fn addressed_port(&self, fabric: &Fabric) -> Option<PortId> {
        let typed = self.input.value().trim();
        if typed.is_empty() && self.side == Side::Sender && !fabric.is_empty() {
            return Some(fabric.id(fabric.local));
        }
        let is_address = typed.starts_with("0x") || typed.contains(':') || typed.parse::<u32>().is_ok();
        if is_address { end_port(fabric, typed).ok() } else { None }
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let note = match self.found {
            found @ ..=LISTED => text::plural(found, "match"),
            found => format!("the first {LISTED} of {}", text::count(found as u64)),
        };
        let title = match self.side {
            Side::Sender => "Choose the sender",
            Side::Receiver => "Choose the receiver",
        };
        let area = pane(frame, area, theme, title, &note);
        if self.matches.is_empty() {
            return placeholder(frame, area, theme.dim, "No adapter or switch has that name, LID or GUID");
        }
        let columns = [
            Column::left("Port", 22).up_to(48),
            Column::right("LID", 5),
            Column::left("State", cells::STATE_WIDTH),
            Column::left("Cabled to", 16).up_to(40).keeping_end().optional(1),
            Column::left("Node GUID", 18).optional(2),
        ];
        table(frame, area, theme, &columns, &mut self.cursor, self.matches.len(), |index| {
            let end = &self.all[self.matches[index]];
            let mut label = Line::from(end.label());
            let [lid, link, peer] = match state.port(end.port) {
                Some((at, port)) => {
                    if at == state.fabric.local {
                        label.push_span(Span::styled(" (here)", theme.dim));
                    }
                    let lid = if port.lid.is_assigned() { port.lid.to_string() } else { "none".into() };
                    let peer =
                        if at.number == 0 { Line::styled("(a switch)", theme.dim) } else { cells::peer(state, at) };
                    [lid.into(), cells::link_state(state, at), peer]
                }
                None => [Line::default(), Line::styled("Gone", theme.bad), Line::default()],
            };
            vec![label, lid, link, peer, Line::styled(end.port.guid.to_string(), theme.dim)]
        });
    }
}

/// `typed` is in lower case. An adapter's name is whole without its device: `cn001` is all of `cn001 mlx5_0`.
fn name_fit(name: &str, typed: &str) -> Option<Fit> {
    match name.as_bytes().split_at_checked(typed.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(typed.as_bytes()) => {
            Some(if matches!(rest, [] | [b' ', ..]) { Fit::WholeName } else { Fit::NameStart })
        }
        _ => text::contains_all(name, typed).then_some(Fit::Anywhere),
    }
}
