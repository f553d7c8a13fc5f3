//! `fabtop mute`, `unmute` and `forget`.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

use super::counters::print;
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::Handle;
use crate::api::health::FindingKind;
use crate::api::mutes::{AddMute, Forget, ListMutes, Mute, MuteTarget, Unmute};
use crate::model::fabric::{Fabric, KnownEnd, LostCable};
use crate::model::units::counted;
use crate::types::time;

#[derive(Debug, clap::Args)]
pub struct MuteArgs {
    /// Ports, nodes or hosts, or one kind of finding such as few_uplinks [default: list what is muted]
    #[arg(value_name = "PORTS|KIND", requires_all = ["until", "reason"])]
    targets: Vec<String>,
    /// How long, as in 4h or 3d, or until when, as in '2026-01-31 09:00'
    #[arg(long = "for", value_name = "TIME", value_parser = from_now, requires = "targets")]
    until: Option<Duration>,
    /// Why, for whoever sees it next
    #[arg(long, value_name = "TEXT", requires = "targets")]
    reason: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct UnmuteArgs {
    /// As they were given to mute
    #[arg(value_name = "PORTS|KIND", required = true)]
    targets: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct ForgetArgs {
    /// Either end of each cable, or a switch or host that is gone
    #[arg(value_name = "PORTS|NODE", required = true)]
    targets: Vec<String>,
}

fn from_now(text: &str) -> Result<Duration, String> {
    let now = SystemTime::now();
    let until_then = || time::parse(text, now).ok()?.duration_since(now).ok();
    time::parse_span(text)
        .or_else(until_then)
        .ok_or_else(|| "expected a span such as 4h or 3d, or a date to come".into())
}

pub async fn mute(args: MuteArgs, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    let (Some(lasts), Some(reason)) = (args.until, args.reason) else {
        return show(session, &engine, &engine.ask(ListMutes).await?);
    };
    warn_unless_stored(session);
    let add =
        AddMute { target: target(&fabric, &args.targets)?, label: args.targets.join(" "), lasts, reason, user: None };
    let mute = output::with_progress(&engine, "sampling counters", engine.ask(add)).await?;
    if mute.baselines.is_empty() {
        output::warn("no such fault is found now, so whatever comes is muted, however bad");
    }
    show(session, &engine, &[mute])
}

pub async fn unmute(args: UnmuteArgs, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    // What was muted may have left the fabric since.
    let by_label = engine.ask(ListMutes).await?.into_iter().find(|mute| mute.label == args.targets.join(" "));
    let target = by_label.map_or_else(|| target(&fabric, &args.targets), |mute| Ok(mute.target))?;
    let ended = engine.ask(Unmute { target, user: None }).await?;
    if session.options.json {
        output::json(&json!({"unmuted": ended.iter().map(|mute| mute_json(&fabric, mute)).collect::<Value>()}))?;
    } else {
        print(&engine, |out| ended.iter().try_for_each(|mute| writeln!(out, "{} is muted no longer.", mute.label)))?;
    }
    Ok(Outcome::Done)
}

pub async fn forget(args: ForgetArgs, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    let ports = fabric.select_all(&args.targets).map_err(|why| anyhow!(why))?;
    let cables = output::with_progress(&engine, "sweeping", engine.ask(Forget { ports, user: None })).await?;
    if session.options.json {
        output::json(&json!({"forgotten": cables.iter().map(cable_json).collect::<Value>()}))?;
    } else {
        print(&engine, |out| {
            cables
                .iter()
                .try_for_each(|cable| writeln!(out, "{}, last up {}", cable.label(), time::stamp(cable.last_up)))?;
            writeln!(out, "{} no longer expected.", counted(cables.len(), "cable"))
        })?;
    }
    Ok(Outcome::Done)
}

fn warn_unless_stored(session: &Session) {
    if session.options.is_simulated() && session.options.state_dir.is_none() {
        output::warn("a simulated fabric remembers nothing without --state-dir");
    }
}

fn target(fabric: &Fabric, words: &[String]) -> Result<MuteTarget> {
    if let Some(kind) = words.iter().find_map(|word| FindingKind::from_name(word)) {
        ensure!(words.len() == 1, "give either ports or one kind of finding, such as {kind}");
        return Ok(MuteTarget::Kind(kind));
    }
    let mut ports = Vec::new();
    for word in words {
        let named = fabric.select_ports(word).map_err(|why| anyhow!("{why}; nor is it a kind of finding"))?;
        ports.extend(fabric.with_whole_switches(named));
    }
    Ok(MuteTarget::of_ports(ports))
}

fn show(session: &Session, engine: &Handle, mutes: &[Mute]) -> Result<Outcome> {
    if session.options.json {
        let fabric = engine.snapshot();
        output::json(&json!({"mutes": mutes.iter().map(|mute| mute_json(&fabric, mute)).collect::<Value>()}))?;
    } else {
        print(engine, |out| write_mutes(out, mutes))?;
    }
    Ok(Outcome::Done)
}

fn write_mutes(out: &mut dyn Write, mutes: &[Mute]) -> io::Result<()> {
    if mutes.is_empty() {
        return writeln!(out, "Nothing is muted.");
    }
    let row = |mute: &Mute| {
        let faults = mute.baselines.len().to_string();
        vec![mute.label.clone(), faults, time::stamp(mute.until), mute.user.to_string(), mute.reason.to_string()]
    };
    output::table(out, &["MUTED", ">FAULTS", "UNTIL", "BY", "REASON"], mutes.iter().map(row))
}

fn mute_json(fabric: &Fabric, mute: &Mute) -> Value {
    json!({
        "target": mute.label,
        "kind": if let MuteTarget::Kind(kind) = mute.target { Some(kind) } else { None },
        "ports": mute.target.ports().iter().map(|&port| output::port_json(fabric, port)).collect::<Value>(),
        "since": time::rfc3339(mute.since),
        "until": time::rfc3339(mute.until),
        "user": mute.user,
        "reason": mute.reason,
        "faults": mute.baselines.len(),
    })
}

fn cable_json(cable: &LostCable) -> Value {
    let end = |end: &KnownEnd| json!({"guid": end.port.guid, "port": end.port.port, "name": end.name});
    json!({"a": end(&cable.ends[0]), "b": end(&cable.ends[1]), "last_up": time::rfc3339(cable.last_up)})
}
