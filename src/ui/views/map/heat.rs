//! What a cell of the map stands for. Its sign or figure says all that its colour does.

use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use crate::api::counters::{Loads, Rollup};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::PhysicalState;
use crate::ui::convert::whole;
use crate::ui::theme::Theme;

/// The full block is left out, since it would touch the row above.
const BARS: [&str; 7] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇"];
/// The number of errors, as a power of ten, at which a cell is as hot as can be.
const HOTTEST_ERRORS: f64 = 4.0;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Measure {
    #[default]
    Load,
    Errors,
}

#[derive(Clone, Copy)]
pub enum Cell {
    Empty,
    Down,
    Disabled,
    Unknown,
    /// A share of the link's rate, or a number of errors.
    Heat(f64),
}

impl Measure {
    pub fn other(self) -> Self {
        if self == Self::Load { Self::Errors } else { Self::Load }
    }

    pub fn of_switch(self, rollup: &Rollup) -> Option<f64> {
        match self {
            Self::Load => rollup.peak_load.map(f64::from),
            Self::Errors => (rollup.fresh > 0 || rollup.errors > 0).then_some(rollup.errors as f64),
        }
    }

    pub fn of_port(self, fabric: &Fabric, loads: &Loads, at: PortRef) -> Cell {
        let port = &fabric[at];
        let own = loads.get(fabric.id(at));
        // An adapter has no cell of its own, so its errors show in that of its switch port.
        let errors = || {
            let adapter = port.peer.filter(|peer| !fabric[peer.node].is_switch());
            f64::from(own.errors) + adapter.map_or(0.0, |adapter| loads.get(fabric.id(adapter)).errors.into())
        };
        match self {
            _ if !port.known => Cell::Unknown,
            _ if port.physical_state == PhysicalState::DISABLED => Cell::Disabled,
            _ if !port.is_up() && port.lost.is_some() => Cell::Down,
            _ if !port.is_up() => Cell::Empty,
            Self::Errors if errors() > 0.0 => Cell::Heat(errors()),
            _ if own.stale => Cell::Unknown,
            Self::Errors => own.load.map_or(Cell::Unknown, |_| Cell::Heat(0.0)),
            Self::Load => own.load.map_or(Cell::Unknown, |load| Cell::Heat(f64::from(load) / 100.0)),
        }
    }

    /// From 0 to 1. A single error is already warm.
    fn share(self, heat: f64) -> f64 {
        match self {
            Self::Errors if heat > 0.0 => (0.5 + 0.5 * heat.log10() / HOTTEST_ERRORS).min(1.0),
            _ => heat,
        }
    }

    /// One column wide.
    pub fn sign(self, theme: &Theme, cell: Cell) -> (&'static str, Style) {
        match cell {
            Cell::Empty => ("·", theme.faint),
            Cell::Down => ("✗", theme.bad),
            Cell::Disabled => ("-", theme.warning),
            Cell::Unknown => ("?", theme.dim),
            Cell::Heat(heat) => {
                let share = self.share(heat);
                let highest = BARS.len() - 1;
                let bar = whole((share * highest as f64).round()).min(highest);
                (BARS[bar], theme.heat(share))
            }
        }
    }

    /// Three columns wide, with the figure in the colour of its heat. A warm one has that as its background.
    pub fn tile(self, theme: &Theme, cell: Cell) -> Span<'static> {
        let (sign, style) = self.sign(theme, cell);
        let figure = match (cell, self) {
            (Cell::Heat(share), Self::Load) => format!("{:.0}", share * 100.0),
            (Cell::Heat(errors), Self::Errors) => three_columns(errors),
            _ => return Span::styled(format!(" {sign} "), style),
        };
        let warm = style.fg.is_some() && matches!(cell, Cell::Heat(heat) if self.share(heat) >= 0.5);
        Span::styled(format!("{figure:>3}"), if warm { style.add_modifier(Modifier::REVERSED) } else { style })
    }

    pub fn legend(self, theme: &Theme, tiles: bool) -> Line<'static> {
        let steps = match self {
            Self::Load => [(0.0, "idle"), (0.25, "25"), (0.5, "50"), (0.75, "75"), (1.0, "100%")],
            Self::Errors => [(0.0, "none"), (1.0, "1"), (30.0, "30"), (500.0, "500"), (1e4, "10k")],
        };
        let mut entries = Vec::new();
        // Tiles hold their figures, and need no scale.
        if !tiles {
            entries.extend(steps.map(|(heat, words)| (Cell::Heat(heat), words)));
        }
        entries.extend([
            (Cell::Down, "down"),
            (Cell::Disabled, "disabled"),
            (Cell::Unknown, "unread"),
            (Cell::Empty, "empty"),
        ]);
        let mut legend = Line::default();
        for (cell, words) in entries {
            let (sign, style) = self.sign(theme, cell);
            legend.extend([Span::styled(format!(" {sign}"), style), Span::styled(format!(" {words} "), theme.dim)]);
        }
        legend
    }
}

/// `999`, `12k`, `.3M`.
fn three_columns(count: f64) -> String {
    match count {
        ..1e3 => format!("{count:.0}"),
        ..1e5 => format!("{:.0}k", (count / 1e3).floor()),
        ..1e6 => format!(".{:.0}M", (count / 1e5).floor()),
        ..1e8 => format!("{:.0}M", (count / 1e6).floor()),
        ..1e9 => format!(".{:.0}G", (count / 1e8).floor()),
        _ => format!("{:.0}G", (count / 1e9).floor()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_errors_fits_a_tile() {
        assert_eq!(three_columns(999.0), "999");
        assert_eq!(three_columns(1000.0), "1k");
        assert_eq!(three_columns(99_999.0), "99k");
        assert_eq!(three_columns(350_000.0), ".3M");
        assert_eq!(three_columns(99_999_999.0), "99M");
        assert_eq!(three_columns(5e8), ".5G");
        assert_eq!(three_columns(2.0 * f64::from(u32::MAX)), "8G");
    }
}
