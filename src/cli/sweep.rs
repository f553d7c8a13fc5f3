//! `fabtop sweep`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::outcome::Outcome;
use super::output;
use super::session::{Needs, Session};
use crate::api::control::Sweep;
use crate::api::status::SweepReport;
use crate::model::fabric::Fabric;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// With --sm: list what would be set, and set nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args, session: &Session) -> Result<Outcome> {
    let options = &session.options;
    ensure!(!args.dry_run || options.attach.is_none(), "--dry-run and --attach cannot be used together");
    ensure!(!args.dry_run || options.sm || options.is_simulated(), "--dry-run lists what an SM would set: add --sm");
    let engine = session.start(Needs { dry_run: args.dry_run, ..Needs::default() }).await?;
    let report = output::with_progress(&engine, "sweeping", engine.ask(Sweep::NOW)).await?;
    let fabric = engine.snapshot();
    let warnings = engine.status.borrow().warnings.clone();
    warnings.iter().for_each(|warning| output::warn(&warning.message));

    if options.json {
        let counts = fabric.counts();
        let mut summary = report_json(&report);
        summary["simulated"] = engine.status.borrow().origin.simulated.into();
        summary["fabric"] = json!(counts);
        summary["dry_run"] = args.dry_run.into();
        let planned = report
            .planned
            .iter()
            .map(|set| json!({"guid": set.port.guid, "port": set.port.port, "change": set.change}));
        summary["planned"] = planned.collect();
        output::json(&summary)?;
    } else {
        let simulated = engine.status.borrow().origin.simulated;
        output::print(|out| summarise(out, &fabric, &report, args.dry_run, simulated))?;
    }
    Ok(Outcome::found_if(!report.problems.is_empty() || !fabric.duplicates.is_empty()))
}

pub fn report_json(report: &SweepReport) -> Value {
    let stages =
        report.stages.iter().map(|s| json!({"stage": s.stage, "seconds": s.took.as_secs_f64(), "packets": s.packets}));
    json!({
        "number": report.number,
        "reason": report.reason,
        "full": report.full,
        "configured": report.configured,
        "started": humantime::format_rfc3339_millis(report.started).to_string(),
        "seconds": report.took.as_secs_f64(),
        "packets": report.packets(),
        "stages": stages.collect::<Value>(),
        "done": report.done.iter().map(|(what, count)| (what.to_lowercase().replace(' ', "_"), *count)).collect::<Value>(),
        "problems": report.problems,
    })
}

fn summarise(
    out: &mut dyn Write,
    fabric: &Fabric,
    report: &SweepReport,
    dry_run: bool,
    simulated: bool,
) -> io::Result<()> {
    for set in &report.planned {
        writeln!(out, "{}: {}", fabric.label_id(set.port), set.change)?;
    }
    let counts = fabric.counts();
    let verb = if report.configured { "Configured" } else { "Found" };
    let routers = if counts.routers > 0 { format!(", {} routers", counts.routers) } else { String::new() };
    let (switches, hosts, cables, seconds) = (counts.switches, counts.hosts, counts.cables, report.took.as_secs_f64());
    let mark = if simulated { "SIMULATED: " } else { "" };
    writeln!(out, "{mark}{verb} {switches} switches, {hosts} hosts{routers} and {cables} cables in {seconds:.3} s.")?;
    match fabric.master() {
        Some(master) => writeln!(out, "The master SM is {}, at LID {}.", fabric.label_id(master.port), master.lid)?,
        None => writeln!(out, "No master SM answers.")?,
    }
    if dry_run {
        writeln!(out, "Dry run: {} changes listed, none made.", report.planned.len())?;
    } else {
        report.done.iter().try_for_each(|(what, count)| writeln!(out, "  {count} {what}"))?;
    }
    writeln!(out)?;
    let stages = report
        .stages
        .iter()
        .map(|s| vec![s.stage.to_string(), format!("{:.3}", s.took.as_secs_f64()), s.packets.to_string()]);
    output::table(out, &["STAGE", ">SECONDS", ">PACKETS"], stages)?;
    for twin in &fabric.duplicates {
        let (first, second) = (fabric.label_id(twin.first), fabric.label_id(twin.second));
        writeln!(out, "Problem: two devices have the GUID {}, at {first} and at {second}", twin.guid)?;
    }
    report.problems.iter().try_for_each(|problem| writeln!(out, "Problem: {problem}"))
}
