//! The two buttons of a question.

use ratatui::text::{Line, Span};

use crate::ui::theme::Theme;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Button {
    /// It has the focus at first, so that a stray Enter does no harm.
    #[default]
    Cancel,
    Confirm,
}

impl Button {
    pub fn other(self) -> Self {
        match self {
            Self::Cancel => Self::Confirm,
            Self::Confirm => Self::Cancel,
        }
    }
}

pub fn buttons(theme: &Theme, confirm_label: &str, focus: Option<Button>) -> Line<'static> {
    let button = |button, label: &str, focused_style| {
        if focus == Some(button) {
            Span::styled(format!("[ {label} ]"), focused_style)
        } else {
            Span::styled(format!("  {label}  "), theme.bar)
        }
    };
    let cancel = button(Button::Cancel, "Cancel", theme.badge);
    let confirm = button(Button::Confirm, confirm_label, theme.alarm);
    Line::from(vec![cancel, "   ".into(), confirm]).centered()
}
