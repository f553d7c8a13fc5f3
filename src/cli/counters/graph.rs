//! `fabtop counters --graph`: one port's counter over time, a line for each stretch.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{Args, print, select};
use crate::api::history::{ReadGraph, Stretch};
use crate::api::table::{Column, Figure};
use crate::cli::events::event_json;
use crate::cli::outcome::Outcome;
use crate::cli::session::{Needs, Session};
use crate::cli::{output, past};
use crate::model::event::Event;
use crate::model::units;
use crate::types::time;

const LINES: usize = 24;
const POINTS_IN_JSON: usize = 240;
const BAR_WIDTH: f64 = 24.0;

pub async fn run(args: &Args, column: Column, session: &Session) -> Result<Outcome> {
    ensure!(!args.table.is_given(), "--graph draws one port, so it takes none of the options of a table");
    ensure!(column != Column::Load, "load is no counter: graph `sent` or `received`");
    let end = args.span.end(session)?;
    let engine = session.history(Needs { only_answers: end.is_some(), ..Needs::default() }).await?;
    let fabric = past::fabric_at(&engine, end).await?;
    let Some(&[port]) = select(&fabric, &args.ports)?.as_deref() else {
        bail!("--graph draws one port: name it as NODE:NUMBER");
    };
    let span = args.span.since.unwrap_or(SystemTime::UNIX_EPOCH)..end.unwrap_or_else(SystemTime::now);
    let read = ReadGraph { port, column, span, most: if session.options.json { POINTS_IN_JSON } else { LINES } };
    let (stretches, events) = tokio::try_join!(engine.ask(read.clone()), engine.ask(read.marks()))?;
    let label = fabric.label_id(port);
    ensure!(!stretches.is_empty(), "the history has no two samples of {} at {label} from then", column.name());

    if session.options.json {
        let mut graph = output::port_json(&fabric, port);
        graph["counter"] = column.name().into();
        graph["points"] = stretches.iter().map(point_json).collect();
        graph["events"] = events.iter().map(|event| event_json(&fabric, event)).collect();
        output::json(&graph)?;
    } else {
        let tick = fabric.find(port).and_then(|at| fabric.tick_nanoseconds(at, None));
        print(&engine, |out| {
            writeln!(out, "{} at {label}\n", column.name())?;
            write_bars(out, column, tick, &stretches, &events)
        })?;
    }
    Ok(Outcome::Done)
}

fn point_json(stretch: &Stretch) -> Value {
    json!({
        "since": time::rfc3339(stretch.start()),
        "until": time::rfc3339(stretch.end),
        "rise": stretch.rise,
        "rate": stretch.rate(),
    })
}

/// Each event stands under the stretch that it fell in.
fn write_bars(
    out: &mut dyn Write,
    column: Column,
    tick: Option<f64>,
    stretches: &[Stretch],
    events: &[Event],
) -> io::Result<()> {
    let peak = stretches.iter().map(Stretch::rate).fold(f64::MIN_POSITIVE, f64::max);
    let when = |time| time::local(time, "%a %b %d %H:%M:%S");
    let mut rows: Vec<(SystemTime, Vec<String>)> = Vec::new();
    for stretch in stretches {
        #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "it is from 0 to the bar's width")]
        let bar = "█".repeat((stretch.rate() / peak * BAR_WIDTH).ceil() as usize);
        let rise = Figure::amount_of(column, stretch.rise as f64).to_string();
        let rate = Figure::rate_of(column, stretch.rate(), tick).to_string();
        rows.push((stretch.start(), vec![when(stretch.start()), units::span(stretch.length), rise, rate, bar]));
    }
    let blank = String::new;
    rows.extend(
        events.iter().map(|event| (event.time, vec![when(event.time), blank(), blank(), blank(), event.message()])),
    );
    rows.sort_by_key(|&(time, _)| time);
    output::table(out, &["FROM", ">FOR", ">RISE", ">RATE", ""], rows.into_iter().map(|(_, cells)| cells))
}
