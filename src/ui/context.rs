//! What a view can see and do beyond itself.

use std::collections::VecDeque;
use std::rc::Rc;

use tokio::sync::Notify;

use super::keys::{Action, Motion};
use super::remote::Remote;
use super::scene::Scene;
use super::view::View;
use crate::api::{Failure, Handle};
use crate::model::event::Level;
use crate::types::PortId;
use crate::types::name::printable;

/// How many seconds a message stays. Trouble stays twice as long.
const MESSAGE_SECONDS: u64 = 6;

pub struct Context {
    pub engine: Handle,
    pub scene: Scene,
    /// Seconds since the console started.
    pub second: u64,
    pub message: Option<Message>,
    pub effects: VecDeque<Effect>,
    /// The screen no longer shows the state.
    pub stale: bool,
    wake: Rc<Notify>,
    errands: Vec<Remote<String>>,
}

/// A line at the foot of the screen.
pub struct Message {
    pub level: Level,
    pub text: String,
    pub until: u64,
}

/// What a view leaves to the shell.
pub enum Effect {
    Run(Action),
    /// Moves in the page beneath a dialog.
    MovePage(Motion),
    Inspect(PortId),
    /// Selects a port in the Fabric tree.
    Reveal(PortId),
    Dialog(Box<dyn View>),
    CloseDialog,
    SetFilter(String),
    Copy(String),
    Quit,
}

impl Context {
    pub fn new(engine: Handle, scene: Scene) -> Self {
        Self {
            engine,
            scene,
            second: 0,
            message: None,
            effects: VecDeque::new(),
            stale: true,
            wake: Rc::default(),
            errands: Vec::new(),
        }
    }

    /// Notified whenever an answer arrives.
    pub fn waker(&self) -> Rc<Notify> {
        self.wake.clone()
    }

    pub fn redraw(&mut self) {
        self.stale = true;
    }

    pub fn say(&mut self, level: Level, text: impl ToString) {
        let until = self.second + MESSAGE_SECONDS * if level == Level::Info { 1 } else { 2 };
        self.message = Some(Message { level, text: printable(&text.to_string().replace('\n', " ")).into(), until });
        self.redraw();
    }

    /// Puts text on the terminal's clipboard.
    pub fn copy(&mut self, text: String) {
        self.effects.push_back(Effect::Copy(text));
    }

    /// Opens a port's page over this view, or for port 0 its switch's.
    pub fn inspect(&mut self, port: PortId) {
        self.effects.push_back(Effect::Inspect(port));
    }

    pub fn open_dialog(&mut self, dialog: impl View + 'static) {
        self.effects.push_back(Effect::Dialog(Box::new(dialog)));
    }

    pub fn close_dialog(&mut self) {
        self.effects.push_back(Effect::CloseDialog);
    }

    /// Starts work that outlives the view, and says how it ended.
    pub fn errand(&mut self, work: impl Future<Output = Result<String, Failure>> + 'static) {
        let mut errand = Remote::default();
        errand.start(self, work);
        self.errands.push(errand);
    }

    /// Reports the errands that have ended, and takes down a message that has had its time.
    pub fn update(&mut self) {
        for mut errand in std::mem::take(&mut self.errands) {
            match errand.take(self) {
                Some(Ok(done)) => self.say(Level::Info, done),
                Some(Err(failure)) => self.say(Level::Error, failure),
                None => self.errands.push(errand),
            }
        }
        if self.message.take_if(|message| message.until < self.second).is_some() {
            self.redraw();
        }
    }
}
