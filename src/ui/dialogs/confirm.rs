//! The question before an action on a port: what it does, who is cut off, and why it is done.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use tui_input::Input;

use crate::api::control::{Action, ActionPlan, PlanAction};
use crate::model::event::Level;
use crate::types::PortId;
use crate::ui::context::Context;
use crate::ui::keys::{Binding, bind};
use crate::ui::remote::Remote;
use crate::ui::scene::Scene;
use crate::ui::text;
use crate::ui::view::{Keys, View};
use crate::ui::widgets::{labelled_field, lines, popup, take_rows, wrap};

const WIDTH: u16 = 68;
const HOSTS_NAMED: usize = 6;

pub struct Confirm {
    action: Action,
    plan: Remote<ActionPlan>,
    reason: Input,
    /// Whether the focus has moved from Cancel to the deed. While a reason is typed it is on neither.
    armed: Option<bool>,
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
        Self { action, plan, reason: Input::default(), armed: Some(false) }
    }

    fn story(&self, scene: &Scene, width: u16) -> Vec<Line<'static>> {
        let theme = &scene.theme;
        let Some(plan) = self.plan.get() else { return wrap("Working out what this would do…", width, theme.dim) };
        let named: Vec<String> = plan.cut_off.iter().take(HOSTS_NAMED).map(ToString::to_string).collect();
        let more = match plan.cut_off.len() - named.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let until = if self.action == Action::Reset { "until the link is back" } else { "until it is enabled" };
        let hosts = text::plural(plan.cut_off.len(), "host");
        let cut_off = format!("▲ This cuts off {hosts} {until}: {}{more}", named.join(", "));
        let (effect, style) = match self.action {
            _ if !named.is_empty() => (cut_off.as_str(), theme.warning),
            Action::Reset | Action::Disable => ("✓ No host is cut off.", theme.good),
            Action::Clear => ("▲ Other tools lose these totals too. Z zeroes only your view.", theme.warning),
            Action::Enable | Action::Release => ("Routes may use the link again once it is Active.", theme.dim),
        };
        let danger = plan
            .danger
            .iter()
            .flat_map(|why| wrap(&format!("✗ {}", text::capitalised(&why.to_string())), width, theme.bad));
        [wrap(&plan.question, width, theme.strong), vec![Line::default()], wrap(effect, width, style), danger.collect()]
            .concat()
    }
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
            Key::Next => self.armed.is_none(),
            // Nobody confirms a plan that they have not been shown.
            Key::Confirm => self.armed == Some(true) && self.plan.get().is_some(),
            Key::Cancel => self.armed == Some(false),
        }
    }

    fn act(&mut self, key: Key, cx: &mut Context) {
        match (key, self.plan.get()) {
            (Key::Switch | Key::Next, _) => return self.armed = Some(self.armed != Some(true)),
            (Key::Confirm, Some(plan)) => {
                let reason = Some(self.reason.value().trim().to_owned()).filter(|reason| !reason.is_empty());
                let (engine, act) = (cx.engine.clone(), plan.clone().confirm(reason, plan.danger.is_some()));
                cx.say(Level::Info, format!("Sending the {}…", self.action));
                cx.errand(async move { Ok(engine.ask(act).await?.message) });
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
        self.armed = None;
    }

    fn draw(&mut self, frame: &mut Frame, area: Rect, scene: &Scene) {
        let theme = &scene.theme;
        let story = self.story(scene, WIDTH.min(area.width.saturating_sub(4)));
        let mut deed = text::capitalised(&self.action.to_string());
        let mut area = popup(frame, area, theme, &deed, (WIDTH, story.len() + 6));
        if self.plan.get().is_some_and(|plan| plan.danger.is_some()) {
            deed += " by force";
        }
        take_rows(&mut area, 1);
        lines(frame, &mut area, story.into_iter().chain([Line::default()]));
        labelled_field(frame, &mut area, theme, ["Reason", "optional, for the log"], &self.reason, true);
        lines(frame, &mut area, [Line::default(), super::buttons(theme, &deed, self.armed)]);
    }
}
