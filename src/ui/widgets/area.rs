//! Cutting up an area of the screen.

use ratatui::layout::{Margin, Rect};

use crate::ui::convert::to_cells;

/// `area` less a column on each side.
pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// The room inside a popup, widened to its borders, for a list.
pub fn unpadded(area: Rect) -> Rect {
    if area.is_empty() { area } else { area.outer(Margin::new(1, 0)) }
}

/// Takes up to `height` rows off the top of `area`.
pub fn take_rows(area: &mut Rect, height: usize) -> Rect {
    let taken = Rect { height: to_cells(height).min(area.height), ..*area };
    area.y += taken.height;
    area.height -= taken.height;
    taken
}
