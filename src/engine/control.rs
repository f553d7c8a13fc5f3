//! Answers the requests for sweeps, actions, statistics and reloads.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::actions::{self, Actions};
use super::runtime::tasks::{EssentialTask, spawn_essential, spawn_local};
use super::sweep::{Reports, Sweeper};
use super::{Context, Role};
use crate::api::Failure;
use crate::api::control::{Answer, Command, Stats, Sweep};
use crate::api::status::SweepReport;
use crate::config::Config;
use crate::model::event::{EventKind, Level};
use crate::types::Key;

pub struct Service {
    cx: Arc<Context>,
    reports: Reports,
    actions: Rc<Actions>,
}

impl Service {
    pub fn start(cx: &Arc<Context>) -> Self {
        let (reports, quarantine) = (Reports::default(), Rc::new(RefCell::default()));
        spawn_essential(EssentialTask::Sweeper, Sweeper::new(cx, reports.clone(), quarantine.clone()).run());
        let handles = actions::Handles {
            driver: cx.driver.clone(),
            handle: cx.handle.clone(),
            clock: cx.clock.clone(),
            events: cx.events.clone(),
            sweeps: cx.sweeps.clone(),
            quarantine,
        };
        Self { cx: cx.clone(), reports, actions: Rc::new(Actions::new(handles, &cx.state_files)) }
    }

    pub async fn handle(&self, command: Command) -> Result<Answer, Failure> {
        let cx = &self.cx;
        Ok(match command {
            Command::Sweep(request) => Answer::Sweep(self.sweep(request).await?),
            Command::PlanAction(request) => Answer::PlanAction(self.actions.plan(request.action, request.port)?),
            Command::Act(request) => {
                // In a task of its own, so that it is finished and logged even if the caller leaves.
                let done = spawn_local(self.actions.clone().act(request)).await;
                Answer::Act(done.map_err(Failure::new)??)
            }
            Command::ListDisabled(_) => Answer::ListDisabled(self.actions.disabled().await),
            Command::ReadStats(_) => Answer::ReadStats(Stats {
                rows: cx.meter.rows(&cx.driver.packet_stats()),
                sweeps: self.reports.borrow().clone().into(),
            }),
            Command::ResetStats(_) => {
                cx.meter.reset(&cx.driver.packet_stats());
                Answer::ResetStats(())
            }
            Command::Reload(_) => {
                self.reload().await.inspect_err(|why| {
                    cx.event(
                        Level::Error,
                        EventKind::Manager,
                        format!("the settings in force stay: {why}"),
                        Vec::new(),
                    );
                })?;
                Answer::Reload(())
            }
        })
    }

    async fn sweep(&self, request: Sweep) -> Result<SweepReport, Failure> {
        let mut status = self.cx.handle.status.clone();
        let first_is_coming = self.cx.options.continuous || status.borrow().last_sweep.is_some();
        if !(request.only_if_first && first_is_coming) {
            return self.cx.sweeps.sweep("requested").await;
        }
        let status = status.wait_for(|status| status.last_sweep.is_some() || status.failure.is_some()).await;
        let status = status.map_err(Failure::new)?;
        status.last_sweep.clone().ok_or_else(|| Failure::new(status.failure.clone().unwrap_or_default()))
    }

    async fn reload(&self) -> Result<(), Failure> {
        let (cx, old) = (&self.cx, self.cx.settings());
        let sources = old.sources.clone();
        let new = tokio::task::spawn_blocking(move || Config::load(&sources))
            .await
            .map_err(Failure::new)?
            .map_err(Failure::new)?;
        if old.keys.m_key.is_some_and(|key| key != Key::default()) && new.keys.m_key != old.keys.m_key {
            return Err(Failure::new("the M_Key cannot be changed, since the ports would no longer obey this SM"));
        }
        for warning in &new.warnings {
            cx.event(Level::Warning, EventKind::Manager, warning.to_string(), Vec::new());
        }
        cx.client.configure(&new.transport);
        cx.client.set_m_key(new.keys.m_key.unwrap_or_default());
        cx.config.send_replace(Arc::new(new));
        cx.event(Level::Info, EventKind::Manager, "the settings were reloaded", Vec::new());
        if cx.options.role != Role::DryRun {
            cx.sweeps.full("reload");
        }
        Ok(())
    }
}
