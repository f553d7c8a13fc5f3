//! `fabtop check`.

use std::cmp::Reverse;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::counters::{print, seconds};
use super::outcome::Outcome;
use super::output;
use super::session::Session;
use crate::api::Handle;
use crate::api::counters::units;
use crate::api::health::{Check, CheckRecent, CheckRoutes, Finding, FindingKind, Severity};
use crate::engine::compare::{self, Difference};
use crate::formats::plan;
use crate::model::fabric::Fabric;

const DEFAULT_WINDOW: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The time between the two samples; only counters that rise in it count [default: 5, or with --attach what the
    /// daemon has seen lately]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    window: Option<Duration>,

    /// Also compare the cables with an ibnetdiscover file or a CSV of cables
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,

    /// Also read the forwarding tables, and look for lost routes and credit loops
    #[arg(long)]
    routes: bool,

    /// Also list what is no fault, such as disabled ports and saturated counters
    #[arg(long)]
    notes: bool,
}

#[derive(serde::Serialize)]
struct Document<'a> {
    findings: &'a [Finding],
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let plan = args.plan.as_deref().map(plan::load).transpose()?;
    if let Some(plan) = &plan {
        plan.warnings.iter().for_each(output::warn);
    }
    let (engine, fabric) = session.survey().await?;
    let mut differences = Vec::new();
    if let (Some(plan), Some(file)) = (plan, &args.plan) {
        differences = compare::with_fabric(&plan.value, &fabric).map_err(|error| error.in_file(file))?;
    }
    // The tables are read while the snapshot that they are judged against is new.
    let mut route_findings = Vec::new();
    if args.routes {
        route_findings = output::with_progress(&engine, "reading forwarding tables", engine.ask(CheckRoutes)).await?;
    }
    let (window, mut findings) = watch_counters(&engine, args.window).await?;
    findings.extend(route_findings);
    findings.extend(differences.into_iter().map(from_plan));
    findings.sort_by_key(|finding| Reverse(finding.severity));

    let faults = findings.partition_point(|finding| finding.severity > Severity::Note);
    let listed = if args.notes { &findings[..] } else { &findings[..faults] };
    let printed = if session.options.json {
        output::json(&Document { findings: listed })
    } else {
        print(&engine, |out| {
            write_findings(out, listed)?;
            writeln!(out, "{}", conclusion(&findings, &fabric, window, args.notes))
        })
    };
    match printed {
        // The exit status must tell of findings even if `head` has read only the first.
        Err(why) if why.kind() != ErrorKind::BrokenPipe => Err(why.into()),
        _ => Ok(Outcome::found_if(faults > 0)),
    }
}

/// The findings, with the span of time that they cover.
async fn watch_counters(engine: &Handle, window: Option<Duration>) -> Result<(Duration, Vec<Finding>)> {
    let has_been_watching = engine.health.borrow().sampled;
    if window.is_none() && has_been_watching {
        return Ok(output::with_progress(engine, "reading counters", engine.ask(CheckRecent)).await?);
    }
    let window = window.unwrap_or(DEFAULT_WINDOW);
    let activity = format!("sampling counters for {}", units::span(window));
    let findings = output::with_progress(engine, &activity, engine.ask(Check { window })).await?;
    Ok((window, findings))
}

fn write_findings(out: &mut dyn Write, findings: &[Finding]) -> io::Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let cells = |it: &Finding| vec![it.severity.to_string(), it.kind.to_string(), it.message.clone()];
    output::table(out, &["SEVERITY", "KIND", "FINDING"], findings.iter().map(cells))?;
    writeln!(out)
}

fn from_plan(difference: Difference) -> Finding {
    let Difference { kind, message, ports, .. } = difference;
    let kind = match kind {
        compare::Kind::Missing => FindingKind::PlanMissing,
        compare::Kind::Swapped => FindingKind::PlanSwapped,
        compare::Kind::Moved => FindingKind::PlanMoved,
        compare::Kind::Degraded => FindingKind::PlanDegraded,
        compare::Kind::Replaced => FindingKind::PlanReplaced,
        compare::Kind::Extra => FindingKind::PlanExtra,
        compare::Kind::Unknown => FindingKind::PlanUnknown,
    };
    Finding::new(kind, &message, ports)
}

fn conclusion(findings: &[Finding], fabric: &Fabric, window: Duration, lists_notes: bool) -> String {
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let errors = count(Severity::Error);
    let warnings = count(Severity::Warning);
    let notes = count(Severity::Note);
    let found = match errors + warnings {
        0 => "No findings".into(),
        _ => format!("{} and {}", counted(errors, "error"), counted(warnings, "warning")),
    };
    let mut text = format!("{found} on {} in {}.", counted(fabric.counts().cables, "cable"), units::span(window));
    if notes > 0 && !lists_notes {
        text += &format!(" --notes lists {}.", counted(notes, "note"));
    }
    text
}

fn counted(count: usize, noun: &str) -> String {
    if count == 1 { format!("1 {noun}") } else { format!("{count} {noun}s") }
}
