//! One pass over the fabric: discover, elect, configure if we are master, and publish.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tokio::sync::{broadcast, watch};

use super::changes;
use crate::api::status::{Status, Warning};
use crate::engine::discovery::{self, Discovered};
use crate::engine::driver::{Driver, OldSilence, Patience, Unanswered};
use crate::engine::found_ports::FoundPorts;
use crate::engine::journal::Journal;
use crate::engine::memory::Memory;
use crate::engine::runtime::meter::Meter;
use crate::engine::runtime::triggers::{Depth, Triggers};
use crate::engine::runtime::{Clock, Events, Settings};
use crate::engine::sm::{Census, Manager, take_census};
use crate::model::event::{EventKind, Level, ManagerEvent, ManagerWarning};
use crate::model::fabric::Fabric;
use crate::model::sweep::{Stage, SweepFailure, SweepProblem};
use crate::types::{Guid, PortId};

pub struct Handles {
    pub driver: Driver,
    pub settings: Settings,
    pub clock: Clock,
    pub events: Events,
    pub meter: Arc<Meter>,
    pub sweeps: Arc<Triggers>,
    pub memory: Memory,
    pub fabric: watch::Sender<Arc<Fabric>>,
    pub status: watch::Sender<Status>,
    pub found_ports: broadcast::Sender<Arc<FoundPorts>>,
    /// It sweeps by itself. Otherwise it does so only when it is asked.
    pub continuous: bool,
}

/// What one pass leaves to the next.
pub struct Passes {
    handles: Rc<Handles>,
    /// None for a watcher.
    manager: Option<Manager>,
    unanswered: Unanswered,
    warnings: Vec<(ManagerWarning, Vec<PortId>)>,
}

pub struct Outcome {
    pub has_changed: bool,
    /// Another pass should follow at once.
    pub needs_another: bool,
}

impl Passes {
    pub fn new(handles: Rc<Handles>, manager: Option<Manager>) -> Self {
        Self { handles, manager, unanswered: Unanswered::default(), warnings: Vec::new() }
    }

    pub fn is_master(&self) -> bool {
        self.manager.as_ref().is_some_and(Manager::is_master)
    }

    pub fn has_unfinished_work(&self) -> bool {
        self.manager.as_ref().is_some_and(Manager::has_unfinished_work)
    }

    pub async fn sweep_ended(&mut self, failure: Option<&SweepFailure>) {
        if let Some(manager) = &mut self.manager {
            manager.sweep_ended(failure).await;
        }
        self.publish_warnings();
        if !self.handles.continuous && failure.is_none() {
            self.handles.memory.store_cables().await;
        }
    }

    /// If it `may_give_way`, it ends with None as soon as another sweep is asked for while it is still reading.
    pub async fn run(
        &mut self,
        journal: &Journal,
        depth: Depth,
        mut suspects: FxHashSet<Guid>,
        may_give_way: bool,
    ) -> Result<Option<Outcome>, SweepFailure> {
        let handles = self.handles.clone();
        let previous = handles.fabric.borrow().clone();
        let config = handles.settings.get();
        // A repair must not wait for nodes that were silent already. They get their turn in the pass after it.
        let unanswered = self.unanswered.clone();
        let skips_some = depth == Depth::Suspects && !unanswered.is_empty();
        let old_silence =
            if skips_some { OldSilence::Skip } else { OldSilence::RetryUntil(handles.sweeps.is_pending()) };
        let patience = Arc::new(Patience::new(config.sweep.timeout_budget, unanswered, old_silence));
        let driver = handles.driver.with_patience(patience.clone());
        if let Some(manager) = &mut self.manager {
            suspects.extend(manager.prepare()?);
            if depth == Depth::Suspects {
                journal.stage(Stage::Discover);
                manager.repair_at_once(&driver, journal, &previous, &suspects).await;
            }
        }

        journal.stage(Stage::Discover);
        let discovered = tokio::select! {
            biased;
            () = handles.sweeps.raised(), if may_give_way => return Ok(None),
            discovered = self.discover(&driver, &previous, depth, suspects) => discovered,
        };
        self.unanswered = Unanswered::default();
        let Discovered { mut fabric, unsettled, mute_cables } = discovered?;
        fabric.name_nodes(|guid| config.names.get(guid));
        handles.memory.apply(&mut fabric).await;
        for gap in &fabric.gaps {
            journal.problem(SweepProblem::Unknown { port: fabric.label_id(gap.port), why: gap.why.clone() });
        }

        journal.stage(Stage::Elect);
        if !fabric.from_sa {
            let watchers_census = Census { our_sm_key: config.keys.sm_key, local_is_us: false };
            take_census(&driver, &mut fabric, self.manager.as_ref().map_or(watchers_census, Manager::census)).await;
        }
        let is_full = depth == Depth::Everything;
        let managed = self.manage(&driver, journal, &previous, &mut fabric, &mute_cables, is_full).await;

        journal.stage(Stage::Publish);
        // New silence may be one burst of loss, so it is worth a second look. Old silence is not.
        let has_new_gaps = fabric.gaps.iter().any(|gap| !previous.gaps.contains(gap)) && !patience.has_run_out();
        let has_changed = self.publish(&previous, fabric);
        self.unanswered = patience.take_unanswered();

        // No later sweep will finish the work of a single one.
        let is_last_chance = !handles.continuous && self.is_master() && journal.has_problems();
        let needs_another = managed? || unsettled || has_new_gaps || (skips_some && has_changed) || is_last_chance;
        let is_dry_run = self.manager.as_ref().is_some_and(Manager::is_dry_run);
        Ok(Some(Outcome { has_changed, needs_another: needs_another && !is_dry_run }))
    }

    async fn discover(
        &self,
        driver: &Driver,
        previous: &Fabric,
        depth: Depth,
        suspects: FxHashSet<Guid>,
    ) -> Result<Discovered, SweepFailure> {
        if !driver.own_port().has_qp0 {
            let config = self.handles.settings.get();
            let fabric = discovery::ask_the_sa(driver, &config, previous, self.handles.clock.now()).await?;
            return Ok(Discovered { fabric, unsettled: false, mute_cables: Vec::new() });
        }
        let first = self.walk(driver, previous, depth, suspects).await?;
        if depth > Depth::Suspects || (!first.unsettled && first.fabric.gaps == previous.gaps) {
            return Ok(first);
        }
        // More has happened than the traps told, and routes must not be built on half of it.
        let mut second = self.walk(driver, &first.fabric, Depth::Changes, FxHashSet::default()).await?;
        second.mute_cables.extend(first.mute_cables);
        Ok(second)
    }

    async fn walk(
        &self,
        driver: &Driver,
        previous: &Fabric,
        depth: Depth,
        mut suspects: FxHashSet<Guid>,
    ) -> Result<Discovered, SweepFailure> {
        // What could not be read last time is tried again.
        for port in previous.gaps.iter().filter_map(|gap| previous.find(gap.port)) {
            suspects.insert(previous[port.node].guid);
            suspects.extend(previous[port].peer.map(|peer| previous[peer.node].guid));
        }
        let request = discovery::Request {
            previous,
            depth,
            suspects,
            clear_changes: self.is_master(),
            now: self.handles.clock.now(),
        };
        discovery::discover(driver, request).await.map_err(SweepFailure::OwnPortUnread)
    }

    /// Tells of what has changed, and lets the SM do its part. Returns whether it wants another pass at once.
    async fn manage(
        &mut self,
        driver: &Driver,
        journal: &Journal,
        previous: &Fabric,
        fabric: &mut Fabric,
        mute_cables: &[PortId],
        is_full: bool,
    ) -> Result<bool, SweepFailure> {
        let elected = match &mut self.manager {
            Some(manager) => manager.elect(driver, journal, fabric, is_full).await,
            None => Ok(()),
        };
        let changes = changes::between(previous, fabric);
        let fallen_cables = changes.fallen_cables();
        self.handles.memory.seen_changes(&fallen_cables, &changes.risen_cables());
        changes.announce(&self.handles.events);
        elected?;
        let Some(manager) = &mut self.manager else { return Ok(false) };

        manager.exclude_links(previous, fabric, &fallen_cables, mute_cables);
        let is_unchanged = changes::same(previous, fabric);
        if !manager.has_work(fabric, is_full, is_unchanged) {
            return Ok(false);
        }
        if let Some(found) = FoundPorts::of(fabric) {
            let _ = self.handles.found_ports.send(Arc::new(found));
        }
        manager.configure(driver, journal, fabric).await
    }

    /// Returns whether the fabric has changed.
    fn publish(&mut self, previous: &Fabric, mut fabric: Fabric) -> bool {
        let has_changed = !changes::same(previous, &fabric);
        if has_changed {
            fabric.generation = previous.generation + 1;
            self.handles.fabric.send_replace(Arc::new(fabric));
        }
        if let Some(manager) = &mut self.manager {
            manager.publish(self.handles.fabric.borrow().clone());
        }
        self.handles.driver.refresh_management_pkey();
        has_changed
    }

    fn publish_warnings(&mut self) {
        let fabric = self.handles.fabric.borrow().clone();
        let mut warnings = self.manager.as_ref().map(Manager::warnings).unwrap_or_default();
        warnings.extend(fabric.features.iter().map(|&used| (ManagerWarning::UsesFeature(used), vec![used.first])));
        if warnings == self.warnings {
            return;
        }
        for (warning, ports) in &warnings {
            if !self.warnings.iter().any(|(known, _)| known == warning) {
                let level = match warning {
                    ManagerWarning::CannotManage(_) => Level::Error,
                    ManagerWarning::UsesFeature(_) => Level::Info,
                    _ => Level::Warning,
                };
                self.handles.events.emit(
                    level,
                    EventKind::Manager,
                    ManagerEvent::Warned(warning.clone()),
                    ports.clone(),
                );
            }
        }
        let shown = warnings.iter().map(|(warning, ports)| Warning {
            kind: warning.finding_kind(),
            message: warning.to_string(),
            ports: ports.clone(),
        });
        self.handles.status.send_modify(|status| status.warnings = shown.collect());
        self.warnings = warnings;
    }
}
