//! `fabtop check`.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::counters::seconds;
use super::{Outcome, Session, output};
use crate::engine::api::Fabric;
use crate::engine::api::counters::units;
use crate::engine::api::health::{Check, CheckRoutes, Evidence, Finding, Severity};
use crate::engine::compare::{self, Difference};
use crate::formats::plan;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The time between the two samples; only counters that rise in it count
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds, allow_negative_numbers = true)]
    window: Duration,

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
    let sampling = format!("sampling counters for {}", units::span(args.window));
    let mut findings = output::with_progress(&engine, &sampling, engine.ask(Check { window: args.window })).await?;
    findings.extend(routes.into_iter().chain(differences.into_iter().map(from_plan)));
    findings.sort_by_key(|finding| Reverse(finding.severity));

    let faults = findings.partition_point(|finding| finding.severity > Severity::Note);
    let listed = if args.notes { &findings[..] } else { &findings[..faults] };
    if session.options.json {
        output::json(&Document { findings: listed })?;
    } else {
        output::print(|out| {
            let row = |it: &Finding| vec![it.severity.to_string(), it.kind.clone(), it.message.clone()];
            if !listed.is_empty() {
                output::table(out, &["SEVERITY", "KIND", "FINDING"], listed.iter().map(row))?;
                writeln!(out)?;
            }
            writeln!(out, "{}", conclusion(&findings, &fabric, &args))
        })?;
    }
    Ok(Outcome::found_if(faults > 0))
}

fn from_plan(difference: Difference) -> Finding {
    let Difference { kind, message, ports, .. } = difference;
    let severity = if matches!(kind, compare::Kind::Missing) { Severity::Error } else { Severity::Warning };
    Finding { kind: format!("plan_{kind}"), severity, message, ports, evidence: Evidence::default() }
}

fn conclusion(findings: &[Finding], fabric: &Fabric, args: &Args) -> String {
    let some = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings, notes) = (count(Severity::Error), count(Severity::Warning), count(Severity::Note));
    let found = match errors + warnings {
        0 => "No findings".into(),
        _ => format!("{} and {}", some(errors, "error"), some(warnings, "warning")),
    };
    let hidden = if notes > 0 && !args.notes { format!(" --notes lists {}.", some(notes, "note")) } else { "".into() };
    format!("{found} on {} in {}.{hidden}", some(fabric.counts().cables, "cable"), units::span(args.window))
}
