//! The selected row of a list, and the part of the list that is on screen.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use crate::ui::convert::to_cells;
use crate::ui::keys::Motion;
use crate::ui::theme::Theme;

#[derive(Clone, Debug, Default)]
pub struct Cursor {
    index: usize,
    len: usize,
    offset: usize,
    /// Where the rows were last drawn.
    area: Rect,
    /// Another list has the keys, so the selection is not shown.
    pub unfocused: bool,
}

impl Cursor {
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn select(&mut self, index: usize) {
        self.index = index;
    }

    /// The list has changed. `found` is where the selected item is now; if it is gone, the cursor stays in place.
    pub fn follow(&mut self, len: usize, found: Option<usize>) {
        let index = found.unwrap_or(self.index).min(len.saturating_sub(1));
        // A list that shows its first row goes on showing it.
        if self.offset > 0 {
            self.offset = (self.offset + index).saturating_sub(self.index);
        }
        self.index = index;
        self.len = len;
    }

    /// It is another list now, which is shown from its top as far as the selection allows.
    pub fn restart(&mut self, len: usize, found: Option<usize>) {
        self.offset = 0;
        self.follow(len, found);
    }

    pub fn go(&mut self, motion: Motion) {
        let page = usize::from(self.area.height).saturating_sub(1).max(1);
        let index = match motion {
            Motion::Up => self.index.saturating_sub(1),
            Motion::Down => self.index + 1,
            Motion::PageUp => self.index.saturating_sub(page),
            Motion::PageDown => self.index + page,
            Motion::First => 0,
            Motion::Last => usize::MAX,
            Motion::Left | Motion::Right => self.index,
        };
        self.index = index.min(self.len.saturating_sub(1));
    }

    /// Selects the row at a position, and says whether it was selected already.
    pub fn click(&mut self, at: Position) -> bool {
        if !self.area.contains(at) {
            return false;
        }
        let row = self.offset + usize::from(at.y - self.area.y);
        if row >= self.len {
            return false;
        }
        let was_selected = self.index == row;
        self.index = row;
        was_selected
    }

    /// Scrolls as little as keeps the selection in `area`, and returns the rows to draw there.
    pub fn show(&mut self, area: Rect, len: usize) -> Range<usize> {
        let height = usize::from(area.height);
        self.place(area, len);
        let least_offset = (self.index + 1).saturating_sub(height.max(1));
        self.offset = self.offset.min(len.saturating_sub(height)).clamp(least_offset, self.index);
        self.visible()
    }

    /// As [`Self::show`], for text in which nothing is selected: the cursor is its top line.
    pub fn scroll(&mut self, area: Rect, len: usize) -> Range<usize> {
        let possible_tops = len.saturating_sub(area.height.into()) + 1;
        self.place(area, possible_tops);
        self.offset = self.index;
        self.offset..len.min(self.offset + usize::from(area.height))
    }

    fn place(&mut self, area: Rect, len: usize) {
        self.area = area;
        self.len = len;
        self.index = self.index.min(len.saturating_sub(1));
    }

    pub fn visible(&self) -> Range<usize> {
        self.offset.min(self.len)..self.len.min(self.offset + usize::from(self.area.height))
    }

    /// Marks the selected row, over its first column.
    pub fn highlight(&self, frame: &mut Frame, theme: &Theme) {
        if self.visible().contains(&self.index) && !self.area.is_empty() && !self.unfocused {
            let row = Rect { y: self.area.y + to_cells(self.index - self.offset), height: 1, ..self.area };
            frame.buffer_mut().set_style(row, theme.selected);
            frame.buffer_mut().set_string(row.x, row.y, "▌", theme.accent);
        }
    }

    /// Shows on the border to the right how much of `len` rows is on screen.
    pub fn scrollbar(&self, frame: &mut Frame, theme: &Theme, len: usize) {
        let height = usize::from(self.area.height);
        if len <= height || height == 0 {
            return;
        }
        let thumb = (height * height / len).max(1);
        let top = self.offset * (height - thumb) / (len - height);
        for row in top..top + thumb {
            if let Some(cell) = frame.buffer_mut().cell_mut((self.area.right(), self.area.y + to_cells(row))) {
                cell.set_symbol("┃").set_style(theme.dim);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_selection_keeps_its_place_on_screen_when_rows_come_above_it() {
        let mut cursor = Cursor::default();
        let area = Rect::new(0, 0, 10, 5);
        cursor.select(20);
        assert_eq!(cursor.show(area, 100), 16..21);
        cursor.follow(103, Some(23));
        assert_eq!(cursor.show(area, 103), 19..24);
        cursor.follow(3, None);
        assert_eq!((cursor.show(area, 3), cursor.index()), (0..3, 2));
    }
}
