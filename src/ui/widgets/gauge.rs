//! A share as a bar.

use ratatui::style::Style;
use ratatui::text::Span;

use crate::ui::convert::whole;
use crate::ui::theme::Theme;

/// A gauge, `width` cells long.
pub fn gauge(theme: &Theme, share: f64, width: usize, style: Style) -> [Span<'static>; 2] {
    // Whatever is not shown as 0% or <1% gets at least one cell.
    let least = usize::from(share >= 0.005);
    let full = whole((share * width as f64).round()).max(least).min(width);
    [Span::styled("■".repeat(full), style), Span::styled("·".repeat(width - full), theme.faint)]
}
