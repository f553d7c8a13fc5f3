//! The table of actions. Keys, hints, the palette and the help all come from it, from the table of views, and from the
//! rows that the view on screen adds.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::api::control;
use crate::config::Theme;

/// A row of the table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binding<A> {
    pub action: A,
    /// As [`name`] writes them. Hints show the first. With none, the action is only in the palette.
    pub keys: &'static [&'static str],
    /// A word or two for the foot of the screen, or nothing to stay off it.
    pub hint: &'static str,
    /// For the help and the palette.
    pub help: &'static str,
}

pub const fn bind<A>(action: A, keys: &'static [&'static str], hint: &'static str, help: &'static str) -> Binding<A> {
    Binding { action, keys, hint, help }
}

impl<A> Binding<A> {
    pub fn with<B>(&self, action: B) -> Binding<B> {
        bind(action, self.keys, self.hint, self.help)
    }
}

impl Binding<Action> {
    /// What the help and the palette say of it.
    pub fn description(&self) -> String {
        match self.action {
            Action::Show(_) => format!("{}: {}", self.hint, self.help),
            _ => self.help.into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    First,
    Last,
}

/// Through recorded history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Earlier,
    Later,
    FarEarlier,
    FarLater,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A row of the view's own table.
    Own(usize),
    Go(Motion),
    Back,
    /// The tab at this place in the line of tabs.
    Show(usize),
    ViewMenu,
    NextTab,
    PreviousTab,
    Inspect,
    Peer,
    Copy,
    Pin,
    Mark,
    MarkAll,
    Graph,
    Mute,
    Forget,
    Port(control::Action),
    Filter,
    Find,
    Palette,
    Sweep,
    Disabled,
    Faults,
    Window,
    Zero,
    Step(Step),
    AskForTime,
    Freeze,
    Zoom,
    Theme(Theme),
    Mouse,
    Redraw,
    Suspend,
    Help,
    Quit,
}

/// Rows that stand together in the help.
pub struct Section {
    pub title: &'static str,
    pub rows: &'static [Binding<Action>],
}

/// The rows that do not depend on which views there are, or on which is shown.
pub fn shared() -> impl Iterator<Item = &'static Binding<Action>> {
    [&SELECTION, &GENERAL, &VIEWS, &MOVING].into_iter().flat_map(|section| section.rows)
}

pub const SELECTION: Section = Section {
    title: "The selected port",
    rows: &[
        bind(Action::Inspect, &["enter"], "open", "Open it, with both ends of its cable"),
        bind(Action::Copy, &["y"], "copy", "Copy a line for a ticket"),
        bind(Action::Port(control::Action::Enable), &["e"], "enable", "Enable the port"),
        bind(Action::Port(control::Action::Release), &["u"], "release", "Release the link from quarantine"),
        bind(Action::Port(control::Action::Undrain), &["U"], "undrain", "Give the drained link its routes back"),
        bind(Action::Port(control::Action::Reset), &["r"], "reset", "Reset the link, so that it retrains"),
        bind(Action::Port(control::Action::Disable), &["d"], "disable", "Disable the port"),
        bind(Action::Port(control::Action::Drain), &["n"], "drain", "Drain the link or switch, to pull it"),
        bind(Action::MarkAll, &["A"], "mark all", "Mark every port that passes the filter"),
        bind(Action::Mark, &["m"], "mark", "Mark or unmark it, to act on several"),
        bind(Action::Graph, &["v"], "graph", "Graph a counter over hours and days"),
        bind(Action::Mute, &["M"], "mute", "Mute its faults for a time, or unmute them"),
        bind(Action::Forget, &["K"], "forget", "Forget a cable that was removed on purpose"),
        bind(Action::Peer, &["p"], "peer", "Jump to the peer, at the other end"),
        bind(Action::Pin, &["*"], "pin", "Pin or unpin it, atop the Fabric view"),
        bind(Action::Port(control::Action::Clear), &["C"], "", "Clear its hardware counters, for everyone"),
    ],
};

pub const GENERAL: Section = Section {
    title: "Anywhere",
    rows: &[
        bind(Action::Filter, &["/"], "filter", "Filter this list"),
        bind(Action::Find, &["/"], "find", "Find an adapter, switch or port"),
        bind(Action::ViewMenu, &["V"], "views", "List every view"),
        bind(Action::Palette, &[":"], "commands", "Run a command by name"),
        bind(Action::Sweep, &["s"], "sweep", "Sweep the fabric now"),
        bind(Action::Disabled, &["D"], "disabled", "List the disabled and drained ports"),
        bind(Action::Faults, &["x"], "break", "Simulate a fault here, or repair one"),
        bind(Action::AskForTime, &["t"], "time", "Go to a time"),
        bind(Action::Window, &["w"], "window", "Count over the last 5 min, hour or day"),
        bind(Action::Step(Step::Earlier), &["["], "earlier", "Step back in time"),
        bind(Action::Step(Step::Later), &["]"], "later", "Step forward in time"),
        bind(Action::Step(Step::FarEarlier), &["{"], "", "Go ten minutes back in time"),
        bind(Action::Step(Step::FarLater), &["}"], "", "Go ten minutes forward in time"),
        bind(Action::Zero, &["Z"], "", "Zero the view: count from now on"),
        bind(Action::Freeze, &["F"], "freeze", "Freeze or resume the screen"),
        bind(Action::Zoom, &["z"], "zoom", "Zoom the main pane in or out"),
        bind(Action::Theme(Theme::Dark), &[], "", "Use the dark theme"),
        bind(Action::Theme(Theme::Light), &[], "", "Use the light theme"),
        bind(Action::Theme(Theme::Colorless), &[], "", "Use the colourless theme"),
        bind(Action::Mouse, &[], "", "Turn the mouse on or off"),
        bind(Action::Redraw, &["ctrl-l"], "", "Redraw the screen"),
        bind(Action::Suspend, &["ctrl-z"], "", "Suspend to the shell"),
        bind(Action::Help, &["?", "f1"], "help", "Show the keys"),
        bind(Action::Quit, &["q", "ctrl-c"], "quit", "Quit"),
    ],
};

/// Each view adds a row with its own key.
pub const VIEWS: Section = Section {
    title: "Views",
    rows: &[
        bind(Action::NextTab, &["tab"], "", "The next view"),
        bind(Action::PreviousTab, &["shift-tab"], "", "The previous view"),
    ],
};

pub const MOVING: Section = Section {
    title: "Moving",
    rows: &[
        bind(Action::Go(Motion::Up), &["↑", "k"], "", "Up"),
        bind(Action::Go(Motion::Down), &["↓", "j"], "", "Down"),
        bind(Action::Go(Motion::Left), &["←", "h"], "", "Left, or close a branch"),
        bind(Action::Go(Motion::Right), &["→", "l"], "", "Right, or open a branch"),
        bind(Action::Go(Motion::PageUp), &["pgup", "ctrl-b"], "", "A page up"),
        bind(Action::Go(Motion::PageDown), &["pgdn", "ctrl-f"], "", "A page down"),
        bind(Action::Go(Motion::First), &["g", "home"], "", "The first row"),
        bind(Action::Go(Motion::Last), &["G", "end"], "", "The last row"),
        bind(Action::Back, &["esc"], "back", "Back, or clear the filter or the marks"),
    ],
};

/// A key as the table writes it.
pub fn name(key: KeyEvent) -> String {
    let plain = match key.code {
        KeyCode::Char(' ') => "space".into(),
        KeyCode::Char(letter) => letter.into(),
        KeyCode::F(number) => format!("f{number}"),
        KeyCode::Up => "↑".into(),
        KeyCode::Down => "↓".into(),
        KeyCode::Left => "←".into(),
        KeyCode::Right => "→".into(),
        KeyCode::PageUp => "pgup".into(),
        KeyCode::PageDown => "pgdn".into(),
        KeyCode::BackTab => "shift-tab".into(),
        other => format!("{other:?}").to_lowercase(),
    };
    match key.modifiers {
        held if held.contains(KeyModifiers::CONTROL) => format!("ctrl-{plain}"),
        held if held.contains(KeyModifiers::ALT) => format!("alt-{plain}"),
        _ => plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_filter_and_find_share_a_key() {
        let mut keys: Vec<_> = shared().flat_map(|row| row.keys).collect();
        keys.sort();
        let shared: Vec<_> = keys.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| *pair[0]).collect();
        assert_eq!(shared, ["/"]);
    }

    #[test]
    fn the_manual_has_every_action() {
        let manual = include_str!("../../docs/console.md");
        for row in shared() {
            assert!(manual.contains(row.help), "docs/console.md lacks {:?}", row.help);
        }
    }
}
