//! The line of tabs. As room runs short it loses its spacing, then groups fold into their names, and last the tabs
//! lose their titles.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::ui::convert::to_cells;
use crate::ui::keys::Action;
use crate::ui::tabs::Tabs;
use crate::ui::theme::Theme;
use crate::ui::view::ViewGroup;

/// A tab, or a folded group.
struct Label {
    text: Line<'static>,
    on_click: Action,
}

enum Density {
    /// Every tab has its title and a margin, and a rule parts the groups.
    Spacious,
    /// The tabs of these groups have their titles. The other groups are folded.
    Unfolded(Vec<ViewGroup>),
    /// Only the current tab has its title.
    KeysOnly,
}

/// Returns what a click does where, from left to right.
pub fn draw(frame: &mut Frame, area: Rect, theme: &Theme, tabs: &Tabs) -> Vec<(Rect, Action)> {
    let (density, labels) = best_fit(theme, tabs, area.width.into());
    let mut x = area.x + indent(&density);
    let mut targets = Vec::new();
    for label in labels {
        let place = Rect { x, width: to_cells(label.text.width()), ..area };
        frame.render_widget(label.text, place.intersection(area));
        targets.push((place, label.on_click));
        x = place.right().saturating_add(1);
    }
    targets
}

/// A spacious label brings its own margin.
fn indent(density: &Density) -> u16 {
    if matches!(density, Density::Spacious) { 0 } else { 1 }
}

fn best_fit(theme: &Theme, tabs: &Tabs, width: usize) -> (Density, Vec<Label>) {
    let mut density = Density::Spacious;
    loop {
        let labels = labels(theme, tabs, &density);
        let needed: usize = labels.iter().map(|label| label.text.width() + 1).sum();
        if needed <= width || matches!(density, Density::KeysOnly) {
            return (density, labels);
        }
        density = denser(density, tabs);
    }
}

fn denser(density: Density, tabs: &Tabs) -> Density {
    let Density::Unfolded(mut groups) = density else {
        let mut all: Vec<ViewGroup> = tabs.specs().iter().map(|spec| spec.group).collect();
        all.dedup();
        return Density::Unfolded(all);
    };
    // The later groups are the less used, so they fold first. The current one never does.
    let current = tabs.specs()[tabs.current()].group;
    let Some(last) = groups.iter().rposition(|&group| group != current) else { return Density::KeysOnly };
    groups.remove(last);
    Density::Unfolded(groups)
}

fn labels(theme: &Theme, tabs: &Tabs, density: &Density) -> Vec<Label> {
    let specs = tabs.specs();
    let is_spacious = matches!(density, Density::Spacious);
    let margin = if is_spacious { " " } else { "" };
    let mut labels = Vec::with_capacity(specs.len());
    for (index, spec) in specs.iter().enumerate() {
        let starts_group = index == 0 || specs[index - 1].group != spec.group;
        if let Density::Unfolded(groups) = density
            && !groups.contains(&spec.group)
        {
            if starts_group {
                let text = Line::from(vec![Span::styled(spec.group.title(), theme.dim), Span::styled("▸", theme.key)]);
                labels.push(Label { text, on_click: Action::ViewMenu });
            }
            continue;
        }

        let is_current = index == tabs.current();
        let key_style = if is_current { theme.badge } else { theme.key };
        let title_style = if is_current { theme.badge } else { theme.dim };
        let mut text = Line::default();
        if is_spacious && starts_group && index > 0 {
            text.push_span(Span::styled("│ ", theme.faint));
        }
        text.push_span(Span::styled(format!("{margin}{}", spec.key), key_style));
        if is_current || !matches!(density, Density::KeysOnly) {
            text.push_span(Span::styled(format!(" {}{margin}", spec.title), title_style));
        }
        labels.push(Label { text, on_click: Action::Show(index) });
    }
    labels
}
