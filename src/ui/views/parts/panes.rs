//! Several lists in one view, of which one has the keys.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::ui::keys::Motion;
use crate::ui::theme::Theme;
use crate::ui::widgets::{Cursor, boxed};

pub struct Panes<const N: usize> {
    pub focus: usize,
    pub cursors: [Cursor; N],
    /// Where each was last drawn.
    areas: [Rect; N],
}

impl<const N: usize> Default for Panes<N> {
    fn default() -> Self {
        Self { focus: 0, cursors: std::array::from_fn(|_| Cursor::default()), areas: [Rect::ZERO; N] }
    }
}

impl<const N: usize> Panes<N> {
    pub fn cursor(&mut self) -> &mut Cursor {
        &mut self.cursors[self.focus]
    }

    pub fn index(&self) -> usize {
        self.cursors[self.focus].index()
    }

    /// Left and right lead to the other lists.
    pub fn go(&mut self, motion: Motion) {
        match motion {
            Motion::Left => self.focus = (self.focus + N - 1) % N,
            Motion::Right => self.focus = (self.focus + 1) % N,
            _ => self.cursor().go(motion),
        }
    }

    pub fn click(&mut self, at: Position) -> bool {
        let Some(index) = self.areas.iter().position(|area| area.contains(at)) else { return false };
        let had_focus = std::mem::replace(&mut self.focus, index) == index;
        self.cursor().click(at) && had_focus
    }

    /// Draws the box of list `index` and retitles the room inside. Its title names the lists that share that place, each after its index.
    pub fn open(
        &mut self,
        frame: &mut Frame,
        area: Rect,
        theme: &Theme,
        index: usize,
        titles: &[(usize, &str)],
        note: &str,
    ) -> Rect {
        // A list that was drawn here before can no longer be clicked.
        for other in &mut self.areas {
            if other.intersects(area) {
                *other = Rect::ZERO;
            }
        }
        self.areas[index] = area;
        self.cursors[index].unfocused = index != self.focus;
        let mut title = Line::default();
        for &(list, name) in titles {
            if !title.spans.is_empty() {
                title.push_span(Span::styled(" · ", theme.faint));
            }
            title.push_span(Span::styled(name, if list == index { theme.strong } else { theme.dim }));
        }
        let border = if index == self.focus { theme.accent } else { theme.faint };
        boxed(frame, area, theme, border, title, note)
    }
}
