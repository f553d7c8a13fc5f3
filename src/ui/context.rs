//! What a view can see and do beyond itself.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::SystemTime;

use tokio::sync::Notify;

use super::keys::{Action, Motion};
use super::remote::Remote;
use super::state::State;
use super::view::View;
use crate::api::telemetry::{End, ReadEnds};
use crate::api::{Failure, Handle};
use crate::model::event::Level;
use crate::types::PortId;
use crate::types::name::printable;

const NOTICE_SECONDS: u64 = 6;
const WARNING_SECONDS: u64 = 12;

pub struct Context {
    pub engine: Handle,
    pub state: State,
    /// Seconds since the console started.
    pub second: u64,
    pub message: Option<Message>,
    pub effects: VecDeque<Effect>,
    /// The screen no longer shows the state.
    pub needs_drawing: bool,
    wake: Rc<Notify>,
    jobs: Vec<Remote<Ending>>,
    /// It waits for its cable's serial number.
    ticket: Remote<String>,
}

/// What a job does in the console when it has ended well.
type Ending = Box<dyn FnOnce(&mut Context)>;

/// A line at the foot of the screen.
pub struct Message {
    pub level: Level,
    pub text: String,
    pub last_second: u64,
}

/// What a view leaves to the shell.
pub enum Effect {
    Run(Action),
    /// Moves in the page beneath a dialog.
    MovePage(Motion),
    /// Selects a port in the Fabric tree.
    Reveal(PortId),
    /// Shows the fabric as it was then.
    GoTo(SystemTime),
    Dialog(Box<dyn View>),
    CloseDialog,
    SetFilter(String),
    Copy(String),
    Quit,
}

impl Context {
    pub fn new(engine: Handle, state: State) -> Self {
        Self {
            engine,
            state,
            second: 0,
            message: None,
            effects: VecDeque::new(),
            needs_drawing: true,
            wake: Rc::default(),
            jobs: Vec::new(),
            ticket: Remote::default(),
        }
    }

    /// Notified whenever an answer arrives.
    pub fn waker(&self) -> Rc<Notify> {
        self.wake.clone()
    }

    pub fn redraw(&mut self) {
        self.needs_drawing = true;
    }

    /// Shows a message at the foot of the screen, until the next key or for a few seconds.
    pub fn say(&mut self, level: Level, text: impl ToString) {
        let seconds = if level == Level::Info { NOTICE_SECONDS } else { WARNING_SECONDS };
        let one_line = text.to_string().replace('\n', " ");
        self.message = Some(Message { level, text: printable(&one_line).into(), last_second: self.second + seconds });
        self.redraw();
    }

    /// Puts text on the terminal's clipboard.
    pub fn copy(&mut self, text: String) {
        self.effects.push_back(Effect::Copy(text));
    }

    /// Copies a line about a port's cable, with the part and serial numbers that the engine knows of it.
    pub fn copy_ticket(&mut self, mut line: String, port: PortId) {
        let ports = [port].into_iter().chain(self.state.peer(port)).collect();
        let read = ReadEnds { ports, watch: 0, at: self.state.past.map(|moment| moment.time) };
        let engine = self.engine.clone();
        let mut ticket = Remote::default();
        ticket.start(self, async move {
            // The rest of the line is worth having from a daemon that has gone.
            let ends = engine.ask(read).await.unwrap_or_default();
            for (module, description) in End::modules(&ends) {
                if !line.contains(&module.to_string()) {
                    line += &format!("; {description} {module}");
                }
            }
            Ok(line)
        });
        self.ticket = ticket;
    }

    pub fn open_dialog(&mut self, dialog: impl View + 'static) {
        self.effects.push_back(Effect::Dialog(Box::new(dialog)));
    }

    pub fn close_dialog(&mut self) {
        self.effects.push_back(Effect::CloseDialog);
    }

    /// Starts work that outlives the view. How it ends is shown as a message.
    pub fn spawn_job(&mut self, work: impl Future<Output = Result<String, Failure>> + 'static) {
        self.spawn_job_then(work, |done, cx| cx.say(Level::Info, done));
    }

    /// As [`Self::spawn_job`], with `then` taking what comes of it.
    pub fn spawn_job_then<T: 'static>(
        &mut self,
        work: impl Future<Output = Result<T, Failure>> + 'static,
        then: impl FnOnce(T, &mut Self) + 'static,
    ) {
        let mut job = Remote::default();
        job.start(self, async move {
            let done = work.await?;
            Ok(Box::new(move |cx: &mut Self| then(done, cx)) as Ending)
        });
        self.jobs.push(job);
    }

    /// Reports the jobs that have ended, and removes a message that has expired.
    pub fn update(&mut self) {
        for mut job in std::mem::take(&mut self.jobs) {
            match job.take(self) {
                Some(Ok(ending)) => ending(self),
                Some(Err(failure)) => self.say(Level::Error, failure),
                None => self.jobs.push(job),
            }
        }
        let mut ticket = std::mem::take(&mut self.ticket);
        match ticket.take(self) {
            Some(Ok(line)) => self.copy(line),
            _ => self.ticket = ticket,
        }
        if self.message.take_if(|message| message.last_second < self.second).is_some() {
            self.redraw();
        }
    }
}
