//! Shorthands that many tests use.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use fabtop::api::control::{Act, Action, ActionOutcome, PlanAction, ReadStats, Reload};
use fabtop::config::{Config, Sources};
use fabtop::engine::driver::Driver;
use fabtop::engine::driver::ib::InfiniBand;
use fabtop::engine::{Options, Role};
use fabtop::sim::{Fault, Quirk};
use fabtop::transport::client::Client;
use fabtop::types::{PortId, PortState, SmState};
use fabtop::wire::Attribute;
use fabtop::wire::mad::{Class, Method};

use super::{Lab, Running};

/// 8 leaves with 4 hosts each on ports 1 to 4, and a cable to each of 4 spines on ports 5 to 8.
pub const TREE: &str = "fat-tree2:8";

pub async fn wait(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Writes `toml` as the config in `dir`, and loads it.
pub fn config(dir: &Path, toml: &str) -> Config {
    let file = dir.join("config.toml");
    std::fs::write(&file, toml).unwrap();
    Config::load(&Sources { file: Some(file), ..Sources::default() }).unwrap()
}

/// Writes a file that only its owner may read.
pub fn write_secret(file: &Path, text: &str) {
    std::fs::write(file, text).unwrap();
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
}

impl Lab {
    /// A manager whose config and state are in `dir`.
    pub async fn manager_in(&self, dir: &Path, at: Option<PortId>, toml: &str) -> Running {
        let options =
            Options { config: config(dir, toml), state_dir: Some(dir.into()), ..self.options(Role::Manager, at) };
        Running::start(options).await
    }

    /// A client on a port of its own, for asking as infiniband-diags would.
    pub fn client_at(&self, at: PortId) -> Client {
        let client = Client::new(self.sim.attach(Some(at)).unwrap(), &Default::default());
        tokio::task::spawn_local(client.clone().run());
        client
    }

    pub fn reboot(&self, name: &str) {
        let node = self.port(name, 0).guid;
        self.fault(Fault::PowerOff { node });
        self.fault(Fault::PowerOn { node });
    }

    /// The keys in a port's P_Key table, in the order of their slots.
    pub fn pkeys(&self, port: PortId) -> Vec<u16> {
        self.sim.pkeys(port).unwrap().iter().filter(|key| key.base() != 0).map(|key| key.0).collect()
    }

    pub fn state_of(&self, port: PortId) -> PortState {
        self.sim.port_info(port).unwrap().state
    }

    pub async fn manager(&self) -> Running {
        self.engine(Role::Manager, None).await
    }

    pub async fn manager_with(&self, at: Option<PortId>, toml: &str) -> Running {
        let config = config(tempfile::tempdir().unwrap().path(), toml);
        Running::start(Options { config, ..self.options(Role::Manager, at) }).await
    }

    pub fn fault(&self, fault: Fault) {
        self.sim.apply(&fault).unwrap();
    }

    pub fn quirk(&self, name: &str, quirk: Quirk) {
        self.sim.set_quirk(self.port(name, 0).guid, quirk).unwrap();
    }

    pub fn peer(&self, port: PortId) -> PortId {
        self.topology.peers()[&port].0
    }

    /// How many SMPs that pass a test of their method and attribute have reached a device.
    pub fn smps(&self, wanted: impl Fn(Method, u16) -> bool) -> u64 {
        let received = self.sim.received().into_iter();
        received.filter(|&((class, method, id), _)| Class::is_smp(class) && wanted(method, id)).map(|(_, n)| n).sum()
    }

    pub fn sets_of<A: Attribute>(&self) -> u64 {
        self.smps(|method, id| method == Method::SET && id == A::ID)
    }

    /// In any class.
    pub fn sets(&self) -> u64 {
        self.sim.received().into_iter().filter(|((_, method, _), _)| *method == Method::SET).map(|(_, n)| n).sum()
    }

    pub fn bounces(&self) -> u32 {
        self.topology.cables.iter().map(|cable| self.sim.bounces(cable.a).unwrap()).sum()
    }
}

impl Running {
    /// Its own way to the fabric, for SMPs behind its back.
    pub fn infiniband(&self) -> &InfiniBand {
        let Driver::InfiniBand(driver) = &self.parts.driver else { panic!("it is on Omni-Path") };
        driver
    }

    pub fn sm_state(&self) -> SmState {
        self.status.borrow().sm.unwrap()
    }

    /// Why its SM is in that state.
    pub fn standing(&self) -> String {
        self.status.borrow().standing.as_ref().map(ToString::to_string).unwrap_or_default()
    }

    /// Writes `toml` over the config in `dir`, and has it read again.
    pub async fn reload_with(&self, dir: &Path, toml: &str) -> Result<(), String> {
        std::fs::write(dir.join("config.toml"), toml).unwrap();
        self.ask(Reload).await.map_err(|why| why.to_string())
    }

    /// Plans an action on one port, confirms it, and returns what came of it.
    pub async fn act(&self, action: Action, port: PortId) -> Result<ActionOutcome, String> {
        let plan = self.ask(PlanAction::on(action, port)).await.map_err(|why| why.to_string())?;
        self.carry_out(plan.confirm(None, false)).await
    }

    /// What came of a plan with one step.
    pub async fn carry_out(&self, act: Act) -> Result<ActionOutcome, String> {
        let outcomes = self.ask(act).await.map_err(|why| why.to_string())?;
        let [outcome]: [_; 1] = outcomes.try_into().unwrap();
        outcome.result.unwrap().map_err(|why| why.to_string())
    }

    pub fn logged(&self, text: &str) -> usize {
        self.events.borrow().since(0).filter(|event| event.message().contains(text)).count()
    }

    /// The total of the counters in `group` whose names start with `name`.
    pub async fn counted(&self, group: &str, name: &str) -> u64 {
        let rows = self.ask(ReadStats).await.unwrap().rows.into_iter();
        rows.filter(|row| row.group == group && row.name.starts_with(name)).map(|row| row.total).sum()
    }

    pub fn warning_kinds(&self) -> Vec<String> {
        self.status.borrow().warnings.iter().map(|warning| warning.kind.to_string()).collect()
    }
}
