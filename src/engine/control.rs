//! Answers the requests for sweeps, actions, statistics and reloads.

use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::watch;

use super::actions::Actions;
use super::driver::Driver;
use super::runtime::Events;
use super::runtime::meter::Meter;
use super::runtime::tasks::{off_thread, spawn_local};
use super::runtime::triggers::Triggers;
use super::sweep::Reports;
use crate::api::Failure;
use crate::api::control::{Answer, Command, Stats, Sweep};
use crate::api::failure::{HostFailure, ReloadFailure};
use crate::api::status::{Status, SweepReport};
use crate::config::Config;
use crate::model::event::{EventKind, Level, ManagerEvent};

pub struct Service {
    pub driver: Driver,
    pub events: Events,
    pub meter: Arc<Meter>,
    pub sweeps: Arc<Triggers>,
    pub status: watch::Receiver<Status>,
    /// The settings in force.
    pub config: watch::Sender<Arc<Config>>,
    pub reports: Reports,
    pub actions: Rc<Actions>,
    /// The engine sweeps by itself.
    pub continuous: bool,
}

impl Service {
    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        Ok(match command {
            Command::Sweep(request) => Answer::Sweep(self.sweep(request).await?),
            Command::PlanAction(request) => Answer::PlanAction(self.actions.plan(request)?),
            Command::Act(request) => {
                // In a task of its own, so that it is finished and logged even if the caller leaves.
                let done = spawn_local(self.actions.clone().act(request)).await;
                Answer::Act(done.map_err(|_| HostFailure::EngineStopped)??)
            }
            Command::ListDisabled(_) => Answer::ListDisabled(self.actions.disabled().await),
            Command::ListDrained(_) => Answer::ListDrained(self.actions.drained()),
            Command::ReadStats(_) => Answer::ReadStats(Stats {
                rows: self.meter.rows(&self.driver.packet_stats()),
                sweeps: self.reports.borrow().clone().into(),
            }),
            Command::ResetStats(_) => {
                self.meter.reset(&self.driver.packet_stats());
                Answer::ResetStats(())
            }
            Command::Reload(_) => {
                let refused =
                    |why: &ReloadFailure| self.tell(Level::Error, ManagerEvent::ReloadRefused { why: why.to_string() });
                Answer::Reload(self.reload().await.inspect_err(refused)?)
            }
        })
    }

    async fn sweep(&self, request: Sweep) -> Result<SweepReport, Failure> {
        let first_is_coming = self.continuous || self.status.borrow().last_sweep.is_some();
        if !(request.only_if_first && first_is_coming) {
            return Ok(self.sweeps.sweep("requested").await?);
        }
        let mut status = self.status.clone();
        let status = status.wait_for(|status| status.last_sweep.is_some() || status.failure.is_some()).await;
        let status = status.map_err(|_| HostFailure::EngineStopped)?;
        match (&status.last_sweep, &status.failure) {
            (Some(report), _) => Ok(report.clone()),
            (None, failure) => Err(failure.clone().unwrap_or(HostFailure::EngineStopped.into())),
        }
    }

    async fn reload(&self) -> Result<(), ReloadFailure> {
        let old = self.config.borrow().clone();
        let sources = old.sources.clone();
        let new = off_thread(move || Config::load(&sources)).await;
        let new = new.map_err(|why| ReloadFailure::BadFile { cause: why.to_string() })?;
        if old.keys.would_be_forgotten_by(&new.keys) {
            return Err(ReloadFailure::MKeyLeftOut);
        }
        for warning in &new.warnings {
            self.tell(Level::Warning, ManagerEvent::SettingIgnored(warning.to_string()));
        }
        self.driver.configure(&new);
        self.config.send_replace(Arc::new(new));
        self.tell(Level::Info, ManagerEvent::Reloaded);
        self.sweeps.full("reload");
        Ok(())
    }

    fn tell(&self, level: Level, event: ManagerEvent) {
        self.events.emit(level, EventKind::Manager, event, Vec::new());
    }
}
