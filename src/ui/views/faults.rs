//! Breaks and mends a simulated fabric.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use crate::api::sim::{Inject, ListFaults, ListRepairs, Offer};
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::scene::Scene;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, labelled_field, placeholder, popup, table, take_rows, unpadded};

const COLUMNS: [Column; 2] = [Column::left("", 9).optional(1), Column::left("", 20).up_to(u16::MAX)];
const EXAMPLE: &str = "type to narrow the list, or set a counter: rcverr=500";

pub struct Faults {
    port: Option<PortId>,
    /// What can be done to the selection, and the repairs of all other faults.
    offers: Remote<[Vec<Offer>; 2]>,
    /// Each with the name of its group.
    matches: Vec<(&'static str, Offer)>,
    input: Input,
    cursor: Cursor,
    /// Enter came before the offers did.
    chosen: bool,
}

impl Faults {
    pub fn new(port: Option<PortId>, cx: &Context) -> Self {
        let (engine, mut offers) = (cx.engine.clone(), Remote::default());
        offers.start(cx, async move {
            let own = match port {
                Some(PortId { guid, port }) => {
                    engine.ask(ListFaults { node: guid, port: Some(port).filter(|&it| it != 0) }).await?
                }
                None => Vec::new(),
            };
            let mut repairs = engine.ask(ListRepairs).await?;
            repairs.retain(|repair| own.iter().all(|offer| offer.step != repair.step));
            Ok([own, repairs])
        });
        Self { port, offers, matches: Vec::new(), input: Input::default(), cursor: Cursor::default(), chosen: false }
    }

    fn narrow(&mut self) {
        let typed = self.input.value().to_lowercase();
        self.matches = match typed.split_once('=').zip(self.port) {
            Some(((name, value), port)) => {
                let offers = value.trim().parse().map(|value| Offer::set_counter(port, name.trim(), value));
                offers.into_iter().flatten().map(|offer| ("Counters", offer)).collect()
            }
            None => {
                let groups = ["Here", "Elsewhere"].into_iter().zip(self.offers.get().into_iter().flatten());
                let all = groups.flat_map(|(group, offers)| offers.iter().map(move |offer| (group, offer.clone())));
                all.filter(|(_, offer)| text::contains_all(&offer.label, &typed)).collect()
            }
        };
        self.cursor.follow(self.matches.len(), Some(0));
    }

    fn why_empty(&self) -> String {
        match (self.offers.failure(), self.input.value()) {
            (Some(failure), _) => text::capitalised(&failure.to_string()),
            _ if self.offers.is_waiting() => "Asking the simulator…".into(),
            _ if self.port.is_none() => "Select a port or a switch first, to break it.".into(),
            (_, typed) if typed.contains('=') => "Write a part of a counter's name, = and a whole number".into(),
            _ => "No fault has that name".into(),
        }
    }
}

impl Keys for Faults {
    type Action = ();
    const KEYS: &[Binding<()>] = &[bind((), &["enter"], "do it", "Make the selected fault or repair")];

    fn act(&mut self, (): (), cx: &mut Context) {
        self.chosen = self.offers.is_waiting();
        if let Some((_, offer)) = self.matches.get(self.cursor.index()) {
            let (engine, step) = (cx.engine.clone(), offer.step.clone());
            cx.errand(async move { engine.ask(Inject(step)).await.map(|done| format!("Simulated: {done}")) });
            cx.close_dialog();
            self.chosen = false;
        }
    }
}

impl View for Faults {
    fn update(&mut self, cx: &mut Context) {
        if self.offers.receive(cx) {
            self.narrow();
            // Only what was typed can have been meant: nobody has seen the list yet.
            if self.chosen && !self.input.value().is_empty() {
                self.act((), cx);
            }
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let title = match self.port.and_then(|port| scene.port(port)) {
            Some((at, _)) if at.number == 0 => format!("Simulate a fault: {}", scene.fabric.node_label(at.node)),
            Some((at, _)) => format!("Simulate a fault: {}", scene.fabric.cable_label(at)),
            None => "Simulated faults in force".into(),
        };
        let rows = self.offers.get().map_or(0, |groups| groups.iter().map(Vec::len).sum()).clamp(5, 28);
        let mut area = popup(frame, area, theme, &title, (area.width.saturating_sub(6).min(96), rows + 2));
        let example = if self.port.is_some() { EXAMPLE } else { "to break something, select its port and press x" };
        labelled_field(frame, &mut area, theme, ["›", example], &self.input, true);
        take_rows(&mut area, 1);
        if self.matches.is_empty() {
            return placeholder(frame, area, theme.dim, &self.why_empty());
        }
        let mut above = None;
        table(frame, unpadded(area), theme, &COLUMNS, (&mut self.cursor, self.matches.len()), |index| {
            let (group, offer) = &self.matches[index];
            let group = if above.replace(group) == Some(group) || self.port.is_none() { "" } else { group };
            vec![Line::styled(group, theme.accent), Line::raw(printable(&offer.label))]
        });
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn field(&mut self) -> Option<&mut Input> {
        Some(&mut self.input)
    }

    fn edited(&mut self, _: &mut Context) {
        self.narrow();
    }
}
