//! The subnet manager. Each stage works out what it wants, compares that with what the fabric holds and sends the
//! difference, so bring-up, repair, takeover and a dry run are one mechanism.

mod addresses;
mod election;
mod lid_store;
mod lids;
mod partitions;
mod ports;
mod qos;
mod quarantine;
mod responder;
mod setter;
mod switches;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::agents::Agents;
use super::runtime::tasks::spawn_local;
use super::subnet::Subnet;
use super::sweep::Journal;
use super::{Context, Role};
use crate::api::Failure;
use crate::api::status::{Stage, Warning};
use crate::config::Config;
use crate::config::sm::Settings;
use crate::model::event::{EventKind, Level};
use crate::model::fabric::{Exclusion, Fabric, PortRef};
use crate::types::{Guid, PortId, SmState};
use crate::wire::mad::Class;
use addresses::Scheme;
use election::Election;
pub use election::find_managers;
use lid_store::LidStore;
use partitions::Partitions;
use ports::{Failures, Plan};
pub use quarantine::Quarantine;
use responder::Responder;
use setter::Setter;
use switches::Switches;

pub struct Manager {
    cx: Arc<Context>,
    election: Rc<Election>,
    quarantine: Rc<RefCell<Quarantine>>,
    lids: LidStore,
    partitions: Partitions,
    switches: Switches,
    /// None until we have configured the fabric as its master.
    term: Option<Term>,
    /// Our port is marked as running an SM.
    announced: bool,
    /// The nodes on which something failed in the last pass.
    unfinished: FxHashSet<Guid>,
    /// The SA has yet to hear of the last pass.
    unpublished: bool,
}

struct Term {
    scheme: Scheme,
    /// The settings that the fabric was last configured with.
    config: Arc<Config>,
}

impl Manager {
    pub fn start(cx: &Arc<Context>, quarantine: Rc<RefCell<Quarantine>>) -> Self {
        let election = Election::new(cx);
        if cx.is_manager() {
            spawn_local(Responder::run(
                cx.clone(),
                election.clone(),
                cx.client.listen(&[Class::SUBNET, Class::DIRECTED]),
            ));
            spawn_local(election.clone().poll());
        }
        let (partitions, switches, unfinished) = Default::default();
        let (cx, lids) = (cx.clone(), LidStore::open(cx));
        Self {
            cx,
            election,
            quarantine,
            lids,
            partitions,
            switches,
            term: None,
            announced: false,
            unfinished,
            unpublished: false,
        }
    }

    pub fn is_master(&self) -> bool {
        self.election.rules()
    }

    /// Before discovery. Returns the nodes that must be read again.
    pub fn prepare(&mut self) -> Result<FxHashSet<Guid>, Failure> {
        // An SM that is about to exit must not invite a running master to hand over, so it waits for the election.
        if self.cx.options.continuous {
            self.announce()?;
        }
        Ok(self.unfinished.clone())
    }

    fn announce(&mut self) -> Result<(), Failure> {
        if self.cx.is_manager() && !self.announced {
            let transport = self.cx.client.transport();
            transport
                .set_sm(true)
                .map_err(|why| Failure::new(format!("cannot be a subnet manager on this port: {why}")))?;
            self.announced = true;
        }
        Ok(())
    }

    pub fn is_announced(&self) -> bool {
        self.announced
    }

    pub async fn elect(&mut self, fabric: &mut Fabric) -> Result<(), Failure> {
        if fabric.from_sa {
            return Err(Failure::new(
                "this port cannot send SMPs, so it cannot be a subnet manager; see `fabtop doctor`",
            ));
        }
        if fabric.local.number != 0 && fabric[fabric.local].peer.is_none() {
            // Another SM may take over meanwhile, so nothing that we know can be relied on afterwards.
            self.election.enter(SmState::DISCOVERING, "our own link is gone");
            self.term = None;
            let why = if fabric[fabric.local].is_up() { "reaches no neighbour" } else { "is down" };
            return Err(Failure::new(format!("our own port {} {why}", fabric.label(fabric.local))));
        }
        if self.cx.options.role == Role::DryRun {
            return Ok(());
        }
        if !self.cx.options.continuous {
            if let Some(master) = fabric.master() {
                let master = fabric.label_id(master.port);
                return Err(Failure::new(format!("{master} is the master SM, so nothing was configured")));
            }
            self.announce()?;
            self.election.enter(SmState::MASTER, "no other SM leads");
        } else if !self.election.awaits_poll(fabric) {
            self.election.hold(fabric).await;
        }
        self.election.list_self(fabric);
        if !self.is_master() {
            self.term = None;
        }
        Ok(())
    }

    /// `fallen` are the cables that have gone down since `previous`, each by its two ends.
    pub fn apply_quarantine(&self, previous: &Fabric, fabric: &mut Fabric, fallen: &[&[PortId]], mute: &[PortId]) {
        let (cx, mut quarantine) = (&self.cx, self.quarantine.borrow_mut());
        let settings = &cx.settings().sm.quarantine;
        if !self.is_master() {
            return;
        }
        for ends in fallen {
            quarantine.bounced(cx, previous, ends, settings);
        }
        for &port in mute {
            quarantine.timed_out(cx, fabric, port, settings);
        }
        quarantine.apply(cx, fabric, settings);
    }

    pub fn has_work(&self, fabric: &Fabric, unchanged: bool) -> bool {
        let settled = self.term.as_ref().is_some_and(|term| Arc::ptr_eq(&term.config, &self.cx.settings()));
        let idle = settled && unchanged && self.unfinished.is_empty() && self.switches.are_ours(fabric);
        self.cx.options.role == Role::DryRun || self.is_master() && !idle
    }

    /// The master's part of a sweep. Returns whether another pass should follow at once.
    pub async fn configure(
        &mut self,
        agents: &Agents<'_>,
        journal: &Journal<'_>,
        fabric: &mut Fabric,
    ) -> Result<bool, Failure> {
        let (cx, config) = (self.cx.clone(), self.cx.settings());
        let (settings, dry_run) = (&config.sm, cx.options.role == Role::DryRun);
        let mut setter = Setter::new(agents, journal, dry_run);
        let new_term = self.term.is_none();
        let current = self.term.as_ref().filter(|term| Arc::ptr_eq(&term.config, &config));
        let (new_settings, scheme) =
            (current.is_none(), current.map_or_else(|| Scheme::choose(fabric, settings), |term| term.scheme));
        let failed_before = std::mem::take(&mut self.unfinished);
        self.unpublished = true;
        if !dry_run {
            journal.configuring();
        }
        if new_term {
            journal.stage(Stage::Route);
            self.switches.adopt(&self.cx.driver, fabric).await;
        }
        self.switches.review(fabric);

        journal.stage(Stage::AssignLids);
        if new_settings {
            self.lids.import(&settings.imported_lids);
        }
        addresses::assign(fabric, &mut self.lids, scheme, settings, journal);
        if !dry_run {
            self.lids.save(&cx).await;
        }
        let (prefix, sm_lid, m_key) = (scheme.prefix, fabric[fabric.local].lid, config.keys.m_key);
        let served = cx.subnet.borrow().as_ref().filter(|_| !new_term).map(|subnet| subnet.fabric.clone());
        let plan = Plan { settings, prefix, sm_lid, m_key, serves: cx.options.continuous, served };

        journal.stage(Stage::ConfigurePorts);
        let failures = plan.configure(&setter, fabric).await;
        self.mark_down(journal, fabric, "configure", failures)?;
        self.election.list_self(fabric);
        setter.route_by_lid(settings.lid_routed_setup.then(|| self.switches.routes.clone()));

        journal.stage(Stage::Partitions);
        let failures = self.partitions.apply(&setter, fabric, settings).await;
        self.mark_down(journal, fabric, "set the P_Keys of", failures)?;

        journal.stage(Stage::Arm);
        let failures = plan.adjust(&setter, fabric).await;
        self.mark_down(journal, fabric, "configure", failures)?;
        let failures = plan.arm(&setter, fabric).await;
        self.mark_down(journal, fabric, "arm", failures)?;
        let failures = qos::apply(&setter, fabric, &settings.qos, new_settings).await;
        self.report(journal, fabric, "set the QoS tables of", &failures);

        // Links between switches come up before routes use them, and hosts only once their routes are there.
        journal.stage(Stage::Activate);
        let failures = plan.activate(&setter, fabric, true).await;
        self.mark_down(journal, fabric, "activate", failures)?;
        self.route(&setter, fabric, settings).await?;
        setter.route_by_lid(settings.lid_routed_setup.then(|| self.switches.routes.clone()));
        journal.stage(Stage::Activate);
        let failures = plan.activate(&setter, fabric, false).await;
        self.mark_down(journal, fabric, "activate", failures)?;

        // A port may take a Set and change state later, or not at all. No trap would tell of it.
        self.unfinished.extend(ports::laggards(fabric).map(|at| fabric[at.node].guid));

        self.term = Some(Term { scheme, config: config.clone() });
        // Until we were master, no switch's report of a change could be cleared. Doing it now keeps later sweeps light.
        let uncleared =
            new_term && cx.options.continuous && fabric.switches().any(|(_, node)| node.switch_info.port_state_change);
        Ok(uncleared
            || !self.unfinished.is_subset(&failed_before)
            || !cx.options.continuous && !self.unfinished.is_empty())
    }

    /// Routes and programs. If a switch fails, it does so once more with the routes kept off that switch.
    /// An urgent repair is likewise followed by routes that use new cables.
    async fn route(&mut self, setter: &Setter<'_>, fabric: &mut Fabric, settings: &Settings) -> Result<(), Failure> {
        for _ in 0..2 {
            setter.journal.stage(Stage::Route);
            let wanted = self.switches.compute(fabric).await?;
            setter.journal.stage(Stage::Program);
            let failures = self.switches.program(&self.cx.driver, setter, fabric, wanted, settings).await;
            if failures.is_empty() && !self.switches.routes.is_provisional() {
                break;
            }
            self.report(setter.journal, fabric, "program", &failures);
            let cables = failures.iter().flat_map(|(at, _)| fabric[at.node].ports.iter().filter_map(|port| port.peer));
            let why = Exclusion { until: None, reason: "a switch on it could not be programmed".into() };
            let avoided = cables.filter(|peer| fabric[peer.node].is_switch()).map(|peer| (peer, why.clone())).collect();
            quarantine::exclude(fabric, avoided);
        }
        Ok(())
    }

    /// Keeps routes off the ports that failed, so that the rest come up. Our own port failing ends the sweep.
    fn mark_down(
        &mut self,
        journal: &Journal<'_>,
        fabric: &mut Fabric,
        doing: &str,
        failures: Failures,
    ) -> Result<(), Failure> {
        self.report(journal, fabric, doing, &failures);
        if let Some((_, why)) = failures.iter().find(|(at, _)| *at == fabric.local) {
            return Err(Failure::new(format!("could not {doing} our own port: {why}")));
        }
        let down =
            |at: PortRef| fabric[at].peer.is_some_and(|peer| !(fabric[at].is_active() && fabric[peer].is_active()));
        let exclusion = |why| Exclusion { until: None, reason: format!("could not {doing} it: {why}") };
        let ports = failures.into_iter().filter(|(at, _)| down(*at)).map(|(at, why)| (at, exclusion(why))).collect();
        quarantine::exclude(fabric, ports);
        Ok(())
    }

    fn report(&mut self, journal: &Journal<'_>, fabric: &Fabric, doing: &str, failures: &Failures) {
        for (at, why) in failures {
            journal.problem(format!("could not {doing} {}: {why}", fabric.label(*at)));
            self.cx.meter.count("state changes", "ports failed");
            self.unfinished
                .extend([Some(*at), fabric[*at].peer].into_iter().flatten().map(|end| fabric[end.node].guid));
        }
    }

    /// Gives the SA the fabric as published, and users what the SM has noticed.
    pub fn publish(&mut self, fabric: Arc<Fabric>) {
        let (cx, config) = (&self.cx, self.cx.settings());
        let term = self.term.as_ref();
        if term.is_some() && !std::mem::take(&mut self.unpublished) {
            return;
        }
        let mut warnings: Vec<Warning> = term.iter().flat_map(|term| term.scheme.warnings(&config.sm)).collect();
        warnings.extend(term.and_then(|_| self.partitions.warning(&fabric)));
        for new in warnings
            .iter()
            .filter(|new| !cx.handle.status.borrow().warnings.iter().any(|old| old.message == new.message))
        {
            cx.event(Level::Warning, EventKind::Manager, &new.message, new.ports.clone());
        }
        cx.publish
            .status
            .send_if_modified(|status| std::mem::replace(&mut status.warnings, warnings.clone()) != warnings);
        if let Some(term) = term.filter(|_| self.is_master()) {
            cx.subnet.send_replace(Some(Arc::new(Subnet {
                partitions: self.partitions.in_force(&fabric, &config.sm).into(),
                routes: Arc::new(self.switches.routes.clone()),
                prefix: term.scheme.prefix,
                boots: self.switches.boots.clone(),
                fabric,
            })));
        }
    }
}
