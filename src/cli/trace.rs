//! `fabtop trace`.

use std::io::{self, Write};

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::counters::{Object, amount, faults, print};
use super::{Outcome, Session, output};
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
    let [from, to] = [&args.from, &args.to].map(|text| end_port(&fabric, text).map_err(|why| anyhow!(why)));
    let (from, to) = (from?, to?);
    let path =
        output::with_progress(&engine, "tracing", engine.ask(Trace { from, to, window: Window::default() })).await?;
    let followed = |check: &str| path.checks.iter().any(|it| it.check == check && it.passed == Some(true));
    let reachable = path.failure().map(|_| false).or((followed("route") && followed("return_route")).then_some(true));
    if session.options.json {
        let hops = |hops: &[Hop]| hops.iter().map(|hop| hop_json(&fabric, hop)).collect::<Vec<_>>();
        let (checks, forward, back) = (&path.checks, hops(&path.forward), hops(&path.back));
        output::json(&json!({
            "from": from, "to": to, "reachable": reachable, "checks": checks, "forward": forward, "back": back,
        }))?;
    } else {
        print(&engine, |out| write_path(out, &fabric, &path))?;
    }
    match reachable {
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
    let ways = [("there", &path.forward), ("back", &path.back)];
    let hops =
        ways.into_iter().flat_map(|(way, hops)| hops.iter().zip(1..).map(move |(hop, number)| (way, number, hop)));
    let row = |(way, number, hop): (&str, u32, &Hop)| {
        let ends = [("out", &hop.from), ("in", &hop.to)].map(|(side, end)| (side, faults(end, false)));
        let errors = ends.iter().filter(|(_, text)| !text.is_empty()).map(|(side, text)| format!("{side}: {text}"));
        vec![
            format!("{way} {number}"),
            fabric.label_id(hop.from.port),
            fabric.label_id(hop.to.port),
            hop.state.to_string(),
            hop.rate.map_or("-".into(), |rate| rate.to_string()),
            amount(hop.from[Counter::XmitData], Counter::XmitData, false),
            amount(hop.from[Counter::XmitWait], Counter::XmitWait, false),
            errors.collect::<Vec<_>>().join("; "),
        ]
    };
    if !path.forward.is_empty() {
        output::table(out, &["HOP", "OUT", "IN", "STATE", "RATE", ">SENT", ">WAIT", "ERRORS"], hops.map(row))?;
        writeln!(out)?;
    }
    for check in &path.checks {
        let result = check.passed.map_or("unknown", |passed| if passed { "ok" } else { "FAILED" });
        writeln!(out, "{result:<8}{:<14}{}", check.check.replace('_', " "), check.message)?;
    }
    Ok(())
}
