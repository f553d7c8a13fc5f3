//! When each shared action is possible, and what it does.

use std::time::SystemTime;

use super::console::{Console, Order};
use super::context::Effect;
use super::dialogs::{Confirm, FilterLine, Help, Palette, QuitQuestion};
use super::keys::{self, Action, Binding, Step, Tab};
use super::theme::Theme;
use super::view::View;
use super::{text, views};
use crate::api::control::{self, Sweep};
use crate::api::counters::Window;
use crate::api::status::{Connection, SweepReport};
use crate::model::event::Level;
use crate::types::{PhysicalState, PortId, SmState};

/// How many pages may lie open on a tab. Beyond that the oldest is forgotten.
const DEEPEST: usize = 32;

impl Console {
    /// The actions that are possible now. Of two with one key, the first wins.
    pub(super) fn offered(&mut self) -> Vec<Binding<Action>> {
        let (view, _) = self.focus();
        let (mut rows, typing) = (view.offered(), view.field().is_some());
        let modal = typing || self.dialog.is_some();
        let shared = keys::TABLE.iter().flat_map(|section| section.rows).filter(|row| match row.action {
            Action::Go(_) | Action::Redraw | Action::Suspend => true,
            Action::Back if modal => true,
            Action::Quit if modal => true,
            action => !modal && self.obstacle(action).is_none(),
        });
        for row in shared.copied().collect::<Vec<_>>() {
            if row.keys.first().is_none_or(|key| !rows.iter().any(|own| own.keys.contains(key))) {
                rows.push(if modal && row.action == Action::Quit { Binding { hint: "", ..row } } else { row });
            }
        }
        rows
    }

    /// Why an action is not possible now. It is empty where that goes without saying.
    pub(super) fn obstacle(&self, action: Action) -> Option<&'static str> {
        let (scene, page) = (&self.cx.scene, self.page());
        let selected = page.view.port(scene);
        let cable = selected.filter(|id| id.port != 0);
        let unless = |possible: bool, why| (!possible).then_some(why);
        let no_port = unless(cable.is_some(), "Select a port first");
        match action {
            Action::Inspect => unless(selected.is_some() && page.view.subject() != selected, ""),
            Action::Copy => unless(selected.is_some() || page.view.ticket(scene).is_some(), "Nothing here to copy"),
            Action::Pin => no_port,
            Action::Peer => no_port.or(unless(cable.and_then(|id| scene.peer(id)).is_some(), "This port has no peer")),
            Action::Port(action) => {
                let ends = [cable, cable.and_then(|id| scene.peer(id))];
                let mut ends = ends.into_iter().filter_map(|id| Some(scene.port(id?)?.1));
                let disabled = ends.clone().any(|port| port.physical_state == PhysicalState::DISABLED);
                let applies = match action {
                    control::Action::Enable => unless(disabled, "This port is not disabled; D lists those that are"),
                    control::Action::Reset | control::Action::Disable => unless(!disabled, "This port is disabled"),
                    control::Action::Release => {
                        unless(ends.any(|port| port.excluded.is_some()), "This link is not in quarantine")
                    }
                    control::Action::Clear => None,
                };
                unless(!scene.status.read_only, "This console is read-only")
                    .or(unless(scene.status.connection != Connection::Reconnecting, "The daemon is not answering"))
                    .or(unless(scene.past.is_none(), "This is the past: Esc leads back to the present"))
                    .or(no_port)
                    .or(applies)
            }
            Action::Faults => unless(scene.status.origin.simulated, "Faults can be made only on a simulated fabric")
                .or(unless(!scene.status.read_only, "This console is read-only")),
            Action::Filter => unless(page.view.filter_examples().is_some(), ""),
            Action::Step(Step::Later | Step::FarLater) => unless(scene.past.is_some(), "This is the present"),
            Action::Back => unless(
                self.stacks[self.tab as usize].len() > 1 || !page.filter.is_empty() || !scene.is_live() || scene.zoomed,
                "",
            ),
            _ => None,
        }
    }

    pub(super) fn run(&mut self, action: Action) {
        let selected = self.page().view.port(&self.cx.scene);
        self.cx.scene.last_port = selected.or(self.cx.scene.last_port);
        match (action, selected) {
            (Action::Own(row), _) => {
                let (view, cx) = self.focus();
                view.run(row, cx);
            }
            (Action::Go(motion), _) => {
                let (view, cx) = self.focus();
                view.go(motion, cx);
            }
            (Action::Back, _) => self.back(),
            (Action::Show(tab), _) => self.show(tab),
            (Action::NextTab, _) => self.tab = Tab::ALL[(self.tab as usize + 1) % Tab::ALL.len()],
            (Action::PreviousTab, _) => self.tab = Tab::ALL[(self.tab as usize + Tab::ALL.len() - 1) % Tab::ALL.len()],
            (Action::Inspect, Some(port)) => self.inspect(port),
            (Action::Peer, Some(port)) => self.jump_to_peer(port),
            (Action::Pin, Some(port)) => self.pin(port),
            (Action::Port(action), Some(port)) => self.dialog = Some(Box::new(Confirm::new(action, port, &self.cx))),
            (Action::Inspect | Action::Peer | Action::Pin | Action::Port(_), None) => {}
            (Action::Copy, _) => {
                let scene = &self.cx.scene;
                let line = self.page().view.ticket(scene).or_else(|| Some(views::ticket(scene, selected?)));
                self.cx.effects.extend(line.map(Effect::Copy));
            }
            (Action::Filter, _) => {
                let page = self.page();
                let examples = page.view.filter_examples().unwrap_or_default();
                self.dialog = Some(Box::new(FilterLine::new(&page.filter, examples)));
            }
            (Action::Find, _) => {
                self.tab = Tab::Fabric;
                self.stack().truncate(1);
                self.page_mut().0.set_filter(String::new());
                self.run(Action::Filter);
            }
            (Action::Palette, _) => self.dialog = Some(Box::new(Palette::new(self.offered()))),
            (Action::Help, _) => self.dialog = Some(Box::new(Help::new(self.page().view.offered()))),
            (Action::Sweep, _) => self.sweep(),
            (Action::Disabled, _) => self.open(Box::<views::Disabled>::default()),
            (Action::Faults, _) => self.dialog = Some(Box::new(views::Faults::new(selected, &self.cx))),
            (Action::Window, _) => {
                let windows = [Window::FIVE_MINUTES, Window::HOUR, Window::DAY];
                let shown = windows.iter().position(|&window| window == self.cx.scene.window());
                let window = windows[shown.map_or(0, |shown| (shown + 1) % windows.len())];
                self.feed.set_window(window, &mut self.cx);
                self.cx.say(Level::Info, format!("Counting over the {window}. Z counts from now on."));
            }
            (Action::Zero, _) => {
                self.feed.resume(&mut self.cx);
                self.feed.set_window(Window::Since(SystemTime::now()), &mut self.cx);
                self.cx.say(Level::Info, "Counting from now on, in this console only. w goes back.");
            }
            (Action::Step(step), _) => self.feed.step(step, &mut self.cx),
            (Action::Freeze, _) if self.cx.scene.is_live() => self.cx.scene.frozen = true,
            (Action::Freeze, _) => self.feed.resume(&mut self.cx),
            (Action::Zoom, _) => self.cx.scene.zoomed ^= true,
            (Action::Theme(theme), _) => self.cx.scene.theme = Theme::new(theme),
            (Action::Mouse, _) => {
                self.mouse ^= true;
                self.cx.say(Level::Info, if self.mouse { "The mouse is on" } else { "The mouse is off" });
            }
            (Action::Redraw, _) => self.repaint(),
            (Action::Suspend, _) if self.is_real_master() => {
                self.cx.say(Level::Warning, "Not suspended: that would stop this fabric's master SM");
            }
            (Action::Suspend, _) => self.orders.push(Order::Suspend),
            (Action::Quit, _) if self.is_real_master() => self.dialog = Some(Box::<QuitQuestion>::default()),
            (Action::Quit, _) if self.dialog.is_some() => self.back(),
            (Action::Quit, _) => self.orders.push(Order::Quit),
        }
    }

    fn is_real_master(&self) -> bool {
        let status = &self.cx.scene.status;
        status.sm == Some(SmState::MASTER) && !status.origin.simulated && status.connection == Connection::InProcess
    }

    /// A tab's key also closes what was opened over it, so that the digits always lead to the same place.
    fn show(&mut self, tab: Tab) {
        self.tab = tab;
        self.stack().truncate(1);
    }

    /// Undoes the innermost thing that stands between the operator and a tab's plain, live view.
    fn back(&mut self) {
        if self.dialog.take().is_some() {
            return;
        }
        if !self.page().filter.is_empty() {
            self.page_mut().0.set_filter(String::new());
        } else if self.stack().len() > 1 {
            self.stack().pop();
        } else if !std::mem::take(&mut self.cx.scene.zoomed) {
            self.feed.resume(&mut self.cx);
        }
    }

    fn open(&mut self, view: Box<dyn View>) {
        let stack = self.stack();
        if stack.len() > DEEPEST {
            stack.remove(1);
        }
        stack.push(view.into());
    }

    pub(super) fn inspect(&mut self, port: PortId) {
        match self.cx.scene.port(port) {
            Some(_) => self.open(views::page(port)),
            None => self.cx.say(Level::Warning, format!("{port} is no longer on the fabric")),
        }
    }

    pub(super) fn reveal(&mut self, port: PortId) {
        self.show(Tab::Fabric);
        // The tree lists a host beside the switch port that it hangs on.
        let scene = &self.cx.scene;
        let is_host = scene.port(port).is_some_and(|(at, _)| !scene.fabric[at.node].is_switch());
        let port = scene.peer(port).filter(|_| is_host).unwrap_or(port);
        let (page, cx) = self.page_mut();
        page.set_filter(String::new());
        page.view.update(cx);
        if !page.view.reveal(port, &cx.scene) {
            self.inspect(port);
        }
    }

    fn jump_to_peer(&mut self, port: PortId) {
        let scene = &self.cx.scene;
        let Some(peer) = scene.peer(port) else { return };
        if scene.port(peer).is_none() {
            let gone = format!("{} is no longer on the fabric", scene.label_beside(peer, port));
            return self.cx.say(Level::Warning, gone);
        }
        let (page, cx) = self.page_mut();
        if !page.view.reveal(peer, &cx.scene) {
            self.inspect(peer);
        }
    }

    fn pin(&mut self, port: PortId) {
        let (label, pins) = (self.cx.scene.fabric.label_id(port), &mut self.cx.scene.pins);
        let said = if pins.extract_if(.., |pinned| *pinned == port).count() > 0 {
            format!("Unpinned {label}")
        } else {
            pins.push(port);
            format!("Pinned {label} at the top of the Fabric view")
        };
        self.cx.say(Level::Info, said);
    }

    fn sweep(&mut self) {
        let engine = self.cx.engine.clone();
        self.cx.say(Level::Info, "Sweeping…");
        self.cx.errand(async move {
            let SweepReport { number, took, configured, .. } = engine.ask(Sweep::NOW).await?;
            let did = if configured { "checked and configured" } else { "rediscovered" };
            Ok(format!("Sweep {number} {did} the fabric in {}. Press 8 for its stages.", text::took(took)))
        });
    }
}
