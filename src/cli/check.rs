//! `fabtop check`.

use std::cmp::Reverse;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::counters::{print, seconds};
use super::{Outcome, Session, output};
use crate::api::counters::units;
use crate::api::health::{Check, CheckRecent, CheckRoutes, Evidence, Finding, FindingKind, Severity};
use crate::engine::compare::{self, Difference};
use crate::formats::plan;
use crate::model::fabric::Fabric;

const WINDOW: Duration = Duration::from_secs(5);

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
    plan.iter().flat_map(|plan| &plan.warnings).for_each(output::warn);
    let (engine, fabric) = session.survey().await?;
    let mut differences = Vec::new();
    if let (Some(plan), Some(file)) = (plan, &args.plan) {
        differences = compare::with_fabric(&plan.value, &fabric).map_err(|error| error.in_file(file))?;
    }
    // The tables are read while the snapshot that they are judged against is new.
    let mut routes = Vec::new();
    if args.routes {
        routes = output::with_progress(&engine, "reading forwarding tables", engine.ask(CheckRoutes)).await?;
    }
    let has_watched = engine.health.borrow().sampled;
    let (window, mut findings) = if args.window.is_none() && has_watched {
        output::with_progress(&engine, "reading counters", engine.ask(CheckRecent)).await?
    } else {
        let window = args.window.unwrap_or(WINDOW);
        let sampling = format!("sampling counters for {}", units::span(window));
        (window, output::with_progress(&engine, &sampling, engine.ask(Check { window })).await?)
    };
    findings.extend(routes.into_iter().chain(differences.into_iter().map(from_plan)));
    findings.sort_by_key(|finding| Reverse(finding.severity));

    let faults = findings.partition_point(|finding| finding.severity > Severity::Note);
    let listed = if args.notes { &findings[..] } else { &findings[..faults] };
    let printed = if session.options.json {
        output::json(&Document { findings: listed })
    } else {
        print(&engine, |out| {
            let row = |it: &Finding| vec![it.severity.to_string(), it.kind.to_string(), it.message.clone()];
            if !listed.is_empty() {
                output::table(out, &["SEVERITY", "KIND", "FINDING"], listed.iter().map(row))?;
                writeln!(out)?;
            }
            writeln!(out, "{}", conclusion(&findings, &fabric, window, args.notes))
        })
    };
    // The exit status must tell of findings even if `head` has read only the first.
    printed.or_else(|why| if why.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(why) })?;
    Ok(Outcome::found_if(faults > 0))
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
    Finding { kind, severity: kind.spec().severity, message, ports, evidence: Evidence::default() }
}

fn conclusion(findings: &[Finding], fabric: &Fabric, window: Duration, lists_notes: bool) -> String {
    let some = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings, notes) = (count(Severity::Error), count(Severity::Warning), count(Severity::Note));
    let found = match errors + warnings {
        0 => "No findings".into(),
        _ => format!("{} and {}", some(errors, "error"), some(warnings, "warning")),
    };
    let hidden = if notes > 0 && !lists_notes { format!(" --notes lists {}.", some(notes, "note")) } else { "".into() };
    format!("{found} on {} in {}.{hidden}", some(fabric.counts().cables, "cable"), units::span(window))
}
