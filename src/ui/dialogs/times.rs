//! The questions for a time, and for a span.

use std::time::SystemTime;

use super::prompt::Prompt;
use crate::api::counters::Window;
use crate::types::time;
use crate::ui::context::Effect;
use crate::ui::state::Period;

const EXAMPLES: &str = "03:12, friday 18:00, 2026-01-31 03:12, or 2h for that long ago";

pub fn go_to() -> Prompt {
    let explanation = "Every view then shows the last record before that time. [ and ] step on, and Esc leads back.";
    let prompt = Prompt::new("Go to a time", explanation, |values, cx| {
        let time = time::parse(values[0], cx.state.now).map_err(|why| why.to_string())?;
        cx.effects.push_back(Effect::GoTo(time));
        Ok(())
    });
    prompt.with_field("Time", EXAMPLES)
}

/// `take` gets None if both fields are left empty.
pub fn span(explanation: &'static str, mut take: impl FnMut(Option<Period>) + 'static) -> Prompt {
    let prompt = Prompt::new("Span", explanation, move |values, cx| {
        take(parse_span(values[0], values[1], cx.state.now)?);
        Ok(())
    });
    prompt.with_field("Since", EXAMPLES).with_field("Until", "now")
}

fn parse_span(since: &str, until: &str, now: SystemTime) -> Result<Option<Period>, String> {
    if since.is_empty() && until.is_empty() {
        return Ok(None);
    }
    let parse = |text| time::parse(text, now).map_err(|why| why.to_string());
    let start = parse(since)?;
    let end = if until.is_empty() { None } else { Some(parse(until)?) };
    if start > end.unwrap_or(now) {
        return Err("That ends before it begins. A right one is since 3h, until 2h".into());
    }
    Ok(Some(Period { window: Window::Since(start), end }))
}
