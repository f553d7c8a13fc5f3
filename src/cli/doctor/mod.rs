//! `fabtop doctor`.

mod host;

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::{Result, bail};
use serde_json::json;
use tokio::sync::mpsc;

use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::engine::local::checkup::Verdict;
use crate::transport::umad::{self, Adapter, Candidate, LinkLayer};
use crate::transport::verbs::{self, Change, Watcher};
use crate::types::name::printable;
use crate::types::{Lid, PortState};
use host::Checkup;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the adapters' events as they happen, until interrupted. Needs the verbs feature
    #[arg(long)]
    watch: bool,
}

/// Refuses the options that would point a test of this host's adapters at something else.
pub fn require_own_host(session: &Session, subcommand: &str) -> Result<()> {
    let options = &session.options;
    if options.is_simulated() || options.attach.is_some() || options.sm || options.capture.is_some() {
        bail!("{subcommand} tests this host's own adapters: leave out --sim, --demo, --attach, --sm and --capture");
    }
    Ok(())
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    require_own_host(session, "doctor")?;
    let wanted = session.options.device.as_deref();
    let as_json = session.options.json;
    if args.watch {
        return watch(wanted, as_json).await;
    }
    let checkup = Checkup::run(wanted, &session.config).await?;
    if as_json {
        output::json(&to_json(&checkup))?;
    } else {
        output::print(|out| describe(out, &checkup))?;
    }
    Ok(Outcome::found_if(checkup.checks.iter().any(|check| check.verdict == Verdict::Failed)))
}

fn ports(adapters: &[Adapter]) -> Vec<Candidate<'_>> {
    umad::candidates(adapters, None).unwrap_or_default()
}

fn to_json(Checkup { adapters, choice, checks }: &Checkup) -> serde_json::Value {
    let ports: Vec<_> = ports(adapters).into_iter().map(port_json).collect();
    let chosen = choice.as_ref().map(|choice| choice.services.to_string());
    json!({"ports": ports, "chosen": chosen, "checks": checks})
}

fn port_json(Candidate { adapter, port }: Candidate) -> serde_json::Value {
    json!({
        "device": adapter.name,
        "port": port.number,
        "model": adapter.model,
        "firmware": adapter.firmware,
        "link_layer": port.link_layer,
        "state": port.state.to_string(),
        "physical_state": port.physical_state.to_string(),
        "guid": port.guid,
        "lid": port.lid,
        "sm_lid": port.sm_lid,
        "gids": port.gids.iter().map(|(_, gid)| gid).collect::<Vec<_>>(),
    })
}

fn describe(out: &mut dyn Write, Checkup { adapters, choice, checks }: &Checkup) -> io::Result<()> {
    if !adapters.is_empty() {
        let is_chosen = |at: Candidate| choice.as_ref().is_some_and(|choice| choice.services == at.id());
        let rows = ports(adapters).into_iter().map(|at| port_row(at, is_chosen(at)));
        output::table(out, &["  PORT", "LINK", "STATE", ">RATE", ">LID", "GUID", "MODEL"], rows)?;
        writeln!(out)?;
    }
    for check in checks {
        writeln!(out, "{:8}{:13}{}", check.verdict, check.name, printable(&check.detail))?;
        if let Some(fix) = &check.fix {
            writeln!(out, "{:21}{}.", "", printable(fix))?;
        }
    }
    Ok(())
}

fn port_row(at: Candidate, is_chosen: bool) -> Vec<String> {
    let Candidate { adapter, port } = at;
    let has_rate = port.state > PortState::DOWN && port.gigabits > 0;
    let has_lid = port.link_layer == LinkLayer::InfiniBand && port.lid != Lid::NONE;
    vec![
        format!("{} {}", if is_chosen { '*' } else { ' ' }, at.id()),
        port.link_layer.to_string(),
        format!("{}/{}", port.state, port.physical_state),
        if has_rate { format!("{} Gb/s", port.gigabits) } else { "-".into() },
        if has_lid { port.lid.to_string() } else { "-".into() },
        port.guid.to_string(),
        format!("{} {}", adapter.model, adapter.firmware).trim().into(),
    ]
}

/// Ends by itself only when every device has gone.
async fn watch(wanted: Option<&str>, as_json: bool) -> Result<Outcome> {
    verbs::built()?;
    let adapters = umad::adapters()?;
    let mut devices: Vec<_> = umad::candidates(&adapters, wanted)?.iter().map(|at| &at.adapter.name).collect();
    devices.dedup();

    let (queue, mut events) = mpsc::unbounded_channel();
    let mut watchers = Vec::new();
    for device in &devices {
        let queue = queue.clone();
        watchers.push(Watcher::start(device, move |event| drop(queue.send(event)))?);
    }
    let names: Vec<String> = devices.iter().map(ToString::to_string).collect();
    output::say(format_args!("watching {}", names.join(", ")));

    let mut devices_left = watchers.len();
    while devices_left > 0
        && let Some(event) = events.recv().await
    {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let object = json!({"time": time, "device": event.device, "port": event.port, "change": event.change});
        output::print(|out| if as_json { writeln!(out, "{object}") } else { writeln!(out, "{time} {event}") })?;
        if event.change == Change::DeviceRemoved {
            devices_left -= 1;
        }
    }
    Ok(Outcome::Found)
}
