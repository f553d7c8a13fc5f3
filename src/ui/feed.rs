//! Fills the scene: from the engine's streams, from a window of the operator's own, or from history.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use super::context::Context;
use super::keys::Step;
use super::remote::Remote;
use super::scene::Moment;
use crate::api::Handle;
use crate::api::counters::{ReadSummary, Summary, Window};
use crate::api::health::{Health, ReadHealth};
use crate::api::history::{Past, ReadPast};
use crate::model::event::{EventLog, Level};
use crate::model::fabric::Fabric;

const FAR: Duration = Duration::from_secs(600);

pub struct Feed {
    streams: Handle,
    windowed: Remote<(Summary, Health)>,
    /// The engine has counted more than `windowed` was asked about.
    behind: bool,
    past: Remote<Past>,
}

impl Feed {
    pub fn new(engine: &Handle) -> Self {
        let mut feed =
            Self { streams: engine.clone(), windowed: Remote::default(), behind: false, past: Remote::default() };
        feed.catch_up();
        feed
    }

    /// Waits for news in any stream.
    pub async fn changed(&mut self) {
        async fn news<T>(stream: &mut watch::Receiver<T>) {
            match stream.changed().await {
                Ok(()) => stream.mark_changed(),
                Err(_) => std::future::pending().await,
            }
        }
        let Handle { status, fabric, summary, health, events, .. } = &mut self.streams;
        tokio::select! {
            () = news(status) => {}
            () = news(fabric) => {}
            () = news(summary) => {}
            () = news(health) => {}
            () = news(events) => {}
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
        if let Some(status) = news(&mut self.streams.status).filter(|status| *status != cx.scene.status) {
            cx.scene.status = status;
            cx.redraw();
        }
        match self.past.take(cx) {
            Some(Ok(past)) => show_past(past, cx),
            Some(Err(failure)) => cx.say(Level::Warning, failure),
            None => {}
        }
        let Handle { fabric, summary, health, events, .. } = &mut self.streams;
        let (fabric, summary, health, events) = (news(fabric), news(summary), news(health), news(events));
        if !cx.scene.is_live() {
            return self.windowed.expire();
        }
        if let Some(fabric) = fabric {
            show_fabric(fabric, cx);
        }
        if let Some(events) = events {
            cx.scene.events = events;
            cx.redraw();
        }
        self.behind |= summary.is_some() || health.is_some();
        let (summary, health) = match cx.scene.chosen_window {
            None => (summary, health),
            Some(window) => self.windowed(window, cx).unzip(),
        };
        cx.stale |= summary.is_some() || health.is_some();
        cx.scene.summary = summary.unwrap_or_else(|| cx.scene.summary.clone());
        cx.scene.health = health.unwrap_or_else(|| cx.scene.health.clone());
    }

    fn windowed(&mut self, window: Window, cx: &mut Context) -> Option<(Arc<Summary>, Arc<Health>)> {
        let answer = self.windowed.take(cx);
        if !self.windowed.is_waiting() && std::mem::take(&mut self.behind) {
            let engine = cx.engine.clone();
            self.windowed.start(cx, async move {
                tokio::try_join!(engine.ask(ReadSummary { window }), engine.ask(ReadHealth { window }))
            });
        }
        let (summary, health) = answer?.inspect_err(|failure| cx.say(Level::Warning, failure)).ok()?;
        Some((summary.into(), health.into()))
    }

    pub fn set_window(&mut self, window: Window, cx: &mut Context) {
        cx.scene.chosen_window = Some(window).filter(|&window| window != self.streams.summary.borrow().window);
        cx.scene.frozen = false;
        self.windowed.expire();
        self.catch_up();
        if let Some(moment) = cx.scene.past {
            self.past.ask(cx, ReadPast { time: moment.time, window });
        }
    }

    pub fn step(&mut self, step: Step, cx: &mut Context) {
        let (shown, now) = (cx.scene.time(), cx.scene.now);
        let time = match (step, cx.scene.past) {
            (Step::Earlier, None) => Some(now),
            (Step::Earlier | Step::FarEarlier, Some(Moment { earlier: None, .. })) => {
                return cx.say(Level::Info, "This is the oldest record");
            }
            (Step::Earlier, Some(moment)) => moment.earlier,
            (Step::FarEarlier, _) => Some(shown.checked_sub(FAR).unwrap_or(SystemTime::UNIX_EPOCH)),
            (Step::Later, past) => past.and_then(|moment| moment.later),
            // The next record may lie beyond a gap of more than one stride.
            (Step::FarLater, past) => past.and_then(|it| Some(it.later?.max(shown + FAR))).filter(|&time| time < now),
        };
        match time {
            Some(time) => self.past.ask(cx, ReadPast { time, window: cx.scene.window() }),
            None => self.resume(cx),
        }
    }

    /// Back to the present, and moving.
    pub fn resume(&mut self, cx: &mut Context) {
        (cx.scene.past, cx.scene.frozen) = (None, false);
        self.past.expire();
        self.catch_up();
    }
}

fn news<T: Clone>(stream: &mut watch::Receiver<T>) -> Option<T> {
    let latest = stream.borrow_and_update();
    latest.has_changed().then(|| latest.clone())
}

fn show_past(past: Past, cx: &mut Context) {
    let scene = &mut cx.scene;
    scene.past = Some(Moment { time: past.time, earlier: past.earlier, later: past.later });
    (scene.summary, scene.health, scene.events) = (past.summary, past.health, EventLog::default());
    past.events.into_iter().for_each(|event| scene.events.push(event));
    show_fabric(past.fabric, cx);
}

fn show_fabric(fabric: Arc<Fabric>, cx: &mut Context) {
    let old = std::mem::replace(&mut cx.scene.fabric, fabric);
    // Freeing a large snapshot takes longer than a key may wait.
    tokio::task::spawn_blocking(move || drop(old));
    cx.redraw();
}
