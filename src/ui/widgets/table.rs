//! A table that builds only the rows on screen, and drops its lesser columns when it is narrow.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::area::{padded, take_rows};
use super::cursor::Cursor;
use super::paragraph::{clip, clip_middle, lines};
use crate::ui::theme::Theme;

#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub title: &'a str,
    width: u16,
    max_width: u16,
    align_right: bool,
    /// 0 for a column that is never dropped.
    drop_rank: u8,
    keep_end: bool,
}

impl<'a> Column<'a> {
    pub const fn left(title: &'a str, width: u16) -> Self {
        Self { title, width, max_width: width, align_right: false, drop_rank: 0, keep_end: false }
    }

    pub const fn right(title: &'a str, width: u16) -> Self {
        Self { align_right: true, ..Self::left(title, width) }
    }

    /// It takes a share of the spare room, up to this width.
    pub const fn up_to(self, max_width: u16) -> Self {
        Self { max_width, ..self }
    }

    /// It is dropped if there is no room, the highest rank first.
    pub const fn optional(self, rank: u8) -> Self {
        Self { drop_rank: rank, ..self }
    }

    /// A cell that is too long loses the middle of its name, and keeps the number after it.
    pub const fn keeping_end(self) -> Self {
        Self { keep_end: true, ..self }
    }
}

/// Columns fitted to a width. One that was dropped has width 0.
pub struct Columns<'a> {
    columns: Vec<Column<'a>>,
    gap: usize,
}

impl<'a> Columns<'a> {
    pub fn fit(columns: &[Column<'a>], width: u16) -> Self {
        let mut columns = columns.to_vec();
        let needed = |columns: &[Column], gap: usize| {
            let shown = columns.iter().filter(|column| column.width > 0);
            shown.map(|column| usize::from(column.width) + gap).sum::<usize>().saturating_sub(gap)
        };
        while needed(&columns, 1) > width.into() {
            let droppable = columns.iter_mut().filter(|column| column.drop_rank > 0 && column.width > 0);
            let Some(dropped) = droppable.max_by_key(|column| column.drop_rank) else { break };
            dropped.width = 0;
            dropped.max_width = 0;
        }
        // The wider gap is taken only if that still leaves each column a cell to grow by.
        let gap = if needed(&columns, 3) <= width.into() { 2 } else { 1 };
        for _ in needed(&columns, gap)..width.into() {
            let growable = columns.iter_mut().filter(|column| column.width < column.max_width);
            let Some(narrowest) = growable.min_by_key(|column| column.width) else { break };
            narrowest.width += 1;
        }
        Self { columns, gap }
    }

    /// The same columns for a row that starts `cells` further right.
    pub fn indented(&self, cells: u16) -> Self {
        let mut columns = self.columns.clone();
        columns[0].width = columns[0].width.saturating_sub(cells).max(1);
        Self { columns, gap: self.gap }
    }

    pub fn header(&self, theme: &Theme) -> Line<'a> {
        self.line(self.columns.iter().map(|column| Line::styled(column.title, theme.dim)))
    }

    /// One cell for each column, dropped or not.
    pub fn line<'b>(&self, cells: impl IntoIterator<Item = Line<'b>>) -> Line<'b> {
        let mut spans = Vec::with_capacity(self.columns.len() * 2);
        let mut blank = 0;
        for (column, cell) in self.columns.iter().zip(cells).filter(|(column, _)| column.width > 0) {
            let width = usize::from(column.width);
            let cell = if column.keep_end { clip_middle(cell, width) } else { clip(cell, width) };
            let spare = width.saturating_sub(cell.width());
            let before = if column.align_right { spare } else { 0 };
            spans.push(Span::raw(" ".repeat(blank + before)));
            spans.extend(cell.spans.into_iter().map(|span| Span::styled(span.content, cell.style.patch(span.style))));
            blank = spare - before + self.gap;
        }
        spans.into()
    }
}

/// Draws `len` rows inside a pane, calling `row` for the cells of those on screen. Columns with no titles get no
/// header.
pub fn table<'a>(
    frame: &mut Frame,
    mut area: Rect,
    theme: &Theme,
    columns: &[Column],
    cursor: &mut Cursor,
    len: usize,
    mut row: impl FnMut(usize) -> Vec<Line<'a>>,
) {
    let fitted = draw_header(frame, &mut area, theme, columns);
    lines(frame, &mut padded(area), cursor.show(area, len).map(|index| fitted.line(row(index))));
    cursor.highlight(frame, theme);
    cursor.scrollbar(frame, theme, len);
}

/// As [`table`], with no cursor: the first rows, as many as fit.
pub fn listing<'a>(
    frame: &mut Frame,
    mut area: Rect,
    theme: &Theme,
    columns: &[Column],
    rows: impl Iterator<Item = Vec<Line<'a>>>,
) {
    let fitted = draw_header(frame, &mut area, theme, columns);
    lines(frame, &mut padded(area), rows.map(|cells| fitted.line(cells)));
}

fn draw_header<'a>(frame: &mut Frame, area: &mut Rect, theme: &Theme, columns: &[Column<'a>]) -> Columns<'a> {
    let fitted = Columns::fit(columns, area.width.saturating_sub(2));
    if columns.iter().any(|column| !column.title.is_empty()) {
        lines(frame, &mut padded(take_rows(area, 1)), [fitted.header(theme)]);
    }
    fitted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lesser_columns_go_first_and_spare_room_is_shared() {
        let columns = [Column::left("", 4).up_to(9), Column::left("", 5).optional(1), Column::right("", 3)];
        let row = |width| Columns::fit(&columns, width).line(["spine-one", "4xHDR", "7"].map(Line::from)).to_string();
        assert_eq!(row(9), "spin…   7");
        assert_eq!(row(14), "spi… 4xHDR   7");
        assert_eq!(row(40), "spine-one  4xHDR    7");
    }
}
