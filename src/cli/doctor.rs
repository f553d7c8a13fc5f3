//! `fabtop doctor`.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::{Result, bail};
use serde_json::json;
use tokio::sync::mpsc;

use super::{Outcome, Session, output};
use crate::engine::local::checkup::{self, Checkup, Verdict};
use crate::transport::umad::{self, Adapter, Candidate, LinkLayer};
use crate::transport::verbs::{self, Change, Watcher};
use crate::types::name::printable;
use crate::types::{Lid, PortState};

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
    let (wanted, as_json) = (session.options.device.as_deref(), session.options.json);
    if args.watch {
        return watch(wanted, as_json).await;
    }
    let checkup = checkup::run(wanted, &session.config).await?;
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
    let port = |at: &Candidate| {
        let Candidate { adapter, port } = at;
        json!({
            "device": adapter.name, "port": port.number, "model": adapter.model, "firmware": adapter.firmware,
            "link_layer": port.link_layer, "state": port.state.to_string(),
            "physical_state": port.physical_state.to_string(), "guid": port.guid, "lid": port.lid,
            "sm_lid": port.sm_lid, "gids": port.gids.iter().map(|(_, gid)| gid).collect::<Vec<_>>(),
        })
    };
    let chosen = choice.as_ref().map(|choice| choice.services.to_string());
    json!({"ports": ports(adapters).iter().map(port).collect::<Vec<_>>(), "chosen": chosen, "checks": checks})
}

fn describe(out: &mut dyn Write, Checkup { adapters, choice, checks }: &Checkup) -> io::Result<()> {
    let row = |at: Candidate| {
        let Candidate { adapter, port } = at;
        let chosen = choice.as_ref().is_some_and(|choice| choice.services == at.id());
        let known = |known: bool, text: String| if known { text } else { "-".into() };
        vec![
            format!("{} {}", if chosen { '*' } else { ' ' }, at.id()),
            port.link_layer.to_string(),
            format!("{}/{}", port.state, port.physical_state),
            known(port.state > PortState::DOWN && port.gigabits > 0, format!("{} Gb/s", port.gigabits)),
            known(port.link_layer == LinkLayer::InfiniBand && port.lid != Lid::NONE, port.lid.to_string()),
            port.guid.to_string(),
            format!("{} {}", adapter.model, adapter.firmware).trim().into(),
        ]
    };
    if !adapters.is_empty() {
        let headings = ["  PORT", "LINK", "STATE", ">RATE", ">LID", "GUID", "MODEL"];
        output::table(out, &headings, ports(adapters).into_iter().map(row))?;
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

/// Ends by itself only when every device has gone.
async fn watch(wanted: Option<&str>, as_json: bool) -> Result<Outcome> {
    verbs::built()?;
    let adapters = umad::adapters()?;
    let mut devices: Vec<_> = umad::candidates(&adapters, wanted)?.iter().map(|at| &at.adapter.name).collect();
    devices.dedup();
    let (tell, mut events) = mpsc::unbounded_channel();
    let start = |device| {
        let tell = tell.clone();
        Watcher::start(device, move |event| drop(tell.send(event)))
    };
    let watchers = devices.iter().copied().map(start).collect::<Result<Vec<_>, _>>()?;
    output::say(format_args!("watching {}", devices.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")));
    let mut left = watchers.len();
    while let Some(event) = events.recv().await {
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let object = json!({"time": time, "device": event.device, "port": event.port, "change": event.change});
        output::print(|out| if as_json { writeln!(out, "{object}") } else { writeln!(out, "{time} {event}") })?;
        left -= usize::from(event.change == Change::DeviceRemoved);
        if left == 0 {
            break;
        }
    }
    Ok(Outcome::Found)
}
