//! Fills the state: from the engine's streams, from a window of the operator's own, or from history.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use super::context::Context;
use super::keys::Step;
use super::remote::{Remote, replace_large};
use super::state::Moment;
use crate::api::Handle;
use crate::api::counters::{ReadSummary, Summary, Window};
use crate::api::health::{Health, ReadHealth};
use crate::api::history::{Past, ReadPast};
use crate::model::event::{EventLog, Level};
use crate::model::fabric::Fabric;

const FAR_STEP: Duration = Duration::from_secs(600);

pub struct Feed {
    streams: Handle,
    /// The figures over the operator's own window. The streams carry only those over the engine's.
    windowed: Remote<(Summary, Health)>,
    /// The engine has counted more since `windowed` was asked for.
    windowed_is_old: bool,
    past: Remote<Past>,
}

impl Feed {
    pub fn new(engine: &Handle) -> Self {
        let mut feed = Self {
            streams: engine.clone(),
            windowed: Remote::default(),
            windowed_is_old: false,
            past: Remote::default(),
        };
        feed.catch_up();
        feed
    }

    /// Waits for news in any stream.
    pub async fn changed(&mut self) {
        async fn change<T>(stream: &mut watch::Receiver<T>) {
            match stream.changed().await {
                Ok(()) => stream.mark_changed(),
                Err(_) => std::future::pending().await,
            }
        }
        let Handle { status, fabric, summary, health, events, .. } = &mut self.streams;
        tokio::select! {
            () = change(status) => {}
            () = change(fabric) => {}
            () = change(summary) => {}
            () = change(health) => {}
            () = change(events) => {}
        }
    }

    /// Has the next update read every stream afresh.
    pub fn catch_up(&mut self) {
        let Handle { status, fabric, summary, health, events, .. } = &mut self.streams;
        status.mark_changed();
        fabric.mark_changed();
        summary.mark_changed();
        health.mark_changed();
        events.mark_changed();
    }

    pub fn update(&mut self, cx: &mut Context) {
        if let Some(status) = take_new(&mut self.streams.status)
            && status != cx.state.status
        {
            cx.state.status = status;
            cx.redraw();
        }
        match self.past.take(cx) {
            Some(Ok(past)) => show_past(past, cx),
            Some(Err(failure)) => cx.say(Level::Warning, failure),
            None => {}
        }
        // These are taken even if they will not be shown, or `changed` would return at once for ever.
        let fabric = take_new(&mut self.streams.fabric);
        let events = take_new(&mut self.streams.events);
        let mut summary = take_new(&mut self.streams.summary);
        let mut health = take_new(&mut self.streams.health);
        if !cx.state.is_live() {
            return self.windowed.expire();
        }
        if let Some(fabric) = fabric {
            show_fabric(fabric, cx);
        }
        if let Some(events) = events {
            cx.state.events = events;
            cx.redraw();
        }
        self.windowed_is_old |= summary.is_some() || health.is_some();
        if let Some(window) = cx.state.chosen_window {
            (summary, health) = self.poll_windowed(window, cx).unzip();
        }
        if let Some(summary) = summary {
            cx.state.summary = summary;
            cx.redraw();
        }
        if let Some(health) = health {
            cx.state.health = health;
            cx.redraw();
        }
    }

    fn poll_windowed(&mut self, window: Window, cx: &mut Context) -> Option<(Arc<Summary>, Arc<Health>)> {
        let answer = self.windowed.take(cx);
        if self.windowed_is_old && !self.windowed.is_waiting() {
            self.windowed_is_old = false;
            let engine = cx.engine.clone();
            self.windowed.start(cx, async move {
                tokio::try_join!(engine.ask(ReadSummary { window }), engine.ask(ReadHealth { window }))
            });
        }
        match answer? {
            Ok((summary, health)) => Some((summary.into(), health.into())),
            Err(failure) => {
                cx.say(Level::Warning, failure);
                None
            }
        }
    }

    pub fn set_window(&mut self, window: Window, cx: &mut Context) {
        let engine_window = self.streams.summary.borrow().window;
        cx.state.chosen_window = if window == engine_window { None } else { Some(window) };
        cx.state.frozen = false;
        self.windowed.expire();
        self.catch_up();
        if let Some(moment) = cx.state.past {
            self.past.ask(cx, ReadPast { time: moment.time, window });
        }
    }

    pub fn step(&mut self, step: Step, cx: &mut Context) {
        let shown = cx.state.time();
        let now = cx.state.now;
        let next_record = cx.state.past.and_then(|moment| moment.later);
        let time = match (step, cx.state.past) {
            (Step::Earlier, None) => Some(now),
            (Step::Earlier | Step::FarEarlier, Some(Moment { earlier: None, .. })) => {
                return cx.say(Level::Info, "This is the oldest record");
            }
            (Step::Earlier, Some(moment)) => moment.earlier,
            (Step::FarEarlier, _) => Some(shown.checked_sub(FAR_STEP).unwrap_or(SystemTime::UNIX_EPOCH)),
            (Step::Later, _) => next_record,
            // The next record may lie beyond a gap of more than one step.
            (Step::FarLater, _) => next_record.map(|next| next.max(shown + FAR_STEP)).filter(|&time| time < now),
        };
        match time {
            Some(time) => self.go_to(time, cx),
            None => self.resume(cx),
        }
    }

    pub fn go_to(&mut self, time: SystemTime, cx: &Context) {
        self.past.ask(cx, ReadPast { time, window: cx.state.window() });
    }

    /// Goes back to the present, and follows it.
    pub fn resume(&mut self, cx: &mut Context) {
        cx.state.past = None;
        cx.state.frozen = false;
        self.past.expire();
        self.catch_up();
    }
}

fn take_new<T: Clone>(stream: &mut watch::Receiver<T>) -> Option<T> {
    let latest = stream.borrow_and_update();
    latest.has_changed().then(|| latest.clone())
}

fn show_past(past: Past, cx: &mut Context) {
    let state = &mut cx.state;
    state.past = Some(Moment { time: past.time, earlier: past.earlier, later: past.later });
    state.summary = past.summary;
    state.health = past.health;
    state.events = EventLog::default();
    for event in past.events {
        state.events.push(event);
    }
    show_fabric(past.fabric, cx);
}

fn show_fabric(fabric: Arc<Fabric>, cx: &mut Context) {
    replace_large(&mut cx.state.fabric, fabric);
    cx.redraw();
}
