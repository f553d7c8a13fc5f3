//! `fabtop trace`.

use std::io::{self, Write};

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::check::finding_json;
use super::counters::{Figures, Object, amount, faults, print};
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::counters::{Counter, PortCounters, Window};
use crate::api::health::{Hop, Path, Trace, end_port};
use crate::model::fabric::Fabric;
use crate::model::hosts::Rail;
use crate::types::PortId;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The sender: a host, whose rails are all traced, or a NODE, or NODE:NUMBER
    from: String,
    /// The receiver
    to: String,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    let mut traced = Vec::new();
    for [from, to] in pairs(&fabric, &args)? {
        let trace = Trace { from, to, window: Window::default() };
        traced.push((from, to, output::with_progress(&engine, "tracing", engine.ask(trace)).await?));
    }
    let has_failed = |path: &Path| path.checks.iter().any(|check| check.passed == Some(false));
    let worst = traced.iter().position(|(.., path)| has_failed(path)).unwrap_or(0);
    let (from, to, path) = &traced[worst];
    if session.options.json {
        let mut json = path_json(&fabric, *from, *to, path);
        if traced.len() > 1 {
            json["rails"] = traced.iter().map(|(from, to, path)| path_json(&fabric, *from, *to, path)).collect();
        }
        output::named_json(&fabric, json)?;
    } else {
        print(&engine, |out| {
            if traced.len() > 1 {
                for (from, to, path) in &traced {
                    let result = if has_failed(path) { "FAILED" } else { "ok" };
                    writeln!(out, "{result:<8}{} -> {}", fabric.label_id(*from), fabric.label_id(*to))?;
                }
            }
            write_path(out, &fabric, path)
        })?;
    }
    match path.is_reachable() {
        Some(_) => Ok(Outcome::found_if(has_failed(path))),
        None => bail!("the path could not be followed to its end"),
    }
}

/// The two ports that are named. For hosts with several links, a pair for each link of the one that has more: on the
/// same rail, if they both have that.
fn pairs(fabric: &Fabric, args: &Args) -> Result<Vec<[PortId; 2]>> {
    let ends = |text: &str| -> Result<Vec<(PortId, Option<Rail>)>> {
        match fabric.hosts().named(text) {
            &[host] => Ok(fabric.hosts()[host].links.iter().map(|link| (link.port, link.rail)).collect()),
            _ => Ok(vec![(end_port(fabric, text).map_err(|why| anyhow!(why))?, None)]),
        }
    };
    let senders = ends(&args.from)?;
    let receivers = ends(&args.to)?;
    let partner = |others: &[(PortId, Option<Rail>)], place: usize, rail: Option<Rail>| {
        let on_the_rail = others.iter().find(|(_, other)| rail.is_some() && *other == rail);
        on_the_rail.unwrap_or(&others[place % others.len()]).0
    };
    Ok(if senders.len() >= receivers.len() {
        senders.iter().enumerate().map(|(place, &(from, rail))| [from, partner(&receivers, place, rail)]).collect()
    } else {
        receivers.iter().enumerate().map(|(place, &(to, rail))| [partner(&senders, place, rail), to]).collect()
    })
}

fn path_json(fabric: &Fabric, from: PortId, to: PortId, path: &Path) -> Value {
    let hops = |hops: &[Hop]| hops.iter().map(|hop| hop_json(fabric, hop)).collect::<Value>();
    json!({
        "from": from,
        "to": to,
        "reachable": path.is_reachable(),
        "checks": path.checks,
        "findings": path.findings.iter().map(finding_json).collect::<Value>(),
        "forward": hops(&path.forward),
        "back": hops(&path.back),
    })
}

fn hop_json(fabric: &Fabric, hop: &Hop) -> Value {
    let end = |end: &PortCounters| {
        json!({
            "guid": end.port.guid,
            "port": end.port.port,
            "name": fabric.node_id(end.port.guid).map(|node| &fabric[node].name),
            "status": end.freshness,
            "counters": Object::by_counter(|counter| end[counter].map(|value| value.total)),
        })
    };
    json!({
        "from": end(&hop.from),
        "to": end(&hop.to),
        "state": hop.state.to_string(),
        "width": hop.rate.map(|rate| rate.width.to_string()),
        "speed": hop.rate.map(|rate| rate.speed.to_string()),
    })
}

fn write_path(out: &mut dyn Write, fabric: &Fabric, path: &Path) -> io::Result<()> {
    if !path.forward.is_empty() {
        let mut rows = Vec::new();
        for (direction, hops) in [("there", &path.forward), ("back", &path.back)] {
            for (hop, number) in hops.iter().zip(1..) {
                rows.push(hop_cells(fabric, format!("{direction} {number}"), hop));
            }
        }
        output::table(out, &["HOP", "OUT", "IN", "STATE", "RATE", ">SENT", ">WAIT", "ERRORS"], rows)?;
        writeln!(out)?;
    }
    for verdict in &path.checks {
        let result = match verdict.passed {
            Some(true) => "ok",
            Some(false) => "FAILED",
            None => "unknown",
        };
        writeln!(out, "{result:<8}{:<14}{}", verdict.check, verdict.message)?;
    }
    Ok(())
}

fn hop_cells(fabric: &Fabric, name: String, hop: &Hop) -> Vec<String> {
    let mut errors = Vec::new();
    for (side, end) in [("out", &hop.from), ("in", &hop.to)] {
        let faults = faults(end, Figures::Totals);
        if !faults.is_empty() {
            errors.push(format!("{side}: {faults}"));
        }
    }
    vec![
        name,
        fabric.label_id(hop.from.port),
        fabric.label_id(hop.to.port),
        hop.state.to_string(),
        hop.rate.map_or("-".into(), |rate| rate.to_string()),
        amount(hop.from[Counter::XmitData], Counter::XmitData, Figures::Totals),
        amount(hop.from[Counter::XmitWait], Counter::XmitWait, Figures::Totals),
        errors.join("; "),
    ]
}
