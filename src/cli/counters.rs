//! `fabtop counters`.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use serde::ser::{Serialize, SerializeMap, Serializer};
use tokio::time::{Instant, sleep_until};

use super::{Outcome, Session, output};
use crate::api::counters::{
    Collect, Counter, Detail, Freshness, PortCounters, ReadDetails, ReadPorts, Value, Window, units,
};
use crate::api::{Failure, Handle};
use crate::model::fabric::Fabric;
use crate::types::PortId;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// NODE:NUMBER, or a NODE for all its cabled ports [default: every cabled port]
    port: Option<String>,

    /// Read twice, this far apart, and add rates
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    interval: Option<Duration>,

    /// Also read why packets were rejected or discarded
    #[arg(long, requires = "port")]
    details: bool,
}

/// Reads the time between two samples: a number of seconds, or a duration such as `5m`.
pub fn seconds(text: &str) -> Result<Duration, String> {
    let plain = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let span = plain.or(humantime::parse_duration(text).ok());
    span.filter(|span| (Duration::from_millis(100)..=Duration::from_secs(86_400)).contains(span))
        .ok_or_else(|| "expected a number of seconds from 0.1 to 86400".into())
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

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let (engine, fabric) = session.survey().await?;
    let ids = select(&fabric, args.port.as_deref())?;
    let read = output::with_progress(&engine, "reading counters", read(&engine, &ids, &args)).await?;
    let row = |(port, details)| Row { fabric: &fabric, port, details, rates: args.interval.is_some() };
    let rows: Vec<Row> = read.into_iter().map(row).collect();

    let unread: Vec<&Row> = rows.iter().filter(|row| !row.answered()).collect();
    if let Some(first) = unread.first() {
        let why = match first.port.freshness {
            Freshness::Stale => "does not answer",
            _ => "cannot be asked for its counters until it is Active and has a LID of its own",
        };
        let others =
            if unread.len() > 1 { format!(", and {} more ports gave none", unread.len() - 1) } else { "".into() };
        let message = format!("{} {why}{others}", fabric.label_id(first.port.port));
        if unread.len() == rows.len() {
            bail!(message);
        }
        output::warn(message);
    }
    match &rows[..] {
        _ if session.options.json => output::json(&Document { ports: &rows })?,
        [row] => print(&engine, |out| row.print(out))?,
        _ if args.details => print(&engine, |out| rows.iter().try_for_each(|row| row.print(out).and(writeln!(out))))?,
        _ => print(&engine, |out| overview(out, &rows, args.interval.is_some()))?,
    }
    Ok(Outcome::Done)
}

fn select(fabric: &Fabric, text: Option<&str>) -> Result<Vec<PortId>> {
    let node = match text.map(|text| (fabric.resolve_port(text), fabric.resolve_node(text))) {
        None => None,
        // A bare name means all ports of a switch, not its port 0.
        Some((Ok(port), node)) if port.number != 0 || node != Ok(port.node) => return Ok(vec![fabric.id(port)]),
        Some((_, Ok(node))) => Some(node),
        Some((port, Err(why))) => return Err(anyhow!(port.err().unwrap_or(why))),
    };
    let cabled = fabric.ports().filter(|(_, port)| port.peer.is_some() || port.lost.is_some());
    Ok(cabled.filter(|(at, _)| node.is_none_or(|node| at.node == node)).map(|(at, _)| fabric.id(at)).collect())
}

async fn read(engine: &Handle, ids: &[PortId], args: &Args) -> Result<Vec<(PortCounters, Vec<Detail>)>, Failure> {
    let collect = Collect { ports: args.port.is_some().then(|| ids.to_vec()) };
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
    rates: bool,
}

/// A total as the hardware holds it, or why there is none.
fn total(value: Option<Value>, show: impl Fn(u64) -> String) -> String {
    value.map_or("n/a".into(), |value| if value.saturated { "saturated".into() } else { show(value.total) })
}

/// The fault counters that are not zero.
pub fn faults(port: &PortCounters, rises: bool) -> String {
    let one = |counter: Counter| {
        let value = port[counter].filter(|value| counter.is_fault() && value.total > 0)?;
        let rise = if rises && value.delta > 0 { format!("(+{})", value.delta) } else { String::new() };
        Some(format!("{counter}={}{rise}", total(Some(value), |total| total.to_string())))
    };
    match port.freshness {
        Freshness::Fresh => Counter::ALL.into_iter().filter_map(one).collect::<Vec<_>>().join(" "),
        Freshness::Stale => "no answer".into(),
        Freshness::Unread => "not reachable".into(),
        Freshness::Unsupported => "n/a".into(),
    }
}

/// A data counter's total in bytes, or its rate in bits a second.
pub fn amount(value: Option<Value>, counter: Counter, rate: bool) -> String {
    let each = counter.bytes_each().map(|bytes| bytes as f64);
    match value {
        Some(Value { saturated: false, rate: None, .. }) if rate => "unknown".into(),
        Some(Value { rate: Some(per_second), .. }) if rate => {
            each.map_or_else(|| units::count(per_second) + "/s", |bytes| units::bit_rate(per_second * bytes))
        }
        _ => total(value, |n| each.map_or_else(|| units::count(n as f64), |bytes| units::bytes(n as f64 * bytes))),
    }
}

fn overview(out: &mut dyn Write, rows: &[Row], rates: bool) -> io::Result<()> {
    let cells = |row: &Row| {
        let at = row.fabric.find(row.port.port);
        let peer = at.and_then(|at| row.fabric[at].peer).map_or("down".into(), |peer| row.fabric.label(peer));
        let figure = |counter| if row.answered() { amount(row.value(counter), counter, rates) } else { "-".into() };
        let [sent, received, wait] = [Counter::XmitData, Counter::RcvData, Counter::XmitWait].map(figure);
        vec![row.fabric.label_id(row.port.port), peer, sent, received, wait, faults(&row.port, rates)]
    };
    output::table(out, &["PORT", "PEER", ">SENT", ">RECEIVED", ">WAIT", "ERRORS"], rows.iter().map(cells))
}

impl Row<'_> {
    fn answered(&self) -> bool {
        matches!(self.port.freshness, Freshness::Fresh | Freshness::Unsupported)
    }

    /// A daemon remembers the values of a port that has stopped answering, but they are not what was asked for.
    fn value(&self, counter: Counter) -> Option<Value> {
        self.port[counter].filter(|_| self.answered())
    }

    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(at) = self.fabric.find(self.port.port) else { return Ok(()) };
        let port = &self.fabric[at];
        let rate = port.rate.map(|rate| format!(", {rate}")).unwrap_or_default();
        writeln!(out, "{}  ({}, {}{rate})", self.fabric.cable_label(at), self.port.port, port.state)?;
        let standard = Counter::ALL.map(|counter| {
            let value = self.value(counter);
            let mut cells = vec![counter.name().into(), total(value, |total| total.to_string())];
            match value.filter(|value| !value.saturated) {
                Some(value) if self.rates => {
                    cells.extend([value.delta.to_string(), amount(Some(value), counter, true)])
                }
                Some(_) if counter.bytes_each().is_some() => cells.push(amount(value, counter, false)),
                _ => {}
            }
            cells
        });
        let details = self.details.iter().map(|detail| {
            let value = detail.total.map(|total| Value { total, saturated: detail.saturated, ..Value::default() });
            vec![detail.name.clone(), total(value, |total| total.to_string())]
        });
        let headings =
            if self.rates { &["COUNTER", ">TOTAL", ">RISE", ">RATE"][..] } else { &["COUNTER", ">TOTAL", ">"] };
        output::table(out, headings, standard.into_iter().chain(details))
    }
}

#[derive(serde::Serialize)]
struct Document<'a> {
    ports: &'a [Row<'a>],
}

/// Pairs that become a JSON object, in their own order.
pub struct Object<T>(Vec<(String, T)>);

impl<T> Object<T> {
    pub fn by_counter(value: impl Fn(Counter) -> T) -> Self {
        Self(Counter::ALL.map(|counter| (counter.name().into(), value(counter))).into())
    }
}

impl<T: Serialize> Serialize for Object<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let id = self.port.port;
        let mut totals = Object::by_counter(|counter| self.value(counter).map(|value| value.total));
        totals.0.extend(self.details.iter().map(|detail| (detail.name.clone(), detail.total)));
        let full = Counter::ALL.into_iter().filter(|&counter| self.value(counter).is_some_and(|value| value.saturated));
        let full_details = self.details.iter().filter(|detail| detail.saturated).map(|detail| detail.name.as_str());
        let saturated: Vec<&str> = full.map(|counter| counter.name()).chain(full_details).collect();

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("guid", &id.guid)?;
        map.serialize_entry("port", &id.port)?;
        map.serialize_entry("name", &self.fabric.node_id(id.guid).map(|node| &self.fabric[node].name))?;
        map.serialize_entry("status", &self.port.freshness)?;
        map.serialize_entry("counters", &totals)?;
        map.serialize_entry("saturated", &saturated)?;
        if self.rates {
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
