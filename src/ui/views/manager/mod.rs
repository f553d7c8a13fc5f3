//! The subnet manager's account of itself: its sweeps, its counters, the other managers and the links it avoids.

mod lists;
mod sweeps;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::parts::{Panes, WIDE};
use crate::api::control::{ReadStats, ResetStats, Stats, StatsRow};
use crate::api::status::SweepReport;
use crate::model::fabric::Fabric;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, Motion, bind};
use crate::ui::remote::Remote;
use crate::ui::state::{ChangeDetector, State};
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::views::describe;
use crate::ui::widgets::take_rows;

const SWEEPS: usize = 0;
const COUNTERS: usize = 1;
const MANAGERS: usize = 2;
const QUARANTINE: usize = 3;

#[derive(Default)]
pub struct ManagerView {
    stats: Remote<Stats>,
    /// The sweep after which `stats` was last asked for.
    swept: Option<u64>,
    /// The lists still follow from the filter.
    listed: bool,
    filter: String,
    sweeps: Vec<SweepReport>,
    counters: Vec<StatsRow>,
    fabric: ChangeDetector<Fabric>,
    search: Remote<Vec<PortId>>,
    /// One end of each cable that is kept out of the routes.
    excluded: Vec<PortId>,
    panes: Panes<4>,
    read_only: bool,
}

#[derive(Clone, Copy)]
pub enum Key {
    NextList,
    Reset,
}

impl Keys for ManagerView {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::NextList, &["→", "l"], "next list", "Go to the next list"),
        bind(Key::Reset, &["R"], "reset counters", "Reset the SM's own counters"),
    ];

    fn offers(&self, key: Key) -> bool {
        matches!(key, Key::NextList) || !self.read_only
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        let engine = cx.engine.clone();
        match key {
            Key::NextList => self.panes.go(Motion::Right),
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
    fn sweep(&self) -> Option<&SweepReport> {
        self.sweeps.get(self.panes.cursors[SWEEPS].index())
    }

    fn list(&mut self) {
        let Some(stats) = self.stats.get() else { return };
        let admits = |words: String| text::contains_all(&words, &self.filter);
        // The top row stands for the newest sweep, whichever that is.
        let sweep = self.sweep().map(|sweep| sweep.number).filter(|_| self.panes.cursors[SWEEPS].index() > 0);
        self.sweeps = stats.sweeps.iter().filter(|sweep| admits(sweep.to_string())).cloned().collect();
        let found = sweep.map_or(Some(0), |number| self.sweeps.iter().position(|sweep| sweep.number == number));
        self.panes.cursors[SWEEPS].follow(self.sweeps.len(), found);

        let old = self.counters.get(self.panes.cursors[COUNTERS].index()).cloned();
        self.counters =
            stats.rows.iter().filter(|row| admits(format!("{} {}", row.group, row.name))).cloned().collect();
        let found =
            old.and_then(|old| self.counters.iter().position(|it| it.group == old.group && it.name == old.name));
        self.panes.cursors[COUNTERS].follow(self.counters.len(), found);
    }
}

fn excluded(fabric: &Fabric) -> Vec<PortId> {
    let ends = fabric.ports().filter(|(_, port)| port.excluded.is_some());
    let once = ends.filter(|&(at, port)| port.peer.is_none_or(|peer| at < peer || fabric[peer].excluded.is_none()));
    once.map(|(at, _)| fabric.id(at)).collect()
}

impl View for ManagerView {
    fn update(&mut self, cx: &mut Context) {
        self.read_only = cx.state.status.read_only;
        let swept = cx.state.status.last_sweep.as_ref().map(|sweep| sweep.number);
        if cx.state.is_live() && std::mem::replace(&mut self.swept, swept) != swept {
            self.stats.expire();
        }
        if self.stats.refresh(cx, || ReadStats) | !std::mem::replace(&mut self.listed, true) {
            self.list();
        }
        if self.fabric.is_new(&cx.state.fabric) {
            let fabric = cx.state.fabric.clone();
            self.search.compute(cx, move || excluded(&fabric));
        }
        if let Some(Ok(excluded)) = self.search.take(cx) {
            let old = self.excluded.get(self.panes.cursors[QUARANTINE].index());
            self.panes.cursors[QUARANTINE].follow(excluded.len(), excluded.iter().position(|it| Some(it) == old));
            self.excluded = excluded;
        }
    }

    fn draw(&mut self, frame: &mut Frame, mut area: Rect, state: &State) {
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
        let right;
        [area, right] = area.layout(&Layout::horizontal([Constraint::Fill(4), Constraint::Fill(3)]));
        let [managers, excluded] = [state.fabric.managers.len() + 1, self.excluded.len()].map(|rows| rows.min(5) + 3);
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
            SWEEPS => self.sweep().map(|sweep| describe::stamped(state, &sweeps::in_words(sweep))),
            COUNTERS if !self.counters.is_empty() => Some(lists::counters_as_text(&self.counters)),
            _ => None,
        }
    }

    fn filter_examples(&self) -> Option<&'static str> {
        Some("a sweep's reason or a counter's name: trap, PortInfo")
    }

    fn set_filter(&mut self, text: &str) -> Result<(), String> {
        (self.filter, self.listed) = (text.to_lowercase(), false);
        Ok(())
    }
}
