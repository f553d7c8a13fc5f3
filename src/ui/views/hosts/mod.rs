//! The machines: a grid of all of them by rails, and beneath it a list with the worst first.

mod grid;
mod listing;

use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::parts::{explain_no_fabric, take_last_rows};
use crate::api::health::Health;
use crate::api::hosts::Condition;
use crate::model::fabric::Fabric;
use crate::model::hosts::HostLink;
use crate::types::{PortId, hostlist};
use crate::ui::context::Context;
use crate::ui::convert::to_cells;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::{Remote, replace_large};
use crate::ui::state::{ChangeDetector, State};
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{Column, Cursor, lines, padded, pane, placeholder, table, take_rows};
use listing::{Choice, Listing, Row, Wanted};

/// The list keeps at least so many rows, with its frame and header.
const LEAST_LIST_HEIGHT: u16 = 7;

#[derive(Default)]
pub struct HostsView {
    choice: Choice,
    listing: Arc<Listing>,
    pending: Remote<Listing>,
    is_outdated: bool,
    seen_fabric: ChangeDetector<Fabric>,
    seen_health: ChangeDetector<Health>,
    cursor: Cursor,
    /// Which of the selected host's links the port's actions are for. None is its worst.
    link: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Key {
    FaultsOnly,
    Order,
    CopyList,
}

impl Keys for HostsView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::FaultsOnly, &["f"], "faults", "Show only the hosts that are not healthy, or all"),
        bind(Key::Order, &["o"], "order", "List the worst first, or by name"),
        bind(Key::CopyList, &["Y"], "hostlist", "Copy the listed hosts as a hostlist"),
    ];

    fn act(&mut self, key: Key, cx: &mut Context) {
        match key {
            Key::FaultsOnly => self.choice.faults_only = !self.choice.faults_only,
            Key::Order => self.choice.by_name = !self.choice.by_name,
            Key::CopyList => {
                let hosts = self.listing.listed().map(|row| self.listing.host(row));
                return cx.copy(hostlist::fold(hosts.map(|host| host.name.to_string())));
            }
        }
        self.is_outdated = true;
    }
}

fn style(theme: &Theme, condition: Condition) -> Style {
    match condition {
        Condition::Healthy => theme.good,
        Condition::Off => theme.dim,
        Condition::Faulty | Condition::Misplaced | Condition::Slow => theme.notice,
        Condition::Missing | Condition::Down => theme.alarm,
    }
}

fn sign(theme: &Theme, condition: Option<Condition>) -> Span<'static> {
    condition.map_or_else(|| " ".into(), |condition| Span::styled(condition.sign(), style(theme, condition)))
}

impl HostsView {
    fn selected(&self) -> Option<&Row> {
        self.listing.listed_row(self.cursor.index())
    }

    fn selected_link(&self) -> Option<(usize, &HostLink)> {
        let row = self.selected()?;
        let links = &self.listing.host(row).links;
        let worst = || (0..links.len()).rev().max_by_key(|&index| row.condition.links[index]);
        let index = self.link.filter(|&index| index < links.len()).or_else(worst)?;
        Some((index, &links[index]))
    }

    fn take_listing(&mut self, listing: Listing) {
        let selected = self.selected().map(|row| self.listing.host(row).name.clone());
        let is_same_choice = listing.choice == self.listing.choice && self.cursor.index() > 0;
        let place = listing.listed().position(|row| Some(&listing.host(row).name) == selected.as_ref());
        self.cursor.follow(listing.listed().len(), if is_same_choice { place } else { Some(0) });
        replace_large(&mut self.listing, Arc::new(listing));
    }

    fn draw_list(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let listing = self.listing.clone();
        let order = if self.choice.by_name { "by name" } else { "worst first" };
        let faults = if self.choice.faults_only { "faults only · " } else { "" };
        let note = format!("{faults}{} · {order}", text::plural(listing.listed().len(), "host"));
        let area = pane(frame, area, theme, "Hosts", &note);
        if listing.listed().len() == 0 {
            let why = if self.pending.is_waiting() { "Listing…" } else { "No host to show" };
            return placeholder(frame, area, theme.dim, why);
        }
        let rails: Vec<String> = (0..listing.rail_count).map(|rail| (rail % 10).to_string()).collect();
        let rails = rails.join(" ");
        let columns = [
            Column::left("Host", 10).up_to(to_cells(listing.widest_name)).keeping_end(),
            Column::left(&rails, to_cells(rails.len())),
            Column::right("Up", 5).optional(1),
            Column::left("State", 14).up_to(120),
        ];
        table(frame, area, theme, &columns, &mut self.cursor, listing.listed().len(), |index| {
            let Some(row) = listing.listed_row(index) else { return Vec::new() };
            let host = listing.host(row);
            let mut signs: Vec<Span> =
                row.condition.rails.iter().flat_map(|&rail| [sign(theme, rail), " ".into()]).collect();
            signs.pop();
            let up = host.links.iter().filter(|link| link.is_active).count();
            let state_style = match row.condition.worst {
                Condition::Healthy | Condition::Off => theme.dim,
                Condition::Missing | Condition::Down => theme.bad,
                _ => theme.warning,
            };
            vec![
                Line::styled(host.name.to_string(), if host.is_named() { theme.strong } else { theme.dim }),
                signs.into(),
                format!("{up}/{}", host.links.len()).into(),
                Line::styled(row.condition.summary(), state_style),
            ]
        });
    }

    /// The selected link, and what is wrong with it.
    fn describe_link(&self, state: &State) -> Vec<Line<'static>> {
        let theme = &state.theme;
        let Some((_, link)) = self.selected_link() else { return Vec::new() };
        let rail = link.rail.map(|rail| format!("rail {rail} · ")).unwrap_or_default();
        let leaf = link.switch_port.map(|port| format!(" on {}", state.fabric.label_id(port))).unwrap_or_default();
        let rate = state.port(link.port).and_then(|(_, port)| port.rate).map_or("down".into(), |rate| rate.to_string());
        let place = Line::from(vec![
            Span::styled("←→ ", theme.key),
            format!("{rail}{}{leaf} · {rate}", link.device_label()).into(),
        ]);
        let finding = state.health.findings.iter().find(|finding| finding.ports.contains(&link.port));
        let finding = finding.map(|finding| Line::styled(finding.message.clone(), theme.level(finding.severity)));
        [place].into_iter().chain(finding).collect()
    }
}

impl View for HostsView {
    fn update(&mut self, cx: &mut Context) {
        if let Some(Ok(listing)) = self.pending.take(cx) {
            self.take_listing(listing);
        }
        self.is_outdated |= self.seen_fabric.is_new(&cx.state.fabric) | self.seen_health.is_new(&cx.state.health);
        if self.is_outdated && !self.pending.is_waiting() {
            self.is_outdated = false;
            let fabric = cx.state.fabric.clone();
            let health = cx.state.health.clone();
            let choice = self.choice.clone();
            self.pending.compute(cx, move || Listing::new(fabric, &health, choice));
        }
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        if explain_no_fabric(frame, area, state, "Hosts") {
            return;
        }
        if !state.zoomed {
            let mut strip = padded(take_last_rows(&mut area, 2));
            lines(frame, &mut strip, self.describe_link(state));
            let height = grid::height(&self.listing).min(area.height.saturating_sub(LEAST_LIST_HEIGHT).into());
            let selected = self.listing.place_in_grid(self.cursor.index());
            grid::draw(frame, take_rows(&mut area, height), &state.theme, &self.listing, selected);
        }
        self.draw_list(frame, area, state);
    }

    fn cursor(&mut self) -> Option<&mut Cursor> {
        Some(&mut self.cursor)
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        let count = self.selected().map_or(1, |row| row.condition.links.len().max(1));
        let index = self.selected_link().map_or(0, |(index, _)| index);
        self.link = match motion {
            Motion::Left => Some((index + count - 1) % count),
            Motion::Right => Some((index + 1) % count),
            _ => None,
        };
        self.cursor.go(motion);
    }

    fn port(&self, state: &State) -> Option<PortId> {
        self.selected_link()?.1.ends().find(|&end| state.port(end).is_some())
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("gpu[001-032], a part of a name, or down, slow, missing, misplaced")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.choice.wanted = text.split_whitespace().map(Wanted::parse).collect::<Result<_, _>>()?;
        self.is_outdated = true;
        Ok(())
    }
}
