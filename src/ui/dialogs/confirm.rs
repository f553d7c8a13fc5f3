//! The question before an action on a port: what it does, who is cut off, and why it is done.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use super::buttons::{Button, buttons};
use super::outcomes::Outcomes;
use super::prompt::Prompt;
use crate::api::Failure;
use crate::api::control::StepOutcome;
use crate::api::control::{Action, ActionPlan, PlanAction};
use crate::api::failure::ActionFailure;
use crate::model::event::Level;
use crate::types::PortId;
use crate::types::name::printable;
use crate::ui::context::Context;
use crate::ui::context::Effect;
use crate::ui::keys;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::state::State;
use crate::ui::text;
use crate::ui::theme::Theme;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::clip;
use crate::ui::widgets::{labelled_field, lines, popup, take_rows, wrap};

const WIDTH: u16 = 68;
/// Of the links, and of the lines that name who is cut off. More would push the buttons off a small screen.
const MOST_LISTED: usize = 5;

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
    pub fn new(action: Action, ports: Vec<PortId>, cx: &Context) -> Self {
        let mut plan = Remote::default();
        plan.ask(cx, PlanAction { action, ports });
        Self { action, plan, reason: Input::default(), focus: Some(Button::Cancel) }
    }

    fn explanation(&self, theme: &Theme, width: u16) -> Vec<Line<'static>> {
        let Some(plan) = self.plan.get() else { return wrap("Working out what this would do…", width, theme.dim) };
        let mut text = wrap(&plan.question(), width, theme.strong);
        if plan.steps.len() > 1 {
            let listed = plan.steps.iter().take(MOST_LISTED);
            text.extend(listed.map(|step| clip(format!("  {}", step.label).into(), width.into())));
        }
        let unlisted = plan.steps.len().saturating_sub(MOST_LISTED);
        let more = (unlisted > 0).then(|| format!("and {unlisted} more"));
        let skipped = (!plan.skipped.is_empty()).then(|| format!("{} left alone", plan.skipped.len()));
        if let remarks @ [_, ..] = &Vec::from_iter(more.into_iter().chain(skipped))[..] {
            text.push(Line::styled(format!("  {}", remarks.join("; ")), theme.dim));
        }
        text.push(Line::default());
        text.extend(match self.action {
            _ if !plan.cut_off.is_empty() => {
                wrap(&cut_off_warning(plan), width, theme.warning).into_iter().take(MOST_LISTED - 2).collect()
            }
            Action::Drain => {
                wrap("✓ No adapter is cut off. The routes move off, and nothing goes down.", width, theme.good)
            }
            Action::Undrain => wrap("Routes are spread over it again.", width, theme.dim),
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
        let plan = plan.clone();
        cx.spawn_job_then(async move { engine.ask(request).await }, move |outcomes, cx| tell(&plan, &outcomes, cx));
    }
}

fn tell(plan: &ActionPlan, outcomes: &[StepOutcome], cx: &mut Context) {
    let is_all_good = outcomes.iter().all(StepOutcome::is_good);
    if outcomes.iter().all(StepOutcome::is_done) {
        cx.state.marks.clear();
    }
    if plan.action == Action::Drain && is_all_good {
        cx.say(
            Level::Info,
            format!("Drained {}. Pull nothing until it says safe to pull.", text::plural(outcomes.len(), "link")),
        );
        return cx.effects.push_back(Effect::Run(keys::Action::Disabled));
    }
    match outcomes {
        [only] if plan.skipped.is_empty() => {
            let level = if is_all_good {
                Level::Info
            } else if only.is_done() {
                Level::Warning
            } else {
                Level::Error
            };
            cx.say(level, only.message());
        }
        _ => {
            cx.message = None;
            cx.open_dialog(Outcomes::new(plan.action, outcomes, &plan.skipped));
        }
    }
}

fn cut_off_warning(plan: &ActionPlan) -> String {
    let for_how_long = if plan.action == Action::Reset { ", until it has trained again" } else { "" };
    format!("▲ This cuts off {}{for_how_long}", ActionPlan::list_adapters(&plan.cut_off))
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
            // The foot of the screen has room for two lines, and a refusal may go on to say what can be done instead.
            match failure {
                Failure::Action(ActionFailure::NotMaster { .. } | ActionFailure::DrainCutsOff { .. }) => {
                    let why = text::capitalised(&printable(&failure.to_string()));
                    cx.open_dialog(Prompt::new("Not drained", why, |_, _| Ok(())));
                }
                _ => {
                    cx.say(Level::Error, failure);
                    cx.close_dialog();
                }
            }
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
