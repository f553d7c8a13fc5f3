//! Views that lie over the page and take all keys until they close.

mod confirm;
mod filter;
mod help;
mod palette;
mod question;

use ratatui::text::{Line, Span};

use super::theme::Theme;
pub use confirm::Confirm;
pub use filter::FilterLine;
pub use help::Help;
pub use palette::Palette;
pub use question::QuitQuestion;

/// Cancel, and beside it the button that does the deed. `armed` is None while neither has the focus.
fn buttons(theme: &Theme, deed: &str, armed: Option<bool>) -> Line<'static> {
    let button = |label: &str, focus: bool, style| match focus {
        true => Span::styled(format!("[ {label} ]"), style),
        false => Span::styled(format!("  {label}  "), theme.bar),
    };
    Line::from(vec![
        button("Cancel", armed == Some(false), theme.badge),
        "   ".into(),
        button(deed, armed == Some(true), theme.alarm),
    ])
    .centered()
}
