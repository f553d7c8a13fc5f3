//! A table that builds only the rows on screen, and drops its lesser columns when it is narrow.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::{Cursor, clip, clip_middle, lines, padded, take_rows};
use crate::ui::theme::Theme;

#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub title: &'a str,
    width: u16,
    widest: u16,
    right: bool,
    optional: u8,
    keep_end: bool,
}

impl<'a> Column<'a> {
    pub const fn left(title: &'a str, width: u16) -> Self {
        Self { title, width, widest: width, right: false, optional: 0, keep_end: false }
    }

    pub const fn right(title: &'a str, width: u16) -> Self {
        Self { right: true, ..Self::left(title, width) }
    }

    /// It takes a share of the spare room, up to this width.
    pub const fn up_to(self, widest: u16) -> Self {
        Self { widest, ..self }
    }

    /// It is dropped if there is no room, the highest rank first.
    pub const fn optional(self, rank: u8) -> Self {
        Self { optional: rank, ..self }
    }

    /// A cell that is too long keeps its last span, such as the number after a name.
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
            let least = columns.iter_mut().filter(|c| c.optional > 0 && c.width > 0).max_by_key(|c| c.optional);
            let Some(least) = least else { break };
            (least.width, least.widest) = (0, 0);
        }
        let gap = if needed(&columns, 3) <= width.into() { 2 } else { 1 };
        for _ in needed(&columns, gap)..width.into() {
            let narrowest = columns.iter_mut().filter(|c| c.width < c.widest).min_by_key(|c| c.width);
            let Some(narrowest) = narrowest else { break };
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
            let cell = if column.keep_end { clip_middle } else { clip }(cell, column.width.into());
            let spare = usize::from(column.width).saturating_sub(cell.width());
            let (before, after) = if column.right { (spare, 0) } else { (0, spare) };
            spans.push(Span::raw(" ".repeat(blank + before)));
            spans.extend(cell.spans.into_iter().map(|span| Span::styled(span.content, cell.style.patch(span.style))));
            blank = after + self.gap;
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
    (cursor, len): (&mut Cursor, usize),
    mut row: impl FnMut(usize) -> Vec<Line<'a>>,
) {
    let fitted = head(frame, &mut area, theme, columns);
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
    let fitted = head(frame, &mut area, theme, columns);
    lines(frame, &mut padded(area), rows.map(|cells| fitted.line(cells)));
}

fn head<'a>(frame: &mut Frame, area: &mut Rect, theme: &Theme, columns: &[Column<'a>]) -> Columns<'a> {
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
