//! A port as a row, in the tree and in a switch's table.

use ratatui::text::Line;

use crate::api::counters::{Counter, Freshness, PortCounters};
use crate::model::fabric::PortRef;
use crate::types::PortId;
use crate::ui::cells;
use crate::ui::counters::PortReadings;
use crate::ui::state::State;

pub struct PortRow<'a> {
    state: &'a State,
    at: PortRef,
    /// None also for a port that is down and has never been read.
    pub counters: Option<&'a PortCounters>,
    /// With those of an adapter at the other end, which has no row of its own.
    pub errors: Option<u64>,
}

/// The ports whose counters the rows of `ports` show.
pub fn watched(state: &State, ports: impl Iterator<Item = PortId>) -> Vec<PortId> {
    let found = ports.filter_map(|id| state.fabric.find(id));
    found.flat_map(|at| [at].into_iter().chain(state.adapter_end(at))).map(|at| state.fabric.id(at)).collect()
}

impl<'a> PortRow<'a> {
    pub fn new(state: &'a State, readings: &'a PortReadings, at: PortRef) -> Self {
        let read = |at| readings.get(state.fabric.id(at)).filter(|counters| counters.freshness != Freshness::Unread);
        let counters = read(at);
        let adapter_counters = state.adapter_end(at).and_then(read);
        Self { state, at, counters, errors: cells::known_errors([counters, adapter_counters]) }
    }

    /// A port that is down has no rates, whatever was last read.
    fn counters_if_up(&self) -> Option<&'a PortCounters> {
        if self.state.fabric[self.at].is_up() { self.counters } else { None }
    }

    pub fn load(&self) -> Option<f32> {
        self.counters_if_up().and_then(cells::busier)
    }

    /// State, link, load, sent, received, wait and errors.
    pub fn cells(&self) -> [Line<'static>; 7] {
        let state = self.state;
        let theme = &state.theme;
        let counters = self.counters_if_up();
        [
            cells::link_state(state, self.at),
            cells::rate(state, self.at),
            cells::load(theme, self.load()),
            cells::speed(theme, counters, Counter::XmitData),
            cells::speed(theme, counters, Counter::RcvData),
            cells::speed(theme, counters, Counter::XmitWait),
            self.errors.map(|rise| cells::errors(theme, rise)).unwrap_or_default(),
        ]
    }
}

/// The columns of [`PortRow::cells`], after those that are given.
macro_rules! columns {
    ($($first:expr),*) => {[
        $($first,)*
        Column::left("State", cells::STATE_WIDTH),
        Column::left("Link", 9).optional(1),
        Column::left("Load", cells::LOAD_WIDTH).optional(2),
        Column::right("Sent", 9).optional(3),
        Column::right("Received", 9).optional(4),
        Column::right("Wait", 9).optional(5),
        Column::right("Errors", 7),
    ]};
}
pub(super) use columns;
