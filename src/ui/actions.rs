//! What each shared action does.

use std::time::SystemTime;

use super::console::{Console, TerminalRequest};
use super::dialogs::times;
use super::dialogs::{Confirm, FilterLine, Help, Palette, QuitQuestion, ViewMenu, known_faults};
use super::keys::Action;
use super::keys::Motion;
use super::theme::Theme;
use super::view::View;
use super::{text, views};
use crate::api::control::PlanAction;
use crate::api::control::Sweep;
use crate::api::counters::Window;
use crate::api::status::Connection;
use crate::model::event::Level;
use crate::types::{PortId, SmState};

impl Console {
    pub(super) fn run(&mut self, action: Action) {
        let selected = self.tabs.page().view.port(&self.cx.state);
        if selected.is_some() {
            self.cx.state.last_port = selected;
        }
        match action {
            Action::Own(row) => {
                let (view, cx) = self.focus();
                view.run(row, cx);
            }
            Action::Go(motion) => {
                let (view, cx) = self.focus();
                view.go(motion, cx);
            }
            Action::Back => self.back(),
            Action::Show(index) => self.tabs.show(index),
            Action::ViewMenu => self.open_dialog(ViewMenu::new(&self.tabs)),
            Action::NextTab => self.tabs.show_next(),
            Action::PreviousTab => self.tabs.show_previous(),
            Action::Port(action) => {
                let ports = self.cx.state.targets(selected);
                self.open_dialog(Confirm::new(action, ports, &self.cx));
            }
            Action::MarkAll => self.mark_all(),
            Action::AskForTime => self.open_dialog(times::go_to()),
            Action::Inspect | Action::Peer | Action::Pin | Action::Mark | Action::Graph => {
                if let Some(port) = selected {
                    self.run_on_port(action, port);
                }
            }
            Action::Mute => {
                if let Some(prompt) = known_faults::mute(&self.cx.state, self.tabs.page().view.finding(), selected) {
                    self.open_dialog(prompt);
                }
            }
            Action::Forget => {
                let ports = known_faults::missing_at(&self.cx.state, self.tabs.page().view.finding(), selected);
                self.open_dialog(known_faults::forget(&self.cx.state, ports));
            }
            Action::Copy => self.copy(selected),
            Action::Filter => self.edit_filter(),
            Action::Find => {
                self.show_whole_tree();
                self.edit_filter();
            }
            Action::Palette => {
                let offered = self.offered();
                self.open_dialog(Palette::new(offered));
            }
            Action::Help => self.open_dialog(Help::new(&self.tabs)),
            Action::Sweep => self.sweep(),
            Action::Disabled => self.tabs.open_page(Box::<views::OutOfServicePage>::default()),
            Action::Faults => self.open_dialog(views::Faults::new(selected, &self.cx)),
            Action::Window => self.next_window(),
            Action::Zero => {
                self.feed.resume(&mut self.cx);
                self.feed.set_window(Window::Since(SystemTime::now()), &mut self.cx);
                self.cx.say(Level::Info, "Counting from now on, in this console only. w goes back.");
            }
            Action::Step(step) => self.feed.step(step, &mut self.cx),
            Action::Freeze if self.cx.state.is_live() => self.cx.state.frozen = true,
            Action::Freeze => self.feed.resume(&mut self.cx),
            Action::Zoom => self.cx.state.zoomed = !self.cx.state.zoomed,
            Action::Theme(theme) => self.cx.state.theme = Theme::new(theme),
            Action::Mouse => {
                self.mouse = !self.mouse;
                self.cx.say(Level::Info, if self.mouse { "The mouse is on" } else { "The mouse is off" });
            }
            Action::Redraw => self.repaint(),
            Action::Suspend if self.is_real_master() => {
                self.cx.say(Level::Warning, "Not suspended: that would stop this fabric's master SM");
            }
            Action::Suspend => self.terminal_requests.push(TerminalRequest::Suspend),
            Action::Quit if self.is_real_master() => self.open_dialog(QuitQuestion::default()),
            Action::Quit if self.dialog.is_some() => self.back(),
            Action::Quit => self.terminal_requests.push(TerminalRequest::Quit),
        }
    }

    fn run_on_port(&mut self, action: Action, port: PortId) {
        match action {
            Action::Inspect => self.inspect(port),
            Action::Peer => self.jump_to_peer(port),
            Action::Pin => self.toggle_pin(port),
            Action::Mark => self.toggle_mark(port),
            Action::Graph => self.tabs.open_page(Box::new(views::Graph::new(port, self.tabs.page().view.column()))),
            _ => {}
        }
    }

    /// Whether stopping this process would leave a real fabric without its master.
    fn is_real_master(&self) -> bool {
        let status = &self.cx.state.status;
        status.sm == Some(SmState::MASTER) && !status.origin.simulated && status.connection == Connection::InProcess
    }

    fn open_dialog(&mut self, dialog: impl View + 'static) {
        self.dialog = Some(Box::new(dialog));
    }

    /// Undoes the innermost thing that stands between the operator and a tab's plain, live view.
    fn back(&mut self) {
        if self.dialog.is_some() {
            self.dialog = None;
        } else if !self.tabs.page().filter.is_empty() {
            self.tabs.page_mut().clear_filter();
        } else if self.tabs.has_open_page() {
            self.tabs.close_page();
        } else if !self.cx.state.marks.is_empty() {
            self.cx.state.marks.clear();
        } else if self.cx.state.zoomed {
            self.cx.state.zoomed = false;
        } else {
            self.feed.resume(&mut self.cx);
        }
    }

    fn copy(&mut self, selected: Option<PortId>) {
        let view = &self.tabs.page().view;
        let state = &self.cx.state;
        match (view.text_to_copy(state), selected) {
            (Some(text), Some(port)) if view.finding().is_some() => self.cx.copy_ticket(text, port),
            (Some(text), _) => self.cx.copy(text),
            (None, Some(port)) => self.cx.copy_ticket(views::ticket(state, port), port),
            (None, None) => {}
        }
    }

    fn edit_filter(&mut self) {
        let page = self.tabs.page();
        let examples = page.view.filter_examples().unwrap_or_default();
        self.open_dialog(FilterLine::new(&page.filter, examples));
    }

    fn show_whole_tree(&mut self) {
        self.tabs.show_by_key(views::FABRIC_KEY);
        self.tabs.page_mut().clear_filter();
    }

    fn next_window(&mut self) {
        let window = match self.cx.state.window() {
            Window::FIVE_MINUTES => Window::HOUR,
            Window::HOUR => Window::DAY,
            _ => Window::FIVE_MINUTES,
        };
        self.feed.set_window(window, &mut self.cx);
        self.cx.say(Level::Info, format!("Counting over the {window}. Z counts from now on."));
    }

    fn inspect(&mut self, port: PortId) {
        match self.cx.state.port(port) {
            Some(_) => {
                let page = self.tabs.page().view.page_of(port).unwrap_or_else(|| views::page(port));
                self.tabs.open_page(page);
            }
            None => self.cx.say(Level::Warning, format!("{port} is no longer on the fabric")),
        }
    }

    /// Selects a port in the Fabric tree.
    pub(super) fn reveal(&mut self, port: PortId) {
        // The tree lists an adapter in the row of the switch port that it is cabled to.
        let state = &self.cx.state;
        let is_adapter = state.fabric.find(port).is_some_and(|at| !state.fabric[at.node].is_switch());
        let listed = if is_adapter { state.peer(port).unwrap_or(port) } else { port };
        self.show_whole_tree();
        self.tabs.page_mut().view.update(&mut self.cx);
        self.select_or_inspect(listed);
    }

    fn select_or_inspect(&mut self, port: PortId) {
        let selected = self.tabs.page_mut().view.reveal(port, &self.cx.state);
        if !selected {
            self.inspect(port);
        }
    }

    fn jump_to_peer(&mut self, port: PortId) {
        let state = &self.cx.state;
        let Some(peer) = state.peer(port) else { return };
        if state.port(peer).is_some() {
            self.select_or_inspect(peer);
        } else {
            let gone = format!("{} is no longer on the fabric", state.label_beside(peer, port));
            self.cx.say(Level::Warning, gone);
        }
    }

    fn toggle_pin(&mut self, port: PortId) {
        let label = self.cx.state.fabric.label_id(port);
        let pins = &mut self.cx.state.pins;
        if pins.contains(&port) {
            pins.retain(|&pinned| pinned != port);
            self.cx.say(Level::Info, format!("Unpinned {label}"));
        } else {
            pins.push(port);
            self.cx.say(Level::Info, format!("Pinned {label} at the top of the Fabric view"));
        }
    }

    /// It moves on, so that a run of rows takes one key for each.
    fn toggle_mark(&mut self, port: PortId) {
        let marks = &mut self.cx.state.marks;
        if !marks.remove(&port) {
            marks.insert(port);
        }
        let (view, cx) = self.focus();
        view.go(Motion::Down, cx);
    }

    fn mark_all(&mut self) {
        let ports = self.tabs.page().view.passing(&self.cx.state);
        if ports.len() > PlanAction::MOST {
            let too_many =
                format!("{} pass, and an action takes at most {}", text::plural(ports.len(), "port"), PlanAction::MOST);
            return self.cx.say(Level::Warning, too_many);
        }
        self.cx.state.marks.extend(ports);
    }

    fn sweep(&mut self) {
        let engine = self.cx.engine.clone();
        self.cx.say(Level::Info, "Sweeping…");
        self.cx.spawn_job(async move {
            let report = engine.ask(Sweep::NOW).await?;
            let did = if report.configured { "checked and configured" } else { "rediscovered" };
            let took = text::took(report.took);
            Ok(format!("Sweep {} {did} the fabric in {took}. Press 8 for its stages.", report.number))
        });
    }
}
