//! What can be done from a port, step by step, with the fix for each step that fails. It only asks.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::config::Config;
use crate::engine::driver::Driver;
use crate::engine::driver::own_port::SmIdentity;
use crate::transport::umad::AdapterPort;
use crate::transport::{LocalPort, Transport};
use crate::types::{FabricKind, Lid, PhysicalState, PortState, SmState};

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
    pub fn ok(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, verdict: Verdict::Ok, detail: detail.into(), fix: None }
    }

    pub fn warning(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { name, verdict: Verdict::Warning, detail: detail.into(), fix: Some(fix.into()) }
    }

    pub fn failed(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { verdict: Verdict::Failed, ..Self::warning(name, detail, fix) }
    }
}

/// The checks that send MADs. `port` is what the kernel says of the transport's port.
pub async fn fabric(transport: Arc<dyn Transport>, port: &AdapterPort, config: &Config) -> Vec<Check> {
    let checks = Driver::ask_read_only(transport, config, async |driver| ask(driver, port).await).await;
    checks.unwrap_or_else(|gone| vec![Check::failed("port", gone.to_string(), "See dmesg for the driver's reason")])
}

async fn ask(driver: &Driver, port: &AdapterPort) -> Vec<Check> {
    let own_port = driver.own_port();
    let mut checks = vec![link(port), qp0(driver, &own_port).await];
    if own_port.kind == FabricKind::OmniPath {
        checks.insert(0, Check::ok("fabric", "Omni-Path"));
    }
    if port.state <= PortState::DOWN {
        return checks;
    }
    checks.push(management_pkey(port, own_port.kind));
    checks.push(master(driver, &own_port).await);
    if port.state == PortState::ACTIVE && own_port.sm_lid != Lid::NONE {
        checks.push(administrator(driver, own_port.sm_lid).await);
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

async fn qp0(driver: &Driver, own_port: &LocalPort) -> Check {
    if !own_port.has_qp0 {
        let detail = "there is none, as on a virtual function: the topology comes from the SA";
        return Check::warning("QP0", detail, "For --sm and for actions on ports, use a physical function");
    }
    match driver.ping_own_agent().await {
        Ok(()) => Check::ok("QP0", "the port's own agent answers SMPs"),
        Err(error) => Check::failed(
            "QP0",
            format!("asking the port's own agent failed ({error}); an M_Key may protect it"),
            "Put the subnet's M_Key in the file that the setting keys_file names",
        ),
    }
}

fn management_pkey(port: &AdapterPort, kind: FabricKind) -> Check {
    const NAME: &str = "P_Key";
    const FIX: &str = "Make this port a full member of the default partition, in the master's partitions.conf";
    let Some(index) = port.management_pkey_index() else {
        return Check::failed(NAME, "the port has no management P_Key, so the SA and counters are out of reach", FIX);
    };
    let key = port.pkeys[usize::from(index)];
    if key.is_full() {
        Check::ok(NAME, format!("{key} is at index {index}"))
    } else if kind == FabricKind::OmniPath {
        Check::failed(
            NAME,
            format!("{key} is at index {index}: Omni-Path's devices answer only full members"),
            "Allow management (MgmtAllowed) on this host's switch port, and make the host a full member of 0x7fff",
        )
    } else {
        Check::warning(NAME, format!("{key} is at index {index}: other limited members' counters are hidden"), FIX)
    }
}

async fn master(driver: &Driver, own_port: &LocalPort) -> Check {
    const NAME: &str = "master SM";
    let lid = own_port.sm_lid;
    if lid == Lid::NONE {
        return Check::failed(NAME, "none has configured this port", START_SM);
    }
    if !own_port.has_qp0 {
        return Check::ok(NAME, format!("the port names LID {lid}; without a QP0 it cannot be asked"));
    }
    match driver.identify_sm_at(lid).await {
        Ok(SmIdentity { guid, priority, state: SmState::MASTER }) => {
            Check::ok(NAME, format!("{guid} at LID {lid}, with priority {priority}"))
        }
        Ok(SmIdentity { state, .. }) => {
            Check::warning(NAME, format!("the SM at LID {lid} is {state}"), "Try again once the election is over")
        }
        Err(error) => Check::failed(NAME, format!("asking LID {lid}, the last master, failed ({error})"), START_SM),
    }
}

async fn administrator(driver: &Driver, lid: Lid) -> Check {
    match driver.ping_sa().await {
        Ok(()) => Check::ok("SA", format!("it answers at LID {lid}")),
        Err(error) => Check::failed(
            "SA",
            format!("asking LID {lid} failed ({error})"),
            "Mend any failure above; otherwise see the master's log, since it may be overloaded",
        ),
    }
}
