//! `fabtop counters`. This file shows ports as their devices hold them now.

mod graph;
mod table;

use std::cmp::Reverse;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::ser::{Serialize, SerializeMap, Serializer};
use tokio::time::{Instant, sleep_until};

use super::outcome::Outcome;
use super::output;
use super::past::SpanArgs;
use super::session::Session;
use crate::api::counters::{
    Collect, Counter, Detail, Freshness, PortCounters, ReadDetails, ReadPorts, Scores, Value, Window, units,
};
use crate::api::table::Column;
use crate::api::{Failure, Handle};
use crate::model::fabric::Fabric;
use crate::types::{FabricKind, PortId};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Ports, or nodes or hosts for all their cabled ports [default: every cabled port]
    #[arg(value_name = "PORTS")]
    ports: Vec<String>,

    /// Read twice, this far apart, and add rates
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    interval: Option<Duration>,

    /// Also read why packets were rejected or discarded
    #[arg(long, requires = "ports", conflicts_with_all = ["since", "until"])]
    details: bool,
    #[command(flatten)]
    span: SpanArgs,
    #[command(flatten)]
    table: table::Args,
    /// Draw one port's counter over the span, with its link-downs and actions
    #[arg(long, value_name = "COLUMN", requires_all = ["ports", "since"])]
    graph: Option<Column>,
}

/// Reads the time between two samples: a number of seconds, or a duration such as `5m`.
pub fn seconds(text: &str) -> Result<Duration, String> {
    const ALLOWED: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_secs(86_400);
    let span = match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    span.filter(|span| ALLOWED.contains(span)).ok_or_else(|| "expected a number of seconds from 0.1 to 86400".into())
}

/// Prints a table for people, who must not take simulated figures for real ones.
pub fn print(engine: &Handle, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let origin = engine.status.borrow().origin.clone();
    output::print(|out| {
        if origin.simulated {
            writeln!(out, "SIMULATED: {}\n", origin.name)?;
        }
        write(out)
    })
}

/// What is shown of each counter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Figures {
    Totals,
    /// Also rises and rates, since there were two samples.
    Rates,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let is_about_a_span = args.span.since.is_some() || args.span.end(session)?.is_some();
    ensure!(
        !is_about_a_span || args.interval.is_none(),
        "--interval is for the present; --since gives rises by itself"
    );
    if let Some(column) = args.graph {
        return graph::run(&args, column, session).await;
    }
    if is_about_a_span || args.table.is_given() {
        ensure!(!args.details, "--details are read from single ports, and fit no table");
        return table::run(&args, session).await;
    }
    let (engine, fabric) = session.survey().await?;
    let ids = select(&fabric, &args.ports)?.unwrap_or_else(|| cabled_ports(&fabric));
    let read = output::with_progress(&engine, "reading counters", read(&engine, &ids, &args)).await?;
    let figures = if args.interval.is_some() { Figures::Rates } else { Figures::Totals };
    let rows: Vec<Row> =
        read.into_iter().map(|(port, details)| Row { fabric: &fabric, port, details, figures }).collect();
    report_unanswered(&fabric, &rows)?;
    match &rows[..] {
        _ if session.options.json => output::json(&Document { ports: &rows })?,
        [row] => print(&engine, |out| row.print(out))?,
        _ if args.details => print(&engine, |out| print_each(out, &rows))?,
        _ if fabric.kind() == FabricKind::OmniPath => print(&engine, |out| print_ranked(out, &rows))?,
        _ => print(&engine, |out| print_overview(out, &rows))?,
    }
    Ok(Outcome::Done)
}

/// A warning if some ports gave no counters, and an error if none did.
fn report_unanswered(fabric: &Fabric, rows: &[Row]) -> Result<()> {
    let unanswered: Vec<&Row> = rows.iter().filter(|row| !row.answered()).collect();
    let Some(first) = unanswered.first() else { return Ok(()) };
    let why = match first.port.freshness {
        Freshness::Stale => "does not answer",
        _ => "cannot be asked for its counters until it is Active and has a LID of its own",
    };
    let mut message = format!("{} {why}", fabric.label_id(first.port.port));
    if unanswered.len() > 1 {
        message += &format!(", and {} more ports gave none", unanswered.len() - 1);
    }
    if unanswered.len() == rows.len() {
        bail!(message);
    }
    output::warn(message);
    Ok(())
}

/// None if no port is named.
fn select(fabric: &Fabric, words: &[String]) -> Result<Option<Vec<PortId>>> {
    let ports = fabric.select_all(words).map_err(|why| anyhow!(why))?;
    Ok((!words.is_empty()).then_some(ports))
}

/// The ports that have or had a cable.
fn cabled_ports(fabric: &Fabric) -> Vec<PortId> {
    let cabled = fabric.ports().filter(|(_, port)| port.peer.is_some() || port.lost.is_some());
    cabled.map(|(at, _)| fabric.id(at)).collect()
}

async fn read(engine: &Handle, ids: &[PortId], args: &Args) -> Result<Vec<(PortCounters, Vec<Detail>)>, Failure> {
    let collect = Collect { ports: (!args.ports.is_empty()).then(|| ids.to_vec()) };
    let started = Instant::now();
    let window = Window::Since(engine.ask(collect.clone()).await?);
    let ask = |ports: &[PortId]| engine.ask(ReadPorts { ports: ports.to_vec(), window, watch: false, charts: 0 });
    if let Some(interval) = args.interval {
        // Naming the window makes a daemon keep its first samples.
        ask(&[]).await?;
        sleep_until(started + interval).await;
        engine.ask(collect).await?;
    }
    let mut read = Vec::new();
    for some in ids.chunks(ReadPorts::MOST) {
        for port in ask(some).await? {
            let wanted = args.details && port.freshness == Freshness::Fresh;
            let details = if wanted { engine.ask(ReadDetails { port: port.port }).await? } else { Vec::new() };
            read.push((port, details));
        }
    }
    Ok(read)
}

struct Row<'a> {
    fabric: &'a Fabric,
    port: PortCounters,
    details: Vec<Detail>,
    figures: Figures,
}

/// A total as the hardware holds it, or why there is none.
fn total(value: Option<Value>, show: impl Fn(u64) -> String) -> String {
    match value {
        None => "n/a".into(),
        Some(value) if value.saturated => "saturated".into(),
        Some(value) => show(value.total),
    }
}

fn exact_total(value: Option<Value>) -> String {
    total(value, |total| total.to_string())
}

/// The fault counters that are not zero.
pub fn faults(port: &PortCounters, figures: Figures) -> String {
    match port.freshness {
        Freshness::Fresh => {}
        Freshness::Stale => return "no answer".into(),
        Freshness::Unread => return "not reachable".into(),
        Freshness::Unsupported => return "n/a".into(),
    }
    let mut faults = Vec::new();
    for counter in Counter::faults() {
        let Some(value) = port[counter].filter(|value| value.total > 0) else { continue };
        let mut text = format!("{counter}={}", exact_total(Some(value)));
        if figures == Figures::Rates && value.delta > 0 {
            text += &format!("(+{})", value.delta);
        }
        faults.push(text);
    }
    faults.join(" ")
}

/// A counter's total or rate in few characters. Data is in bytes, and its rate in bits a second.
pub fn amount(value: Option<Value>, counter: Counter, figures: Figures) -> String {
    let bytes_each = counter.bytes_each().map(|bytes| bytes as f64);
    if figures == Figures::Rates
        && let Some(value) = value
        && !value.saturated
    {
        return match (value.rate, bytes_each) {
            (None, _) => "unknown".into(),
            (Some(rate), Some(bytes)) => units::bit_rate(rate * bytes),
            (Some(rate), None) => units::count(rate) + "/s",
        };
    }
    total(value, |total| match bytes_each {
        Some(bytes) => units::bytes(total as f64 * bytes),
        None => units::count(total as f64),
    })
}

fn print_overview(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    output::table(out, &["PORT", "PEER", ">SENT", ">RECEIVED", ">WAIT", "ERRORS"], rows.iter().map(Row::overview_cells))
}

/// The overview with opatop's scores, worst first.
fn print_ranked(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    let mut ranked: Vec<&Row> = rows.iter().collect();
    ranked.sort_by_key(|row| Reverse(row.scores().map(|scores| (scores.integrity, scores.congestion))));
    let headings = ["PORT", "PEER", ">QUALITY", ">INTEGRITY", ">CONGESTION", ">SENT", ">RECEIVED", ">WAIT", "ERRORS"];
    let cells = |row: &Row| {
        let scores = row.scores();
        let figures =
            [scores.map(|of| of.quality.into()), scores.map(|of| of.integrity), scores.and_then(|of| of.congestion)];
        let mut cells = row.overview_cells();
        cells.splice(2..2, figures.map(|figure| figure.map_or("-".into(), |figure: u64| figure.to_string())));
        cells
    };
    output::table(out, &headings, ranked.into_iter().map(cells))
}

fn print_each(out: &mut dyn Write, rows: &[Row]) -> io::Result<()> {
    for row in rows {
        row.print(out)?;
        writeln!(out)?;
    }
    Ok(())
}

impl Row<'_> {
    fn overview_cells(&self) -> Vec<String> {
        let peer = self.fabric.find(self.port.port).and_then(|at| self.fabric[at].peer);
        let figure =
            |counter| if self.answered() { amount(self.port[counter], counter, self.figures) } else { "-".into() };
        vec![
            self.fabric.label_id(self.port.port),
            peer.map_or("down".into(), |peer| self.fabric.label(peer)),
            figure(Counter::XmitData),
            figure(Counter::RcvData),
            figure(Counter::XmitWait),
            faults(&self.port, self.figures),
        ]
    }

    fn answered(&self) -> bool {
        matches!(self.port.freshness, Freshness::Fresh | Freshness::Unsupported)
    }

    /// A daemon remembers the values of a port that has stopped answering, but they are not what was asked for.
    fn value(&self, counter: Counter) -> Option<Value> {
        if self.answered() { self.port[counter] } else { None }
    }

    fn scores(&self) -> Option<Scores> {
        if self.answered() { self.port.scores } else { None }
    }

    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(at) = self.fabric.find(self.port.port) else { return Ok(()) };
        let port = &self.fabric[at];
        let rate = port.rate.map(|rate| format!(", {rate}")).unwrap_or_default();
        writeln!(out, "{}  ({}, {}{rate})", self.fabric.cable_label(at), self.port.port, port.state)?;
        if let Some(Scores { quality, integrity, congestion }) = self.scores() {
            let congestion = congestion.map(|score| format!(", congestion score {score}")).unwrap_or_default();
            writeln!(out, "Link quality {quality} of 5, integrity score {integrity}{congestion}")?;
        }
        let headings: &[&str] = match self.figures {
            Figures::Rates => &["COUNTER", ">TOTAL", ">RISE", ">RATE"],
            Figures::Totals => &["COUNTER", ">TOTAL", ">"],
        };
        let counters = Counter::of(self.fabric.kind()).map(|counter| self.counter_cells(counter));
        output::table(out, headings, counters.chain(self.details.iter().map(detail_cells)))
    }

    fn counter_cells(&self, counter: Counter) -> Vec<String> {
        let value = self.value(counter);
        let mut cells = vec![counter.name().into(), exact_total(value)];
        if let Some(Value { saturated: false, delta, .. }) = value {
            if self.figures == Figures::Rates {
                cells.push(delta.to_string());
                cells.push(amount(value, counter, Figures::Rates));
            } else if counter.bytes_each().is_some() {
                cells.push(amount(value, counter, Figures::Totals));
            }
        }
        cells
    }

    /// The names of the counters and details that are stuck at their maximum.
    fn saturated(&self) -> Vec<&str> {
        let is_saturated = |&counter: &Counter| self.value(counter).is_some_and(|value| value.saturated);
        let mut names: Vec<&str> = Counter::ALL.into_iter().filter(is_saturated).map(Counter::name).collect();
        names.extend(self.details.iter().filter(|detail| detail.saturated).map(|detail| detail.name.as_str()));
        names
    }
}

fn detail_cells(detail: &Detail) -> Vec<String> {
    let value = detail.total.map(|total| Value { total, saturated: detail.saturated, ..Value::default() });
    vec![detail.name.clone(), exact_total(value)]
}

#[derive(serde::Serialize)]
struct Document<'a> {
    ports: &'a [Row<'a>],
}

/// Pairs that become a JSON object, in their own order.
pub struct Object<'a, T>(Vec<(&'a str, T)>);

impl<T> Object<'_, T> {
    pub fn by_counter(value: impl Fn(Counter) -> T) -> Self {
        Self(Counter::ALL.map(|counter| (counter.name(), value(counter))).into())
    }
}

impl<T: Serialize> Serialize for Object<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let id = self.port.port;
        let mut totals = Object::by_counter(|counter| self.value(counter).map(|value| value.total));
        totals.0.extend(self.details.iter().map(|detail| (detail.name.as_str(), detail.total)));

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("guid", &id.guid)?;
        map.serialize_entry("port", &id.port)?;
        map.serialize_entry("name", &self.fabric.node_id(id.guid).map(|node| &self.fabric[node].name))?;
        map.serialize_entry("status", &self.port.freshness)?;
        map.serialize_entry("counters", &totals)?;
        map.serialize_entry("saturated", &self.saturated())?;
        if self.fabric.kind() == FabricKind::OmniPath {
            let scores = self.scores();
            map.serialize_entry("link_quality", &scores.map(|scores| scores.quality))?;
            map.serialize_entry("integrity", &scores.map(|scores| scores.integrity))?;
            map.serialize_entry("congestion", &scores.and_then(|scores| scores.congestion))?;
        }
        if self.figures == Figures::Rates {
            map.serialize_entry("deltas", &Object::by_counter(|counter| self.value(counter).map(|value| value.delta)))?;
            map.serialize_entry("rates", &Object::by_counter(|counter| self.value(counter)?.rate))?;
            map.serialize_entry("xmit_bytes_per_second", &self.port.traffic.xmit)?;
            map.serialize_entry("rcv_bytes_per_second", &self.port.traffic.rcv)?;
            map.serialize_entry("xmit_utilization", &self.port.xmit_load)?;
            map.serialize_entry("rcv_utilization", &self.port.rcv_load)?;
        }
        map.end()
    }
}
