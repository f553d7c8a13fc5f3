//! `fabtop counters` as a table that is filtered, sorted and cut, over any span.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow, ensure};
use tokio::time::{Instant, sleep_until};

use super::{print, select};
use crate::api::counters::{Collect, ReadPorts, Window, units};
use crate::api::filter::Filter;
use crate::api::table::{Column, Measure, Order, ReadTable, Row, Table};
use crate::api::{Failure, Handle};
use crate::cli::outcome::Outcome;
use crate::cli::session::{Needs, Session};
use crate::cli::{output, past};
use crate::types::{PortId, time};

/// Without a span, rises and rates take two samples this far apart.
const USUAL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
#[group(id = "table")]
pub struct Args {
    /// Highest first: errors, load or a counter, such as symbol or PortXmitWait; or by name: port, peer [default: errors]
    #[arg(long, value_name = "COLUMN")]
    sort: Option<Order>,
    /// The other way round
    #[arg(long)]
    reverse: bool,
    /// Only the first N rows
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// As in the console: 'gpu[01-32] errors>0', 'tier=spine load>80'
    #[arg(long = "where", value_name = "FILTER")]
    filter: Option<String>,
    /// Such as errors,symbol,wait,sent
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    columns: Vec<Column>,
    /// rises, rates or totals [default: rises with --since, rates with --interval, else totals]
    #[arg(long, value_name = "WHAT")]
    show: Option<Measure>,
    /// Print CSV, in exact numbers
    #[arg(long)]
    csv: bool,
}

impl Args {
    pub fn is_given(&self) -> bool {
        let Self { sort, reverse, top, filter, columns, show, csv } = self;
        sort.is_some() || *reverse || top.is_some() || filter.is_some() || !columns.is_empty() || show.is_some() || *csv
    }
}

pub async fn run(all: &super::Args, session: &Session) -> Result<Outcome> {
    let args = &all.table;
    ensure!(!(args.csv && session.options.json), "--csv and --json ask for different things: give one of them");
    let text = args.filter.clone().unwrap_or_default();
    let filter = Filter::parse(&text).map_err(|why| anyhow!(why))?;
    let end = all.span.end(session)?;
    let measure = args.show.unwrap_or(match (all.span.since, all.interval) {
        (Some(_), _) => Measure::Rise,
        (None, Some(_)) => Measure::Rate,
        (None, None) => Measure::Total,
    });
    let window = all.span.since.map_or(Window::Last(session.config.health.window), Window::Since);
    let mut read = ReadTable { filter: text, measure, reversed: args.reverse, ..ReadTable::over(window, end) };
    read.order = args.sort.unwrap_or(read.order);
    read.rows.end = args.top.unwrap_or(read.rows.end);

    let is_about_a_span = all.span.since.is_some() || end.is_some();
    let engine = if is_about_a_span {
        let only_answers = all.ports.is_empty() || end.is_some();
        let engine = session.history(Needs { only_answers, ..Needs::default() }).await?;
        if !all.ports.is_empty() {
            read.ports = select(&*past::fabric_at(&engine, end).await?, &all.ports)?;
        }
        engine
    } else {
        let (engine, fabric) = session.survey().await?;
        read.ports = select(&fabric, &all.ports)?;
        let needs_rises =
            measure != Measure::Total || filter.needs_loads() || read.order == Order::Column(Column::Load);
        let has_been_watching = engine.health.borrow().sampled;
        let interval = all.interval.or((needs_rises && !has_been_watching).then_some(USUAL_INTERVAL));
        let since = output::with_progress(&engine, "reading counters", sample(&engine, &read.ports, interval)).await?;
        if interval.is_some() || !needs_rises {
            read.window = Window::Since(since);
        }
        engine
    };
    let table = engine.ask(read.clone()).await?;
    match (all.span.since, end) {
        (Some(since), _) => past::accept_span(&(since..end.unwrap_or_else(SystemTime::now)), &table.span)?,
        (None, Some(end)) => past::accept_record(end, table.span.end)?,
        (None, None) => {}
    }

    let mut columns = if args.columns.is_empty() { Column::usual(table.kind) } else { args.columns.clone() };
    if let Order::Column(sorted_by) = read.order
        && !columns.contains(&sorted_by)
    {
        columns.insert(0, sorted_by);
    }
    if session.options.json {
        output::print(|out| table.write_json(out))?;
    } else if args.csv {
        output::print(|out| table.write_csv(&columns, measure, out))?;
    } else {
        print(&engine, |out| write_table(out, &table, &columns, measure))?;
    }
    Ok(Outcome::Done)
}

/// Reads the ports, and again after the interval. Returns the time of the first reading.
async fn sample(
    engine: &Handle,
    ports: &Option<Vec<PortId>>,
    interval: Option<Duration>,
) -> Result<SystemTime, Failure> {
    let collect = Collect { ports: ports.clone() };
    let started = Instant::now();
    let first = engine.ask(collect.clone()).await?;
    if let Some(interval) = interval {
        // Naming the window makes a daemon keep its first samples.
        engine.ask(ReadPorts { ports: Vec::new(), window: Window::Since(first), watch: false, charts: 0 }).await?;
        sleep_until(started + interval).await;
        engine.ask(collect).await?;
    }
    Ok(first)
}

fn write_table(out: &mut dyn Write, table: &Table, columns: &[Column], measure: Measure) -> io::Result<()> {
    let titles: Vec<String> = columns.iter().map(|column| format!(">{}", column.words().to_uppercase())).collect();
    let headings: Vec<&str> =
        ["PORT", "PEER"].into_iter().chain(titles.iter().map(String::as_str)).chain([""]).collect();
    let cells = |Row { reading, label, peer, .. }: &Row| {
        let mut cells = vec![label.clone(), peer.as_ref().map_or("-".into(), |(_, label)| label.clone())];
        cells.extend(columns.iter().map(|&column| reading.text(column, measure)));
        cells.push(reading.caveat().unwrap_or_default().into());
        cells
    };
    output::table(out, &headings, table.rows.iter().map(cells))?;
    write!(out, "\n{} of {}: {}", table.rows.len(), units::counted(table.matches, "port"), measure.name())?;
    match measure {
        Measure::Total => writeln!(out, " at {}.", time::stamp(table.span.end)),
        _ => writeln!(out, " from {} to {}.", time::stamp(table.span.start), time::stamp(table.span.end)),
    }
}
