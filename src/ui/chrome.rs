//! The two lines above every view, and the two below it.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::console::Page;
use super::context::Context;
use super::keys::{self, Action, Binding, Tab};
use super::scene::Scene;
use super::text;
use super::theme::Theme;
use super::widgets::{clip, lines, padded, take_rows, wrap};
use crate::api::status::Connection;
use crate::model::event::Level;
use crate::types::name::printable;
use crate::types::{PortId, SmState};

/// Returns where each tab is, for the mouse.
pub fn header(frame: &mut Frame, mut area: Rect, scene: &Scene, tab: Tab) -> Vec<(Rect, Action)> {
    let top = take_rows(&mut area, 1);
    frame.buffer_mut().set_style(top, scene.theme.bar);
    let (areas, has_verdict) = tabs(frame, area, scene, tab);
    let mut right = if has_verdict { Line::default() } else { verdict(scene, false) };
    right.extend([" ".into(), activity(scene)]);
    let room = usize::from(top.width).saturating_sub(right.width() + 1);
    frame.render_widget(right.right_aligned(), top);
    frame.render_widget(identity(scene, room), top);
    areas
}

/// What fabric this is and what we are to it, in as much detail as there is room for.
fn identity(scene: &Scene, room: usize) -> Line<'static> {
    let Scene { theme, status, fabric, .. } = scene;
    let name = status.origin.name.to_string();
    let name = name.rsplit('/').next().unwrap_or_default();
    let (origin, detail) = match status.origin.simulated {
        true => (Span::styled(" SIMULATED ", theme.notice), Some(name.to_owned())),
        false => (Span::styled(format!(" {name} "), theme.badge), None),
    };
    let role = match status.sm {
        Some(state) => format!("SM {state}"),
        None => "observer".into(),
    };
    let master = match fabric.master() {
        Some(master) => Some(Span::raw(format!("master {}", master_name(scene, master.port)))),
        None if status.sm == Some(SmState::MASTER) || fabric.is_empty() => None,
        None => Some(Span::styled("no master", theme.bad)),
    };
    let counts = fabric.counts();
    let count = |number, noun| (!fabric.is_empty()).then(|| Span::raw(text::plural(number, noun)));
    let flag = |set: bool, word| set.then(|| Span::styled(word, theme.warning));
    let ours = status.sm == Some(SmState::MASTER);
    // Each with its rank: the highest is the first to go.
    let parts = [
        (5, detail.map(|name| Span::styled(name, theme.strong))),
        (0, Some(Span::styled(role, theme.accent))),
        (1, flag(status.read_only, "read-only")),
        (6, (status.connection == Connection::Attached).then(|| Span::raw("attached"))),
        (if ours { 8 } else { 2 }, master),
        (4, count(counts.switches, "switch")),
        (3, count(counts.hosts, "host")),
        (7, count(counts.cables, "cable")),
        (1, flag(fabric.from_sa, "from the SA")),
        (1, flag(!fabric.gaps.is_empty(), "partial")),
    ];
    let line = |most: u8| {
        let mut spans = vec![origin.clone()];
        for (_, part) in parts.iter().filter(|(rank, part)| *rank <= most && part.is_some()) {
            spans.push(Span::styled(if spans.len() == 1 { " " } else { " · " }, theme.dim));
            spans.extend(part.clone());
        }
        Line::from(spans)
    };
    (0..=8).rev().map(line).find(|line| line.width() <= room).unwrap_or_else(|| line(0))
}

fn master_name(scene: &Scene, port: PortId) -> String {
    let name = scene.port(port).map_or_else(|| port.guid.to_string(), |(at, _)| scene.fabric.node_label(at.node));
    clip(name.into(), 20).to_string()
}

pub fn sweep_age(scene: &Scene) -> String {
    let ended = scene.status.last_sweep.as_ref().map(|sweep| sweep.started + sweep.took);
    ended.map_or_else(String::new, |ended| format!("swept {} ", text::ago(ended, scene.now)))
}

/// Whether what is shown is current, and else the state of the sweep.
fn activity(scene: &Scene) -> Span<'static> {
    let Scene { theme, status, .. } = scene;
    match (scene.past, status.progress) {
        _ if status.connection == Connection::Reconnecting => Span::styled(" RECONNECTING ", theme.alarm),
        (Some(moment), _) => Span::styled(text::local_time(moment.time, " PAST %b %d %H:%M:%S "), theme.badge),
        _ if scene.frozen => Span::styled(format!(" FROZEN {} ", text::clock(scene.now)), theme.badge),
        (_, Some(sweep)) => {
            Span::styled(format!("sweep: {} {} ", sweep.stage, text::count(sweep.packets)), theme.accent)
        }
        _ if status.failure.is_some() => Span::styled(" SWEEP FAILED ", theme.alarm),
        _ => Span::styled(sweep_age(scene), theme.dim),
    }
}

/// Also says whether there was room for the verdict.
fn tabs(frame: &mut Frame, area: Rect, scene: &Scene, shown: Tab) -> (Vec<(Rect, Action)>, bool) {
    let theme = &scene.theme;
    let rows = &keys::VIEWS.rows[..Tab::ALL.len()];
    let snug: usize = rows.iter().map(|row| row.hint.len() + 3).sum();
    let width = usize::from(area.width);
    let margin = if width >= snug + 2 * rows.len() { " " } else { "" };
    let (mut x, mut areas) = (area.x + u16::from(margin.is_empty()), Vec::new());
    for row in rows {
        let current = row.action == Action::Show(shown);
        let name = if current || width > snug { format!(" {}", row.hint) } else { String::new() };
        let (key, word) = if current { (theme.badge, theme.badge) } else { (theme.key, theme.dim) };
        let label = Line::from(vec![
            Span::styled(format!("{margin}{}", row.keys[0]), key),
            Span::styled(format!("{name}{margin}"), word),
        ]);
        let place = Rect { x, width: label.width() as u16, ..area };
        x = place.right().saturating_add(1);
        frame.render_widget(label, place.intersection(area));
        areas.push((place, row.action));
    }
    let verdict = verdict(scene, true);
    let fits = usize::from(x) + verdict.width() < width;
    if fits {
        frame.render_widget(verdict.right_aligned(), padded(area));
    }
    (areas, fits)
}

/// The findings in a few characters.
fn verdict(scene: &Scene, in_words: bool) -> Line<'static> {
    let Scene { theme, health, .. } = scene;
    let mut spans = Vec::new();
    for (level, number, noun) in [(Level::Error, health.errors, "error"), (Level::Warning, health.warnings, "warning")]
    {
        if number > 0 {
            let count = if in_words { format!(" {}", text::plural(number, noun)) } else { number.to_string() };
            spans.extend((!spans.is_empty()).then(|| Span::raw(if in_words { "  " } else { " " })));
            spans.extend([theme.mark(level), Span::styled(count, theme.level(level))]);
        }
    }
    if spans.is_empty() && health.sampled {
        spans.push(Span::styled(if in_words { "✓ healthy" } else { "✓" }, theme.good));
    }
    spans.into()
}

/// The keys for the view and its selection; below them those that work anywhere, or a message.
pub fn footer(frame: &mut Frame, area: Rect, cx: &Context, offered: &[Binding<Action>], page: &Page, dialog: bool) {
    let (theme, mut area) = (&cx.scene.theme, padded(area));
    let width = usize::from(area.width);
    let is_general = |row: &&Binding<Action>| keys::GENERAL.rows.contains(row);
    let hinted = offered.iter().filter(|row| !row.hint.is_empty() && !matches!(row.action, Action::Show(_)));
    let (general, particular): (Vec<_>, Vec<_>) = hinted.partition(is_general);

    let mut lead = Line::default();
    if let Some(why) = &page.filter_error {
        lead.push_span(Span::styled(format!("{}  ", printable(why)), theme.warning));
    } else if !page.filter.is_empty() && !dialog {
        lead.extend([Span::styled(format!(" /{} ", page.filter), theme.badge), Span::raw("  ")]);
    }
    lead.extend(hints(theme, &particular, width.saturating_sub(lead.width())));
    let last = match &cx.message {
        Some(message) => {
            let style = if message.level == Level::Info { theme.strong } else { theme.level(message.level) };
            let mark =
                if message.level == Level::Info { Span::styled("»", theme.key) } else { theme.mark(message.level) };
            Line::from(vec![mark, Span::styled(format!(" {}", message.text), style)])
        }
        None => hints(theme, &general, width).into(),
    };
    // A long complaint takes both lines, since it ends with the reason.
    match cx.message.as_ref().filter(|message| message.level > Level::Info && last.width() > width) {
        Some(message) => {
            let wrapped = wrap(&last.to_string(), area.width, theme.level(message.level));
            lines(frame, &mut area, wrapped);
        }
        None => lines(frame, &mut area, [lead, last]),
    }
}

/// As many hints as fit. The ways out and to the help are the last to go.
fn hints(theme: &Theme, rows: &[&Binding<Action>], width: usize) -> Vec<Span<'static>> {
    let hint = |row: &&Binding<Action>| {
        let key = row.keys.first().copied().unwrap_or(":");
        [Span::styled(key, theme.key), Span::styled(format!(" {}  ", row.hint), theme.dim)]
    };
    let mut rows = rows.to_vec();
    while rows.iter().flat_map(hint).map(|span| span.width()).sum::<usize>() > width + 2 {
        let least = rows.iter().rposition(|row| !matches!(row.action, Action::Help | Action::Quit | Action::Back));
        rows.remove(least.unwrap_or(rows.len() - 1));
    }
    let mut spans: Vec<_> = rows.iter().flat_map(hint).collect();
    if let Some(last) = spans.last_mut() {
        last.content = last.content.trim_end().to_owned().into();
    }
    spans
}
