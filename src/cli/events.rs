//! `fabtop events`.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use super::outcome::Outcome;
use super::past::{self, SpanArgs};
use super::session::{Needs, Session};
use super::{counters, output};
use crate::api::Handle;
use crate::api::history::{ReadEvents, event_kinds};
use crate::model::event::{Event, EventKind, Level};
use crate::model::fabric::Fabric;
use crate::model::scope::Scope;
use crate::types::{hostlist, time};

const USUAL_SPAN: Duration = Duration::from_secs(86_400);
/// The end of a span that has none. A daemon's clock may be ahead of ours.
const FAR_AHEAD: Duration = Duration::from_secs(100 * 365 * 86_400);

#[derive(Debug, clap::Args)]
#[command(after_help = "Without --since it lists one day, and with --follow only what is to come.")]
pub struct Args {
    /// Only those about these ports, nodes or hosts
    #[arg(value_name = "PORTS")]
    ports: Vec<String>,
    /// Only those about what a job on these hosts depends on: their links, their uplinks and the paths between them
    #[arg(long, value_name = "HOSTLIST")]
    hosts: Option<String>,
    #[command(flatten)]
    span: SpanArgs,
    /// Only these kinds, such as link, link_down, action or health
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = event_kinds)]
    kind: Vec<std::vec::Vec<EventKind>>,
    /// Only from this level up
    #[arg(long, value_enum, default_value = "info")]
    level: LeastLevel,
    /// Go on printing them as they come
    #[arg(long, short, conflicts_with = "until")]
    follow: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LeastLevel {
    Info,
    Warning,
    Error,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let end = args.span.end(session)?;
    ensure!(!args.follow || end.is_none(), "--follow and --at cannot be used together");
    let needs_fabric = session.options.json || !args.ports.is_empty() || args.hosts.is_some();
    let engine = if args.follow {
        let engine = session.start(Needs { continuous: true, ..Needs::default() }).await?;
        output::with_progress(&engine, "sweeping", engine.surveyed()).await?;
        engine
    } else {
        session.history(Needs { only_answers: !needs_fabric || end.is_some(), ..Needs::default() }).await?
    };
    let fabric = if needs_fabric { past::fabric_at(&engine, end).await? } else { engine.snapshot() };

    let now = SystemTime::now();
    let start = args.span.since.unwrap_or(end.unwrap_or(now).checked_sub(USUAL_SPAN).unwrap_or(SystemTime::UNIX_EPOCH));
    let read = choose(&args, &fabric, ReadEvents::within(start..end.unwrap_or(now + FAR_AHEAD)))?;
    let least = match args.level {
        LeastLevel::Info => Level::Info,
        LeastLevel::Warning => Level::Warning,
        LeastLevel::Error => Level::Error,
    };
    let printer = Printer { json: session.options.json, least };
    if !printer.json {
        counters::print(&engine, |_| Ok(()))?;
    }
    if args.follow {
        return follow(&engine, read, args.span.since.is_some(), &printer).await;
    }
    let events = engine.ask(read).await?;
    if events.len() == ReadEvents::MOST {
        output::warn(format_args!("only the latest {} are listed; --until reaches those before", ReadEvents::MOST));
    } else if events.iter().all(|event| event.level < least) {
        output::say(format_args!("no such event since {}", time::stamp(start)));
    }
    printer.print(&fabric, events.iter())?;
    Ok(Outcome::Done)
}

fn choose(args: &Args, fabric: &Fabric, mut read: ReadEvents) -> Result<ReadEvents> {
    read.kinds = args.kind.concat();
    for word in &args.ports {
        read = read.about(fabric.with_whole_switches(fabric.select_ports(word).map_err(|why| anyhow!(why))?));
    }
    let Some(list) = &args.hosts else { return Ok(read) };
    let names = hostlist::expand(list)?;
    let unknown: Vec<&String> = names.iter().filter(|name| fabric.hosts().named(name).is_empty()).collect();
    ensure!(unknown.len() < names.len(), "no host is named {}", hostlist::fold(&unknown));
    if !unknown.is_empty() {
        output::warn(format_args!("no host is named {}", hostlist::fold(&unknown)));
    }
    // In a mesh, a route between them may take any link.
    Ok(read.about(Scope::of_named(fabric, &names).ports().unwrap_or_default()))
}

/// Ends only with a signal, or with the engine. A daemon that restarts is attached to again.
async fn follow(engine: &Handle, read: ReadEvents, with_the_past: bool, printer: &Printer) -> Result<Outcome> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut log = engine.events.clone();
    let newest = log.borrow_and_update().since(0).next_back().cloned();
    let mut printed = newest.as_ref().map_or(0, |event| event.sequence);
    if with_the_past {
        let end = newest.map_or_else(SystemTime::now, |event| event.time + Duration::from_micros(1));
        let events = engine.ask(ReadEvents { span: read.span.start..end, ..read.clone() }).await?;
        printer.print(&engine.snapshot(), events.iter())?;
    }
    // What comes is wanted even if the clock is set back.
    let read = ReadEvents { span: SystemTime::UNIX_EPOCH..read.span.end, ..read };
    loop {
        tokio::select! {
            biased;
            Ok(()) = log.changed() => {}
            _ = terminate.recv() => return Ok(Outcome::Done),
            _ = interrupt.recv() => return Ok(Outcome::Done),
            why = engine.stopped() => bail!(why),
        }
        let new: Vec<_> = log.borrow_and_update().since(printed).cloned().collect();
        let Some((first, last)) = new.first().zip(new.last()) else { continue };
        if first.sequence > printed + 1 {
            output::warn(format_args!("{} events came faster than they were read", first.sequence - printed - 1));
        }
        printed = last.sequence;
        printer.print(&engine.snapshot(), new.iter().map(AsRef::as_ref).filter(|event| read.admits(event)))?;
    }
}

struct Printer {
    json: bool,
    least: Level,
}

impl Printer {
    /// A line for each.
    fn print<'a>(&self, fabric: &Fabric, events: impl Iterator<Item = &'a Event>) -> io::Result<()> {
        output::print(|out| {
            for event in events.filter(|event| event.level >= self.least) {
                if self.json { writeln!(out, "{}", event_json(fabric, event)) } else { write_line(out, event) }?;
            }
            Ok(())
        })
    }
}

pub fn event_json(fabric: &Fabric, event: &Event) -> Value {
    json!({
        "time": time::rfc3339(event.time),
        "kind": event.kind,
        "level": event.level,
        "message": event.message(),
        "ports": event.ports.iter().map(|&port| output::port_json(fabric, port)).collect::<Value>(),
    })
}

fn write_line(out: &mut dyn Write, event: &Event) -> io::Result<()> {
    let word = |name: Value| name.as_str().unwrap_or_default().to_owned();
    let level = word(json!(event.level));
    let kind = word(json!(event.kind));
    writeln!(out, "{}  {level:<7}  {kind:<9}  {}", time::stamp(event.time), event.message())
}
