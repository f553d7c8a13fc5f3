//! The question before an action on a port: what it does, who is cut off, and why it is done.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use super::buttons::{Button, buttons};
use crate::api::control::{Action, ActionPlan, PlanAction};
use crate::model::event::Level;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{labelled_field, lines, popup, take_rows, wrap};

const WIDTH: u16 = 68;
const ADAPTERS_NAMED: usize = 6;

pub struct Confirm {
    action: Action,
    plan: Remote<ActionPlan>,
    reason: Input,
    /// While a reason is typed, neither button has the focus.
    focus: Option<Button>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Switch,
    Next,
    Cancel,
    Confirm,
}

impl Confirm {
    pub fn new(action: Action, port: PortId, cx: &Context) -> Self {
        let mut plan = Remote::default();
        plan.ask(cx, PlanAction { action, port });
        Self { action, plan, reason: Input::default(), focus: Some(Button::Cancel) }
    }

    fn explanation(&self, theme: &Theme, width: u16) -> Vec<Line<'static>> {
        let Some(plan) = self.plan.get() else { return wrap("Working out what this would do…", width, theme.dim) };
        let mut text = wrap(&plan.question, width, theme.strong);
        text.push(Line::default());
        text.extend(match self.action {
            _ if !plan.cut_off.is_empty() => wrap(&cut_off_warning(plan), width, theme.warning),
            Action::Reset | Action::Disable => wrap("✓ No adapter is cut off.", width, theme.good),
            Action::Clear => {
                wrap("▲ Other tools lose these totals too. Z zeroes only your view.", width, theme.warning)
            }
            Action::Enable | Action::Release => {
                wrap("Routes may use the link again once it is Active.", width, theme.dim)
            }
        });
        if let Some(danger) = &plan.danger {
            text.extend(wrap(&format!("✗ {}", text::capitalised(&danger.to_string())), width, theme.bad));
        }
        text
    }

    fn send(&self, plan: &ActionPlan, cx: &mut Context) {
        let reason = Some(self.reason.value().trim().to_owned()).filter(|reason| !reason.is_empty());
        let force = plan.danger.is_some();
        let request = plan.clone().confirm(reason, force);
        let engine = cx.engine.clone();
        cx.say(Level::Info, format!("Sending the {}…", self.action));
        cx.spawn_job(async move { Ok(engine.ask(request).await?.message) });
    }
}

fn cut_off_warning(plan: &ActionPlan) -> String {
    let named: Vec<String> = plan.cut_off.iter().take(ADAPTERS_NAMED).map(ToString::to_string).collect();
    let more = match plan.cut_off.len() - named.len() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let until = if plan.action == Action::Reset { "until the link is back" } else { "until it is enabled" };
    let adapters = text::plural(plan.cut_off.len(), "adapter");
    format!("▲ This cuts off {adapters} {until}: {}{more}", named.join(", "))
}

impl Keys for Confirm {
    type Action = Key;
    const KEYS: &[Binding<Key>] = &[
        bind(Key::Switch, &["tab", "shift-tab", "↓", "↑", "←", "→"], "other button", "Move to the other button"),
        bind(Key::Next, &["enter"], "next", "Move on from the reason"),
        bind(Key::Confirm, &["enter"], "confirm", "Do it"),
        bind(Key::Cancel, &["enter"], "cancel", "Do nothing"),
    ];

    fn offers(&self, key: Key) -> bool {
        match key {
            Key::Switch => true,
            Key::Next => self.focus.is_none(),
            // Nobody confirms a plan that they have not been shown.
            Key::Confirm => self.focus == Some(Button::Confirm) && self.plan.get().is_some(),
            Key::Cancel => self.focus == Some(Button::Cancel),
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match (key, self.plan.get()) {
            (Key::Switch | Key::Next, _) => {
                self.focus = Some(self.focus.map_or(Button::Confirm, Button::other));
                return;
            }
            (Key::Confirm, Some(plan)) => {
                self.send(plan, cx);
            }
            _ => cx.say(Level::Info, "Cancelled: nothing was sent. To confirm, Tab to the other button first."),
        }
        cx.close_dialog();
    }
}

impl View for Confirm {
    fn update(&mut self, cx: &mut Context) {
        self.plan.receive(cx);
        if let Some(failure) = self.plan.failure() {
            cx.say(Level::Error, failure);
            cx.close_dialog();
        }
    }

    fn field(&mut self) -> Option<&mut Input> {
        Some(&mut self.reason)
    }

    fn edited(&mut self, _: &mut Context) {
        self.focus = None;
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, state: &State) {
        let theme = &state.theme;
        let explanation = self.explanation(theme, WIDTH.min(area.width.saturating_sub(4)));
        let mut label = text::capitalised(&self.action.to_string());
        let mut area = popup(frame, area, theme, &label, (WIDTH, explanation.len() + 6));
        if self.plan.get().is_some_and(|plan| plan.danger.is_some()) {
            label += " by force";
        }
        take_rows(&mut area, 1);
        lines(frame, &mut area, explanation.into_iter().chain([Line::default()]));
        labelled_field(frame, &mut area, theme, "Reason", "optional, for the log", &self.reason, true);
        lines(frame, &mut area, [Line::default(), buttons(theme, &label, self.focus)]);
    }
}
