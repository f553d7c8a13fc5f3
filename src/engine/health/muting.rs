//! Answers the requests to mute and to forget.

use std::time::Duration;

use super::service::Service;
use crate::api::Failure;
use crate::api::control::Sweep;
use crate::api::failure::MemoryFailure;
use crate::api::mutes::{AddMute, Answer, Command, Mute};
use crate::engine::runtime::user;
use crate::types::name::printable;

impl Service {
    pub async fn handle_mutes(&self, command: Command) -> Result<Answer, Failure> {
        let memory = &self.handles.memory;
        Ok(match command {
            Command::AddMute(add) => Answer::AddMute(self.mute(add).await?),
            Command::Unmute(end) => Answer::Unmute(memory.unmute(end.target, user(end.user.as_deref()).await).await?),
            Command::ListMutes(_) => Answer::ListMutes(memory.mutes().await),
            Command::Forget(forget) => {
                let cables = memory.forget(&forget.ports, user(forget.user.as_deref()).await).await?;
                self.handles.engine.ask(Sweep::NOW).await?;
                Answer::Forget(cables)
            }
        })
    }

    async fn mute(&self, add: AddMute) -> Result<Mute, Failure> {
        if !(Duration::from_secs(1)..=AddMute::LONGEST).contains(&add.lasts) {
            return Err(MemoryFailure::BadDuration.into());
        }
        if add.reason.trim().is_empty() {
            return Err(MemoryFailure::NoReason.into());
        }
        let judged = self.current().await?;
        let faults = judged.report.entries().iter().filter(|entry| entry.is_fault());
        let covered = faults.filter(|entry| add.target.covers(entry.problem.kind(), &entry.ports));
        let since = self.handles.counters.now().time;
        let mute = Mute {
            baselines: covered.map(|entry| entry.tolerance()).collect(),
            target: add.target,
            label: printable(&add.label).into_owned(),
            since,
            until: since + add.lasts,
            user: user(add.user.as_deref()).await,
            reason: add.reason.trim().into(),
        };
        self.handles.memory.mute(mute.clone()).await?;
        Ok(mute)
    }
}
