//! The SM view: sweeps, the SM's own counters, the managers on the fabric, and the links kept out of the routes.

mod lists;
mod notices;
mod sweeps;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::parts::{Panes, WIDE};
use crate::api::control::{ReadStats, ResetStats, Stats, StatsRow};
use crate::api::status::SweepReport;
use crate::model::fabric::Fabric;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::dialogs::ImportDialog;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::Remote;
use crate::ui::state::{ChangeDetector, State};
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::views::describe;
use crate::ui::widgets::{lines, padded, take_rows};

const SWEEPS: usize = 0;
const COUNTERS: usize = 1;
const MANAGERS: usize = 2;
const QUARANTINE: usize = 3;

#[derive(Default)]
pub struct ManagerView {
    stats: Remote<Stats>,
    /// The sweep after which `stats` was last asked for.
    swept: Option<u64>,
    filter: String,
    filter_changed: bool,
    sweeps: Vec<SweepReport>,
    counters: Vec<StatsRow>,
    fabric: ChangeDetector<Fabric>,
    excluded_search: Remote<Vec<PortId>>,
    /// One end of each cable that is kept out of the routes.
    excluded: Vec<PortId>,
    panes: Panes<4>,
    read_only: bool,
}

#[derive(Clone, Copy)]
pub enum Key {
    NextList,
    Reset,
    Import,
}

impl Keys for ManagerView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::NextList, &["→", "l"], "next list", "Go to the next list"),
        bind(Key::Reset, &["R"], "reset counters", "Reset the SM's own counters"),
        bind(Key::Import, &["i"], "import", "Make a config from an opensm.conf"),
    ];

    fn offers(&self, key: Key) -> bool {
        matches!(key, Key::NextList | Key::Import) || !self.read_only
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        let engine = cx.engine.clone();
        match key {
            Key::NextList => self.panes.go(Motion::Right),
            Key::Import => cx.open_dialog(ImportDialog::default()),
            Key::Reset => {
                self.panes.focus = COUNTERS;
                cx.spawn_job(
                    async move { engine.ask(ResetStats).await.map(|()| "The SM's counters start from 0".into()) },
                );
                self.stats.expire();
            }
        }
    }
}

impl ManagerView {
    fn selected_sweep(&self) -> Option<&SweepReport> {
        self.sweeps.get(self.panes.cursors[SWEEPS].index())
    }

    fn list(&mut self) {
        let Some(stats) = self.stats.get() else { return };
        let admits = |words: String| text::contains_all(&words, &self.filter);
        // The top row stands for the newest sweep, whichever that is.
        let followed = match self.selected_sweep() {
            Some(sweep) if self.panes.cursors[SWEEPS].index() > 0 => Some(sweep.number),
            _ => None,
        };
        self.sweeps = stats.sweeps.iter().filter(|sweep| admits(sweep.to_string())).cloned().collect();
        let found = followed.map_or(Some(0), |number| self.sweeps.iter().position(|sweep| sweep.number == number));
        self.panes.cursors[SWEEPS].follow(self.sweeps.len(), found);

        let old = self.counters.get(self.panes.cursors[COUNTERS].index()).cloned();
        self.counters =
            stats.rows.iter().filter(|row| admits(format!("{} {}", row.group, row.name))).cloned().collect();
        let found =
            old.and_then(|old| self.counters.iter().position(|row| row.group == old.group && row.name == old.name));
        self.panes.cursors[COUNTERS].follow(self.counters.len(), found);
    }
}

/// A cable that is marked at both ends is listed by its lower one.
fn excluded(fabric: &Fabric) -> Vec<PortId> {
    let mut listed = Vec::new();
    for (at, port) in fabric.ports().filter(|(_, port)| port.excluded.is_some() && port.drain.is_none()) {
        let peer_is_listed = port.peer.is_some_and(|peer| peer < at && fabric[peer].excluded.is_some());
        if !peer_is_listed {
            listed.push(fabric.id(at));
        }
    }
    listed
}

impl View for ManagerView {
    fn update(&mut self, cx: &mut Context) {
        self.read_only = cx.state.status.read_only;
        let swept = cx.state.status.last_sweep.as_ref().map(|sweep| sweep.number);
        if cx.state.is_live() && self.swept != swept {
            self.swept = swept;
            self.stats.expire();
        }
        let stats_changed = self.stats.refresh(cx, || ReadStats);
        if stats_changed || self.filter_changed {
            self.filter_changed = false;
            self.list();
        }
        if self.fabric.is_new(&cx.state.fabric) {
            let fabric = cx.state.fabric.clone();
            self.excluded_search.compute(cx, move || excluded(&fabric));
        }
        if let Some(Ok(excluded)) = self.excluded_search.take(cx) {
            let old = self.excluded.get(self.panes.cursors[QUARANTINE].index());
            self.panes.cursors[QUARANTINE].follow(excluded.len(), excluded.iter().position(|port| Some(port) == old));
            self.excluded = excluded;
        }
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
        let notices = notices::lines(state, padded(area).width);
        let height = notices.len().min(usize::from(area.height / 3));
        lines(frame, &mut padded(take_rows(&mut area, height)), notices);

        let quarantine = match self.excluded.len() {
            0 => "Quarantine".into(),
            links => format!("Quarantine ({links})"),
        };
        let titles = [(SWEEPS, "Sweeps"), (COUNTERS, "Counters"), (MANAGERS, "Managers"), (QUARANTINE, &quarantine)];
        if area.width < WIDE || area.height < 30 || state.zoomed {
            return match self.panes.focus {
                SWEEPS => self.draw_sweeps(frame, area, state, &titles),
                COUNTERS => self.draw_counters(frame, area, state, &titles),
                _ => {
                    let height = (state.fabric.managers.len().max(1) + 5).min(usize::from(area.height / 2));
                    self.draw_managers(frame, take_rows(&mut area, height), state, &titles[..3]);
                    self.draw_quarantine(frame, area, state, &titles[3..]);
                }
            };
        }
        let [mut area, right] = area.layout(&Layout::horizontal([Constraint::Fill(4), Constraint::Fill(3)]));
        // Each has two borders and a header, and the managers also a line on our own role.
        let managers = (state.fabric.managers.len() + 1).min(5) + 3;
        let excluded = self.excluded.len().min(5) + 3;
        let sweeps = usize::from(area.height) - managers - excluded;
        self.draw_sweeps(frame, take_rows(&mut area, sweeps), state, &titles[..1]);
        self.draw_counters(frame, right, state, &titles[1..2]);
        self.draw_managers(frame, take_rows(&mut area, managers), state, &titles[2..3]);
        self.draw_quarantine(frame, area, state, &titles[3..]);
    }

    fn go(&mut self, motion: Motion, _: &mut Context) {
        self.panes.go(motion);
    }

    fn click(&mut self, at: Position) -> bool {
        self.panes.click(at)
    }

    fn port(&self, state: &State) -> Option<PortId> {
        match self.panes.focus {
            MANAGERS => state.fabric.managers.get(self.panes.index()).map(|manager| manager.port),
            QUARANTINE => self.excluded.get(self.panes.index()).copied(),
            _ => None,
        }
    }

    fn text_to_copy(&self, state: &State) -> Option<String> {
        match self.panes.focus {
            SWEEPS => self.selected_sweep().map(|sweep| describe::stamped(state, &sweeps::in_words(sweep))),
            COUNTERS if !self.counters.is_empty() => Some(lists::counters_as_text(&self.counters)),
            _ => None,
        }
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a sweep's reason or a counter's name: trap, PortInfo")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        self.filter = text.to_lowercase();
        self.filter_changed = true;
        Ok(())
    }
}
