//! What this host can do, step by step, with the fix for each step that fails. It only asks.

use std::fmt;
use std::sync::Arc;

use nix::sys::resource::{Resource, getrlimit};
use serde::Serialize;

use crate::config::Config;
use crate::transport::client::{Client, RequestError};
use crate::transport::guard::{Access, Guard};
use crate::transport::umad::{self, Adapter, AdapterPort, Choice, OpenError};
use crate::transport::verbs::{self, VerbsError};
use crate::transport::{Address, LocalPort, Transport};
use crate::types::{DirectedRoute, Lid, PhysicalState, PortState, SmState};
use crate::wire::Layout;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::SmInfo;
use crate::wire::mad::{Class, ClassPortInfo, Header, Method, Status};

/// Less locked memory than this is too little for the probe, and for most programs that use RDMA.
const ENOUGH_LOCKED_MEMORY: u64 = 16 << 20;
const START_SM: &str = "Start a subnet manager on this fabric, as with fabtop daemon --sm";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// fabtop works, but can do less.
    Warning,
    Failed,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Failed => "FAILED",
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub verdict: Verdict,
    pub detail: String,
    pub fix: Option<String>,
}

impl Check {
    fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, verdict: Verdict::Ok, detail: detail.into(), fix: None }
    }

    fn warning(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { name, verdict: Verdict::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    fn failed(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Failed, ..Self::warning(name, detail, fix) }
    }
}

#[derive(Default)]
pub struct Checkup {
    pub adapters: Vec<Adapter>,
    pub choice: Option<Choice>,
    /// Those that an earlier failure makes pointless are left out.
    pub checks: Vec<Check>,
}

/// An error is a mistake in `wanted`. What is wrong with the host is in the checks.
pub async fn run(wanted: Option<&str>, config: &Config) -> Result<Checkup, OpenError> {
    let mut checkup = Checkup::default();
    match checkup.management(wanted, config).await {
        Ok(()) => {}
        Err((_, mistake @ (OpenError::BadName(_) | OpenError::NoSuchPort { .. }))) => return Err(mistake),
        Err((name, error)) => checkup.checks.push(Check::failed(name, error.cause(), error.fix())),
    }
    let first = umad::candidates(&checkup.adapters, wanted).ok().and_then(|all| Some(all.first()?.id()));
    if let Some(port) = checkup.choice.as_ref().map(|choice| choice.services.clone()).or(first) {
        checkup.checks.push(data_path(verbs::check(&port.device)));
    } else if let Err(absent) = verbs::built() {
        checkup.checks.push(data_path(Err(absent)));
    }
    Ok(checkup)
}

impl Checkup {
    async fn management(&mut self, wanted: Option<&str>, config: &Config) -> Result<(), (&'static str, OpenError)> {
        self.adapters = umad::adapters().map_err(|error| ("libibumad", error))?;
        self.checks.push(Check::ok("libibumad", "loaded"));
        let choice = self.choice.insert(umad::choose(&self.adapters, wanted).map_err(|error| ("port", error))?);
        let Choice { services, smps, reason } = &*choice;
        let companion = smps.as_ref().filter(|smps| *smps != services).map(|smps| format!(" (with QP0 on {smps})"));
        self.checks.push(Check::ok("port", format!("{services}{}, because {reason}", companion.unwrap_or_default())));
        let transport = umad::open(wanted).map_err(|error| ("permissions", error))?;
        self.checks.push(match umad::may_manage(smps.as_ref().unwrap_or(services)) {
            true => Check::ok("permissions", "this user can watch, and can run a subnet manager"),
            false => Check::warning(
                "permissions",
                "this user can watch, but cannot run a subnet manager",
                "For --sm, run as root, or get read and write access to /dev/infiniband/issm*",
            ),
        });
        let adapter = self.adapters.iter().find(|adapter| adapter.name == services.device);
        if let Some(port) = adapter.and_then(|adapter| adapter.port(services.port)) {
            self.checks.extend(fabric(transport, port, config).await);
        }
        Ok(())
    }
}

/// The checks that send MADs. `port` is what the kernel says of the transport's port.
pub async fn fabric(transport: Arc<dyn Transport>, port: &AdapterPort, config: &Config) -> Vec<Check> {
    let local = transport.local_port();
    let client = Client::new(Arc::new(Guard::new(transport, Access::ReadOnly)), &config.transport);
    client.set_m_key(config.keys.m_key.unwrap_or_default());
    tokio::select! {
        checks = ask(&client, &local, port) => checks,
        gone = client.clone().run() => vec![Check::failed("port", gone.to_string(), "See dmesg for the driver's reason")],
    }
}

async fn ask(client: &Client, local: &LocalPort, port: &AdapterPort) -> Vec<Check> {
    let mut checks = vec![link(port), qp0(client, local).await];
    if port.state <= PortState::DOWN {
        return checks;
    }
    checks.extend([management_pkey(port), master(client, local).await]);
    if port.state == PortState::ACTIVE && local.sm_lid != Lid::NONE {
        checks.push(administrator(client, local).await);
    }
    checks
}

fn link(port: &AdapterPort) -> Check {
    let failed = |detail: &str, fix| Check::failed("link", detail, fix);
    match (port.state, port.physical_state) {
        (PortState::ACTIVE, _) => Check::ok("link", format!("Active, with LID {}", port.lid)),
        (PortState::INIT | PortState::ARMED, _) => {
            failed("it is up, but no subnet manager has made it Active", START_SM)
        }
        (_, PhysicalState::DISABLED) => failed("the port is disabled", "Enable it with fabtop port enable"),
        _ => failed("there is none", "Check the cable, and that the port at its other end is powered and enabled"),
    }
}

async fn qp0(client: &Client, local: &LocalPort) -> Check {
    if !local.has_qp0 {
        let detail = "there is none, as on a virtual function: the topology comes from the SA";
        return Check::warning("QP0", detail, "For --sm and for actions on ports, use a physical function");
    }
    match client.get::<PortInfo>(DirectedRoute::LOCAL, 0).await {
        Ok(_) => Check::ok("QP0", "the port's own agent answers SMPs"),
        Err(error) => Check::failed(
            "QP0",
            format!("asking the port's own agent failed ({error}); an M_Key may protect it"),
            "Put the subnet's M_Key in the file that the setting keys_file names",
        ),
    }
}

fn management_pkey(port: &AdapterPort) -> Check {
    const FIX: &str = "Make this port a full member of the default partition, in the master's partitions.conf";
    match port.management_pkey_index().map(|index| (index, port.pkeys[usize::from(index)])) {
        Some((index, key)) if key.is_full() => Check::ok("P_Key", format!("{key} is at index {index}")),
        Some((index, key)) => Check::warning(
            "P_Key",
            format!("{key} is at index {index}: other limited members' counters are hidden"),
            FIX,
        ),
        None => {
            Check::failed("P_Key", "the port has no management P_Key, so the SA and counters are out of reach", FIX)
        }
    }
}

async fn master(client: &Client, local: &LocalPort) -> Check {
    let lid = local.sm_lid;
    if lid == Lid::NONE {
        return Check::failed("master SM", "none has configured this port", START_SM);
    }
    if !local.has_qp0 {
        return Check::ok("master SM", format!("the port names LID {lid}; without a QP0 it cannot be asked"));
    }
    let name = "master SM";
    match client.get::<SmInfo>(lid, 0).await {
        Ok(SmInfo { guid, priority, state: SmState::MASTER, .. }) => {
            Check::ok(name, format!("{guid} at LID {lid}, with priority {priority}"))
        }
        Ok(SmInfo { state, .. }) => {
            Check::warning(name, format!("the SM at LID {lid} is {state}"), "Try again once the election is over")
        }
        Err(error) => Check::failed(name, format!("asking LID {lid}, the last master, failed ({error})"), START_SM),
    }
}

async fn administrator(client: &Client, local: &LocalPort) -> Check {
    let request = Header::request::<ClassPortInfo>(Class::SA, Method::GET, 0).into_mad();
    let to = Address { sl: local.sm_sl, ..client.service(local.sm_lid) };
    let reply = client.request(to, request, None).await.and_then(|reply| match Header::decode(&reply)?.status {
        Status::OK => Ok(()),
        status => Err(RequestError::Refused(status)),
    });
    match reply {
        Ok(()) => Check::ok("SA", format!("it answers at LID {}", local.sm_lid)),
        Err(error) => Check::failed(
            "SA",
            format!("asking LID {} failed ({error})", local.sm_lid),
            "Mend any failure above; otherwise see the master's log, since it may be overloaded",
        ),
    }
}

fn data_path(opened: Result<(), VerbsError>) -> Check {
    let locked = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(u64::MAX, |(soft, _)| soft);
    match opened {
        Err(error) => Check::warning("verbs", error.cause(), error.fix()),
        Ok(()) if locked < ENOUGH_LOCKED_MEMORY && !nix::unistd::geteuid().is_root() => Check::warning(
            "verbs",
            format!("the device opens, but this user may lock only {} KiB of memory", locked >> 10),
            "Raise memlock in /etc/security/limits.conf, or LimitMEMLOCK for a service",
        ),
        Ok(()) => Check::ok("verbs", "the device opens; fabtop probe tests its data path"),
    }
}
