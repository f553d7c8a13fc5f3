//! The stages by which the master brings the fabric to what it should be.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::addresses::{Scheme, highest_usable_lid};
use super::election::named_master;
use super::lid_store::LidStore;
use super::lids::Space;
use super::partitions::{Partitions, confirm_armed_ports};
use super::ports::{self, Links, PortPlan};
use super::setter::{Failures, Setter};
use super::switches::Switches;
use super::{qos, quarantine};
use crate::config::Config;
use crate::config::sm::Settings;
use crate::engine::runtime::meter::{Count, Meter};
use crate::model::fabric::{Exclusion, ExclusionReason, Fabric, NodeId, PortRef, Step};
use crate::model::sweep::{Stage, SweepFailure, SweepProblem};
use crate::routing;
use crate::types::{Guid, Lid};

/// Routes are computed again if the first ones could not be programmed, or were only an urgent repair.
const ROUTING_ROUNDS: usize = 2;

/// What the stages keep from one sweep to the next.
pub struct Configurator {
    pub lids: LidStore,
    pub partitions: Partitions,
    pub switches: Switches,
    /// None until we have configured the fabric as its master.
    pub term: Option<Term>,
    /// The nodes on which something failed in the last pass.
    pub unfinished: FxHashSet<Guid>,
    pub meter: Arc<Meter>,
}

/// One unbroken time as master.
pub struct Term {
    /// As the election counts them.
    pub number: u64,
    pub scheme: Scheme,
    /// The settings that the fabric was last configured with.
    pub config: Arc<Config>,
    /// The highest LID that the switches forwarded when the term began.
    top_at_start: Lid,
}

/// What writing the P_Key tables leaves for the later stages.
struct Isolated {
    /// Active ports that are left with keys which they must not have.
    overprivileged: Vec<PortRef>,
    keeps_tenants_apart: bool,
}

impl Configurator {
    /// Runs every stage once. What could not be done is left in `unfinished`.
    pub async fn configure(
        &mut self,
        setter: &mut Setter<'_>,
        fabric: &mut Fabric,
        config: &Arc<Config>,
        term_number: u64,
    ) -> Result<(), SweepFailure> {
        let settings = &config.sm;
        let journal = setter.journal;
        let has_new_settings = self.term.as_ref().is_none_or(|term| !Arc::ptr_eq(&term.config, config));
        let term = self.continue_term(setter, fabric, config, term_number).await;
        let failed_before = !std::mem::take(&mut self.unfinished).is_empty();
        self.switches.review(fabric);

        journal.stage(Stage::AssignLids);
        if has_new_settings {
            self.lids.import(&settings.imported_lids);
        }
        let space = Space {
            top: highest_usable_lid(fabric, setter.driver.last_unicast_lid()),
            used_before: term.top_at_start,
            hidden: routing::hidden_lids(fabric, &self.switches.routes),
        };
        term.scheme.assign_lids(fabric, &mut self.lids, &space, settings, journal);
        if !setter.dry_run {
            self.lids.save();
        }

        journal.stage(Stage::ConfigurePorts);
        let mut plan = PortPlan {
            settings,
            prefix: term.scheme.prefix,
            sm_lid: fabric[fabric.local].lid,
            enforcing: FxHashSet::default(),
            held_back: FxHashSet::default(),
        };
        let failures = plan.configure_end_ports(setter, fabric).await;
        self.hold_back(setter, fabric, &mut plan, Step::Configure, failures)?;
        setter.route_by_lid(settings.lid_routed_setup.then(|| self.switches.routes.clone()));

        journal.stage(Stage::Partitions);
        let Isolated { overprivileged, keeps_tenants_apart } = self.isolate(setter, fabric, &mut plan).await?;

        journal.stage(Stage::Arm);
        let failures = plan.adjust_switch_ports(setter, fabric).await;
        self.hold_back(setter, fabric, &mut plan, Step::Configure, failures)?;
        self.cut_off(setter, fabric, &mut plan, overprivileged).await;
        let failures = qos::prepare_links(setter, fabric).await;
        self.hold_back(setter, fabric, &mut plan, Step::SetQos, failures)?;
        let failures = plan.arm(setter, fabric).await;
        self.hold_back(setter, fabric, &mut plan, Step::Arm, failures)?;
        if keeps_tenants_apart && !setter.dry_run {
            let failures = confirm_armed_ports(setter, fabric).await;
            self.hold_back(setter, fabric, &mut plan, Step::SetPKeys, failures)?;
        }
        // A port whose tables could not be written may be Active by now, so after any failure all are looked at.
        let failures = qos::apply(setter, fabric, &settings.qos, has_new_settings || failed_before).await;
        self.report(setter, fabric, Step::SetQos, &failures);

        // Links between switches come up before routes use them, and adapters only once their routes are there.
        journal.stage(Stage::Activate);
        let failures = plan.activate(setter, fabric, Links::BetweenSwitches).await;
        self.hold_back(setter, fabric, &mut plan, Step::Activate, failures)?;
        self.route(setter, fabric, settings).await?;
        setter.route_by_lid(settings.lid_routed_setup.then(|| self.switches.routes.clone()));
        journal.stage(Stage::Activate);
        let failures = plan.activate(setter, fabric, Links::Others).await;
        self.hold_back(setter, fabric, &mut plan, Step::Activate, failures)?;

        // A port may take a Set and change state later, or not at all. No trap would tell of it.
        self.unfinished.extend(ports::not_yet_active(fabric).map(|at| fabric[at.node].guid));
        self.term = Some(term);
        Ok(())
    }

    /// The term that this pass belongs to. A new one starts from what the fabric holds.
    async fn continue_term(&mut self, setter: &Setter<'_>, fabric: &Fabric, config: &Arc<Config>, number: u64) -> Term {
        if let Some(term) = &self.term {
            let is_reloaded = !Arc::ptr_eq(&term.config, config);
            let scheme = if is_reloaded { Scheme::choose(fabric, &config.sm) } else { term.scheme };
            return Term { number, scheme, config: config.clone(), top_at_start: term.top_at_start };
        }
        setter.journal.stage(Stage::Discover);
        self.switches.adopt(fabric).await;
        if named_master(fabric).is_some_and(|lid| lid != fabric[fabric.local].lid) {
            self.partitions.forget_absent_ports();
        }
        let top_at_start = fabric.switches().map(|(_, switch)| switch.switch.linear_top).max().unwrap_or_default();
        Term { number, scheme: Scheme::choose(fabric, &config.sm), config: config.clone(), top_at_start }
    }

    /// Writes the P_Key tables.
    async fn isolate(
        &mut self,
        setter: &Setter<'_>,
        fabric: &mut Fabric,
        plan: &mut PortPlan<'_>,
    ) -> Result<Isolated, SweepFailure> {
        self.partitions.note_config(plan.settings);
        let isolation = self.partitions.apply(setter, fabric, plan.settings).await;
        if !setter.dry_run {
            self.partitions.save();
        }
        plan.enforcing = isolation.enforcing;
        if isolation.is_needed {
            self.hold_back(setter, fabric, plan, Step::SetPKeys, isolation.failures)?;
        } else {
            self.report(setter, fabric, Step::SetPKeys, &isolation.failures);
        }
        Ok(Isolated { overprivileged: isolation.overprivileged, keeps_tenants_apart: isolation.is_needed })
    }

    /// Takes down the link of each port whose switch does not stop it from using keys that it must not have.
    async fn cut_off(
        &mut self,
        setter: &Setter<'_>,
        fabric: &mut Fabric,
        plan: &mut PortPlan<'_>,
        ports: Vec<PortRef>,
    ) {
        let is_unguarded = |&at: &PortRef| {
            let port = &fabric[at];
            let guards = port.pkeys.is_some() && port.setup.enforce_inbound && port.setup.enforce_outbound;
            fabric[at.node].is_switch() && !guards
        };
        let others = ports.into_iter().filter(|&at| at != fabric.local);
        let unguarded: Vec<PortRef> = others.filter_map(|at| fabric[at].peer).filter(is_unguarded).collect();
        plan.held_back.extend(&unguarded);
        let failures = plan.take_down(setter, fabric, unguarded.clone()).await;
        self.report(setter, fabric, Step::Configure, &failures);
        for at in unguarded.into_iter().filter(|&at| !fabric[at].is_active()) {
            setter.journal.problem(SweepProblem::TakenDown { port: fabric.cable_label(at) });
        }
    }

    async fn route(
        &mut self,
        setter: &Setter<'_>,
        fabric: &mut Fabric,
        settings: &Settings,
    ) -> Result<(), SweepFailure> {
        let forwarding: FxHashSet<NodeId> = fabric
            .switches()
            .filter(|(_, switch)| self.switches.routes.table(switch.guid).is_some())
            .map(|(id, _)| id)
            .collect();
        for _ in 0..ROUTING_ROUNDS {
            setter.journal.stage(Stage::Route);
            let wanted = self.switches.compute(fabric).await?;
            setter.journal.stage(Stage::Program);
            let failures = self.switches.program(setter, fabric, wanted, settings).await;
            self.report(setter, fabric, Step::Program, &failures);

            // Routes go round a switch that could not be programmed, unless it still forwards and has adapters. Those
            // are reached through it whatever we do, and keeping off its cables would only crowd them onto one.
            let failed = failures.iter().map(|(at, _)| at.node);
            let avoided: Vec<NodeId> =
                failed.filter(|&id| !(forwarding.contains(&id) && has_adapters(fabric, id))).collect();
            if avoided.is_empty() && !self.switches.routes.may_improve() {
                break;
            }
            let peers = avoided.iter().flat_map(|&id| fabric[id].ports.iter().filter_map(|port| port.peer));
            let why = Exclusion { until: None, reason: ExclusionReason::SwitchNotProgrammed };
            let cables = peers.filter(|peer| fabric[peer.node].is_switch()).map(|peer| (peer, why.clone())).collect();
            quarantine::exclude(fabric, cables);
        }
        Ok(())
    }

    /// Keeps the links of ports that failed from coming up, and routes off them, so that the rest can come up. Our own
    /// port failing ends the sweep.
    fn hold_back(
        &mut self,
        setter: &Setter<'_>,
        fabric: &mut Fabric,
        plan: &mut PortPlan<'_>,
        step: Step,
        failures: Failures,
    ) -> Result<(), SweepFailure> {
        self.report(setter, fabric, step, &failures);
        if let Some((_, why)) = failures.iter().find(|(at, _)| *at == fabric.local) {
            return Err(SweepFailure::OwnPortNotSet { step, why: why.clone() });
        }
        let is_down =
            |at: PortRef| fabric[at].peer.is_some_and(|peer| !(fabric[at].is_active() && fabric[peer].is_active()));
        let mut excluded = Vec::new();
        for (at, why) in failures.into_iter().filter(|(at, _)| is_down(*at)) {
            plan.held_back.insert(at);
            excluded.push((at, Exclusion { until: None, reason: ExclusionReason::StepFailed { step, why } }));
        }
        quarantine::exclude(fabric, excluded);
        Ok(())
    }

    fn report(&mut self, setter: &Setter<'_>, fabric: &Fabric, step: Step, failures: &Failures) {
        for (at, why) in failures {
            setter.journal.problem(SweepProblem::StepFailed { step, port: fabric.label(*at), why: why.clone() });
            self.meter.add(Count::PortsFailed);
            let ends = [Some(*at), fabric[*at].peer].into_iter().flatten();
            self.unfinished.extend(ends.map(|end| fabric[end.node].guid));
        }
    }
}

fn has_adapters(fabric: &Fabric, switch: NodeId) -> bool {
    fabric[switch].ports.iter().filter_map(|port| port.peer).any(|peer| fabric[peer.node].is_adapter())
}
