//! What stands above the SM view's lists: why fabtop is not managing, and what the fabric relies on.

use ratatui::text::{Line, Span};

use crate::model::event::Level;
use crate::types::SmState;
use crate::types::name::printable;
use crate::ui::state::State;
use crate::ui::widgets::wrap_after;

/// The gravest first.
pub fn lines(state: &State, width: u16) -> Vec<Line<'static>> {
    let State { theme, status, fabric, .. } = state;
    let mut notices = Vec::new();
    if let Some(standing) = &status.standing
        && standing.cannot_manage()
    {
        notices.push((Level::Error, format!("fabtop cannot manage this fabric: {standing}")));
    }
    if let Some(why) = &status.failure {
        notices.push((Level::Error, format!("The last sweep failed: {why}")));
    }
    if let Some(standing) = &status.standing
        && !standing.cannot_manage()
        && status.sm != Some(SmState::MASTER)
    {
        notices.push((Level::Info, format!("fabtop is not the master: {standing}")));
    }
    if !fabric.features.is_empty() {
        let uses: Vec<String> = fabric.features.iter().map(ToString::to_string).collect();
        notices.push((Level::Info, format!("In use, and not programmed by fabtop's SM: {}", uses.join(", "))));
    }

    let mut lines = Vec::new();
    for (level, notice) in notices {
        let mark = Span::raw(format!("{} ", theme.mark(level).content));
        let style = if level == Level::Info { theme.text } else { theme.level(level) };
        lines.extend(wrap_after(mark, &printable(&notice), width.saturating_sub(2), style));
    }
    lines
}
