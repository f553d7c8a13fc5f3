//! One port's counters over a span, and the figures that follow from them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::column::{Column, Measure};
use crate::api::counters::Freshness;
use crate::model::counter::{Counter, PerCounter};
use crate::model::units;
use crate::types::PortId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub port: PortId,
    /// At the end of the span. A port that has left the fabric is unread, and keeps what it had counted.
    pub freshness: Freshness,
    /// Between the two samples that the rises are from. With 0 there was only one.
    pub seconds: f64,
    /// None is unsupported.
    pub cells: PerCounter<Option<Cell>>,
    /// The link's rate at the end of the span.
    pub bits_per_second: Option<u64>,
    /// The length of a tick of PortXmitWait.
    pub tick_nanoseconds: Option<f64>,
}

/// In perfquery's units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(u64, u64, bool)", into = "(u64, u64, bool)")]
pub struct Cell {
    pub total: u64,
    pub rise: u64,
    pub saturated: bool,
}

impl From<(u64, u64, bool)> for Cell {
    fn from((total, rise, saturated): (u64, u64, bool)) -> Self {
        Self { total, rise, saturated }
    }
}

impl From<Cell> for (u64, u64, bool) {
    fn from(cell: Cell) -> Self {
        (cell.total, cell.rise, cell.saturated)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub amount: f64,
    pub unit: FigureUnit,
    /// A counter behind it is stuck at its maximum.
    pub at_least: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FigureUnit {
    Count,
    Bytes,
    PerSecond,
    BytesPerSecond,
    /// From 0 to 1.
    Share,
}

impl Reading {
    /// The counter, or the sum of the column's. None if the port has none of them.
    pub fn cell(&self, column: Column) -> Option<Cell> {
        let add = |a: Cell, b: Cell| Cell {
            total: a.total.saturating_add(b.total),
            rise: a.rise.saturating_add(b.rise),
            saturated: a.saturated || b.saturated,
        };
        match column {
            Column::Counter(counter) => self.cells[counter],
            Column::Errors => Counter::faults().filter_map(|counter| self.cells[counter]).reduce(add),
            Column::Load => [Counter::XmitData, Counter::RcvData]
                .into_iter()
                .filter_map(|it| self.cells[it])
                .max_by_key(|it| it.rise),
        }
    }

    /// None if it is unsupported, or takes a second sample.
    pub fn figure(&self, column: Column, measure: Measure) -> Option<Figure> {
        let cell = self.cell(column)?;
        let has_span = self.seconds > 0.0;
        let figure = match (column, measure) {
            (Column::Load, _) if has_span => {
                let bytes = Figure::amount_of(Column::Counter(Counter::XmitData), cell.rise as f64).amount;
                let share = bytes * 8.0 / self.seconds / self.bits_per_second? as f64;
                Figure::new(share.min(1.0), FigureUnit::Share)
            }
            (Column::Load, _) => return None,
            (_, Measure::Total) => Figure::amount_of(column, cell.total as f64),
            (_, Measure::Rise) if has_span || cell.rise > 0 => Figure::amount_of(column, cell.rise as f64),
            (_, Measure::Rate) if has_span => {
                Figure::rate_of(column, cell.rise as f64 / self.seconds, self.tick_nanoseconds)
            }
            (_, Measure::Rise | Measure::Rate) => return None,
        };
        Some(Figure { at_least: cell.saturated, ..figure })
    }

    /// The figure, or why there is none.
    pub fn text(&self, column: Column, measure: Measure) -> String {
        match self.figure(column, measure) {
            Some(figure) => figure.to_string(),
            None if self.cell(column).is_none() => "n/a".into(),
            None => "–".into(),
        }
    }

    /// A word for a port whose figures stop before the span does.
    pub fn caveat(&self) -> Option<&'static str> {
        match self.freshness {
            Freshness::Stale => Some("stale"),
            Freshness::Unread => Some("gone"),
            Freshness::Fresh | Freshness::Unsupported => None,
        }
    }
}

impl Figure {
    fn new(amount: f64, unit: FigureUnit) -> Self {
        Self { amount, unit, at_least: false }
    }

    /// From a count in perfquery's units.
    pub fn amount_of(column: Column, count: f64) -> Self {
        match column {
            Column::Counter(counter) if let Some(bytes) = counter.bytes_each() => {
                Self::new(count * bytes as f64, FigureUnit::Bytes)
            }
            _ => Self::new(count, FigureUnit::Count),
        }
    }

    /// From counts a second. Wait is a share of time where the length of its tick is known.
    pub fn rate_of(column: Column, per_second: f64, tick_nanoseconds: Option<f64>) -> Self {
        match Self::amount_of(column, per_second) {
            Self { amount, unit: FigureUnit::Bytes, .. } => Self::new(amount, FigureUnit::BytesPerSecond),
            _ if column == Column::Counter(Counter::XmitWait)
                && let Some(tick) = tick_nanoseconds =>
            {
                Self::new((per_second * tick / 1e9).min(1.0), FigureUnit::Share)
            }
            _ => Self::new(per_second, FigureUnit::PerSecond),
        }
    }

    /// What it sorts by. Wait in ticks of an unknown length ranks as if each took a nanosecond.
    pub fn rank(self, column: Column) -> f64 {
        let is_in_ticks = column == Column::Counter(Counter::XmitWait) && self.unit == FigureUnit::PerSecond;
        if is_in_ticks { self.amount / 1e9 } else { self.amount }
    }
}

impl fmt::Display for Figure {
    #[expect(clippy::cast_possible_truncation, reason = "a share needs no more than seven digits")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Below this, two decimals would show a rate as 0.
        const LEAST_SHOWN: f64 = 0.005;

        f.write_str(if self.at_least { "≥" } else { "" })?;
        match self.unit {
            FigureUnit::Count => f.write_str(&units::count(self.amount)),
            FigureUnit::Bytes => f.write_str(&units::bytes(self.amount)),
            FigureUnit::PerSecond if self.amount > 0.0 && self.amount < LEAST_SHOWN => {
                write!(f, "{}/d", units::count(self.amount * 86_400.0))
            }
            FigureUnit::PerSecond => write!(f, "{}/s", units::count(self.amount)),
            FigureUnit::BytesPerSecond => f.write_str(&units::bit_rate(self.amount)),
            FigureUnit::Share => f.write_str(&units::share(self.amount as f32)),
        }
    }
}
