//! `fabtop hosts`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;
use std::time::SystemTime;

use anyhow::Result;
use serde_json::{Value, json};

use super::counters::print;
use super::outcome::Outcome;
use super::output;
use super::past;
use super::session::Session;
use crate::api::Handle;
use crate::api::counters::Window;
use crate::api::health::Health;
use crate::api::health::{Check, ReadHealth};
use crate::api::history::ReadPast;
use crate::api::hosts::{Condition, HostCondition};
use crate::model::fabric::Fabric;
use crate::model::hosts::{Host, HostId, HostLink};
use crate::model::units::counted;
use crate::types::hostlist;

/// Without a daemon, errors are counted for this long.
const BRIEF_WINDOW: Duration = Duration::from_secs(1);
/// Up to so many hosts that were asked for are shown link by link.
const MOST_IN_DETAIL: usize = 4;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// As in Slurm: gpu[001-032,040] [default: all]
    hostlist: Option<String>,
}

type Row<'a> = (&'a Host, HostCondition);

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let names = args.hostlist.as_deref().map(hostlist::expand).transpose()?;
    let (engine, fabric, health) = match session.options.at {
        Some(time) => as_recorded(session, time).await?,
        None => as_it_is(session).await?,
    };
    let (chosen, absent) = choose(&fabric, names.as_deref());
    let rail_count = fabric.hosts().rail_count();
    let hosts = chosen.into_iter().map(|id| &fabric.hosts()[id]);
    let rows: Vec<Row> = hosts.map(|host| (host, HostCondition::of(host, rail_count, &health))).collect();

    if session.options.json {
        let hosts: Value = rows.iter().map(|row| host_json(&fabric, row)).collect();
        output::json(&json!({"hosts": hosts, "rails": rail_count, "absent": absent}))?;
    } else {
        print(&engine, |out| {
            if names.is_some() && rows.len() <= MOST_IN_DETAIL {
                write_links(out, &fabric, &rows)?;
            } else {
                write_folded(out, &rows, rail_count)?;
            }
            let healthy = rows.iter().filter(|(_, condition)| condition.is_healthy()).count();
            writeln!(
                out,
                "\n{healthy} of {} healthy. `fabtop check --hosts` also judges uplinks.",
                counted(rows.len(), "host")
            )
        })?;
    }
    if !absent.is_empty() {
        output::say(format_args!("not on the fabric: {}", hostlist::fold(&absent)));
    }
    Ok(Outcome::found_if(!absent.is_empty()))
}

async fn as_it_is(session: &Session) -> Result<(Handle, Arc<Fabric>, Arc<Health>)> {
    let (engine, _) = session.survey().await?;
    let mut health = engine.health.borrow().clone();
    if !health.sampled {
        output::with_progress(&engine, "sampling counters", engine.ask(Check::over(BRIEF_WINDOW))).await?;
        health = engine.ask(ReadHealth { window: Window::Last(session.config.health.window) }).await?.into();
    }
    let fabric = engine.snapshot();
    Ok((engine, fabric, health))
}

async fn as_recorded(session: &Session, time: SystemTime) -> Result<(Handle, Arc<Fabric>, Arc<Health>)> {
    let engine = past::history(session).await?;
    let then = engine.ask(ReadPast { time, window: Window::Last(session.config.health.window) }).await?;
    past::accept_record(time, then.time)?;
    Ok((engine, then.fabric, then.health))
}

/// The hosts that are named, in their own order, and the names that no host has.
fn choose<'a>(fabric: &Fabric, names: Option<&'a [String]>) -> (Vec<HostId>, Vec<&'a String>) {
    let hosts = fabric.hosts();
    let Some(names) = names else { return (hosts.iter().map(|(id, _)| id).collect(), Vec::new()) };
    let mut chosen: Vec<HostId> = names.iter().flat_map(|name| hosts.named(name)).copied().collect();
    chosen.sort_unstable();
    chosen.dedup();
    (chosen, names.iter().filter(|name| hosts.named(name).is_empty()).collect())
}

fn host_json(fabric: &Fabric, (host, condition): &Row) -> Value {
    let adapter = |(link, condition): (&HostLink, &Condition)| {
        let rate = fabric.find(link.port).and_then(|at| fabric[at].rate);
        json!({
            "name": link.name,
            "device": link.device,
            "guid": link.port.guid,
            "port": link.port.port,
            "rail": link.rail,
            "up": link.is_active,
            "condition": condition.word(),
            "width": rate.map(|rate| rate.width.to_string()),
            "speed": rate.map(|rate| rate.speed.to_string()),
            "switch": link.switch_port.map(|port| output::port_json(fabric, port)),
        })
    };
    let missing_rails = condition.rails.iter().enumerate().filter(|(_, rail)| **rail == Some(Condition::Missing));
    json!({
        "name": host.name,
        "named": host.is_named(),
        "healthy": condition.is_healthy(),
        "condition": condition.worst.word(),
        "missing_rails": missing_rails.map(|(rail, _)| rail).collect::<Value>(),
        "adapters": host.links.iter().zip(&condition.links).map(adapter).collect::<Value>(),
    })
}

fn write_links(out: &mut dyn Write, fabric: &Fabric, rows: &[Row]) -> io::Result<()> {
    let mut lines = Vec::new();
    for (host, condition) in rows {
        let name = host.name.to_string();
        for (link, condition) in host.links.iter().zip(&condition.links) {
            lines.push(vec![
                name.clone(),
                link.device_label(),
                link.rail.map_or("-".into(), |rail| rail.to_string()),
                link.switch_port.map_or("-".into(), |port| fabric.label_id(port)),
                fabric.find(link.port).and_then(|at| fabric[at].rate).map_or("-".into(), |rate| rate.to_string()),
                condition.word().into(),
            ]);
        }
        if condition.worst >= Condition::Missing && !condition.links.contains(&condition.worst) {
            lines.push(vec![name, "-".into(), "-".into(), "-".into(), "-".into(), condition.summary()]);
        }
    }
    output::table(out, &["HOST", "ADAPTER", ">RAIL", "CABLED TO", "RATE", "STATE"], lines)
}

/// One row for the hosts that stand alike, worst first.
fn write_folded(out: &mut dyn Write, rows: &[Row], rail_count: usize) -> io::Result<()> {
    let mut alike = BTreeMap::<_, Vec<&Host>>::new();
    for (host, condition) in rows {
        let rails: Vec<&str> = condition.rails.iter().map(|rail| rail.map_or(" ", Condition::sign)).collect();
        // Where an adapter with no name is cabled is of no interest as long as it is healthy.
        let rails = if host.is_named() || !condition.is_healthy() { rails.join(" ") } else { String::new() };
        let key = (std::cmp::Reverse(condition.worst), !host.is_named(), condition.summary(), host.links.len(), rails);
        alike.entry(key).or_default().push(host);
    }
    let lines = alike.into_iter().map(|((worst, is_unnamed, state, links, rails), hosts)| {
        let names = match worst.0 {
            Condition::Healthy if is_unnamed => "with no name (run rdma-ndd, or give --node-name-map)".into(),
            _ => hostlist::fold(hosts.iter().map(|host| host.name.to_string())),
        };
        vec![hosts.len().to_string(), links.to_string(), rails, state, names]
    });
    let rails: Vec<String> = (0..rail_count).map(|rail| (rail % 10).to_string()).collect();
    output::table(out, &[">HOSTS", ">LINKS", &rails.join(" "), "STATE", "NAMES"], lines)
}
