//! `fabtop trace`.

use std::io::{self, Write};

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::counters::{Figures, Object, amount, faults, print};
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::counters::{Counter, PortCounters, Window};
use crate::api::health::{Hop, Path, Trace, end_port};
use crate::model::fabric::Fabric;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The sender: a NODE, or NODE:NUMBER if it has several ports
    from: String,
    /// The receiver
    to: String,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    let from = end_port(&fabric, &args.from).map_err(|why| anyhow!(why))?;
    let to = end_port(&fabric, &args.to).map_err(|why| anyhow!(why))?;
    let trace = Trace { from, to, window: Window::default() };
    let path = output::with_progress(&engine, "tracing", engine.ask(trace)).await?;
    if session.options.json {
        let hops = |hops: &[Hop]| hops.iter().map(|hop| hop_json(&fabric, hop)).collect::<Vec<_>>();
        output::json(&json!({
            "from": from,
            "to": to,
            "reachable": path.is_reachable(),
            "checks": path.checks,
            "forward": hops(&path.forward),
            "back": hops(&path.back),
        }))?;
    } else {
        print(&engine, |out| write_path(out, &fabric, &path))?;
    }
    match path.is_reachable() {
        Some(reachable) => Ok(Outcome::found_if(!reachable)),
        None => bail!("the path could not be followed to its end"),
    }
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
