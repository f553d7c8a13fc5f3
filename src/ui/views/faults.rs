//! The dialog that makes and repairs faults on a simulated fabric.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use crate::api::sim::{Inject, ListFaults, ListRepairs, Offer};
use crate::api::{Failure, Handle};
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, labelled_field, placeholder, popup, table, take_rows, unpadded};

const COLUMNS: [Column; 2] = [Column::left("", 9).optional(1), Column::left("", 20).up_to(u16::MAX)];
const EXAMPLE: &str = "type to narrow the list, or set a counter: rcverr=500";

pub struct Faults {
    port: Option<PortId>,
    offers: Remote<Offers>,
    /// Each with the name of its group.
    matches: Vec<(&'static str, Offer)>,
    input: Input,
    cursor: Cursor,
    /// Enter came before the offers did.
    enter_is_pending: bool,
}

struct Offers {
    /// What can be done to the selected port or switch.
    here: Vec<Offer>,
    /// The repairs of all other faults.
    elsewhere: Vec<Offer>,
}

async fn read_offers(engine: Handle, selected: Option<PortId>) -> Result<Offers, Failure> {
    let here = match selected {
        Some(PortId { guid, port: 0 }) => engine.ask(ListFaults { node: guid, port: None }).await?,
        Some(PortId { guid, port }) => engine.ask(ListFaults { node: guid, port: Some(port) }).await?,
        None => Vec::new(),
    };
    let mut elsewhere = engine.ask(ListRepairs).await?;
    elsewhere.retain(|repair| here.iter().all(|offer| offer.step != repair.step));
    Ok(Offers { here, elsewhere })
}

impl Faults {
    pub fn new(port: Option<PortId>, cx: &Context) -> Self {
        let mut offers = Remote::default();
        offers.start(cx, read_offers(cx.engine.clone(), port));
        Self {
            port,
            offers,
            matches: Vec::new(),
            input: Input::default(),
            cursor: Cursor::default(),
            enter_is_pending: false,
        }
    }

    fn narrow(&mut self) {
        let typed = self.input.value().to_lowercase();
        self.matches.clear();
        if let Some(port) = self.port
            && let Some((counter, value)) = typed.split_once('=')
        {
            if let Ok(value) = value.trim().parse() {
                let offers = Offer::set_counter(port, counter.trim(), value);
                self.matches.extend(offers.into_iter().map(|offer| ("Counters", offer)));
            }
        } else if let Some(Offers { here, elsewhere }) = self.offers.get() {
            for (group, offers) in [("Here", here), ("Elsewhere", elsewhere)] {
                let matching = offers.iter().filter(|offer| text::contains_all(&offer.label, &typed));
                self.matches.extend(matching.map(|offer| (group, offer.clone())));
            }
        }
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
        self.enter_is_pending = self.offers.is_waiting();
        if let Some((_, offer)) = self.matches.get(self.cursor.index()) {
            let engine = cx.engine.clone();
            let step = offer.step.clone();
            cx.spawn_job(async move { engine.ask(Inject(step)).await.map(|done| format!("Simulated: {done}")) });
            cx.close_dialog();
            self.enter_is_pending = false;
        }
    }
}

impl View for Faults {
    fn update(&mut self, cx: &mut Context) {
        if self.offers.receive(cx) {
            self.narrow();
            // Only what was typed can have been meant: nobody has seen the list yet.
            if self.enter_is_pending && !self.input.value().is_empty() {
                self.act((), cx);
            }
        }
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let title = match self.port.and_then(|port| state.port(port)) {
            Some((at, _)) if at.number == 0 => format!("Simulate a fault: {}", state.fabric.node_label(at.node)),
            Some((at, _)) => format!("Simulate a fault: {}", state.fabric.cable_label(at)),
            None => "Simulated faults in force".into(),
        };
        let rows = self.offers.get().map_or(0, |offers| offers.here.len() + offers.elsewhere.len()).clamp(5, 28);
        let mut area = popup(frame, area, theme, &title, (area.width.saturating_sub(6).min(96), rows + 2));
        let example = if self.port.is_some() { EXAMPLE } else { "to break something, select its port and press x" };
        labelled_field(frame, &mut area, theme, "›", example, &self.input, true);
        take_rows(&mut area, 1);
        if self.matches.is_empty() {
            return placeholder(frame, area, theme.dim, &self.why_empty());
        }
        let mut group_above = None;
        table(frame, unpadded(area), theme, &COLUMNS, &mut self.cursor, self.matches.len(), |index| {
            let (group, offer) = &self.matches[index];
            let starts_group = group_above.replace(group) != Some(group);
            let group = if starts_group && self.port.is_some() { group } else { "" };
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
